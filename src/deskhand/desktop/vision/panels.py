"""Takes a window's picture apart into flat panels and the lines of ink on them. It reads no text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from deskhand.desktop.geometry import Rect, enclosing

Pixels = NDArray[np.uint8]  # rows, columns, RGB
Mask = NDArray[np.bool_]
_Kind = TypeVar("_Kind", bound=np.generic)

_SAME_COLOUR = 6  # neighbours this close belong to one surface, which lets a gradient be one
_TALLEST_GLYPH = 72
_LOWEST_TEXT = 8
_SHORTEST_DOTTED = 15  # the strokes of a small 量 alternate for nearly as long


@dataclass(eq=False)
class InkLine:
    """Holds marks that stand in a row, as a word's letters do."""

    marks: list[Rect]  # from left to right

    @property
    def box(self) -> Rect:
        """Return the rectangle around all its marks."""
        return enclosing(self.marks)


@dataclass(eq=False)
class Panel:
    """Holds a surface of one colour: a window's background, a button's face, the inside of a field."""

    box: Rect
    colour: Pixels
    is_rectangle: bool
    lines: list[InkLine] = field(default_factory=list)
    pictures: list[Rect] = field(default_factory=list)  # too large for a letter, but may hold some
    parent: "Panel | None" = None
    children: "list[Panel]" = field(default_factory=list)


def find_panels(pixels: Pixels) -> list[Panel]:
    """Find the panels of a picture, the largest first, each with its children and its lines of ink."""
    numbers, surfaces = _surfaces(pixels)
    found: dict[int, Panel] = {}
    for number, box in sorted(surfaces, key=lambda each: -each[1].width * each[1].height):
        own = cut(numbers, box) == number
        if _is_panel(own):
            colour = np.median(cut(pixels, box)[::3, ::3][own[::3, ::3]], axis=0).astype(np.uint8)
            found[number] = Panel(box, colour, _is_rectangle(own))
    _take_in_highlights(list(found.values()))
    is_panel = np.zeros(numbers.max() + 1, bool)
    is_panel[list(found)] = True
    # Controls that touch the window's edge cut its background into pieces.
    whole, largest = Rect(0, 0, *pixels.shape[1::-1]), next(iter(found.values()), None)
    larger = [Panel(whole, largest.colour, True)] if largest and largest.box != whole else []
    for number, panel in found.items():
        panel.parent = next((p for p in reversed(larger) if p.box.overlap(panel.box) == panel.box), None)
        if panel.parent:
            panel.parent.children.append(panel)
        inside = cut(numbers, panel.box)
        _add_ink(panel, inside != number, is_panel[inside])
        larger.append(panel)
    return larger


