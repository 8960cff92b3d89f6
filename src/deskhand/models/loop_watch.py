"""Cuts a small model's reply once it goes round in circles, or it would run on for minutes."""

import re
import zlib

# A reply loops if it ends with the same text this many times over, and that fills this many characters.
LOOP_REPEATS = 3
LOOP_CHARACTERS = 120
MAX_LOOP_PERIOD = 200
# It also loops if this many characters compress to this share of their size. Prose and code keep about half.
DRIFT_CHARACTERS = 600
DRIFT_SHARE = 0.3


class ReplyLoops(Exception):
    """Ends a reply that goes round in circles. It holds the text so far."""


class LoopWatch:
    """Receives a reply as it streams, and raises once it only repeats itself."""

    def __init__(self, prompt: str) -> None:
        self._given_words = _words(prompt)
        self._text = ""

    def __call__(self, piece: str) -> None:
        """Take the next piece of the reply."""
        self._text += piece
        if piece and (self._repeats() or self._drifts()):
            raise ReplyLoops(self._text)

    def _repeats(self) -> bool:
        return any(
            self._text.endswith(self._text[-period:] * max(LOOP_REPEATS, LOOP_CHARACTERS // period))
            for period in range(1, MAX_LOOP_PERIOD + 1)
        )

    def _drifts(self) -> bool:
        """Tell whether the reply repeats itself with a new word each time, as when it counts up made-up ids.

        Rows that are copied from the prompt look alike too, but their words are not new.
        """
        tail = self._text[-DRIFT_CHARACTERS:]
        if len(tail) < DRIFT_CHARACTERS or len(zlib.compress(tail.encode())) > DRIFT_SHARE * len(
            tail.encode()
        ):
            return False
        words = _words(tail.replace("\\n", " "))  # as JSON spells a line break
        return len(words - self._given_words) * 2 > len(words)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
