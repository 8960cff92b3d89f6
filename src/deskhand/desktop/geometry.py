"""Defines places on the screen, in signed screen points: physical pixels on X11, layout units on Wayland."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Point = tuple[int, int]
WindowState = Literal["minimized", "maximized", "normal"]

_USUAL_SCALES = tuple(quarters / 4 for quarters in range(4, 17))


class Rect(NamedTuple):
    """Holds a rectangle as its top left corner and its size."""

    x: int
    y: int
    width: int
    height: int

    @property
    def center(self) -> Point:
        """Return the point in its middle."""
        return self.x + self.width // 2, self.y + self.height // 2

    def holds(self, x: int, y: int) -> bool:
        """Return whether a point lies inside it."""
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height

    def overlap(self, other: "Rect") -> "Rect | None":
        """Return the part that it shares with another rectangle, or None if there is none."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Rect(x, y, width, height) if width > 0 and height > 0 else None

    def mapped(self, source: "Rect", onto: "Rect") -> "Rect":
        """Return where it lies once `source` is moved and scaled to be as wide as `onto`."""
        scale = onto.width / max(1, source.width)
        x, y = onto.x + (self.x - source.x) * scale, onto.y + (self.y - source.y) * scale
        return Rect(round(x), round(y), round(self.width * scale), round(self.height * scale))

    def grown(self, left: int, right: int, top: int, bottom: int) -> "Rect":
        """Return it with each side moved outwards. A negative amount moves a side inwards."""
        return Rect(self.x - left, self.y - top, self.width + left + right, self.height + top + bottom)


def enclosing(rects: Iterable[Rect]) -> Rect:
    """Return the smallest rectangle that holds all of these."""
    lefts, tops, rights, bottoms = zip(*((x, y, x + w, y + h) for x, y, w, h in rects), strict=True)
    return Rect(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops))


@dataclass(frozen=True)
class Display:
    """Describes one monitor, and the part of the screen that it shows."""

    name: str
    bounds: Rect
    scale: float
    primary: bool


@dataclass(frozen=True)
class ScreenWindow:
    """Describes a window as the window manager knows it."""

    id: str
    title: str
    app: str
    pid: int | None
    bounds: Rect  # what the program draws, its own shadow included
    frame: Rect  # what a person sees: with the title bar, without a shadow
    focused: bool = False
    minimized: bool = False  # or out of sight in another way, such as on another workspace
    maximized: bool = False
    kind: Literal["window", "dialog", "popup"] = "window"
    modal: bool = False
    owner: str | None = None  # the window that a dialog belongs to

    @property
    def number(self) -> int:
        """Return the system's own number for it, such as an X window or an HWND, which its id spells."""
        return int(self.id, 0)

    def place(self, element: Rect, within: Rect) -> Rect:
        """Return where an element is, given what its toolkit says of it and of this window (`within`).

        Toolkits differ in origin, in unit and in whether a window includes its decorations. So this finds
        the outline and the scale that turn the toolkit's window into the real one, and applies them.
        """

        def misfit(guess: tuple[Rect, float]) -> float:
            outline, scale = guess
            across, down = outline.width - within.width * scale, outline.height - within.height * scale
            # What is left over may be a border or a shadow, which is about as wide as it is high.
            return abs(across - down) + abs(across) / 10 + (0 if scale in _USUAL_SCALES else 3)

        outline, scale = min(
            (
                (outline, scale)
                for outline in (self.bounds, self.frame)
                for scale in (*_USUAL_SCALES, max(1, outline.width / max(1, within.width)))
            ),
            key=misfit,
        )
        return Rect(
            round(outline.x + outline.width / 2 + (element.x - within.x - within.width / 2) * scale),
            round(outline.y + outline.height / 2 + (element.y - within.y - within.height / 2) * scale),
            round(element.width * scale),
            round(element.height * scale),
        )


def window_at(windows: Iterable[ScreenWindow], x: int, y: int) -> ScreenWindow | None:
    """Return the window that a click there would reach, of windows listed front first."""
    return next((window for window in windows if not window.minimized and window.frame.holds(x, y)), None)
