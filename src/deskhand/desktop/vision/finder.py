"""Finds a target that the tree lacks: by OCR, then by a vision model, then where a person taught it."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from PIL.Image import Image

from deskhand.database import Database, Schema
from deskhand.desktop import selectors
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import CONTROLS, FIELDS, Element, Window, plain
from deskhand.desktop.geometry import Point, Rect
from deskhand.desktop.screen import windows_unlisted
from deskhand.desktop.selectors import RefsOf, Selector
from deskhand.desktop.vision.actions import sight_of
from deskhand.desktop.vision.backend import SightBackend, spot
from deskhand.desktop.vision.patches import LARGEST, KnownPlace, Patch, around, corners
from deskhand.desktop.wait import until
from deskhand.documents.ocr import has_ocr
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.installation import missing_extra

AskModel = Callable[[Image, str], str]  # a picture and a question give the model's words

LONGEST_SIDE = 1024  # providers shrink a larger picture without saying so, and answer in its pixels
_AGREEMENT = 12  # pixels, or a fiftieth of a large picture
_NUMBER = r"\d+(?:\.\d+)?"

REST_SECONDS = 1.5
_REACHES = (24, 48, 96)
_SCHEMA = Schema(
    "taught",
    ("CREATE TABLE taught (app TEXT, title TEXT, name TEXT, lesson TEXT, PRIMARY KEY (app, title, name))",),
)


class UnsureAnswer(Exception):
    """Says why the vision model's answer cannot be acted on."""


def locate_with_model(ask: AskModel, picture: Image, what: str) -> Point:
    """Ask a vision model where a target is. One answer is a guess, so it takes two that agree."""
    first = point_at(ask, picture, Rect(0, 0, *picture.size), what)
    second = point_at(ask, picture, _closer(first, picture), what)
    slack = max(_AGREEMENT, max(picture.size) // 50)
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) > slack:
        raise UnsureAnswer(
            msg("pointed at {first}, and in a closer view at {second}", first=first, second=second)
        )
    if Patch.cut(picture, around(second, 2 * slack, picture)).is_blank:
        raise UnsureAnswer(msg("pointed at {point}, where nothing is drawn", point=second))
    return second


def point_at(ask: AskModel, picture: Image, part: Rect, what: str) -> Point:
    """Return the point of the whole picture that the model names when it is shown a part of it."""
    shown = picture.crop(corners(part))
    shown.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    width, height = shown.size
    answer = ask(
        shown,
        f"This screenshot is {width} pixels wide and {height} high. Find the {what}. Answer with its "
        'centre in pixels, as JSON: {"x": …, "y": …}. If it is not there, answer: none',
    )
    numbers = [float(number) for number in re.findall(rf"(?<![\w.])-?{_NUMBER}", answer)]
    if len(numbers) == 4:  # a box, which some models give whatever they are asked
        numbers = [(numbers[0] + numbers[2]) / 2, (numbers[1] + numbers[3]) / 2]
    elif len(numbers) == 2 and re.search(r'"y".*"x"', answer, re.DOTALL):
        numbers.reverse()
    if len(numbers) != 2:
        raise UnsureAnswer(
            msg("named no one place: {answer}", answer=json.dumps(answer[:80], ensure_ascii=False))
        )
    x, y = numbers
    if not (0 <= x < width and 0 <= y < height):
        raise UnsureAnswer(msg("pointed outside the picture"))
    return part.x + round(x * part.width / width), part.y + round(y * part.height / height)


def _closer(point: Point, picture: Image) -> Rect:
    """Return a view in which the point is off centre and has other numbers, so that no habit can repeat it.

    It may reach past the picture's edge, where it is black.
    """
    width, height = picture.width * 2 // 3, picture.height * 2 // 3
    across = 0.7 if point[0] < picture.width / 3 else 0.3
    down = 0.7 if point[1] < picture.height / 3 else 0.3
    return Rect(point[0] - round(width * across), point[1] - round(height * down), width, height)


