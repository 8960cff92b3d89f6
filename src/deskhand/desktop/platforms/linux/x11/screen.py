"""Lists X11's displays and takes screenshots, and gathers the other parts into one backend."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from xcffib import composite, randr, xproto

from deskhand.desktop.geometry import Display, Point, Rect, ScreenWindow
from deskhand.desktop.platforms.linux.x11.clipboard import X11Clipboard
from deskhand.desktop.platforms.linux.x11.connection import XConnection, translate_errors
from deskhand.desktop.platforms.linux.x11.windows import X11Windows
from deskhand.desktop.protocols import MouseButton
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

    from deskhand.desktop.platforms.linux.x11.focus_guard import X11FocusGuard
    from deskhand.desktop.platforms.linux.x11.keyboard_mouse import XTestDevices

# EnterNotify, MotionNotify and LeaveNotify, each with the bytes that say "on this screen".
_BRUSH_EVENTS = ((7, (0, 2)), (6, (1, 0)), (8, (0, 2)))
_BUTTON_PRESS, _BUTTON_RELEASE, _MOTION = 4, 5, 6
_BUTTONS = ("left", "middle", "right")


class X11Screen:
    """Implements `ScreenBackend` for one X display."""

    def __init__(self, display: str) -> None:
        self._x = XConnection(display)
        self.windows = X11Windows(self._x)
        self.clipboard = X11Clipboard(display)
        self.selection = X11Clipboard(display, "PRIMARY")
        self.abilities = {
            "system": "X11",
            **dict.fromkeys(("windows", "input", "screenshots", "clipboard"), "yes"),
            "stop": "press Esc or move the mouse",
        }

    @cached_property
    def devices(self) -> "XTestDevices":
        """Return the keyboard and mouse, which are loaded on first use."""
        from deskhand.desktop.platforms.linux.x11.keyboard_mouse import XTestDevices

        return XTestDevices(self._x.display, self.focus_guard.expect_key)

    @cached_property
    def focus_guard(self) -> "X11FocusGuard":
        """Return the focus guard, which is loaded on first use."""
        from deskhand.desktop.platforms.linux.x11.focus_guard import X11FocusGuard

        return X11FocusGuard(self._x.display)

    @translate_errors()
    def displays(self) -> list[Display]:
        """List the RandR monitors, or the whole screen if there are none."""
        x = self._x
        # X11 has one scale for all displays, which desktops publish as a font resolution.
        dpi = re.search(
            rb"^Xft\.dpi:\s*(\d+)", x.request_property(x.root, "RESOURCE_MANAGER")(), re.MULTILINE
        )
        scale = round(int(dpi[1]) / 96, 2) if dpi else 1.0
        size = x.core.GetGeometry(x.root).reply()
        return [
            Display(
                x.core.GetAtomName(monitor.name).reply().name.to_string(),
                Rect(monitor.x, monitor.y, monitor.width, monitor.height),
                scale,
                bool(monitor.primary),
            )
            for monitor in x.xcb(randr.key).GetMonitors(x.root, True).reply().monitors
        ] or [Display("screen", Rect(0, 0, size.width, size.height), scale, True)]

    def capture(self, area: Rect) -> "Image":
        """Take a screenshot of an area. What lies outside the screen is black."""
        return self._picture_of(self._x.root, area)

    @contextmanager
    def offscreen(self, window: ScreenWindow) -> Iterator[Callable[[Rect], "Image"] | None]:
        """Have a window drawn whole, also where it is covered, and yield a way to picture its areas."""
        x, name = self._x, composite.key.name
        with translate_errors():
            has_composite = x.core.QueryExtension(len(name), name).reply().present
            if has_composite:
                x.xcb(composite.key).RedirectWindow(window.number, composite.Redirect.Automatic)
                x.sync()
        if not has_composite:
            yield None
            return
        try:
            yield partial(self._picture_of, window.number)
        finally:
            with suppress(DeskhandError), translate_errors():  # The window may have closed.
                x.xcb(composite.key).UnredirectWindow(
                    window.number, composite.Redirect.Automatic, is_checked=True
                ).check()

    @translate_errors()
    def _picture_of(self, xid: int, area: Rect) -> "Image":
        from PIL import Image

        x, picture = self._x, Image.new("RGB", (area.width, area.height))
        size = x.core.GetGeometry(xid).reply()
        if size.depth not in (24, 32):
            message = msg("the display has {depth} bits a pixel, and pictures need 24", depth=size.depth)
            raise DeskhandError(Code.UNSUPPORTED, message, msg("set its colour depth to 24"))
        if part := area.overlap(Rect(0, 0, size.width, size.height)):
            cookie = x.core.GetImage(xproto.ImageFormat.ZPixmap, xid, *part, 0xFFFFFFFF)
            # xcffib would make an object of each byte.
            cookie.reply_type = lambda reply: bytes(reply.buf[32 : 32 + 4 * part.width * part.height])
            taken = Image.frombytes("RGB", (part.width, part.height), cookie.reply(), "raw", "BGRX")
            picture.paste(taken, (part.x - area.x, part.y - area.y))
        return picture

    @translate_errors()
    def brush(self, window: ScreenWindow, point: Point) -> None:
        """Tell a window that the pointer came to a point in it and left again. The real one stays put."""
        x, xid = self._x, window.number
        places = (window.bounds.x + point[0], window.bounds.y + point[1], *point)
        for kind, last_bytes in _BRUSH_EVENTS:
            event = struct.pack("=BBxxIIII4hH2B", kind, 0, 0, x.root, xid, 0, *places, 0, *last_bytes)
            x.core.SendEvent(False, xid, 0, event)
        x.sync()

    def pretend_click(
        self, window: ScreenWindow, button: MouseButton, drags: list[tuple[Point, Point]]
    ) -> None:
        """Tell a window that a button went down and came up at each pair of points on the screen."""
        x, xid, number = self._x, window.number, _BUTTONS.index(button) + 1
        held = xproto.KeyButMask.Button1 << (number - 1)
        # The events have no time, so only a move away keeps a click from doubling an earlier one.
        # Qt drops a move that another follows, so only a drag moves back before its button goes down.
        steps = [(_MOTION, 0, 0, (window.bounds.x, window.bounds.y))]
        steps += [(_MOTION, 0, 0, start) for start, end in drags[:1] if end != start]
        for start, end in drags:
            moves = [(_MOTION, 0, held, end)] if end != start else []
            steps += [(_BUTTON_PRESS, number, 0, start), *moves, (_BUTTON_RELEASE, number, held, end)]
        for kind, detail, state, point in steps:
            places = (*point, point[0] - window.bounds.x, point[1] - window.bounds.y)
            event = struct.pack("=BBxxIIII4hHBx", kind, detail, 0, x.root, xid, 0, *places, state, True)
            x.core.SendEvent(False, xid, 0, event)
        x.sync()

    def alive(self) -> bool:
        """Tell whether the X server still responds."""
        with suppress(DeskhandError), translate_errors():
            self._x.sync()
            for _ in self._x.events():  # The server sends some unasked, and they would pile up.
                pass
            return True
        return False

    def close(self) -> None:
        """Close this connection, and those of the parts that were loaded."""
        if "devices" in vars(self):
            self.devices.close()
        if "focus_guard" in vars(self):
            self.focus_guard.close()
        self._x.close()
