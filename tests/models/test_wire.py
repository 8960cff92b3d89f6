"""The three adapters, with the vendors' own SDKs as the judges of what goes over the wire."""

import base64
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import anthropic
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from deskhand.config import Config
from deskhand.models.messages import Listener, Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from deskhand.models.providers import open_model
from fixtures.scripted_model import PROVIDERS, Raw, Say, deltas, refusal

READ = ToolSpec("read_file", "Read.", {"type": "object", "properties": {"path": {"type": "string"}}})
ASK = Request("Be brief.", (UserMessage("Read both"),), (READ,))
TWO_READS = Say("Voilà\u2028 订单", [("read_file", {"path": "é.txt"}), ("read_file", {"path": "b}\n.txt"})])


@pytest.fixture
def history(tmp_path):
    (tmp_path / "shot.png").write_bytes(b"\x89PNG")
    calls = (ToolCall("a", "read_file", {"path": "a"}), ToolCall("b", "read_file", '{"path": '))
    messages = (
        UserMessage("Read both"),
        Reply("", calls),
        ToolResult("a", "read_file", "a picture", image=str(tmp_path / "shot.png")),
        ToolResult("b", "read_file", "not JSON", "INVALID_ARGS"),
        UserMessage("Go on"),
    )
    return Request("Be brief.", messages, (READ,), schema={"type": "object"})


