"""Enters one row after another into a form: open, fill, read back, submit, and wait for the verdict."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from deskhand.automation.columns import name_key
from deskhand.automation.dialogs import Dialog, ProgramWindows, is_modal
from deskhand.automation.documents import OpenDocument, form_name, process_id, version_1_name
from deskhand.automation.driver import Driver, NamedControl, program_ended
from deskhand.automation.field_entry import HiddenField
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form import open_record
from deskhand.automation.form.bindings import FormPlan, MissingField
from deskhand.automation.form.locator import Form, FormSteps, await_page
from deskhand.automation.form.open_record import FormContent, FormDraft
from deskhand.automation.job_check import AUTOSAVE_SECONDS, NEW_RECORD_HINT, JobCheck
from deskhand.automation.ledger import JobTarget, Ledger
from deskhand.automation.records import RowValues
from deskhand.automation.response import (
    ProgramMessage,
    ProgramResponse,
    SaveSignal,
    Tone,
    is_question,
    mask_cells,
    quotes_cell,
    tone_of,
)
from deskhand.automation.rows import LateError, RowNotSent, RowRefused, SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.desktop.element import Window
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.state import State
from deskhand.system.liveness import has_ended

ACCEPT_SECONDS = 0.5  # for evidence that the caller does not expect to come


class FormAnswers:
    """Closes notices, answers the questions that the caller has foreseen, and stops at any other."""

    def __init__(
        self,
        driver: Driver,
        steps: FormSteps,
        windows: ProgramWindows,
        detector: SaveDetector,
        plan: FormPlan,
    ) -> None:
        self._driver, self._steps, self._windows = driver, steps, windows
        self._detector, self._plan = detector, plan
        self.pending: list[str] = []  # the steps after the last row that no dialog has used up

    def await_outcome(self, response: ProgramResponse, row: TableRow) -> SaveOutcome:
        """Wait for the program's answer, and answer its dialogs."""
        detector, plan = self._detector, self._plan
        self.pending = list(plan.after)
        accept_unverified = plan.accept_unverified and not plan.timeout_ms and not detector.has_learned
        patience = ACCEPT_SECONDS if accept_unverified else self._plan.seconds

        def decide(observation: Observation, whole: bool) -> SaveOutcome | bool | None:
            dialogs = self._windows.dialogs(observation.others, form_closed=not observation.is_open)
            response.add(observation)
            if dialogs:
                self._answer(dialogs[0], response)
                return None
            is_final = whole and detector.is_settled(response) and not self._awaits_dialog(response)
            has_responded = response.signals or response.messages or response.has_moved
            has_given_up = whole and not has_responded and time.monotonic() - response.begun > patience
            return detector.judge(response, row, is_final=is_final) or has_given_up

        outcome = self._driver.await_response(
            self._steps.cache, detector, response, row, decide, self._plan.seconds
        )
        if isinstance(outcome, SaveOutcome):
            return outcome
        if plan.accept_unverified and response.last.is_open and not response.is_busy:
            return SaveOutcome()
        raise self._no_evidence(response)

    def _answer(self, dialog: Dialog, response: ProgramResponse) -> None:
        """Close a notice, or answer the question that a step in `after` is for. Any other stops the job."""
        detector, words = self._detector, dialog.words
        tone, asks = detector.tone(words, response), is_question(words) and not dialog.closer
        is_about_earlier_row = tone == Tone.FAILURE and detector.attribute_to_earlier_row(
            words, response.cells
        )
        if tone == Tone.FAILURE and not asks and not is_about_earlier_row:
            raise detector.refusal_error(ProgramMessage.now(words, tone), response)
        if not dialog.buttons or (tone == Tone.BUSY and not asks):
            return
        step = next((name for name in self.pending if dialog.button(name)), None)
        # A step answers the question that it was meant for, and not another that has the same buttons.
        is_meant = step and (dialog.closer or detector.is_familiar(words, response))
        button = dialog.button(step) if step and is_meant else dialog.closer
        if button is None:
            raise _question(
                dialog, "answer it; a button named in `after` answers a question that comes with every row"
            )
        if step:
            self.pending.remove(step)
        self._steps.close(dialog, button)
        if dialog.closer:
            response.add_dialog(dialog.window.id, words, tone)
        else:
            response.add_question(words)

    def _awaits_dialog(self, response: ProgramResponse) -> bool:
        """Tell whether the next step's button is yet to appear. Its dialog may turn out to be a refusal."""
        is_overdue = time.monotonic() - response.begun > self._plan.seconds
        return bool(self.pending) and not is_overdue and self._steps.find(self.pending[0]) is None

    def after_finish(self, *, is_last: bool) -> None:
        """Stop at an error that a step of `finish` has raised, or after the last step at a question."""
        for dialog in self._windows.dialogs(self._windows.all()):
            tone = tone_of(dialog.words)
            if tone == Tone.FAILURE and not is_question(dialog.words):
                message = f'the program said "{dialog.words}", so its document may not be saved'
                raise DeskhandError(Code.FAILED, message, "save it by hand", {"words": dialog.words})
            if is_last and not dialog.closer:
                raise _question(dialog, "answer it, since the document is not saved until then")
            if is_last:
                self._steps.close_notices([dialog])

    def _no_evidence(self, response: ProgramResponse) -> DeskhandError:
        if not self._windows.all():
            return DeskhandError(Code.NOT_VERIFIED, "the program closed before it showed a save", "start it")
        said = f'; it said "{response.messages[0].text}"' if response.messages else ""
        cleared = (
            f"; only {SaveSignal.CLEARED.value}"
            if SaveSignal.CLEARED in response.signals and not said
            else ""
        )
        return DeskhandError(
            Code.NOT_VERIFIED,
            f"it was submitted, but {self._plan.seconds:g} s brought no evidence of a save{said}{cleared}",
            "`expect` names words that mean saved, `timeout_ms` waits longer, `accept_unverified` goes on",
        )


