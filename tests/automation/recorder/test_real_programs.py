"""What the recorder writes for programs that people use."""

import pytest

from fixtures.desktop import eventually
from fixtures.programs import contacts, gnucash, homebank
from tests.automation.person import recording
from tests.automation.recorder.test_recorder import calls

pytestmark = pytest.mark.full


def test_tabs_in_a_grid_that_has_no_tree_are_kept(box, desktop, person, tmp_path, workspace):
    with gnucash.ready(desktop, tmp_path):
        box.invoke("ui_menu", {"window": "shop.gnucash", "path": "Tools > General Journal"})
        person.sees("shop.gnucash", "tab:General Journal")
        with recording(workspace, "shop.gnucash") as recorder:
            person.types("\t12\ta b\t")
            person.clicks("shop.gnucash", "tab:Accounts")
            eventually(lambda: "click tab" in recorder.log.read_text(), "the recorder to catch up")
    assert calls(workspace) == [("ui_press", "tab 1 2 tab a space b tab"), ("ui_select", "tab:Accounts")]


@pytest.mark.parametrize(
    ("program", "window", "opening", "field"),
    [
        (homebank, "Add transaction", [], "spinbutton:Amount"),
        (contacts, "Contacts", ["button:Create new contact"], "textbox:Add name"),
    ],
    ids=["homebank", "contacts"],
)
def test_selecting_all_and_typing_is_one_step(
    box, desktop, person, tmp_path, workspace, program, window, opening, field
):
    with program.ready(desktop, tmp_path):
        for button in opening:
            box.invoke("ui_click", {"window": window, "target": button})
        with recording(workspace, window) as recorder:
            person.clicks(window, field)
            person.presses("ctrl+a")
            person.types("12")
            eventually(lambda: "12" in box.invoke("ui_get", {"window": window, "target": field})["value"])
    assert "Saved" in recorder.said
    assert calls(workspace) == [("ui_set_value", field)]
