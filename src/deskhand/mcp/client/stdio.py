"""A server that is a process of ours, and the lines that pass to and from it.

The SDK's own transport hides the process, and leaves its children running once it has exited.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TextIO

import anyio
import psutil
from anyio.streams.buffered import BufferedByteReceiveStream
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from deskhand.mcp.client.config import NESTED, ServerConfig
from deskhand.system.liveness import has_ended, start_time

MAX_MESSAGE_BYTES = 64_000_000
GRACE_SECONDS = 2

# Besides the SDK's basics: what a server needs to find the screen, the language and the network.
_INHERITED = re.compile(
    r"(WAYLAND_)?DISPLAY|XAUTHORITY|DBUS_SESSION_BUS_ADDRESS|XDG_\w+|LANG(UAGE)?|LC_\w+|TZ|TMP(DIR)?"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|REQUESTS_CA_BUNDLE"
    r"|NPM_CONFIG_(REGISTRY|CAFILE)|(PIP|UV)_INDEX_URL|UV_DEFAULT_INDEX|DESKHAND_HOME"
    r"|COMSPEC|WINDIR|TEMP|PROGRAM(DATA|FILES(\(X86\))?|W6432)|COMPUTERNAME|USERDOMAIN|NUMBER_OF_PROCESSORS",
    re.IGNORECASE,
)
# Its input ends when deskhand does, in whatever way.
_WATCHDOG = f'read _; kill -s TERM -- "-$0" && sleep {GRACE_SECONDS} && kill -s KILL -- "-$0"'
_STREAM_ENDED = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)

Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@dataclass
class TransportLog:
    """What was seen of a server, to tell why it failed."""

    reached: bool = False
    exit_status: int | None = None
    asked: set[Any] = field(default_factory=set)
    stray_replies: deque[Any] = field(default_factory=lambda: deque(maxlen=3))
    words: deque[str] = field(default_factory=lambda: deque(maxlen=20))

    def hear(self, line: bytes) -> None:
        if said := line[:1000].decode(errors="replace").rstrip():
            self.words.append(said)


@asynccontextmanager
async def stdio_transport(
    entry: ServerConfig, trace: TransportLog, on_end: Callable[[], None]
) -> AsyncIterator[Streams]:
    async with AsyncExitStack() as stack:
        process = await _spawn(entry, stack.enter_context(_overheard(trace)), stack)
        trace.reached = True
        arrived, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
        for stream in (arrived, incoming, outgoing, leaving):
            stack.enter_context(stream)

        async def read() -> None:
            with arrived:
                await _read(process, arrived, trace)
            on_end()

        async def watch() -> None:
            # A child may hold the pipe open after the server has died.
            while process.returncode is None:
                await anyio.sleep(0.5)
            await anyio.sleep(0.5)
            arrived.close()
            on_end()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(watch)
            tasks.start_soon(_write, process, leaving, trace)
            try:
                yield incoming, outgoing
            finally:
                tasks.cancel_scope.cancel()
                with anyio.CancelScope(shield=True):
                    await _stop(process, trace)


async def _read(process: Any, arrived: MemoryObjectSendStream[Any], trace: TransportLog) -> None:
    lines = BufferedByteReceiveStream(process.stdout)
    try:
        while True:
            line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
            try:
                source = line.decode("utf-8-sig", "replace")
                message = types.jsonrpc_message_adapter.validate_json(source, by_name=False)
            except ValueError:
                trace.hear(line)  # many servers log to stdout
                continue
            if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                if str(message.id) not in trace.asked:
                    trace.stray_replies.append(message.id)
                trace.asked.discard(str(message.id))
            await arrived.send(SessionMessage(message))
    except anyio.DelimiterNotFound:
        trace.words.append(f"[a message of over {MAX_MESSAGE_BYTES:,} bytes]")
    except _STREAM_ENDED:
        trace.hear(lines.buffer)


async def _write(
    process: Any, leaving: MemoryObjectReceiveStream[SessionMessage], trace: TransportLog
) -> None:
    with leaving, suppress(*_STREAM_ENDED):
        async for sent in leaving:
            if isinstance(sent.message, types.JSONRPCRequest):
                trace.asked.add(str(sent.message.id))
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            await process.stdin.send(f"{line}\n".encode())


@contextmanager
def _overheard(trace: TransportLog) -> Iterator[TextIO]:
    """A stream for the server's stderr, of which the last lines are kept."""
    reading, writing = os.pipe()

    def listen() -> None:
        with open(reading, "rb") as stream:
            while line := stream.readline(10_000):
                trace.hear(line)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        with open(writing, "w", encoding="utf-8") as stream:
            yield stream
    finally:
        listener.join(0.5)


async def _spawn(entry: ServerConfig, stderr: TextIO, stack: AsyncExitStack) -> Any:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env = get_default_environment() | inherited | {NESTED: "1"} | entry.env
    if sys.platform == "win32":
        from mcp.os.win32 import utilities as windows

        from deskhand.shell.windows import launcher

        (command, *args), env = launcher.prepare([entry.command, *entry.args], env, entry.cwd)
        # This puts the process in a Job object that ends with deskhand.
        process = await windows.create_windows_process(command, args, env, stderr, entry.cwd)
        stack.callback(windows.close_process_job, process)
        return process
    process = await anyio.open_process(
        [entry.command, *entry.args], env=env, cwd=entry.cwd, stderr=stderr, start_new_session=True
    )
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    stack.enter_context(watchdog)
    stack.callback(watchdog.kill)
    stack.callback(_kill_group, process.pid)
    return process


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


async def _stop(process: Any, trace: TransportLog) -> None:
    """End its input, as the protocol asks, then end whatever is left of it and of what it started."""
    family: dict[psutil.Process, float | None] = {}
    if process.returncode is None:
        with suppress(psutil.Error):
            leader = psutil.Process(process.pid)
            family = {each: start_time(each.pid) for each in (leader, *leader.children(recursive=True))}
    with suppress(*_STREAM_ENDED), anyio.move_on_after(GRACE_SECONDS):
        await process.stdin.aclose()
    await _until(lambda: process.returncode is not None)
    trace.exit_status = process.returncode
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                end(member)
        await _until(
            lambda: (
                process.returncode is not None
                and all(has_ended(each.pid, started) for each, started in family.items())
            )
        )
    with anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()


async def _until(condition: Callable[[], bool]) -> None:
    with anyio.move_on_after(GRACE_SECONDS):
        while not condition():
            await anyio.sleep(0.01)
