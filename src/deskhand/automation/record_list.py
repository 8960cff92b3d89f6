"""Reads a program's list of its records, and finds a job's rows in it by count and by value."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import islice

from deskhand.automation.fields import option_key
from deskhand.automation.input_table import Column, TableCell, name_key
from deskhand.automation.response import is_rejection
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element
from deskhand.desktop.fields.values import same_value, split_amount
from deskhand.errors import Code, suppress_codes
from deskhand.i18n import msg

MOST_ROWS = 50_000  # A longer list is not read.

_FIRST_PAGE = 16  # A sheet does not say where it ends, and its empty rows cost as much as full ones.
_LARGEST_PAGE = 5000
_MOST_CANDIDATES = 50
_SHORTEST_PAGE = 3
_WORD = re.compile(r"[^\W_]+")

RowValues = Mapping[str, TableCell]  # The typed and chosen values of one row, by label.
Line = tuple[str, ...]  # A row of a list.


@dataclass(frozen=True)
class RecordList:
    """Holds what one of a program's lists shows."""

    headers: Line
    lines: list[Line]

    @classmethod
    def read(cls, desktop: Desktop, element: Element) -> "RecordList | None":
        """Read a whole list. Returns None if it is too long or too wide."""
        headers: Line = ()
        rows: list[list[str]] = []
        with suppress_codes(Code.LIMIT):
            while True:
                page = desktop.grid(element, len(rows), min(max(_FIRST_PAGE, len(rows)), _LARGEST_PAGE))
                if page.total > MOST_ROWS:
                    break
                headers = max(headers, tuple(page.columns), key=len)
                rows += page.rows
                if not page.rows or len(rows) >= page.total:
                    return cls(headers, [_trimmed(row) for row in rows if any(map(str.strip, row))])
        return None

    @property
    def name(self) -> str:
        """Return the name by which a later run knows the list."""
        return "list: " + "|".join(self.headers)


@dataclass
class Comparison:
    """Says how a list differs from the rows that it should have gained. Rows go by their numbers."""

    found: dict[int, Line] = field(default_factory=dict)
    wrong: dict[int, str] = field(default_factory=dict)  # What the list shows instead.
    missing: list[int] = field(default_factory=list)
    replaced: int = 0  # How many older records have gone.
    score: int = 0  # How many cells agree, by which the right list is told from others.
    has_scrolled: bool = False  # It has dropped old lines to make room, as a list of the latest does.
    has_form_columns: bool = False  # Its columns are the form's fields, so it is no summary or lookup list.


class _Lines:
    """Indexes a list's lines by their words, so that finding a record among them takes no scan."""

    def __init__(self, whole: RecordList, lines: Counter[Line]) -> None:
        self._older = [line for line in whole.lines if line not in lines]
        self.headers = [name_key(header) for header in whole.headers]
        self.counts = lines
        width = max(map(len, whole.lines), default=0)
        self._columns = [Column("", [_cell(line, at) for line in whole.lines]) for at in range(width)]
        self._by_word: dict[object, set[Line]] = defaultdict(set)
        for line in lines:
            keys = (key for at, text in enumerate(line) for key in _keys(text, self._columns[at].dates(text)))
            for key in set(keys):
                self._by_word[key].add(line)

    def candidates(self, record: RowValues, *, widely: bool = False) -> set[Line]:
        """Find the lines that have most of a record's words, or with `widely` any of its rarest."""
        keys = {key for cell in record.values() for key in _keys(cell.text, [cell.day] if cell.day else [])}
        postings = sorted((self._by_word[key] for key in keys if key in self._by_word), key=len)
        shared = postings[0] if postings else set()
        for posting in postings[1:]:
            shared = shared & posting or shared
        wider = (islice(posting, _MOST_CANDIDATES) for posting in postings[:3] if widely)
        return shared.union(*wider)

    def places(self, cell: TableCell, line: Line) -> list[int]:
        """Find the columns in which a line shows a cell."""
        return [at for at, text in enumerate(line) if _shows(cell, text, self._columns[at].dates(text))]

    def score(self, record: RowValues, line: Line) -> int:
        """Count the cells of a record that a line shows."""
        return sum(bool(self.places(cell, line)) for cell in record.values())

    def is_comparable(self, cell: TableCell, line: Line, at: int) -> bool:
        """Return whether a column spells this cell's kind of value in a way that can be read."""
        shown = _cell(line, at)
        if not shown.strip():
            # A column that is blank in the older lines too may show an icon, or text that cannot be read.
            return not self._older or any(_cell(each, at).strip() for each in (*self._older, *self.counts))
        if cell.day:
            return bool(self._columns[at].dates(shown))
        return any(map(str.isalnum, shown))


