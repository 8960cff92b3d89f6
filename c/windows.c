#include <stdio.h>
#include <wchar.h>

#include "child.h"

#define LONGEST 4096

extern IMAGE_DOS_HEADER __ImageBase;

static bool find_program(wchar_t *path) {
    if (GetEnvironmentVariableW(L"DESKHAND_PROGRAM", path, LONGEST) - 1 < LONGEST - 1) return true;
    if (GetModuleFileNameW((HMODULE)&__ImageBase, path, LONGEST - 16) - 1 < LONGEST - 17) {
        wcscpy(wcsrchr(path, L'\\'), L"\\deskhand.exe");
        if (GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES) return true;
    }
    /* PATH alone: Windows would look in the current folder first. */
    wchar_t folders[32768];
    return GetEnvironmentVariableW(L"PATH", folders, ARRAYSIZE(folders)) &&
           SearchPathW(folders, L"deskhand.exe", NULL, LONGEST, path, NULL) - 1 < LONGEST - 1;
}

/* The child inherits these three handles and no other of the host's. */
static HANDLE spawn(const wchar_t *program, HANDLE streams[3]) {
    wchar_t command[LONGEST + 32];
    swprintf(command, ARRAYSIZE(command), L"\"%ls\" batch --library", program);
    STARTUPINFOEXW start = {.StartupInfo = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES}};
    start.StartupInfo.hStdInput = streams[0];
    start.StartupInfo.hStdOutput = streams[1];
    start.StartupInfo.hStdError = streams[2];
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    start.lpAttributeList = HeapAlloc(GetProcessHeap(), 0, size);
    PROCESS_INFORMATION made = {0};
    if (start.lpAttributeList && InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size)) {
        SIZE_T used = (streams[2] ? 3 : 2) * sizeof(HANDLE);
        DWORD flags = CREATE_NO_WINDOW | EXTENDED_STARTUPINFO_PRESENT;
        if (UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, streams, used,
                                      NULL, NULL) &&
            CreateProcessW(program, command, NULL, NULL, TRUE, flags, NULL, NULL, &start.StartupInfo, &made))
            CloseHandle(made.hThread);
        DeleteProcThreadAttributeList(start.lpAttributeList);
    }
    HeapFree(GetProcessHeap(), 0, start.lpAttributeList);
    return made.hProcess;
}

bool child_start(child *self) {
    wchar_t program[LONGEST];
    HANDLE streams[3] = {0}, me = GetCurrentProcess();
    *self = (child){0};
    if (find_program(program) && CreatePipe(&streams[0], &self->input, NULL, 65536) &&
        CreatePipe(&self->output, &streams[1], NULL, 65536)) {
        SetHandleInformation(streams[0], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
        SetHandleInformation(streams[1], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
        /* A windowed host has no stderr, and the child then has none either. */
        DuplicateHandle(me, GetStdHandle(STD_ERROR_HANDLE), me, &streams[2], 0, TRUE, DUPLICATE_SAME_ACCESS);
        self->process = spawn(program, streams);
    }
    for (int each = 0; each < 3; each++)
        if (streams[each]) CloseHandle(streams[each]);
    if (!self->process) child_end(self);
    return self->process;
}

bool child_write(child *self, const char *bytes, size_t size) {
    for (DWORD count; size; bytes += count, size -= count)
        if (!WriteFile(self->input, bytes, min(size, 1 << 20), &count, NULL)) return false;
    return true;
}

size_t child_read(child *self, char *bytes, size_t room) {
    DWORD count;
    return ReadFile(self->output, bytes, min(room, 1 << 20), &count, NULL) ? count : 0;
}

void child_end(child *self) {
    if (self->input) CloseHandle(self->input);
    if (self->output) CloseHandle(self->output);
    if (!self->process) return;
    WaitForSingleObject(self->process, INFINITE);
    CloseHandle(self->process);
}
