"""Works out the numbers of paragraphs in Word and PowerPoint files, which store only the rules for them."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from deskhand.documents.archive import is_on, value_of
from deskhand.documents.marks import format_number, from_symbol_font

_TICKS = ("[x]", "[ ]", "✓", "✔", "✗", "✘", "☐", "☑", "☒")
_SLIDE_FORMATS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
    "circleNum": "decimalEnclosedCircle",
    "ea1": "chineseCounting",
}
_SLIDE_TEMPLATES = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}


class _ListLevel(NamedTuple):
    """Holds how one level of a list is numbered."""

    format: str = "bullet"
    template: str = ""  # such as "%1.%2"
    start: int = 1
    font: str = ""
    is_legal: bool = False  # the levels above it show as digits, whatever their own formats
    restarts_after: int = 9  # it starts again after a paragraph of this level, from 1, or a higher one


class WordNumbers:
    """Numbers a Word file's paragraphs. It must get them in order."""

    def __init__(self, definitions: Element) -> None:
        abstract = {value_of(it, "abstractNumId"): it for it in definitions.iterfind("abstractNum")}
        by_style = {value_of(it.find("styleLink")): it for it in abstract.values()}
        self._lists = {value_of(it, "numId"): it for it in definitions.iterfind("num")}
        self._definitions: dict[str, Element] = {}
        for list_id, listed in self._lists.items():
            own = abstract.get(value_of(listed.find("abstractNumId")), Element("abstractNum"))
            self._definitions[list_id] = by_style.get(value_of(own.find("numStyleLink")) or "-", own)
        self._counts: dict[Element, dict[int, int]] = {}  # lists with one definition count together
        self._begun: set[tuple[str, int]] = set()
        self._levels: dict[tuple[str, int], _ListLevel] = {}

    def depth_of_style(self, list_id: str, style: str) -> str:
        """Return the level that a list ties to a paragraph style, or ""."""
        levels = self._definitions.get(list_id, ())
        return next((value_of(it, "ilvl") for it in levels if value_of(it.find("pStyle")) == style), "")

    def next_mark(self, list_id: str, depth: int) -> str:
        """Count one paragraph, and return what stands before it: "2.1", "(b)", "-" or nothing."""
        if (listed := self._lists.get(list_id)) is None:
            return "" if list_id == "0" else "-"
        level = self._level(list_id, depth)
        counts = self._counts.setdefault(self._definitions[list_id], {})
        has_own_start = _override(listed, depth, "startOverride") is not None
        restarts = has_own_start and (list_id, depth) not in self._begun
        self._begun.add((list_id, depth))
        counts[depth] = counts[depth] + 1 if depth in counts and not restarts else level.start
        for deeper in [it for it in counts if it > depth and depth < self._level(list_id, it).restarts_after]:
            del counts[deeper]
        if level.format == "bullet":
            return bullet_mark(level.template, level.font)

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            shown = self._level(list_id, at)
            is_digits = level.is_legal and shown.format != "decimalZero"
            return format_number(counts.setdefault(at, shown.start), "" if is_digits else shown.format)

        return re.sub(r"%([1-9])", number, level.template)

    def _level(self, list_id: str, depth: int) -> _ListLevel:
        if (list_id, depth) not in self._levels:
            self._levels[list_id, depth] = self._read_level(list_id, depth)
        return self._levels[list_id, depth]

    def _read_level(self, list_id: str, depth: int) -> _ListLevel:
        listed = self._lists[list_id]
        level = _override(listed, depth, "lvl")
        if level is None:
            level = next(
                (it for it in self._definitions[list_id] if value_of(it, "ilvl") == str(depth)), None
            )
        if level is None:
            return _ListLevel()
        start = value_of(_override(listed, depth, "startOverride")) or value_of(level.find("start"))
        return _ListLevel(
            value_of(level.find(".//numFmt")),
            value_of(level.find("lvlText")),
            int(start or 0),
            value_of(level.find("rPr/rFonts"), "ascii"),
            is_on(level.find("isLgl")),
            int(value_of(level.find("lvlRestart")) or 9),
        )


def _override(listed: Element, depth: int, tag: str) -> Element | None:
    fitting = (it for it in listed.iterfind("lvlOverride") if value_of(it, "ilvl") == str(depth))
    return next((it.find(tag) for it in fitting), None)


def bullet_mark(character: str, font: str) -> str:
    """Return "-" for a bullet, unless it is a tick or a box."""
    shown = from_symbol_font(character, font)
    return shown if shown in _TICKS else "-"


def slide_marks(body: Element, inherited: list[Element]) -> dict[Element, str]:
    """Return the number or bullet of each paragraph of a shape. `inherited` are its layout's list styles."""
    marks = {}
    counts: dict[int, tuple[tuple[str, int], int]] = {}  # for each level, its scheme and its last number
    for paragraph in body.iterfind("p"):
        if not any(text.text for text in paragraph.iter("t")):
            continue
        depth = int(value_of(paragraph.find("pPr"), "lvl") or 0)
        styles = [*body.iterfind("lstStyle"), *inherited]
        sources = [
            *paragraph.iterfind("pPr"),
            *(x for it in styles for x in it.iterfind(f"lvl{depth + 1}pPr")),
        ]
        bullets = (x for it in sources for x in it if x.tag in ("buAutoNum", "buChar", "buNone"))
        bullet = next(bullets, Element("buNone"))
        scheme = bullet.get("type", ""), int(bullet.get("startAt", 1))
        last_scheme, last = counts.get(depth, (None, 0))
        counts = {level: count for level, count in counts.items() if level < depth}
        if bullet.tag == "buAutoNum":
            counts[depth] = scheme, last + 1 if scheme == last_scheme else scheme[1]
            format = next((it for key, it in _SLIDE_FORMATS.items() if scheme[0].startswith(key)), "")
            template = next((it for key, it in _SLIDE_TEMPLATES.items() if scheme[0].endswith(key)), "{}")
            marks[paragraph] = template.format(format_number(counts[depth][1], format))
        elif bullet.tag == "buChar":
            mark = bullet_mark(bullet.get("char", ""), value_of(paragraph.find("pPr/buFont"), "typeface"))
            marks[paragraph] = mark.strip("-")
    return marks
