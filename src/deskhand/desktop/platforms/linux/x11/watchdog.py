"""Restores keys, the keymap and the focus if deskhand is killed, which X11 does not do by itself.

This module also runs as the watchdog's process, which loads xcffib only if there is something to undo.
"""

import json
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

KEY_DOWN, BUTTON_DOWN = 2, 4  # X11's event types; each one's release is the next number


class Watchdog:
    """Starts the watchdog's process, which undoes the last state that it was sent once its input closes."""

    def __init__(self, display: str) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, display],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            bufsize=0,
            start_new_session=True,
        )

    def record_input(
        self, down: Iterable[tuple[int, int]], borrowed: Iterable[int], repeat_off: bool = False
    ) -> None:
        """Record the keys and buttons that are down, the borrowed keycodes, and whether key repeat is off."""
        self._write({"down": list(down), "borrowed": list(borrowed), "repeat_off": repeat_off})

    def record_focus(self, previous: int | None, faked: int | None) -> None:
        """Record which window the focus was taken from, and which one wrongly believes that it has it."""
        self._write({"previous": previous, "faked": faked})

    def close(self) -> None:
        """Close the process's input, and wait while it undoes what is left."""
        self._process.communicate()

    def _write(self, undo: dict[str, object]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(undo).encode() + b"\n")


def _watch(display: str) -> None:
    undo = {}
    for line in sys.stdin:
        undo = json.loads(line)
    if not any(undo.values()):
        return

    from deskhand.desktop.platforms.linux.x11 import libxcb

    libxcb.load()
    from xcffib import xproto, xtest

    from deskhand.desktop.platforms.linux.x11.connection import XConnection
    from deskhand.desktop.platforms.linux.x11.windows import activate, focused_client, send_focus_event

    x = XConnection(display)
    for kind, code in undo.get("down", ()):
        x.xcb(xtest.key).FakeInput(kind + 1, code, 0, 0, 0, 0, 0)
    for keycode in undo.get("borrowed", ()):
        x.core.ChangeKeyboardMapping(1, keycode, 1, [0])
    if undo.get("repeat_off"):
        x.core.ChangeKeyboardControl(xproto.KB.AutoRepeatMode, [xproto.AutoRepeatMode.On])
    previous, faked = undo.get("previous"), undo.get("faked")
    if previous:
        activate(x, previous)
    if faked and (previous or faked != focused_client(x)):
        send_focus_event(x, faked, focused=False)
    x.sync()


if __name__ == "__main__":
    _watch(sys.argv[1])
