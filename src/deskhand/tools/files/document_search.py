"""Searches inside documents, workbooks, mails and scans for `search_files`."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

from deskhand.documents import ocr, reader
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes
from deskhand.files.regex import Matcher
from deskhand.files.search import LineMatch, around_match, with_context
from deskhand.i18n import msg, plural
from deskhand.text import name_some
from deskhand.tools.files.read import WORKBOOK_SUFFIXES, first_bytes

DOCUMENT_SECONDS = 45  # for all of one search's documents, apart from the time for its text files
OCR_SECONDS = 180  # for its scans and pictures, after everything else
# OCR takes seconds for each picture. Among more text files than this, as in a program's source, pictures
# are read only if they and the documents are at least as many.
FEW_TEXT_FILES = 20

_DOCUMENTS = (
    ".pdf",
    ".docx",
    ".docm",
    ".dotx",
    ".doc",
    ".pptx",
    ".pptm",
    ".ppsx",
    ".ppt",
    ".odt",
    ".ott",
    ".odp",
    ".msg",
)
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")


@dataclass
class DocumentSearch:
    """Searches the documents of one search, and remembers those that it could not."""

    matches: Matcher
    context: int
    checkpoint: Callable[[], None]
    seconds: float = 0.0  # spent on documents so far
    unreached: list[str] = field(default_factory=list)
    _unread: list[str] = field(default_factory=list)
    _need_ocr: list[str] = field(default_factory=list)  # which is not installed
    _by_ocr: list[str] = field(default_factory=list)
    _with_attachments: list[str] = field(default_factory=list)
    _passed_over: list[str] = field(default_factory=list)
    _scans: list[tuple[str, str]] = field(default_factory=list)
    _pictures: list[tuple[str, str]] = field(default_factory=list)
    _text_files: int = 0
    _documents: int = 0

    def search(self, path: str, shown: str) -> Iterable[LineMatch] | None:
        """Return each matching line with its number in `read_file`, or a row with that in its sheet.

        Returns None for a file to be searched as text. What needs OCR is kept for `search_scans`.
        """
        name = path.lower()
        if name.endswith(_PICTURES) and reader.is_picture(first_bytes(Path(path))):
            self._pictures.append((path, shown))
            return ()
        if not (
            reader.is_mail(name)
            or (name.endswith(_DOCUMENTS) and reader.is_document(first_bytes(Path(path))))
            or (name.endswith(WORKBOOK_SUFFIXES) and _is_workbook(Path(path)))
        ):
            self._text_files += 1
            return None
        self._documents += 1
        return self._search(path, shown, use_ocr=False)

    def search_scans(self) -> Iterator[tuple[str, LineMatch]]:
        """Yield the matches in the scans and pictures that were met. They come last, as OCR is slow."""
        if self._text_files > max(FEW_TEXT_FILES, self._documents + len(self._pictures)):
            self._passed_over += (shown for _, shown in self._pictures)
        elif not ocr.has_ocr():
            self._need_ocr += (shown for _, shown in self._pictures)
        else:
            self._scans += self._pictures
        self.seconds = 0.0
        for path, shown in self._scans:
            yield from ((shown, line) for line in self._search(path, shown, use_ocr=True))

    def notes(self) -> Iterator[str]:
        """Yield a note for each reason why files were not searched, or not exactly."""
        causes = (
            (
                self._unread,
                msg("could not be searched, being damaged, locked, too large or in an old format"),
            ),
            (
                self._need_ocr,
                msg("could not be searched in full, as scans need OCR: {advice}", advice=ocr.HOW_TO_GET),
            ),
            (
                self._passed_over,
                msg("were not searched, being pictures; name them in `glob` to have OCR read them"),
            ),
            (self._with_attachments, msg("had attachments or embedded objects, which were not searched")),
            (self._by_ocr, msg("had text read by OCR, which can mistake a character")),
            (
                self.unreached,
                msg("could not be searched to the end in time; narrow the search with `path` or `glob`"),
            ),
        )
        for names, cause in causes:
            if names:
                yield plural(
                    "{count} file ({names}) {cause}",
                    "{count} files ({names}) {cause}",
                    len(names),
                    names=name_some(names),
                    cause=cause,
                )

    def _search(self, path: str, shown: str, *, use_ocr: bool) -> Iterator[LineMatch]:
        started = time.monotonic() - self.seconds
        deadline = started + (OCR_SECONDS if use_ocr else DOCUMENT_SECONDS)

        def judged(number: int, label: str, line: str) -> tuple[int, str, bool]:
            is_match = self.matches(line)
            return number, label + (around_match(line, self.matches) if is_match else line), is_match

        try:
            self._check_time(deadline)
            lines = self._read(path, shown, deadline, use_ocr)
            yield from with_context(starmap(judged, lines), self.context)
        except OSError:
            self._unread.append(shown)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            (self.unreached if error.code == Code.TIMEOUT else self._unread).append(shown)
        finally:
            self.seconds = time.monotonic() - started

    def _check_time(self, deadline: float) -> None:
        self.checkpoint()
        if time.monotonic() >= deadline:
            raise DeskhandError(Code.TIMEOUT, msg("no time is left for documents"))

    def _read(self, path: str, shown: str, deadline: float, use_ocr: bool) -> Iterator[tuple[int, str, str]]:
        """Yield each line or row with its number, and a label that names its sheet."""
        data = read_bytes(Path(path), reader.MAX_BYTES)
        if path.lower().endswith(WORKBOOK_SUFFIXES):
            from deskhand.tables.workbooks import every_row

            for sheet, number, cells in every_row(data, shown):
                self._check_time(deadline)
                yield number, f"[{sheet}] ", " | ".join(" ".join(cell.splitlines()) for cell in cells)
            return
        is_late = False

        def enough(*_: int) -> bool:
            """End at a page when the time is up, so that the matches before it are kept."""
            nonlocal is_late
            is_late = time.monotonic() >= deadline
            return is_late

        document = reader.read_document(data, shown, enough, self.checkpoint, use_ocr=use_ocr)
        self.unreached += [shown] * is_late
        if document.has_unread_pages and not (use_ocr or is_late) and ocr.can_read_pdfs():
            self._scans.append((path, shown))
            return
        self._need_ocr += [shown] * (document.has_unread_pages and not ocr.can_read_pdfs())
        self._by_ocr += [shown] * (document.by_ocr and bool(document.text))
        self._with_attachments += [shown] * document.has_attachments
        for number, line in enumerate(document.text.encode().splitlines(), 1):
            yield number, "", " ".join(line.decode().split())  # a page's layout pads its words


def _is_workbook(path: Path) -> bool:
    from deskhand.tables.workbooks import is_workbook

    return is_workbook(first_bytes(path, 65536))
