"""Works out what each click and key meant, from the tree as it was just before."""

import time
from collections.abc import Callable

from deskhand.automation.fields import Field
from deskhand.automation.recorder.deeds import Command, Deed
from deskhand.automation.recorder.edits import Edits
from deskhand.automation.recorder.menus import Menus
from deskhand.automation.recorder.views import View, key_of
from deskhand.desktop.element import CELLS, CONTROLS, ITEMS, MENU_ITEMS, Element, Window
from deskhand.desktop.geometry import Point
from deskhand.desktop.input_capture import ClickEvent, DropEvent, InputEvent, KeyEvent, WheelEvent

_DOUBLE_CLICK_SECONDS = 0.5
_MOVES = ("left", "right", "up", "down", "home", "end", "pageup", "pagedown")
_EDITING_WITH_CTRL = (*_MOVES, "backspace", "delete", "insert", *"acvxyz")
_PRESSED_BY_KEYS = ("button", "link")
_TYPED_INTO = ("textbox", "spinbutton")


class Interpreter:
    def __init__(self, view: View, read_whole: Callable[[Element], Element]) -> None:
        self.deeds: list[Deed] = []
        self._read_whole = read_whole
        self._edits = Edits(self.deeds)
        self._view = view
        self._menus: Menus | None = None
        self._awaiting: Command | None = None  # what the program shows is in answer to it
        self._doubtful: Command | None = None  # it is a deed only if the program answers
        self._in_field = False  # a menu that opens now is a field's own
        self._on_bar = False  # of the last click
        self._menu_keys: list[str] = []  # since a key opened a menu
        self._loose: list[str] = []  # keys that may have gone to something other than a field
        self._last_typed = 0.0
        self._last_input = self._last_move = 0.0  # the second, of input that may move the focus

    @property
    def is_typing(self) -> bool:
        return self._edits.typing

    def see(self, view: View) -> None:
        had_menu, self._view = self._view.has_menu, view
        if view.has_menu and not had_menu and view.active:
            self._menus = Menus(self._read_whole(view.active), from_bar=self._on_bar or bool(self._menu_keys))
        if self._edits.see(view):
            self._awaiting = self._doubtful = None
            self._loose = []
        if doubtful := self._doubtful:
            doubtful.see(view)
            if doubtful.closed if doubtful.kind == "close" else doubtful.changed and not view.has_menu:
                self._commit(doubtful)
        elif self._awaiting:
            self._awaiting.see(view)

    def hear(self, event: InputEvent, at: float) -> None:
        in_menu, earlier = isinstance(event, ClickEvent) and event.in_menu, self._doubtful
        view = self._view
        if isinstance(event, KeyEvent):
            self._key(event, view, at)
        elif isinstance(event, WheelEvent):
            if field := view.field_of(view.element_at(event.point)):
                self._edits.touch(field)
        elif view.is_in_menu(event.point) and (in_menu or isinstance(event, DropEvent)):
            self._choose(view.element_at(event.point), view)
        elif in_menu and not view.has_menu:  # it came and went between two looks
            self._choose(None, view)
        elif isinstance(event, DropEvent):
            self._drop(view)
        elif not in_menu:
            self._leave(view)
            self._click(event, view, at)
        elif (item := view.element_at(event.point)) and item.role in MENU_ITEMS:
            self._in_field = False
        if self._doubtful and self._doubtful is not earlier:
            self._edits.let_go()
        self._last_input = time.monotonic()
        if not isinstance(event, KeyEvent) or (event.may_command and event.name != " "):
            self._last_move = self._last_input

    def finish(self) -> None:
        self._leave(self._view)

    def needs_look(self, event: InputEvent) -> bool:
        """Not for a space between two words, so that typing keeps its pace."""
        view = self._view
        field = view.field_of(view.focused)
        return not (
            event == KeyEvent(" ")
            and self._edits.typing
            and field
            and field.kind == "text"
            and view.begun > self._last_move
        )

    def _commit(self, command: Command) -> None:
        self._edits.commit(command)
        self._awaiting, self._doubtful, self._in_field, self._menu_keys = command, None, False, []

    def _leave(self, view: View) -> None:
        """The focus may move now, so this is the last chance to tell where the keys went."""
        if self._edits.typing and self._last_typed > view.begun:
            self._edits.doubt(view)
        keys, self._loose, self._edits.typing = self._loose, [], False
        root, focused = view.active, view.focused
        if not (keys and root) or view.field_of(focused) or (focused and focused.role == "tab"):
            return
        if any("password" in each.states or each.role == "terminal" for each in root.walk()):
            self._commit(Command("unknown", root.window, view))
        else:
            self._commit(Command("press", root.window, view, None, {"keys": " ".join(keys)}))

    def _click(self, click: ClickEvent, view: View, at: float) -> None:
        window, element = view.window_at(click.point), view.element_at(click.point)
        field = view.field_of(element)
        self._in_field, self._menu_keys, self._doubtful = bool(field), [], None
        self._on_bar = bool(element and element.role in MENU_ITEMS)
        if click.window and view.active and not view.has_read(click.window):  # it opened since the last look
            self._commit(Command("unknown", view.active.window, view))
            return
        if window is None or window.blocker or (element and "disabled" in element.states):
            return
        if field:
            self._edits.touch(field)
        elif element is None:
            self._doubt(click.point, view)
        elif element.role in MENU_ITEMS:
            self._edits.let_go()
        elif click.button == "left" and self._is_second_click(element, at):
            assert self._awaiting
            self._awaiting.args["count"] = 2
        else:
            args = {} if click.button == "left" else {"button": click.button}
            self._commit(
                Command("unknown" if click.button == "middle" else "click", window, view, element, args)
            )

    def _doubt(self, point: Point, view: View) -> None:
        if (window := view.window_at(point)) and window.native:
            inside = window.native.bounds.holds(*point)
            self._doubtful = Command("unknown", window, view) if inside else _closing(window, view)

    def _is_second_click(self, element: Element, at: float) -> bool:
        last = self._awaiting
        is_same = bool(last and last.element and not last.args and key_of(last.element) == key_of(element))
        return is_same and element.role in CELLS | ITEMS and at - self._last_input < _DOUBLE_CLICK_SECONDS

    def _drop(self, view: View) -> None:
        last = self._awaiting
        if not self._in_field and last and last.element and last.element.role in CELLS | ITEMS:
            self._doubtful = Command("unknown", last.window, view)

    def _choose(self, item: Element | None, view: View) -> None:
        if self._in_field or not view.active:
            return
        if item is None or self._menus is None:
            self._doubtful = Command("unknown", view.active.window, view)
        elif self._menus.is_command(item):
            self._commit(Command("menu", item.window, view, None, {"path": self._menus.path(item)}))

    def _key(self, key: KeyEvent, view: View, at: float) -> None:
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
            self._edits.typing, self._last_typed = True, at
            self._loose += [chord] if key.name and not self._in_field else []
        else:
            self._leave(view)
            self._command_key(key, chord, view, root)

    def _only_edits(self, key: KeyEvent, field: Field | None, view: View) -> bool:
        """Whether the key is a part of typing, and no command of its own."""
        focused = view.focused
        if self._in_field and view.has_menu:
            return True
        if key.name in ("tab", " ") and set(key.modifiers) <= {"shift"} and not field:
            # In a grid that its program draws, a Tab goes to the next cell, and a replay must press it too.
            return bool(self._loose) or bool(focused and focused.role not in CONTROLS)
        # GTK 4 does not say which field has the focus, so the one that was clicked on is taken to.
        takes_text = focused.role in _TYPED_INTO if focused else self._in_field
        return _is_editing(key, field, takes_text=takes_text)

    def _command_key(self, key: KeyEvent, chord: str, view: View, root: Element) -> None:
        focused = view.focused
        field = view.field_of(focused)
        press = Command("press", root.window, view, focused, {"keys": chord})
        self._in_field = bool(field) and (key.name == "tab" or key.name in _MOVES or chord == "f4")
        if key.name in ("tab", "") or "super" in key.modifiers or self._in_field:
            return
        if chord in ("enter", "space") and focused and focused.role in _PRESSED_BY_KEYS:
            self._commit(Command("click", root.window, view, focused))
        elif chord == "alt+f4":
            self._doubtful = _closing(root.window, view)
        elif "alt" in key.modifiers or chord in ("f10", "escape", "menu"):  # it may only move the focus
            self._doubtful, self._menu_keys = press, [chord]
        else:
            self._commit(press)

    def _menu_key(self, chord: str, view: View, root: Element) -> None:
        self._doubtful = None
        if self._menu_keys:
            self._menu_keys.append(chord)
        if chord in (*_MOVES, "escape"):
            return
        lit = [item for item in view.menu_items() if item.states & {"selected", "focused"}]
        if chord in ("enter", "space") and lit and view.begun > self._last_input:
            self._choose(lit[-1], view)
        elif self._menu_keys:
            self._commit(Command("press", root.window, view, None, {"keys": " ".join(self._menu_keys)}))
        else:
            self._commit(Command("unknown", root.window, view))


def _closing(window: Window, view: View) -> Command:
    return Command("close", window, view, None, {"keys": "alt+f4"})


def _is_editing(key: KeyEvent, field: Field | None, *, takes_text: bool) -> bool:
    """Whether the key does no more than change a field, or move about in one."""
    commands = set(key.modifiers) - {"shift"}
    if commands:
        return commands == {"ctrl"} and key.name in _EDITING_WITH_CTRL and takes_text
    if key.name in ("enter", "tab"):
        return bool(field and (field.has("multiline") or (key.name == "enter" and field.kind == "choice")))
    if key.name in (" ", "delete"):
        return bool(field)
    return len(key.name) <= 1 or key.name in (*_MOVES, "backspace", "insert")
