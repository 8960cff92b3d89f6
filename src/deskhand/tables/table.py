"""Defines a table, and finds it in a grid of cells that may also hold titles, notes and other tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby, islice
from operator import itemgetter

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.tables.addresses import column_letters
from deskhand.tables.body import TableBody
from deskhand.tables.grid import Block, GridArea, GridLine, MergedRange, join_blocks, lines_of
from deskhand.tables.header import SAMPLE_LINES, Header, find_header

MAX_BYTES = 300 * 2**20  # of a workbook or a document, which is read into memory
MAX_TEXT_BYTES = 4 * 2**30  # of a text file, which is streamed
MAX_CELLS = 30_000_000  # that are held in memory at once

_HEAD_ROWS = 2000  # by which the columns are settled
_RULE = re.compile(r"[-=_:+| ]{3,}")  # as under the header of a Markdown table

# Gets the cells of some records as columns. If it returns False, they come as rows instead.
ColumnTaker = Callable[[list[list[str]]], bool]


@dataclass
class RowSource:
    """Holds a grid's rows as they are read, and what its format knows about them."""

    blocks: Iterator[Block]
    merges: Sequence[MergedRange] = ()
    separator: str = ""  # of a text table
    # Set where a row with more cells than the header is a fault. It gets the row's number and both widths.
    overflow_error: Callable[[int, int, int], DeskhandError] | None = None
    # Passes over ordinary records without parsing them, and counts them.
    skip: Callable[[TableBody], int] | None = None
    # Gives ordinary records to a taker as columns, and counts them.
    split: Callable[[ColumnTaker, TableBody], int] | None = None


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


