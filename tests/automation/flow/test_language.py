"""Flows keep what a step read, repeat steps for a record's lines, and branch on what a window shows."""

import csv
import json
import signal

import pytest

from deskhand.automation.flow import placeholders
from fixtures.errors import fails
from tests.automation.flow.test_replay import HOSTILE

ORDERS = "Order,Customer,Item,Qty,Note\nA1,Acme,Lamp,2,x\nA2,北京,Desk,1,y\nA1,,Bulb,12,z\n"
LINES = """
key: order
steps:
  - write_file: {path: log, content: "{{ customer }}:", mode: append}
  - for_each_line:
      - write_file: {path: log, content: " {{ line_number }}={{ qty }} {{ item }}", mode: append}
  - write_file: {path: log, content: ";", mode: append}
"""


def test_a_kept_value_is_used_later_and_stays_text(run, workspace):
    (workspace / "in.txt").write_text(HOSTILE + "\n")
    flow = """
    steps:
      - {read_file: {path: in.txt}, keep: note}
      - execute_command: {command: "printf %s {{ note }} > out.txt; echo 'Saved  order 1042 for Acme Ltd.'"}
        keep: "saved order {{ number }} for {{ Customer }}."
      - write_file: {path: "{{ number }}.txt", content: "{{ customer }}"}
    """
    assert run(flow)["kept"] == {"note": HOSTILE, "number": "1042", "Customer": "Acme Ltd"}
    assert [(workspace / name).read_text() for name in ("out.txt", "1042.txt")] == [HOSTILE, "Acme Ltd"]


@pytest.mark.parametrize(
    ("text", "code", "saying"),
    [
        ("Not found", "NOT_FOUND", 'it read "Not found", which does not fit'),
        ("Order 1\nOrder 2", "AMBIGUOUS_TARGET", "2 different lines"),
        ("Order -rf", "INVALID_ARGS", "would take it for an option"),
    ],
)
def test_a_value_is_never_guessed_or_taken_for_an_option(run, workspace, text, code, saying):
    (workspace / "in.txt").write_text(text)
    flow = """
    steps:
      - {read_file: {path: in.txt}, keep: "Order {{ n }}"}
      - execute_command: {command: "ls {{ n }}"}
    """
    with fails(code, saying):
        run(flow)


def test_a_cell_is_looked_up_by_a_value_that_stays_text_in_the_query(run, workspace):
    (workspace / "ids.csv").write_text("name,id\nO'Brien,7\nAcme,8\n")
    flow = """
    steps:
      - query_table: {sql: "SELECT id FROM t WHERE name = '{{ name }}'", tables: {t: ids.csv}}
        keep: id
    """
    assert run(flow, values={"name": "O'Brien"})["kept"] == {"id": "7"}
    with fails("NOT_FOUND", "it read 0 rows"):
        run(flow, values={"name": "x' OR id = '8"})


def test_values_stay_values_in_queries_and_selectors():
    values = {"n": "-5", "code": "007", "text": "a' >> nth=2"}
    sql = 'SELECT 1-{{ n }}, {{ code }}, "{{ text }}", {{ text }} -- it\'s {{ text }}'
    assert (
        placeholders.filled_sql(sql, values)
        == "SELECT 1- -5, '007', \"a' >> nth=2\", 'a'' >> nth=2' -- it's "
    )
    assert placeholders.filled_selector("row:{{ text }} >> cell", values) == r"row:a' \>> nth=2 >> cell"


