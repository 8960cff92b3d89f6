"""Compares the texts that a list tells with the shapes that it draws, with no OCR and no knowledge of fonts.

A toolkit draws a character with the same pixels each time. So the cells of a list teach which shape stands
for which character, and a cell that has the shape of a 7 where its text has a 2 tells a wrong text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, cast
from unicodedata import bidirectional

from PIL import Image, ImageChops

_INK = 0.25  # of a cell's contrast. No Latin letter falls apart at this level, but neighbours may join.
_LEAST_CONTRAST = 40
_TOLERANCE = 48  # by which a pixel may differ between two drawings of a shape, as in two colours
_TWO_LINES = 1.6  # times the height of a capital
_MOST_JOINED = 3  # characters in a shape that is learnt
_RUN = re.compile(b"\x01+")
_IN_ONE_PIECE = re.compile(r"[!#$&-~]*")  # ASCII, apart from " and %
_LOOKALIKES = str.maketrans("i1|0", "lllo")


class InkShape(NamedTuple):
    """Holds the ink between two blank columns of pixels: one character, or several that touch."""

    number: int  # It is the same for all drawings of the shape.
    height: int
    is_dot: bool


class DrawnCell(NamedTuple):
    """Holds a cell's text, without spaces, beside the shapes that are drawn for it."""

    text: str
    glyphs: tuple[InkShape, ...]
    height: int  # of its ink
    may_be_cut: bool  # Its ink comes close to its right edge.


