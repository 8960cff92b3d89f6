"""Stops a task at its limit of steps or time, unless someone lets it go on."""

import time
from collections.abc import Callable

from deskhand.errors import Code, DeskhandError


class Limits:
    def __init__(self, run: str, go_on: Callable[[str], bool] | None) -> None:
        self._run = run
        self._go_on = go_on
        self._steps = 0
        self._began = time.monotonic()

    def take_step(self, max_steps: int, max_minutes: float) -> None:
        if self._steps >= max_steps:
            self._reached(f"{max_steps} step(s)", "--max-steps")
        elif self._steps and time.monotonic() - self._began >= max_minutes * 60:
            self._reached(f"{max_minutes:g} minute(s)", "--max-minutes")
        self._steps += 1

    def _reached(self, limit: str, flag: str) -> None:
        message = f"the task is not done after {limit}"
        if not (self._go_on and self._go_on(message)):
            hint = f"go on with `deskhand run --resume {self._run}`, or raise {flag}"
            raise DeskhandError(Code.LIMIT, message, hint)
        self._steps, self._began = 0, time.monotonic()
