"""Turns, corrections, questions and limits."""

import time

import pytest

from deskhand import events
from deskhand.agent.conversation import last_chat
from deskhand.agent.plans import User
from deskhand.bootstrap import open_gate
from deskhand.gate.intent import Effect
from deskhand.gate.tool import tool
from fixtures.errors import fails
from fixtures.scripted_model import Say, call
from tests.agent.requests import assert_calls_and_results_pair_up, of, offered, results, said, size


@tool(effect=Effect.READ)
def press_ctrl_c():
    """Stands for the user."""
    raise KeyboardInterrupt


def test_each_turn_is_a_run_that_knows_the_turns_before_also_when_reopened(talk, serve, workspace):
    server = serve("Hello, Ada.", "Ada.", "Still Ada.")
    chat = talk(server)
    first, second = chat.say("I am Ada"), chat.say("Who am I?")
    assert first.run != second.run
    with open_gate(workspace) as gate:
        assert last_chat(gate) == second.run
    reopened = talk()
    reopened.reopen(second.run)
    assert [event.task for event in of(reopened.events, events.Started)] == [
        "I am Ada",
        "Who am I?",
    ]
    reopened.say("And now?")
    assert server.requests[2]["messages"][1:4] == server.requests[1]["messages"][1:]


def test_a_correction_after_ctrl_c_goes_on_in_the_same_run_and_outlasts_folding(talk, serve, workspace):
    (workspace / "log").write_text("an ordinary line\n" * 900)
    reads = [call("read_file", path="log", start_line=n + 1) for n in range(8)]
    server = serve(call("press_ctrl_c"), *reads, "Done.")
    chat = talk(server, tools=[press_ctrl_c], context_tokens=8000)
    with pytest.raises(KeyboardInterrupt):
        chat.say("Sort the files")
    assert chat.unfinished
    assert chat.run == chat.go_on("leave the zip files alone").run
    assert said(server.requests[-1]).endswith("own words:\nSort the files\n\nleave the zip files alone")


def test_a_new_task_gives_up_the_unfinished_one(talk, serve):
    server = serve(call("press_ctrl_c"), "Done.")
    chat = talk(server, tools=[press_ctrl_c])
    with pytest.raises(KeyboardInterrupt):
        chat.say("Sort the files")
    chat.say("Count them")
    assert said(server.requests[1]).endswith("Leave that task unfinished. A new one follows.\n\nCount them")
    assert_calls_and_results_pair_up(server.requests[1])


def test_a_task_that_speaks_of_repeating_is_offered_the_scheduler(talk, serve):
    server = serve("Fine.")
    chat = talk(server)
    chat.say("Sort Downloads")
    chat.say("Do that every day at 18:00")
    assert ["you can call schedule" in said(body) for body in server.requests] == [False, True]
    talk(server).say("Sort Downloads every day at 18:00")
    assert "schedule" in offered(server.requests[-1])


ASKS_AND_WRITES = Say(
    calls=[("ask_user", {"question": "Which year?"}), ("write_file", {"path": "guess", "content": "1"})]
)


def test_a_question_is_answered_before_anything_else_is_done(talk, serve, workspace):
    server = serve(ASKS_AND_WRITES, "Done.")
    talk(server, User(answer={"Which year?": "2024"}.get)).say("File the taxes")
    assert said(server.requests[1]).endswith('You asked: "Which year?" My answer: 2024')
    assert_calls_and_results_pair_up(server.requests[1])
    assert not (workspace / "guess").exists()


def test_unattended_the_run_stops_with_the_question_and_resumes_with_the_answer(cli, run, serve):
    server = serve(ASKS_AND_WRITES, "Done.")
    stopped = cli("run", "File the taxes", *server.flags(), "--json")
    assert (stopped.status, stopped.error["code"]) == (1, "NEEDS_ANSWER")
    assert stopped.error["details"] == {"question": "Which year?"}
    with fails("NEEDS_ANSWER"):
        run(server, "", resume=stopped.lines[-1]["run"])
    assert run(server, "2024", resume=stopped.lines[-1]["run"]).answer == "Done."
    assert said(server.requests[1]).count("2024") == 1


def test_a_step_limit_offers_to_go_on_each_time_it_is_reached(talk, serve):
    server, answers = serve(call("list_directory")), [False, True]
    with fails("LIMIT", "after 2 step(s)"):
        talk(server, User(go_on=lambda _reason: answers.pop()), max_steps=2).say("Look")
    assert (len(server.requests), answers) == (4, [])


def test_a_time_limit_stops_between_steps_and_can_be_passed(talk, serve):
    def slow(_body):
        time.sleep(0.01)
        return call("list_directory")

    chat = talk(serve(slow, "Done."), max_minutes=0.0001)
    with fails("LIMIT", "--max-minutes"):
        chat.say("Look")
    assert chat.go_on().answer == "Done."


def test_compacting_lasts_when_the_chat_is_reopened_and_clearing_forgets_all(talk, serve, workspace):
    (workspace / "log").write_text("an ordinary line\n" * 900)
    server = serve(call("read_file", path="log"), "It is dull.", "Yes.", "Hello.")
    chat = talk(server)
    chat.say("Read the log")
    chat.compact()
    reopened = talk()
    reopened.reopen(chat.run)
    reopened.say("Sure?")
    assert size(server.requests[2]) < size(server.requests[1]) - 3000
    assert '- read_file(path="log"): done' in said(server.requests[2])
    assert "Read the log" in said(server.requests[2])
    reopened.clear()
    reopened.say("Hi")
    assert said(server.requests[3]) == "Hi"


def test_another_model_takes_over_the_history_and_a_wrong_name_changes_nothing(talk, serve):
    server = serve("One.", "Two.")
    chat = talk(server)
    chat.say("First")
    with fails("INVALID_ARGS", "does not name a model"):
        chat.use("nonesuch")
    chat.use("openai:other")
    chat.say("Second")
    assert (server.requests[1]["model"], said(server.requests[1])) == ("other", "First\nSecond")


def test_a_resumed_run_still_asks_before_it_visits_a_site_that_the_user_never_named(run, serve):
    server = serve(call("list_directory"), lambda _: call("fetch_page", url=server.url()), "Done.")
    with fails("LIMIT") as stopped:
        run(server, max_steps=1)
    run(server, "", resume=stopped.value.run)
    assert "has read untrusted text" in results(server.requests[2])[-1]
