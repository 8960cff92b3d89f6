"""Starts `deskhand serve`, for the official client or for lines written by hand."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

from mcp import StdioServerParameters

SERVE = [sys.executable, "-m", "deskhand", "serve"]
TOKEN = "dummy-token-for-the-tests"
OPENING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "by-hand", "version": "1"},
}

OWN_TOOLS = '''
import os, subprocess, time
from deskhand import Call, Effect, tool
from deskhand.gate.intent import Intent

print("a tool file that prints")

@tool(effect=Effect.READ)
def count(call: Call, until_file: str) -> dict:
    """Reports progress until a file exists."""
    try:
        for step in range(10_000):
            call.progress(step // 2, None, "counting")
            call.checkpoint()
            if (call.workspace.root / until_file).exists():
                return {"counted": True}
            time.sleep(0.02)
    finally:
        (call.workspace.root / f"{until_file}.ended").touch()

@tool(effect=Effect.READ)
def shout() -> dict:
    """Writes to stdout in three ways."""
    print("by print")
    os.write(1, b"by descriptor")
    subprocess.run("echo by a child; cat", shell=True)

@tool(effect=Effect.READ)
def picture(path: str) -> dict:
    """Gives a picture."""
    return {"image": path}

@tool(effect=Effect.READ)
def asks_midway(call: Call) -> dict:
    """Does something, then needs approval."""
    with open(call.workspace.root / "began.log", "a") as log:
        log.write("began;")
    call.authorize(Intent(concerns=("it turned out to be risky",)))
'''


def add_own_tools(home):
    (home / "tools").mkdir(parents=True)
    (home / "tools" / "probes.py").write_text(OWN_TOOLS)


def stdio(workspace, *flags):
    """As a client's config has it: the workspace comes by a variable, and the folder is another."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("DESKHAND_", "DBUS_", "DISPLAY"))
    }
    env["DESKHAND_WORKSPACE"] = str(workspace)
    return StdioServerParameters(command=SERVE[0], args=[*SERVE[1:], "--stdio", *flags], env=env, cwd="/")


@contextmanager
def http(workspace, *flags, env=None):
    """Gives the server's address."""
    env = os.environ | (env or {"DESKHAND_HTTP_TOKEN": TOKEN})
    argv = [*SERVE, "--http", "--port", "0", *flags]
    with subprocess.Popen(argv, cwd=workspace, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline()
            url = re.search(r"https?://\S+", said)
            assert url, said
            yield url[0]
        finally:
            server.terminate()
            said = server.stderr.read()
    assert server.returncode == 0, said
    assert "Traceback" not in said, said


def line(number, method, params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode() + b"\n"


def call_line(number, name, **args):
    return line(number, "tools/call", {"name": name, "arguments": args})


HANDSHAKE = line(0, "initialize", OPENING) + b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n'
