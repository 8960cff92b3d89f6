"""Flow files: reading, running and saving them."""

import datetime
import json

import openpyxl
import pytest

import deskhand
from deskhand.automation.flow.writer import flow_text
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.desktop import ROOT
from fixtures.errors import fails

HOSTILE = '007  it\'s "$(touch pwned)" `touch pwned`; touch pwned\n* {{ other }} \\'
ENTER = """
steps:
  - ui_set_value: {window: "{{ window }}", target: "textbox:Client", value: "{{ customer }}"}
    fallbacks: ["textbox:Customer"]
  - ui_click: {window: "{{ window }}", target: "button:Save"}
    expect: {text: Saved record}
"""


def test_text_stays_text_and_numbers_are_numbers_where_a_tool_needs_them(run, workspace):
    run(
        """
        defaults: {first line: 2}
        steps:
          - write_file: {path: 007, content: no}
          - write_file: {path: 007, content: ' 1.10 {{ Some_Name }} {{ "{{" }} x }}', mode: append}
          - read_file: {path: 007, start_line: "{{ first_line }}"}
        """,
        values={"some name": HOSTILE},
    )
    assert (workspace / "007").read_text() == f"no 1.10 {HOSTILE} {{{{ x }}}}"


@pytest.mark.parametrize("word", ["a{{ v }}b", "'a{{ v }}b'", '"a{{ v }}b"'])
def test_a_value_in_a_command_stays_text(run, workspace, word):
    command = json.dumps(f"printf %s {word} > {{{{ name }}}}.txt")
    run(f"steps:\n- execute_command: {{command: {command}}}", values={"v": HOSTILE, "name": "x y"})
    assert (workspace / "x y.txt").read_text() == f"a{HOSTILE}b"
    assert not (workspace / "pwned").exists()


@pytest.mark.parametrize(
    "command",
    [
        "{{ v }} x",
        "eval echo {{ v }}",
        "bash -c 'echo {{ v }}'",
        "python3 -c \"print('{{ v }}')\"",
        "cat <<END\n{{ v }}\nEND",
        "echo $(( {{ v }} + 1 ))",
        "echo `echo {{ v }}`",
        "[[ {{ v }} -gt 1 ]]",
        "echo x # {{ v }}",
        "echo {{ v }} | sh -s",
        "echo {{ v }} | python3",
        "printf -v {{ v }} x",
        "mapfile -C {{ v }} < lines",
        "awk '{print \"{{ v }}\"}'",
    ],
)
def test_a_value_is_not_put_where_it_would_be_code(run, command):
    with fails("INVALID_ARGS", "line 2: in step 1 (execute_command), {{ v }} stands where"):
        run(f"steps:\n- execute_command: {{command: {json.dumps(command)}}}", values={"v": "1"})


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        ("- write_fil: {path: a}", "did you mean write_file"),
        ("- write_file: {path: a}", "'content' is a required"),
        ("- write_file: {path: a, content: b, colour: red}", "'colour' is not known"),
        ("- write_file: {path: a, content: b, mode: sideways}", "sideways"),
        ("- write_file: {path: a, content: {{ x }}}", "needs quotes"),
        ("- write_file: {path: a, content: '{{ x'}", "not closed"),
        ("- write_file: {path: a, content: '{{ x }}'}", "--set x="),
        ("- write_file: {path: a, path: b}", "twice"),
        ("- read_file: {path: a, start_line: first}", "start_line"),
        ("- ui_click: {target: Save}", "neither a ref nor a selector"),
        ("- ui_click: {target: '@k3f9'}", "does not outlast"),
        ("- {ui_click: {target: button}, expect: {txt: Saved}}", "'txt' is not known"),
        ("- {read_file: {path: a}, window: b}", "one tool"),
        ("- just words", "pairs"),
        ("- read_file: path: a", "mapping values"),
        (r'- read_file: {path: "C:\Users"}', "escape"),
        (r'- read_file: {path: "\U99999999"}', "names no character"),
        ("- read_file: {path: a\x1b}", "control character"),
        ("- read_file: {path: a\n- read_file: {path: b}", "not closed"),
        ("\t- read_file: {path: a}", r"'\t'"),
        pytest.param("- read_file: {path: '{{%s'}" % (" " * 9000), "not closed", id="endless spaces"),
        ("\u00a0\u00a0expect: text: a", "not a plain one"),
        ("version: 3", "versions 1 and 2, not 3"),
    ],
)
def test_a_mistake_is_reported_with_its_line_before_any_step(run, workspace, line, saying):
    with fails("INVALID_ARGS", saying) as caught:
        run(f"steps:\n- write_file: {{path: ran, content: x}}\n{line}\n")
    assert caught.value.message.startswith("flow.yaml, line 3: ")
    assert not (workspace / "ran").exists()


