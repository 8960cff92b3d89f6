"""Queues the input that the platform captures, and holds an event back until the recorder has looked."""

import math
import os
import queue
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deskhand.desktop.input_capture import ClickEvent, InputEvent, InputSource, KeyEvent
from deskhand.errors import Code, DeskhandError

_SETTLE_SECONDS = 0.05  # How long a program takes to show what an input did.
_FRESH_SECONDS = 1.0


@dataclass
class CapturedEvent:
    """Holds an input event that waits for the recorder, with the time at which it came."""

    event: InputEvent
    at: float
    held_until: float
    released: threading.Event

    @property
    def is_held(self) -> bool:
        """Return whether the program has yet to get it, so its windows still show what the user saw."""
        return time.monotonic() < self.held_until and not self.released.is_set()


class InputQueue:
    """Passes events from the platform's capture thread to the recorder. It is the `InputSink`."""

    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.last_event_at = 0.0
        self.last_command_at = 0.0  # The time of the last input that may do more than type.
        self.failure: Exception | None = None
        self._ready = threading.Event()
        self._events: queue.SimpleQueue[CapturedEvent] = queue.SimpleQueue()
        self._delivered_at = self._read_at = 0.0
        self._read_windows: Collection[str] = ()

    def ready(self) -> None:
        """Let `capture` go on, since the source has started."""
        self._ready.set()

    def put(self, event: InputEvent, hold: float = 0) -> None:
        """Queue an event, and block the source for up to `hold` seconds until the recorder releases it."""
        now, released = time.monotonic(), threading.Event()
        # X11 delivers a delayed button release wherever the pointer is by then, so hold only when needed.
        if (
            isinstance(event, ClickEvent)
            and event.window in self._read_windows
            and self._read_at > max(self._delivered_at + _SETTLE_SECONDS, now - _FRESH_SECONDS)
        ):
            hold = 0
        self._delivered_at, self.last_event_at = math.inf, now
        if not isinstance(event, KeyEvent) or event.may_command:
            self.last_command_at = now
        self._events.put(CapturedEvent(event, now, now + hold, released))
        released.wait(hold)
        self._delivered_at = time.monotonic()

    def note_read(self, at: float, windows: Collection[str]) -> None:
        """Note that the recorder knows these windows as they were at this time."""
        self._read_windows, self._read_at = windows, at

    def get(self, seconds: float) -> CapturedEvent | None:
        """Return the next event, or None if none comes in time."""
        try:
            return self._events.get(timeout=seconds)
        except queue.Empty:
            return None

    @contextmanager
    def capture(self, pid: int) -> Iterator[None]:
        """Capture the input of a process on another thread, for the length of the `with` block."""
        thread = threading.Thread(target=self._run, args=(_platform_source(), pid), name="input", daemon=True)
        thread.start()
        try:
            self._ready.wait()
            if self.failure:
                raise self.failure
            yield
        finally:
            self.stopped.set()
            thread.join()

    def _run(self, source: InputSource, pid: int) -> None:
        try:
            source(pid, self)
        except Exception as error:
            self.failure = error
        finally:
            self.stopped.set()
            self._ready.set()


def _platform_source() -> InputSource:
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows import input_capture

        return input_capture.listen
    if sys.platform == "linux" and not os.getenv("WAYLAND_DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.input_capture import listen

        return listen
    message = "only X11 and Windows let one program capture another's input"
    raise DeskhandError(Code.UNSUPPORTED, message, "have the agent do it once, then use `flow save`")
