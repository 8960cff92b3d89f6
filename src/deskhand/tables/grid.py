"""Defines the grid of cells that each format's reader gives, in which a table is then looked for."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from deskhand.tables.addresses import column_number

_CURRENCY = r"[A-Z]{0,2}[$¢-¥₠-⃀￥]|USD|EUR|GBP|CHF|CNY|RMB|JPY|CAD|AUD|INR|PLN|CZK|SEK|NOK|DKK"
_CURRENCY += r"|kr\.?|Fr\.|zł|Kč|руб\.?|[元円]"
_VALUE = re.compile(
    rf"[-+−(]?({_CURRENCY})?\s?-?[.,]?\d[\d.,'’\s]{{0,40}}([eE][-+]?\d+)?({_CURRENCY}|%|,?-)?\)?"
    r"|\d{1,4}[-./年]\d\d?([-./月]\d{1,4}日?)?([T ][\d:.]+ ?([AP]M|Z|[-+][\d:]+)?)?|\d\d?:\d\d(:\d\d)?"
)
_YEAR = re.compile(r"(19|20)\d\d")
_REFERENCE = re.compile(
    r"((?P<sheet>.+)!)?\$?(?P<left>[A-Z]{1,3})\$?(?P<top>\d{1,9})?:\$?(?P<right>[A-Z]{1,3})\$?(?P<bottom>\d{1,9})?",
    re.I | re.A,
)


class MergedRange(NamedTuple):
    """Holds a merged range. Rows count from 1 and columns from 0, and both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class CellGrid:
    """Holds a sheet's cells as text, and what the sheet shows beside them."""

    rows: Iterable[tuple[int, list[str]]]  # each with its number from 1; empty ones may be missing
    merges: Sequence[MergedRange] = ()
    hidden_rows: Set[int] = frozenset()
    hidden_columns: Set[int] = frozenset()  # from 0
    notes: list[str] = field(default_factory=list)
    has_header: bool = False  # the format itself says that the first row names the columns


class Sheet(NamedTuple):
    """Stands for a sheet, or a document's table. Its cells are read only when they are asked for."""

    name: str
    visible: bool
    read: Callable[[], CellGrid]


class Block(NamedTuple):
    """Holds consecutive rows of a grid, with at least one empty row for each gap between them."""

    numbers: Sequence[int]
    rows: list[list[str]]


class GridLine(NamedTuple):
    """Holds a row that is not empty, with its number in the file. Its last cell is not empty either."""

    number: int
    cells: list[str]
    after_gap: bool = False  # the row above it is empty

    @property
    def filled(self) -> int:
        """Count the cells that are not empty."""
        return sum(map(bool, map(str.strip, self.cells)))

    @property
    def first(self) -> str:
        """Return the first cell that is not empty."""
        return next(filter(None, map(str.strip, self.cells)), "")

    @property
    def text(self) -> str:
        """Return the cells as one line of text."""
        return " ".join(filter(None, map(str.strip, self.cells)))

    def cell(self, column: int) -> str:
        """Return a cell, or "" if it is blank or beyond the line's end."""
        return self.cells[column] if column < len(self.cells) and self.cells[column].strip() else ""


class GridArea(NamedTuple):
    """Holds a range that a caller names, such as B3:F20 or E:G. It counts as `MergedRange` does."""

    left: int
    right: int
    top: int | None
    bottom: int | None

    def crop(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Leave out the cells outside the range. The others stay in their columns."""
        margin = [""] * self.left
        for block in blocks:
            kept = [
                (number, margin + cells[self.left : self.right + 1])
                for number, cells in zip(*block, strict=True)
                if (self.top or 0) <= number <= (self.bottom or number)
            ]
            yield Block([number for number, _ in kept], [cells for _, cells in kept])


def split_area(sheet: str | None) -> tuple[str | None, GridArea | None]:
    """Split a reference such as `May!B3:F20` into its sheet and its range. Either may be missing."""
    if not (found := _REFERENCE.fullmatch((sheet or "").strip())):
        return sheet, None
    left, right = sorted(column_number(found[side]) - 1 for side in ("left", "right"))
    top, bottom = (int(found[end]) if found[end] else None for end in ("top", "bottom"))
    return (found["sheet"] or "").strip("'") or None, GridArea(left, right, top, bottom)


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Make one block of several that follow each other."""
    if len(blocks) == 1:
        return blocks[0]
    numbers = chain.from_iterable(block.numbers for block in blocks)
    return Block(list(numbers), list(chain.from_iterable(block.rows for block in blocks)))


def lines_of(block: Block) -> Iterator[GridLine]:
    """Yield the rows that are not empty, without their trailing empty cells."""
    after_gap = False
    for number, cells in zip(*block, strict=True):
        end = len(cells)
        while end and not cells[end - 1].strip():
            end -= 1
        if end:
            yield GridLine(number, cells[:end], after_gap)
        after_gap = not end


def is_value(text: str) -> bool:
    """Tell whether a cell is a number, an amount, a date or a time, rather than words."""
    return bool(_VALUE.fullmatch(text.strip()))


def is_year(text: str) -> bool:
    """Tell whether a cell may be a year, which can name a column as well as stand in one."""
    return bool(_YEAR.fullmatch(text.strip()))


def value_columns(lines: Sequence[GridLine]) -> set[int]:
    """Return the columns in which most of the filled cells are values."""
    lead: Counter[int] = Counter()
    for line in lines:
        for at, cell in enumerate(line.cells):
            if cell.strip():
                lead[at] += 1 if is_value(cell) else -1
    return {at for at, count in lead.items() if count > 0}
