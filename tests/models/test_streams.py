"""Servers bend the protocol. Where what was meant is plain, the reply is taken; an error never is."""

import json
import socket
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.config import Config
from deskhand.models.messages import ContextOverflow, Listener, Request, UserMessage
from deskhand.models.providers import open_model
from deskhand.models.reasoning_fields import ThinkTags
from deskhand.models.streams import DONE, stream_objects
from fixtures.errors import fails
from fixtures.scripted_model import Raw, deltas

ASK = Request("Be brief.", (UserMessage("Hello"),))


def chunk(delta=None, finish=None, **fields):
    return json.dumps({"choices": [{"delta": delta, "finish_reason": finish, **fields}]}, ensure_ascii=False)


A, B, STOP = chunk({"content": "订\u2028"}), chunk({"content": "单"}), chunk(finish="stop")
WHOLE = {"content": "订\u2028单"}
BENT = {
    "no finish_reason": f"data: {A}\n\ndata: {B}\n\ndata: [DONE]\n\n",
    "no [DONE] or last line break": f"data: {A}\n\ndata: {B}\n\ndata: {STOP}",
    "no blank lines or spaces": f"data:{A}\ndata:{B}\ndata:{STOP}\ndata:[DONE]",
    "comments and pings": f": WAIT\n\ndata: {A}\n\nevent: ping\ndata: 12:00\n\ndata:\n\ndata: null\n\n"
    f'data: {{"type": "ping"}}\n\nid: 1\nretry: 9\ndata: {B}\n\ndata: {STOP}\n\n',
    "stray text": f"data: {A}\n\ndata: PROCESSING\n\nx-trace: 1\ndata: {B}\n\ndata: [DONE]\n\n",
    "a BOM and CR": f"\ufeffdata: {A}\r\rdata: {B}\r\n\r\ndata: {STOP}\r\r",
    "an event of several lines": f"data: {A[:12]}\ndata: {A[12:]}\n\ndata: {B}{STOP}\n\n",
    "lines of JSON": f"{A}\n{B}\n{STOP}\n",
    "one document after blank lines": "\n\n" + json.dumps({"choices": [{"message": WHOLE}], "error": None}),
    "a list": json.dumps([json.loads(it) for it in (A, B, STOP)], indent=1),
    "the message repeated at the end": f"data: {A}\n\ndata: {B}\n\ndata: {chunk({}, 'stop', message=WHOLE)}",
    "text after [DONE]": f"data: {A}\n\ndata: {B}\n\ndata: {STOP}\n\ndata: [DONE]\n\ndata: bye\n\n",
    "empty errors and reasons": f'data: {A}\n\ndata: {{"error": {{"code": 0}}, "choices": null}}\n\n'
    f"data: {chunk({'content': '单', 'tool_calls': [{'index': 0}]}, 'null')}\n\ndata: {chunk({}, 'eos')}",
}


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
@pytest.mark.parametrize("variant", BENT)
def test_a_bent_stream_is_read_whatever_its_content_type(serve, connect, variant, kind):
    server = serve(Raw(BENT[variant], headers={"content-type": kind}))
    reply = connect(server).reply(ASK, Listener())
    assert (reply.text, reply.calls, len(server.requests)) == (WHOLE["content"], (), 1)


@pytest.mark.parametrize("variant", BENT)
def test_it_does_not_matter_where_the_network_splits_the_bytes(variant):
    sent = BENT[variant].encode()
    whole = list(stream_objects([sent]))
    assert list(stream_objects(bytes([byte]) for byte in sent)) == whole
    assert (DONE in whole) == ("[DONE]" in BENT[variant])


@pytest.mark.parametrize(
    ("last", "counts"),
    [
        ({"usage": {"prompt_tokens": "11", "completion_tokens": 7.0}}, (11, 7, 0)),
        ({"usage": {"prompt_tokens": None, "prompt_tokens_details": None}}, (0, 0, 0)),
        ({"usage": "n/a"}, (0, 0, 0)),
        ({"usage": {"prompt_tokens": 11, "prompt_cache_hit_tokens": 5}}, (11, 0, 5)),
        ({"usage": {"prompt_tokens": 11, "prompt_tokens_details": {"cached_tokens": 5}}}, (11, 0, 5)),
        ({"choices": [{"usage": {"prompt_tokens": 11, "cached_tokens": 5}}]}, (11, 0, 5)),
        ({"x_groq": {"usage": {"prompt_tokens": 11}}}, (11, 0, 0)),
    ],
)
def test_usage_is_read_in_every_form(serve, connect, last, counts):
    reply = connect(serve(Raw([A, STOP, last]))).reply(ASK, Listener())
    assert (reply.input_tokens, reply.output_tokens, reply.cached_tokens) == counts


