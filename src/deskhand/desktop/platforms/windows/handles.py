"""What Windows knows of a window. None of it waits for the window's program."""

import os
from collections.abc import Callable
from ctypes import c_int, c_ssize_t
from functools import partial
from pathlib import PureWindowsPath
from typing import NamedTuple

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows.api import (
    Record,
    advapi32,
    callback_type,
    dwmapi,
    kernel32,
    physical_pixels,
    shcore,
    text_from,
    user32,
)
from deskhand.errors import Code, DeskhandError

_GWL_STYLE, _GWL_EXSTYLE = -16, -20
_GA_PARENT, _GA_ROOT = 1, 2
_GW_OWNER = 4
_DWMWA_EXTENDED_FRAME_BOUNDS, _DWMWA_CLOAKED = 9, 14
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
_TOKEN_QUERY, _TOKEN_ELEVATION = 8, 20
_MONITOR_DEFAULTTONEAREST = 2
_Visitor = callback_type(c_int, c_ssize_t, c_ssize_t)


class Owner(NamedTuple):
    thread: int
    pid: int


def top_windows() -> list[int]:
    """Front first."""
    return _collect(user32.EnumWindows)


def thread_windows(thread: int) -> list[int]:
    return _collect(partial(user32.EnumThreadWindows, thread))


def descendants(hwnd: int) -> list[int]:
    """In tab order, each after its parent."""
    return _collect(partial(user32.EnumChildWindows, hwnd))


def parent(hwnd: int) -> int:
    return user32.GetAncestor(hwnd, _GA_PARENT)


def top(hwnd: int) -> int:
    return user32.GetAncestor(hwnd, _GA_ROOT)


def owning_window(hwnd: int) -> int:
    return user32.GetWindow(hwnd, _GW_OWNER)


def owner(hwnd: int) -> Owner:
    pid = Record("I")
    return Owner(user32.GetWindowThreadProcessId(hwnd, pid), pid.values[0])


def style(hwnd: int) -> int:
    return user32.GetWindowLongW(hwnd, _GWL_STYLE)


def extended_style(hwnd: int) -> int:
    return user32.GetWindowLongW(hwnd, _GWL_EXSTYLE)


def class_name(hwnd: int) -> str:
    return text_from(partial(user32.GetClassNameW, hwnd))


def base_class_name(hwnd: int) -> str:
    """That of the system's control which the window's class is built on, or else its own."""
    return text_from(partial(user32.RealGetWindowClassW, hwnd))


def title(hwnd: int) -> str:
    return text_from(partial(user32.InternalGetWindowText, hwnd))


def focus(hwnd: int) -> int:
    """The control that gets the keys of this window's thread."""
    info = Record.sized("IIPPPPPP4i")
    return int(info.values[3]) if user32.GetGUIThreadInfo(owner(hwnd).thread, info) else 0


def is_cloaked(hwnd: int) -> bool:
    """On another virtual desktop, or a Store app that is suspended."""
    cloaked = Record("I")
    dwmapi.DwmGetWindowAttribute(hwnd, _DWMWA_CLOAKED, cloaked, cloaked.size)
    return bool(cloaked.values[0])


def rect(left: int, upper: int, right: int, bottom: int) -> Rect:
    return Rect(left, upper, right - left, bottom - upper)


@physical_pixels()
def outline(hwnd: int) -> Rect:
    edges = Record("4i")
    user32.GetWindowRect(hwnd, edges)
    return rect(*edges.values)


@physical_pixels()
def frame(hwnd: int) -> Rect:
    """The outline without the invisible borders by which a window is resized."""
    edges = Record("4i")
    failed = dwmapi.DwmGetWindowAttribute(hwnd, _DWMWA_EXTENDED_FRAME_BOUNDS, edges, edges.size)
    return outline(hwnd) if failed else rect(*edges.values)


@physical_pixels()
def client_area(hwnd: int) -> Rect:
    edges, origin = Record("4i"), Record("2i")
    user32.GetClientRect(hwnd, edges)
    user32.ClientToScreen(hwnd, origin)
    return Rect(origin.values[0], origin.values[1], edges.values[2], edges.values[3])


@physical_pixels()
def monitor_dpi(monitor: int) -> int:
    across, down = Record("I"), Record("I")
    shcore.GetDpiForMonitor(monitor, 0, across, down)
    return int(across.values[0]) or 96


def on_screen(hwnd: int, inner: Rect) -> Rect:
    """A place that the window's program told. Windows stretches a program that does not know of scaling."""
    dpi = monitor_dpi(user32.MonitorFromWindow(hwnd, _MONITOR_DEFAULTTONEAREST))
    x, y, width, height = (round(each * dpi / (user32.GetDpiForWindow(hwnd) or dpi)) for each in inner)
    area = client_area(hwnd)
    return Rect(area.x + x, area.y + y, width, height)


def program_name(pid: int) -> str:
    process = kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    path = text_from(
        lambda into, n: kernel32.QueryFullProcessImageNameW(process, 0, into, Record("I", n)), 4096
    )
    kernel32.CloseHandle(process)
    return PureWindowsPath(path).stem.lower()


def check_reachable(hwnd: int) -> None:
    """Windows drops real input for an elevated program without a word, so this is asked first."""
    if _is_elevated(owner(hwnd).pid) and not _is_elevated(os.getpid()):
        raise out_of_reach(hwnd)


def out_of_reach(hwnd: int) -> DeskhandError:
    message = (
        f'"{title(top(hwnd))}" runs as administrator or as another user, '
        "and Windows keeps programs with fewer rights from reading or operating it"
    )
    hint = 'start that program without "Run as administrator", or start deskhand with it too'
    return DeskhandError(Code.UNSUPPORTED, message, hint)


def _is_elevated(pid: int) -> bool:
    process = kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid)
    token, elevated = Record("n"), Record("I")
    if advapi32.OpenProcessToken(process, _TOKEN_QUERY, token):
        advapi32.GetTokenInformation(token.values[0], _TOKEN_ELEVATION, elevated, elevated.size, Record("I"))
        kernel32.CloseHandle(token.values[0])
    kernel32.CloseHandle(process)
    return bool(elevated.values[0])


def _collect(enumerate_with: Callable[..., object]) -> list[int]:
    found: list[int] = []

    def visit(hwnd: int, _: int) -> bool:
        found.append(hwnd)
        return True

    enumerate_with(_Visitor(visit), 0)
    return found
