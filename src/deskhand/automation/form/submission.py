"""Submits a filled form, answers the dialogs that follow, and waits for the outcome."""

import time
from dataclasses import replace

from deskhand.automation.dialogs import Dialog, ProgramWindows, awaiting_answer
from deskhand.automation.driver import Driver
from deskhand.automation.form.column_match import FormPlan
from deskhand.automation.form.locator import FormLocator
from deskhand.automation.response import ProgramResponse, SaveSignal, Tone, is_question
from deskhand.automation.row_loop import RowNotSent, SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

_ACCEPT_SECONDS = 0.5  # For evidence that the caller does not expect to come.
_NEVER_SENT = (Code.DENIED, Code.NEEDS_FOREGROUND, Code.NOT_FOUND, Code.INVALID_ARGS)


class Submission:
    """Submits one row and follows the program's answer."""

    def __init__(
        self,
        driver: Driver,
        windows: ProgramWindows,
        locator: FormLocator,
        detector: SaveDetector,
        plan: FormPlan,
    ) -> None:
        self._driver, self._windows, self._locator = driver, windows, locator
        self._cache, self._detector, self._plan = locator.cache, detector, plan
        self.pending = list(plan.after)  # The steps of `after` that no dialog has used up yet.

    def press(self) -> None:
        """Press `submit`. Raises `RowNotSent` if the press is sure not to have reached the program."""
        try:
            self._driver.press(
                replace(self._locator.form.submit, button=self._cache.button), seen_enabled=True
            )
        except DeskhandError as error:
            if error.code in _NEVER_SENT:
                raise RowNotSent(
                    error.code, error.message, error.hint, error.details, arguments=error.arguments
                ) from error
            raise

    def await_outcome(self, response: ProgramResponse, row: TableRow) -> SaveOutcome:
        """Wait for the program's answer to a submitted row, and answer its dialogs."""
        detector, plan = self._detector, self._plan
        expects_silence = plan.accept_unverified and not plan.timeout_ms and not detector.has_learned
        patience = _ACCEPT_SECONDS if expects_silence else plan.seconds

        def decide(opened: list[Dialog], whole: bool) -> SaveOutcome | bool | None:
            if dialogs := awaiting_answer(opened, form_closed=not response.last.is_open):
                self._answer(dialogs[0], response)
                return None
            is_final = whole and detector.is_settled(response) and not self._awaits_dialog(response)
            has_responded = response.signals or response.messages or response.has_moved
            has_given_up = whole and not has_responded and time.monotonic() - response.begun > patience
            return detector.judge(response, row, is_final=is_final) or has_given_up

        outcome = self._driver.await_response(
            self._cache, detector, response, row, self._windows.background, decide, plan.seconds
        )
        if isinstance(outcome, SaveOutcome):
            return outcome
        if plan.accept_unverified and response.last.is_open and not response.is_busy:
            return SaveOutcome()
        if not self._windows.all():
            raise DeskhandError(
                Code.NOT_VERIFIED, msg("the program closed before it showed a save"), msg("start it")
            )
        raise _no_evidence_error(response, plan.seconds)

    def _answer(self, dialog: Dialog, response: ProgramResponse) -> None:
        """Close a notice, or answer the question that a step in `after` is for. Any other stops the job."""
        detector, words = self._detector, dialog.words
        tone = detector.tone(words, response)
        asks = is_question(words) and not dialog.closer
        if tone == Tone.FAILURE and asks:
            detector.attribute_to_earlier_row(words, response.cells)
        elif tone == Tone.FAILURE:
            self._driver.judge_error_dialog(words, response.cells, detector, response)
        if not dialog.buttons or (tone == Tone.BUSY and not asks):
            return
        step = next((name for name in self.pending if dialog.button(name)), None)
        # A step answers the question that it was meant for, and not another that has the same buttons.
        is_meant = dialog.closer or (step and detector.is_familiar(words, response))
        button = dialog.button(step) if step and is_meant else dialog.closer
        if button is None:
            raise question_error(
                dialog,
                msg("answer it; a button named in `after` answers a question that comes with every row"),
            )
        if step:
            self.pending.remove(step)
        self._driver.close_dialog(dialog, button, self._plan.seconds, step)
        if dialog.closer:
            response.add_dialog(dialog.window.id, words, tone)
        else:
            response.add_question(words)

    def _awaits_dialog(self, response: ProgramResponse) -> bool:
        """Return whether the next step's button is yet to appear. Its dialog may turn out to be a refusal."""
        is_overdue = time.monotonic() - response.begun > self._plan.seconds
        return bool(self.pending) and not is_overdue and self._locator.find(self.pending[0]) is None


def question_error(dialog: Dialog, hint: str) -> DeskhandError:
    """Build the error for a question of the program that no step answers."""
    buttons = [each.name for each in dialog.buttons]
    return DeskhandError(
        Code.NOT_VERIFIED,
        msg('the program asks "{words}" ({buttons})', words=dialog.words, buttons=joined(", ", buttons)),
        hint,
        {"words": dialog.words, "buttons": buttons},
    )


def _no_evidence_error(response: ProgramResponse, seconds: float) -> DeskhandError:
    message = msg("it was submitted, but {seconds:g} s brought no evidence of a save", seconds=seconds)
    if response.messages:
        message += msg('; it said "{words}"', words=response.messages[0].text)
    elif SaveSignal.CLEARED in response.signals:
        message += msg("; only {signal}", signal=SaveSignal.CLEARED.value)
    return DeskhandError(
        Code.NOT_VERIFIED,
        message,
        msg("`expect` names words that mean saved, `timeout_ms` waits longer, `accept_unverified` goes on"),
    )
