"""The text of PDF, DOCX and PPTX files, known by their content."""

import io
import logging
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from deskhand.documents.pdf import page_text
from deskhand.errors import Code, DeskhandError

MAX_BYTES = 200_000_000
MAX_SECONDS = 60
SUFFIXES = (".pdf", ".docx", ".pptx", ".xlsx")

_MAX_FIELD_DEPTH = 20
_PDF, _ZIP, _OLD_OFFICE = b"%PDF-", b"PK\3\4", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# Viewers skip what a web server put before the header. No text that merely quotes one has the binary mark.
_LATE_PDF = re.compile(rb"%PDF-\d\.\d\s+%[\x80-\xff]{4}")


@dataclass(frozen=True)
class DocumentText:
    title: str
    text: str
    notes: list[str]  # what has no text


def is_document(start: bytes) -> bool:
    return start.lstrip().startswith((_PDF, _ZIP, _OLD_OFFICE)) or bool(_LATE_PDF.search(start))


def read_document(
    data: bytes, name: str, enough: Callable[[int, int], bool], checkpoint: Callable[[], None]
) -> DocumentText:
    """Reads page by page until there are `enough` lines and characters, as a long PDF takes minutes."""
    if data.startswith(_OLD_OFFICE):
        message = f"{name} is in an old Office format, or protected by a password"
        raise DeskhandError(Code.UNSUPPORTED, message, "save it as DOCX or PDF; read_table reads XLS")
    try:
        title, unit, pages = _open_office(data, name) if data.startswith(_ZIP) else _open_pdf(data, name)
        return _gather(title, unit, pages, enough, checkpoint)
    except DeskhandError:
        raise
    except Exception as error:  # parsers fail on a damaged file with errors of every kind
        message = f"{name} is damaged or incomplete: {str(error)[:200] or type(error).__name__}"
        raise DeskhandError(Code.UNREADABLE, message, "download or save it again") from error


def _gather(
    title: str,
    unit: str,
    pages: Iterator[str],
    enough: Callable[[int, int], bool],
    checkpoint: Callable[[], None],
) -> DocumentText:
    deadline = time.monotonic() + MAX_SECONDS
    parts: list[str] = []
    blank: list[int] = []
    lines = characters = 0
    for number, page in enumerate(pages, 1):
        if not page.strip():
            blank.append(number)
        heading = f"[{unit} {number}{'' if page.strip() else ': no text'}]\n" if unit else ""
        parts.append(f"{heading}{page.strip()}".rstrip() + "\n")
        lines, characters = lines + parts[-1].count("\n"), characters + len(parts[-1])
        if len(blank) < len(parts) and enough(lines, characters):
            break
        checkpoint()
        if time.monotonic() > deadline:
            message = f"reading {number} {unit}s took more than {MAX_SECONDS} s"
            raise DeskhandError(Code.TIMEOUT, message, "ask for an earlier part, or split the document")
    if len(blank) == len(parts):
        return DocumentText(
            title, "", ["it has no text: it is a scan, only pictures, or blank. A scan needs OCR"]
        )
    numbers = ", ".join(map(str, blank[:30])) + (", …" if blank[30:] else "")
    notes = [f"no text on {unit} {numbers}: a scan, a picture, or blank"] if blank else []
    # A font's broken table of characters can give halves of surrogate pairs, which nothing can print.
    return DocumentText(title, "".join(parts).encode(errors="replace").decode(), notes)


def _open_pdf(data: bytes, name: str) -> tuple[str, str, Iterator[str]]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each flaw that it repairs
    reader = pypdf.PdfReader(io.BytesIO(data[max(data.find(_PDF), 0) :]))
    if reader.is_encrypted and not reader.decrypt(""):
        raise DeskhandError(Code.UNREADABLE, f"{name} needs a password", "save a copy without one")
    title = reader.metadata.title if reader.metadata else None

    def text_of(page: pypdf.PageObject) -> str:
        # What was typed into a form or a comment is not part of the page's own text.
        marks = (mark.get_object() for mark in page.annotations or ())
        said = (_annotation_text(mark) for mark in marks if isinstance(mark, dict))
        return "\n".join([page_text(page), *dict.fromkeys(filter(None, said))])

    return title if isinstance(title, str) else "", "page", map(text_of, reader.pages)


def _annotation_text(mark: Any) -> str:
    """Return a form field's name and value, or a comment's words."""
    if mark.get("/Subtype") != "/Widget" and "/FT" not in mark:
        words = mark.get("/Contents") and mark["/Contents"]
        is_comment = (
            isinstance(words, str) and words.strip() and mark.get("/Subtype") not in ("/Link", "/Popup")
        )
        return f"[comment] {words}" if is_comment else ""
    # A widget may be only one face of its field, which then holds the name and the value.
    fields = [mark]
    while "/Parent" in fields[-1] and len(fields) < _MAX_FIELD_DEPTH:
        fields.append(fields[-1]["/Parent"])
    name = ".".join(str(field["/T"]) for field in reversed(fields) if "/T" in field)
    value = next((field["/V"] for field in fields if "/V" in field), None)
    is_button = any(field.get("/FT") == "/Btn" for field in fields)
    values = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    shown = ", ".join(each.removeprefix("/") if is_button else each for each in values)
    return f"{name}: {shown}" if values else ""


def _open_office(data: bytes, name: str) -> tuple[str, str, Iterator[str]]:
    from deskhand.documents import docx_pptx

    package = docx_pptx.Package(data)
    main = next(iter(package.related("", "officeDocument").values()), "")
    if main.startswith("word/"):
        return package.title(), "", iter([docx_pptx.word_text(package, main)])
    if main.startswith("ppt/"):
        return package.title(), "slide", docx_pptx.slide_texts(package, main)
    if main.startswith("xl/"):
        raise DeskhandError(Code.UNSUPPORTED, f"{name} is a workbook", "use read_table")
    message = f"{name} is a ZIP archive, not text, PDF, DOCX or PPTX"
    raise DeskhandError(Code.UNREADABLE, message, "unpack or convert it with a command")
