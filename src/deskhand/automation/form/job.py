"""Enters one row after another into a form: open, fill, read back, submit, and wait for the verdict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from deskhand.automation import wording
from deskhand.automation.columns import name_key
from deskhand.automation.dialogs import Dialog, ProgramWindows, is_modal
from deskhand.automation.documents import Document, form_name, process_id, version_1_name
from deskhand.automation.driver import Control, Driver, ended
from deskhand.automation.field_entry import HiddenField
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form import open_record
from deskhand.automation.form.answers import FormAnswers
from deskhand.automation.form.draft import Draft
from deskhand.automation.form.locator import Form, await_page
from deskhand.automation.form.mapping import MissingField
from deskhand.automation.form.open_record import Content
from deskhand.automation.form.plan import FormPlan
from deskhand.automation.form.steps import FormSteps
from deskhand.automation.job_check import AUTOSAVE_SECONDS, NEW_RECORD_HINT, JobCheck
from deskhand.automation.ledger import Ledger, Target
from deskhand.automation.records import Record
from deskhand.automation.response import Sign
from deskhand.automation.rows import LateError, NotSent, Refused, Row, Verdict
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.automation.wording import Tone
from deskhand.desktop.element import Window
from deskhand.desktop.endings import has_ended
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.state import State

ENABLE_SECONDS = 5.0
BLANK_SECONDS = 1.0  # for a form to move on to a new record

_TOOLS = {"check": "ui_check", "radio": "ui_check", "choice": "ui_select"}
_NEVER_SENT = (Code.DENIED, Code.NEEDS_FOREGROUND, Code.NOT_FOUND, Code.INVALID_ARGS)


class FormJob:
    """The `Destination` of `fill_form`. Call `start`, then `begin`, and then hand it to the row loop."""

    check: JobCheck
    target: Target  # where the rows go

    def __init__(
        self, driver: Driver, state: State, window: Window, plan: FormPlan, notes: list[str]
    ) -> None:
        self._driver, self._state, self._plan, self._notes = driver, state, plan, notes
        self._seconds = plan.seconds
        self._windows = ProgramWindows(driver.desktop, window)
        self._draft = Draft.load(state, window.app)
        if self._draft.process != (process := process_id(window.pid)):
            self._draft = Draft(process=process)
        self._steps = FormSteps(driver, self._windows, plan, self._draft)
        self._cache = self._steps.cache
        self._detector = SaveDetector(
            plan.expect, is_hasty=plan.accept_unverified, timeout_ms=plan.timeout_ms
        )
        self._answers = FormAnswers(driver, self._steps, self._windows, self._detector, plan)
        self._detector.refusal, self._detector.confirmation = self._draft.refusal, self._draft.confirmation
        self._is_opened = False  # the steps before the next row have been taken
        self._has_begun = False  # a row has been typed
        self._harmless: set[tuple[object, ...]] = set()  # contents that were no record
        self._has_made_room = False  # the form emptied a field, or closed, after the last row
        self._is_typed_over = False  # the row in hand went into a form that still showed the row before
        self._is_confirmed = True  # the program has said that it saved the last row

    @property
    def form(self) -> Form:
        return self._steps.form

    @property
    def mapping(self) -> dict[str, str]:
        """The label of each column's field."""
        return {
            source.column.name: field.label for source, field in self.form.bindings if not source.is_constant
        }

    def start(self, *, may_act: bool) -> None:
        """Find the form and match its fields. If only the steps before a row open it, they are taken."""
        windows = self._windows
        await_page(self._driver, windows.named, self._seconds)
        self._steps.track_background(with_named=bool(self._plan.before))
        try:
            self._steps.adopt(
                [windows.named, *windows.all()] if self._plan.before else [windows.named], may_act
            )
        except MissingField as fault:
            if not self._plan.before:
                raise
            if not may_act:
                fault.hint = f"a dry run presses nothing, so open the form first; or {fault.hint}"
                raise
            self._detector.idle_texts = self._steps.background_texts
            self._close_notices(windows.dialogs(windows.all()))
            self._steps.open(self._plan.before, is_open=False)
            self._is_opened = True
        self._driver.conceal_passwords({field: source.column for source, field in self.form.bindings})
        for field in self.form.fields:
            self._driver.permit(_TOOLS.get(field.kind, "ui_set_value"), self.form.window.app)
        self._document = Document(self._driver.desktop, self.form.window)
        self._document.follow(self.form.root)
        # A title that quotes what an earlier run left in the fields goes by the name that it had then.
        quotes_draft = self._holds_draft() and wording.names(self.form.window.title, self._texts())
        name = self._draft.form if quotes_draft else form_name(self.form.window)
        if name == self._draft.form and self._draft.has_trace(self._texts()):
            self._driver.writer.recalled_patterns = self._draft.date_patterns
        constants = {
            name_key(f.label): s.column.identities()[0] for s, f in self.form.bindings if s.is_constant
        }
        self.target = self._document.target(name, constants, version_1_name(self.form.window))

    def begin(self, ledger: Ledger, rows: Sequence[Row]) -> None:
        """Read the program's lists, and hold what the ledger says of earlier runs against them."""
        self._ledger = ledger
        typed = [source.label for source, field in self.form.bindings if field.is_typed]
        self.check = JobCheck(
            self._driver.desktop, self._cache, ledger, self._document, self._record, typed, self._notes
        )
        self.check.has_open_draft = self._holds_draft() and not self._draft.is_submitted
        self.check.review(rows)

    def check_dates(self, rows: Sequence[Row]) -> None:
        """Raise what the first row would, if the order of day and month is unclear. It changes nothing."""
        cells = {field: source.cell(row) for row in rows for source, field in self.form.bindings}
        self._driver.writer.learn_dates(cells, may_probe=False)

    def prepare(self, row: Row) -> None:
        with self._while_running():
            observation = self._clear_the_way(row)
            if not self._is_opened and self._needs_opening(observation):
                self._steps.open(self._plan.before, is_open=observation.is_open)
                self._is_opened = True
                observation = self._clear_the_way(row)
            was_opened, self._is_opened = self._is_opened, False
            self._require_new_record(was_opened)
            if not self._has_begun:
                self._detector.idle_texts |= {*observation.texts.values(), *self._steps.background_texts}
                self._has_begun = True
            self._fill(row, observation)

    def send(self, row: Row) -> Verdict:
        with self._while_running():
            # Until it is known how the program answers, nothing that was there before may pass for news.
            is_known = self._detector.has_learned
            before = self._cache.last_observation() if is_known else self._cache.observe(whole=True)
            response = self._detector.begin(before, self._texts(row))
            self._store_draft(is_submitted=True)
            try:
                self._submit()
                verdict = self._answers.await_verdict(response, row)
            except (Refused, NotSent):
                self._store_draft(is_submitted=False)
                if self._detector.late_error:  # with on_error="skip" the job would go on
                    self._ledger.forget(row.number)
                    raise self._detector.late_error from None
                raise
        self._is_confirmed = any(each.tone == Tone.SUCCESS for each in response.messages)
        self._has_made_room = bool(response.emptied() or response.signs.keys() & {Sign.CLEARED, Sign.CLOSED})
        if self._is_typed_over and not open_record.shows_new_record(response):
            return verdict.unless(open_record.MAY_HAVE_REPLACED)
        return verdict.unless(self._driver.desktop.editing.not_left)

    def tidy(self, row: Row) -> None:
        with self._while_running():
            self._note_title()
            if self._detector.late_error:
                raise self._detector.late_error
            settled = self._cache.last_observation()
            list(self._steps.press_each(self._answers.pending))
            self.check.add(row)
            if row.is_last:
                self._hear_last_words(settled)

    def _hear_last_words(self, settled: Observation) -> None:
        """Look once more after the last row, since no next row will notice a complaint about it."""
        now = self._cache.observe()
        self._detector.hear_late_complaints(settled, now, ())
        for dialog in self._windows.dialogs(now.others, form_closed=not now.is_open):
            if wording.tone(dialog.words) == Tone.FAILURE and dialog.closer:
                self._detector.blame_earlier_row(dialog.words, (), or_last=True)

    def verify(self) -> None:
        if self._has_begun:
            self._store_draft(is_submitted=self._draft.is_submitted)
        self.check.verify(self._detector.late_error)

    def finish(self) -> None:
        if self._is_opened and not self._has_begun:
            self._steps.cancel(self._plan.finish)
        steps = list(self._plan.finish)
        # An earlier run may have stopped at a question that one of these steps answers.
        for dialog in self._windows.dialogs(self._windows.all()) if steps else ():
            steps = steps[next((at for at, name in enumerate(steps) if dialog.button(name)), 0) :]
        try:
            for _ in self._steps.press_each(steps):
                self._answers.after_finish(is_last=False)
        except DeskhandError as error:
            # Many programs disable Save while there is nothing to save.
            if not error.details.get("disabled") or self.check.count_unsaved(0):
                raise
        self.check.count_unsaved(self._seconds if self._plan.finish else AUTOSAVE_SECONDS)
        if self._plan.finish:
            self._steps.await_rest()
            self._answers.after_finish(is_last=True)
        self._ledger.add_name(self.target.form, self._document.name, self._document.place)

    @contextmanager
    def _while_running(self) -> Iterator[None]:
        try:
            yield
        except DeskhandError as error:
            if isinstance(error, LateError) or not has_ended(self.form.window.pid):
                raise
            raise ended(self.form.window) from error

    def _texts(self, row: Row | None = None) -> list[str]:
        """Give a row's cells, or with no row what the fields show."""
        return [source.cell(row).text if row else field.value for source, field in self.form.bindings]

    def _record(self, row: Row) -> Record:
        """Give the cells of a row that a list could show."""
        cells = {source.label: source.cell(row) for source, field in self.form.bindings if _is_listed(field)}
        return {label: cell for label, cell in cells.items() if cell.text.strip()}

    def _holds_draft(self) -> bool:
        return self._draft.explains([field.value for field in open_record.filled_fields(self.form.fields)])

    def _shows_saved_row(self) -> bool:
        """Tell whether the form has stayed on the last row. One that keeps only a few values has not."""
        if self._has_made_room or not (self._draft.is_submitted and self._holds_draft()):
            return False
        filled = open_record.filled_fields(self.form.fields)
        return self._has_begun or len(filled) * 2 > sum(field.is_typed for field in self.form.fields)

    def _store_draft(self, *, is_submitted: bool) -> None:
        self._draft.is_submitted = is_submitted
        self._draft.refusal, self._draft.confirmation = self._detector.refusal, self._detector.confirmation
        self._draft.store(self._state, self.form.window.app)

    def _note_title(self) -> None:
        if window := self._cache.last_observation().window:
            self._document.follow(self._cache.root)
            self._ledger.add_name(form_name(window), self._document.name, self._document.place)

    def _clear_the_way(self, row: Row) -> Observation:
        """Close the notices that are open. One that has come since a row was saved may be about that row."""
        observation = self._cache.last_observation()
        dialogs = self._windows.dialogs(observation.others, form_closed=not observation.is_open)
        for dialog in dialogs if self._draft.is_submitted else ():
            if wording.tone(wording.without(dialog.words, self._texts(row))) != Tone.SUCCESS:
                self._detector.blame_earlier_row(dialog.words, (), or_last=True)
        if self._detector.late_error:
            raise self._detector.late_error
        return self._cache.observe() if self._close_notices(dialogs) else observation

    def _close_notices(self, dialogs: Sequence[Dialog]) -> bool:
        notices = self._steps.close_notices(dialogs)
        if not self._has_begun:  # later ones are in the rows' results
            self._notes += [f'closed a notice that was open: "{words}"' for words in notices]
        return bool(notices)

    def _needs_opening(self, observation: Observation) -> bool:
        """Tell whether the steps before a row are due. They are not if the form is open and waiting."""
        if not observation.is_open:
            return True
        if not self._plan.before:
            return False
        self._cache.observe()  # the last may have been brief
        if all(field.has("disabled") for field in self.form.fields):
            return True
        if not self._draft.is_submitted and self._holds_draft():
            return False  # pressing New might save the half-filled row, or ask about it
        if self._steps.is_in_form(self._plan.before[0]):
            return True
        if is_modal(self.form.window) or self._steps.is_submit(self._plan.before[0]):
            return False
        # The step is in another window, and starts a new record in this one or opens a second.
        has_saved = self._has_begun and self._draft.is_submitted
        control = self._steps.find(self._plan.before[0])
        is_elsewhere = control is not None and control.window.id != self.form.window.id
        return is_elsewhere and (has_saved or bool(open_record.filled_fields(self.form.fields)))

    def _require_new_record(self, was_opened: bool) -> None:
        """Stop if the form is showing a record that exists, since submitting would overwrite it."""
        if open_record.ADDS.match(self._plan.submit):
            return
        was_opened = was_opened or self._leave_saved_record()
        self._is_typed_over = not was_opened and self._shows_saved_row()
        if self._content() in self._harmless:
            return

        def classify() -> Content:
            return open_record.classify(self._driver.desktop, self._cache, self._draft, was_opened=was_opened)

        content = classify()
        if content == Content.LISTED_RECORD and open_record.STARTS_NEW.match(self._plan.submit):
            # A sheet's data form has no other way to a new record than past the last one.
            open_record.browse_to_blank(self._driver, self._cache)
            content = classify()
        if content != Content.HARMLESS and was_opened:
            until(lambda: self._cache.observe() and classify() == Content.HARMLESS, BLANK_SECONDS)
            content = classify()
        if content != Content.HARMLESS:
            raise open_record.overwrite_error(self.form.fields, NEW_RECORD_HINT)
        self._harmless.add(self._content())

    def _leave_saved_record(self) -> bool:
        """Press the New button beside `submit` if the form shows the last row. Returns whether it did.

        Nothing on the screen tells a form that merely keeps its values from one that would overwrite them.
        """
        submit = self._cache.button
        if not (submit and self._draft.is_submitted and self._holds_draft()):
            return False
        if (button := open_record.new_button_beside(submit)) is None:
            return False
        self._cache.invalidate()
        self._driver.press(Control(button.name, button.window, button))
        until(lambda: self._cache.observe() and not self._holds_draft(), BLANK_SECONDS)
        note = f"{button.name} was pressed between rows, since the form stays on the record that it has saved"
        self._notes += [note] if note not in self._notes else []
        return True

    def _content(self) -> tuple[object, ...]:
        """Sum up what the form holds: which fields are filled, and by whom."""
        labels = [field.label for field in open_record.filled_fields(self.form.fields)]
        return (*labels, self._holds_draft(), self._draft.is_submitted) if labels else ()

    def _fill(self, row: Row, blank: Observation) -> None:
        texts = self._texts(row)
        secrets = {source.cell(row).text for source, field in self.form.bindings if field.has("password")}
        was_submitted = self._draft.is_submitted
        cells = {field: source.cell(row) for source, field in self.form.bindings}
        self._driver.writer.learn_dates(cells)
        self._draft.places, self._draft.date_patterns = self.form.places, self._driver.writer.date_patterns
        self._draft.begin(self.target.form, [text for text in texts if text not in secrets])
        self._store_draft(is_submitted=False)

        def inspect(observation: Observation) -> None:
            self._detector.hear_late_complaints(blank, observation, texts)
            for dialog in self._windows.dialogs(observation.others):
                if wording.tone(wording.without(dialog.words, texts)) == Tone.SUCCESS and dialog.closer:
                    self._steps.close_notices([dialog])
                    continue
                may_be_late = was_submitted and (not self._is_confirmed or self._detector.has_suspects)
                if not self._detector.blame_earlier_row(dialog.words, texts, or_last=may_be_late):
                    message = f'before it was submitted, the program said "{dialog.words}"'
                    raise Refused(Code.FAILED, message, "", {"words": dialog.words})
            if self._detector.late_error:
                raise self._detector.late_error

        try:
            observation = self._driver.fill(self._cache, cells, inspect)
            # Some forms enable their button only when a key comes, and a batch sends none.
            if observation.is_blocked and self._driver.writer.avoid_batches(cells):
                observation = self._driver.fill(self._cache, cells, inspect)
            self._draft.note_shown(
                field.value for field in cells if field.is_typed and not field.has("password")
            )
        except HiddenField as error:
            hidden = [source for source, field in self.form.bindings if field is error.field]
            root = self._driver.read(self.form.window, hidden=True)
            raise MissingField(root.window.title, hidden, find_form_fields(root)) from None
        if observation.is_blocked:
            self._await_button(blank)

    def _await_button(self, blank: Observation) -> None:
        """Some forms refuse a row by keeping their button disabled."""
        until(lambda: not self._cache.observe().is_blocked, min(ENABLE_SECONDS, self._seconds))
        observation = self._cache.observe(whole=True)
        if observation.is_blocked:
            news = [text for key, text in observation.texts.items() if text and text != blank.texts.get(key)]
            said = f': "{news[0]}"' if news else ""
            raise Refused(Code.FAILED, f"{self._cache.button} stays disabled{said}")

    def _submit(self) -> None:
        self._cache.invalidate()
        try:
            self._driver.press(replace(self.form.submit, button=self._cache.button), seen_enabled=True)
        except DeskhandError as error:
            if error.code in _NEVER_SENT:
                raise NotSent(error.code, error.message, error.hint, error.details) from error
            raise


def _is_listed(field: Field) -> bool:
    return field.kind != "check" and not field.has("password")
