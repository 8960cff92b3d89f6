"""The Messages API: thinking, limits, the ways in which a reply ends, and the servers that copy the API."""

import json
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from pydantic import TypeAdapter

import deskhand
from deskhand import events
from deskhand.config import Config
from deskhand.models.messages import (
    ContextOverflow,
    Listener,
    Reply,
    Request,
    ToolCall,
    ToolResult,
    UserMessage,
)
from deskhand.models.providers import open_model
from fixtures.anthropic_server import THOUGHT, AnthropicServer, error, stream_of, thinking_in
from fixtures.errors import fails
from fixtures.scripted_model import Raw, call, refusal

ASK = Request("Be brief.", (UserMessage("Hello"),))
HALF = [{"type": "text", "text": "I have del"}]
THINKING = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "t", "name": "list_directory", "input": {}}
SUMMARIZED = {"type": "adaptive", "display": "summarized"}


@pytest.fixture
def closed():
    with ExitStack() as stack:
        yield lambda opened: stack.enter_context(closing(opened))


@pytest.fixture
def claude(closed):
    return lambda *script, **options: closed(AnthropicServer(*script, **options))


@pytest.fixture
def model(closed):
    def opened(server, name="claude-opus-5-5", **settings):
        config = Config(model=f"anthropic:{name}", base_url=server.url("anthropic"), **settings)
        return closed(open_model(config))

    return opened


@pytest.fixture
def task(workspace, seen):
    def run(server, name="claude-opus-5-5"):
        return deskhand.Agent(f"anthropic:{name}", server.url("anthropic"), workspace).run("Go", seen.append)

    return run


def test_long_thinking_does_not_use_up_the_reply(claude, task):
    assert task(claude("Done.", thinks_for=40_000)).answer == "Done."


@pytest.mark.parametrize(
    ("name", "options", "settings", "sent"),
    [
        ("claude-opus-5-5", {"window": 1_000_000}, {}, 128_000),
        ("claude-opus-5-5", {"describes": False}, {}, 50_000),
        ("claude-opus-5-5", {}, {"context_tokens": 20_000}, 5000),
        ("claude-opus-5-5", {}, {"max_output_tokens": 90_000}, 90_000),
        ("claude-opus-5-5", {}, {"max_output_tokens": 500}, 500),
        ("older", {}, {}, 8192),
        ("older", {"describes": False}, {"max_output_tokens": 30_000}, 8192),
    ],
)
def test_max_tokens_is_the_setting_or_generous_within_the_models_limit(
    claude, model, name, options, settings, sent
):
    server = claude("ok", **options)
    model(server, name, **settings).reply(ASK, Listener())
    assert server.requests[0]["max_tokens"] == sent


@pytest.mark.parametrize(
    "words",
    [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "max_tokens参数非法：限制数值范围[1,8192]",
        "`max_tokens` must be less than or equal to `8192`",
    ],
)
def test_a_limit_is_read_from_another_servers_refusal(serve, model, words):
    server = serve(lambda body: refusal(words) if body["max_tokens"] > 8192 else "ok")
    assert model(server, "other").reply(ASK, Listener()).text == "ok"
    assert server.requests[-1]["max_tokens"] == 8192


@pytest.mark.parametrize("describes", [True, False])
@pytest.mark.parametrize(
    ("name", "level", "thinking", "effort"),
    [
        ("claude-opus-5-5", None, SUMMARIZED, None),
        ("claude-opus-5-5", "xhigh", SUMMARIZED, "xhigh"),
        ("claude-opus-5-5", "none", SUMMARIZED, "low"),
        ("claude-sonnet-5-5", "none", {"type": "between_tools"}, None),
        ("claude-haiku-5-5", "none", {"type": "disabled"}, None),
        ("claude-opus-4-6", None, None, None),
        ("claude-opus-4-6", "xhigh", SUMMARIZED, "high"),
        ("claude-haiku-4-5", "medium", {"type": "enabled", "budget_tokens": 10_000}, None),
        ("newest", "minimal", SUMMARIZED, "low"),
        ("older", "max", {"type": "enabled", "budget_tokens": 6144}, None),
    ],
)
def test_reasoning_is_asked_for_as_each_model_takes_it(
    claude, model, describes, name, level, thinking, effort
):
    server = claude("ok", describes=describes)
    model(server, name, reasoning=level).reply(ASK, Listener())
    [body] = server.requests
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, effort)
    assert not (describes and server.refused)
    TypeAdapter(MessageCreateParamsStreaming).validate_python(body)


