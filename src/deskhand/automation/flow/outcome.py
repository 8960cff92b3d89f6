"""Waits for what a step should bring about. What was already so before the step proves nothing."""

import time
from collections.abc import Callable, Sequence

from deskhand.automation import wording
from deskhand.automation.awaiting import SURVEY_SECONDS
from deskhand.automation.flow.scene import Scene
from deskhand.automation.program import PASSING, Dialog
from deskhand.automation.watching import Look
from deskhand.automation.wording import Tone
from deskhand.desktop.session import Desktop
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

GLANCE_SECONDS = 0.2  # for a step that expects nothing

_LONGEST_MESSAGE = 300


class Complaint(DeskhandError):
    """A step opened an error dialog that the flow does not expect."""

    def __init__(self, words: str) -> None:
        super().__init__(Code.FAILED, f'the program said "{words}"', "close its dialog", {"words": words})


def is_complaint(words: str, cells: Sequence[str], awaited: Sequence[str]) -> bool:
    failed = wording.tone(wording.without(words, cells)) == Tone.FAILURE and not wording.asks(words)
    return failed and not any(each.casefold() in words.casefold() for each in awaited)


class Outcome:
    """Made just before the step."""

    def __init__(
        self,
        desktop: Desktop,
        scene: Scene,
        cells: Sequence[str],
        awaited: Sequence[str],
        checkpoint: Callable[[], None],
    ) -> None:
        self._desktop, self._scene, self._checkpoint = desktop, scene, checkpoint
        self._cells, self._awaited = cells, awaited
        self._before = scene.last_look()
        self._told: dict[str, str] = {}  # the texts that have changed since, also if they changed back
        self._dialogs: list[str] = []

    def glance(self, seconds: float = GLANCE_SECONDS) -> None:
        self._wait(lambda look, _: self._has_changed(look), seconds)

    def await_change(self, seconds: float) -> None:
        def changed(look: Look, _whole: bool) -> bool:
            tones = {wording.tone(wording.without(text, self._cells)): text for text in self._news()}
            if words := tones.get(Tone.FAILURE) or (not self._has_moved(look) and tones.get(Tone.DOUBT)):
                raise DeskhandError(Code.FAILED, f'the program said "{words}"', "", {"words": words})
            return Tone.BUSY not in tones and self._has_changed(look)

        if not self._wait(changed, seconds):
            raise self._unmet(seconds, "has not changed")

    def await_text(self, text: str, seconds: float) -> None:
        def holds(texts: Sequence[str]) -> bool:
            return any(text.casefold() in each.casefold() for each in texts)

        def is_said(look: Look, whole: bool) -> bool:
            if holds([*self._told.values(), *self._dialogs]):
                return True
            if not self._has_moved(look) or any(wording.tone(each) == Tone.BUSY for each in self._news()):
                return False
            if holds([*look.texts.values(), *look.values.values()]):
                return True
            parts = self._desktop.read(look.form).walk() if whole and look.form else iter(())
            return holds([each.name for each in parts])

        if not self._wait(is_said, seconds):
            stale = holds(list(self._before.texts.values()))
            raise self._unmet(seconds, f'shows "{text}" only from before' if stale else f'shows no "{text}"')

    def _wait(self, test: Callable[[Look, bool], bool], seconds: float) -> bool:
        surveyed = time.monotonic()

        def probe() -> bool:
            nonlocal surveyed
            whole = time.monotonic() - surveyed > SURVEY_SECONDS
            surveyed = time.monotonic() if whole else surveyed
            try:
                look = self._scene.look(whole=whole)
                self._hear(look)
                return test(look, whole)
            except DeskhandError as error:
                if error.code not in PASSING:
                    raise
                return False

        return bool(until(probe, seconds, self._checkpoint))

    def _hear(self, look: Look) -> None:
        for key, text in look.texts.items():
            if key in self._told or wording.timeless(text) != wording.timeless(
                self._before.texts.get(key, "")
            ):
                self._told[key] = text
        known = {each.id for each in self._before.others}
        dialogs = [Dialog.of(self._desktop.read(each)) for each in look.others if each.id not in known]
        self._dialogs = [dialog.words for dialog in dialogs]
        for dialog in dialogs:
            if not dialog.has_fields and is_complaint(dialog.words, self._cells, self._awaited):
                raise Complaint(dialog.words)

    def _news(self) -> list[str]:
        return [text for key, text in self._told.items() if key != "title" and len(text) < _LONGEST_MESSAGE]

    def _has_moved(self, look: Look) -> bool:
        """Whether the fields, the lists or the title have changed: more than a message has."""
        before = self._before
        return (look.values, look.sizes, look.texts.get("title")) != (
            before.values,
            before.sizes,
            before.texts.get("title"),
        )

    def _has_changed(self, look: Look) -> bool:
        windows = [{each.id for each in one.others} for one in (look, self._before)]
        return bool(self._told) or self._has_moved(look) or windows[0] != windows[1]

    def _unmet(self, seconds: float, what: str) -> DeskhandError:
        said = "".join(f'; it said "{words}"' for words in [*self._dialogs, *filter(None, self._news())][:1])
        message = f"after {seconds:g} s {self._scene.window} {what}{said}"
        return DeskhandError(Code.TIMEOUT, message, "if the step did work, change its `expect`")
