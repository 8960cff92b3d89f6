import io
import zipfile
from datetime import datetime

import pytest

from fixtures.errors import fails


def test_an_edit_and_a_new_row_change_no_part_but_the_sheet(sales):
    sales.path = sales.book.filename = sales.path.with_suffix(".xlsm")
    sales.book.add_vba_project(io.BytesIO(b"macros"), is_stream=True)
    chart = sales.book.add_chart({"type": "bar"})
    chart.add_series({"values": "=Sales!$B$2:$B$3"})
    sales.sheet.insert_chart("F2", chart)
    sales.sheet.write_comment("A2", "Ask Ann")
    sales.sheet.add_sparkline("E2", {"range": "B2:C2"})
    sales.book.add_worksheet("Other").write("A1", "Kept", sales.book.add_format({"bold": True}))
    before = sales.parts()
    sales.edit(B2=5)
    sales.append(["螺丝", 1, 3])
    after, part = sales.parts(), "xl/worksheets/sheet1.xml"
    assert list(after) == list(before)
    assert [name for name in before if before[name] != after[name]] == [part]
    assert after[part].partition(b"</sheetData>")[2] == before[part].partition(b"</sheetData>")[2]
    assert sales.box.invoke("read_table", {"path": "sales.xlsm"})["rows"] == [
        ["Bolt", "5", "2.5"],
        ["Nut", "9", "0.5"],
        ["螺丝", "1", "3"],
    ]


def test_a_cell_keeps_its_style_unless_that_would_misshow_the_value(sales):
    money = sales.book.add_format({"num_format": "#,##0.00 €", "bold": True})
    sales.sheet.write_column("C2", [2.5, 0.5], money)
    sales.edit(C2="7", C3="2024-01-31", A2=None, A3="'=text", B2="007")
    sheet = sales.formulas()
    assert [(it.value, it.number_format, it.font.b) for it in (sheet["C2"], sheet["C3"])] == [
        (7, "#,##0.00 €", True),
        (datetime(2024, 1, 31), "yyyy-mm-dd", True),
    ]
    assert [sheet[at].value for at in ("A2", "A3", "B2")] == [None, "=text", "007"]
    assert sheet["A3"].data_type == "s"


def test_a_column_is_widened_only_for_a_date_that_would_not_show(sales):
    sales.sheet.set_column("A:E", 6)
    sales.edit(A2="A long name", D2="2024-01-31")
    widths = {(it.min, it.max): round(it.width) for it in sales.formulas().column_dimensions.values()}
    assert widths == {(1, 3): 7, (4, 4): 13, (5, 5): 7}


def test_a_date_is_counted_as_the_workbook_counts_it(sales):
    sales.book.date_1904 = True
    sales.edit(D2="2024-01-31")
    assert sales.values()["D2"].value == datetime(2024, 1, 31)


def test_a_header_renames_its_tables_column_unless_a_formula_names_it(sales):
    columns = [{"header": name} for name in ("Item", "Count", "Price")]
    sales.sheet.add_table("A1:C3", {"name": "Parts", "columns": columns})
    sales.sheet.write_formula("E1", "=SUM(Parts[Count])", None, 13)
    sales.edit(A1="Part")
    assert sales.formulas().tables["Parts"].column_names == ["Part", "Count", "Price"]
    with fails("UNSUPPORTED", "formulas refer to it"):
        sales.edit(B1="Number")


@pytest.mark.parametrize(
    ("cells", "code", "saying"),
    [
        ({"B6": 1}, "UNSUPPORTED", "set A6 instead"),
        ({"D3": 1}, "UNSUPPORTED", "array formula D2:D3"),
        ({"Count": 1}, "INVALID_ARGS", "not the address"),
        ({"XFE1": 1}, "LIMIT", "XFD1048576"),
    ],
)
def test_an_edit_that_would_lose_something_is_refused_whole(sales, cells, code, saying):
    sales.sheet.merge_range("A6:C6", "Note")
    sales.sheet.write_array_formula("D2:D3", "{=B2:B3*2}")
    with fails(code, saying):
        sales.edit(B2=5, **cells)


def test_a_sheet_that_is_not_well_formed_is_refused(sales):
    parts = sales.parts()
    with zipfile.ZipFile(sales.path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(b"</worksheet>", b""))
    with fails("UNREADABLE", "sheet1.xml"):
        sales.edit(B2=5)


def test_a_signed_workbook_is_refused(sales):
    sales.book.close()
    with zipfile.ZipFile(sales.path, "a") as archive:
        archive.writestr("_xmlsignatures/sig1.xml", "<Signature/>")
    with fails("UNSUPPORTED", "signature"):
        sales.edit(B2=5)


@pytest.mark.parametrize(
    ("data", "code"), [(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "UNSUPPORTED"), (b"PK\3\4cut", "UNREADABLE")]
)
def test_an_old_or_damaged_workbook_is_refused(sales, data, code):
    sales.book.close()
    sales.path.write_bytes(data)
    with fails(code, "save it as XLSX"):
        sales.edit(B2=5)
