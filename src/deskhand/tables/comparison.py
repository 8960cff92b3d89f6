"""Matches the rows of two tables by a key, and finds what is missing, extra or different."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from itertools import repeat
from typing import NamedTuple
from unicodedata import normalize

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.columns import SourceTable, TablePart, ambiguity_error, column_key, loose_key
from deskhand.tables.values import MAX_DIGITS, CellKind, CellReading

_CHECKPOINT_ROWS = 5000
_SPREADSHEET_DIGITS = Context(prec=MAX_DIGITS)


class ComparedRow(NamedTuple):
    """Holds a row's cells as typed, and the file whose conventions they follow."""

    cells: tuple[str, ...]
    part: TablePart


class ChangedRow(NamedTuple):
    """Holds a key's cells, and each column that differs with its two values."""

    key: list[str]
    changes: list[tuple[str, str, str]]


@dataclass
class TableComparison:
    """Holds the outcome of a comparison. Rows and keys are spelled as in their files."""

    key: list[str]
    left_columns: list[str]
    right_columns: list[str]
    only_left: list[str]  # columns, which are not compared
    only_right: list[str]
    same: int = 0
    missing: list[tuple[list[str], tuple[str, ...]]] = field(default_factory=list)  # each key with its row
    extra: list[tuple[list[str], tuple[str, ...]]] = field(default_factory=list)
    different: list[ChangedRow] = field(default_factory=list)
    duplicates: list[tuple[list[str], int, int]] = field(default_factory=list)  # with its rows on each side


class _ComparedTable:
    """Holds one of the two tables, and reads its cells."""

    def __init__(self, table: SourceTable, label: str) -> None:
        self.table = table
        self.label = label
        self.keys = list(table.columns)
        self.columns = list(table.columns.values())
        self.names = [column.name for column in self.columns]
        self.kinds = [column.kind for column in self.columns]  # which also examines each file's cells

    def find(self, name: str) -> int | None:
        """Return where a column is. Letter case does not count, nor do spaces and marks if only one fits."""
        if column_key(name) in self.table.columns:
            return self.keys.index(column_key(name))
        loose = [at for at, key in enumerate(self.keys) if loose_key(key) == loose_key(name)]
        return loose[0] if len(loose) == 1 else None

    def require(self, name: str) -> int:
        """Return where a key's column is."""
        if (at := self.find(name)) is None:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{name} has no column {column!r}", name=self.label, column=name),
                msg(
                    "its columns are: {columns}; query_table with AS and `output` can rename one",
                    columns=text.name_some(self.names, 100) or msg("none"),
                ),
            )
        return at

    def rows(self) -> Iterator[ComparedRow]:
        """Yield every row."""
        for part in self.table.parts:
            count = sum(part.batch_sizes)
            cells = (
                part.columns[it].each_cell() if it in part.columns else repeat("", count) for it in self.keys
            )
            yield from map(ComparedRow, zip(*cells, strict=True), repeat(part))

    def read(self, row: ComparedRow, at: int) -> CellReading:
        """Read one cell of a row."""
        cell = row.cells[at]
        return row.part.columns[self.keys[at]].profile.read(cell) if cell else CellReading(CellKind.TEXT, "")

    def conventions(self, at: int) -> set[tuple[bool | None, bool | None]]:
        """Return how the files read a column's numbers and dates that have two readings."""
        profiles = (file.profile for file in self.columns[at].files)
        return {(it.stored or it.choice(CellKind.NUMBER), it.choice(CellKind.DATE)) for it in profiles}


class _ColumnPair:
    """Compares the cells of a column that both tables have."""

    def __init__(self, left: _ComparedTable, left_at: int, right: _ComparedTable, right_at: int) -> None:
        self.left, self.left_at, self.right, self.right_at = left, left_at, right, right_at
        self.name = left.names[left_at]
        self._reads_alike = len(left.conventions(left_at) | right.conventions(right_at)) == 1

    def require_settled(self) -> None:
        """Refuse a key that is ambiguous on one side only, as its rows could then be matched wrongly."""
        errors = [self.left.columns[self.left_at].ambiguity(), self.right.columns[self.right_at].ambiguity()]
        if not all(errors) and (error := errors[0] or errors[1]):
            raise error

    def is_same(self, left: ComparedRow, right: ComparedRow) -> bool:
        """Tell whether two rows agree here. Raises if that hangs on how an ambiguous cell is read."""
        is_same_text = left.cells[self.left_at] == right.cells[self.right_at]
        if is_same_text and self._reads_alike:
            return True
        one, other = self.left.read(left, self.left_at), self.right.read(right, self.right_at)
        if len({one.unit, other.unit} - {"", "%"}) > 1:
            return False
        if not (one.other or other.other):
            return _meaning(one.kind, one.plain) == _meaning(other.kind, other.plain)
        if is_same_text:
            return True
        ours, theirs = (
            {_meaning(it.kind, plain) for plain in (it.plain, it.other) if plain} for it in (one, other)
        )
        if not ours & theirs:
            return False
        row, at = (left, self.left_at) if one.other else (right, self.right_at)
        raise ambiguity_error(row.cells[at], self.name, row.part.place)


