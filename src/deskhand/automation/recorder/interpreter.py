"""Turns captured clicks and keys into recorded actions, using the tree as it was just before each."""

import dataclasses
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from deskhand.automation.fields import Field
from deskhand.automation.recorder.program_view import ElementKey, MenuTree, ProgramView, key_of
from deskhand.automation.response import Tone, tone_of, without_time
from deskhand.desktop.element import CELLS, CONTROLS, ITEMS, MENU_ITEMS, Element, Window
from deskhand.desktop.geometry import Point
from deskhand.desktop.input_capture import ClickEvent, DropEvent, InputEvent, KeyEvent, WheelEvent

_DOUBLE_CLICK_SECONDS = 0.5
_MOVES = ("left", "right", "up", "down", "home", "end", "pageup", "pagedown")
_EDITING_WITH_CTRL = (*_MOVES, "backspace", "delete", "insert", *"acvxyz")
_PRESSED_BY_KEYS = ("button", "link")
_TYPED_INTO = ("textbox", "spinbutton")
_SECRET_LABEL = re.compile(r"pass(word|phrase|code|wort)|secret|\bpin\b|token|api.?key|密码", re.IGNORECASE)


@dataclass
class RecordedEdit:
    """Records that a field was given a value, by however many keys and clicks."""

    field: Field  # As last seen.
    was: str
    secret: bool

    @property
    def window(self) -> Window:
        """Return the window that the field is in."""
        return self.field.elements[0].window

    def __str__(self) -> str:
        value = "a secret" if self.secret else repr(self.field.value[:60])
        return f"set {self.field.label or 'the text'} to {value}"


@dataclass
class RecordedCommand:
    """Records a click, a menu choice or a key press, and what the program showed in answer.

    The kind `unknown` is input that could not be read. Like `close`, it counts only if the program answers
    it.
    """

    kind: Literal["click", "menu", "press", "close", "unknown"]
    window: Window
    before: ProgramView
    element: Element | None = None  # What was clicked, or had the focus.
    args: dict[str, Any] = dataclasses.field(default_factory=dict)
    opened: Window | None = None
    closed: bool = False
    changed: bool = False
    said: dict[str, tuple[Window, str]] = dataclasses.field(default_factory=dict)  # By element, the latest.

    def observe(self, view: ProgramView) -> None:
        """Note what has changed in the program since the command was given."""
        self.opened = next(
            (root.window for key, root in view.roots.items() if key not in self.before.roots), None
        )
        self.closed |= self.window.id not in view.roots
        for key, text in view.texts.items():
            is_news = without_time(text) != without_time(self.before.texts.get(key, ""))
            if key[0] in self.before.roots and is_news and tone_of(text) == Tone.SUCCESS:
                self.said[key[1]] = (view.roots[key[0]].window, text)
        self.changed = (
            self.closed
            or bool(self.opened)
            or _watched_state(view, self.window) != _watched_state(self.before, self.window)
        )

    def __str__(self) -> str:
        if self.kind == "unknown":
            return f"something in {self.window}"
        if self.kind == "close":
            return f"close {self.window}"
        return f"{self.kind} {self.args.get('path') or self.args.get('keys') or self.element}"


RecordedAction = RecordedEdit | RecordedCommand


def _watched_state(view: ProgramView, window: Window) -> object:
    """Return what a replay can watch in a window: the title, the texts and the fields' values."""
    root = view.roots.get(window.id)
    texts = {key: without_time(text) for key, text in view.texts.items() if key[0] == window.id and text}
    values = {key: each.value for key, each in view.fields.items() if key[0] == window.id and each.value}
    return root and root.window.title, texts, values


