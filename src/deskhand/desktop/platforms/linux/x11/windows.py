"""Lists and arranges X11 windows, by the conventions that window managers share (ICCCM and EWMH)."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from xcffib import xproto

from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.desktop.platforms.linux.procfs import process_name
from deskhand.desktop.platforms.linux.x11.connection import (
    XConnection,
    numbers,
    reply_or_none,
    translate_errors,
)

_PROPERTIES = (
    *("_NET_WM_NAME", "WM_NAME", "WM_CLASS", "_NET_WM_PID", "_NET_WM_STATE", "_NET_WM_WINDOW_TYPE"),
    *("WM_TRANSIENT_FOR", "_NET_FRAME_EXTENTS", "_GTK_FRAME_EXTENTS"),
)
_MANAGER = "_NET_SUPPORTING_WM_CHECK"
_MAXIMIZED = ("_NET_WM_STATE_MAXIMIZED_VERT", "_NET_WM_STATE_MAXIMIZED_HORZ")
_IGNORED_TYPES = ("_NET_WM_WINDOW_TYPE_TOOLTIP", "_NET_WM_WINDOW_TYPE_DND")
_FROM_PAGER = 2  # a request that stands for the user's own, which focus-stealing prevention lets through
_ICONIC = 3
_FOCUS_IN, _FOCUS_OUT = 9, 10
_GRAVITY_HINT = 17  # the last of the size hints
_SMALLEST_POPUP = 11  # toolkits keep tiny windows mapped for their own ends


@dataclass
class X11Windows:
    """Implements `WindowManager`. It also works on a display that has no window manager."""

    _x: XConnection

    @translate_errors()
    def all(self) -> list[ScreenWindow]:
        """List the managed windows and the popups, front first."""
        x = self._x
        lists = [
            x.request_property(x.root, name)
            for name in (_MANAGER, "_NET_CLIENT_LIST_STACKING", "_NET_CLIENT_LIST")
        ]
        tops = [(top, x.core.GetWindowAttributes(top)) for top in x.core.QueryTree(x.root).reply().children]
        showing = {
            top: bool(seen.override_redirect)
            for top, cookie in tops
            if (seen := reply_or_none(cookie))
            and seen.map_state == xproto.MapState.Viewable
            and seen._class == xproto.WindowClass.InputOutput
        }
        popups = {top: x.core.GetGeometry(top) for top, is_popup in showing.items() if is_popup}
        managed, stacked, listed = (numbers(value()) for value in lists)
        clients = (stacked or listed) if managed else tuple(top for top in showing if top not in popups)
        focus = self.focused()
        sizes = {top: reply_or_none(cookie) for top, cookie in popups.items()}
        real = [
            top for top, size in sizes.items() if size and min(size.width, size.height) >= _SMALLEST_POPUP
        ]
        asked = [self._request(window, focus, popup=window in popups) for window in (*clients, *real)]
        return [window for read in reversed(asked) if (window := read())]

    @translate_errors()
    def focused(self) -> str | None:
        """Return the id of the top-level window that has the input focus."""
        window = focused_client(self._x)
        return hex(window) if window else None

    @translate_errors()
    def focus(self, window: ScreenWindow) -> None:
        """Raise and activate a window."""
        activate(self._x, window.number)

    @translate_errors()
    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        """Ask for a window's outer frame to take this place and size."""
        x, y, width, height = (
            inner + new - old for inner, new, old in zip(window.bounds, frame, window.frame, strict=True)
        )
        # In the window's own gravity: after any other, openbox shifts it by its border at the next change.
        gravity = xproto.Gravity.Static  # the numbers are those of the program's own area
        if self._x.numbers(window.number, "WM_NORMAL_HINTS")[_GRAVITY_HINT:] != (gravity,):
            left, _, top, _ = _edges(self._x.request_property(window.number, "_NET_FRAME_EXTENTS")())
            gravity, x, y = xproto.Gravity.NorthWest, x - left, y - top
        values = [x & 0xFFFFFFFF, y & 0xFFFFFFFF, max(1, width), max(1, height)]
        if self._x.numbers(self._x.root, _MANAGER):
            flags = gravity | 0b1111 << 8 | _FROM_PAGER << 12
            self._x.send_client_message(window.number, "_NET_MOVERESIZE_WINDOW", flags, *values)
        else:
            self._x.core.ConfigureWindow(window.number, 0b1111, values)
            self._x.sync()

    @translate_errors()
    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        """Ask the window manager to minimize, maximize or restore a window."""
        if state == "minimized":
            self._x.send_client_message(window.number, "WM_CHANGE_STATE", _ICONIC)
            return
        if window.minimized:
            self.focus(window)
        if state == "maximized" or not window.minimized:
            self._x.send_client_message(
                window.number,
                "_NET_WM_STATE",
                state == "maximized",
                *map(self._x.atom, _MAXIMIZED),
                _FROM_PAGER,
            )

    @translate_errors()
    def close(self, window: ScreenWindow) -> None:
        """Ask a window's program to close it, with WM_DELETE_WINDOW."""
        # Straight to the program: a window manager would kill one that does not take this request.
        self._x.send_client_message(
            window.number, "WM_PROTOCOLS", self._x.atom("WM_DELETE_WINDOW"), to_manager=False
        )

    def _request(self, window: int, focus: str | None, *, popup: bool) -> Callable[[], ScreenWindow | None]:
        """Send every request about a window at once, and return a function that reads the replies."""
        x = self._x
        asked = {name: x.request_property(window, name) for name in _PROPERTIES}
        asked_pid = x.request_pid(window)
        cookies = (
            x.core.GetGeometry(window),
            x.core.TranslateCoordinates(window, x.root, 0, 0),
            x.core.GetWindowAttributes(window),
        )

        def read() -> ScreenWindow | None:
            values = {name: value() for name, value in asked.items()}
            size, corner, attributes = (reply_or_none(cookie) for cookie in cookies)
            if not (size and corner and attributes):
                return None
            atoms = numbers(values["_NET_WM_STATE"] + values["_NET_WM_WINDOW_TYPE"])
            if popup and any(x.atom(name) in atoms for name in _IGNORED_TYPES):
                return None
            bounds = Rect(corner.dst_x, corner.dst_y, size.width, size.height)
            border, shadow = (_edges(values[name]) for name in ("_NET_FRAME_EXTENTS", "_GTK_FRAME_EXTENTS"))
            owner = next((hex(other) for other in numbers(values["WM_TRANSIENT_FOR"]) if other), None)
            kind: Literal["window", "dialog", "popup"] = "popup"
            if not popup:
                kind = "dialog" if owner or x.atom("_NET_WM_WINDOW_TYPE_DIALOG") in atoms else "window"
            pid = asked_pid() or next(iter(numbers(values["_NET_WM_PID"])), None)
            app = values["WM_CLASS"].rstrip(b"\0").split(b"\0")[-1].decode(errors="replace")
            return ScreenWindow(
                id=hex(window),
                title=values["_NET_WM_NAME"].decode(errors="replace") or values["WM_NAME"].decode("latin-1"),
                app=(app or process_name(pid)).lower(),
                pid=pid,
                bounds=bounds,
                frame=bounds.grown(*(out - within for out, within in zip(border, shadow, strict=True))),
                focused=hex(window) == focus,
                minimized=attributes.map_state != xproto.MapState.Viewable
                or x.atom("_NET_WM_STATE_HIDDEN") in atoms,
                maximized=all(x.atom(name) in atoms for name in _MAXIMIZED),
                kind=kind,
                modal=x.atom("_NET_WM_STATE_MODAL") in atoms,
                owner=owner,
            )

        return read


