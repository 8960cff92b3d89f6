"""Finds a window's elements in its pixels, in place of a tree. Their boxes are in its picture's pixels."""

import re
import threading
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from PIL.Image import Image

from deskhand.desktop import layout
from deskhand.desktop.element import SEEN_HANDLE, Element, FoundBy, Window, plain
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.protocols import Action, ActionOutcome, Canvas
from deskhand.desktop.screen import Screen
from deskhand.desktop.selectors import Selector
from deskhand.desktop.vision.patches import KnownPlace, Patch, corners
from deskhand.desktop.wait import until
from deskhand.desktop.windows import WindowFinder
from deskhand.documents.ocr import has_ocr
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.installation import missing_extra

if TYPE_CHECKING:
    from deskhand.desktop.vision.ocr import DrawnControl

_STILL_SECONDS = 0.15  # for which a window that has come into view must hold still
_REPAINT_SECONDS = 1.0

_WINDOWS_REMEMBERED = 8
_PICTURES_REMEMBERED = 3  # a button looks one way at rest, another under the pointer, and a third pressed
_SEEN = frozenset({"seen"})


class Camera:
    """Takes pictures of one window, with nothing of any other in them."""

    def __init__(self, screen: Screen, find: Callable[[], ScreenWindow | None]) -> None:
        self._screen = screen
        self._find = find
        self._native: ScreenWindow | None = None
        self._last: Image | None = None  # if all of the window showed in it
        self._in_front: set[str] | None = None  # None while it has not been in view
        self.covers: list[Rect] = []  # the parts of the last picture that are blacked out

    def picture(self) -> Image | None:
        """Take a picture with other windows blacked out. Returns None if the window is out of sight."""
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
            is_its_own = other.pid == native.pid and other.kind != "window"
            if is_its_own and self._last and self._last.size == picture.size:
                picture.paste(self._last.crop(corners(cover)), cover[:2])
            else:
                picture.paste("black", corners(cover))
                self.covers.append(cover)
        self.covers += [part.mapped(native.bounds, whole) for part in _outside(native, self._screen.area())]
        self._in_front = {each.id for each in in_front}
        self._last = None if self.covers else picture
        return picture

    def uncover(self) -> None:
        """Bring the window to the front if it is minimized, or covered by more than its own dialogs."""
        native, in_front = self._situation()
        over = [each for each in in_front if each.kind != "popup"]
        if native and (native.minimized or any(each.owner != native.id for each in over)):
            self._screen.focus(native)

    def _capture(self, native: ScreenWindow) -> Image:
        return self._screen.capture(native.bounds).convert("RGB")

    def _situation(self) -> tuple[ScreenWindow | None, list[ScreenWindow]]:
        """Return the window as it is at this moment, and those that lie over it."""
        self._native = self._native or self._find()
        stack = self._screen.windows()
        for at, native in enumerate(stack):
            if self._native and native.id == self._native.id:
                return native, [w for w in stack[:at] if not w.minimized and w.frame.overlap(native.bounds)]
        return None, []

    def _repainted(self, native: ScreenWindow, picture: Image) -> Image:
        """Wait for a window that has just come into view to draw itself, and return its picture."""
        since = time.monotonic()

        def holds_still() -> bool:
            nonlocal picture, since
            last, picture = Patch(picture), self._capture(native)
            if last.is_blank or not last.is_but_for_caret(Patch(picture)):
                since = time.monotonic()
            return time.monotonic() - since > _STILL_SECONDS

        until(holds_still, _REPAINT_SECONDS)
        return picture


def _outside(native: ScreenWindow, screen: Rect) -> list[Rect]:
    """List the parts of the window that lie past the screen's edges."""
    x, y, width, height = native.bounds
    right, bottom = screen.x + screen.width, screen.y + screen.height
    sides = [
        Rect(x, y, screen.x - x, height),
        Rect(x, y, width, screen.y - y),
        Rect(right, y, width, height),
        Rect(x, bottom, width, height),
    ]
    return [part for side in sides if (part := side.overlap(native.bounds))]


@dataclass
class SightCache:
    """Holds what was last seen of a window."""

    camera: Camera
    read: "deque[tuple[Image, list[DrawnControl]]]" = field(
        default_factory=partial(deque, maxlen=_PICTURES_REMEMBERED)
    )
    typed: dict[Rect, tuple[Patch, str]] = field(default_factory=dict)  # exact, where OCR is not
    found: set[str] = field(default_factory=set)  # the selectors that only sight has found
    spots: dict[str, KnownPlace] = field(default_factory=dict)  # that a model found


