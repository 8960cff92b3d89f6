"""Keeps a window active while its fields are edited, keeps the person's keys out, and gives focus back."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from deskhand.desktop.backend import Action
from deskhand.desktop.element import Element, Window
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.desktop.screen.backend import FocusGuard
from deskhand.desktop.screen.shapes import ScreenWindow
from deskhand.errors import Code, DeskhandError

if TYPE_CHECKING:
    from deskhand.desktop.session import Desktop

_SEARCH = re.compile(r"search|find|filter|suchen?|rechercher?|buscar|cerca|搜索|查找|検索", re.IGNORECASE)
_TAKEN = "the keyboard focus was taken to enter the values"
_UNGUARDED = "this desktop cannot keep the person's keys out of a field while it is being filled"
_NOT_LEFT = "the fields were set but not left, so a program that takes a value on leaving may have missed it"


def warning(desktop: "Desktop", window: Window) -> str | None:
    """The sentence for the approval, if entering values in this window will take the keyboard focus."""
    if quirks_of(window).focusing is not Focusing.BORROWED or not _guard_of(desktop):
        return None
    if window.native and window.native.focused:
        return None
    return "it takes the keyboard focus while it enters values, gives it back, and stops if you type"


def stays_open(field: Element) -> bool:
    """Whether leaving the field would end an edit that is still wanted, such as a search or a popover."""
    if field.window.is_popup or field.role == "terminal" or _SEARCH.fullmatch(field.name.rstrip(".… ")):
        return True
    if field.inside("menu"):
        return True
    if quirks_of(field.window).web_fields:
        return not field.inside("document")  # the browser's own address bar or find bar
    inner = [above for above in field.ancestors() if above.parent]
    in_popover = any(above.role == "group" and "modal" in above.states for above in inner)
    return in_popover or any(above.role in ("table", "tree") for above in inner)


class Editing:
    """A run of edits, during which the focus may be borrowed and the person's keys are kept out.

    A desktop has one. Whoever enters it first decides when the focus goes back.
    """

    def __init__(self, desktop: "Desktop") -> None:
        self._desktop = desktop
        self._lock = threading.Lock()
        self._depth = 0
        self._guard: FocusGuard | None = None
        self._natives: dict[str, ScreenWindow] = {}
        self._held: tuple[str, int] | None = None  # a window, and how often the focus had moved by then
        self._taken = self._given_back = False
        self._remarks: dict[str, None] = {}
        self.exits: dict[str, Element] = {}  # by window: an element that is known to take the focus
        self.left: tuple[Element, Element] | None = None  # the last field, and where the focus went from it

    @contextmanager
    def session(self) -> Iterator["Editing"]:
        with self._lock:
            if not self._depth:
                self._taken, self._given_back, self._remarks = False, False, {}
            self._depth += 1
        try:
            yield self
        finally:
            with self._lock:
                self._depth -= 1
                if not self._depth:
                    self._end()

    def check(self) -> None:
        """Raise INTERRUPTED if the person has typed. It asks no program anything."""
        if self._guard and self._guard.typed():
            hint = "the person is using the keyboard: ask them before you go on"
            raise DeskhandError(Code.INTERRUPTED, "stopped because a key was pressed", hint)

    def notes(self) -> list[str]:
        """What the result should say. They can be read until the next session begins."""
        taken = _TAKEN + (", and given back" if self._given_back or self._depth else "")
        return [*([taken] if self._taken else []), *self._remarks]

    def note_not_left(self, hint: str = "") -> None:
        self._remarks[f"{_NOT_LEFT}; {hint}" if hint else _NOT_LEFT] = None

    def guard(self, window: Window) -> ScreenWindow | None:
        """Keep the person's keys out of the window's program. Returns None where that cannot be done."""
        if window.id not in self._natives:
            guard = self._guard or _guard_of(self._desktop)
            if not guard or not (native := window.native or self._desktop.on_screen(window)):
                return None
            self._guard = guard
            guard.guard(native)
            self._natives[window.id] = native
        self.check()
        return self._natives[window.id]

    def hold(self, window: Window) -> bool:
        """Make the window active, so that its fields hear of the focus. Returns False if it cannot be."""
        native, focusing = self.guard(window), quirks_of(window).focusing
        if focusing not in (Focusing.QUIET, Focusing.BORROWED):
            return False
        if not (native and self._guard):
            if active := self._desktop.is_active(window):
                self._remarks[_UNGUARDED] = None
            return active
        if self.still_holds(window):
            return True
        if not self._guard.has_focus(native):
            if focusing is Focusing.QUIET:
                self._guard.pretend(native)
            else:
                self._borrow(self._guard, window, native)
        self._held = (window.id, self._guard.moves())
        return True

    def still_holds(self, window: Window) -> bool:
        """Whether the real focus has stayed as it was when the window was made active."""
        return not self._guard or self._held == (window.id, self._guard.moves())

    def send_keys(self, window: Window, keys: list[str]) -> bool:
        """Send keys as messages to a window that is held, with no use of the keyboard."""
        if not (self.hold(window) and self._guard):
            return False
        self._guard.send_keys(self._natives[window.id], keys)
        return True

    def blur(self, window: Window, wait: Callable[[], object]) -> bool:
        """Make the whole window lose the focus until `wait` returns, for a field that has no neighbour."""
        if not (self._guard and (native := self._natives.get(window.id))):
            return False
        with self._guard.away(native):
            return bool(wait())

    def before_real_input(self, window: Window) -> None:
        """Real input brings its window to the front, and its keys are meant for the last field."""
        if self._guard and (native := self._natives.get(window.id)):
            self._taken |= not self._guard.has_focus(native)
        self._held = None
        self._return_to_field()

    def _borrow(self, guard: FocusGuard, window: Window, native: ScreenWindow) -> None:
        self._taken = True
        if not guard.borrow(native):
            self.check()
            hint = "close what keeps the focus, such as a menu or a dialog, and try again"
            raise DeskhandError(Code.FAILED, f"{window} did not get the focus, so nothing was entered", hint)

    def _return_to_field(self) -> None:
        """A later Enter must reach the field, and not the button that the focus was put on to leave it."""
        left, self.left = self.left, None
        if left:
            field, exit_ = left
            self._desktop.refresh([exit_])
            if "focused" in exit_.states:
                self._desktop.backend.act(field, Action.FOCUS)
                self._desktop.backend.act(field, Action.CARET_TO_END)  # the focus has selected all its text

    def _end(self) -> None:
        try:
            with suppress(DeskhandError):  # its program may have frozen or gone
                self._return_to_field()
        finally:
            guard, self._guard = self._guard, None
            self._natives, self.exits, self._held = {}, {}, None
            if guard:
                self._given_back = guard.release()


def _guard_of(desktop: "Desktop") -> FocusGuard | None:
    try:
        return desktop.screen.focus_guard()
    except DeskhandError:  # there are trees, but no screen that we can reach
        return None
