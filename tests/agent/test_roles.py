"""Named models, the planner, and what may go to a remote model. Here `local = false` makes one remote."""

import base64
import json

import pytest

from deskhand import events
from deskhand.event_log import Usage, usage_by_model
from deskhand.gate.intent import Effect
from deskhand.gate.tool import tool
from deskhand.models.roles import consult
from deskhand.web.proxies import is_on_this_machine
from fixtures.errors import fails
from fixtures.scripted_model import PROVIDERS, call
from tests.agent.requests import of, results, said

PLAN = call("propose_plan", goal="A note", steps=["Write a.txt"])
WRITE = call("write_file", path="a.txt", content="x")
MISS = call("read_file", path="absent.txt")


@pytest.fixture
def configure(home):
    def write(small, big, top="", *, remote=False, provider="openai"):
        (home / "config.toml").write_text(
            f'model = "small"\n{top}\n'
            f'[models.small]\nmodel = "openai:worker"\nbase_url = "{small.url()}"\n'
            f'[models.big]\nmodel = "{provider}:sage"\nbase_url = "{big.url(provider)}"\n'
            f'api_key_env = "SAGE_PASS"\nlocal = {str(not remote).lower()}\n'
        )

    return write


def test_the_planner_plans_and_the_worker_works_each_with_its_own_key(cli, serve, configure, workspace):
    small, big = serve(WRITE, "Done."), serve(PLAN)
    configure(small, big)
    keys = {"SAGE_PASS": "sage", "OPENAI_API_KEY": "usual"}
    assert cli("run", "Note it", "--planner", "big", "--mode", "auto", env=keys).status == 0
    assert "1. Write a.txt" in said(small.requests[0])
    assert (workspace / "a.txt").exists()
    assert [head["authorization"] for head in (*big.headers, *small.headers)] == ["Bearer sage", None, None]


def test_a_named_models_run_resumes_with_its_key(talk, serve, configure, monkeypatch):
    monkeypatch.setenv("SAGE_PASS", "sage")
    big = serve(MISS, "Done.")
    configure(serve("unused"), big)
    with fails("LIMIT") as stopped:
        talk(model="big", max_steps=1).say("Look")
    resumed = talk()
    resumed.reopen(stopped.value.run)
    resumed.go_on()
    assert big.headers[1]["authorization"] == "Bearer sage"


def test_after_repeated_failure_the_planner_takes_the_step_and_hands_back(talk, serve, configure, seen):
    small, big = serve(MISS, MISS, MISS, "Done."), serve(call("list_directory"), WRITE)
    configure(small, big, 'planner = "big"')
    talk().say("Note it")
    assert [event.model for event in of(seen, events.Escalated)] == ["openai:sage"]
    assert "NOT_FOUND" in results(big.requests[0])[-1]
    assert usage_by_model(seen) == {"openai:worker": Usage(4, 44, 28), "openai:sage": Usage(2, 22, 14)}


def test_a_command_that_keeps_failing_goes_to_the_planner_too(talk, serve, configure):
    configure(serve(call("execute_command", command="false")), serve("It cannot work."), 'planner = "big"')
    assert talk().say("Build it").answer == "It cannot work."


def test_a_denial_is_not_taken_to_the_planner(talk, serve, configure):
    big = serve("unused")
    configure(serve(WRITE, WRITE, WRITE, WRITE, "I may not."), big, 'planner = "big"')
    talk(mode="read-only").say("Note it")
    assert big.requests == []


def test_a_plan_that_no_longer_fits_goes_back_and_the_new_one_takes_its_place(talk, serve, configure):
    small = serve(call("replan", reason="a.txt is a folder"), "Done.")
    big = serve(PLAN, call("propose_plan", goal="A note", steps=["Write b.txt"]))
    configure(small, big)
    chat = talk(planner="big")
    chat.say("Note it")
    assert "a.txt is a folder" in json.dumps(big.requests[1])
    assert said(small.requests[1]).endswith("1. Write b.txt")


@pytest.mark.parametrize("answer", [True, False, None])
def test_what_a_local_model_has_seen_goes_to_a_remote_one_only_on_a_yes(talk, serve, configure, answer):
    asked, big = [], serve("Done.")
    configure(serve(MISS, MISS, MISS, MISS, "I cannot."), big, 'planner = "big"', remote=True)
    approve = None if answer is None else lambda question: asked.append(question) or answer
    talk(approve=approve).say("Look")
    assert len(big.requests) == (answer is True)
    assert [question.tool for question in asked] == ([] if answer is None else ["remote_model"])


def test_changing_to_a_remote_model_asks_unless_the_chat_is_empty_or_a_rule_allows(
    talk, serve, configure, home
):
    big = serve("Hello.")
    configure(serve("Hello."), big, remote=True)
    chat = talk()
    chat.say("My diary says…")
    chat.use("big")
    with fails("DENIED", "from a local model to openai:sage"):
        chat.say("And?")
    diary = chat.run
    chat.clear()
    chat.say("Hi")
    assert [said(body) for body in big.requests] == ["Hi"]
    (home / "policy.toml").write_text('[[rule]]\naction = "allow"\ntool = "remote_model"')
    chat.reopen(diary)
    assert chat.go_on().answer == "Hello."


@tool(effect=Effect.READ)
def look(call):
    """Asks about a picture."""
    return consult(call, "Where is OK?", purpose="vision", image=b"\x89PNG picture")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_vision_model_of_any_provider_gets_the_picture(talk, serve, configure, seen, provider):
    small, big = serve(call("look"), "Done."), serve("Top left.")
    configure(small, big, 'vision = "big"', provider=provider)
    talk(tools=[look]).say("Look")
    assert base64.b64encode(b"\x89PNG picture").decode() in json.dumps(big.requests[0])
    assert "Top left." in results(small.requests[1])[0]
    assert usage_by_model(seen)[f"{provider}:sage"].input_tokens == 11


def test_a_picture_goes_to_a_remote_vision_model_only_on_a_yes(talk, serve, configure):
    small, big = serve(call("look"), "Done."), serve("unused")
    configure(small, big, 'vision = "big"', remote=True)
    talk(tools=[look]).say("Look")
    assert ("needs approval" in results(small.requests[1])[0], big.requests) == (True, [])


def test_local_only_refuses_a_remote_model_in_every_role(talk, serve, configure):
    small, big = serve(call("look"), MISS, MISS, MISS, "I cannot."), serve("unused")
    configure(small, big, 'local_only = true\nvision = "big"\nplanner = "big"', remote=True)
    for choices in ({"model": "big"}, {"planner": "big"}, {"model": "ollama:x-cloud", "base_url": big.url()}):
        with fails("DENIED", "local_only"):
            talk(**choices).say("Look")
    talk(tools=[look], approve=lambda _question: True).say("Look")
    assert ("local_only" in results(small.requests[1])[0], big.requests) == (True, [])


@pytest.mark.parametrize(
    ("host", "local"),
    [("LOCALHOST:1", True), ("[::1]", True), ("localhost.invalid", False), ("127.0.0.1@a.invalid", False)],
)
def test_only_this_machines_address_is_local(host, local):
    assert is_on_this_machine(f"http://{host}/v1") is local


def test_anthropic_is_asked_to_cache_a_prefix_that_stays_the_same(run, serve, seen):
    server = serve(call("list_directory"), "Done.")
    run(server, provider="anthropic")
    first, second = server.requests
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])
    assert first["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert second["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}
    assert usage_by_model(seen)["anthropic:scripted"].cached_tokens == 12
