/* Linux and macOS. The launcher becomes Python, so signals, streams and the exit status need no relaying. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "launcher.h"

static int lock_file;

static _Noreturn void refused(const char *what, const char *path) { fail(what, path, strerror(errno)); }

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *user_folder(void) {
    if (setting("HOME")) return setting("HOME");
    struct passwd *user = getpwuid(geteuid());
    if (!user) fail("find", "your home folder", "HOME is not set");
    return user->pw_dir;
}

char *cache_folder(void) {
    const char *chosen = setting("DESKHAND_CACHE");
    if (chosen) return *chosen == '/' ? strdup(chosen) : join(getcwd(NULL, 0) ?: ".", chosen);
#ifdef __APPLE__ /* not run */
    return join(user_folder(), "Library/Caches/deskhand");
#else
    const char *caches = setting("XDG_CACHE_HOME");
    return caches && *caches == '/' ? join(caches, "deskhand") : join(user_folder(), ".cache/deskhand");
#endif
}

void make_folder(const char *path) {
    if (!mkdir(path, 0700) || errno == EEXIST) return;
    char *parent = strdup(path), *slash = strrchr(parent, '/');
    if (errno != ENOENT || !slash || slash == parent) refused("make", path);
    *slash = '\0';
    make_folder(parent);
    if (mkdir(path, 0700) && errno != EEXIST) refused("make", path);
}

/* Whoever can swap files there can run code as this user. In a sticky folder such as /tmp nobody can. */
void require_private(const char *folder) {
    struct stat facts;
    if (stat(folder, &facts)) make_folder(folder);
    if (stat(folder, &facts)) refused("open", folder);
    if (facts.st_uid != geteuid() && facts.st_uid != 0) fail("use", folder, "it belongs to another user");
    if (facts.st_mode & S_IWOTH && !(facts.st_mode & S_ISVTX)) fail("use", folder, "every user can change it");
}

void lock(const char *path) {
    lock_file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock_file < 0 || flock(lock_file, LOCK_EX)) refused("lock", path);
}

void unlock(void) { close(lock_file); }

bool looks_whole(const char *path, const entry *folder) {
    int descriptor = open(path, O_RDONLY | O_DIRECTORY);
    bool whole = descriptor >= 0;
    const entry *file = next(folder);
    for (uint32_t count = folder->size; whole && count; count--, file = next(file)) {
        struct stat facts;
        whole = !fstatat(descriptor, file->name, &facts, 0) && facts.st_size == file->size &&
                facts.st_mtime == STAMP_SECONDS && (facts.st_mode & S_IRWXU) == S_IRWXU;
    }
    close(descriptor);
    return whole;
}

bool holds(const char *path, const char *content, size_t size) {
    FILE *file = fopen(path, "rb");
    if (!file) return false;
    char *found = malloc(size + 1);
    bool same = found && fread(found, 1, size + 1, file) == size && !memcmp(found, content, size);
    free(found);
    fclose(file);
    return same;
}

void replace(const char *path, const char *content, size_t size) {
    remove(path);
    FILE *file = fopen(path, "wbx");
    if (!file || fwrite(content, 1, size, file) != size || fclose(file)) refused("write", path);
}

void stamp(const char *path) {
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = STAMP_SECONDS}};
    if (chmod(path, S_IRWXU) || utimensat(AT_FDCWD, path, times, 0)) refused("write", path);
}

void quit(int status) { exit(status); }

static char *own_file(void) {
    char link[PATH_MAX] = "/proc/self/exe";
#ifdef __APPLE__ /* not run */
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    char *path = realpath(link, NULL);
    if (!path) refused("read", link);
    return path;
}

int main(int count, char **words) {
    char *file = own_file(), *option, **command = calloc(count + 6, sizeof *command);
    char *python = join(runtime(file, count > 1 && !strcmp(words[1], "doctor")), PYTHON);
    if (!command || asprintf(&option, "deskhand=%s", file) < 0) refused("run", python);
    memcpy(command, (char *[]){python, "-X", option, "-m", "deskhand"}, 5 * sizeof *command);
    if (count > 1) memcpy(command + 5, words + 1, (count - 1) * sizeof *command);
    execv(python, command);
    refused("run", python);
}
