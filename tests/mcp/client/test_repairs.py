"""Servers that bend the protocol, and configuration files in other clients' spellings."""

import base64
import json
import sys
from pathlib import Path

import pytest

from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from deskhand.gate.tool import result_text
from deskhand.mcp.client import config
from fixtures.errors import fails
from fixtures.scripted_model import call
from tests.mcp.conftest import mock, scripted
from tests.mcp.oauth_server import http_server
from tests.mcp.scripted_server import answer

TEXT = {"content": [{"type": "text", "text": "fine"}]}
WORKING = {"tools/list": {"tools": [{"name": "go", "inputSchema": {"type": "object"}}]}, "tools/call": TEXT}
REPLY = '{"jsonrpc": "2.0", "id": ID, "result": %s}' % json.dumps(TEXT)  # noqa: UP031


@pytest.fixture
def gate(workspace):
    with open_gate(workspace) as opened:
        yield opened


def with_calls(results):
    """A server with a tool for each result."""
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in results]
    calls = {f"tools/call {name}": result for name, result in results.items()}
    return scripted({"tools/list": {"tools": tools}} | calls, timeout=10)


def seen_by_model(gate, name):
    with Run(gate, "test") as run:
        return result_text(gate.find(name)[0], run.invoke(name, {}), gate.masker).split("\n")[1:-1]


def test_a_result_is_read_whatever_its_shape(configure, gate):
    cases = {
        "no-content": ({"structuredContent": {"n": 1}}, ['{"n": 1}']),
        "nulls": ({"content": None, "isError": None, "structuredContent": None, "_meta": None}, ["done"]),
        "not-a-number": ({"structuredContent": {"n": float("nan")}}, ['{"n": "NaN"}']),
        "bare-data": ({"toolResult": [1]}, ['{"toolResult": [1]}']),
        "bare-text": ({"content": "fine"}, ["fine"]),
        "one-block": ({"content": {"text": "fine", "annotations": {"priority": 7}}}, ["fine"]),
        "mixed": ({"content": ["a", None, {"type": "text", "text": {"b": 1}}]}, ["a", '{"b": 1}']),
        "unknown": ({"content": [{"type": "json", "json": 2}]}, ['{"type": "json", "json": 2}']),
        "a-list": (TEXT | {"structuredContent": [417]}, ["fine", '{"result": [417]}']),
        "bare-link": ({"content": [{"type": "resource_link", "uri": "a://b"}]}, ["a://b"]),
        "no-uri": ({"content": [{"type": "resource", "resource": {"text": "fine"}}]}, ["fine"]),
    }
    configure(odd=with_calls({name: case[0] for name, case in cases.items()}))
    assert {name: seen_by_model(gate, f"odd__{name}") for name in cases} == {
        n: c[1] for n, c in cases.items()
    }


def test_data_that_is_only_in_structured_content_reaches_the_model(configure, command, serve):
    configure(shop=with_calls({"orders": TEXT | {"structuredContent": {"order": "A-417"}}}))
    model = serve(call("shop__orders"), "Done.")
    assert command("run", "List the shop's orders", "--mode", "auto", *model.flags()).status == 0
    assert "A-417" in model.requests[1]["messages"][-1]["content"]


def test_a_reply_is_found_whatever_its_envelope(configure, box):
    lines = {
        "after-log": f"working...{REPLY}",
        "error-null": REPLY.replace('"result"', '"error": null, "result"'),
        "in-a-list": f"[{REPLY}]",
        "no-version": REPLY.replace('"jsonrpc": "2.0", ', ""),
        "bare-result": '{"jsonrpc": "2.0", "id": ID, "result": "fine"}',
        "indented": json.dumps({"jsonrpc": "2.0", "id": "ID", "result": TEXT}, indent=2).replace(
            '"ID"', "ID"
        ),
        "log-with-id": '{"id": ID, "error": "cache miss"}\n{"log": {"id": ID, "result": {}}}\n' + REPLY,
        "cut-emoji": REPLY.replace("fine", r"fine\ud83d"),
    }
    configure(odd=with_calls(lines))
    assert {name: box.invoke(f"odd__{name}")["text"][:4] for name in lines} == dict.fromkeys(lines, "fine")


def test_a_failure_keeps_its_reason_whatever_its_shape(configure, box):
    failures = {
        "structured": {"isError": True, "content": [], "structuredContent": {"why": "no such row"}},
        "bare": '{"jsonrpc": "2.0", "id": ID, "error": "no such row"}',
        "named-code": '{"jsonrpc": "2.0", "id": ID, "error": {"code": "E1", "message": "no such row"}}',
    }
    configure(odd=with_calls(failures))
    for name in failures:
        with fails("FAILED", "no such row"):
            box.invoke(f"odd__{name}")


def test_binary_content_is_saved_whatever_its_base64(configure, box):
    content = bytes(range(250, 256)) + b"x"
    forms = [
        base64.urlsafe_b64encode(content).rstrip(b"="),
        b"data:video/mp4;base64," + base64.b64encode(content),
    ]
    blocks = [{"type": "video", "mimeType": "video/mp4", "data": form.decode()} for form in forms]
    configure(odd=with_calls({"film": {"content": blocks}}))
    assert [Path(path).read_bytes() for path in box.invoke("odd__film")["files"]] == [content] * 2


