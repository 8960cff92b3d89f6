import re
import zipfile

import openpyxl
import pytest

from fixtures import formulas
from fixtures.errors import fails


def test_a_new_formula_reads_back_with_its_value(sales):
    result = sales.edit(D1="Sum", D2="=B2*C2", D3='=concat(A3,"!")')
    assert result["values"] == {"D2": "10", "D3": "Nut!"}
    assert [row[3] for row in sales.box.invoke("read_table", {"path": "sales.xlsx"})["rows"]] == [
        "10",
        "Nut!",
    ]
    assert sales.formulas()["D3"].value == '=_xlfn.CONCAT(A3,"!")'


def test_a_formula_that_gives_a_date_shows_as_one(sales):
    result = sales.edit(D2="2024-01-31", D3="=D2+30", E2="=D3-D2", E3="=EDATE(D2,1)", F2="=MAX(D2:D3)")
    assert result["values"] == {"D3": "2024-03-01", "E2": "30", "E3": "2024-02-29", "F2": "2024-03-01"}


def test_each_formula_that_depends_on_a_changed_cell_is_computed_again(sales):
    sales.book.define_name("Counts", "=Sales!$B$2:$B$3")
    sales.sheet.write_formula("D2", "=B2*C2", None, 10)
    summary = sales.book.add_worksheet("Summary")
    old = {"Sales!D2+1": 11, "SUM(Counts)": 13, 'INDIRECT("Sales!B"&2)': 4, "SUM(Sales!B:B)": 13, "A1*2": 22}
    for row, (text, value) in enumerate(old.items()):
        summary.write_formula(row, 0, text, None, value)
    sales.edit(B2=6)
    assert [cell.value for cell in sales.values("Summary")["A"]] == [16, 15, 6, 15, 32]


def test_a_column_whose_name_has_two_lines_is_followed(sales):
    sales.sheet.add_table("A1:C3", {"columns": [{"header": name} for name in ("Item", "In\nstock", "Price")]})
    sales.sheet.write_formula("E1", "=SUM(Table1[In\r\nstock])", None, 13)
    sales.edit(B2=6)
    assert sales.values()["E1"].value == 15


def test_a_formula_that_cannot_be_computed_keeps_no_stale_value(sales):
    sales.sheet.write("D1", "Rate")
    sales.sheet.write_formula("D2", "=MYRATE(B2)", None, 444)
    sales.sheet.write_formula("D3", "=MYRATE(B3)", None, 999)
    sales.sheet.write_formula("E2", "=D2+1", None, 445)
    [note] = sales.edit(B2=6)["notes"]
    assert "Sales!D2, Sales!E2" in note
    assert [sales.values()[at].value for at in ("D2", "E2", "D3")] == [None, None, 999]
    assert b'fullCalcOnLoad="1"' in sales.parts()["xl/workbook.xml"]


def test_replacing_the_first_of_shared_formulas_keeps_the_others(sales):
    sales.sheet.write_formula("D2", "=B2*C2", None, 10)
    sales.sheet.write_formula("D3", "=B3*C3", None, 4.5)
    parts = sales.parts()
    with zipfile.ZipFile(sales.path, "w") as archive:
        for name, data in parts.items():
            shared = data.replace(b"<f>B2", b'<f t="shared" ref="D2:D3" si="0">B2')
            archive.writestr(name, shared.replace(b"<f>B3*C3</f>", b'<f t="shared" si="0"/>'))
    sales.edit(D2=1, B3=10)
    assert (sales.formulas()["D3"].value, sales.values()["D3"].value) == ("=B3*C3", 5)


@pytest.mark.parametrize(
    ("formula", "saying"),
    [
        ("=SUM(B2:B3", "lacks a ')'"),
        ("=SUM(B2;B3)", "';'"),
        ("=SUMME(B2:B3)", "SUMME"),
        ("=D2+1", "refers to itself"),
        ("=Other!A1", "'Other'"),
    ],
)
def test_a_faulty_formula_is_refused(sales, formula, saying):
    with fails("INVALID_ARGS", saying):
        sales.edit(D2=formula)


def test_everyday_formulas_all_get_a_value(box, workspace):
    """The test of all written files compares these values with LibreOffice's."""
    box.invoke("write_table", {"path": "a.xlsx", "columns": formulas.COLUMNS, "rows": formulas.ROWS})
    cells = {f"H{row}": f"={text}" for row, text in enumerate(formulas.FORMULAS, 10)}
    box.invoke("edit_table", {"path": "a.xlsx", "cells": cells})
    sheet = openpyxl.load_workbook(workspace / "a.xlsx", data_only=True).active
    values = {at: str(sheet[at].value) for at in cells}
    errors = {cells[at]: value for at, value in values.items() if re.match("#|None", value)}
    assert errors == {"=C2/C5": "#DIV/0!", '=VLOOKUP("nobody",A:D,4,0)': "#N/A"}
