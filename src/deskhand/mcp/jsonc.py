"""Reads and edits JSON as editors' settings have it: with comments and trailing commas."""

import json
import re
from collections.abc import Iterator
from typing import Any

_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"?'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))"
_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,:]*")


def loads(source: str) -> Any:
    """Parse JSON that may have comments and trailing commas. An empty file is an empty object.

    Raises `json.JSONDecodeError`, with the place of the error in `source`.
    """
    strict = _to_strict(source)
    return json.loads(strict) if strict.strip() else {}


def with_member(source: str, section: str, name: str, value: Any, after: str | None = None) -> str:
    """Return `source` with `section.name` set to `value`. All other characters stay as they are.

    A new member comes first in its object, or follows the member `after` if there is one.
    """
    if not _to_strict(source).strip():
        source = f"{source.rstrip()}\n{{}}\n".lstrip()
    strict = _to_strict(source)
    root = strict.index("{")
    span = dict(_members(strict, root)).get(section)
    if span and strict[span[0]] == "{":
        return _set_member(source, strict, span[0], name, value, depth=2, after=after)
    return _set_member(source, strict, root, section, {name: value}, depth=1)


def without_member(source: str, section: str, name: str) -> str:
    """Return `source` without `section.name`, which must be there. This is the reverse of `with_member`."""
    strict = _to_strict(source)
    opening = _section_opening(strict, section)
    before = opening + 1
    for member, (_, end) in _members(strict, opening):
        if member == name:
            break
        before = end
    return _without(source, strict, before, end)


def with_item(source: str, section: str, name: str, item: Any) -> str:
    """Return `source` with an item put first in the list `section.name`, which must have others."""
    strict = _to_strict(source)
    inside = _list_opening(strict, section, name) + 1
    margin = re.search(r"\r?\n[ \t]*\Z", source[inside : _after_gap(strict, inside)])
    written = f"{margin[0]}{json.dumps(item)}," if margin else f"{json.dumps(item)}, "
    return source[:inside] + written + source[inside:]


def without_item(source: str, section: str, name: str, item: Any) -> str:
    """Return `source` without an item of the list `section.name`, which must be there."""
    strict = _to_strict(source)
    before = _list_opening(strict, section, name) + 1
    while True:
        value, end = _DECODER.raw_decode(strict, _after_gap(strict, before))
        if value == item:
            return _without(source, strict, before, end)
        before = end


def _list_opening(strict: str, section: str, name: str) -> int:
    return dict(_members(strict, _section_opening(strict, section)))[name][0]


def _section_opening(strict: str, section: str) -> int:
    return dict(_members(strict, strict.index("{")))[section][0]


def _without(source: str, strict: str, before: int, end: int) -> str:
    """Cut out the member or item that follows the place `before`, and ends at `end`."""
    start = len(source[: _after_gap(strict, before)].rstrip(" \t"))
    # Its own comma goes with it. The last member has none, and takes the one before.
    commas = _without_comments(source)
    if own := re.compile(r"\s*,").match(commas, end):
        source = source[: own.end() - 1] + source[own.end() :]
    elif (comma := commas.find(",", before, start)) >= 0:
        source, start, end = source[:comma] + source[comma + 1 :], start - 1, end - 1
    rest = re.compile(r"[ \t]*\r?\n").match(source, end) if source[start - 1] == "\n" else None
    return source[:start] + source[rest.end() if rest else end :]


def _set_member(
    source: str, strict: str, opening: int, name: str, value: Any, depth: int, after: str | None = None
) -> str:
    """Set a member of the object that opens at `opening`, in the file's own indentation and line endings."""
    newline = "\r\n" if "\r\n" in source else "\n"
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', strict)) else "  "
    margin = newline + indent * depth
    written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)
    members = dict(_members(strict, opening))
    if name in members:
        start, end = members[name]
        return source[:start] + written + source[end:]
    if after is not None and after in members:
        end = members[after][1]
        # A comment on that member's line stays there.
        rest = re.compile(r"[ \t]*(,?)[ \t]*(?=\r?\n)").match(_without_comments(source), end)
        if rest and "/*" not in source[end : rest.end()]:
            line = source[end : rest.end()] if rest[1] else f",{source[end : rest.end()]}"
            return f"{source[:end]}{line}{margin}{json.dumps(name)}: {written}{rest[1]}{source[rest.end() :]}"
        return f"{source[:end]},{margin}{json.dumps(name)}: {written}{source[end:]}"
    # First in its object, so that no comma has to be fitted in among the comments of the last member.
    ending = "," if members else newline + indent * (depth - 1)
    return f"{source[: opening + 1]}{margin}{json.dumps(name)}: {written}{ending}{source[opening + 1 :]}"


def _members(strict: str, opening: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each name in the object that opens at `opening`, with the span of its value."""
    end = opening + 1
    while strict[start := _after_gap(strict, end)] != "}":
        name, end = _DECODER.raw_decode(strict, start)
        start = _after_gap(strict, end)
        end = _DECODER.raw_decode(strict, start)[1]
        yield name, (start, end)


def _after_gap(strict: str, place: int) -> int:
    gap = _GAP.match(strict, place)
    return gap.end() if gap else place


def _to_strict(source: str) -> str:
    """Blank out comments and trailing commas, so that every other character keeps its position."""
    return re.sub(rf"{_STRING}|,(?=\s*[\]}}])", _blank, _without_comments(source))


def _without_comments(source: str) -> str:
    return re.sub(f"{_STRING}|{_COMMENT}", _blank, source)


def _blank(match: re.Match[str]) -> str:
    stays = match[0].startswith('"') or match.lastgroup == "unclosed"  # that one, for JSON to refuse
    return match[0] if stays else re.sub(r"[^\n]", " ", match[0])
