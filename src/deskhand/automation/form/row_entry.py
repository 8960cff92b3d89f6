"""Fills in a form with one row: its fields, and then its lines if it has any."""

from collections.abc import Callable

from deskhand.automation.dialogs import ProgramWindows
from deskhand.automation.driver import Driver
from deskhand.automation.field_entry import HiddenField
from deskhand.automation.fields import find_form_fields
from deskhand.automation.form.column_match import MissingField
from deskhand.automation.form.lines import LineEntry
from deskhand.automation.form.locator import Form
from deskhand.automation.form.overwrite_guard import FormDraft
from deskhand.automation.response import Tone, mask_cells, tone_of
from deskhand.automation.row_loop import RowRefused, TableRow
from deskhand.automation.window_cache import Observation, WindowCache
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.wait import until
from deskhand.errors import Code
from deskhand.i18n import msg

_ENABLE_SECONDS = 5.0


class RowEntry:
    """Types one row into the form, and notes in the draft how the form shows it."""

    def __init__(
        self,
        driver: Driver,
        windows: ProgramWindows,
        cache: WindowCache,
        form: Form,
        draft: FormDraft,
        *,
        texts: list[str],
        seconds: float,
        judge_dialog: Callable[[str], None],
    ) -> None:
        """Prepare for a row with these `texts`. `judge_dialog` raises if a dialog's words object to it."""
        self._driver, self._windows, self._cache = driver, windows, cache
        self._form, self._draft, self._texts = form, draft, texts
        self._seconds, self._judge_dialog = seconds, judge_dialog

    def fill(
        self, row: TableRow, blank: Observation, lines: LineEntry | None, store_draft: Callable[[], None]
    ) -> None:
        """Enter the row into a form that was last seen as `blank`. It is then ready to be submitted."""
        cells = {field: source.cell(row) for source, field in self._form.bindings}
        try:
            observation = self._driver.fill(self._cache, cells, blank, self._texts, self._check_dialogs)
            if lines:
                self._note_shown()  # The next run must know the header, if this one ends among the lines.
                store_draft()
                observation = self._fill_lines(lines, row)
            # Some forms enable their button only when a key comes, and a batch sends none.
            if observation.is_blocked and self._driver.writer.avoid_batches(cells):
                observation = self._driver.fill(self._cache, cells, blank, self._texts, self._check_dialogs)
            self._note_shown()
        except HiddenField as error:
            hidden = [source for source, field in self._form.bindings if field is error.field]
            root = self._driver.read(self._form.window, hidden=True)
            raise MissingField(root.window.title, hidden, find_form_fields(root)) from None
        if observation.is_blocked:
            self._await_button(blank)

    def _fill_lines(self, lines: LineEntry, row: TableRow) -> Observation:
        """Enter a record's lines, and make sure that they have left its header as it was."""
        header = {field: field.value for field in self._form.fields}
        # The form is not read meanwhile, since GTK 3 would keep the text of a line that is half filled.
        lines.enter(row, self._check_dialogs, self._draft.explains)
        observation = self._cache.observe(whole=True)
        self._check_dialogs(observation)
        for field, value in header.items():
            if not same_value(value, field.value):
                message = msg(
                    "{label} reads {value!r} after the lines, not {wanted!r}",
                    label=field.label,
                    value=field.value,
                    wanted=value,
                )
                raise RowRefused(Code.NOT_VERIFIED, message, "", {"field": field.label})
        return observation

    def _check_dialogs(self, observation: Observation | None = None) -> None:
        """Close a notice of an earlier save and cancel a search. Any other dialog may be an objection."""
        for dialog in self._windows.dialogs(observation):
            if tone_of(mask_cells(dialog.words, self._texts)) == Tone.SUCCESS and dialog.closer:
                self._driver.close_notices([dialog], self._seconds)
            elif dialog.is_search and (cancel := dialog.button("cancel")):
                self._driver.close_dialog(dialog, cancel, self._seconds)
                message = msg(
                    'the program opened "{title}": a value matches none or several',
                    title=dialog.window.title,
                )
                raise RowRefused(Code.NOT_VERIFIED, message)
            else:
                self._judge_dialog(dialog.words)

    def _note_shown(self) -> None:
        self._draft.note_shown(f.value for f in self._form.fields if f.is_typed and not f.has("password"))

    def _await_button(self, blank: Observation) -> None:
        """Wait for the submit button to be enabled. Some forms refuse a row by keeping it disabled."""
        until(lambda: not self._cache.observe().is_blocked, min(_ENABLE_SECONDS, self._seconds))
        observation = self._cache.observe(whole=True)
        if observation.is_blocked:
            news = [text for key, text in observation.texts.items() if text and text != blank.texts.get(key)]
            message = msg("{button} stays disabled", button=self._cache.button)
            if news:
                message = msg('{fault}: "{words}"', fault=message, words=news[0])
            raise RowRefused(Code.FAILED, message)
