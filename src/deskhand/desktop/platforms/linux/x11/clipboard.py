"""Reads and writes X11's selections.

Copied text lives in the program that copied it, so this module also runs as a small process that owns ours.
"""

import os
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from xcffib import xproto

from deskhand.desktop.platforms.clipboard import (
    PASSWORD_MARK,
    SECONDS,
    TEXT_TYPES,
    by_type,
    check_size,
    no_answer,
)
from deskhand.desktop.platforms.linux.x11.connection import XConnection, numbers, translate_errors
from deskhand.desktop.protocols import ClipboardContent
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_NOW = xproto.Time.CurrentTime
_SELECTION_NOTIFY = 31
_TRANSFER_PROPERTY = "_DESKHAND_CLIPBOARD"


@dataclass
class X11Clipboard:
    """Implements `Clipboard` for one selection: CLIPBOARD or PRIMARY."""

    _display: str
    _selection: str = "CLIPBOARD"

    @translate_errors()
    def read(self) -> ClipboardContent:
        """Ask the selection's owner for its text, unless that is marked as a password."""
        with closing(XConnection(self._display)) as x:
            if not (owner := x.core.GetSelectionOwner(x.atom(self._selection)).reply().owner):
                return ClipboardContent(None)
            window = x.hidden_window(xproto.EventMask.PropertyChange)
            offered = numbers(_fetch(x, window, self._selection, "TARGETS"))
            if x.atom(PASSWORD_MARK) in offered:
                return ClipboardContent(None, concealed=True)
            kind = next((kind for kind in (*TEXT_TYPES, "STRING") if x.atom(kind) in offered), None)
            encoding = "latin-1" if kind == "STRING" else "utf-8"
            text = (
                _fetch(x, window, self._selection, kind).decode(encoding, errors="replace") if kind else None
            )
            return ClipboardContent(text, pid=x.request_pid(owner)())

    @translate_errors()
    def write(self, text: str | None, secret: bool = False) -> None:
        """Start a process that owns the selection and serves the text. None clears the selection."""
        if text is None:
            with closing(XConnection(self._display)) as x:
                x.core.SetSelectionOwner(0, x.atom(self._selection), _NOW)
                x.sync()
            return
        holder = [
            sys.executable,
            "-P",
            "-m",
            __name__,
            self._display,
            self._selection,
            *([PASSWORD_MARK] if secret else []),
        ]
        started = subprocess.run(
            holder,
            input=text.encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        if started.returncode:
            raise DeskhandError(
                Code.FAILED, msg("the clipboard could not be taken"), msg("check the X display")
            )


def _fetch(x: XConnection, window: int, selection: str, kind: str) -> bytes:
    """Convert the selection to one type and return its bytes, following INCR for a large one."""
    x.core.ConvertSelection(window, x.atom(selection), x.atom(kind), x.atom(_TRANSFER_PROPERTY), _NOW)
    if not _await(x, xproto.SelectionNotifyEvent).property:
        return b""
    kind_sent = x.core.GetProperty(False, window, x.atom(_TRANSFER_PROPERTY), 0, 0, 0).reply().type
    whole = x.request_property(window, _TRANSFER_PROPERTY, delete=True)()
    if kind_sent != x.atom("INCR"):
        check_size(len(whole))
        return whole
    received = bytearray()
    while True:
        if _await(x, xproto.PropertyNotifyEvent).state != xproto.Property.NewValue:
            continue
        if not (part := x.request_property(window, _TRANSFER_PROPERTY, delete=True)()):
            return bytes(received)
        received += part
        check_size(len(received))


def _await(x: XConnection, kind: type) -> Any:
    for event in x.events(SECONDS):
        if isinstance(event, kind):
            return event
    raise no_answer()


def _serve(display: str, selection: str, content: dict[str, bytes]) -> None:
    """Own the clipboard, let the caller go on, and serve the text until something else is copied."""
    x = XConnection(display)
    x.core.SetSelectionOwner(x.hidden_window(), x.atom(selection), _NOW)
    kinds = {x.atom(kind): value for kind, value in content.items()}
    targets = x.atom("TARGETS")
    x.sync()
    if os.fork():  # type: ignore[attr-defined, unused-ignore]
        os._exit(0)
    while True:
        for event in x.events(3600):
            if isinstance(event, xproto.SelectionClearEvent):
                return
            if not isinstance(event, xproto.SelectionRequestEvent):
                continue
            destination = event.property or event.target
            if event.target == targets:
                listed = struct.pack(f"={len(kinds) + 1}I", targets, *kinds)
                x.set_property(event.requestor, destination, xproto.Atom.ATOM, listed, 32)
            elif event.target in kinds:
                x.set_property(event.requestor, destination, event.target, kinds[event.target])
            else:
                destination = 0
            fields = (event.time, event.requestor, event.selection, event.target, destination)
            x.core.SendEvent(False, event.requestor, 0, struct.pack("=B3x5I8x", _SELECTION_NOTIFY, *fields))
            x.xcb.flush()


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2], by_type(sys.stdin.buffer.read(), secret=PASSWORD_MARK in sys.argv))
