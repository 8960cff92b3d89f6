"""Asks a window's program, and never waits for it without a limit."""

import time

from deskhand.desktop.platforms.windows import handles
from deskhand.desktop.platforms.windows.api import Record, last_error, user32
from deskhand.errors import Code, DeskhandError

PATIENCE_SECONDS = 5.0

_PAUSE_SECONDS = 0.002
WM_NULL = 0
_SMTO_ABORTIFHUNG = 2
_ERROR_ACCESS_DENIED = 5


def send(hwnd: int, message: int, first: object = 0, second: object = 0, seconds: float = 0) -> int:
    """The program's answer; 0 if the window has closed."""
    answer = Record("n")
    limit = round(1000 * (seconds or PATIENCE_SECONDS))
    if user32.SendMessageTimeoutW(hwnd, message, first, second, _SMTO_ABORTIFHUNG, limit, answer):
        return int(answer.values[0])
    if last_error() == _ERROR_ACCESS_DENIED and user32.IsWindow(hwnd):
        raise handles.out_of_reach(hwnd)
    if not user32.IsWindow(hwnd):
        return 0
    raise _no_answer(hwnd)


def post(hwnd: int, message: int, first: int = 0, second: int = 0) -> None:
    if not user32.PostMessageW(hwnd, message, first, second) and last_error() == _ERROR_ACCESS_DENIED:
        raise handles.out_of_reach(hwnd)


def answers(hwnd: int, seconds: float = 0) -> bool:
    try:
        send(hwnd, WM_NULL, seconds=seconds)
    except DeskhandError as error:
        return error.code != Code.TIMEOUT
    return True


def catch_up(hwnd: int, waiting: int) -> bool:
    """Lets the program take this many things from its queue. False if it does not answer.

    Windows does not tell when they have been read: a sent message goes ahead of them. But each answer
    shows that the program has come back to its queue once more.
    """
    for _ in range(waiting + 2):
        time.sleep(_PAUSE_SECONDS)
        if not answers(hwnd):
            return False
    return True


def await_posted(hwnd: int) -> None:
    """Until the program has dealt with a message that was just posted."""
    if not catch_up(hwnd, 1):
        raise _no_answer(hwnd)


def _no_answer(hwnd: int) -> DeskhandError:
    message = f"{handles.program_name(handles.owner(hwnd).pid)} does not answer"
    return DeskhandError(Code.TIMEOUT, message, "it is busy or frozen; try again when it responds")
