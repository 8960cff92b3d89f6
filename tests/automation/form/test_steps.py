"""A step presses the control that a person would, whatever its kind and whatever else has its name."""

import json

import pytest

from fixtures.desktop import ROOT
from fixtures.errors import fails

APP = ROOT / "fixtures/apps/form_openers.py"
FULL = pytest.mark.full


@pytest.fixture
def enter(box, launch, table, tmp_path):
    """Starts the program, enters two guests, and returns the rows that it saved."""

    def enter(toolkit, before, **more):
        out = tmp_path / "saved.jsonl"
        launch(str(APP), toolkit, out, title="^Openers$")
        table(["Ann"], ["Bob"], columns=["Name"])
        arguments = {"window": "Openers", "data": "rows.csv", "before": before, "submit": "OK"}
        box.invoke("fill_form", arguments | {"expect": "Saved"} | more)
        return [json.loads(line) for line in out.read_text().splitlines()]

    return enter


@pytest.mark.parametrize(
    ("toolkit", "before", "way"),
    [
        ("gtk3", ["File", "New"], "menu"),
        ("gtk3", ["Rooms", "Cellar", "Book"], "Cellar"),
        pytest.param("gtk3", ["New"], "tool", marks=FULL),
        pytest.param("gtk3", ["tab:Rooms", "Invite"], "twin", marks=FULL),
        pytest.param("qt", ["More", "New"], "popup", marks=FULL),
        pytest.param("gtk4", ["File", "New"], "menu", marks=FULL),
        pytest.param("qt", ["File", "New"], "menu", marks=FULL),
        pytest.param("qt", ["New"], "tool", marks=FULL),
        pytest.param("qt", ["Rooms", "Cellar", "Book"], "Cellar", marks=FULL),
    ],
)
def test_a_step_names_a_menu_item_a_tab_a_row_or_a_tool_button(enter, toolkit, before, way):
    assert enter(toolkit, before) == [[way, "Ann"], [way, "Bob"]]


@FULL
def test_a_menu_with_no_tree_is_read_by_sight(enter):
    assert enter("gtk3", ["More", "New"], foreground=True) == [["popup", "Ann"], ["popup", "Bob"]]


@FULL
def test_a_tool_button_does_not_stand_in_for_the_item_of_a_menu_with_no_tree(enter, desktop):
    with fails("NEEDS_FOREGROUND", "menu"):
        enter("gtk3", ["More", "New"])
    assert not desktop.shows("^Guest$")


def test_namesakes_that_belong_to_different_lists_stop_the_job(enter, desktop):
    with fails("AMBIGUOUS_TARGET", '2 of button named "Add"'):
        enter("gtk3", ["Add"])
    assert not desktop.shows("^Guest$")
