"""Waits for what a program says to a submitted row, and answers its dialogs."""

import time

from deskhand.automation import wording
from deskhand.automation.dialogs import Dialog, ProgramWindows
from deskhand.automation.driver import Driver
from deskhand.automation.form.plan import FormPlan
from deskhand.automation.form.steps import FormSteps
from deskhand.automation.response import Message, Response, Sign
from deskhand.automation.rows import Row, Verdict
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.automation.wording import Tone
from deskhand.errors import Code, DeskhandError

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

    def await_verdict(self, response: Response, row: Row) -> Verdict:
        """Wait for the program's answer, and answer its dialogs."""
        detector, plan = self._detector, self._plan
        self.pending = list(plan.after)
        is_hasty = plan.accept_unverified and not plan.timeout_ms and not detector.has_learned
        patience = ACCEPT_SECONDS if is_hasty else self._plan.seconds

        def decide(observation: Observation, whole: bool) -> Verdict | bool | None:
            dialogs = self._windows.dialogs(observation.others, form_closed=not observation.is_open)
            response.add(observation)
            if dialogs:
                self._answer(dialogs[0], response)
                return None
            is_final = whole and detector.is_settled(response) and not self._awaits_dialog(response)
            is_stirring = response.signs or response.messages or response.has_moved
            has_given_up = whole and not is_stirring and time.monotonic() - response.begun > patience
            return detector.judge(response, row, is_final=is_final) or has_given_up

        verdict = self._driver.await_response(
            self._steps.cache, detector, response, row, decide, self._plan.seconds
        )
        if isinstance(verdict, Verdict):
            return verdict
        if plan.accept_unverified and response.last.is_open and not response.is_busy:
            return Verdict()
        raise self._no_evidence(response)

    def _answer(self, dialog: Dialog, response: Response) -> None:
        """Close a notice, or answer the question that a step in `after` is for. Any other stops the job."""
        detector, words = self._detector, dialog.words
        tone, asks = detector.tone(words, response), wording.asks(words) and not dialog.closer
        is_about_earlier_row = tone == Tone.FAILURE and detector.blame_earlier_row(words, response.cells)
        if tone == Tone.FAILURE and not asks and not is_about_earlier_row:
            raise detector.refusal_error(Message.now(words, tone), response)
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

    def _awaits_dialog(self, response: Response) -> bool:
        """Tell whether the next step's button is yet to appear. Its dialog may turn out to be a refusal."""
        is_overdue = time.monotonic() - response.begun > self._plan.seconds
        return bool(self.pending) and not is_overdue and self._steps.find(self.pending[0]) is None

    def after_finish(self, *, is_last: bool) -> None:
        """Stop at an error that a step of `finish` has raised, or after the last step at a question."""
        for dialog in self._windows.dialogs(self._windows.all()):
            tone = wording.tone(dialog.words)
            if tone == Tone.FAILURE and not wording.asks(dialog.words):
                message = f'the program said "{dialog.words}", so its document may not be saved'
                raise DeskhandError(Code.FAILED, message, "save it by hand", {"words": dialog.words})
            if is_last and not dialog.closer:
                raise _question(dialog, "answer it, since the document is not saved until then")
            if is_last:
                self._steps.close_notices([dialog])

    def _no_evidence(self, response: Response) -> DeskhandError:
        if not self._windows.all():
            return DeskhandError(Code.NOT_VERIFIED, "the program closed before it showed a save", "start it")
        said = f'; it said "{response.messages[0].text}"' if response.messages else ""
        cleared = f"; only {Sign.CLEARED.value}" if Sign.CLEARED in response.signs and not said else ""
        return DeskhandError(
            Code.NOT_VERIFIED,
            f"it was submitted, but {self._plan.seconds:g} s brought no evidence of a save{said}{cleared}",
            "`expect` names words that mean saved, `timeout_ms` waits longer, `accept_unverified` goes on",
        )


def _question(dialog: Dialog, hint: str) -> DeskhandError:
    buttons = [each.name for each in dialog.buttons]
    message = f'the program asks "{dialog.words}" ({", ".join(buttons)})'
    return DeskhandError(Code.NOT_VERIFIED, message, hint, {"words": dialog.words, "buttons": buttons})
