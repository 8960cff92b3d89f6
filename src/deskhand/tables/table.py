"""Defines a table, and finds it in a grid of cells that may also hold a title and gaps."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.text import DAMAGED

MAX_BYTES = 100 * 2**20
MAX_CELLS = 10_000_000
SAMPLE_LINES = 60  # how far down the header and the separator are looked for

_NUMBER = re.compile(r"[-+]?[\d.,]+")
_AMOUNT = re.compile(r"[-+(]?([A-Z]{3}|[$€£¥￥])?\s?-?\d[\d.,'\s]*([A-Z]{3}|[$€£¥￥%元])?\)?")
_TOTAL_WORD = r"(grand |sub-?)?totals?|(gesamt|zwischen)?summe|sum|gesamt|totale|合计|总计|小计|合計|小計"
_TOTAL = re.compile(rf"(({_TOTAL_WORD})( ?[(（].*[)）]| for .+)?|.+ ((sub-?)?total|汇总))\s*[:：]?", re.I)
_UNIT_WORD = (
    r"[kcmµμ]?(g|m[23²³]?|l|s|wh?|v|pa|hz)|t|h|min|hours?|days?|lbs?|oz|ft|°[cf]?|%|[$€£¥￥]|usd|eur|gbp|chf|cny"
    r"|rmb|jpy|pcs?|pieces?|each|units?|einheit|stk|stück|单位|万?元|个|件|吨|千克|公斤"
)
_UNIT = re.compile(rf"[(\[（].*[)\]）]|(in )?({_UNIT_WORD})(/\w+)?[.:]?", re.I)
_ERRORS = frozenset(("#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"))
# Values that hardly ever name a column of values like themselves. A whole number may be a year.
_RECORD_VALUES = tuple(
    map(
        re.compile,
        (r"\d{1,4}[-./]\d\d?[-./]\d{1,4}([T ][\d:]+)?", r"[-+]?\d+[.,]\d\d", r"[^@\s]+@[^@\s]+\.\w+"),
    )
)


@dataclass(frozen=True)
class Table:
    """Holds a table's columns and rows as text, and what was learnt in reading it."""

    columns: list[str]
    rows: list[list[str]]  # each as long as `columns`
    title: list[str] = field(default_factory=list)  # the lines above the header
    sheet: str | None = None
    sheets: list[str] = field(default_factory=list)
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)  # where the rows are not simply those of the file
    line_numbers: list[int] = field(default_factory=list)  # where each row is in the file or sheet


class GridLine(NamedTuple):
    """Holds a row that is not empty, with its number in the file. Its last cell is not empty either."""

    number: int
    cells: list[str]


def lines_of(grid: Iterable[tuple[int, list[str]]], name: str) -> list[GridLine]:
    """Drop a grid's empty rows and trailing empty cells. Raises LIMIT if it has too many cells."""
    lines, total = [], 0
    for number, cells in grid:
        total += len(cells) or 1
        _limit_cells(total, name)
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            lines.append(GridLine(number, cells))
    return lines


def header_index(lines: list[GridLine]) -> int:
    """Return where the header is: the first line that is as wide as the table under it."""
    sample = lines[:SAMPLE_LINES]
    widest = max((_filled(line) for line in sample), default=0)
    for index, line in enumerate(sample[:-1]):
        below = sample[index + 1 :]
        reaches = len(line.cells) >= median_low(len(other.cells) for other in below)
        if _filled(line) == 1 and line.cells[0].strip() and _is_header(below[0], widest):
            continue
        if _filled(line) * 2 > widest and (reaches or not _is_set_apart(line, below, widest)):
            return index
        if reaches and len(line.cells) == widest and not _is_set_apart(line, below, widest):
            return index
    return len(sample) - 1 if sample and _is_header(sample[-1], widest) else 0


def first_index(lines: list[GridLine], header_row: int | None, name: str) -> int:
    """Return where the table starts. `header_row` counts from 1, and is 0 for none and None if not known."""
    if not header_row:
        return header_index(lines) if header_row is None else 0
    for index, line in enumerate(lines):
        if line.number == header_row:
            return index
    raise DeskhandError(
        Code.INVALID_ARGS,
        f"row {header_row} of {name} is empty, so it cannot be the header",
        "count rows from 1, empty ones too; pass header=0 if it has none",
    )


