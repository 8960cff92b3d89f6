"""Collects what a program shows after something was pressed. What was already so before proves nothing."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from deskhand.automation import wording
from deskhand.automation.documents import has_unsaved_mark
from deskhand.automation.fields import Field
from deskhand.automation.window_cache import Observation
from deskhand.automation.wording import Tone
from deskhand.desktop.element import BROWSERS

LONGEST_MESSAGE = 300  # characters; a longer text is a document


class Sign(Enum):
    """A kind of evidence that a row was saved, in the words of the result."""

    CLEARED = "the fields were cleared"
    CLOSED = "the form closed"
    LIST = "a list grew"
    WRITTEN = "its document was saved"
    MESSAGE = "it said"  # that it has saved
    CHANGE = "it showed"  # something that is neither plainly good nor bad


@dataclass(frozen=True)
class Message:
    """Words that the program has shown anew."""

    text: str
    tone: Tone
    at: float  # when it was first seen
    is_dialog: bool = False

    @classmethod
    def now(cls, text: str, tone: Tone) -> "Message":
        """Make the message of a dialog that has just been seen."""
        return cls(text, tone, time.monotonic(), is_dialog=True)


class Response:
    """All that was seen since one control was pressed."""

    def __init__(self, before: Observation, cells: Sequence[str], restless: set[str], idle: set[str]) -> None:
        self.before = self.last = before
        self.cells = cells
        self.begun = self.changed_at = time.monotonic()
        self.signs: dict[Sign, float] = {}  # those that are not words, with when each was first seen
        self.questions: list[str] = []
        self._idle = idle  # what the program showed before any row
        self._restless = restless  # the texts that change by themselves; it is added to
        self._messages: dict[str, Message] = {}

    @property
    def messages(self) -> list[Message]:
        return [message for message in self._messages.values() if message.text]

    @property
    def standing(self) -> list[str]:
        """The texts that were there before, and still are."""
        return [text for key, text in self.last.texts.items() if text and key not in self._messages]

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self.changed_at

    @property
    def is_busy(self) -> bool:
        """Whether the program says that it is still at work."""
        return any(self.last.texts.get(key) for key, each in self._messages.items() if each.tone == Tone.BUSY)

    @property
    def is_rebuilt(self) -> bool:
        """Whether the program has made the form anew, as a page does that reloads."""
        return self.last.generation != self.before.generation

    @property
    def has_moved(self) -> bool:
        """Whether the fields, the lists or the title have changed: more than a message has."""
        return _state(self.last) != _state(self.before)

    @property
    def has_other_windows(self) -> bool:
        return {each.id for each in self.last.others} != {each.id for each in self.before.others}

    def tone(self, words: str) -> Tone:
        """Sort the program's words, with the row's own cells set aside."""
        return wording.tone(wording.without(words, self.cells))

    def is_tally(self, words: str) -> bool:
        """Tell whether words are the title, or an earlier text with other numbers, such as "3 records"."""
        earlier = (text for text in self.before.texts.values() if text != words)
        is_recounted = wording.shape(words) in map(wording.shape, earlier) and any(map(str.isdigit, words))
        return is_recounted or words == self.last.texts.get("title")

    def has_own_number(self, words: str) -> bool:
        """Tell whether words hold a number that is neither the row's nor the time, as a record's would be."""
        return not wording.is_repeatable(wording.without(words, self.cells))

    def add(self, observation: Observation) -> None:
        """Take in one more observation."""
        now = time.monotonic()
        last, self.last = self.last, observation
        if _state(observation)[:-1] != _state(last)[:-1]:
            self.changed_at = now
        # On a page that has reloaded every element is new. Only new words, a verdict or an alert are news.
        texts = self.before.texts.values() if self.is_rebuilt else ()
        old_texts = {text for text in texts if text in self._idle or self.tone(text) != Tone.SUCCESS}
        known = set(last.texts.values())
        for key, text in observation.texts.items():
            if key not in last.texts and text in known and self.tone(text) == Tone.NEUTRAL:
                continue  # the same label as a new element
            if key == "title" and observation.window and observation.window.toolkit in BROWSERS:
                continue  # it shows the address while a page loads
            if text != last.texts.get(key, "") and (text not in old_texts or key in observation.alerts):
                self._hear(key, text, last.texts.get(key, ""), now)
        if any(size > self.before.sizes.get(key, size) for key, size in observation.sizes.items()):
            self.signs.setdefault(Sign.LIST, now)
        if _is_unsaved(self.before) and observation.window and not _is_unsaved(observation):
            self.signs.setdefault(Sign.WRITTEN, now)
        if observation.is_open:
            closed_at = self.signs.pop(Sign.CLOSED, now)
            if self._is_cleared():
                self.signs.setdefault(Sign.CLEARED, closed_at)
        elif observation.window or observation.others:  # with no window left, it may as well have crashed
            self.signs.setdefault(Sign.CLOSED, now)

    def add_dialog(self, key: str, words: str, tone: Tone) -> None:
        """Take in what a dialog says."""
        if key not in self._messages or self._messages[key].text != words:
            self.changed_at = time.monotonic()
            self._messages[key] = Message(words, tone, self.changed_at, is_dialog=True)

    def add_question(self, words: str) -> None:
        """Take note of a question that was answered. It says nothing of the save, which begins only now."""
        self.begun = self.changed_at = time.monotonic()
        self.questions.append(words)

    def emptied(self) -> set[Field]:
        """Find the fields that held a value, and are now blank or back at their default."""
        return {
            field
            for field, value in self.last.values.items()
            if value != self.before.values[field]
            if field.kind != "text" or value == field.default or not any(map(str.isalnum, value))
        }

    def _is_cleared(self) -> bool:
        """Most typed text is gone. Some forms keep a date, and some empty the one field that they refuse."""
        typed = {
            field
            for field, value in self.before.values.items()
            if field.kind == "text" and value and value != field.default
        }
        return len(typed & self.emptied()) * 2 > len(typed) if typed else bool(self.emptied())

    def _hear(self, key: str, text: str, old: str, now: float) -> None:
        news = text.removeprefix(old).strip() if "\n" in text and old else text  # a log grows at its end
        tone = self.tone(news) if len(news) <= LONGEST_MESSAGE else Tone.NEUTRAL
        earlier = self._messages.get(key)
        if tone == Tone.NEUTRAL:
            if (
                earlier
                and earlier.tone == Tone.NEUTRAL
                and wording.shape(earlier.text) == wording.shape(news)
            ):
                self._restless.add(key)
                del self._messages[key]
            if key in self._restless or wording.timeless(text) == wording.timeless(old):
                return
        self.changed_at = now
        # A message that fades after a moment still counts.
        if tone != Tone.NEUTRAL or not earlier or not earlier.text or earlier.tone == Tone.BUSY:
            self._messages[key] = Message(news, tone, now)


def _is_unsaved(observation: Observation) -> bool:
    return has_unsaved_mark(observation.texts.get("title", ""))


def _state(observation: Observation) -> tuple[object, ...]:
    return observation.values, observation.sizes, observation.is_open, observation.texts.get("title")