def test_a_value_is_never_taken_for_an_option(run, table, workspace):
    (workspace / "kept").write_text("x")
    flow = "steps: [write_file: {path: log, content: x, mode: append}, execute_command: {command: '%s'}]"
    table("--size=0")
    with fails("INVALID_ARGS", "would take it for an option") as caught:
        run(flow % "truncate {{ customer }} kept", data="rows.csv")
    assert not caught.value.details["unknown"]
    assert not (workspace / "log").exists()

    run(flow % "touch -- {{ customer }}; echo {{ customer }} >> log", data="rows.csv")
    run(flow % "seq {{ first }} -1 >> log", values={"first": "-1"})
    assert (workspace / "--size=0").exists()
    assert [(workspace / name).read_text() for name in ("kept", "log")] == ["x", "x--size=0\nx-1\n"]


def test_braces_in_a_recorded_value_stay_text(run, workspace):
    steps = [{"write_file": {"path": "a", "content": "{{ note }}"}}]
    run(flow_text({"description": "a {{", "defaults": {"note": "{{ x }} {{"}}, steps, {}))
    assert (workspace / "a").read_text() == "{{ x }} {{"


def test_a_row_that_stops_at_a_repeated_step_is_not_taken_for_untouched(run, table):
    table("Acme")
    with fails("CONFLICT") as caught:
        run('steps: [&new {write_file: {path: "{{ customer }}", content: x}}, *new]', data="rows.csv")
    assert caught.value.details["unknown"]


def test_a_table_is_read_as_fill_form_reads_it(run, workspace):
    book = openpyxl.Workbook()
    book.active.append(["Kunde", "Datum"])
    book.active.append(["Müller", datetime.date(2024, 1, 31)])
    book.save(workspace / "rows.xlsx")
    (workspace / "rows.csv").write_bytes("Kunde,Datum\n北京,一月\n".encode("gbk"))
    flow = 'steps: [write_file: {path: log, content: "{{ kunde }} {{ datum }};", mode: append}]'
    run(flow, data="rows.xlsx", date_format="DD.MM.YYYY")
    run(flow, data="rows.csv", encoding="gbk")
    assert (workspace / "log").read_text() == "Müller 31.01.2024;北京 一月;"


def test_a_flow_that_runs_itself_is_stopped(run):
    with fails("LIMIT", "nested"):
        run("steps: [run_flow: {flow: flow.yaml}]")


def test_a_failing_command_stops_the_flow_unless_expected(run, workspace):
    flow = "steps:\n- execute_command: {command: exit 3}\n%s- write_file: {path: ran, content: x}"
    with fails("FAILED", "line 2, execute_command: it exited with 3"):
        run(flow % "")
    assert not (workspace / "ran").exists()
    run(flow % "  expect: {exit_code: 3}\n")
    assert (workspace / "ran").exists()


@pytest.mark.full
def test_a_table_is_done_once_and_the_run_can_be_undone(cli, table, workspace, tmp_path):
    flow = tmp_path / "outside.yaml"
    flow.write_text('steps: [write_file: {path: "{{ to }}", content: "{{ customer }};", mode: append}]')
    words = ("flow", "run", flow, "--data", "rows.csv", "--set", "to=log.txt", "--json")
    table("Acme", "北京")
    assert cli(*words, "--dry-run").data["calls"][0]["args"]["content"] == "Acme;"
    assert cli(*words).data["saved"] == 2
    table("Acme", "North", "北京")
    assert cli(*words).data["skipped"] == 2
    assert (workspace / "log.txt").read_text() == "Acme;北京;North;"
    cli("undo")
    assert (workspace / "log.txt").read_text() == "Acme;北京;"


def test_rows_that_were_done_are_not_done_again(run, table, workspace):
    flow = 'steps: [write_file: {path: log, content: "{{ customer }};", mode: append}]'
    table("Acme", "北京")
    run(flow, data="rows.csv", limit=1)
    assert run(flow, data="rows.csv")["skipped"] == 1
    assert (workspace / "log").read_text() == "Acme;北京;"


def test_one_approval_covers_the_steps_but_lifts_no_deny(workspace, home):
    (workspace / "f.yaml").write_text(
        "steps: [write_file: {path: a, content: x}, write_file: {path: b.pem, content: x}]"
    )
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\nsuffix = ".pem"\n')
    questions = []
    with (
        deskhand.Toolbox(workspace, mode="ask", approve=lambda q: questions.append(q) or True) as box,
        fails("DENIED"),
    ):
        box.invoke("run_flow", {"flow": "f.yaml"})
    assert ["b.pem" in question.preview for question in questions] == [True]
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "f.yaml"]


