"""`fill_form` with `update` changes the record that each row's key names, as the program's own file shows."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from fixtures.programs.swing import JAVA

APP = ROOT / "fixtures/apps/lists/customers.py"
KINDS = {"beside": {}, "double": {}, "button": {"before": ["Edit"]}}


def customers(count=120):
    return {
        f"{n:04}": {
            "Number": f"{n:04}",
            "Name": f"Customer {n // 2}",
            "Since": f"{n % 28 + 1:02}.03.2024",
            "Town": f"Town {n:03}",
            "Phone": f"555-{n:04}",
        }
        for n in range(1, count + 1)
    }


def changed(**changes):
    """The customers after changes such as c0007={"Town": "Ulm"}."""
    return {number: record | changes.get(f"c{number}", {}) for number, record in customers().items()}


@dataclass
class Program:
    box: object
    file: Path
    args: dict

    @property
    def records(self):
        return {record["Number"]: record for record in json.loads(self.file.read_text())}

    def update(self, **args):
        return self.box.invoke("fill_form", self.args | args)


@pytest.fixture
def start(launch, box, tmp_path):
    def start(kind, *fault):
        (file := tmp_path / "customers.json").write_text(json.dumps(list(customers().values())))
        launch(APP, kind, file, *fault, title="^Customers$")
        box.invoke("ui_wait", {"window": "Customers", "target": "table", "timeout_ms": 60_000})
        args = {"window": "Customers", "data": "rows.csv", "submit": "Save", "key": "Number", "update": True}
        return Program(box, file, args | KINDS.get(kind, {}))

    return start


def statuses(result):
    return [row["status"] for row in result["rows"]]


def test_only_the_given_column_of_the_named_record_changes(start, table):
    program = start("beside")
    table(["3", "Ulm", ""], columns=["Number", "Town", "Name"])
    assert statuses(program.update()) == ["saved"]
    assert program.records == changed(c0003={"Town": "Ulm"})


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_records_are_changed_though_each_edit_sorts_the_list_anew(start, table, kind):
    program = start(kind)
    table(
        ["90", "Aachen", ""], ["0002", "Zürich", ""], ["120", "Bern", ""], columns=["Number", "Town", "Name"]
    )
    result = program.update()
    towns = {"c0090": "Aachen", "c0002": "Zürich", "c0120": "Bern"}
    assert program.records == changed(**{key: {"Town": town} for key, town in towns.items()})
    assert (statuses(result), result["checked"]) == (["saved"] * 3, "list")
    assert program.update()["skipped"] == 3


@pytest.mark.full
def test_a_table_is_not_taken_for_done_because_of_what_another_changed(start, table):
    program, record = start("beside"), {}
    for change in (
        {"Town": "Ulm"},
        {"Phone": "1"},
        {"Phone": "2"},
        {"Phone": "1"},
        {"Phone": "1", "Name": "Ann"},
    ):
        table(["3", *change.values()], columns=["Number", *change])
        assert statuses(program.update()) == ["saved"]
        record |= change
        assert program.records == changed(c0003=record)
    assert statuses(program.update()) == ["skipped"]


@pytest.mark.full
def test_a_record_that_loads_late_and_with_no_sign_is_not_said_to_be_missing(start, table):
    program = start("beside", "lazy")
    table(["110", "Ulm"], ["999", "Ulm"], columns=["Number", "Town"])
    result = program.update(on_error="skip")
    assert statuses(result) == ["saved", "refused"]
    assert program.records == changed(c0110={"Town": "Ulm"})
    # Its one batch came slowly and with no sign, so nothing tells that it was the last.
    assert "the list may have more" in str(result["rows"][1])


def test_a_dry_run_names_the_rows_without_one_record_and_changes_nothing(start, table):
    program = start("double")
    table(["Customer 60", "Ulm"], ["Customer 3", "Ulm"], ["Nobody", "Ulm"], columns=["Name", "Town"])
    result = program.update(key="Name", dry_run=True)
    assert [row["row"] for row in result["unmatched"]] == [2, 3]
    assert result["first_record"] == {"Town": "Ulm"}
    assert program.records == customers()
    with fails("INVALID_ARGS", "needs `key`"):
        program.update(key=None)


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_a_row_with_no_match_several_or_a_bad_value_is_refused_and_the_rest_go_in(start, table, kind):
    program = start(kind)
    table(
        ["Customer 3", "2024-03-09", "Ulm", ""],
        ["Customer 3", "2024-03-07", "Nowhere", "1"],
        ["", "", "Ulm", ""],
        ["Customer 3", "2024-03-08", "", "555-9999"],
        ["Customer 5", "2024-03-11", "Town 010", ""],
        columns=["Name", "Since", "Town", "Phone"],
    )
    result = program.update(key=["Name", "Since"], on_error="skip")
    assert statuses(result) == ["refused", "refused", "refused", "saved", "saved"]
    assert program.records == changed(c0007={"Phone": "555-9999"})
    table(["Customer 3", "Ulm"], columns=["Name", "Town"])
    with fails("AMBIGUOUS_TARGET", "2 records"):
        program.update(key="Name")


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_a_mended_table_goes_on_where_the_job_stopped(start, table, kind):
    program = start(kind)
    table(["5", "Ulm"], ["6", "Nowhere"], ["7", "-"], columns=["Number", "Town"])
    with fails("FAILED", "invalid"):
        program.update()
    table(["5", "Ulm"], ["6", "Jena"], ["7", "-"], columns=["Number", "Town"])
    assert statuses(program.update(values={"Town": {"-": ""}})) == ["skipped", "saved", "saved"]
    assert program.records == changed(c0005={"Town": "Ulm"}, c0006={"Town": "Jena"}, c0007={"Town": ""})


@pytest.mark.full
@pytest.mark.parametrize("kind", ["beside", "button"])
@pytest.mark.parametrize(("fault", "words"), [("wrong", "shows '0006'"), ("forgets", "opened again")])
def test_a_program_that_opens_another_record_or_drops_the_change_is_caught(start, table, kind, fault, words):
    program = start(kind, fault)
    table(["5", "Ulm"], columns=["Number", "Town"])
    with fails("NOT_VERIFIED", words):
        program.update()
    assert program.records == customers()


@pytest.mark.full
def test_a_button_that_saves_a_copy_stops_the_job(start, table):
    program = start("beside", "adds")
    table(["5", "Ulm"], ["6", "Ulm"], columns=["Number", "Town"])
    with fails("NOT_VERIFIED", "new record"):
        program.update()
    assert len(json.loads(program.file.read_text())) == 121


@pytest.mark.full
def test_a_save_that_shows_nowhere_is_proven_by_opening_the_record_again(start, table):
    program = start("beside", "silent")
    table(["5", "555-1"], ["6", "555-2"], columns=["Number", "Phone"])
    assert statuses(program.update(timeout_ms=3000)) == ["saved"] * 2
    assert program.records == changed(c0005={"Phone": "555-1"}, c0006={"Phone": "555-2"})


@pytest.mark.full
def test_a_record_that_has_changed_since_is_neither_skipped_nor_overwritten_unasked(
    start, table, cli, tmp_path
):
    program = start("beside")
    table(["5", "Ulm"], columns=["Number", "Town"])
    program.update()
    table(["5", "Jena"], columns=["Number", "Town"])
    # With a home of their own, their change is not in this ledger.
    cli("call", "fill_form", json.dumps(program.args), env={"DESKHAND_HOME": str(tmp_path / "someone else")})
    assert program.records == changed(c0005={"Town": "Jena"})
    table(["5", "Ulm"], columns=["Number", "Town"])
    with fails("NOT_VERIFIED", "other values now"):
        program.update()
    assert statuses(program.update(unknown="retry")) == ["saved"]
    assert program.records == changed(c0005={"Town": "Ulm"})


@pytest.mark.full
def test_a_job_that_is_killed_half_way_is_finished_by_the_next(start, table, workspace):
    program = start("double")
    table(*([str(n), f"New {n}"] for n in range(1, 5)), columns=["Number", "Town"])
    script = "import deskhand, json, sys; deskhand.Toolbox('.').invoke('fill_form', json.loads(sys.argv[1]))"
    with subprocess.Popen([sys.executable, "-c", script, json.dumps(program.args)], cwd=workspace) as job:
        eventually(lambda: "New 2" in program.file.read_text())
        job.kill()
    assert statuses(program.update())[0] == "skipped"
    assert program.records == changed(**{f"c{n:04}": {"Town": f"New {n}"} for n in range(1, 5)})


@pytest.mark.full
def test_the_key_itself_can_be_changed(start, table):
    program = start("double")
    table(["Customer 60", "Acme"], columns=["Name", "New name"])
    assert statuses(program.update(key="Name", fields={"New name": "Name"})) == ["saved"]
    assert program.records == changed(c0120={"Name": "Acme"})


@pytest.mark.full
def test_the_edit_button_opens_a_record_where_a_double_click_does_not(start, table):
    program = start("button")
    table(["3", "Ulm"], ["90", "Bern"], columns=["Number", "Town"])
    assert statuses(program.update(before=None, timeout_ms=4000)) == ["saved"] * 2
    assert program.records == changed(c0003={"Town": "Ulm"}, c0090={"Town": "Bern"})


@pytest.mark.full
def test_rows_that_give_one_record_different_values_are_refused(start, table):
    program = start("beside")
    rows = ["3", "Ulm", ""], ["0003", "Bern", ""], ["4", "Ulm", ""], ["4", "", "555-1"]
    table(*rows, columns=["Number", "Town", "Phone"])
    result = program.update(on_error="skip")
    assert statuses(result) == ["refused", "refused", "saved", "saved"]
    assert program.records == changed(c0004={"Town": "Ulm", "Phone": "555-1"})


@pytest.mark.full
def test_a_list_is_edited_in_its_own_cells_and_a_refused_row_is_put_back(start, table):
    program = start("cells")
    table(
        ["90", "Aachen", "Ann", "2024-12-25"],
        ["5", "Nowhere", "Bob", ""],
        ["2", "Zürich", "Cy", ""],
        columns=["Number", "Town", "Name", "Since"],
    )
    assert statuses(program.update(on_error="skip")) == ["saved", "refused", "saved"]
    assert program.records == changed(
        c0090={"Town": "Aachen", "Name": "Ann", "Since": "25.12.2024"}, c0002={"Town": "Zürich", "Name": "Cy"}
    )


@pytest.mark.full
def test_cells_that_show_a_change_do_not_prove_that_it_was_saved(start, table):
    program = start("cells", "silent")
    table(["3", "Ulm"], columns=["Number", "Town"])
    assert statuses(program.update(timeout_ms=3000)) == ["unverified"]


@pytest.mark.full
def test_records_in_a_swing_table_are_changed(launch, box, table, tmp_path):
    launch(*JAVA, APP.with_name("Staff.java"), file := tmp_path / "staff.txt", title="^Staff$")
    box.invoke("ui_wait", {"window": "Staff", "target": "table", "timeout_ms": 60_000})
    table(["E70", "Law"], ["E7", "Sales"], columns=["Code", "Team"])
    args = {"window": "Staff", "data": "rows.csv", "submit": "Update", "key": "Code", "update": True}
    assert statuses(box.invoke("fill_form", args)) == ["saved"] * 2
    moved = [line for line in file.read_text().splitlines() if not line.endswith("Ops]")]
    assert moved == ["[E7, Worker 7, Sales]", "[E70, Worker 70, Law]"]