def _meaning(kind: CellKind, plain: str) -> Hashable:
    """Return a value that is equal for all spellings of a cell."""
    if kind == CellKind.NUMBER:
        return _SPREADSHEET_DIGITS.plus(Decimal(plain)) if "." in plain else int(plain)
    spelled = " ".join(normalize("NFC", plain).split())
    return spelled.lower() if spelled.lower() in ("true", "false") else spelled


def compare(
    left_table: SourceTable,
    right_table: SourceTable,
    labels: tuple[str, str],
    key: Sequence[str],
    checkpoint: Callable[[], None],
) -> TableComparison:
    """Compare two tables in the columns that they share. `labels` name them in messages."""
    left, right = _ComparedTable(left_table, labels[0]), _ComparedTable(right_table, labels[1])
    keys = [_ColumnPair(left, left.require(name), right, right.require(name)) for name in key]
    for pair in keys:
        pair.require_settled()
    pairs = [
        _ColumnPair(left, at, right, other)
        for at, name in enumerate(left.names)
        if (other := right.find(name)) is not None and left.find(right.names[other]) == at
    ]
    result = TableComparison(
        key=[pair.name for pair in keys],
        left_columns=left.names,
        right_columns=right.names,
        only_left=[name for at, name in enumerate(left.names) if all(it.left_at != at for it in pairs)],
        only_right=[name for at, name in enumerate(right.names) if all(it.right_at != at for it in pairs)],
    )
    left_key, right_key = [pair.left_at for pair in keys], [pair.right_at for pair in keys]
    pairs = [pair for pair in pairs if pair.left_at not in left_key]
    ours, theirs = _by_key(left, left_key, checkpoint), _by_key(right, right_key, checkpoint)
    for meaning in ours | theirs:
        checkpoint()
        lefts, rights = ours.get(meaning, []), theirs.get(meaning, [])
        row, places = (lefts[0], left_key) if lefts else (rights[0], right_key)
        spelled = [row.cells[at] for at in places]
        if len(lefts) > 1 or len(rights) > 1:
            result.duplicates.append((spelled, len(lefts), len(rights)))
            count = len(lefts)
            lefts, rights = _without_equal_rows(lefts, rights, pairs)
            result.same += count - len(lefts)
        _compare_in_order(result, spelled, lefts, rights, pairs)
    return result


def _by_key(
    side: _ComparedTable, key: list[int], checkpoint: Callable[[], None]
) -> dict[Hashable, list[ComparedRow]]:
    rows: dict[Hashable, list[ComparedRow]] = {}
    for number, row in enumerate(side.rows()):
        if number % _CHECKPOINT_ROWS == 0:
            checkpoint()
        rows.setdefault(_meanings(side, row, key), []).append(row)
    return rows


def _meanings(side: _ComparedTable, row: ComparedRow, places: list[int]) -> Hashable:
    return tuple(_meaning(*side.read(row, at)[:2]) for at in places)


def _without_equal_rows(
    lefts: list[ComparedRow], rights: list[ComparedRow], pairs: list[_ColumnPair]
) -> tuple[list[ComparedRow], list[ComparedRow]]:
    """Of rows with one key, pair off those that are equal, so that their order does not count."""
    if not pairs:
        return lefts[len(rights) :], rights[len(lefts) :]
    left_places, right_places = [pair.left_at for pair in pairs], [pair.right_at for pair in pairs]
    waiting: dict[Hashable, list[int]] = defaultdict(list)
    for at, row in enumerate(rights):
        waiting[_meanings(pairs[0].right, row, right_places)].append(at)
    unpaired, paired = [], set()
    for row in lefts:
        alike = waiting[_meanings(pairs[0].left, row, left_places)]
        if alike and all(pair.is_same(row, rights[alike[-1]]) for pair in pairs):
            paired.add(alike.pop())
        else:
            unpaired.append(row)
    return unpaired, [row for at, row in enumerate(rights) if at not in paired]


def _compare_in_order(
    result: TableComparison,
    key: list[str],
    lefts: list[ComparedRow],
    rights: list[ComparedRow],
    pairs: list[_ColumnPair],
) -> None:
    for one, other in zip(lefts, rights, strict=False):
        differing = [pair for pair in pairs if not pair.is_same(one, other)]
        if differing:
            changes = [(it.name, one.cells[it.left_at], other.cells[it.right_at]) for it in differing]
            result.different.append(ChangedRow(key, changes))
        else:
            result.same += 1
    result.missing += [(key, row.cells) for row in lefts[len(rights) :]]
    result.extra += [(key, row.cells) for row in rights[len(lefts) :]]
