"""Text passes a Qt field's validator and counts as an edit, judged by a form that hears of nothing else."""

import csv
import json

import pytest

from deskhand.errors import Code, DeskhandError
from fixtures.desktop import ROOT, eventually

COLUMNS = ["Name", "Short", "City", "Item", "Amount", "Age", "Meeting"]
ROWS = [
    ["Zoë 北京", "abcd", "Par", "Wid", "12.5", "31", "05.01.2024 14:30"],
    ["Hello!", "ab", "Paris", "Widget", "1234.56", "7", "07.01.2024 00:00"],
    ["", "wxyz", "P", "北京", "3", "99", "26.02.2024 12:05"],
]
HEARD = [
    ["Zoë 北京", "abcd", "Par", "Wid", "12,5", "31", "2024-01-05 14:30"],
    ["Hello!", "ab", "Paris", "Widget", "1234,56", "7", "2024-01-07 00:00"],
    ["", "wxyz", "P", "北京", "3", "99", "2024-02-26 12:05"],
]


@pytest.fixture(params=[5, pytest.param(6, marks=pytest.mark.full)])
def program(request, launch):
    return launch(ROOT / "fixtures/apps/edits_qt.py", request.param, title="^Edits")


def fill(box, workspace, rows):
    with open(workspace / "rows.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *rows])
    return box.invoke("fill_form", {"window": "Edits", "data": "rows.csv", "submit": "Save"})


def test_the_program_hears_of_every_rows_text(program, box, workspace):
    assert fill(box, workspace, ROWS)["saved"] == len(ROWS)
    eventually(lambda: len(program.output.splitlines()) == len(ROWS))
    saves = map(json.loads, program.output.splitlines())
    assert [[save[name] for name in COLUMNS] for save in saves] == HEARD


def test_text_that_a_validator_rejects_is_not_verified(program, box, impatient):
    for name, text in [("Age", "150"), ("Age", "十"), ("Item", "Nut 7"), ("Item", "北京 7")]:
        with pytest.raises(DeskhandError) as raised:
            box.invoke("ui_set_value", {"window": "Edits", "target": f"textbox:{name}", "value": text})
        assert raised.value.code == Code.NOT_VERIFIED, text


@pytest.mark.full
def test_dates_with_a_time_and_an_unclear_order_stop_the_job(program, box, workspace):
    with pytest.raises(DeskhandError, match="order of day and month unclear"):
        fill(box, workspace, ROWS[:1])
    assert not program.output
