"""Turns captured clicks and keys into recorded actions, using the tree as it was just before each."""

import time
from collections.abc import Callable

from deskhand.automation.fields import Field
from deskhand.automation.recorder.actions import RecordedAction, RecordedCommand, RecordedEntry
from deskhand.automation.recorder.program_view import MenuTree, ProgramView, key_of, place_of
from deskhand.automation.recorder.trackers import CellTracker, EditTracker
from deskhand.desktop.element import CELLS, ITEMS, MENU_ITEMS, Element, Window
from deskhand.desktop.geometry import Point
from deskhand.desktop.input_capture import MOVE_KEYS, ClickEvent, DropEvent, InputEvent, KeyEvent, WheelEvent

_DOUBLE_CLICK_SECONDS = 0.5
_EDITING_WITH_CTRL = (*MOVE_KEYS, "backspace", "delete", "insert", *"acvxyz")
_PRESSED_BY_KEYS = ("button", "link")
_TYPED_INTO = ("textbox", "spinbutton")


class InputInterpreter:
    """Builds the list of recorded actions from input events and views of the program."""

    def __init__(self, view: ProgramView, read_whole: Callable[[Element], Element]) -> None:
        self.actions: list[RecordedAction] = []
        self._read_whole = read_whole
        self.edits = EditTracker(self.actions)
        self._cells = CellTracker(self.actions)
        self.left_out: list[RecordedCommand] = []  # Input after which nothing was seen to change.
        self._view = view
        self._menus: MenuTree | None = None
        self._awaiting: RecordedCommand | None = None  # What the program shows is in answer to it.
        self._tentative: RecordedCommand | None = None  # It is recorded only if the program answers.
        self._in_field = False  # A menu that opens now is a field's own.
        self._on_bar = False  # The last click was on a menu bar.
        self._menu_keys: list[str] = []  # The keys since one opened a menu.
        self._typed: list[KeyEvent] = []  # Keys that have changed no field so far.
        self._tab_out: RecordedCommand | None = (
            None  # The last Tab out of a control, which may lead to a grid.
        )
        self._clicked: Field | None = (
            None  # The text field that a click has given the focus, until it moves on.
        )
        self._last_typed = 0.0
        self._unread_since = 0.0  # When the last key went to a field that was then left unread.
        self._last_input = self._last_move = 0.0  # A move is input that may move the focus.

    def observe(self, view: ProgramView) -> None:
        """Take in a new view, which may show edits or the answer to a command."""
        had_menu, self._view = self._view.has_menu, view
        if view.has_menu and not had_menu and view.active:
            self._menus = MenuTree(
                self._read_whole(view.active), from_bar=self._on_bar or bool(self._menu_keys)
            )
        self._cells.observe(view)
        if self.edits.observe(view):
            self._awaiting = self._tentative = None
            if view.focused is None or view.field_of(view.focused):
                self._typed = []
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
            if event.may_command and event.name != " ":
                self._clicked = None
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
        leaves_cell = (
            isinstance(event, KeyEvent) and event.name in MOVE_KEYS and not view.field_of(view.focused)
        )
        if leaves_cell or not isinstance(event, KeyEvent) or (event.may_command and event.name != " "):
            self._last_move = self._last_input

    def finish(self) -> None:
        """Record any keys that are still unaccounted for."""
        self._leave(self._view)
        self._drop_tentative()

    def needs_read(self, event: InputEvent) -> bool:
        """Return whether to read the program first. A space or an arrow key within a field needs no read."""
        field = self._view.field_of(self._view.focused)
        return not (
            isinstance(event, KeyEvent)
            and (event == KeyEvent(" ") or not event.may_command)
            and self.edits.typing
            and field
            and field.is_typed
            and self._view.begun > self._last_move
        )

    def _commit(self, command: RecordedCommand) -> None:
        if self._unread_since > self._view.begun:  # What it holds later may be the program's doing.
            self.edits.record_gap(self._view)
        self._unread_since = 0.0
        self.edits.commit(command)
        self._awaiting, self._tentative, self._in_field, self._menu_keys = command, None, False, []
        self._tab_out = None

    def _drop_tentative(self) -> None:
        """Give up on input that the program has not answered, and keep it to tell the user."""
        if self._tentative and self._tentative.kind != "close" and not self._view.has_menu:
            self.left_out.append(self._tentative)
        self._tentative = None

    def _leave(self, view: ProgramView, *, by_tab: bool = False) -> None:
        """Work out where the typed keys went, since the focus may be about to move."""
        is_stale = self.edits.typing and self._last_typed > view.begun
        # A field keeps its text after a Tab, so it can be read later if it is known which one it is.
        knows_focus = view.begun > self._last_move
        clicked = None if knows_focus else self._clicked
        can_wait = by_tab and (clicked is not None or (view.focused is not None and knows_focus))
        if is_stale and can_wait and (clicked or view.field_of(view.focused)):
            self._unread_since = self._last_typed
        elif is_stale and (clicked or view.focused is None or view.field_of(view.focused)):
            self.edits.record_gap(view)
        keys, self._typed, self.edits.typing = self._typed, [], False
        self._cells.release()
        editor = None if is_stale else view.editor
        is_placed = not is_stale or knows_focus
        has_edited = editor is not None and self._cells.take_edit(editor)
        root, focused, (text, is_whole) = view.active, view.focused, _typed_text(keys)
        if field := clicked or view.field_of(focused):
            if text and field.is_typed and not field.has("multiline"):
                self.edits.keep(field)
        elif root and (keys or has_edited) and not self._is_in_unseen_field(view):
            self._lead_in()
            if any("password" in each.states or each.role == "terminal" for each in root.walk()):
                self._commit(RecordedCommand("unknown", root.window, view))
            elif text or not is_whole or has_edited:
                place = place_of(view.focused_cell) if is_placed else None
                entry = RecordedEntry(root.window, text, is_whole, place, editor.text if editor else None)
                self._cells.watch(entry.place, entry)
                self.edits.commit(entry)
                self._awaiting = None
            else:
                self._cells.watch(place_of(view.focused_cell))
                self._commit(
                    RecordedCommand(
                        "press", root.window, view, focused, {"keys": " ".join(map(_chord, keys))}
                    )
                )

    def _is_in_unseen_field(self, view: ProgramView) -> bool:
        """Return whether a field was clicked on in GTK 4, which does not say what has the focus."""
        return self._in_field and view.focused is None and not view.editor

    def _lead_in(self) -> None:
        """Record the click or the Tab that brought the focus to where keys now go outside any field."""
        if self._tentative and self._tentative.kind != "close":
            self._commit(self._tentative)
        elif self._tab_out:
            self._commit(self._tab_out)

    def _click(self, click: ClickEvent, view: ProgramView, at: float) -> None:
        window, element = view.window_at(click.point), view.element_at(click.point)
        field = view.field_of(element)
        self._in_field, self._clicked = bool(field), None
        self._menu_keys, self._tab_out = [], None
        self._drop_tentative()
        self._on_bar = bool(element and element.role in MENU_ITEMS)
        if click.window and view.active and not view.root_of(click.window):  # It opened since the last read.
            self._commit(RecordedCommand("unknown", view.active.window, view))
            return
        if window is None or window.blocker or (element and "disabled" in element.states):
            return
        if field and element and element.role == "radio" and "checked" in element.states:
            self.edits.keep(field)
        elif field:
            self.edits.touch(field)
            self._clicked = field if field.is_typed and click.button == "left" else None
        elif element is None:
            self._click_on_nothing(window, click.point, view)
        elif element.role in MENU_ITEMS:
            self.edits.release()
        elif click.button == "left" and self._is_second_click(element, at):
            assert self._awaiting
            self._awaiting.args["count"] = 2
        else:
            if place := place_of(element):
                self._cells.watch(place_of(view.focused_cell))
                self._cells.watch(place)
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
        if self._in_field or view.editor or not view.active:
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
        chord = _chord(key)
        if (
            view.has_menu
            and not (self._in_field or view.editor)
            and any(item.inside("menuitem", "menu") for item in view.menu_items())
        ):
            self._menu_key(chord, view, root)
        elif self._only_edits(key, field, view):
            self.edits.typing, self._last_typed = True, at
            if not (self._in_field and view.has_menu):
                self._typed.append(key)
        else:
            self._leave(view, by_tab=key.name == "tab")
            self._command_key(key, chord, field, view, root)

    def _only_edits(self, key: KeyEvent, field: Field | None, view: ProgramView) -> bool:
        """Return whether the key is a part of typing, and no command of its own."""
        focused = view.focused
        if self._in_field and view.has_menu and key.name != "tab":
            return True
        if not (field or self._is_in_unseen_field(view)):
            if key.name == " " and not set(key.modifiers) - {"shift"}:
                return bool(self._typed) or not (focused and focused.role in (*_PRESSED_BY_KEYS, *ITEMS))
            if key.name in MOVE_KEYS and not key.character:  # It may end the entry in a cell.
                return False
        # GTK 4 does not say which field has the focus, so the one that was clicked on is taken to.
        # A button that still has it was read before that click took effect.
        is_known = focused and focused.role not in _PRESSED_BY_KEYS
        takes_text = bool(view.editor) or (
            focused.role in _TYPED_INTO if focused and is_known else self._in_field
        )
        return _is_editing(key, field, takes_text=takes_text)

    def _command_key(
        self, key: KeyEvent, chord: str, field: Field | None, view: ProgramView, root: Element
    ) -> None:
        focused = view.focused
        press = RecordedCommand("press", root.window, view, focused, {"keys": chord})
        is_unseen, moves = self._is_in_unseen_field(view), key.name == "tab" or key.name in MOVE_KEYS
        self._in_field = (bool(field) and (moves or chord == "f4")) or (is_unseen and moves)
        if "super" in key.modifiers or (chord == "f4" and self._in_field):
            return
        if key.name == "":
            self.left_out.append(RecordedCommand("unknown", root.window, view))
            return
        if key.name not in MOVE_KEYS:
            self._cells.watch(place_of(view.focused_cell))
        if moves:
            press.kind = "move"
            if self._in_field or (focused and focused.role in _PRESSED_BY_KEYS):
                self._tab_out = press
            else:
                self._lead_in()
                self._commit(press)
            return
        if not field and not (focused and focused.role in _PRESSED_BY_KEYS):
            self._lead_in()
        self._drop_tentative()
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
        if chord in (*MOVE_KEYS, "escape"):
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


def _chord(key: KeyEvent) -> str:
    return "+".join([*key.modifiers, {" ": "space", "+": "plus"}.get(key.name, key.name)])


def _typed_text(keys: list[KeyEvent]) -> tuple[str, bool]:
    """Return the text that these keys type, and whether the character of each is known."""
    text, is_whole = "", True
    for key in (each for each in keys if not set(each.modifiers) - {"shift"}):
        if key.name == "backspace":
            text = text[:-1]
        elif key.text:
            text += key.text
        elif len(key.name) <= 1:
            is_whole = False
    return text if text.strip() else "", is_whole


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
    return len(key.name) <= 1 or key.name in (*MOVE_KEYS, "backspace", "insert")
