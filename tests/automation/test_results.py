"""A job writes what became of each row, and takes that sheet back once it is mended."""

import csv
import threading

import openpyxl
import pytest
from PIL import Image

from deskhand import Toolbox
from deskhand.automation.job_log import JobLog
from deskhand.automation.results_sheet import find_status_column
from deskhand.bootstrap import open_gate
from deskhand.cli.reports import markdown, page
from deskhand.cli.reports.export import report_of
from deskhand.database import Database
from deskhand.gate.run import Run
from deskhand.i18n import translate
from fixtures.errors import fails


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(path):
    return [row["status"] for row in read(path)]


def test_a_sheet_is_written_after_a_stop_and_again_when_the_job_goes_on(box, form, table, workspace):
    app, sheet = form("--refuse", "Bad"), workspace / "done.csv"
    table("Ann", "Bad Ltd", "=1+1", "Eve")
    job = app.args(results="done.csv", limit=3)
    with fails("FAILED") as stop:
        box.invoke("fill_form", job)
    assert stop.value.details["results"] == "done.csv"
    assert statuses(sheet) == ["saved", "refused", "not entered", "not entered"]
    first, second, third, fourth = read(sheet)
    assert first == {"customer": "Ann", "product_name": "Lamp", "status": "saved", "reason": ""}
    assert "Bad Ltd is not a known customer" in second["reason"]
    assert third["customer"] == "'=1+1"
    assert fourth["reason"] == "it is past the limit"
    report = report_of(stop.value.run)
    assert report.jobs[0].counts == {"saved": 1, "refused": 1, "not entered": 2}
    assert "rows of rows.csv: 1 refused" in report.left_open
    (fault,) = report.jobs[0].faults
    assert len(Image.open(fault.image).getcolors(2**24)) > 10, "the picture is not all black"
    assert "### Row 2, `Bad Ltd`: refused" in markdown.render(report)
    assert 'alt="The program at row 2" src="data:image/png' in page.render(report)

    table("Ann", "Bob", "=1+1", "Eve")
    assert box.invoke("fill_form", job)["results"] == "done.csv"
    assert statuses(sheet) == ["saved", "saved", "saved", "not entered"]
    assert app.customers == ["Ann", "Bob", "=1+1"]

    # Neither another job's proof nor a sheet that someone has worked in is ever replaced.
    table("Zoe")
    with fails("CONFLICT", "done.csv already exists"):
        box.invoke("fill_form", job)
    table("Ann", "Bob", "=1+1", "Eve")
    sheet.write_bytes(sheet.read_bytes().replace(b"Eve", b"Eva"))
    for taken in ("done.csv", "rows.csv"):
        with fails("CONFLICT", "already exists"):
            box.invoke("fill_form", app.args(results=taken))
    assert len(app.rows) == 3


def test_a_mended_workbook_is_given_back_and_brought_up_to_date(box, form, table, workspace):
    app = form(
        "--refuse",
        "Bad",
        "--refusal",
        "status",
        "--rename",
        "reference=Status",
        fields="customer,product,reference",
    )
    table(["Ann", "007"], ["Bad Ltd", "2.50"], ["Eve", "Lamp"])
    assert box.invoke("fill_form", app.args(results="done.xlsx", on_error="skip"))["refused"] == 1
    book = openpyxl.load_workbook(workspace / "done.xlsx")
    assert [cell.value for cell in book.active["C"]] == ["status", "saved", "refused", "saved"]
    book.active["A3"] = "Bob"
    book.active.row_dimensions[2].hidden = book.active.row_dimensions[4].hidden = True  # as a filter does
    book.create_sheet("Notes")["A1"] = "Asked the client"
    book.save(workspace / "done.xlsx")

    again = app.args(data="done.xlsx", results="done.xlsx")
    assert box.invoke("fill_form", again)["saved"] == 1
    whole = box.invoke("fill_form", again | {"include_hidden": True, "ignore": ["status"]})
    assert (whole["saved"], whole["skipped"]) == (0, 3)
    assert [list(row.values()) for row in app.rows] == [
        ["Ann", "007", ""],
        ["Eve", "Lamp", ""],
        ["Bob", "2.50", ""],
    ]
    book = openpyxl.load_workbook(workspace / "done.xlsx")
    assert [(row[0], *row[2:]) for row in book.active.values][1:] == [
        (it, "saved", None) for it in ("Ann", "Bob", "Eve")
    ]
    assert book["Notes"]["A1"].value == "Asked the client"


