"""Reads a web page's grid that has only the cells near its view, and scrolls across it for its columns.

Such a grid keeps its cells in no order, and a row in several parts if columns are pinned. Places tell.
"""

from collections import defaultdict

from deskhand.desktop.desktop import cell_text
from deskhand.desktop.element import CELLS, Element
from deskhand.desktop.lists.view import ListRows, LiveList, incomplete
from deskhand.desktop.protocols import Action
from deskhand.desktop.wait import until
from deskhand.i18n import msg

_Column = tuple[str, ...]  # Its title, and then its cells.

_MOST_HELD_ROWS = 500  # A grid that holds more at once leaves none out.


class VirtualGrid:
    """Gathers all columns of the rows that a grid has at one moment. Columns are known by their titles."""

    def __init__(self, view: LiveList) -> None:
        self._view, self._desktop = view, view.context.desktop
        self._titles: list[str] = []  # All of them, once the grid has been crossed.
        self._stated = self._desktop.backend.stated_size(view.table)[1]

    @classmethod
    def of(cls, view: LiveList) -> "VirtualGrid | None":
        """Return a reader if the list says that it lacks cells, or gains columns when it is scrolled."""
        desktop, grid = view.context.desktop, cls(view)
        held = desktop.grid(view.table, 0, 1)
        rows, columns = desktop.backend.stated_size(view.table)
        if not held.columns or not 0 < held.total <= _MOST_HELD_ROWS:
            return None
        if rows > held.total + 1 or columns > len(held.columns):
            return grid
        cells = [] if columns else desktop.row_cells(view.table, 0)
        is_cut = bool(cells) and cells[0].showing != cells[-1].showing
        return grid if is_cut and grid._step(rightwards=cells[0].showing) else None

    def row_cells(self, number: int) -> list[Element]:
        """Return the cells that the grid has of one row, counted from the top of those that it has."""
        return next(iter(self._cells()[1][number:]), [])

    def read(self) -> ListRows:
        """Cross the grid from the side that it is at, or at first from its left."""
        while not self._titles and self._step(rightwards=False):
            pass
        columns = self._columns()
        for rightwards in (True, False) if self._titles else (True,):
            while self._lacks(columns, rightwards=rightwards) and self._step(rightwards=rightwards):
                left, right = (columns, self._columns()) if rightwards else (self._columns(), columns)
                columns = self._joined(left, right)
        titles, *rows = map(list, zip(*columns, strict=True))
        if self._titles and titles != self._titles:
            raise incomplete(self._view.table, msg("not all of its columns showed for every row"))
        if len(titles) < self._stated:
            self._view.note(
                msg(
                    "the grid says that it has {stated} columns, and showed {count}",
                    stated=self._stated,
                    count=len(titles),
                )
            )
        self._titles = titles
        return ListRows(titles, rows)

    def _lacks(self, columns: list[_Column], *, rightwards: bool) -> bool:
        """Return whether more columns may lie on one side of these."""
        held = {column[0] for column in columns}
        missing = [at for at, title in enumerate(self._titles) if title not in held]
        if self._titles:
            middle = self._titles.index(columns[len(columns) // 2][0]) if held <= set(self._titles) else 0
            return any((at > middle) == rightwards for at in missing)
        return len(columns) != self._stated

    def _cells(self) -> tuple[list[Element], list[list[Element]]]:
        """Read the titles and the rows that are there, as they lie on the page."""
        self._view.await_rows()
        parts = self._desktop.read_under(self._view.table, hidden=True).walk()
        cells = [part for part in parts if part.role in CELLS and part.parent and part.parent.role == "row"]
        self._desktop.backend.locate(
            [self._view.table, *cells, *{cell.parent for cell in cells if cell.parent}]
        )
        titles: dict[int, list[Element]] = defaultdict(list)
        rows: dict[int, list[Element]] = defaultdict(list)
        for cell in sorted(cells, key=_left):
            if cell.box and cell.parent and cell.parent.box:
                is_title = any(each.role == "columnheader" for each in cell.parent.children)
                (titles if is_title else rows)[cell.parent.box.y].append(cell)
        lowest = max(titles, key=lambda top: (len(titles[top]), top), default=0)
        return titles[lowest], [rows[top] for top in sorted(rows)]

    def _columns(self) -> list[_Column]:
        """Read the columns that are there, once the grid has drawn them, which takes it several frames."""
        readings: list[list[_Column]] = [[]]

        def is_drawn() -> bool:
            titles, rows = self._cells()
            readings.append(_in_columns(titles, rows))
            return readings[-1] == readings[-2] and all(len(row) == len(titles) for row in rows)

        # A row that stays short has cells that span columns.
        until(is_drawn, self._view.quiet_seconds, self._view.context.checkpoint)
        return readings[-1]

    def _joined(self, left: list[_Column], right: list[_Column]) -> list[_Column]:
        """Join two sets of columns where they overlap. Columns that are pinned to a side are in both."""
        shared = [column for column in right if column in left]
        titles = {column[0] for column in left}
        if not shared or any(column[0] in titles and column not in shared for column in right):
            raise incomplete(self._view.table, msg("its columns could not be followed as it scrolled"))
        added = [column for column in right if column not in shared]
        pinned = [column for column in right[right.index(added[-1]) :] if column in shared] if added else []
        return [*(column for column in left if column not in pinned), *added, *pinned]

    def _step(self, *, rightwards: bool) -> bool:
        """Bring the outermost column to the opposite edge. Returns whether other columns have come."""
        view = self._view

        def titles() -> set[str]:
            return set(self._desktop.grid(view.table, 0, 1).columns)

        before, rows = titles(), self._cells()[1]
        in_view = [row for row in rows if any(cell.showing for cell in row)] or rows or [[]]
        cells = in_view[len(in_view) // 2]  # so that nothing scrolls up or down
        side = (cells[len(cells) // 2 :][::-1] if rightwards else cells[: len(cells) // 2]) or cells
        if not side:
            return False
        view.permit("ui_scroll")
        # One that is out of view is not pinned to the edge.
        cell = next((each for each in side if not each.showing), side[0])
        view.context.send(cell, Action.REVEAL, "left" if rightwards else "right")
        return bool(view.wait(lambda: titles() - before, view.quiet_seconds / 2))


def _in_columns(titles: list[Element], rows: list[list[Element]]) -> list[_Column]:
    """Put each cell under the title that it starts at."""
    by_place = [{_left(cell): cell_text(cell) for cell in row} for row in rows]

    def under(title: Element, row: dict[int, str]) -> str:
        nearest = min(row, key=lambda left: abs(left - _left(title)))
        return row[nearest] if title.box and abs(nearest - title.box.x) * 2 < title.box.width else ""

    return [(cell_text(title), *(under(title, row) for row in by_place)) for title in titles]


def _left(cell: Element) -> int:
    return cell.box.x if cell.box else 0
