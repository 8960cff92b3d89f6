import os
import threading

import psutil
import pytest

from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.desktop import eventually
from fixtures.scripted_model import call


def outcomes(command):
    return {run["run"]: run["outcome"] for run in command("history", "--json").data["runs"]}


def test_a_background_run_is_listed_and_stopped(cli, command, serve, workspace):
    server = serve(call("execute_command", command="touch started; sleep 600"))
    started = cli("run", "--background", "Wait", "--mode", "auto", "--json", *server.flags())
    run = started.lines[-1]["run"]
    eventually((workspace / "started").exists)
    assert outcomes(command) == {run: "running"}
    processes = psutil.Process(started.data["pid"]).children(recursive=True)

    assert command("stop", run, "--json").data == {"outcome": "INTERRUPTED"}
    eventually(lambda: not any(it.is_running() and it.status() != psutil.STATUS_ZOMBIE for it in processes))
    followed = command("history", run, "--follow")
    assert (followed.status, "sleep 600" in followed.stderr) == (130, True)
    assert command("stop", run, "--json").error["code"] == "NOT_FOUND"


@pytest.mark.full
def test_three_work_at_once_in_one_workspace_and_each_can_be_followed_and_undone(
    cli, command, serve, workspace
):
    together, runs = threading.Barrier(4, timeout=120), {}

    def once_all_run(name):
        return lambda _: together.wait() >= 0 and call("execute_command", command=f"echo {name} > {name}")

    for name in "abc":
        server = serve(once_all_run(name), f"Wrote {name}.")
        runs[name] = cli("run", "--background", name, "--mode", "auto", *server.flags()).stdout.strip()
    assert outcomes(command) == dict.fromkeys(runs.values(), "running")
    together.wait()
    for name, run in runs.items():
        followed = command("history", run, "--follow")
        assert (followed.status, followed.stdout) == (0, f"Wrote {name}.\n")
    assert command("undo", runs["b"]).status == 0
    assert sorted(os.listdir(workspace)) == ["a", "c"]


@pytest.mark.full
def test_a_run_that_cannot_start_says_so_at_once(cli):
    assert cli("run", "--background", "Hi", "--model", "nonsense", "--json").error["code"] == "INVALID_ARGS"


@pytest.mark.full
def test_why_a_run_cannot_start_is_said_in_the_persons_language(cli, monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    words = ("run", "--background", "Hi", "--model", "nonsense")
    assert "'nonsense' 不是模型的名称\n提示：请写成 PROVIDER:NAME" in cli(*words).stderr
    (failure,) = cli(*words, "--json").lines
    assert failure["error"]["message"] == "'nonsense' does not name a model"
    assert "outline" not in failure


def test_a_process_that_got_a_crashed_runs_id_is_left_alone(command, workspace):
    with open_gate(workspace) as gate:
        run = Run(gate, "run", "Wait").id
        gate.database.query("UPDATE runs SET started = ?", (psutil.Process().create_time() - 60,))
    assert command("stop", run, "--json").error["code"] == "NOT_FOUND"
    assert command("report", run, "--json").data["outcome"] == "crashed"
