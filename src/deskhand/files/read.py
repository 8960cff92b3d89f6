"""Reads a file whole, or a range of its lines."""

import errno
import io
import os
import stat
import sys
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

DEFAULT_LINES = 2000
MAX_CHARACTERS = 200_000
DETECTED_BYTES = 8_000_000  # a larger file's encoding is judged on its start
# These open a file without following a link or waiting on a pipe, as far as the system has them.
READ_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


@dataclass(frozen=True)
class FileExcerpt:
    """Holds a range of a file's lines, and where to go on if it was cut short."""

    text: str
    end_line: int
    rest: tuple[int, int] | None  # if it was cut: the line and column at which to go on


def continuation_note(line: int, column: int) -> str:
    """Word the note that says where to go on in a file that was cut."""
    if column > 1:
        return msg(
            "cut in line {line}; for the rest, call again with start_line={line} and start_column={column}",
            line=line,
            column=column,
        )
    return msg(
        "cut after line {last}; for the rest, call again with start_line={other_line}",
        last=line - 1,
        other_line=line,
    )


def require_regular(path: Path, status: os.stat_result) -> None:
    """Refuse a folder, pipe, socket or device where a file is needed."""
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, msg("is a folder, not a file"), str(path))
    if not stat.S_ISREG(status.st_mode):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{name} is a pipe, socket or device, not a file", name=path.name),
            msg("name an ordinary file"),
        )


def open_regular(path: Path) -> BinaryIO:
    """Open an ordinary file for reading bytes, and refuse anything else."""
    require_regular(path, path.stat())  # opening a pipe would wait for ever
    return open(path, "rb")


def read_bytes(path: Path, limit: int) -> bytes:
    """Return a whole file, or raise LIMIT if it has more than `limit` bytes."""
    with open_regular(path) as file:
        if (size := os.fstat(file.fileno()).st_size) > limit:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "{name} has {size:,} bytes; the limit here is {limit:,}",
                    name=path.name,
                    size=size,
                    limit=limit,
                ),
                msg("split the file, or work on it with a command"),
            )
        return file.read()


def open_text(path: Path, encoding: str | None, errors: str = "strict") -> tuple[TextIO, str]:
    """Open a text file of any size as a stream, past its byte-order mark. Also returns its encoding."""
    with open_regular(path) as file:
        whole = os.fstat(file.fileno()).st_size <= DETECTED_BYTES
        start = text.read(file.read(-1 if whole else DETECTED_BYTES), encoding, path.name, whole=whole)
    if whole:
        return io.StringIO(start.text, newline=""), start.encoding
    file = open_regular(path)
    file.seek(len(start.bom))
    errors = "replace" if start.is_damaged else errors
    return io.TextIOWrapper(file, start.encoding, errors, newline=""), start.encoding


def read_lines(stream: TextIO, first: int = 1, last: int | None = None, column: int = 1) -> FileExcerpt:
    """Read lines `first` to `last`, from `column` of the first, up to the limits on lines and characters."""
    if last is not None and last < first:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("end_line ({last}) is before start_line ({first})", last=last, first=first),
            msg("lines count from 1, and both ends are included"),
        )
    skipped = sum(1 for _ in islice(stream, min(first - 1, sys.maxsize)))
    lines: list[str] = []
    room = MAX_CHARACTERS
    start = stream.readline(min(column - 1, sys.maxsize)) if column > 1 else ""
    if start.endswith(("\n", "\r")):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("line {line} ends before column {column}", line=first, column=column),
            msg("leave start_column out"),
        )
    number = first
    while (last is None or number <= last) and (line := stream.readline(room + 1)):
        if len(line) > room and not lines:
            return FileExcerpt(line[: room - 1], number, (number, column + room - 1))
        if len(line) > room or (last is None and len(lines) == DEFAULT_LINES):
            return FileExcerpt("".join(lines), number - 1, (number, 1))
        lines.append(line)
        room -= len(line)
        number += 1
    if not lines and first > 1:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("start_line is {first}, but the file ends at line {last}", first=first, last=skipped),
            msg("ask for an earlier line"),
        )
    return FileExcerpt("".join(lines), number - 1, None)
