"""Enters one row after another into a form: open, fill, read back, submit, and wait for the outcome."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from deskhand.automation.dialogs import ProgramWindows, is_modal
from deskhand.automation.document_status import OpenDocument, form_name, process_id, version_1_name
from deskhand.automation.driver import Driver, await_idle, program_ended
from deskhand.automation.form.column_match import FormPlan, MissingField, ledger_cells
from deskhand.automation.form.lines import LineEntry
from deskhand.automation.form.locator import Form, FormLocator
from deskhand.automation.form.overwrite_guard import FormDraft, OverwriteGuard, filled_fields
from deskhand.automation.form.row_entry import RowEntry
from deskhand.automation.form.submission import Submission, question_error
from deskhand.automation.input_table import Column, name_key
from deskhand.automation.list_check import AUTOSAVE_SECONDS, NEW_RECORD_HINT, JobCheck
from deskhand.automation.record_list import RowValues
from deskhand.automation.records import line_identities
from deskhand.automation.response import Tone, mask_cells, quotes_cell, tone_of
from deskhand.automation.resume_ledger import JobTarget, Ledger
from deskhand.automation.row_loop import LateError, RowNotSent, RowRefused, SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.database import Database
from deskhand.desktop.element import Window
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.system.liveness import has_ended


class FormJob:
    """Fills in a form as the row loop's `Destination`. Call `start` and then `begin` before the loop."""

    _check: JobCheck
    target: JobTarget  # Where the rows go.

    def __init__(
        self, driver: Driver, database: Database, window: Window, plan: FormPlan, notes: list[str]
    ) -> None:
        self._driver, self._database, self._plan, self._notes = driver, database, plan, notes

        self._windows = ProgramWindows(driver.desktop, window)
        self._draft = FormDraft.load(database, window.app)
        if self._draft.process != (process := process_id(window.pid)):
            self._draft = FormDraft(process=process)
        self._locator = FormLocator(driver, self._windows, plan, self._draft)
        self._cache = self._locator.cache
        self._detector = driver.detectors[plan.submit] = SaveDetector(
            plan.expect, accept_unverified=plan.accept_unverified, timeout_ms=plan.timeout_ms
        )
        self._guard = OverwriteGuard(driver, self._cache, self._draft, plan.submit, notes)
        self._lines = LineEntry(driver, self._windows, plan) if plan.lines else None
        self._pending: list[str] = []  # The steps of `after` that no dialog has used up yet.
        self._detector.refusal = self._draft.refusal
        self._detector.confirmation = self._draft.confirmation
        self._is_opened = False  # The steps before the next row have been taken.
        self._has_begun = False  # A row has been typed.
        self._is_confirmed = True  # The program has said that it saved the last row.

    @property
    def form(self) -> Form:
        """Return the form as it was last found."""
        return self._locator.form

    @property
    def mapping(self) -> dict[str, str]:
        """Return the label of each column's field."""
        header = {s.column.name: field.label for s, field in self.form.bindings if not s.is_constant}
        return header | (self._lines.mapping if self._lines else {})

    def ledger_cells(
        self, rows: Sequence[TableRow], spelled: Mapping[str, Column] | None = None
    ) -> dict[str, list[str]]:
        """Return the cells that the ledger knows each row by, or each record with all its lines."""
        lines = {
            f"lines>{name_key(each.label)}": spelled[each.column.name] if spelled else each.column
            for each in self._plan.lines
        }
        return ledger_cells(self.form.bindings, spelled) | line_identities(rows, lines, self._plan.key)

    def start(self, *, may_act: bool) -> None:
        """Find the form and match its fields. If only the steps before a row open it, they are taken."""
        windows = self._windows
        self._driver.await_page(windows.named, self._plan.seconds)
        self._locator.track_background(with_named=bool(self._plan.before))
        try:
            self._locator.adopt(
                [windows.named, *windows.all()] if self._plan.before else [windows.named], may_act
            )
        except MissingField as fault:
            if not self._plan.before:
                raise
            if not may_act:
                fault.hint = msg(
                    "a dry run presses nothing, so open the form first; or {hint}", hint=fault.hint
                )
                raise
            self._detector.idle_texts = self._locator.background_texts
            self._driver.close_notices(windows.dialogs(), self._plan.seconds, add_notes=True)
            self._locator.open(self._plan.before, is_open=False)
            self._is_opened = True
        self._driver.conceal_passwords({field: source.column for source, field in self.form.bindings})
        self._driver.permit_fields(self.form.fields)
        if self._lines:
            self._driver.permit("ui_set_value", self.form.window.app)
            self._lines.look(self.form, may_act=False)
        self._document = OpenDocument(self._driver.desktop, self.form.window)
        self._document.follow(self.form.root)
        # A title that quotes what an earlier run left in the fields goes by the name that it had then.
        quotes_draft = self._guard.holds_draft() and quotes_cell(self.form.window.title, self._texts())
        name = self._draft.form if quotes_draft else form_name(self.form.window)
        if name == self._draft.form and self._draft.has_trace(self._texts()):
            self._driver.writer.recalled_patterns = self._draft.date_patterns
        constants = {
            name_key(f.label): s.column.identities()[0] for s, f in self.form.bindings if s.is_constant
        }
        self.target = self._document.target(name, constants, version_1_name(self.form.window))

    def begin(self, ledger: Ledger, rows: Sequence[TableRow]) -> None:
        """Read the program's lists, and hold what the ledger says of earlier runs against them."""
        self._ledger = ledger
        typed = [source.label for source, field in self.form.bindings if field.is_typed]
        self._check = JobCheck(
            self._driver.desktop, self._cache, ledger, self._document, self._listed_cells, typed, self._notes
        )
        self._check.has_open_draft = self._guard.holds_draft() and not self._draft.is_submitted
        self._check.review(rows)

    def preview(self, row: TableRow | None) -> dict[str, object]:
        """Say in which formats the columns go in, and what the fields get for a row. It changes nothing.

        Raises what the row would, if the order of day and month is unclear.
        """
        writer, formats, record = self._driver.writer, {}, {}
        cells = [(source, field, source.cell(row)) for source, field in self.form.bindings] if row else []
        writer.learn_dates({field: cell for _, field, cell in cells}, may_probe=False)
        for source, field, cell in cells:
            record[field.label], how = writer.preview(field, cell)
            if how:
                formats[source.column.name] = how
        lines = {"first_lines": self._lines.preview(row)} if self._lines and row else {}
        return {"formats": formats, "first_record": record, **lines}

    def prepare(self, row: TableRow) -> None:
        """Open the form if need be, make sure that it shows no record, and fill in the row."""
        with self._while_running():
            if self._lines and not self._draft.is_submitted and self._guard.holds_draft():
                self._lines.cancel_open_line()
            observation = self._close_open_notices(row)
            if not self._is_opened and self._needs_opening(observation):
                self._locator.open(self._plan.before, is_open=observation.is_open)
                self._is_opened = True
                observation = self._close_open_notices(row)
            was_opened, self._is_opened = self._is_opened, False
            self._guard.require_new_record(was_opened=was_opened, has_begun=self._has_begun)
            if self._lines:
                observation = self._clear_grid(self._lines)
            if not self._has_begun:
                self._detector.idle_texts |= {*observation.texts.values(), *self._locator.background_texts}
                self._has_begun = True
            self._fill(row, observation)

    def send(self, row: TableRow) -> SaveOutcome:
        """Submit the row, and wait for the program to accept or refuse it."""
        with self._while_running():
            # Until it is known how the program answers, nothing that was there before may pass for news.
            is_known = self._detector.has_learned
            before = self._cache.last_observation() if is_known else self._cache.observe(whole=True)
            response = self._detector.begin(before, self._texts(row))
            self._store_draft(is_submitted=True)
            submission = Submission(self._driver, self._windows, self._locator, self._detector, self._plan)
            try:
                submission.press()
                self._pending = submission.pending
                outcome = submission.await_outcome(response, row)
            except (RowRefused, RowNotSent):
                self._store_draft(is_submitted=False)
                if self._detector.late_error:  # With on_error="skip" the job would go on.
                    self._ledger.forget(row.number)
                    raise self._detector.late_error from None
                raise
        self._is_confirmed = any(each.tone == Tone.SUCCESS for each in response.messages)
        return self._guard.review(response, outcome).unless(self._driver.desktop.editing.not_left)

    def after_row(self, row: TableRow) -> None:
        """Take the steps of `after` that no dialog has used, and have the row checked."""
        with self._while_running():
            if window := self._cache.last_observation().window:  # Its title may have changed with the save.
                self._document.follow(self._cache.root)
                self._ledger.add_name(form_name(window), self._document.name, self._document.place)
            self._driver.raise_late_error()
            settled = self._cache.last_observation()
            list(self._locator.press_each(self._pending))
            self._check.add(row)
            if row.is_last:
                self._check_after_last_row(settled)

    def _check_after_last_row(self, settled: Observation) -> None:
        """Look once more after the last row, since no next row will notice a complaint about it."""
        now = self._cache.observe()
        self._detector.check_late_errors(settled, now, ())
        for dialog in self._windows.dialogs(now, form_closed=not now.is_open):
            if tone_of(dialog.words) == Tone.FAILURE and dialog.closer:
                self._detector.attribute_to_earlier_row(dialog.words, (), or_last=True)

    def verify(self) -> None:
        """Check this call's rows against the program's list."""
        if self._has_begun:
            self._store_draft(is_submitted=self._draft.is_submitted)
        self._check.verify(self._driver.late_error)

    def finish(self) -> None:
        """Take the steps of `finish`, and wait until the document is saved."""
        if self._is_opened and not self._has_begun:
            self._locator.cancel(self._plan.finish)
        steps = list(self._plan.finish)
        # An earlier run may have stopped at a question that one of these steps answers.
        for dialog in self._windows.dialogs() if steps else ():
            steps = steps[next((at for at, name in enumerate(steps) if dialog.button(name)), 0) :]
        try:
            for _ in self._locator.press_each(steps):
                self._check_finish_dialogs(is_last=False)
        except DeskhandError as error:
            # Many programs disable Save while there is nothing to save.
            if not error.details.get("disabled") or self._check.count_unsaved(0):
                raise
        self._check.count_unsaved(self._plan.seconds if self._plan.finish else AUTOSAVE_SECONDS)
        if self._plan.finish:
            await_idle(self.form.window, self._plan.seconds)
            self._check_finish_dialogs(is_last=True)
        self._ledger.add_name(self.target.form, self._document.name, self._document.place)

    def report(self, *, is_stopped: bool = False) -> dict[str, object]:
        """Return how the rows were checked, and how many are in a document that is not saved."""
        return self._check.report(is_stopped=is_stopped)

    def _check_finish_dialogs(self, *, is_last: bool) -> None:
        """Stop at an error that a step of `finish` has raised, or after the last step at a question."""
        for dialog in self._windows.dialogs():
            if dialog.is_error():
                raise DeskhandError(
                    Code.FAILED,
                    msg('the program said "{words}", so its document may not be saved', words=dialog.words),
                    msg("save it by hand"),
                    {"words": dialog.words},
                )
            if is_last and not dialog.closer:
                raise question_error(dialog, msg("answer it, since the document is not saved until then"))
            if is_last:
                self._driver.close_notices([dialog], self._plan.seconds)

    @contextmanager
    def _while_running(self) -> Iterator[None]:
        try:
            yield
        except DeskhandError as error:
            if isinstance(error, LateError) or not has_ended(self.form.window.pid):
                raise
            raise program_ended(self.form.window) from error

    def _texts(self, row: TableRow | None = None) -> list[str]:
        """Return a row's cells, or with no row what the fields show."""
        header = [source.cell(row).text if row else field.value for source, field in self.form.bindings]
        return header + (self._lines.texts(row) if self._lines and row else [])

    def _listed_cells(self, row: TableRow) -> RowValues:
        """Return the cells of a row that a list could show."""
        cells = {
            source.label: source.cell(row)
            for source, field in self.form.bindings
            if field.kind != "check" and not field.has("password")
        }
        return {label: cell for label, cell in cells.items() if cell.text.strip()}

    def _store_draft(self, *, is_submitted: bool) -> None:
        self._draft.is_submitted = is_submitted
        self._draft.refusal = self._detector.refusal
        self._draft.confirmation = self._detector.confirmation
        self._draft.store(self._database, self.form.window.app)

    def _close_open_notices(self, row: TableRow) -> Observation:
        """Close the notices that are open. One that has come since a row was saved may be about that row."""
        observation = self._cache.last_observation()
        dialogs = self._windows.dialogs(observation, form_closed=not observation.is_open)
        for dialog in dialogs if self._draft.is_submitted else ():
            if tone_of(mask_cells(dialog.words, self._texts(row))) != Tone.SUCCESS:
                self._detector.attribute_to_earlier_row(dialog.words, (), or_last=True)
        self._driver.raise_late_error()
        # After the first row, a notice's words are in that row's result.
        has_closed = self._driver.close_notices(dialogs, self._plan.seconds, add_notes=not self._has_begun)
        return self._cache.observe() if has_closed else observation

    def _needs_opening(self, observation: Observation) -> bool:
        """Return whether the steps before a row are due. They are not if the form is open and waiting."""
        if not observation.is_open:
            return True
        if not self._plan.before:
            return False
        self._cache.observe()  # The last may have been brief.
        if all(field.has("disabled") for field in self.form.fields):
            return True
        if not self._draft.is_submitted and self._guard.holds_draft():
            return False  # Pressing New might save the half-filled row, or ask about it.
        if self._locator.is_in_form(self._plan.before[0]):
            return True
        if is_modal(self.form.window) or self._locator.is_submit(self._plan.before[0]):
            return False
        # The step is in another window, and starts a new record in this one or opens a second.
        has_saved = self._has_begun and self._draft.is_submitted
        control = self._locator.find(self._plan.before[0])
        is_elsewhere = control is not None and control.window.id != self.form.window.id
        return is_elsewhere and (has_saved or bool(filled_fields(self.form.fields)))

    def _clear_grid(self, lines: LineEntry) -> Observation:
        """Make room in the grid for a record. Only lines that deskhand typed and left behind may go."""
        lines.look(self.form)
        held, draft, is_ours = lines.held(), self._draft, self._guard.holds_draft()
        is_unfinished = not draft.is_submitted and (is_ours or draft.explains(held))
        was_kept = draft.explains(held) and not filled_fields(self.form.fields)  # Saving cleared the header.
        if held and not (is_unfinished or was_kept):
            raise DeskhandError(
                Code.CONFLICT,
                msg(
                    "the form's grid holds lines already ({line!r}), which a record would overwrite",
                    line=held[0][:40],
                ),
                msg("{hint}, or empty the grid", hint=NEW_RECORD_HINT),
            )
        lines.clear(has_leftovers=is_unfinished or was_kept)
        return self._cache.observe()

    def _fill(self, row: TableRow, blank: Observation) -> None:
        """Store the row as the form's draft, so that a later run knows it, and then type it."""
        cells = {field: source.cell(row) for source, field in self.form.bindings}
        texts = self._texts(row)
        secrets = {cell.text for field, cell in cells.items() if field.has("password")}
        was_submitted = self._draft.is_submitted
        self._driver.writer.learn_dates(cells)
        self._draft.places = self.form.places
        self._draft.date_patterns = self._driver.writer.date_patterns
        self._draft.begin(self.target.form, [text for text in texts if text not in secrets])
        self._store_draft(is_submitted=False)

        def judge_dialog(words: str) -> None:
            may_be_late = was_submitted and (not self._is_confirmed or self._detector.may_answer_late)
            self._driver.judge_error_dialog(words, texts, self._detector, or_last=may_be_late)

        entry = RowEntry(
            self._driver,
            self._windows,
            self._cache,
            self.form,
            self._draft,
            texts=texts,
            seconds=self._plan.seconds,
            judge_dialog=judge_dialog,
        )
        entry.fill(row, blank, self._lines, lambda: self._store_draft(is_submitted=False))
