"""Whether the program took a row. A click proves nothing; only what the program then shows does."""

import difflib
import time
from dataclasses import dataclass, field

from deskhand.automation import wording
from deskhand.automation.fields import Field
from deskhand.automation.rows import Refused
from deskhand.automation.watching import Look
from deskhand.automation.wording import Tone
from deskhand.errors import Code, DeskhandError

# How long an unfamiliar reaction must hold still before it is judged.
WHOLE_SECONDS = 0.05  # the form has both spoken and made room for the next row
PARTIAL_SECONDS = 0.35  # it has done one of these, and the other may follow
CLOCK_SECONDS = 1.3  # something changed, which may be a label that ticks


@dataclass
class Habits:
    """How this form has answered the rows that it took. A row answered alike needs no more waiting."""

    expect: str | None = None
    signs: frozenset[str] | None = None
    shapes: set[str] = field(default_factory=set)  # of its messages and dialogs
    restless: set[str] = field(default_factory=set)  # elements that change by themselves
    idle_texts: set[str] | None = None  # what it showed before any row

    def knows(self, shape: str) -> bool:
        return bool(difflib.get_close_matches(shape, self.shapes, 1, 0.8))


class Reaction:
    """All that was seen since one row was submitted."""

    def __init__(self, before: Look, cells: list[str], habits: Habits) -> None:
        self._before = self._last = before
        self._cells = cells
        self._habits = habits
        self._changed_at = time.monotonic()
        self._said: dict[str, str] = {}  # by element, the newest text of each that changed
        self._shapes: set[str] = set()
        self.signs: dict[str, str] = {}  # that only a save gives: cleared, list, closed, dialog
        self.notice: str | None = None  # a dismissed dialog that was neither plainly good nor bad

    def tone(self, words: str) -> Tone:
        expect = self._habits.expect
        tone = wording.tone(wording.without(words, self._cells))
        if tone == Tone.DOUBT:
            tone = Tone.NEUTRAL if self.signs else Tone.FAILURE
        if expect is None:
            return tone
        if expect.casefold() in words.casefold():  # but "Saved" is also in "Not saved"
            rest = wording.without(
                words.casefold().replace(expect.casefold(), "#"), map(str.casefold, self._cells)
            )
            return Tone.FAILURE if wording.tone(rest) == Tone.FAILURE else Tone.SUCCESS
        return Tone.NEUTRAL if tone == Tone.SUCCESS else tone

    def is_familiar(self, words: str) -> bool:
        """Whether earlier rows met these words too, or there were no earlier rows."""
        return self._habits.signs is None or self._habits.knows(self._shape(words))

    def see(self, look: Look) -> None:
        last, self._last = self._last, look
        if (look.values, look.sizes, look.form is None) != (last.values, last.sizes, last.form is None):
            self._changed_at = time.monotonic()
        for key, text in look.texts.items():
            if text != last.texts.get(key, ""):
                self._hear(key, text, last.texts.get(key, ""))
        if look.form is None:
            if look.others:  # with no window left, it may as well have crashed
                self.signs["closed"] = "the form closed"
            return
        if any(size > self._before.sizes.get(key, size) for key, size in look.sizes.items()):
            self.signs["list"] = "a list grew"
        if self._is_cleared(look):
            self.signs["cleared"] = "the fields were cleared"

    def answered(self, words: str, *, saved: bool) -> None:
        """Take note of a dialog that was just closed."""
        self._changed_at = time.monotonic()
        self._shapes.add(self._shape(words))
        if saved:
            self.signs["dialog"] = f'it said "{words}"'

    def is_as_usual(self) -> bool:
        usual = self._habits.signs
        signs = self._all_signs()
        return (
            bool(usual)
            and signs.keys() >= (usual or set())
            and not self._of(Tone.FAILURE)
            and not self.is_busy
        )

    def is_settled(self) -> bool:
        """Whether there is enough to judge by, and no more seems to be coming."""
        quiet = time.monotonic() - self._changed_at
        if self.is_busy:
            return False
        if self.signs.keys() & {"cleared", "closed"} and (self.words or len(self.signs) > 1):
            return quiet >= WHOLE_SECONDS
        if self.signs or self._of(Tone.SUCCESS) or self._of(Tone.FAILURE):
            return quiet >= (CLOCK_SECONDS if self._last.blocked and not self.words else PARTIAL_SECONDS)
        return bool(self._all_signs() or self.notice) and quiet >= CLOCK_SECONDS

    @property
    def is_busy(self) -> bool:
        return any(
            self._last.texts.get(key) for key, text in self._said.items() if self.tone(text) == Tone.BUSY
        )

    def verdict(self) -> str | None:
        """The evidence of a save, or None if there is none. A refusal is raised."""
        signs = self._all_signs()
        if not signs.keys() & {"list", "message", "dialog"}:
            complaints = [
                text
                for text in self._of(Tone.FAILURE)
                if not (signs and text in (self._habits.idle_texts or ()))
            ]
            if complaints:
                raise self.complaint(": ".join(complaints))
        if self.notice and not signs and (self._habits.expect or not self.is_familiar(self.notice)):
            raise self.complaint(self.notice)
        if not signs or self.is_busy:
            return None
        usual = self._habits.signs
        self._habits.signs = frozenset(signs.keys() & (usual or ())) or frozenset(signs)
        self._habits.shapes |= self._shapes | {self._shape(text) for text in self._said.values() if text}
        return ", ".join(signs.values())

    def complaint(self, words: str) -> DeskhandError:
        details = {"words": words}
        if taken := list(self.signs.values()):
            return DeskhandError(
                Code.NOT_VERIFIED, f'{taken[0]}, yet the program said "{words}"', "", details
            )
        return Refused(Code.FAILED, f'the program refused it: "{words}"', "", details)

    @property
    def words(self) -> list[str]:
        return [text for text in (self.notice, *self._said.values()) if text]

    @property
    def is_stirring(self) -> bool:
        return bool(self.signs or self.words) or self._last.values != self._before.values

    def _hear(self, key: str, text: str, old: str) -> None:
        news = text.removeprefix(old).strip() if "\n" in text and old else text  # a log grows at its end
        tone = self.tone(news)
        if tone == Tone.NEUTRAL:
            if key in self._said and wording.shape(self._said[key]) == wording.shape(news):
                self._habits.restless.add(key)
                del self._said[key]
            if key in self._habits.restless or wording.timeless(text) == wording.timeless(old):
                return
        self._changed_at = time.monotonic()
        # A message that fades after a moment still counts.
        if tone != Tone.NEUTRAL or key not in self._said or self.tone(self._said[key]) == Tone.BUSY:
            self._said[key] = news

    def _of(self, tone: Tone) -> list[str]:
        return [text for text in self._said.values() if text and self.tone(text) == tone]

    def _shape(self, words: str) -> str:
        return wording.shape(wording.without(words, self._cells))

    def _all_signs(self) -> dict[str, str]:
        """With a message of success, and with a bare change where the form has nothing better."""
        signs = dict(self.signs)
        habits = self._habits
        # Where a save always did more than speak, new words alone are no proof of one.
        words_suffice = signs or habits.expect or (habits.signs or set()) <= {"message", "change"}
        if good := [text for text in self._of(Tone.SUCCESS) if words_suffice or self.is_familiar(text)]:
            signs["message"] = f'it said "{good[0]}"'
        if signs or habits.expect or self._of(Tone.FAILURE) or habits.signs not in (None, {"change"}):
            return signs
        if familiar := [text for text in self._of(Tone.NEUTRAL) if self.is_familiar(text)]:
            return {"change": f'it showed "{familiar[0]}"'}
        if self._emptied(self._last) and not self._of(Tone.NEUTRAL) and not self.notice:
            return {"change": "some fields were cleared"}
        return {}

    def _emptied(self, look: Look) -> set[Field]:
        """The fields that held a value, and are now blank or back at their default."""
        return {
            field
            for field, value in look.values.items()
            if value != self._before.values[field] and (value in ("", field.default) or field.kind != "text")
        }

    def _is_cleared(self, look: Look) -> bool:
        """Most typed text is gone. Some forms keep a date, and some empty the one field that they refuse."""
        typed = [f for f, value in self._before.values.items() if f.kind == "text" and value]
        if not typed:
            return bool(self._emptied(look))
        return len(set(typed) & self._emptied(look)) * 2 > len(typed)
