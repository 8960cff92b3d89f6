"""Finds the program's list of records, and in it the row with a key, also after the list has been sorted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from deskhand.automation.driver import Driver
from deskhand.automation.form.column_match import ValueSource
from deskhand.automation.input_table import TableCell
from deskhand.automation.record_keys import KeyColumns, KeyIndex, ListLine
from deskhand.automation.row_loop import RowRefused, TableRow
from deskhand.desktop.element import COLLECTIONS, Element, Window
from deskhand.desktop.lists.view import ListRows, LiveList
from deskhand.desktop.lists.whole_list import PagedList
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

_SAMPLE_ROWS = 2000  # These are searched for the keys, in a list that has no title for them.
_FEW_ROWS = 300  # A list that holds no more is read whole if a record has moved.


@dataclass(frozen=True)
class ListedRecord:
    """Holds a record's place in the list as it shows now, and its line there."""

    number: int
    line: ListLine


class RecordSearch:
    """Reads the list once to know which keys it has, and then follows each record to where it is."""

    index: KeyIndex  # The whole list, as it was first read.
    columns: KeyColumns

    def __init__(self, driver: Driver, keys: Sequence[ValueSource], seconds: float, notes: list[str]) -> None:
        self._driver, self._keys, self._seconds, self._notes = driver, keys, seconds, notes
        self._names = [(key.column.name, key.label) for key in keys]
        self._doubt = ""  # Why `index` may lack records.
        self._moves = 0  # Each edit may have moved every other row by one.

    def choose_list(self, windows: Sequence[Window], rows: Sequence[TableRow]) -> None:
        """Find the list that has the key's columns. The first of the windows is preferred."""
        desktop, keys = self._driver.desktop, [self._key(row) for row in rows]
        offers = []
        titles: list[str] = []
        for window in (each for each in windows if each.handle and each.responding):
            for table in _lists_in(desktop.read(window, hidden=is_browser(window))):
                head = desktop.grid(table, 0, 1)
                titles += head.columns
                index = KeyIndex(head.columns, [])
                if any(index.titled(names) is None for names in self._names):
                    index = KeyIndex(head.columns, desktop.grid(table, 0, _SAMPLE_ROWS).rows)
                if not head.columns and head.rows and is_browser(window):  # Its titles may be plain cells.
                    index = KeyIndex(head.rows[0], index.lines)
                if columns := index.locate(self._names, keys):
                    offers.append(((window.id == windows[0].id, columns.titled), table))
        best = [table for rank, table in offers if rank == max(rank for rank, _ in offers)]
        if len(best) > 1:
            found = {table: self._count_found(table, rows) for table in best}
            best = [table for table in best if found[table] == max(found.values())]
        if len(best) != 1:
            raise self._no_list(windows[0], titles, is_ambiguous=bool(best))
        permit = partial(self._driver.permit, app=best[0].window.app)
        self.view = LiveList(self._driver.act, best[0], permit)

    def read(self, rows: Sequence[TableRow], *, may_act: bool = True) -> None:
        """Read the whole list, or without `may_act` the rows that it has without scrolling or paging."""
        self._read(rows, may_act=may_act)
        end = self.view.end
        keys = (key for key in map(self._key, rows) if any(cell.text.strip() for cell in key))
        if end.is_assumed and not all(self.index.matches(self.columns, key) for key in keys):
            end.is_patient = True  # A record is said to be missing only after a long wait for more rows.
            self._read(rows, may_act=may_act)
        self._doubt = end.doubt

    def _read(self, rows: Sequence[TableRow], *, may_act: bool) -> None:
        whole = PagedList(self.view).read() if may_act else self.view.read()
        if not whole.columns and whole.rows and is_browser(self.view.table.window):
            whole = ListRows(whole.rows[0], whole.rows)
        self._notes += [note for note in self.view.notes if note not in self._notes]
        self.index = KeyIndex(*whole)
        if not (columns := self.index.locate(self._names, [self._key(row) for row in rows])):
            raise self._no_list(self.view.table.window, whole.columns, is_ambiguous=False)
        self.columns = columns

    def name(self, row: TableRow) -> str:
        """Say what a row's key is."""
        keys = (
            msg("{column} {text!r}", column=key.column.name, text=key.cell(row).text) for key in self._keys
        )
        return joined(msg(" and "), keys)

    def only_match(self, row: TableRow) -> int:
        """Return the number of the row's line in `index`. Refuses a row with no match, or with several."""
        if not any(cell.text.strip() for cell in self._key(row)):
            names = joined(msg(" or "), (key.column.name for key in self._keys))
            raise RowRefused(Code.INVALID_ARGS, msg("it has no {names}, so it names no record", names=names))
        found = self.index.matches(self.columns, self._key(row))
        if not found and self._doubt:
            message = msg(
                "{key} is not among the records that were read, but the list may have more: {why}",
                key=self.name(row),
                why=self._doubt,
            )
            hint = msg("filter or search the list so that it shows this record")
            raise RowRefused(Code.NOT_VERIFIED, message, hint)
        if not found:
            hint = msg("if the list is filtered, have it show all records")
            raise RowRefused(
                Code.NOT_FOUND, msg("no record in the program's list has {key}", key=self.name(row)), hint
            )
        if found[1:]:
            message = msg(
                "{count} records in the program's list have {key}", count=len(found), key=self.name(row)
            )
            raise RowRefused(
                Code.AMBIGUOUS_TARGET, message, msg("add a column to `key` that tells them apart")
            )
        return found[0]

    def note_edit(self) -> None:
        """Note that a record has been changed, and may have moved."""
        self._moves += 1

    def await_list(self) -> None:
        """Wait until the list shows again, as it does once a form has closed."""
        view = self.view

        def shows() -> bool:
            return view.find_again() and (view.table.showing or is_browser(view.table.window))

        if not until(shows, self._seconds):
            hint = msg("name the button or link that leads back to it in `after`")
            raise DeskhandError(Code.NOT_FOUND, msg("the program's list of records no longer shows"), hint)

    def find(self, row: TableRow) -> ListedRecord:
        """Find a row's record in the list as it is now, scrolling and turning pages if need be."""
        self.only_match(row)
        self.await_list()
        view, found = self.view, self.nearby(row)
        if not found:
            view.has_arrived = lambda: bool(self._among(view.read().rows, 0, row))
            try:
                pages = (self._among(view.read().rows, 0, row) for _ in PagedList(view).pages())
                found = next(filter(None, pages), [])
            finally:
                view.has_arrived = lambda: False
        if len(found) != 1:
            key = self.name(row)
            if found:
                message = msg(
                    "the program's list now has {count} records with {key}", count=len(found), key=key
                )
            else:
                message = msg("the program's list now has no record with {key}", key=key)
            raise RowRefused(Code.NOT_FOUND, message)
        return found[0]

    def nearby(self, row: TableRow) -> list[ListedRecord]:
        """Look for a row's record about where it first was, without scrolling."""
        desktop, table = self._driver.desktop, self.view.table
        start = max(0, self.only_match(row) - self._moves - 1)
        if near := desktop.backend.grid(table, start, 2 * self._moves + 3):
            found = self._among(near.rows, start, row)
            if found or near.total > _FEW_ROWS:
                return found
        return self._among(self.view.read().rows, 0, row)

    def _among(self, lines: Sequence[ListLine], start: int, row: TableRow) -> list[ListedRecord]:
        """Find the lines that spell the key as the record's line did in the whole list."""
        known = self.only_match(row)
        places = [at for part in self.columns.places for at in part]
        now = KeyIndex(self.index.titles, lines)
        if len(self.index.titles) < 2 and all(len(line) < 2 for line in lines):
            numbers = now.matches(self.columns, self._key(row))  # The rest of its item may have changed.
        else:
            wanted = [self.index.text(known, at) for at in places]
            numbers = [n for n in range(len(lines)) if [now.text(n, at) for at in places] == wanted]
        return [ListedRecord(start + number, lines[number]) for number in numbers]

    def _key(self, row: TableRow) -> list[TableCell]:
        return [key.cell(row) for key in self._keys]

    def _count_found(self, table: Element, rows: Sequence[TableRow]) -> int:
        grid = self._driver.desktop.grid(table, 0, _SAMPLE_ROWS)
        index, keys = KeyIndex(grid.columns, grid.rows), [self._key(row) for row in rows]
        columns = index.locate(self._names, keys)
        return sum(bool(index.matches(columns, key)) for key in keys) if columns else 0

    def _no_list(self, window: Window, titles: Sequence[str], *, is_ambiguous: bool) -> DeskhandError:
        names = joined(msg(" and "), (repr(key.column.name) for key in self._keys))
        if is_ambiguous:
            hint = msg("close or hide all but the list of the records to change")
            return DeskhandError(
                Code.AMBIGUOUS_TARGET, msg("several lists have a column for {names}", names=names), hint
            )
        listed = joined(", ", dict.fromkeys(filter(None, titles))) or msg("none")
        return DeskhandError(
            Code.NOT_FOUND,
            msg(
                "{window} shows no list with a column for {names}. Its lists' columns: {columns}",
                window=window,
                names=names,
                columns=listed,
            ),
            msg('have the program show its records; fields={{"column": "Title"}} names a key in that list'),
        )


def _lists_in(root: Element) -> list[Element]:
    """List the tables and lists that show, apart from those that lay out others, and a browser's own."""
    found = [each for each in root.walk() if each.role in COLLECTIONS and not each.inside("combobox", "menu")]
    if is_browser(root.window):
        found = [each for each in found if (page := each.inside("document")) and page.showing]
    tables = [each for each in found if each.role == "table"]
    return [each for each in found if not any(each in other.ancestors() for other in tables)]
