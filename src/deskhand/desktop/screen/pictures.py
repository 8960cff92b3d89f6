"""Screenshots: covering what may not be seen, shrinking, marking, and mapping points back to the screen."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from deskhand.desktop.screen.shapes import Point, Rect, ScreenWindow
from deskhand.errors import Code, DeskhandError

KEPT = 50
_VERSION = 1
_NOTE = "deskhand"
_INKS = ("#d00000", "#0050d0", "#007a30", "#8a00b8", "#a85400")


@dataclass
class Picture:
    image: Image.Image
    area: Rect  # the part of the screen that it shows

    def cover(self, windows: Sequence[ScreenWindow], is_hidden: Callable[[ScreenWindow], bool]) -> None:
        """Black out what shows of some windows, of those listed front first."""
        mask = Image.new("1", self.image.size)
        for window in reversed(windows):
            ImageDraw.Draw(mask).rectangle(self._corners(window.frame), fill=int(is_hidden(window)))
        self.image.paste("black", mask=mask)

    def shrink(self, longest: int) -> None:
        self.image.thumbnail((longest, longest), Image.Resampling.LANCZOS)

    def mark(self, marks: Sequence[tuple[str, Rect]]) -> None:
        draw = ImageDraw.Draw(self.image)
        font = ImageFont.load_default(12)
        inked = [(text, self._corners(rect), _INKS[n % len(_INKS)]) for n, (text, rect) in enumerate(marks)]
        for _, corners, ink in inked:
            draw.rectangle(corners, outline=ink, width=2)
        for text, (left, top, right, _), ink in inked:  # after all the outlines, so that none crosses a name
            width = draw.textlength(text, font) + 4
            x, y = max(0, left, min(right, self.image.width) - width), max(0, top - 7)
            draw.rectangle((x, y, x + width, y + 13), fill=ink)
            draw.text((x + 2, y - 1), text, "white", font)

    def keep(self, folder: Path) -> Path:
        """Save it under a new id, which is the file's stem. Only the newest are kept."""
        folder.mkdir(exist_ok=True)
        notes = PngImagePlugin.PngInfo()
        notes.add_text(_NOTE, json.dumps({"version": _VERSION, "area": self.area}))
        path = folder / f"s{os.urandom(4).hex()}.png"
        self.image.save(path, pnginfo=notes, compress_level=3)
        for old in sorted(folder.glob("s*.png"), key=_age)[:-KEPT]:
            old.unlink(missing_ok=True)
        return path

    def _corners(self, rect: Rect) -> tuple[int, int, int, int]:
        across, down = self.image.width / self.area.width, self.image.height / self.area.height
        left, top = round((rect.x - self.area.x) * across), round((rect.y - self.area.y) * down)
        width, height = max(1, round(rect.width * across)), max(1, round(rect.height * down))
        return left, top, left + width - 1, top + height - 1


def on_screen(folder: Path, id: str, point: Point) -> Point:
    """The screen point that a point of a kept screenshot shows."""
    path = folder / f"{id}.png"
    if not re.fullmatch(r"s[0-9a-f]{8}", id) or not path.exists():
        hint = f"pass the id that ui_screenshot returned; the last {KEPT} are kept"
        raise DeskhandError(Code.NOT_FOUND, f"there is no screenshot {id[:40]!r}", hint)
    with Image.open(path) as image:
        area, (width, height) = Rect(*json.loads(image.info[_NOTE])["area"]), image.size
    if not Rect(0, 0, width, height).holds(*point):
        message = f"{point} is outside the screenshot, which is {width}x{height}"
        raise DeskhandError(Code.INVALID_ARGS, message, "count from its top left corner")
    return area.x + point[0] * area.width // width, area.y + point[1] * area.height // height


def _age(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another process has just pruned it
        return 0
