"""Takes the windows from the screen, which no stuck program can hold up, and their trees from xa11y."""

import hashlib
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from deskhand.desktop.element import FIELDS, ITEMS, Element, Window
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.locator import stale_ref
from deskhand.desktop.platforms.xa11y.process import Worker
from deskhand.desktop.protocols import Action, ActionOutcome, Canvas, FieldEdit, Grid, ValueRange
from deskhand.desktop.screen import Screen
from deskhand.errors import Code, DeskhandError

_ROLES = {"window": "window", "dialog": "dialog", "popup": "menu"}


@dataclass(slots=True)
class Place:
    path: list[str]
    name: str = ""  # its own, which a label may stand in for
    range: ValueRange | None = None


class Portable:
    def __init__(self) -> None:
        self._screen = Screen()
        self._worker = Worker()

    def windows(self, beside: Window | None = None) -> list[Window]:
        natives = [each for each in self._screen.windows() if not beside or each.pid == beside.pid]
        return [window_of(native, "portable") for native in natives if native.pid]

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        def build(path: list[str], facts: dict[str, Any]) -> Element:
            handle = hashlib.blake2s(json.dumps(path).encode(), digest_size=8).hexdigest()
            element = _updated(Element(window, handle, facts["role"], native=Place(path)), facts)
            # A text box's viewport claims the focus with it, and would still do so after it was left.
            for key, below in facts["children"].items() if facts["role"] != "textbox" else ():
                if hidden or "hidden" not in below["states"]:
                    element.adopt(build([*path, key], below))
            return element

        path = under.native.path if under else []
        native = self._native(window)
        if native and (facts := self._worker.ask("read", native, path=path, hidden=hidden)):
            root = build(path, facts)
        else:
            states = frozenset({"gone"} if under or not native else ())
            root = Element(window, window.id, window.role, window.title, states=states, native=Place(path))
        root.role, root.parent = (under.role, under.parent) if under else (window.role, None)
        if under and under.labelled:
            root.take_label(under.name)
        return root

    def refresh(self, elements: Sequence[Element]) -> None:
        native, paths = self._native(elements[0].window), [element.native.path for element in elements]
        found = self._worker.ask("refresh", native, paths=paths) if native else [None] * len(elements)
        for element, facts in zip(elements, found, strict=True):
            if facts:
                _updated(element, facts)
            else:
                element.states = frozenset({"gone"})

    def refresh_values(self, fields: Sequence[Element]) -> None:
        self.refresh(fields)

    def describe(self, fields: Sequence[Element]) -> None:
        """Leave the fields as they are, since this backend reads no placeholders."""

    def locate(self, elements: Sequence[Element]) -> None:
        self.refresh(elements)

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        if action is Action.CHOOSE:
            options = [
                part for part in self.read(element.window, element, hidden=True).walk() if part.role in ITEMS
            ]
            return (
                self.act(options[int(value)], Action.SELECT)
                if options[int(value) :]
                else ActionOutcome.UNAVAILABLE
            )
        if not (ways := _ways(element, action, value)):
            return ActionOutcome.UNAVAILABLE
        if not (native := self._native(element.window)):
            raise stale_ref(f"{element} is gone")
        try:
            done = self._worker.ask(
                "act", native, path=element.native.path, name=element.native.name, ways=ways
            )
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:
                raise
            return ActionOutcome.SILENT
        return ActionOutcome.DONE if done else ActionOutcome.UNAVAILABLE

    def put(self, steps: Sequence[FieldEdit]) -> None:
        for element, action, value in steps:
            self.act(element, action, value)

    def range(self, element: Element) -> ValueRange | None:
        self.refresh([element])
        place: Place = element.native
        return place.range

    def holds_less(self, field: Element, text: str) -> bool:
        return False

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        for holder in (element, *element.ancestors()):
            yield from (child for child in holder.children if child.role == "scrollbar")

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        return False

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        return None

    def close(self) -> None:
        self._worker.close()
        self._screen.close()

    def _native(self, window: Window) -> ScreenWindow | None:
        """As it is now, since its title and its place are how the worker knows it."""
        return next((each for each in self._screen.windows() if each.id == window.handle), None)


def window_of(native: ScreenWindow, toolkit: str, *, responding: bool = True) -> Window:
    states = frozenset(
        state for state, holds in (("active", native.focused), ("modal", native.modal)) if holds
    )
    named = (f"w{native.pid}-{native.id.removeprefix('0x')}", native.title, native.app, native.pid)
    return Window(*named, _ROLES[native.kind], states, toolkit, native.id, responding=responding)


def _updated(element: Element, facts: dict[str, Any]) -> Element:
    now, least, most = facts["range"]
    element.native.name = facts["name"]
    element.native.range = None if None in (now, least, most) else ValueRange(now, least, most, 0)
    if not element.labelled:
        element.name = facts["name"].rstrip(":： ") if element.role in FIELDS else facts["name"]
    element.value, element.number, element.states = facts["value"], now, frozenset(facts["states"])
    element.box = Rect(*facts["box"]) if facts["box"] else None
    return element


def _ways(element: Element, action: Action, value: str | float) -> list[list[Any]]:
    ways: dict[Action, list[list[Any]]] = {
        Action.CLICK: [["press"], ["toggle"]],
        Action.CONTEXT_MENU: [["show_menu"]],
        Action.DISCLOSE: [["collapse" if "expanded" in element.states else "expand"], ["press"]],
        Action.FOCUS: [["focus"]],
        Action.SELECT: [["select"], ["press"]],
        Action.SET_TEXT: [["set_value", value]],
        Action.INSERT_TEXT: [["type_text", value]],
        Action.SET_NUMBER: [["set_numeric_value", value]],
        # On macOS xa11y does nothing for this, and calls that a success.
        Action.REVEAL: [] if sys.platform == "darwin" else [["scroll_into_view"]],
    }
    return ways.get(action, [])
