"""Defines what the backends must provide: a system's accessibility API, its screen, and sight.

Refs, selectors, waiting and verifying are written once, above these protocols.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from deskhand.desktop.element import Element, Window
from deskhand.desktop.geometry import Display, Point, Rect, ScreenWindow, WindowState
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

MouseButton = Literal["left", "middle", "right"]

TREE_WORKS = msg(
    "reading windows and acting through their tree (ui_snapshot, ui_click, ui_set_value) do work"
)

ARE_CELLS_SPARED = ContextVar("are_cells_spared", default=False)


@contextmanager
def cells_spared(is_on: bool) -> Iterator[None]:
    """Have reads of a window take only the first row of a table whose cells are costly.

    It is for a job that asks for rows by number. Java's bridge gets slower with every cell that is read.
    """
    token = ARE_CELLS_SPARED.set(is_on)
    try:
        yield
    finally:
        ARE_CELLS_SPARED.reset(token)


def not_responding(program: str) -> DeskhandError:
    """Build the error that a backend raises for a program that does not answer in time."""
    hint = msg("it is busy or frozen; try again when it responds")
    return DeskhandError(Code.TIMEOUT, msg("{program} does not answer", program=program), hint)


class Action(Enum):
    """Names what a backend can be asked to do to an element."""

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
    REVEAL = auto()  # scrolls it into view, or to the view's "top", "bottom", "left" or "right"


class ActionOutcome(Enum):
    """Says whether an action reached the program."""

    DONE = auto()  # the program has run its handler, or the handler has opened a dialog
    SILENT = auto()  # sent, with no answer
    UNAVAILABLE = auto()  # nothing was done


class FieldEdit(NamedTuple):
    """Holds one action in a batch that fills in fields."""

    element: Element
    action: Action  # FOCUS, SET_TEXT or SET_NUMBER
    value: str | float = ""


class ValueRange(NamedTuple):
    """Holds the value and the limits of a slider, a spin button or a scroll bar."""

    now: float
    least: float
    most: float
    step: float


class Grid(NamedTuple):
    """Holds some rows of a table as text, and the number of rows in the whole table."""

    columns: list[str]
    rows: list[list[str]]
    total: int
    is_sheet: bool = False  # If so, its columns are letters, and `total` only says whether more rows follow.


class ColumnInView(NamedTuple):
    """Holds the box of one cell of a column, and what each of its cells is made of."""

    box: Rect
    texts: int
    has_icons: bool


class CellsInView(NamedTuple):
    """Locates the rows and the columns of a table that show whole, in the units of `Canvas`."""

    frame: Rect  # where rows can show
    rows: dict[int, Rect]  # the box of one cell of each
    columns: dict[int, ColumnInView]
    next_column: tuple[int, int] | None  # the number and the left edge of the first that lies further right


class Canvas(Protocol):
    """Gives a backend a window's pixels. Areas are in its toolkit's units, counted from its corner."""

    def redraw(self, area: Rect) -> bool:
        """Make its program draw the row at this area again. Returns False where that cannot be done."""

    def text_in(self, area: Rect) -> str:
        """Return the line that OCR reads there. It is empty without OCR, or if the area is covered."""


class ElementBackend(Protocol):
    """Updates and acts on the elements that it has found. An accessibility API is one, and so is sight."""

    def refresh(self, elements: Sequence[Element]) -> None:
        """Bring the name, value and states of one window's elements up to date."""

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """Bring only the text and the number of these fields up to date."""

    def describe(self, fields: Sequence[Element]) -> None:
        """Fill in the `placeholder` and `description` of one window's fields, where the system tells them."""

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        """Send one action to an element, and return whether it reached the program."""

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        """Yield the scroll bars that may scroll the element, the nearest first."""

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        """Check the selected rows, or every row in view, where a toolkit keeps old copies of cells.

        Later reads give the true text. Returns whether any cell was stale.
        """


