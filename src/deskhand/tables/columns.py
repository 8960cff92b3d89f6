"""Reads the columns of one or more files into memory as one table, and decides what each column holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from deskhand import text
from deskhand.errors import Code, DeskhandError, ToolArgument
from deskhand.i18n import msg
from deskhand.tables.batches import JOINT, UniformBatch, recognise
from deskhand.tables.non_records import RecordFilter
from deskhand.tables.reader import open_table
from deskhand.tables.values import CellKind, CellReading, ColumnProfile, Conventions, kind_of, read_cell

MAX_HELD_CELLS = 30_000_000
MAX_HELD_CHARACTERS = 500_000_000
EVERY_SHEET = "*"
KEEPS_TOTALS = msg("; include_totals=true keeps them")  # ends a note

_MOST_COUNTED = 50_000  # different cells that wait to be read, each only once
_SAMPLE_CELLS = 50  # from each of some batches
_SAMPLE_BATCHES = 20


class TableFile(NamedTuple):
    """Names a file to read, and perhaps one of its sheets or `EVERY_SHEET`."""

    path: Path
    name: str
    sheet: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """Holds the caller's choices of how to read every file."""

    conventions: Conventions = field(default_factory=Conventions)
    header: int | None = None
    encoding: str | None = None
    include_hidden: bool = False
    include_totals: bool = False


@dataclass
class FileColumn:
    """Holds the cells that one file has in one column."""

    place: str  # the file and sheet, for messages
    profile: ColumnProfile
    batches: list[str] = field(default_factory=list)
    is_comma_separated: bool = False
    filled: list[int] = field(default_factory=list)  # how many cells of each batch are not empty
    merged_copies: dict[int, list[int]] = field(default_factory=dict)  # by batch, the cells that repeat one
    uniform: dict[int, UniformBatch] = field(default_factory=dict)  # by batch

    def cells(self, batch: int) -> list[str]:
        """Return the cells of one batch, without spaces at their ends."""
        cells = self.batches[batch].split(JOINT)
        return cells if batch in self.uniform else list(map(str.strip, cells))

    def each_cell(self) -> Iterator[str]:
        """Yield every cell, from the top."""
        for batch in range(len(self.batches)):
            yield from self.cells(batch)

    def examine(self) -> None:
        """Give every cell to the profile. A uniform batch is judged as a whole, which is faster."""
        waiting: Counter[str] = Counter()
        for at, batch in enumerate(self.batches):
            if uniform := recognise(batch):
                self.uniform[at] = uniform
                waiting.update(uniform.samples)
                filled = self.filled[at] - len(uniform.samples)
                self.profile.counts[uniform.kind] += max(filled, 0)
            else:
                waiting.update(batch.split(JOINT))
            if len(waiting) > _MOST_COUNTED:
                self.profile.add(waiting)
                waiting.clear()
        self.profile.add(waiting)
        if self.is_comma_separated and (cell := self.profile.ambiguous(CellKind.NUMBER)):
            # Such a file nearly always has decimal points. That is taken where the column looks like it too:
            # 1,250 stands among whole numbers such as 300, and 1.250 does not.
            has_whole_numbers = any(it.isdecimal() and it != "0" for it in self.each_cell())
            if ("," in cell) == has_whole_numbers:
                self.profile.proofs.add((CellKind.NUMBER, True))
        if not self.profile.choice(CellKind.NUMBER):
            self.uniform = {at: it for at, it in self.uniform.items() if not it.is_ambiguous}


