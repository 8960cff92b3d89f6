"""Applies what a sheet shows beside its cells' values: hidden rows, merged cells and a header of two rows."""

from collections import defaultdict
from typing import NamedTuple

from deskhand.tables.table import Line, header_index, is_number


class Merge(NamedTuple):
    """A merged range. Rows count from 1 and columns from 0, and both ends are included."""

    top: int
    bottom: int
    left: int
    right: int


class Layout(NamedTuple):
    hidden_rows: set[int]
    merges: list[Merge]


def join_header(lines: list[Line], merges: list[Merge]) -> list[Line]:
    """Make one line of a header such as "Billing" over "Street" and "City"."""
    start = header_index(lines)
    for at in range(max(start - 1, 0), min(start + 1, len(lines) - 1)):
        upper, lower = lines[at : at + 2]
        groups = [it for it in merges if it.top == it.bottom == upper.number and it.right > it.left]
        if groups and lower.number == upper.number + 1 and (names := _joined_names(upper, lower, groups)):
            return [*lines[:at], Line(upper.number, names), *lines[at + 2 :]]
    return lines


def fill_merged(lines: list[Line], merges: list[Merge]) -> int:
    """Give each row the value of a cell that is merged down into it, and return how many cells got one."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge.top].append(merge)
    reaching: list[tuple[Merge, str]] = []
    filled = 0
    for line in lines:  # an empty row is no line, so a record that is two rows high stays one
        reaching = [(merge, value) for merge, value in reaching if merge.bottom >= line.number]
        for merge, value in reaching:
            line.cells.extend([""] * (merge.left + 1 - len(line.cells)))
            line.cells[merge.left] = value
        filled += len(reaching)
        reaching += [(it, value) for it in starting[line.number] if (value := _cell(line, it.left))]
    return filled


def _joined_names(upper: Line, lower: Line, groups: list[Merge]) -> list[str] | None:
    """Return the columns' names, or None if the lower line may be a record."""
    width = max(len(upper.cells), len(lower.cells))
    group_of = {at: _cell(upper, it.left) for it in groups for at in range(it.left, min(it.right + 1, width))}
    singles = [at for at in range(width) if at not in group_of and _cell(upper, at)]
    has_subheadings = all(_cell(lower, at) and not is_number(_cell(lower, at)) for at in group_of)
    if not (singles and has_subheadings) or any(_cell(lower, at) for at in singles):
        return None
    return [f"{group_of.get(at, _cell(upper, at))} {_cell(lower, at)}".strip() for at in range(width)]


def _cell(line: Line, column: int) -> str:
    return line.cells[column] if column < len(line.cells) and line.cells[column].strip() else ""
