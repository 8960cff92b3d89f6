"""The tools, on elements shaped as xa11y builds them from macOS's accessibility API. Not run on macOS."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from deskhand.desktop import shortcuts
from deskhand.desktop.platforms.xa11y import electron, worker
from tests.desktop.platforms.xa11y.elements import ax

ENABLE_TREE = electron.enable_tree


@pytest.fixture(autouse=True)
def macos(monkeypatch):
    monkeypatch.setattr(shortcuts, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(electron, "enable_tree", lambda _pid: False)
    monkeypatch.setattr(worker.WindowTree, "asked_for_tree", set())


def window(*below):
    return ax("AXWindow", "Program", *below)


def turned_on_by_a_press(roles, title):
    element = ax(roles, title, value=0)
    element.on_press = lambda: element.set_value("1")
    return element


def test_a_switch_is_checked_once_and_read_back(program):
    switch = turned_on_by_a_press("AXCheckBox AXSwitch", "Wi-Fi")
    program.show(window(switch))
    for _ in range(2):
        assert program("check", "switch:Wi-Fi")["delivery"] == "verified"
    assert switch.done == ["press"]


def test_a_tab_is_selected_by_a_press(program):
    tab = turned_on_by_a_press("AXRadioButton AXTabButton", "Advanced")
    program.show(window(ax("AXTabGroup", None, tab)))
    assert program("select", "tab:Advanced")["delivery"] == "verified"
    assert tab.done == ["press"]


def test_a_disclosure_triangle_expands(program):
    program.show(window(turned_on_by_a_press("AXDisclosureTriangle", "Details")))
    assert program("expand", "button:Details")["delivery"] == "verified"


def test_an_option_of_a_pop_up_button_is_pressed_and_not_only_highlighted(program):
    items = [ax("AXMenuItem", name, attributes={"AXSelected": False}) for name in ("A4", "", "Letter")]
    button = ax("AXPopUpButton", "Paper", ax("AXMenu", None, *items), value="A4")
    items[1].enabled = False
    items[2].on_press = lambda: button.set_value("Letter")
    program.show(window(button))
    assert program("select", "combobox:Paper", value="Letter")["delivery"] == "verified"
    assert [match["name"] for match in program("find", role="option")["matches"]] == ["A4", "Letter"]


def test_a_row_that_cannot_be_marked_as_selected_is_pressed(program):
    row = ax("AXRow AXOutlineRow", "Inbox")
    row.on_press = lambda: setattr(row, "selected", True)
    program.show(window(ax("AXOutline", None, row)))
    assert program("select", "treeitem:Inbox")["delivery"] == "verified"


def test_a_row_of_an_outline_is_named_for_its_text(program):
    cell = ax("AXCell", None, ax("AXStaticText", value="Documents"))
    row = ax("AXRow AXOutlineRow", None, cell, attributes={"AXSelected": False})
    program.show(window(ax("AXOutline", "Sidebar", row)))
    assert program("select", "tree:Sidebar", value="Documents")["delivery"] == "verified"
    assert row.selected


def test_an_empty_title_does_not_hide_the_description(program):
    button = ax("AXButton", "", attributes={"AXDescription": "Share"})
    program.show(window(button))
    program("click", "button:Share")
    assert button.done == ["press"]


def test_a_table_whose_rows_hold_text_fields_is_read_under_its_titles(program):
    titles = ax("AXGroup", None, *(ax("AXButton AXSortButton", name) for name in ("Name", "City")))
    row = ax("AXRow", None, ax("AXTextField", value="Ada"), ax("AXStaticText", value="Oslo"))
    program.show(window(ax("AXTable", None, row, titles)))
    table = program("read_table")
    assert (table["columns"], table["rows"]) == (["Name", "City"], [["Ada", "Oslo"]])


def test_a_field_that_takes_only_keys_is_emptied_with_command_a(program):
    field = ax("AXTextField", "Name", value="old")
    set_value, field.set_value = field.set_value, lambda text: None
    program.keyboard.on_keys = lambda keys: keys == "n" and set_value("n")
    program.show(window(field))
    assert program("set_value", "textbox:Name", value="n", foreground=True)["delivery"] == "verified"
    assert program.keyboard.sent == ["super+a", "backspace", "n"]


@pytest.mark.parametrize("verb", ["Save", "Open"])
def test_a_file_dialog_gets_its_path_through_go_to_folder(program, workspace, verb):
    (path := workspace / "notes.txt").touch()
    field = ax("AXTextField", "Save As" if verb == "Save" else "Search", value="", focused=verb == "Save")
    button = ax("AXButton", verb)
    program.show(window(field, ax("AXOutline", "Sidebar"), button), kind="dialog")
    button.on_press = program.windows.clear
    sheet = ax("AXSheet", None, ax("AXTextField", focused=True))
    reactions = {"super+shift+g": program.root.below.append, "enter": program.root.below.remove}
    program.keyboard.on_keys = lambda keys: keys in reactions and reactions[keys](sheet)
    program("choose_file", path="notes.txt", foreground=True)
    first, second, *typed, last = program.keyboard.sent
    assert (first, second, last, button.done) == ("super+shift+g", "super+a", "enter", ["press"])
    expected = (str(workspace), "notes.txt") if verb == "Save" else (str(path), "")
    assert ("".join(typed), field.value) == expected


def test_an_electron_program_is_asked_once_for_its_tree_and_waited_for(program, monkeypatch):
    group, asked = ax("AXGroup"), []
    page = ax("AXWebArea", "Chat", ax("AXButton", "Send"))
    looks = iter([[], []])
    group.children = lambda: next(looks, [page]) if asked else []
    monkeypatch.setattr(electron, "enable_tree", lambda pid: not asked.append(pid))
    program.show(window(group))
    for _ in range(2):
        assert 'button "Send"' in program("snapshot")["text"]
    assert asked == [4242]


# The signatures of AXUIElement.h and CFString.h. The pointers are too large for an int, as on macOS.
FRAMEWORKS = """
#include <string.h>
const void *kCFBooleanTrue = (void *)0x700000001;
void *AXUIElementCreateApplication(int pid) { return (void *)(0x500000000 + pid); }
void *CFStringCreateWithCString(void *allocator, const char *text, unsigned code) { return strdup(text); }
void CFRelease(void *object) {}
int AXUIElementSetAttributeValue(void *element, void *attribute, void *value) {
    int is_electron = element == AXUIElementCreateApplication(7);
    return is_electron && !strcmp(attribute, "AXManualAccessibility") && value == kCFBooleanTrue ? 0 : -25205;
}
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it builds a library for Linux or macOS")
def test_the_attribute_is_set_through_the_c_interface(tmp_path, monkeypatch):
    library = tmp_path / "frameworks.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=FRAMEWORKS.encode(), check=True
    )
    monkeypatch.setattr(electron, "_FRAMEWORKS", str(library))
    assert [ENABLE_TREE(pid) for pid in (7, 8)] == [True, False]
