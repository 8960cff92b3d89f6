"""Queries windows by their HWND, and sends them messages.

Only the functions that send messages wait for the window's program, and never without a time limit.
"""

import os
import time
from collections.abc import Callable
from ctypes import c_int, c_ssize_t
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows.api import (
    CStruct,
    advapi32,
    callback_type,
    dwmapi,
    kernel32,
    last_error,
    physical_pixels,
    shcore,
    text_from,
    user32,
)
from deskhand.desktop.protocols import not_responding
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_GWL_STYLE, _GWL_EXSTYLE = -16, -20
_GA_PARENT, _GA_ROOT = 1, 2
_GW_OWNER = 4
_DWMWA_EXTENDED_FRAME_BOUNDS, _DWMWA_CLOAKED = 9, 14
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
_TOKEN_QUERY, _TOKEN_ELEVATION = 8, 20
_MONITOR_DEFAULTTONEAREST = 2
_EnumProc = callback_type(c_int, c_ssize_t, c_ssize_t)

TIMEOUT_SECONDS = 5.0
_PAUSE_SECONDS = 0.002
WM_NULL = 0
_SMTO_ABORTIFHUNG = 2
_ERROR_ACCESS_DENIED = 5


class WindowCreator(NamedTuple):
    """Identifies the thread and the process that created a window."""

    thread: int
    pid: int


def top_windows() -> list[int]:
    """List all top-level windows, front first."""
    return _collect(user32.EnumWindows)


def thread_windows(thread: int) -> list[int]:
    """List the top-level windows of one thread."""
    return _collect(partial(user32.EnumThreadWindows, thread))


def descendants(hwnd: int) -> list[int]:
    """List a window's descendants in tab order, each after its parent."""
    return _collect(partial(user32.EnumChildWindows, hwnd))


def parent(hwnd: int) -> int:
    """Return a window's parent, and never its owner."""
    return user32.GetAncestor(hwnd, _GA_PARENT)


def root_window(hwnd: int) -> int:
    """Return the top-level window that holds a control."""
    return user32.GetAncestor(hwnd, _GA_ROOT)


def owning_window(hwnd: int) -> int:
    """Return the window that owns a dialog or a popup, or 0."""
    return user32.GetWindow(hwnd, _GW_OWNER)


def creator(hwnd: int) -> WindowCreator:
    """Return the thread and the process of a window. Both are 0 if it has closed."""
    pid = CStruct("I")
    return WindowCreator(user32.GetWindowThreadProcessId(hwnd, pid), pid.values[0])


def style(hwnd: int) -> int:
    """Return a window's WS_ style bits, with those of its class of control."""
    return user32.GetWindowLongW(hwnd, _GWL_STYLE)


def extended_style(hwnd: int) -> int:
    """Return a window's WS_EX_ style bits."""
    return user32.GetWindowLongW(hwnd, _GWL_EXSTYLE)


def class_name(hwnd: int) -> str:
    """Return the name of a window's class."""
    return text_from(partial(user32.GetClassNameW, hwnd))


def base_class_name(hwnd: int) -> str:
    """Return the name of the system class that a window's class is built on, or else its own."""
    return text_from(partial(user32.RealGetWindowClassW, hwnd))


def title(hwnd: int) -> str:
    """Return a window's title as Windows stores it, without asking its program."""
    return text_from(partial(user32.InternalGetWindowText, hwnd))


def focused_control(hwnd: int) -> int:
    """Return the control that gets the keys of this window's thread, or 0."""
    info = CStruct.sized("IIPPPPPP4i")
    return int(info.values[3]) if user32.GetGUIThreadInfo(creator(hwnd).thread, info) else 0


def is_cloaked(hwnd: int) -> bool:
    """Tell whether a window is on another virtual desktop, or is a suspended Store app's."""
    cloaked = CStruct("I")
    dwmapi.DwmGetWindowAttribute(hwnd, _DWMWA_CLOAKED, cloaked, cloaked.size)
    return bool(cloaked.values[0])


def rect(left: int, upper: int, right: int, bottom: int) -> Rect:
    """Convert the edges of a RECT into a `Rect`."""
    return Rect(left, upper, right - left, bottom - upper)


@physical_pixels()
def outline(hwnd: int) -> Rect:
    """Return a window's rectangle on the screen, with its invisible borders."""
    edges = CStruct("4i")
    user32.GetWindowRect(hwnd, edges)
    return rect(*edges.values)


@physical_pixels()
def frame(hwnd: int) -> Rect:
    """Return a window's rectangle without the invisible borders by which it is resized."""
    edges = CStruct("4i")
    failed = dwmapi.DwmGetWindowAttribute(hwnd, _DWMWA_EXTENDED_FRAME_BOUNDS, edges, edges.size)
    return outline(hwnd) if failed else rect(*edges.values)