class TaughtPlaces:
    """Stores the places that a person has pointed at, by program and name."""

    def __init__(self, database: Database) -> None:
        database.require(_SCHEMA)
        self._database = database

    def keep(self, window: Window, name: str, place: KnownPlace) -> None:
        """Store a place under a name, in place of an earlier one for this window."""
        stored = json.dumps([*place[:3], [patch.text() for patch in place.patches]])
        self._database.query(
            "REPLACE INTO taught VALUES (?, ?, ?, ?)", (window.app, window.title, plain(name), stored)
        )

    def forget(self, window: Window, name: str) -> bool:
        """Drop the places of this name in all of the program's windows. Returns whether there was one."""
        sql = "DELETE FROM taught WHERE app = ? AND name = ? RETURNING name"
        return bool(self._database.query(sql, (window.app, plain(name))))

    def about(self, window: Window, wanted: Selector) -> list[KnownPlace]:
        """List the program's places for a selector. A title may have changed, so other windows count too."""
        sql = "SELECT lesson, title = ? AS own FROM taught WHERE app = ? AND name = ?"
        rows = self._database.query(sql, (window.title, window.app, plain(wanted.name or "")))
        of_this_window = [row for row in rows if row["own"]]
        stored = [json.loads(row["lesson"]) for row in of_this_window or rows]
        return [
            KnownPlace(role, Rect(*box), Rect(*area), [Patch.parse(text) for text in patches])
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
) -> KnownPlace:
    """Wait until the pointer has been moved to a place in the window and rests there, and return it."""
    screen, sight = desktop.screen, sight_of(desktop)
    if not screen.lists_windows():
        raise windows_unlisted()
    last, moved_at = screen.pointer(), None
    untouched: Image | None = None  # the latest whole picture with the pointer elsewhere, or else the first

    def rests() -> Point | None:
        nonlocal last, moved_at, untouched
        picture = sight.picture(window)
        native = desktop.on_screen(window)
        now = screen.pointer()
        is_inside = bool(now and native and native.bounds.holds(*now))
        if picture and not sight.is_covered(window) and not (untouched and is_inside):
            untouched = picture
        if now != last:
            last, moved_at = now, time.monotonic()
        return now if is_inside and moved_at and time.monotonic() - moved_at > REST_SECONDS else None

    rests()
    ask()
    if not (point := until(rests, seconds, checkpoint)):
        message = msg(
            "the pointer did not come to rest in {window} within {seconds:g} s",
            window=window,
            seconds=seconds,
        )
        raise DeskhandError(Code.TIMEOUT, message, msg("move it onto the place, and hold it still"))
    native, pointed = desktop.on_screen(window), sight.picture(window)
    if not (native and pointed and untouched and pointed.size == untouched.size) or sight.is_covered(window):
        message = msg("{window} was covered or resized", window=window)
        raise DeskhandError(Code.FAILED, message, msg("bring all of it into view, and teach it again"))
    x, y, *_ = Rect(*point, 1, 1).mapped(native.bounds, Rect(0, 0, *pointed.size))
    return place_at((x, y), role, [untouched, pointed])


def place_at(point: Point, role: str | None, pictures: list[Image]) -> KnownPlace:
    """Make the place at a point, with the smallest patch near it that has something drawn on it."""
    box = _surface(pictures[0], point) if role in FIELDS else Rect(*point, 1, 1)
    # Fields all look alike, so the patch shows the label beside one, or else above it.
    left = min(box.x - 5, LARGEST)
    labels = [Rect(box.x - 5 - left, box.y, left, min(box.height, 80)), Rect(box.x, box.y - 45, 200, 40)]
    areas = labels if role in FIELDS else [around(point, reach, pictures[0]) for reach in _REACHES]
    areas = [shown for area in areas if (shown := area.overlap(Rect(0, 0, *pictures[0].size)))]
    for area in areas:
        patches = [Patch.cut(picture, area) for picture in pictures]
        if not any(patch.is_blank for patch in patches):
            return KnownPlace(role, box, area, patches)
    message = msg("nothing is drawn near that place, so it could not be checked later")
    raise DeskhandError(Code.UNSUPPORTED, message, msg("point at something that can be recognized"))


