"""`deskhand run`, as a person sees it."""

import pytest

from fixtures.scripted_model import call, deltas
from tests.agent.requests import results


def test_each_step_is_shown_with_its_arguments_and_result_and_the_answer_is_on_stdout(cli, serve, workspace):
    (workspace / "a.txt").write_text("hello \x1b[2J there\n")
    done = cli("run", "Read a.txt", *serve(call("read_file", path="a.txt"), "It says \x1b[2Jhello.").flags())
    assert done.stdout == "It says \\x1b[2Jhello.\n"
    assert '> read_file path="a.txt"' in done.stderr
    assert "hello \\x1b[2J there" in done.stderr
    assert "model calls: 2, tool calls: 1, tokens: 22 in and 14 out" in done.stderr


def test_a_change_is_denied_with_nobody_to_ask_and_the_run_still_answers(cli, serve, workspace):
    server = serve(call("write_file", path="a.txt", content="x"), "I was not allowed.")
    assert cli("run", "Write a.txt", *server.flags()).status == 0
    assert "DENIED" in results(server.requests[1])[0]
    assert not (workspace / "a.txt").exists()


def test_it_stops_at_max_steps(cli, serve):
    server = serve(call("list_directory"))
    done = cli("run", "Look", *server.flags(), "--max-steps", 3, "--json")
    assert (done.status, done.error["code"], len(server.requests)) == (4, "LIMIT", 3)


def test_a_flag_beats_the_environment_which_beats_the_file(cli, serve, home):
    server = serve("Hello.")
    (home / "config.toml").write_text(f'model = "openai:file"\nbase_url = "{server.url()}"\n')
    cli("run", "Hi")
    cli("run", "Hi", env={"DESKHAND_MODEL": "openai:environment"})
    cli("run", "Hi", "--model", "openai:flag", env={"DESKHAND_MODEL": "openai:environment"})
    assert [body["model"] for body in server.requests] == ["file", "environment", "flag"]


def test_no_task_is_a_usage_error(cli):
    done = cli("run", " ", "--json")
    assert (done.status, done.error["message"]) == (2, "the task is empty")


@pytest.mark.parametrize("flag", [("--max-minutes", "nan"), ("--context-tokens", "9" * 400)])
def test_an_absurd_amount_is_refused(cli, flag):
    assert cli("run", "Hi", "--json", *flag).error["code"] == "INVALID_ARGS"


def test_reasoning_goes_to_stderr_and_a_key_that_arrives_in_pieces_is_masked(command, serve):
    key = "ghp_" + "a1B2" * 9
    thoughts = ["I saw ", key[:20], key[20:], ".\x1b[2J\n想", "一想"]
    server = serve(
        deltas(*({"reasoning_content": it} for it in thoughts), {"content": "Hello."}, finish="stop")
    )
    done = command("run", "Greet", *server.flags())
    assert done.stdout == "Hello.\n"
    assert "\n│ I saw [masked-key].\\x1b[2J\n│ 想一想\n" in done.stderr


@pytest.mark.parametrize("key", ["ghp_" + "a1B2" * 9, "own key/of.no+shape"])
def test_a_key_in_a_stream_reaches_neither_the_events_nor_the_stored_run(cli, serve, home, key):
    pieces = [{field: letter} for field in ("reasoning_content", "content") for letter in f"It is {key} as"]
    server = serve(deltas(*pieces, finish="stop"))
    done = cli("run", "Greet", *server.flags(), "--json", env={"OPENAI_API_KEY": key})
    for kind in ("reasoning_delta", "text_delta"):
        assert "".join(it["text"] for it in done.lines if it.get("type") == kind) == "It is [masked-key] as"
    assert not any(key.encode() in file.read_bytes() for file in home.glob("state.db*"))
