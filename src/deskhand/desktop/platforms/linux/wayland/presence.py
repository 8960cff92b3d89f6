"""Notices that the person is using the mouse. Wayland tells only that there was input, not whose."""

import time
from typing import Protocol

from deskhand.desktop.platforms.linux.wayland.wire import Wire

_LISTEN_SECONDS = 0.05
_LISTENS = 3
_OURS_ARRIVE_SECONDS = 1.0  # at the latest
_IDLE_MS = 1
_RESUMED = 1


class Activity(Protocol):
    def stirred(self) -> bool:
        """Whether there was any input since the last question, or since `forget`."""

    def forget(self) -> None: ...


class Presence:
    """Input is the person's if it comes long after deskhand's own, or goes on while deskhand sends none."""

    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._sent = self._asked = 0.0

    def note_own_input(self) -> None:
        self._activity.forget()
        self._sent = self._asked = time.monotonic()

    def interruption(self) -> str | None:
        long_after = self._asked - self._sent > _OURS_ARRIVE_SECONDS
        theirs = self._activity.stirred() and (long_after or all(self._goes_on() for _ in range(_LISTENS)))
        self._asked = time.monotonic()
        return "the mouse or the keyboard was used" if theirs else None

    def _goes_on(self) -> bool:
        time.sleep(_LISTEN_SECONDS)
        return self._activity.stirred()


class IdleTimer:
    """The protocol that screen lockers use, with so short a time that nearly every event ends an idleness."""

    def __init__(self, wire: Wire, seat: int) -> None:
        self._wire = wire
        self._resumed = False
        if offers := wire.offered("ext_idle_notifier_v1"):
            wire.send(wire.bind(offers[0]), 1, wire.new(self._hear), _IDLE_MS, seat)
        elif offers := wire.offered("org_kde_kwin_idle"):  # before sway 1.8
            wire.send(wire.bind(offers[0]), 0, wire.new(self._hear), seat, _IDLE_MS)

    def stirred(self) -> bool:
        self._wire.sync()
        resumed, self._resumed = self._resumed, False
        return resumed

    def forget(self) -> None:
        self.stirred()

    def _hear(self, opcode: int, _body: bytes) -> None:
        self._resumed |= opcode == _RESUMED
