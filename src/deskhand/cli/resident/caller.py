"""One client's terminal, as the thread that serves it sees it."""

import io
import queue
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from deskhand.cli.resident import wire

current: ContextVar["Caller"] = ContextVar("caller")


class Caller:
    def __init__(self, connection: "wire.Connection", terminals: list[bool]) -> None:
        self.gone = threading.Event()
        self._connection = connection
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.streams = [_Stream(self, descriptor, tty) for descriptor, tty in enumerate(terminals)]
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: int | str, value: object) -> None:
        with suppress(OSError):  # the call is cancelled through `gone`, at a point where that is safe
            wire.send(self._connection, kind, value)

    def read(self, kind: str, size: int) -> str:
        self.send(kind, size)
        data = b"" if self.gone.is_set() and self._input.empty() else self._input.get()
        return data.decode("utf-8", "surrogateescape")

    def _listen(self) -> None:
        with suppress(OSError, EOFError):
            while True:
                self._input.put(wire.receive(self._connection)[0])
        self.gone.set()
        self._input.put(b"")


class _Stream:
    def __init__(self, caller: Caller, descriptor: int, tty: bool) -> None:
        self._caller, self._descriptor, self._tty = caller, descriptor, tty

    def isatty(self) -> bool:
        return self._tty

    def write(self, text: str) -> None:
        self._caller.send(self._descriptor, text.encode("utf-8", "backslashreplace"))

    def flush(self) -> None:
        """Nothing is held back."""

    def read(self, size: int = -1) -> str:
        return self._caller.read("read", size)

    def readline(self, size: int = -1) -> str:
        return self._caller.read("readline", size)


class _CurrentStream:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def __getattr__(self, name: str) -> Any:
        caller = current.get(None)
        return getattr(caller.streams[self._descriptor] if caller else io.StringIO(), name)


def route_standard_streams() -> None:
    """Make each thread's stdin, stdout and stderr those of its client, so that commands need not know."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        setattr(sys, name, _CurrentStream(descriptor))
