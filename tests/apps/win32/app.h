/* What the Win32 test programs share. Without -DUNICODE they are ANSI programs. None knows of DPI. */
#include <windows.h>
#include <commctrl.h>
#include <stdio.h>
#include <tchar.h>

#define FIELD (WS_BORDER | WS_TABSTOP | ES_AUTOHSCROLL)

static void print_escaped(const TCHAR *text) {
    WCHAR wide[2048];
#ifdef UNICODE
    lstrcpynW(wide, text, ARRAYSIZE(wide));
#else
    MultiByteToWideChar(CP_ACP, 0, text, -1, wide, ARRAYSIZE(wide));
#endif
    for (WCHAR *unit = wide; *unit; unit++) printf("\\u%04x", *unit);
}

/* Prints a line of JSON: a list of these texts, up to a NULL. */
static void report(const TCHAR *text, ...) {
    va_list rest;
    va_start(rest, text);
    for (const char *before = "["; text; text = va_arg(rest, const TCHAR *), before = ", ") {
        printf("%s\"", before);
        print_escaped(text);
        printf("\"");
    }
    va_end(rest);
    printf("]\n");
    fflush(stdout);
}

/* Good for the next seven calls. */
static const TCHAR *text_of(HWND window) {
    static TCHAR texts[8][2048];
    static int turn;
    TCHAR *text = texts[turn++ % 8];
    GetWindowText(window, text, ARRAYSIZE(texts[0]));
    return text;
}

static HWND add(HWND parent, int id, const TCHAR *kind, const TCHAR *text, DWORD style, int x, int y,
                int width, int height) {
    HWND control = CreateWindow(kind, text, WS_CHILD | WS_VISIBLE | style, x, y, width, height, parent,
                                (HMENU)(INT_PTR)id, NULL, NULL);
    SendMessage(control, WM_SETFONT, (WPARAM)GetStockObject(DEFAULT_GUI_FONT), 0);
    return control;
}

static void add_class(const TCHAR *name, WNDPROC handle) {
    RegisterClass(&(WNDCLASS){.lpszClassName = name,
                              .lpfnWndProc = handle,
                              .hCursor = LoadCursor(NULL, IDC_ARROW),
                              .hbrBackground = (HBRUSH)(COLOR_BTNFACE + 1)});
}

static HWND open_window(const TCHAR *title, WNDPROC handle, int width, int height) {
    InitCommonControls();
    add_class(_T("Main"), handle);
    return CreateWindow(_T("Main"), title, WS_OVERLAPPEDWINDOW, 60, 60, width, height, NULL, NULL, NULL, NULL);
}

static int run(HWND window) {
    MSG message;
    ShowWindow(window, SW_SHOW);
    UpdateWindow(window);
    while (IsWindow(window) && GetMessage(&message, NULL, 0, 0) > 0) {
        if (IsDialogMessage(window, &message)) continue;
        TranslateMessage(&message);
        DispatchMessage(&message);
    }
    return 0;
}
