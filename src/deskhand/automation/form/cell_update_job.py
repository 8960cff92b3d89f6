"""Changes records that have no form, because they are edited in the cells of their own list."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial

from deskhand.automation.field_entry import attributed_to
from deskhand.automation.fields import option_key
from deskhand.automation.form.column_match import ValueSource
from deskhand.automation.form.job import FormJob
from deskhand.automation.form.locator import Form
from deskhand.automation.form.record_opener import SHOW_SECONDS, edit_buttons
from deskhand.automation.form.update_job import SILENT_MS, UpdateJob, is_given
from deskhand.automation.input_table import TableCell, parse_switch
from deskhand.automation.response import ProgramResponse, Tone, tone_of
from deskhand.automation.row_loop import RowRefused, SaveOutcome, TableRow
from deskhand.desktop.element import Element
from deskhand.desktop.fields.dates import column_formats
from deskhand.desktop.fields.grid_cells import CellEditor, cell_text
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.lists.rows import click_row
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_CHECKED = "checked"  # How a list's line gives a ticked box.


class CellUpdateJob(UpdateJob):
    """Types the changes into a list whose cells open editors. Any other list is left to `UpdateJob`.

    Such a list shows a value whether or not it is saved, so only the program's answer proves a save.
    """

    _in_cells: bool | None = None  # None until the first record has been tried.
    _earlier: dict[ValueSource, str]  # What each cell that the row has touched held before.

    @cached_property
    def _editor(self) -> CellEditor:
        return CellEditor(self._driver.act)

    @property
    def form(self) -> Form:
        """Return the form, which for such a list is its window and its button."""
        return self._locator.form if self._in_cells else super().form

    def prepare(self, row: TableRow) -> None:
        """Enter the row's changes into its record's cells, and read them back."""
        self._require_one_record(row)
        if self._in_cells is None:
            self._in_cells = self._has_editors(row)
        if not self._in_cells:
            super().prepare(row)
            return
        with self._while_running():
            self._earlier = {}
            record = self._search.find(row)
            self._locator.adopt_without_fields(self._search.view.table.window)
            self._detector.idle_texts |= set(() if self._has_begun else self._cache.observe().texts.values())
            self._has_begun = True
            click_row(self._search.view, record.number)
            try:
                for source in self._given(row):
                    self._enter(row, source)
                self._read_back(row)
            except DeskhandError:
                self._restore(row)
                raise

    def send(self, row: TableRow) -> SaveOutcome:
        """Press `submit`, even with nothing changed, since an earlier run may have left the cells unsaved."""
        if not self._in_cells:
            return super().send(row)
        if self._cache.observe(whole=True).is_blocked and not self._earlier:
            return SaveOutcome(msg("the record has these values already"), is_proven=True)
        try:
            outcome = FormJob.send(self, row)
        except RowRefused:
            self._restore(row)
            raise
        except DeskhandError as error:
            if not self._is_silence(error):
                raise
            self._plan = self._plan.with_timeout(SILENT_MS)
            outcome = self._judge_silence()
        list(self._locator.press_each(self._pending))
        try:
            self._search.await_list()
            self._read_back(row)
        except RowRefused as error:
            raise DeskhandError(
                Code.NOT_VERIFIED,
                msg("after {submit}, {reason}", submit=self._plan.submit, reason=error.message),
            ) from error
        self._in_list.append(outcome.is_proven)
        return outcome

    def after_row(self, row: TableRow) -> None:
        """Take note of a changed record, whose document may now be unsaved."""
        if not self._in_cells:
            super().after_row(row)
            return
        self._driver.raise_late_error()
        self._document.refresh()
        self._check.add(row)
        if row.is_last:
            self._check_after_last_row(self._cache.last_observation())

    def _note_evidence(self, response: ProgramResponse, row: TableRow) -> None:
        if not self._in_cells:
            super()._note_evidence(response, row)

    def _judge_silence(self) -> SaveOutcome:
        """Judge a save that changed nothing on the screen. The words of the last one may still stand."""
        texts = self._cache.observe(whole=True).texts.values()
        if standing := [text for text in texts if tone_of(text) == Tone.SUCCESS]:
            evidence = msg(
                'its cells hold the new values, and the program still says "{words}"', words=standing[0]
            )
            return SaveOutcome(evidence, is_proven=any(self._in_list))
        return SaveOutcome(
            msg("its cells hold the new values, but {submit} got no answer", submit=self._plan.submit)
        )

    def _has_editors(self, row: TableRow) -> bool:
        """Return whether the list is all the form that there is. It is tried on this row's own record."""
        window = self._search.view.table.window
        if self._plan.before or self._opener.has_form or is_browser(window):
            return False
        if any(self._search.index.titled([s.label, s.column.name]) is None for s in self._plan.sources):
            return False
        root = self._driver.read(window)
        if edit_buttons(root) or not self._driver.find_submit(self._plan.submit, root, ()):
            return False
        click_row(self._search.view, self._search.find(row).number)
        if until(lambda: self._opener.adopt() is None, SHOW_SECONDS / 3):
            self._opener.is_beside_list = self._closer.is_beside(self._search.view.table)
            self._is_left_open = not self._opener.is_beside_list
            return False
        self._driver.permit("ui_set_value", window.app)
        typed = [source for source in self._plan.sources if not self._is_ticked(source)]
        if not typed or self._editor.is_editable(self._cell(row, typed[0])):
            return True
        self._is_left_open = self._opener.adopt() is None  # The key for editing may open the record's form.
        return False

    def _given(self, row: TableRow) -> list[ValueSource]:
        """List the sources that a row has cells for. A key cannot change, since it finds the record again."""
        given = [source for source in self._plan.sources if is_given(source, row)]
        keys = {at for part in self._search.columns.places for at in part}
        if any(self._place(source) in keys for source in given):
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("a key cannot be changed in the list's own cells"),
                msg("name the records by another column"),
            )
        return given

    def _place(self, source: ValueSource) -> int:
        return self._search.index.titled([source.label, source.column.name]) or 0

    def _listed(self, source: ValueSource) -> Sequence[str]:
        return self._search.index.cell(0, self._place(source)).column.cells

    def _is_ticked(self, source: ValueSource) -> bool:
        """Return whether a source's column holds check boxes."""
        switches = (parse_switch(text) for text in source.entered.cells if text.strip())
        return set(self._listed(source)) <= {"", _CHECKED} and None not in switches

    def _cell(self, row: TableRow, source: ValueSource) -> Element:
        """Find a record's cell anew, since any edit may have sorted the list."""
        number = self._search.find(row).number
        cells = self._driver.desktop.row_cells(self._search.view.table, number)
        if self._place(source) >= len(cells):
            raise DeskhandError(
                Code.NOT_FOUND, msg("the list's column {label!r} cannot be reached", label=source.label)
            )
        return cells[self._place(source)]

    def _spelled(self, source: ValueSource, cell: TableCell) -> str:
        """Return what to type for a cell. A date is written as the rest of the list's column writes it."""
        formats = column_formats(self._listed(source)) if cell.column.dates(cell.text) else []
        if not formats or (not cell.day and set(formats) == set(column_formats(cell.column.cells))):
            return cell.text
        if formats[1:] or not cell.day:
            message = msg("the order of day and month in {label} is unclear", label=source.label)
            raise RowRefused(Code.NOT_VERIFIED, message, msg("write the dates as the program's list does"))
        return formats[0].spellings(cell.day)[0]

    def _held(self, row: TableRow, source: ValueSource, wanted: str) -> str:
        cell = self._cell(row, source)
        if self._is_ticked(source) and not cell_text(cell):
            return "yes" if _CHECKED in cell.states else "no"
        return self._editor.read(cell, partial(self._is_same, source, wanted))

    def _is_same(self, source: ValueSource, wanted: str, shown: str) -> bool:
        if self._is_ticked(source):
            return bool(parse_switch(wanted)) == parse_switch(shown)
        is_option = self._editor.has_options(self._place(source))
        return same_value(wanted, shown) or (is_option and option_key(wanted) == option_key(shown))

    def _enter(self, row: TableRow, source: ValueSource) -> None:
        text = self._spelled(source, source.cell(row))
        held = self._held(row, source, text)
        if not (self._is_same(source, text, held) if self._is_ticked(source) else text == held):
            self._earlier[source] = held
            self._write(row, source, text)

    def _write(self, row: TableRow, source: ValueSource, text: str) -> None:
        cell = self._cell(row, source)
        self._driver.invalidate()
        with attributed_to(source.label):
            if self._is_ticked(source) and self._editor.has_check_box(cell):
                self._driver.permit("ui_check", cell.window.app)
                self._editor.check(cell, bool(parse_switch(text)))
            else:
                self._editor.write(cell, text)
        self._search.note_edit()
        for dialog in self._windows.dialogs():
            raise RowRefused(Code.FAILED, msg('the program said "{words}"', words=dialog.words))

    def _read_back(self, row: TableRow) -> None:
        for source in self._given(row):
            text = self._spelled(source, source.cell(row))
            if not self._is_same(source, text, shown := self._held(row, source, text)):
                message = msg(
                    "{label} reads {value!r}, not {text!r}", label=source.label, value=shown, text=text
                )
                raise RowRefused(Code.NOT_VERIFIED, message, "", {"field": source.label})

    def _restore(self, row: TableRow) -> None:
        """Put a refused row's cells back, or the next row's save would take them along."""
        for source, text in reversed(self._earlier.items()):
            with suppress(DeskhandError):
                self._close_notices()
                if not self._is_same(source, text, self._held(row, source, text)):
                    self._write(row, source, text)
                if self._is_same(source, text, self._held(row, source, text)):
                    continue
            message = msg(
                "the row did not go in, and its {label} could not be put back to {text!r}",
                label=source.label,
                text=text,
            )
            raise DeskhandError(Code.FAILED, message, msg("put it back by hand before the list is saved"))
