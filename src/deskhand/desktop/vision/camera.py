"""Pictures of one window, with nothing of any other in them."""

import time
from collections.abc import Callable

from PIL.Image import Image

from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.screen import Screen
from deskhand.desktop.vision.patches import Patch, corners
from deskhand.desktop.wait import until

_STILL_SECONDS = 0.15  # for which a window that has come into view must hold still
_REPAINT_SECONDS = 1.0


class Camera:
    def __init__(self, screen: Screen, find: Callable[[], ScreenWindow | None]) -> None:
        self._screen = screen
        self._find = find
        self._native: ScreenWindow | None = None
        self._last: Image | None = None  # if all of the window showed in it
        self._in_front: set[str] | None = None  # None while it has not been in view
        self.covers: list[Rect] = []  # the parts of the last picture that are blacked out

    def picture(self) -> Image | None:
        """None if the window is out of sight."""
        native, in_front = self._situation()
        if native is None or native.minimized:
            self._in_front = None
            return None
        picture = self._capture(native)
        if self._in_front is None or self._in_front - {each.id for each in in_front}:
            picture = self._repainted(native, picture)
        if picture == self._last and not in_front:
            self._in_front, self.covers = set(), []
            return self._last
        in_front += self._situation()[1]  # one may have opened meanwhile
        whole, self.covers = Rect(0, 0, *picture.size), []
        for other in in_front:
            if not (cover := other.frame.mapped(native.bounds, whole).overlap(whole)):
                continue
            # What lies under its own dialog or menu has not gone, and is no news when it returns.
            if _belongs_to(other, native) and self._last and self._last.size == picture.size:
                picture.paste(self._last.crop(corners(cover)), cover[:2])
            else:
                picture.paste("black", corners(cover))
                self.covers.append(cover)
        self.covers += [part.mapped(native.bounds, whole) for part in _outside(native, self._screen.area())]
        self._in_front = {each.id for each in in_front}
        self._last = None if self.covers else picture
        return picture

    def uncover(self) -> None:
        native, in_front = self._situation()
        over = [each for each in in_front if each.kind != "popup"]
        if native and (native.minimized or any(each.owner != native.id for each in over)):
            self._screen.focus(native)

    def _capture(self, native: ScreenWindow) -> Image:
        return self._screen.capture(native.bounds).convert("RGB")

    def _situation(self) -> tuple[ScreenWindow | None, list[ScreenWindow]]:
        """The window as it is now, and those that lie over it."""
        self._native = self._native or self._find()
        stack = self._screen.windows()
        for at, native in enumerate(stack):
            if self._native and native.id == self._native.id:
                return native, [w for w in stack[:at] if not w.minimized and w.frame.overlap(native.bounds)]
        return None, []

    def _repainted(self, native: ScreenWindow, picture: Image) -> Image:
        """A window draws itself some time after it comes into view, and shows other pixels until then."""
        since = time.monotonic()

        def holds_still() -> bool:
            nonlocal picture, since
            last, picture = Patch(picture), self._capture(native)
            if last.is_blank or not last.is_but_for_caret(Patch(picture)):
                since = time.monotonic()
            return time.monotonic() - since > _STILL_SECONDS

        until(holds_still, _REPAINT_SECONDS)
        return picture


def _belongs_to(other: ScreenWindow, native: ScreenWindow) -> bool:
    return other.pid == native.pid and other.kind != "window"


def _outside(native: ScreenWindow, screen: Rect) -> list[Rect]:
    """The parts of the window that lie past the screen's edges."""
    x, y, width, height = native.bounds
    right, bottom = screen.x + screen.width, screen.y + screen.height
    sides = [
        Rect(x, y, screen.x - x, height),
        Rect(x, y, width, screen.y - y),
        Rect(right, y, width, height),
        Rect(x, bottom, width, height),
    ]
    return [part for side in sides if (part := side.overlap(native.bounds))]
