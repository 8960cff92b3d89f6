"""`ui_read_table` with `output` writes a whole list, however its program shows it."""

import csv
from contextlib import ExitStack

import pytest

import deskhand
from deskhand.desktop.lists import list_end, whole_list
from fixtures.desktop import ROOT
from fixtures.errors import fails
from fixtures.programs import web

APPS = ROOT / "fixtures/apps/lists"
TITLES = ["Code", "Name", "Shelf"]


def parts(count):
    return [TITLES, *([f"P{n}", f"Part {n}", str(n % 7)] for n in range(1, count + 1))]


def rows_in(file):
    with open(file, encoding="utf-8-sig", newline="") as lines:
        return list(csv.reader(lines))


def await_table(box, window="Stock"):
    box.invoke("ui_wait", {"window": window, "target": "table", "timeout_ms": 60_000})


def export(box, **args):
    await_table(box)
    return box.invoke("ui_read_table", {"window": "Stock", "output": "parts.csv", **args})


def test_a_model_that_fetches_as_it_is_scrolled_is_exported_whole_and_left_as_it_was(launch, box, workspace):
    program = launch(APPS / "stock_qt.py", 700, "fetching", title="^Stock$")
    result = export(box)
    assert rows_in(workspace / "parts.csv") == parts(700)
    assert (result["total_rows"], result["output"], result["rows"][0]) == (700, "parts.csv", parts(1)[1])
    assert 'cell "P1"' in box.invoke("ui_snapshot", {"window": "Stock"})["text"]
    assert "selected" not in program.output


def test_an_export_is_undone_and_replaces_no_file(launch, box, workspace):
    launch(APPS / "stock_qt.py", 3, title="^Stock$")
    export(box, output="parts.xlsx")
    assert box.invoke("read_table", {"path": "parts.xlsx"})["rows"] == parts(3)[1:]
    with fails("CONFLICT", "already exists"):
        export(box, output="parts.xlsx")
    box.invoke("undo", {})
    assert not (workspace / "parts.xlsx").exists()


@pytest.mark.full
def test_an_export_is_one_question_and_obeys_rules_on_its_file_and_its_program(launch, workspace, home):
    launch(APPS / "stock_qt.py", 300, "fetching", title="^Stock$")
    questions = []
    with deskhand.Toolbox(workspace, mode="ask", approve=lambda each: questions.append(each) or True) as box:
        await_table(box)
        for rule in ('app = "stock"', 'suffix = ".csv"'):
            (home / "policy.toml").write_text(f'[[rule]]\naction = "deny"\n{rule}\n')
            with fails("DENIED"):
                box.invoke("ui_read_table", {"window": "Stock", "output": "parts.csv"})
        (home / "policy.toml").write_text('[[rule]]\naction = "deny"\ntool = "ui_scroll"\n')
        assert "may be missing" in export(box, output="some.csv")["notes"][0]
        (home / "policy.toml").unlink()
        questions.clear()
        assert export(box)["total_rows"] == 300
    assert [question.tool for question in questions] == ["ui_read_table"]


@pytest.mark.full
def test_a_list_that_is_read_in_bulk_has_every_cell_in_its_place(launch, box, workspace):
    launch(APPS / "stock_qt.py", 3000, title="^Stock$")
    export(box)
    assert rows_in(workspace / "parts.csv") == parts(3000)


@pytest.mark.full
def test_rows_that_never_load_are_an_error_and_leave_no_file(launch, box, workspace, monkeypatch):
    monkeypatch.setattr(list_end, "LOAD_SECONDS", 0.2)
    launch(APPS / "stock_qt.py", 700, "stuck", title="^Stock$")
    with fails("NOT_VERIFIED", "row 257 still says"):
        export(box)
    assert not (workspace / "parts.csv").exists()


@pytest.mark.full
@pytest.mark.parametrize("sign", ["spinner", "bar", "words", "row"])
def test_a_slow_batch_is_waited_for_while_the_window_shows_a_sign(launch, box, workspace, sign):
    launch(APPS / "feed_qt.py", 70, 35, sign, 4, 2, title="^Stock$")
    assert "may_have_more" not in export(box)
    assert rows_in(workspace / "parts.csv") == parts(70)


@pytest.mark.full
@pytest.mark.parametrize(
    ("batch", "delays"), [(35, [0, 6, 0]), (50, [3, 0])], ids=["has grown", "round count"]
)
def test_a_pause_with_no_sign_is_not_the_end_of_a_list_that_seems_lazy(launch, box, workspace, batch, delays):
    launch(APPS / "feed_qt.py", 117, batch, "none", *delays, title="^Stock$")
    assert "may_have_more" not in export(box)  # Its last batch was not full.
    assert rows_in(workspace / "parts.csv") == parts(117)


