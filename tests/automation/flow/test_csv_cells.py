import csv
import json

import pytest


@pytest.mark.parametrize(
    ("content", "separator"),
    [("{{ a }},x,{{ b }}\n", ","), ('"{{ a }}";x;{{ b }}\n', ";"), ("{{ a }}\tx\t{{ b }}\r\n", "\t")],
)
def test_a_value_that_a_flow_writes_to_a_csv_file_stays_one_cell_of_text(box, workspace, content, separator):
    step = {"write_file": {"path": "out.csv", "content": content, "mode": "append"}}
    (workspace / "f.yaml").write_text(json.dumps({"steps": [step]}))
    rows = [("Smith, Ann; Bob", "=1+1"), ('27" screen\nblack', "-3.50"), ("", "+44 20 7946"), ("-A1", "")]
    for a, b in rows:
        box.invoke("run_flow", {"flow": "f.yaml", "values": {"a": a, "b": b}})
    with (workspace / "out.csv").open(newline="") as file:
        written = [[cell.replace("\r", "") for cell in row] for row in csv.reader(file, delimiter=separator)]
    assert written == [
        ["Smith, Ann; Bob", "x", "'=1+1"],
        ['27" screen\nblack', "x", "-3.50"],
        ["", "x", "+44 20 7946"],
        ["'-A1", "x", ""],
    ]


def test_a_value_never_starts_a_formula_and_stays_an_operand_inside_one(box, workspace):
    box.invoke("write_table", {"path": "a.xlsx", "columns": ["A", "B", "C"], "rows": []})
    cells = {"A2": "{{ a }}", "B2": "=LEN({{ a }})+{{ b }}", "C2": '="<{{ a }}>"'}
    steps = [
        {"edit_table": {"path": "a.xlsx", "cells": cells}},
        {"write_file": {"path": "a.csv", "content": "=LEN({{ a }}),{{ b }}\n"}},
    ]
    (workspace / "f.yaml").write_text(json.dumps({"steps": steps}))
    box.invoke("run_flow", {"flow": "f.yaml", "values": {"a": '="x"', "b": "2"}})
    assert box.invoke("read_table", {"path": "a.xlsx"})["rows"] == [['="x"', "6", '<="x">']]
    assert list(csv.reader((workspace / "a.csv").read_text().splitlines())) == [['=LEN("=""x""")', "2"]]
