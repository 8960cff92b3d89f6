"""Defines what the reader of each format gives: pages, with their text and their tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from deskhand.documents.layout import PageLayout
from deskhand.i18n import msg


@dataclass
class DocumentTable:
    """Holds a table's cells as a rectangular grid, with its header as a row like any other."""

    rows: list[list[str]]
    # The top, left, bottom and right of each merged cell, from 0 and inclusive. Its text is at the top left.
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    place: str = ""  # such as "pages 2-4"
    doubt: str = ""  # why its cells cannot be trusted to be in the right columns


_KIND_NAMES = {
    name: name
    for name in (
        msg("attachment"),
        msg("chart"),
        msg("chart series"),
        msg("drawing by hand"),
        msg("embedded document"),
        msg("embedded object"),
        msg("handwriting"),
        msg("hidden passage"),
        msg("picture"),
        msg("unreadable character"),
    )
}


class Omission(NamedTuple):
    """Names something whose content is not in a document's text."""

    kind: str  # such as "picture" or "attachment"
    name: str = ""

    def __str__(self) -> str:
        kind = _KIND_NAMES.get(self.kind, self.kind)
        return kind + f" {self.name}".rstrip()


@dataclass
class DocumentPage:
    """Holds a page or a slide, or the whole of a document that has neither."""

    text: str
    tables: list[DocumentTable] = field(default_factory=list)  # those that the file itself marks
    layout: PageLayout | None = None  # where the words stand, if tables must be found from that
    left_out: list[Omission] = field(default_factory=list)
    by_ocr: bool = False
    needs_ocr: bool = False  # it may be a scan, and OCR was not used


@dataclass
class PagedDocument:
    """Holds a document whose pages are read as they are asked for."""

    title: str
    unit: str  # "page", "slide", or "" if it has neither
    pages: Iterator[DocumentPage]


def grid_table(rows: list[list[str]], merged: list[tuple[int, int, int, int]]) -> DocumentTable:
    """Make a table of rows that may differ in length."""
    width = max(map(len, rows), default=0)
    inside = [(top, left, min(end, len(rows) - 1), min(right, width - 1)) for top, left, end, right in merged]
    return DocumentTable(
        [row + [""] * (width - len(row)) for row in rows], [it for it in inside if it[:2] != it[2:]]
    )


def row_text(cells: Iterable[str]) -> str:
    """Write a table's row on one line."""
    texts = (cell.replace("\n", " ").replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"