@pytest.mark.full
def test_a_list_that_keeps_loading_is_an_error_and_leaves_no_file(launch, box, workspace, monkeypatch):
    monkeypatch.setattr(list_end, "LOAD_SECONDS", 2)
    launch(APPS / "feed_qt.py", 70, 35, "spinner", 600, title="^Stock$")
    with fails("NOT_VERIFIED", "still showed a spinner"):
        export(box)
    assert not (workspace / "parts.csv").exists()


@pytest.mark.full
def test_rows_are_not_called_missing_from_an_export_whose_end_is_unknown(launch, box, workspace, monkeypatch):
    monkeypatch.setattr(list_end, "LOAD_SECONDS", 3)
    launch(APPS / "feed_qt.py", 102, 50, "none", 2.5, 600, title="^Stock$")
    result = export(box)
    assert (result["total_rows"], result["may_have_more"]) == (100, True)
    (workspace / "ours.csv").write_text("\n".join(",".join(row) for row in parts(102) if row[0] != "P7"))
    found = box.invoke("compare_tables", {"left": "ours.csv", "right": "parts.csv", "key": "Code"})
    assert (found["missing"], [row["Code"] for row in found["extra"]]) == ([], ["P7"])
    assert [row["Code"] for row in found["unconfirmed"]] == ["P101", "P102"]
    box.invoke(
        "compare_tables", {"left": "parts.csv", "right": "ours.csv", "key": "Code", "output": "all.csv"}
    )
    assert [row[0] for row in rows_in(workspace / "all.csv")[1:]] == ["missing", "unconfirmed", "unconfirmed"]


@pytest.mark.full
@pytest.mark.timeout(300)
@pytest.mark.parametrize("count", [5, 150, 900])
def test_a_list_that_reuses_its_rows_is_exported_from_wherever_it_is_scrolled(launch, box, workspace, count):
    launch(APPS / "stock_gtk4.py", count, title="^Stock$")
    await_table(box)
    if count > 5:
        box.invoke("ui_scroll", {"window": "Stock", "target": "table", "direction": "down", "pages": 20})
    export(box)
    assert rows_in(workspace / "parts.csv") == parts(count)


@pytest.fixture(params=[web.chromium, web.firefox])
def visit(request, desktop, tmp_path):
    page = (APPS / "stock.html").as_uri()
    with ExitStack() as stack:
        yield lambda query: stack.enter_context(request.param(desktop, tmp_path, f"{page}?{query}", "^Stock"))


@pytest.mark.full
@pytest.mark.timeout(300)
@pytest.mark.parametrize("kind", ["whole", "linked", "numbered", "paged", "more", "endless", "virtual"])
def test_a_web_list_is_exported_whole(visit, box, workspace, kind):
    visit(f"kind={kind}&rows=130&page=2")
    export(box)
    assert rows_in(workspace / "parts.csv") == parts(130)


@pytest.mark.full
@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "query",
    [
        "kind=endless&sign=busy&delays=5,0",
        "kind=endless&sign=spinner&delays=5,0",
        "kind=endless&sign=row&delays=5,0",
        "kind=endless&delays=0,7",
        "kind=more&delays=8,0",
    ],
)
def test_a_web_list_that_loads_slowly_is_exported_whole(visit, box, workspace, query):
    visit(f"{query}&rows=100&batch=45")
    assert "may_have_more" not in export(box)
    assert rows_in(workspace / "parts.csv") == parts(100)


@pytest.mark.full
@pytest.mark.timeout(300)
def test_columns_that_exist_only_when_scrolled_to_are_exported(visit, box, workspace):
    visit("kind=wide&rows=50")
    export(box)
    notes = [[f"{text} {at}" for at in range(1, 7)] for text in ("Note", *range(1, 51))]
    assert rows_in(workspace / "parts.csv") == [
        row + more for row, more in zip(parts(50), notes, strict=True)
    ]


@pytest.mark.full
def test_a_list_that_says_it_has_more_rows_than_can_be_reached_is_an_error(
    visit, box, workspace, monkeypatch
):
    monkeypatch.setattr(whole_list, "TURN_SECONDS", 0.5)
    visit("kind=cut&rows=130")
    with fails("NOT_VERIFIED", "130 rows, and 20 could be reached"):
        export(box)
    assert not (workspace / "parts.csv").exists()


@pytest.mark.full
def test_the_next_button_of_a_wizard_is_not_pressed(visit, desktop, box):
    visit("kind=wizard&rows=4")
    assert "was not pressed" in export(box)["notes"][0]
    assert not desktop.shows("^Ordered")
