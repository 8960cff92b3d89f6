"""Defines the tools that press real keys and move the real mouse."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import Field

from deskhand.desktop import shortcuts
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element, FoundBy, Window
from deskhand.desktop.geometry import Point, window_at
from deskhand.desktop.input import Input, InputSession, parse_chords
from deskhand.desktop.locator import is_ref
from deskhand.desktop.protocols import MouseButton
from deskhand.desktop.windows import is_terminal
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import joined, msg
from deskhand.tools.desktop.action_runner import ActionResult, Delivered, locate, perform, render_action
from deskhand.tools.desktop.password_fields import PRESSES_KEYS
from deskhand.tools.desktop.screenshot import folder_of
from deskhand.tools.desktop.targets import (
    TYPES_INTO_A_TERMINAL,
    Foreground,
    Target,
    WindowName,
    desktop_of,
    element_of,
    require_foreground,
    screen_of,
    target_intent,
    typing_intent,
    window_of,
)

Keys = Annotated[
    str, Field(description=f"Such as {shortcuts.current().save} or Enter; spaces separate several")
]

Shot = Annotated[str, Field(description="A screenshot's id, if x and y are points of that picture")]
Notches = Annotated[int, Field(ge=-1000, le=1000)]


class Released(Delivered):
    """Lists the keys and buttons that were let go."""

    released: list[str]


def _keys_intent(call: Call, window: str | None) -> Intent:
    return typing_intent(call, None, window)


@tool(
    effect=Effect.DESKTOP,
    core=True,
    untrusted=True,
    intent=_keys_intent,
    render=render_action,
    types=PRESSES_KEYS,
)
def ui_press(
    call: Call, keys: Keys, window: WindowName | None = None, foreground: Foreground = False
) -> ActionResult:
    """Press a key or a shortcut in a window. It needs foreground.

    Example: deskhand ui press --keys ctrl+s --window Orders --foreground
    """
    return _send_keys(call, keys, window, foreground, InputSession.press)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_keys_intent, render=render_action, types=PRESSES_KEYS)
def ui_key_down(
    call: Call, keys: Keys, window: WindowName | None = None, foreground: Foreground = False
) -> ActionResult:
    """Hold keys down, as for a ctrl-click, until ui_key_up or for 30 seconds.

    Example: deskhand ui key-down --keys shift --window Orders --foreground
    """
    return _send_keys(call, keys, window, foreground, InputSession.key_down)


def _render_released(data: Released) -> str:
    return msg("released: {names}", names=joined(", ", data["released"]) or msg("nothing"))


@tool(effect=Effect.DESKTOP, render=_render_released)
def ui_key_up(
    call: Call, keys: Keys | None = None, window: WindowName | None = None, foreground: Foreground = False
) -> Released:
    """Release keys that ui_key_down holds. With no `keys`, release every held key and button.

    Example: deskhand ui key-up --keys shift
    """
    # `window` and `foreground` let it take the arguments of its ui_key_down. Letting go needs neither.
    if keys is None:
        return _release(call, None)
    return _release(call, [("key", key) for chord in parse_chords(keys) for key in chord])


def _release(call: Call, inputs: list[Input] | None) -> Released:
    released = [name for _, name in screen_of(call).release(inputs)]
    if not released:
        call.notes.append(msg("nothing was held any more"))
    return {"delivery": "unverified", "released": released}


def _send_keys(
    call: Call, keys: str, window: str | None, foreground: bool, send: Callable[[InputSession, str], None]
) -> ActionResult:
    def send_keys(_actions: Actions, root: Element) -> Delivery:
        if any(part.role == "terminal" and "focused" in part.states for part in root.walk()):
            call.authorize(Intent(app=root.window.app, ask_reasons=(TYPES_INTO_A_TERMINAL,)))
        with desktop.real_input(root.window, call.checkpoint) as session:
            send(session, keys)
        return "unverified" if session.answered else "uncertain"

    parse_chords(keys)  # a wrong name is refused before the focus moves
    desktop, meant = desktop_of(call), window_of(call, window)
    require_foreground(foreground, msg("press real keys"))
    dialog = desktop.blocker(meant)
    return perform(call, locate(call, None, dialog.id if dialog else window, foreground), send_keys)


class Pointed(ActionResult):
    """Adds to an action's result the screen point at which the mouse was used."""

    x: int
    y: int


class _Spot(NamedTuple):
    """Holds the screen point that a mouse tool was given, and the windows that its input may reach."""

    point: Point
    window: Window | None  # that was named, and so comes to the front
    under: list[Window]  # those that may get the input
    found_by: FoundBy | None


def _mouse_intent(
    call: Call, target: str | None, window: str | None, x: int | None, y: int | None, screenshot: str | None
) -> Intent:
    if target is not None or window is not None:
        return target_intent(call, target, window)
    with suppress(DeskhandError):  # the tool raises it, once the policy has had its say
        return Intent(app=next((each.app for each in _under(call, _point(call, x, y, screenshot))), None))
    return Intent()


