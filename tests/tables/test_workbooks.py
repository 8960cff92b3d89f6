import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
import xlwt

from tests.errors import fails


def write_xlsx(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row, column, value, number_format in cells:
            sheet.cell(row + 1, column + 1, value).number_format = number_format
    book.save(path)


def write_xls(path, sheets):
    book = xlwt.Workbook()
    for name, cells in sheets.items():
        sheet = book.add_sheet(name)
        for row, column, value, number_format in cells:
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=number_format))
    book.save(path)


def grid(*rows, left=0):
    """Cells from rows of values, each alone or paired with its number format."""
    return [
        (y, x, *(cell if isinstance(cell, tuple) else (cell, "General")))
        for y, row in enumerate(rows)
        for x, cell in enumerate(row, left)
    ]


def rewrite(path, member, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert re.search(old, parts[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, re.sub(old, new, content) if name == member else content)


@pytest.fixture(params=[write_xlsx, write_xls])
def read(request, box, workspace):
    def read(sheets, **args):
        request.param(workspace / "book.xls", sheets)
        return box.invoke("read_table", {"path": "book.xls", **args})

    return read


def test_values_are_what_a_person_typed(read):
    expected = {
        "7": 7.0,
        "007": "007",
        "00701": (701, "00000"),
        "01234-567": (1234567, "00000\\-000"),
        "1,50": "1,50",
        "0.3": 0.1 + 0.2,
        "0.00001": 0.00001,
        "4006381333931": 4006381333931.0,
        "1234.567": (1234.567, "#,##0.00 [$€-407]"),
        "7%": (0.07, "0%"),
        "TRUE": True,
        "北京": "北京",
        "2023-11-01": (45231, "DD.MM.YYYY"),
        "2024-02-29": (date(2024, 2, 29), 'yyyy"年"m"月"d"日"'),
        "2023-11-01T14:30:00": (datetime(2023, 11, 1, 14, 30), "m/d/yy h:mm"),
        "08:15:00": (time(8, 15), "h:mm"),
        "36:00:00": (1.5, "[h]:mm:ss"),
    }
    data = read({"S": grid(["value"], *([cell] for cell in expected.values()))})
    assert [row[0] for row in data["rows"]] == list(expected)


@pytest.mark.parametrize("date_format", ["DD.MM.YYYY", "%d.%m.%Y"])
def test_dates_take_a_given_format(read, date_format):
    assert read({"S": grid(["due"], [(45231, "m/d/yy")])}, date_format=date_format)["rows"] == [
        ["01.11.2023"]
    ]


def test_a_format_that_is_none_is_refused(read):
    with fails("INVALID_ARGS", "not a date format"):
        read({"S": grid(["a"])}, date_format="German")


def test_finds_a_table_below_a_title_and_away_from_the_edge(read):
    data = read({"S": grid(["Orders of May"], [], ["name", "n"], ["Acme", 1], [], ["North", 2], left=2)})
    assert (data["columns"], data["rows"]) == (["name", "n"], [["Acme", "1"], ["North", "2"]])


def test_reads_any_sheet_and_by_default_the_first_with_rows(read):
    sheets = {"Cover": grid(["Exported today"]), "May": grid(["a"], [5]), "六月": grid(["a"], [6])}
    assert read(sheets)["rows"] == [["5"]]
    assert read(sheets, sheet="六月")["rows"] == read(sheets, sheet=3)["rows"] == [["6"]]
    with fails("NOT_FOUND", "Cover, May, 六月"):
        read(sheets, sheet="July")


def test_a_built_in_date_format_of_chinese_excel_is_a_date(box, workspace):
    write_xlsx(workspace / "b.xlsx", {"S": grid(["日期"], [(45231, "mm-dd-yy")])})
    rewrite(workspace / "b.xlsx", "xl/styles.xml", b'numFmtId="14"', b'numFmtId="31"')
    assert box.invoke("read_table", {"path": "b.xlsx"})["rows"] == [["2023-11-01"]]


def test_a_formula_gives_its_result_and_is_refused_if_it_has_none(box, workspace):
    write_xlsx(workspace / "b.xlsx", {"S": grid(["n", "twice", "other"], [2, "=A2*2", "#N/A"])})
    with fails("UNREADABLE", "B2 has never been calculated"):
        box.invoke("read_table", {"path": "b.xlsx"})
    rewrite(workspace / "b.xlsx", "xl/worksheets/sheet1.xml", b"<v( ?/|></v)>", b"<v>4</v>")
    assert box.invoke("read_table", {"path": "b.xlsx"})["rows"] == [["2", "4", "#N/A"]]
