"""Checks the rows that a GTK 3 list has told against what it draws, view by view.

GTK 3 copies a cell's text when the cell is first asked for, and also when a person's click puts the cursor on
it. Only a program that announces the changed row renews the copy. So the picture of each cell that may have
such a copy is compared with its text by `glyphs`. A row with something new in it is also drawn
alone, which makes GTK tell the true lengths of its texts.
"""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from PIL.Image import Image

from deskhand.desktop.desktop import WindowCanvas
from deskhand.desktop.element import Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.lists.glyphs import DrawnCell, GlyphReader
from deskhand.desktop.lists.view import LiveList, Rows
from deskhand.desktop.protocols import Action, CellsInView
from deskhand.desktop.wait import until
from deskhand.errors import Code, suppress_codes
from deskhand.i18n import msg

_FRAME_SECONDS = 2.0  # at most, from a scroll to its picture
_STILL_SECONDS = 0.15
_FADE_SECONDS = 3.5  # from a scroll until the bars that lie over a list have gone
_MOST_STEPS = 6  # to one row, in a list whose rows differ in height
_OVERLAID = 24  # units at a view's right and lower edges, where scroll bars fade in and out


def has_stale_row(view: LiveList, rows: Rows, copied: Sequence[int]) -> bool:
    """Return whether one of the `copied` rows is drawn with another text than `rows` have for it.

    The list is left scrolled as it was. A note says so if it cannot be checked.
    """
    desktop, table = view.context.desktop, view.table
    if not (copied := [number for number in copied if number < len(rows)]):
        return False
    with WindowCanvas(desktop, table.root).offscreen() as take_picture:
        check = _DrawnRowCheck(view, rows, copied, take_picture) if take_picture else None
        with suppress_codes(Code.DENIED):  # A rule may forbid scrolling.
            if check and check.finds_stale_row():
                return True
    if not (check and check.is_complete):
        if desktop.recheck_cells(table, every_row=True):
            return True
        view.note(
            msg(
                "the list could not be compared with what it draws, so a cell that was edited since the list "
                "was opened may have its old text; reopening the list renews them all"
            )
        )
    return False


