"""Tells a control that it gains and loses the focus, while the real focus stays where it is."""

from collections.abc import Iterator
from contextlib import contextmanager

from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.api import user32

_WM_SETFOCUS, _WM_KILLFOCUS, _WM_GETDLGCODE = 7, 8, 0x87
_DLGC_PUSH_BUTTONS = 0x30


def enter(hwnd: int) -> None:
    if handles.focus(hwnd) != hwnd:
        messages.send(hwnd, _WM_SETFOCUS)


def leave(hwnd: int) -> None:
    """Passes the focus on to a button, since Delphi and WinForms commit as the next control gets it."""
    holder, button = handles.focus(hwnd), _push_button_near(hwnd)
    messages.send(hwnd, _WM_KILLFOCUS, button)
    if button and button != holder:
        messages.send(button, _WM_SETFOCUS, hwnd)
        messages.send(button, _WM_KILLFOCUS)
    if holder and handles.focus(hwnd) == holder:
        messages.send(holder, _WM_SETFOCUS)  # which gives it its caret back


@contextmanager
def visiting(hwnd: int) -> Iterator[None]:
    enter(hwnd)
    yield
    leave(hwnd)


def _push_button_near(hwnd: int) -> int:
    """Returns 0 if its window has none. The focus alone would check a radio button."""
    for other in handles.descendants(handles.top(hwnd)):
        is_usable = user32.IsWindowVisible(other) and user32.IsWindowEnabled(other)
        if is_usable and messages.send(other, _WM_GETDLGCODE) & _DLGC_PUSH_BUTTONS:
            return other
    return 0
