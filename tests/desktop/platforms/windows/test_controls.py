import sys
import threading

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.windows_apps import BUILDS

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]


@pytest.fixture(params=BUILDS)
def ledger(request, start):
    return start("ledger", request.param)


def test_mdi_children_are_windows_that_can_be_brought_forward(ledger):
    found = ledger("find", role="window")["matches"]
    assert [match["name"] for match in found] == ["Ledger", "Invoices", "Customer"]
    assert "selected" not in ledger("get", "window:Invoices")["states"]
    ledger("click", "window:Invoices")
    assert "selected" in ledger("get", "window:Invoices")["states"]


def test_the_class_names_of_delphi_visual_basic_and_winforms_are_known(ledger):
    for label in ("Delphi", "Basic", "WinForms"):
        assert ledger("set_value", f"textbox:{label}", value=label)["delivery"] == "verified"
    assert ledger("check", "checkbox:Paid & sent")["delivery"] == "verified"
    assert ledger("set_value", "combobox:City", value="Bergen")["delivery"] == "verified"
    assert ledger("select", "combobox:City", value="oslo")["delivery"] == "verified"
    assert ledger("get", "combobox:City")["value"] == "Oslo"


def test_a_list_view_is_read_beyond_what_shows(ledger):
    table = ledger("read_table", "table", start=2999)
    assert table["columns"] == ["Invoice", "Amount"]
    assert table["rows"][-1] == ["INV-2999", "20993"]
    text = ledger("snapshot")["text"]
    assert "INV-2" in text
    assert "INV-50" not in text


def test_a_row_out_of_view_is_selected(ledger):
    assert ledger("select", "table", value="INV-700")["delivery"] == "verified"
    assert ledger.said == [["row", "700"]]
    assert "selected" in ledger("get", "cell:INV-700")["states"]


def test_a_list_view_scrolls(ledger):
    ledger("scroll", "table", direction="down")
    assert not ledger("find", role="cell", name="INV-0")["matches"]


def test_the_program_hears_of_each_choice(ledger):
    ledger("expand", "treeitem:Assets")
    ledger("select", "treeitem:Bank")
    ledger("select", "listbox", value="Size 55")
    ledger("select", "group:Payment", value="Card")
    ledger("set_value", "slider:Volume", value="40")
    ledger("click", "button:Print")
    assert ledger.said == [
        ["account", "1200"],
        ["size", "25"],
        ["paying", "Card"],
        ["volume", "40"],
        ["print"],
    ]
    assert ledger("get", "listbox")["value"] == "Size 55"
    assert "checked" not in ledger("get", "radio:Cash")["states"]


def test_a_tab_shows_its_page(ledger):
    assert not ledger("find", name="Archive")["matches"]
    assert ledger("select", "tab:Closed")["delivery"] == "verified"
    assert ledger("find", name="Archive")["matches"]


def test_a_real_click_finds_a_part_of_a_program_that_knows_no_scaling(ledger):
    ledger("mouse_click", "cell:INV-3", foreground=True)
    ledger.hears("row", "3")
    ledger("mouse_click", "option:Size 33", foreground=True)
    ledger.hears("size", "3")


def test_a_menu_opens_to_real_keys(ledger):
    ledger("press", keys="alt+h a", foreground=True)
    ledger.hears("about")


def test_a_closed_menu_is_read_and_chosen_from(box):
    """The window is this process's own, since Wine tells nothing of another one's menus."""
    import win32con
    import win32gui

    commands, made = [], []

    def serve():
        bar, file = win32gui.CreateMenu(), win32gui.CreatePopupMenu()
        win32gui.AppendMenu(file, win32con.MF_GRAYED, 7, "Save &As...\tCtrl+S")
        win32gui.AppendMenu(file, win32con.MF_SEPARATOR, 0, "")
        win32gui.AppendMenu(file, win32con.MF_CHECKED, 8, "&Wrap")
        win32gui.AppendMenu(bar, win32con.MF_POPUP, file, "&File")
        kind = win32gui.WNDCLASS()
        kind.lpszClassName = "Menus"
        kind.lpfnWndProc = {
            win32con.WM_INITMENUPOPUP: lambda *_: win32gui.EnableMenuItem(file, 7, win32con.MF_ENABLED),
            win32con.WM_COMMAND: lambda _window, _message, command, _control: commands.append(command) or 0,
            win32con.WM_DESTROY: lambda *_: win32gui.PostQuitMessage(0) or 0,
        }
        style = win32con.WS_OVERLAPPEDWINDOW | win32con.WS_VISIBLE
        made.append(
            win32gui.CreateWindow(
                win32gui.RegisterClass(kind), "Menus", style, 9, 9, 300, 200, 0, bar, 0, None
            )
        )
        win32gui.PumpMessages()

    threading.Thread(target=serve, daemon=True).start()
    eventually(lambda: made)
    try:
        box.invoke("ui_menu", {"window": "Menus", "path": "File > Save As"})
        assert commands == [7]
        with fails("NOT_FOUND", "it has: Save As..., Wrap"):
            box.invoke("ui_menu", {"window": "Menus", "path": "File > Quit"})
    finally:
        win32gui.PostMessage(made[0], win32con.WM_CLOSE, 0, 0)
