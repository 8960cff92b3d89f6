"""Finds where a PDF page's words and lines stand, by having pdfminer draw the page on a device of ours."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple
from unicodedata import east_asian_width

from pdfminer.cmapdb import CMap
from pdfminer.pdfdevice import PDFTextDevice
from pdfminer.pdffont import PDFFont, PDFType3Font, PDFUnicodeNotDefined
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager, PDFTextState
from pdfminer.pdfpage import PDFPage
from pdfminer.utils import MATRIX_IDENTITY, Matrix, Point, Rect, apply_matrix_pt

from deskhand.documents.layout import PageLayout, PlacedWord, RuledLine
from deskhand.documents.marks import Look, from_symbol_font, marked

UNKNOWN = "\ufffd"

# A soft hyphen that is drawn shows as a hyphen.
_LIGATURES = str.maketrans(
    {"\xad": "-", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": UNKNOWN}
)
_THICKEST_LINE = 3.0  # points; programs draw many lines as thin rectangles
_NARROWEST_SPACE = 0.15  # of the text's size
_ASCENT = 0.8


class _Glyph(NamedTuple):
    """Holds a character, placed as on a page that is turned so that the character is upright."""

    text: str
    angle: int
    left: float
    right: float
    baseline: float
    size: float
    spacing: float  # added between letters
    string: int  # counts the operations that show text


class DrawnPage(PDFTextDevice):
    """Collects what a page draws."""

    def __init__(self, fonts: PDFResourceManager, page: PDFPage, checkpoint: Callable[[], None]) -> None:
        super().__init__(fonts)
        self.pictures: list[float] = []  # the share of the page that each covers
        self.shapes = 0
        self.lacks_font_tables = False  # pdfminer cannot read one of the fonts here
        self._checkpoint = checkpoint
        self._glyphs: list[_Glyph] = []
        self._segments: list[tuple[Point, Point]] = []
        self._seen: dict[tuple[str, float], list[_Glyph]] = defaultdict(list)
        self._characters: dict[tuple[PDFFont, int], tuple[str, float]] = {}  # each with its width
        self._frame: tuple[int, float, float] | None = None  # of the string being drawn
        self._outer: list[Matrix | None] = []
        self._strings, self._spacing = 0, 0.0
        self._repeats = False  # the string so far is drawn over a copy of itself
        self._page_matrix: Matrix = MATRIX_IDENTITY
        self._area = abs((page.mediabox[2] - page.mediabox[0]) * (page.mediabox[3] - page.mediabox[1])) or 1.0
        PDFPageInterpreter(fonts, self).process_page(page)
        # The page is read in the direction of most of its text.
        self._angle = max(
            ((n, it) for it, n in Counter(g.angle for g in self._glyphs).items()), default=(0, 0)
        )[1]

    def begin_page(self, page: PDFPage, ctm: Matrix) -> None:
        """Remember how the page is turned, for placing its annotations."""
        self._page_matrix = ctm

    def begin_figure(self, name: str, bbox: Rect, matrix: Matrix) -> None:
        """Remember the matrix, which pdfminer does not restore after a figure."""
        self._outer.append(self.ctm)

    def end_figure(self, name: str) -> None:
        """Restore the matrix."""
        self.ctm = self._outer.pop()

    def render_image(self, name: str, stream: Any) -> None:
        """Count a picture."""
        a, b, c, d, _, _ = self.ctm or MATRIX_IDENTITY
        self.pictures.append(abs(a * d - b * c) / self._area)

    def paint_path(
        self, graphicstate: Any, stroke: bool, fill: bool, evenodd: bool, path: Sequence[Any]
    ) -> None:
        """Keep the straight lines of a path."""
        self._checkpoint()
        self.shapes += 1
        for points, sides in _outlines(path, self.ctm or MATRIX_IDENTITY):
            xs, ys = sorted(x for x, _ in points), sorted(y for _, y in points)
            x, y = (xs[0] + xs[-1]) / 2, (ys[0] + ys[-1]) / 2
            width, height = xs[-1] - xs[0], ys[-1] - ys[0]
            if min(width, height) <= _THICKEST_LINE:
                self._segments.append(
                    ((xs[0], y), (xs[-1], y)) if width > height else ((x, ys[0]), (x, ys[-1]))
                )
            elif stroke:
                self._segments += sides

    def render_string(self, textstate: PDFTextState, seq: Any, ncs: Any, graphicstate: Any) -> None:
        """Draw a string. The spacing is added here, as pdfminer leaves it out after the last letter."""
        self._checkpoint()
        self._strings, self._repeats, self._frame = self._strings + 1, True, None
        if (font := textstate.font) is None:
            return
        codes = getattr(font, "cmap", None)
        self.lacks_font_tables |= font.is_vertical() or (isinstance(codes, CMap) and not codes.code2cid)
        self._spacing, textstate.charspace = textstate.charspace, 0
        super().render_string(textstate, seq, ncs, graphicstate)
        textstate.charspace = self._spacing

    def render_char(
        self,
        matrix: Matrix,
        font: PDFFont,
        fontsize: float,
        scaling: float,
        rise: float,
        cid: int,
        *_: Any,
        **__: Any,
    ) -> float:
        """Keep a character, and return how far it moves the pen."""
        if (known := self._characters.get((font, cid))) is None:
            known = self._characters[font, cid] = _character(font, cid), font.char_width(cid)
        if self._frame is None:
            self._frame = _frame(matrix, font, fontsize)
        angle, along, size = self._frame
        advance, spacing = known[1] * fontsize * scaling, self._spacing * scaling
        x, y = _turned((matrix[4] + matrix[2] * rise, matrix[5] + matrix[3] * rise), angle)
        glyph = _Glyph(known[0], angle, x, x + abs(advance) * along, y, size, spacing * along, self._strings)
        self._repeats = self._is_overprint(glyph)
        if not self._repeats:
            self._glyphs.append(glyph)
            self._seen[glyph.text, y // 4].append(glyph)
        return advance + spacing

    def _is_overprint(self, glyph: _Glyph) -> bool:
        """Tell whether a character is drawn again on itself, which is one way of making it bold."""
        if not self._repeats and self._glyphs[-1].text != glyph.text:
            return False
        near = min(0.1 * glyph.size, (glyph.right - glyph.left) / 2)
        rows = {(glyph.baseline + it) // 4 for it in (-near, near)}
        earlier = (
            [it for row in rows for it in self._seen[glyph.text, row]] if self._repeats else self._glyphs[-1:]
        )
        return any(abs(it.left - glyph.left) < near > abs(it.baseline - glyph.baseline) for it in earlier)

    def place(self, text: str, corners: Sequence[float]) -> PlacedWord:
        """Return text with the box that a rectangle of the file has in the layout."""
        points = [(corners[0], corners[1]), (corners[2], corners[3])]
        (x0, y0), (x1, y1) = (_turned(apply_matrix_pt(self._page_matrix, it), self._angle) for it in points)
        return PlacedWord(text, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def layout(self, struck: Sequence[PlacedWord]) -> tuple[PageLayout, list[str]]:
        """Return the layout, and the lines of text that run another way. `struck` are boxes to strike out."""
        page = PageLayout([])
        for segment in self._segments:
            (x0, y0), (x1, y1) = (_turned(point, self._angle) for point in segment)
            if abs(y0 - y1) < min(1, abs(x0 - x1)):
                page.horizontal.append(RuledLine(y0, *sorted((x0, x1))))
            elif abs(x0 - x1) < 1:
                page.vertical.append(RuledLine(x0, *sorted((y0, y1))))
        upright = [glyph for glyph in self._glyphs if glyph.angle == self._angle]
        crossing = [*page.horizontal, *(RuledLine(it.middle, it.left, it.right) for it in struck)]
        crossed, strokes = _struck_out(upright, crossing)
        page.horizontal = [line for line in page.horizontal if line not in strokes]
        page.words = _words(upright, crossed)
        others = []
        for angle, glyphs in groupby(
            (it for it in self._glyphs if it.angle != self._angle), lambda it: it.angle
        ):
            for _, level in groupby(_words(list(glyphs), set()), lambda word: round(word.bottom)):
                words = list(level)
                others.append(" ".join(word.text for word in words))
                if (angle - self._angle) % 180 == 90:
                    page.sideways += (_turned_word(word, self._angle - angle) for word in words)
        return page, others


def _frame(matrix: Matrix, font: PDFFont, fontsize: float) -> tuple[int, float, float]:
    """Return a string's angle, its scale along its line, and its size on the page."""
    a, b, c, d, _, _ = matrix
    along = math.hypot(a, b) or 1.0
    size = abs(fontsize * (a * d - b * c)) / along
    if isinstance(font, PDFType3Font) and size < 3:  # its glyphs may be drawn at any scale
        size = max(size, abs(font.get_height() * size))
    return round(math.degrees(math.atan2(b * fontsize, a * fontsize)) / 5) * 5 % 360, along, size or 1.0


