"""Renders changes, lists and sizes for the person who is asked to approve a call, or reads its result."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from deskhand.i18n import joined, msg

MAX_LINES = 1000
_CONTEXT = 3
_MAX_COMPARED_LINES = 2000  # difflib's time grows faster than its input


def diff(name: str, before: str, after: str) -> str:
    """Return a unified diff of two texts, cut to a length that a person can read."""
    return shortened(whole_diff(name, before, after))


def whole_diff(name: str, before: str, after: str) -> str:
    """Return a unified diff of two texts, of any length."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if old == new:
        return msg("{name}: the text does not change", name=name)
    return "\n".join(_unified(name, old, new))


def shortened(unified: str) -> str:
    """Cut a diff to `MAX_LINES`, so that a long removal does not crowd out what takes its place."""
    lines: list[str] = []
    for mark, group in groupby(unified.split("\n"), key=lambda line: line[:1]):
        lines += islice(group, MAX_LINES // 3 if mark == "-" else None)
        if left := sum(1 for _ in group):  # noqa: B031
            lines.append("-" + msg("… and {count:,} more lines", count=left))
    return listing(lines)


def count_lines(unified: str) -> tuple[int, int] | None:
    """Count the lines that a whole diff adds and removes. Returns None if it is no unified diff."""
    _, separator, hunks = unified.partition("\n@@ ")
    return (hunks.count("\n+"), hunks.count("\n-")) if separator else None


def listing(lines: Iterable[str]) -> str:
    """Join up to `MAX_LINES` lines, and count the rest."""
    remaining = iter(lines)
    shown = list(islice(remaining, MAX_LINES))
    left = sum(1 for _ in remaining)
    return joined("\n", [*shown, msg("… and {count:,} more", count=left)] if left else shown)


def size_in_words(size: int) -> str:
    """Write a number of bytes in the largest decimal unit that fits, such as "1.5 MB"."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


class _LineMatcher(difflib.SequenceMatcher[str]):
    """Matches the lines of long texts too, by comparing only what lies between lines that occur once."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self.a, self.b = self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        """Return the runs of equal lines, and an empty one at the end."""
        old, new = self._old, self._new
        is_long = max(len(old), len(new)) > _MAX_COMPARED_LINES
        blocks: list[difflib.Match] = []

        def add(i: int, j: int, size: int) -> None:
            if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == (i, j):
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + size)
            elif size:
                blocks.append(difflib.Match(i, j, size))

        i = j = 0
        for next_i, next_j in [*(_anchors(old, new) if is_long else ()), (len(old), len(new))]:
            left, right = old[i:next_i], new[j:next_j]
            if left == right:
                add(i, j, len(left))
            elif max(len(left), len(right)) <= _MAX_COMPARED_LINES:
                for block in difflib.SequenceMatcher(None, left, right).get_matching_blocks():
                    add(i + block.a, j + block.b, block.size)
            add(next_i, next_j, int(next_i < len(old)))
            i, j = next_i + 1, next_j + 1
        return [*blocks, difflib.Match(len(old), len(new), 0)]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair the places of as many lines as possible that occur once in each text, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[tuple[int, int]] = []  # for each length, the chain's last pair that is earliest in `new`
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        length = bisect.bisect_left(ends, pair[1], key=lambda it: it[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (earlier := previous[chain[-1]]):
        chain.append(earlier)
    return chain[::-1]


def _unified(name: str, old: list[str], new: list[str]) -> Iterator[str]:
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    skip, drop = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[skip : len(old) - drop], new[skip : len(new) - drop]
    yield from (f"--- {name}", f"+++ {name}")
    for hunk in _LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        removed = _line_range(skip + hunk[0][1], skip + hunk[-1][2])
        added = _line_range(skip + hunk[0][3], skip + hunk[-1][4])
        yield f"@@ -{removed} +{added} @@"
        for kind, i, i_end, j, j_end in hunk:
            yield from _marked(" " if kind == "equal" else "-", old[i:i_end])
            if kind != "equal":
                yield from _marked("+", new[j:j_end])


def _line_range(start: int, end: int) -> str:
    """Write a hunk's range. It counts from 1, but an empty one names the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    return (mark + line.rstrip("\r\n") for line in lines)


def _common_prefix(old: list[str], new: list[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
