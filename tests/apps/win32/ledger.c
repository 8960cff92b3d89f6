/* An MDI program with most kinds of classic control. It prints what it is told of each.
   Some controls are the system's own under the class names that Delphi, Visual Basic and WinForms use. */
#include "app.h"

enum { LIST = 100, TREE, TABS, SIZES, VOLUME, CITY, CASH, CARD, PAID, PAGE_TWO, PRINT, ABOUT };

static HWND desk;

static const TCHAR *renamed(const TCHAR *base, const TCHAR *name) {
    WNDCLASS kind;
    GetClassInfo(NULL, base, &kind);
    kind.lpszClassName = name;
    kind.hInstance = GetModuleHandle(NULL);
    RegisterClass(&kind);
    return name;
}

static void report_number(const TCHAR *what, int number) {
    TCHAR digits[16];
    report(what, _itot(number, digits, 10), NULL);
}

static void notified(HWND window, NMHDR *note) {
    NMLISTVIEW *row = (NMLISTVIEW *)note;
    if (note->code == LVN_ITEMCHANGED && row->uNewState & ~row->uOldState & LVIS_SELECTED)
        report_number(_T("row"), row->iItem);
    if (note->code == TVN_SELCHANGED) report_number(_T("account"), ((NMTREEVIEW *)note)->itemNew.lParam);
    if (note->code == TCN_SELCHANGE)
        ShowWindow(GetDlgItem(window, PAGE_TWO), TabCtrl_GetCurSel(note->hwndFrom) ? SW_SHOWNA : SW_HIDE);
}

static LRESULT CALLBACK handle_document(HWND window, UINT message, WPARAM first, LPARAM second) {
    HWND control = (HWND)second;
    if (message == WM_NOTIFY) notified(window, (NMHDR *)second);
    if (message == WM_HSCROLL && first == TB_ENDTRACK)
        report_number(_T("volume"), SendMessage(control, TBM_GETPOS, 0, 0));
    if (message == WM_COMMAND && first == MAKEWPARAM(SIZES, LBN_SELCHANGE))
        report_number(_T("size"), SendMessage(control, LB_GETCURSEL, 0, 0));
    if (message == WM_COMMAND && (first == CASH || first == CARD)) report(_T("paying"), text_of(control), NULL);
    if (message == WM_COMMAND && first == PAID) /* Delphi's check box is toggled by its program */
        SendMessage(control, BM_SETCHECK, !SendMessage(control, BM_GETCHECK, 0, 0), 0);
    return DefMDIChildProc(window, message, first, second);
}

static LRESULT CALLBACK handle_frame(HWND frame, UINT message, WPARAM first, LPARAM second) {
    if (message == WM_COMMAND && first == PRINT) report(_T("print"), NULL);
    if (message == WM_COMMAND && first == ABOUT) report(_T("about"), NULL);
    if (message == WM_SIZE) return 0;
    return DefFrameProc(frame, desk, message, first, second);
}

static HWND open_document(const TCHAR *title, int x) {
    return CreateMDIWindow(_T("Document"), title, WS_VISIBLE, x, 0, 380, 400, desk, NULL, 0);
}

static void add_views(HWND window) {
    HWND list = add(window, LIST, renamed(WC_LISTVIEW, _T("TListView")), _T(""), LVS_REPORT, 5, 5, 360, 130);
    TCHAR text[32], *headings[] = {_T("Invoice"), _T("Amount")};
    for (int column = 0; column < 2; column++)
        ListView_InsertColumn(list, column, &((LVCOLUMN){LVCF_TEXT | LVCF_WIDTH, 0, 150, headings[column]}));
    for (int row = 0; row < 3000; row++) {
        wsprintf(text, _T("INV-%d"), row);
        ListView_InsertItem(list, &((LVITEM){.mask = LVIF_TEXT, .iItem = row, .pszText = text}));
        ListView_SetItemText(list, row, 1, _itot(row * 7, text, 10));
    }
    HWND tree = add(window, TREE, renamed(WC_TREEVIEW, _T("TreeView20WndClass")), _T(""), TVS_HASBUTTONS, 5, 140, 170, 100);
    TVINSERTSTRUCT item = {.hInsertAfter = TVI_LAST, .item = {.mask = TVIF_TEXT | TVIF_PARAM, .pszText = _T("Assets")}};
    item.hParent = TreeView_InsertItem(tree, &item);
    item.item.pszText = _T("Bank");
    item.item.lParam = 1200;
    TreeView_InsertItem(tree, &item);
    add(window, SIZES, renamed(_T("ListBox"), _T("ThunderRT6ListBox")), _T(""), LBS_NOTIFY | WS_VSCROLL, 190, 140, 170, 100);
    for (int size = 30; size < 60; size++) {
        wsprintf(text, _T("Size %d"), size);
        SendDlgItemMessage(window, SIZES, LB_ADDSTRING, 0, (LPARAM)text);
    }
    add(window, PAGE_TWO, _T("Button"), _T("Archive"), 0, 20, 290, 90, 26);
    ShowWindow(GetDlgItem(window, PAGE_TWO), SW_HIDE);
    HWND tabs = add(window, TABS, renamed(WC_TABCONTROL, _T("TPageControl")), _T(""), WS_CLIPSIBLINGS, 5, 250, 360, 90);
    TabCtrl_InsertItem(tabs, 0, &((TCITEM){.mask = TCIF_TEXT, .pszText = _T("Open")}));
    TabCtrl_InsertItem(tabs, 1, &((TCITEM){.mask = TCIF_TEXT, .pszText = _T("Closed")}));
}

