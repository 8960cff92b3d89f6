"""Finds the text that an edit names, and explains a miss or a second match."""

import difflib
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError

_PLAIN_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f", "    ")


class Replacement(NamedTuple):
    """Holds one edit: the text to find, what takes its place, and whether it may match more than once."""

    old: str
    new: str
    replace_all: bool = False


def find_matches(
    content: str, edit: Replacement, name: str, counts: Callable[[int], bool] = lambda _: True
) -> list[int]:
    """Return where the edit's `old` starts in a text with LF line ends. `counts` can rule places out.

    Raises if it is nowhere, or in several places without `replace_all`.
    """
    old = edit.old
    if old not in content:  # a no-break space looks like a plain one, so it is often copied as one
        content, old = content.translate(_PLAIN_SPACES), old.translate(_PLAIN_SPACES)
    found = filter(counts, _places(content, old, step=len(old) if edit.replace_all else 1))
    places = list(found if edit.replace_all else islice(found, 10))
    if not places:
        raise DeskhandError(Code.NOT_FOUND, f"`old` is not in {name}", _nearest_passage(content, old))
    if len(places) > 1 and not edit.replace_all:
        lines = [line_at(content, place) for place in places]
        raise DeskhandError(
            Code.AMBIGUOUS_TARGET,
            f"`old` is in {name} {max(content.count(old), len(places))} times, "
            f"in lines {', '.join(map(str, lines))}",
            "add neighbouring text to `old` and `new` until `old` matches once, or pass replace_all",
            {"lines": lines},
        )
    return places


def with_line_ends(content: str, line_end: str) -> str:
    """Give every line of a text the same line end."""
    return content.replace("\r\n", "\n").replace("\r", "\n").replace("\n", line_end)


def line_at(content: str, place: int) -> int:
    """Return the number of the line that an offset is in, from 1."""
    return with_line_ends(content[:place], "\n").count("\n") + 1


def _places(content: str, old: str, step: int) -> Iterator[int]:
    place = content.find(old)
    while place >= 0:
        yield place
        place = content.find(old, place + step)


def _nearest_passage(content: str, old: str) -> str:
    """Word a hint with the passage that was probably meant, which saves a model another read."""
    wanted = old.strip().split("\n", 20)[:20]
    lines = content.split("\n", 20_000)[:20_000]
    starts = [line.strip()[:100] for line in lines]
    near = difflib.get_close_matches(wanted[0].strip()[:100], set(starts), n=1)
    if not near or not near[0]:
        return "read the file, and copy the text exactly"
    at = starts.index(near[0])
    passage = "\n".join(line[:300] for line in lines[at : at + len(wanted)])
    return f"copy the text exactly, spaces included. The nearest is at line {at + 1}:\n{passage}"
