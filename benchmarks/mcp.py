"""A small read over stdio, beside @modelcontextprotocol/server-filesystem, with policy and audit on."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch
from fixtures.mcp_peers import npm_program
from fixtures.mcp_server import HANDSHAKE, call_line

TEXT = "A small file, of the kind that an agent reads all day.\n" * 20
CALLS = 100  # in a row, in each round
PEER = "server-filesystem"


def main() -> None:
    with scratch() as workspace:
        path = workspace / "small.txt"
        path.write_text(TEXT)
        rule = '[[rule]]\naction = "deny"\nsuffix = ".pem"\n'
        (workspace / ".deskhand-policy.toml").write_text(rule)
        servers = {
            "deskhand": [sys.executable, "-m", "deskhand", "serve", "--workspace", str(workspace)],
            PEER: [
                npm_program("@modelcontextprotocol/server-filesystem", "mcp-server-filesystem"),
                str(workspace),
            ],
        }
        for title, client in (("official Python client", official_reader), ("bare lines", bare_reader)):
            with ExitStack() as closing:
                readers = {name: client(argv, path, closing) for name, argv in servers.items()}
                times = {name: ms / CALLS for name, ms in medians(readers, rounds=21).items()}
            show_times(f"read_file, {title}", times)
            show_ratio(f"deskhand / {PEER}", times["deskhand"] / times[PEER], at_most=3)
        show_times("start, greet and end", medians({n: partial(greet, a) for n, a in servers.items()}, 3))


def official_reader(argv: list[str], path: Path, closing: ExitStack) -> Callable[[], None]:
    portal = closing.enter_context(start_blocking_portal())
    home = {"DESKHAND_HOME": os.environ["DESKHAND_HOME"]}
    server = StdioServerParameters(command=argv[0], args=argv[1:], env=home)
    client = closing.enter_context(portal.wrap_async_context_manager(Client(server)))

    async def read() -> None:
        for _ in range(CALLS):
            result = await client.call_tool("read_file", {"path": str(path)})
            assert TEXT in result.structured_content.values()

    return partial(portal.call, read)


def bare_reader(argv: list[str], path: Path, closing: ExitStack) -> Callable[[], None]:
    """A client that costs next to nothing, which leaves the servers' own times."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    server = closing.enter_context(subprocess.Popen(argv, **pipes))

    def ask(request: bytes) -> dict:
        server.stdin.write(request)
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"]

    def read() -> None:
        for number in range(1, CALLS + 1):
            assert TEXT in ask(call_line(number, "read_file", path=str(path)))["structuredContent"].values()

    ask(HANDSHAKE)
    return read


def greet(argv: list[str]) -> None:
    assert b"serverInfo" in subprocess.run(argv, input=HANDSHAKE, capture_output=True).stdout


if __name__ == "__main__":
    main()
