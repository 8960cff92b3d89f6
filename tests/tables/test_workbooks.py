import re
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
import xlwt

from fixtures.errors import fails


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
        "INV-0042": (42, '"INV-"0000'),
        "A/123456/24": (123456, '\\A\\/000"/24";[Red]-0'),
        "No. 9": (9, '"No. "General'),
        "(555) 010-0199": (5550100199, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####"),
        "555-0199": (5550199, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####"),
        "5 kg": (5, '0" kg"'),
        "6": (6, '"$"0_);\\("$"0\\)'),
        "0": (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)'),
        "12000": (12000, "# ##0"),
        "1,50": "1,50",
        "0.3": 0.1 + 0.2,
        "0.00001": 0.00001,
        "4006381333931": 4006381333931.0,
        "1234.57": (1234.567, "#,##0.00 [$€-407]"),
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


def test_a_formula_gives_its_result_and_is_computed_if_it_has_none(box, workspace):
    write_xlsx(workspace / "b.xlsx", {"S": grid(["n", "twice", "other"], [2, "=A2*2", "#N/A"])})
    assert box.invoke("read_table", {"path": "b.xlsx"})["rows"] == [["2", "4", "#N/A"]]
    rewrite(workspace / "b.xlsx", "xl/worksheets/sheet1.xml", b"<v( ?/|></v)>", b"<v>5</v>")
    assert box.invoke("read_table", {"path": "b.xlsx"})["rows"] == [["2", "5", "#N/A"]]


@pytest.fixture(params=["xlsx", "xls"])
def read_laid_out(request, box, workspace):
    """Reads rows with merged ranges and hidden rows, which count from 0."""

    def read(rows, merged=(), hidden=(), **args):
        cells = [(y, x, value) for y, x, value, _ in grid(*rows) if value is not None]
        if request.param == "xlsx":
            sheet = (book := openpyxl.Workbook()).active
            for y, x, value in cells:
                sheet.cell(y + 1, x + 1, value)
            for top, bottom, left, right in merged:
                sheet.merge_cells(None, top + 1, left + 1, bottom + 1, right + 1)
            for y in hidden:
                sheet.row_dimensions[y + 1].hidden = True
        else:
            sheet = (book := xlwt.Workbook()).add_sheet("S", cell_overwrite_ok=True)
            for area in merged:
                sheet.merge(*area)
            for cell in cells:
                sheet.write(*cell)
            for y in hidden:
                sheet.row(y).hidden = True
        book.save(workspace / "book.xls")
        return box.invoke("read_table", {"path": "book.xls", **args})

    return read


def test_hidden_rows_are_left_out_and_counted(read_laid_out):
    rows = [["name"], ["Acme"], ["North"], ["South"], ["West"]]
    data = read_laid_out(rows, hidden=[2, 3])
    assert data["rows"] == [["Acme"], ["West"]]
    assert data["notes"][0].startswith("2 hidden")
    assert read_laid_out(rows, hidden=[2, 3], include_hidden=True)["rows"] == rows[1:]


def test_a_merged_cell_belongs_to_each_of_its_rows_and_makes_no_row(read_laid_out):
    rows = [["name", "item"], ["Acme", "Bolt"], [None, "Nut"], [None, "Pin"], ["West", "Rod"], [None, None]]
    data = read_laid_out(rows, merged=[(1, 3, 0, 0), (4, 5, 0, 0), (4, 5, 1, 1)], hidden=[1])
    assert data["rows"] == [["Acme", "Nut"], ["Acme", "Pin"], ["West", "Rod"]]


def test_a_header_of_two_rows_is_joined_but_never_with_a_record(read_laid_out):
    top, record = ["Customer", "Billing", None], ["Acme", "1 High St", "Leeds"]
    data = read_laid_out([top, [None, "Street", "City"], record], merged=[(0, 1, 0, 0), (0, 0, 1, 2)])
    assert (data["columns"], data["rows"]) == (["Customer", "Billing Street", "Billing City"], [record])
    assert read_laid_out([top, record, record], merged=[(0, 0, 1, 2)])["rows"] == [record, record]


def test_a_title_with_a_date_at_the_far_end_is_no_header(read_laid_out):
    header = ["Customer", "Product", "Quantity", "Price"]
    data = read_laid_out([["Open orders", None, None, "Printed 3 May"], [], header, ["Acme", "Bolt", 4, 2]])
    assert (data["columns"], data["total_rows"]) == (header, 1)


def test_a_placeholder_for_a_formulas_result_is_not_read_as_zero(box, workspace):
    write_xlsx(workspace / "b.xlsx", {"S": grid(["n", "less", "none"], [5, "=A2-2", "=A2-5"])})
    rewrite(workspace / "b.xlsx", "xl/worksheets/sheet1.xml", b"<v( ?/|></v)>", b"<v>0</v>")
    assert box.invoke("read_table", {"path": "b.xlsx"})["rows"] == [["5", "3", "0"]]
