"""An export never writes the old text that GTK 3 keeps for an edited cell, wherever that cell is."""

import pytest

from fixtures.desktop import eventually, private_desktop
from fixtures.errors import fails
from fixtures.programs import homebank, long_lists
from fixtures.programs.setup import click, press, window
from tests.desktop.lists.test_export import APPS, export, rows_in

pytestmark = [pytest.mark.full, pytest.mark.timeout(300)]
THIRD_EXPENSE = (590, 183)  # its place in the register of HomeBank


@pytest.fixture
def edit_after_export(launch, box, tmp_path):
    def edit(change, *options):
        launch(APPS / "stock_gtk3.py", 170, file := tmp_path / "edit", *options, title="^Stock$")
        assert "notes" not in export(box, output="before.csv")
        file.write_text(change)
        eventually(lambda: not file.exists(), "the edit")

    return edit


@pytest.mark.parametrize(
    "change",
    ["120 1 Gasket, large", "120 1 Part 12", "169 2 Paid", "120 3 85.71"],
    ids=["longer", "shorter", "a word as long", "a digit that is scrolled aside"],
)
def test_an_edit_out_of_view_is_found(edit_after_export, box, workspace, change):
    edit_after_export(change)
    with fails("NOT_VERIFIED", "old text"):
        export(box)
    assert not (workspace / "parts.csv").exists()


def test_an_edit_is_found_behind_another_window(edit_after_export, launch, box):
    edit_after_export("120 3 85.71")
    launch("xterm", "-T", "Cover", "-fullscreen", title="Cover")
    with fails("NOT_VERIFIED", "old text"):
        export(box)


def test_an_edit_that_gtk_is_told_of_is_exported_and_the_list_is_left_as_it_was(
    edit_after_export, box, workspace
):
    edit_after_export("120 3 85.71", "announces")
    assert "notes" not in export(box)
    assert rows_in(workspace / "parts.csv")[121] == ["P121", "Part 121", "Paid", "85.71"]
    assert 'cell "P1"' in box.invoke("ui_snapshot", {"window": "Stock"})["text"]


def test_an_amount_that_was_edited_in_homebank_is_found_once_it_is_out_of_view(
    box, workspace, tmp_path, monkeypatch
):
    register, arguments = "^Checking - HomeBank$", {"window": "Checking", "output": "list.csv"}
    with private_desktop() as desktop, long_lists.homebank_register(desktop, tmp_path, 150):
        desktop.enter(monkeypatch)
        box.invoke("ui_wait", {"window": "Checking", "text": "Receipt 3"})
        click(desktop, register, *THIRD_EXPENSE, times=2)
        window(desktop, "^Edit transaction$")
        form = {"window": "Edit transaction"}
        box.invoke("ui_set_value", form | {"target": "spinbutton:Amount", "value": "-7.12"})  # It was -4.12.
        box.invoke("ui_click", form | {"target": "button:OK"})
        eventually(lambda: not desktop.shows("^Edit transaction$"))
        press(desktop, register, "End")
        with fails("NOT_VERIFIED", "old text"):
            box.invoke("ui_read_table", arguments)
        press(desktop, register, "ctrl+w")
        eventually(lambda: not desktop.shows(register))
        click(desktop, "accounts.xhb", *homebank.FIRST_ACCOUNT, times=2)
        click(desktop, register, *THIRD_EXPENSE)
        assert "notes" not in box.invoke("ui_read_table", arguments)
        assert "$ -7.12" in rows_in(workspace / "list.csv")[3]
