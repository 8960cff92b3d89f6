"""Speaks just enough of Wayland's wire protocol to bind globals, send requests and receive events."""

import itertools
import os
import socket
import struct
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

SECONDS = 15
_DISPLAY = 1

Listener = Callable[[int, bytes], None]  # an event's opcode and its arguments


class WaylandGlobal(NamedTuple):
    """Describes one object that the compositor's registry offers."""

    name: int
    interface: str
    version: int


class WaylandConnection:
    """Holds one connection to the compositor. Requests are queued until `sync`."""

    def __init__(self, env: dict[str, str]) -> None:
        self.descriptors: list[int] = []  # that events have brought; whoever takes one closes it
        self._globals: dict[int, WaylandGlobal] = {}
        self._listeners: dict[int, Listener] = {_DISPLAY: self._on_display_event}
        self._ids = itertools.count(_DISPLAY + 1)
        self._freed: list[int] = []
        self._unsent = self._unread = b""
        self._lock = threading.RLock()
        self._socket = socket.socket(socket.AF_UNIX)  # type: ignore[attr-defined, unused-ignore]
        self._socket.settimeout(SECONDS)
        try:
            self._socket.connect(os.path.join(env.get("XDG_RUNTIME_DIR", ""), env["WAYLAND_DISPLAY"]))
        except OSError:
            self._socket.close()
            message = msg("the Wayland display {display} cannot be opened", display=env["WAYLAND_DISPLAY"])
            raise DeskhandError(
                Code.UNSUPPORTED, message, msg("check WAYLAND_DISPLAY and XDG_RUNTIME_DIR")
            ) from None
        self._registry = self.new(self._on_registry_event)
        self.send(_DISPLAY, 1, self._registry)
        self.sync()

    def offered(self, interface: str) -> list[WaylandGlobal]:
        """Return the globals that have this interface."""
        return [each for each in self._globals.values() if each.interface == interface]

    def bind(self, offer: WaylandGlobal, version: int = 1, listener: Listener | None = None) -> int:
        """Bind a global, at no later version than this, and return the new object's id."""
        bound = self.new(listener)
        self.send(self._registry, 0, offer.name, offer.interface, min(version, offer.version), bound)
        return bound

    def new(self, listener: Listener | None = None) -> int:
        """Allocate an id for an object that the next request creates."""
        id = self._freed.pop() if self._freed else next(self._ids)
        if listener:
            self._listeners[id] = listener
        return id

    def send(self, target: int, opcode: int, *arguments: int | str) -> None:
        """Queue a request. `sync` sends it."""
        body = b"".join(map(_pack, arguments))
        self._unsent += struct.pack("=II", target, (8 + len(body)) << 16 | opcode) + body

    def sync(self, descriptors: Sequence[int] = ()) -> None:
        """Send what is queued, and dispatch events until the compositor has handled it."""
        done: list[bytes] = []
        try:
            with self._lock:
                self.send(_DISPLAY, 0, self.new(lambda _, body: done.append(body)))
                unsent, self._unsent = self._unsent, b""
                sent = socket.send_fds(self._socket, [unsent], descriptors) if descriptors else 0  # type: ignore[attr-defined, unused-ignore]
                self._socket.sendall(unsent[sent:])
                while not done:
                    self._receive()
        except OSError as error:
            message = msg("the Wayland compositor failed: {error}", error=error)
            raise DeskhandError(
                Code.FAILED, message, msg("check that the desktop is still running")
            ) from error

    def close(self) -> None:
        """Close the socket, and the descriptors that nobody took."""
        self._socket.close()
        while self.descriptors:
            os.close(self.descriptors.pop())

    def _receive(self) -> None:
        received, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 16, 28)  # type: ignore[attr-defined, unused-ignore]
        if not received:
            raise ConnectionResetError("it closed the connection")
        self.descriptors += descriptors
        self._unread += received
        while len(self._unread) >= 8:
            source, header = struct.unpack_from("=II", self._unread)
            if len(self._unread) < (size := header >> 16):
                return
            body, self._unread = self._unread[8:size], self._unread[size:]
            if listener := self._listeners.get(source):
                listener(header & 0xFFFF, body)

    def _on_display_event(self, opcode: int, body: bytes) -> None:
        if opcode == 0:
            raise ConnectionAbortedError(read_string(body[8:]))
        (freed,) = struct.unpack("=I", body)
        self._listeners.pop(freed, None)
        self._freed.append(freed)

    def _on_registry_event(self, opcode: int, body: bytes) -> None:
        (name,) = struct.unpack_from("=I", body)
        if opcode == 0:
            self._globals[name] = WaylandGlobal(name, read_string(body[4:]), *struct.unpack("=I", body[-4:]))
        else:
            self._globals.pop(name, None)


def read_string(body: bytes) -> str:
    """Return the string that an event's arguments begin with."""
    (length,) = struct.unpack_from("=I", body)
    return body[4 : 3 + length].decode(errors="replace")


def _pack(argument: int | str) -> bytes:
    if isinstance(argument, int):
        return struct.pack("=I", argument & 0xFFFFFFFF)
    encoded = argument.encode() + b"\0"
    return struct.pack("=I", len(encoded)) + encoded + bytes(-len(encoded) % 4)
