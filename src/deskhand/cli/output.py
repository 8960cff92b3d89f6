"""Writes to the terminal: envelopes on stdout, progress and errors on stderr."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any, TextIO

from deskhand import envelope
from deskhand.cli.columns import fitted
from deskhand.errors import DeskhandError
from deskhand.i18n import outline, translate

if TYPE_CHECKING:
    from deskhand.cli.progress_bar import ProgressBar
    from deskhand.redaction.keys import Masker

# Set for a child process whose error its parent will translate.
OUTLINE_VARIABLE = "_DESKHAND_OUTLINE"

# Control characters move the cursor, and bidirectional overrides reorder what a person reads.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@cache
def _masker() -> "Masker":
    from deskhand.redaction.keys import Masker

    return Masker()


def printable(text: str) -> str:
    """Return text in the person's language, with keys masked and what could redraw the terminal escaped."""
    masked = translate(_masker().text(text))
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], masked.replace("\r\n", "\n"))


def print_json(value: Any, file: TextIO | None = None) -> None:
    """Print a value as one line of JSON, with keys masked and unsafe characters escaped."""
    line = envelope.to_json(_masker().data(value))
    print(_UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line), file=file, flush=True)


def print_data(run: str | None, data: Any) -> None:
    """Print a success envelope."""
    print_json(envelope.success(run, data))


def print_text(text: str) -> None:
    """Print text for a person on stdout, made safe for the terminal."""
    print(printable(text), flush=True)


def print_result(as_json: bool, run: str | None, data: Any, text: str) -> None:
    """Print a command's result: `data` in an envelope if `--json` was given, and otherwise `text`."""
    if as_json:
        print_data(run, data)
    else:
        print_text(text)


def print_stderr(text: str, end: str = "\n") -> None:
    """Print text for a person on stderr, made safe for the terminal."""
    print(printable(text), end=end, file=sys.stderr, flush=True)


def print_error(error: DeskhandError, *, as_json: bool, with_outline: bool = False) -> None:
    """Print a failure, as an envelope on stdout or as text on stderr.

    `with_outline` is for another deskhand process, which reads the envelope and shows the error to a person.
    """
    if as_json:
        failure = _masker().data(envelope.failure(error))
        print_json(failure | {"outline": outline(failure["error"])} if with_outline else failure)
    else:
        print_stderr(str(error))


def print_progress(done: int, total: int | None, message: str) -> None:
    """Show progress on stderr. A terminal gets one line with a bar, which each report redraws."""
    if sys.stderr.isatty():
        import shutil

        line = " ".join(printable(_progress_bar().line(done, total, message)).split("\n"))
        line = fitted(line, shutil.get_terminal_size().columns - 1)
        print(f"\r\x1b[K{line}", end="\n" if done == total else "\r", file=sys.stderr, flush=True)
    else:
        count = f"{done}/{total}" if total else done
        print_stderr(f"{count} {translate(message)}".rstrip())


@cache
def _progress_bar() -> "ProgressBar":
    from deskhand.cli.progress_bar import ProgressBar

    return ProgressBar()


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """Yield stdout, and send all else that is printed to stderr, where nobody takes it for an envelope."""
    stdout = sys.stdout
    if stdout is not sys.__stdout__:  # whoever called us in their own process has replaced it
        with redirect_stdout(sys.stderr):
            yield stdout
        return
    with open(os.dup(1), "w", encoding="utf-8", errors="backslashreplace") as envelopes:
        with open(os.devnull, "w") as nowhere:
            os.dup2(2 if sys.stderr else nowhere.fileno(), 1)
        try:
            yield envelopes
        finally:
            sys.stdout.flush()
            os.dup2(envelopes.fileno(), 1)
