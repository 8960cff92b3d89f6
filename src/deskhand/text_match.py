"""Finds the text that an edit names, and explains a miss or a second match."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

MAX_MATCHES = 1_000_000
MAX_CHARACTERS = 200_000_000  # of the result

_PLAIN_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f", "    ")


class TextReplacement(NamedTuple):
    """Holds one edit: the text to find, what takes its place, and whether it may match more than once."""

    old: str
    new: str
    replace_all: bool = False

    def with_lf(self) -> "TextReplacement":
        """Return the edit with LF line ends in `old`, as `find_matches` takes it."""
        return self._replace(old=with_line_ends(self.old, "\n"))


def find_matches(
    content: str, edit: TextReplacement, name: str, counts: Callable[[int], bool] = lambda _: True
) -> list[int]:
    """Return where the edit's `old` starts in a text with LF line ends. `counts` can rule places out.

    Raises if it is nowhere, or in several places without `replace_all`.
    """
    old = edit.old
    if old not in content:  # a no-break space looks like a plain one, so it is often copied as one
        content, old = plain_spaces(content), plain_spaces(old)
    found = filter(counts, _places(content, old, step=len(old) if edit.replace_all else 1))
    places = list(islice(found, MAX_MATCHES + 1 if edit.replace_all else 10))
    if not places:
        raise DeskhandError(
            Code.NOT_FOUND, msg("`old` is not in {name}", name=name), _nearest_passage(content, old)
        )
    if len(places) > MAX_MATCHES:
        message = msg("`old` is in {name} over {limit:,} times", name=name, limit=MAX_MATCHES)
        raise DeskhandError(Code.LIMIT, message, msg("make `old` longer, or change the file with a command"))
    if len(places) > 1 and not edit.replace_all:
        lines = [line_at(content, place) for place in places]
        raise DeskhandError(
            Code.AMBIGUOUS_TARGET,
            msg(
                "`old` is in {name} {count} times, in lines {lines}",
                name=name,
                count=max(content.count(old), len(places)),
                lines=joined(", ", map(str, lines)),
            ),
            msg("add neighbouring text to `old` and `new` until `old` matches once, or pass replace_all"),
            {"lines": lines},
        )
    if (size := len(content) + len(places) * (len(edit.new) - len(old))) > MAX_CHARACTERS:
        message = msg(
            "{name} would grow to {size:,} characters; the limit is {limit:,}",
            name=name,
            size=size,
            limit=MAX_CHARACTERS,
        )
        raise DeskhandError(Code.LIMIT, message, msg("make `old` longer, so that it matches less often"))
    return places


@contextmanager
def naming_edit(number: int, total: int) -> Iterator[None]:
    """Have an error say which of several edits it is about."""
    try:
        yield
    except DeskhandError as error:
        if total > 1:
            error.message = msg(
                "edit {number} of {total} failed, so none was made: {reason}",
                number=number,
                total=total,
                reason=error.message,
            )
            error.details["edit"] = number
        raise


def plain_spaces(content: str) -> str:
    """Put a plain space for each no-break or thin one."""
    return content.translate(_PLAIN_SPACES)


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
    if all(re.match(r"\d+(\t|$)", line) for line in wanted) and "\t" in old:
        return msg("leave out the number and the tab that read_file shows before each line")
    lines = content.split("\n", 20_000)[:20_000]
    starts = [line.strip()[:100] for line in lines]
    near = difflib.get_close_matches(wanted[0].strip()[:100], set(starts), n=1)
    if not near or not near[0]:
        return msg("read the file, and copy the text exactly")
    at = starts.index(near[0])
    passage = "\n".join(line[:300] for line in lines[at : at + len(wanted)])
    return msg(
        "copy the text exactly, spaces included. The nearest is at line {line}:\n{passage}",
        line=at + 1,
        passage=passage,
    )