def drained(value):
    """The SDKs' lists are validated only as they are read."""
    if isinstance(value, dict):
        return {key: drained(item) for key, item in value.items()}
    return [drained(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("provider", PROVIDERS)
def test_text_streams_and_calls_and_token_counts_arrive(serve, connect, provider):
    pieces = []
    reply = connect(serve(TWO_READS), provider).reply(ASK, Listener(text=pieces.append))
    assert len(pieces) == 2
    assert "".join(pieces) == reply.text == TWO_READS.text
    assert [(call.name, call.args) for call in reply.calls] == TWO_READS.calls
    assert (reply.input_tokens, reply.output_tokens, reply.cut_off) == (11, 7, False)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_reply_that_hit_the_length_limit_says_so(serve, connect, provider):
    assert connect(serve(Say("and th", cut_off=True)), provider).reply(ASK, Listener()).cut_off


@pytest.mark.parametrize(
    ("provider", "form"),
    [("openai", CompletionCreateParamsStreaming), ("anthropic", MessageCreateParamsStreaming)],
)
def test_a_request_holds_only_what_the_vendors_sdk_declares(serve, connect, history, provider, form):
    server = serve("ok")
    connect(server, provider).reply(history, Listener())
    judge = TypeAdapter(form)
    assert drained(judge.validate_python(server.requests[0])) == server.requests[0]
    assert base64.b64encode(b"\x89PNG").decode() in json.dumps(server.requests[0])


def test_openais_sdk_reads_the_same_from_the_stream(serve, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    server = serve(TWO_READS)
    ours = connect(server).reply(ASK, Listener())
    with openai.OpenAI(base_url=server.url()).chat.completions.stream(model="m", messages=[]) as stream:
        theirs = stream.get_final_completion()
    message = theirs.choices[0].message
    assert (ours.text, ours.input_tokens) == (message.content, theirs.usage.prompt_tokens)
    assert [call.args for call in ours.calls] == [
        json.loads(c.function.arguments) for c in message.tool_calls
    ]
    assert server.headers[0]["authorization"] == server.headers[1]["authorization"]


def test_anthropics_sdk_reads_the_same_from_the_stream(serve, connect, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    server = serve(TWO_READS)
    ours = connect(server, "anthropic").reply(ASK, Listener())
    client = anthropic.Anthropic(base_url=server.url("anthropic"))
    with client.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
        theirs = stream.get_final_message()
    assert (ours.text, ours.output_tokens) == (theirs.content[0].text, theirs.usage.output_tokens)
    assert [call.args for call in ours.calls] == [block.input for block in theirs.content[1:]]
    assert server.headers[0]["anthropic-version"] == server.headers[1]["anthropic-version"]
    assert server.headers[0]["x-api-key"] == "key"


def test_anthropic_gets_alternating_turns_with_results_first(serve, connect, history):
    server = serve("ok")
    connect(server, "anthropic").reply(history, Listener())
    turns = server.requests[0]["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user"]
    assert [block["type"] for block in turns[2]["content"]] == ["tool_result", "tool_result", "text"]


def test_anthropics_signed_thinking_goes_back_unchanged(serve, connect):
    thinking = {"type": "thinking", "thinking": "hm", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "t", "name": "read_file", "input": {"path": "a"}}
    server = serve(Raw({"type": "message", "content": [thinking, use], "stop_reason": "tool_use"}), "ok")
    model = connect(server, "anthropic")
    reply = model.reply(ASK, Listener())
    model.reply(replace(ASK, messages=(*ASK.messages, reply, ToolResult("t", "read_file", "x"))), Listener())
    assert server.requests[1]["messages"][1]["content"] == [thinking, use]


def test_ollama_is_told_the_window_and_not_to_cut_the_prompt(serve, connect):
    server = serve("ok")
    connect(server, "ollama").reply(ASK, Listener())
    assert server.requests[0]["options"] == {"num_ctx": 16384}
    assert server.requests[0]["truncate"] is False


def fragment(arguments, name=None, **fields):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return {"tool_calls": [fields | {"function": function}]}


def one_after_another(first, second, rest):
    return [
        fragment('{"path"', "read_file", **first),
        fragment(': "a"}', **rest),
        fragment('{"path"', "read_file", **second),
        fragment(': "b"}', **rest),
    ]


FRAGMENTED = {
    "interleaved": [
        fragment('{"path"', "read_file", index=0, id="x"),
        fragment('{"path"', "read_file", index=1, id="y"),
        fragment(': "a"}', index=0),
        fragment(': "b"}', index=1),
    ],
    "interleaved by id": [
        fragment('{"path"', "read_file", index=0, id="x"),
        fragment('{"path"', "read_file", index=0, id="y"),
        fragment(': "a"}', index=0, id="x"),
        fragment(': "b"}', index=0, id="y"),
    ],
    "announced together": [
        fragment("", "read_file", index=0, id="x"),
        fragment("", "read_file", index=0, id="y"),
        fragment('{"path": "a"}', index=0),
        fragment('{"path": "b"}', index=0),
    ],
    "both at index 0": one_after_another({"index": 0, "id": "x"}, {"index": 0, "id": "y"}, {"index": 0}),
    "no index": one_after_another({"id": "x"}, {"id": "y"}, {}),
    "no index or id": one_after_another({}, {}, {}),
    "one id": one_after_another({"index": 0, "id": "x"}, {"index": 0, "id": "x"}, {"index": 0, "id": "x"}),
    "objects": [fragment({"path": "a"}, "read_file"), fragment({"path": "b"}, "read_file")],
    "the name repeated": [
        fragment(piece, "read_file", index=index, id=path)
        for index, path in enumerate("ab")
        for piece in ('{"path"', f': "{path}"}}', "")
    ],
}


@pytest.mark.parametrize("variant", FRAGMENTED)
def test_simultaneous_calls_keep_their_own_arguments(serve, connect, variant):
    reply = connect(serve(deltas(*FRAGMENTED[variant]))).reply(ASK, Listener())
    assert [(call.name, call.args) for call in reply.calls] == [("read_file", {"path": p}) for p in "ab"]


@pytest.mark.parametrize("indent", [None, 0, 2])
def test_a_server_that_does_not_stream_is_read_too(serve, connect, indent):
    message = {"content": "hi", "tool_calls": fragment('{"path": "a"}', "read_file", id="x")["tool_calls"]}
    body = json.dumps({"choices": [{"message": message}]}, indent=indent) + "\n"
    reply = connect(serve(Raw(body))).reply(ASK, Listener())
    assert (reply.text, reply.calls[0].args) == ("hi", {"path": "a"})


@pytest.mark.parametrize(
    ("unwanted", "said"), [("stream_options", "unknown field stream_options"), ("image_url", "text only")]
)
def test_what_a_server_refuses_is_left_out_from_then_on(serve, connect, history, unwanted, said):
    server = serve(lambda body: refusal(said) if unwanted in json.dumps(body) else "ok")
    model = connect(server)
    assert [model.reply(history, Listener()).text for _ in range(2)] == ["ok", "ok"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("unwanted", "said"),
    [
        ("max_tokens", "Unsupported parameter: 'max_tokens' is not supported with this model."),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
    ],
)
def test_a_reasoning_model_is_asked_without_a_cap_or_a_temperature(serve, connect, unwanted, said):
    server = serve(lambda body: refusal(said) if unwanted in body else "ok")
    assert connect(server).reply(replace(ASK, max_tokens=9, temperature=0), Listener()).text == "ok"


@pytest.mark.parametrize(
    ("provider", "path"),
    [("openai", "/chat/completions"), ("anthropic", "/v1/messages"), ("ollama", "/api/chat/")],
)
def test_an_address_may_end_in_the_path_that_is_posted_to(serve, provider, path):
    with closing(open_model(Config(), f"{provider}:x", serve("ok").url(provider) + path)) as model:
        assert model.reply(ASK, Listener()).text == "ok"
