"""Keeps a window active while its fields are edited, keeps the person's keys out, and gives focus back."""

import dataclasses
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum, auto

from deskhand.desktop.element import Element, Window, without_access_key
from deskhand.desktop.geometry import ScreenWindow
from deskhand.desktop.protocols import FocusGuard, FocusWatch
from deskhand.desktop.quirks import Focusing, quirks_of
from deskhand.desktop.windows import WindowFinder
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_SEARCH = re.compile(r"(?:search|find|filter)(?: for| what)?|suchen?|rechercher?|buscar|cerca|搜索|查找|検索")
_MOST_WATCHES = 4
_TAKEN = msg("the keyboard focus was taken to enter the values")
_UNGUARDED = msg("this desktop cannot keep the person's keys out of a field while it is being filled")
_NOT_LEFT = msg(
    "the fields were set but not left, so a program that takes a value on leaving may have missed it"
)


def focus_warning(desktop: WindowFinder, window: Window) -> str | None:
    """Return the sentence for the approval, if entering values here will take the keyboard focus."""
    if quirks_of(window).focusing is not Focusing.BORROWED or not _guard_of(desktop):
        return None
    if window.native and window.native.focused:
        return None
    return msg("it may take the keyboard focus to enter values; it gives it back, and stops if you type")


def stays_open(field: Element) -> bool:
    """Return whether leaving the field would end an edit that is still wanted, such as a search."""
    in_popup = field.window.is_popup or field.inside("menu")
    if in_popup or field.role == "terminal" or _SEARCH.fullmatch(without_access_key(field.name)):
        return True
    if quirks_of(field.window).web_fields:
        return not field.inside("document")  # the browser's own address bar or find bar
    inner = [above for above in field.ancestors() if above.parent]
    in_popover = any(above.role == "group" and "modal" in above.states for above in inner)
    # A table holds a cell's editor, and a dialog inside a window is a file chooser.
    return in_popover or any(above.role in ("table", "tree", "dialog") for above in inner)


class TextFilter(Enum):
    """Says what a text box lets through of the keys that are sent to it."""

    NONE = auto()  # it takes any text
    POINT = auto()  # numbers with a decimal point
    COMMA = auto()  # numbers with a decimal comma
    OTHER = auto()  # it has a mask, or another validator
    NO_EFFECT = auto()  # no sent key has changed it


@dataclasses.dataclass
class EditCache:
    """Holds what one edit session has found out about fields, so that later rows are quicker."""

    # For each window, an element that takes the focus when a field is left.
    exits: dict[str, Element] = dataclasses.field(default_factory=dict)
    filters: dict[tuple[str, str], TextFilter] = dataclasses.field(default_factory=dict)
    takes_tree: set[tuple[str, str]] = dataclasses.field(default_factory=set)
    takes_only_keys: set[tuple[str, str]] = dataclasses.field(default_factory=set)
    lookups: set[tuple[str, str]] = dataclasses.field(default_factory=set)  # they drop unmatched text
    option_names: dict[tuple[str, str], list[str]] = dataclasses.field(default_factory=dict)
    first_options: dict[tuple[str, str], Element] = dataclasses.field(default_factory=dict)
    free_texts: set[str] = dataclasses.field(default_factory=set)  # which a program may make options of

    @staticmethod
    def key(element: Element) -> tuple[str, str]:
        """Return the key under which a field is remembered."""
        return element.window.id, element.handle


