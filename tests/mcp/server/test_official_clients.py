"""The official TypeScript clients and the conformance suite, against our server."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from fixtures import mcp_peers, mcp_server

# The others need what deskhand does not offer, such as resources, prompts, logging, audio or sampling.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "tools-call-image",
    "tools-call-with-progress",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


def run_session(major, server, workspace):
    folder = mcp_peers.npm_package("@modelcontextprotocol/" + {1: "sdk", 2: "client"}[major])
    script = Path(__file__).with_name("typescript_client.mjs")
    seen = json.loads(subprocess.check_output(["node", script, folder, str(major), json.dumps(server)]))
    assert "read_file" in seen["tools"]
    assert "write_file needs your approval" in seen["asked"][0]
    assert seen["read"]["structuredContent"]["text"] == "héllo 世界"
    assert seen["ran"]["structuredContent"]["output"].strip() == "13"
    assert seen["found"]["structuredContent"]["matches"][0]["path"] == "note.txt"
    assert seen["wrong"]["isError"]
    assert seen["written"]["_meta"]["deskhand/run"] in seen["history"]["content"][0]["text"]
    assert not os.listdir(workspace)


@pytest.mark.parametrize("major", [1, 2])
@pytest.mark.full
def test_the_typescript_client_over_stdio(workspace, major):
    run_session(major, mcp_server.stdio(workspace).model_dump(), workspace)


@pytest.mark.full
@pytest.mark.parametrize("major", [1, 2])
def test_the_typescript_client_over_http(workspace, major):
    with mcp_server.http(workspace) as url:
        run_session(
            major, {"url": url, "headers": {"Authorization": f"Bearer {mcp_server.TOKEN}"}}, workspace
        )


async def relay_with_token(port):
    """The suite has no way to send a token, so its requests get one on their way."""

    async def pump(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                header = f"Authorization: Bearer {mcp_server.TOKEN}\r\n".encode()
                writer.write(re.sub(rb"(?<= HTTP/1\.1\r\n)", header, data))
        writer.close()

    async def join(reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pump(reader, requests), pump(answers, writer))

    return await asyncio.start_server(join, "127.0.0.1", 0)


SAMPLE_TOOLS = '''
from deskhand import Call, DeskhandError, Effect, tool

@tool(effect=Effect.READ)
def test_simple_text() -> str:
    """A sample that the suite asks for."""
    return "This is a simple text response for testing."

@tool(effect=Effect.READ)
def test_error_handling() -> None:
    """A sample that the suite asks for."""
    raise DeskhandError("FAILED", "This tool intentionally returns an error for testing")

@tool(effect=Effect.READ)
def test_tool_with_progress(call: Call) -> None:
    """A sample that the suite asks for."""
    import time
    for done in (0, 50, 100):
        call.progress(done, 100)
        time.sleep(0.05)

@tool(effect=Effect.READ)
def test_image_content(call: Call) -> dict:
    """A sample that the suite asks for."""
    from PIL import Image
    Image.new("RGB", (1, 1), "red").save(path := call.workspace.root / "red.png")
    return {"image": str(path)}
'''


@pytest.mark.full
@pytest.mark.timeout(600)
@pytest.mark.anyio
async def test_the_applicable_conformance_scenarios_pass(home, workspace, tmp_path):
    (home / "tools").mkdir()
    (home / "tools" / "samples.py").write_text(SAMPLE_TOOLS)
    suite = [
        mcp_peers.node_22(),
        mcp_peers.npm_program("@modelcontextprotocol/conformance", "conformance"),
        "server",
    ]
    with mcp_server.http(workspace, "--tools", "all") as url:
        async with await relay_with_token(urlsplit(url).port) as relay:
            address = f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}/mcp"
            for scenario in SCENARIOS:
                argv = [*suite, "--url", address, "--scenario", scenario]
                done = await asyncio.to_thread(
                    subprocess.run, argv, cwd=tmp_path, capture_output=True, text=True
                )
                assert re.search(r"Passed: ([1-9])/\1, 0 failed", done.stdout), done.stdout + done.stderr