def arrange(lines: list[GridLine], name: str, header_row: int | None = None) -> Table:
    """Split lines into a title, a header and rows of equal width, and drop the empty columns."""
    if not lines:
        return Table([], [])
    start = first_index(lines, header_row, name)
    header, *body = (line.cells for line in lines[start:])
    notes = []
    if header_row is None and body and _is_record(header, body[0]):
        notes.append(
            f"the first row looks like a record; if it is the header, pass header={lines[start].number}"
        )
    if header_row == 0 or notes:
        header, body = [], [header, *body]
    width = max(len(line.cells) for line in lines[start:])
    _limit_cells(width * len(body), name)
    for cells in (header, *body):
        cells.extend([""] * (width - len(cells)))
    used = [at for at in range(width) if header[at].strip() or any(cells[at].strip() for cells in body)]
    return Table(
        columns=[header[at].strip() or f"column {at + 1}" for at in used],
        rows=body if len(used) == width else [[cells[at] for at in used] for cells in body],
        title=[" ".join(cell for cell in line.cells if cell) for line in lines[:start]],
        notes=notes,
        line_numbers=[line.number for line in lines[len(lines) - len(body) :]],
    )


def is_number(text: str) -> bool:
    """Tell whether a cell has only digits and separators, perhaps after a sign."""
    return bool(_NUMBER.fullmatch(text.strip()))


def is_total(row: list[str]) -> bool:
    """Tell whether a row is the word Total and some sums, rather than a record."""
    first, *rest = [cell.strip() for cell in row if cell.strip()] or [""]
    return bool(_TOTAL.fullmatch(first) and rest) and all(_AMOUNT.fullmatch(cell) for cell in rest)


def starts_with_units(rows: list[list[str]]) -> bool:
    """Tell whether the first row only has words such as `kg` or `(EUR)`, over columns of numbers."""
    over_numbers: list[str] = []
    others: list[str] = []
    for first, *below in zip(*rows[:SAMPLE_LINES], strict=True):
        values = [cell.strip() for cell in below if cell.strip()]
        is_numeric = sum(bool(_AMOUNT.fullmatch(value)) for value in values) * 2 > len(values)
        if first.strip(" -–"):
            (over_numbers if is_numeric else others).append(first.strip())
    if not over_numbers or any(_AMOUNT.fullmatch(cell) for cell in over_numbers):
        return False
    return all(map(_UNIT.fullmatch, over_numbers)) or all(map(_UNIT.fullmatch, others))


def first_non_record(rows: list[list[str]]) -> tuple[int, str] | None:
    """Find units, a total or a cell that is an error, and return the row's number and its fault."""
    if starts_with_units(rows):
        return 1, "looks like the columns' units, not a record"
    for number, row in enumerate(rows, 1):
        if is_total(row):
            return number, "looks like a total, not a record"
        if errors := _ERRORS.intersection(row):
            return number, f"holds the formula error {min(errors)}"
        if any(DAMAGED in cell for cell in row):
            return number, f"holds a damaged character ({DAMAGED})"
    return None


def _is_record(first: list[str], second: list[str]) -> bool:
    """Tell whether a supposed header has dates, amounts or addresses just where the next row has them."""

    def kinds(cells: list[str]) -> set[tuple[int, re.Pattern[str]]]:
        return {
            (at, kind)
            for at, cell in enumerate(cells)
            for kind in _RECORD_VALUES
            if kind.fullmatch(cell.strip())
        }

    return bool(kinds(first)) and kinds(first) == kinds(second)


def _filled(line: GridLine) -> int:
    return sum(1 for cell in line.cells if cell.strip())


def _is_header(line: GridLine, widest: int) -> bool:
    return _filled(line) == widest > 1 and not all(is_number(cell) for cell in line.cells if cell.strip())


def _is_set_apart(line: GridLine, below: list[GridLine], widest: int) -> bool:
    """Tell whether a short line is a remark such as `Printed: 3 May`, with the real header after it."""
    if any(cell.rstrip().endswith((":", "：")) for cell in line.cells[:1]):
        return True
    header = next((other for other in below if _is_header(other, widest)), None)
    return header is not None and header.number - line.number > below.index(header) + 1


def _limit_cells(count: int, name: str) -> None:
    if count > MAX_CELLS:
        raise DeskhandError(
            Code.LIMIT,
            f"{name} has more than {MAX_CELLS:,} cells",
            "split it, or delete the columns that are not needed",
        )
