"""Reads a picture of a page by OCR: turns it upright, and finds its words and its ruled lines."""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from deskhand.documents.layout import PageLayout, PlacedWord, RuledLine
from deskhand.documents.ocr import run_engine

_PAGES_REMEMBERED = 500
_LEAST_SCORE = 0.5
_LEAST_SCORE_ALONE = 0.9  # for a mark that the engine did not take for text
_FIRST_LOOK = 960  # pixels, which are enough to tell how a page lies
_FAINTEST_INK = 15
_INK = 45  # the least difference from the paper

_Grey = NDArray[Any]
_Box = tuple[int, int, int, int]  # left, top, right and bottom

# In memory only, so that a second search or the next part of a long scan is quick.
_known: OrderedDict[bytes, PageLayout] = OrderedDict()
_lock = threading.Lock()


def read_scan(picture: Image.Image, checkpoint: Callable[[], None]) -> PageLayout:
    """Return the words and lines in a grey picture."""
    key = hashlib.blake2b(f"{picture.size}".encode() + picture.tobytes(), digest_size=16).digest()
    if (layout := _known.get(key)) is None:
        upright = _upright(picture) if min(picture.size) >= 8 else None
        layout = PageLayout([]) if upright is None else _read(np.asarray(upright), checkpoint)
        with _lock:
            _known[key] = layout
            if len(_known) > _PAGES_REMEMBERED:
                _known.popitem(last=False)
    return layout


def _find(grey: _Grey) -> NDArray[Any]:
    """Return the four corners of each piece of text, clockwise from its top left."""
    boxes = getattr(run_engine(np.dstack([grey] * 3), "page", find=True, read=False), "boxes", None)
    return np.zeros((0, 4, 2)) if boxes is None else np.asarray(boxes, float)


def _read_line(grey: _Grey) -> tuple[str, float]:
    """Return the text in a picture of one line, and how sure the engine is of it."""
    if not grey.size or grey.shape[1] > 150 * grey.shape[0] or grey.shape[0] > 8 * grey.shape[1]:
        return "", 0.0
    result = run_engine(np.dstack([grey] * 3), "page", find=False)
    return (result.txts[0].strip(), float(result.scores[0])) if getattr(result, "txts", None) else ("", 0.0)


def _upright(picture: Image.Image) -> Image.Image | None:
    """Turn a page so that its lines run level and the right way up. Returns None if it has no text."""
    small = (
        ImageOps.contain(picture, (_FIRST_LOOK, _FIRST_LOOK)) if max(picture.size) > _FIRST_LOOK else picture
    )
    boxes = _find(np.asarray(small)) * (picture.width / small.width)
    if not len(boxes):
        return None
    sides = boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 0]
    widths, heights = (np.hypot(*side.T) for side in sides)
    is_sideways = heights.sum() > widths.sum()
    longest = np.argsort(-(heights if is_sideways else widths))[:9]
    along = sides[int(is_sideways)][longest]
    angle = float(np.median(np.degrees(np.arctan2(along[:, 1], along[:, 0]))))
    # The engine is far less sure of lines that are upside down.
    sureness = 0.0
    for corners in boxes[longest[:4]]:
        first = np.roll(corners, -int(is_sideways), axis=0)
        size = [max(round(math.dist(first[0], first[it])), 1) for it in (1, 3)]
        quad = Image.Transform.QUAD, first[[0, 3, 2, 1]].flatten().tolist()
        line = np.asarray(picture.transform((size[0], size[1]), *quad, Image.Resampling.BILINEAR))[
            :, : 12 * size[1]
        ]
        sureness += _read_line(line)[1] - _read_line(line[::-1, ::-1])[1]
    angle = _levelled(small, angle) + (180 if sureness < -0.05 else 0)
    paper = int(np.median(np.asarray(small)))
    return picture.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=paper)


def _levelled(picture: Image.Image, angle: float) -> float:
    """Return the angle near a first guess at which the ink falls most sharply into rows."""
    ys, xs = np.nonzero(_ink(np.asarray(picture), 15))

    def sharpness(degrees: float) -> int:
        levels = ys * math.cos(math.radians(degrees)) - xs * math.sin(math.radians(degrees))
        return int((np.bincount(np.rint(levels - levels.min()).astype(int)) ** 2).sum())

    steps = sorted(range(-15, 16), key=abs)
    return max((round(angle, 1) + step / 10 for step in steps), key=sharpness) if len(xs) else angle


def _ink(grey: _Grey, reach: int) -> _Grey:
    """Return 1 where a pixel differs from the paper around it, be that light or dark."""
    return (cv2.absdiff(grey, cv2.medianBlur(grey, min(reach | 1, 127))) > _INK).astype(np.uint8)


