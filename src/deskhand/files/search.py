"""Finds the lines of a file that match, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from deskhand import text
from deskhand.errors import DeskhandError
from deskhand.files.read import READ_FLAGS, open_text
from deskhand.files.regex import Matcher

BLOCK = 128 * 1024  # the most that one match looks at, which bounds the time between checkpoints
MAX_LINE_CHARACTERS = 300

_OVERLAP = 1000  # between the pieces of a line that is longer than a block


class LineMatch(NamedTuple):
    """Holds a matching line, and the lines around it."""

    number: int
    text: str
    before: list[str]
    after: list[str]


def search_text(
    path: str, matches: Matcher, context: int, checkpoint: Callable[[], None]
) -> Iterable[LineMatch]:
    """Return a text file's matches, each with up to `context` lines on either side."""
    found = iter(matching_lines(path, matches, checkpoint))
    if (first := next(found, None)) is None:
        return ()
    if not context:
        return (LineMatch(number, line, [], []) for number, line in chain([first], found))
    return with_context(_among_all_lines(path, chain([first], found), context, checkpoint), context)


def with_context(lines: Iterable[tuple[int, str, bool]], context: int) -> Iterator[LineMatch]:
    """Yield the matches among lines, each given as its number, its text and whether it matches."""
    before: deque[str] = deque(maxlen=context)
    waiting: deque[LineMatch] = deque()
    for number, whole, is_match in lines:
        line = whole if is_match or len(whole) <= MAX_LINE_CHARACTERS else whole[:MAX_LINE_CHARACTERS] + "…"
        for match in waiting:
            match.after.append(line)
        if is_match:
            waiting.append(LineMatch(number, line, list(before), []))
        if waiting and len(waiting[0].after) == context:
            yield waiting.popleft()
        before.append(line)
    yield from waiting


def _among_all_lines(
    path: str, found: Iterable[tuple[int, str]], context: int, checkpoint: Callable[[], None]
) -> Iterator[tuple[int, str, bool]]:
    """Read a file again, and yield its lines up to `context` after the last match."""
    with open_text(Path(path), None, errors="replace")[0] as stream:
        lines = enumerate(_line_starts(stream, checkpoint), 1)
        for wanted, matched in found:
            for number, line in lines:
                yield number, matched if number == wanted else line, number == wanted
                if number == wanted:
                    break
        yield from ((number, line, False) for number, line in islice(lines, context))


def _line_starts(stream: TextIO, checkpoint: Callable[[], None]) -> Iterator[str]:
    """Yield each line without its end. Of a very long one, only the start is kept."""
    unfinished = b""
    while block := stream.read(BLOCK):
        checkpoint()
        *lines, last = (unfinished + block.encode(errors="replace")).splitlines(keepends=True)
        yield from (line.rstrip(b"\r\n").decode(errors="ignore") for line in lines)
        unfinished = last if len(last) < BLOCK else last[: BLOCK // 2] + last[-2:]
    if unfinished:
        yield unfinished.rstrip(b"\r\n").decode(errors="ignore")


def matching_lines(path: str, matches: Matcher, checkpoint: Callable[[], None]) -> Iterable[tuple[int, str]]:
    """Return each matching line of a file with its number. A binary file has none."""
    descriptor = os.open(path, READ_FLAGS)
    try:
        data = os.read(descriptor, BLOCK)
    finally:
        os.close(descriptor)
    # Nearly every file ends here: small, without a match, and not worth detecting an encoding for.
    if len(data) < BLOCK and _is_plain_utf8(data):
        return _lines_in(data, 1, matches) if matches(data) else ()
    try:
        if b"\0" in data:  # tell a binary file from UTF-16 before reading more of it
            text.read(data[:4096], whole=False)
        stream, _ = open_text(Path(path), None, errors="replace")
    except DeskhandError:
        return ()
    return _streamed(stream, matches, checkpoint)


def _is_plain_utf8(data: bytes) -> bool:
    """Tell whether bytes can be searched as they are. UTF-16 and ISO-2022 hold NUL or escape bytes."""
    try:
        return b"\0" not in data and b"\x1b" not in data and (data.isascii() or data.decode()[0] != "\ufeff")
    except UnicodeDecodeError:
        return False


def _streamed(stream: TextIO, matches: Matcher, checkpoint: Callable[[], None]) -> Iterator[tuple[int, str]]:
    """Yield the matching lines of a large file, reading it block by block."""
    number, reported, carried = 1, 0, ""
    with stream:
        while fresh := stream.read(BLOCK):
            checkpoint()
            block = carried + fresh + stream.readline(BLOCK)
            carried = "" if block.endswith(("\n", "\r")) else block[-_OVERLAP:].rpartition("\n")[2]
            data = block.encode(errors="replace")
            for line in _lines_in(data, number, matches) if matches(data) else ():
                if line[0] > reported:
                    reported = line[0]
                    yield line
            number += data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def _lines_in(data: bytes, first: int, matches: Matcher) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(data.splitlines(), first):
        if matches(line):
            yield number, around_match(line.decode(), matches)


def around_match(line: str, matches: Matcher) -> str:
    """Return the part of a long line that holds the match. The engine tells whether, but not where."""
    if len(line) <= MAX_LINE_CHARACTERS:
        return line
    starts = range(0, len(line), MAX_LINE_CHARACTERS // 2)
    start = next((at for at in starts if matches(line[at : at + MAX_LINE_CHARACTERS])), 0)
    end = start + MAX_LINE_CHARACTERS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
