"""Recognizes a PDF, DOCX or PPTX file by its content, and gathers its text page by page."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from deskhand.errors import Code, DeskhandError

MAX_BYTES = 200_000_000
MAX_SECONDS = 60
SUFFIXES = (".pdf", ".docx", ".pptx", ".xlsx")

_PDF, _ZIP, _OLD_OFFICE = b"%PDF-", b"PK\3\4", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# Viewers skip what a web server put before the header. No text that merely quotes one has the binary mark.
_LATE_PDF = re.compile(rb"%PDF-\d\.\d\s+%[\x80-\xff]{4}")


@dataclass(frozen=True)
class DocumentText:
    """Holds a document's title and text, and notes on the pages that have none."""

    title: str
    text: str
    notes: list[str]  # what has no text


def is_document(start: bytes) -> bool:
    """Tell by a file's first bytes whether it is a PDF or an Office file rather than text."""
    return start.lstrip().startswith((_PDF, _ZIP, _OLD_OFFICE)) or bool(_LATE_PDF.search(start))


def read_document(
    data: bytes, name: str, enough: Callable[[int, int], bool], checkpoint: Callable[[], None]
) -> DocumentText:
    """Read page by page until there are `enough` lines and characters, as a long PDF takes minutes."""
    if data.startswith(_OLD_OFFICE):
        raise DeskhandError(
            Code.UNSUPPORTED,
            f"{name} is in an old Office format, or protected by a password",
            "save it as DOCX or PDF; read_table reads XLS",
        )
    try:
        if data.startswith(_ZIP):
            from deskhand.documents.docx_pptx import open_office

            return _gather(*open_office(data, name), enough, checkpoint)
        from deskhand.documents.pdf import open_pdf

        return _gather(*open_pdf(data, name), enough, checkpoint)
    except DeskhandError:
        raise
    except Exception as error:  # parsers fail on a damaged file with errors of every kind
        raise DeskhandError(
            Code.UNREADABLE,
            f"{name} is damaged or incomplete: {str(error)[:200] or type(error).__name__}",
            "download or save it again",
        ) from error


def _gather(
    title: str,
    unit: str,
    pages: Iterator[str],
    enough: Callable[[int, int], bool],
    checkpoint: Callable[[], None],
) -> DocumentText:
    """Join the pages, each under a heading such as `[page 2]` if the format has a `unit`."""
    deadline = time.monotonic() + MAX_SECONDS
    parts: list[str] = []
    blank: list[int] = []
    lines = characters = 0
    for number, page in enumerate(pages, 1):
        label = f"{unit} {number}"
        if not page.strip():
            blank.append(number)
            label += ": no text"
        heading = f"[{label}]\n" if unit else ""
        parts.append(f"{heading}{page.strip()}".rstrip() + "\n")
        lines += parts[-1].count("\n")
        characters += len(parts[-1])
        if len(blank) < len(parts) and enough(lines, characters):
            break
        checkpoint()
        if time.monotonic() > deadline:
            raise DeskhandError(
                Code.TIMEOUT,
                f"reading {number} {unit}s took more than {MAX_SECONDS} s",
                "ask for an earlier part, or split the document",
            )
    if len(blank) == len(parts):
        return DocumentText(
            title, "", ["it has no text: it is a scan, only pictures, or blank. A scan needs OCR"]
        )
    numbers = ", ".join(map(str, blank[:30])) + (", …" if blank[30:] else "")
    notes = [f"no text on {unit} {numbers}: a scan, a picture, or blank"] if blank else []
    # A font's broken table of characters can give halves of surrogate pairs, which nothing can print.
    return DocumentText(title, "".join(parts).encode(errors="replace").decode(), notes)