def focused_client(x: XConnection) -> int | None:
    """Return the top-level window that has the focus. The server is asked, as the window manager lags."""
    window: int = x.core.GetInputFocus().reply().focus
    while window not in (xproto.InputFocus._None, xproto.InputFocus.PointerRoot, x.root):
        managed, tree = x.request_property(window, "WM_STATE"), reply_or_none(x.core.QueryTree(window))
        if managed() or (tree and tree.parent == x.root):
            return window
        window = tree.parent if tree else x.root
    return None


def activate(x: XConnection, window: int) -> None:
    """Ask for a window to be raised and given the keyboard focus."""
    if x.numbers(x.root, _MANAGER):
        x.send_client_message(window, "_NET_ACTIVE_WINDOW", _FROM_PAGER)
    else:
        x.core.ConfigureWindow(window, xproto.ConfigWindow.StackMode, [xproto.StackMode.Above])
        x.core.SetInputFocus(xproto.InputFocus.Parent, window, xproto.Time.CurrentTime)
        x.sync()


def send_focus_event(x: XConnection, window: int, *, focused: bool) -> None:
    """Tell a window's program that it has gained or lost the focus. The real focus does not move."""
    kind = _FOCUS_IN if focused else _FOCUS_OUT
    event = struct.pack("=BBxxIB23x", kind, xproto.NotifyDetail.Nonlinear, window, xproto.NotifyMode.Normal)
    x.core.SendEvent(False, window, 0, event)
    x.sync()


def _edges(value: bytes) -> tuple[int, ...]:
    return (*numbers(value), 0, 0, 0, 0)[:4]