def test_the_user_hears_once_that_a_model_cannot_stop_thinking(claude, model):
    notices = []
    opus = model(claude("ok"), reasoning="none")
    for _ in range(2):
        opus.reply(ASK, Listener(notice=notices.append))
    assert ["always thinks" in notice for notice in notices] == [True]


def test_thinking_streams_also_from_a_model_that_turns_out_to_hide_it(claude, model):
    thoughts = []
    unknown = model(claude("ok", describes=False), "newest")
    for _ in range(2):
        assert unknown.reply(ASK, Listener(reasoning=thoughts.append)).text == "ok"
    assert thoughts == [THOUGHT]


def test_the_budget_leaves_room_for_the_longest_reply(claude, task, home, workspace):
    (workspace / "log").write_text("a line of an ordinary log\n" * 2000)
    (home / "config.toml").write_text("max_output_tokens = 30000")
    server = claude(
        *(call("read_file", path="log", start_line=n + 1) for n in range(8)), "Done.", window=60_000
    )
    task(server)
    assert max(len(json.dumps(body)) // 4 + body["max_tokens"] for body in server.requests) <= 60_000


@pytest.mark.parametrize(
    "ending",
    [
        stream_of(HALF, "refusal", stop_details={"type": "refusal", "explanation": "It could do harm."}),
        stream_of(HALF, "schema_enforcement_failed"),
        stream_of(HALF, "server_timeout"),
        stream_of(HALF, "sensitive"),
        stream_of(HALF, "a_reason_from_the_future"),
        stream_of(HALF, "pause_turn"),
        stream_of(HALF, "max_tokens"),
        stream_of(HALF, "end_turn")[:-2],
        [*stream_of(HALF, "end_turn")[:-2], error("overloaded_error", "Overloaded", 529).body],
        [*stream_of(HALF, "end_turn")[:-1], error("api_error", "Internal server error", 500).body],
    ],
)
def test_a_reply_that_does_not_end_well_is_never_an_answer(claude, task, waits, ending):
    with fails("MODEL_ERROR"):
        task(claude(Raw(ending)))


def test_a_refusal_gives_its_explanation(claude, model):
    details = {"type": "refusal", "explanation": "It could do harm."}
    with fails("MODEL_ERROR", "It could do harm"):
        model(claude(Raw(stream_of(HALF, "refusal", stop_details=details)))).reply(ASK, Listener())


def test_thinking_that_was_cut_off_is_not_sent_back(claude, task):
    unsigned = [THINKING | {"signature": ""}, {"type": "incomplete_thinking", "thinking": "so"}]
    server = claude(Raw(stream_of(unsigned, "max_tokens")), "Done.")
    assert task(server).answer == "Done."
    assert (server.refused, thinking_in(server.requests[1])) == ([], [])


@pytest.mark.parametrize(
    "overflow",
    [
        error("invalid_request_error", "prompt is too long: 60000 tokens > 40000 maximum", 400),
        error("request_too_large", "Request exceeds the maximum size", 413),
        Raw(stream_of(HALF, "model_context_window_exceeded")),
    ],
)
def test_overflow_leads_to_compaction(claude, task, seen, workspace, overflow):
    (workspace / "log").write_text("a line of an ordinary log\n" * 2000)
    replies = iter([*(call("read_file", path="log", start_line=n + 1) for n in range(7)), "Done."])
    server = claude(lambda body: overflow if len(json.dumps(body)) > 160_000 else next(replies))
    assert task(server).answer == "Done."
    assert server.refused == []
    assert any(isinstance(event, events.Compacted) for event in seen)


def test_a_server_that_counts_max_tokens_against_its_small_window_gets_a_lower_one(serve, model):
    words = "This model's maximum context length is 32768 tokens. However, you requested 50012 tokens."
    server = serve(lambda body: refusal(words) if body["max_tokens"] > 30_000 else "ok")
    small = model(server, "other")
    with pytest.raises(ContextOverflow):
        small.reply(ASK, Listener())
    assert small.reply(ASK, Listener()).text == "ok"


def delta(index=0, **fields):
    return {"type": "content_block_delta", "index": index, "delta": fields}


def start(block, index=0):
    return {"type": "content_block_start", "index": index, "content_block": block}


STOP = {"type": "message_stop"}
BEGUN_CALL = USE | {"input": None}


@pytest.mark.parametrize(
    "stream",
    [
        [
            delta(thinking="hm"),
            delta(text="Look."),
            start(BEGUN_CALL),
            delta(partial_json='{"path": "a"}'),
            STOP,
        ],
        [
            start(THINKING),
            start({"type": "text", "text": "Look."}),
            start(USE | {"input": {"path": "a"}}),
            STOP,
        ],
        [
            {"type": "message_start", "message": {"usage": None}},
            start({"type": "thinking", "thinking": None}),
            delta(thinking="hm"),
            start({"type": "text"}, 1),
            start(BEGUN_CALL, 2),
            delta(1, text="Look."),
            delta(2, partial_json={"path": "a"}),
            {"type": "message_delta", "delta": {"stop_reason": "tool_calls"}, "usage": None},
        ],
        {
            "content": [THINKING, {"type": "text", "text": "Look."}, USE | {"input": '{"path": "a"}'}],
            "usage": {},
        },
    ],
)
def test_what_a_bent_stream_plainly_means_is_taken(serve, model, stream):
    thoughts, texts = [], []
    reply = model(serve(Raw(stream)), "other").reply(ASK, Listener(texts.append, thoughts.append))
    assert (thoughts, texts, reply.text) == (["hm"], ["Look."], "Look.")
    assert reply.calls == (ToolCall("t", "list_directory", {"path": "a"}),)


def wants_thinking_back(body):
    """Answer as DeepSeek does, whose signatures are bound to nothing."""
    turns = [turn["content"] for turn in body["messages"] if turn["role"] == "assistant"]
    if body.get("thinking") != {"type": "disabled"} and any(THINKING not in turn for turn in turns):
        return refusal("The `content[].thinking` in the thinking mode must be passed back to the API.")
    return Raw(stream_of([THINKING, USE], "tool_use"))


def test_a_server_that_wants_all_thinking_back_gets_it_behind_a_changed_prefix(serve, model):
    server = serve(wants_thinking_back)
    deepseek = model(server, "deepseek-v4-pro")
    messages = (*ASK.messages, deepseek.reply(ASK, Listener()), ToolResult("t", "list_directory", "a"))
    deepseek.reply(Request("Another prompt.", messages), Listener())
    assert thinking_in(server.requests[-1]) == [THINKING]


def test_where_another_model_made_the_turn_thinking_is_turned_off_for_it(serve, model):
    server = serve(wants_thinking_back)
    foreign = Reply("", (ToolCall("t", "list_directory", {}),)), ToolResult("t", "list_directory", "a")
    reply = model(server, "deepseek-v4-pro").reply(
        replace(ASK, messages=(*ASK.messages, *foreign)), Listener()
    )
    assert reply.calls


@pytest.mark.parametrize("field", ["cache_control", "display", "output_config", "thinking"])
def test_a_field_that_a_gateway_does_not_know_is_left_out(serve, model, field):
    words = f"{field}: Extra inputs are not permitted"
    server = serve(lambda body: refusal(words) if f'"{field}"' in json.dumps(body) else "ok")
    assert model(server, reasoning="high").reply(ASK, Listener()).text == "ok"


def test_a_refusal_that_nothing_mends_ends_after_a_few_tries(serve, model):
    server = serve(refusal("thinking: the effort of max_tokens is not a signature"))
    with fails("MODEL_ERROR", "is not a signature"):
        model(server, reasoning="max").reply(ASK, Listener())
    assert len(server.requests) < 8