@pytest.mark.full
def test_a_secret_is_kept_out_of_the_record(cli, workspace, home):
    (workspace / "f.yaml").write_text('secrets: [pin]\nsteps: [write_file: {path: a, content: "{{ pin }}"}]')
    assert "opensesame" not in cli("flow", "run", "f.yaml", "--set", "pin=opensesame", "--dry-run").stdout
    assert cli("flow", "run", "f.yaml", "--set", "pin=opensesame").status == 0
    assert (workspace / "a").read_text() == "opensesame"
    assert not any(b"opensesame" in path.read_bytes() for path in home.glob("state.db*"))


@pytest.mark.full
def test_rows_go_into_a_form_by_a_fallback_and_stop_at_its_error(run, box, form, table):
    app = form("--refuse", "Nobody")
    table("Acme", "Nobody", "North")
    with fails("FAILED", "Nobody is not a known customer") as caught:
        run(ENTER, data="rows.csv", values={"window": app.title})
    assert 'used "textbox:Customer"' in caught.value.details["notes"][-1]

    box.invoke("ui_click", {"target": "button:OK"})
    table("Acme", "Somebody", "North")
    assert run(ENTER, data="rows.csv", values={"window": app.title})["saved"] == 2
    assert app.customers == ["Acme", "Somebody", "North"]


def test_an_unmet_expectation_leaves_its_row_unknown(run, form, table):
    app = form("--evidence", "none")
    table("Acme", "North")
    flow = ENTER.replace("Client", "Customer").replace("record}", "record, timeout_ms: 200}")
    for code in ("TIMEOUT", "NOT_VERIFIED"):
        with fails(code, "row 1"):
            run(flow, data="rows.csv", values={"window": app.title})
    assert app.customers == ["Acme"]


@pytest.mark.parametrize("click_names_its_window", [True, False])
def test_a_row_is_not_entered_again_after_a_dialog_that_admits_its_save(
    run, form, table, click_names_its_window
):
    flow = ENTER.replace("Client", "Customer")
    if not click_names_its_window:
        flow = flow.replace('ui_click: {window: "{{ window }}", ', "ui_click: {")
    app = form("--warns", "Stored, but the mail was not sent")
    table("Acme")
    for _ in range(2):
        with fails("NOT_VERIFIED", "row 1"):
            run(flow, data="rows.csv", values={"window": app.title})
    assert app.customers == ["Acme"]


def test_a_refusal_that_holds_the_expected_word_does_not_meet_it(run, form, table):
    app = form("--refuse", "Nobody", "--objects", "Not saved: {}")
    table("Nobody")
    with fails("FAILED", "Not saved"):
        run(ENTER.replace("Saved record", "Saved"), data="rows.csv", values={"window": app.title})


@pytest.mark.full
@pytest.mark.parametrize(
    ("first", "expect"),
    [
        ("- {ui_click: {window: '{{ window }}', target: 'button:New'}, expect: {target: 'button:Save'}}", ""),
        ("", "expect: {changed: true}"),
    ],
)
def test_an_expectation_that_says_nothing_of_the_save_leaves_a_row_unverified(
    run, form, table, first, expect
):
    app = form("--refuse", "Nobody", "--objects", "Virhe: {} on estetty")
    table("Nobody")
    flow = ENTER.replace("steps:", f"steps:\n  {first}").replace("expect: {text: Saved record}", expect)
    data = run(flow, data="rows.csv", values={"window": app.title})
    assert ([row["status"] for row in data["rows"]], app.customers) == (["unverified"], [])


@pytest.mark.full
def test_a_program_that_ends_in_a_row_is_named_and_the_row_is_left_to_decide(cli, form, table, workspace):
    app = form("--crash", "North")
    table("Acme", "North", "South")
    (workspace / "f.yaml").write_text(ENTER.replace("record}", "record, timeout_ms: 2000}"))
    words = ("flow", "run", "f.yaml", "--data", "rows.csv", "--set", f"window={app.title}")
    said = cli(*words).stderr
    assert "the program form-gtk3 has ended (1 saved" in said
    assert '--unknown "skip"' in said
    app = form(title=app.title)
    assert "no step uses these columns: product_name" in cli(*words, "--unknown", "skip").stdout
    assert app.customers == ["Acme", "North", "South"]