class EditSession:
    """Spans a run of edits, during which the focus may be borrowed and the person's keys are kept out.

    A desktop has one. Whoever enters it first decides when the focus goes back.
    """

    def __init__(self, windows: WindowFinder) -> None:
        self._windows = windows
        self._lock = threading.Lock()
        self._depth = 0
        self._guard: FocusGuard | None = None
        self._natives: dict[str, ScreenWindow | None] = {}
        self._watches: dict[str, FocusWatch] = {}
        self._held: tuple[str, int] | None = None  # a window, and how often the focus had moved by then
        self._taken = self._given_back = False
        self._notes: list[str] = []
        self.not_left = ""  # the first note that fields were set but not left; empty if all were left
        self.learned = EditCache()
        # Puts the focus back in the field that was left last, for a later Enter must not press a button.
        self.refocus: Callable[[], None] | None = None

    @contextmanager
    def session(self) -> Iterator["EditSession"]:
        """Begin a session, or join the one under way. The focus goes back when the outermost ends."""
        with self._lock:
            if not self._depth:
                self._taken = self._given_back = False
                self._notes = []
                self.not_left = ""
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
            hint = msg("the person is using the keyboard: ask them before you go on")
            raise DeskhandError(Code.INTERRUPTED, msg("stopped because a key was pressed"), hint)

    def notes(self) -> list[str]:
        """List what the result should say about the focus. It holds until the next session begins."""
        taken = _TAKEN + (msg(", and given back") if self._given_back or self._depth else "")
        # A program may take the focus itself, as Qt does when a completer's list opens.
        return [taken, *self._notes] if self._taken or self._given_back else list(self._notes)

    def note_not_left(self, hint: str = "") -> None:
        """Note that fields were set but not left, with a hint on how to have them left."""
        note = _NOT_LEFT + "; " + hint if hint else _NOT_LEFT
        self.not_left = self.not_left or note
        self._note(note)

    def guard(self, window: Window) -> ScreenWindow | None:
        """Keep the person's keys out of the window's program. Returns None where that cannot be done."""
        if window.id not in self._natives:
            guard = self._guard or _guard_of(self._windows)
            native = (window.native or self._windows.find_on_screen(window)) if guard else None
            self._natives[window.id] = native
            if guard and native:
                self._guard = guard
                guard.guard(native)
        self.check()
        return self._natives[window.id]

    def hold(self, window: Window) -> bool:
        """Make the window active, so that its fields get focus events. Returns False if it cannot be."""
        native, focusing = self.guard(window), quirks_of(window).focusing
        if focusing not in (Focusing.QUIET, Focusing.BORROWED):
            return False
        if not (native and self._guard):
            active = self._windows.is_active(window)
            if active:
                self._note(_UNGUARDED)
            return active
        if self._held == (window.id, self._guard.moves()):
            return True
        if focusing is Focusing.BORROWED and not self._guard.has_focus(native):
            self._borrow(self._guard, window, native)
        # Also where it has the real focus, which GTK does not notice while the screen is locked.
        self._guard.pretend(native)
        self._held = (window.id, self._guard.moves())
        return True

    def is_held(self, window: Window) -> bool:
        """Return whether the last call of `hold` made this window active."""
        return bool(self._held and self._held[0] == window.id)

    def was_disturbed(self, window: Window) -> bool:
        """Return whether the real focus has moved since the window was made active by `hold`."""
        if not (self._guard and self._held and self.is_held(window)):
            return False
        return self._held[1] != self._guard.moves()

    def send_keys(self, window: Window, keys: list[str], *, shift: bool = False) -> bool:
        """Send keys as messages, with no use of the keyboard. Returns False where that cannot be done."""
        if not (self.hold(window) and self._guard and (native := self._natives[window.id])):
            return False
        for key in keys:
            self._guard.send_key(native, key, shift=shift)
        return True

    def move_key(self, window: Window, key: str, *, down: bool) -> None:
        """Send only the press or only the release of a key, to a window that `hold` has made active."""
        if self._guard and (native := self._natives[window.id]):
            self._guard.move_key(native, key, down=down)

    def has_keys(self, text: str) -> bool:
        """Return whether every character of the text can be sent as a key."""
        return bool(self._guard and all(map(self._guard.has_key, text)))

    def focus_watch(self, window: Window) -> FocusWatch | None:
        """Follow the focus in a window from now on. Returns None where the tree itself shows every field."""
        watch_focus = getattr(self._windows.backend, "watch_focus", None)
        if watch_focus and window.id not in self._watches:
            while len(self._watches) >= _MOST_WATCHES:  # a form may open anew for every record
                self._watches.pop(next(iter(self._watches))).close()
            self._watches[window.id] = watch_focus(window)
        return self._watches.get(window.id)

    def has_popup(self) -> bool:
        """Return whether a guarded program has opened a list or a menu that is still open."""
        return bool(self._guard and self._guard.has_popup())

    def blur(self, window: Window, wait: Callable[[], object]) -> bool:
        """Make the whole window lose the focus until `wait` returns, for a field that has no neighbour."""
        if not (self._guard and (native := self._natives.get(window.id))):
            return False
        with self._guard.away(native):
            return bool(wait())

    def before_real_input(self, window: Window) -> None:
        """Put the focus back in the last field, which real keys are meant for, and note if it is taken."""
        if self._guard and (native := self._natives.get(window.id)):
            self._taken |= not self._guard.has_focus(native)
        self._return_to_field()
        self._held = None

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)

    def _borrow(self, guard: FocusGuard, window: Window, native: ScreenWindow) -> None:
        if self.was_disturbed(window) and (dialog := self._windows.blocker(window)):
            message = msg(
                "the modal {dialog} blocks {window}, so nothing more was entered",
                dialog=dialog,
                window=window,
            )
            raise DeskhandError(Code.FAILED, message, msg("answer it first: its id is {id}", id=dialog.id))
        self._taken = True
        if not guard.borrow(native):
            self.check()
            hint = msg("close what keeps the focus, such as a menu or a dialog, and try again")
            raise DeskhandError(
                Code.FAILED,
                msg("{window} did not get the focus, so nothing was entered", window=window),
                hint,
            )

    def _return_to_field(self) -> None:
        refocus, self.refocus = self.refocus, None
        if refocus:
            refocus()

    def _end(self) -> None:
        try:
            with suppress(DeskhandError):  # its program may have frozen or gone
                self._return_to_field()
        finally:
            guard, self._guard = self._guard, None
            while self._watches:
                self._watches.popitem()[1].close()
            self._natives = {}
            self._held = None
            self.learned = EditCache()
            if guard:
                self._given_back = guard.release()


def _guard_of(desktop: WindowFinder) -> FocusGuard | None:
    try:
        return desktop.screen.focus_guard()
    except DeskhandError:  # there are trees, but no screen that we can reach
        return None
