"""Records with a header and lines, judged by the file that the program writes."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deskhand.desktop.fields.grid_cells import CellEditor
from deskhand.errors import Code, DeskhandError
from deskhand.tools.jobs.summary import summary
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from fixtures.programs import swing, web
from tests.automation.conftest import TITLES, RunningForm

APPS = ROOT / "fixtures/apps"
COLUMNS = ("Number", "Customer", "Item", "Qty", "Unit", "Price", "Taxed")
ROWS = [
    ("A-1", "Zoë Müller", "Écrou 北", "2", "box", "1.5", "yes"),
    ("A-2", "Bob", "Widget", "1", "each", "10", "no"),
    ("A-1", "", "Bolt, long", "30", "kg", "0.25", "no"),
    ("", "", "Gadget", "4", "", "7", "yes"),
]
SAVED = [
    (
        "A-1",
        "Zoë Müller",
        [
            ("Écrou 北", 2, "box", 1.5, True),
            ("Bolt, long", 30, "kg", 0.25, False),
            ("Gadget", 4, "each", 7, True),
        ],
    ),
    ("A-2", "Bob", [("Widget", 1, "each", 10, False)]),
]
full = pytest.mark.full


class InvoiceForm(RunningForm):
    @property
    def invoices(self):
        return [
            (
                each["number"],
                each["customer"],
                [
                    (item, int(qty), unit, float(price or 0), taxed)
                    for item, qty, unit, price, taxed in each["lines"]
                ],
            )
            for each in self.rows
        ]

    @property
    def items(self):
        return [(number, [line[0] for line in lines]) for number, _, lines in self.invoices]

    def args(self, **more):
        return super().args(**{"key": "Number", "lines": list(COLUMNS[2:])} | more)


@pytest.fixture
def invoice(launch, desktop, box, tmp_path):
    """Starts an invoice form in a toolkit, or in a browser."""

    def start(toolkit, *options):
        title = next(TITLES)
        out = tmp_path / f"{title}.jsonl"
        if toolkit == "swing":
            program = launch(*swing.JAVA, APPS / "Invoice.java", out, title, title=title)
        elif toolkit in ("chromium", "firefox"):
            address = f"{stack.enter_context(page(out))}?title={title}&{'&'.join(options)}"
            program = stack.enter_context(getattr(web, toolkit)(desktop, tmp_path, address, title))
        else:
            program = launch(
                APPS / "invoice.py", toolkit, "--out", out, "--title", title, *options, title=title
            )
        if toolkit != "tk":
            box.invoke("ui_wait", {"window": title, "target": "button:Save", "timeout_ms": 60_000})
        return InvoiceForm(title, out, program)

    with ExitStack() as stack:
        yield start


@contextmanager
def page(out):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write((APPS / "invoice.html").read_bytes())

        def do_POST(self):
            with out.open("ab") as file:
                file.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def simple(*lines):
    """Rows from texts such as "1 Bolt Nut", which is invoice 1 with two items."""
    return [
        (number, "Ann", item, "2", "", "3", "") for number, *items in map(str.split, lines) for item in items
    ]


def case(*words, marks=full):
    return pytest.param(words, id=" ".join(words), marks=marks)


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "program",
    [
        case("gtk3", marks=()),
        *(case(toolkit) for toolkit in ("qt5", "qt6", "swing")),
        case("qt6", "--widgets"),
        case("gtk3", "--late-focus"),
        *(
            case(toolkit, f"--rows={rows}")
            for toolkit in ("gtk3", "qt5")
            for rows in ("blank", "trailing", "Tab", "Down", "Return")
        ),
    ],
)
def test_each_key_becomes_one_record_with_its_lines(program, invoice, table, box):
    form = invoice(*program)
    table(*ROWS, columns=COLUMNS)
    result = box.invoke("fill_form", form.args())
    assert form.invoices == SAVED
    assert [(row["row"], row["status"]) for row in result["rows"]] == [(1, "saved"), (2, "saved")]
    assert summary(result).startswith("Saved 2 records")
    assert box.invoke("fill_form", form.args())["skipped"] == 2
    assert form.invoices == SAVED


@full
@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "program",
    [
        case("chromium"),
        case("firefox"),
        *(case("chromium", option) for option in ("rows=blank", "rows=Tab", "layout=divs", "layout=names")),
        case("chromium", "layout=entry"),
        case("chromium", "redraw=1"),
    ],
)
def test_a_page_takes_lines_in_rows_of_inputs(program, invoice, table, box):
    form = invoice(*program)
    table(*ROWS, columns=COLUMNS)
    assert box.invoke("fill_form", form.args(foreground=True))["saved"] == 2
    assert form.invoices == SAVED


@full
def test_enter_is_pressed_in_a_pages_field_only_when_it_is_named(invoice, table, box):
    form = invoice("chromium", "rows=Enter")
    table(*simple("1 Bolt Nut"), columns=COLUMNS)
    with fails("NOT_FOUND", "add_line"):
        box.invoke("fill_form", form.args(foreground=True))
    assert form.items == []
    box.invoke("fill_form", form.args(foreground=True, add_line="Enter"))
    assert form.items == [("1", ["Bolt", "Nut"])]


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "program",
    [
        case("gtk3", marks=()),
        case("gtk3", "--no-remove"),
        case("gtk3", "--rows=blank"),
        case("qt5"),
        case("qt6", "--widgets"),
        case("swing"),
        case("chromium"),
        case("chromium", "gap=700"),
    ],
)
def test_a_completed_item_refuses_its_whole_record_and_leaves_no_line_behind(program, invoice, table, box):
    form = invoice(*program)
    table(*simple("1 Bolt Nut Wid", "2 Pin"), columns=COLUMNS)
    result = box.invoke("fill_form", form.args(on_error="skip", foreground=program[0] == "chromium"))
    assert form.items == [("2", ["Pin"])]
    assert [row["status"] for row in result["rows"]] == ["refused", "saved"]
    assert "row 3" in result["rows"][0]["detail"]
    assert "Widget" in result["rows"][0]["detail"]


@full
def test_a_dry_run_shows_the_first_record_and_a_changed_record_is_not_entered_again(
    invoice, table, box, command
):
    form = invoice("gtk3")
    table(*simple("1 Bolt Nut", "2 Pin"), columns=COLUMNS)
    planned = command("call", "fill_form", json.dumps(form.args(dry_run=True))).data
    assert (planned["missing"], planned["mapping"]["Qty"]) == (2, "Qty")
    assert planned["first_lines"] == [{"Item": item, "Qty": "2", "Price": "3"} for item in ("Bolt", "Nut")]
    assert box.invoke("fill_form", form.args(limit=1))["saved"] == 1

    table(*reversed(simple("1 Bolt Nut", "2 Pin")), columns=COLUMNS)
    assert box.invoke("fill_form", form.args(dry_run=True))["skipped"] == 1

    table(*simple("1 Bolt Nut Cap", "2 Pin"), columns=COLUMNS)
    with fails("CONFLICT", "row 1 (1)"):
        box.invoke("fill_form", form.args())
    box.invoke("fill_form", form.args(repeats="skip"))
    assert form.items == [("1", ["Bolt", "Nut"]), ("2", ["Pin"])]


@full
@pytest.mark.parametrize("toolkit", ["gtk3", "qt5"])
def test_what_would_save_a_wrong_record_refuses_it(toolkit, invoice, table, box, workspace):
    form = invoice(toolkit, "--reprice")
    table(
        ("1", "Acme", "Bolt", "2", "", "3", ""),  # The customer is completed.
        ("2", "Ann", "Bolt", "2.5", "", "3", ""),  # The quantity is cut.
        ("3", "Ann", "Bolt", "2", "crate", "3", ""),
        ("4", "Ann", "Bolt", "2", "", "3", ""),
        ("4", "Bob", "Nut", "2", "", "3", ""),
        ("5", "Nobody", "Bolt", "2", "", "3", ""),  # The program refuses to save it.
        ("5", "", "Nut", "2", "", "3", ""),
        ("6", "Ann", "Bolt", "2", "", "3", ""),
        ("6", "Ann", "Nut", "100", "", "4", ""),  # This changes the price of the line above.
        columns=COLUMNS,
    )
    box.invoke("fill_form", form.args(on_error="skip", results="results.csv"))
    assert form.invoices == [("6", "Ann", [("Bolt", 2, "each", 3, False), ("Nut", 100, "each", 4, False)])]
    sheet = box.invoke("read_table", {"path": "results.csv"})["rows"]
    assert [row[-2] for row in sheet] == ["refused"] * 7 + ["saved"] * 2


@full
def test_lines_that_a_save_leaves_in_the_grid_do_not_go_into_the_next_record(invoice, table, box):
    form = invoice("gtk3", "--keep-lines")
    table(*simple("1 Bolt Nut", "2 Pin"), columns=COLUMNS)
    box.invoke("fill_form", form.args())
    assert form.items == [("1", ["Bolt", "Nut"]), ("2", ["Pin"])]


@full
@pytest.mark.parametrize("toolkit", ["gtk3", "qt6", "swing"])
def test_a_cell_can_be_set_alone_and_a_job_does_not_type_over_it(toolkit, invoice, table, box):
    form = invoice(toolkit)
    box.invoke("ui_click", {"window": form.title, "target": "button:Add line"})
    cell = {"window": form.title, "target": "row >> nth=1 >> cell >> nth=1"}
    with fails("NOT_VERIFIED", "Widget"):
        box.invoke("ui_set_value", cell | {"value": "Wid"})
    assert box.invoke("ui_set_value", cell | {"value": "Mine"})["delivery"] == "verified"
    with fails("NOT_VERIFIED", '"Mine" was put back'):
        box.invoke("ui_set_value", cell | {"value": "Wid"})
    table(*simple("1 Bolt"), columns=COLUMNS)
    with fails("CONFLICT", "Mine"):
        box.invoke("fill_form", form.args())
    box.invoke("ui_click", {"window": form.title, "target": "button:Save"})
    assert eventually(lambda: form.items) == [("", ["Mine"])]


@full
@pytest.mark.parametrize("toolkit", ["gtk3", "qt6", "swing"])
def test_a_job_goes_on_after_it_has_stopped_with_a_cells_editor_open(
    toolkit, invoice, table, box, monkeypatch
):
    commit = CellEditor._commit

    def stop_at_nut(self, cell, editor):
        if editor.value == "Nut":
            raise DeskhandError(Code.INTERRUPTED, "stopped", "")
        commit(self, cell, editor)

    form = invoice(toolkit)
    table(*simple("1 Bolt Nut"), columns=COLUMNS)
    with monkeypatch.context() as patch, fails("INTERRUPTED", "stopped"):
        patch.setattr(CellEditor, "_commit", stop_at_nut)
        box.invoke("fill_form", form.args())
    box.invoke("fill_form", form.args())
    assert form.items == [("1", ["Bolt", "Nut"])]


@full
def test_more_lines_than_the_grid_can_take_refuse_the_record(invoice, table, box):
    form = invoice("gtk3", "--rows=blank")
    table(*simple("1 B C D E F", "2 Pin"), columns=COLUMNS)
    result = box.invoke("fill_form", form.args(on_error="skip"))
    assert "no way to add another" in result["rows"][0]["detail"]
    assert form.items == [("2", ["Pin"])]


@full
@pytest.mark.timeout(600)
@pytest.mark.parametrize("program", [case("gtk3"), case("qt5"), case("swing"), case("chromium")])
def test_a_record_can_have_more_lines_than_the_grid_shows(program, invoice, table, box):
    form = invoice(*program)
    items = [f"Part-{number}" for number in range(50)]
    table(*simple(f"1 {' '.join(items)}"), columns=COLUMNS)
    box.invoke("fill_form", form.args(foreground=program[0] == "chromium"))
    assert form.items == [("1", items)]


@full
def test_totals_and_damaged_lines_never_leave_half_a_record(invoice, table, box):
    form = invoice("gtk3")
    table(
        ("1", "Ann", "Bolt", "1", "", "1", ""),
        ("", "", "Nut", "2", "", "2", ""),
        ("", "", "Pin", "3", "", "3", ""),  # Its numbers are the sums of those above.
        ("2", "Bob", "Cap", "1", "", "1", ""),
        ("2", "Bob", "Rod", "1", "", "#N/A", ""),
        ("Total", "", "", "8", "", "7", ""),
        columns=COLUMNS,
    )
    with fails("INVALID_ARGS", "non_records"):
        box.invoke("fill_form", form.args())
    box.invoke("fill_form", form.args(non_records="skip"))
    assert form.items == [("1", ["Bolt", "Nut", "Pin"])]


@full
def test_a_column_that_the_grid_lacks_is_named_with_those_that_it_has(invoice, table, box):
    form = invoice("gtk3")
    table(*simple("1 Bolt"), columns=(*COLUMNS[:3], "Count", *COLUMNS[4:]))
    with fails("NOT_FOUND", 'pass `key` and lines=["Item", "Unit", "Price", "Taxed"]'):
        box.invoke("fill_form", form.args(key=None, lines=None))
    arguments = form.args(lines=["Item", "Count", "Unit", "Price", "Taxed"])
    with fails("NOT_FOUND", "no grid with column 'Count'. Its tables have the columns: Item; Qty"):
        box.invoke("fill_form", arguments)
    box.invoke("fill_form", arguments | {"fields": {"Count": "Qty"}})
    assert form.items == [("1", ["Bolt"])]


@full
@pytest.mark.timeout(900)
def test_a_grid_with_no_tree_is_filled_by_sight_and_read_back(invoice, table, box):
    form = invoice("tk")
    table(*[row[:4] for row in simple("1 Bolt Nut", "2 Pin Wid", "3 Cap")], columns=COLUMNS[:4])
    result = box.invoke("fill_form", form.args(lines=["Item", "Qty"], foreground=True, on_error="skip"))
    assert form.items == [("1", ["Bolt", "Nut"]), ("3", ["Cap"])]
    assert (result["found_by"], result["refused"]) == ("ocr", 1)


@full
@pytest.mark.parametrize(("view", "foreground"), [("QTableView", False), ("QTreeView", True)])
def test_dates_and_amounts_go_in_as_their_editors_want_them(view, foreground, launch, table, box, tmp_path):
    form = RunningForm(next(TITLES), tmp_path / "out.jsonl", None)
    launch(APPS / "deliveries_qt.py", form.out, form.title, view, title=form.title)
    box.invoke("ui_wait", {"window": form.title, "target": "button:Save", "timeout_ms": 60_000})
    columns = ["Order", "Product", "Due", "Amount"]
    table(("7", "Bolt", "05.03.2024", "1234.5"), ("7", "Nut", "13.12.2024", "0.25"), columns=columns)
    box.invoke("fill_form", form.args(key="Order", lines=columns[1:], foreground=foreground))
    assert form.rows == [["7", [["Bolt", "2024-03-05", 1234.5], ["Nut", "2024-12-13", 0.25]]]]


@full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("program", [case("gtk3"), case("qt5", "--rows=trailing"), case("swing")])
def test_a_job_that_is_killed_again_and_again_saves_each_record_whole_and_once(
    program, invoice, table, box, workspace, monkeypatch
):
    monkeypatch.setenv("DESKHAND_RESIDENT", "0")  # so that the process that is killed does the work
    form = invoice(*program)
    rows = simple(*(f"{number} Bolt Nut Pin" for number in range(1, 7)))
    table(*[(*row[:4], "box", *row[5:]) for row in rows], columns=COLUMNS)
    unknown = "stop"
    for share in (0.2, 0.45, 0.7, None):  # Of the time that the record before took.
        arguments = json.dumps(form.args(unknown=unknown, timeout_ms=30_000))
        command = [sys.executable, "-m", "deskhand", "call", "fill_form", arguments]
        with subprocess.Popen(command, cwd=workspace, stderr=subprocess.PIPE) as process:
            if share is None:
                process.communicate()
                break
            begun, count = time.monotonic(), len(form.rows)
            eventually(lambda count=count: len(form.rows) > count or process.poll(), "a record", 300)
            assert process.poll() is None
            with suppress(subprocess.TimeoutExpired):
                process.wait((time.monotonic() - begun) * share / 2)
            process.kill()
        counts = box.invoke("fill_form", form.args(dry_run=True))
        unknown = "skip" if len(form.rows) > counts["skipped"] else "retry"  # as a person would, after a look
    assert form.items == [(str(number), ["Bolt", "Nut", "Pin"]) for number in range(1, 7)]
