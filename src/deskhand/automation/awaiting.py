"""The wait after a row is submitted, until the program has shown what became of it."""

import time
from collections.abc import Callable, Sequence

from deskhand.automation import wording
from deskhand.automation.evidence import Reaction
from deskhand.automation.program import PASSING, Dialog, Program
from deskhand.automation.watching import Look
from deskhand.automation.wording import Tone
from deskhand.desktop.element import Window
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

SURVEY_SECONDS = 0.4  # between whole reads of a form that keeps us waiting


class Wait:
    def __init__(
        self,
        program: Program,
        form: Window,
        see: Callable[[bool], Look],
        reaction: Reaction,
        after: Sequence[str],
    ) -> None:
        self._program = program
        self._form = form
        self._see = see
        self._reaction = reaction
        self.pending = list(after)  # the steps that no dialog has used up
        self.look: Look | None = None  # the last one, unless something has been pressed since

    def for_evidence(self, patience: float) -> str | None:
        """None if there is none after `patience`, or after the full wait if the program stirs."""
        reaction = self._reaction
        surveyed = begun = time.monotonic()
        evidence: str | None = None

        def decided() -> bool:
            nonlocal surveyed, evidence
            now = time.monotonic()
            whole = now - surveyed > SURVEY_SECONDS or reaction.is_settled()
            surveyed = now if whole else surveyed
            if not self._observe(whole):
                return False
            if reaction.is_as_usual() or (whole and reaction.is_settled() and not self._awaits_dialog()):
                evidence = reaction.verdict()
            return bool(evidence) or (whole and now - begun > patience and not reaction.is_stirring)

        return evidence if until(decided, self._program.seconds) else reaction.verdict()

    def _observe(self, whole: bool) -> bool:
        """Take one look, and answer a dialog. Returns whether the program is at rest."""
        self.look = None
        try:
            look = self._see(whole)
            dialogs = self._program.dialogs(look.others, form_closed=look.form is None)
        except DeskhandError as error:
            if error.code in PASSING:
                return False
            raise
        self._reaction.see(look)
        if dialogs:
            self._answer(dialogs[0])
            return False
        self.look = look
        return True

    def _answer(self, dialog: Dialog) -> None:
        reaction, words = self._reaction, dialog.words
        tone, asks = reaction.tone(words), wording.asks(words) and not dialog.closer
        if tone == Tone.FAILURE and not asks:
            raise reaction.complaint(words)
        if not dialog.buttons or (tone == Tone.BUSY and not asks):
            return
        step = next((name for name in self.pending if dialog.button(name)), None)
        # A step answers the question that it was meant for, and not another that has the same buttons.
        meant = step and (dialog.closer or reaction.is_familiar(words))
        button = dialog.button(step) if step and meant else dialog.closer
        if button is None:
            buttons = [each.name for each in dialog.buttons]
            raise DeskhandError(
                Code.NOT_VERIFIED,
                f'the program asks "{words}" ({", ".join(buttons)})',
                "answer it; a button named in `after` answers a question that comes with every row",
                {"words": words, "buttons": buttons},
            )
        if step:
            self.pending.remove(step)
        self._program.close(dialog, button)
        reaction.answered(words, saved=tone == Tone.SUCCESS and not asks)
        if dialog.closer and tone != Tone.SUCCESS:
            reaction.notice = words

    def _awaits_dialog(self) -> bool:
        """Whether the next step's button is yet to appear. Its dialog may turn out to be a refusal."""
        return bool(self.pending) and self._program.find(self.pending[0], self._form) is None
