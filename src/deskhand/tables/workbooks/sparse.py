"""Collects the cells of a sheet one by one, in memory that grows only with those that are filled."""

from collections import defaultdict
from collections.abc import Iterator

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS
from deskhand.tables.grid import CellGrid, MergedRange
from deskhand.tables.table import MAX_CELLS


class SparseSheet:
    """Holds a sheet while it is being parsed. Rows count from 1, and columns from 0."""

    def __init__(self, file_name: str) -> None:
        self.merges: list[MergedRange] = []
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self.notes: list[str] = []
        self.refusal: DeskhandError | None = None  # raised only if this sheet is asked for
        self._file_name = file_name
        self._rows: dict[int, list[str]] = defaultdict(list)
        self._size = 0

    def put(self, row: int, column: int, text: str) -> None:
        """Set a cell. Raises LIMIT if the rows grow too large."""
        if not text:
            return
        cells = self._rows[row]
        self._size += max(column + 1 - len(cells), 0)
        self.check_room(0)
        put(cells, column, text)

    def check_room(self, more: int) -> None:
        """Raise LIMIT if this many more cells would be too many."""
        if self._size + more > MAX_CELLS:
            raise DeskhandError(
                Code.LIMIT,
                msg("{name} has more than {limit:,} cells", name=self._file_name, limit=MAX_CELLS),
                msg("split it, or delete the columns that are not needed"),
            )

    def merge(self, row: int, column: int, height: int, width: int) -> None:
        """Record how far a cell spans, if it is more than one."""
        if height > 1 or width > 1:
            self.merges.append(MergedRange(row, row + height - 1, column, column + width - 1))

    def hide_columns(self, start: int, stop: int) -> None:
        """Record hidden columns, from `start` up to but not including `stop`."""
        self.hidden_columns.update(range(start, min(stop, MAX_COLUMNS)))

    def grid(self) -> CellGrid:
        """Return what was collected."""
        if self.refusal:
            raise self.refusal
        return CellGrid(
            self._copies(),
            merges=self.merges,
            hidden_rows=self.hidden_rows,
            hidden_columns=self.hidden_columns,
            notes=list(self.notes),
        )

    def _copies(self) -> Iterator[tuple[int, list[str]]]:
        return ((number, self._rows[number].copy()) for number in sorted(self._rows))


def put(cells: list[str], column: int, text: str) -> None:
    """Set a cell of a row, which grows as far as it must."""
    if column == len(cells):
        cells.append(text)
    else:
        cells.extend([""] * (column + 1 - len(cells)))
        cells[column] = text
