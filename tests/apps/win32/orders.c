/* An order form that takes a field's value only when the field loses the focus, and prints each saved row.
   With the argument `painted`, its labels are only drawn. */
#include "app.h"

enum { TEXTS = 4, COUNTRY = 4, URGENT = 5, COLUMNS = 6, FIRST = 100, SAVE = 200, LIST, STATUS };

static const TCHAR *labels[] = {_T("Order no"), _T("Customer"), _T("Product"),
                                _T("Quantity"), _T("Country"),  _T("Urgent")};
static const TCHAR *countries[] = {_T("Brazil"), _T("China"), _T("France"), _T("Germany"),
                                   _T("Japan"), _T("Spain"), _T("Sweden"), _T("United Kingdom")};
static TCHAR order[COLUMNS][256] = {[URGENT] = _T("no")};
static BOOL painted;

static void save(HWND form) {
    HWND list = GetDlgItem(form, LIST);
    int row = ListView_InsertItem(list, &((LVITEM){.iItem = ListView_GetItemCount(list)}));
    for (int column = 0; column < COLUMNS; column++) ListView_SetItemText(list, row, column, order[column]);
    report(order[0], order[1], order[2], order[3], order[COUNTRY], order[URGENT], NULL);
    for (int column = 0; column < TEXTS; column++) {
        SetDlgItemText(form, FIRST + column, _T(""));
        order[column][0] = 0;
    }
    SetDlgItemText(form, STATUS, _T("Saved"));
    SetFocus(GetDlgItem(form, FIRST));
}

static void hear(HWND form, int column, int code, HWND control) {
    if (column == URGENT && code == BN_CLICKED)
        lstrcpy(order[URGENT], IsDlgButtonChecked(form, FIRST + URGENT) ? _T("yes") : _T("no"));
    if ((column < TEXTS && code == EN_KILLFOCUS) || (column == COUNTRY && code == CBN_SELCHANGE))
        lstrcpyn(order[column], text_of(control), ARRAYSIZE(order[0]));
    if (column == 3 && code == EN_KILLFOCUS && order[3][0] && _ttoi(order[3]) <= 0) {
        order[3][0] = 0;
        SetWindowText(control, _T(""));
        MessageBox(form, _T("Invalid quantity"), _T("Error"), MB_OK);
    }
}

static LRESULT CALLBACK handle(HWND form, UINT message, WPARAM first, LPARAM second) {
    int id = LOWORD(first);
    if (message == WM_COMMAND && id == SAVE) save(form);
    if (message == WM_COMMAND && id >= FIRST && id < FIRST + COLUMNS)
        hear(form, id - FIRST, HIWORD(first), (HWND)second);
    if (message == WM_PAINT && painted) {
        PAINTSTRUCT paint;
        HDC canvas = BeginPaint(form, &paint);
        SetBkMode(canvas, TRANSPARENT);
        for (int row = 0; row < URGENT; row++) TextOut(canvas, 10, 14 + 30 * row, labels[row], lstrlen(labels[row]));
        EndPaint(form, &paint);
        return 0;
    }
    return DefWindowProc(form, message, first, second);
}

int main(int count, char **words) {
    painted = count > 1 && !strcmp(words[1], "painted");
    HWND form = open_window(_T("Orders"), handle, 660, 480);
    for (int row = 0; row < URGENT; row++) {
        if (!painted) add(form, -1, _T("Static"), labels[row], 0, 10, 14 + 30 * row, 80, 18);
        if (row < TEXTS) add(form, FIRST + row, _T("Edit"), _T(""), FIELD, 100, 10 + 30 * row, 300, 24);
    }
    SendDlgItemMessage(form, FIRST, EM_LIMITTEXT, 10, 0);
    HWND country = add(form, FIRST + COUNTRY, _T("ComboBox"), _T(""), CBS_DROPDOWNLIST | WS_TABSTOP, 100, 130, 300, 160);
    for (int each = 0; each < ARRAYSIZE(countries); each++)
        SendMessage(country, CB_ADDSTRING, 0, (LPARAM)countries[each]);
    add(form, FIRST + URGENT, _T("Button"), labels[URGENT], BS_AUTOCHECKBOX | WS_TABSTOP, 100, 160, 100, 24);
    add(form, SAVE, _T("Button"), _T("&Save"), WS_TABSTOP, 100, 190, 90, 28);
    HWND list = add(form, LIST, WC_LISTVIEW, _T(""), LVS_REPORT | WS_BORDER, 10, 230, 630, 180);
    for (int column = 0; column < COLUMNS; column++) {
        LVCOLUMN heading = {.mask = LVCF_TEXT | LVCF_WIDTH, .cx = 100, .pszText = (TCHAR *)labels[column]};
        ListView_InsertColumn(list, column, &heading);
    }
    add(form, STATUS, STATUSCLASSNAME, _T("Ready"), 0, 0, 0, 0, 0);
    return run(form);
}