class SightBackend:
    """Implements `Sight` with OCR, for windows and controls that no tree describes."""

    def __init__(self, windows: WindowFinder) -> None:
        self._windows = windows
        self._caches: OrderedDict[tuple[str, int | None], SightCache] = OrderedDict()
        self._lock = threading.RLock()

    def cache_of(self, window: Window) -> SightCache:
        """Return what is remembered of a window. Only the latest few windows are kept."""
        key = window.id, window.pid  # the next program may get the same id
        with self._lock:
            known = self._caches.pop(key, None)
            self._caches[key] = known or SightCache(
                Camera(self._windows.screen, partial(self._windows.find_on_screen, window))
            )
            if len(self._caches) > _WINDOWS_REMEMBERED:
                self._caches.popitem(last=False)
            return self._caches[key]

    def picture(self, window: Window) -> Image | None:
        """Take a picture of the window alone. Returns None if it is out of sight."""
        with self._lock:
            return self.cache_of(window).camera.picture()

    def is_covered(self, window: Window) -> bool:
        """Return whether a part of the window was covered when it was last looked at."""
        return bool(self.cache_of(window).camera.covers)

    def uncover(self, window: Window) -> None:
        """Bring the window to the front if another one covers it."""
        self.cache_of(window).camera.uncover()

    def read(self, window: Window) -> Element:
        """Read a window's controls by OCR. Without OCR, or out of sight, the root is empty and has no box."""
        root = _root(window, "ocr")
        with self._lock:
            if not has_ocr() or (picture := self.picture(window)) is None:
                return root
            cached = self.cache_of(window)
            controls, covers = _controls(picture, cached), cached.camera.covers
        root.box = Rect(0, 0, *picture.size)
        for each in controls:
            # Half of "Save as" must not pass for "Save".
            if not any(map(each.box.grown(each.box.height, each.box.height, 2, 2).overlap, covers)):
                states = each.states | _SEEN
                root.adopt(
                    Element(
                        window, "", each.role, each.name, each.value, states, box=each.box, found_by="ocr"
                    )
                )
        layout.arrange(root, lambda _elements: None)
        _give_handles(root.children)
        return root

    def line_reader(self, window: Window) -> Callable[[Rect], str] | None:
        """Take one picture, and return a reader of its lines. A line that is covered reads as empty."""
        if not has_ocr() or (picture := self.picture(window)) is None:
            return None
        import numpy as np

        from deskhand.desktop.vision import ocr

        def read_line(area: Rect) -> str:
            if any(map(area.overlap, self.cache_of(window).camera.covers)):
                return ""
            return ocr.read_line(np.asarray(picture.crop(corners(area))))

        return read_line

    def why_unseen(self) -> str:
        """Explain that OCR is not installed, or else that it has seen no text."""
        if not has_ocr():
            missing = missing_extra("ocr")
            return msg(
                "Its text could be read from the screen, but {reason}: {hint}",
                reason=missing.message,
                hint=missing.hint,
            )
        return msg("OCR sees no text in it, or it is out of view, which ui_focus_window cures")

    def require_ocr(self, window: Window) -> None:
        """Raise an error that says how to install OCR, unless it is installed."""
        if not has_ocr():
            error = missing_extra("ocr")
            error.message = msg(
                "{window} would have to be read from its pixels, and {reason}",
                window=window,
                reason=error.message,
            )
            raise error

    def refresh(self, elements: Sequence[Element]) -> None:
        """Look at one window again and update its elements. Those that are not seen become gone."""
        by_ocr = any(element.found_by == "ocr" for element in elements)
        now = {each.handle: each for each in self.read(elements[0].window).walk()} if by_ocr else {}
        for element in elements:
            fresh = now.get(element.handle) if element.found_by == "ocr" else self._if_there(element)
            if fresh:
                element.name, element.value, element.box = fresh.name, fresh.value, fresh.box
            element.states = fresh.states - {"gone"} if fresh else element.states | {"gone"}
            if fresh and fresh.parent and element.parent:
                element.parent.box = fresh.parent.box

    def refresh_values(self, fields: Sequence[Element]) -> None:
        """Refresh the fields whole, since a picture gives no quicker way to their values."""
        self.refresh(fields)

    def describe(self, fields: Sequence[Element]) -> None:
        """Do nothing, since pixels show neither a description nor which text is a placeholder."""

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        """Decline the action, so that the caller falls back on real input."""
        return ActionOutcome.UNAVAILABLE

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        """Yield no scroll bar, since what is only seen is scrolled with the wheel."""
        return iter(())

    def recheck_cells(self, table: Element, canvas: Canvas, *, every_row: bool) -> bool:
        """Return False, since text that is read from the screen is never stale."""
        return False

    def screen_boxes(self, elements: Sequence[Element]) -> list[Rect | None]:
        """Map the boxes of one window's elements from its picture to the screen."""
        native = self._windows.find_on_screen(elements[0].window)
        whole = elements[0].root.box
        if not (native and whole):
            return [None for _ in elements]
        return [e.box.mapped(whole, native.bounds) if e.box and e.showing else None for e in elements]

    def patch_of(self, field: Element) -> Patch:
        """Return the pixels inside a field as they are at this moment."""
        picture = self.picture(field.window)
        if not (picture and field.box):
            hint = msg("ui_list_windows shows what is open")
            raise DeskhandError(Code.NOT_FOUND, msg("{window} is out of sight", window=field.window), hint)
        return Patch.cut(picture, _inside(field.box))

    def remember(self, field: Element, known: tuple[Patch, str] | None) -> None:
        """Remember a field's exact text for as long as it looks like this patch. None forgets it."""
        assert field.box
        with self._lock:
            cached = self.cache_of(field.window)
            cached.typed = {box: was for box, was in cached.typed.items() if not box.overlap(field.box)}
            cached.typed |= {_inside(field.box): known} if known else {}
            cached.read.clear()

    def _if_there(self, found: Element) -> Element | None:
        picture = self.picture(found.window)
        return found if picture and found.native(picture) else None


