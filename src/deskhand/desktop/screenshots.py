"""Edits and stores screenshots, and maps their points back to the screen."""

import itertools
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from deskhand.desktop.geometry import Point, Rect, ScreenWindow
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

KEPT = 50
_VERSION = 1
_NOTE = "deskhand"
_TAG = 14  # the height of a mark's name
_INKS = ("#d00000", "#0050d0", "#007a30", "#8a00b8", "#a85400")


@dataclass
class ScreenImage:
    """Holds a screenshot together with the part of the screen that it shows."""

    image: Image.Image
    area: Rect  # the part of the screen that it shows

    def cover(self, windows: Sequence[ScreenWindow], is_hidden: Callable[[ScreenWindow], bool]) -> None:
        """Black out what shows of some windows, of those listed front first."""
        mask = Image.new("1", self.image.size)
        for window in reversed(windows):
            ImageDraw.Draw(mask).rectangle(self._corners(window.frame), fill=int(is_hidden(window)))
        self.image.paste("black", mask=mask)

    def shrink(self, longest: int) -> None:
        """Scale the image down until neither side is longer than this."""
        self.image.thumbnail((longest, longest), Image.Resampling.LANCZOS)

    def mark(self, marks: Sequence[tuple[str, Rect]]) -> None:
        """Outline each rectangle of the screen, and tag it with its text."""
        draw = ImageDraw.Draw(self.image)
        font = ImageFont.load_default(12)
        inks = list(zip(marks, itertools.cycle(_INKS), strict=False))
        for (_, rect), ink in inks:
            draw.rectangle(self._corners(rect), outline=ink, width=2)
        tags: list[Rect] = []
        for (text, rect), ink in inks:  # after all the outlines, so that none crosses a name
            tag = self._room(rect, round(draw.textlength(text, font)) + 4, tags)
            tags.append(tag)
            draw.rectangle((tag.x, tag.y, tag.x + tag.width - 1, tag.y + tag.height - 1), fill=ink)
            draw.text((tag.x + 2, tag.y - 1), text, "white", font)

    def keep(self, folder: Path, most: int | None = None) -> Path:
        """Save it under a new id, which is the file's stem. Only the newest are kept."""
        folder.mkdir(parents=True, exist_ok=True)
        notes = PngImagePlugin.PngInfo()
        notes.add_text(_NOTE, json.dumps({"version": _VERSION, "area": self.area}))
        path = folder / f"s{os.urandom(4).hex()}.png"
        self.image.save(path, pnginfo=notes, compress_level=3)
        for old in sorted(folder.glob("s*.png"), key=_age)[: -(most or KEPT)]:
            old.unlink(missing_ok=True)
        return path

    def _room(self, rect: Rect, width: int, taken: list[Rect]) -> Rect:
        """Find a place for a tag on the edge of an element, clear of the other tags if it can be."""
        left, top, right, bottom = self._corners(rect)
        x = max(0, min(max(left, right - width), self.image.width - width))
        heights = (top - _TAG // 2, bottom - _TAG // 2, top + _TAG // 2 + 1, top - _TAG * 3 // 2)
        places = [Rect(x, max(0, min(y, self.image.height - _TAG)), width, _TAG) for y in heights]
        return next((place for place in places if not any(map(place.overlap, taken))), places[0])

    def _corners(self, rect: Rect) -> tuple[int, int, int, int]:
        x, y, width, height = rect.mapped(self.area, Rect(0, 0, *self.image.size))
        return x, y, x + max(0, width - 1), y + max(0, height - 1)


def on_screen(folder: Path, id: str, point: Point) -> Point:
    """Return the screen point that a point of a kept screenshot shows."""
    path = folder / f"{id}.png"
    if not re.fullmatch(r"s[0-9a-f]{8}", id) or not path.exists():
        hint = msg("pass the id that ui_screenshot returned; the last {count} are kept", count=KEPT)
        raise DeskhandError(Code.NOT_FOUND, msg("there is no screenshot {id!r}", id=id[:40]), hint)
    with Image.open(path) as image:
        area, (width, height) = Rect(*json.loads(image.info[_NOTE])["area"]), image.size
    if not Rect(0, 0, width, height).holds(*point):
        message = msg(
            "{point} is outside the screenshot, which is {width}x{height}",
            point=point,
            width=width,
            height=height,
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("count from its top left corner"))
    return area.x + point[0] * area.width // width, area.y + point[1] * area.height // height


def _age(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another process has just pruned it
        return 0
