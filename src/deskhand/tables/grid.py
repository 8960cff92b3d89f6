"""Defines the grid of cells that each format's reader gives, in which a table is then looked for."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple


class MergedRange(NamedTuple):
    """Holds a merged range. Rows count from 1 and columns from 0, and both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Grid:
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
    read: Callable[[], Grid]
