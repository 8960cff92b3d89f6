import json
import os
import subprocess
import sys

import pytest

from deskhand.cli import approval
from deskhand.gate.policy.approval import Question


def line(tool, **args):
    return json.dumps({"tool": tool, "args": args}) + "\n"


def test_a_call_prints_one_envelope(cli, workspace):
    done = cli("call", "write_file", "-", stdin='{"path": "a/é.txt", "content": "中文"}')
    assert (done.status, len(done.lines), list(done.lines[0])) == (0, 1, ["version", "ok", "run", "data"])
    assert (workspace / "a/é.txt").read_text() == "中文"


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        (["call", "read_file", {"path": "absent"}], 1, "NOT_FOUND"),
        (["call", "read_fil"], 2, "INVALID_ARGS"),
        (["call", "read_file", {"path": "a", "colour": 1}], 2, "INVALID_ARGS"),
        (["call", "read_file", "{path"], 2, "INVALID_ARGS"),
        (["call", "--colour"], 2, "INVALID_ARGS"),
        (["ui", "dance"], 2, "INVALID_ARGS"),
        (["tools", "--json", "--colour"], 2, "INVALID_ARGS"),
        (["call", "read_file", {"path": "../a"}], 3, "DENIED"),
        (["call", "execute_command", {"command": "sleep 30", "timeout_ms": 100}], 4, "TIMEOUT"),
    ],
)
def test_an_error_is_an_envelope_with_its_exit_status(cli, words, status, code):
    done = cli(*words)
    assert (done.status, done.error["code"]) == (status, code)
    assert done.error["message"]
    assert done.error["hint"]


def test_a_batch_goes_on_after_errors_and_exits_with_the_first(cli):
    lines = line("read_file", path="../a") + "nonsense\n\n[1]\n" + line("make_directory", path="d")
    done = cli("batch", stdin=lines)
    assert ([envelope["ok"] for envelope in done.lines], done.status) == ([False, False, False, True], 3)
    assert len({envelope["run"] for envelope in done.lines}) == 1
    assert len(cli("batch", "--stop-on-error", stdin=lines).lines) == 1


def test_a_batch_answers_each_line_before_the_next_comes(workspace):
    command = [sys.executable, "-m", "deskhand", "batch"]
    with subprocess.Popen(
        command, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as batch:
        for name in "ab":
            print(line("make_directory", path=name), end="", file=batch.stdin, flush=True)
            assert json.loads(batch.stdout.readline())["ok"]
    assert batch.returncode == 0


def test_every_tool_is_listed_with_a_schema(cli):
    import jsonschema

    tools = cli("tools", "--json").data["tools"]
    assert {"read_file", "execute_command"} <= {tool["name"] for tool in tools}
    for tool in tools:
        assert tool["description"]
        jsonschema.Draft202012Validator.check_schema(tool["input_schema"])


def test_a_flag_beats_the_environment_which_beats_the_file(cli, home):
    (home / "config.toml").write_text('mode = "read-only"')
    call = ("call", "make_directory")
    assert cli(*call, {"path": "a"}).status == 3
    assert cli(*call, {"path": "a"}, env={"DESKHAND_MODE": "auto"}).status == 0
    assert cli(*call, {"path": "b"}, "--mode", "read-only", env={"DESKHAND_MODE": "auto"}).status == 3


def test_the_users_home_is_no_workspace_by_default(cli, home, workspace, tmp_path):
    call, there = ("call", "make_directory", {"path": "a"}), {"cwd": tmp_path, "env": {"HOME": str(tmp_path)}}
    assert "--workspace" in cli(*call, **there).error["hint"]
    (home / "config.toml").write_text(f"workspace = '{workspace}'")
    assert cli(*call, **there).status == 0
    assert (workspace / "a").is_dir()


def test_a_new_home_is_private(cli, tmp_path):
    cli("tools", env={"DESKHAND_HOME": str(tmp_path / "new")})
    assert os.stat(tmp_path / "new").st_mode & 0o777 == 0o700


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_help_and_version_load_nothing_heavy(cli, flag):
    done = cli(flag, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"pydantic", "rich", "sqlite3", "httpx2", "asyncio"}


def test_a_file_call_loads_no_other_areas_library(cli):
    done = cli("call", "list_directory", {"path": "."}, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "pydantic" in loaded
    assert not loaded & {"mcp", "rich", "httpx2", "dbus_fast", "PIL", "xcffib", "tree_sitter", "numpy"}
    assert not loaded & {"deskhand.tables.reader", "deskhand.automation.driver"}


def test_the_audit_lists_denied_calls_with_their_rule(cli, home):
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\nsuffix = ".pem"')
    cli("call", "write_file", {"path": "a.pem", "content": "x"}, "--yes")
    cli("batch", stdin=line("make_directory", path="d"))
    calls = cli("audit", "--json").data["calls"]
    assert [(call["way"], call["args"]["path"], call["outcome"]) for call in calls] == [
        ("call", "a.pem", "DENIED"),
        ("batch", "d", "ok"),
    ]
    assert "policy.toml rule 1" in calls[0]["rule"]
    assert "a.pem" in cli("audit").stdout


def test_the_command_in_a_denial_allows_the_call(cli, workspace):
    import shlex

    (workspace / ".env").write_text("A=1")
    call = ("read_file", {"path": ".env"})
    assert cli("policy", "explain", *call, "--json").data["action"] == "ask"
    assert cli("history", "--json").data["runs"] == []
    cli(*shlex.split(cli("call", *call).error["hint"].partition("run: deskhand")[2]))
    assert cli("call", *call).data["text"] == "A=1"
    assert "allow, by policy.toml rule 1" in cli("policy", "explain", *call).stdout


def test_a_question_cannot_redraw_the_terminal():
    shown = approval.describe(Question("execute_command", {}, ("\x9b2J",), "rm -r a\r\x1b[2Kls \u202e"))
    assert "rm -r a\\r\\x1b[2Kls \\u202e" in shown
    assert "\x9b" not in shown