@physical_pixels()
def client_area(hwnd: int) -> Rect:
    """Return a window's client area in screen coordinates."""
    edges, origin = CStruct("4i"), CStruct("2i")
    user32.GetClientRect(hwnd, edges)
    user32.ClientToScreen(hwnd, origin)
    return Rect(origin.values[0], origin.values[1], edges.values[2], edges.values[3])


@physical_pixels()
def monitor_dpi(monitor: int) -> int:
    """Return a monitor's effective DPI, or 96 if Windows does not tell."""
    across, down = CStruct("I"), CStruct("I")
    shcore.GetDpiForMonitor(monitor, 0, across, down)
    return int(across.values[0]) or 96


def on_screen(hwnd: int, inner: Rect) -> Rect:
    """Convert a rectangle that a window's program reported into physical screen pixels.

    Windows stretches a program that does not know of scaling.
    """
    dpi = monitor_dpi(user32.MonitorFromWindow(hwnd, _MONITOR_DEFAULTTONEAREST))
    x, y, width, height = (round(each * dpi / (user32.GetDpiForWindow(hwnd) or dpi)) for each in inner)
    area = client_area(hwnd)
    return Rect(area.x + x, area.y + y, width, height)


def program_name(pid: int) -> str:
    """Return the name of a process's executable, in lower case and without its extension."""
    process = kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    path = text_from(
        lambda into, n: kernel32.QueryFullProcessImageNameW(process, 0, into, CStruct("I", n)), 4096
    )
    kernel32.CloseHandle(process)
    return PureWindowsPath(path).stem.lower()


def check_reachable(hwnd: int) -> None:
    """Raise UNSUPPORTED if the window's program is elevated and we are not, as Windows would drop input."""
    if _is_elevated(creator(hwnd).pid) and not _is_elevated(os.getpid()):
        raise access_denied(hwnd)


def access_denied(hwnd: int) -> DeskhandError:
    """Build the error for a window whose program has more rights than deskhand."""
    message = msg(
        '"{title}" runs as administrator or as another user, '
        "and Windows keeps programs with fewer rights from reading or operating it",
        title=title(root_window(hwnd)),
    )
    hint = msg('start that program without "Run as administrator", or start deskhand with it too')
    return DeskhandError(Code.UNSUPPORTED, message, hint)


def _is_elevated(pid: int) -> bool:
    process = kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    token, elevated = CStruct("n"), CStruct("I")
    if advapi32.OpenProcessToken(process, _TOKEN_QUERY, token):
        advapi32.GetTokenInformation(token.values[0], _TOKEN_ELEVATION, elevated, elevated.size, CStruct("I"))
        kernel32.CloseHandle(token.values[0])
    kernel32.CloseHandle(process)
    return bool(elevated.values[0])


def _collect(enumerate_with: Callable[..., object]) -> list[int]:
    found: list[int] = []

    def visit(hwnd: int, _: int) -> bool:
        found.append(hwnd)
        return True

    enumerate_with(_EnumProc(visit), 0)
    return found


def send_message(hwnd: int, message: int, first: object = 0, second: object = 0, seconds: float = 0) -> int:
    """Send a message and return its result, or 0 if the window has closed. Raises TIMEOUT if it is hung."""
    answer = CStruct("n")
    limit = round(1000 * (seconds or TIMEOUT_SECONDS))
    if user32.SendMessageTimeoutW(hwnd, message, first, second, _SMTO_ABORTIFHUNG, limit, answer):
        return int(answer.values[0])
    if last_error() == _ERROR_ACCESS_DENIED and user32.IsWindow(hwnd):
        raise access_denied(hwnd)
    if not user32.IsWindow(hwnd):
        return 0
    raise not_responding(program_name(creator(hwnd).pid))


def post_message(hwnd: int, message: int, first: int = 0, second: int = 0) -> None:
    """Put a message in a window's queue, without waiting for it to be handled."""
    if not user32.PostMessageW(hwnd, message, first, second) and last_error() == _ERROR_ACCESS_DENIED:
        raise access_denied(hwnd)


def is_responding(hwnd: int, seconds: float = 0) -> bool:
    """Tell whether a window's program answers a message in time."""
    try:
        send_message(hwnd, WM_NULL, seconds=seconds)
    except DeskhandError as error:
        return error.code != Code.TIMEOUT
    return True


def catch_up(hwnd: int, waiting: int) -> bool:
    """Let a program take this many items from its queue. Returns False if it does not respond.

    Windows does not tell when they have been read, since a sent message goes ahead of them. But each answer
    shows that the program has come back to its queue once more.
    """
    for _ in range(waiting + 2):
        time.sleep(_PAUSE_SECONDS)
        if not is_responding(hwnd):
            return False
    return True


def post_and_wait(hwnd: int, message: int, first: int = 0, second: int = 0) -> None:
    """Put a message in a window's queue, and wait until its program has handled it."""
    post_message(hwnd, message, first, second)
    if not catch_up(hwnd, 1):
        raise not_responding(program_name(creator(hwnd).pid))