def compare(
    before: RecordList | None, after: RecordList, records: Mapping[int, RowValues], typed: Collection[str]
) -> Comparison:
    """Look for the records among the lines that a list has gained. `typed` has the labels of text fields."""
    gained = Counter(after.lines) - Counter(before.lines if before else ())
    lines = _Lines(after, gained)
    paired = _pair(lines, records)
    columns = _listed_columns(lines, records, paired, set(typed))
    result = Comparison(missing=[number for number in records if number not in paired])
    for number, line in paired.items():
        record = records[number]
        result.score += lines.score(record, line)
        if difference := _difference(
            lines, record, line, columns, has_choice=not record.keys() <= set(typed)
        ):
            result.wrong[number] = difference
        else:
            result.found[number] = line
    labels = {label for record in records.values() for label in record}
    named = sum(name_key(label) in lines.headers for label in labels)
    result.has_form_columns = named >= 2 or len(columns) * 2 > len(labels)
    if not result.has_form_columns:  # One of its lines may stand for several records.
        whole = _Lines(after, Counter(after.lines))
        lists_most = len(result.found) >= len(result.missing) and bool(
            before and len(after.lines) > len(before.lines)
        )
        result.missing = [
            n for n in result.missing if lists_most and not _is_summed_up(whole, records[n], columns)
        ]
    elif before:
        _count_lines(result, before, after, gained)
    return result


def _count_lines(result: Comparison, before: RecordList, after: RecordList, gained: Counter[Line]) -> None:
    """Notice records that went in twice, or that took the place of others."""
    growth, entered = len(after.lines) - len(before.lines), len(result.found) + len(result.wrong)
    wanted = Counter(result.found.values())
    for number, line in list(result.found.items()):
        if gained[line] > wanted[line]:
            result.wrong[number] = msg(
                "the program's list shows it {count} times", count=gained[result.found.pop(number)]
            )
    result.has_scrolled = _has_scrolled(before, after)
    if not _is_placeholder(before) and not result.has_scrolled:
        # Some programs list a new record, all but empty, before it is filled in.
        gone = Counter(before.lines) - Counter(after.lines)
        blanks = sum(sum(map(bool, line)) * 2 < len(after.headers) for line in gone)
        result.replaced = max(0, entered - growth - min(blanks, 1))


def _is_summed_up(lines: _Lines, record: RowValues, columns: Mapping[str, int]) -> bool:
    listed = {label: cell for label, cell in record.items() if label in columns}
    return not listed or any(lines.score(listed, line) for line in lines.candidates(listed))