class EditTracker:
    """Tells the values that a person entered from those that the program put in by itself."""

    def __init__(self, actions: list[RecordedAction]) -> None:
        self._actions = actions
        self._values: dict[ElementKey, str] = {}
        self._secrets: set[ElementKey] = set()  # A password stays one when its program is told to show it.
        self._touched: set[ElementKey] = set()
        self._open: dict[ElementKey, RecordedEdit] = {}  # The edits since the last command.
        self.typing = False  # Keys went to whichever field has the focus.

    def touch(self, field: Field) -> None:
        """Note that the person is working in a field, so that its changes are theirs."""
        self._touched.add(key_of(field.elements[0]))

    def record_gap(self, view: ProgramView) -> None:
        """Record a gap: the program got more input before a field that was typed in was read."""
        if view.active:
            self._actions.append(RecordedCommand("unknown", view.active.window, view))

    def release(self) -> None:
        """Treat changes as the program's doing from here on, until a field is touched again."""
        self._touched, self.typing = set(), False

    def commit(self, command: RecordedCommand) -> None:
        """Record a command, which ends the edits before it."""
        self._actions.append(command)
        self._open = {}
        self.release()

    def observe(self, view: ProgramView) -> bool:
        """Record the fields that the person has changed, and return whether there were any."""
        focused = view.field_of(view.focused)
        # GTK 4 does not say which field has the focus, and some forms move it on by themselves.
        anywhere = self.typing and view.focused is None
        if self.typing and focused:
            self.touch(focused)
        entered = False
        for key, field in view.fields.items():
            hidden = field.has("password")
            if hidden or (field.kind == "text" and _SECRET_LABEL.search(field.label)):
                self._secrets.add(key)
            was = self._values.get(key, "" if self.typing and field is focused else field.value)
            self._values[key] = field.value
            changed = self.typing and field is focused if hidden else field.value != was
            if changed and (anywhere or key in self._touched):
                entered = True
                if key not in self._open:
                    self._open[key] = RecordedEdit(field, was, secret=False)
                    self._actions.append(self._open[key])
                self._open[key].field, self._open[key].secret = field, key in self._secrets
        return entered


