"""Lists and arranges top-level windows."""

from functools import cache
from typing import Literal

from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.api import physical_pixels, user32
from deskhand.desktop.platforms.windows.keyboard_mouse import nudge

MENU_CLASS = "#32768"

_DIALOG_CLASS = "#32770"
_POPUP_CLASSES = (MENU_CLASS, "ComboLBox")
# The wallpaper, shadows, tips, and the picture that stands in for a hung window.
_IGNORED_CLASSES = ("Progman", "WorkerW", "SysShadow", "tooltips_class32", "Ghost")
_WS_CAPTION = 0xC00000
_WS_EX_TRANSPARENT, _WS_EX_TOOLWINDOW = 0x20, 0x80
_WM_SYSCOMMAND, _SC_CLOSE = 0x112, 0xF060
_SHOW = {"maximized": 3, "minimized": 6, "normal": 9}
_SWP_NOZORDER, _SWP_NOACTIVATE, _SWP_ASYNCWINDOWPOS = 0x4, 0x10, 0x4000


class Win32Windows:
    """Implements `WindowManager`. Its requests never wait for a window's program."""

    def all(self) -> list[ScreenWindow]:
        """List the top-level windows that a person can see or restore, front first."""
        return describe_windows(hwnds.top_windows())

    def focused(self) -> str | None:
        """Return the id of the foreground window."""
        return hex(hwnd) if (hwnd := user32.GetForegroundWindow()) else None

    def focus(self, window: ScreenWindow) -> None:
        """Bring a window to the foreground, or its dialog if that has disabled it."""
        hwnd = _reachable_hwnd(window)
        if window.minimized:
            user32.ShowWindowAsync(hwnd, _SHOW["normal"])
        nudge()  # Only the program that gave the last input may choose the foreground.
        user32.SetForegroundWindow(hwnd if user32.IsWindowEnabled(hwnd) else user32.GetLastActivePopup(hwnd))

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        """Move and resize a window so that its visible frame is this one."""
        hwnd = _reachable_hwnd(window)
        outline = (a + b - c for a, b, c in zip(frame, hwnds.outline(hwnd), window.frame, strict=True))
        with physical_pixels():
            user32.SetWindowPos(hwnd, 0, *outline, _SWP_NOZORDER | _SWP_NOACTIVATE | _SWP_ASYNCWINDOWPOS)

    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        """Minimize, maximize or restore a window."""
        user32.ShowWindowAsync(_reachable_hwnd(window), _SHOW[state])

    def close(self, window: ScreenWindow) -> None:
        """Ask a window to close, as its close button does."""
        hwnds.post_message(_reachable_hwnd(window), _WM_SYSCOMMAND, _SC_CLOSE)


def describe_windows(candidates: list[int]) -> list[ScreenWindow]:
    """Describe those of these windows that a person can see, or can bring back from the task bar."""
    front, program_name = user32.GetForegroundWindow(), cache(hwnds.program_name)
    windows = []
    for hwnd in filter(is_shown, candidates):
        pid, above = hwnds.creator(hwnd).pid, hwnds.owning_window(hwnd)
        modal = bool(above) and not user32.IsWindowEnabled(above) and bool(user32.IsWindowEnabled(hwnd))
        above = above if is_shown(above) else 0
        kind = _kind(hwnd, owned=bool(above))
        windows.append(
            ScreenWindow(
                id=hex(hwnd),
                title=hwnds.title(hwnd),
                app=program_name(pid),
                pid=pid,
                bounds=hwnds.client_area(hwnd),
                frame=hwnds.frame(hwnd),
                focused=hwnd == front,
                minimized=bool(user32.IsIconic(hwnd)),
                maximized=bool(user32.IsZoomed(hwnd)),
                kind=kind,
                modal=modal and kind != "popup",
                owner=hex(above) if above else None,
            )
        )
    return windows


def is_shown(hwnd: int) -> bool:
    """Tell whether a top-level window is one that a person sees.

    Delphi and Visual Basic own their forms through a visible window of no size.
    """
    return (
        bool(user32.IsWindowVisible(hwnd))
        and min(hwnds.outline(hwnd)[2:]) > 1
        and hwnds.class_name(hwnd) not in _IGNORED_CLASSES
        and not (hwnds.extended_style(hwnd) & _WS_EX_TRANSPARENT and not hwnds.title(hwnd))
        and not hwnds.is_cloaked(hwnd)
    )


def _kind(hwnd: int, *, owned: bool) -> Literal["window", "dialog", "popup"]:
    name = hwnds.class_name(hwnd)
    is_bare = hwnds.style(hwnd) & _WS_CAPTION != _WS_CAPTION and not hwnds.title(hwnd)
    if name in _POPUP_CLASSES or (is_bare and (owned or hwnds.extended_style(hwnd) & _WS_EX_TOOLWINDOW)):
        return "popup"
    return "dialog" if owned or name == _DIALOG_CLASS else "window"


def _reachable_hwnd(window: ScreenWindow) -> int:
    hwnd = window.number
    hwnds.check_reachable(hwnd)
    return hwnd
