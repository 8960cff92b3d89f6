"""Runs, jobs and guards that meet in one workspace."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import deskhand
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from fixtures.errors import fails
from tests.gate.undo.desk import delete, invoke, move, scanned, write
from tests.gate.undo.trees import LARGE, fill, picture


def wait_for(path):
    while not path.exists():
        time.sleep(0.01)


@pytest.mark.parametrize("folders", [(".", ".", "."), ("x", "y", "z"), (".", "x", "x/y")], ids=str)
def test_three_runs_at_once_never_undo_each_others_work(desk, workspace, folders):
    def start(name, folder):
        (workspace / folder).mkdir(parents=True, exist_ok=True)
        commands = [f"touch {name}{n}-a; sleep 0.02; touch {name}{n}-b" for n in range(4)]
        steps = [("execute_command", {"command": it}) for it in commands] + [write(f"{name}-c", "")]
        batch = subprocess.Popen(
            [sys.executable, "-m", "deskhand", "batch", "--yes"],
            cwd=workspace / folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return batch, "".join(json.dumps({"tool": tool, "args": args}) + "\n" for tool, args in steps)

    started = [start(name, folder) for name, folder in zip("pqr", folders, strict=True)]
    with ThreadPoolExecutor(3) as pool:
        outputs = list(pool.map(lambda pair: pair[0].communicate(pair[1])[0], started))
    left = "pqr"
    for name, output in zip("pqr", outputs, strict=True):
        assert sorted(path.name[0] for path in workspace.rglob("*-?")) == sorted(left * 9)
        desk.undo(json.loads(output.splitlines()[0])["run"])
        left = left.replace(name, "")
    assert not list(workspace.rglob("*-?"))


def test_a_change_waits_for_a_running_command_and_a_read_does_not(desk, workspace):
    with ThreadPoolExecutor(2) as pool:
        command = pool.submit(desk.run, "touch started; until [ -e go ]; do sleep 0.02; done")
        wait_for(workspace / "started")
        desk.run(("list_directory", {}), ("history", {}))
        cancelled = threading.Event()
        with Run(desk.gate, "python") as run:
            threading.Timer(0.2, cancelled.set).start()
            with fails("INTERRUPTED"):
                run.invoke(*write("a.txt", "a"), cancelled=cancelled)
        (workspace / "go").touch()
        command.result()
    assert not (workspace / "a.txt").exists()


@pytest.mark.parametrize("effect", [Effect.EXTERNAL, Effect.OTHER])
def test_calls_that_a_tool_makes_are_one_step(open_desk, workspace, effect):
    @deskhand.tool(effect=effect)
    def tidy(call) -> None:
        """Changes files through other tools."""
        for step in (
            write("a.txt", "1"),
            ("execute_command", {"command": "mv a.txt b.txt"}),
            delete("c.txt"),
        ):
            call.invoke(*step)

    before = fill(workspace, {"a.txt": "a", "c.txt": "c"})
    desk = open_desk(tools=[tidy])
    desk.undo(desk.run(("tidy", {})), 1)
    assert picture(workspace) == before


def test_a_deskhand_that_another_programs_tool_starts_does_not_wait_for_its_caller(open_desk, workspace, cli):
    @deskhand.tool
    def delegate() -> int:
        """Runs deskhand, as its own MCP server would."""
        return cli("call", *write("a.txt", "a")).status

    desk = open_desk(tools=[delegate])
    desk.run(("delegate", {}))
    assert desk.data == {"result": 0}
    assert desk.undo()["changes"] == [{"path": "a.txt", "change": "deleted"}]


def test_what_changes_while_a_scanned_job_runs_is_listed_and_undone_only_by_force(desk, workspace):
    fill(workspace, {"a.txt": "a"})
    job = "until [ -e go ]; do sleep 0.02; done; rm go a.txt; touch done; sleep 60"
    run = desk.run(("start_job", {"command": job, "wait_ms": 0, "sandbox": False}), write("tool.txt", "t"))
    (workspace / "go").touch()
    wait_for(workspace / "done")
    assert "only --force undoes these unattributed changes: a.txt, done" in desk.history()[0]["warnings"]
    assert desk.undo()["changes"] == [{"path": "tool.txt", "change": "deleted"}]
    with fails("CONFLICT", "--force"):
        desk.undo(run)
    desk.undo(run, force=True)
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]


def test_once_its_job_has_ended_a_scanned_command_is_attributed_again(desk, workspace):
    desk.run(("start_job", {"command": "sleep 60", "wait_ms": 0, "sandbox": False}), ("stop_job", {"job": 1}))
    desk.run(scanned("touch new"))
    assert desk.undo()["changes"] == [{"path": "new", "change": "deleted"}]


def test_a_protected_file_that_a_command_deletes_unasked_is_put_back(open_desk, workspace):
    before = fill(
        workspace, {"old/db.bak": "db", "old/site-2024-01-31.tar": LARGE, "old/x": "x", "a.bak": "a"}
    )
    desk = open_desk(approve=None)
    desk.run("find old -delete; mv a.bak moved.bak")
    assert "put back: old/db.bak, old/site-2024-01-31.tar." in desk.data["notes"][-1]
    now = picture(workspace)
    assert sorted(now) == [".", "moved.bak", "old", "old/db.bak", "old/site-2024-01-31.tar"]
    assert now["old/site-2024-01-31.tar"] == before["old/site-2024-01-31.tar"]
    desk.undo()
    assert picture(workspace) == before


def test_a_protected_file_stays_deleted_if_the_command_was_approved(desk, workspace):
    fill(workspace, {"db.bak": "db"})
    desk.run(("execute_command", {"command": "rm db.bak", "network": True}))
    assert not (workspace / "db.bak").exists()


def test_a_run_created_only_what_it_made_from_nothing_and_nobody_touched_since(desk, workspace):
    fill(workspace, {"mine.txt": "mine", "edited.txt": "mine"})
    with Run(desk.gate, "python") as run:
        steps = [
            write("made/a", "1"),
            write("made/a", "2"),
            "echo b > b; echo c > c; mkdir mixed",
            move("b", "made/b"),
        ]
        for step in (*steps, move("mine.txt", "mixed/moved.txt"), write("edited.txt", "agent")):
            invoke(run, step)
    (workspace / "c").write_text("mine now")
    journal = desk.gate.journal
    names = ["made", "made/a", "made/b", "c", "mixed", "mixed/moved.txt", "edited.txt", "absent"]
    assert [name for name in names if journal.created_by(run.id, workspace / name)] == names[:3]
    assert not journal.created_by("another", workspace / "made")