def _read(grey: _Grey, checkpoint: Callable[[], None]) -> PageLayout:
    checkpoint()
    found = np.clip(_find(grey), 0, None)
    if not len(found):
        return PageLayout([])
    boxes = [(*map(int, it.min(axis=0)), *map(int, it.max(axis=0))) for it in found]
    height = max(int(np.median([box[3] - box[1] for box in boxes])), 4)
    ink, ground = _ink(grey, 2 * height), cv2.medianBlur(grey, min(2 * height | 1, 127))
    # Text may be faint, or stand on a band of another shade, as a header or a total often does.
    for left, top, right, bottom in boxes:
        if (inside := grey[top:bottom, left:right]).size:
            ground[top:bottom, left:right] = shade = int(np.median(inside))
            contrast = np.abs(inside.astype(int) - shade)
            ink[top:bottom, left:right] = contrast > max(0.35 * np.percentile(contrast, 98), _FAINTEST_INK)
    across, down = (_strokes(ink, shape) for shape in ((1, 3 * height), (round(1.2 * height), 1)))
    for left, top, right, bottom in boxes:
        if bottom - top > 1.4 * height:  # the stems of a title's letters are no lines
            down[top:bottom, left:right] &= down[max(top - 2, 0), left:right]
    page = PageLayout(
        [],
        [
            RuledLine((top + end) / 2, left, right)
            for left, top, right, end in _blobs(across)
            if end - top < height / 2
        ],
        [
            RuledLine((left + right) / 2, top, end)
            for left, top, right, end in _blobs(down)
            if right - left < height / 2
        ],
    )
    ruled = cv2.dilate(cv2.bitwise_or(across, down), np.ones((3, 3), np.uint8))
    ink[ruled > 0] = 0
    clean = np.where(ruled > 0, ground, grey)
    for box, least in _pieces(ink, boxes, height, page.vertical):
        checkpoint()
        left, top, right, bottom = box
        margin = max((bottom - top) // 4, (height * 3 // 4 - (bottom - top)) // 2, 2)
        piece = clean[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
        paper = np.median(np.concatenate([piece[0], piece[-1]]))
        text, score = _read_line(np.pad(piece, margin, constant_values=paper))
        if text and score >= least and (least == _LEAST_SCORE or text.isalnum()):
            half = max(bottom - top, 0.7 * height) / 2
            page.words.append(
                PlacedWord(text, left, (top + bottom) / 2 - half, right, (top + bottom) / 2 + half)
            )
    return page


def _strokes(ink: _Grey, shape: tuple[int, int]) -> _Grey:
    """Return the ink that runs straight for at least the length of `shape`."""
    widened = cv2.dilate(ink, np.ones((2, 1) if shape[0] == 1 else (1, 2), np.uint8))  # a thin line wavers
    return cv2.morphologyEx(widened, cv2.MORPH_OPEN, np.ones((shape[0] | 1, shape[1] | 1), np.uint8))


def _blobs(mask: _Grey) -> list[_Box]:
    return [(x, y, x + w, y + h) for x, y, w, h, _ in cv2.connectedComponentsWithStats(mask)[2][1:].tolist()]


def _pieces(
    ink: _Grey, boxes: list[Any], height: int, walls: list[RuledLine]
) -> Iterator[tuple[_Box, float]]:
    """Yield the box of each cell's text, with the score that it needs.

    The engine's own boxes run across narrow gutters, and miss a digit that stands alone.
    """
    marks = np.array([it for it in _blobs(ink) if (it[2] - it[0]) * (it[3] - it[1]) > height / 6]).reshape(
        -1, 4
    )
    xs, ys = (marks[:, 0] + marks[:, 2]) / 2, (marks[:, 1] + marks[:, 3]) / 2
    free = np.ones(len(marks), bool)
    for left, top, right, bottom in boxes:
        inset = (bottom - top) / 10
        inside = free & (left <= xs) & (xs <= right) & (top + inset <= ys) & (ys <= bottom - inset)
        inside &= marks[:, 3] - marks[:, 1] <= 1.5 * (bottom - top)
        free &= ~inside
        cuts = [
            wall.at for wall in walls if left < wall.at < right and wall.start < (top + bottom) / 2 < wall.end
        ]
        yield from ((box, _LEAST_SCORE) for box in _runs(marks[inside], 0.7 * (bottom - top), cuts))
    tall = marks[:, 3] - marks[:, 1]
    lone = np.zeros_like(ink)
    for left, top, right, bottom in marks[free & (tall > 0.35 * height) & (tall < height)].tolist():
        lone[top:bottom, left : right + height // 2] = 1
    for left, top, right, bottom in _blobs(lone)[:200]:
        yield (left, top, right - height // 2, bottom), _LEAST_SCORE_ALONE


def _runs(marks: NDArray[Any], widest_gap: float, cuts: list[float]) -> list[_Box]:
    """Join the marks of a line into boxes, which end at a wide gap and at a ruled line."""
    runs: list[_Box] = []
    for left, top, right, bottom in sorted(marks.tolist()):
        if runs and left - runs[-1][2] < widest_gap and not any(runs[-1][2] <= cut <= left for cut in cuts):
            last = runs.pop()
            runs.append((last[0], min(last[1], top), max(last[2], right), max(last[3], bottom)))
        else:
            runs.append((left, top, right, bottom))
    return runs
