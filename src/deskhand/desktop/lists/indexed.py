"""Reads a list that gives any row by its number, and scrolls it where rows load only as they are shown."""

import time

from deskhand.desktop.lists import list_end
from deskhand.desktop.lists.load_signs import is_loading
from deskhand.desktop.lists.scrollers import Scroller, scroller_of
from deskhand.desktop.lists.view import ListRows, LiveList, Rows, incomplete
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

# A scroll bar is not exact, so these shares of a list around a row are tried in turn.
_NUDGES = (0, 0.003, -0.003, 0.01, -0.01, 0.03, -0.03)
_MOST_CELLS_AT_ONCE = 250_000


def read_indexed(view: LiveList) -> ListRows:
    """Read every row, and leave the list scrolled as it was."""
    first = view.context.desktop.grid(view.table, 0, 1)
    if first.is_sheet:
        view.note(msg("a sheet does not say where it ends, so it was read up to the first 100 empty rows"))
        titles, *rows = view.read().rows or [[]]
        return ListRows(titles, rows)
    scroller = scroller_of(view)
    place = scroller.place() if scroller else 0
    reader = _IndexedReader(view, scroller, first.total)
    try:
        return ListRows(first.columns, reader.read())
    finally:
        if scroller and reader.has_scrolled:
            scroller.move(place)


class _IndexedReader:
    """Reads the rows in batches, until scrolling to the end brings no more."""

    def __init__(self, view: LiveList, scroller: Scroller | None, total: int) -> None:
        self._view, self._scroller, self._total = view, scroller, total
        self._counted = total  # when the list was last at its end
        self._rows: Rows = []
        self._at_end_since: float | None = None
        self._blanks_load = True  # Until one stays blank, a blank row may be one that is not loaded.
        self._may_scroll = True
        self._has_waited = False  # Some row was not loaded.
        self.has_scrolled = False

    def read(self) -> Rows:
        view, rows = self._view, self._rows
        view.count(self._total)
        while True:
            self._scroll_to_end()  # First, so that the program can load more while these rows are read.
            while len(rows) < self._total:
                self._read_batch()
            if not self._grows():
                return rows

    def _read_batch(self) -> None:
        view, rows = self._view, self._rows
        start = max(0, len(rows) - 1)  # The last row is read again, to see that the list has not shifted.
        # After a first batch with every row loaded, the rest is asked for at once, which is much faster.
        rest = self._total - start
        is_bulk = rows and not self._has_waited and rest * len(rows[0]) <= _MOST_CELLS_AT_ONCE
        grid = view.context.desktop.grid(view.table, start, rest) if is_bulk else view.batch(start)
        has_shifted = rows and not _is_same_row(rows[-1], grid.rows[0] if grid.rows else [])
        if has_shifted or grid.total < self._total or len(grid.rows) <= bool(rows):
            raise incomplete(
                view.table, msg("it changed while it was read"), msg("try again when it is at rest")
            )
        for row in grid.rows[bool(rows) :]:
            if is_loading(row) or (self._blanks_load and not any(row)):
                self._load(len(rows), row)
                if any(row) and len(rows) == self._total - 1:  # It stood for all further rows, maybe none.
                    view.end.announces = True
                    self._total = min(self._total, max(len(rows), self._count()))
                break
            rows.append(row)
        self._total = max(self._total, len(rows))
        view.count(len(rows))

    def _load(self, number: int, placeholder: list[str]) -> None:
        """Scroll to a row that is not loaded, and wait until it is."""
        view, self._has_waited = self._view, True

        def is_loaded() -> bool:
            return view.context.desktop.grid(view.table, number, 1).rows != [placeholder]

        for nudge in _NUDGES if any(placeholder) else _NUDGES[:1]:
            self._move(min(1, max(0, number / self._total + nudge)))
            if self._scroller and view.wait(is_loaded, view.quiet_seconds / 2):
                return
        if not any(placeholder):
            self._blanks_load = False
        elif not view.wait(is_loaded, list_end.LOAD_SECONDS):
            raise incomplete(
                view.table,
                msg(
                    'row {number:,} still says "{placeholder}"',
                    number=number + 1,
                    placeholder=max(placeholder, key=len),
                ),
            )

    def _scroll_to_end(self) -> None:
        if self._at_end_since is None:
            try:
                self._move(1)
            except DeskhandError as error:
                if error.code != Code.DENIED:
                    raise
                self._view.end.doubt = msg("it could not be scrolled: {why}", why=error.message)
                self._scroller, self._may_scroll = None, False
            self._at_end_since = time.monotonic()

    def _grows(self) -> bool:
        """Return whether more rows come once the list is at its end."""
        view = self._view
        self._scroll_to_end()
        if self._scroller or view.end.seems_busy:
            view.await_more(
                lambda: self._count() != self._total,
                self._total,
                since=self._at_end_since,
                ask_again=self._return_to_end,
            )
        total = self._count()
        if total < self._total:
            raise incomplete(
                view.table, msg("it changed while it was read"), msg("try again when it is at rest")
            )
        if self._scroller:
            view.end.note_growth(self._counted, total)
        elif total > self._total and self._may_scroll:  # It may no longer fit into its view.
            self._scroller = scroller_of(view)
        self._total, self._counted, self._at_end_since = total, total, None
        return total > len(self._rows)

    def _count(self) -> int:
        return self._view.context.desktop.row_count(self._view.table)

    def _return_to_end(self) -> None:
        if self._scroller and self._scroller.place() < 1:
            self._move(1)

    def _move(self, place: float) -> None:
        if self._scroller:
            self._scroller.move(place)
            self._at_end_since, self.has_scrolled = None, True


def _is_same_row(before: list[str], now: list[str]) -> bool:
    """Return whether two readings are of one row, allowing for a few live cells such as a timer."""
    filled = [(one, other) for one, other in zip(before, now, strict=False) if one or other]
    return bool(now) and sum(one != other for one, other in filled) * 4 <= len(filled)
