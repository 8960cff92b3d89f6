"""The time for which deskhand has the keyboard and the mouse, and the ways in which that ends."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from deskhand.desktop.screen.backend import Devices
from deskhand.desktop.screen.hands import Input, Pressed
from deskhand.errors import Code, DeskhandError

HOLD_SECONDS = 30.0
_LOOK_SECONDS = 0.05


class Takeover:
    """It lasts while a caller is inside `turn`, or while a key or a button is still held after one."""

    def __init__(self, devices: Devices) -> None:
        self.devices = devices
        self.pressed = Pressed(devices)
        self.check_focus: Callable[[], None] = lambda: None  # of the window that held keys are meant for
        self._lock = threading.RLock()
        self._depth = 0
        self._begun = False
        self._interruption: str | None = None
        self._deadline = 0.0
        self._guard: threading.Thread | None = None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Other threads wait. An error releases everything."""
        with self._lock:
            if not self._begun:
                self.devices.begin()
                self._begun, self._interruption = True, None
            self._depth += 1
            before = set(self.pressed.down)
            try:
                yield
            except BaseException:
                self.pressed.release_all()
                raise
            finally:
                self._depth -= 1
                if set(self.pressed.down) - before:
                    self._guard_held()
                self._end_if_idle()

    def check(self) -> None:
        """Stop if the person has taken over. Once they have, it stays so until the outermost turn ends."""
        with self._lock:
            if not self._begun:
                return
            self._interruption = self._interruption or self.devices.interruption()
            if self._interruption:
                hint = "the person has taken over: ask them before you go on"
                raise DeskhandError(Code.INTERRUPTED, f"stopped because {self._interruption}", hint)

    def release(self, inputs: list[Input] | None = None) -> list[Input]:
        """Release these, or everything. Returns those that were down."""
        with self._lock:
            held = [what for what in reversed(self.pressed.down) if inputs is None or what in inputs]
            for what in held:
                self.pressed.release(what)
            self._end_if_idle()
            return held

    def _end_if_idle(self) -> None:
        if self._begun and not self._depth and not self.pressed.down:
            self._begun = False
            self.devices.end()

    def _guard_held(self) -> None:
        self._deadline = time.monotonic() + HOLD_SECONDS
        if self._guard is None:
            self._guard = threading.Thread(target=self._watch_held, name="held keys", daemon=True)
            self._guard.start()

    def _watch_held(self) -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                if not self._may_stay_down():
                    self._guard = None
                    with suppress(DeskhandError):  # the desktop is gone, and the keys with it
                        self.release()
                    return

    def _may_stay_down(self) -> bool:
        if not self.pressed.down or time.monotonic() > self._deadline:
            return False
        try:
            self.check()
            if any(kind == "key" for kind, _ in self.pressed.down):
                self.check_focus()
        except DeskhandError:
            return False
        return True
