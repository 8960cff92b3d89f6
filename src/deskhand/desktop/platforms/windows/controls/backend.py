"""Reads each window by message, or through UI Automation where that tells more."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from deskhand.desktop.element import CONTROLS, Element, Window
from deskhand.desktop.platforms.windows import handles, messages, windows
from deskhand.desktop.platforms.windows.controls import acting, classes, reader, remote
from deskhand.desktop.platforms.windows.controls.nodes import Node
from deskhand.desktop.platforms.windows.controls.pickers import Picker
from deskhand.desktop.platforms.xa11y.backend import Portable, window_of
from deskhand.desktop.protocols import Action, ActionOutcome, Canvas, FieldEdit, Grid, ValueRange
from deskhand.errors import DeskhandError

_PROMPT_SECONDS = 0.5  # how long a listing waits for a program before it lists the others


class WindowsDesktop:
    def __init__(self) -> None:
        self._automation = Portable()

    def windows(self, beside: Window | None = None) -> list[Window]:
        hwnds = [
            hwnd for hwnd in handles.top_windows() if not beside or handles.owner(hwnd).pid == beside.pid
        ]
        told: list[Window] = []
        answering: dict[int, bool] = {}
        for native in windows.described(hwnds):
            hwnd = windows.hwnd_of(native)
            if beside:
                messages.send(hwnd, messages.WM_NULL)
            elif (thread := handles.owner(hwnd).thread) not in answering:
                answering[thread] = messages.answers(hwnd, _PROMPT_SECONDS)
            told.append(window_of(native, "win32", responding=bool(beside) or answering[thread]))
        return told

    @remote.visit()
    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        if under and not _is_classic(under):
            return self._automation.read(window, under, hidden=hidden)
        handles.check_reachable(hwnd := int(window.handle, 16))
        messages.send(hwnd, messages.WM_NULL)
        classic = reader.read(window, under, hidden=hidden)
        if under or "gone" in classic.states or (_controls(classic) and not classes.is_modern(hwnd)):
            return classic
        with suppress(DeskhandError):
            modern = self._automation.read(window, None, hidden=hidden)
            if _controls(modern) >= max(1, _controls(classic)):
                return modern
        return classic

    @remote.visit()
    def refresh(self, elements: Sequence[Element]) -> None:
        reader.refresh(list(filter(_is_classic, elements)))
        if modern := [element for element in elements if not _is_classic(element)]:
            self._automation.refresh(modern)

    def refresh_values(self, fields: Sequence[Element]) -> None:
        self.refresh(fields)

    def describe(self, fields: Sequence[Element]) -> None:
        """Say which form a date picker takes, as one that is empty does not show it."""
        for field in fields:
            if isinstance(field.native, Picker) and field.native.holds_a_date():
                field.placeholder = "YYYY-MM-DD"

    @remote.visit()
    def locate(self, elements: Sequence[Element]) -> None:
        (reader if _is_classic(elements[0]) else self._automation).locate(elements)

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        if _is_classic(element):
            return acting.act(element.native, action, value)
        return self._automation.act(element, action, value)

    def put(self, steps: Sequence[FieldEdit]) -> None:
        for element, action, value in steps:
            if _is_classic(element) and acting.is_blocked(element.native):
                return  # the program has something to say about the last value
            self.act(element, action, value)

    def range(self, element: Element) -> ValueRange | None:
        return element.native.range() if _is_classic(element) else self._automation.range(element)

    def holds_less(self, field: Element, text: str) -> bool:
        return False

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        return iter(()) if _is_classic(element) else self._automation.scroll_bars(element)

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        return False

    @remote.visit()
    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        return table.native.grid(start, limit) if _is_classic(table) else None

    def close(self) -> None:
        self._automation.close()


def _is_classic(element: Element) -> bool:
    return isinstance(element.native, Node)


def _controls(root: Element) -> int:
    return sum(each.role in CONTROLS and each.showing and not each.inside("menubar") for each in root.walk())