class AccessibilityBackend(ElementBackend, Protocol):
    """Lists windows, reads their elements and acts on them.

    Any method raises TIMEOUT if the program does not answer.
    """

    def windows(self, beside: Window | None = None) -> list[Window]:
        """List every program's windows and popups, or only those of the program that has `beside`.

        A program that does not answer at once is one untitled window that is not `responding`.
        """

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        """Read a fresh tree. The tree of a whole window holds its program's open popups too."""

    def locate(self, elements: Sequence[Element]) -> None:
        """Fill in the `box` of one window's elements."""

    def put(self, steps: Sequence[FieldEdit]) -> None:
        """Focus and set fields of one window in one batch. Only reading them back tells which took it."""

    def range(self, element: Element) -> ValueRange | None:
        """Return the element's number and its limits, or None if it has no number."""

    def holds_less(self, field: Element, text: str) -> bool:
        """Return whether a password field is known to hold fewer characters than this text has."""

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        """Read a table's rows, shown or not. Returns None if its children are all that there is to know."""

    def read_row(self, table: Element, number: int) -> list[Element] | None:
        """Read the cells of one row, counted from 0. Returns None where `grid` does."""

    def cells_in_view(self, table: Element) -> CellsInView | None:
        """Locate the cells that show. Returns None unless the table may keep old copies of their texts."""

    def copied_rows(self, table: Element) -> list[int]:
        """List the rows whose texts the toolkit may have copied earlier, and would not renew for a reader."""

    def recheck_rows(self, table: Element, canvas: Canvas, rows: Sequence[int], frame_seconds: float) -> bool:
        """Check these rows in view as `recheck_cells` does. `frame_seconds` is how long drawing now takes."""

    def read_around(self, table: Element) -> Element:
        """Read the page or the window around a table, with what is out of view. The rows may be left out."""

    def stated_size(self, table: Element) -> tuple[int, int]:
        """Return the rows, with titles, and the columns that a page says its grid has. Unstated is 0."""

    def close(self) -> None:
        """Release the connection to the accessibility API."""


class FocusWatch(Protocol):
    """Follows the focus in one program, also into the editors of cells, which a tree may leave out.

    A backend that needs one has the method `watch_focus(window)`.
    """

    def latest(self) -> Element | None:
        """Read the element that got the focus last, or return None if none has since the watch began."""

    def close(self) -> None:
        """Stop following the focus."""


class Sight(ElementBackend, Protocol):
    """Finds a window's elements in its pixels, where no tree describes them."""

    def read(self, window: Window) -> Element:
        """Read a window's controls. If it cannot be seen, the root is empty and has no box."""

    def screen_boxes(self, elements: Sequence[Element]) -> list[Rect | None]:
        """Return where one window's elements are on the screen."""

    def line_reader(self, window: Window) -> Callable[[Rect], str] | None:
        """Take one picture, and return a reader of the line in an area of it. None if that cannot be done."""

    def is_covered(self, window: Window) -> bool:
        """Return whether a part of the window was covered when it was last looked at."""

    def uncover(self, window: Window) -> None:
        """Bring the window to the front if another one covers it."""

    def require_ocr(self, window: Window) -> None:
        """Raise an error that says how to install OCR, unless it is installed."""

    def why_unseen(self) -> str:
        """Explain why a read may have found nothing, and what to do."""


class WindowManager(Protocol):
    """Lists and arranges windows. Requests return at once, and the caller watches for their effect."""

    def all(self) -> list[ScreenWindow]:
        """List the windows from front to back."""

    def focused(self) -> str | None:
        """Return the id of the window that gets the keys."""

    def focus(self, window: ScreenWindow) -> None:
        """Ask for the window to be raised and focused."""

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None:
        """Ask for the window to be moved and resized."""

    def set_state(self, window: ScreenWindow, state: WindowState) -> None:
        """Ask for the window to be minimized, maximized or restored."""

    def close(self, window: ScreenWindow) -> None:
        """Ask the window to close, as its close button does."""


