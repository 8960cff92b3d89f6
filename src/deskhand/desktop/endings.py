"""Tells a program that died of an action from one that was asked to end."""

import os
import re
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from deskhand.desktop.element import FIELDS, Element, Window, plain
from deskhand.desktop.session import Desktop
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

_DYING_SECONDS = 1.0  # a process loses its windows a moment before it is over
_QUITS = re.compile(
    r"\b(quit|exit|close|restart|beenden|schliessen|quitter|fermer|salir|cerrar|esci|chiudi|sair|fechar"
    r"|afsluiten|sluiten|выход|выйти|закрыть)\b|退出|关闭|關閉|終了|閉じる"
)
_WINDOWS_CRASHES = 0x80000000  # exit codes from here up are those of unhandled exceptions
# Linux's ioctl PIDFD_GET_INFO, the flag that asks it for the exit status, and the layout of its answer.
_PIDFD_GET_INFO, _PIDFD_INFO_EXIT, _PIDFD_INFO = 0xC040FF0B, 8, struct.Struct("Q52xi")


class Ending(NamedTuple):
    status: int | None  # negative for a signal; None where the system does not tell

    @property
    def is_crash(self) -> bool:
        return self.status is not None and not 0 <= self.status < _WINDOWS_CRASHES

    def __str__(self) -> str:
        if self.status is None:
            return "ended"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        return f"crashed (status {self.status:#x})" if self.is_crash else f"ended with status {self.status}"


def has_ended(pid: int | None) -> bool:
    import psutil

    try:
        return pid is not None and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


class Process:
    """A program's process, held from before an action so that its exit status can be read afterwards."""

    def __init__(self, desktop: Desktop, window: Window, handle: int | None) -> None:
        self._desktop = desktop
        self._window = window
        self._handle = handle
        self._was_alone = len(self._windows() or ()) == 1

    def check(self, target: Element, name: str) -> None:
        """Raises FAILED if the program has ended, unless acting on the target was meant to end it.

        `name` is the target's name, or that of the menu item that was chosen in it.
        """
        ending = self._ending()
        if ending is None or ending.status == 0 or _QUITS.search(plain(name)):
            return
        if not ending.is_crash and _may_end_it(target, name, was_alone=self._was_alone):
            return
        message = f"{self._window.app} {ending} during this action"
        hint = "start it again, and check what it had saved before you repeat anything"
        raise DeskhandError(Code.FAILED, message, hint, {"ended": True, "exit_status": ending.status})

    def _ending(self) -> Ending | None:
        """Returns how the program ended, or None if it still runs."""
        pid = self._window.pid
        if pid is None or self._windows() != [] or not until(lambda: has_ended(pid), _DYING_SECONDS):
            return None
        return Ending(_exit_status(pid, self._handle))

    def _windows(self) -> list[Window] | None:
        """Returns None if the program is too busy to tell."""
        try:
            return self._desktop.app_windows(self._window)
        except DeskhandError:
            return None


@contextmanager
def watching(desktop: Desktop, window: Window) -> Iterator[Process]:
    handle = _open(window.pid) if window.pid else None
    try:
        yield Process(desktop, window, handle)
    finally:
        if handle is not None:
            _close(handle)


def _may_end_it(target: Element, name: str, *, was_alone: bool) -> bool:
    """Whether this is an ordinary way to end a program: a shortcut, or an answer to its last dialog."""
    if target.parent is None:  # real keys or the mouse, or a menu item
        return not name
    if target.role != "button":
        return False
    if target.window.role == "window":
        return was_alone and plain(name) in ("ok", "cancel", "done", "finish")
    root = list(target.ancestors())[-1]
    return was_alone or not any(part.role in FIELDS for part in root.walk())


if sys.platform == "win32":
    from deskhand.desktop.platforms.windows.api import Record, kernel32

    _PROCESS_QUERY_LIMITED_INFORMATION = 0x1000

    def _open(pid: int) -> int | None:
        return kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid) or None

    def _close(handle: int) -> None:
        kernel32.CloseHandle(handle)

    def _exit_status(pid: int, handle: int | None) -> int | None:
        code = Record("I")
        return int(code.values[0]) if handle and kernel32.GetExitCodeProcess(handle, code) else None

else:
    import fcntl

    def _open(pid: int) -> int | None:
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):  # an old kernel, or a Python that was built on one
                return os.pidfd_open(pid)
        return None

    def _close(handle: int) -> None:
        os.close(handle)

    def _exit_status(pid: int, handle: int | None) -> int | None:
        """Linux tells it in /proc until the parent has collected it, and from 6.15 on afterwards too."""
        with suppress(OSError, ValueError):
            return os.waitstatus_to_exitcode(int(Path(f"/proc/{pid}/stat").read_bytes().split()[-1]))
        if handle is None:
            return None
        with suppress(OSError, ValueError):
            answer = fcntl.ioctl(handle, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            told, status = _PIDFD_INFO.unpack(answer)
            return os.waitstatus_to_exitcode(status) if told & _PIDFD_INFO_EXIT else None
        return None