def test_a_saved_run_replays_after_a_restart_without_its_looks_and_failures(box, cli, form, workspace, home):
    app = form()
    (ref,) = [
        match["ref"]
        for match in box.invoke("ui_find", {"window": app.title, "role": "textbox", "name": "Customer"})[
            "matches"
        ]
    ]
    box.invoke("ui_set_value", {"target": ref, "value": "007 {{ x }}"})
    with fails("NOT_FOUND") as caught:
        box.invoke("move_path", {"source": "absent", "destination": "b"})
    box.invoke("execute_command", {"command": "ls"})
    box.invoke("ui_click", {"window": app.title, "target": "button:Save"})

    assert cli("flow", "save", caught.value.run, "enter", "--json").data["steps"] == 2
    assert cli("flow", "save", caught.value.run, "enter", "--json").error["code"] == "CONFLICT"
    app.program.end()
    app = form(title=app.title, fields="product,customer")
    assert box.invoke("list_flows", {})["flows"] == [{"name": "enter", "description": "", "parameters": []}]
    box.invoke("run_flow", {"flow": "enter"})
    assert app.customers == ["007 {{ x }}"] * 2


@pytest.mark.full
def test_the_example_flow_enters_the_example_table(box, launch, workspace, tmp_path):
    example = ROOT / "examples/orders"
    for name in ("orders.csv", "enter-order.yaml"):
        (workspace / name).write_bytes((example / name).read_bytes())
    launch(str(example / "orders_app.py"), tmp_path / "saved.csv", title="^Orders$")
    box.invoke("run_flow", {"flow": "enter-order.yaml", "data": "orders.csv", "limit": 12})
    assert (tmp_path / "saved.csv").read_text().splitlines() == (
        workspace / "orders.csv"
    ).read_text().splitlines()[:13]


def test_a_hint_names_a_flag_on_the_command_line_and_an_argument_in_a_call(command, workspace):
    (workspace / "f.yaml").write_text("steps:\n  - write_file: {path: '{{ name }}.txt', content: x}\n")
    (workspace / "old.csv").write_text("name\nada\nbob\n")
    (workspace / "new.csv").write_text("name\nbob\ncyd\n")
    assert command("flow", "run", "f.yaml", "--data", "old.csv").status == 0

    hint = command("flow", "run", "f.yaml", "--data", "new.csv", "--json").error["hint"]
    assert hint.startswith('pass --repeats "skip" if these are the same records, or --repeats "enter" if')
    hint = command("call", "run_flow", json.dumps({"flow": "f.yaml", "data": "new.csv"})).error["hint"]
    assert hint.startswith('pass repeats="skip" if these are the same records, or repeats="enter" if')


def test_the_hint_for_a_row_of_totals_names_a_flag_or_an_argument(command, workspace):
    (workspace / "f.yaml").write_text("steps:\n  - write_file: {path: '{{ name }}.txt', content: x}\n")
    (workspace / "sums.csv").write_text("name,amount\nada,1\nTotal,1\n")
    expected = 'pass {0}"skip" to leave out row 2 (Total), or {0}"enter" to enter every row as it is'

    hint = command("flow", "run", "f.yaml", "--data", "sums.csv", "--json").error["hint"]
    assert hint == expected.format("--non-records ")
    hint = command("call", "run_flow", json.dumps({"flow": "f.yaml", "data": "sums.csv"})).error["hint"]
    assert hint == expected.format("non_records=")


@pytest.mark.full
def test_a_tables_entry_is_saved_for_any_table_and_its_replay_counts_the_rows(form, command, workspace):
    app = form(fields="customer,country")
    (workspace / "July.csv").write_text("customer,country\nAcme,FR\nNorth,France\n")
    (workspace / "August.csv").write_text("customer,country\nEast,FR\nWest,Germany\nSouth,FR\n")
    args = app.args(data="July.csv", results="July results.csv")
    with open_gate(workspace) as gate, Run(gate, "page", approve=lambda _question: True) as run:
        with fails("NOT_VERIFIED", "choose “Enter something else for a cell”"):
            run.invoke("fill_form", args)
        run.invoke("fill_form", args | {"values": {"country": {"FR": "France"}}, "limit": 2})

    assert command("flow", "save", run.id, "sales", "--any-table").status == 0
    assert command("flow", "run", "sales", "--set", "table=August", "--yes").stdout.startswith("Saved 3 rows")
    assert app.customers == ["Acme", "North", "East", "West", "South"]
    assert "Acme" in (workspace / "July results.csv").read_text("utf-8")
    assert "East" in (workspace / "August results.csv").read_text("utf-8")
