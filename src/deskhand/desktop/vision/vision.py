"""Asks a vision model where a target is. One answer is a guess, so it takes two that agree."""

import json
import re
from collections.abc import Callable

from PIL.Image import Image

from deskhand.desktop.geometry import Point, Rect
from deskhand.desktop.vision.patches import Patch, around, corners

Ask = Callable[[Image, str], str]  # a picture and a question give the model's words

LONGEST_SIDE = 1024  # providers shrink a larger picture without saying so, and answer in its pixels
_AGREEMENT = 12  # pixels, or a fiftieth of a large picture
_NUMBER = r"\d+(?:\.\d+)?"


class Unsure(Exception):
    """Says why the model's answer cannot be acted on."""


def locate(ask: Ask, picture: Image, what: str) -> Point:
    first = point_at(ask, picture, Rect(0, 0, *picture.size), what)
    second = point_at(ask, picture, _closer(first, picture), what)
    slack = max(_AGREEMENT, max(picture.size) // 50)
    if max(abs(a - b) for a, b in zip(first, second, strict=True)) > slack:
        raise Unsure(f"pointed at {first}, and in a closer view at {second}")
    if Patch.cut(picture, around(second, 2 * slack, picture)).is_blank:
        raise Unsure(f"pointed at {second}, where nothing is drawn")
    return second


def point_at(ask: Ask, picture: Image, part: Rect, what: str) -> Point:
    """The point of the whole picture that the model names when it is shown a part of it."""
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
        raise Unsure(f"named no one place: {json.dumps(answer[:80], ensure_ascii=False)}")
    x, y = numbers
    if not (0 <= x < width and 0 <= y < height):
        raise Unsure("pointed outside the picture")
    return part.x + round(x * part.width / width), part.y + round(y * part.height / height)


def _closer(point: Point, picture: Image) -> Rect:
    """A view in which the point is off centre and has other numbers, so that no habit can repeat it.

    It may reach past the picture's edge, where it is black.
    """
    width, height = picture.width * 2 // 3, picture.height * 2 // 3
    across = 0.7 if point[0] < picture.width / 3 else 0.3
    down = 0.7 if point[1] < picture.height / 3 else 0.3
    return Rect(point[0] - round(width * across), point[1] - round(height * down), width, height)
