"""Reads a table's columns for a job: what a cell means, and by what the ledger knows a row again."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from functools import cached_property
from typing import TypeVar

from deskhand.automation.row_loop import TableRow
from deskhand.desktop.fields.dates import LONGEST_DATE, DateFormat, column_formats, day_and_time
from deskhand.desktop.fields.values import split_amount
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

Key = TypeVar("Key")

RESULT_COLUMNS = ("status", "reason")  # A job's sheet of results adds them to its table.

_ON = re.compile("1|true|yes|y|on|x|checked|✓|✔|ja|j|wahr|oui|vrai|si|sí|sim|是|真|はい", re.IGNORECASE)
_OFF = re.compile("|0|false|no|n|off|-|unchecked|nein|falsch|non|faux|não|否|假|いいえ", re.IGNORECASE)
_COULD_BE_A_DATE = re.compile(r"\d\D+\d")


def name_key(name: str) -> str:
    """Reduce a name to what counts in it: case, spaces, underscores, colons and like decoration do not."""
    return re.sub(r"[\s_:*.&>-]", "", unicodedata.normalize("NFKC", name).casefold())


def occurrences(keys: Iterable[Key]) -> Iterator[tuple[Key, int]]:
    """Pair each key with its count so far, from 1, which tells equal keys apart."""
    seen: Counter[Key] = Counter()
    for key in keys:
        seen[key] += 1
        yield key, seen[key]


def parse_switch(text: str) -> bool | None:
    """Read a cell as on or off. Returns None if it is neither."""
    word = unicodedata.normalize("NFKC", text).strip()
    if _ON.fullmatch(word):
        return True
    return False if _OFF.fullmatch(word) else None


def identity(text: str) -> str:
    """Spell a value so that it stays the same when a spreadsheet saves it again, as 2.50 becomes 2.5.

    The ledger stores digests of this: a change to it would enter every row again.
    """
    text = " ".join(unicodedata.normalize("NFC", text).split())
    amount = split_amount(text)
    if amount and amount.has_known_unit:
        return f"{amount.readings[0].normalize():f}"
    return text.casefold() if text.casefold() in ("true", "false") else text


@dataclass(eq=False)
class Column:
    """Holds one column. Its cells are read together, since 01/13/24 tells what 01/05/24 means."""

    name: str
    cells: Sequence[str]
    date_format: DateFormat | None = None  # The one that the caller gave.

    def dates(self, text: str) -> list[date]:
        """List the dates that a cell can mean. There are two if the order of day and month is unclear."""
        return self._dates.get(text, [])

    @property
    def has_dates(self) -> bool:
        """Return whether any of its cells reads as a date."""
        return bool(self._dates)

    @cached_property
    def unclear_date(self) -> str | None:
        """Return the first cell that can mean more than one date."""
        return next((text for text in self.cells if len(self.dates(text)) > 1), None)

    @cached_property
    def days(self) -> "Column":
        """Return this column with the times of day cut off its cells."""
        cells = [day_and_time(text)[0] for text in self.cells]
        return self if cells == list(self.cells) else Column(self.name, cells, self.date_format)

    def identities(self) -> list[str]:
        """Spell every cell as the ledger compares it."""
        spelled = {text: self._identity(text) for text in set(self.cells)}
        return [spelled[text] for text in self.cells]

    def _identity(self, text: str) -> str:
        """Spell a cell as the function `identity` does, and a date in ISO form."""
        dates = self.dates(text)
        return dates[0].isoformat() if len(dates) == 1 else identity(text)

    @cached_property
    def _dates(self) -> dict[str, list[date]]:
        found: dict[str, list[date]] = {}
        by_spelling: dict[str, list[str]] = defaultdict(list)
        for text in dict.fromkeys(self.cells):
            if self.date_format and (day := self.date_format.read(text)):
                found[text] = [day]
            elif len(text) <= LONGEST_DATE and _COULD_BE_A_DATE.search(text) and column_formats([text]):
                by_spelling[_spelling(text)].append(text)
        for texts in by_spelling.values():
            shared = column_formats(texts)
            for text in texts:
                days = (each.read(text) for each in shared or column_formats([text]))
                found[text] = sorted({day for day in days if day})
        return found


def _spelling(text: str) -> str:
    """Reduce a date to what others in its format share: the punctuation and the place of a long year."""
    return re.sub(r"\d+|[^\W\d]+", lambda part: "Y" if len(part[0]) == 4 else "N", text.strip())


@dataclass(frozen=True)
class TableCell:
    """Holds a value to enter, with the column that it comes from."""

    text: str
    column: Column

    @classmethod
    def alone(cls, text: str, name: str = "", date_format: DateFormat | None = None) -> "TableCell":
        """Make a cell of a value that stands in no table, such as a constant."""
        return cls(text, Column(name, [text], date_format))

    @property
    def day(self) -> date | None:
        """Return the date that the cell is, or None if it is no date or an unclear one."""
        dates = self.column.dates(self.text)
        return dates[0] if len(dates) == 1 else None

    @property
    def date_part(self) -> date | None:
        """Return the cell's date, also where a time of day follows it."""
        return self.day or TableCell(day_and_time(self.text)[0], self.column.days).day

    @property
    def time_of_day(self) -> time | None:
        """Return the time that follows the cell's date, if there is one."""
        return day_and_time(self.text)[1]


@dataclass(frozen=True)
class InputTable:
    """Holds a table that is to be entered, by column and by row."""

    columns: dict[str, Column]

    rows: list[TableRow]  # Those within the job's limit.
    date_format: DateFormat | None
    header: Sequence[str]  # This and `source` are the table as it was read.
    source: Sequence[Sequence[str]]
    past_limit: Sequence[TableRow] = ()
    left_out: Mapping[int, str] = field(default_factory=dict)  # What is wrong with rows that are no records.
    status_column: int | None = None  # Where it had `status` and `reason`, if it is a sheet of results.

    @classmethod
    def of(
        cls, header: Sequence[str], lines: Sequence[Sequence[str]], limit: int | None, date_format: str | None
    ) -> "InputTable":
        """Name a table's columns and number its rows. The second of two columns named Date is `Date (2)`."""
        names = [name if nth == 1 else f"{name} ({nth})" for name, nth in occurrences(header)]
        dates = DateFormat.parse(date_format) if date_format else None
        cells = [dict(zip(names, line, strict=True)) for line in lines]
        columns = {name: Column(name, [row[name] for row in cells], dates) for name in names}
        rows = [TableRow(number, row) for number, row in enumerate(cells[:limit], 1)]
        return cls(columns, rows, dates, header, lines)

    @property
    def all_rows(self) -> list[TableRow]:
        """Return the rows within the job's limit, and those past it."""
        return [*self.rows, *self.past_limit]

    def present(self, ignored: Sequence[str]) -> list[str]:
        """Return the columns to ignore, less those of a sheet of results, which are gone already."""
        if self.status_column is None:
            return list(ignored)
        gone = set(RESULT_COLUMNS) - set(map(name_key, self.columns))
        return [name for name in ignored if name_key(name) not in gone]

    def column_named(self, name: str) -> str:
        """Return the column that a caller means by a name, or raise an error that lists the columns."""
        for candidate in sorted(self.columns, key=lambda each: each != name):
            if name_key(candidate) == name_key(name):
                return candidate
        hint = msg("its columns are: {columns}", columns=joined(", ", self.columns))
        raise DeskhandError(Code.INVALID_ARGS, msg("the table has no column {column!r}", column=name), hint)
