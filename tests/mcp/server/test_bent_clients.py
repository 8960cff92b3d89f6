"""Clients that bend the protocol, over stdio and HTTP. Where what they mean is plain, they are served."""

import json
import os
import select
import subprocess

import httpx2
import pytest

from fixtures import mcp_server
from fixtures.mcp_server import HANDSHAKE, OPENING, SERVE, line

ECHO = '''
from pydantic import BaseModel
from deskhand import Effect, tool

class Item(BaseModel):
    name: str
    count: int = 1
    tags: list[str] = []

@tool(effect=Effect.READ)
def echo(text: str = "", limit: int | None = None, items: list[Item] = [], flags: dict[str, bool] = {}):
    """Gives its arguments back."""
    return {"text": text, "limit": limit, "items": items, "flags": flags}
'''
DEFAULTS = {"text": "", "limit": None, "items": [], "flags": {}}
ITEM = {"name": "a", "count": 1, "tags": []}
JSON, EVENTS = "application/json", "text/event-stream"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
WRITE = {"name": "write_file", "arguments": {"path": "a.txt", "content": ""}}


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    home, workspace = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("workspace")
    (home / "tools").mkdir()
    (home / "tools" / "echo.py").write_text(ECHO)
    return workspace, {"DESKHAND_HOME": str(home), "DESKHAND_HTTP_TOKEN": mcp_server.TOKEN}


@pytest.fixture(scope="module")
def stdio(place):
    """Sends bytes to a server that has had `initialize` and no notification, and gives its reply."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(SERVE, cwd=place[0], env=os.environ | place[1], **pipes) as server:

        def ask(request):
            server.stdin.write(request)
            server.stdin.flush()
            assert select.select([server.stdout], [], [], 60)[0], "no reply"
            return json.loads(server.stdout.readline())

        ask(line(0, "initialize", OPENING))
        yield ask


@pytest.fixture(scope="module")
def post(place):
    """Posts a body with a proper client's headers. A header that is given as None is left out."""
    with mcp_server.http(place[0], env=place[1]) as url, httpx2.Client(timeout=60) as web:
        del web.headers["Accept"]
        usual = {"Authorization": f"Bearer {mcp_server.TOKEN}", "Accept": f"{JSON}, {EVENTS}"}

        def send(body, headers=None, suffix=""):
            given = usual | {"Content-Type": JSON} | (headers or {})
            return web.post(url + suffix, content=body, headers={k: v for k, v in given.items() if v})

        yield send


def session_of(post, opening=OPENING):
    return {"Mcp-Session-Id": post(line(0, "initialize", opening)).headers["Mcp-Session-Id"]}


def reply_in(response):
    assert response.status_code == 200, response.text
    if response.headers["Content-Type"].startswith(JSON):
        return response.json()
    return json.loads(response.text.rpartition("data: ")[2])


@pytest.fixture(scope="module", params=["stdio", "http"])
def ask(request):
    if request.param == "stdio":
        return request.getfixturevalue("stdio")
    post = request.getfixturevalue("post")
    session = session_of(post)
    return lambda body: reply_in(post(body, {} if b'"initialize"' in body else session))


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [
        (None, {}),
        ("", {}),
        ([], {}),
        ('{"limit": 3}', {"limit": 3}),
        ({"limit": "3", "text": None}, {"limit": 3}),
        ({"limit": "null", "items": "", "flags": []}, {}),
        ({"items": '[{"name": "a"}]', "flags": '{"x": "True"}'}, {"items": [ITEM], "flags": {"x": True}}),
        ({"items": ['{"name": "a", "count": null, "tags": "[]"}']}, {"items": [ITEM]}),
        ({"text": '["stays", "text"]'}, {"text": '["stays", "text"]'}),
        ({"text": "null"}, {"text": "null"}),
    ],
)
def test_arguments_in_another_type_are_read_as_the_schema_has_them(ask, arguments, meant):
    reply = ask(line("call", "tools/call", {"name": "echo", "arguments": arguments}))
    assert reply.get("result", {}).get("structuredContent") == DEFAULTS | meant, reply


def test_arguments_that_mean_nothing_plain_are_refused(ask):
    assert ask(line(1, "tools/call", {"name": "echo", "arguments": "limit=3"}))["error"]["code"] == -32602
    assert ask(line(1, "tools/call", {"arguments": {}}))["error"]["code"] == -32602
    result = ask(line(1, "tools/call", {"name": "echo", "arguments": {"items": '[{"name"'}}))["result"]
    assert result["content"][0]["text"].startswith("INVALID_ARGS: echo: items")


