"""One thing that a person meant to do, and what the program showed in answer."""

from dataclasses import dataclass, field
from typing import Any, Literal

from deskhand.automation import wording
from deskhand.automation.fields import Field
from deskhand.automation.recorder.views import View
from deskhand.desktop.element import Element, Window


@dataclass
class Edit:
    """A field was given a value, by however many keys and clicks."""

    field: Field  # as last seen
    was: str
    secret: bool

    @property
    def window(self) -> Window:
        return self.field.elements[0].window

    def __str__(self) -> str:
        value = "a secret" if self.secret else repr(self.field.value[:60])
        return f"set {self.field.label or 'the text'} to {value}"


@dataclass
class Command:
    """`unknown` is input that could not be read. Like `close`, it counts only if the program answers it."""

    kind: Literal["click", "menu", "press", "close", "unknown"]
    window: Window
    before: View
    element: Element | None = None  # what was clicked, or had the focus
    args: dict[str, Any] = field(default_factory=dict)
    opened: Window | None = None
    closed: bool = False
    changed: bool = False
    said: dict[str, tuple[Window, str]] = field(default_factory=dict)  # by element, the latest

    def see(self, view: View) -> None:
        before = self.before
        self.opened = next((root.window for key, root in view.roots.items() if key not in before.roots), None)
        self.closed |= self.window.id not in view.roots
        for key, text in view.texts.items():
            is_news = wording.timeless(text) != wording.timeless(before.texts.get(key, ""))
            if key[0] in before.roots and is_news and wording.tone(text) == wording.Tone.SUCCESS:
                self.said[key[1]] = (view.roots[key[0]].window, text)
        self.changed = (
            self.closed or bool(self.opened) or _facts(view, self.window) != _facts(before, self.window)
        )

    def __str__(self) -> str:
        what = (
            self.window
            if self.kind == "close"
            else self.args.get("path") or self.args.get("keys") or self.element
        )
        return f"something in {self.window}" if self.kind == "unknown" else f"{self.kind} {what}"


Deed = Edit | Command


def _facts(view: View, window: Window) -> object:
    """What a replay can watch: the title, the texts, and the fields' values."""
    root = view.roots.get(window.id)
    texts = {key: wording.timeless(text) for key, text in view.texts.items() if key[0] == window.id and text}
    values = {key: each.value for key, each in view.fields.items() if key[0] == window.id and each.value}
    return root and root.window.title, texts, values