@dataclass(eq=False)
class SourceColumn:
    """Holds one column of a table, with its cells in each file that has it."""

    name: str
    files: list[FileColumn] = field(default_factory=list)
    is_label: bool = False  # it is no column of the files, but names each row's file or sheet

    @cached_property
    def kind(self) -> CellKind:
        """Return what the column holds. The first call fills in the profile of each file."""
        if self.is_label or self._is_plainly_text():
            return CellKind.TEXT
        for file in self.files:
            file.examine()
        return kind_of(sum((file.profile.counts for file in self.files), Counter()))

    @property
    def units(self) -> dict[str, str]:
        """Return the currencies, and %, that its numbers have, each with a cell that shows it."""
        return {unit: cell for file in self.files for unit, cell in file.profile.units.items()}

    def strays(self) -> Iterator[tuple[str, str]]:
        """Yield cells that are not of the column's kind, each with its file."""
        digits = {CellKind.NUMBER, CellKind.CODE}
        fitting = digits if self.kind in digits else {self.kind}
        for file in self.files:
            others = (cell for kind, cell in file.profile.examples.items() if kind not in fitting)
            yield from ((cell, file.place) for cell in dict.fromkeys([*file.profile.strays, *others]))

    def ambiguity(self) -> DeskhandError | None:
        """Return the error to raise if the column is computed on although a cell has two readings."""
        for file in self.files:
            if self.kind in (CellKind.NUMBER, CellKind.DATE) and (cell := file.profile.ambiguous(self.kind)):
                return ambiguity_error(cell, self.name, file.place)
        return None

    @property
    def has_cells(self) -> bool:
        """Tell whether any cell is filled."""
        return any(any(file.each_cell()) for file in self.files)

    @property
    def has_merged_cells(self) -> bool:
        """Tell whether any cell only repeats a merged cell above it."""
        return any(file.merged_copies for file in self.files)

    @property
    def has_versions(self) -> bool:
        """Tell whether a file has both 1.1 and 1.10, or the like, which may then be two different things."""
        for file in self.files:
            if any("." in batch for batch in file.batches):
                cells = set(file.each_cell())
                if any(cell[-2:-1] == "." and f"{cell}0" in cells for cell in cells):
                    return True
        return False

    @cached_property
    def places(self) -> int | None:
        """Return how many decimals every one of its numbers has, or None if that is not known."""
        found = {it.places for file in self.files for it in file.uniform.values()}
        is_uniform = all(len(file.uniform) == len(file.batches) for file in self.files)
        return found.pop() if is_uniform and len(found) == 1 else None

    def place_of(self, cell: str) -> str | None:
        """Return the first file in which a cell is exactly this text, or None if there is none."""
        return next((file.place for file in self.files if cell in file.each_cell()), None)

    def fewest_decimals(self) -> int:
        """Return how many decimals its numbers have at least, judged by the first batch of each file."""
        firsts = ((file, cell) for file in self.files if file.batches for cell in set(file.cells(0)))
        readings = (file.profile.read(cell) for file, cell in firsts)
        return min(
            (len(it.plain.partition(".")[2]) for it in readings if it.kind == CellKind.NUMBER), default=0
        )

    def _is_plainly_text(self) -> bool:
        """Judge a long column by a sample, so that a million names need not be tried as numbers."""
        batches = [batch for file in self.files for batch in file.batches]
        if len(batches) < _SAMPLE_BATCHES:
            return False
        sample = ColumnProfile()
        for batch in batches[:: len(batches) // _SAMPLE_BATCHES]:
            sample.add(Counter(batch.split(JOINT)[:_SAMPLE_CELLS]))
        return sample.counts[CellKind.TEXT] > max(0.9 * sample.counts.total(), _SAMPLE_CELLS)


@dataclass
class TablePart:
    """Holds the rows that one file or sheet adds to a table."""

    file: str
    sheet: str | None
    place: str
    keys: list[str]  # of all its columns
    columns: dict[str, FileColumn]  # those that were wanted, by key
    batch_sizes: list[int] = field(default_factory=list)


@dataclass
class SourceTable:
    """Holds the rows of one or more files, whose columns are matched by name."""

    columns: dict[str, SourceColumn] = field(default_factory=dict)  # by key; unwanted ones have no cells
    parts: list[TablePart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_label(self, name: str, labels: Sequence[str]) -> None:
        """Add a column that has one text for all rows of each part."""
        column = self.columns[name] = SourceColumn(name, is_label=True)
        for part, label in zip(self.parts, labels, strict=True):
            batches = {size: JOINT.join([label] * size) for size in set(part.batch_sizes)}
            part.columns[name] = FileColumn(
                part.place, ColumnProfile(), [batches[it] for it in part.batch_sizes]
            )
            column.files.append(part.columns[name])


@dataclass
class ColumnReader:
    """Reads tables for one call, and holds them to one limit of size together."""

    options: ReadOptions
    checkpoint: Callable[[], None]
    wanted: Callable[[str], bool] = lambda _name: True  # whether to keep a column's cells
    most_cells: int = MAX_HELD_CELLS
    _cells: int = 0
    _characters: int = 0

    def read(self, files: Sequence[TableFile]) -> SourceTable:
        """Read files as one table."""
        table = SourceTable()
        for file in files:
            if file.sheet != EVERY_SHEET:
                self._read_part(table, file, file.sheet)
                continue
            for sheet in self._read_part(table, file, None):
                self._read_part(table, file, sheet)
        return table

    def _read_part(self, table: SourceTable, file: TableFile, sheet: str | None) -> list[str]:
        """Add one sheet or text file to a table, and return the names of the other sheets."""
        self.checkpoint()
        options = self.options
        with open_table(
            file.path,
            file.name,
            sheet=sheet,
            header=options.header,
            include_hidden=options.include_hidden,
            encoding=options.encoding,
            raw="amounts",
            checkpoint=self.checkpoint,
        ) as opened:
            place = f"{file.name}#{opened.sheet}" if len(opened.sheets) > 1 else file.name
            names = distinct_names(opened.columns)
            part = TablePart(file.name, opened.sheet, place, list(map(column_key, names)), {})
            kept: dict[int, FileColumn] = {}
            for at, (name, key) in enumerate(zip(names, part.keys, strict=True)):
                column = table.columns.setdefault(key, SourceColumn(name))
                if self.wanted(name):
                    profile = ColumnProfile(options.conventions, stored=opened.stores_numbers)
                    kept[at] = part.columns[key] = FileColumn(place, profile, [], opened.separator == ",")
                    column.files.append(kept[at])
            records = RecordFilter(opened.columns)
            opened.column_taker = partial(self._take_columns, part, kept, records)
            first_row = 0
            for batch in opened.batches:
                rows = batch if options.include_totals else records.records(batch)
                if opened.merged_copies:
                    _mark_merged_copies(kept, opened.merged_copies, batch, rows, first_row)
                self._keep(part, kept, len(rows), {at: list(map(itemgetter(at), rows)) for at in kept})
                first_row += len(batch)
            notes = [*opened.notes, *(note + KEEPS_TOTALS for note in records.notes)]
            notes += [
                msg('several columns are named "{old}", so a later one is called "{new}"', old=old, new=new)
                for old, new in zip(opened.columns, names, strict=True)
                if old != new and self.wanted(old)
            ]
            others = [name for name in opened.sheets if name != opened.sheet]
            if others and not file.sheet:
                notes.append(
                    msg(
                        'its other sheets were not read ({others}); name one as "{name}#{sheet}"',
                        others=text.name_some(others),
                        name=file.name,
                        sheet=others[0],
                    )
                )
        table.notes += [msg("{subject}: {detail}", subject=place, detail=note) for note in notes]
        table.parts.append(part)
        return others

    def _take_columns(
        self, part: TablePart, kept: dict[int, FileColumn], records: RecordFilter, columns: list[list[str]]
    ) -> bool:
        if not (self.options.include_totals or records.passes(columns)):
            return False
        self._keep(part, kept, len(columns[0]), dict(enumerate(columns)))
        return True

    def _keep(
        self, part: TablePart, kept: dict[int, FileColumn], count: int, cells: dict[int, list[str]]
    ) -> None:
        self.checkpoint()
        if not count:
            return
        part.batch_sizes.append(count)
        for at, column in kept.items():
            joined = JOINT.join(cells[at])
            if joined.count(JOINT) >= count:
                joined = JOINT.join(cell.replace(JOINT, "") for cell in cells[at])
            column.batches.append(joined)
            column.filled.append(count if all(cells[at]) else count - cells[at].count(""))
            self._characters += len(joined)
        self._cells += count * max(len(kept), 1)
        if self._cells > self.most_cells or self._characters > MAX_HELD_CHARACTERS:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "the columns in use hold over {most_cells:,} cells or {limit:,} characters",
                    most_cells=self.most_cells,
                    limit=MAX_HELD_CHARACTERS,
                ),
                msg("use fewer columns or fewer files"),
            )


