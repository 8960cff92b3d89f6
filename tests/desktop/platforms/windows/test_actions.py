"""Entering fields as a person does, and clicks that tell the truth, judged by the program's own record."""

import sys

import pytest

from fixtures.errors import fails
from fixtures.windows_apps import BUILDS

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]


@pytest.fixture(params=BUILDS)
def booking(request, start):
    return start("booking", request.param)


def test_each_field_reaches_the_programs_own_record(booking):
    for target, value in (
        ("textbox:Guest", "Ada"),
        ("combobox:Room", "Double"),
        ("textbox:Arrival", "2024-03-31"),  # a step in the month, either way, would cut this day short
        ("textbox:Leaving", "2024-02-29"),
    ):
        done = booking("set_value", target, value=value)
        assert done["delivery"] == "verified"
        assert "not left" not in str(done)
    booking("click", "button:Save")
    assert booking.said == [["Ada", "1", "2024-03-31", "2024-02-29"]]


def test_a_picker_refuses_what_is_no_date(booking):
    booking("set_value", "textbox:Arrival", value="2024-01-05")
    for value in ("01/05/2024", "soon", ""):
        with fails("INVALID_ARGS"):
            booking("set_value", "textbox:Arrival", value=value)
    assert booking("get", "textbox:Arrival")["value"] == "2024-01-05"


def test_rows_with_iso_dates_fill_the_form(start, box, workspace):
    rows = [["Ada", "Double", "2024-01-05", "2024-01-13"], ["Bo", "Single", "2023-12-31", "2024-02-01"]]
    lines = ["Guest,Room,Arrival,Leaving", *map(",".join, rows)]
    (workspace / "stays.csv").write_text("\n".join(lines))
    booking = start("booking", "unicode64")
    box.invoke("fill_form", {"window": "Booking", "data": "stays.csv", "submit": "Save"})
    assert booking.said == [["Ada", "1", *rows[0][2:]], ["Bo", "0", *rows[1][2:]]]


def test_a_double_click_opens_the_row_named(booking):
    for target in ("cell:Cy", "cell:Bo", "option:Bo"):
        booking("double_click", target)
    booking.hears("extra", "Bo")
    assert booking.said == [["opened", "Cy"], ["opened", "Bo"], ["extra", "Bo"]]


def test_repeated_clicks_all_count(booking):
    for _ in range(5):
        booking("click", "button:Count")
    assert booking.said == [["count"]] * 5


def test_a_program_that_dies_of_a_click_is_an_error(booking):
    with fails("FAILED", "crashed (status 0xc0000005)"):
        booking("click", "button:Crash")


def test_a_program_that_was_asked_to_quit_is_not(booking):
    booking("click", "button:Quit")
    assert booking.process.wait(60) == 0
