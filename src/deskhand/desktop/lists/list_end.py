"""Decides how long to wait for more rows at a list's end, and how sure it then is that none will come.

Silence never proves an end. A list that has given no sign of loading lazily gets a short wait. One that has
gets a long wait, and its end stays in doubt unless its last batch or its own signs of loading tell of it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from math import gcd

from deskhand.desktop.lists.load_signs import LoadSign
from deskhand.desktop.wait import until
from deskhand.i18n import msg

LOAD_SECONDS = 30.0  # for rows that are known to be coming
PATIENT_SECONDS = 10.0  # at least, for a list that has shown itself lazy
FIRST_BATCH_SECONDS = 5.0  # for a list that has just as many rows as programs load at a time
BATCH_SIZES = frozenset({20, 25, 30, 40, 50, 60, 64, 100, 128, 200, 250, 256})

_LOCAL_SECONDS = 0.25  # Rows that come sooner were at hand, so a long silence does mean that there are none.
_DRAWN_SECONDS = 1.0  # Rows that take longer were fetched, and not merely drawn.
_LOOK_SECONDS = 0.1  # before the first look for signs in a lazy list
_SMALLEST_BATCH = 5


class StillLoadingError(Exception):
    """Says that a list showed this sign of loading for as long as rows are waited for."""


@dataclass
class ListEnd:
    """Learns how one list loads its rows, and waits for more of them accordingly."""

    read_signs: Callable[[], set[LoadSign]]
    checkpoint: Callable[[], None]
    usual_signs: set[LoadSign] = field(default_factory=set)  # They showed before more rows were asked for.
    doubt: str = ""  # Why rows may be missing. It is empty if nothing says so.
    is_assumed: bool = False  # Only a short silence says that the list has ended.
    is_patient: bool = False  # The caller would rather wait long than assume that.
    is_paged: bool = False  # It has controls for more rows, so a round count says nothing of scrolling.
    announces: bool = False  # It shows a sign whenever it loads.
    batches: list[int] = field(default_factory=list)  # The rows that it began with, and each addition.
    _slowest: float = 0

    def note_growth(self, before: int, after: int) -> None:
        """Note that scrolling to the end has brought the list from one count of rows to another."""
        if after > before:
            self.batches += [after - before] if self.batches else [before, after - before]

    @property
    def seems_busy(self) -> bool:
        """Return whether the list was surely loading before anything was asked of it."""
        return any(sign.is_certain for sign in self.usual_signs)

    def await_more(
        self,
        has_more: Callable[[], object],
        count: int,
        quiet: float,
        *,
        since: float | None = None,
        is_promised: bool = False,
        ask_again: Callable[[], None] = lambda: None,
    ) -> bool:
        """Wait for more rows than `count`, which were asked for at `since`. Returns whether they came.

        `quiet` is the wait for an ordinary list. With `is_promised`, the program has said that it has more.
        """
        begun = time.monotonic() if since is None else since
        if has_more():
            return True
        limit = self._patience(count, quiet, is_promised=is_promised)
        deadline, look, was_announced = begun + limit, _LOOK_SECONDS if self._is_lazy else quiet / 2, False
        while not until(has_more, min(begun + look, deadline) - time.monotonic(), self.checkpoint):
            signs, now = self._current_signs(), time.monotonic()
            if signs:
                is_own = self._is_lazy or bool(signs - self.usual_signs)
                if now - begun > (LOAD_SECONDS if is_own else PATIENT_SECONDS):
                    return bool(has_more()) or self._give_up(signs)
                was_announced, deadline = True, now + quiet
            elif limit <= quiet or now >= deadline:
                if until(has_more, deadline - now, self.checkpoint):
                    break
                self._conclude(is_told=was_announced, is_promised=is_promised)
                return False
            elif self._is_lazy:  # It may have been laid out only after it was scrolled.
                ask_again()
            look = time.monotonic() - begun + quiet / 2
        delay = time.monotonic() - begun
        self._slowest = max(self._slowest, delay)
        if was_announced or delay > _DRAWN_SECONDS:
            self.announces = was_announced
        return True

    @property
    def _is_lazy(self) -> bool:
        return bool(self.batches) or (self._slowest > _DRAWN_SECONDS and not self.is_paged)

    @property
    def _has_told_end(self) -> bool:
        """Return whether the list would show a sign if it were loading, or its last batch was not full."""
        if self.announces or len(self.batches) < 3:
            return self.announces
        *earlier, last = self.batches
        return gcd(*earlier) >= _SMALLEST_BATCH and last < gcd(*earlier)

    def _patience(self, count: int, quiet: float, *, is_promised: bool) -> float:
        """Return how long a silence must last."""
        if self.is_patient or is_promised or (self._is_lazy and not self._has_told_end):
            return max(quiet, min(max(PATIENT_SECONDS, 10 * self._slowest), LOAD_SECONDS))
        if count in BATCH_SIZES and not (self._is_lazy or self.is_paged):
            return max(quiet, FIRST_BATCH_SECONDS)
        return quiet

    def _current_signs(self) -> set[LoadSign]:
        signs = self.read_signs()
        self.usual_signs &= signs  # One that has gone is news when it comes back.
        return {sign for sign in signs if sign.is_certain or sign not in self.usual_signs}

    def _give_up(self, signs: set[LoadSign]) -> bool:
        """Stop waiting though signs remain. One that was always there may be about something else."""
        if own := [sign for sign in signs - self.usual_signs if sign.is_certain]:
            raise StillLoadingError(min(own).what)
        self.doubt = msg("its window still shows {sign}", sign=min(signs).what)
        return False

    def _conclude(self, *, is_told: bool, is_promised: bool) -> None:
        if is_told or self._has_told_end or is_promised:  # The caller judges a promise that was not kept.
            return
        if self._is_lazy and self._slowest > _LOCAL_SECONDS:
            self.doubt = msg("it loads slowly as it is scrolled, and gives no sign of its end")
        self.is_assumed = not (self._is_lazy or self.is_patient or self.is_paged)
