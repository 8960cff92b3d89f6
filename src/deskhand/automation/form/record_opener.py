"""Opens a listed record in its form, and makes sure that it is the right one."""

import re
from collections.abc import Sequence
from contextlib import suppress

from deskhand.automation import control_search
from deskhand.automation.driver import TRANSIENT_ERRORS, Driver, no_such_button
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form.column_match import FormPlan, ValueSource, bind_fields
from deskhand.automation.form.locator import FormLocator
from deskhand.automation.form.record_closer import RecordCloser
from deskhand.automation.form.record_search import ListedRecord, RecordSearch
from deskhand.automation.input_table import name_key
from deskhand.automation.record_keys import has_part, shows_value
from deskhand.automation.row_loop import RowRefused, TableRow
from deskhand.automation.window_cache import message_elements, text_of
from deskhand.desktop.element import COLLECTIONS, Element, plain, without_access_key
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.lists.rows import click_row
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

SHOW_SECONDS = 3.0  # For an open form to show the record that was chosen.

_OPENS = re.compile(r"(edit|modify|change|open|bearbeiten|modifier|editar)\b.*|编辑|修改|✎|✏️?")
_EDITS = re.compile(r"(edit|modify|bearbeiten|modifier|editar)( \w+)?|编辑|修改")
_DOUBLE_CLICK = "doubleclick"
_OPEN_HINT = msg('name what opens the selected record, as in before=["Edit"]')


