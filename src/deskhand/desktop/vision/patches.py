"""Compares small images of a target, to check that it is still there or to find it again."""

import base64
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from PIL import Image, ImageChops

from deskhand.desktop.geometry import Point, Rect
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

LARGEST = 600
_LOWEST_LINE = 12  # of text, in pixels
_ROWS_LOOKED_UP = 5
_MOST_HITS = 500  # a row that is in more places tells nothing
_NOTICED = 40  # the least difference in a colour that counts


@dataclass(frozen=True)
class Patch:
    """Holds a small image that was cut from a window's picture."""

    image: Image.Image

    @classmethod
    def cut(cls, picture: Image.Image, box: Rect) -> "Patch":
        """Cut a patch out of a picture."""
        return cls(picture.crop(corners(box)).convert("RGB"))

    @classmethod
    def parse(cls, text: str) -> "Patch":
        """Read a patch from the text that `text` wrote."""
        with (
            suppress(ValueError, OSError, Image.DecompressionBombError),
            Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as image,
        ):
            if max(image.size) <= LARGEST:
                return cls(image.convert("RGB"))
        message = msg("the image is not a PNG of up to {limit} pixels a side, in base64", limit=LARGEST)
        raise DeskhandError(Code.INVALID_ARGS, message, msg("record or teach the target again"))

    def text(self) -> str:
        """Write the patch as a PNG in base64."""
        file = io.BytesIO()
        self.image.save(file, "PNG", optimize=True)
        return base64.b64encode(file.getvalue()).decode()

    @property
    def is_blank(self) -> bool:
        """Return whether nothing is drawn on it, so that it fits in too many places to prove anything."""
        return ink(self.image).getbbox() is None

    @property
    def is_a_caret(self) -> bool:
        """Return whether it holds a caret and nothing else."""
        return bool((edges := ink(self.image).getbbox()) and _is_caret(edges))

    def is_but_for_caret(self, other: "Patch") -> bool:
        """Return whether two patches differ in a caret at most."""
        return not (changed := difference(self.image, other.image).getbbox()) or _is_caret(changed)

    @property
    def colours(self) -> list[Any]:
        """List its colours, the commonest first."""
        counted = self.image.getcolors(self.image.width * self.image.height) or []
        return [colour for _, colour in sorted(counted, reverse=True)]

    def is_highlighted(self, paper: Any) -> bool:
        """Return whether a field shows selected text: a band, mostly of one colour, that is not its paper."""
        band = next((colour for colour in self.colours if colour != paper), None)
        if band is None:
            return False
        own = ImageChops.invert(difference(self.image, Image.new("RGB", self.image.size, band), least=1))
        if not (edges := own.getbbox()) or _is_caret(edges) or edges[3] - edges[1] < _LOWEST_LINE:
            return False
        part = own.crop(edges)
        top = part.crop((0, 0, part.width, 2))
        return top.histogram()[255] > 1.2 * part.width

    def is_at(self, picture: Image.Image, x: int, y: int) -> bool:
        """Return whether the picture shows this patch with its corner at that point."""
        return not difference(self.image, picture.crop(corners(Rect(x, y, *self.image.size)))).getbbox()

    def find(self, picture: Image.Image) -> Rect | None:
        """Return its place in a picture, if it has exactly one. Its busiest rows are looked up as bytes."""
        if self.is_blank:
            return None
        width, height = self.image.size
        own, pixels = self.image.tobytes(), picture.tobytes()
        rows = [own[3 * width * y :][: 3 * width] for y in range(height)]
        candidates: set[Point] = set()
        for y in sorted(range(height), key=lambda y: -_edges(rows[y]))[:_ROWS_LOOKED_UP]:
            starts = [hit.start() for hit in islice(re.finditer(re.escape(rows[y]), pixels), _MOST_HITS)]
            if len(starts) < _MOST_HITS:
                places = (divmod(start // 3, picture.width) for start in starts)
                candidates.update((left, top - y) for top, left in places)
        found = [Rect(x, y, width, height) for x, y in candidates if self.is_at(picture, x, y)]
        return found[0] if len(found) == 1 else None


def _is_caret(edges: tuple[int, int, int, int]) -> bool:
    left, top, right, bottom = edges
    return bottom - top >= max(_LOWEST_LINE, 5 * (right - left))


def _edges(row: bytes) -> int:
    return sum(one != other for one, other in zip(row, row[3:], strict=False))


def around(point: Point, reach: int, picture: Image.Image) -> Rect:
    """Return the square around a point, as far as it lies in the picture."""
    box = Rect(point[0] - reach, point[1] - reach, 2 * reach, 2 * reach)
    return box.overlap(Rect(0, 0, *picture.size)) or box


def corners(box: Rect) -> tuple[int, int, int, int]:
    """Return a box as PIL takes it: left, top, right and bottom."""
    return box.x, box.y, box.x + box.width, box.y + box.height


def difference(one: Image.Image, other: Image.Image, least: int = _NOTICED) -> Image.Image:
    """Return a mask of the pixels that differ."""
    red, green, blue = ImageChops.difference(one, other).split()
    most = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    return most.point([0] * least + [255] * (256 - least))


def ink(image: Image.Image) -> Image.Image:
    """Return a mask of what is drawn on the colour of the top right corner."""
    ground = image.crop((image.width - 1, 0, image.width, 1)).resize(image.size)
    return difference(image, ground, least=20)


class KnownPlace(NamedTuple):
    """Holds a place that a person or a model pointed at, and how it looked, in the picture's pixels."""

    role: str | None
    box: Rect  # the point, or all of a field
    area: Rect  # that the patches show
    patches: list[Patch]  # with the pointer away, and on it

    def holds(self, picture: Image.Image) -> bool:
        """Return whether the place still looks in this picture as it did."""
        return any(patch.is_at(picture, self.area.x, self.area.y) for patch in self.patches)
