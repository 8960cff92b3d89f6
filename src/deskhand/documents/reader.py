"""Recognizes a document by its content, and gathers its text or its tables page by page."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError, as_unreadable
from deskhand.i18n import joined, msg
from deskhand.text import name_some

if TYPE_CHECKING:
    from deskhand.documents.content import DocumentPage, DocumentTable, PagedDocument

MAX_BYTES = 200_000_000
MAX_SECONDS = 60
PAGE_SECONDS = 0.25  # more for each page
OCR_SECONDS = 20  # and for each that is read by OCR
MAX_EXTRA_SECONDS = 600
SUFFIXES = (".pdf", ".docx", ".pptx", ".xlsx")

_PDF, _ZIP, _OLD_OFFICE = b"%PDF-", b"PK\3\4", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# Viewers skip what a web server put before the header. No text that merely quotes one has the binary mark.
_LATE_PDF = re.compile(rb"%PDF-\d\.\d\s+%[\x80-\xff]{4}")
_PICTURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a.{0,20}\0|RIFF....WEBP|BM....\0{4}", re.S
)
_CONTAINERS = ("attachment", "embedded object", "embedded document")
_OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."


@dataclass(frozen=True)
class DocumentText:
    """Holds a document's title and text, and notes on what is left out."""

    title: str
    text: str
    notes: list[str]
    has_unread_pages: bool = False  # some are scans, and OCR was not used
    by_ocr: bool = False
    has_attachments: bool = False  # or embedded objects, whose text is left out


@dataclass(frozen=True)
class DocumentTables:
    """Holds a document's tables in order, and notes on how they were read."""

    tables: "list[DocumentTable]"
    notes: list[str]


def is_document(start: bytes) -> bool:
    """Tell by a file's first bytes whether it is a PDF or an Office file rather than text."""
    return start.lstrip().startswith((_PDF, _ZIP, _OLD_OFFICE)) or bool(_LATE_PDF.search(start))


def is_picture(start: bytes) -> bool:
    """Tell by a file's first bytes whether it is a picture that OCR can read."""
    return _PICTURE.match(start) is not None


def is_mail(name: str) -> bool:
    """Tell by its name whether a file is a mail, whose content is text like any other."""
    return name.lower().endswith(".eml")


def holds_tables(data: bytes) -> bool:
    """Tell whether a whole file is one for `read_tables`, rather than a workbook or text."""
    if data.startswith(_ZIP):
        with suppress(Exception):  # the reader of workbooks reports a damaged archive
            return _archive_kind(data) in ("office", "odt")
        return False
    return is_picture(data) or (is_document(data[:1024]) and not data.startswith(_OLD_OFFICE))


def read_document(
    data: bytes,
    name: str,
    enough: Callable[[int, int], bool],
    checkpoint: Callable[[], None],
    *,
    use_ocr: bool = True,
) -> DocumentText:
    """Read page by page until there are `enough` lines and characters, as a long PDF takes minutes."""
    with _as_unreadable(name):
        pages = _PageStream(data, name, checkpoint, is_for_cells=False, use_ocr=use_ocr)
        parts: list[str] = []
        lines = characters = 0
        for number, page in pages:
            label = f"{pages.unit} {number}" + ("" if page.text.strip() else ": no text")
            heading = f"[{label}]\n" if pages.unit else ""
            parts.append((heading + page.text.strip("\n")).rstrip() + "\n")
            lines += parts[-1].count("\n")
            characters += len(parts[-1])
            if len(pages.blank) < len(parts) and enough(lines, characters):
                break
    # A font's broken table of characters can give halves of surrogate pairs, which nothing can print.
    text = "".join(parts).encode(errors="replace").decode() if len(pages.blank) < len(parts) else ""
    return DocumentText(
        pages.title, text, pages.notes(), bool(pages.scans), bool(pages.by_ocr), pages.has_attachments
    )


def read_tables(data: bytes, name: str, checkpoint: Callable[[], None] = lambda: None) -> DocumentTables:
    """Return the tables of a document or a picture. There is at least one."""
    from deskhand.documents.page_tables import PageTables

    found, unplaced = PageTables(), []
    with _as_unreadable(name):
        pages = _PageStream(data, name, checkpoint, is_for_cells=True, use_ocr=True)
        for number, page in pages:
            found.add(page.layout, number)
            for table in page.tables:
                table.place = pages.named([number]) if pages.unit else ""
            found.tables += (table for table in page.tables if any(map(any, table.rows)))
            if pages.unit == "page" and page.layout is None and page.text.strip():
                unplaced.append(number)
    notes = pages.notes()
    if unplaced:
        notes.append(
            msg(
                "tables cannot be found on {pages}, because of the font or the script",
                pages=pages.named(unplaced),
            )
        )
    if not found.tables:
        if pages.scans:
            from deskhand.documents.ocr import HOW_TO_GET

            raise DeskhandError(
                Code.UNSUPPORTED, msg("{name} is a scan, and OCR is not installed", name=name), HOW_TO_GET
            )
        raise DeskhandError(
            Code.UNREADABLE,
            joined("; ", [msg("no table was found in {name}", name=name), *notes]),
            msg("read_file gives its text"),
        )
    for table in found.tables:
        table.rows = [[cell.encode(errors="replace").decode() for cell in row] for row in table.rows]
    return DocumentTables(found.tables, notes)


def _as_unreadable(name: str) -> AbstractContextManager[None]:
    return as_unreadable(msg("{name} is damaged or incomplete", name=name), msg("download or save it again"))


