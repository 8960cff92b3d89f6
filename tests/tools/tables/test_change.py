"""`change_table`, judged by the bytes of a CSV file and by what openpyxl reads of a workbook."""

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from fixtures.errors import fails

CSV = 'Stock\r\n\r\nname;code;n\r\n"Bolt\nM4";007;10\r\nNut;008;9\r\nÖse;009;100\r\nTotal;;119\r\n'


@pytest.fixture
def book(workspace):
    """Saves a workbook with formulas in, under and outside its table, and returns its path."""

    def save(change=lambda sheet: None):
        made = openpyxl.Workbook()
        sheet = made.active
        sheet.title = "Stock"
        sheet.append(["name", "note", "n", "double"])
        for row, (name, count) in enumerate([("Bolt", 10), ("Nut", 9), ("Pin", 100)], 2):
            sheet.append([name, "x", count, f"=C{row}*2"])
        sheet.append(["Total", None, "=SUM(C2:C4)", "=SUM($D$2:$D$4)"])
        sheet["A4"].font = Font(bold=True)
        sheet.row_dimensions[4].height = 40
        sheet.column_dimensions["C"].width = 33
        made.create_sheet("Summary")["A1"] = "=Stock!C5"
        change(sheet)
        made.save(workspace / "t.xlsx")
        return workspace / "t.xlsx"

    return save


def cells(path, sheet="Stock", **options):
    return [list(row) for row in openpyxl.load_workbook(path, **options)[sheet].values if any(row)]


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ({"sort_by": "n"}, 'name;code;n|Nut;008;9|"Bolt\nM4";007;10|Öse;009;100|Total;;119'),
        ({"delete_rows": "n < 50"}, "name;code;n|Öse;009;100|Total;;119"),
        ({"delete_columns": ["Code"]}, 'name;n|"Bolt\nM4";10|Nut;9|Öse;100|Total;119'),
        (
            {"set": {"n": "n + (SELECT MAX(n) FROM t)"}, "where": "name = 'Nut'"},
            'name;code;n|"Bolt\nM4";007;10|Nut;008;109|Öse;009;100|Total;;119',
        ),
        (
            {"add_rows": "SELECT 'Most', NULL, MAX(n) FROM t"},
            'name;code;n|"Bolt\nM4";007;10|Nut;008;9|Öse;009;100|Total;;119|Most;;100',
        ),
    ],
)
def test_a_csv_file_keeps_every_byte_that_the_change_does_not_name(box, workspace, change, rows):
    (workspace / "t.csv").write_bytes(CSV.encode("utf-8-sig"))
    box.invoke("change_table", {"path": "t.csv", **change})
    expected = "Stock\r\n\r\n" + rows.replace("|", "\r\n") + "\r\n"
    assert (workspace / "t.csv").read_bytes() == expected.encode("utf-8-sig")


def test_sorted_rows_take_their_styles_and_formulas_along_and_the_total_stays(box, book):
    path = book()
    box.invoke("change_table", {"path": "t.xlsx", "sort_by": "n DESC"})
    assert cells(path)[1:3] == [["Pin", "x", 100, "=C2*2"], ["Bolt", "x", 10, "=C3*2"]]
    assert [row[3] for row in cells(path, data_only=True)] == ["double", 200, 20, 18, 238]
    assert openpyxl.load_workbook(path)["Stock"]["A2"].font.bold


def test_what_refers_past_a_deleted_row_follows(box, book):
    path = book(lambda sheet: sheet.add_table(Table(displayName="Parts", ref="A1:D4")))
    assert box.invoke("change_table", {"path": "t.xlsx", "delete_rows": "name = 'Nut'"})["count"] == 1
    assert cells(path)[2:] == [["Pin", "x", 100, "=C3*2"], ["Total", None, "=SUM(C2:C3)", "=SUM($D$2:$D$3)"]]
    assert (cells(path, "Summary"), cells(path, "Summary", data_only=True)) == ([["=Stock!C4"]], [[110]])
    sheet = openpyxl.load_workbook(path)["Stock"]
    assert (sheet.tables["Parts"].ref, sheet.row_dimensions[3].height) == ("A1:D3", 40)


def test_what_refers_past_a_deleted_column_follows(box, book):
    path = book()
    box.invoke("change_table", {"path": "t.xlsx", "delete_columns": ["note"]})
    assert (cells(path)[1], cells(path, "Summary")) == (["Bolt", 10, "=B2*2", None], [["=Stock!B5"]])
    assert openpyxl.load_workbook(path)["Stock"].column_dimensions["B"].width == 33


def test_a_new_column_is_computed_and_its_text_is_no_formula(box, book):
    path = book()
    box.invoke("change_table", {"path": "t.xlsx", "set": {"half": "n / 2.0", "tag": "'=' || name"}})
    assert [row[4:] for row in cells(path, data_only=True)[:3]] == [
        ["half", "tag"],
        [5, "=Bolt"],
        [4.5, "=Nut"],
    ]


@pytest.mark.parametrize(
    ("prepare", "change", "code", "saying"),
    [
        (None, {"delete_columns": ["n"]}, "UNSUPPORTED", "would be gone"),
        (None, {"delete_columns": ["size"]}, "NOT_FOUND", "no column 'size'"),
        (None, {"delete_rows": "n > 500"}, "NOT_FOUND", "no row"),
        (None, {"set": {"n": "SUM(n)"}}, "INVALID_ARGS", "one value for each row"),
        (None, {"sort_by": "n", "delete_rows": "1"}, "INVALID_ARGS", "just one of"),
        (
            lambda it: setattr(it["A4"], "comment", Comment("?", "")),
            {"sort_by": "n"},
            "UNSUPPORTED",
            "comment",
        ),
        (lambda it: it.merge_cells("B2:B3"), {"sort_by": "n"}, "UNSUPPORTED", "merged"),
        (
            lambda it: it.cell(9, 2, "Note: keep"),
            {"delete_columns": ["note"]},
            "UNSUPPORTED",
            "B9 is not a part",
        ),
    ],
)
def test_a_change_that_would_lose_or_garble_something_is_refused(box, book, prepare, change, code, saying):
    path = book(prepare) if prepare else book()
    before = path.read_bytes()
    with fails(code, saying):
        box.invoke("change_table", {"path": "t.xlsx", **change})
    assert path.read_bytes() == before


def test_hidden_rows_are_neither_deleted_nor_shown(box, book):
    path = book(lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True))
    box.invoke("change_table", {"path": "t.xlsx", "delete_rows": "n < 50"})
    assert [row[0] for row in cells(path)] == ["name", "Nut", "Pin", "Total"]
    assert [openpyxl.load_workbook(path)["Stock"].row_dimensions[row].hidden for row in (2, 3)] == [
        True,
        False,
    ]


def test_a_column_is_renamed_and_nothing_else_changes(box, workspace):
    (workspace / "t.csv").write_bytes(CSV.encode())
    box.invoke("change_table", {"path": "t.csv", "rename_columns": {"CODE": "part"}})
    assert (workspace / "t.csv").read_bytes() == CSV.replace("code", "part").encode()
    with fails("NOT_FOUND", "no column"):
        box.invoke("change_table", {"path": "t.csv", "rename_columns": {"code": "part"}})
