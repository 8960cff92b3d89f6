"""`deskhand audit` shows the totals of the steps inside a form or a flow, and no cell."""

import json
import signal
import subprocess
import sys

import pytest

from fixtures.desktop import eventually

FLOW = """
steps:
  - ui_set_value: {window: "{{ window }}", target: "textbox:Customer", value: "{{ customer }}"}
  - ui_set_value: {window: "{{ window }}", target: "textbox:PIN", value: "{{ pin }}"}
  - ui_click: {window: "{{ window }}", target: "button:{{ button }}"}
    expect: {text: Saved}
"""
ROWS = [["Acme", "first-word", "Save"], ["North", "second-word", "Save"]]


def totals(cli):
    """Returns the count of each step, by its name and its control."""
    calls = json.loads(cli("audit", "--json").stdout)["data"]["calls"]
    [job] = [call for call in calls if call["tool"] in ("fill_form", "run_flow")]
    steps = [call for call in calls if "count" in call["args"]]
    assert all(step["parent"] == job["id"] and step["args"]["program"] == "form-gtk3" for step in steps)
    return {(step["tool"], step["args"].get("control")): step["args"]["count"] for step in steps}


def test_a_form_job_shows_its_fields_buttons_and_dialogs(cli, form, table):
    app = form("--new", "--confirm", "--evidence", "clear,dialog")
    table("Acme", "North")
    done = cli("call", "fill_form", app.args(before=["New"], after=["Yes"]))
    assert app.customers == ["Acme", "North"]
    assert totals(cli) == {
        ("set_fields", None): 4,
        ("press_control", "New"): 2,
        ("press_control", "Save"): 2,
        ("press_control", "Yes"): 2,
        ("press_control", "(a notice's button)"): 2,
    }
    shown = cli("audit").stdout.replace(" ", "")
    assert 'press_control{"program":"form-gtk3","control":"Save","count":2}' in shown
    assert "Acme" not in shown
    assert "cannot be undone: desktop actions" in cli("history", json.loads(done.stdout)["run"]).stdout


@pytest.mark.parametrize("way", ["fill_form", "run_flow"])
def test_a_job_that_fails_shows_its_steps_and_no_cell(cli, form, table, workspace, way):
    app = form("--refuse", "North", "--evidence", "clear,saved", fields="customer,pin")
    table(*ROWS, ["Last", "third-word", "Save"], columns=("customer", "pin", "button"))
    (workspace / "flow.yaml").write_text(FLOW)
    args, control = app.args(ignore=["button"]), "Save"
    if way == "run_flow":
        args = {"flow": "flow.yaml", "data": "rows.csv", "values": {"window": app.title}}
        control = "button:{{ button }}"
    assert cli("call", way, args).status == 1
    assert app.customers == ["Acme"]
    assert totals(cli) == {("set_fields", None): 4, ("press_control", control): 2}
    shown = cli("audit").stdout
    assert not any(cell in shown for row in ROWS for cell in row[:2])


def test_an_interrupted_job_shows_its_steps(cli, form, table, workspace):
    app = form("--delay", "100")
    table(*(f"Firm {number}" for number in range(1000)))
    # A shell's background job inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", sys.executable, "-m", "deskhand", "call", "fill_form"]
    with subprocess.Popen(
        [*command, json.dumps(app.args())], cwd=workspace, stdout=subprocess.DEVNULL
    ) as job:
        try:
            eventually(lambda: app.rows, "a first row")
        finally:
            job.send_signal(signal.SIGINT)
    assert job.returncode == 130
    counts = totals(cli)
    assert counts["press_control", "Save"] == len(app.rows)
    assert counts["set_fields", None] in (2 * len(app.rows), 2 * len(app.rows) + 2)