def _archive_kind(data: bytes) -> str:
    """Return "office", "odt", "workbook", or "" for any other ZIP archive."""
    from deskhand.documents.archive import DocumentArchive
    from deskhand.documents.docx_pptx import main_part

    archive = DocumentArchive(data)
    if main := main_part(archive):
        return "workbook" if main.startswith("xl/") or "workbook" in main else "office"
    kind = archive.read("mimetype").removeprefix(_OPEN_DOCUMENT) if "mimetype" in archive else b""
    if kind.startswith(b"spreadsheet"):
        return "workbook"
    return "odt" if kind.startswith((b"text", b"presentation")) and "content.xml" in archive else ""


def _open(
    data: bytes, name: str, checkpoint: Callable[[], None], is_for_cells: bool, use_ocr: bool
) -> "PagedDocument":
    """Open a document with the reader of its format."""
    if data.startswith(_OLD_OFFICE):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} is in an old Office format, or protected by a password", name=name),
            msg("save it as DOCX or PDF; read_table reads XLS"),
        )
    if data.startswith(_ZIP):
        return _open_archive(data, name, is_for_cells)
    if is_picture(data):
        from deskhand.documents.pictures import open_picture

        return open_picture(data, name, checkpoint)
    if is_mail(name) and not data.startswith(_PDF):
        from deskhand.documents.mail import open_mail

        return open_mail(data, name)
    from deskhand.documents.pdf import open_pdf

    return open_pdf(data, name, checkpoint, use_ocr)


def _open_archive(data: bytes, name: str, is_for_cells: bool) -> "PagedDocument":
    from deskhand.documents.archive import DocumentArchive
    from deskhand.documents.docx_pptx import open_office
    from deskhand.documents.odt import open_odt

    match _archive_kind(data):
        case "office":
            return open_office(DocumentArchive(data), is_for_cells)
        case "odt":
            return open_odt(DocumentArchive(data), name, is_for_cells)
        case "workbook":
            raise DeskhandError(
                Code.UNSUPPORTED, msg("{name} is a workbook", name=name), msg("use read_table")
            )
    raise DeskhandError(
        Code.UNREADABLE,
        msg("{name} is a ZIP archive, not text, PDF, DOCX, PPTX or ODT", name=name),
        msg("unpack or convert it with a command"),
    )


class _PageStream:
    """Yields a document's pages within the time limit, and keeps count of what they lack."""

    def __init__(
        self, data: bytes, name: str, checkpoint: Callable[[], None], *, is_for_cells: bool, use_ocr: bool
    ) -> None:
        self.blank: list[int] = []
        self.scans: list[int] = []  # that could not be read
        self.by_ocr: list[int] = []
        self.has_attachments = False
        self._left_out: Counter[str] = Counter()
        self._count, self._started, self._outer_checkpoint = 0, time.monotonic(), checkpoint
        document = _open(data, name, self._checkpoint, is_for_cells, use_ocr)
        self.title, self.unit, self._pages = document.title, document.unit, document.pages

    def _checkpoint(self) -> None:
        self._outer_checkpoint()
        allowed = MAX_SECONDS + min(
            PAGE_SECONDS * self._count + OCR_SECONDS * len(self.by_ocr), MAX_EXTRA_SECONDS
        )
        if time.monotonic() - self._started > allowed:
            raise DeskhandError(
                Code.TIMEOUT,
                msg(
                    "reading {count} pages took more than {seconds:.0f} s",
                    count=self._count + 1,
                    seconds=allowed,
                ),
                msg("ask for an earlier part, or split the document"),
            )

    def __iter__(self) -> "Iterator[tuple[int, DocumentPage]]":
        for page in self._pages:
            self._count += 1
            lists = (
                (self.blank, not page.text.strip()),
                (self.scans, page.needs_ocr),
                (self.by_ocr, page.by_ocr),
            )
            for numbers, applies in lists:
                numbers.extend([self._count] * applies)
            self._left_out.update(map(str, page.left_out))
            self.has_attachments |= any(it.kind in _CONTAINERS for it in page.left_out)
            yield self._count, page
            self._checkpoint()

    def named(self, numbers: list[int]) -> str:
        """Name some pages, as in "page 2, 5"."""
        named = name_some(list(map(str, numbers)), 30)
        if self.unit == "slide":
            return msg("slide {named}", named=named)
        return msg("page {named}", named=named) if self.unit else msg("it")

    def notes(self) -> list[str]:
        """Say which pages have no text or were read by OCR, and what else is left out."""
        from deskhand.documents.ocr import HOW_TO_GET

        notes = []
        if len(self.blank) == self._count:
            notes.append(msg("it has no text: it is blank, only pictures, or a scan that could not be read"))
        elif self.blank:
            notes.append(
                msg(
                    "no text on {pages}: a picture, blank, or a scan that could not be read",
                    pages=self.named(self.blank),
                )
            )
        if self.scans:
            notes.append(
                msg(
                    "{pages} may be a scan, which needs OCR: {advice}",
                    pages=self.named(self.scans),
                    advice=HOW_TO_GET,
                )
            )
        if read := [number for number in self.by_ocr if number not in self.blank]:
            notes.append(
                msg(
                    "{pages} was read by OCR, which can mistake a character; check key figures",
                    pages=self.named(read),
                )
            )
        if self._left_out:
            names = [
                kind if count == 1 else msg("{kind} ({count:,} times)", kind=kind, count=count)
                for kind, count in self._left_out.items()
            ]
            notes.append(msg("left out: {names}", names=name_some(names, 20)))
        return notes
