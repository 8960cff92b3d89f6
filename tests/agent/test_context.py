"""Long runs in small windows."""

import json

import pytest

from deskhand import events
from fixtures.errors import fails
from fixtures.scripted_model import Say, call, refusal
from tests.agent.requests import assert_calls_and_results_pair_up, of, results, size

TASK = "Read every log, and tell me which one mentions “Zürich”.\nLeave the files as they are."


def holds(body, text):
    return any(text in message["content"] for message in body["messages"] if message["role"] == "user")


@pytest.fixture(autouse=True)
def _log(workspace):
    (workspace / "big.log").write_text("a line of an ordinary log, with nothing of note in it\n" * 900)


@pytest.mark.parametrize("steps", [30, 200])
def test_history_shrinks_in_mid_run_and_the_task_stays(run, serve, seen, steps):
    reads = [call("read_file", path="big.log", start_line=n + 1) for n in range(steps)]
    server = serve(*reads, "None does.")
    assert run(server, TASK, context_tokens=8000, max_steps=300).answer == "None does."
    assert len(server.requests) == steps + 1
    assert of(seen, events.Compacted)
    for n, body in enumerate(server.requests):
        assert size(body) < 8000
        assert holds(body, TASK)
        assert n == 0 or "ordinary log" in results(body)[-1]
        assert_calls_and_results_pair_up(body)
    assert holds(server.requests[-1], f'read_file(path="big.log", start_line={steps - 10}): done')


@pytest.mark.parametrize(
    "step",
    [
        Say(calls=[("read_file", {"path": "big.log"})] * 40),
        call("write_file", path="out.txt", content="字" * 50_000),
    ],
)
def test_one_step_that_is_larger_than_the_window_does_not_end_the_run(run, serve, step):
    server = serve(step, "Done.")
    assert run(server, TASK, context_tokens=8000).answer == "Done."
    assert size(server.requests[1]) < 8000
    assert holds(server.requests[1], TASK)
    assert_calls_and_results_pair_up(server.requests[1])


def test_after_folding_the_current_task_is_the_new_one_and_not_the_finished_one(run, serve):
    first = run(serve(call("list_directory"), "There is one file."), "List the files")
    server = serve(*(call("read_file", path="big.log", start_line=n + 1) for n in range(12)), "None does.")
    run(server, TASK, resume=first.run, context_tokens=8000)
    earlier, current = server.requests[-1]["messages"][1]["content"].split("Your current task")
    assert current.endswith(TASK)
    assert "List the files" in earlier
    assert "List the files" not in current


@pytest.mark.parametrize(
    "said", ["no user query found in messages", "the input length exceeds the context length"]
)
def test_a_server_with_a_smaller_window_than_thought_gets_a_request_that_fits(run, serve, said):
    replies = iter([call("read_file", path="big.log"), "None does."])
    server = serve(lambda body: refusal(said, 500) if size(body) > 4096 else next(replies))
    assert run(server, TASK, provider="ollama").answer == "None does."
    assert holds(server.requests[-1], TASK)
    assert "ordinary log" in json.dumps(server.requests[-1])


def test_a_server_whose_window_holds_no_request_is_named_as_the_cause(run, serve):
    server = serve(refusal("the input length exceeds the context length"))
    with fails("LIMIT", "does not fit the model's context window"):
        run(server, provider="ollama")
    assert len(server.requests) <= 4


def test_a_limit_below_the_instructions_and_tools_stops_before_any_request(run, serve):
    server = serve("unused")
    with fails("LIMIT", "a context window of 300 tokens is too small"):
        run(server, context_tokens=300)
    assert server.requests == []
