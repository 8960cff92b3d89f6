"""Defines the tools that list and arrange windows, start and close programs, and report permissions."""

import os
import shlex
import shutil
from itertools import groupby
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop import programs, snapshot
from deskhand.desktop.element import Delivery, Window
from deskhand.desktop.geometry import Rect, ScreenWindow, WindowState
from deskhand.desktop.snapshot import quoted
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import joined, msg
from deskhand.shell import dialects
from deskhand.shell.windows import launcher
from deskhand.tools.desktop.targets import (
    Foreground,
    WindowName,
    desktop_of,
    may_see,
    refs_of,
    require_foreground,
    screen_of,
    window_intent,
    window_of,
)

LAUNCHES = msg("it launches a program")

_DIALOG_CHARS = 2000
Length = Annotated[int, Field(ge=1, le=16384)]


class WindowFacts(TypedDict):
    """Describes one window."""

    id: str
    title: str
    app: str
    pid: int | None
    role: str
    states: list[str]
    tree: bool
    bounds: NotRequired[dict[str, int]]


class OpenedWindow(WindowFacts):
    """Describes a window that has opened, with a short snapshot of it."""

    text: str


class WindowList(TypedDict):
    """Lists the open windows."""

    windows: list[WindowFacts]


class Surfaces(TypedDict):
    """Lists the open menus, popups and dialogs."""

    surfaces: list[WindowFacts]


class App(TypedDict):
    """Describes a running program by its windows' titles."""

    name: str
    pid: int | None
    windows: list[str]


class Apps(TypedDict):
    """Lists the programs that have a window."""

    apps: list[App]


class Status(TypedDict):
    """Says by which routes the desktop can be reached."""

    mode: str
    tree: str
    windows: int
    screen: dict[str, str]


class Permissions(TypedDict):
    """Says what the system and the policy allow on the desktop."""

    system: dict[str, str]
    policy: dict[str, Literal["allow", "ask", "deny"]]


def window_facts(window: Window) -> WindowFacts:
    """Describe a window for a result."""
    native = window.native
    derived = {"minimized": native and native.minimized, "frozen": not window.responding}
    found: WindowFacts = {
        "id": window.id,
        "title": window.title,
        "app": window.app,
        "pid": window.pid,
        "role": window.role,
        "states": sorted({*window.states, *(state for state, holds in derived.items() if holds)}),
        "tree": window.handle is not None,
    }
    if native:
        found["bounds"] = native.frame._asdict()
    return found


def window_line(window: WindowFacts) -> str:
    """Write a window's facts as one line."""
    states = window["states"] + ([] if window["tree"] or "frozen" in window["states"] else ["no tree"])
    marks = f" [{', '.join(states)}]" if states else ""
    return f"{window['role']} {quoted(window['title'])} app={window['app']} id={window['id']}{marks}"


def opened_window(call: Call, window: Window) -> OpenedWindow:
    """Describe a window that has just opened, with the start of its snapshot."""
    lines = snapshot.lines(desktop_of(call).look(window))
    text = snapshot.render(lines, refs_of(call).of, _DIALOG_CHARS, with_top=False).text
    return {**window_facts(window), "text": text}


def _lines(windows: list[WindowFacts]) -> str:
    return joined("\n", map(window_line, windows)) or msg("none is open")


def _permitted(call: Call, windows: list[Window]) -> list[Window]:
    permitted = [window for window in windows if may_see(call, window)]
    if withheld := len(windows) - len(permitted):
        call.notes.append(msg("{count} left out, because the policy guards their apps", count=withheld))
    return permitted


@tool(effect=Effect.READ, core=True, untrusted=True, render=lambda data: _lines(data["windows"]))
def ui_list_windows(call: Call) -> WindowList:
    """List the open windows. Use it to find the window to work in.

    Example: deskhand ui list-windows
    """
    return {"windows": [window_facts(window) for window in _permitted(call, desktop_of(call).windows())]}


@tool(effect=Effect.READ, untrusted=True, render=lambda data: _lines(data["surfaces"]))
def ui_list_surfaces(call: Call, app: str | None = None) -> Surfaces:
    """List the open menus, popups and dialogs. Use it when something seems to be in the way.

    Example: deskhand ui list-surfaces --app mousepad
    """
    found = [window for window in desktop_of(call).surfaces() if window.role != "window"]
    wanted = [window for window in found if app is None or window.app.casefold() == app.casefold()]
    return {"surfaces": [window_facts(window) for window in _permitted(call, wanted)]}


@tool(effect=Effect.READ, untrusted=True)
def ui_list_apps(call: Call) -> Apps:
    """List the running programs that have a window.

    Example: deskhand ui list-apps
    """
    windows = sorted(_permitted(call, desktop_of(call).windows()), key=lambda w: (w.app, w.pid or 0))
    apps = groupby(windows, lambda window: (window.app, window.pid))
    return {
        "apps": [{"name": name, "pid": pid, "windows": [w.title for w in its]} for (name, pid), its in apps]
    }


