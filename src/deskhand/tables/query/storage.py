"""Puts the columns that a query uses into SQLite, as numbers, dates in ISO form, or text."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from unicodedata import is_normalized, normalize

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.batches import JOINT
from deskhand.tables.columns import FileColumn, SourceColumn, TablePart, column_key
from deskhand.tables.query.functions import ALPHABETICAL, SqlValue, as_text
from deskhand.tables.query.syntax import Syntax
from deskhand.tables.query.usage import NEED_MEANING, QueryUsage, Use
from deskhand.tables.values import CellKind, read_cell

NO_COLUMN = " "  # the only column of a table of which none is in use
_REMEMBERED_CELLS = 20_000
_VALUES_IN_A_STATEMENT = 900


def quote(name: str) -> str:
    """Quote a name so that SQLite cannot take it for a string, as it does with double quotes."""
    return "`" + name.replace("`", "``") + "`"


@dataclass
class StoredColumn:
    """Says how one column is kept in the database."""

    source: SourceColumn
    uses: set[Use]
    is_key: bool = False  # its numbers are kept as text, so that they equal those of a column of codes
    is_literal: bool = False  # its numbers are kept as typed, so that 1.10 is not 1.1
    mask: Callable[[str], str] | None = None  # hides the keys in its cells
    has_masked = False
    as_typed: dict[SqlValue, str] = field(default_factory=dict)
    merged_count: int = 0

    @property
    def currencies(self) -> list[str]:
        """Return one cell for each currency in the column."""
        return [cell for unit, cell in self.source.units.items() if unit != "%"]

    @property
    def is_converted(self) -> bool:
        """Tell whether its cells are respelled as plain numbers or ISO dates."""
        source = self.source
        if source.kind not in (CellKind.NUMBER, CellKind.DATE) or source.ambiguity() or self.is_literal:
            return False
        if source.kind == CellKind.DATE:
            return True
        if self.uses == {Use.SHOWN}:  # Without such a sign of an amount, 123 456 789 may well be a code.
            return len(self.currencies) < 2 and any(
                it.profile.proofs or it.profile.units for it in source.files
            )
        return len(self.currencies) < 2

    @property
    def is_numeric(self) -> bool:
        """Tell whether SQLite holds it as numbers. A column that is only shown keeps every digit as text."""
        is_number = self.source.kind == CellKind.NUMBER and self.is_converted
        return is_number and not self.is_key and self.uses != {Use.SHOWN}

    @property
    def definition(self) -> str:
        """Return its part of CREATE TABLE."""
        if self.is_numeric:
            return f"{quote(self.source.name)} NUMERIC"
        is_compared = Use.COMPARED in self.uses and self.source.kind != CellKind.DATE
        return f"{quote(self.source.name)} TEXT" + (f" COLLATE {ALPHABETICAL}" if is_compared else "")

    def batches(self, part: TablePart, *, as_cents: bool = False) -> Iterator[list[str]]:
        """Yield one file's cells in the spelling that SQLite is given. A missing column is empty.

        `as_cents` drops the decimal points, for a column whose `places` are known.
        """
        if not (file := part.columns.get(column_key(self.source.name))):
            yield from ([""] * size for size in part.batch_sizes)
            return
        is_converted = self.is_converted
        # Keys and searched cells need more than respelling, and a date that is only shown stays as it is.
        is_shown_date = self.uses == {Use.SHOWN} and self.source.kind == CellKind.DATE
        is_quick = is_converted and not (self.is_key or Use.SPELLED in self.uses)
        convert = lru_cache(_REMEMBERED_CELLS)(partial(self._convert, file))
        for batch, joined in enumerate(file.batches):
            uniform = file.uniform.get(batch)
            if is_quick and uniform and uniform.kind == self.source.kind:
                plain = joined if is_shown_date else uniform.respell(joined)
                cells = (plain.replace(".", "") if as_cents else plain).split(JOINT)
            elif is_converted:
                cells = list(map(convert, file.cells(batch)))
            elif self.mask and self.mask(joined) != joined:
                cells, self.has_masked = list(map(self.mask, file.cells(batch))), True
            elif self.uses != {Use.SHOWN} and not is_normalized("NFC", joined):  # é as e and an accent
                cells = [normalize("NFC", cell) for cell in file.cells(batch)]
            else:
                cells = file.cells(batch)
            for copy in file.merged_copies.get(batch, ()) if Use.SUMMED in self.uses else ():
                self.merged_count += bool(cells[copy])
                cells[copy] = ""
            yield cells

    def _convert(self, file: FileColumn, cell: str) -> str:
        reading = file.profile.read(cell)
        if reading.kind != self.source.kind:
            return cell
        if self.uses == {Use.SHOWN} and (reading.unit == "%" or cell.startswith(reading.plain[:10])):
            return cell if reading.kind == CellKind.DATE or reading.unit == "%" else reading.plain
        plain = f"{Decimal(reading.plain).normalize():f}" if self.is_key else reading.plain
        if Use.SPELLED in self.uses:
            self.as_typed.setdefault(float(plain) if self.is_numeric else plain, cell)
        return plain

    def speller(self) -> Callable[[SqlValue], str]:
        """Return a function that spells its values in a result with the decimals that they all had: 9.50."""
        if not self.is_numeric:
            return as_text
        places = self.source.fewest_decimals()
        if "%" in self.source.units and len(self.source.units) == 1:
            return _as_percentage

        def spell(value: SqlValue) -> str:
            whole, _, fraction = as_text(value).partition(".")
            return f"{whole}.{fraction:0<{places}}" if isinstance(value, int | float) else as_text(value)

        return spell if places else as_text


def _as_percentage(value: SqlValue) -> str:
    return f"{Decimal(as_text(value)).scaleb(2):f}%" if isinstance(value, int | float) else as_text(value)


def plan_columns(usage: QueryUsage) -> dict[SourceColumn, StoredColumn]:
    """Decide how to keep each column. Raises if the query computes on one whose meaning is not certain."""
    stored = {column: StoredColumn(column, uses) for column, uses in usage.uses.items()}
    for column in stored.values():
        if column.uses & NEED_MEANING and (error := column.source.ambiguity()):
            raise error
        is_ordered = column.uses & {Use.SORTED, Use.COMPARED}
        if is_ordered and column.source.kind == CellKind.NUMBER and len(column.currencies) > 1:
            raise mixed_currencies_error(column)
        if {Use.SUMMED, Use.MULTIPLIED} <= column.uses and column.source.has_merged_cells:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg(
                    'a merged number in "{name}" counts once in its own sum, '
                    "but in each of its rows when it is multiplied by another column",
                    name=column.source.name,
                ),
                msg("work out the two sums in two queries"),
            )
    _require_settled_tests(usage)
    _plan_keys(usage, stored)
    return stored


def _require_settled_tests(usage: QueryUsage) -> None:
    """Refuse a test such as `x = 1234` if it hangs on how the column's cells are read."""
    for left, right in usage.equated:
        for one, other in ((left, right), (right, left)):
            for source in usage.columns(one) if other.kind in (Syntax.NUMBER, Syntax.STRING) else ():
                is_as_typed = other.kind == Syntax.STRING and read_cell(other.text).kind == CellKind.TEXT
                if (error := source.ambiguity()) and not is_as_typed and not source.place_of(other.text):
                    raise error


