"""Renders changes, lists and sizes for the person who is asked to approve a call, or reads its result."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import islice

MAX_LINES = 1000
_CONTEXT = 3
_MAX_COMPARED_LINES = 2000  # difflib's time grows faster than its input


def diff(name: str, before: str, after: str) -> str:
    """Return a unified diff of two texts, cut to a length that a person can read."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    if old == new:
        return f"{name}: the text does not change"
    return listing(_unified(name, old, new))


def listing(lines: Iterable[str]) -> str:
    """Join up to `MAX_LINES` lines, and count the rest."""
    remaining = iter(lines)
    shown = list(islice(remaining, MAX_LINES))
    left = sum(1 for _ in remaining)
    return "\n".join([*shown, f"… and {left:,} more"] if left else shown)


def size_in_words(size: int) -> str:
    """Write a number of bytes in the largest decimal unit that fits, such as "1.5 MB"."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def _unified(name: str, old: list[str], new: list[str]) -> Iterator[str]:
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    skip, drop = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[skip : len(old) - drop], new[skip : len(new) - drop]
    hunks: Iterable[list[tuple[str, int, int, int, int]]] = [[("replace", 0, len(old), 0, len(new))]]
    if max(len(old), len(new)) <= _MAX_COMPARED_LINES:
        hunks = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)
    yield from (f"--- {name}", f"+++ {name}")
    for hunk in hunks:
        removed = _line_range(skip + hunk[0][1], skip + hunk[-1][2])
        added = _line_range(skip + hunk[0][3], skip + hunk[-1][4])
        yield f"@@ -{removed} +{added} @@"
        for kind, i, i_end, j, j_end in hunk:
            yield from _marked(" " if kind == "equal" else "-", old[i:i_end], MAX_LINES // 3)
            if kind != "equal":
                yield from _marked("+", new[j:j_end], j_end)


def _line_range(start: int, end: int) -> str:
    """Write a hunk's range. It counts from 1, but an empty one names the line before it."""
    return f"{start + 1 if end > start else start},{end - start}"


def _marked(mark: str, lines: list[str], most: int) -> Iterator[str]:
    """Yield lines with their sign. `most` keeps a long removal from crowding out what takes its place."""
    yield from (mark + line.rstrip("\r\n") for line in lines[:most])
    if len(lines) > most:
        yield f"{mark}… and {len(lines) - most:,} more lines"


def _common_prefix(old: list[str], new: list[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))
