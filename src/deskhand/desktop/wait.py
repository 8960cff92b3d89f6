"""Waits for a condition, never for a fixed time."""

import time
from collections.abc import Callable
from typing import TypeVar

Found = TypeVar("Found")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05


def until(
    probe: Callable[[], Found], seconds: float, checkpoint: Callable[[], None] = lambda: None
) -> Found | None:
    """Return the probe's first true result, or None once a probe begun after `seconds` has failed too."""
    deadline = time.monotonic() + seconds
    pause = _FIRST_PAUSE
    while True:
        begun = time.monotonic()
        if found := probe():
            return found
        if begun >= deadline:
            return None
        checkpoint()
        # A program that is read without a break has no time left to do what is waited for.
        now = time.monotonic()
        time.sleep(max(0.0, min(max(pause, (now - begun) / 2), deadline - now)))
        pause = min(pause * 1.5, _LONGEST_PAUSE)
