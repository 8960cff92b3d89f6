/* The form of the contract suite, in classic controls. ../contract_qt.py is the same in Qt. */
#include "app.h"

enum { NAME = 100, SECRET, NOTES, URGENT, COUNTRY, SAVE, ASK, FREEZE, LOCKED };

static LRESULT CALLBACK handle(HWND form, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_TIMER) {
        report(_T("frozen"), NULL);
        Sleep(INFINITE);
    }
    if (message == WM_COMMAND && first == SAVE)
        report(_T("saved"), text_of(GetDlgItem(form, NAME)), text_of(GetDlgItem(form, SECRET)),
               IsDlgButtonChecked(form, URGENT) ? _T("yes") : _T("no"), text_of(GetDlgItem(form, COUNTRY)), NULL);
    if (message == WM_COMMAND && first == ASK) {
        int answer = MessageBox(form, _T("Go on?"), _T("Question"), MB_YESNO);
        report(_T("answered"), answer == IDYES ? _T("yes") : _T("no"), NULL);
    }
    if (message == WM_COMMAND && first == FREEZE) SetTimer(form, 1, 300, NULL);
    return DefWindowProc(form, message, first, second);
}

int main(int count, char **words) {
    HWND form = open_window(_T(""), handle, 440, 320);
    SetWindowTextA(form, words[1]);
    const TCHAR *labels[] = {_T("&Name:"), _T("Secret:"), _T("Notes:")};
    const DWORD styles[] = {0, ES_PASSWORD, ES_MULTILINE | ES_AUTOVSCROLL};
    for (int row = 0; row < 3; row++) {
        add(form, -1, _T("Static"), labels[row], 0, 10, 14 + 30 * row, 70, 18);
        add(form, NAME + row, _T("Edit"), _T(""), FIELD | styles[row], 90, 10 + 30 * row, 300, row == 2 ? 54 : 24);
    }
    add(form, URGENT, _T("Button"), _T("Urgent"), BS_AUTOCHECKBOX | WS_TABSTOP, 90, 130, 100, 24);
    add(form, -1, _T("Static"), _T("Country:"), 0, 10, 164, 70, 18);
    HWND country = add(form, COUNTRY, _T("ComboBox"), _T(""), CBS_DROPDOWNLIST | WS_TABSTOP, 90, 160, 300, 120);
    const TCHAR *countries[] = {_T("France"), _T("Japan"), _T("Sweden")};
    for (int each = 0; each < 3; each++) SendMessage(country, CB_ADDSTRING, 0, (LPARAM)countries[each]);
    SendMessage(country, CB_SETCURSEL, 0, 0);
    const TCHAR *buttons[] = {_T("&Save"), _T("Ask"), _T("Freeze"), _T("Locked")};
    for (int each = 0; each < 4; each++)
        add(form, SAVE + each, _T("Button"), buttons[each], WS_TABSTOP, 10 + 100 * each, 210, 90, 28);
    EnableWindow(GetDlgItem(form, LOCKED), FALSE);
    return run(form);
}
