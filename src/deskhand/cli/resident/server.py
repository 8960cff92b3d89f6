"""Runs forwarded `deskhand ui` commands, and exits when it is idle, replaced or out of date."""

import ctypes
import io
import os
import queue
import signal
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import deskhand
from deskhand import config
from deskhand.bootstrap import open_gate
from deskhand.cli import main
from deskhand.cli.resident import wire
from deskhand.cli.ui_commands import Origin
from deskhand.desktop.screen import Screen
from deskhand.errors import DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.workspace import Workspace
from deskhand.system.liveness import has_ended
from deskhand.tools.desktop.targets import open_desktop, open_screen

_current_client: ContextVar["ClientTerminal"] = ContextVar("client")


class ClientTerminal:
    """Stands for one client's terminal, in the thread that runs its command."""

    def __init__(self, connection: "wire.ByteStream", terminals: list[bool]) -> None:
        self.gone = threading.Event()
        self._connection = connection
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.streams = [_ClientStream(self, descriptor, tty) for descriptor, tty in enumerate(terminals)]
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: int | str, value: object) -> None:
        """Send the client output, a request for input, or the exit status."""
        with suppress(OSError):  # the call is cancelled through `gone`, at a point where that is safe
            wire.send(self._connection, kind, value)

    def read(self, kind: str, size: int) -> str:
        """Have the client `read` or `readline` its stdin, and return the text."""
        self.send(kind, size)
        data = b"" if self.gone.is_set() and self._input.empty() else self._input.get()
        return data.decode("utf-8", "surrogateescape")

    def _listen(self) -> None:
        with suppress(OSError, EOFError):
            while True:
                self._input.put(wire.receive(self._connection)[0])
        self.gone.set()
        self._input.put(b"")


@dataclass
class _ClientStream:
    """Acts as one of a client's standard streams."""

    _client: ClientTerminal
    _descriptor: int
    _tty: bool

    def isatty(self) -> bool:
        """Tell whether the client's own stream is a terminal."""
        return self._tty

    def write(self, text: str) -> None:
        """Send text to the client at once."""
        self._client.send(self._descriptor, text.encode("utf-8", "backslashreplace"))

    def flush(self) -> None:
        """Do nothing, as nothing is buffered."""

    def read(self, size: int = -1) -> str:
        """Read from the client's stdin."""
        return self._client.read("read", size)

    def readline(self, size: int = -1) -> str:
        """Read a line from the client's stdin."""
        return self._client.read("readline", size)


@dataclass(eq=False)
class _CurrentStream:
    """Forwards to a standard stream of whichever client the current thread serves."""

    _descriptor: int

    def __getattr__(self, name: str) -> Any:
        client = _current_client.get(None)
        return getattr(client.streams[self._descriptor] if client else io.StringIO(), name)


MAX_SPARE_GATES = 4