class InputInterpreter:
    """Builds the list of recorded actions from input events and views of the program."""

    def __init__(self, view: ProgramView, read_whole: Callable[[Element], Element]) -> None:
        self.actions: list[RecordedAction] = []
        self._read_whole = read_whole
        self.edits = EditTracker(self.actions)
        self._view = view
        self._menus: MenuTree | None = None
        self._awaiting: RecordedCommand | None = None  # What the program shows is in answer to it.
        self._tentative: RecordedCommand | None = None  # It is recorded only if the program answers.
        self._in_field = False  # A menu that opens now is a field's own.
        self._on_bar = False  # The last click was on a menu bar.
        self._menu_keys: list[str] = []  # The keys since one opened a menu.
        self._unplaced_keys: list[str] = []  # Keys that may have gone to something other than a field.
        self._last_typed = 0.0
        self._last_input = self._last_move = 0.0  # A move is input that may move the focus.

    def observe(self, view: ProgramView) -> None:
        """Take in a new view, which may show edits or the answer to a command."""
        had_menu, self._view = self._view.has_menu, view
        if view.has_menu and not had_menu and view.active:
            self._menus = MenuTree(
                self._read_whole(view.active), from_bar=self._on_bar or bool(self._menu_keys)
            )
        if self.edits.observe(view):
            self._awaiting = self._tentative = None
            self._unplaced_keys = []
        if tentative := self._tentative:
            tentative.observe(view)
            has_changed = tentative.changed and not view.has_menu
            is_answered = tentative.closed if tentative.kind == "close" else has_changed
            if is_answered:
                self._commit(tentative)
        elif self._awaiting:
            self._awaiting.observe(view)

    def handle(self, event: InputEvent, at: float) -> None:
        """Interpret an input event against the latest view."""
        in_menu, earlier = isinstance(event, ClickEvent) and event.in_menu, self._tentative
        view = self._view
        if isinstance(event, KeyEvent):
            self._key(event, view, at)
        elif isinstance(event, WheelEvent):
            if field := view.field_of(view.element_at(event.point)):
                self.edits.touch(field)
        elif view.is_in_menu(event.point) and (in_menu or isinstance(event, DropEvent)):
            self._choose(view.element_at(event.point), view)
        elif in_menu and not view.has_menu:  # It came and went between two reads.
            self._choose(None, view)
        elif isinstance(event, DropEvent):
            self._drop(view)
        elif not in_menu:
            self._leave(view)
            self._click(event, view, at)
        elif (item := view.element_at(event.point)) and item.role in MENU_ITEMS:
            self._in_field = False
        if self._tentative and self._tentative is not earlier:
            self.edits.release()
        self._last_input = time.monotonic()
        if not isinstance(event, KeyEvent) or (event.may_command and event.name != " "):
            self._last_move = self._last_input

    def finish(self) -> None:
        """Record any keys that are still unaccounted for."""
        self._leave(self._view)

    def needs_read(self, event: InputEvent) -> bool:
        """Return whether to read the program first. A space within a text needs no read."""
        field = self._view.field_of(self._view.focused)
        return not (
            event == KeyEvent(" ")
            and self.edits.typing
            and field
            and field.kind == "text"
            and self._view.begun > self._last_move
        )

    def _commit(self, command: RecordedCommand) -> None:
        self.edits.commit(command)
        self._awaiting, self._tentative, self._in_field, self._menu_keys = command, None, False, []

    def _leave(self, view: ProgramView) -> None:
        """Work out where the typed keys went, since the focus may be about to move."""
        if self.edits.typing and self._last_typed > view.begun:
            self.edits.record_gap(view)
        keys, self._unplaced_keys, self.edits.typing = self._unplaced_keys, [], False
        root, focused = view.active, view.focused
        if not (keys and root) or view.field_of(focused) or (focused and focused.role == "tab"):
            return
        if any("password" in each.states or each.role == "terminal" for each in root.walk()):
            self._commit(RecordedCommand("unknown", root.window, view))
        else:
            self._commit(RecordedCommand("press", root.window, view, None, {"keys": " ".join(keys)}))

    def _click(self, click: ClickEvent, view: ProgramView, at: float) -> None:
        window, element = view.window_at(click.point), view.element_at(click.point)
        field = view.field_of(element)
        self._in_field = bool(field)
        self._menu_keys = []
        self._tentative = None
        self._on_bar = bool(element and element.role in MENU_ITEMS)
        if click.window and view.active and not view.root_of(click.window):  # It opened since the last read.
            self._commit(RecordedCommand("unknown", view.active.window, view))
            return
        if window is None or window.blocker or (element and "disabled" in element.states):
            return
        if field:
            self.edits.touch(field)
        elif element is None:
            self._click_on_nothing(window, click.point, view)
        elif element.role in MENU_ITEMS:
            self.edits.release()
        elif click.button == "left" and self._is_second_click(element, at):
            assert self._awaiting
            self._awaiting.args["count"] = 2
        else:
            args = {} if click.button == "left" else {"button": click.button}
            self._commit(
                RecordedCommand(
                    "unknown" if click.button == "middle" else "click", window, view, element, args
                )
            )

    def _click_on_nothing(self, window: Window, point: Point, view: ProgramView) -> None:
        """Note a click on no known control: a gap if the program answers it, or the frame's close button."""
        if window.native:
            inside = window.native.bounds.holds(*point)
            self._tentative = RecordedCommand("unknown", window, view) if inside else _closing(window, view)

    def _is_second_click(self, element: Element, at: float) -> bool:
        last = self._awaiting
        is_same = bool(last and last.element and not last.args and key_of(last.element) == key_of(element))
        return is_same and element.role in CELLS | ITEMS and at - self._last_input < _DOUBLE_CLICK_SECONDS

    def _drop(self, view: ProgramView) -> None:
        last = self._awaiting
        if not self._in_field and last and last.element and last.element.role in CELLS | ITEMS:
            self._tentative = RecordedCommand("unknown", last.window, view)

    def _choose(self, item: Element | None, view: ProgramView) -> None:
        if self._in_field or not view.active:
            return
        if item is None or self._menus is None:
            self._tentative = RecordedCommand("unknown", view.active.window, view)
        elif self._menus.is_command(item):
            self._commit(RecordedCommand("menu", item.window, view, None, {"path": self._menus.path(item)}))

    def _key(self, key: KeyEvent, view: ProgramView, at: float) -> None:
        root, focused = view.active, view.focused
        if root is None:
            return
        field = view.field_of(focused)
        chord = "+".join([*key.modifiers, {" ": "space", "+": "plus"}.get(key.name, key.name)])
        if (
            view.has_menu
            and not self._in_field
            and any(item.inside("menuitem", "menu") for item in view.menu_items())
        ):
            self._menu_key(chord, view, root)
        elif self._only_edits(key, field, view):
            self.edits.typing, self._last_typed = True, at
            if key.name and not self._in_field:
                self._unplaced_keys.append(chord)
        else:
            self._leave(view)
            self._command_key(key, chord, field, view, root)

    def _only_edits(self, key: KeyEvent, field: Field | None, view: ProgramView) -> bool:
        """Return whether the key is a part of typing, and no command of its own."""
        focused = view.focused
        if self._in_field and view.has_menu:
            return True
        if key.name in ("tab", " ") and set(key.modifiers) <= {"shift"} and not field:
            # In a grid that its program draws, a Tab goes to the next cell, and a replay must press it too.
            return bool(self._unplaced_keys) or bool(focused and focused.role not in CONTROLS)
        # GTK 4 does not say which field has the focus, so the one that was clicked on is taken to.
        takes_text = focused.role in _TYPED_INTO if focused else self._in_field
        return _is_editing(key, field, takes_text=takes_text)

    def _command_key(
        self, key: KeyEvent, chord: str, field: Field | None, view: ProgramView, root: Element
    ) -> None:
        focused = view.focused
        press = RecordedCommand("press", root.window, view, focused, {"keys": chord})
        self._in_field = bool(field) and (key.name == "tab" or key.name in _MOVES or chord == "f4")
        if key.name in ("tab", "") or "super" in key.modifiers or self._in_field:
            return
        if chord in ("enter", "space") and focused and focused.role in _PRESSED_BY_KEYS:
            self._commit(RecordedCommand("click", root.window, view, focused))
        elif chord == "alt+f4":
            self._tentative = _closing(root.window, view)
        elif "alt" in key.modifiers or chord in ("f10", "escape", "menu"):  # It may only move the focus.
            self._tentative, self._menu_keys = press, [chord]
        else:
            self._commit(press)

    def _menu_key(self, chord: str, view: ProgramView, root: Element) -> None:
        self._tentative = None
        if self._menu_keys:
            self._menu_keys.append(chord)
        if chord in (*_MOVES, "escape"):
            return
        lit = [item for item in view.menu_items() if item.states & {"selected", "focused"}]
        if chord in ("enter", "space") and lit and view.begun > self._last_input:
            self._choose(lit[-1], view)
        elif self._menu_keys:
            self._commit(
                RecordedCommand("press", root.window, view, None, {"keys": " ".join(self._menu_keys)})
            )
        else:
            self._commit(RecordedCommand("unknown", root.window, view))


def _closing(window: Window, view: ProgramView) -> RecordedCommand:
    return RecordedCommand("close", window, view, None, {"keys": "alt+f4"})


def _is_editing(key: KeyEvent, field: Field | None, *, takes_text: bool) -> bool:
    """Return whether the key does no more than change a field, or move about in one."""
    commands = set(key.modifiers) - {"shift"}
    if commands:
        return commands == {"ctrl"} and key.name in _EDITING_WITH_CTRL and takes_text
    if key.name in ("enter", "tab"):
        return bool(field and (field.has("multiline") or (key.name == "enter" and field.kind == "choice")))
    if key.name in (" ", "delete"):
        return bool(field)
    return len(key.name) <= 1 or key.name in (*_MOVES, "backspace", "insert")
