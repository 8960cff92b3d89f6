"""Measures, pads, cuts and wraps text by the terminal's columns, of which a Chinese character takes two."""

import re
import unicodedata
from itertools import accumulate

_WIDE = "\u2e80-\u9fff\uff00-\uff60"
_OPENING, _CLOSING = "（“", "，。、；：？！）”…"
# A line may end after any Chinese character, but not before a comma or after an opening bracket.
_WORD = re.compile(rf" *[{_OPENING}]*(?:[{_WIDE}]|[^ {_WIDE}{_OPENING}]+|$)[{_CLOSING}]*")


def width_of(text: str) -> int:
    """Return how many columns a line takes."""
    return sum(map(_character_width, text))


def padded(text: str, columns: int) -> str:
    """Add spaces to a text until it takes this many columns."""
    return text + " " * (columns - width_of(text))


def fitted(line: str, columns: int) -> str:
    """Cut a line so that it does not wrap."""
    widths = accumulate(map(_character_width, line[:columns]))
    return line[: sum(width <= columns for width in widths)]


def wrapped(text: str, columns: int) -> list[str]:
    """Break a paragraph into lines. A word that is longer than a line stays whole."""
    lines = [""]
    for word in _WORD.findall(text):
        if lines[-1] and word.strip() and width_of(lines[-1] + word) > columns:
            lines.append(word.lstrip())
        else:
            lines[-1] += word
    return lines


def _character_width(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
