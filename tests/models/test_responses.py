"""The Responses API, against a local server that refuses what OpenAI refuses."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace

import openai
import pytest
from openai.types.responses import ResponseInputParam, ResponseStreamEvent
from pydantic import TypeAdapter

from deskhand import Agent
from deskhand.config import Config
from deskhand.models.messages import Listener, Request, ToolResult, ToolSpec, UserMessage
from deskhand.models.providers import open_model
from fixtures.errors import fails
from fixtures.openai_server import THOUGHT, OpenAIServer, Output, function_call, message, stream_of
from fixtures.scripted_model import Raw, Say, call, refusal

SOL, ASTRA = "gpt-5.6-sol", "gpt-6.3-astra"
LOOK = ToolSpec("look", "Look.", {"type": "object", "properties": {"at": {"type": "string"}}})
ASKED = Request("Be brief.", (UserMessage("Hello"),), (LOOK,))
LIST = call("list_directory", path=".")


@pytest.fixture
def strict():
    with ExitStack() as servers:
        yield lambda *script, **rules: servers.enter_context(closing(OpenAIServer(*script, **rules)))


@pytest.fixture
def reach():
    with ExitStack() as models:

        def opened(server, name=SOL, path="/responses", **settings):
            model = open_model(Config(**settings), f"openai:{name}", server.url() + path)
            return models.enter_context(closing(model))

        yield opened


def after(request, reply):
    results = (ToolResult(made.id, made.name, "seen") for made in reply.calls)
    return replace(request, messages=(*request.messages, reply, *results, UserMessage("Go on")))


def kinds(body):
    return [item.get("role") or item["type"] for item in body["input"]]


@pytest.mark.parametrize("name", [SOL, ASTRA])
def test_a_model_that_refuses_tools_on_chat_completions_works_with_nothing_set(strict, workspace, name, seen):
    server = strict(LIST, LIST, "Done.")
    result = Agent(f"openai:{name}", server.url(), workspace).run("Look", on_event=seen.append)
    assert result.answer == "Done."
    assert server.paths == ["/v1/chat/completions", *["/v1/responses"] * 3]
    first, second, last = server.requests
    assert kinds(last) == ["user", *["reasoning", "function_call", "function_call_output"] * 2]
    assert last["input"][1] == server.reasoning(1)
    assert not any(body["store"] for body in server.requests)
    assert json.dumps(second).startswith(json.dumps(first).removesuffix("]}"))
    assert "".join(event.text for event in seen if event.type == "reasoning_delta") == THOUGHT * 3
    assert [event.cached_tokens for event in seen if event.type == "replied"] == [6, 6, 6]


@pytest.mark.parametrize("url", [None, "https://eu.api.openai.com/v1/chat/completions"])
def test_openais_own_address_is_opened_for_responses(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with closing(open_model(Config(), f"openai:{SOL}", url)) as model:
        assert model.transport.url(model.chat_path).endswith("api.openai.com/v1/responses")


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        (404, "This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
        (400, "The chatCompletion operation does not work with the specified model, gpt-5.1-codex."),
        (400, 'model "gpt-5.4" is not accessible via the /chat/completions endpoint'),
        (400, "litellm.BadRequestError: OpenAIException - Please use the Responses API for this model."),
    ],
)
def test_each_wording_of_the_request_for_responses_is_followed(strict, reach, status, words):
    server = strict(refusal(words, status), "Hello.")
    assert reach(server, "gpt-5.4", "").reply(ASKED, Listener()).text == "Hello."
    assert server.paths == ["/v1/chat/completions", "/v1/responses"]


def test_another_refusal_stays_on_chat_completions(strict, reach):
    server = strict(refusal("Too many responses were asked for"))
    with fails("MODEL_ERROR", "Too many"):
        reach(server, "gpt-5.4", "").reply(ASKED, Listener())
    assert server.paths == ["/v1/chat/completions"]


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ("2025-04-01-preview", "/openai/responses?api-version=2025-04-01-preview"),
        ("2024-10-21", "/openai/v1/responses"),
    ],
)
def test_an_azure_deployment_moves_from_the_path_to_the_body(strict, version, path):
    server = strict("Hello.")
    url = f"{server.url('anthropic')}/openai/deployments/{SOL}/chat/completions?api-version={version}"
    with closing(open_model(Config(), f"openai:{ASTRA}", url)) as model:
        assert model.reply(ASKED, Listener()).text == "Hello."
    assert (server.paths[-1], server.requests[-1]["model"]) == (path, SOL)


def test_a_gateway_without_responses_gets_no_reasoning_where_the_model_allows_that(strict, reach):
    server, notices = strict("Hello."), []
    check = server.check_responses
    server.check_responses = lambda _path, body: check("/nowhere", body)
    assert reach(server, path="").reply(ASKED, Listener(notice=notices.append)).text == "Hello."
    assert server.requests[-1]["reasoning_effort"] == "none"
    assert "without reasoning" in notices[0]
    with fails("MODEL_ERROR", ASTRA):
        reach(server, ASTRA, "").reply(ASKED, Listener())


def test_items_go_back_in_order_with_their_phase_and_as_the_sdk_types_them(strict, reach, tmp_path):
    server = strict("Fine.")
    items = [
        server.reasoning("a"),
        message("Looking.", "commentary"),
        function_call("one", "look", {"at": "a"}),
        server.reasoning("b"),
        function_call("two", "look", {}),
        message("Done.", "final_answer"),
        server.reasoning("last"),
    ]
    server.script.insert(0, Output(items))
    model, pieces = reach(server), []
    reply = model.reply(ASKED, Listener(text=pieces.append))
    assert "".join(pieces) == reply.text == "Looking.\n\nDone."
    (picture := tmp_path / "a.png").write_bytes(b"png")
    results = ToolResult("one", "look", "seen", image=str(picture)), ToolResult("two", "look", "seen")
    then = (*ASKED.messages, reply, *results, UserMessage("And this?", "cG5n"))
    model.reply(replace(ASKED, messages=then, schema=LOOK.schema), Listener())

    body = server.requests[-1]
    assert kinds(body)[1:7] == [
        "reasoning",
        "assistant",
        "function_call",
        "reasoning",
        "function_call",
        "assistant",
    ]
    said = [(item["content"], item["phase"]) for item in body["input"] if item.get("role") == "assistant"]
    assert said == [("Looking.", "commentary"), ("Done.", "final_answer")]
    assert body["input"][7]["output"][1] == body["input"][9]["content"][1]
    assert body["input"][7]["output"][1]["image_url"] == "data:image/png;base64,cG5n"
    assert body["text"]["format"]["schema"] == LOOK.schema
    assert TypeAdapter(ResponseInputParam).validate_python(body["input"])
    assert server.refused == []


def test_a_key_in_a_message_does_not_go_back_with_its_phase(strict, workspace):
    key = "ghp_" + "a1B2" * 9
    server = strict(Say(f"I saw {key}.", LIST.calls), "Done.")
    Agent(f"openai:{SOL}", f"{server.url()}/responses", workspace).run("Look")
    assert server.requests[-1]["input"][2]["content"] == "I saw [masked-key]."
    assert server.requests[-1]["input"][2]["phase"] == "commentary"


@pytest.mark.full
def test_the_sdk_reads_the_servers_stream_as_we_do(strict, reach):
    server = strict(Say("Looking.", [("look", {"at": "é"})]))
    with (
        openai.OpenAI(base_url=server.url(), api_key="none") as client,
        client.responses.stream(model=SOL, input=[{"role": "user", "content": "Hi"}]) as stream,
    ):
        theirs = stream.get_final_response()
    ours = reach(server).reply(ASKED, Listener())
    assert (ours.text, ours.input_tokens) == (theirs.output_text, theirs.usage.input_tokens)
    assert ours.calls[0].args == json.loads(theirs.output[-1].arguments)
    for event in stream_of(Output([server.reasoning(1), message("Hi"), function_call("c", "look", {})])):
        TypeAdapter(ResponseStreamEvent).validate_python(event)


@pytest.mark.parametrize("left_out", ["output", "output and done", "done"])
def test_a_gateway_may_give_the_items_only_one_way(strict, reach, left_out):
    events = stream_of(Output([message("Looking."), function_call("c", "look", {"at": "a"})]))
    if "output" in left_out:
        events[-1]["response"]["output"] = []
    if "done" in left_out:
        events = [event for event in events if event["type"] != "response.output_item.done"]
    reply = reach(strict(Raw(events))).reply(ASKED, Listener())
    assert (reply.text, [(it.id, it.args) for it in reply.calls]) == ("Looking.", [("c", {"at": "a"})])


def test_an_account_that_may_not_stream_or_see_summaries_gets_whole_replies(strict, reach):
    server, pieces = strict(call("look"), "Hello.", verified=False), []
    model = reach(server, reasoning="high")
    model.reply(after(ASKED, model.reply(ASKED, Listener())), Listener(text=pieces.append))
    assert pieces == ["Hello."]
    assert server.requests[-1]["reasoning"] == {"effort": "high"}
    assert "reasoning" in kinds(server.requests[-1])
    assert len(server.refused) == 2


def test_a_model_that_does_not_reason_is_asked_for_none_of_that(strict, reach):
    server, notices = strict("Hello."), []
    reach(server, "gpt-4.1").reply(ASKED, Listener(notice=notices.append))
    assert notices == []
    reach(server, "gpt-4.1", reasoning="low").reply(ASKED, Listener(notice=notices.append))
    assert notices == ["gpt-4.1 does not take reasoning = low, so that is left out"]


@pytest.mark.parametrize(
    ("name", "asked", "sent"),
    [(SOL, "none", "none"), (SOL, "minimal", "low"), (ASTRA, "none", "low"), ("gpt-5.4", "max", "xhigh")],
)
@pytest.mark.parametrize("path", ["/responses", ""])
def test_a_model_gets_the_nearest_effort_that_it_takes(strict, reach, name, asked, sent, path):
    server, notices = strict("Hello."), []
    model = reach(server, name, path, reasoning=asked, max_output_tokens=5000)
    model.reply(replace(ASKED, temperature=0, max_tokens=100), Listener(notice=notices.append))
    [body] = server.requests
    assert (body.get("reasoning_effort") or body["reasoning"]["effort"]) == sent
    assert 5000 in (body.get(name) for name in ("max_output_tokens", "max_tokens", "max_completion_tokens"))
    assert len(notices) == (asked != sent)


HALF = [message("I have deleted"), function_call("c", "write_file", {"path": "a.txt", "content": "a"})]
FLAT_ERROR = {"type": "error", "code": "invalid_prompt", "message": "Flagged here", "param": None}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (Output(HALF, "failed", {"error": {"code": "server_error", "message": "It broke"}}), "It broke"),
        (Output(HALF, "failed", {"error": {"code": "bio_policy", "message": "Not allowed"}}), "Not allowed"),
        (Output(HALF, "failed"), "failed"),
        (Output(HALF, "incomplete", {"incomplete_details": {"reason": "content_filter"}}), "content_filter"),
        (Output(HALF, "incomplete", {"incomplete_details": {"reason": "max_messages"}}), "max_messages"),
        (Output([*HALF, message("I cannot help.", refusal=True)]), "I cannot help."),
        (Raw([*stream_of(Output(HALF))[:-1], FLAT_ERROR]), "Flagged here"),
        (Raw(stream_of(Output(HALF))[:-1]), "ended before it was whole"),
        (Raw({"status": "cancelled", "output": HALF}), "cancelled"),
    ],
)
def test_a_reply_that_ends_in_an_error_is_neither_an_answer_nor_a_call(strict, reach, waits, entry, words):
    with fails("MODEL_ERROR", words):
        reach(strict(entry)).reply(ASKED, Listener())


def test_commentary_is_neither_an_answer_nor_a_part_of_the_json(strict, reach, workspace):
    aside = message("I will look now.", "commentary")
    server = strict(Output([aside]), "Done.", Output([aside, message("{}", "final_answer")]))
    assert Agent(f"openai:{SOL}", f"{server.url()}/responses", workspace).run("Go").answer == "Done."
    assert "called no tool" in server.requests[1]["input"][-1]["content"]
    assert reach(server).reply(replace(ASKED, schema=LOOK.schema), Listener()).text == "{}"


def test_a_reply_that_has_used_up_the_limit_is_cut_off_whatever_its_status(strict, reach):
    server = strict(Output([message("Half a sen")], fields={"usage": {"output_tokens": 16}}))
    assert reach(server, max_output_tokens=5).reply(ASKED, Listener()).cut_off
    assert not reach(server, max_output_tokens=17).reply(ASKED, Listener()).cut_off


def test_a_reply_that_is_cut_off_while_it_reasons_is_asked_for_again(strict, workspace):
    server = strict(Say(cut_off=True), Say("Half a sen", cut_off=True), "Done.")
    assert Agent(f"openai:{SOL}", f"{server.url()}/responses", workspace).run("Go").answer == "Done."
    assert server.refused == []


@pytest.mark.parametrize("in_stream", [False, True])
def test_an_overflow_leads_to_compaction(strict, workspace, seen, in_stream):
    error = {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}
    overflow = Output([], "failed", {"error": error}) if in_stream else Raw({"error": error}, 400)
    for name in "abc":
        (workspace / name).write_text(f"{name} word and word\n" * 1500)
    reads = [call("read_file", path=name) for name in "abc"]
    server = strict(*reads, overflow, "Done.")
    agent = Agent(f"openai:{SOL}", f"{server.url()}/responses", workspace)
    assert agent.run("Read", on_event=seen.append).answer == "Done."
    assert "compacted" in [event.type for event in seen]
    assert server.refused == []


def test_reasoning_that_another_account_encrypted_is_dropped_once(strict, reach):
    request = after(ASKED, reach(strict(call("look"))).reply(ASKED, Listener()))
    server = strict("Seen.", account="second")
    model = reach(server)
    model.reply(after(request, model.reply(request, Listener())), Listener())
    assert len(server.refused) == 1
    assert [it for it in server.requests[-1]["input"] if it["type"] == "reasoning"] == [server.reasoning(1)]


def test_reasoning_that_is_refused_inside_the_stream_is_dropped_too(strict, reach):
    error = {"code": "invalid_encrypted_content", "message": "It could not be verified."}
    server = strict(call("look"), Output([], "failed", {"error": error}), "Seen.")
    model = reach(server)
    assert model.reply(after(ASKED, model.reply(ASKED, Listener())), Listener()).text == "Seen."
    assert ["reasoning" in kinds(body) for body in server.requests] == [False, True, False]


def test_a_gateway_that_changes_accounts_is_sent_no_more_reasoning(strict, reach):
    server, request = strict("Seen."), ASKED
    model = reach(server)
    for number in range(5):
        server.account = f"account {number}"
        request = after(request, model.reply(request, Listener()))
    assert len(server.refused) == 2


@pytest.mark.parametrize("paths", [("", "/responses"), ("/responses", "")], ids=["to it", "from it"])
def test_a_run_resumes_on_the_other_api(strict, workspace, seen, paths):
    server = strict(LIST, refusal("no credit", 402), "Done.")
    begin, finish = (Agent("openai:gpt-5.4", server.url() + path, workspace) for path in paths)
    with fails("MODEL_ERROR", "no credit"):
        begin.run("Look", on_event=seen.append)
    assert finish.run("", resume=seen[0].run).answer == "Done."
    assert server.paths[0] != server.paths[-1]
    assert "list_directory" in json.dumps(server.requests[-1].get("input") or server.requests[-1]["messages"])
    assert server.refused == []
