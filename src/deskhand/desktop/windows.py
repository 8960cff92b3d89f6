"""Joins the windows that programs tell of with those on the screen, and finds one by name."""

import re
from collections.abc import Callable
from dataclasses import replace

from deskhand.desktop.element import Window
from deskhand.desktop.geometry import ScreenWindow
from deskhand.errors import Code, DeskhandError

_Likeness = Callable[[Window, ScreenWindow], bool]

# The surest first. A sandboxed program has another pid inside, and a dialog often another title.
_LIKENESSES: tuple[_Likeness, ...] = (
    lambda a, b: (a.pid, a.title, "active" in a.states) == (b.pid, b.title, b.focused),
    lambda a, b: (a.pid, a.title) == (b.pid, b.title),
    # Qt adds the program's display name to the title bar, and KDE's programs all have one.
    lambda a, b: (a.pid, a.title, "active" in a.states) == (b.pid, _without_program(b.title), b.focused),
    lambda a, b: (a.pid, a.title) == (b.pid, _without_program(b.title)),
    lambda a, b: a.pid == b.pid and bool(b.title) and a.title.startswith(b.title),
    lambda a, b: bool(a.title) and a.title == b.title,
    lambda a, b: a.pid == b.pid and (bool(a.title) or a.toolkit != "chromium"),
)


def merged(told: list[Window], on_screen: list[ScreenWindow]) -> list[Window]:
    silent = {window.pid: window for window in told if not window.responding}
    told = [window for window in told if window.responding]
    natives: dict[str, ScreenWindow] = {}
    free = list(on_screen)
    for alike in _LIKENESSES:
        for window in (window for window in told if window.id not in natives):
            if native := next(
                (other for other in free if alike(window, other) and _kindred(window, other)), None
            ):
                natives[window.id] = native
                free.remove(native)
    # Chromium tells of untitled frames that are nowhere on the screen.
    real = [w for w in told if w.id in natives or w.title or w.toolkit != "chromium"]
    apps = {window.pid: window.app for window in (*told, *silent.values())}
    windows = [
        *(_joined(window, natives.get(window.id)) for window in real),
        *(_treeless(each, apps.get(each.pid), each.pid not in silent) for each in free),
        *(() if on_screen else silent.values()),
    ]
    modal = [window for window in windows if "modal" in window.states]
    return [replace(window, blocker=_blocker(window, modal)) for window in windows] if modal else windows


def named(windows: list[Window], name: str) -> Window | None:
    """By id, then title, then the app's name, then a part of a title."""
    folded = name.casefold()
    tests: tuple[Callable[[Window], bool], ...] = (
        lambda window: name in window.ids,
        lambda window: not window.responding and name.startswith(f"w{window.pid}-"),
        lambda window: window.title == name,
        lambda window: folded in (window.title.casefold(), window.tree_title.casefold()),
        lambda window: window.app.casefold() == folded,
        lambda window: folded in window.title.casefold(),
    )
    for test in tests:
        if found := [w for w in windows if test(w) and (not w.is_popup or test is tests[0])]:
            if len(found) > 1 and any(window.responding for window in found):
                message = f'{len(found)} windows go by "{name}"\n{listed(found)}'
                details = {"matches": [{"id": w.id, "title": w.title, "app": w.app} for w in found]}
                raise DeskhandError(Code.AMBIGUOUS_TARGET, message, "pass one of these ids", details)
            return found[0]
    return None


def listed(windows: list[Window]) -> str:
    return "\n".join(f"  {window.id}  {window} of {window.app}" for window in windows)


def _without_program(title: str) -> str:
    return title.rpartition(" — ")[0] or title


def _blocker(window: Window, modal: list[Window]) -> Window | None:
    def blocks(dialog: Window) -> bool:
        if window.native and dialog.native and dialog.native.owner:
            return dialog.native.owner == window.native.id
        return dialog.pid == window.pid and "modal" not in window.states

    return None if window.is_popup else next(filter(blocks, modal), None)


def _kindred(window: Window, native: ScreenWindow) -> bool:
    """A splash screen or a notification is a popup on the screen, and a titled window in the tree."""
    return (native.kind == "popup") == window.is_popup or bool(window.title and window.title == native.title)


def _joined(window: Window, native: ScreenWindow | None) -> Window:
    if native is None:
        return window
    title = native.title if native.title and not window.is_popup else window.title
    states = window.states | _states(native)  # Qt does not say which dialog is modal
    return replace(window, title=title, tree_title=window.title, states=states, native=native)


def _states(native: ScreenWindow) -> frozenset[str]:
    return frozenset(state for state, holds in (("active", native.focused), ("modal", native.modal)) if holds)


def _treeless(native: ScreenWindow, app: str | None, responding: bool) -> Window:
    role = {"popup": "menu", "dialog": "dialog"}.get(native.kind, "window")
    named = (native.id, native.title, app or native.app, native.pid)
    return Window(*named, role, _states(native), native=native, responding=responding)


_TERMINAL = re.compile(
    r"term(inal|inator|inology|ite|it|ius)?(?![a-z])|console|konsole|rxvt|powershell"
    r"|(?<![a-z])(alacritty|kitty|foot(client)?|ghostty|tilix|ptyxis|kgx|guake|yakuake|tilda|sakura|st|rio"
    r"|hyper|tabby|warp|contour|blackbox|putty|mintty|cmd|pwsh|conhost)(?![a-z])"
)


def is_terminal(app: str) -> bool:
    return bool(_TERMINAL.search(app.lower()))
