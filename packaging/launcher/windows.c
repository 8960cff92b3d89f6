/* Windows. The launcher waits for Python, which ends if the launcher is killed. */
#include <windows.h>

#include <conio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launcher.h"

#define LONGEST 32768 /* of a path, and of a command line */
#define STAMP_TICKS ((STAMP_SECONDS + 11644473600ULL) * 10000000)

static const FILETIME stamp_time = {(DWORD)STAMP_TICKS, STAMP_TICKS >> 32};
static HANDLE lock_file;
static bool owns_window;

/* Good until the next call. */
static wchar_t *wide(const char *path) {
    static wchar_t text[LONGEST];
    MultiByteToWideChar(CP_UTF8, 0, path, -1, text, LONGEST);
    for (wchar_t *letter = text; *letter; letter++)
        if (*letter == L'/') *letter = L'\\';
    return text;
}

static char *narrow(const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *path = malloc(size);
    WideCharToMultiByte(CP_UTF8, 0, text, -1, path, size, NULL, NULL);
    for (char *letter = path; *letter; letter++)
        if (*letter == '\\') *letter = '/';
    return path;
}

static _Noreturn void refused(const char *what, const char *path) {
    wchar_t reason[512] = L"";
    DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    FormatMessageW(flags, NULL, GetLastError(), 0, reason, ARRAYSIZE(reason), NULL);
    if (owns_window) SetConsoleOutputCP(CP_UTF8);
    fail(what, path, narrow(reason));
}

static HANDLE open_file(const char *path, DWORD access, DWORD disposition) {
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    return CreateFileW(wide(path), access, sharing, NULL, disposition, FILE_ATTRIBUTE_NORMAL, NULL);
}

char *cache_folder(void) {
    const wchar_t *chosen = _wgetenv(L"DESKHAND_CACHE");
    if (chosen && *chosen) return narrow(_wfullpath(NULL, chosen, 0) ?: chosen);
    wchar_t *local = _wgetenv(L"LOCALAPPDATA");
    if (!local || !*local) fail("find", "your local folder", "LOCALAPPDATA is not set");
    return join(narrow(local), "deskhand");
}

void make_folder(const char *path) {
    if (GetFileAttributesW(wide(path)) != INVALID_FILE_ATTRIBUTES) return;
    char *parent = strdup(path), *slash = strrchr(parent, '/');
    if (slash && GetLastError() == ERROR_PATH_NOT_FOUND) {
        *slash = '\0';
        make_folder(parent);
    }
    if (!CreateDirectoryW(wide(path), NULL) && GetLastError() != ERROR_ALREADY_EXISTS) refused("make", path);
}

/* A folder in the user's profile inherits its private access list. */
void require_private(const char *folder) { make_folder(folder); }

void lock(const char *path) {
    lock_file = open_file(path, GENERIC_WRITE, OPEN_ALWAYS);
    if (lock_file == INVALID_HANDLE_VALUE || !LockFileEx(lock_file, LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &(OVERLAPPED){0}))
        refused("lock", path);
}

void unlock(void) {
    UnlockFile(lock_file, 0, 0, 1, 0);
    CloseHandle(lock_file);
}

static bool is_listed(const WIN32_FIND_DATAW *found, const entry *folder) {
    char name[3 * MAX_PATH];
    WideCharToMultiByte(CP_UTF8, 0, found->cFileName, -1, name, sizeof name, NULL, NULL);
    const entry *file = next(folder);
    for (uint32_t count = folder->size; count; count--, file = next(file))
        if (file->size == found->nFileSizeLow && !strcmp(file->name, name)) return true;
    return false;
}

/* One listing for the folder: asking about each file would open it, and wake the antivirus. */
bool looks_whole(const char *path, const entry *folder) {
    WIN32_FIND_DATAW found;
    HANDLE listing = FindFirstFileExW(wcscat(wide(path), L"\\*"), FindExInfoBasic, &found, FindExSearchNameMatch,
                                      NULL, FIND_FIRST_EX_LARGE_FETCH);
    if (listing == INVALID_HANDLE_VALUE) return false;
    uint32_t whole = 0;
    do whole += !CompareFileTime(&found.ftLastWriteTime, &stamp_time) && is_listed(&found, folder);
    while (FindNextFileW(listing, &found));
    FindClose(listing);
    return whole == folder->size;
}