class InputDevices(Protocol):
    """Works a keyboard and a mouse. One thread at a time uses them, between `begin` and `end`."""

    def begin(self) -> None:
        """Get ready to send input, and start watching for the person's own."""

    def end(self) -> None:
        """Put back what was changed in order to type, such as the keymap."""

    def interruption(self) -> str | None:
        """Describe what the person has done since `begin` to take over, if anything."""

    def keyboard_taken(self) -> bool:
        """Return whether a menu or a screen lock gets the keys, whichever window has the focus."""

    def key(self, key: str, down: bool) -> None:
        """Press or release a key."""

    def typing(self, text: str) -> Iterator[int]:
        """Type the text as it is iterated, yielding before each stroke how many characters that will add.

        Only the last character can be a newline or a tab.
        """

    def where(self) -> Point | None:
        """Return the pointer's place or, where the system does not tell, the last that it was moved to."""

    def move(self, point: Point) -> None:
        """Move the pointer to a point on the screen."""

    def button(self, button: MouseButton, down: bool) -> None:
        """Press or release a mouse button."""

    def wheel(self, right: int, down: int) -> None:
        """Turn the wheel by one notch. Each argument is -1, 0 or 1."""

    def settle(self) -> bool:
        """Wait until the focused program has read what was sent. Returns False if it does not answer."""


class FocusGuard(Protocol):
    """Makes windows active while their fields are edited, and keeps the person's keys out of them."""

    def guard(self, window: ScreenWindow) -> None:
        """Catch the keys that would go to its program until `release`, in windows that open later too."""

    def typed(self) -> bool:
        """Return whether the person typed into a guarded program, or anywhere once the keyboard was taken."""

    def moves(self) -> int:
        """Return a count that grows whenever a guarded window gains or loses the real focus."""

    def has_focus(self, window: ScreenWindow) -> bool:
        """Return whether the window has the real focus."""

    def pretend(self, window: ScreenWindow) -> None:
        """Tell the window that it is active, and leave the real focus where it is."""

    def borrow(self, window: ScreenWindow) -> bool:
        """Give the window the real focus. Returns False if it did not get it."""

    def away(self, window: ScreenWindow) -> AbstractContextManager[None]:
        """Make the active window believe, within the context, that it is not active."""

    def lifted(self) -> AbstractContextManager[None]:
        """Let keys through within the context, so that ours arrive. The person's are still noticed."""

    def send_key(self, window: ScreenWindow, key: str, *, shift: bool) -> None:
        """Send a key to this window alone, as a message, with no use of the keyboard."""

    def move_key(self, window: ScreenWindow, key: str, *, down: bool) -> None:
        """Send only the press or only the release of such a key."""

    def has_key(self, key: str) -> bool:
        """Return whether the layout has this key, with or without Shift. Only such keys can be sent."""

    def has_popup(self) -> bool:
        """Return whether a guarded program has a popup open. A tooltip does not count."""

    def release(self) -> bool:
        """Undo all of this. Returns whether the focus had to be given back, and was."""


class ClipboardContent(NamedTuple):
    """Holds the clipboard's text, and what is known of where it came from."""

    text: str | None  # None if it holds no text, or a concealed one
    concealed: bool = False  # marked as a password by the program that copied it
    pid: int | None = None  # of that program


class Clipboard(Protocol):
    """Reads and writes the text on a clipboard."""

    def read(self) -> ClipboardContent:
        """Return what the clipboard holds."""

    def write(self, text: str | None, secret: bool = False) -> None:
        """Set the text, which outlasts this process. None clears it, and a secret is marked as a password."""


class ScreenBackend(Protocol):
    """Gives access to a windowing system: its windows, input devices, clipboard and pixels."""

    @property
    def abilities(self) -> dict[str, str]:
        """Describe what works here, and how, for a person to read."""

    @property
    def windows(self) -> WindowManager | None:
        """Return the window manager, or None where the system keeps its windows to itself."""

    @property
    def devices(self) -> InputDevices:
        """Return the keyboard and the mouse."""

    @property
    def clipboard(self) -> Clipboard:
        """Return the system's clipboard."""

    def displays(self) -> list[Display]:
        """List the displays that are in use."""

    def capture(self, area: Rect) -> "Image":
        """Take a screenshot of the area, at any resolution."""

    def alive(self) -> bool:
        """Return whether the connection still works."""

    def close(self) -> None:
        """Release the connection to the windowing system."""
