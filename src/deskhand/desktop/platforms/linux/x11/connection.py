"""Wraps a connection to an X server, and translates its errors."""

import select
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import xcffib
from xcffib import res, xproto

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_TO_WINDOW_MANAGER = xproto.EventMask.SubstructureNotify | xproto.EventMask.SubstructureRedirect
_CLIENT_MESSAGE = 33
_MAX_LENGTH = 1 << 24


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn xcffib's exceptions into a DeskhandError. It also works as a decorator."""
    try:
        yield
    except xcffib.XcffibException as error:
        message = msg("the X server failed: {cause}", cause=str(error) or type(error).__name__)
        raise DeskhandError(Code.FAILED, message, msg("check that the desktop is still running")) from error


class XConnection:
    """Holds one xcffib connection, with the requests that several modules make."""

    def __init__(self, display: str) -> None:
        self.display = display
        try:
            xcb: Any = xcffib.connect(display)  # type: ignore[no-untyped-call, unused-ignore]
        except xcffib.ConnectionException:
            message = msg("the X display {display} cannot be opened", display=display)
            raise DeskhandError(Code.UNSUPPORTED, message, msg("check DISPLAY and XAUTHORITY")) from None
        self.xcb: Any = xcb
        self.core: Any = xcb.core
        self.root: int = self.xcb.setup.roots[self.xcb.pref_screen].root
        self.atom = cache(self._intern)

    def request_property(self, window: int, name: str, *, delete: bool = False) -> Callable[[], bytes]:
        """Request a window's property, and return a function that waits for its bytes.

        They are empty if the property, or the window, is gone.
        """
        cookie = self.core.GetProperty(delete, window, self.atom(name), xproto.Atom.Any, 0, _MAX_LENGTH)
        cookie.reply_type = _property_bytes  # xcffib would make an object of each byte.
        return lambda: reply_or_none(cookie) or b""

    def numbers(self, window: int, name: str) -> tuple[int, ...]:
        """Read a property that is a list of 32-bit values, such as windows or atoms."""
        return numbers(self.request_property(window, name)())

    def set_property(self, window: int, name: int, kind: int, value: bytes, bits: int = 8) -> None:
        """Replace a window's property with items of this many bits each."""
        self.core.ChangeProperty(
            xproto.PropMode.Replace, window, name, kind, bits, len(value) * 8 // bits, value
        )

    def send_client_message(self, window: int, kind: str, *values: int, to_manager: bool = True) -> None:
        """Send a client message about a window: to the window manager, or to that window's program."""
        event = struct.pack("=BBxxII", _CLIENT_MESSAGE, 32, window, self.atom(kind))
        event += struct.pack("=5I", *(value & 0xFFFFFFFF for value in (*values, 0, 0, 0, 0, 0)[:5]))
        destination, mask = (self.root, _TO_WINDOW_MANAGER) if to_manager else (window, 0)
        self.core.SendEvent(False, destination, mask, event)
        self.sync()

    def request_pid(self, window: int) -> Callable[[], int | None]:
        """Request a window's process id, and return a function that waits for it.

        The server is asked, since a sandboxed program misreports its own.
        """
        spec = struct.pack("=II", window, res.ClientIdMask.LocalClientPID)
        cookie = self.xcb(res.key).QueryClientIds(1, [spec])
        return lambda: next((known.value[0] for known in getattr(reply_or_none(cookie), "ids", ())), None)

    def keymap(self) -> dict[int, list[int]]:
        """Return the keysyms of each keycode, by level."""
        first, last = self.xcb.setup.min_keycode, self.xcb.setup.max_keycode
        reply = self.core.GetKeyboardMapping(first, last - first + 1).reply()
        keysyms, width = list(reply.keysyms), reply.keysyms_per_keycode
        return dict(enumerate((keysyms[at : at + width] for at in range(0, len(keysyms), width)), first))

    def select_raw_events(self, mask: int) -> None:
        """Ask for these XInput raw events from every keyboard and mouse. A mask of 0 ends them."""
        from xcffib import xinput

        selection = xinput.EventMask.synthetic(xinput.Device.AllMaster, 1, [mask])  # type: ignore[no-untyped-call, unused-ignore]
        self._xinput.XISelectEvents(self.root, 1, [selection])

    @cached_property
    def _xinput(self) -> Any:
        """Load the XInput extension, which is slow to import and which most connections do not need."""
        from xcffib import xinput

        extension = self.xcb(xinput.key)
        extension.XIQueryVersion(2, 2).reply()  # From 2.1 on, raw events arrive during a grab too.
        return extension

    def hidden_window(self, events: int = 0) -> int:
        """Create a window that is never shown, to receive events or own a selection."""
        window: int = self.xcb.generate_id()
        kind = xproto.WindowClass.InputOnly
        self.core.CreateWindow(0, window, self.root, 0, 0, 1, 1, 0, kind, 0, xproto.CW.EventMask, [events])
        return window

    def events(self, seconds: float = 0) -> Iterator[Any]:
        """Yield the events that have come, and those that come within `seconds`."""
        deadline = time.monotonic() + seconds
        self.xcb.flush()
        while True:
            try:
                event = self.xcb.poll_for_event()
            except xcffib.Error:  # An earlier request named a window that had just closed.
                continue
            if event:
                yield event
            elif (left := deadline - time.monotonic()) > 0:
                select.select([self.xcb.get_file_descriptor()], [], [], left)
            else:
                return

    def sync(self) -> None:
        """Wait until the server has handled every request so far."""
        self.core.GetInputFocus().reply()

    def close(self) -> None:
        """Disconnect, which also ends this client's grabs and destroys its windows."""
        self.xcb.disconnect()

    def _intern(self, name: str) -> int:
        return int(self.core.InternAtom(False, len(name), name).reply().atom)


def reply_or_none(cookie: Any) -> Any:
    """Return a request's reply, or None if its window has closed meanwhile."""
    try:
        return cookie.reply()
    except xcffib.Error:
        return None


def keycodes_by_keysym(keymap: dict[int, list[int]]) -> dict[int, tuple[int, bool]]:
    """Map each keysym to its first keycode, and to whether it needs Shift, as digits do in France."""
    keycodes: dict[int, tuple[int, bool]] = {}
    for level in (0, 1):
        for keycode, keysyms in keymap.items():
            keycodes.setdefault(keysyms[level], (keycode, bool(level)))
    return keycodes


def numbers(value: bytes) -> tuple[int, ...]:
    """Unpack a property's bytes as 32-bit values."""
    return struct.unpack_from(f"={len(value) // 4}I", value)


def _property_bytes(unpacker: Any) -> bytes:
    bits, count = unpacker.unpack("=xB14xI12x")
    return bytes(unpacker.buf[32 : 32 + count * bits // 8])