@pytest.mark.parametrize(
    ("method", "params", "result"),
    [
        ("resources/list", {}, {"resources": []}),
        ("resources/templates/list", None, {"resourceTemplates": []}),
        ("prompts/list", {"cursor": None}, {"prompts": []}),
        ("logging/setLevel", {"level": "info"}, {}),
        ("notifications/initialized", {}, {}),
        ("ping", [], {}),
    ],
)
def test_what_is_asked_though_not_offered_gets_an_empty_answer(ask, method, params, result):
    assert ask(line("7", method, params)) == {"jsonrpc": "2.0", "id": "7", "result": result}


@pytest.mark.parametrize(
    "message",
    [
        b'\xef\xbb\xbf{"jsonrpc": "2.0", "id": 1, "method": "ping"}\r\n',
        b'\r\n\n{"id": 1, "method": "ping"}\n',
    ],
)
def test_a_byte_order_mark_blank_lines_and_a_missing_jsonrpc_member_do_no_harm(ask, message):
    assert ask(message) == {"jsonrpc": "2.0", "id": 1, "result": {}}


@pytest.mark.parametrize(
    "opening",
    [
        OPENING | {"protocolVersion": "2099-01-01"},
        {"protocolVersion": 1, "capabilities": [], "clientInfo": {"name": "no-version"}},
        {"capabilities": {"roots": True, "sampling": None, "experimental": []}},
        None,
    ],
)
def test_an_incomplete_handshake_or_an_unknown_version_is_offered_the_newest(ask, opening):
    reply = ask(line(0, "initialize", opening))
    assert reply.get("result", {}).get("protocolVersion") == "2025-11-25", reply


def test_a_batch_is_answered_as_one(stdio):
    messages = [*HANDSHAKE.splitlines(), line(1, "tools/call", {"name": "echo"})]
    replies = stdio(json.dumps(list(map(json.loads, messages))).encode() + b"\n")
    assert [(reply["id"], "result" in reply) for reply in replies] == [(0, True), (1, True)]


def test_a_client_that_skips_the_handshake_is_served(workspace, post):
    request = line(1, "tools/list", {})
    done = subprocess.run(SERVE, cwd=workspace, input=request, capture_output=True)
    for reply in (json.loads(done.stdout), reply_in(post(request))):
        assert "read_file" in [tool["name"] for tool in reply["result"]["tools"]]


@pytest.mark.parametrize(
    ("accept", "expected"), [(JSON, JSON), (None, JSON), (EVENTS, EVENTS), ("text/plain", JSON)]
)
def test_the_response_has_the_one_type_that_the_client_accepts(post, accept, expected):
    opened = post(line(0, "initialize", OPENING), {"Accept": accept})
    assert "serverInfo" in reply_in(opened)["result"]
    for session in (opened.headers["Mcp-Session-Id"], None):
        response = post(
            line(1, "tools/call", {"name": "echo"}), {"Accept": accept, "Mcp-Session-Id": session}
        )
        assert response.headers["Content-Type"].startswith(expected)
        assert reply_in(response)["result"]["structuredContent"] == DEFAULTS


def test_a_client_that_takes_no_events_is_denied_instead_of_being_asked_in_vain(post, place):
    session = session_of(post, OPENING | {"capabilities": {"elicitation": {}}})
    result = reply_in(post(line(1, "tools/call", WRITE), session | {"Accept": JSON}))["result"]
    assert result["content"][0]["text"].startswith("DENIED")
    assert not os.listdir(place[0])


@pytest.mark.parametrize(
    ("headers", "suffix"),
    [
        ({"Content-Type": None}, ""),
        ({"Content-Type": "application/x-www-form-urlencoded"}, ""),
        ({"MCP-Protocol-Version": "2099-01-01"}, ""),
        ({}, "/"),
    ],
)
def test_a_wrong_content_type_version_header_or_final_slash_does_no_harm(post, headers, suffix):
    opened = post(line(0, "initialize", OPENING), headers, suffix)
    assert "serverInfo" in reply_in(opened)["result"]
    session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
    assert reply_in(post(line(1, "ping", {}), headers | session, suffix))["result"] == {}


def test_headers_that_repeat_the_body_may_be_missing_but_not_contradict_it(post):
    request = line(1, "tools/call", {"name": "echo", "_meta": {VERSION_KEY: "2026-07-28"}})
    assert reply_in(post(request))["result"]["resultType"] == "complete"
    assert post(request, {"Mcp-Name": "read_file"}).status_code == 400


def test_a_repaired_request_is_still_checked(post):
    bent = {"Accept": None, "Content-Type": "text/plain"}
    request = line(1, "tools/list", {})
    assert post(request, bent | {"Authorization": None}).status_code == 401
    assert post(request, bent | {"Origin": "https://other.example"}).status_code == 403
    assert post(request, bent | {"Mcp-Session-Id": "ended"}).status_code == 404
    assert post(b"{", bent).status_code == 400
    assert post(iter([b" " * 1_000_000] * 17), bent).status_code == 413
