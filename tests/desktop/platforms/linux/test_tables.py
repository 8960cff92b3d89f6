"""Tables of a thousand rows, which make their cells on demand."""

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.desktop.conftest import only_on

pytestmark = only_on("gtk3", "qt")


def test_a_snapshot_holds_the_rows_in_view_only(ui):
    text = ui("snapshot", root="table")["text"]
    assert text.index('columnheader "Name"') < text.index('cell "Person 2"')
    assert "Person 100" not in text


def test_rows_are_read_as_data_wherever_they_are(ui):
    first = ui("read_table", start=2, limit=1)
    assert (first["columns"], first["rows"]) == (["Name", "City"], [["Person 2", "Wien"]])
    assert first["truncated"]
    last = ui("read_table", start=999)
    assert last["rows"] == [["Person 999", "Lyon"], ["Person 1000", "Wien"]]
    assert "truncated" not in last


def test_selecting_a_row_drops_the_one_selected_before(ui):
    ui("click", "cell:Person 2")
    assert ui("select", "cell:Person 3")["delivery"] == "verified"
    assert ui.heard[-1] == "selected ['Person 3']"


def test_a_double_click_opens_a_row(ui):
    ui("double_click", "cell:Person 2", foreground=True)
    eventually(lambda: "opened Person 2" in ui.heard)


def test_a_ref_goes_stale_when_its_row_holds_another_record(ui):
    city = ui("find", role="cell", name="Lyon")["matches"][0]["ref"]
    ui("click", "button:Replace first")
    with fails("STALE_REF", "row"):
        ui("click", city)


@pytest.mark.full
def test_a_far_row_is_scrolled_to(ui):
    assert ui("scroll_to", "cell:Person 700", foreground=True)["delivery"] == "verified"
    ui("click", "cell:Person 700")
    assert ui.heard[-1] == "selected ['Person 700']"