def _question(dialog: Dialog, hint: str) -> DeskhandError:
    buttons = [each.name for each in dialog.buttons]
    message = f'the program asks "{dialog.words}" ({", ".join(buttons)})'
    return DeskhandError(Code.NOT_VERIFIED, message, hint, {"words": dialog.words, "buttons": buttons})


ENABLE_SECONDS = 5.0
BLANK_SECONDS = 1.0  # for a form to move on to a new record

_TOOLS = {"check": "ui_check", "radio": "ui_check", "choice": "ui_select"}
_NEVER_SENT = (Code.DENIED, Code.NEEDS_FOREGROUND, Code.NOT_FOUND, Code.INVALID_ARGS)


class FormJob:
    """The `Destination` of `fill_form`. Call `start`, then `begin`, and then hand it to the row loop."""

    check: JobCheck
    target: JobTarget  # where the rows go

    def __init__(
        self, driver: Driver, state: State, window: Window, plan: FormPlan, notes: list[str]
    ) -> None:
        self._driver, self._state, self._plan, self._notes = driver, state, plan, notes
        self._seconds = plan.seconds
        self._windows = ProgramWindows(driver.desktop, window)
        self._draft = FormDraft.load(state, window.app)
        if self._draft.process != (process := process_id(window.pid)):
            self._draft = FormDraft(process=process)
        self._steps = FormSteps(driver, self._windows, plan, self._draft)
        self._cache = self._steps.cache
        self._detector = SaveDetector(
            plan.expect, accept_unverified=plan.accept_unverified, timeout_ms=plan.timeout_ms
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
        self._document = OpenDocument(self._driver.desktop, self.form.window)
        self._document.follow(self.form.root)
        # A title that quotes what an earlier run left in the fields goes by the name that it had then.
        quotes_draft = self._holds_draft() and quotes_cell(self.form.window.title, self._texts())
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
        self.check = JobCheck(
            self._driver.desktop, self._cache, ledger, self._document, self._record, typed, self._notes
        )
        self.check.has_open_draft = self._holds_draft() and not self._draft.is_submitted
        self.check.review(rows)

    def check_dates(self, rows: Sequence[TableRow]) -> None:
        """Raise what the first row would, if the order of day and month is unclear. It changes nothing."""
        cells = {field: source.cell(row) for row in rows for source, field in self.form.bindings}
        self._driver.writer.learn_dates(cells, may_probe=False)

    def prepare(self, row: TableRow) -> None:
        with self._while_running():
            observation = self._close_open_notices(row)
            if not self._is_opened and self._needs_opening(observation):
                self._steps.open(self._plan.before, is_open=observation.is_open)
                self._is_opened = True
                observation = self._close_open_notices(row)
            was_opened, self._is_opened = self._is_opened, False
            self._require_new_record(was_opened)
            if not self._has_begun:
                self._detector.idle_texts |= {*observation.texts.values(), *self._steps.background_texts}
                self._has_begun = True
            self._fill(row, observation)

    def send(self, row: TableRow) -> SaveOutcome:
        with self._while_running():
            # Until it is known how the program answers, nothing that was there before may pass for news.
            is_known = self._detector.has_learned
            before = self._cache.last_observation() if is_known else self._cache.observe(whole=True)
            response = self._detector.begin(before, self._texts(row))
            self._store_draft(is_submitted=True)
            try:
                self._submit()
                outcome = self._answers.await_outcome(response, row)
            except (RowRefused, RowNotSent):
                self._store_draft(is_submitted=False)
                if self._detector.late_error:  # with on_error="skip" the job would go on
                    self._ledger.forget(row.number)
                    raise self._detector.late_error from None
                raise
        self._is_confirmed = any(each.tone == Tone.SUCCESS for each in response.messages)
        self._has_made_room = bool(
            response.emptied() or response.signals.keys() & {SaveSignal.CLEARED, SaveSignal.CLOSED}
        )
        if self._is_typed_over and not open_record.shows_new_record(response):
            return outcome.unless(open_record.MAY_HAVE_REPLACED)
        return outcome.unless(self._driver.desktop.editing.not_left)

    def after_row(self, row: TableRow) -> None:
        with self._while_running():
            self._note_title()
            if self._detector.late_error:
                raise self._detector.late_error
            settled = self._cache.last_observation()
            list(self._steps.press_each(self._answers.pending))
            self.check.add(row)
            if row.is_last:
                self._check_after_last_row(settled)

    def _check_after_last_row(self, settled: Observation) -> None:
        """Look once more after the last row, since no next row will notice a complaint about it."""
        now = self._cache.observe()
        self._detector.check_late_errors(settled, now, ())
        for dialog in self._windows.dialogs(now.others, form_closed=not now.is_open):
            if tone_of(dialog.words) == Tone.FAILURE and dialog.closer:
                self._detector.attribute_to_earlier_row(dialog.words, (), or_last=True)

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
            raise program_ended(self.form.window) from error

    def _texts(self, row: TableRow | None = None) -> list[str]:
        """Give a row's cells, or with no row what the fields show."""
        return [source.cell(row).text if row else field.value for source, field in self.form.bindings]

    def _record(self, row: TableRow) -> RowValues:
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

    def _close_open_notices(self, row: TableRow) -> Observation:
        """Close the notices that are open. One that has come since a row was saved may be about that row."""
        observation = self._cache.last_observation()
        dialogs = self._windows.dialogs(observation.others, form_closed=not observation.is_open)
        for dialog in dialogs if self._draft.is_submitted else ():
            if tone_of(mask_cells(dialog.words, self._texts(row))) != Tone.SUCCESS:
                self._detector.attribute_to_earlier_row(dialog.words, (), or_last=True)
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

        def classify() -> FormContent:
            return open_record.classify(self._driver.desktop, self._cache, self._draft, was_opened=was_opened)

        content = classify()
        if content == FormContent.LISTED_RECORD and open_record.STARTS_NEW.match(self._plan.submit):
            # A sheet's data form has no other way to a new record than past the last one.
            open_record.browse_to_blank(self._driver, self._cache)
            content = classify()
        if content != FormContent.HARMLESS and was_opened:
            until(lambda: self._cache.observe() and classify() == FormContent.HARMLESS, BLANK_SECONDS)
            content = classify()
        if content != FormContent.HARMLESS:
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
        self._driver.press(NamedControl(button.name, button.window, button))
        until(lambda: self._cache.observe() and not self._holds_draft(), BLANK_SECONDS)
        note = f"{button.name} was pressed between rows, since the form stays on the record that it has saved"
        self._notes += [note] if note not in self._notes else []
        return True

    def _content(self) -> tuple[object, ...]:
        """Sum up what the form holds: which fields are filled, and by whom."""
        labels = [field.label for field in open_record.filled_fields(self.form.fields)]
        return (*labels, self._holds_draft(), self._draft.is_submitted) if labels else ()

    def _fill(self, row: TableRow, blank: Observation) -> None:
        texts = self._texts(row)
        secrets = {source.cell(row).text for source, field in self.form.bindings if field.has("password")}
        was_submitted = self._draft.is_submitted
        cells = {field: source.cell(row) for source, field in self.form.bindings}
        self._driver.writer.learn_dates(cells)
        self._draft.places, self._draft.date_patterns = self.form.places, self._driver.writer.date_patterns
        self._draft.begin(self.target.form, [text for text in texts if text not in secrets])
        self._store_draft(is_submitted=False)

        def inspect(observation: Observation) -> None:
            self._detector.check_late_errors(blank, observation, texts)
            for dialog in self._windows.dialogs(observation.others):
                if tone_of(mask_cells(dialog.words, texts)) == Tone.SUCCESS and dialog.closer:
                    self._steps.close_notices([dialog])
                    continue
                may_be_late = was_submitted and (not self._is_confirmed or self._detector.may_answer_late)
                if not self._detector.attribute_to_earlier_row(dialog.words, texts, or_last=may_be_late):
                    message = f'before it was submitted, the program said "{dialog.words}"'
                    raise RowRefused(Code.FAILED, message, "", {"words": dialog.words})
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
            raise RowRefused(Code.FAILED, f"{self._cache.button} stays disabled{said}")

    def _submit(self) -> None:
        self._cache.invalidate()
        try:
            self._driver.press(replace(self.form.submit, button=self._cache.button), seen_enabled=True)
        except DeskhandError as error:
            if error.code in _NEVER_SENT:
                raise RowNotSent(error.code, error.message, error.hint, error.details) from error
            raise


def _is_listed(field: Field) -> bool:
    return field.kind != "check" and not field.has("password")