def _plan_keys(usage: QueryUsage, stored: dict[SourceColumn, StoredColumn]) -> None:
    """Find the columns of numbers that serve as names, and so are kept as text."""
    pairs = (pair for pair in usage.equated if not any(it.kind == Syntax.STRING for it in pair))
    equated = {source for pair in pairs for node in pair for source in usage.columns(node)}
    equated |= {source for group in usage.joined if len(group) > 1 for source in group}
    for source, column in stored.items():
        if column.uses - {Use.SHOWN} == {Use.MATCHED} and source not in equated:
            column.is_literal = source.kind == CellKind.NUMBER and source.has_versions
    for group in usage.joined:
        errors = [error for source in group if (error := source.ambiguity())]
        if errors and len(errors) < len(group):
            raise errors[0]
        if any(source.kind in (CellKind.CODE, CellKind.TEXT) and source.has_cells for source in group):
            for source in group:
                stored[source].is_key = source.kind == CellKind.NUMBER


def mixed_currencies_error(column: StoredColumn) -> DeskhandError:
    """Build the error for computing on amounts in several currencies."""
    name = column.source.name
    return DeskhandError(
        Code.INVALID_ARGS,
        msg(
            'the column "{name}" mixes currencies: {currencies}',
            name=name,
            currencies=text.name_some(list(map(repr, column.currencies))),
        ),
        msg(
            "take one currency at a time with WHERE \"{name}\" LIKE '%...%'; "
            'CAST("{name}" AS REAL) gives the number without its currency',
            name=name,
        ),
    )


@dataclass
class SingleRows:
    """Says that a table is stored row by row, with the columns that are in use."""

    columns: list[StoredColumn]

    @property
    def definitions(self) -> list[str]:
        """Return the columns for CREATE TABLE, which needs one even for COUNT(*)."""
        return [column.definition for column in self.columns] or [quote(NO_COLUMN)]

    def batches(self, part: TablePart) -> Iterator[Sequence[Sequence[SqlValue]]]:
        """Yield the rows of one file, as columns."""
        if not self.columns:
            return ([[""] * size] for size in part.batch_sizes)
        return zip(*(column.batches(part) for column in self.columns), strict=True)


def create_table(
    database: sqlite3.Connection,
    name: str,
    definitions: list[str],
    batches: Iterable[Sequence[Sequence[SqlValue]]],
    checkpoint: Callable[[], None],
) -> None:
    """Create a table, and fill it from batches of columns. An empty cell becomes NULL."""
    database.execute(f"CREATE TABLE {quote(name)} ({', '.join(definitions)})")
    for batch in batches:
        checkpoint()
        _insert(database, f"INSERT INTO {quote(name)} VALUES ", batch)


def _insert(database: sqlite3.Connection, insert: str, columns: Sequence[Sequence[SqlValue]]) -> None:
    """Insert many rows with each statement, which is several times as fast as one at a time."""
    width = len(columns)
    values = columns[0] if width == 1 else list(chain.from_iterable(zip(*columns, strict=True)))
    row = "(" + ",".join(["nullif(?,'')"] * width) + ")"
    step = max(1, min(100, _VALUES_IN_A_STATEMENT // width)) * width
    whole = len(values) - len(values) % step
    many = (values[at : at + step] for at in range(0, whole, step))
    database.executemany(insert + ",".join([row] * (step // width)), many)
    database.executemany(insert + row, (values[at : at + width] for at in range(whole, len(values), width)))
