"""Start and small read over stdio, beside @modelcontextprotocol/server-filesystem, with policy and audit."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch
from fixtures.mcp_peers import npm_program
from fixtures.mcp_server import HANDSHAKE, call_line, line

TEXT = "A small file, of the kind that an agent reads all day.\n" * 20
CALLS = 100  # in a row, in each round
STARTS = 15
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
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
        clients = {"official Python client": official_reader, "bare lines": bare_reader}
        for title, client in clients.items():
            compare_reads(title, client, servers, path)
        compare_starts(servers, path)
        commit_many_files(workspace)
        for title, client in clients.items():
            compare_reads(f"{title}, in a git repository", client, servers, path)


def compare_reads(title: str, client: Callable, servers: dict[str, list[str]], path: Path) -> None:
    with ExitStack() as closing:
        readers = {name: client(argv, path, closing) for name, argv in servers.items()}
        times = {name: ms / CALLS for name, ms in medians(readers, rounds=21).items()}
    show_times(f"read_file, {title}", times)
    show_ratio(f"deskhand / {PEER}", times["deskhand"] / times[PEER], at_most=2)


def commit_many_files(workspace: Path) -> None:
    """Enough files that git has all 256 of its folders of loose objects."""
    for number in range(2000):
        (workspace / f"{number}.txt").write_text(str(number))
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "maintenance.auto=false"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], cwd=workspace, check=True)


def compare_starts(servers: dict[str, list[str]], path: Path) -> None:
    """The servers take turns, and the first start of each is a warm-up."""
    rounds = [{name: time_start(argv, path) for name, argv in servers.items()} for _ in range(STARTS + 1)]
    for moment, target in (("tools/list", 1.25), ("the first read", None)):
        times = {name: statistics.median(each[name][moment] for each in rounds[1:]) for name in servers}
        show_times(f"from start to the answer to {moment}, in a new home", times)
        show_ratio(f"deskhand / {PEER}", times["deskhand"] / times[PEER], at_most=target)


def time_start(argv: list[str], path: Path) -> dict[str, float]:
    """The ms from starting a server to its list of tools, and to the result of the call that follows."""
    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        with subprocess.Popen(argv, env=os.environ | {"DESKHAND_HOME": home}, **PIPES) as server:
            ask(server, HANDSHAKE)
            assert "read_file" in [tool["name"] for tool in ask(server, line(1, "tools/list", {}))["tools"]]
            listed = time.perf_counter()
            read_once(server, 2, path)
            read = time.perf_counter()
    return {"tools/list": (listed - started) * 1000, "the first read": (read - started) * 1000}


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
    server = closing.enter_context(subprocess.Popen(argv, **PIPES))

    def read() -> None:
        for number in range(1, CALLS + 1):
            read_once(server, number, path)

    ask(server, HANDSHAKE)
    return read


def read_once(server: subprocess.Popen, number: int, path: Path) -> None:
    assert TEXT in ask(server, call_line(number, "read_file", path=str(path)))["structuredContent"].values()


def ask(server: subprocess.Popen, request: bytes) -> dict:
    server.stdin.write(request)
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


if __name__ == "__main__":
    main()
