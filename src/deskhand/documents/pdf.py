"""Extracts the text of a PDF, with its form fields and comments, and with its tables in columns."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pypdf

from deskhand.errors import Code, DeskhandError

_MAX_FIELD_DEPTH = 20
_GAP = re.compile(r" {4,}")
_MOST_WORDS_IN_A_CELL = 3


def open_pdf(data: bytes, name: str) -> tuple[str, str, Iterator[str]]:
    """Return a PDF's title, the word "page", and its pages' texts, which are read as they are asked for."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it logs each flaw that it repairs
    reader = pypdf.PdfReader(io.BytesIO(data[max(data.find(b"%PDF-"), 0) :]))
    if reader.is_encrypted and not reader.decrypt(""):
        raise DeskhandError(Code.UNREADABLE, f"{name} needs a password", "save a copy without one")
    title = reader.metadata.title if reader.metadata else None

    def text_of(page: pypdf.PageObject) -> str:
        # What was typed into a form or a comment is not part of the page's own text.
        annotations = (annotation.get_object() for annotation in page.annotations or ())
        texts = (_annotation_text(annotation) for annotation in annotations if isinstance(annotation, dict))
        return "\n".join([_page_text(page), *dict.fromkeys(filter(None, texts))])

    return title if isinstance(title, str) else "", "page", map(text_of, reader.pages)


def _annotation_text(annotation: Any) -> str:
    """Return a form field's name and value, or a comment's words."""
    if annotation.get("/Subtype") != "/Widget" and "/FT" not in annotation:
        words = annotation.get("/Contents") and annotation["/Contents"]
        is_comment = (
            isinstance(words, str) and words.strip() and annotation.get("/Subtype") not in ("/Link", "/Popup")
        )
        return f"[comment] {words}" if is_comment else ""
    # A widget may be only one face of its field, which then holds the name and the value.
    fields = [annotation]
    while "/Parent" in fields[-1] and len(fields) < _MAX_FIELD_DEPTH:
        fields.append(fields[-1]["/Parent"])
    name = ".".join(str(field["/T"]) for field in reversed(fields) if "/T" in field)
    value = next((field["/V"] for field in fields if "/V" in field), None)
    is_button = any(field.get("/FT") == "/Btn" for field in fields)
    values = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
    shown = ", ".join(each.removeprefix("/") if is_button else each for each in values)
    return f"{name}: {shown}" if values else ""


def _page_text(page: Any) -> str:
    """Return a page's text as it is laid out if it has a table, and otherwise in the order of reading."""
    flowing: str = page.extract_text()
    with suppress(Exception):  # the layout mode fails on pages that the plain one can read
        lines = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False).splitlines()
        if _has_table(lines):
            # The layout leaves out rotated text, and what is drawn from another object, such as a stamp.
            placed = "".join("".join(lines).split())
            rest = [line for line in flowing.splitlines() if any(it not in placed for it in line.split())]
            margin = min(len(line) - len(line.lstrip()) for line in lines if line.strip())
            spelled = {"".join(line.split()): line.strip() for line in flowing.splitlines()}
            return "\n".join([*(_respelled(line[margin:].rstrip(), spelled) for line in lines), *rest])
    return flowing


def _respelled(line: str, spelled: dict[str, str]) -> str:
    """Give a line of prose its own spaces back, which the layout doubles or drops."""
    words = line.split()
    if _GAP.search(line.strip()) or sum(map(str.isalpha, words)) * 2 <= len(words):
        return line
    return line[: -len(line.lstrip())] + spelled.get("".join(words), line.lstrip())


def _has_table(lines: list[str]) -> bool:
    """Tell a table's rows from the lines of prose, also where that is set in two columns."""
    split = [cells for line in lines if len(cells := _GAP.split(line.strip())) > 1]
    rows = sum(any(len(cell.split()) <= _MOST_WORDS_IN_A_CELL for cell in cells) for cells in split)
    return rows >= 2 and rows * 2 > len(split)
