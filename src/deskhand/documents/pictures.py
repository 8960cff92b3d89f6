"""Opens picture files as documents or for a model, and draws a PDF's pages as pictures, for OCR."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from deskhand.documents import ocr
from deskhand.documents.content import DocumentPage, PagedDocument
from deskhand.documents.layout import page_text
from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import msg

MAX_PIXELS = 150_000_000
LONGEST_SIDE = 2400  # A4 at 200 dots an inch

# Providers shrink a larger picture anyway, and this many pixels of noise still fit in 5 MB of base64.
MODEL_SIDE, MODEL_PIXELS = 1568, 1_150_000

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe


def open_picture(data: bytes, name: str, checkpoint: Callable[[], None]) -> PagedDocument:
    """Open a picture, or each page of a TIFF file."""
    file = _open_file(data, name)
    if not ocr.has_ocr():
        message = msg("{name} is a picture, and reading it needs OCR, which is not installed", name=name)
        raise DeskhandError(Code.UNSUPPORTED, message, ocr.HOW_TO_GET)
    has_pages = file.format == "TIFF" and getattr(file, "n_frames", 1) > 1

    def pages() -> Iterator[DocumentPage]:
        from deskhand.documents.scans import read_scan

        for frame in ImageSequence.Iterator(file) if has_pages else [file]:
            if frame.width * frame.height > MAX_PIXELS:
                raise _too_large(name)
            layout = read_scan(_as_on_paper(frame), checkpoint)
            yield DocumentPage(page_text(layout), layout=layout, by_ocr=True)

    return PagedDocument("", "page" if has_pages else "", pages())


def as_small_png(data: bytes, name: str) -> tuple[bytes, tuple[int, int]]:
    """Return a picture's first frame as a PNG, upright and without metadata, and its own size."""
    try:
        return _as_small_png(data, name)
    except (OSError, ValueError, SyntaxError) as error:  # Pillow raises each of them for a damaged file
        message = msg("{name} is damaged or incomplete: {cause}", name=name, cause=cause_of(error))
        raise DeskhandError(Code.UNREADABLE, message, msg("download or save it again")) from error


def _as_small_png(data: bytes, name: str) -> tuple[bytes, tuple[int, int]]:
    file = _open_file(data, name)
    if file.width * file.height > MAX_PIXELS:
        raise _too_large(name)
    picture = ImageOps.exif_transpose(file)
    width, height = picture.size
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda value: value / 256)
    picture = picture.convert("RGBA")
    scale = min(MODEL_SIDE / max(width, height), (MODEL_PIXELS / (width * height)) ** 0.5)
    picture.thumbnail((max(width * scale, 1), max(height * scale, 1)), Image.Resampling.LANCZOS)
    plain = Image.new("RGB", picture.size, "white")
    plain.paste(picture, mask=picture)
    plain.save(png := io.BytesIO(), "PNG", compress_level=3)
    return png.getvalue(), (width, height)


def _open_file(data: bytes, name: str) -> Image.Image:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            return Image.open(io.BytesIO(data), formats=_FORMATS)
        except UnidentifiedImageError:
            raise ValueError(msg("it begins like a picture, but is none")) from None
        except Image.DecompressionBombError:
            raise _too_large(name) from None


def _too_large(name: str) -> DeskhandError:
    return DeskhandError(
        Code.LIMIT,
        msg("{name} has over {limit:,} pixels", name=name, limit=MAX_PIXELS),
        msg("make it smaller"),
    )


def _as_on_paper(frame: Image.Image) -> Image.Image:
    """Return a picture upright, in grey on white, with square pixels and no more of them than OCR needs."""
    across, down = (float(it) or 1.0 for it in frame.info.get("dpi", (1, 1)))
    frame.draft("L", (LONGEST_SIDE, LONGEST_SIDE))
    picture = ImageOps.exif_transpose(frame)
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda value: value / 256)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    picture = picture.convert("L")
    if 1.5 < across / down < 2.5:  # a fax
        picture = picture.resize((picture.width, round(picture.height * across / down)))
    # A till's long receipt keeps its width.
    scale = min(
        LONGEST_SIDE / (picture.width * picture.height * 1.41) ** 0.5, 3 * LONGEST_SIDE / max(picture.size)
    )
    if scale < 1:
        size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
        picture = picture.resize(size, Image.Resampling.LANCZOS)
    return picture


def render_page(data: bytes, index: int) -> Image.Image:
    """Draw a page of a PDF in grey, without its annotations."""
    import pypdfium2

    with _pdfium_lock, pypdfium2.PdfDocument(data) as document:
        page = document[index]
        bitmap = page.render(scale=LONGEST_SIDE / max(page.get_size()), grayscale=True, draw_annots=False)
        picture: Image.Image = bitmap.to_pil().convert("L")
        bitmap.close()
        return picture
