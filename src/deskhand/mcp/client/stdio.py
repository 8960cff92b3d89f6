"""Implements the client's stdio transport: it starts a server and exchanges one JSON-RPC message per line.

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

from deskhand.mcp.client import repairs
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
    """Holds what a transport saw of a server, from which a failure can be explained."""

    connected: bool = False
    exit_status: int | None = None
    unauthorized: bool = False  # it answered HTTP 401
    unknown_version: str = ""  # the protocol version that it chose, if the SDK does not know that one
    pending_ids: set[Any] = field(default_factory=set)
    answered_ids: deque[str] = field(default_factory=lambda: deque(maxlen=100))
    stray_replies: deque[Any] = field(default_factory=lambda: deque(maxlen=3))
    last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=20))

    def add_reply(self, reply_id: Any) -> None:
        """Note a reply. One that comes twice is no stray, since some servers log what they send."""
        if str(reply_id) in self.pending_ids:
            self.pending_ids.remove(str(reply_id))
            self.answered_ids.append(str(reply_id))
        elif str(reply_id) not in self.answered_ids:
            self.stray_replies.append(reply_id)

    def add_line(self, line: bytes) -> None:
        """Keep a line of output that is not a protocol message."""
        if text := line[:1000].decode(errors="replace").rstrip():
            self.last_lines.append(text)


@asynccontextmanager
async def stdio_transport(
    config: ServerConfig, log: TransportLog, on_close: Callable[[], None]
) -> AsyncIterator[Streams]:
    """Start a server, and yield the streams that the SDK reads from and writes to.

    `on_close` is called when the server's output ends or its process exits.
    """
    async with AsyncExitStack() as stack:
        process = await _spawn(config, stack.enter_context(_capture_stderr(log)), stack)
        log.connected = True
        read_sender, read_stream = anyio.create_memory_object_stream[SessionMessage | Exception]()
        write_stream, write_receiver = anyio.create_memory_object_stream[SessionMessage]()
        for stream in (read_sender, read_stream, write_stream, write_receiver):
            stack.enter_context(stream)

        async def read() -> None:
            with read_sender:
                await _read_messages(process, read_sender, log)
            on_close()

        async def watch() -> None:
            # A child may hold the pipe open after the server has died.
            while process.returncode is None:
                await anyio.sleep(0.5)
            await anyio.sleep(0.5)
            read_sender.close()
            on_close()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(watch)
            tasks.start_soon(_write_messages, process, write_receiver, log)
            try:
                yield read_stream, write_stream
            finally:
                tasks.cancel_scope.cancel()
                with anyio.CancelScope(shield=True):
                    await _shut_down(process, log)


async def _read_messages(process: Any, read_sender: MemoryObjectSendStream[Any], log: TransportLog) -> None:
    """Pass on each message from the server's stdout, and note replies that match no request."""
    lines = BufferedByteReceiveStream(process.stdout)
    indented = bytearray()
    try:
        while True:
            line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
            messages = repairs.messages_in(line) or repairs.messages_in(_join_indented(indented, line))
            if not messages:
                log.add_line(line)  # many servers log to stdout
            for message in messages:
                if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                    log.add_reply(message.id)
                await read_sender.send(SessionMessage(message))
    except anyio.DelimiterNotFound:
        log.last_lines.append(f"[a message of over {MAX_MESSAGE_BYTES:,} bytes]")
    except _STREAM_ENDED:
        log.add_line(lines.buffer)


def _join_indented(start: bytearray, line: bytes) -> bytes:
    """Collect in `start` the lines of indented JSON, and return it once it is whole."""
    if line.rstrip() == b"{" or len(start) > MAX_MESSAGE_BYTES:
        start.clear()
    if start or line.rstrip() == b"{":
        start += line
    if line.rstrip() != b"}":
        return b""
    whole = bytes(start)
    start.clear()
    return whole


async def _write_messages(
    process: Any, write_receiver: MemoryObjectReceiveStream[SessionMessage], log: TransportLog
) -> None:
    with write_receiver, suppress(*_STREAM_ENDED):
        async for sent in write_receiver:
            if isinstance(sent.message, types.JSONRPCRequest):
                log.pending_ids.add(str(sent.message.id))
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            await process.stdin.send(f"{line}\n".encode())


@contextmanager
def _capture_stderr(log: TransportLog) -> Iterator[TextIO]:
    """Yield a stream for the server's stderr, whose last lines go to the log."""
    reading, writing = os.pipe()

    def listen() -> None:
        with open(reading, "rb") as stream:
            while line := stream.readline(10_000):
                log.add_line(line)

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        with open(writing, "w", encoding="utf-8") as stream:
            yield stream
    finally:
        listener.join(0.5)


async def _spawn(config: ServerConfig, stderr: TextIO, stack: AsyncExitStack) -> Any:
    """Start the server so that it ends with deskhand, even if deskhand is killed."""
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    env = get_default_environment() | inherited | {NESTED: "1"} | config.env
    if sys.platform == "win32":
        from mcp.os.win32 import utilities as windows

        from deskhand.shell.windows import launcher

        (command, *args), env = launcher.prepare([config.command, *config.args], env, config.cwd)
        # This puts the process in a Job object that ends with deskhand.
        process = await windows.create_windows_process(command, args, env, stderr, config.cwd)
        stack.callback(windows.close_process_job, process)
        return process
    process = await anyio.open_process(
        [config.command, *config.args], env=env, cwd=config.cwd, stderr=stderr, start_new_session=True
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


async def _shut_down(process: Any, log: TransportLog) -> None:
    """Close the server's stdin, as the protocol asks, then end what is left of it and of its children."""
    family: dict[psutil.Process, float | None] = {}
    if process.returncode is None:
        with suppress(psutil.Error):
            leader = psutil.Process(process.pid)
            family = {each: start_time(each.pid) for each in (leader, *leader.children(recursive=True))}
    with suppress(*_STREAM_ENDED), anyio.move_on_after(GRACE_SECONDS):
        await process.stdin.aclose()
    await _wait_briefly(lambda: process.returncode is not None)
    log.exit_status = process.returncode

    def all_have_ended() -> bool:
        return process.returncode is not None and all(has_ended(it.pid, at) for it, at in family.items())

    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                end(member)
        await _wait_briefly(all_have_ended)
    with anyio.move_on_after(GRACE_SECONDS):
        await process.aclose()


async def _wait_briefly(condition: Callable[[], bool]) -> None:
    with anyio.move_on_after(GRACE_SECONDS):
        while not condition():
            await anyio.sleep(0.01)