@pytest.mark.parametrize(
    "delta",
    [
        {"function_call": {"name": "look", "arguments": '{"at": 1}'}},
        {"tool_calls": {"id": 7, "function": {"name": "look", "arguments": {"at": 1}}}},
    ],
)
def test_a_call_in_an_older_or_looser_form_is_a_call(serve, connect, delta):
    (call,) = connect(serve(deltas(delta, finish="stop"))).reply(ASK, Listener()).calls
    assert (call.name, call.args) == ("look", {"at": 1})


def test_a_character_that_is_split_between_two_deltas_is_whole_again(serve, connect):
    halves = deltas({"content": "\ud83d"}, {"content": "\ude00"}, finish="stop")
    assert connect(serve(halves)).reply(ASK, Listener()).text == "😀"


@pytest.mark.parametrize(
    "failure",
    [
        'data: {"error": "upstream died"}',
        'event: error\ndata: {"reason": "upstream died"}',
        'error: {"code": 500, "message": "upstream died"}',
        '{"error": {"code": "1234", "message": "upstream died"}}',
        "data: upstream died",
        'data: {"object": "error", "message": "upstream died", "code": 503}',
        'data: {"code": 500, "msg": "upstream died", "success": false}',
        'data: {"base_resp": {"status_code": 1013, "status_msg": "upstream died"}}',
        f"data: {chunk({}, 'stop', error={'code': 502, 'message': 'upstream died'})}",
        f"data: {chunk({}, 'stop', native_finish_reason='MALFORMED_FUNCTION_CALL')}",
        f"data: {chunk({}, 'abort')}\n\ndata: {STOP}",
        f"data: {B[:20]}",
    ],
)
def test_an_error_after_half_a_reply_is_asked_again_though_done_follows(serve, connect, waits, failure):
    server = serve(Raw(f"data: {A}\n\n{failure}\n\ndata: [DONE]\n\n"), "whole")
    assert connect(server).reply(ASK, Listener()).text == "whole"


@pytest.mark.parametrize(
    ("ending", "saying"),
    [
        (chunk({}, "SAFETY"), "SAFETY"),
        (chunk({}, "something_new"), "something_new"),
        ('{"error": {"type": "authentication_error", "message": "no"}}', "the key was not accepted"),
        ('{"type": "error", "code": "bio_policy", "message": "not allowed"}', "not allowed"),
        ('{"error": {"code": "400", "message": "bad tool"}}', "bad tool"),
    ],
)
def test_a_lasting_error_in_a_stream_is_not_asked_again(serve, connect, ending, saying):
    server = serve(Raw([A, ending, "[DONE]"]))
    with fails("MODEL_ERROR", saying):
        connect(server).reply(ASK, Listener())
    assert len(server.requests) == 1


def test_a_reply_that_filled_the_window_is_an_overflow(serve, connect):
    with pytest.raises(ContextOverflow):
        connect(serve(deltas(finish="model_context_window_exceeded"))).reply(ASK, Listener())


def test_a_reply_ends_at_done_though_the_server_keeps_the_connection_open():
    replied = threading.Event()

    def linger():
        connection, _ = listening.accept()
        with connection:
            connection.sendall(f"HTTP/1.1 200 OK\r\n\r\ndata: {B}\n\ndata: [DONE]\n\n".encode())
            waited.append(replied.wait(30))

    with socket.create_server(("127.0.0.1", 0)) as listening:
        waited, server = [], threading.Thread(target=linger)
        server.start()
        url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        assert open_model(Config(), "openai:x", url, 8000).reply(ASK, Listener()).text == "单"
        replied.set()
        server.join()
    assert waited == [True]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.sampled_from(
        [
            ("\n<think>a < b</th</think>\n\nYes <think>", "a < b</th", "Yes <think>"),
            ("<think></think>Yes", "", "Yes"),
            ("<think>unfinished", "unfinished", ""),
            (" <thin air>", "", " <thin air>"),
            ("<thi", "", "<thi"),
        ]
    ),
    st.integers(1, 12),
)
def test_a_leading_think_tag_is_reasoning_however_it_is_split(case, size):
    content, thought, text = case
    thoughts, texts = [], []
    tags = ThinkTags(Listener(text=texts.append, reasoning=thoughts.append))
    for start in range(0, len(content), size):
        tags.add(content[start : start + size])
    assert (tags.finish(), "".join(texts), "".join(thoughts)) == (text, text, thought)
