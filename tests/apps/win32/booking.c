/* A form whose program keeps its own record of each field, from what the controls report. Save prints it. */
#include "app.h"

enum { GUEST = 100, ROOM, ARRIVAL, LEAVING, SAVE, COUNT, CRASH, QUIT, GUESTS, EXTRAS };

static const TCHAR *names[] = {_T("Ada"), _T("Bo"), _T("Cy")};
static TCHAR guest[256], room[16], dates[2][16];
static HWND active;
static WNDPROC handle_edit, handle_button;

/* As in Delphi and WinForms, a field is committed when another control gets the focus. */
static void take_focus(HWND control) {
    if (active && active != control && GetDlgCtrlID(active) == GUEST) lstrcpy(guest, text_of(active));
    active = control;
}

static LRESULT CALLBACK handle_control(HWND control, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_SETFOCUS) take_focus(control);
    return CallWindowProc(GetDlgCtrlID(control) == GUEST ? handle_edit : handle_button, control, message, first, second);
}

static WNDPROC watch_focus(HWND control) {
    return (WNDPROC)SetWindowLongPtr(control, GWLP_WNDPROC, (LONG_PTR)handle_control);
}

static void notified(NMHDR *note) {
    NMDATETIMECHANGE *change = (NMDATETIMECHANGE *)note;
    if (note->code == DTN_DATETIMECHANGE) {
        TCHAR *date = dates[note->idFrom - ARRIVAL];
        wsprintf(date, _T("%04d-%02d-%02d"), change->st.wYear, change->st.wMonth, change->st.wDay);
        if (change->dwFlags == GDT_NONE) date[0] = 0;
    }
    /* Like many real programs, it opens the selected row. */
    if (note->code == NM_DBLCLK) report(_T("opened"), names[ListView_GetNextItem(note->hwndFrom, -1, LVNI_SELECTED)], NULL);
}

static LRESULT CALLBACK handle(HWND form, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_NOTIFY) notified((NMHDR *)second);
    if (message != WM_COMMAND) return DefWindowProc(form, message, first, second);
    if (first == MAKEWPARAM(ROOM, CBN_SELCHANGE)) _itot(SendMessage((HWND)second, CB_GETCURSEL, 0, 0), room, 10);
    if (first == MAKEWPARAM(EXTRAS, LBN_DBLCLK))
        report(_T("extra"), names[SendMessage((HWND)second, LB_GETCURSEL, 0, 0)], NULL);
    if (first == SAVE) {
        report(guest, room, dates[0], dates[1], NULL);
        SetDlgItemText(form, GUEST, _T(""));
    }
    if (first == COUNT) report(_T("count"), NULL);
    if (first == CRASH) TerminateProcess(GetCurrentProcess(), EXCEPTION_ACCESS_VIOLATION);
    if (first == QUIT) DestroyWindow(form);
    return 0;
}

int main(void) {
    InitCommonControlsEx(&(INITCOMMONCONTROLSEX){sizeof(INITCOMMONCONTROLSEX), ICC_DATE_CLASSES});
    HWND form = open_window(_T("Booking"), handle, 440, 400);
    const TCHAR *labels[] = {_T("Guest"), _T("Room"), _T("Arrival"), _T("Leaving")};
    const TCHAR *buttons[] = {_T("Save"), _T("Count"), _T("Crash"), _T("Quit")};
    for (int row = 0; row < 4; row++) add(form, -1, _T("Static"), labels[row], 0, 10, 14 + 30 * row, 80, 18);
    handle_edit = watch_focus(add(form, GUEST, _T("Edit"), _T(""), FIELD, 100, 10, 300, 24));
    HWND rooms = add(form, ROOM, _T("ComboBox"), _T(""), CBS_DROPDOWN | WS_TABSTOP, 100, 40, 300, 120);
    SendMessage(rooms, CB_ADDSTRING, 0, (LPARAM)_T("Single"));
    SendMessage(rooms, CB_ADDSTRING, 0, (LPARAM)_T("Double"));
    add(form, ARRIVAL, DATETIMEPICK_CLASS, _T(""), WS_TABSTOP, 100, 70, 300, 24);
    add(form, LEAVING, DATETIMEPICK_CLASS, _T(""), DTS_SHOWNONE | DTS_LONGDATEFORMAT | WS_TABSTOP, 100, 100, 300, 24);
    for (int each = 0; each < 4; each++)
        handle_button = watch_focus(add(form, SAVE + each, _T("Button"), buttons[each], WS_TABSTOP, 10 + 100 * each, 140, 90, 28));
    HWND list = add(form, GUESTS, WC_LISTVIEW, _T(""), LVS_REPORT | WS_BORDER, 10, 180, 190, 150);
    ListView_InsertColumn(list, 0, &((LVCOLUMN){LVCF_TEXT | LVCF_WIDTH, 0, 150, _T("Regulars")}));
    HWND extras = add(form, EXTRAS, _T("ListBox"), _T(""), LBS_NOTIFY | WS_BORDER, 210, 180, 190, 150);
    for (int row = 0; row < 3; row++) {
        ListView_InsertItem(list, &((LVITEM){.mask = LVIF_TEXT, .iItem = row, .pszText = (TCHAR *)names[row]}));
        SendMessage(extras, LB_ADDSTRING, 0, (LPARAM)names[row]);
    }
    return run(form);
}
