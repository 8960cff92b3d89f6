import base64
import io
import json
import os
import subprocess

import psutil
import pytest
from mcp import Client
from PIL import Image

from deskhand.bootstrap import built_in_tools, open_gate
from deskhand.mcp.server.protocol import MAX_REQUEST_BYTES
from deskhand.mcp.server.tool_list import ToolList
from fixtures import mcp_server
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from fixtures.mcp_server import HANDSHAKE, SERVE, call_line
from tests.mcp.server.test_server import user_who

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_only_protocol_messages_reach_stdout_in_utf8_whatever_comes_in(home, workspace):
    mcp_server.add_own_tools(home)
    (workspace / "a.txt").write_text("世界 😀", "utf-8")
    huge = {"name": "write_file", "arguments": {"path": "b", "content": "x" * MAX_REQUEST_BYTES}}
    requests = [
        call_line(1, "shout"),
        b"not json \xff\n\n",
        mcp_server.line(2, "tools/call", huge),
        json.dumps({"method": "tools/call", "params": huge, "jsonrpc": "2.0", "id": "3"}).encode() + b"\n",
        mcp_server.line(4, "tools/call", {"name": "read_file", "arguments": []}),
        call_line(6, "read_file", path="\ud800"),
        call_line(5, "read_file", path="a.txt").replace(b"\n", b"\r\n"),
    ]
    env = os.environ | {"PYTHONIOENCODING": "cp1252", "DESKHAND_LOG_LEVEL": "debug"}
    with subprocess.Popen(SERVE, cwd=workspace, env=env, **PIPES) as server:
        server.stdin.write(HANDSHAKE + b"".join(requests))
        server.stdin.flush()
        replies = {reply["id"]: reply for reply in (json.loads(server.stdout.readline()) for _ in range(7))}
        rest, said = server.communicate()
    assert (server.returncode, rest) == (0, b"")
    assert not replies[1]["result"]["isError"]
    assert "16,000,000 bytes" in replies[2]["error"]["message"]
    assert replies["3"]["error"] == replies[2]["error"]
    assert replies[4]["error"]["code"] == -32602
    assert replies[6]["error"]["code"] == -32700
    assert replies[5]["result"]["structuredContent"]["text"] == "世界 😀"
    for words in (b"a tool file that prints", b"by print", b"by descriptor", b"by a child", b"'shout' ok in"):
        assert words in said


def test_requests_piped_in_are_answered_before_it_ends(workspace):
    requests = HANDSHAKE + mcp_server.line(1, "ping", {}) + call_line(2, "list_directory", path=".")
    done = subprocess.run([*SERVE, "--stdio"], cwd=workspace, input=requests, capture_output=True)
    assert sorted(
        reply["id"] for reply in map(json.loads, done.stdout.splitlines()) if "result" in reply
    ) == [0, 1, 2]
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("ending", ["terminate", pytest.param("end of input", marks=pytest.mark.full)])
def test_commands_and_jobs_end_with_the_server(workspace, ending):
    with subprocess.Popen([*SERVE, "--mode", "auto", "--tools", "all"], cwd=workspace, **PIPES) as server:
        server.stdin.write(HANDSHAKE + call_line(1, "start_job", command="sleep 171"))
        server.stdin.flush()
        assert all("result" in json.loads(server.stdout.readline()) for _ in range(2))
        server.stdin.write(call_line(2, "execute_command", command="sleep 172", timeout_ms=170_000))
        server.stdin.flush()

        def sleepers():
            found = [p for p in psutil.Process(server.pid).children(recursive=True) if p.name() == "sleep"]
            return len(found) == 2 and found

        started = eventually(sleepers, "both commands")
        server.terminate() if ending == "terminate" else server.stdin.close()
        assert server.wait(60) == 0
        assert server.stderr.read() == b""
    eventually(lambda: not any(process.is_running() for process in started), "their end")


@pytest.mark.full
def test_a_tool_that_never_returns_does_not_keep_the_server_alive(home, workspace):
    (home / "tools").mkdir()
    source = "import time, deskhand\n@deskhand.tool\ndef stuck():\n    print('in')\n    time.sleep(999)"
    (home / "tools" / "stuck.py").write_text(source)
    with subprocess.Popen([*SERVE, "--mode", "auto"], cwd=workspace, **PIPES) as server:
        server.stdin.write(HANDSHAKE + call_line(1, "stuck"))
        server.stdin.flush()
        assert server.stderr.readline() == b"in\n"
        server.terminate()
        assert server.wait(90) == 1


