"""Follows one list in a window, while its program scrolls it, fills it or makes it anew."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from deskhand.desktop.action_context import ActionContext
from deskhand.desktop.element import Element
from deskhand.desktop.lists import list_end
from deskhand.desktop.lists.list_end import StillLoadingError
from deskhand.desktop.lists.load_signs import LoadSign, is_loading, signs_among
from deskhand.desktop.lists.pager import beside
from deskhand.desktop.protocols import Grid
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

Found = TypeVar("Found")
Rows = list[list[str]]

MAX_LIST_ROWS = 1_000_000
# An ordinary list has ended if it has not grown this long after it was scrolled to its end.
QUIET_SECONDS, WEB_QUIET_SECONDS = 1.0, 2.0

_FIRST_BATCH, _LARGEST_BATCH = 64, 1024
_LOADING_ROW = LoadSign("", msg("a row that says that it is loading"), True)


class ListRows(NamedTuple):
    """Holds the titles and the rows of a list, or of one of its pages."""

    columns: list[str]
    rows: Rows


@dataclass
class LiveList:
    """Holds a list's element, and what the readers of that list share."""

    context: ActionContext
    table: Element
    permit: Callable[[str], None]  # Puts a step to the policy, as the tool that does the same.
    progress: Callable[[int], None] = lambda _: None  # Hears how many rows have been read.
    notes: list[str] = field(default_factory=list)
    # A caller that looks for one row says so once the list has it, and the list is then left where it is.
    has_arrived: Callable[[], bool] = lambda: False
    check_page: Callable[[Rows], None] = lambda _: None  # Sees each page's rows while it shows.
    claimed: int = 0  # How many rows the program says that the whole list has.
    has_plain_pages: bool = False  # A page has had all of its rows at once, so no other needs scrolling.
    needs_real_clicks: bool = False  # Its program keeps track of the selected row by itself.
    end: list_end.ListEnd = field(init=False)
    _ends_in_loading_row: bool = False  # As of the last fingerprint.
    _titles: list[str] = field(default_factory=list)
    _slowest: float = 0

    def __post_init__(self) -> None:
        self._titles = self.context.desktop.grid(self.table, 0, 1).columns
        self.end = list_end.ListEnd(self._read_signs, self.context.checkpoint)

    def note(self, text: str) -> None:
        """Add a note to the result, once."""
        if text not in self.notes:
            self.notes.append(text)

    def count(self, rows: int) -> None:
        """Report how many rows have been read, and stop if they are too many or the call was cancelled."""
        self.context.checkpoint()
        if rows > MAX_LIST_ROWS:
            message = msg(
                "{table} has over {limit:,} rows, which is the most that can be read",
                table=self.table,
                limit=MAX_LIST_ROWS,
            )
            raise DeskhandError(Code.LIMIT, message, msg("filter the list, or have the program export it"))
        self.progress(rows)

    def batch(self, start: int) -> Grid:
        """Read some rows. The first batches are small, since a sheet's empty rows cost as much as others."""
        return self.context.desktop.grid(self.table, start, min(max(_FIRST_BATCH, start), _LARGEST_BATCH))

    def read(self, start: int = 0) -> ListRows:
        """Read the rows that the list has at this moment, from `start` on."""
        if not self.context.desktop.backend.grid(self.table, 0, 1):  # Its tree is read whole in any case.
            grid = self.context.desktop.grid(self.table, start, MAX_LIST_ROWS)
            return ListRows(grid.columns, grid.rows)
        rows: Rows = []
        while True:
            grid = self.batch(start + len(rows))
            rows += grid.rows
            self.context.checkpoint()
            if not grid.rows or start + len(rows) >= grid.total:
                return ListRows(grid.columns, rows)

    def fingerprint(self) -> tuple[int, Rows] | None:
        """Return the count and the outer rows, which change when the list does. None while it is loading.

        A last row that says "Loading…" is left out, since it may load nothing until it is scrolled to.
        """
        with suppress_codes(Code.STALE_REF, Code.NOT_FOUND):
            if self.find_again():
                desktop = self.context.desktop
                if head := desktop.backend.grid(self.table, 0, 3):
                    total, tail = head.total, desktop.grid(self.table, max(0, head.total - 4), 4).rows
                else:
                    total = len(tail := self.read().rows)
                self._ends_in_loading_row = len(tail) > 1 and is_loading(tail[-1])
                if self._ends_in_loading_row:
                    total, tail = total - 1, tail[:-1]
                rows = head.rows[:total] + tail[-3:] if head else tail
                return None if any(map(is_loading, rows)) else (total, rows)
        return None

    def read_around(self) -> Element:
        """Read the page or the window that holds the list."""
        desktop, table = self.context.desktop, self.table
        return desktop.backend.read_around(table) if table.inside("document") else desktop.read(table.window)

    def signs_in(self, root: Element) -> set[LoadSign]:
        """Return the signs of loading in what `read_around` has read."""
        return signs_among(beside(root, self.table), self.context.desktop.backend.range)

    def _read_signs(self) -> set[LoadSign]:
        with suppress_codes(Code.STALE_REF, Code.NOT_FOUND):
            if self.find_again():
                signs = self.signs_in(self.read_around())
                return signs | {_LOADING_ROW} if self._ends_in_loading_row else signs
        return {LoadSign("", msg("no list"), True)}

    def find_again(self) -> bool:
        """Find the list again if its program has made it anew. Returns False if it is not there, or busy."""
        desktop, old = self.context.desktop, self.table
        page = old.inside("document")
        desktop.refresh([old, page] if page else [old])
        if "gone" not in old.states and not (page and page.states & {"gone", "hidden"}):
            return not (page and "busy" in page.states)
        root = desktop.read(old.window)
        if page and not any(each.role == old.role for each in root.walk()):  # It may be out of view.
            root = desktop.read(old.window, hidden=True)
        alike = [
            each for each in root.walk() if each.role == old.role and _is_loaded(each, in_page=bool(page))
        ]
        same = [each for each in alike if desktop.grid(each, 0, 1).columns == self._titles]
        if len(same) > 1:
            same = [each for each in same if _address(each) == _address(old)]
        if len(same) == 1:
            self.table = same[0]
        return len(same) == 1

    def wait(self, probe: Callable[[], Found], seconds: float) -> Found | None:
        """Wait until the probe returns a true value, and remember the longest such wait."""
        begun = time.monotonic()
        if found := until(probe, seconds, self.context.checkpoint):
            self._slowest = max(self._slowest, time.monotonic() - begun)
        return found

    @property
    def quiet_seconds(self) -> float:
        """Return how long to wait for rows that may never come. A list that was slow before gets longer."""
        usual = WEB_QUIET_SECONDS if is_browser(self.table.window) else QUIET_SECONDS
        return min(usual + 3 * self._slowest, list_end.LOAD_SECONDS)

    def await_more(
        self,
        has_more: Callable[[], object],
        count: int,
        *,
        seconds: float = 0,
        since: float | None = None,
        is_promised: bool = False,
        ask_again: Callable[[], None] = lambda: None,
    ) -> bool:
        """Wait at the list's end for as long as `end` sees reason to, and at least `seconds`."""
        begun, quiet = time.monotonic(), max(seconds, self.quiet_seconds)
        try:
            has_come = self.end.await_more(
                has_more, count, quiet, since=since, is_promised=is_promised, ask_again=ask_again
            )
        except StillLoadingError as error:
            why = msg(
                "after {count:,} rows and {seconds:g} s, its window still showed {sign}",
                count=count,
                seconds=list_end.LOAD_SECONDS,
                sign=error.args[0],
            )
            raise incomplete(self.table, why, msg("try again once it has loaded")) from None
        if has_come:
            self._slowest = max(self._slowest, time.monotonic() - begun)
        return has_come

    def await_change(self, before: object, seconds: float) -> bool:
        """Wait for another fingerprint than `before`, and longer while the list is seen to be loading."""

        def has_changed() -> bool:
            return self.fingerprint() not in (before, None)

        if self.wait(has_changed, seconds):
            return True
        return self.await_rows() != before

    def await_rows(self) -> tuple[int, Rows]:
        """Return the fingerprint, once the list is there and is not loading."""
        if found := self.wait(self.fingerprint, list_end.LOAD_SECONDS):
            return found
        raise incomplete(
            self.table,
            msg("it has gone, or was still loading after {seconds:g} s", seconds=list_end.LOAD_SECONDS),
        )


def incomplete(table: Element, why: str, hint: str = msg("have the program export it")) -> DeskhandError:
    """Make the error for a list that could not be read to its end."""
    message = msg("{table} could not be read whole: {why}", table=table, why=why)
    return DeskhandError(Code.NOT_VERIFIED, message, hint)


def _is_loaded(table: Element, *, in_page: bool) -> bool:
    page = table.inside("document")
    return not in_page or bool(page and page.showing and "busy" not in page.states)


def _address(table: Element) -> list[str]:
    """Describe a table by what holds it, which tells it from others with the same titles."""
    return [table.name, *(each.role for each in table.ancestors())]
