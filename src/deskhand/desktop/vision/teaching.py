"""Places that a person has pointed at, each kept with how it looked."""

import json
import time
from collections.abc import Callable
from typing import NamedTuple

from PIL.Image import Image

from deskhand.desktop.element import FIELDS, Window, plain
from deskhand.desktop.geometry import Point, Rect
from deskhand.desktop.screen import windows_untold
from deskhand.desktop.selectors import Selector
from deskhand.desktop.session import Desktop
from deskhand.desktop.vision.patches import LARGEST, Patch, around
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.state import Schema, State

REST_SECONDS = 1.5
_REACHES = (24, 48, 96)
_SCHEMA = Schema(
    "taught",
    ("CREATE TABLE taught (app TEXT, title TEXT, name TEXT, lesson TEXT, PRIMARY KEY (app, title, name))",),
)


class Lesson(NamedTuple):
    """In the pixels of the window's picture."""

    role: str | None
    box: Rect  # the point, or all of a field
    area: Rect  # that the patches show
    patches: list[Patch]  # with the pointer away, and on it

    def holds(self, picture: Image) -> bool:
        return any(patch.is_at(picture, self.area.x, self.area.y) for patch in self.patches)


class Lessons:
    def __init__(self, state: State) -> None:
        self._state = state

    def keep(self, window: Window, name: str, lesson: Lesson) -> None:
        self._state.require(_SCHEMA)
        stored = json.dumps([*lesson[:3], [patch.text() for patch in lesson.patches]])
        self._state.query(
            "REPLACE INTO taught VALUES (?, ?, ?, ?)", (window.app, window.title, plain(name), stored)
        )

    def forget(self, window: Window, name: str) -> bool:
        """Whether there was one, in any window of this program."""
        self._state.require(_SCHEMA)
        sql = "DELETE FROM taught WHERE app = ? AND name = ? RETURNING name"
        return bool(self._state.query(sql, (window.app, plain(name))))

    def about(self, window: Window, wanted: Selector) -> list[Lesson]:
        """Those of this program; a title may have changed since, and the patch decides."""
        self._state.require(_SCHEMA)
        sql = "SELECT lesson, title = ? AS own FROM taught WHERE app = ? AND name = ?"
        rows = self._state.query(sql, (window.title, window.app, plain(wanted.name or "")))
        stored = [json.loads(row["lesson"]) for row in [row for row in rows if row["own"]] or rows]
        return [
            Lesson(role, Rect(*box), Rect(*area), [Patch.parse(text) for text in patches])
            for role, box, area, patches in stored
            if role is None or wanted.role in (None, role)
        ]


def watch_pointing(
    desktop: Desktop,
    window: Window,
    role: str | None,
    seconds: float,
    checkpoint: Callable[[], None],
    ask: Callable[[], None],
) -> Lesson:
    """Waits until the pointer has been moved to a place in the window, and rests there."""
    screen, sight = desktop.screen, desktop.sight
    if not screen.tells_windows():
        raise windows_untold()
    last, moved_at = screen.pointer(), None
    untouched: Image | None = None  # the latest whole picture with the pointer elsewhere, or else the first

    def rests() -> Point | None:
        nonlocal last, moved_at, untouched
        picture, native, now = sight.picture(window), desktop.on_screen(window), screen.pointer()
        is_inside = bool(now and native and native.bounds.holds(*now))
        if picture and not sight.is_covered(window) and not (untouched and is_inside):
            untouched = picture
        if now != last:
            last, moved_at = now, time.monotonic()
        return now if is_inside and moved_at and time.monotonic() - moved_at > REST_SECONDS else None

    rests()
    ask()
    if not (point := until(rests, seconds, checkpoint)):
        message = f"the pointer did not come to rest in {window} within {seconds:g} s"
        raise DeskhandError(Code.TIMEOUT, message, "move it onto the place, and hold it still")
    native, pointed = desktop.on_screen(window), sight.picture(window)
    if not (native and pointed and untouched and pointed.size == untouched.size) or sight.is_covered(window):
        message = f"{window} was covered or resized"
        raise DeskhandError(Code.FAILED, message, "bring all of it into view, and teach it again")
    x, y, *_ = Rect(*point, 1, 1).mapped(native.bounds, Rect(0, 0, *pointed.size))
    return lesson_at((x, y), role, [untouched, pointed])


def lesson_at(point: Point, role: str | None, pictures: list[Image]) -> Lesson:
    box = _surface(pictures[0], point) if role in FIELDS else Rect(*point, 1, 1)
    # Fields all look alike, so the patch shows the label beside one, or else above it.
    left = min(box.x - 5, LARGEST)
    labels = [Rect(box.x - 5 - left, box.y, left, min(box.height, 80)), Rect(box.x, box.y - 45, 200, 40)]
    areas = labels if role in FIELDS else [around(point, reach, pictures[0]) for reach in _REACHES]
    areas = [shown for area in areas if (shown := area.overlap(Rect(0, 0, *pictures[0].size)))]
    for area in areas:
        patches = [Patch.cut(picture, area) for picture in pictures]
        if not any(patch.is_blank for patch in patches):
            return Lesson(role, box, area, patches)
    message = "nothing is drawn near that place, so it could not be checked later"
    raise DeskhandError(Code.UNSUPPORTED, message, "point at something that can be recognized")


def _surface(picture: Image, point: Point) -> Rect:
    """How far the point's colour reaches in each direction, which is an empty field's inside."""
    whole, colour = Rect(0, 0, *picture.size), picture.getpixel(point)

    def reach(right: int, down: int) -> int:
        steps = 1
        while whole.holds(*(at := (point[0] + steps * right, point[1] + steps * down))):
            if picture.getpixel(at) != colour:
                break
            steps += 1
        return steps - 1

    return Rect(*point, 1, 1).grown(reach(-1, 0), reach(1, 0), reach(0, -1), reach(0, 1))
