import json
import os
import sys

import psutil
import pytest

import deskhand
from fixtures.errors import fails
from fixtures.marks import FOR_WINDOWS
from tests.mcp.conftest import mock
from tests.shell.processes import eventually

pytestmark = FOR_WINDOWS


@pytest.fixture
def about(home, workspace):
    """What the mock server says of itself when it is started by this entry."""

    def ask(entry):
        (home / "mcp.json").write_text(json.dumps({"mcpServers": {"mock": entry}}))
        with deskhand.Toolbox(workspace) as box:
            return box.invoke("mock__about", {})["structured"]

    return ask


@pytest.fixture
def npx(tmp_path, monkeypatch):
    """As Node installs it, beside a script of the same name for bash."""
    (folder := tmp_path / "Program Files (x86)").mkdir()
    (folder / "npx").write_text("#!/bin/sh")
    (folder / "npx.cmd").write_text(f'@"{sys.executable}" "{mock()["args"][1]}" %*\n')
    monkeypatch.setenv("PATH", f"{folder};{os.environ['PATH']}")


def test_npx_starts_and_gets_its_arguments_intact(about, npx, workspace):
    (workspace / "npx.cmd").write_text("@exit 7")
    args = [
        "-y",
        "@scope/server@1",
        "a b",
        "x?a=1&b=2",
        "%PATH%",
        "100%",
        "a^b|c>d",
        "C:\\a b\\",
        "",
        "北京",
        "!OS!",
    ]
    told = about({"command": "npx", "args": [*args, '{"a": "b & c"}']})
    assert told["argv"] == [*args, '{"a": "b & c"}']
    eventually(lambda: not psutil.pid_exists(told["pid"]))


def test_a_server_gets_the_systems_basics_and_no_key(about, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    env = about(mock(env={"Extra": "1"}))["env"]
    assert {"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "TEMP", "APPDATA", "PROGRAMFILES"} <= env.keys()
    assert (env["EXTRA"], env.get("OPENAI_API_KEY")) == ("1", None)


def test_a_missing_program_is_named(about):
    with fails("FAILED", "no-such-server"):
        about({"command": "no-such-server"})


def test_the_official_client_writes_a_file_and_undoes_it(workspace):
    import anyio
    from mcp import Client, StdioServerParameters

    async def session():
        args = ["-m", "deskhand", "serve", "--stdio", "--mode", "auto", "--workspace", str(workspace)]
        async with Client(
            StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))
        ) as client:
            await client.call_tool("write_file", {"path": "北京.txt", "content": "一\n二\x1a"})
            assert (workspace / "北京.txt").read_bytes() == "一\n二\x1a".encode()
            assert not (await client.call_tool("undo", {})).is_error

    anyio.run(session)
    assert os.listdir(workspace) == []
