"""A home that commit cb1438c wrote opens whole, and its runs undo. `make_home.py` says what it holds."""

import json
import subprocess
import sys

import openpyxl
import pytest

from deskhand import api_keys, config
from tests.gate.undo import trees
from tests.schedule.conftest import crontab as crontab
from tests.stored.archive import unpack

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the home was written on Linux")

# The folders of the runs that are finished, attributed and not undone, oldest first.
PLAIN_RUNS = ("tools", "command", "large", "rename", "projects", "clients", "committed", "chat", "flow")


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / "workspace"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch, home):
    monkeypatch.setenv("DESKHAND_HOME", str(tmp_path / "home"))
    return unpack(tmp_path)


def picture(folder):
    """Read a folder's state, in the form that the manifest holds."""
    return json.loads(json.dumps(trees.picture(folder)))


def repository(folder):
    """Check a repository, and return its branches, stashes, commits and index."""
    questions = ("fsck --strict", "for-each-ref", "stash list", "log --all --format=%H", "ls-files --stage")
    git = ["git", f"--git-dir={folder / '.git'}"]
    return [subprocess.check_output([*git, *words.split()], text=True) for words in questions]


def succeed(command, *words):
    return command(*words, "--json").data


def test_each_run_undoes_and_redoes(command, workspace, runs):
    places = (".", "projects/done/site", "clients/acme-ltd")
    repositories = [repository(workspace / place) for place in places]
    for folder in reversed(PLAIN_RUNS):
        assert picture(workspace / folder) == runs[folder]["after"], folder
        succeed(command, "undo", runs[folder]["run"])
        assert picture(workspace / folder) == runs[folder]["before"], folder
    assert [repository(workspace / place) for place in (".", "projects/site", "clients/acme")] == repositories
    for folder in PLAIN_RUNS:
        assert succeed(command, "redo")["run"] == runs[folder]["run"]
        assert picture(workspace / folder) == runs[folder]["after"], folder
    assert [repository(workspace / place) for place in places] == repositories


def test_an_undone_run_is_redone(command, workspace, runs):
    assert picture(workspace / "undone") == runs["undone"]["before"]
    succeed(command, "redo")
    assert picture(workspace / "undone") == runs["undone"]["after"]


def test_a_killed_step_is_recovered_and_undone(command, workspace, runs):
    others = {folder: picture(workspace / folder) for folder in runs if folder != "killed"}
    whole = repository(workspace)
    succeed(command, "undo")
    assert picture(workspace / "killed") == runs["killed"]["before"]
    assert {folder: picture(workspace / folder) for folder in others} == others
    assert repository(workspace) == whole
    succeed(command, "redo")
    assert picture(workspace / "killed") == runs["killed"]["after"]


def test_a_jobs_change_is_undone_only_by_force(command, workspace, runs):
    assert command("undo", runs["job"]["run"], "--json").error["code"] == "CONFLICT"
    assert picture(workspace / "job") == runs["job"]["after"]
    succeed(command, "undo", runs["job"]["run"], "--force")
    assert picture(workspace / "job") == runs["job"]["before"]


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_new_command_undoes_and_leaves_the_repositories_whole(command, workspace, runs, sandbox):
    before = picture(workspace)
    places = (".", "projects/done/site", "clients/acme-ltd")
    repositories = [repository(workspace / place) for place in places]
    script = "echo 3.0 > committed/version.txt && rm -r tools rename/holiday.img && mv clients/acme-ltd acme"
    ran = command("call", "execute_command", json.dumps({"command": script, "sandbox": sandbox}), "--yes")
    assert ran.data["exit_code"] == 0, ran.data
    succeed(command, "undo")
    assert picture(workspace) == before
    assert [repository(workspace / place) for place in places] == repositories
    for folder in ("rename", "large", "tools"):
        succeed(command, "undo", runs[folder]["run"])
        assert picture(workspace / folder) == runs[folder]["before"], folder


def test_history_diffs_reports_and_the_audit_are_there(command, runs):
    listed = {run["run"] for run in succeed(command, "history", "--limit", "50")["runs"]}
    assert listed >= {it["run"] for it in runs.values() if it["run"]}
    assert "-Dear Ann," in command("diff", runs["tools"]["run"]).stdout
    report = command("report", runs["chat"]["run"]).stdout
    assert "Add tea to my list" in report
    assert "+tea" in report
    assert "mv clients/acme clients/acme-ltd" in command("audit", "--limit", "50", "--json").stdout


def test_the_chat_goes_on(command, serve):
    server = serve("Milk and tea.")
    assert command("--continue", *server.flags(), stdin="What is on it?").stdout.endswith("Milk and tea.\n")
    said = [message["content"] for message in server.requests[-1]["messages"]]
    assert "Add tea to my list" in said
    assert "Added." in said


def test_settings_rules_and_memory_hold(command, crontab):
    settings = config.load()
    assert (settings.model, settings.undo.max_days) == ("openai:scripted", 45)
    assert api_keys.find(settings.base_url) == "a-key-of-version-1"
    assert command("call", "read_file", '{"path": "server.pem"}', "--yes").error["code"] == "DENIED"
    assert command("call", "remember", '{"topic": "office", "fact": "Ann signs them."}').data
    found = command("call", "search_memory", '{"query": "office"}').data["matches"]
    assert [it["text"].lstrip("- ") for it in found] == ["Invoices go to accounts/2024.", "Ann signs them."]
    assert "notes" in command("mcp", "list").stdout
    assert "orders: every day at 18:00" in command("schedule", "list").stdout


def test_the_ledger_knows_the_rows_that_the_flow_entered(command, workspace):
    with (workspace / "flow/orders.csv").open("a") as table:
        table.write("South,9\n")
    succeed(command, "flow", "run", "orders", "--data", "flow/orders.csv")
    assert (workspace / "flow/entered.log").read_text() == "Acme 5\nNorth 7\nSouth 9\n"


def test_the_ledger_knows_rows_that_are_read_otherwise_now(command, workspace):
    """Version 1 read these rows as it read the flow's own table: Acme 5 and North 7."""
    header = (workspace / "flow/orders.csv").read_text().splitlines()[0].split(",")
    book = openpyxl.Workbook()
    for row in (header, ["Acme", 5], ["North", 7], ["South", 9]):
        book.active.append(row)
    for cell in book.active["B"]:
        cell.number_format = '"INV-"0000'
    book.save(workspace / "flow/orders.xlsx")
    for _ in range(2):
        succeed(command, "flow", "run", "orders", "--data", "flow/orders.xlsx")
    assert (workspace / "flow/entered.log").read_text() == "Acme 5\nNorth 7\nSouth INV-0009\n"
