"""Holds a remote desktop session with mutter, GNOME's compositor, and the clipboard that comes with it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dbus_fast import Message, Variant

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms import clipboard
from deskhand.desktop.platforms.linux.session_bus import DAEMON, DBusService, SessionBus
from deskhand.desktop.platforms.linux.wayland.compositor import UserInputDetector
from deskhand.desktop.protocols import TREE_WORKS, ClipboardContent
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_REMOTE, _CAST = (
    DBusService(f"org.gnome.Mutter.{name}", f"/org/gnome/Mutter/{name}", f"org.gnome.Mutter.{name}")
    for name in ("RemoteDesktop", "ScreenCast")
)
_IDLE = DBusService(
    "org.gnome.Mutter.IdleMonitor", "/org/gnome/Mutter/IdleMonitor/Core", "org.gnome.Mutter.IdleMonitor"
)
_ARRIVAL_SECONDS = 0.003  # mutter answers a request for input just before it makes the event


class MutterSession:
    """Opens a remote desktop session, and implements `Clipboard` and `IdleMonitor` with it.

    GNOME shows a sign in its top bar while one is open, with which the person can end it.
    """

    def __init__(self, area: Rect) -> None:
        self.area = area
        self.ended = False
        self.user_input = UserInputDetector(self)
        self._nodes: dict[str | None, int] = {}  # stream -> its PipeWire node
        self._offered: list[str] = []  # the types that the clipboard holds
        self._own_content: dict[str, bytes] | None = None  # its content by type, while we own it
        self._served = 0
        self._quiet_since = 0.0  # Input up to this time has been reported or disregarded.
        self._session = _REMOTE  # until it is made
        self._bus = SessionBus(self._on_signal)
        try:
            if not self._bus.has(_REMOTE):
                raise DeskhandError(
                    Code.UNSUPPORTED, msg("GNOME's remote desktop service is off"), TREE_WORKS
                )
            self._bus.call(DAEMON, "AddMatch", "s", f"type='signal',sender='{_CAST.name}'")
            self._session = _session_of(_REMOTE, self._bus.call(_REMOTE, "CreateSession"))
            link = {"remote-desktop-session-id": Variant("s", self._bus.get(self._session, "SessionId"))}
            # The pointer can be put at a point only within a stream, though nobody need watch it.
            _, self.stream = self._record(area, link)
            self.call("Start")
            self.call("EnableClipboard", "a{sv}", {})
        except DeskhandError:
            self._bus.close()
            raise

    def call(self, member: str, signature: str = "", *arguments: Any) -> Any:
        """Call a method of the session's D-Bus object."""
        return self._bus.call(self._session, member, signature, *arguments)

    def tap(self, keysym: int) -> None:
        """Press and release a key. If the release waited for a busy mutter's reply, the key would repeat."""
        self._bus.call_together(self._session, "NotifyKeyboardKeysym", "ub", (keysym, True), (keysym, False))

    def get(self, name: str) -> Any:
        """Return a property of the session's D-Bus object."""
        return self._bus.get(self._session, name)

    def had_input(self) -> bool:
        """Tell from mutter's idle time whether there was input since the last call or `reset`."""
        asked = time.monotonic()
        idle_seconds: float = self._bus.call(_IDLE, "GetIdletime") / 1000  # rounded down
        # mutter read its clock at some moment during the call, which a busy machine draws out.
        earliest = asked - idle_seconds - 0.001
        latest = time.monotonic() - idle_seconds
        is_new = earliest > self._quiet_since
        self._quiet_since = max(self._quiet_since, latest)
        return is_new

    def reset(self) -> None:
        """Disregard the input so far, including an event that is still on its way."""
        self._quiet_since = time.monotonic() + _ARRIVAL_SECONDS

    @contextmanager
    def screencast(self, area: Rect) -> Iterator[int]:
        """Record an area while the block runs, and yield the PipeWire node that shows it."""
        cast, stream = self._record(area, {})
        try:
            self._bus.call(cast, "Start")
            if not until(lambda: stream in self._nodes, clipboard.SECONDS):
                raise DeskhandError(
                    Code.TIMEOUT, msg("GNOME sent no picture"), msg("check that PipeWire is running")
                )
            yield self._nodes.pop(stream)
        finally:
            with suppress(DeskhandError):
                self._bus.call(cast, "Stop")

    def read(self) -> ClipboardContent:
        """Return the clipboard's text, unless it is marked as a password."""
        self.get("SessionId")  # Signals sent before its answer have then arrived.
        return clipboard.read_offered(self._offered, self._fetch)

    def write(self, text: str | None, secret: bool = False) -> None:
        """Offer a text as the clipboard's content. None empties it."""
        self._offer({} if text is None else clipboard.by_type(text.encode(), secret=secret))

    @contextmanager
    def temporary_text(self, text: str) -> Iterator[Callable[[], None]]:
        """Hold a text on the clipboard, then restore what was there.

        Yields a function that awaits its paste.
        """

        def await_paste() -> None:
            if not until(lambda: self._served > served, clipboard.SECONDS):
                message = msg("the layout lacks some of the characters, and the program did not paste them")
                raise DeskhandError(Code.NOT_VERIFIED, message, msg("use ui_set_value"))

        self.get("SessionId")
        before = {kind: self._fetch(kind) for kind in self._offered if "/" in kind or kind.startswith("x-")}
        try:
            self._offer(clipboard.by_type(text.encode(), secret=True))  # It may be a password.
            served = self._served
            yield await_paste
        finally:
            self._offer(before)

    def close(self) -> None:
        """Disconnect from the bus, which ends the session."""
        self._bus.close()

    def _record(self, area: Rect, options: dict[str, Variant]) -> tuple[DBusService, str]:
        cast = _session_of(_CAST, self._bus.call(_CAST, "CreateSession", "a{sv}", options))
        return cast, self._bus.call(cast, "RecordArea", "iiiia{sv}", *area, {})

    def _fetch(self, kind: str) -> bytes:
        if self._own_content is not None:
            return self._own_content[kind]
        with open(self.call("SelectionRead", "s", kind), "rb") as pipe:
            return clipboard.drain(pipe.fileno())

    def _offer(self, content: dict[str, bytes]) -> None:
        # An owner that just leaves is replaced by mutter's own copy, so an empty clipboard is an empty type.
        content = content or {"application/x-empty": b""}
        served, self._own_content = self._served, content
        self.call("SetSelection", "a{sv}", {"mime-types": Variant("as", list(content))})
        self._own_content, self._offered = content, list(content)
        if set(content) & set(clipboard.TEXT_TYPES):
            until(lambda: self._served > served, 2)  # mutter takes a copy, which outlives this session.

    def _serve(self, content: bytes, serial: int) -> None:
        with suppress(DeskhandError, OSError):
            descriptor = self.call("SelectionWrite", "u", serial)
            os.set_blocking(descriptor, True)  # type: ignore[attr-defined, unused-ignore]
            with open(descriptor, "wb") as pipe:
                pipe.write(content)
            self.call("SelectionWriteDone", "ub", serial, True)
            self._served += 1

    def _on_signal(self, message: Message) -> None:
        match message.member, message.body:
            case "PipeWireStreamAdded", [node]:
                self._nodes[message.path] = node
            case "Closed", [] if message.path == self._session.path:  # Other sessions' ends come too.
                self.ended = True
            case "SelectionOwnerChanged", [options]:
                kinds = options["mime-types"].value if "mime-types" in options else []
                self._offered = list(kinds[0] if kinds and not isinstance(kinds[0], str) else kinds)
                if not ("session-is-owner" in options and options["session-is-owner"].value):
                    self._own_content = None
            case "SelectionTransfer", [kind, serial]:
                content = (self._own_content or {}).get(kind, b"")
                threading.Thread(target=self._serve, args=(content, serial), daemon=True).start()


def _session_of(service: DBusService, path: str) -> DBusService:
    return DBusService(service.name, path, f"{service.interface}.Session")