@tool(effect=Effect.READ)
def ui_status(call: Call) -> Status:
    """Say whether a desktop can be reached, and by which routes. Use it when desktop tools fail.

    Example: deskhand ui status
    """
    desktop = desktop_of(call)
    try:
        count = len(desktop.windows())
    except DeskhandError:
        count = 0
    return {
        "mode": call.gate.mode,
        "tree": _tree(call),
        "windows": count,
        "screen": desktop.screen.abilities(),
    }


@tool(effect=Effect.READ)
def ui_permissions(call: Call, app: str | None = None) -> Permissions:
    """Say what the system lets deskhand do on the desktop, and what the policy does, for an app if given.

    Example: deskhand ui permissions --app mousepad
    """
    tools = [each for each in call.gate.tools.values() if each.name.startswith("ui_")]
    policy: dict[str, Any] = {}
    for each in sorted(tools, key=lambda each: each.name):
        ask_reasons = (LAUNCHES,) if each.name == "ui_launch" else ()
        intent = Intent(effect=each.effect, app=app, ask_reasons=ask_reasons)
        policy[each.name] = call.gate.policy.decide(each.name, intent, call.gate.mode).action
    return {"system": {"tree": _tree(call)} | desktop_of(call).screen.abilities(), "policy": policy}


def _tree(call: Call) -> str:
    try:
        desktop_of(call).backend.windows()
    except DeskhandError as error:
        return f"none: {error.message}; {error.hint}"
    return "available"


class Area(TypedDict):
    """Holds a rectangle of screen points."""

    x: int
    y: int
    width: int
    height: int


class Arranged(Area):
    """Describes a window's place and state after it was arranged."""

    delivery: Delivery
    state: WindowState
    focused: bool


class DisplayFacts(Area):
    """Describes one monitor."""

    name: str
    scale: float
    primary: bool


class Displays(TypedDict):
    """Lists the monitors."""

    displays: list[DisplayFacts]


def area(rect: Rect) -> Area:
    """Describe a rectangle for a result."""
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


def delivery_in_words(delivery: Delivery) -> str:
    """Return a delivery as a message, so that a person reads it in their language."""
    words = {"verified": msg("verified"), "unverified": msg("unverified"), "uncertain": msg("uncertain")}
    return words[delivery]


def _render_arranged(data: Arranged) -> str:
    if data["state"] == "minimized":
        return msg("the window is minimized")
    place = msg("{width}x{height} at ({x}, {y})", **data)
    if data["state"] == "maximized":
        place = msg("maximized, {place}", place=place)
    if data["focused"]:
        return msg("the window is {place}, and has the focus", place=place)
    return msg("the window is {place}, and does not have the focus", place=place)


@tool(effect=Effect.DESKTOP, intent=window_intent, render=_render_arranged)
def ui_focus_window(call: Call, window: WindowName, foreground: Foreground = False) -> Arranged:
    """Bring a window to the front and give it the keyboard. It needs foreground.

    Example: deskhand ui focus-window --window Orders --foreground
    """
    native = desktop_of(call).require_on_screen(window_of(call, window))
    require_foreground(foreground, msg("take the focus from whatever has it"))
    if screen_of(call).focus(native).id != native.id:
        call.notes.append(msg("its modal dialog has the focus"))
    return _arranged(screen_of(call).current(native))


@tool(effect=Effect.DESKTOP, intent=window_intent, render=_render_arranged)
def ui_move_window(call: Call, window: WindowName, x: int, y: int) -> Arranged:
    """Move a window's top left corner to a screen point.

    Example: deskhand ui move-window --window Orders --x 0 --y 0
    """
    native = _free(call, window)
    wanted = native.frame._replace(x=x, y=y)
    if not any(display.bounds.overlap(wanted) for display in screen_of(call).displays()):
        message = msg("at ({x}, {y}) the window would be on no display", x=x, y=y)
        raise DeskhandError(Code.INVALID_ARGS, message, msg("ui_list_displays shows where they are"))
    now = screen_of(call).set_frame(native, wanted)
    if now.frame[:2] != (x, y):
        message = msg("the window manager put it at {place}", place=now.frame[:2])
        raise DeskhandError(
            Code.NOT_VERIFIED, message, msg("try a place well inside a display"), {**area(now.frame)}
        )
    return _arranged(now)


