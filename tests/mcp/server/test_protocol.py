"""The stdio server speaks the protocol without the SDK, so these tests hold it to what the SDK does."""

import json
import os
import subprocess

import anyio
import pytest
from mcp import Client, types
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

import deskhand
from fixtures import mcp_server
from fixtures.mcp_server import HANDSHAKE, OPENING, SERVE, call_line, line
from tests.mcp.server.test_server import until, user_who

pytestmark = pytest.mark.anyio


def requests_in(version):
    """Gives a conversation's requests by id, each as a method and its parameters."""
    calls = {
        "list": ("tools/list", {}),
        "read": ("tools/call", {"name": "read_file", "arguments": {"path": "a.txt"}}),
        "failure": ("tools/call", {"name": "read_file", "arguments": {"path": "missing.txt"}}),
        "unknown": ("no/such/method", {}),
    }
    if version in HANDSHAKE_PROTOCOL_VERSIONS:
        return {"open": ("initialize", OPENING | {"protocolVersion": version}), "ping": ("ping", {}), **calls}
    calls = {"open": ("server/discover", {}), **calls}
    calls["question"] = "tools/call", {"name": "write_file", "arguments": {"path": "b.txt", "content": "b"}}
    meta = {types.PROTOCOL_VERSION_META_KEY: version, types.CLIENT_CAPABILITIES_META_KEY: {"elicitation": {}}}
    stamped = {name: (method, params | {"_meta": meta}) for name, (method, params) in calls.items()}
    return stamped | {
        "later": ("tools/list", {"_meta": meta | {types.PROTOCOL_VERSION_META_KEY: "2099-01-01"}})
    }


async def answers_of_the_sdk(lines, ours):
    """Has the SDK's server answer, with handlers that supply the content of our answers and nothing more."""

    def content(name, *members):
        return {member: it for member, it in ours[name]["result"].items() if member in members}

    async def list_tools(_context, _params):
        return types.ListToolsResult.model_validate(content("list", "tools"))

    async def call_tool(context, _params):
        if context.request_id == "question":
            return types.InputRequiredResult.model_validate(
                content("question", "inputRequests", "requestState")
            )
        result = content(context.request_id, "content", "structuredContent", "isError", "_meta")
        meta = {key: it for key, it in result["_meta"].items() if key.startswith("deskhand/")}
        return types.CallToolResult.model_validate(result | {"_meta": meta})

    server = Server(
        "deskhand",
        version=deskhand.__version__,
        instructions=ours["open"]["result"]["instructions"],
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    to_server, incoming = anyio.create_memory_object_stream(len(lines))
    outgoing, from_server = anyio.create_memory_object_stream(len(lines))
    async with anyio.create_task_group() as tasks, from_server, to_server:
        tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
        for each in lines:
            await to_server.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(each)))
        replies = [(await from_server.receive()).message for _ in lines]
    return {it.id: it.model_dump(mode="json", by_alias=True, exclude_unset=True) for it in replies}


@pytest.mark.parametrize(
    "version",
    [
        *(pytest.param(older, marks=pytest.mark.full) for older in HANDSHAKE_PROTOCOL_VERSIONS[:-1]),
        HANDSHAKE_PROTOCOL_VERSIONS[-1],
        *MODERN_PROTOCOL_VERSIONS,
    ],
)
async def test_each_version_of_the_protocol_gets_the_answers_that_the_sdk_gives(workspace, version):
    (workspace / "a.txt").write_text("héllo")
    lines = [line(name, *request) for name, request in requests_in(version).items()]
    done = subprocess.run(
        [*SERVE, "--tools", "all"], cwd=workspace, input=b"".join(lines), capture_output=True
    )
    ours = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert ours["read"]["result"]["structuredContent"]["text"] == "héllo"
    assert ours == await answers_of_the_sdk(lines, ours)


def test_a_list_a_read_and_a_change_load_neither_the_sdk_nor_an_event_loop(workspace):
    (workspace / "a.txt").write_text("世界", "utf-8")
    requests = HANDSHAKE + line(1, "tools/list", {}) + call_line(2, "read_file", path="a.txt")
    requests += call_line(3, "write_file", path="b.txt", content="b")
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    argv = [*SERVE, "--mode", "auto"]
    done = subprocess.run(argv, cwd=workspace, env=env, input=requests, capture_output=True)
    loaded = {each.rpartition("|")[2].strip() for each in done.stderr.decode().splitlines()}
    assert "世界" in done.stdout.decode()
    assert (workspace / "b.txt").read_text() == "b"
    assert loaded & {"pydantic", "mcp", "mcp_types", "asyncio", "chardet"} == {"pydantic"}


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_questions_progress_and_cancellation_work_over_stdio(home, workspace, era):
    mcp_server.add_own_tools(home)
    users, steps = [user_who("decline"), user_who("accept")], []

    async def user(context, params):
        return await users.pop()(context, params)

    async def on_progress(progress, _total, _message):
        steps.append(progress)

    async with Client(mcp_server.stdio(workspace), mode=era, elicitation_callback=user) as client:
        assert not (await client.call_tool("write_file", {"path": "yes.txt", "content": ""})).is_error
        assert (await client.call_tool("write_file", {"path": "no.txt", "content": ""})).is_error
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "count", {"until_file": "never"}, None, on_progress)
            await until(lambda: len(steps) >= 3)
            assert not (await client.call_tool("list_directory", {})).is_error
            tasks.cancel_scope.cancel()
        await until((workspace / "never.ended").exists)
    assert steps[:3] == [0, 1, 2]
    assert sorted(os.listdir(workspace)) == ["never.ended", "yes.txt"]


def test_a_question_that_fails_or_is_cancelled_changes_nothing(workspace):
    def send(**message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        return json.loads(server.stdout.readline())

    write = {"name": "write_file", "arguments": {"path": "a.txt", "content": ""}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(SERVE, cwd=workspace, **pipes) as server:
        send(id=0, method="initialize", params=OPENING | {"capabilities": {"elicitation": {}}})
        question = send(id=1, method="tools/call", params=write)
        denial = send(id=question["id"], error={"code": -32601, "message": "Method not found"})
        assert "failed to ask" in denial["result"]["content"][0]["text"]
        question = send(id=2, method="tools/call", params=write)
        withdrawal = send(method="notifications/cancelled", params={"requestId": 2})
        assert withdrawal["params"] == {"requestId": question["id"]}
        late = {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}
        assert server.communicate(json.dumps(late).encode())[0] == b""
    assert (server.returncode, os.listdir(workspace)) == (0, [])


def test_a_client_may_send_everything_before_it_reads_anything(workspace):
    pings = b"".join(line(number, "ping", {}) for number in range(5000))  # more than both pipes hold
    with subprocess.Popen(SERVE, cwd=workspace, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(pings)
        server.stdin.close()
        assert [json.loads(reply)["id"] for reply in server.stdout] == list(range(5000))


def test_a_missing_workspace_ends_the_start_and_a_broken_policy_fails_each_call(workspace):
    done = subprocess.run(
        [*SERVE, "--workspace", "gone"], cwd=workspace, input=HANDSHAKE, capture_output=True
    )
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"gone is not a folder" in done.stderr
    (workspace / ".deskhand-policy.toml").write_text("[[rule]")
    done = subprocess.run(SERVE, cwd=workspace, input=call_line(1, "list_directory"), capture_output=True)
    assert (
        ".deskhand-policy.toml is not valid TOML" in json.loads(done.stdout)["result"]["content"][0]["text"]
    )