static void add_fields(HWND window) {
    const TCHAR *label = renamed(_T("Static"), _T("WindowsForms10.STATIC.app.0.141b42a_r6_ad1"));
    const TCHAR *labels[] = {_T("Delphi"), _T("Basic"), _T("WinForms"), _T("City"), _T("Volume")};
    const TCHAR *edits[] = {_T("TDBEdit"), _T("ThunderRT6TextBox"), _T("WindowsForms10.EDIT.app.0.141b42a_r6_ad1")};
    for (int row = 0; row < 5; row++) add(window, -1, label, labels[row], 0, 5, 9 + 30 * row, 70, 18);
    for (int row = 0; row < 3; row++) add(window, -1, renamed(_T("Edit"), edits[row]), _T(""), FIELD, 80, 5 + 30 * row, 200, 24);
    add(window, CITY, renamed(_T("ComboBox"), _T("TComboBox")), _T(""), CBS_DROPDOWN, 80, 95, 200, 100);
    SendDlgItemMessage(window, CITY, CB_ADDSTRING, 0, (LPARAM)_T("Oslo"));
    add(window, VOLUME, TRACKBAR_CLASS, _T(""), 0, 80, 125, 200, 26);
    add(window, -1, _T("Button"), _T("Payment"), BS_GROUPBOX, 5, 160, 280, 60);
    const TCHAR *radio = renamed(_T("Button"), _T("ThunderRT6OptionButton"));
    add(window, CASH, radio, _T("Cash"), BS_AUTORADIOBUTTON | WS_GROUP, 15, 185, 90, 22);
    add(window, CARD, radio, _T("Card"), BS_AUTORADIOBUTTON, 115, 185, 90, 22);
    CheckDlgButton(window, CASH, BST_CHECKED);
    add(window, PAID, renamed(_T("Button"), _T("TCheckBox")), _T("Paid && sent"), BS_3STATE | WS_GROUP, 5, 230, 120, 22);
}

int main(void) {
    HWND frame = open_window(_T("Ledger"), handle_frame, 800, 520);
    HMENU bar = CreateMenu(), help = CreatePopupMenu();
    AppendMenu(help, MF_STRING, ABOUT, _T("&About"));
    AppendMenu(bar, MF_POPUP, (UINT_PTR)help, _T("&Help"));
    SetMenu(frame, bar);
    HWND tools = add(frame, -1, TOOLBARCLASSNAME, _T(""), TBSTYLE_LIST, 0, 0, 0, 0);
    SendMessage(tools, TB_BUTTONSTRUCTSIZE, sizeof(TBBUTTON), 0);
    TBBUTTON print = {I_IMAGENONE, PRINT, TBSTATE_ENABLED, BTNS_AUTOSIZE, .iString = (INT_PTR)_T("Print")};
    SendMessage(tools, TB_ADDBUTTONS, 1, (LPARAM)&print);
    desk = CreateWindow(_T("MDIClient"), NULL, WS_CHILD | WS_VISIBLE | WS_CLIPCHILDREN, 0, 40, 780, 420, frame,
                        NULL, NULL, &((CLIENTCREATESTRUCT){.idFirstChild = 5000}));
    add_class(_T("Document"), handle_document);
    add_views(open_document(_T("Invoices"), 0));
    add_fields(open_document(_T("Customer"), 390));
    return run(frame);
}