def spot(window: Window, picture: Image, wanted: Selector, place: KnownPlace, found_by: FoundBy) -> Element:
    """Make the element for a place that has no text to know it by."""
    root = _root(window, found_by)
    root.box = Rect(0, 0, *picture.size)
    name = wanted.name or ""
    role = wanted.role or place.role or "button"
    found = Element(
        window,
        f"spot {plain(name)}",
        role,
        name,
        states=_SEEN,
        box=place.box,
        native=place.holds,
        found_by=found_by,
    )
    root.adopt(found)
    return found


def _root(window: Window, found_by: FoundBy) -> Element:
    return Element(window, f"{SEEN_HANDLE}{window.id}", window.role, window.title, found_by=found_by)


def _controls(picture: Image, cached: SightCache) -> "list[DrawnControl]":
    from deskhand.desktop.vision import ocr

    for earlier, found in cached.read:
        if earlier is picture or earlier == picture:
            return found
    found = ocr.find_controls(picture, partial(_typed_text, picture, cached))
    cached.read.appendleft((picture, found))
    return found


def _inside(box: Rect) -> Rect:
    """Return a field's box without its rim, which changes with the focus."""
    return box.grown(-1, -1, -1, -1) if min(box.width, box.height) > 8 else box


def _typed_text(picture: Image, cached: SightCache, field: Rect) -> str | None:
    for box, (looks, text) in cached.typed.items():
        if field.holds(*box.center) and looks.is_but_for_caret(Patch.cut(picture, box)):
            return text
    return None


def _give_handles(elements: list[Element]) -> None:
    """Give handles by name, which outlasts a new layout. Namesakes differ by place and by the text beside."""
    # A label stays the same one while its count or its clock goes on.
    keys = [re.sub(r"\d+", "#", e.name) if e.role == "label" else e.name for e in elements]
    keys = [f"{SEEN_HANDLE}{element.role} {key}" for element, key in zip(elements, keys, strict=True)]
    counts = Counter(keys)
    for element, key in zip(elements, keys, strict=True):
        assert element.box
        element.handle = key
        if counts[key] > 1:
            level = element.box._replace(x=0, width=1 << 20)
            row = [e.name for e in elements if e.box and level.holds(*e.box.center) and e.role == "label"]
            beside = "" if element.role == "label" else row
            element.handle += f" {element.box.x // 4} {element.box.y // 4} {beside}"
