import csv
import io
import json
from datetime import datetime, time

import docx
import openpyxl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from deskhand import Toolbox
from fixtures.errors import fails

seeded = settings(
    max_examples=30,
    derandomize=True,
    database=None,
    phases=[Phase.generate],
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PIECES = [*"=+-@'\",;|\t\n <>&%.:0179aeE张é😀", "\r\n", "_x000D_", "TRUE", "2024-01-31", "SUM(A1)", "sep="]
texts = st.lists(st.sampled_from(PIECES), max_size=5).map("".join).map(str.strip)


def write(box, path, rows, columns=None, **options):
    return box.invoke("write_table", {"path": path, "columns": columns, "rows": rows, **options})


def rows_of(box, path, **options):
    return box.invoke("read_table", {"path": path, **options})["rows"]


@pytest.mark.parametrize(
    ("value", "stored", "number_format"),
    [
        (4, 4, "General"),
        (0.1 + 0.2, pytest.approx(0.3), "General"),
        ("-12.5", -12.5, "General"),
        ("9.50", 9.5, "0.00"),
        ("12.5%", 0.125, "0.0%"),
        (True, True, "General"),
        ("2024-01-31", datetime(2024, 1, 31), "yyyy-mm-dd"),
        ("2024-01-31T08:30:00", datetime(2024, 1, 31, 8, 30), "yyyy-mm-dd hh:mm:ss"),
        ("08:30:00", time(8, 30), "hh:mm:ss"),
        ("2024-02-30", "2024-02-30", "General"),
        ("007", "007", "@"),
        ("13800138000", "13800138000", "@"),
        ("110101199003071234", "110101199003071234", "@"),
        (2**63, "9223372036854775808", "@"),
        ("1E5", "1E5", "General"),
        ("张三", "张三", "General"),
        ("=1+1", "=1+1", "General"),
    ],
)
def test_a_workbook_stores_each_value_as_its_kind(box, workspace, value, stored, number_format):
    write(box, "a.xlsx", [[value]], ["Value"])
    cell = openpyxl.load_workbook(workspace / "a.xlsx").active["A2"]
    assert (cell.value, cell.number_format) == (stored, number_format)
    assert cell.data_type != "f"


def test_digits_stay_text_throughout_a_column_of_codes(box, workspace):
    write(box, "a.xlsx", [["007", "10115", "3"], ["120", "80331", "4"]], ["Id", "Zip", "Count"])
    rows = list(openpyxl.load_workbook(workspace / "a.xlsx").active.values)
    assert rows[1:] == [("007", "10115", 3), ("120", "80331", 4)]


def test_a_sheet_has_a_bold_header_and_widths_that_fit(box, workspace):
    result = write(
        box, "a.xlsx", [[1, "北京市朝阳区建国路八十八号", "x" * 500]], ["N", "地址", "Note"], sheet="客户"
    )
    assert result == {"path": "a.xlsx", "rows": 1, "sheet": "客户"}
    sheet = openpyxl.load_workbook(workspace / "a.xlsx")["客户"]
    assert (sheet["B1"].font.b, sheet["B2"].font.b, sheet.freeze_panes) == (True, False, "A2")
    narrow, wide, widest = (sheet.column_dimensions[letter].width for letter in "ABC")
    assert narrow < 12 < 26 <= wide < widest <= 60


def test_a_row_is_as_high_as_its_lines(box, workspace):
    write(box, "a.xlsx", [["two\nlines"]], ["Note"])
    sheet = openpyxl.load_workbook(workspace / "a.xlsx").active
    assert (sheet["A2"].alignment.wrap_text, sheet.row_dimensions[2].height) == (True, 30)


def test_a_new_csv_is_utf_8_for_excel_and_runs_no_formula(box, workspace):
    write(box, "a.csv", [["Smith, Ann", "=1+1", -3.5], ["张三", "@cmd"]], ["Name", "Note", "Sum"])
    expected = "\ufeffName,Note,Sum\r\n\"Smith, Ann\",'=1+1,-3.5\r\n张三,'@cmd,\r\n"
    assert (workspace / "a.csv").read_bytes() == expected.encode()


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.xlsx"])
@seeded
@given(pairs=st.lists(st.tuples(texts, texts), min_size=2, max_size=4))
def test_any_text_reads_back_as_it_was_written_or_appended(box, workspace, name, pairs):
    rows = [[f"row {at}", *pair] for at, pair in enumerate(pairs)]
    (workspace / name).unlink(missing_ok=True)
    write(box, name, rows[:1], ["Key", "Left", "Right"])
    write(box, name, rows[1:], mode="append")
    assert rows_of(box, name) == rows
    if name == "a.xlsx":
        sheet = openpyxl.load_workbook(workspace / name).active
        assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
    else:
        text = io.StringIO((workspace / name).read_bytes().decode("utf-8-sig"), newline="")
        records = list(csv.reader(text, delimiter="," if name == "a.csv" else "\t"))
        assert {len(record) for record in records} == {3}
        assert not [cell for record in records for cell in record if cell.startswith(("=", "@"))]


@seeded
@given(pair=st.tuples(texts, texts))
def test_any_text_that_a_flow_appends_reads_back_as_it_was(box, workspace, pair):
    step = {"write_file": {"path": "log.csv", "content": "x,{{ name }},{{ note }}\n", "mode": "append"}}
    (workspace / "f.yaml").write_text(json.dumps({"steps": [step]}))
    (workspace / "log.csv").write_text("Key,Name,Note\n")
    with Toolbox(workspace) as fresh:
        fresh.invoke("run_flow", {"flow": "f.yaml", "values": dict(zip(("name", "note"), pair, strict=True))})
    assert rows_of(box, "log.csv") == [["x", *(text.replace("\r", "") for text in pair)]]


def test_rows_may_be_objects(box):
    write(box, "a.xlsx", [{"Name": "Ann", "Age": 31}, {"Age": 4, "Town": "Ulm"}])
    write(box, "a.xlsx", [{"town": "Rom", "name": "Bo"}], mode="append")
    assert rows_of(box, "a.xlsx") == [["Ann", "31", ""], ["", "4", "Ulm"], ["Bo", "", "Rom"]]


@pytest.mark.parametrize(
    ("args", "code", "saying"),
    [
        ({"path": "a.xls"}, "UNSUPPORTED", "a.xlsx"),
        ({"columns": None}, "INVALID_ARGS", "`columns`"),
        ({"rows": [[1, 2]]}, "INVALID_ARGS", "row 1 has 2 cells"),
        ({"rows": ["x"]}, "INVALID_ARGS", "each row is a list"),
        ({"rows": [{"B": 1}]}, "INVALID_ARGS", "'B'"),
        ({"sheet": "2024/01"}, "INVALID_ARGS", "sheet name"),
        ({"rows": [["x" * 32_768]]}, "LIMIT", "32,767"),
        ({"path": "a.csv", "rows": [["a\0"]]}, "INVALID_ARGS", "NUL"),
    ],
)
def test_a_table_that_cannot_be_written_leaves_no_file(box, workspace, args, code, saying):
    with fails(code, saying):
        box.invoke("write_table", {"path": "a.xlsx", "columns": ["A"], "rows": [[1]]} | args)
    assert not list(workspace.iterdir())


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_only_overwrite_replaces_a_table(box, name):
    write(box, name, [["first"]], ["A"], mode="append")
    with fails("CONFLICT", '"append"'):
        write(box, name, [["second"]], ["A"])
    assert rows_of(box, name) == [["first"]]
    write(box, name, [["third"]], ["B"], mode="overwrite")
    assert rows_of(box, name) == [["third"]]


def test_overwriting_one_sheet_keeps_the_others(box):
    write(box, "a.xlsx", [["one"]], ["A"], sheet="First")
    write(box, "a.xlsx", [["two"], ["more"]], ["A"], sheet="Second", mode="append")
    with fails("INVALID_ARGS", "First, Second"):
        write(box, "a.xlsx", [["new"]], ["A"], mode="overwrite")
    write(box, "a.xlsx", [["new"]], ["A"], sheet="second", mode="overwrite")
    assert [rows_of(box, "a.xlsx", sheet=sheet) for sheet in ("First", "Second")] == [[["one"]], [["new"]]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_undo_brings_back_the_bytes(box, workspace, command, name):
    write(box, name, [["Bolt", 4]], ["Item", "Count"])
    box.close()
    before = (workspace / name).read_bytes()
    with Toolbox(workspace) as later:
        later.invoke("edit_table", {"path": name, "cells": {"B2": 5}})
        write(later, name, [["Nut", 9]], mode="append")
    assert command("undo").status == 0
    assert (workspace / name).read_bytes() == before


def test_the_question_and_diff_show_the_changed_cells(box, workspace, command):
    write(box, "a.xlsx", [["Bolt", 4]], ["Item", "Count"])
    box.invoke("edit_table", {"path": "a.xlsx", "cells": {"C2": "=B2*2"}})
    box.close()
    questions = []
    with Toolbox(workspace, "ask", lambda question: not questions.append(question)) as asking:
        asking.invoke("edit_table", {"path": "a.xlsx", "cells": {"B2": 5}})
    for shown in (questions[0].preview, command("diff").stdout):
        assert "Sheet1!B2: 4 -> 5\nSheet1!C2: =B2*2 (8) -> =B2*2 (10)" in shown
        assert "Bolt" not in shown


def test_diff_shows_the_changed_paragraphs_of_a_document(workspace, command):
    for name, day in (("letter.docx", "Monday"), ("new.docx", "Friday")):
        document = docx.Document()
        document.add_paragraph(f"We deliver on {day}.")
        document.save(workspace / name)
    with Toolbox(workspace, approve=lambda _: True) as box:
        box.invoke("delete_path", {"path": "letter.docx"})
        box.invoke("copy_path", {"source": "new.docx", "destination": "letter.docx"})
    assert "-We deliver on Monday.\n+We deliver on Friday." in command("diff").stdout


def test_a_refused_question_changes_nothing(box, workspace):
    write(box, "a.xlsx", [["Bolt", 4]], ["Item", "Count"])
    before = (workspace / "a.xlsx").read_bytes()
    with Toolbox(workspace, "ask", lambda _: False) as asking:
        with fails("DENIED"):
            asking.invoke("edit_table", {"path": "a.xlsx", "cells": {"B2": 5}})
        with fails("DENIED"):
            write(asking, "b.csv", [[1]], ["A"])
    assert {path.name: path.read_bytes() for path in workspace.iterdir()} == {"a.xlsx": before}
