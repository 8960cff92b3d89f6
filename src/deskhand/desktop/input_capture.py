"""All that a system must provide for recording: one program's raw input, heard before the program gets it."""

import math
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from deskhand.desktop.geometry import Point
from deskhand.desktop.protocols import MouseButton
from deskhand.errors import Code, DeskhandError

BADGE = "deskhand is recording. Click here to stop."
DRAG_PIXELS = 8

_SETTLE_SECONDS = 0.05  # for a program to show what input did
_FRESH_SECONDS = 1.0
_COMMANDS = ("enter", "tab", "escape", "delete", " ")


@dataclass(frozen=True)
class Click:
    """A button goes down on one of the program's windows or menus."""

    point: Point
    button: MouseButton
    in_menu: bool = False  # or while one is open
    window: str = ""  # the id of the one that was there, if it is known


@dataclass(frozen=True)
class Drop:
    """The left button comes up, over `DRAG_PIXELS` from where it went down."""

    point: Point


@dataclass(frozen=True)
class Wheel:
    point: Point


@dataclass(frozen=True)
class Key:
    """A key other than a modifier goes down while the program has the keyboard."""

    name: str  # one of `keys.NAMED`, or its character without Shift; empty if it is neither
    modifiers: tuple[str, ...] = ()  # of ctrl, alt, super and shift, in that order

    @property
    def may_command(self) -> bool:
        """Whether it is worth holding. Mere typing is not."""
        is_function = len(self.name) > 1 and self.name[1:].isdigit()
        return is_function or self.name in _COMMANDS or bool(set(self.modifiers) - {"shift"})


Event = Click | Drop | Wheel | Key


class Ear(Protocol):
    @property
    def stopped(self) -> threading.Event:
        """The source returns once this is set, and sets it when its badge is clicked."""

    def ready(self) -> None:
        """The badge shows, and no input will be missed from now on."""

    def hear(self, event: Event, hold: float = 0) -> None:
        """With `hold`, the source is keeping the event from the program, and can for that many seconds."""


Source = Callable[[int, Ear], None]  # takes the program's process id, and runs on a thread of its own


@dataclass
class Heard:
    event: Event
    at: float
    _held_until: float
    _done: threading.Event

    @property
    def is_held(self) -> bool:
        """Whether the program is yet to get it, so that its windows still show what the person saw."""
        return time.monotonic() < self._held_until and not self._done.is_set()

    def release(self) -> None:
        self._done.set()


class Listener:
    def __init__(self) -> None:
        self.stopped = threading.Event()
        self.last_heard = self.last_command = 0.0  # the second, of input that may do more than type
        self._ready = threading.Event()
        self._heard: queue.SimpleQueue[Heard] = queue.SimpleQueue()
        self.failure: Exception | None = None
        self._last_input = self._looked = 0.0
        self._known: Collection[str] = ()

    def ready(self) -> None:
        self._ready.set()

    def hear(self, event: Event, hold: float = 0) -> None:
        now, done = time.monotonic(), threading.Event()
        # X11 puts a release that had to wait wherever the pointer is by then, so no hold is without need.
        if (
            isinstance(event, Click)
            and event.window in self._known
            and self._last_input + _SETTLE_SECONDS < self._looked > now - _FRESH_SECONDS
        ):
            hold = 0
        self._last_input, self.last_heard = math.inf, now
        if not isinstance(event, Key) or event.may_command:
            self.last_command = now
        self._heard.put(Heard(event, now, now + hold, done))
        done.wait(hold)
        self._last_input = time.monotonic()

    def looked(self, begun: float, windows: Collection[str]) -> None:
        """These windows of the program are known as they were at this time."""
        self._known, self._looked = windows, begun

    def next(self, seconds: float) -> Heard | None:
        try:
            return self._heard.get(timeout=seconds)
        except queue.Empty:
            return None

    @contextmanager
    def listening(self, pid: int) -> Iterator[None]:
        thread = threading.Thread(target=self._run, args=(_source(), pid), name="input", daemon=True)
        thread.start()
        try:
            self._ready.wait()
            if self.failure:
                raise self.failure
            yield
        finally:
            self.stopped.set()
            thread.join()

    def _run(self, source: Source, pid: int) -> None:
        try:
            source(pid, self)
        except Exception as error:
            self.failure = error
        finally:
            self.stopped.set()
            self._ready.set()


def is_drag(start: Point, end: Point) -> bool:
    return max(abs(start[0] - end[0]), abs(start[1] - end[1])) > DRAG_PIXELS


def _source() -> Source:
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows import input_capture

        return input_capture.listen
    if sys.platform == "linux" and not os.getenv("WAYLAND_DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.input_capture import listen

        return listen
    message = "only X11 and Windows let one program hear another's input"
    raise DeskhandError(Code.UNSUPPORTED, message, "have the agent do it once, then use `flow save`")
