"""Searches the text of documents and the rows of workbooks."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from deskhand import documents
from deskhand.errors import Code, DeskhandError
from deskhand.files.reading import read_bytes
from deskhand.files.regex import Matcher
from deskhand.files.searching import around_match

MAX_SECONDS = 20  # for all of one search's documents, so that its text files are still searched

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_SUFFIXES = (*documents.SUFFIXES, *_WORKBOOKS, ".docm", ".doc", ".ppt", ".odt", ".ods", ".odp")


def is_document(path: str) -> bool:
    if not path.lower().endswith(_SUFFIXES):
        return False
    with open(path, "rb") as file:
        return documents.is_document(file.read(1024))


class _OutOfTime(DeskhandError):
    """The documents have had their share of the search's time."""


class DocumentSearch:
    """The documents of one search, and those among them that it could not look into."""

    def __init__(self, checkpoint: Callable[[], None]) -> None:
        self._checkpoint = checkpoint
        self._seconds_left: float = MAX_SECONDS
        self.unread: list[str] = []
        self.unreached: list[str] = []

    def matching_lines(self, path: str, shown: str, matches: Matcher) -> list[tuple[int, str]]:
        """Return each matching line with its number in `read_file`, or a row with that in its sheet."""
        deadline = time.monotonic() + self._seconds_left

        def checkpoint() -> None:
            self._checkpoint()
            if time.monotonic() >= deadline:
                raise _OutOfTime(Code.TIMEOUT, "no time is left for documents")

        try:
            checkpoint()
            lines = self._lines(Path(path), shown, checkpoint)
            return [
                (number, label + around_match(line, matches))
                for number, label, line in lines
                if matches(line)
            ]
        except _OutOfTime:
            self.unreached.append(shown)
        except DeskhandError as error:
            if error.code in (Code.INTERRUPTED, Code.TIMEOUT):
                raise
            self.unread.append(shown)
        finally:
            self._seconds_left = deadline - time.monotonic()
        return []

    def notes(self) -> Iterator[str]:
        causes = (
            (self.unread, "could not be searched in full, being scans, damaged or in another format"),
            (self.unreached, f"were not reached in {MAX_SECONDS} s; narrow the search with `path` or `glob`"),
        )
        for names, cause in causes:
            if names:
                yield f"{len(names)} documents ({', '.join(names[:5])}{', …' if names[5:] else ''}) {cause}"

    def _lines(
        self, path: Path, shown: str, checkpoint: Callable[[], None]
    ) -> Iterator[tuple[int, str, str]]:
        data = read_bytes(path, documents.MAX_BYTES)
        if path.suffix.lower() in _WORKBOOKS:
            from deskhand.tables.workbooks import every_row

            for sheet, number, cells in every_row(data, shown):
                checkpoint()
                yield number, f"[{sheet}] ", " | ".join(" ".join(cell.splitlines()) for cell in cells)
            return
        document = documents.read(data, shown, lambda *_: False, checkpoint)
        if document.notes:
            self.unread.append(shown)
        for number, line in enumerate(document.text.encode().splitlines(), 1):
            yield number, "", " ".join(line.decode().split())  # a page's layout pads its words