@tool(effect=Effect.DESKTOP, intent=window_intent, render=_render_arranged)
def ui_resize_window(
    call: Call, window: WindowName, width: Length | None = None, height: Length | None = None
) -> Arranged:
    """Change a window's size, title bar included. Use it to bring more into view.

    Example: deskhand ui resize-window --window Orders --width 1200 --height 800
    """
    if not (width or height):
        raise DeskhandError(Code.INVALID_ARGS, msg("no size was given"), msg("pass width, height or both"))
    native = _free(call, window)
    wanted = native.frame._replace(width=width or native.frame.width, height=height or native.frame.height)
    now = screen_of(call).set_frame(native, wanted)
    if now.frame[2:] != wanted[2:]:
        message = msg(
            "it is now {width}x{height}, not {wanted_width}x{wanted_height}",
            width=now.frame.width,
            height=now.frame.height,
            wanted_width=wanted.width,
            wanted_height=wanted.height,
        )
        hint = msg("a program may have a smallest size, a largest, or grow only by whole lines")
        raise DeskhandError(Code.NOT_VERIFIED, message, hint, {**area(now.frame)})
    return _arranged(now)


@tool(
    effect=Effect.DESKTOP,
    intent=window_intent,
    render=_render_arranged,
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
    now = screen.set_state(desktop_of(call).require_on_screen(window_of(call, window)), state)
    if foreground and not now.minimized:
        screen.focus(now)
    return _arranged(screen.current(now))


def _free(call: Call, window: str) -> ScreenWindow:
    """Restore the window until it has a place and a size of its own, and return it."""
    native = desktop_of(call).require_on_screen(window_of(call, window))
    while native.minimized or native.maximized:
        native = screen_of(call).set_state(native, "normal")
    return native


def _arranged(window: ScreenWindow) -> Arranged:
    when_shown: WindowState = "maximized" if window.maximized else "normal"
    state: WindowState = "minimized" if window.minimized else when_shown
    return {"delivery": "verified", **area(window.frame), "state": state, "focused": window.focused}


class LaunchResult(TypedDict):
    """Describes a program that was started."""

    pid: int
    windows: list[WindowFacts]


class CloseResult(TypedDict):
    """Says whether a program closed, or which dialogs it asks in first."""

    closed: bool
    dialogs: NotRequired[list[OpenedWindow]]


def _words(call: Call, app: str, args: list[str] | None) -> list[str]:
    """Split `app`, a program or a program with its arguments, into a command. No shell sees it."""
    try:
        # On Windows a backslash is part of a path, and escapes nothing.
        written = app.replace("\\", "\\\\") if os.name == "nt" else app
        words = [app] if shutil.which(str(call.workspace.root / app)) else shlex.split(written)
    except ValueError as error:
        raise DeskhandError(Code.INVALID_ARGS, f"app: {error}", msg("pass its arguments in `args`")) from None
    if not words or any("\0" in word for word in (*words, *(args or ()))):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("that is not a program's name"), msg("pass one such as mousepad")
        )
    return [launcher.registered(words[0]), *words[1:], *(args or ())]


def _launch_intent(call: Call, app: str, args: list[str] | None) -> Intent:
    words = _words(call, app, args)
    return Intent(app=os.path.basename(words[0]), command=dialects.join(words), ask_reasons=(LAUNCHES,))


@tool(
    effect=Effect.DESKTOP, untrusted=True, intent=_launch_intent, render=lambda data: _lines(data["windows"])
)
def ui_launch(
    call: Call,
    app: Annotated[str, Field(description="The program's command")],
    args: list[str] | None = None,
    timeout_ms: Annotated[int, Field(ge=1, le=600_000)] = 30_000,
) -> LaunchResult:
    """Start a desktop program with its accessibility on, and wait for its window.

    Example: deskhand ui launch --app mousepad --args notes.txt --yes
    """
    keys = call.gate.config.key_variables()
    environment = {name: value for name, value in os.environ.items() if name not in keys}
    words, folder = _words(call, app, args), call.workspace.root
    launched = programs.launch(
        desktop_of(call), words, folder, environment, timeout_ms / 1000, call.checkpoint
    )
    return {"pid": launched.pid, "windows": [window_facts(window) for window in launched.windows]}


def _render_closed(data: CloseResult) -> str:
    dialogs = [f"{window_line(dialog)}\n{dialog['text']}" for dialog in data.get("dialogs", ())]
    return msg("closed") if data["closed"] else joined("\n", [msg("not closed: it asks first"), *dialogs])


@tool(effect=Effect.DESKTOP, untrusted=True, intent=window_intent, render=_render_closed)
def ui_close_app(call: Call, window: WindowName) -> CloseResult:
    """Ask a program to close all its windows. If it asks about unsaved work, that dialog is reported.

    Example: deskhand ui close-app --window Mousepad
    """
    if dialogs := programs.close(desktop_of(call), window_of(call, window), call.checkpoint):
        return {"closed": False, "dialogs": [opened_window(call, dialog) for dialog in dialogs]}
    return {"closed": True}
