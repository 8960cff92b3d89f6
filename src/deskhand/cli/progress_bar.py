"""Draws how far a long call has got, and estimates the time that is left."""

import time
from collections import deque
from collections.abc import Callable

from deskhand.i18n import joined, msg

BAR_WIDTH = 20

_RECENT_REPORTS = 50  # The pace is that of the latest ones, as a program may slow down while it fills up.
_LEAST_SECONDS = 1.0  # An estimate from a shorter time would only flicker.


class ProgressBar:
    """Turns one report of progress after another into a line of text. It starts anew for each call."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._total: int | None = None
        self._reports: deque[tuple[float, int]] = deque(maxlen=_RECENT_REPORTS)

    def line(self, done: int, total: int | None, message: str) -> str:
        """Return a bar, the count, the time left and the message. With no total it is the message alone."""
        if not total:
            return message
        filled = BAR_WIDTH * min(done, total) // total
        seconds = self._seconds_left(done, total)
        left = "" if seconds is None else msg("{time} left", time=time_in_words(seconds))
        bar = f"[{'#' * filled}{'-' * (BAR_WIDTH - filled)}] {done:,}/{total:,}"
        return joined("  ", filter(None, (bar, left, message)))

    def _seconds_left(self, done: int, total: int) -> float | None:
        """Estimate from the pace since the first report, since a resumed job does not start at 0."""
        if total != self._total or (self._reports and done < self._reports[-1][1]):
            self._total = total
            self._reports.clear()
        now = self._clock()
        if not self._reports or now - self._reports[-1][0] >= _LEAST_SECONDS / 2:
            self._reports.append((now, done))
        since, done_then = self._reports[0]
        if done >= total or done == done_then or now - since < _LEAST_SECONDS:
            return None
        return (now - since) / (done - done_then) * (total - done)


def time_in_words(seconds: float) -> str:
    """Spell an estimate no more exactly than it can be: `40 s`, `12 min` or `2 h 5 min`."""
    if seconds < 90:
        return msg("{seconds} s", seconds=max(round(seconds), 1))
    hours, minutes = divmod(round(seconds / 60), 60)
    return (
        msg("{hours} h {minutes} min", hours=hours, minutes=minutes)
        if hours
        else msg("{minutes} min", minutes=minutes)
    )
