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
    """Raises `json.JSONDecodeError`, with the place in `source`. An empty file is an empty object."""
    plain = _plain(source)
    return json.loads(plain) if plain.strip() else {}


def with_member(source: str, section: str, name: str, value: Any) -> str:
    """`source` with `section.name` set to `value`. All other characters stay as they are."""
    if not _plain(source).strip():
        source = f"{source.rstrip()}\n{{}}\n".lstrip()
    plain = _plain(source)
    root = plain.index("{")
    span = dict(_members(plain, root)).get(section)
    if span and plain[span[0]] == "{":
        return _with(source, plain, span[0], name, value, depth=2)
    return _with(source, plain, root, section, {name: value}, depth=1)


def without_member(source: str, section: str, name: str) -> str:
    """`source` without `section.name`, which it has. It undoes `with_member` for a section that was there."""
    plain = _plain(source)
    opening = dict(_members(plain, plain.index("{")))[section][0]
    before = opening + 1
    for member, (_, end) in _members(plain, opening):
        if member == name:
            break
        before = end
    start = len(source[: _after_gap(plain, before)].rstrip(" \t"))
    # Its own comma goes with it. The last member has none, and takes the one before.
    commas = _without_comments(source)
    if own := re.compile(r"\s*,").match(commas, end):
        source = source[: own.end() - 1] + source[own.end() :]
    elif (comma := commas.find(",", before, start)) >= 0:
        source, start, end = source[:comma] + source[comma + 1 :], start - 1, end - 1
    rest = re.compile(r"[ \t]*\r?\n").match(source, end) if source[start - 1] == "\n" else None
    return source[:start] + source[rest.end() if rest else end :]


def _with(source: str, plain: str, opening: int, name: str, value: Any, depth: int) -> str:
    newline = "\r\n" if "\r\n" in source else "\n"
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', plain)) else "  "
    margin = newline + indent * depth
    written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", margin)
    members = dict(_members(plain, opening))
    if name in members:
        start, end = members[name]
        return source[:start] + written + source[end:]
    # First in its object, so that no comma has to be fitted in among the comments of the last member.
    after = "," if members else newline + indent * (depth - 1)
    return f"{source[: opening + 1]}{margin}{json.dumps(name)}: {written}{after}{source[opening + 1 :]}"


def _members(plain: str, opening: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each name in the object that opens here, with the span of its value."""
    end = opening + 1
    while plain[start := _after_gap(plain, end)] != "}":
        name, end = _DECODER.raw_decode(plain, start)
        start = _after_gap(plain, end)
        end = _DECODER.raw_decode(plain, start)[1]
        yield name, (start, end)


def _after_gap(plain: str, place: int) -> int:
    gap = _GAP.match(plain, place)
    return gap.end() if gap else place


def _plain(source: str) -> str:
    """Strict JSON in which everything keeps its place."""
    return re.sub(rf"{_STRING}|,(?=\s*[\]}}])", _blank, _without_comments(source))


def _without_comments(source: str) -> str:
    return re.sub(f"{_STRING}|{_COMMENT}", _blank, source)


def _blank(match: re.Match[str]) -> str:
    stays = match[0].startswith('"') or match.lastgroup == "unclosed"  # that one, for JSON to refuse
    return match[0] if stays else re.sub(r"[^\n]", " ", match[0])
