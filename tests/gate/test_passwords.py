"""Passwords and credentials are in no file of deskhand's home, and ordinary data stays readable."""

import json
import sys

import pytest

from deskhand import DeskhandError, Toolbox
from deskhand.bootstrap import open_gate
from deskhand.gate.policy.approval import Answer
from deskhand.gate.run import Run
from deskhand.redaction.keys import MASK, Masker
from deskhand.redaction.passwords import Passwords, hide_credentials
from fixtures.errors import fails
from fixtures.homes import files_holding
from fixtures.scripted_model import call
from tests.gate.policy.test_approval import Person
from tests.web.conftest import site as site

TOKEN = "Zq7-plain.Value"


@pytest.mark.parametrize(
    "text",
    [
        "curl -H 'Authorization: Bearer VALUE' x",
        'curl -sS --header "authorization: VALUE" x',
        "curl -HX-Api-Key:VALUE x",
        "wget --header='Proxy-Authorization: Basic VALUE' x",
        "curl -H 'Cookie: sid=VALUE; other=VALUE' x",
        "curl -b sid=VALUE",
        "curl -su ann:VALUE x",
        "git clone https://ann:VALUE@host.example/a.git",
        "postgres://:VALUE@[::1]/db",
        "https://host.example/?a=1&access_token=VALUE&b=2",
        """get(url, headers={"Authorization": "token VALUE"})""",
        "> Authorization: Bearer VALUE\n< Set-Cookie: sid=VALUE; Path=/",
        "http GET x Authorization:'Bearer VALUE'",
        '> Authorization: Digest username="ann", response="VALUE"',
        "mysql -uroot -pVALUE shop; sshpass -p VALUE ssh host",
        "PGPASSWORD=VALUE psql; mysql --password=VALUE",
    ],
)
def test_a_credential_is_known_by_its_place(text):
    assert hide_credentials(text.replace("VALUE", TOKEN)) == text.replace("VALUE", MASK)
    assert hide_credentials(text.replace("VALUE", "$TOKEN")) == text.replace("VALUE", "$TOKEN")


@pytest.mark.parametrize(
    "text",
    [
        "sk-2024-blue-large-cotton-shirt sk-100-Garden-Chair-Green-XL",
        "Authorization: Basic training is pending",
        "Authorization: PO-2024-001234",
        "Cookie: chocolate chip",
        "https://host.example:8080/users/@ann?page_token=2",
        "mysql -h db -P3306 -p shop; docker run --name mysql -p3306:3306 x",
        "connect(password=password)",
        "customer_reference,Invoice Number,warehouse-location",
    ],
)
def test_ordinary_data_is_not_masked(text, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "warehouse-location")
    monkeypatch.setenv("REPORT_KEY", "customer_reference")
    monkeypatch.setenv("KEY_COLUMN", "Invoice Number")
    assert hide_credentials(Masker().text(text)) == text


@pytest.mark.parametrize(
    ("tool", "argument"), [("ui_set_value", "text"), ("ui_set", "value"), ("ui_typ", "text")]
)
def test_text_for_a_field_is_not_recorded_when_the_call_is_misspelt(box, home, tool, argument):
    with fails("INVALID_ARGS", tool):
        box.invoke(tool, {"target": "textbox:Code", argument: TOKEN})
    assert not files_holding(home, TOKEN)
    assert files_holding(home, "textbox:Code")


def test_a_short_password_is_hidden_only_where_it_stands_alone():
    passwords = Passwords()
    passwords.add(["admin", "key", *(f"filler-{n}" for n in range(100))])
    assert passwords.text("admin is an administrator, key") == f"{MASK} is an administrator, {MASK}"


def test_a_command_is_asked_about_and_recorded_without_its_header(workspace, home):
    person = Person(Answer("always"))
    command = f"echo -H 'Authorization: Bearer {TOKEN}' | wc -c > size; echo https://a:';touch;z'@b"
    with Toolbox(workspace, "ask") as box, fails("DENIED") as caught:
        box.invoke("execute_command", {"command": command, "network": True})
    with Toolbox(workspace, "ask", person) as box:
        box.invoke("execute_command", {"command": command})
        assert files_holding(home, TOKEN) == []
    assert TOKEN not in f"{caught.value} {person.questions}"
    assert ";touch;z" in person.questions[0].preview


def test_a_model_can_use_a_token_twice_and_no_file_holds_it(run, serve, seen, site, home):
    url = site.serve("/", f"you sent {TOKEN}", Set_Cookie="sid=from-the-server")
    request = call(
        "http_request", url=url, headers={"Authorization": f"Bearer {TOKEN}", "Cookie": "a=long-cookie"}
    )
    with_password = call("fetch_page", url=url.replace("://", "://ann:pass%21word@") + "missing")
    site.serve("/missing", status=404)
    server = serve(request, call("http_request", url=url, method="DELETE"), with_password, f"It was {TOKEN}.")
    person = Person(True)
    run(server, f"Call {url} with the token {TOKEN}", mode="auto", approve=person)
    assert site.seen[0].headers["Authorization"] == f"Bearer {TOKEN}"
    assert TOKEN in json.dumps(server.requests[-1]["messages"][2])
    for secret in (TOKEN, "long-cookie", "pass%21word", "pass!word"):
        assert files_holding(home, secret) == []
        assert secret not in f"{person.questions} {[it for it in seen if it.type == 'call_started']}"


def test_what_an_mcp_server_was_given_is_in_no_error(workspace, home):
    script = "import sys; sys.exit(' '.join(sys.argv[1:]))"
    args = ["-c", script, "--header", "Authorization: Bearer abc-123-x", "postgres://ann:s3cr3t@db/x"]
    (home / "mcp.json").write_text(
        json.dumps({"mcpServers": {"db": {"command": sys.executable, "args": args}}})
    )
    with Toolbox(workspace) as box, pytest.raises(DeskhandError) as caught:
        box.invoke("db__query", {})
    assert caught.value.details["output"].count(MASK) == 2
    assert files_holding(home, "abc-123-x") == files_holding(home, "s3cr3t") == ["mcp.json"]


def test_a_password_is_erased_from_every_page_that_held_it(workspace, home):
    (home / "chat-history").write_text("+log in with tr0ub4dor\n")
    with open_gate(workspace) as gate:
        started = Run(gate, "chat", "log in with tr0ub4dor")
        for number in range(300):
            text = "x" * (number * 37 % 5000) + " tr0ub4dor" * (number % 3)
            made = gate.audit.start_call(started.id, number, None, "ui_clipboard_set", {"text": text})
            gate.audit.end_call(made, None, "auto mode", DeskhandError("FAILED", text[-50:]))
        gate.redact(started.id, ["tr0ub4dor"])
        assert files_holding(home, "tr0ub4dor") == []
        assert gate.audit.run(started.id).task == f"log in with {MASK}"


@pytest.mark.full
def test_a_saved_flow_asks_for_the_header_that_the_record_lacks(cli, site, home):
    url = site.serve("/", "ok")
    done = cli("call", "http_request", {"url": url, "headers": {"Authorization": f"Bearer {TOKEN}"}}, "--yes")
    assert cli("flow", "save", done.lines[-1]["run"], "api").status == 0
    assert cli("flow", "run", "api", "--set", f"secret1=Bearer {TOKEN}", "--yes").status == 0
    assert site.seen[1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert files_holding(home, TOKEN) == []
