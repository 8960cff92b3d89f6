"""Prepares a picture for a document: upright, in PNG or JPEG, and with its size on the page."""

from io import BytesIO
from typing import NamedTuple

from PIL import ExifTags, Image, ImageOps

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

MAX_BYTES = 50_000_000
MAX_PIXELS = 60_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
_SCREEN_DPI = 96


class PagePicture(NamedTuple):
    """Holds a picture's bytes, and its size in points."""

    data: bytes
    format: str  # "png" or "jpeg"
    width: float
    height: float

    def fitted(self, width: float, height: float) -> tuple[float, float]:
        """Return its size, made smaller if need be to fit a box."""
        scale = min(1, width / self.width, height / self.height)
        return self.width * scale, self.height * scale


def prepare_picture(data: bytes, name: str) -> PagePicture:
    """Decode a picture. It is saved afresh without its metadata, which can tell where a photo was taken."""
    too_large = DeskhandError(
        Code.LIMIT,
        msg("{name} has over {limit:,} pixels", name=name, limit=MAX_PIXELS),
        msg("make it smaller"),
    )
    file = BytesIO()
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            is_photo = image.format in ("JPEG", "MPO")
            dpi = max(float(image.info.get("dpi", (0,))[0]), _SCREEN_DPI)
            is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
            upright = ImageOps.exif_transpose(image) if is_turned else image
            pixels = upright.convert("RGBA" if upright.has_transparency_data else "RGB")
            pixels.info.clear()
            pixels.save(file, "JPEG" if is_photo else "PNG", quality=90)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise DeskhandError(
            Code.UNREADABLE,
            msg(
                "{name} is damaged, or is not a picture in {formats}",
                name=name,
                formats=joined(", ", _FORMATS),
            ),
            msg("convert it to PNG or JPEG"),
        ) from error
    width, height = (side * 72 / dpi for side in pixels.size)
    return PagePicture(file.getvalue(), "jpeg" if is_photo else "png", width, height)
