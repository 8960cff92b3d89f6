#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"

#ifdef __APPLE__ /* not run */
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

static char own_folder[PATH_MAX];

/* At loading, since the library's name may be relative to a folder that the host leaves later. */
__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info library;
    if (dladdr(own_folder, &library) && realpath(library.dli_fname, own_folder)) *strrchr(own_folder, '/') = '\0';
    else *own_folder = '\0';
}

static const char *program(char *beside, size_t room) {
    const char *chosen = getenv("DESKHAND_PROGRAM");
    if (chosen && *chosen) return chosen;
    struct stat facts;
    snprintf(beside, room, "%s/deskhand", own_folder);
    return *own_folder && !stat(beside, &facts) && S_ISREG(facts.st_mode) ? beside : "deskhand";
}

/* A socket, because writing to a pipe whose reader has died would end the host with SIGPIPE. */
static bool connect_pair(int ends[2]) {
#ifdef __APPLE__ /* not run */
    return !socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && !fcntl(ends[0], F_SETFD, FD_CLOEXEC) &&
           !fcntl(ends[1], F_SETFD, FD_CLOEXEC);
#else
    return !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
#endif
}

bool child_start(child *self) {
    int ends[2];
    if (!connect_pair(ends)) return false;
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&streams, ends[1], STDOUT_FILENO);

    /* The host's Ctrl+C and its way with signals are its own. The child ends when its input does. */
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t settings;
    posix_spawnattr_init(&settings);
    posix_spawnattr_setsigmask(&settings, &none);
    posix_spawnattr_setsigdefault(&settings, &all);
    posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char beside[PATH_MAX + 16];
    char *words[] = {(char *)program(beside, sizeof beside), "batch", "--library", NULL};
    int error = posix_spawnp(&self->process, words[0], &streams, &settings, words, environ);
    posix_spawn_file_actions_destroy(&streams);
    posix_spawnattr_destroy(&settings);
    close(ends[1]);
    if (error) close(ends[0]);
    self->socket = ends[0];
    return !error;
}

bool child_write(child *self, const char *bytes, size_t size) {
    while (size) {
        ssize_t count = send(self->socket, bytes, size, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) bytes += count, size -= count;
    }
    return true;
}

size_t child_read(child *self, char *bytes, size_t room) {
    ssize_t count;
    do count = read(self->socket, bytes, room);
    while (count < 0 && errno == EINTR);
    return count < 0 ? 0 : count;
}

void child_end(child *self) {
    shutdown(self->socket, SHUT_RDWR); /* which holds even if a fork of the host has the socket too */
    close(self->socket);
    while (waitpid(self->process, NULL, 0) < 0 && errno == EINTR) continue;
}
