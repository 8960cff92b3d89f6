"""All that a system's accessibility API must provide. The rest is written once, above it."""

import sys
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple, Protocol

from deskhand.desktop.element import Element, Window
from deskhand.desktop.screen.shapes import Rect


class Action(Enum):
    CLICK = auto()  # which also toggles
    OPEN = auto()  # what a double click on a row does
    CONTEXT_MENU = auto()
    SHOW_MENU = auto()  # only where the element is known to have one; nothing else is pressed
    HIDE_MENU = auto()  # the one that this element opened, if it is still open
    DISCLOSE = auto()  # expands what is collapsed, and the reverse
    FOCUS = auto()
    ENTER = auto()  # tells a field that it has the focus, without moving the real one
    LEAVE = auto()  # tells it that it has lost it again
    SELECT = auto()
    CHOOSE = auto()  # a combo box's option, by its index
    SET_TEXT = auto()
    INSERT_TEXT = auto()
    SET_NUMBER = auto()
    CARET_TO_END = auto()
    PAGE = auto()  # scrolls up, down, left or right, where there is no scroll bar to move
    SHOW_PATH = auto()  # makes a file chooser show a field for a path
    REVEAL = auto()  # scrolls it into view


class Outcome(Enum):
    DONE = auto()  # the program has run its handler, or the handler has opened a dialog
    SILENT = auto()  # sent, with no answer
    UNAVAILABLE = auto()  # nothing was done


class Step(NamedTuple):
    element: Element
    action: Action  # FOCUS, SET_TEXT or SET_NUMBER
    value: str | float = ""


class Range(NamedTuple):
    now: float
    least: float
    most: float
    step: float


class Grid(NamedTuple):
    columns: list[str]
    rows: list[list[str]]
    total: int


class Canvas(Protocol):
    """A window's pixels. Areas are in its toolkit's units, counted from its corner."""

    def redraw(self, area: Rect) -> bool:
        """Make its program draw the row at this area again. Returns False where that cannot be done."""

    def text_in(self, area: Rect) -> str:
        """Return the line that OCR reads there. It is empty without OCR, or if the area is covered."""


class AccessibilityBackend(Protocol):
    """Any method raises TIMEOUT if the program does not answer."""

    def windows(self, beside: Window | None = None) -> list[Window]:
        """Every program's windows and popups, or only those of the program that has `beside`.

        A program that does not answer at once is one untitled window that is not `responding`.
        """

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        """A fresh tree. A whole window's holds its program's open popups too."""

    def refresh(self, elements: Sequence[Element]) -> None:
        """Bring the name, value and states of one window's elements up to date."""

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """The same for the text and number of fields that are typed into, and nothing else."""

    def describe(self, fields: Sequence[Element]) -> None:
        """Fill in the `placeholder` and `description` of one window's fields, where the system tells them."""

    def locate(self, elements: Sequence[Element]) -> None:
        """Fill in the `box` of one window's elements."""

    def act(self, element: Element, action: Action, value: str | float = "") -> Outcome: ...

    def put(self, steps: Sequence[Step]) -> None:
        """Focus and set fields of one window in one batch. Only reading them back tells which took it."""

    def range(self, element: Element) -> Range | None: ...

    def holds_less(self, field: Element, text: str) -> bool:
        """Whether a password field is known to hold fewer characters than this text has."""

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        """Those that may scroll the element, the nearest first."""

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        """Rows, shown or not. None if the element's children are all that there is to know."""

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        """Where a toolkit keeps old copies of cells, check the selected rows, or every row in view.

        Later reads give the true text. Returns whether any cell was stale.
        """

    def close(self) -> None: ...


def open_backend() -> AccessibilityBackend:
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.controls.backend import WindowsDesktop

        return WindowsDesktop()
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.xa11y.backend import Portable

        return Portable()
    from deskhand.desktop.platforms.linux.atspi.backend import Atspi

    return Atspi()