bool holds(const char *path, const char *content, size_t size) {
    HANDLE file = open_file(path, GENERIC_READ, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE) return false;
    char *found = malloc(size + 1);
    DWORD count;
    bool same = found && ReadFile(file, found, size + 1, &count, NULL) && count == size && !memcmp(found, content, size);
    free(found);
    CloseHandle(file);
    return same;
}

void replace(const char *path, const char *content, size_t size) {
    HANDLE file = open_file(path, GENERIC_WRITE, CREATE_ALWAYS);
    DWORD count;
    if (file == INVALID_HANDLE_VALUE || !WriteFile(file, content, size, &count, NULL)) refused("write", path);
    CloseHandle(file);
}

void stamp(const char *path) {
    HANDLE file = open_file(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING);
    if (file == INVALID_HANDLE_VALUE || !SetFileTime(file, NULL, NULL, &stamp_time)) refused("write", path);
    CloseHandle(file);
}

void quit(int status) {
    if (status && owns_window) {
        fputs("\nPress any key to close this window.\n", stderr);
        _getch();
    }
    exit(status);
}

/* As typed, so that nothing has to be quoted again. */
static const wchar_t *arguments(void) {
    const wchar_t *rest = GetCommandLineW();
    for (bool quoted = false; *rest && (quoted || (*rest != L' ' && *rest != L'\t')); rest++) quoted ^= *rest == L'"';
    return rest;
}

/* Ctrl+C is Python's to handle. Ignoring it outright would be inherited. */
static BOOL WINAPI leave_to_python(DWORD event) { return TRUE; }

static DWORD run(const char *python, const wchar_t *own_file) {
    static wchar_t command[4 * LONGEST];
    swprintf(command, ARRAYSIZE(command), L"\"%ls\" -X \"deskhand=%ls\" -m deskhand%ls", wide(python), own_file,
             arguments());
    /* Only Python is in the job: what it starts to outlive it, such as a user's program, stays. */
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    HANDLE job = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);

    STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
    start.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    start.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
    start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    /* A launcher with no console must not give Python a window. */
    DWORD status, flags = CREATE_SUSPENDED | (GetConsoleCP() ? 0 : CREATE_NO_WINDOW);
    PROCESS_INFORMATION child;
    SetConsoleCtrlHandler(leave_to_python, TRUE);
    if (!CreateProcessW(wide(python), command, NULL, NULL, TRUE, flags, NULL, NULL, &start, &child))
        refused("run", python);
    AssignProcessToJobObject(job, child.hProcess);
    ResumeThread(child.hThread);
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &status);
    CloseHandle(child.hThread);
    CloseHandle(child.hProcess);
    return status;
}

static void remove_tree(const char *path) {
    WIN32_FIND_DATAW found;
    HANDLE listing = FindFirstFileW(wide(join(path, "*")), &found);
    for (bool more = listing != INVALID_HANDLE_VALUE; more; more = FindNextFileW(listing, &found)) {
        if (!wcscmp(found.cFileName, L".") || !wcscmp(found.cFileName, L"..")) continue;
        char *inner = join(path, narrow(found.cFileName));
        DWORD kind = found.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
        if (kind == FILE_ATTRIBUTE_DIRECTORY) remove_tree(inner);
        else DeleteFileW(wide(inner));
    }
    FindClose(listing);
    if (!RemoveDirectoryW(wide(path))) refused("remove", path);
}

int wmain(int count, wchar_t **words) {
    /* After a double click the console has no other program, and closes with this one. */
    DWORD mode, sharers[2];
    owns_window = count == 1 && GetConsoleProcessList(sharers, 2) == 1 &&
                  GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode);
    static wchar_t own_file[LONGEST];
    GetModuleFileNameW(NULL, own_file, LONGEST);
    const wchar_t *verb = count > 1 ? words[1] : L"";
    char *root = runtime(narrow(own_file), !wcscmp(verb, L"doctor"));
    DWORD status = run(join(root, PYTHON), own_file);
    /* Python cannot delete the files that it runs from. It asks for that by deleting the lock. */
    if (UNPACKS && !wcscmp(verb, L"uninstall") && GetFileAttributesW(wide(join(root, "lock"))) == INVALID_FILE_ATTRIBUTES) {
        remove_tree(root);
        RemoveDirectoryW(wide(cache_folder()));
    }
    quit(status);
}