def find_record(whole: RecordList, record: RowValues) -> Line | None:
    """Find a line that shows a record, as far as the list has columns for its values."""
    lines = _Lines(whole, Counter(whole.lines))
    needed = min(len(record), max(2, (len(record) + 1) // 2))
    best = max(
        lines.candidates(record, widely=True), key=lambda line: lines.score(record, line), default=None
    )
    if best is None:
        return None
    # A list with few columns, such as one of names alone, shows a record if all of its cells are from it.
    is_all_from_record = len(best) == len({at for cell in record.values() for at in lines.places(cell, best)})
    return best if lines.score(record, best) >= needed or is_all_from_record else None


def _pair(lines: _Lines, records: Mapping[int, RowValues]) -> dict[int, Line]:
    """Give each record the line that is most like it, the surest pairs first."""
    left = Counter(lines.counts)
    paired: dict[int, Line] = {}
    for widely in (False, True):
        offers = []
        scored: dict[tuple[str, ...], list[tuple[int, Line]]] = {}  # Equal records are scored once.
        for number in records.keys() - paired.keys():
            record = records[number]
            key = tuple(cell.text for cell in record.values())
            if key not in scored:
                candidates = (line for line in lines.candidates(record, widely=widely) if left[line])
                scored[key] = [(lines.score(record, line), line) for line in candidates]
            offers += [(-score, number, line) for score, line in scored[key] if score]
        for _, number, line in sorted(offers):
            if number not in paired and left[line]:
                paired[number] = line
                left[line] -= 1
    return paired


def _listed_columns(
    lines: _Lines, records: Mapping[int, RowValues], paired: Mapping[int, Line], typed: set[str]
) -> dict[str, int]:
    """Find the column of each label: the one with its name, else the one that shows most of its cells."""
    shown: dict[str, Counter[int]] = defaultdict(Counter)
    filled: Counter[str] = Counter()
    for number, line in paired.items():
        for label, cell in records[number].items():
            filled[label] += 1
            shown[label].update(lines.places(cell, line))
    columns = {}
    for label, count in filled.items():
        at, agreeing = next(iter(shown[label].most_common(1)), (0, 0))
        named = lines.headers.index(name_key(label)) if name_key(label) in lines.headers else None
        # An option may be listed under another name, such as FR for France.
        if named is not None and (label in typed or shown[label][named] * 2 > count):
            columns[label] = named
        elif agreeing * 4 > count * 3 and label in typed:
            columns[label] = at
    return columns


def _difference(
    lines: _Lines, record: RowValues, line: Line, columns: Mapping[str, int], *, has_choice: bool
) -> str:
    """Say how a line differs from its record. Returns nothing if it does not.

    With `has_choice`, the form has an option, such as Expense, that may give an amount its sign.
    """
    for label, at in columns.items():
        if not (cell := record.get(label)):
            continue
        places = lines.places(cell, line)
        is_named = lines.headers[at : at + 1] == [name_key(label)]
        # An amount may stand in either of two columns, such as Expense and Income.
        is_other = at not in places and (is_named or not places) and lines.is_comparable(cell, line, at)
        if is_other or (is_named and not has_choice and _is_negated(cell.text, _cell(line, at))):
            return msg(
                "the program's list shows {shown!r} for {label}, not {text!r}",
                shown=_cell(line, at),
                label=label,
                text=cell.text,
            )
    own = " ".join(cell.text for cell in record.values()).casefold()
    rest = " ".join(word for word in _WORD.findall(" ".join(line)) if word.casefold() not in own)
    return msg('the program\'s list says "{line}"', line=" ".join(line)) if is_rejection(rest) else ""


def _shows(cell: TableCell, shown: str, dates: Sequence[date]) -> bool:
    """Return whether a list's cell shows a value. Lists shorten, join and restyle what they show."""
    if cell.day and dates:
        return cell.day in dates
    return _shows_text(cell.text, shown)


@lru_cache(maxsize=4096)
def _shows_text(wanted: str, shown: str) -> bool:
    if same_value(wanted, shown) or (shown and wanted.partition("\n")[0].strip() == shown):
        return True
    wanted_amounts, shown_amounts = _amounts(wanted), _amounts(shown)
    if wanted_amounts and shown_amounts:
        # A list may sign an amount by its kind, but never drops the zeros of 007.
        return bool(wanted_amounts & shown_amounts) and not re.match(r"0\d", wanted)
    wanted, shown = option_key(wanted), option_key(shown)
    if shown.endswith(("…", "...")) and len(shown) > 3 and wanted.startswith(shown.rstrip("….")):
        return True
    words = _WORD.findall(wanted)
    return bool(words) and set(words) <= set(_WORD.findall(shown))


def _is_negated(wanted: str, shown: str) -> bool:
    one, other = split_amount(wanted), split_amount(shown)
    return bool(one and other and one.readings[0] and -one.readings[0] in other.readings)


def _amounts(text: str) -> set[Decimal]:
    amount = split_amount(text)
    return {abs(each) for each in amount.readings} if amount and amount.has_known_unit else set()


def _keys(text: str, dates: Iterable[date]) -> set[object]:
    """List what a cell is indexed by: its words, and the dates and amounts that it can be."""
    return {*_WORD.findall(option_key(text)), *dates, *_amounts(text), "".join(_WORD.findall(text))} - {""}


def _is_placeholder(before: RecordList) -> bool:
    """Return whether a list holds only the one line that says it is empty."""
    return len(before.lines) == 1 and sum(map(bool, before.lines[0])) == 1


def _has_scrolled(before: RecordList, after: RecordList) -> bool:
    """Return whether the list has moved its old lines on and dropped some, as one page of many does."""
    places = {line: at for at, line in enumerate(after.lines)}
    kept = [(at, places[line]) for at, line in enumerate(before.lines) if line in places]
    has_dropped = len(kept) < len(before.lines) and len(after.lines) >= _SHORTEST_PAGE
    return has_dropped and all(old != new for old, new in kept)


def _cell(line: Line, at: int) -> str:
    return line[at] if at < len(line) else ""


def _trimmed(row: list[str]) -> Line:
    """Drop a row's empty last cells, since a sheet's rows all grow as wide as its widest."""
    while row and not row[-1].strip():
        row = row[:-1]
    return tuple(row)
