"""Defines what a recording holds: values that were entered, and commands with the program's answers."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal

from deskhand.automation.fields import Field
from deskhand.automation.recorder.program_view import CellPlace, ProgramView
from deskhand.automation.response import Tone, tone_of, without_time
from deskhand.desktop.element import Element, Window
from deskhand.i18n import msg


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
        value = msg("a secret") if self.secret else repr(self.field.value[:60])
        return msg("set {field} to {value}", field=self.field.label or msg("the text"), value=value)


@dataclass
class RecordedEntry:
    """Records a value that went into something other than a field: a cell, or a part with no tree."""

    window: Window
    typed: str  # Going by the keys. It is empty for a value that was pasted or chosen.
    is_whole: bool = True  # Every key's character is known.
    place: CellPlace | None = None  # The cell that had the focus.
    in_editor: str | None = None  # What that cell's editor held at the end, if it could be read.
    shown: str | None = None  # What that cell showed afterwards, if it changed.
    is_typed_in_place: bool = False  # A replay types it wherever the focus is, and does not set a cell.

    @property
    def value(self) -> str:
        """Return what was entered."""
        return next(text for text in (self.shown, self.in_editor, self.typed) if text is not None)

    @property
    def was_seen(self) -> bool:
        """Return whether the value was read from the program, and not only from the keys."""
        return self.shown is not None or self.in_editor is not None

    def __str__(self) -> str:
        if self.place and self.place.title:
            return msg("enter {value!r} under {title}", value=self.value[:60], title=self.place.title)
        return msg("enter {value!r}", value=self.value[:60])


@dataclass
class RecordedCommand:
    """Records a click, a menu choice or a key press, and what the program showed in answer.

    The kind `unknown` is input that could not be read. Like `close`, it counts only if the program answers
    it. A `move` is a Tab or an arrow key outside a field.
    """

    kind: Literal["click", "menu", "press", "move", "close", "unknown"]
    window: Window
    before: ProgramView
    element: Element | None = None  # What was clicked, or had the focus.
    args: dict[str, Any] = dataclasses.field(default_factory=dict)
    opened: Window | None = None
    closed: bool = False
    changed: bool = False
    adds_row: bool = False  # A table of its window has grown.
    removes_row: bool = False
    landed: Element | None = None  # What had the focus afterwards.
    said: dict[str, tuple[Window, str]] = dataclasses.field(default_factory=dict)  # By element, the latest.

    def observe(self, view: ProgramView) -> None:
        """Note what has changed in the program since the command was given."""
        self.opened = next(
            (root.window for key, root in view.roots.items() if key not in self.before.roots), None
        )
        self.closed |= self.window.id not in view.roots
        self.landed = view.focused_cell or view.focused
        tables = (key for key in self.before.rows.keys() & view.rows.keys() if key[0] == self.window.id)
        growths = [len(view.rows[key]) - len(self.before.rows[key]) for key in tables]
        self.adds_row, self.removes_row = max(growths, default=0) > 0, min(growths, default=0) < 0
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
            return msg("something in {window}", window=self.window)
        if self.kind == "close":
            return msg("close {window}", window=self.window)
        return f"{self.kind} {self.args.get('path') or self.args.get('keys') or self.element}"


RecordedAction = RecordedEdit | RecordedEntry | RecordedCommand


def _watched_state(view: ProgramView, window: Window) -> object:
    """Return what a replay can watch in a window: the title, the texts and the fields' values."""
    root = view.roots.get(window.id)
    texts = {key: without_time(text) for key, text in view.texts.items() if key[0] == window.id and text}
    values = {key: each.value for key, each in view.fields.items() if key[0] == window.id and each.value}
    return root and root.window.title, texts, values
