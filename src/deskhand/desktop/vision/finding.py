"""Finds a target that the tree lacks: by OCR, then by a vision model, then where a person taught it."""

from dataclasses import dataclass

from PIL.Image import Image

from deskhand.desktop import selectors
from deskhand.desktop.element import CONTROLS, Element, FoundBy, Window, plain
from deskhand.desktop.selectors import RefsOf, Selector
from deskhand.desktop.session import Desktop
from deskhand.desktop.vision import vision
from deskhand.desktop.vision.seeing import has_ocr, spot
from deskhand.desktop.vision.teaching import Lesson, Lessons, lesson_at
from deskhand.errors import Code, DeskhandError
from deskhand.installation import missing_extra


@dataclass(frozen=True)
class Finder:
    desktop: Desktop
    refs_of: RefsOf
    lessons: Lessons
    ask: vision.Ask | None

    def is_known(self, window: Window, wanted: Selector) -> bool:
        """Whether it has been found this way before, so that there is no need to wait for another."""
        return str(wanted) in self.desktop.sight.memory(window).found or bool(
            self.lessons.about(window, wanted)
        )

    def find(self, window: Window, wanted: Selector, missing: DeskhandError) -> Element:
        """Raises `missing`, with why each way failed."""
        found = self._find(window, wanted, missing)
        self.desktop.sight.memory(window).found.add(str(wanted))
        return found

    def _find(self, window: Window, wanted: Selector, missing: DeskhandError) -> Element:
        self.desktop.sight.uncover(window)
        seen = self.desktop.sight.read(window)
        if len(found := [e for e in selectors.matching(seen, *wanted) if e is not seen]) > 1:
            raise selectors.ambiguous(found, wanted, self.refs_of)
        if found:
            return found[0]
        picture = self.desktop.sight.picture(window)
        if not (picture and wanted.name):
            raise missing
        try:
            if lesson := self._by_model(seen, picture, wanted):
                return _spot(window, picture, wanted, lesson, "vision")
        except vision.Unsure as reason:
            missing.message += f"; the vision model {reason}"
        taught = self.lessons.about(window, wanted)
        holding = {lesson.box: lesson for lesson in taught if lesson.holds(picture)}
        if len(holding) == 1:
            return _spot(window, picture, wanted, next(iter(holding.values())), "taught")
        if taught:
            message = f"{missing.message}; the place that was taught for it does not look as it did"
            hint = "bring the window back to its size and page of that time, or use ui_teach again"
            raise DeskhandError(Code.NOT_FOUND, message, hint)
        if not window.handle:
            self.desktop.sight.require_ocr(window)
        if selectors.matching(seen, "label", wanted.name):
            missing.hint = (
                f'that text shows, but not as a {wanted.role}: to click it, pass "label:{wanted.name}"'
            )
        elif not has_ocr():
            missing.hint += f"; if it is only painted, {missing_extra('ocr').hint}"
        raise missing

    def _by_model(self, seen: Element, picture: Image, wanted: Selector) -> Lesson | None:
        spots = self.desktop.sight.memory(seen.window).spots
        if (lesson := spots.get(str(wanted))) and lesson.holds(picture):
            return lesson
        if not self.ask:
            return None
        try:
            point = vision.locate(self.ask, picture, str(wanted))
            check_against_text(seen, point, wanted)
            spots[str(wanted)] = lesson_at(point, wanted.role, [picture])
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            raise vision.Unsure(f"was of no help: {error.message}") from error
        return spots[str(wanted)]


def check_against_text(seen: Element, point: tuple[int, int], wanted: Selector) -> None:
    """A model that finds no Save may well settle for Delete. One character may be a misread icon."""
    for other in seen.children:
        is_there = other.box and other.box.grown(3, 3, 3, 3).holds(*point)
        is_misread = other.role not in CONTROLS and plain(other.name) == plain(wanted.name or "")
        if is_there and len(other.name) > 1 and not is_misread:
            raise vision.Unsure(f"pointed at {other}")


def _spot(window: Window, picture: Image, wanted: Selector, lesson: Lesson, found_by: FoundBy) -> Element:
    role = wanted.role or lesson.role or "button"
    return spot(window, picture, role, wanted.name or "", lesson.box, lesson.holds, found_by)
