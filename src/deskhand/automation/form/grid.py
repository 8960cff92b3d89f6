"""Puts a table's cells into a form's grid by row and column, and says what each of its cells then holds."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial

from deskhand.automation.driver import Driver
from deskhand.automation.field_entry import ReadBack, attributed_to
from deskhand.automation.fields import Field, option_key
from deskhand.automation.form.column_match import ValueSource
from deskhand.automation.form.grid_search import FoundGrid, GridCell, MissingGrid, find_grid, rows_of
from deskhand.automation.input_table import TableCell, parse_switch
from deskhand.desktop import scroll
from deskhand.desktop.element import Element, Window
from deskhand.desktop.fields import focus
from deskhand.desktop.fields.date_probe import PROBE_MONTH_AND_DAY
from deskhand.desktop.fields.dates import DateFormat, column_formats, possible_formats
from deskhand.desktop.fields.grid_cells import CellEditor, cell_text
from deskhand.desktop.fields.values import parse_number, same_value, split_amount
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

_DATE_TRIALS = ("YYYY-MM-DD", "MM/DD/YYYY", "DD/MM/YYYY", "DD.MM.YYYY")
_REDRAW_SECONDS = 5.0


class LineGrid:
    """Works one form's grid. Rows count from 0, and a column is a source's place among `sources`."""

    found: FoundGrid

    def __init__(self, driver: Driver, sources: Sequence[ValueSource]) -> None:
        self._driver, self._sources = driver, sources
        self._editor = CellEditor(driver.act)
        self._was_found = False
        self._checks: dict[tuple[int, int], tuple[Field, ReadBack]] = {}  # Of the fields that were entered.
        self._ticked: set[int] = set()  # The columns whose cells are check boxes.
        # For each column of dates, how its cells take a date and how they show it. None for plain text.
        self._dates: dict[int, tuple[DateFormat, DateFormat] | None] = {}

    def __len__(self) -> int:
        return len(self.found.rows)

    def find(self, window: Window, *, may_act: bool = True) -> Element:
        """Find the grid in a fresh read of its window, which is returned. Its tab is opened if need be."""
        root = self._read(window)
        tabs = [each for each in self.found.anchor.ancestors() if each.role == "tab"]
        if closed := [tab for tab in tabs if may_act and "selected" not in tab.states]:
            for tab in reversed(closed):
                self._driver.act.select(tab)
            root = self._read(window)
        return root

    def _read(self, window: Window) -> Element:
        """Read the window and its grid. A grid that was there before is waited for, as a page redraws it."""

        def read() -> Element:
            root = self._driver.read(window, hidden=True)
            self.found = find_grid(self._driver.desktop, root, self._sources)
            self._was_found = True
            return root

        def read_if_there() -> Element | None:
            with suppress(MissingGrid):
                return read()
            return None

        return (until(read_if_there, _REDRAW_SECONDS) if self._was_found else None) or read()

    def reread(self) -> int:
        """Read the rows again, and return their number. A page may have built its table anew."""
        found = self.found
        if found.columns and not is_browser(found.anchor.window):
            found.rows = rows_of(self._driver.desktop.read_under(found.anchor, hidden=True), found.columns)
        else:
            self.find(found.anchor.window)
        return len(self)

    def is_disabled(self) -> bool:
        """Return whether the program has disabled its table, as it does for a dialog that is yet to show."""
        table = self.found.anchor
        if not self.found.columns or table.is_seen or is_browser(table.window):  # A page replaces its table.
            return False
        self._driver.desktop.refresh([table])
        return "disabled" in table.states and "gone" not in table.states

    def forget(self) -> None:
        """Forget what was entered, since the rows are about to hold another record."""
        self._checks.clear()

    def enter(self, row: int, column: int, cell: TableCell) -> None:
        """Put a value into a cell. A value that the cell cannot take raises `RowRefused`."""
        target = self._cell(row, column)
        self._driver.note_field(self.found.anchor.window)
        if isinstance(target, Field):
            self._driver.permit_fields([target])
            check = self._driver.writer.write_alone(target, cell)
            self._checks[row, column] = target, check
            return
        with attributed_to(self.found.titles[column]):
            is_on = parse_switch(cell.text)
            if is_on is not None and self._editor.has_check_box(target):
                self._driver.permit("ui_check", target.window.app)
                self._editor.check(target, is_on)
                self._ticked.add(column)
                return
            formats = self._date_formats(target, column, cell)
            self._editor.write(
                target, formats[0].spellings(cell.day)[0] if formats and cell.day else cell.text
            )

    def differs(self, row: int, column: int, cell: TableCell) -> str | None:
        """Read a cell back. Returns None if it holds the value, and otherwise what it holds."""
        target = self._cell(row, column)
        is_right = partial(self._shows, column, cell)
        if isinstance(target, Field):
            field, check = self._checks.get((row, column), (target, lambda: False))
            is_same = field.elements[0].handle == target.elements[0].handle
            self._driver.desktop.refresh([*field.elements, *target.elements])
            return None if (check() if is_same else False) or _has(target, cell) else target.value
        if column in self._ticked:
            self._driver.desktop.refresh([target])
            is_on = "checked" in target.states
            return None if is_on == parse_switch(cell.text) else ("yes" if is_on else "no")
        shown = self._editor.read(target, is_right)
        return None if is_right(shown) else shown

    def treat_as_lookup(self, row: int, column: int) -> bool:
        """Note that a column drops a text that is only typed. Returns whether another try can do better."""
        target = self._cell(row, column)
        return isinstance(target, Element) and self._editor.treat_as_lookup(target)

    def text(self, row: int, column: int) -> str:
        """Return what a cell holds. A check box gives an empty text."""
        target = self._cell(row, column)
        if isinstance(target, Field):
            self._driver.desktop.refresh(target.elements)
            return "" if target.kind == "check" else target.value
        return "" if column in self._ticked else self._editor.read(target, lambda _text: True)

    def listed_text(self, row: int, column: int) -> str:
        """Return what the tree said of a cell when the rows were read, for a grid that cannot be edited."""
        target = self._cell(row, column)
        return target.value if isinstance(target, Field) else cell_text(target)

    def lists(self, row: int, column: int, cell: TableCell) -> bool:
        """Return whether a grid that only lists the lines shows a value, in its own format."""
        shown = self.listed_text(row, column)
        if cell.day and cell.day in TableCell.alone(shown).column.dates(shown):
            return True
        if (is_on := parse_switch(cell.text)) is not None and not shown:
            target = self._cell(row, column)
            return isinstance(target, Element) and is_on == ("checked" in target.states)
        if is_on is not None and is_on == parse_switch(shown):
            return True
        amount = split_amount(shown)
        bare = amount.sign + amount.digits if amount and parse_number(cell.text) is not None else shown
        return same_value(cell.text, bare) or option_key(cell.text) == option_key(shown)

    def is_typed(self, column: int) -> bool:
        """Return whether a column's values are typed, as far as that is known."""
        cells = [row[column] for row in self.found.rows[:1]]
        return column not in self._ticked and all(not isinstance(c, Field) or c.is_typed for c in cells)

    @property
    def has_fields(self) -> bool:
        """Return whether its cells are fields, rather than a table's own."""
        return any(isinstance(cell, Field) for row in self.found.rows for cell in row)

    def select(self, row: int) -> None:
        """Make a row the current one, for a button that works on that."""
        if isinstance(target := self._cell(row, 0), Element):
            self._editor.go_to(target)

    def end_open_edit(self) -> None:
        """End an edit that an earlier run left open. Swing edits nothing more once that row is removed."""
        typed = [at for at in range(len(self._sources)) if self.is_typed(at)]
        cells = [cell for at in typed if isinstance(cell := self._cell(0, at), Element)]
        # A cell that shows a text is no check box, which opening it would turn over.
        if filled := next(filter(cell_text, cells), None):
            self._editor.end_open_edit(filled)

    def press_at_end(self, key: str) -> None:
        """Press a key in the last cell of the last row. Only Tab is pressed where a field could react."""
        cells = self.found.rows[-1]
        fields = [each for each in cells if isinstance(each, Field)]
        self._driver.invalidate()
        if not fields:
            last = next(each for each in cells if isinstance(each, Element))
            shown = [each for each in last.parent.children if each.showing] if last.parent else []
            self._editor.press_in(shown[-1] if shown and key == "tab" else last, key)
            return
        order = list(fields[0].control.root.walk())
        usable = [each for each in fields if key == "tab" or each.kind == "text"] or fields
        box = max(usable, key=lambda each: order.index(each.control)).elements[0]
        if not box.showing:
            scroll.scroll_to(self._driver.act, box)
        if box.is_seen or is_browser(box.window) or not focus.can_focus(self._driver.act, box):
            self._driver.act.focus(box)
        self.press(key)

    def press(self, key: str) -> None:
        """Press a key wherever the focus is."""
        self._editor.press(self.found.anchor, key)

    def _cell(self, row: int, column: int) -> GridCell:
        if row >= len(self):
            raise DeskhandError(Code.FAILED, msg("the grid has lost a line"), msg("look at the window"))
        target = self.found.rows[row][column]
        if isinstance(target, Field):
            target.label = self.found.titles[column]
        return target

    def _shows(self, column: int, cell: TableCell, shown: str) -> bool:
        if (formats := self._dates.get(column)) and cell.day:
            return formats[1].read(shown) == cell.day or formats[0].read(shown) == cell.day
        is_option = self._editor.has_options(self.found.columns[column])
        return same_value(cell.text, shown) or (is_option and option_key(cell.text) == option_key(shown))

    def _date_formats(
        self, target: Element, column: int, cell: TableCell
    ) -> tuple[DateFormat, DateFormat] | None:
        """Try a date whose day cannot be a month, to learn how a column takes dates and shows them."""
        if column in self._dates or not cell.column.dates(cell.text):
            return self._dates.get(column)
        probe = date(date.today().year, *PROBE_MONTH_AND_DAY)
        earlier = self._editor.read(target, lambda _text: True)
        own = possible_formats(self._editor.editor_text(target) or "")
        known = [*own, *possible_formats(earlier), *map(DateFormat.parse, _DATE_TRIALS)]
        self._dates[column] = None
        for trial in known:
            with suppress_codes(Code.NOT_VERIFIED, Code.INVALID_ARGS):
                self._editor.write(target, typed := trial.spellings(probe)[0])
                shown = self._editor.read(target, lambda text: text != earlier)
                if shown == typed and len(known) == len(_DATE_TRIALS) and trial is known[0]:
                    return None  # It shows no sign of wanting a date, and gets the cell as it stands.
                if fitting := [each for each in column_formats([shown]) if each.read(shown) == probe]:
                    self._dates[column] = trial, fitting[0]
                    break
        if self._dates[column] and cell.column.unclear_date:
            raise DeskhandError(
                Code.CONFLICT,
                msg("{date!r} leaves the order of day and month unclear", date=cell.column.unclear_date),
                msg('say how the table writes its dates, as in date_format="DD/MM/YYYY"'),
            )
        return self._dates[column]


def _has(field: Field, cell: TableCell) -> bool:
    """Compare a field that has taken the place of the one that was entered, as on a page that redraws."""
    if field.kind == "check":
        return parse_switch(cell.text) == (field.value == "yes")
    if not field.is_typed:
        return option_key(cell.text) == option_key(field.value)
    return same_value(cell.text, field.value)
