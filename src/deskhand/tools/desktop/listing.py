"""What is open on the desktop, and what deskhand can do there."""

from itertools import groupby
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from deskhand.desktop.element import Window
from deskhand.desktop.snapshot import quoted
from deskhand.errors import DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import tool
from deskhand.tools.desktop.aiming import desktop_of, may_see

LAUNCHES = "it launches a program"


class WindowFacts(TypedDict):
    id: str
    title: str
    app: str
    pid: int | None
    role: str
    states: list[str]
    tree: bool
    bounds: NotRequired[dict[str, int]]


class Windows(TypedDict):
    windows: list[WindowFacts]


class Surfaces(TypedDict):
    surfaces: list[WindowFacts]


class App(TypedDict):
    name: str
    pid: int | None
    windows: list[str]


class Apps(TypedDict):
    apps: list[App]


class Status(TypedDict):
    mode: str
    tree: str
    windows: int
    screen: dict[str, str]


class Permissions(TypedDict):
    system: dict[str, str]
    policy: dict[str, Literal["allow", "ask", "deny"]]


def facts(window: Window) -> WindowFacts:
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
    states = window["states"] + ([] if window["tree"] or "frozen" in window["states"] else ["no tree"])
    marks = f" [{', '.join(states)}]" if states else ""
    return f"{window['role']} {quoted(window['title'])} app={window['app']} id={window['id']}{marks}"


def _lines(windows: list[WindowFacts]) -> str:
    return "\n".join(map(window_line, windows)) or "none is open"


def _permitted(call: Call, windows: list[Window]) -> list[Window]:
    permitted = [window for window in windows if may_see(call, window)]
    if withheld := len(windows) - len(permitted):
        call.notes.append(f"{withheld} left out, because the policy guards their apps")
    return permitted


@tool(effect=Effect.READ, core=True, untrusted=True, render=lambda data: _lines(data["windows"]))
def ui_list_windows(call: Call) -> Windows:
    """List the open windows. Use it to find the window to work in.

    Example: deskhand ui list-windows
    """
    return {"windows": [facts(window) for window in _permitted(call, desktop_of(call).windows())]}


@tool(effect=Effect.READ, untrusted=True, render=lambda data: _lines(data["surfaces"]))
def ui_list_surfaces(call: Call, app: str | None = None) -> Surfaces:
    """List the open menus, popups and dialogs. Use it when something seems to be in the way.

    Example: deskhand ui list-surfaces --app mousepad
    """
    found = [window for window in desktop_of(call).surfaces() if window.role != "window"]
    wanted = [window for window in found if app is None or window.app.casefold() == app.casefold()]
    return {"surfaces": [facts(window) for window in _permitted(call, wanted)]}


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
        concerns = (LAUNCHES,) if each.name == "ui_launch" else ()
        intent = Intent(effect=each.effect, app=app, concerns=concerns)
        policy[each.name] = call.gate.policy.decide(each.name, intent, call.gate.mode).action
    return {"system": {"tree": _tree(call)} | desktop_of(call).screen.abilities(), "policy": policy}


def _tree(call: Call) -> str:
    try:
        desktop_of(call).backend.windows()
    except DeskhandError as error:
        return f"none: {error.message}; {error.hint}"
    return "available"