@tool(effect=Effect.DESKTOP, intent=_mouse_intent, render=render_action, aliases={"ui_hover": {}})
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
    return _pointed(spot, {"delivery": _send_to_spot(call, spot, lambda session: session.move(*spot.point))})


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_mouse_intent, render=render_action)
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
    return _watched(call, spot, lambda session: session.click(*spot.point, button, count))


@tool(effect=Effect.DESKTOP, intent=_mouse_intent, render=render_action)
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
        spot,
        {"delivery": _send_to_spot(call, spot, lambda session: session.button_down(*spot.point, button))},
    )


@tool(effect=Effect.DESKTOP, render=_render_released)
def ui_mouse_up(call: Call, button: MouseButton = "left", foreground: Foreground = False) -> Released:
    """Release the button that ui_mouse_down holds, where the pointer is now.

    Example: deskhand ui mouse-up
    """
    return _release(call, [("button", button)])


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_mouse_intent, render=render_action)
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

    def turn(session: InputSession) -> None:
        session.move(*spot.point)
        session.wheel(dx, dy)

    spot = _spot(call, target, window, x, y, screenshot, foreground)
    if not (dx or dy):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("no turn was given"), msg("pass dy, such as 3 for three notches down")
        )
    return _watched(call, spot, turn)


@tool(effect=Effect.DESKTOP, untrusted=True, intent=_mouse_intent, render=render_action)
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
        raise DeskhandError(
            Code.INVALID_ARGS, msg("there is nowhere to drop"), msg("pass `to`, or to_x and to_y")
        )
    if to and not to_window and not is_ref(to):
        to_window = start.window.id if start.window else None
    end = _spot(call, to, to_window, to_x, to_y, screenshot, foreground, pastes=True)

    def drag(session: InputSession) -> None:
        # Only now that the first window is in front does it show what the drop would land on.
        session.move(*start.point)
        under = _under(call, end.point)
        _authorize(call, under, pastes=True)
        if end.window and end.window.native and end.window.id not in (each.id for each in under):
            message = msg("the place to drop on in {window} is covered", window=end.window)
            raise DeskhandError(Code.FAILED, message, msg("put both windows in view, with ui_move_window"))
        session.drag(start.point, end.point)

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
    require_foreground(foreground, msg("move the real mouse"))
    desktop, has_point = desktop_of(call), (x, y) != (None, None)
    if target is not None and has_point:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("pass a target or a point, not both"), msg("leave out x and y")
        )
    named = None if target is None and window is None else window_of(call, window, target)
    element = None if target is None else element_of(call, target, window, foreground=True)
    if element:
        point = desktop.screen_box(element).center
    elif named is None or has_point:
        point = _point(call, x, y, screenshot)
    else:
        point = desktop.require_on_screen(named).bounds.center
    desktop.screen.check_on_screen(point)
    under = [named] if named and desktop.screen.lists_windows() else _under(call, point)
    _authorize(call, under, pastes=pastes)
    return _Spot(point, named, under, element.found_by if element else None)


def _point(call: Call, x: int | None, y: int | None, screenshot: str | None) -> Point:
    if x is None and y is None and (here := screen_of(call).pointer()):
        return here
    if x is None or y is None:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("a point needs both x and y"), msg("pass both, or a target")
        )
    if screenshot is None:
        return x, y
    from deskhand.desktop import screenshots

    return screenshots.on_screen(folder_of(call), screenshot, (x, y))


def _under(call: Call, point: Point) -> list[Window]:
    """List the window at a point or, where the system does not tell, all that may be there."""
    desktop = desktop_of(call)
    if not desktop.screen.lists_windows():
        return desktop.windows()
    top = window_at(desktop.screen.windows(), *point)
    return [each for each in desktop.surfaces() if each.native and each.native.id == top.id] if top else []


def _authorize(call: Call, windows: list[Window], *, pastes: bool) -> None:
    for app in dict.fromkeys(window.app for window in windows):
        # A terminal takes a drop, a middle click and often a right click as typed text.
        reasons = (TYPES_INTO_A_TERMINAL,) if pastes and is_terminal(app) else ()
        call.authorize(Intent(app=app, ask_reasons=reasons))


def _send_to_spot(call: Call, spot: _Spot, send: Callable[[InputSession], None]) -> Delivery:
    desktop = desktop_of(call)
    native = desktop.on_screen(spot.window) if spot.window else None
    with desktop.screen.foreground(native, call.checkpoint) as session:
        send(session)
    return "unverified" if session.answered else "uncertain"


def _watched(call: Call, spot: _Spot, send: Callable[[InputSession], None]) -> Pointed:
    """Send mouse input, and say what changed if there is a tree to tell."""
    match spot.under:
        case [window] if window.handle and window.responding and not window.is_popup:
            target = locate(call, None, window.id, foreground=True)
            return _pointed(spot, perform(call, target, lambda *_: _send_to_spot(call, spot, send)))
    return _pointed(spot, {"delivery": _send_to_spot(call, spot, send)})


def _pointed(spot: _Spot, done: ActionResult) -> Pointed:
    if spot.found_by:
        done["found_by"] = spot.found_by
    return {**done, "x": spot.point[0], "y": spot.point[1]}