def _surface(picture: Image, point: Point) -> Rect:
    """Return how far the point's colour reaches in each direction, which is an empty field's inside."""
    whole, colour = Rect(0, 0, *picture.size), picture.getpixel(point)

    def reach(right: int, down: int) -> int:
        steps = 1
        while whole.holds(*(at := (point[0] + steps * right, point[1] + steps * down))):
            if picture.getpixel(at) != colour:
                break
            steps += 1
        return steps - 1

    return Rect(*point, 1, 1).grown(reach(-1, 0), reach(1, 0), reach(0, -1), reach(0, 1))


@dataclass(frozen=True)
class VisualFinder:
    """Implements `FallbackFinder`: it tries each means of sight in turn to find a target."""

    sight: SightBackend
    refs_of: RefsOf
    taught_places: TaughtPlaces
    ask: AskModel | None

    def is_known(self, window: Window, wanted: Selector) -> bool:
        """Return whether sight has found the target before, so that there is no need to wait for the tree."""
        was_found = str(wanted) in self.sight.cache_of(window).found
        return was_found or bool(self.taught_places.about(window, wanted))

    def find(self, window: Window, wanted: Selector, missing: DeskhandError) -> Element:
        """Find the target by sight, or raise `missing` with the reason why each means failed."""
        found = self._find(window, wanted, missing)
        self.sight.cache_of(window).found.add(str(wanted))
        return found

    def _find(self, window: Window, wanted: Selector, missing: DeskhandError) -> Element:
        self.sight.uncover(window)
        seen = self.sight.read(window)
        found = [each for each in selectors.matching(seen, *wanted) if each is not seen]
        if len(found) > 1:
            raise selectors.ambiguous(found, wanted, self.refs_of)
        if found:
            return found[0]
        picture = self.sight.picture(window)
        if wanted.chain or not (picture and wanted.name):  # A pointed place is inside nothing.
            raise missing
        try:
            if place := self._by_model(seen, picture, wanted):
                return spot(window, picture, wanted, place, "vision")
        except UnsureAnswer as unsure:
            missing.message += msg("; the vision model {answer}", answer=unsure.args[0])
        taught = self.taught_places.about(window, wanted)
        holding = {place.box: place for place in taught if place.holds(picture)}
        if len(holding) == 1:
            return spot(window, picture, wanted, next(iter(holding.values())), "taught")
        if taught:
            message = msg(
                "{reason}; the place that was taught for it does not look as it did", reason=missing.message
            )
            hint = msg("bring the window back to its size and page of that time, or use ui_teach again")
            raise DeskhandError(Code.NOT_FOUND, message, hint)
        if not window.handle:
            self.sight.require_ocr(window)
        if selectors.matching(seen, "label", wanted.name):
            missing.hint = msg(
                'that text shows, but not as a {role}: to click it, pass "label:{name}"',
                role=wanted.role,
                name=wanted.name,
            )
        elif not has_ocr():
            missing.hint += msg("; if it is only painted, {hint}", hint=missing_extra("ocr").hint)
        raise missing

    def _by_model(self, seen: Element, picture: Image, wanted: Selector) -> KnownPlace | None:
        spots = self.sight.cache_of(seen.window).spots
        if (place := spots.get(str(wanted))) and place.holds(picture):
            return place
        if not self.ask:
            return None
        try:
            point = locate_with_model(self.ask, picture, str(wanted))
            check_against_text(seen, point, wanted)
            spots[str(wanted)] = place_at(point, wanted.role, [picture])
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            raise UnsureAnswer(msg("was of no help: {reason}", reason=error.message)) from error
        return spots[str(wanted)]


def check_against_text(seen: Element, point: tuple[int, int], wanted: Selector) -> None:
    """Refuse a point on other text, since a model that finds no Save may well settle for Delete.

    A single character does not count, as it may be a misread icon.
    """
    for other in seen.children:
        is_there = other.box and other.box.grown(3, 3, 3, 3).holds(*point)
        is_misread = other.role not in CONTROLS and plain(other.name) == plain(wanted.name or "")
        if is_there and len(other.name) > 1 and not is_misread:
            raise UnsureAnswer(msg("pointed at {other}", other=other))
