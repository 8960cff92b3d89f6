"""Puts cells into fields of every kind, and checks what the fields then show."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import time

from deskhand.automation.fields import Field, option_key
from deskhand.automation.input_table import TableCell, parse_switch
from deskhand.automation.row_loop import RowRefused
from deskhand.desktop import scroll
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.fields import date_entry
from deskhand.desktop.fields.batch import set_values, suits_a_batch
from deskhand.desktop.fields.dates import DateFormat, FieldFormat
from deskhand.desktop.fields.formats import check_amount, spelled_like
from deskhand.desktop.fields.values import could_be_thousands, is_blank, same_value
from deskhand.desktop.vision.actions import takes_real_input
from deskhand.errors import Code, DeskhandError
from deskhand.gate.redaction import SECRET
from deskhand.i18n import joined, msg

_PLAIN = re.compile(r"-?[0-9]{1,12}(\.[0-9]+)?")
_MOST_OPTIONS_NAMED = 30
_FAULTS_OF_A_ROW = (Code.NOT_VERIFIED, Code.INVALID_ARGS, Code.NOT_FOUND)

ReadBack = Callable[[], bool]  # Whether a field, as last read, shows what it was given.


class HiddenField(DeskhandError):
    """Reports that a field which a cell is meant for stays out of sight."""

    def __init__(self, field: Field) -> None:
        super().__init__(
            Code.NOT_FOUND,
            msg("the field {label} is not showing", label=field.label),
            "",
            {"field": field.label},
        )
        self.field = field


class CellWriter:
    """Enters cells, and remembers what it learns of each field for the rows that follow."""

    def __init__(self, act: Actions, remedy: str) -> None:
        self._act = act
        self._remedy = remedy  # What the caller can do about a cell that its field does not offer.
        self._formats: dict[tuple[str, ...], FieldFormat] = {}
        self._first_shown: dict[tuple[str, ...], str] = {}  # A zero there tells the decimal mark.
        self._options: dict[tuple[str, ...], list[str]] = {}
        self._unbatched: set[tuple[str, ...]] = set()  # A batch has failed to set them.
        self._entered: set[Element] = set()
        self._focused_by_sight: Element | None = None  # The text box that was typed into last.
        self.date_patterns: dict[str, str] = {}  # What the fields have reported, by label.
        # Those that an earlier run found, before it typed over the dates that told them.
        self.recalled_patterns: Mapping[str, str] = {}

    def learn_dates(self, cells: Mapping[Field, TableCell], *, may_probe: bool = True) -> None:
        """Find the format of each field that gets dates. Raises if day and month could be swapped."""
        for field, cell in cells.items():
            column = cell.column.days
            if not field.is_typed or _key(field) in self._formats or not column.has_dates:
                continue
            with self._tabs_opened([field] if may_probe else []):
                can_probe = may_probe and not field.has("disabled") and field.is_showing
                known = self._ask_format(field, may_probe=can_probe)
            if known.is_date and not known.format and column.date_format and may_probe:
                known = replace(known, format=column.date_format)
            if known.is_date and column.unclear_date:
                raise DeskhandError(
                    Code.INVALID_ARGS,
                    msg(
                        "{column}: {date!r} leaves the order of day and month unclear",
                        column=column.name,
                        date=column.unclear_date,
                    ),
                    msg('say how the table writes its dates, as in date_format="DD/MM/YYYY"'),
                )
            if known.is_date and not known.format and field.kind != "date" and may_probe:
                raise DeskhandError(
                    Code.INVALID_ARGS,
                    msg(
                        "the field {label} takes a date, but leaves the order of day and month unclear",
                        label=field.label,
                    ),
                    msg('say how it writes its dates, as in date_format="DD/MM/YYYY"'),
                )
            self._formats[_key(field)] = known

    def _ask_format(self, field: Field, *, may_probe: bool) -> FieldFormat:
        if pattern := self.recalled_patterns.get(field.label):
            known = FieldFormat(is_date=True, format=DateFormat(pattern))
        else:
            known = date_entry.field_format(self._act, field.control, may_probe=may_probe)
        if known.format and not known.has_time:
            self.date_patterns[field.label] = known.format.pattern
        return known

    def preview(self, field: Field, cell: TableCell) -> tuple[str, str]:
        """Return what a field would get for a cell, and its format in words. Call `learn_dates` first."""
        known, day = self._date_format(field, cell), cell.date_part
        if field.has("password"):
            return SECRET, ""
        if known and known.format:
            return known.format.spellings(day)[0] if day else "", msg(
                "a date, as {pattern}", pattern=known.format.pattern
            )
        if known:
            return str(day or ""), msg("a date, in the order that a trial will show")
        if field.kind == "check":
            return {True: "yes", False: "no", None: cell.text}[parse_switch(cell.text)], msg("yes or no")
        if field.kind != "text":
            return cell.text, msg("a number") if field.is_typed else msg("one of its options")
        if (example := spelled_like("1234.5", field.value)) != "1234.5":
            return self._wanted(field, cell.text), msg("an amount, as {example}", example=example)
        how = msg("as written, unless a trial shows that it takes a date") if cell.column.has_dates else ""
        return self._wanted(field, cell.text), how

    def avoid_batches(self, fields: Iterable[Field]) -> bool:
        """Have these fields entered anew, and always one by one. Returns whether any was batched."""
        batched = [field for field in fields if field.kind == "text" and _key(field) not in self._unbatched]
        self._unbatched.update(map(_key, batched))
        self._entered.difference_update(field.elements[0] for field in batched)
        return bool(batched)

    def write(self, cells: Mapping[Field, TableCell], *, one_by_one: bool = False) -> dict[Field, ReadBack]:
        """Enter the cells in order. Runs of plain fields go in one batch, unless `one_by_one` is set."""
        checks: dict[Field, ReadBack] = {}
        batch: list[tuple[Element, str | float]] = []

        def send_batch() -> None:
            if batch:
                with attributed_to(next(each.label for each in cells if each.elements[0] is batch[-1][0])):
                    set_values(self._act, batch)
                self._entered.update(element for element, _ in batch)
                batch.clear()

        with self._act.editing(), self._tabs_opened([]) as open_tabs:
            for field, cell in cells.items():
                if not field.is_showing:
                    send_batch()
                    open_tabs(field)
                    self._act.desktop.refresh([element for each in cells for element in each.elements])
                value = None if one_by_one else self._plain_value(field, cell)
                if value is not None and suits_a_batch(self._act, field.elements[0], value):
                    checks[field] = self._check_of(field, cell, value)
                    if not self._holds_already(field, value):
                        batch.append((field.elements[0], value))
                    continue
                send_batch()
                self._write_one(field, cell)
                if one_by_one:
                    self._unbatched.add(_key(field))
                checks[field] = _keeps_showing(field)
            send_batch()
            self._leave_seen_field()
        return checks

    def write_alone(self, field: Field, cell: TableCell) -> ReadBack:
        """Enter one cell into a field that no cache keeps up to date, such as one in a grid."""
        self._act.desktop.refresh(field.elements)
        self.learn_dates({field: cell})
        self._write_one(field, cell)
        self._leave_seen_field()
        return _keeps_showing(field)

    def _leave_seen_field(self) -> None:
        """Tab out of a field that was typed by sight, so that a completion shows before the read-back."""
        box, self._focused_by_sight = self._focused_by_sight, None
        if box:
            with self._act.real_input(box.window, takes_real_input(box.window)) as session:
                session.press("Tab")

    @contextmanager
    def _tabs_opened(self, fields: list[Field]) -> Iterator[Callable[[Field], None]]:
        """Open the tabs that fields are on, and go back afterwards, since tabs may share labels."""
        earlier: dict[Element | None, Element] = {}  # By tab list.

        def open_tabs(field: Field) -> None:
            for tab in field.tabs:
                siblings = [each for each in tab.parent.children if each.role == "tab"] if tab.parent else []
                self._act.desktop.refresh(siblings)
                for current in (each for each in siblings if "selected" in each.states and each is not tab):
                    earlier.setdefault(tab.parent, current)
                self._act.select(tab)
            if field.tabs:
                self._act.wait_for(field.elements[0], lambda: field.is_showing)

        try:
            for field in (each for each in fields if not each.is_showing):
                open_tabs(field)
            yield open_tabs
        finally:
            for tab in reversed(earlier.values()):
                with suppress(DeskhandError):  # A dialog may be in the way, which the caller will see.
                    self._act.select(tab)

    def _date_format(self, field: Field, cell: TableCell) -> FieldFormat | None:
        known = self._formats.get(_key(field))
        if known and not known.has_time and cell.time_of_day not in (None, time()):
            return None  # It goes in whole, so that the field cannot drop the time unnoticed.
        return known if known and known.is_date and (cell.date_part or not cell.text.strip()) else None

    def _plain_value(self, field: Field, cell: TableCell) -> str | float | None:
        """Return what to set a field to, if that is plain enough to go in a batch."""
        is_special = field.elements[0].states & {"disabled", "password", "seen", "hidden"}
        if is_special or _key(field) in self._unbatched:
            return None
        if known := self._date_format(field, cell):
            return (
                date_entry.text_for(cell.date_part, known)
                if cell.date_part and field.kind == "text"
                else None
            )
        if field.kind == "text":
            return self._wanted(field, cell.text)
        is_plain = field.kind == "number" and _PLAIN.fullmatch(cell.text) and _PLAIN.fullmatch(field.value)
        return float(cell.text) if is_plain and not could_be_thousands(cell.text, field.value) else None

    def _holds_already(self, field: Field, value: str | float) -> bool:
        """Return whether a field needs no writing. Text from before this job may not be committed."""
        if isinstance(value, float):
            return _shows_number(field, value)
        return field.value == value and (not value or field.elements[0] in self._entered)

    def _check_of(self, field: Field, cell: TableCell, value: str | float) -> ReadBack:
        if isinstance(value, float):
            return lambda: _shows_number(field, value)
        if known := self._date_format(field, cell):
            return lambda: date_entry.shown_date(field.elements[0], known) == cell.date_part
        earlier = field.value
        # Unchanged text that is only like the cell may be what the last row left, as 1.10 is like 1.1.
        return lambda: field.value == value or (field.value != earlier and same_value(cell.text, field.value))

    def _write_one(self, field: Field, cell: TableCell) -> None:
        """Make one field hold its cell."""
        is_empty = not cell.text.strip()
        if not field.is_showing and not self._reveal(field):
            if is_empty:
                return
            raise HiddenField(field)
        with attributed_to(field.label):
            if field.has("disabled"):  # An earlier field may have enabled it since it was read.
                self._act.desktop.refresh(field.elements)
            if field.has("disabled") and is_empty:
                return
            if self._set(field, cell) != "verified" and not field.has("password"):
                raise DeskhandError(Code.TIMEOUT, msg("the program did not say whether it took the value"))
            self._entered.add(field.elements[0])
            is_seen_line = field.has("seen") and field.kind == "text" and not field.has("multiline")
            self._focused_by_sight = field.elements[0] if is_seen_line and not is_empty else None

    def _reveal(self, field: Field) -> bool:
        self._act.desktop.refresh(field.elements)
        if not field.is_showing:
            with suppress(DeskhandError):
                scroll.scroll_to(self._act, field.elements[0])
        return field.is_showing

    def _set(self, field: Field, cell: TableCell) -> Delivery:
        if known := self._date_format(field, cell):
            at = cell.time_of_day if known.has_time else None
            return date_entry.set_date(self._act, field.control, cell.date_part, known, at)
        wanted = self._wanted(field, cell.text)
        check_amount(field.control, wanted, self._first_shown.get(_key(field), ""))
        # OCR may take what an earlier row left in the field for this row's text.
        is_sure = not field.has("password") and not (field.is_typed and wanted and field.has("seen"))
        was_entered = not field.is_typed or field.elements[0] in self._entered
        if is_sure and ((wanted == field.value and was_entered) or (not wanted and _is_empty(field))):
            return "verified"
        if field.kind == "check":
            return self._act.check(field.elements[0], wanted == "yes")
        if field.kind == "choice":
            return self._act.select(field.elements[0], wanted)
        if field.kind == "radio":
            return self._set_radio(field, wanted)
        return self._act.set_value(field.control, wanted, leave=True)

    def _set_radio(self, field: Field, wanted: str) -> Delivery:
        if not wanted:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the cell is empty, and radio buttons cannot be cleared")
            )
        delivery = self._act.check(next(radio for radio in field.elements if radio.name == wanted))
        self._act.desktop.refresh(field.elements)
        for other in field.elements:
            if other.role == "checkbox" and other.name != wanted and "checked" in other.states:
                self._act.check(other, False)
        return delivery

    def _wanted(self, field: Field, text: str) -> str:
        """Turn a cell into what its field is to show."""
        if field.kind == "text":
            first_shown = self._first_shown.setdefault(_key(field), field.value)
            return spelled_like(text.replace("\r\n", "\n"), first_shown)
        if field.is_typed:
            return unicodedata.normalize("NFKC", text).strip()
        if field.kind == "check":
            if (is_on := parse_switch(text)) is None:
                raise DeskhandError(
                    Code.INVALID_ARGS,
                    msg("{text!r} is neither yes nor no; {remedy}", text=text, remedy=self._remedy),
                )
            return "yes" if is_on else "no"
        return text if text == field.value and field.kind == "choice" else self._option(field, text)

    def _option(self, field: Field, text: str) -> str:
        options = self._options.get(_key(field), [])
        if text not in options:  # They may depend on another field.
            radios = [radio.name for radio in field.elements]
            options = radios if field.kind == "radio" else self._act.options(field.elements[0])
            self._options[_key(field)] = options
        if text in options or (not options and text.strip()):
            return text
        alike = [option for option in options if option_key(option) == option_key(text)]
        if len(alike) == 1:
            return alike[0]
        if not text.strip():
            return field.default
        listed = joined(", ", options[:_MOST_OPTIONS_NAMED])
        raise DeskhandError(
            Code.NOT_FOUND,
            msg(
                "{text!r} is not one of: {options}; {remedy}", text=text, options=listed, remedy=self._remedy
            ),
        )


@contextmanager
def attributed_to(label: str) -> Iterator[None]:
    """Name the field in an error. A value that it cannot hold is the row's fault, and is `RowRefused`."""
    try:
        yield
    except DeskhandError as error:
        message, details = msg("{subject}: {detail}", subject=label, detail=error.message), {"field": label}
        if error.code in _FAULTS_OF_A_ROW:
            raise RowRefused(Code.NOT_VERIFIED, message, "", details) from error
        raise DeskhandError(error.code, message, error.hint, details, arguments=error.arguments) from error


def _key(field: Field) -> tuple[str, ...]:
    """Know a field again in a form that has reopened. Its outer groups may be named for the record."""
    element = field.elements[0]
    return (element.window.app, field.kind, field.label or element.handle, *field.places[:1])


def _is_empty(field: Field) -> bool:
    return field.kind == "text" and not field.has("seen") and is_blank(field.value) and len(field.value) != 1


def _keeps_showing(field: Field) -> ReadBack:
    shown = field.value
    return lambda: field.value == shown


def _shows_number(field: Field, number: float) -> bool:
    return bool(_PLAIN.fullmatch(field.value)) and float(field.value) == number == field.elements[0].number