def _character(font: PDFFont, code: int) -> str:
    try:
        text = font.to_unichr(code).translate(_LIGATURES)
    except PDFUnicodeNotDefined:
        text = UNKNOWN
    name = str(getattr(font, "basefont", font.fontname)).rpartition("+")[2]
    if text == UNKNOWN and "ding" in name.lower() and not font.is_multibyte():
        text = chr(code)
    is_unmapped = name in ("Symbol", "ZapfDingbats") and getattr(font, "unicode_map", None) is None
    if is_unmapped and not getattr(font, "descriptor", {}).get("FontFile3"):
        return from_symbol_font(chr(code), name)
    return from_symbol_font(text, name) if "\uf020" <= text <= "\uf0ff" or "ding" in name.lower() else text


def _turned(point: Point, angle: int) -> Point:
    """Return where a point is on the page turned by an angle, with y growing downwards."""
    x, y = point
    if not angle:
        return x, -y
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos + y * sin, x * sin - y * cos


def _turned_word(word: PlacedWord, angle: int) -> PlacedWord:
    (x0, y0), (x1, y1) = _turned((word.left, -word.top), angle), _turned((word.right, -word.bottom), angle)
    return PlacedWord(word.text, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


def _outlines(path: Sequence[Any], matrix: Matrix) -> Iterator[tuple[list[Point], list[tuple[Point, Point]]]]:
    """Yield the points and the straight sides of each part of a path."""
    points: list[Point] = []
    sides: list[tuple[Point, Point]] = []
    for operator, *numbers in path:
        if operator == "m" and points:
            yield points, sides
            points, sides = [], []
        if numbers or points:
            point = apply_matrix_pt(matrix, (numbers[-2], numbers[-1])) if numbers else points[0]
            if operator in ("l", "h") and points:
                sides.append((points[-1], point))
            points.append(point)
    if points:
        yield points, sides


def _struck_out(glyphs: list[_Glyph], lines: list[RuledLine]) -> tuple[set[_Glyph], set[RuledLine]]:
    """Return the characters with a line through them, and those lines. Such a line ends with its text."""
    levels: dict[int, list[_Glyph]] = {}
    for glyph in glyphs if lines else ():
        for level in range(
            round(glyph.baseline - 0.45 * glyph.size), round(glyph.baseline - 0.15 * glyph.size) + 1
        ):
            levels.setdefault(level, []).append(glyph)
    crossed, strokes = set(), set()
    for line in set(lines):
        under = [
            it for it in levels.get(round(line.at), ()) if line.start < (it.left + it.right) / 2 < line.end
        ]
        if under:
            slack = 0.4 * under[0].size
            if min(it.left for it in under) - line.start < slack > line.end - max(it.right for it in under):
                crossed.update(under)
                strokes.add(line)
    return crossed, strokes


def _words(glyphs: list[_Glyph], struck: set[_Glyph]) -> list[PlacedWord]:
    """Join characters into words, in the order in which they were drawn."""
    groups: list[list[_Glyph]] = []
    apart: list[bool] = []
    after_space = True
    for glyph in glyphs:
        if not glyph.text.strip():
            after_space = after_space or bool(glyph.text)
            continue
        # Spreadsheets pad a cell with spaces that lie under its text.
        is_spaced = after_space and not (
            groups and abs(glyph.left - groups[-1][-1].right) < 0.03 * glyph.size
        )
        if is_spaced or not _continues(groups[-1][-1], glyph):
            apart.append(not after_space and glyph.string != groups[-1][-1].string)
            groups.append([])
        groups[-1].append(glyph)
        after_space = False
    # Some programs draw every word on its own, and then that tells nothing.
    close = [
        it
        for (a, b), it in zip(pairwise(groups), apart[1:], strict=True)
        if 0 < b[0].left - a[-1].right < a[-1].size / 2
    ]
    is_telling = sum(close) < max(0.5 * len(close), 1) or any(it.text == " " for it in glyphs)
    words = []
    for order, group in enumerate(groups):
        main = max(group, key=lambda glyph: round(glyph.size, 1))
        top = main.baseline - _ASCENT * main.size
        text = _spelled(group, main, struck)
        words.append(
            PlacedWord(
                text, group[0].left, top, group[-1].right, top + main.size, order, is_telling and apart[order]
            )
        )
    return words


def _continues(last: _Glyph, glyph: _Glyph) -> bool:
    size = max(last.size, glyph.size)
    is_chinese = not glyph.text.isascii() and all(
        east_asian_width(it.text[0]) in "WF" for it in (last, glyph)
    )
    widest = 0.5 * size if is_chinese else _NARROWEST_SPACE * size
    if 0 < last.spacing < 0.4 * size:
        widest += last.spacing
    is_level = abs(glyph.baseline - last.baseline) < 0.6 * size
    return is_level and last.left - 0.1 * size <= glyph.left < last.right + widest


def _spelled(glyphs: list[_Glyph], main: _Glyph, struck: set[_Glyph]) -> str:
    """Return a word's text, with marks on what is raised, lowered or struck out."""

    def look(glyph: _Glyph) -> Look:
        if struck and glyph in struck:
            return Look.STRUCK
        rise = (main.baseline - glyph.baseline) / main.size
        return (
            Look.RAISED
            if rise > 0.2
            else Look.LOWERED
            if rise < -0.07 and glyph.size < main.size
            else Look.PLAIN
        )

    if not struck and all(glyph.baseline == main.baseline for glyph in glyphs):
        return "".join([glyph.text for glyph in glyphs])
    text = ""
    for each, run in groupby(glyphs, look):
        text += marked("".join(glyph.text for glyph in run), each, text)
    return text