class GlyphReader:
    """Learns the shapes of a list's characters from its cells."""

    def __init__(self) -> None:
        self._glyphs: dict[tuple[int, bytes], InkShape] = {}
        self._shapes: dict[tuple[int, int], list[tuple[bytes, InkShape]]] = defaultdict(list)  # by their size
        self._votes: dict[InkShape, Counter[str]] = defaultdict(Counter)
        self._words: dict[tuple[InkShape, ...], Counter[str]] = defaultdict(Counter)  # votes on whole cells
        self._rests: set[tuple[tuple[InkShape, ...], str]] = set()
        self._taught: set[DrawnCell] = set()
        self._tallest = 0

    def read(self, picture: Image.Image, text: str) -> DrawnCell:
        """Cut the grey picture of one cell into shapes."""
        text = "".join(text.split())
        counts = cast("list[tuple[int, int]]", picture.getcolors() or [(0, 0)])
        _, paper = max(counts)
        contrast = max(abs(level - paper) for _, level in counts)
        if contrast < _LEAST_CONTRAST:
            return DrawnCell(text, (), 0, False)
        ink = ImageChops.difference(picture, Image.new("L", picture.size, paper))
        across, down = ink.point(_threshold(contrast)).getprojection()
        columns, height = ink.transpose(Image.Transpose.TRANSPOSE).tobytes(), picture.height
        runs = [run.span() for run in _RUN.finditer(bytes(across))]
        whole = [columns[start * height : end * height] for start, end in runs if end < picture.width]
        glyphs = (self._glyph(each, height, is_latin=text.isascii()) for each in whole)
        may_be_cut = picture.width - runs[-1][1] < height / 2
        return DrawnCell(text, tuple(glyphs), len(bytes(down).strip(b"\0")), may_be_cut)

    def learn(self, cell: DrawnCell) -> None:
        """Take a cell that holds nothing but text as an example of its shapes."""
        has_dots = any(glyph.is_dot for glyph in cell.glyphs)
        if cell.glyphs and not (cell.may_be_cut or has_dots) and len(cell.text) <= 2 * len(cell.glyphs):
            self._words[cell.glyphs][_folded(cell.text)] += 1
        if cell in self._taught or not _IN_ONE_PIECE.fullmatch(cell.text):
            return
        self._taught.add(cell)
        pairs, glyphs, text = self._known_ends(cell)
        if len(cell.glyphs) == len(cell.text):
            pairs = list(zip(cell.glyphs, cell.text, strict=True))
        elif len(glyphs) == len(text):
            pairs += zip(glyphs, text, strict=True)
        elif len(glyphs) == 1 and 1 < len(text) <= _MOST_JOINED:
            pairs.append((glyphs[0], text))
        else:
            return
        if any(glyph.is_dot and any(map(str.isalnum, part)) for glyph, part in pairs):  # It has an ellipsis.
            return
        for glyph, part in set(pairs):
            self._votes[glyph][_folded(part)] += 1
            self._tallest = max(self._tallest, glyph.height if part.isalnum() else 0)

    def is_new(self, cell: DrawnCell) -> bool:
        """Return whether no earlier cell has paired shapes with characters as this one does."""
        _, glyphs, text = self._known_ends(cell)
        is_new = bool(glyphs or text) and (glyphs, text) not in self._rests
        self._rests.add((glyphs, text))
        return is_new

    def contradicts(self, cell: DrawnCell) -> bool:
        """Return whether the shapes of a cell with one text surely spell another text."""
        text, word = _folded(cell.text), _agreed(self._words.get(cell.glyphs))
        if (
            word not in ("", text)
            and len(word) == len(text)
            and (word + text).isascii()
            and not cell.may_be_cut
        ):
            return True
        if cell.height > _TWO_LINES * self._tallest or any(
            bidirectional(each) in ("R", "AL") for each in text
        ):
            return False
        meanings = [_agreed(self._votes.get(glyph)) for glyph in cell.glyphs]
        if _starts_otherwise(meanings, text):
            return True
        if cell.may_be_cut or not meanings or cell.glyphs[-1].is_dot:
            return False
        if all(meanings) and _IN_ONE_PIECE.fullmatch(text) and len("".join(meanings)) < len(text):
            return True
        return _starts_otherwise([meaning[::-1] for meaning in reversed(meanings)], text[::-1])

    def _known_ends(self, cell: DrawnCell) -> tuple[list[tuple[InkShape, str]], tuple[InkShape, ...], str]:
        """Pair off the shapes at both ends as earlier cells have, and return the pairs and what is left."""
        pairs, glyphs, text = [], cell.glyphs, _folded(cell.text)
        while glyphs and (part := next(filter(text.startswith, self._votes.get(glyphs[0], ())), "")):
            pairs.append((glyphs[0], part))
            glyphs, text = glyphs[1:], text.removeprefix(part)
        while glyphs and (part := next(filter(text.endswith, self._votes.get(glyphs[-1], ())), "")):
            pairs.append((glyphs[-1], part))
            glyphs, text = glyphs[:-1], text.removesuffix(part)
        return pairs, glyphs, text

    def _glyph(self, columns: bytes, height: int, *, is_latin: bool) -> InkShape:
        if glyph := self._glyphs.get((height, columns)):
            return glyph
        peak = max(columns)
        shape = Image.frombytes("L", (height, len(columns) // height), columns)
        shape = shape.crop(shape.point(_threshold(peak)).getbbox())
        levels = bytes(level * 255 // peak for level in shape.tobytes())
        # A script with thousands of characters would take too long to compare shape by shape.
        alike = (known for known in self._shapes[shape.size] if is_latin and _is_alike(known[0], levels))
        glyph = next((known for _, known in alike), None)
        if glyph is None:
            glyph = InkShape(len(self._glyphs), shape.width, shape.width * 5 < height)
            self._shapes[shape.size] += [(levels, glyph)] * is_latin
        self._glyphs[height, columns] = glyph
        return glyph


def _agreed(votes: Counter[str] | None) -> str:
    """Return the text that most cells have for a shape, or nothing if they do not agree."""
    text, count = votes.most_common(1)[0] if votes else ("", 0)
    return text if votes and count > 1 and count * 3 >= votes.total() * 2 else ""


def _starts_otherwise(meanings: Sequence[str], text: str) -> bool:
    """Return whether the shapes follow a text up to one that surely stands for other letters or digits."""
    for meaning in meanings:
        if not (meaning and _IN_ONE_PIECE.fullmatch(text[: len(meaning)])):
            return False
        if not text.startswith(meaning):
            return any(map(str.isalnum, meaning))
        text = text.removeprefix(meaning)
    return False


def _folded(text: str) -> str:
    """Spell a text with one character for all that some font or size draws alike."""
    return text.lower().translate(_LOOKALIKES)


def _is_alike(one: bytes, other: bytes) -> bool:
    return all(abs(a - b) <= _TOLERANCE for a, b in zip(one, other, strict=True))


@cache
def _threshold(peak: int) -> list[int]:
    return [255 * (level > peak * _INK) for level in range(256)]
