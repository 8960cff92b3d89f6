"""Moves the real mouse: to an element, to a point of the screen, or to a point of a screenshot."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import Field

from deskhand.desktop.element import Delivery, FoundBy, Window
from deskhand.desktop.geometry import Point, window_at
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import MouseButton
from deskhand.desktop.screen import windows_untold
from deskhand.desktop.terminals import is_terminal
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import tool
from deskhand.tools.desktop.aiming import (
    TYPES_INTO_A_TERMINAL,
    Target,
    WindowName,
    desktop_of,
    element_of,
    target_intent,
    window_of,
)
from deskhand.tools.desktop.doing import Done, Foreground, do, render_done
from deskhand.tools.desktop.keyboard import Released, release
from deskhand.tools.desktop.screens import require_foreground, screen_of
from deskhand.tools.desktop.screenshot import folder_of

Shot = Annotated[str, Field(description="A screenshot's id, if x and y are points of that picture")]
Notches = Annotated[int, Field(ge=-1000, le=1000)]


class Pointed(Done):
    x: int
    y: int


class _Spot(NamedTuple):
    point: Point
    window: Window | None  # that was named, and so comes to the front
    under: list[Window]  # those that may get the input
    found_by: FoundBy | None


def _intent(
    call: Call, target: str | None, window: str | None, x: int | None, y: int | None, screenshot: str | None
) -> Intent:
    if target is not None or window is not None:
        return target_intent(call, target, window)
    with suppress(DeskhandError):  # the tool raises it, once the policy has had its say
        return Intent(app=next((each.app for each in _under(call, _point(call, x, y, screenshot))), None))
    return Intent()


@tool(effect=Effect.DESKTOP, intent=_intent, render=render_done, aliases={"ui_hover": {}})
def ui_mouse_move(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    x: int | None = None,
    y: int | None = None,
    screenshot: Shot | None = None,
    foreground: Foreground = False,
) -> Pointed:
    """Move the pointer onto an element or a point, as to show a tooltip.

    Example: deskhand ui hover "button:Save" --window Orders --foreground
    """
    spot = _spot(call, target, window, x, y, screenshot, foreground)
    return _pointed(spot, {"delivery": _send(call, spot, lambda hands: hands.move(*spot.point))})


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_intent, render=render_done)
def ui_mouse_click(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    x: int | None = None,
    y: int | None = None,
    screenshot: Shot | None = None,
    button: MouseButton = "left",
    count: Annotated[int, Field(ge=1, le=3)] = 1,
    foreground: Foreground = False,
) -> Pointed:
    """Click with the real mouse. Use it where ui_click cannot reach, as in a window with no tree.

    Example: deskhand ui mouse-click --x 640 --y 400 --foreground
    """
    spot = _spot(call, target, window, x, y, screenshot, foreground, pastes=button != "left")
    return _watched(call, spot, lambda hands: hands.click(*spot.point, button, count))


@tool(effect=Effect.DESKTOP, intent=_intent, render=render_done)
def ui_mouse_down(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    x: int | None = None,
    y: int | None = None,
    screenshot: Shot | None = None,
    button: MouseButton = "left",
    foreground: Foreground = False,
) -> Pointed:
    """Hold a mouse button down, as to draw a path, until ui_mouse_up or for 30 seconds.

    Example: deskhand ui mouse-down --x 640 --y 400 --foreground
    """
    spot = _spot(call, target, window, x, y, screenshot, foreground, pastes=button != "left")
    return _pointed(
        spot, {"delivery": _send(call, spot, lambda hands: hands.button_down(*spot.point, button))}
    )


@tool(effect=Effect.DESKTOP)
def ui_mouse_up(call: Call, button: MouseButton = "left", foreground: Foreground = False) -> Released:
    """Release the button that ui_mouse_down holds, where the pointer is now.

    Example: deskhand ui mouse-up
    """
    return release(call, [("button", button)])


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_intent, render=render_done)
def ui_mouse_wheel(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    x: int | None = None,
    y: int | None = None,
    screenshot: Shot | None = None,
    dy: Annotated[Notches, Field(description="Notches down; negative is up")] = 0,
    dx: Annotated[Notches, Field(description="Notches right; negative is left")] = 0,
    foreground: Foreground = False,
) -> Pointed:
    """Turn the mouse wheel over an element or a point. Use it where ui_scroll cannot.

    Example: deskhand ui mouse-wheel --window Orders --dy 5 --foreground
    """

    def turn(hands: InputSession) -> None:
        hands.move(*spot.point)
        hands.wheel(dx, dy)

    spot = _spot(call, target, window, x, y, screenshot, foreground)
    if not (dx or dy):
        raise DeskhandError(
            Code.INVALID_ARGS, "no turn was given", "pass dy, such as 3 for three notches down"
        )
    return _watched(call, spot, turn)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_intent, render=render_done)
def ui_drag(
    call: Call,
    target: Target | None = None,
    window: WindowName | None = None,
    x: int | None = None,
    y: int | None = None,
    to: Target | None = None,
    to_window: Annotated[WindowName, Field(description="If `to` is in another window")] | None = None,
    to_x: int | None = None,
    to_y: int | None = None,
    screenshot: Shot | None = None,
    foreground: Foreground = False,
) -> Pointed:
    """Drag from an element or a point, and drop on another.

    Example: deskhand ui drag "cell:report.pdf" --to "cell:Archive" --window Files --foreground
    """
    start = _spot(call, target, window, x, y, screenshot, foreground)
    if (to, to_window, to_x, to_y) == (None,) * 4:
        raise DeskhandError(Code.INVALID_ARGS, "there is nowhere to drop", "pass `to`, or to_x and to_y")
    if to and not to_window and not to.startswith("@"):
        to_window = start.window.id if start.window else None
    end = _spot(call, to, to_window, to_x, to_y, screenshot, foreground, pastes=True)

    def drag(hands: InputSession) -> None:
        # Only now that the first window is in front does it show what the drop would land on.
        hands.move(*start.point)
        under = _under(call, end.point)
        _authorize(call, under, pastes=True)
        if end.window and end.window.native and end.window.id not in (each.id for each in under):
            message = f"the place to drop on in {end.window} is covered"
            raise DeskhandError(Code.FAILED, message, "put both windows in view, with ui_move_window")
        hands.drag(start.point, end.point)

    return _watched(call, start, drag)


def _spot(
    call: Call,
    target: str | None,
    window: str | None,
    x: int | None,
    y: int | None,
    screenshot: str | None,
    foreground: bool,
    *,
    pastes: bool = False,
) -> _Spot:
    require_foreground(foreground, "move the real mouse")
    desktop, has_point = desktop_of(call), (x, y) != (None, None)
    if target is not None and has_point:
        raise DeskhandError(Code.INVALID_ARGS, "pass a target or a point, not both", "leave out x and y")
    named = None if target is None and window is None else window_of(call, window, target)
    element = None if target is None else element_of(call, target, window, foreground=True)
    if element:
        point = desktop.screen_box(element).center
    elif named is None or has_point:
        point = _point(call, x, y, screenshot)
    elif native := desktop.on_screen(named):
        point = native.bounds.center
    else:
        raise windows_untold()
    desktop.screen.check_on_screen(point)
    under = [named] if named and desktop.screen.tells_windows() else _under(call, point)
    _authorize(call, under, pastes=pastes)
    return _Spot(point, named, under, element.found_by if element else None)


def _point(call: Call, x: int | None, y: int | None, screenshot: str | None) -> Point:
    if x is None and y is None and (here := screen_of(call).pointer()):
        return here
    if x is None or y is None:
        raise DeskhandError(Code.INVALID_ARGS, "a point needs both x and y", "pass both, or a target")
    if screenshot is None:
        return x, y
    from deskhand.desktop import screenshots

    return screenshots.on_screen(folder_of(call), screenshot, (x, y))


def _under(call: Call, point: Point) -> list[Window]:
    """The window at a point. Where the system does not tell, it may be any."""
    desktop = desktop_of(call)
    if not desktop.screen.tells_windows():
        return desktop.windows()
    top = window_at(desktop.screen.windows(), *point)
    return [each for each in desktop.surfaces() if each.native and each.native.id == top.id] if top else []


def _authorize(call: Call, windows: list[Window], *, pastes: bool) -> None:
    for app in dict.fromkeys(window.app for window in windows):
        # A terminal takes a drop, a middle click and often a right click as typed text.
        call.authorize(
            Intent(app=app, concerns=(TYPES_INTO_A_TERMINAL,) if pastes and is_terminal(app) else ())
        )


def _send(call: Call, spot: _Spot, send: Callable[[InputSession], None]) -> Delivery:
    desktop = desktop_of(call)
    native = desktop.on_screen(spot.window) if spot.window else None
    with desktop.screen.foreground(native, call.checkpoint) as hands:
        send(hands)
    return "unverified" if hands.answered else "uncertain"


def _watched(call: Call, spot: _Spot, send: Callable[[InputSession], None]) -> Pointed:
    """Also says what changed, where there is a tree to tell."""
    match spot.under:
        case [window] if window.handle and window.responding and not window.is_popup:
            return _pointed(spot, do(call, None, window.id, True, lambda *_: _send(call, spot, send)))
    return _pointed(spot, {"delivery": _send(call, spot, send)})


def _pointed(spot: _Spot, done: Done) -> Pointed:
    if spot.found_by:
        done["found_by"] = spot.found_by
    return {**done, "x": spot.point[0], "y": spot.point[1]}
