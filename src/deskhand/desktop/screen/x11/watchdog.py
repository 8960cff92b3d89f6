"""A small process that releases keys and restores the keymap if deskhand is killed, which X11 does not."""

import json
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

KEY_DOWN, BUTTON_DOWN = 2, 4  # X11's event types; each one's release is the next number


class Watchdog:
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

    def note(
        self, down: Iterable[tuple[int, int]], borrowed: Iterable[int], repeat_off: bool = False
    ) -> None:
        """Tell it what there would be to undo."""
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([list(down), list(borrowed), repeat_off]).encode() + b"\n")

    def close(self) -> None:
        self._process.communicate()


def _watch(display: str) -> None:
    down, borrowed, repeat_off = [], [], False
    for line in sys.stdin:
        down, borrowed, repeat_off = json.loads(line)
    if not (down or borrowed or repeat_off):
        return

    from deskhand.desktop.screen.x11 import libxcb

    libxcb.load()
    from xcffib import xproto, xtest

    from deskhand.desktop.screen.x11.connection import Connection

    x = Connection(display)
    for kind, code in down:
        x.xcb(xtest.key).FakeInput(kind + 1, code, 0, 0, 0, 0, 0)
    for keycode in borrowed:
        x.core.ChangeKeyboardMapping(1, keycode, 1, [0])
    if repeat_off:
        x.core.ChangeKeyboardControl(xproto.KB.AutoRepeatMode, [xproto.AutoRepeatMode.On])
    x.sync()


if __name__ == "__main__":
    _watch(sys.argv[1])
