"""Reads a PDF's pages, with their form fields, comments and links, and by OCR where a page is a scan.

pypdf opens the file and reads its annotations. pdfminer tells where each character stands, which pypdf does
not; where pdfminer cannot read a page, pypdf's plain text is used.
"""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pypdf
from pdfminer.pdfinterp import PDFResourceManager
from pdfminer.pdfpage import PDFPage

from deskhand.documents import ocr
from deskhand.documents.content import DocumentPage, Omission, PagedDocument
from deskhand.documents.layout import PageLayout, PlacedWord, page_text
from deskhand.documents.marks import linked
from deskhand.documents.pdf_layout import UNKNOWN, DrawnPage
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_MAX_FIELD_DEPTH = 20
_MOST_LETTERS_ON_A_SCAN = 200  # a stamp, a page number or the scanner's name
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def open_pdf(data: bytes, name: str, checkpoint: Callable[[], None], use_ocr: bool) -> PagedDocument:
    """Open a PDF."""
    for library in ("pypdf", "pdfminer"):
        logging.getLogger(library).setLevel(logging.CRITICAL)  # they log each flaw that they repair
    data = data[max(data.find(b"%PDF-"), 0) :]
    reader = pypdf.PdfReader(io.BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise DeskhandError(
            Code.UNREADABLE, msg("{name} needs a password", name=name), msg("save a copy without one")
        )
    title = reader.metadata.title if reader.metadata else None
    return PagedDocument(
        title if isinstance(title, str) else "", "page", _pages(data, reader, checkpoint, use_ocr)
    )


def _pages(
    data: bytes, reader: pypdf.PdfReader, checkpoint: Callable[[], None], use_ocr: bool
) -> Iterator[DocumentPage]:
    fonts, twins = PDFResourceManager(), PDFPage.get_pages(io.BytesIO(data))
    for index, source in enumerate(reader.pages):
        drawn = None
        try:
            twin = next(twins)
            if source.indirect_reference and twin.pageid == source.indirect_reference.idnum:
                drawn = DrawnPage(fonts, twin, checkpoint)
        except DeskhandError:
            raise
        except Exception:  # pypdf repairs more flaws than pdfminer does
            drawn = None
        listed = source.annotations
        annotations = [it.get_object() for it in listed] if isinstance(listed, list) else []
        annotations = [it for it in annotations if isinstance(it, dict)]
        page = _read_page(source, drawn, annotations)
        if _is_scan(page, drawn):
            if use_ocr and ocr.can_read_pdfs():
                page = _read_scan(page, data, index, checkpoint)
            else:
                page.needs_ocr = True
        # What was typed into a form or a comment is not part of the page's own text.
        texts = [_annotation_text(it, page, drawn) for it in annotations]
        page.text = "\n".join(filter(None, [page.text, *dict.fromkeys(texts)]))
        if drawn and page.layout and not page.by_ocr:
            page.layout.words += _filled_in(annotations, drawn)
        if index == 0:
            page.left_out += _left_out_of_file(reader)
        yield page


def _read_page(source: pypdf.PageObject, drawn: DrawnPage | None, annotations: list[Any]) -> DocumentPage:
    if drawn is None:
        return DocumentPage(source.extract_text())
    struck = [box for it in annotations if it.get("/Subtype") == "/StrikeOut" for box in _boxes(it, drawn)]
    layout, turned = drawn.layout(struck)
    page = DocumentPage("\n".join([page_text(layout), *turned]).strip("\n"), layout=layout)
    if drawn.lacks_font_tables or _RIGHT_TO_LEFT.search(page.text):
        page = DocumentPage(source.extract_text())
    page.left_out += [Omission("picture")] * len(drawn.pictures)
    if UNKNOWN in page.text:
        page.left_out += [Omission("unreadable character", UNKNOWN)] * page.text.count(UNKNOWN)
    return page


def _is_scan(page: DocumentPage, drawn: DrawnPage | None) -> bool:
    """Tell whether most of what a page shows can only be read from its picture."""
    letters, unknown = len("".join(page.text.split())), page.text.count(UNKNOWN)
    if drawn is None:
        return not letters
    if not letters:
        return bool(drawn.pictures or drawn.shapes)
    return unknown * 3 > letters or (sum(drawn.pictures) > 0.5 and letters < _MOST_LETTERS_ON_A_SCAN)


def _read_scan(page: DocumentPage, data: bytes, index: int, checkpoint: Callable[[], None]) -> DocumentPage:
    """Read a page by OCR. Its own text is kept where OCR finds little more."""
    from deskhand.documents import pictures, scans

    layout = scans.read_scan(pictures.render_page(data, index), checkpoint)
    own = len("".join(page.text.replace(UNKNOWN, "").split()))
    if sum(len(word.text.replace(" ", "")) for word in layout.words) <= 1.1 * own:
        return page
    return DocumentPage(page_text(layout), layout=layout, by_ocr=True)


def _boxes(annotation: Any, drawn: DrawnPage) -> list[PlacedWord]:
    """Return the boxes that an annotation covers, one for each line of the text that it marks."""
    with suppress(KeyError, IndexError, TypeError, ValueError):
        if "/QuadPoints" not in annotation:
            return [drawn.place("", [float(it) for it in annotation["/Rect"]])]
        numbers = [float(it) for it in annotation["/QuadPoints"]]
        quads = [(numbers[at : at + 8 : 2], numbers[at + 1 : at + 8 : 2]) for at in range(0, len(numbers), 8)]
        return [drawn.place("", (min(xs), min(ys), max(xs), max(ys))) for xs, ys in quads]
    return []


def _covered(boxes: list[PlacedWord], layout: PageLayout | None) -> str:
    return " ".join(
        word.text
        for box in boxes
        for word in (layout.words if layout else ())
        if box.top < word.middle < box.bottom and word.left < box.right - 1 and box.left + 1 < word.right
    )


def _annotation_text(annotation: Any, page: DocumentPage, drawn: DrawnPage | None) -> str:
    """Return a form field's name and value, a link's address, or a comment's words."""
    kind = annotation.get("/Subtype")
    if kind == "/Widget" or "/FT" in annotation:
        name, value = _field(annotation)
        return f"{name}: {value}" if value else ""
    if kind == "/Link":
        action = annotation.get("/A") and annotation["/A"]
        address = action.get("/URI") and action["/URI"] if isinstance(action, dict) else None
        if not isinstance(address, str):
            return ""
        words = _covered(_boxes(annotation, drawn), page.layout) if drawn and not page.by_ocr else ""
        return f"[link] {linked(words, address) if words else address}"
    if kind in ("/FileAttachment", "/Sound", "/Movie", "/RichMedia", "/Ink"):
        file = annotation.get("/FS") and annotation["/FS"]
        name = str(file.get("/UF") or file.get("/F", "")) if isinstance(file, dict) else ""
        page.left_out.append(Omission("drawing by hand" if kind == "/Ink" else "attachment", name))
    words = annotation.get("/Contents") and annotation["/Contents"]
    if kind == "/Stamp" and not words:
        return f"[stamp] {str(annotation.get('/Name', '')).removeprefix('/')}".strip()
    return f"[comment] {words}" if isinstance(words, str) and words.strip() and kind != "/Popup" else ""


def _field(widget: Any) -> tuple[str, str]:
    """Return a form field's name, and its value as the form shows it."""
    # A widget may be only one face of its field, which then holds the name and the value.
    fields = [widget]
    while "/Parent" in fields[-1] and len(fields) < _MAX_FIELD_DEPTH:
        fields.append(fields[-1]["/Parent"])

    def inherited(key: str) -> Any:
        return next((field[key] for field in fields if key in field), None)

    name = ".".join(str(field["/T"]) for field in reversed(fields) if "/T" in field)
    value, options = inherited("/V"), inherited("/Opt") or []
    if inherited("/FT") == "/Btn":
        is_tick_box = not int(inherited("/Ff") or 0) & 0x18000  # neither a radio button nor a push button
        state = str(value or (widget.get("/AS", "/Off") if is_tick_box else "")).removeprefix("/")
        if state.isdecimal() and int(state) < len(options):
            state = str(options[int(state)].get_object())
        return name, {"Off": "[ ]", "Yes": "[x]", "On": "[x]"}.get(state, state) if is_tick_box else state
    if inherited("/FT") == "/Sig":
        return name, "[signature]" if value else ""
    pairs = (option.get_object() for option in options)
    labels = {str(pair[0]): str(pair[-1]) for pair in pairs if isinstance(pair, list) and pair}
    values = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    return name, ", ".join(labels.get(each, each) for each in values)


def _filled_in(annotations: list[Any], drawn: DrawnPage) -> Iterator[PlacedWord]:
    """Yield the values of a form's fields as words, so that they count among a table's cells."""
    for widget in annotations:
        if widget.get("/Subtype") == "/Widget" and (value := _field(widget)[1]):
            value = "[ ]" if widget.get("/AS") == "/Off" else value
            for box in _boxes(widget, drawn):
                half = min(box.size / 2, 5)
                yield PlacedWord(
                    value, box.left + 1, box.middle - half, box.right - 1, box.middle + half, is_apart=True
                )


def _left_out_of_file(reader: pypdf.PdfReader) -> list[Omission]:
    """Name the attached files, and a form whose fields are not on the pages."""
    names = []
    with suppress(Exception):  # a flaw here must not cost the text
        names += [Omission("attachment", name) for name in reader.attachments]
        if reader.root_object.get("/NeedsRendering"):
            names.append(Omission("XFA form"))
    return names
