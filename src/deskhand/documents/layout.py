"""Holds where a page's words and ruled lines stand, and writes them out as text.

A PDF and a scan both come down to this. Positions count from the top left, in any unit.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import NamedTuple
from unicodedata import east_asian_width

_WIDEST_SPACE = 0.75  # of the text's height; a wider gap parts two cells
_MOST_WORDS_IN_A_CELL = 3
_MAX_LINE_LENGTH = 400
_CURRENCY = re.compile(r"[-(]?[A-Z]{0,2}[$€£¥￥₹]")


class PlacedWord(NamedTuple):
    """Holds a word and its box."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    order: int = -1  # its place in the order of drawing, if that is known
    is_apart: bool = False  # it was drawn on its own, with no space between it and the word before

    @property
    def size(self) -> float:
        """Return the height of the text."""
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        """Return the level half way between the top and the bottom."""
        return (self.top + self.bottom) / 2


class RuledLine(NamedTuple):
    """Holds a horizontal or vertical line: its level, and where it starts and ends."""

    at: float
    start: float
    end: float


@dataclass
class PageLayout:
    """Holds a page's words, in the order of drawing, and its lines."""

    words: list[PlacedWord]
    horizontal: list[RuledLine] = field(default_factory=list)
    vertical: list[RuledLine] = field(default_factory=list)
    sideways: list[PlacedWord] = field(default_factory=list)  # text at a right angle, as in a narrow heading


class Phrase:
    """Holds words that stand close together on a line."""

    def __init__(self, words: Sequence[PlacedWord]) -> None:
        self.words = list(words)
        self.text = " ".join(word.text for word in words)
        self.left, self.right = words[0].left, max(word.right for word in words)
        self.top, self.bottom = min(word.top for word in words), max(word.bottom for word in words)


def lines_of(words: Iterable[PlacedWord]) -> list[list[PlacedWord]]:
    """Group words into lines from the top down, each from left to right."""
    lines: list[list[PlacedWord]] = []
    smallest = None  # of the line, so that a large title does not gather two lines beside it
    for word in sorted(words, key=lambda word: word.middle):
        if smallest and is_level(smallest, word):
            lines[-1].append(word)
            smallest = word if word.size < 0.9 * smallest.size else smallest
        else:
            lines.append([word])
            smallest = word
    return list(map(_left_to_right, lines))


def _left_to_right(line: list[PlacedWord]) -> list[PlacedWord]:
    """Sort a line. Words that were drawn in one go stay together where they run on under other text."""
    runs: list[list[PlacedWord]] = []
    for word in sorted(line, key=lambda word: word.order):
        last = runs[-1][-1] if runs else word
        if word.order != last.order + 1 or not 0 <= word.left - last.right < word.size / 2:
            runs.append([])
        runs[-1].append(word)
    return [word for run in sorted(runs, key=lambda run: run[0].left) for word in run]


def is_level(one: PlacedWord, other: PlacedWord) -> bool:
    """Tell whether two words are on one line."""
    return min(one.bottom, other.bottom) - max(one.top, other.top) > 0.55 * min(one.size, other.size)


def phrases_of(line: Sequence[PlacedWord]) -> list[Phrase]:
    """Split a line at its wide gaps."""
    groups = [[line[0]]]
    for before, word in pairwise(line):
        is_far = word.is_apart or abs(word.left - before.right) > _WIDEST_SPACE * min(word.size, before.size)
        # Accountants put the sign at the left of a cell and the amount at its right.
        is_amount = (
            len(groups[-1]) == 1 and _CURRENCY.fullmatch(before.text) and word.text[0] in "(-0123456789"
        )
        if is_far and not is_amount:
            groups.append([])
        groups[-1].append(word)
    return [Phrase(group) for group in groups]


def page_text(layout: PageLayout) -> str:
    """Write a page as it is laid out if it has a table, and otherwise in the order of reading."""
    lines = [phrases_of(line) for line in lines_of(layout.words)]
    if not lines:
        return ""
    if _has_table(lines):
        return _laid_out(lines)
    if layout.words[0].order < 0:
        return "\n".join(_by_columns(lines))
    parts = [layout.words[0].text]
    for before, word in pairwise(layout.words):
        parts += [" " if is_level(before, word) and word.left > before.left else "\n", word.text]
    return "".join(parts)


def _has_table(lines: list[list[Phrase]]) -> bool:
    """Tell a table's rows from the lines of prose, also where that is set in columns."""
    split = [line for line in lines if len(line) > 1]
    rows = sum(any(map(is_short, line)) and not _is_stretched(line) for line in split)
    return rows * 2 > len(split)


def is_short(phrase: Phrase) -> bool:
    """Tell whether a phrase is more like a cell than like a line of prose."""
    return len(phrase.text.split()) <= _MOST_WORDS_IN_A_CELL and _width(phrase.text) <= 30


def _is_stretched(line: list[Phrase]) -> bool:
    """Tell whether a line's gaps are only the equal, widened spaces of justified prose."""
    gaps = [after.left - before.right for before, after in pairwise(line)]
    size = line[0].words[0].size
    return any(abs(one - other) < 0.01 * size and one < 2 * size for one, other in pairwise(gaps))


def _by_columns(lines: list[list[Phrase]]) -> list[str]:
    """Return lines of prose whose order is not known, with a left column before the one beside it."""
    starts = [line[1].left for line in lines if len(line) > 1]
    gutter = median(starts) - lines[0][0].words[0].size if starts else float("-inf")
    texts: list[str] = []
    waiting: list[str] = []
    for line in lines:
        if len(starts) < 3 or any(phrase.left < gutter < phrase.right for phrase in line):
            texts += [*waiting, "  ".join(phrase.text for phrase in line)]
            waiting = []
        else:
            texts.append(" ".join(phrase.text for phrase in line if phrase.left < gutter))
            waiting.append(" ".join(phrase.text for phrase in line if phrase.left >= gutter))
    return [text for text in texts + waiting if text]


def _laid_out(lines: list[list[Phrase]]) -> str:
    """Pad the lines with spaces, so that what stands in one column on the page does so in the text."""
    placed = sorted(
        ((it.left, number, it) for number, line in enumerate(lines) for it in line), key=_position
    )
    unit = median((it.right - it.left) / max(_width(it.text), 1) for _, _, it in placed)
    unit = max(unit, (placed[-1][0] - placed[0][0]) / _MAX_LINE_LENGTH, 0.01)
    texts, ends = [""] * len(lines), [-2] * len(lines)
    column, previous, start = 0.0, placed[0][0], 0
    while start < len(placed):
        left, end = placed[start][0], start
        while end < len(placed) and placed[end][0] - left < unit / 2:
            end += 1
        # Where a text needs more room than it has on the page, all that is right of it moves along.
        column = max(column + (left - previous) / unit, *(ends[it[1]] + 2 for it in placed[start:end]))
        for _, number, phrase in placed[start:end]:
            padding = max(round(column) - max(ends[number], 0), 1 if texts[number] else 0)
            texts[number] += " " * padding + phrase.text
            ends[number] = _width(texts[number])
        previous, start = left, end
    return "\n".join(texts)


def _position(placed: tuple[float, int, Phrase]) -> tuple[float, int]:
    return placed[:2]


def _width(text: str) -> int:
    """Count the columns that text takes in a terminal."""
    return len(text) if text.isascii() else sum(1 + (east_asian_width(it) in "WF") for it in text)
