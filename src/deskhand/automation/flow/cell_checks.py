"""Guards the cells that a flow writes to: against a record that is still there, and against changed text."""

import re
from collections.abc import Sequence

from deskhand.automation.driver import Driver
from deskhand.automation.row_loop import RowRefused
from deskhand.desktop.action_context import READ_BACK_SECONDS
from deskhand.desktop.element import FIELDS, Element, Window
from deskhand.desktop.fields.values import same_value, split_amount
from deskhand.desktop.selectors import Selector, is_in_reach, matching
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.totals import is_total_label

_STARTS_A_FORMULA = ("=", "+", "-", "@")
_INVITES_A_LINE = re.compile(r"(add|click|select|choose|enter|type)\b|[+*<(-]", re.IGNORECASE)


class CellChecks:
    """Remembers what one replay has put into cells."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._typed: tuple[Element, str] | None = None  # A sheet's cell whose editor is still open.
        self._first_step: object = None  # The first that sets a cell of a record's first line.
        self._blank: str | None = None  # What that cell showed before the first record.
        self._entered = ""
        self.was_cell_chosen = False  # A step has said where typing starts.

    def before_first_line(self, step: object, window: Window, target: str, value: str) -> None:
        """Raise if the grid still shows the record before, whose lines this one would be mixed with."""
        self._first_step = self._first_step or step
        if step is not self._first_step:
            return
        root = self._driver.desktop.read(window, hidden=True)
        shown = _text_at(root, target) or ""
        if self._blank is None:
            self._blank = shown
        elif shown and shown != self._blank and same_value(self._entered, shown):
            raise DeskhandError(
                Code.CONFLICT,
                msg("the grid's first line still reads {shown!r}, from the record before", shown=shown),
                msg("add a step that starts a new record, or one that empties the grid"),
            )
        self._entered = value

    def after_last_line(self, window: Window, targets: Sequence[str]) -> None:
        """Raise if the grid has lines past the record's own, as a stopped run leaves them.

        `targets` name one column's cell in the next rows. Those may all hold what a new row starts with.
        """
        root = self._driver.desktop.read(window, hidden=True)
        found = [text for target in targets if (text := _text_at(root, target)) is not None]
        texts = [text for text in found if not (is_total_label(text) or _INVITES_A_LINE.match(text))]
        if any(texts) and set(texts) != {self._blank}:
            raise DeskhandError(
                Code.CONFLICT,
                msg("the grid has a line that is not this record's: {line!r}", line=max(texts, key=len)[:80]),
                msg("remove the lines that an earlier record left, or add a step that starts a new record"),
            )

    def before_typing(self, window: Window, text: str, is_own_formula: bool) -> bool:
        """Note the sheet's cell that a value is about to be typed into. Returns whether anything shows it.

        The value must not start a formula, nor replace a cell that no step has chosen.
        """
        focused = [each for each in self._driver.desktop.read(window).walk() if "focused" in each.states]
        cell = next((each for each in focused if each.role == "cell" and each.value is not None), None)
        if cell is None:
            return any(each.role in FIELDS for each in focused)
        if text.lstrip().startswith(_STARTS_A_FORMULA) and not (is_own_formula or split_amount(text)):
            raise RowRefused(
                Code.INVALID_ARGS, msg("the sheet would take {text!r} for a formula", text=text[:80])
            )
        if cell.value and not (self.was_cell_chosen or self._typed):
            message = msg("the cursor is on {cell}, which holds {value!r}", cell=cell, value=cell.value[:80])
            hint = msg("put the cursor on an empty cell, or begin with a step that clicks the cell")
            raise DeskhandError(Code.CONFLICT, message, hint)
        self._typed = None if is_own_formula or self._typed else (cell, text)
        return True

    def after_leaving(self) -> None:
        """Read back the cell that was typed into, now that a key or a click has ended its edit."""
        if not self._typed:
            return
        (cell, text), self._typed = self._typed, None

        def holds() -> bool:
            self._driver.desktop.refresh([cell])
            return "gone" in cell.states or same_value(text, cell.value or "")

        if not until(holds, READ_BACK_SECONDS):
            message = msg("{cell} reads {value!r}, not {text!r}", cell=cell, value=cell.value, text=text)
            raise DeskhandError(
                Code.NOT_VERIFIED, message, msg("the program completed or changed it; mend that cell")
            )


def _text_at(root: Element, target: str) -> str | None:
    """Return the text of the cell that a selector names, or None if there is none."""
    cells = (each for each in matching(root, *Selector.parse(target)) if is_in_reach(each))
    return next((each.name if each.value is None else each.value for each in cells), None)