class _DrawnRowCheck:
    """Scrolls through a list once for each set of columns that fits into its view."""

    def __init__(
        self, view: LiveList, rows: Rows, wanted: list[int], take_picture: Callable[[Rect], Image]
    ) -> None:
        self._view, self._rows, self._wanted, self._take_picture = view, rows, wanted, take_picture
        self._desktop, self._table = view.context.desktop, view.table
        self._reader = GlyphReader()
        self._cells: dict[DrawnCell, int] = {}  # Each cell with one text, and the first row that has it.
        self._frame_seconds = 0.0  # how long the program last took to draw
        self._bars: dict[bool, tuple[Element, float]] = {}  # Each with its place, by whether it is vertical.
        for bar in self._desktop.backend.scroll_bars(view.table):
            if (limits := self._desktop.backend.range(bar)) and limits.most > limits.least:
                self._bars.setdefault("vertical" in bar.states, (bar, limits.now))
        self._moved: set[bool] = set()
        self._shown = self._in_view()
        self._area = self._shown.frame.grown(0, -_OVERLAID, 0, -_OVERLAID)
        self.is_complete = False

    def finds_stale_row(self) -> bool:
        """Return whether some row is found stale."""
        try:
            if any(map(self._shows_stale_row, self._views())):
                return True
        finally:
            for bar, place in (self._bars[is_vertical] for is_vertical in self._moved):
                self._view.context.send(bar, Action.SET_NUMBER, place)
        # Only now are all shapes known that the list can teach.
        wrong = {row for cell, row in self._cells.items() if self._reader.contradicts(cell)}
        # A row whose text has changed since it was read is a live one, such as that of a download.
        return any(self._desktop.grid(self._table, n, 1).rows == [self._rows[n]] for n in wrong)

    def _views(self) -> Iterator[CellsInView]:
        """Yield views that together hold each cell of the wanted rows."""
        self._await_repaint()
        self._scroll(is_vertical=False, by=-float("inf"))
        first_column = 0
        while True:
            done = 0
            while done < len(self._wanted):
                shown = self._clear_of_bar(self._show_row(self._wanted[done]))
                columns = {at: column for at, column in shown.columns.items() if at >= first_column}
                if not columns or self._wanted[done] not in shown.rows:
                    return
                rows = {number: box for number, box in shown.rows.items() if number < len(self._rows)}
                yield shown._replace(rows=rows, columns=columns)
                done = bisect_right(self._wanted, max(rows))
            if shown.next_column is None:
                self.is_complete = True
                return
            first_column, left = shown.next_column
            if not self._scroll(is_vertical=False, by=left - shown.frame.x):
                return

    def _show_row(self, number: int) -> CellsInView:
        """Scroll a row to the top of the view, unless it shows already."""
        shown = self._shown
        following = min(number + 1, len(self._rows) - 1)
        for _ in range(_MOST_STEPS):
            if {number, following} <= shown.rows.keys() or not shown.rows:
                break
            first, last = min(shown.rows), max(shown.rows)
            top = shown.rows[first]
            pitch = (shown.rows[last].y - top.y) / (last - first) if last > first else top.height
            if not self._scroll(is_vertical=True, by=top.y + (number - first) * pitch - shown.frame.y - 1):
                break
            shown = self._shown
        return shown

    def _clear_of_bar(self, shown: CellsInView) -> CellsInView:
        """Leave the lowest row, which a horizontal scroll bar may lie over, to the next view."""
        if False not in self._bars or len(shown.rows) < 2:
            return shown
        if (lowest := max(shown.rows)) < len(self._rows) - 1:
            return shown._replace(rows={number: box for number, box in shown.rows.items() if number < lowest})
        below = shown.frame.y + shown.frame.height - shown.rows[lowest].y
        if self._moved and lowest == self._wanted[-1] and below < shown.rows[lowest].height + _OVERLAID / 2:
            until(lambda: False, _FADE_SECONDS, self._view.context.checkpoint)  # Nothing tells of it.
        return shown

    def _shows_stale_row(self, shown: CellsInView) -> bool:
        self._view.context.checkpoint()
        picture, reader = self._take_picture(shown.frame).getchannel("G"), self._reader
        whole, new_rows = Rect(0, 0, *picture.size), set()
        for number, row in shown.rows.items():
            for at, column in shown.columns.items():
                box = Rect(column.box.x, row.y + 1, column.box.width, row.height - 2).mapped(
                    shown.frame, whole
                )
                part = picture.crop((box.x, box.y, box.x + box.width, box.y + box.height))
                cell = reader.read(part, self._rows[number][at])
                if column.texts and reader.is_new(cell):
                    new_rows.add(number)
                if column.texts == 1:
                    self._cells.setdefault(cell, number)
                    if not column.has_icons:
                        reader.learn(cell)
        canvas = WindowCanvas(self._desktop, self._table.root)
        rows = sorted(new_rows.intersection(self._wanted))
        return self._desktop.backend.recheck_rows(self._table, canvas, rows, self._frame_seconds)

    def _in_view(self) -> CellsInView:
        return self._desktop.backend.cells_in_view(self._table) or CellsInView(Rect(0, 0, 0, 0), {}, {}, None)

    def _scroll(self, *, is_vertical: bool, by: float) -> bool:
        """Scroll by some units, and wait until that has been drawn. Returns False if the list cannot move."""
        bar, _ = self._bars.get(is_vertical, (None, 0))
        if not (bar and (limits := self._desktop.backend.range(bar))):
            return False
        place = min(max(limits.now + by, limits.least), limits.most)
        if place == limits.now:
            return False
        self._view.permit("ui_scroll")
        self._moved.add(is_vertical)
        before, begun = self._sample(), time.monotonic()
        self._view.context.send(bar, Action.SET_NUMBER, place)
        if until(partial(self._differs_from, before), _FRAME_SECONDS, self._view.context.checkpoint):
            self._frame_seconds = time.monotonic() - begun
        self._shown = self._in_view()
        return True

    def _await_repaint(self) -> None:
        """Wait for the program to draw the parts of its window that were covered."""
        deadline = time.monotonic() + _FRAME_SECONDS
        while (
            until(partial(self._differs_from, self._sample()), _STILL_SECONDS) and time.monotonic() < deadline
        ):
            pass

    def _sample(self) -> bytes:
        return self._take_picture(self._area).tobytes() if min(self._area[2:]) > 0 else b""

    def _differs_from(self, sample: bytes) -> bool:
        return self._sample() != sample