@pytest.mark.full
@pytest.mark.anyio
async def test_a_client_fills_a_real_window_sees_it_and_every_result_fits_its_schema(workspace, launch):
    launch(ROOT / "examples/orders/orders_app.py", workspace / "saved.csv", title="Orders")
    (workspace / "a.toml").write_text("a = 1")
    orders = {"window": "Orders"}
    calls = [
        ("ui_list_windows", {}),
        ("ui_snapshot", orders),
        ("ui_find", orders | {"role": "button"}),
        ("ui_set_value", orders | {"target": "textbox:Customer", "value": "Zoë"}),
        ("ui_check", orders | {"target": "checkbox:Urgent"}),
        ("ui_get", orders | {"target": "button:Save"}),
        ("ui_click", orders | {"target": "button:Clear"}),
        ("ui_status", {}),
        ("system_info", {}),
        ("list_processes", {}),
        ("get_environment", {}),
        ("read_config", {"path": "a.toml"}),
        ("edit_file", {"path": "a.toml", "old": "1", "new": "2"}),
        ("copy_path", {"source": "a.toml", "destination": "b.csv"}),
        ("read_table", {"path": "b.csv"}),
        ("file_info", {"path": "b.csv"}),
        ("delete_path", {"path": "b.csv"}),
        ("ui_screenshot", orders),
    ]
    flags = ["--tools", "all", "--mode", "auto"]
    async with Client(mcp_server.stdio(workspace, *flags), elicitation_callback=user_who("accept")) as client:
        for name, args in calls:
            result = await client.call_tool(name, args)  # the client checks it against the schema
            assert not result.is_error, result
    assert Image.open(io.BytesIO(base64.b64decode(result.content[1].data))).width > 200


@pytest.mark.anyio
async def test_a_prefix_renames_the_tools_and_another_servers_can_be_passed_on(workspace, configure):
    configure(mock="", unwanted={"command": "touch", "args": ["started"]})
    flags = ["--prefix", "desk_", "--tools", "files,mock", "--tools", "undo", "--mode", "auto"]
    async with Client(mcp_server.stdio(workspace, *flags)) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert {"desk_read_file", "desk_file_info", "desk_undo", "desk_mock__echo"} <= names
        assert "desk_execute_command" not in names
        assert "desk_search_files and desk_list_directory" in client.instructions
        assert "execute_command" not in client.instructions
        await client.call_tool("desk_write_file", {"path": "a.txt", "content": "a"})
        assert (await client.call_tool("read_file", {"path": "a.txt"})).is_error
        assert (await client.call_tool("desk_mock__echo", {"text": "on"})).structured_content["text"] == "on"
    assert os.listdir(workspace) == ["a.txt"]


@pytest.mark.full
def test_a_deskhand_among_its_own_servers_does_not_start_them_again(configure, cli):
    configure(again={"command": SERVE[0], "args": [*SERVE[1:], "--tools", "all"]})
    names = [tool["name"] for tool in cli("tools", "--json").data["tools"]]
    assert "again__read_file" in names
    assert "again__again__read_file" not in names


def test_all_means_every_tool_and_each_can_be_described(workspace):
    with open_gate(workspace) as gate:
        listed = ToolList(gate, {"all"}, "").mcp_tools()
    assert [tool["name"] for tool in listed] == [tool.name for tool in built_in_tools()]


@pytest.mark.parametrize(
    ("choice", "prefix", "saying"), [({"flies"}, "", "files"), ({"core"}, "a b", "prefix")]
)
def test_a_wrong_group_or_prefix_is_refused(workspace, choice, prefix, saying):
    with open_gate(workspace) as gate, fails("INVALID_ARGS", saying):
        ToolList(gate, choice, prefix)


def test_flags_for_http_are_not_silently_ignored(cli):
    done = cli("serve", "--stdio", "--port", "80")
    assert (done.status, done.stdout) == (2, "")
    assert "need --http" in done.stderr
