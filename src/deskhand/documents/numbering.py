"""Works out the numbers of a Word file's clauses, which the file does not store."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element

from deskhand.documents.properties import value_of

_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


class _Level(NamedTuple):
    format: str
    template: str  # such as "%1.%2"
    start: int


class Numbering:
    """Counts a document's numbered paragraphs, which it must be given in order."""

    def __init__(self, definitions: Element) -> None:
        self._abstract = {value_of(it, "abstractNumId"): it for it in definitions.iterfind("abstractNum")}
        self._lists = {value_of(it, "numId"): it for it in definitions.iterfind("num")}
        self._counts: dict[str, dict[int, int]] = {}  # lists with one definition count together
        self._begun: set[tuple[str, int]] = set()

    def next_mark(self, list_id: str, depth: int) -> str:
        """Count one paragraph, and return what stands before it: "2.1", "(b)", "-" or nothing."""
        if (listed := self._lists.get(list_id)) is None:
            return "" if list_id == "0" else "-"
        level = self._level(listed, depth)
        counts = self._counts.setdefault(value_of(listed.find("abstractNumId")), {})
        restarts = (list_id, depth) not in self._begun and _override(
            listed, depth, "startOverride"
        ) is not None
        self._begun.add((list_id, depth))
        counts[depth] = counts[depth] + 1 if depth in counts and not restarts else level.start
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        if level.format == "bullet":
            return "-"

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            shown = self._level(listed, at)
            return _written(counts.setdefault(at, shown.start), shown.format)

        return re.sub(r"%([1-9])", number, level.template)

    def _level(self, listed: Element, depth: int) -> _Level:
        level = _override(listed, depth, "lvl")
        if level is None:
            abstract = self._abstract.get(value_of(listed.find("abstractNumId")), ())
            level = next((it for it in abstract if value_of(it, "ilvl") == str(depth)), None)
        if level is None:
            return _Level("bullet", "", 1)
        start = value_of(_override(listed, depth, "startOverride")) or value_of(level.find("start"))
        return _Level(value_of(level.find(".//numFmt")), value_of(level.find("lvlText")), int(start or 0))


def _override(listed: Element, depth: int, tag: str) -> Element | None:
    fitting = (it for it in listed.iterfind("lvlOverride") if value_of(it, "ilvl") == str(depth))
    return next((it.find(tag) for it in fitting), None)


def _written(number: int, format: str) -> str:
    """Write a number in letters or Roman numerals if the format says so, and else in digits."""
    text = str(number)
    if format.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format.endswith("Roman") and 0 < number < 100:
        tens = _ROMAN_DIGITS[number // 10].translate(str.maketrans("ivx", "xlc"))
        text = tens + _ROMAN_DIGITS[number % 10]
    elif format == "none":
        text = ""
    return text.upper() if format.startswith("upper") else text