def without_dotted_lines(pixels: Pixels) -> Pixels:
    """Erase the dots that mark the focus, which would pass for text or join it."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    to_ground = np.maximum if grey.mean() > 100 else np.minimum
    cleaned = pixels.copy()
    for shades, view in ((grey, cleaned), (grey.T, cleaned.swapaxes(0, 1))):
        if shades.shape[1] < _SHORTEST_DOTTED:
            continue
        steps = np.abs(shades[:, 1:-1].astype(np.int16) - shades[:, :-2])
        alternates = ((shades[:, :-2] == shades[:, 2:]) & (steps > 60)).astype(np.uint8)
        dotted = cv2.morphologyEx(alternates, cv2.MORPH_OPEN, np.ones((1, _SHORTEST_DOTTED - 2), np.uint8))
        rows, columns = np.nonzero(dotted)
        ground = to_ground(view[rows, columns], view[rows, columns + 1])
        for shift in range(3):
            view[rows, columns + shift] = ground
    return cleaned


def cut(array: NDArray[_Kind], box: Rect) -> NDArray[_Kind]:
    """Return the part of an array that lies in a box."""
    return array[max(0, box.y) : max(0, box.y + box.height), max(0, box.x) : max(0, box.x + box.width)]


def contrast(pixels: Pixels, colour: Pixels) -> NDArray[np.int16]:
    """Return how far each pixel is from a colour, in the channel that differs most."""
    return np.asarray(np.abs(pixels.astype(np.int16) - colour).max(axis=-1))


def blobs(mask: Mask) -> Iterator[tuple[Rect, Mask]]:
    """Yield the box of each connected part of a mask, with its own pixels."""
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    for number in range(1, count):
        box = Rect(*stats[number, :4].tolist())
        yield box, cut(numbers, box) == number


def _surfaces(pixels: Pixels) -> tuple[NDArray[Any], list[tuple[int, Rect]]]:
    """Number each pixel for its surface. A grid twice as fine holds the links between neighbours."""

    def alike(one: Pixels, other: Pixels) -> NDArray[Any]:
        return cv2.inRange(cv2.absdiff(one, other), (0,) * 3, (_SAME_COLOUR,) * 3)

    height, width = pixels.shape[:2]
    grid = np.zeros((2 * height - 1, 2 * width - 1), np.uint8)
    grid[::2, ::2] = 1
    grid[::2, 1::2] = alike(pixels[:, 1:], pixels[:, :-1])
    grid[1::2, ::2] = alike(pixels[1:], pixels[:-1])
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(grid, connectivity=4)
    boxes = (stats[:, :4] + (0, 0, 1, 1)) // 2
    roomy = np.flatnonzero((boxes[1:, 2] >= 18) & (boxes[1:, 3] >= 12)) + 1
    return numbers[::2, ::2], [(int(number), Rect(*boxes[number].tolist())) for number in roomy]


def _take_in_highlights(found: list[Panel]) -> None:
    """Widen each field to hold selected text that reaches its rim, and so cuts the start off its surface."""
    lines = [panel for panel in found if panel.box.height <= _TALLEST_GLYPH and panel.is_rectangle]
    for highlight in (panel for panel in lines if np.ptp(panel.colour) > 40):
        x, y, width, height = highlight.box
        for rest in lines[: lines.index(highlight)]:
            if (
                0 <= rest.box.x - x - width <= 2
                and abs(rest.box.y - y) <= 2
                and abs(rest.box.height - height) <= 4
            ):
                rest.box = enclosing([rest.box, highlight.box])


def _is_panel(own: Mask) -> bool:
    """Return whether a surface is a panel, and not a thin border, a stroke or the inside of a letter."""
    height, width = own.shape
    area = int(own.sum())
    if area < 0.35 * own.size and area < 8 * (width + height):
        return False
    return area > 2500 or (_is_rectangle(own) and (width >= 1.3 * height or min(width, height) >= 28))


def _is_rectangle(own: Mask) -> bool:
    top, bottom = own[:2].any(axis=0), own[-2:].any(axis=0)
    left, right = own[:, :2].any(axis=1), own[:, -2:].any(axis=1)
    return bool(min(top.mean(), bottom.mean()) > 0.7 and max(left.mean(), right.mean()) > 0.4)


def _add_ink(panel: Panel, foreign: Mask, on_a_panel: Mask) -> None:
    marks: list[Rect] = []
    height, width = foreign.shape
    for box, own in blobs(foreign):
        in_a_corner = (box.x == 0 or box.x + box.width == width) and (
            box.y == 0 or box.y + box.height == height
        )
        is_rule = box.width > 40 and box.height <= 3
        if is_rule or (in_a_corner and own.size < 50) or (cut(on_a_panel, box) & own).any():
            continue
        placed = box._replace(x=box.x + panel.box.x, y=box.y + panel.box.y)
        if box.height <= _TALLEST_GLYPH and (own.mean() > 0.1 or box.width < 40):
            marks.append(placed)
        elif own.mean() > 0.3 and min(box.width, box.height) > 24:
            panel.pictures.append(placed)
    panel.lines = _lines(marks)


def _lines(marks: list[Rect]) -> list[InkLine]:
    rows: list[tuple[Rect, list[Rect]]] = []
    usual = max(_LOWEST_TEXT, np.percentile([mark.height for mark in marks], 75)) if marks else 0
    for mark in sorted(marks):
        box, joined = mark, [mark]
        for row in [row for row in rows if _continues(row[0], mark, usual)]:
            rows.remove(row)
            box, joined = enclosing([box, row[0]]), row[1] + joined
        rows.append((box, joined))
    # A dot, an accent or a stroke that lies clear of its letter's rows.
    lines = [(box, joined) for box, joined in rows if box.height > usual / 2]
    reach = round(usual / 3)
    for box, joined in (row for row in rows if row[0].height <= usual / 2):
        near = [line for line in lines if line[0].grown(*[reach] * 4).overlap(box)]
        if near:
            near[0][1].extend(joined)
        elif len(joined) > 2:  # the dots of a password
            lines.append((box, joined))
    return [InkLine(sorted(joined)) for _, joined in lines]


def _continues(row: Rect, mark: Rect, usual: float) -> bool:
    shared = min(row.y + row.height, mark.y + mark.height) - max(row.y, mark.y)
    low, high = sorted((row.height, mark.height))
    if low > usual / 2 and high > 2.5 * max(low, usual):  # an icon beside text
        return False
    return shared >= low / 2 and mark.x - row.x - row.width <= max(1.1 * usual, 0.6 * high)