class RecordOpener:
    """Selects a record's row, and then takes the steps of `before` or finds a way to open it."""

    def __init__(
        self,
        driver: Driver,
        locator: FormLocator,
        closer: RecordCloser,
        search: RecordSearch,
        plan: FormPlan,
    ) -> None:
        self._driver, self._locator, self._windows, self._closer = driver, locator, closer.windows, closer
        self._search, self._plan = search, plan
        self._steps = [step for step in plan.before if name_key(step) != _DOUBLE_CLICK]
        self._needs_double_click = len(self._steps) < len(plan.before)
        self._opens_at_a_click = False
        self.has_form = False  # A form has been found at some time.
        self.is_beside_list = False  # The form stays open, and shows whichever record is selected.

    def adopt(self, *, may_act: bool = True) -> DeskhandError | None:
        """Take the form from the newest window that has it. Returns what the likeliest one lacks, if any."""
        faults: list[DeskhandError] = []
        buttonless: list[DeskhandError] = []
        named = self._windows.named
        for window in [named] if is_browser(named) else reversed(self._windows.all()):
            try:
                # Looking for fields reads a window's whole list, so the button is looked for first.
                root = None if is_browser(window) else self._driver.read(window)
                if root and not self._driver.find_submit(self._plan.submit, root, ()):
                    buttonless.append(no_such_button(self._plan.submit, root))
                    continue
                self._locator.adopt([window], may_act)
            except DeskhandError as error:
                if error.code not in TRANSIENT_ERRORS:
                    raise
                faults.append(error)
                continue
            if self._locator.cache.observe().is_open:
                self.has_form = True
                return None
        # A window that has every field, and only lacks the button, comes first.
        closest = min(faults, key=lambda each: len(getattr(each, "missing", ())), default=None)
        return closest or next(iter(buttonless), DeskhandError(Code.NOT_FOUND, msg("no form is showing")))

    def open(self, row: TableRow, record: ListedRecord) -> None:
        """Open a record. Refuses the row if the form then shows another."""
        self._driver.invalidate()
        earlier = {window.id for window in self._windows.all()}
        try:
            if not self._take_steps(row, record):
                self._await_record(row, record, earlier)
        except DeskhandError as error:
            if not self._turn_to_edit_button(error, earlier):
                raise
            self.open(row, record)
        self._check_date_order(row)

    def _turn_to_edit_button(self, error: DeskhandError, earlier: set[str]) -> bool:
        """Make the window's Edit button the way to open records, if a double click has opened nothing."""
        if error.code not in (Code.NOT_FOUND, Code.NEEDS_FOREGROUND) or self._steps or self._plan.before:
            return False
        if self.has_form or {window.id for window in self._windows.all()} != earlier:
            return False
        buttons = edit_buttons(self._driver.read(self._search.view.table.window))
        if len(buttons) == 1:
            self._steps, self._needs_double_click = [f"button:{buttons[0].name}"], False
        return len(buttons) == 1

    def _await_record(self, row: TableRow, record: ListedRecord, earlier: set[str]) -> None:
        """Wait for the form, and then for it to show the record. `earlier` are the windows that were open."""
        faults = []

        def has_opened() -> bool:
            faults.append(self.adopt())
            return faults[-1] is None

        if not until(has_opened, self._plan.seconds) and (fault := faults[-1]):
            has_new_window = any(window.id not in earlier for window in self._windows.all())
            if not has_new_window:
                fault.hint = msg(
                    "if the record did not open, {advice}; or {hint}", advice=_OPEN_HINT, hint=fault.hint
                )
            raise fault
        if self.difference(row, record) and not self._comes_to_show(row, record):
            raise RowRefused(
                Code.NOT_VERIFIED,
                msg(
                    "the record with {key} was chosen, but {difference}",
                    key=self._search.name(row),
                    difference=self.difference(row, record),
                ),
                "" if self._steps else _OPEN_HINT,
            )

    def _take_steps(self, row: TableRow, record: ListedRecord) -> bool:
        """Do what opens the record. Returns True if the form has been seen to show it already."""
        view, steps = self._search.view, list(self._steps)
        control = self._control_in_row(record, row)
        if control:
            self._driver.press(self._driver.control(control, steps.pop(0) if steps else "(a record's link)"))
        elif steps or self.is_beside_list or self._opens_at_a_click or is_browser(view.table.window):
            click_row(view, record.number, 2 if self._needs_double_click else 1)
            if self.is_beside_list and not steps and not self._needs_double_click:
                if self._comes_to_show(row, record):
                    return True
                self._needs_double_click = True
                click_row(view, record.number, 2)
        elif self._needs_double_click or self.has_form:
            click_row(view, record.number, 2)
        else:
            click_row(view, record.number)
            # Some programs show their form only once a record is selected.
            if until(lambda: self.adopt() is None, SHOW_SECONDS / 3):
                self.is_beside_list = self._closer.is_beside(view.table)
                self._opens_at_a_click = True
            else:
                self._needs_double_click = True
                click_row(view, record.number, 2)
        list(self._locator.press_each(steps, is_before=True))
        return False

    def _comes_to_show(self, row: TableRow, record: ListedRecord) -> bool:
        return bool(until(lambda: self.adopt() is None and not self.difference(row, record), SHOW_SECONDS))

    def _control_in_row(self, record: ListedRecord, row: TableRow) -> Element | None:
        """Find the row's own link or button that opens it: the first of `before`, an Edit, or its key."""
        cells = self._driver.desktop.row_cells(self._search.view.table, record.number)
        controls = [part for cell in cells for part in cell.walk() if part.role in control_search.BUTTONS]
        if self._steps:
            name = plain(control_search.split_role(self._steps[0])[1])
            found = [each for each in controls if plain(each.name) == name]
            return next(iter(found or (c for c in controls if plain(c.name).startswith(f"{name} "))), None)
        found = [each for each in controls if _OPENS.fullmatch(without_access_key(each.name))]
        links = [each for each in controls if each.role == "link"]
        found += [
            each for each in links if any(shows_value(key.cell(row), each.name) for key in self._plan.keys)
        ]
        return found[0] if found else None

    def difference(self, row: TableRow, record: ListedRecord) -> str:
        """Say why the form, as `adopt` read it, cannot be taken to show this record. Empty if it shows it."""
        root = self._locator.form.root
        fields = find_form_fields(root, with_readonly=True)
        shown = {key: self._field_for(key, fields) for key in self._plan.keys}
        for key, field in shown.items():
            if field and not shows_value(key.cell(row), field.value):
                return msg("the form shows {value!r} for {label}", value=field.value, label=field.label)
        unseen = [key for key, field in shown.items() if not field]
        texts = _captions(root)
        if all(any(has_part(key.cell(row), text) for text in texts) for key in unseen):
            return self._differs_from_line(record, fields) if self.is_beside_list and unseen else ""
        return self._differs_from_line(record, fields, must_tell=True)

    def _differs_from_line(
        self, record: ListedRecord, fields: Sequence[Field], *, must_tell: bool = False
    ) -> str:
        """Compare a form that has no field for the key with the other columns of the record's line."""
        index = self._search.index
        pairs = {
            at: field
            for field in fields
            if field.is_showing and field.kind == "text" and not field.has("password")
            if (at := index.titled([field.label])) is not None and at < len(record.line)
        }
        for at, field in pairs.items():
            listed = record.line[at].strip()
            is_cut = listed.endswith(("…", "...")) or "\n" in field.value
            if not (is_cut or same_value(field.value, listed) or same_value(listed, field.value)):
                return msg(
                    "the form shows {value!r} for {label}, and the list {listed!r}",
                    value=field.value,
                    label=field.label,
                    listed=listed,
                )
        own = [record.line[at].strip() for at in pairs]
        alike = sum([index.text(n, at) for at in pairs] == own for n in range(len(index.lines)))
        # A form that has just opened for the selected row is not still showing the record before it.
        is_told = any(own) and (alike <= 1 or not self.is_beside_list)
        return "" if is_told or not must_tell else msg("nothing in the form tells which record it shows")

    def _field_for(self, key: ValueSource, fields: Sequence[Field]) -> Field | None:
        """Find the form's field for a part of the key, in the smallest part of the window that has one."""
        own = self._locator.form.fields
        renamed = [each for each in own if name_key(each.label) == name_key(key.label)]
        around = [each.handle for each in own[0].control.ancestors()]
        visible = [each for each in fields if each.is_visible or each.control.inside("document")]
        for holder in around:
            inside = [each for each in visible if any(a.handle == holder for a in each.control.ancestors())]
            with suppress(DeskhandError):
                return bind_fields([key], inside, "")[0].field
        return renamed[0] if renamed else None

    def _check_date_order(self, row: TableRow) -> None:
        """Hold a key's date against the form's own format, if the list leaves day and month unclear."""
        search, writer = self._search, self._driver.writer
        number = search.only_match(row)
        for key, places in zip(self._plan.keys, search.columns.places, strict=True):
            cell, listed = key.cell(row), search.index.cell(number, places[0])
            if len(listed.column.dates(listed.text)) < 2 or cell.text.strip() == listed.text:
                continue
            if field := self._field_for(key, find_form_fields(self._locator.form.root)):
                writer.learn_dates({field: cell})
            if not (field and same_value(writer.preview(field, cell)[0], field.value)):
                raise RowRefused(
                    Code.NOT_VERIFIED,
                    msg(
                        "the program's {listed!r} may be another day than {text!r}",
                        listed=listed.text,
                        text=cell.text,
                    ),
                    msg("write the key's dates as the program's list does"),
                )


def edit_buttons(root: Element) -> list[Element]:
    """List the buttons beside a list that say that they edit something. One called just that comes alone."""
    buttons = [each for each in root.walk() if each.role == "button" and not each.inside(*COLLECTIONS)]
    found = [each for each in buttons if each.showing and _EDITS.fullmatch(without_access_key(each.name))]
    return [each for each in found if " " not in without_access_key(each.name)] or found


def _captions(root: Element) -> list[str]:
    """List a form's title and texts, without its lists."""
    texts = [each for each in message_elements(root, set()) if each.role not in COLLECTIONS and each.showing]
    return [root.window.title, *(text_of(each) for each in texts if not each.inside(*COLLECTIONS))]
