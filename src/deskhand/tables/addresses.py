"""Converts between addresses such as `B2:C9` and the numbers of rows and columns, which count from 1."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384

Position = tuple[int, int]  # a row and a column

_CORNER = re.compile(r"\$?([A-Za-z]{0,3})\$?(\d{0,9})", re.A)


class CellArea(NamedTuple):
    """Holds a rectangle of cells. Both ends are included."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "CellArea":
        """Read `B2`, `B2:C9`, `B:C` or `2:9`. Raises ValueError for anything else."""
        first, _, last = text.partition(":")
        (top, left), (bottom, right) = _corner(first), _corner(last or first)
        top, bottom = sorted((top or 1, bottom or MAX_ROWS))
        left, right = sorted((left or 1, right or MAX_COLUMNS))
        return cls(top, left, bottom, right)

    def __str__(self) -> str:
        first = address(self.top, self.left)
        return first if self.size == 1 else f"{first}:{address(self.bottom, self.right)}"

    @property
    def size(self) -> int:
        """Return the number of cells."""
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    def holds(self, row: int, column: int) -> bool:
        """Tell whether a cell lies inside."""
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def positions(self) -> Iterator[Position]:
        """Yield each cell, row by row."""
        return product(range(self.top, self.bottom + 1), range(self.left, self.right + 1))


def parse_address(text: str) -> Position:
    """Return the row and column of a cell that a caller named, or raise an error that says what is wrong."""
    found = _CORNER.fullmatch(text.strip())
    if not (found and found[1] and found[2].strip("0")):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{text!r} is not the address of a cell", text=text[:40]),
            msg('name each cell by its column and row, as in {{"B2": 5}}, and its sheet with `sheet`'),
        )
    row, column = _corner(found[0])
    if row > MAX_ROWS or column > MAX_COLUMNS:
        last = address(MAX_ROWS, MAX_COLUMNS)
        raise DeskhandError(
            Code.LIMIT,
            msg("{text} is beyond a sheet's last cell, {last}", text=text, last=last),
            msg("check the address"),
        )
    return row, column


def address(row: int, column: int) -> str:
    """Return a cell's address, such as `B2`."""
    return f"{column_letters(column)}{row}"


@cache
def column_letters(column: int) -> str:
    """Return a column's letters: A for 1, and AA for 27."""
    before, last = divmod(column - 1, 26)
    return (column_letters(before) if before > 0 else "") + chr(ord("A") + last)


@cache
def column_number(letters: str) -> int:
    """Return the number of the column with these letters, or 0 for no letters."""
    return column_number(letters[:-1]) * 26 + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def _corner(text: str) -> Position:
    if not text or not (found := _CORNER.fullmatch(text)):
        raise ValueError(msg("{text!r} is not an address", text=text))
    return int(found[2] or 0), column_number(found[1])
