"""The tools, on elements shaped as xa11y builds them from UI Automation. Not run on Windows."""

import pytest

from fixtures.errors import fails
from tests.desktop.platforms.xa11y.elements import uia

UIA = "deskhand.desktop.platforms.xa11y.uia"


def window(*below):
    return uia("Window", "Program", *below)


def place(element):
    return tuple(vars(element.bounds).values())


@pytest.mark.parametrize("class_name", ["RichEditD2DPT", ""])
def test_an_editor_that_is_a_document_takes_text(program, class_name):
    editor = uia("Document", "Text editor", patterns="Value", class_name=class_name)
    program.show(window(editor))
    assert program("set_value", "textbox:Text editor", value="one\ntwo")["delivery"] == "verified"
    assert editor.value.splitlines() == ["one", "two"]
    assert program("get", "textbox:Text editor")["value"] == "one\ntwo"


@pytest.mark.parametrize("below", [[], [uia("Text", "Welcome")]], ids=["loading", "loaded"])
def test_a_web_page_stays_a_document(program, below):
    page = uia("Document", "News", *below, value="https://example.com/", patterns="Value")
    program.show(window(uia("Button", "Back"), page))
    assert program("get", "document:News")["value"] == "https://example.com/"


def test_a_grid_is_read_by_its_values_under_its_titles(program):
    def row(number, *texts):
        cells = [
            uia("Cell", f"{title} Row {number}", value=text, patterns="Value")
            for title, text in zip(("Name", "City"), texts, strict=True)
        ]
        return uia("DataItem", "", uia("HeaderItem", class_name="DataGridRowHeader"), *cells)

    titles = uia("Header", "", uia("HeaderItem", "Name"), uia("HeaderItem", "City"))
    program.show(window(uia("DataGrid", "People", titles, row(0, "Ada", ""), row(1, "Bo", "Oslo"))))
    table = program("read_table")
    assert (table["columns"], table["rows"]) == (["Name", "City"], [["Ada", ""], ["Bo", "Oslo"]])


def test_an_empty_cell_takes_a_value(program):
    cell = uia("Cell", "B2", patterns="Value SelectionItem", class_name="XLSpreadsheetCell")
    program.show(window(uia("DataGrid", "Sheet", cell)))
    program.keyboard.on_keys = lambda keys: keys == "42" and cell.set_value(keys)
    assert program("set_value", "cell:B2", value="42", foreground=True)["delivery"] == "verified"
    assert program.keyboard.sent == ["42", "delete", "enter"]


@pytest.mark.parametrize("toolkit", ["Qt", "web"])
def test_a_cell_that_is_named_for_its_text_is_not_taken_for_empty(program, monkeypatch, toolkit):
    monkeypatch.setattr(f"{UIA}.window_class", lambda _hwnd: f"{toolkit}6QWindowIcon")
    grid = uia("DataGrid", "Parts", uia("DataItem", "", uia("Cell", "B12", patterns="Value")))
    program.show(window(grid if toolkit == "Qt" else uia("Document", "Page", grid)))
    assert program("read_table")["rows"] == [["B12"]]


@pytest.mark.parametrize(("control_type", "role"), [("Button", "button"), ("MenuItem", "menuitemcheckbox")])
def test_a_toggle_is_checked_once_and_read_back(program, monkeypatch, control_type, role):
    toggle = uia(control_type, "Bold", patterns="Toggle")
    monkeypatch.setattr(
        f"{UIA}.toggle_states", lambda _: {place(toggle): ("off", "on")[len(toggle.done) % 2]}
    )
    program.show(window(toggle))
    for _ in range(2):
        assert program("check", f"{role}:Bold")["delivery"] == "verified"
    assert toggle.done == ["press"]
    assert "checked" in program("get", f"{role}:Bold")["states"]


def test_a_toggle_whose_state_cannot_be_read_is_not_taken_for_off(program):
    toggle = uia("Button", "Bold", patterns="Toggle")
    program.show(window(toggle))
    assert "[checked-unknown]" in program("snapshot")["text"]
    with fails("UNSUPPORTED", "does not tell"):
        program("check", "button:Bold", checked=False)
    assert toggle.done == []


def test_a_combo_box_that_takes_text_is_typed_into(program):
    combo = uia("ComboBox", "City", patterns="ExpandCollapse Value", expanded=False)
    program.show(window(combo))
    assert program("set_value", "combobox:City", value="Oslo")["delivery"] == "verified"
    assert combo.value == "Oslo"


def test_a_list_to_choose_from_is_not_typed_into_though_it_has_a_value(program):
    options = uia("List", "", uia("ListItem", "Oslo", patterns="SelectionItem"))
    program.show(window(uia("ComboBox", "City", options, value="Oslo", patterns="ExpandCollapse Value")))
    with fails("NOT_FOUND", '"Oslo"'):
        program("set_value", "combobox:City", value="Rome")


def test_a_combo_box_with_no_value_shows_the_item_that_is_selected(program):
    options = [uia("ListItem", name, patterns="SelectionItem") for name in ("Oslo", "Rome")]
    program.show(window(uia("ComboBox", "City", *options, patterns="ExpandCollapse")))
    assert program("select", "combobox:City", value="Rome")["delivery"] == "verified"
    assert program("get", "combobox:City")["value"] == "Rome"