def test_a_cancelled_job_writes_its_sheet_and_undo_takes_it_back(form, table, workspace, box):
    app, cancelled = form(), threading.Event()
    table("Ann", "Bob", "Eve")
    with open_gate(workspace, "auto") as gate, Run(gate, "call") as run, fails("INTERRUPTED"):
        args = app.args(results="done.csv")
        run.invoke("fill_form", args, cancelled=cancelled, on_progress=lambda *_: cancelled.set())
    assert statuses(workspace / "done.csv") == ["saved", "not entered", "not entered"]
    box.invoke("undo", {"run": run.id})
    assert not (workspace / "done.csv").exists()


def test_a_flow_writes_results_under_the_policy(box, table, workspace, tmp_path):
    (workspace / "flow.yaml").write_text(
        'steps:\n  - write_file: {path: "{{ customer }}.txt", content: "{{ product_name }}"}\n'
    )
    (workspace / "Bob.txt").write_text("mine")
    table("Ann", "Bob", "Eve", ["Total", ""])
    job = {"flow": "flow.yaml", "data": "rows.csv", "non_records": "skip", "results": "done.csv"}
    with fails("DENIED", "outside the workspace"):
        box.invoke("run_flow", job | {"results": str(tmp_path / "elsewhere.csv")})
    with Toolbox(workspace, mode="read-only") as reader:
        assert reader.invoke("run_flow", job | {"dry_run": True})["missing"] == 3
    assert not (workspace / "done.csv").exists()
    with fails("CONFLICT"):
        box.invoke("run_flow", job)
    assert statuses(workspace / "done.csv") == ["saved", "not entered", "not entered", "skipped"]
    assert "Bob.txt" in read(workspace / "done.csv")[1]["reason"]
    box.invoke("run_flow", job | {"limit": 1})  # A total past the limit is not due either.
    assert statuses(workspace / "done.csv") == ["saved", "not entered", "not entered", "skipped"]


@pytest.mark.parametrize(
    ("header", "words", "at"),
    [
        (["id", "status", "reason"], ["saved", "fixed", ""], 1),
        (["id", "status", "reason"], ["refused", ""], 1),
        (["status", "reason", "status", "reason"], ["not entered"], 2),
        (["id", "status", "reason"], ["approved", "refused"], None),
        (["id", "Status", "Reason"], ["refused"], None),
    ],
)
def test_a_tables_own_status_and_reason_are_not_taken_for_results(header, words, at):
    assert find_status_column(header, [[word] * len(header) for word in words]) == at


def test_a_person_reads_the_reasons_in_chinese_and_a_program_in_english(
    box, form, table, workspace, home, monkeypatch
):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    app = form("--refuse", "Bad")
    table("Bad Ltd", "Eve")
    with fails("FAILED", "row 1 (Bad Ltd): the program refused it") as stop:
        box.invoke("fill_form", app.args(results="done.csv"))
    assert translate(stop.value.message).startswith("第 1 行（Bad Ltd）：程序拒绝了它：“")
    assert translate(stop.value.hint).startswith("请修正该行后重新运行")
    refused, left = read(workspace / "done.csv")
    assert (refused["status"], left["reason"]) == ("refused", "作业在处理到它之前就停止了")
    (fault,) = JobLog(Database(home)).of_run(stop.value.run)[0].faults
    assert fault.reason.startswith("the program refused it")
    assert translate(fault.reason) == refused["reason"]
