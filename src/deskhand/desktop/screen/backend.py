"""What a windowing system has to provide. Rules, waiting and checking are written once, above it."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from deskhand.desktop.screen.shapes import Display, Point, Rect, ScreenWindow, WindowState
from deskhand.errors import Code, DeskhandError

if TYPE_CHECKING:
    from PIL.Image import Image

Button = Literal["left", "middle", "right"]

TREE_WORKS = "reading windows and acting through their tree (ui_snapshot, ui_click, ui_set_value) do work"


class Windows(Protocol):
    """Requests return at once; the caller watches for their effect."""

    def all(self) -> list[ScreenWindow]:
        """Front first."""

    def focused(self) -> str | None:
        """The id of the window that gets the keys."""

    def focus(self, window: ScreenWindow) -> None: ...

    def set_frame(self, window: ScreenWindow, frame: Rect) -> None: ...

    def set_state(self, window: ScreenWindow, state: WindowState) -> None: ...

    def close(self, window: ScreenWindow) -> None: ...


class Devices(Protocol):
    """A keyboard and a mouse. One thread at a time uses them, between `begin` and `end`."""

    def begin(self) -> None: ...

    def end(self) -> None:
        """Put back what was changed in order to type, such as the keymap."""

    def interruption(self) -> str | None:
        """What the person has done since `begin` to take over, if anything."""

    def keyboard_taken(self) -> bool:
        """Whether a menu or a screen lock gets the keys, whichever window has the focus."""

    def key(self, key: str, down: bool) -> None: ...

    def typing(self, text: str) -> Iterator[int]:
        """Types as it is iterated. Before each stroke it yields how many characters that will add.

        Only the last character can be a newline or a tab.
        """

    def where(self) -> Point | None:
        """The pointer's place; where the system does not tell, the last one that it was moved to."""

    def move(self, point: Point) -> None: ...

    def button(self, button: Button, down: bool) -> None: ...

    def wheel(self, right: int, down: int) -> None:
        """One notch: each is -1, 0 or 1."""

    def settle(self) -> bool:
        """Wait until the focused program has read what was sent. False if it does not answer."""


class FocusGuard(Protocol):
    """Makes windows active while their fields are edited, and keeps the person's keys out of them."""

    def guard(self, window: ScreenWindow) -> None:
        """Until `release`, catch the keys that would go to its program, in windows that open later too."""

    def typed(self) -> bool:
        """Whether the person has typed into a guarded program, or anywhere once the keyboard was taken."""

    def moves(self) -> int:
        """A count that grows whenever a guarded window gains or loses the real focus."""

    def has_focus(self, window: ScreenWindow) -> bool: ...

    def pretend(self, window: ScreenWindow) -> None:
        """Tell the window that it is active, and leave the real focus where it is."""

    def borrow(self, window: ScreenWindow) -> bool:
        """Give the window the real focus. Returns False if it did not get it."""

    def away(self, window: ScreenWindow) -> AbstractContextManager[None]:
        """Meanwhile the active window believes that it is not."""

    def lifted(self) -> AbstractContextManager[None]:
        """Meanwhile keys are not caught, so that ours arrive. The person's are still noticed."""

    def send_key(self, window: ScreenWindow, key: str, *, shift: bool) -> None:
        """Send a key to this window alone, as a message, with no use of the keyboard."""

    def move_key(self, window: ScreenWindow, key: str, *, down: bool) -> None:
        """Send only the press or only the release of such a key."""

    def has_key(self, key: str) -> bool:
        """Whether the keyboard layout has this key, with or without Shift. Only those can be sent."""

    def has_popup(self) -> bool:
        """Whether a guarded program has opened a popup that is still open. A tooltip does not count."""

    def release(self) -> bool:
        """Undo all of this. Returns whether the focus had to be given back, and was."""


class Copied(NamedTuple):
    text: str | None  # None if it holds no text, or a concealed one
    concealed: bool = False  # marked as a password by the program that copied it
    pid: int | None = None  # of that program


class Clipboard(Protocol):
    def read(self) -> Copied: ...

    def write(self, text: str | None, secret: bool = False) -> None:
        """None clears it. The text stays after this process ends. A secret is marked as a password."""


class ScreenBackend(Protocol):
    @property
    def abilities(self) -> dict[str, str]:
        """What works here, and how, for a person to read."""

    @property
    def windows(self) -> Windows | None:
        """None where the system keeps its windows to itself."""

    @property
    def devices(self) -> Devices: ...

    @property
    def clipboard(self) -> Clipboard: ...

    def displays(self) -> list[Display]: ...

    def capture(self, area: Rect) -> "Image":
        """The area as it shows now, at any resolution."""

    def alive(self) -> bool: ...

    def close(self) -> None: ...


def connect() -> ScreenBackend:
    """The backend for this process's desktop."""
    if sys.platform == "win32":
        from deskhand.desktop.platforms.windows.backend import Win32

        return Win32()
    if sys.platform == "darwin":
        from deskhand.desktop.platforms.macos.backend import MacOS

        return MacOS()
    # Wayland first: its X server, if it has one, knows only some of the windows.
    if os.getenv("WAYLAND_DISPLAY"):
        from deskhand.desktop.platforms.linux.wayland.backend import connect_wayland

        return connect_wayland(dict(os.environ))
    if display := os.getenv("DISPLAY"):
        from deskhand.desktop.platforms.linux.x11 import libxcb

        libxcb.load()
        from deskhand.desktop.platforms.linux.x11.backend import X11

        return X11(display)
    message = "there is no desktop here: neither DISPLAY nor WAYLAND_DISPLAY is set"
    raise DeskhandError(Code.UNSUPPORTED, message, "run deskhand inside a graphical session")
