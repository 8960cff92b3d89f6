"""Arranges windows on the displays."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop.element import Delivery
from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.desktop.screen import windows_untold
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.tool import tool
from deskhand.tools.desktop.aiming import WindowName, desktop_of, window_intent, window_of
from deskhand.tools.desktop.doing import Foreground
from deskhand.tools.desktop.screens import require_foreground, screen_of

Length = Annotated[int, Field(ge=1, le=16384)]


class Area(TypedDict):
    x: int
    y: int
    width: int
    height: int


class Arranged(Area):
    delivery: Delivery
    state: WindowState
    focused: bool


class DisplayFacts(Area):
    name: str
    scale: float
    primary: bool


class Displays(TypedDict):
    displays: list[DisplayFacts]


def area(rect: Rect) -> Area:
    return {"x": rect.x, "y": rect.y, "width": rect.width, "height": rect.height}


@tool(effect=Effect.READ)
def ui_list_displays(call: Call) -> Displays:
    """List the monitors, with the screen points that each spans and its scale.

    Example: deskhand ui list-displays
    """
    return {
        "displays": [
            {"name": each.name, **area(each.bounds), "scale": each.scale, "primary": each.primary}
            for each in screen_of(call).displays()
        ]
    }


@tool(effect=Effect.DESKTOP, intent=window_intent)
def ui_focus_window(call: Call, window: WindowName, foreground: Foreground = False) -> Arranged:
    """Bring a window to the front and give it the keyboard. It needs foreground.

    Example: deskhand ui focus-window --window Orders --foreground
    """
    native = _native(call, window)
    require_foreground(foreground, "take the focus from whatever has it")
    if screen_of(call).focus(native).id != native.id:
        call.notes.append("its modal dialog has the focus")
    return _arranged(screen_of(call).current(native))


@tool(effect=Effect.DESKTOP, intent=window_intent)
def ui_move_window(call: Call, window: WindowName, x: int, y: int) -> Arranged:
    """Move a window's top left corner to a screen point.

    Example: deskhand ui move-window --window Orders --x 0 --y 0
    """
    native = _free(call, window)
    wanted = native.frame._replace(x=x, y=y)
    if not any(display.bounds.overlap(wanted) for display in screen_of(call).displays()):
        message = f"at ({x}, {y}) the window would be on no display"
        raise DeskhandError(Code.INVALID_ARGS, message, "ui_list_displays shows where they are")
    now = screen_of(call).set_frame(native, wanted)
    if now.frame[:2] != (x, y):
        message = f"the window manager put it at {now.frame[:2]}"
        raise DeskhandError(
            Code.NOT_VERIFIED, message, "try a place well inside a display", {**area(now.frame)}
        )
    return _arranged(now)


@tool(effect=Effect.DESKTOP, intent=window_intent)
def ui_resize_window(
    call: Call, window: WindowName, width: Length | None = None, height: Length | None = None
) -> Arranged:
    """Change a window's size, title bar included. Use it to bring more into view.

    Example: deskhand ui resize-window --window Orders --width 1200 --height 800
    """
    if not (width or height):
        raise DeskhandError(Code.INVALID_ARGS, "no size was given", "pass width, height or both")
    native = _free(call, window)
    wanted = native.frame._replace(width=width or native.frame.width, height=height or native.frame.height)
    now = screen_of(call).set_frame(native, wanted)
    if now.frame[2:] != wanted[2:]:
        message = f"it is now {now.frame.width}x{now.frame.height}, not {wanted.width}x{wanted.height}"
        hint = "a program may have a smallest size, a largest, or grow only by whole lines"
        raise DeskhandError(Code.NOT_VERIFIED, message, hint, {**area(now.frame)})
    return _arranged(now)


@tool(
    effect=Effect.DESKTOP,
    intent=window_intent,
    aliases={
        "ui_minimize": {"state": "minimized"},
        "ui_maximize": {"state": "maximized"},
        "ui_restore": {"state": "normal"},
    },
)
def ui_set_window_state(
    call: Call, window: WindowName, state: WindowState, foreground: Foreground = False
) -> Arranged:
    """Minimize, maximize or restore a window. With foreground, it also comes to the front.

    Example: deskhand ui maximize --window Orders
    """
    screen = screen_of(call)
    now = screen.set_state(_native(call, window), state)
    if foreground and not now.minimized:
        screen.focus(now)
    return _arranged(screen.current(now))


def _native(call: Call, window: str) -> ScreenWindow:
    if native := desktop_of(call).on_screen(window_of(call, window)):
        return native
    raise windows_untold()


def _free(call: Call, window: str) -> ScreenWindow:
    """The window, in a state in which it has a place and a size of its own."""
    native = _native(call, window)
    while native.minimized or native.maximized:
        native = screen_of(call).set_state(native, "normal")
    return native


def _arranged(window: ScreenWindow) -> Arranged:
    state: WindowState = "minimized" if window.minimized else "maximized" if window.maximized else "normal"
    return {"delivery": "verified", **area(window.frame), "state": state, "focused": window.focused}