def _mark_merged_copies(
    kept: dict[int, FileColumn],
    copies: set[tuple[int, int]],
    batch: list[list[str]],
    records: list[list[str]],
    first_row: int,
) -> None:
    """Note which cells of the next batch only repeat a merged cell. `records` are some rows of `batch`."""
    number_of = {id(row): number for number, row in enumerate(batch, first_row)}
    for at, column in kept.items():
        if found := [index for index, row in enumerate(records) if (number_of[id(row)], at) in copies]:
            column.merged_copies[len(column.batches)] = found


def column_key(name: str) -> str:
    """Spell a column's name so that letter case and spacing do not count."""
    return " ".join(normalize("NFKC", name).casefold().split())


def loose_key(name: str) -> str:
    """Spell a name with only its letters and digits, so that unit_price fits Unit Price."""
    return re.sub(r"[\W_]+", "", column_key(name)) or column_key(name)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Number the names that repeat: Amount, Amount 2."""
    taken = set(map(column_key, names))
    seen: set[str] = set()
    distinct = []
    for name in names:
        new, number = name, 1
        while column_key(new) in (seen if number == 1 else taken):
            number += 1
            new = f"{name} {number}"
        seen.add(column_key(new))
        taken.add(column_key(new))
        distinct.append(new)
    return distinct


def ambiguity_error(cell: str, column: str = "", place: str = "") -> DeskhandError:
    """Build the error for a cell with two readings, which names the argument that settles it."""
    reading: CellReading = read_cell(cell)
    if reading.kind == CellKind.DATE:
        first, second = ToolArgument("day_first", True), ToolArgument("day_first", False)
    else:
        first, second = ToolArgument("decimal", "."), ToolArgument("decimal", ",")
    value = repr(cell)
    if column:
        value = msg('{cell!r} in the column "{column}" of {place}', cell=cell, column=column, place=place)
    elif place:
        value = msg("{cell!r} in {place}", cell=cell, place=place)
    return DeskhandError(
        Code.INVALID_ARGS,
        msg(
            "{value} is ambiguous: it may mean {plain} or {other}",
            value=value,
            plain=reading.plain,
            other=reading.other,
        ),
        msg(
            "pass {first} for {plain}, or {second} for {other}",
            first=first,
            plain=reading.plain,
            second=second,
            other=reading.other,
        ),
        {"value": cell, "argument": first.name},
    )