class OpenTable:
    """Holds a table whose columns are known, and whose rows can be gone through once.

    `header` is the header's row, 0 for none, or None to find it. `notes` is complete after the last row.
    """

    def __init__(
        self,
        source: RowSource,
        name: str,
        header: int | None = None,
        area: GridArea | None = None,
        sheet: str | None = None,
    ) -> None:
        self.name, self.sheet = name, sheet
        self.separator = source.separator
        self.sheets: list[str] = []
        self.encoding: str | None = None
        self.columns: list[str] = []
        self.positions: list[int] = []  # of the columns in the grid, from 0
        self.title: list[str] = []
        self.header_rows: list[int] = []  # their numbers in the grid
        self.notes: list[str] = []
        # The row and column, from 0, of each cell that only repeats a merged cell above it.
        self.merged_copies: set[tuple[int, int]] = set()
        self.stores_numbers = False  # its numbers are typed cells, in which 1.234 cannot mean a thousand
        self.has_rows = False
        self.blocks: Iterator[Block] = iter(())  # the rows with their numbers in the grid, in batches
        self.column_taker: ColumnTaker | None = None  # gets what records it can in place of `blocks`, in turn
        self._skipped: int | None = None  # counts the rows that were not parsed, once they need not be
        self._has_unnamed_cells = False
        self._start(source, header, area)

    @property
    def batches(self) -> Iterator[list[list[str]]]:
        """Return the rows in lists of many, which is the fastest way through them."""
        return map(itemgetter(1), self.blocks)

    @property
    def rows(self) -> Iterator[list[str]]:
        """Return the rows one by one. Each is as long as `columns`."""
        return chain.from_iterable(self.batches)

    def count_rest(self) -> tuple[int, list[str] | None]:
        """Count the batches that are left, much faster than reading them. Also returns their last row."""
        self._skipped, count, last = 0, 0, None
        for batch in self.batches:
            count, last = count + len(batch), batch[-1]
        return count + self._skipped, last

    def read(self) -> Table:
        """Read all the rows into memory."""
        numbers: list[int] = []
        rows: list[list[str]] = []
        for block in self.blocks:
            numbers += block.numbers
            rows += block.rows
            limit_cells(len(rows) * len(self.columns), self.name)
        return Table(
            self.columns, rows, self.title, self.sheet, self.sheets, self.encoding, self.notes, numbers
        )

    def _start(self, source: RowSource, header_row: int | None, area: GridArea | None) -> None:
        """Read the grid's first rows, and settle the header and the columns by them."""
        if area:
            source = RowSource(area.crop(source.blocks), source.merges)
        head, is_whole = _read_head(source.blocks, header_row)
        lines = list(islice(_lines_from(head, header_row), 2 * SAMPLE_LINES))
        header = self._find_header(lines, header_row, source.merges)
        if not lines:
            return
        title, names, sample = lines[: header.start], lines[header.start : header.end], lines[header.end :]
        if sample and all(_RULE.fullmatch(cell) for cell in sample[0].cells if cell.strip()):
            sample = sample[1:]
        start = head.numbers.index(sample[0].number) if sample else len(head.rows)
        below = Block(head.numbers[start:], head.rows[start:])
        is_strict = bool(source.overflow_error and names)
        widths = [len(head.rows[head.numbers.index(line.number)]) for line in names]
        width = max(widths if is_strict else chain(widths, map(len, below.rows)))
        limit_cells(width * len(below.rows), self.name)

        def fit(number: int, cells: list[str]) -> list[str]:
            if "".join(cells[width:]).strip():
                if is_strict and source.overflow_error:
                    raise source.overflow_error(number, len(next(lines_of(Block([0], [cells]))).cells), width)
                self._note_unnamed(number, len(cells))
            return cells[:width] + [""] * (width - len(cells))

        is_literal = not names or bool(area and area.bottom)
        body = TableBody(names, title, sample[:SAMPLE_LINES], width, fit, is_literal=is_literal)
        first = body.take(below)
        if is_whole or body.next_header:
            first = join_blocks([first, body.finish()])
        self.title = [line.text for line in title]
        self.header_rows = [line.number for line in names]
        if title:
            note = msg("left out above the header: {text}", text=" / ".join(self.title)[:300])
            if any(it.filled > 1 for it in title):
                note = msg("{note}; if the header is another row, pass its number as `header`", note=note)
            self.notes.append(note)
        self.has_rows = bool(first.rows)
        named = GridLine(0, header.names)
        self.positions = [
            at
            for at in range(width)
            if named.cell(at)
            or any(map(str.strip, map(itemgetter(at), first.rows)))
            or (area and not is_whole and at >= area.left)
        ]
        if not area and (left := self._left_table(named, title, first.rows)):
            rest = RowSource(chain([head], source.blocks), source.merges)
            del self.notes[:-1]
            self._start(rest, header_row, left)
            return
        self.columns = [named.cell(at).strip() or f"column {at + 1}" for at in self.positions]
        blocks = chain([first], self._follow(source, body))
        self.blocks = self._select_columns(filter(itemgetter(1), blocks), width)

    def _find_header(self, lines: list[GridLine], row: int | None, merges: Sequence[MergedRange]) -> Header:
        if row:
            for at, line in enumerate(lines):
                if line.number == row:
                    return Header(at, at + 1, line.cells)
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("row {row} of {name} is empty, so it cannot be the header", row=row, name=self.name),
                msg("count rows from 1, empty ones too; pass header=0 if it has none"),
            )
        if row == 0 or not lines:
            return Header(0, 0, [])
        found = find_header(lines, merges)
        number = lines[found.start].number
        if not found.names:
            self.notes.append(
                msg(
                    "the first row looks like a record; if it is the header, pass header={number}",
                    number=number,
                )
            )
        elif found.is_doubtful:
            self.notes.append(
                msg("row {number} is taken for the header; if it is a record, pass header=0", number=number)
            )
        return found

    def _follow(self, source: RowSource, body: TableBody) -> Iterator[Block]:
        """Yield the rows after the first ones, and at their end note what was left out."""
        while not body.next_header:
            if self._skipped is not None and source.skip:
                self._skipped += body.pass_over(source.skip)
            elif self.column_taker and source.split and len(self.positions) == body.width:
                body.pass_over(partial(source.split, self.column_taker))
            if (block := next(source.blocks, None)) is None:
                break
            yield body.take(block)
        yield body.finish()
        if body.repeated_headers:
            self.notes.append(
                msg("left out {count} rows that repeat the header", count=body.repeated_headers)
            )
        if body.footer:
            self.notes.append(
                msg(
                    "left out below the table: {footer}",
                    footer=" / ".join(it.text for it in body.footer)[:300],
                )
            )
        if other := body.possible_header:
            self.notes.append(
                msg(
                    "row {number} ({text}) is read as a record; if it starts another table, "
                    "pass header={number} for that one, or a range that ends above it as `sheet`",
                    number=other.number,
                    text=other.text[:80],
                )
            )
        if other := body.next_header:
            self.notes.append(
                msg(
                    "another table starts at row {number} ({text}), and is left out; "
                    "pass header={number} to read it",
                    number=other.number,
                    text=other.text[:80],
                )
            )

    def _select_columns(self, blocks: Iterator[Block], width: int) -> Iterator[Block]:
        """Drop the columns that have no name and were empty in the first rows."""
        dropped = sorted(set(range(width)) - set(self.positions), reverse=True)
        for block in blocks:
            for at in dropped:
                cells = [row.pop(at) for row in block.rows]
                if "".join(cells).strip():
                    self._note_unnamed(
                        next(n for n, it in zip(block.numbers, cells, strict=True) if it.strip()), width
                    )
            yield block

    def _note_unnamed(self, number: int, width: int) -> None:
        if not self._has_unnamed_cells:
            self._has_unnamed_cells = True
            self.notes.append(
                msg(
                    "cells in a column with no name are left out, the first in row {number}; "
                    "pass sheet={reference} to read them",
                    number=number,
                    reference=self._reference(0, width - 1),
                )
            )

    def _left_table(self, header: GridLine, title: list[GridLine], rows: list[list[str]]) -> GridArea | None:
        """Return the range of the first of several tables that stand side by side, if they clearly do."""
        runs = groupby(enumerate(self.positions), lambda pair: pair[1] - pair[0])
        groups = [[at for _, at in run] for _, run in runs]
        if len(groups) < 2 or any(sum(bool(header.cell(at)) for at in group) < 2 for group in groups[:2]):
            return None
        left, right = groups[:2]
        filled = [[any(row[at].strip() for at in group) for row in rows] for group in (left, right)]
        is_uneven = filled[0] != filled[1] and all(each == sorted(each, reverse=True) for each in filled)
        is_separate = (
            (is_uneven and all(map(any, filled)))
            or header.cell(left[0]) == header.cell(right[0])
            or any(line.cell(left[0]) and line.cell(right[0]) for line in title[-1:])
        )
        each = joined(msg(" or "), (self._reference(group[0], group[-1]) for group in groups[1:]))
        if not is_separate:
            first = self._reference(left[0], left[-1])
            self.notes.append(
                msg(
                    "an empty column divides this table; to read one part, pass sheet={first} or {others}",
                    first=first,
                    others=each,
                )
            )
            return None
        self.notes.append(
            msg(
                "tables stand side by side, and only the first is read; pass sheet={others} for another, "
                "or {whole} to read them as one",
                others=each,
                whole=self._reference(left[0], groups[-1][-1]),
            )
        )
        return GridArea(left[0], left[-1], None, None)

    def _reference(self, left: int, right: int) -> str:
        sheet = f"{self.sheet}!" if self.sheet else ""
        return f'"{sheet}{column_letters(left + 1)}:{column_letters(right + 1)}"'


def limit_cells(count: int, name: str) -> None:
    """Raise LIMIT if so many cells are too many to hold in memory."""
    if count > MAX_CELLS:
        raise DeskhandError(
            Code.LIMIT,
            msg("{name} has more than {limit:,} cells", name=name, limit=MAX_CELLS),
            msg("read it in parts or with query_table, which take a CSV file of any number of cells"),
        )


def _read_head(blocks: Iterator[Block], header_row: int | None) -> tuple[Block, bool]:
    """Read the first rows, or those around a given header. Also tells whether they are all the rows."""
    read: list[Block] = []
    count = 0
    for block in blocks:
        if block.rows and block.numbers[-1] < (header_row or 0):
            read = [block]
        else:
            read.append(block)
            count += sum(map(any, block.rows))
        if count > _HEAD_ROWS:
            return join_blocks(read), False
    return join_blocks(read), True


def _lines_from(head: Block, header_row: int | None) -> Iterator[GridLine]:
    """Yield the lines, from not far above a given header."""
    return (line for line in lines_of(head) if line.number > (header_row or 0) - SAMPLE_LINES)
