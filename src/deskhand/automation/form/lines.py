"""Enters a record's lines into its form: makes a row for each, fills it in, and reads every cell back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial

from deskhand.automation import control_search
from deskhand.automation.dialogs import Dialog, ProgramWindows, is_modal, read_dialogs
from deskhand.automation.driver import TRANSIENT_ERRORS, Driver, no_such_button
from deskhand.automation.field_entry import HiddenField
from deskhand.automation.fields import find_form_fields
from deskhand.automation.form import grid_search
from deskhand.automation.form.column_match import Binding, FormPlan, MissingField, bind_fields
from deskhand.automation.form.grid import LineGrid
from deskhand.automation.form.locator import Form
from deskhand.automation.form.overwrite_guard import is_filled
from deskhand.automation.input_table import TableCell, name_key
from deskhand.automation.records import filled_lines
from deskhand.automation.row_loop import RowRefused, TableRow
from deskhand.automation.window_cache import WindowCache
from deskhand.desktop.element import Element, Window
from deskhand.desktop.fields.values import parse_number
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

_ADD_LINE_HINT = msg('name the button or the key that adds a line, as in add_line="Enter"')
_PASSES = 2  # One cell may overwrite another, as an item fills in its price.
_KEYS = {"tab": "tab", "down": "down", "enter": "enter", "return": "enter", "insert": "insert"}
_KEY_SECONDS = 0.5  # For a key that is only being tried to add a row.
_TABS_PAST_THE_END = 3  # A row may end in a total and a button.
_CONFIRMS = ("ok", "add", "apply", "save", "done", "insert", "确定")
_CANCELS = ("cancel", "discard", "close", "abbrechen", "annuler", "cancelar", "取消")
_DROPS = ("delete", "remove", "löschen", "supprimer", "eliminar", "删除")  # A new line may have no Cancel.


class LineEntry:
    """Enters the lines of one job's records, into the grid itself or into the fields for a new line."""

    def __init__(self, driver: Driver, windows: ProgramWindows, plan: FormPlan) -> None:
        self._driver, self._windows, self._plan = driver, windows, plan
        self._sources = plan.lines
        self._grid = LineGrid(driver, plan.lines)
        self._key = _KEYS.get(name_key(plan.add_line or ""))  # The one that adds a row, once it is known.
        self._adds_on_top: bool | None = None
        self._uses_dialog = False
        self._is_routine = False  # A line has gone in at the first attempt.
        self._leftovers = 0  # The first so many rows may hold what an earlier attempt typed.
        self._button: Element | None = None
        self._new_line: list[Binding] = []  # The form's own fields for a line that the button then adds.

    @property
    def mapping(self) -> dict[str, str]:
        """Return the title in the grid of each column of the lines."""
        return {s.column.name: title for s, title in zip(self._sources, self._grid.found.titles, strict=True)}

    def preview(self, record: TableRow) -> list[dict[str, str]]:
        """Return a record's lines, each with its cells by their titles in the grid."""
        titles = self._grid.found.titles
        return [
            {titles[at]: cell.text for at, cell in self._cells(line).items()} for line in self._lines(record)
        ]

    def texts(self, record: TableRow) -> list[str]:
        """Return all the cells of a record's lines."""
        return [source.cell(line).text for line in self._lines(record) for source in self._sources]

    def look(self, form: Form, *, may_act: bool = True) -> None:
        """Find the grid and its controls, in a form that is about to get a record."""
        self._form = form
        self._grid.forget()
        if may_act and not form.root.is_seen:  # Adding a row may open an editor, which only its event tells.
            self._driver.desktop.editing.focus_watch(form.window)
        self._find_controls(may_act=may_act)

    def _find_controls(self, *, may_act: bool = True) -> None:
        form = self._form
        self._root = root = self._grid.find(form.window, may_act=may_act)
        found = self._grid.found
        self._button = self._find_add_button()
        self._new_line = []
        if self._button and found.columns and not self._grid.has_fields:
            header = {each.control.handle for each in form.fields}
            others = [each for each in find_form_fields(root) if each.control.handle not in header]
            with suppress(DeskhandError):
                self._new_line = bind_fields(self._sources, [each for each in others if each.is_showing], "")

    def held(self) -> list[str]:
        """Return what names each of the lines that the grid holds."""
        names = []
        for row in range(len(self._grid)):
            names.append(self._name_of(row))
            # GTK 3 is asked for a cell's editor, and a grid that has none opens the line instead.
            for dialog in () if self._is_list else self._windows.dialogs():
                if dialog.has_fields and self._bind_dialog(dialog.window):
                    self._uses_dialog = True
                    self._cancel(dialog)
        return [name for name in names if name]

    def cancel_open_line(self) -> None:
        """Close the dialog of a line that an earlier attempt left half filled."""
        # One that is not modal was open at the start, and so has passed for part of the background.
        others = [each for each in self._windows.all() if each.role != "window" or is_modal(each)]
        for dialog in read_dialogs(self._driver.desktop, others, [self._form.window.id]):
            if dialog.has_fields and self._bind_dialog(dialog.window):
                self._uses_dialog = True
                self._cancel(dialog, is_new=True)

    def clear(self, *, has_leftovers: bool) -> None:
        """Remove the lines of an earlier attempt where they can be added again. Others are typed over."""
        self._leftovers = len(self._grid) if has_leftovers else 0
        if self._leftovers and not self._is_list:
            self._grid.end_open_edit()
        fewest = (
            0 if self._grid.found.columns else 1
        )  # With no table, its fields may be all that tells a grid.
        while self._leftovers > fewest and self._button and self._remove(self._leftovers - 1):
            self._leftovers = len(self._grid)
        if has_leftovers and (self._new_line or self._uses_dialog) and self.held():
            raise _leftover_error()

    def enter(
        self, record: TableRow, check_dialogs: Callable[[], None], was_typed: Callable[[Sequence[str]], bool]
    ) -> None:
        """Enter the record's lines. When it returns, the grid has been seen to hold them and no others.

        `check_dialogs` raises if the program has objected. `was_typed` tells what an earlier attempt typed.
        """
        self._check_dialogs, self._was_typed = check_dialogs, was_typed
        self._grid.reread()
        lines = self._lines(record)
        places: list[int] = []
        for line in lines:
            with _about(line):
                self._enter_line(line, places)
        self._grid.reread()
        for row in reversed(range(len(self._grid))):
            if row not in places and self._name_of(row):
                self._drop(row, is_last=row > max(places, default=-1))
        was_mended = False
        for line, row in zip(lines, places, strict=True):
            with _about(line):
                was_mended |= self._mend(line, row)
        for line, row in zip(lines, places, strict=True) if was_mended else ():
            with _about(line):
                self._require(line, row)

    def _lines(self, record: TableRow) -> list[TableRow]:
        return filled_lines(record, [source.column.name for source in self._sources])

    def _cells(self, line: TableRow) -> dict[int, TableCell]:
        """Return a line's cells by column, from left to right. An empty one keeps the program's default."""
        found = self._grid.found
        order = sorted(range(len(self._sources)), key=lambda at: found.columns[at] if found.columns else at)
        cells = {at: self._sources[at].cell(line) for at in order}
        return {at: cell for at, cell in cells.items() if cell.text.strip()}

    def _enter_line(self, line: TableRow, places: list[int]) -> None:
        """Enter one line, and add its row to `places`."""
        grid, count = self._grid, len(self._grid)
        if self._new_line:
            self._find_controls()  # A page may have drawn them anew.
            self._fill(self._form.window, self._root, self._new_line, line)
        needs_a_row = bool(self._new_line) or self._uses_dialog or grid.reread() <= len(places)
        if needs_a_row and (dialog := self._add_row()):
            self._fill_dialog(dialog, line)
            if not until(lambda: grid.reread() > count, self._plan.seconds):
                raise RowRefused(
                    Code.NOT_VERIFIED, msg("its dialog closed, but the grid did not gain a line")
                )
        row = len(places)
        if needs_a_row and places and self._is_on_top():
            places[:], row = [each + 1 for each in places], 0
        places.append(row)
        if not self._is_list:
            self._type_line(line, row)

    @property
    def _is_list(self) -> bool:
        """Return whether the grid only shows the lines, which are typed somewhere else."""
        return bool(self._new_line) or self._uses_dialog

    def _is_on_top(self) -> bool:
        """Return whether the grid puts a new row above the others. Its first new row tells."""
        if self._adds_on_top is None and not self._is_list:
            self._adds_on_top = bool(self._name_of(len(self._grid) - 1)) and not self._name_of(0)
        return bool(self._adds_on_top)

    def _type_line(self, line: TableRow, row: int) -> None:
        grid, due = self._grid, self._cells(line)
        for column in (at for at in range(len(self._sources)) if at not in due and row < self._leftovers):
            if self._was_typed([grid.text(row, column)]):
                with suppress(RowRefused):
                    self._put(row, column, TableCell("", self._sources[column].entered))
        for column, cell in due.items():
            self._put(row, column, cell)
        if not self._is_routine:  # Later lines are read back only once, when all of their record is in.
            self._is_routine = not self._mend(line, row)

    def _mend(self, line: TableRow, row: int) -> bool:
        """Read a line back, and enter again what differs. Returns whether anything did."""
        grid, cells = self._grid, self._cells(line)
        for attempt in range(0 if self._is_list else _PASSES):
            shown = {at: grid.differs(row, at, cell) for at, cell in cells.items()}
            due = [at for at in cells if shown[at] is not None]
            if not due:
                return attempt > 0
            for column in due:
                if shown[column] == "":
                    grid.treat_as_lookup(row, column)
                self._put(row, column, cells[column])
        self._require(line, row)
        return not self._is_list

    def _put(self, row: int, column: int, cell: TableCell) -> None:
        try:
            self._grid.enter(row, column, cell)
        except DeskhandError as error:
            if error.code != Code.INTERRUPTED:
                self._check_dialogs()  # The program's own words say more than a failed read-back.
            raise
        searches = [each for each in self._windows.dialogs() if each.is_search]
        if searches and self._grid.treat_as_lookup(row, column):
            self._cancel(searches[0])
            self._put(row, column, cell)
        self._check_dialogs()

    def _require(self, line: TableRow, row: int) -> None:
        """Refuse the record unless a row holds a line."""
        grid = self._grid
        for column, cell in self._cells(line).items():
            if self._is_list:
                shown = None if grid.lists(row, column, cell) else grid.listed_text(row, column)
            else:
                shown = grid.differs(row, column, cell)
            if shown is not None:
                title = grid.found.titles[column]
                message = msg(
                    "{label} reads {value!r}, not {text!r}", label=title, value=shown, text=cell.text
                )
                raise RowRefused(Code.NOT_VERIFIED, message, "", {"field": title})

    def _name_of(self, row: int) -> str:
        """Return what names the line in a row, such as its item. It is empty for a blank row."""
        grid = self._grid
        column = max(range(len(self._sources)), key=lambda at: (grid.is_typed(at), *self._variety[at]))
        text = grid.listed_text(row, column) if self._is_list else grid.text(row, column)
        is_named = grid.is_typed(column) and is_filled(text) and parse_number(text) != 1
        return text if is_named else ""

    @cached_property
    def _variety(self) -> list[tuple[bool, int]]:
        """Say for each column whether it holds words, and how many different ones."""
        columns = [{text for text in source.entered.cells if text.strip()} for source in self._sources]
        words = [{text for text in each if parse_number(text) is None} for each in columns]
        return [(bool(some), len(some or every)) for some, every in zip(words, columns, strict=True)]

    def _find_add_button(self) -> Element | None:
        plan, found = self._plan, self._grid.found
        if plan.add_line and name_key(plan.add_line) not in _KEYS:
            control = self._driver.find_control(plan.add_line, self._root)
            if not (control and control.button):
                raise no_such_button(plan.add_line, self._root)
            return control.button
        steps = {name_key(control_search.split_role(each)[1]) for each in (plan.submit, *plan.before)}
        if plan.add_line:
            return None
        return grid_search.add_button(found, self._root, self._form.fields, lambda n: name_key(n) in steps)

    def _add_row(self) -> Dialog | None:
        """Have the grid make another row. Returns the dialog that opens for it instead, if one does."""
        grid, count = self._grid, len(self._grid)
        if self._button is None:
            self._add_by_key()
            return None
        self._driver.desktop.refresh([self._button])
        if "gone" in self._button.states:
            earlier = self._button
            self._find_controls()
            self._button = self._button or earlier
        self._driver.press(self._driver.control(self._button, self._plan.add_line or "(adds a line)"))

        def has_answered() -> bool:
            with suppress_codes(*TRANSIENT_ERRORS):
                # GTK 3 would keep the text of a row that is read while its dialog is still blank.
                if self._windows.dialogs():
                    return True
                return not self._uses_dialog and not grid.is_disabled() and grid.reread() > count
            return False

        is_answered = until(has_answered, self._plan.seconds)
        for dialog in self._windows.dialogs():
            if dialog.has_fields and not self._new_line:
                self._uses_dialog = True
                return dialog
        self._check_dialogs()
        if not is_answered:
            fault = RowRefused if count or self._new_line else DeskhandError
            raise fault(
                Code.FAILED, msg("{button} added no line to the grid", button=self._button), _ADD_LINE_HINT
            )
        return None

    def _add_by_key(self) -> None:
        """Press the key that adds a row, or try those that do no harm. In a field, Enter may submit."""
        grid, count = self._grid, len(self._grid)

        def has_grown(seconds: float) -> bool:
            return bool(until(lambda: grid.reread() > count, seconds))

        is_enter_safe = not grid.has_fields and self._form.window.role == "window"
        keys = [self._key] if self._key else ["tab", "down", *(["enter"] if is_enter_safe else [])]
        for key in keys if count else ():
            grid.press_at_end(key)
            for _ in range(_TABS_PAST_THE_END if key == "tab" and grid.has_fields else 0):
                if has_grown(_KEY_SECONDS):
                    break
                grid.press("tab")
            if has_grown(self._plan.seconds if self._key else _KEY_SECONDS):
                self._key = key
                return
            self._check_dialogs()
        message = msg("the grid has {count} rows, and no way to add another was found", count=count)
        raise (RowRefused if count else DeskhandError)(Code.NOT_FOUND, message, _ADD_LINE_HINT)

    def _remove(self, row: int) -> bool:
        """Remove a row with the button for that. Returns whether it has gone."""
        grid, window = self._grid, self._form.window
        self._root = grid.find(window)
        count = len(grid)
        button = grid_search.remove_button(grid.found, self._root, self._form.fields, row)
        if button is None:
            return False
        grid.select(row)
        self._driver.press(self._driver.control(button, "(removes a line)"))
        until(lambda: grid.reread() < count or self._windows.dialogs(), _KEY_SECONDS * 4)
        for dialog in self._windows.dialogs():
            if confirm := dialog.button("yes", "ok", "remove", "delete"):
                self._driver.close_dialog(dialog, confirm, self._plan.seconds)
        return bool(until(lambda: grid.reread() < count, _KEY_SECONDS))

    def _drop(self, row: int, *, is_last: bool) -> None:
        """Get rid of a line that is not this record's. One that the program has added refuses the record."""
        grid = self._grid
        if row >= self._leftovers or not is_last:
            message = msg("the grid has a line that the table lacks: {line!r}", line=self._name_of(row))
            raise RowRefused(Code.NOT_VERIFIED, message)
        if (self._button or self._key) and self._remove(row):
            return
        for column in filter(grid.is_typed, range(len(self._sources))):
            with suppress(RowRefused):
                self._put(row, column, TableCell("", self._sources[column].entered))
        if self._name_of(row):
            raise _leftover_error()

    def _bind_dialog(self, window: Window) -> tuple[Element, list[Binding]] | None:
        with suppress(MissingField):
            return self._read_dialog(window)
        return None

    def _read_dialog(self, window: Window) -> tuple[Element, list[Binding]]:
        root = self._driver.read(window, hidden=True)
        return root, bind_fields(self._sources, find_form_fields(root), window.title)

    def _fill_dialog(self, dialog: Dialog, line: TableRow) -> None:
        """Fill in a line's own dialog and confirm it. If that fails, the dialog is cancelled."""
        window, seconds = dialog.window, self._plan.seconds
        self._windows.background.add(window.id)
        try:
            found = until(partial(self._bind_dialog, window), seconds)
            root, bindings = found or self._read_dialog(window)
            self._fill(window, root, bindings, line)
            confirm = Dialog.read(self._driver.desktop, window).button(*_CONFIRMS)
            if confirm is None:
                raise no_such_button("OK", root)
            self._driver.press(self._driver.control(confirm, "(confirms a line)"))
            until(lambda: not self._is_open(window) or self._windows.dialogs(), seconds)
            self._check_dialogs()
            if self._is_open(window):
                raise RowRefused(
                    Code.FAILED, msg("its dialog stays open after {button}", button=confirm.name)
                )
        except RowRefused as error:
            self._driver.close_notices(self._windows.dialogs(), seconds)
            self._cancel(Dialog.read(self._driver.desktop, window), is_new=True)
            if self._is_open(window):  # The next record would be typed behind it.
                message = msg("{reason}, and the line's dialog could not be cancelled", reason=error.message)
                raise DeskhandError(
                    Code.FAILED, message, msg("discard that record in the program")
                ) from error
            raise
        finally:
            self._windows.background.discard(window.id)

    def _is_open(self, window: Window) -> bool:
        return any(each.id == window.id for each in self._windows.all())

    def _cancel(self, dialog: Dialog, *, is_new: bool = False) -> None:
        """Cancel a line's dialog, and say no if the program offers to keep the line.

        With `is_new`, the line is one that deskhand has added, so it may be deleted.
        """
        if not (button := dialog.button(*_CANCELS, *(_DROPS if is_new else ()))):
            return
        self._driver.press(self._driver.control(button, "(cancels a line)"))

        def has_closed() -> bool:
            for question in self._windows.dialogs():
                is_offer = question.window.id != dialog.window.id and "save" in question.words.casefold()
                if is_offer and (answer := question.button("no", "discard")):
                    self._driver.close_dialog(question, answer, self._plan.seconds)
            return not self._is_open(dialog.window)

        until(has_closed, self._plan.seconds)

    def _fill(self, window: Window, root: Element, bindings: Sequence[Binding], line: TableRow) -> None:
        """Fill in the fields for one line, as those of any form."""
        cells = {field: source.cell(line) for source, field in bindings}
        if self._uses_dialog:  # It is new, so an empty cell keeps the program's default.
            cells = {field: cell for field, cell in cells.items() if cell.text.strip()}
        cache = WindowCache(self._driver.desktop)
        cache.watch(root, list(cells))
        texts = [cell.text for cell in cells.values()]
        self._driver.fill(cache, cells, cache.observe(), texts, lambda _seen: self._check_dialogs())


@contextmanager
def _about(line: TableRow) -> Iterator[None]:
    """Name the table's row in an error about one of a record's lines."""
    try:
        yield
    except HiddenField as error:
        raise RowRefused(
            error.code, msg("the line in row {number}: {reason}", number=line.number, reason=error.message)
        ) from None
    except RowRefused as error:
        error.message = msg("the line in row {number}: {reason}", number=line.number, reason=error.message)
        error.details["line"] = line.number
        raise


def _leftover_error() -> DeskhandError:
    message = msg("the grid still holds lines of a record that was not saved, and they could not be removed")
    return DeskhandError(Code.CONFLICT, message, msg("discard that record in the program"))
