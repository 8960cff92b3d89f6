"""`deskhand mcp`: list, doctor and add."""

import sys

import pytest

from deskhand.mcp.client import config
from deskhand.mcp.client.doctor import FITS, LISTS, MATCHES, STARTS, diagnose_servers
from fixtures.errors import fails
from tests.mcp.conftest import mock

DYING = {"command": sys.executable, "args": ["-c", "exit('no such database \\x1b[2J')"]}


def test_the_doctor_names_the_step_that_failed(configure, workspace):
    cases = {
        "good": (mock("chatty"), None, ""),
        "modern": (mock("modern"), None, ""),
        "missing": ({"command": "no-such-program"}, STARTS, "no-such-program"),
        "dying": (DYING, STARTS, "status 1"),
        "unset": (mock("${NO_SUCH_VARIABLE}"), STARTS, "NO_SUCH_VARIABLE"),
        "mute": (mock("mute", timeout=1), LISTS, "within 1 s"),
        "toolless": (mock("no-tools"), LISTS, "Method not found"),
        "wrong-ids": (mock("wrong-ids", timeout=3), MATCHES, "id 1001"),
        "one-answer": (mock("one-answer"), MATCHES, "another request"),
        "mistyped": (mock("mistyped"), FITS, "inputSchema.type"),
        "bad-schema": (mock("bad-schema"), FITS, "echo: a $ref leads nowhere"),
    }
    configure(**{name: case[0] for name, case in cases.items()})
    reports = diagnose_servers(None, workspace)
    assert {report.name: report.failed for report in reports} == {
        name: case[1] for name, case in cases.items()
    }
    for report in reports:
        assert cases[report.name][2] in report.reason


def test_the_doctor_shows_the_steps_and_the_servers_last_words(configure, cli):
    configure(dying=DYING, good="")
    done = cli("mcp", "doctor")
    assert done.status == 1
    assert "1. the process starts: FAILED: it exited with status 1" in done.stdout
    assert "| no such database \\x1b[2J" in done.stdout
    assert "4. arguments fit the schema: ok" in done.stdout


def test_the_doctor_checks_given_arguments(configure, workspace):
    configure(mock="")
    [report] = diagnose_servers(None, workspace, ["mock"], ("echo", {"text": 1}))
    assert (report.failed, report.reason) == (FITS, "echo: text: the value is not of type 'string'")
    with fails("NOT_FOUND", "it has: mock"):
        diagnose_servers(None, workspace, ["mokc"])


@pytest.mark.full
def test_added_servers_are_listed_with_their_state(cli):
    assert cli("mcp", "list", "--json").data == {"servers": []}
    entry = mock()
    cli("mcp", "add", "notes", "--env", "A=b=c", "--", entry["command"], *entry["args"])
    cli("mcp", "add", "wiki", "--url", "${WIKI}", "--header", "Authorization: Bearer ${WIKI_TOKEN}")
    written = config.configured_servers(None)
    assert written["notes"] == entry | {"env": {"A": "b=c"}}
    assert written["wiki"]["headers"] == {"Authorization": "Bearer ${WIKI_TOKEN}"}
    listed = {server["name"]: server for server in cli("mcp", "list", "--json").data["servers"]}
    assert (listed["notes"]["status"], listed["wiki"]["status"]) == ("ok", "degraded")
    assert "echo" in listed["notes"]["tools"]


def test_each_ready_entry_is_whole_and_holds_no_key(home, workspace, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-github-token")
    for name in config.PRESETS:
        config.add_server(None, name, config.preset_entry(name), replace=False)
    resolved = {
        name: config.resolve(entry, workspace) for name, entry in config.configured_servers(None).items()
    }
    assert resolved.keys() == {"filesystem", "playwright", "sqlite", "chrome-devtools", "github"}
    assert resolved["github"].secrets() == ["dummy-github-token"]
    assert "dummy-github-token" not in (home / "mcp.json").read_text()


def test_adding_refuses_a_taken_name_a_wrong_name_and_an_unknown_entry():
    config.add_server(None, "a", {"command": "x"}, replace=False)
    with fails("CONFLICT", "--force"):
        config.add_server(None, "a", {"command": "y"}, replace=False)
    config.add_server(None, "a", {"command": "y"}, replace=True)
    assert config.configured_servers(None) == {"a": {"command": "y"}}
    with fails("INVALID_ARGS", "single underscores"):
        config.add_server(None, "a__b", {"command": "x"}, replace=False)
    with fails("INVALID_ARGS", "playwright"):
        config.preset_entry("playright")
