"""Defines the error type that deskhand reports, its codes, and the exit status of each code."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, NamedTuple

from deskhand.i18n import Translatable, edited, msg

FULL_DISK_HINT = msg("delete what is not needed on that disk; `deskhand prune` frees what undo holds")


class Code(StrEnum):
    """Names the kind of a failure, for programs that must act on it."""

    AMBIGUOUS_TARGET = "AMBIGUOUS_TARGET"
    CONFLICT = "CONFLICT"
    DENIED = "DENIED"
    FAILED = "FAILED"  # something outside deskhand refused or broke: a disk, a program, a server
    INTERNAL = "INTERNAL"  # a fault in deskhand or in a user's own tool
    INTERRUPTED = "INTERRUPTED"
    INVALID_ARGS = "INVALID_ARGS"
    LIMIT = "LIMIT"
    MODEL_ERROR = "MODEL_ERROR"
    NEEDS_ANSWER = "NEEDS_ANSWER"  # the model has a question, and nobody is there
    NEEDS_FOREGROUND = "NEEDS_FOREGROUND"
    NOT_FOUND = "NOT_FOUND"
    NOT_VERIFIED = "NOT_VERIFIED"
    STALE_REF = "STALE_REF"
    TIMEOUT = "TIMEOUT"
    UNREADABLE = "UNREADABLE"  # a file's content is not what its reader takes
    UNSUPPORTED = "UNSUPPORTED"


_EXIT_STATUS: dict[str, int] = {
    Code.INVALID_ARGS: 2,
    Code.DENIED: 3,
    Code.LIMIT: 4,
    Code.TIMEOUT: 4,
    Code.INTERRUPTED: 130,
}


# Python gives the system's words in English, whatever the locale. These are the usual ones.
_SYSTEM_WORDS = {
    words: words
    for words in (
        msg("No such file or directory"),
        msg("Permission denied"),
        msg("File exists"),
        msg("Is a directory"),
        msg("Not a directory"),
        msg("No space left on device"),
        msg("Read-only file system"),
        msg("File name too long"),
    )
}


class ToolArgument(NamedTuple):
    """Names an argument, and the value for it, that a hint tells the caller to pass."""

    name: str
    value: str | int

    def __str__(self) -> str:
        return f"{self.name}={self._spelled}"

    @property
    def flag(self) -> str:
        """Return the argument as a command line spells it."""
        flag = f"--{self.name.replace('_', '-')}"
        return flag if self.value is True else f"{flag} {self._spelled}"

    @property
    def _spelled(self) -> str:
        return f'"{self.value}"' if isinstance(self.value, str) else str(self.value).lower()


class DeskhandError(Exception):
    """Reports a failure. `message` says what happened, and `hint` says what to do next.

    `arguments` are those that the hint names, so that a command with flags for them can name the flags.
    """

    def __init__(
        self,
        code: str,
        message: str,
        hint: str = "",
        details: dict[str, Any] | None = None,
        *,
        run: str | None = None,
        arguments: tuple[ToolArgument, ...] = (),
    ) -> None:
        super().__init__(str(code), message, hint, details)
        self.code = str(code)
        self.message = message
        self.hint = hint
        self.details = details or {}
        self.run = run
        self.arguments = arguments

    def __str__(self) -> str:
        said = f"{self.code}: " + self.message
        return said + "\n" + msg("hint: {hint}", hint=self.hint) if self.hint else said

    @property
    def exit_status(self) -> int:
        """Return the status with which the command exits for this error."""
        return _EXIT_STATUS.get(self.code, 1)

    def as_dict(self) -> dict[str, Any]:
        """Return the error as the envelope's `error` object."""
        return {"code": self.code, "message": self.message, "hint": self.hint, "details": self.details}


@contextmanager
def suppress_codes(*codes: Code) -> Iterator[None]:
    """Leave the block at an error with one of these codes, as `contextlib.suppress` does for classes."""
    try:
        yield
    except DeskhandError as error:
        if error.code not in codes:
            raise


@contextmanager
def as_unreadable(message: str, hint: str) -> Iterator[None]:
    """Report whatever a parser raises as UNREADABLE. A damaged file can set off errors of every kind."""
    try:
        yield
    except DeskhandError:
        raise
    except Exception as error:
        message = msg("{subject}: {detail}", subject=message, detail=cause_of(error))
        raise DeskhandError(Code.UNREADABLE, message, hint) from error


def cause_of(error: BaseException, longest: int = 200) -> str:
    """Return the start of what an exception says. A marked message stays marked."""
    words = error.args[0] if error.args and isinstance(error.args[0], Translatable) else str(error)
    return edited(words, lambda it: it[:longest]) or type(error).__name__


class ResumableError(DeskhandError):
    """Reports a run that has stopped, with a hint that says how to go on with `--resume`."""


def explain(error: BaseException) -> DeskhandError:
    """Turn any exception into an error that a person or a model can act on."""
    if isinstance(error, DeskhandError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return DeskhandError(
            Code.INTERRUPTED, msg("interrupted"), msg("check what was done before you run it again")
        )
    if isinstance(error, OSError):
        return _explain_os_error(error)
    return DeskhandError(
        Code.INTERNAL,
        f"{type(error).__name__}: {error}",
        msg("set DESKHAND_LOG_LEVEL=debug to see where it arose"),
    )


def _explain_os_error(error: OSError) -> DeskhandError:
    message = _SYSTEM_WORDS.get(error.strerror or "") or error.strerror or str(error)
    if error.filename:
        message = msg("{subject}: {detail}", subject=error.filename, detail=message)
    if error.errno == errno.EBUSY or getattr(error, "winerror", 0) in (32, 33):  # sharing, and locks
        return DeskhandError(Code.FAILED, message, msg("close the program that has it open, then try again"))
    if error.errno == errno.ENAMETOOLONG:
        return DeskhandError(
            Code.INVALID_ARGS, message, msg("shorten it; most disks take 255 bytes for a name")
        )
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DeskhandError(Code.FAILED, message, FULL_DISK_HINT)
    match error:
        case PermissionError() if sys.platform == "win32":
            return DeskhandError(
                Code.FAILED, message, msg("close any program that has it open, or check its rights")
            )
        case FileNotFoundError():
            return DeskhandError(
                Code.NOT_FOUND, message, msg("check the name; list_directory shows what is there")
            )
        case FileExistsError():
            return DeskhandError(Code.CONFLICT, message, msg("choose another name"))
        case IsADirectoryError() | NotADirectoryError():
            return DeskhandError(Code.INVALID_ARGS, message, msg("file_info tells a file from a folder"))
        case PermissionError():
            return DeskhandError(
                Code.FAILED, message, msg("the system refused; check the owner and permissions")
            )
    return DeskhandError(Code.FAILED, message, msg("mend what the system reports, then try again"))
