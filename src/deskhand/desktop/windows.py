"""Lists the open windows, by joining those in the accessibility tree with those on the screen."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from deskhand.desktop.element import Window
from deskhand.desktop.geometry import ScreenWindow
from deskhand.desktop.protocols import AccessibilityBackend, not_responding
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.screen import Screen, windows_unlisted
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import joined, msg
from deskhand.system.liveness import start_time

FROZEN_SECONDS = 5.0
START_UP_SECONDS = 3.0  # a new program's window can be on the screen before its tree is on offer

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
    lambda a, b: a.pid == b.pid and (bool(a.title) or not quirks_of(a).has_phantom_windows),
)

_TERMINAL = re.compile(
    r"term(inal|inator|inology|ite|it|ius)?(?![a-z])|console|konsole|rxvt|powershell"
    r"|(?<![a-z])(alacritty|kitty|foot(client)?|ghostty|tilix|ptyxis|kgx|guake|yakuake|tilda|sakura|st|rio"
    r"|hyper|tabby|warp|contour|blackbox|putty|mintty|cmd|pwsh|conhost)(?![a-z])"
)


class WindowFinder:
    """Lists the desktop's windows as they are at this moment, and finds them by name and on the screen."""

    def __init__(self, backend: AccessibilityBackend, screen: Screen) -> None:
        self.backend = backend
        self.screen = screen

    def surfaces(self) -> list[Window]:
        """List every window, and every open menu and tooltip."""
        on_screen: list[ScreenWindow] = []
        with suppress(DeskhandError):
            on_screen = self.screen.windows()
        try:
            in_tree = self.backend.windows()
        except DeskhandError:
            if not on_screen:
                raise
            in_tree = []
        return merged(in_tree, on_screen)

    def windows(self) -> list[Window]:
        """List the windows and dialogs, without menus and tooltips."""
        return [window for window in self.surfaces() if not window.is_popup]

    def app_windows(self, window: Window) -> list[Window]:
        """List the windows of this window's program, without asking other programs if it has a tree."""
        if not window.handle:
            return [other for other in self.windows() if other.pid == window.pid]
        return [other for other in merged(self.backend.windows(window), []) if not other.is_popup]

    def find_window(self, name: str, *, patient: bool = True) -> Window | None:
        """Find a window by name. It waits only for a program that may be meant and does not answer."""
        found: Window | None = None

        def settled() -> bool:
            nonlocal found
            surfaces = self.surfaces()
            found = named(surfaces, name)
            found = found or next((w for w in surfaces if not w.responding and not w.native), None)
            return found is None or (found.responding and bool(found.handle or not _is_new(found.pid)))

        until(settled, FROZEN_SECONDS if patient else 0)
        if found and not found.responding and not found.native:
            raise frozen(found)
        return found

    def window(self, name: str) -> Window:
        """Return the window that goes by this name, or raise NOT_FOUND."""
        if found := self.find_window(name):
            return found
        raise DeskhandError(
            Code.NOT_FOUND, msg('no window goes by "{name}"', name=name), msg("ui_list_windows shows them")
        )

    def on_screen(self, window: Window) -> ScreenWindow | None:
        """Return the window as it is drawn at this moment, or None where the system does not tell."""
        if not self.screen.lists_windows():
            return None
        if window.native:
            return self.screen.current(window.native)
        if native := until(lambda: next((w.native for w in self.surfaces() if w.id == window.id), None), 2):
            return native
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("{window} is not on the screen", window=window),
            msg("ui_list_windows shows them"),
        )

    def find_on_screen(self, window: Window) -> ScreenWindow | None:
        """Return the window as `on_screen` does, but None if it has closed or is on another screen."""
        with suppress_codes(Code.NOT_FOUND):
            return self.on_screen(window)
        return None

    def require_on_screen(self, window: Window) -> ScreenWindow:
        """Return the window as `on_screen` does, but raise UNSUPPORTED where the system does not tell."""
        if native := self.on_screen(window):
            return native
        raise windows_unlisted()

    def blocker(self, window: Window) -> Window | None:
        """Return the modal dialog that keeps a person out of this window, if there is one."""
        return next((other.blocker for other in self.windows() if other.id == window.id), None)

    def is_active(self, window: Window) -> bool:
        """Return whether the window's program takes it to have the focus."""
        return any(other.id == window.id and "active" in other.states for other in self.app_windows(window))


def merged(in_tree: list[Window], on_screen: list[ScreenWindow]) -> list[Window]:
    """Pair each window of the tree with its own on the screen, and add the windows that have no tree."""
    silent = {window.pid: window for window in in_tree if not window.responding}
    in_tree = [window for window in in_tree if window.responding]
    natives: dict[str, ScreenWindow] = {}
    free = list(on_screen)
    for alike in _LIKENESSES:
        for window in (window for window in in_tree if window.id not in natives):
            candidates = (other for other in free if alike(window, other) and _is_same_kind(window, other))
            if native := next(candidates, None):
                natives[window.id] = native
                free.remove(native)
    real = [w for w in in_tree if w.id in natives or w.title or not quirks_of(w).has_phantom_windows]
    apps = {window.pid: window.app for window in (*in_tree, *silent.values())}
    windows = [
        *(_joined(window, natives.get(window.id)) for window in real),
        *(_treeless(each, apps.get(each.pid), each.pid not in silent) for each in free),
        *(() if on_screen else silent.values()),
    ]
    modal = [window for window in windows if "modal" in window.states]
    return [replace(window, blocker=_blocker(window, modal)) for window in windows] if modal else windows


def named(windows: list[Window], name: str) -> Window | None:
    """Find a window by id, then by title, then by its app's name, then by a part of its title."""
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
                listed = joined(
                    "\n",
                    (
                        msg("  {id}  {window} of {app}", id=window.id, window=window, app=window.app)
                        for window in found
                    ),
                )
                message = msg(
                    '{count} windows go by "{name}"\n{listed}', count=len(found), name=name, listed=listed
                )
                details = {"matches": [{"id": w.id, "title": w.title, "app": w.app} for w in found]}
                raise DeskhandError(Code.AMBIGUOUS_TARGET, message, msg("pass one of these ids"), details)
            return found[0]
    return None


def _without_program(title: str) -> str:
    return title.rpartition(" — ")[0] or title


def _blocker(window: Window, modal: list[Window]) -> Window | None:
    def blocks(dialog: Window) -> bool:
        if window.native and dialog.native and dialog.native.owner:
            return dialog.native.owner == window.native.id
        return dialog.pid == window.pid and "modal" not in window.states

    return None if window.is_popup else next(filter(blocks, modal), None)


def _is_same_kind(window: Window, native: ScreenWindow) -> bool:
    """Return whether both are popups or neither is. A splash screen is one only on the screen."""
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
    return Window(
        native.id,
        native.title,
        app or native.app,
        native.pid,
        role,
        _states(native),
        native=native,
        responding=responding,
    )


def is_terminal(app: str) -> bool:
    """Return whether a program's name is that of a terminal, where typed text runs as commands."""
    return bool(_TERMINAL.search(app.lower()))


def frozen(window: Window) -> DeskhandError:
    """Make the error for a window whose program does not answer."""
    return not_responding(window.app or msg("process {pid}", pid=window.pid))


def _is_new(pid: int | None) -> bool:
    started = start_time(pid)
    return started is not None and time.time() - started < START_UP_SECONDS
