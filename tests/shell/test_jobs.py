import json
import signal
import subprocess
import sys
import threading

import pytest

import deskhand
from deskhand.gate.commands import jobs
from fixtures.errors import fails
from tests.shell.processes import eventually, sleeper, sleeping

SERVER = f"{sys.executable} -m http.server --bind 127.0.0.1 8000"
CLIENT = "exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /a.txt HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3"


def start(box, command, **args):
    return box.invoke("start_job", {"command": command, "wait_ms": 60_000, **args})


def to_the_end(box, state):
    output = state["output"]
    while state["running"]:
        state = box.invoke("read_job", {"job": state["job"], "wait_ms": 60_000})
        output += state["output"]
    return state["exit_code"], output


def test_a_job_takes_input_and_each_read_gives_only_what_is_new(box):
    started = start(box, 'echo ready; while read name; do echo "hello $name"; done; exit 4')
    assert (started["output"], started["running"], started["exit_code"]) == ("ready\n", True, None)
    job = {"job": started["job"]}
    assert box.invoke("write_job", job | {"text": "Zoë", "wait_ms": 60_000})["output"] == "hello Zoë\n"
    assert box.invoke("read_job", job | {"wait_ms": 0})["output"] == ""
    assert to_the_end(box, box.invoke("write_job", job | {"close": True})) == (4, "")
    with fails("CONFLICT", "ended"):
        box.invoke("write_job", job | {"text": "late"})


def test_stopping_lets_a_job_tidy_up_and_ends_its_children(box):
    sleep = sleeper()
    job = start(box, f"trap 'echo tidied; exit' TERM; setsid {sleep} & echo up; wait; read")["job"]
    eventually(lambda: sleeping(sleep))
    stopped = box.invoke("stop_job", {"job": job})
    assert (stopped["running"], "tidied" in stopped["output"]) == (False, True)
    eventually(lambda: not sleeping(sleep))


def test_an_unknown_job_is_answered_with_those_that_run(box):
    start(box, "echo; cat")
    with fails("NOT_FOUND", "1 (echo; cat)"):
        box.invoke("read_job", {"job": 7})


def test_input_that_a_job_does_not_read_cannot_hang_the_call(box, monkeypatch):
    monkeypatch.setattr(jobs, "_INPUT_SECONDS", 0.2)
    job = start(box, "echo; sleep 600")["job"]
    with fails("TIMEOUT", "not reading"):
        box.invoke("write_job", {"job": job, "text": "x" * 500_000})
    assert not box.invoke("stop_job", {"job": job})["running"]


def test_only_so_many_jobs_run_at_once(box, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_RUNNING", 1)
    job = start(box, "echo; cat")["job"]
    with fails("LIMIT", "stop_job"):
        start(box, "true")
    box.invoke("stop_job", {"job": job})
    assert to_the_end(box, start(box, "echo next")) == (0, "next\n")


def test_a_job_has_the_same_sandbox_and_policy(box, workspace):
    (workspace / ".env").write_text("PASSWORD=hunter2\n")
    _, output = to_the_end(box, start(box, "cat .e*; touch ../beside"))
    assert "hunter2" not in output
    assert "Read-only" in output
    with fails("DENIED", "network"):
        start(box, "true", network=True)


@pytest.mark.parametrize("action", ["ask", "deny"])
def test_a_file_kept_from_commands_is_kept_from_jobs(box, workspace, home, action):
    (home / "policy.toml").write_text(
        f'[[rule]]\naction = "{action}"\ntool = "execute_command"\npath = "pay"\n'
    )
    (workspace / "pay").write_text("hunter2\n")
    with fails("DENIED", "rule"):
        start(box, "cat pay")
    assert "hides this file" in to_the_end(box, start(box, "cat p*"))[1]


def test_what_is_typed_into_a_shell_is_a_command_to_the_policy(trusting_box, home):
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\ncommand = "touch"\n')
    job = start(trusting_box, "echo; bash")["job"]
    with fails("DENIED", "rule"):
        trusting_box.invoke("write_job", {"job": job, "text": "touch made"})


def test_commands_reach_a_jobs_server_and_another_chat_does_not(box, workspace):
    (workspace / "a.txt").write_text("served")
    assert "Serving" in start(box, SERVER)["output"]
    assert box.invoke("execute_command", {"command": CLIENT})["output"].endswith("served")
    with deskhand.Toolbox(workspace) as other:
        assert "refused" in other.invoke("execute_command", {"command": CLIENT})["output"]


def test_a_job_outlives_the_thread_that_started_it_but_not_the_toolbox(workspace):
    sleep = sleeper()
    with deskhand.Toolbox(workspace) as box:
        thread = threading.Thread(target=start, args=(box, f"{sleep} & echo; cat"))
        thread.start()
        thread.join()
        assert box.invoke("write_job", {"job": 1, "text": "alive", "wait_ms": 60_000})["output"] == "alive\n"
    eventually(lambda: not sleeping(sleep))


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_jobs_end_when_deskhand_is_killed(workspace, sandbox, ending):
    sleep = sleeper()
    args = {"command": f"trap '' TERM HUP; (setsid {sleep} &); {sleep}", "sandbox": sandbox, "wait_ms": 0}
    argv = [sys.executable, "-m", "deskhand", "batch", "--yes"]
    with subprocess.Popen(argv, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as batch:
        batch.stdin.write(json.dumps({"tool": "start_job", "args": args}).encode() + b"\n")
        batch.stdin.flush()
        assert json.loads(batch.stdout.readline())["ok"]
        eventually(lambda: len(sleeping(sleep)) == 2)
        batch.send_signal(ending)
        batch.wait()
    eventually(lambda: not sleeping(sleep))
