import json
import os
import re
import signal
import subprocess
import sys

import pytest

from deskhand import events
from deskhand.bootstrap import open_gate
from deskhand.gate.undo import undo_redo
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.scripted_model import Raw, Say, call, deltas, refusal
from tests.agent.requests import assert_calls_and_results_pair_up, of, results

THREE_CALLS = Say(
    calls=[
        ("execute_command", {"command": "touch begun; sleep 100", "timeout_ms": 120_000}),
        ("write_file", {"path": "b.txt", "content": "b"}),
        ("write_file", {"path": "c.txt", "content": "c"}),
    ]
)


def stopped_after_one_step(run, server, **options):
    with fails("LIMIT", "--resume") as caught:
        run(server, max_steps=1, **options)
    return caught.value.run


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_after_an_interrupt_or_a_crash_every_call_has_one_result(cli, run, serve, workspace, stop):
    server = serve(THREE_CALLS, "Carried on.")
    argv = [
        sys.executable,
        "-m",
        "deskhand",
        "run",
        "Do three things",
        *server.flags(),
        "--mode",
        "auto",
        "--json",
    ]
    with subprocess.Popen(argv, cwd=workspace, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
        run_id = json.loads(process.stdout.readline())["run"]
        eventually((workspace / "begun").exists)
        with fails("CONFLICT", "still going"):
            run(server, "", resume=run_id)
        os.kill(process.pid, stop)
        lines = [json.loads(line) for line in process.stdout]
    if stop != signal.SIGKILL:
        assert process.returncode == 130
        assert (lines[-1]["run"], lines[-1]["error"]["code"]) == (run_id, "INTERRUPTED")
        assert [line["outcome"] for line in lines if "outcome" in line] == ["INTERRUPTED"] * 4

    assert cli("run", "--resume", run_id, "--json").data["answer"] == "Carried on."
    assert_calls_and_results_pair_up(server.requests[1])
    first, *others = results(server.requests[1])
    assert "cut off midway" in first
    assert ["never started" in text for text in others] == [True, True]
    assert not (workspace / "b.txt").exists()


def test_resuming_repeats_no_step_and_takes_a_correction(run, serve, workspace, seen):
    server = serve(
        call("write_file", path="a.txt", content="x", mode="append"), call("list_directory"), "Done."
    )
    run_id = stopped_after_one_step(run, server)
    assert run(server, "leave the zip files alone", resume=run_id).run == run_id
    assert (workspace / "a.txt").read_text() == "x"
    assert server.requests[1]["messages"][-1] == {"role": "user", "content": "leave the zip files alone"}
    assert [event.step for event in of(seen, events.CallEnded)] == [1, 2]


def test_a_model_that_starts_over_after_a_stop_must_insist_to_repeat_a_change(run, serve, workspace, seen):
    append = ("write_file", {"path": "a.txt", "content": "x", "mode": "append"})
    step = Say(calls=[append, ("execute_command", {"command": "ls"})])
    server = serve(step, step, Say(calls=[append]), "Done.")
    run(server, "", resume=stopped_after_one_step(run, server))
    assert [event.outcome for event in of(seen, events.CallEnded)] == ["ok", "ok", "CONFLICT", "ok", "ok"]
    assert (workspace / "a.txt").read_text() == "xx"


def test_a_model_hears_once_of_an_undo_and_may_make_the_change_again(run, serve, workspace, seen):
    server = serve(*[call("write_file", path="a.txt", content="x")] * 2, "Done.")
    run_id = stopped_after_one_step(run, server)
    with open_gate(workspace) as gate:
        undo_redo.undo(gate.writable_journal(), run_id, None)
    run(server, "", resume=run_id)
    assert server.requests[1]["messages"][-1]["content"].endswith("were undone for: a.txt")
    assert (workspace / "a.txt").read_text() == "x"
    run(server, "Thanks", resume=run_id)
    assert len(of(seen, events.Reminded)) == 1


def test_a_crashed_run_resumes_though_another_process_has_its_id(run, serve, workspace):
    server = serve(call("list_directory"), "Done.")
    run_id = stopped_after_one_step(run, server)
    with open_gate(workspace) as gate:  # as after a restart: the id's owner is younger than the run
        gate.database.query(
            "UPDATE runs SET ended = NULL, outcome = NULL, started = 1, pid = ?", (os.getppid(),)
        )
        gate.database.query("UPDATE events SET at = 1")
    assert run(server, "", resume=run_id).answer == "Done."


def test_a_run_whose_server_dies_says_how_to_go_on_and_repeats_nothing(command, serve, workspace):
    def die(_request):
        server.close()
        return Raw(deltas({"content": "hal"}).body[:1])

    server = serve(call("write_file", path="a.txt", content="x", mode="append"), die)
    stopped = command("run", "Append", "--mode", "auto", *server.flags())
    assert (stopped.status, "cannot reach the model server" in stopped.stderr) == (1, True)
    run_id = re.search(r"then go on with `deskhand run --resume (\w+)`", stopped.stderr)[1]
    assert command("run", "--resume", run_id, "--base-url", serve("Done.").url()).stdout == "Done.\n"
    assert (workspace / "a.txt").read_text() == "x"


def test_resuming_a_finished_run_gives_its_answer_and_asks_no_model(run, serve, cli):
    server = serve("Forty-two.")
    assert cli("run", "--resume", run(server).run).stdout == "Forty-two.\n"
    assert len(server.requests) == 1


def test_a_history_is_rewritten_for_a_server_with_mistrals_rules(run, serve):
    def mistral(body):
        ids = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if bad := [call_id for call_id in ids if not re.fullmatch(r"[A-Za-z0-9]{9}", call_id)]:
            return refusal(f"Tool call id was {bad[0]} but must be a-z, A-Z, 0-9, with a length of 9.")
        if "tool user" in " ".join(message["role"] for message in body["messages"]):
            return refusal("Unexpected role 'user' after role 'tool'")
        return "Accepted."

    run_id = stopped_after_one_step(run, serve(Say(calls=[("list_directory", {})] * 2)), provider="anthropic")
    server = serve(mistral)
    assert run(server, "and be quick", resume=run_id).answer == "Accepted."
    assert_calls_and_results_pair_up(server.requests[-1])


def test_a_calls_signature_goes_back_unchanged_also_after_resuming(run, serve):
    signature = {"extra_content": {"google": {"thought_signature": "AIza" + "x" * 40 + "+/=="}}}
    signed = {"index": 0, "id": "s", "function": {"name": "list_directory", "arguments": "{}"}} | signature
    server = serve(deltas({"tool_calls": [signed]}), call("list_directory"), "Done.")
    with fails("LIMIT") as caught:
        run(server, max_steps=2)
    run(server, "", resume=caught.value.run)
    for body in server.requests[1:]:
        assert body["messages"][2]["tool_calls"][0]["extra_content"] == signature["extra_content"]


def test_only_an_agents_run_in_this_workspace_can_be_resumed(run, serve, cli, box, tmp_path):
    server = serve("Done.")
    with fails("NOT_FOUND", "history"):
        run(server, resume="nonesuch")
    box.invoke("list_directory")
    with fails("INVALID_ARGS", "not an agent's"):
        run(server, resume=box.run)
    (tmp_path / "other").mkdir()
    done = cli("run", "--resume", run(server).run, "--json", cwd=tmp_path / "other")
    assert "--workspace" in done.error["hint"]


@pytest.mark.parametrize("chat", [False, True])
def test_a_read_only_run_stays_so_until_a_mode_is_named(command, serve, home, workspace, chat):
    (home / "config.toml").write_text('mode = "auto"')
    server = serve("Looked.", *[call("write_file", path="a.txt", content="a"), "Tried."] * 2)
    if chat:
        command(*server.flags(), "--mode", "read-only", stdin="Look")
        again = ["--continue"]
    else:
        run_id = command("run", "Look", *server.flags(), "--mode", "read-only", "--json").lines[-1]["run"]
        again = ["run", "Write", "--resume", run_id]
    assert command(*again, stdin="Write").status == 0
    assert not (workspace / "a.txt").exists()
    command(*again, "--mode", "auto", stdin="Write")
    assert (workspace / "a.txt").exists()