def test_rows_with_one_key_are_one_record_in_the_steps_and_in_the_ledger(run, workspace):
    (workspace / "rows.csv").write_text(ORDERS)
    assert run(LINES, data="rows.csv", limit=1)["saved"] == 1
    data = run(LINES, data="rows.csv", results="results.csv")
    assert (data["saved"], data["skipped"]) == (1, 1)
    assert (workspace / "log").read_text() == "Acme: 1=2 Lamp 2=12 Bulb;北京: 1=1 Desk;"
    with open(workspace / "results.csv", encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["saved"] * 3

    header, first, other, second = ORDERS.splitlines()
    (workspace / "rows.csv").write_text("\n".join([header, other, second, first]))
    assert run(LINES, data="rows.csv")["skipped"] == 2
    (workspace / "rows.csv").write_text(ORDERS + "A1,,Shade,1,z\n")
    with fails("CONFLICT", "row 1"):  # or the order with its new line would go in a second time
        run(LINES, data="rows.csv")


def test_a_record_that_stops_at_a_later_line_is_unknown_as_a_whole(run, workspace):
    (workspace / "rows.csv").write_text(ORDERS)
    (workspace / "Bulb").write_text("taken")
    flow = 'steps: [for_each_line: [write_file: {path: "{{ item }}", content: x}]]'
    with fails("CONFLICT", "line 1, write_file, for the record's line 2") as caught:
        run(flow, data="rows.csv", key="Order")
    assert (caught.value.details["unknown"], caught.value.details["saved"]) == (True, 0)
    with fails("NOT_VERIFIED", "row 1"):
        run(flow, data="rows.csv", key="Order")


def test_records_are_refused_without_a_key_or_with_two_headers(run, workspace):
    (workspace / "rows.csv").write_text(ORDERS.replace("A1,,", "A1,Other,"))
    with fails("INVALID_ARGS", "line 5: `for_each_line` needs a `key`"):
        run(LINES.replace("key: order", ""), data="rows.csv")
    with fails("INVALID_ARGS", "disagree on Customer"):
        run(LINES, data="rows.csv")
    assert not (workspace / "log").exists()


def test_a_dry_run_shows_the_mapping_and_the_first_record(command, workspace):
    (workspace / "rows.csv").write_text(ORDERS)
    (workspace / "f.yaml").write_text("""
    steps:
      - ui_set_value: {window: W, target: "textbox:Client", value: "{{ customer }}"}
      - {ui_get: {window: W, target: "textbox:Id"}, keep: id}
      - {skip: "{{ id }} is taken", if: {window: W, text: "{{ order }} exists"}}
      - for_each_line:
          - ui_set_value: {window: W, target: "row >> nth={{ line_number }} >> cell", value: "{{ item }}"}
    """)
    words = ("flow", "run", "f.yaml", "--data", "rows.csv", "--key", "order", "--dry-run")
    data = command(*words, "--json").data
    assert data["missing"] == 2
    assert data["mapping"] == {
        "Order": "if",
        "Customer": "textbox:Client",
        "Item": "row >> nth={{ line_number }} >> cell",
    }
    _, _, skip, *lines = data["calls"]
    assert (skip["args"], skip["if"]) == (
        {"reason": "{{ id }} is taken"},
        [{"window": "W", "text": "A1 exists"}],
    )
    assert [(each["for_line"], each["args"]["target"], each["args"]["value"]) for each in lines] == [
        (1, "row >> nth=1 >> cell", "Lamp"),
        (2, "row >> nth=2 >> cell", "Bulb"),
    ]
    assert "Customer -> textbox:Client" in command(*words).stdout


READ = "read_file: {path: a}"


@pytest.mark.parametrize(
    ("steps", "saying"),
    [
        (f"{{{READ}, if: x == 1}}", "step 2 (read_file), `if` takes no expression"),
        (f"{{{READ}, if: {{gone: true}}}}", "`if` needs a `window`"),
        (f"{{{READ}, if: {{txt: a}}}}", "'txt' is not known"),
        ("{if: {text: a}}", "step 2 (if), a step names one tool"),
        ("{if: {text: a}, then: []}", "`then` has no steps"),
        (f"{{else: [{READ}], {READ}}}", "`else` has no `if`"),
        ("{if: {text: a}, then: [read_file: {pth: a}]}", "step 3 (read_file), 'pth' is not known"),
        (f"for_each_line: [for_each_line: [{READ}]]", "step 3 (for_each_line), `for_each_line` cannot stand"),
        ("{ui_click: {target: button}, keep: x}", "nothing to keep"),
        (f"{{{READ}, keep: '{{{{ a }}}}{{{{ b }}}}'}}", "`keep` takes a name"),
        ("ui_click: {target: 'row >> nth=x'}", "no part of a selector"),
        ("read_file: {path: '{{ line_number }}'}", "step 2 (read_file), {{ line_number }} has no value"),
        ("{read_file: {path: '{{ x }}'}, keep: x}", "{{ x }} may not have been kept yet"),
        (f"{{{READ}, keep: x, if: {{text: a}}}}, skip: '{{{{ x }}}}'", "step 3 (skip), {{ x }} may not have"),
        (f"for_each_line: [{{{READ}, keep: x}}], skip: '{{{{ x }}}}'", "{{ x }} may not have been kept"),
    ],
)
def test_a_mistake_names_its_step_and_its_cause(run, workspace, steps, saying):
    with fails("INVALID_ARGS", saying):
        run(f"steps: [write_file: {{path: ran, content: x}}, {steps}]")
    assert not (workspace / "ran").exists()


def test_steps_branch_on_what_the_window_shows_and_a_skipped_row_is_not_saved(run, form, table, workspace):
    app = form()
    table("Acme", "Old Mill", "North")
    flow = """
    steps:
      - ui_set_value: {window: WINDOW, target: "textbox:Customer", value: "{{ customer }}"}
      - skip: "{{ customer }} has closed"
        if: {window: WINDOW, target: "textbox:Customer", text: Old, timeout_ms: 0}
      - if: {window: WINDOW, text: North, timeout_ms: 0}
        then:
          - {ui_get: {window: WINDOW, target: "textbox >> nth=1"}, keep: name}
          - ui_set_value: {window: WINDOW, target: "textbox:Product name", value: "Sledge for {{ name }}"}
        else:
          - ui_set_value: {window: WINDOW, target: "textbox:Product name", value: "{{ product_name }}"}
      - ui_click: {window: WINDOW, target: "button:Save"}
        expect: {text: Saved record}
    """.replace("WINDOW", app.title)
    data = run(flow, data="rows.csv", results="results.csv")
    assert app.rows == [
        {"customer": "Acme", "product": "Lamp"},
        {"customer": "North", "product": "Sledge for North"},
    ]
    assert (data["saved"], data["skipped_by_flow"]) == (2, 1)
    assert "Old Mill,Lamp,skipped,Old Mill has closed" in (workspace / "results.csv").read_text()
    assert run(flow.replace("text: Old", "text: Gone"), data="rows.csv")["saved"] == 1


@pytest.mark.full
def test_a_frozen_program_does_not_count_as_showing_nothing(run, form, workspace):
    app = form()
    condition = json.dumps({"window": app.title, "text": "Duplicate"})
    app.program.process.send_signal(signal.SIGSTOP)
    with fails("TIMEOUT"):
        run(f"steps: [{{skip: x, if: {condition}}}, write_file: {{path: ran, content: x}}]")
    assert not (workspace / "ran").exists()