class GatePool:
    """Keeps a gate open for each recent workspace and mode. They share one connection to the desktop."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first: Gate | None = None  # owns the connections, so it is closed last
        self._gates: dict[object, Gate] = {}  # the one used longest ago comes first
        self._users: Counter[Gate] = Counter()
        self._input_owner: int | None = None
        self._screen: Screen  # shared by all gates, from the first one on

    @contextmanager
    def lend(self, client: int, workspace: Workspace, mode: str | None) -> Iterator[Gate]:
        """Yield a gate for one call. `client` is the process on whose behalf the call is made."""
        with self._lock:
            gate = self._gate(workspace, mode)
            self._users[gate] += 1
        was_held = self._screen.held()
        try:
            yield gate
        finally:
            with self._lock:
                self._users -= Counter([gate])
                if self._screen.held() and not was_held:
                    self._input_owner = client

    def release_orphaned_input(self) -> None:
        """Let go of held keys and buttons if the process that pressed them has ended."""
        if self._input_owner is None:
            return
        if not self._screen.held():
            self._input_owner = None
        elif has_ended(self._input_owner):
            self._input_owner = None
            with suppress(DeskhandError):
                self._screen.release()

    def close(self) -> None:
        """Close every gate, and last the one that owns the connections."""
        for gate in filter(None, (*self._gates.values(), self._first)):
            gate.close()

    def _gate(self, workspace: Workspace, mode: str | None) -> Gate:
        key = (workspace, mode, config.load().model_dump_json())
        if not (gate := self._gates.pop(key, None)):
            gate = open_gate(workspace, mode)
            self._first = self._first or gate
            self._screen = gate.borrow(self._first, open_screen)
            gate.borrow(self._first, open_desktop)
            for old_key, old in list(self._gates.items())[:-MAX_SPARE_GATES]:
                if old is not self._first and old not in self._users:
                    self._gates.pop(old_key).close()
        self._gates[key] = gate
        gate.forget()  # each command line is a chat of its own
        return gate


if sys.platform == "win32":
    from deskhand.cli.resident.pipes import PipeListener as Listener
else:
    from deskhand.cli.resident.sockets import SocketListener as Listener

IDLE_SECONDS = 600
TICK_SECONDS = 0.25


class ResidentServer:
    """Accepts clients, and runs each one's command line in a thread."""

    def __init__(self, listener: Listener, path: Path) -> None:
        self._listener = listener
        self._path = path
        self._gates = GatePool()
        self._identity = self._current_identity()
        self._workers: list[threading.Thread] = []
        self._last_used = time.monotonic()

    def serve(self) -> None:
        """Accept clients until this process is idle or out of date, then let their commands finish."""
        modules = 0
        try:
            while self._is_wanted():
                if modules != len(sys.modules):
                    _release_free_memory()
                    modules = len(sys.modules)
                self._gates.release_orphaned_input()
                with suppress(TimeoutError):
                    self._accept()
        finally:
            # The socket's file stays: removing it could race with a client that has just made a new one.
            self._listener.close()
            for worker in self._workers:
                worker.join(60)
            self._gates.close()

    def _is_wanted(self) -> bool:
        self._workers = [worker for worker in self._workers if worker.is_alive()]
        if self._workers:
            self._last_used = time.monotonic()
        idle = time.monotonic() - self._last_used > IDLE_SECONDS
        return not idle and self._current_identity() == self._identity

    def _current_identity(self) -> object:
        """Return a value that changes when deskhand is installed anew, or the socket is replaced."""
        try:
            return [
                (status.st_ino, status.st_mtime_ns)
                for status in map(os.stat, (Path(deskhand.__file__), self._path))
            ]
        except OSError:
            return None

    def _accept(self) -> None:
        connection = self._listener.accept(TICK_SECONDS)
        if self._current_identity() != self._identity:
            connection.close()
            return
        self._last_used = time.monotonic()
        self._workers.append(threading.Thread(target=self._run, args=(connection,), daemon=True))
        self._workers[-1].start()

    def _run(self, connection: "wire.ByteStream") -> None:
        with closing(connection), suppress(OSError, EOFError):
            if not self._listener.admits(connection):
                return
            argv, folder, settings, parent, terminals = wire.receive(connection)
            wire.send(connection, "accepted")  # fails if the client has given up, and then nothing runs
            client = ClientTerminal(connection, terminals)
            _current_client.set(client)
            origin = Origin(Path(folder), settings, partial(self._gates.lend, parent), client.gone)
            client.send("exit", main.run(argv, origin))
            connection.shutdown(socket.SHUT_RDWR)


def _release_free_memory() -> None:
    """Have glibc give freed memory back to the system.

    Importing a library that has no cached bytecode yet compiles it, and glibc would keep the compiler's
    megabytes for as long as this process lives.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # Each thread's standard streams are those of its client, so that commands need not know.
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        setattr(sys, name, _CurrentStream(descriptor))
    ResidentServer(Listener(int(sys.argv[1]), sys.argv[2]), Path(sys.argv[2])).serve()
