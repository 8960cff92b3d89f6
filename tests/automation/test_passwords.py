"""What goes into a password field, by any way in, is in no file of deskhand's home."""

import pytest

from deskhand import DeskhandError, Toolbox
from deskhand.bootstrap import open_gate
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.homes import files_holding
from fixtures.scripted_model import call
from tests.gate.policy.test_approval import Person

PASSWORD = "tr0ub4dor"
TOOLKITS = ["gtk3", pytest.param("gtk4", marks=pytest.mark.full), pytest.param("qt", marks=pytest.mark.full)]


def recorded(workspace, run_id):
    with open_gate(workspace) as gate:
        return [it.args.get("value") for it in gate.audit.calls(run_id) if it.tool == "ui_set_value"]


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_every_way_to_type_a_password(form, box, home, workspace, toolkit):
    app = form(fields="customer,pin", toolkit=toolkit)
    field, keys = {"window": app.title, "target": "textbox:PIN"}, {"window": app.title, "foreground": True}
    box.invoke("ui_set_value", field | {"target": "textbox:Customer", "value": "Acme"})
    box.invoke("ui_set_value", field | {"value": "first-1"})
    box.invoke("ui_type", field | {"text": "second-2"})
    box.invoke("ui_click", field | keys)
    box.invoke("ui_press", keys | {"keys": "End t h i r d"})
    box.invoke("ui_type", keys | {"text": "fourth-4"})
    box.invoke("ui_clipboard_set", {"text": "fifth-5"})
    box.invoke("ui_press", keys | {"keys": "ctrl+v"})
    box.invoke("ui_click", field | {"target": "button:Save"})
    assert app.rows == [{"customer": "Acme", "pin": "first-1second-2thirdfourth-4fifth-5"}]
    for secret in ("first-1", "second-2", "t h i r d", "fourth-4", "fifth-5"):
        assert files_holding(home, secret) == []
    assert recorded(workspace, box.run) == ["Acme", "[secret]"]


def test_a_call_that_is_refused_or_fails_records_no_password(form, home, workspace):
    app = form(fields="customer,pin")
    field, person = {"window": app.title, "target": "textbox:PIN"}, Person(False)
    with Toolbox(workspace, "ask", person) as box:
        for args in ({"target": "textbox:Customer", "value": "Acme"}, {"value": "first-1"}):
            with fails("DENIED"):
                box.invoke("ui_set_value", field | args)
        with fails("INVALID_ARGS"):
            box.invoke("ui_set_value", field | {"value": "second-2", "windw": "x"})
    assert [it.args["value"] for it in person.questions] == ["Acme", "[secret]"]
    assert recorded(workspace, box.run) == ["Acme", "[secret]", "[secret]"]
    assert files_holding(home, "first-1") == files_holding(home, "second-2") == []


def test_the_agents_task_and_replies_lose_the_password(form, run, serve, home, cli, workspace):
    app = form(fields="customer,pin")
    field = {"window": app.title, "target": "textbox:PIN"}
    server = serve(
        call("ui_set_value", **field, value="wrong-try", windw="x"),
        call("ui_set_value", **field, value=PASSWORD),
        call("ui_click", window=app.title, target="button:Save"),
        f"I entered {PASSWORD}.",
    )
    done = run(server, f"Save a record with the code {PASSWORD}", mode="auto")
    assert app.rows[0]["pin"] == PASSWORD
    assert cli("flow", "save", done.run, "login").status == 0
    assert files_holding(home, PASSWORD) == files_holding(home, "wrong-try") == []
    assert "{{ secret1 }}" in (home / "flows/login.yaml").read_text()


FLOW = """
steps:
  - ui_set_value: {window: "{{ window }}", target: "textbox:Customer", value: "{{ customer }}"}
  - ui_set_value: {window: "{{ window }}", target: "textbox:PIN", value: "{{ pin }}"}
  - ui_click: {window: "{{ window }}", target: "button:Save"}
"""


@pytest.mark.parametrize("toolkit", TOOLKITS)
@pytest.mark.parametrize("way", ["fill_form", "run_flow"])
def test_an_error_does_not_quote_a_password_column(form, table, box, home, workspace, way, toolkit):
    app = form("--refuse", "bad-", fields="customer,pin", toolkit=toolkit)
    table(["Acme", PASSWORD], ["North", "bad-word"], columns=("customer", "pin"))
    (workspace / "f.yaml").write_text(FLOW)
    args = (
        app.args()
        if way == "fill_form"
        else {"flow": "f.yaml", "data": "rows.csv", "values": {"window": app.title}}
    )
    with pytest.raises(DeskhandError) as caught:
        box.invoke(way, args)
    assert app.rows == [{"customer": "Acme", "pin": PASSWORD}]
    assert "[masked-key] is not a known" in caught.value.message
    box.invoke("ui_snapshot", {"window": "Error"})
    for secret in (PASSWORD, "bad-word"):
        assert secret not in str(caught.value.as_dict())
        assert files_holding(home, secret) == []


@pytest.mark.full
def test_a_password_at_a_terminals_prompt(launch, trusting_box, home, tmp_path):
    script = (
        'read -p "Name: " name; read -s -p "Password for $name: " word; echo "$name $word" > "$0"; sleep 60'
    )
    launch(
        "xterm",
        "-T",
        "Shell",
        "-fa",
        "Monospace",
        "-fs",
        "14",
        "-e",
        "bash",
        "-c",
        script,
        tmp_path / "got",
        title="Shell",
    )
    for text in ("Annabel\n", f"{PASSWORD}\n"):
        trusting_box.invoke("ui_type", {"window": "Shell", "text": text, "foreground": True})
    eventually(
        lambda: (tmp_path / "got").exists() and (tmp_path / "got").read_text() == f"Annabel {PASSWORD}\n"
    )
    assert files_holding(home, PASSWORD) == []
    assert files_holding(home, "Annabel") != []


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_a_password_that_its_field_cuts_short_is_refused(form, box, home, workspace, toolkit, monkeypatch):
    monkeypatch.setattr("deskhand.desktop.action_context.READ_BACK_SECONDS", 0.5)
    app, fits, too_long = form(fields="customer,pin", toolkit=toolkit), "é😀" + "x" * 57, PASSWORD * 7
    (workspace / "a.csv").write_text(f"Customer,PIN\nAcme,{too_long}\nBolt,{fits}\n", encoding="utf-8")
    box.invoke("fill_form", {"window": app.title, "data": "a.csv", "submit": "Save", "on_error": "skip"})
    assert app.rows == [{"customer": "Bolt", "pin": fits}]
    with fails("NOT_VERIFIED", "maximum length"):
        box.invoke("ui_set_value", {"window": app.title, "target": "textbox:PIN", "value": too_long})
    assert files_holding(home, PASSWORD) == []