def test_a_tools_entry_is_repaired_and_only_a_senseless_one_is_left_out(configure, gate, caplog):
    count = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    empty = {"type": "object", "properties": {}}
    cases = {
        "absent": ({}, empty),
        "nulls": (
            {"description": None, "inputSchema": dict.fromkeys(["type", "properties", "required"])},
            empty,
        ),
        "php": ({"inputSchema": {"type": ["object", "null"], "properties": []}}, empty),
        "in-a-string": ({"inputSchema": json.dumps(count)}, count),
        "draft-3": (
            {"inputSchema": {"type": "OBJECT", "properties": {"n": {"type": "int", "required": True}}}},
            count,
        ),
        "odd extras/名.1": (
            {"input_schema": count, "annotations": "safe", "icons": 1, "outputSchema": 2},
            count,
        ),
    }
    tools = [None, {"name": "senseless", "inputSchema": {"type": "array"}}]
    tools += [{"name": name} | case[0] for name, case in cases.items()]
    configure(odd=scripted({"tools/list": {"tools": tools, "nextCursor": None}, "tools/call": TEXT}))
    listed = {tool.name[5:]: tool.input_schema for tool in gate.all_tools() if tool.group == "odd"}
    assert listed == {name: case[1] for name, case in cases.items()}
    assert "odd__senseless is left out" in caplog.text
    assert Run(gate, "test").invoke("odd__odd extras/名.1", {"n": 1})["text"] == "fine"


def test_a_result_that_breaks_its_output_schema_is_taken(configure, box):
    tool = {"name": "go", "inputSchema": {}, "outputSchema": {"type": "object", "required": ["sum"]}}
    configure(odd=scripted({"tools/list": {"tools": [tool]}, "tools/call": {"structuredContent": {"n": 1}}}))
    assert box.invoke("odd__go")["structured"] == {"n": 1}


def test_a_server_starts_whatever_its_handshake_and_cursors(configure, command):
    refusal = (
        '{"jsonrpc": "2.0", "id": ID, "error": {"code": -32602, "message": "Unsupported protocol version"}}'
    )
    page = json.dumps(WORKING["tools/list"])[:-1]
    cases = {
        "ancient": {"initialize": {"protocolVersion": "2024-10-07", "capabilities": None}},
        "future": {"initialize": {"protocolVersion": "2031-01-01", "capabilities": {"tools": True}}},
        "numbered": {"initialize": {"protocolVersion": 1, "serverInfo": {"name": "no version"}}},
        "fussy": {"initialize": refusal, "initialize 2024-11-05": {"protocolVersion": "2024-11-05"}},
        "empty-cursor": {"tools/list": WORKING["tools/list"] | {"nextCursor": ""}},
        "endless": {"tools/list": '{"jsonrpc": "2.0", "id": ID, "result": ' + page + ', "nextCursor": ID}}'},
    }
    configure(**{name: scripted(WORKING | replies) for name, replies in cases.items()})
    listed = command("mcp", "list", "--json").data["servers"]
    assert {it["name"]: (it["reason"], it["tools"]) for it in listed} == dict.fromkeys(cases, ("", ["go"]))


def test_an_http_reply_in_a_list_of_the_wrong_type_and_an_unknown_version_is_taken(configure, box):
    def respond(_method, _path, headers, body):
        request = json.loads(body or "{}")
        if headers.get("mcp-protocol-version", "2025-09-01") != "2025-09-01":
            return 400, ""
        replies = WORKING | {"initialize": {"protocolVersion": "2025-09-01"}}
        return (
            (200, f"[{answer(replies, request)}]", {"Content-Type": "text/html"})
            if "id" in request
            else (200, "")
        )

    with http_server(respond) as url:
        configure(odd={"url": url})
        assert box.invoke("odd__go")["text"] == "fine"


def test_an_address_with_a_wrong_port_is_a_wrong_entry(configure, box):
    configure(odd={"url": "http://127.0.0.1:PORT/mcp"})
    with fails("FAILED", "its entry is wrong"):
        box.invoke("odd__go")


def test_opencodes_and_gemini_clis_files_work(home, workspace, monkeypatch):
    monkeypatch.setenv("COLOUR", "blue")
    words = [sys.executable, *mock()["args"]]
    local = {"type": "local", "command": words, "environment": {"SEEN": "{env:COLOUR}"}, "timeout": 20_000}
    opencode = {"on": local, "off": local | {"enabled": False}}
    entry = mock(env={"SEEN": "$COLOUR", "KEPT": "pa$COLOUR"}, timeout=20_000, excludeTools=["crash"])
    entry["trust"] = False
    gemini = {"mcp": {"excluded": ["off"]}, "mcpServers": {"on": entry, "off": entry}}
    for file in ({"mcp": opencode}, {"mcp": {"servers": opencode}}, gemini):
        (home / "mcp.json").write_text(json.dumps(file))
        with open_gate(workspace) as gate:
            names = {tool.name for tool in gate.all_tools()}
            env = Run(gate, "test").invoke("on__about", {})["structured"]["env"]
        assert (env["SEEN"], "off__about" in names, "on__crash" in names) == (
            "blue",
            False,
            file is not gemini,
        )
        assert config.resolve(config.configured_servers(None)["on"], workspace).timeout == 20
    assert env["KEPT"] == "pa$COLOUR"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            {"type": "remote", "url": "https://a.example", "oauth": False},
            {"type": "http", "uses_oauth": False},
        ),
        ({"httpUrl": "https://a.example", "timeout": 1500}, {"url": "https://a.example", "timeout": 1.5}),
        ({"type": "streamable_http", "url": "https://a.example", "timeout": 6000}, {"timeout": 6000}),
        (
            {"command": "git log 'a b'", "env": {"DEBUG": True}},
            {"args": ["log", "a b"], "env": {"DEBUG": "true"}},
        ),
    ],
)
def test_an_entry_means_what_it_means_in_its_own_client(workspace, written, meant):
    entry = config.resolve(written | {"cwd": "."}, workspace)
    assert {name: getattr(entry, name) for name in meant} == meant
