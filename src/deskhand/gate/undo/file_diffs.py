"""Shows how two versions of a file differ: in its lines of text, its cells or its paragraphs."""

from collections.abc import Callable
from pathlib import PurePath

from deskhand import text
from deskhand.errors import DeskhandError
from deskhand.files import previews
from deskhand.i18n import edited, joined, msg

MAX_TEXT_BYTES = 2_000_000
MAX_OFFICE_BYTES = 10_000_000
MAX_DOCUMENT_CHARACTERS = 200_000  # a long PDF takes minutes to read whole

_WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm")
_DOCUMENTS = (".docx", ".pdf", ".pptx", ".odt")


def size_limit(name: str) -> int:
    """Return the size of the largest file of this kind that is compared."""
    return MAX_OFFICE_BYTES if PurePath(name).suffix.lower() in _WORKBOOKS + _DOCUMENTS else MAX_TEXT_BYTES


def content_diff(name: str, before: bytes, after: bytes, mask: Callable[[str], str]) -> str | None:
    """Describe a change as `whole_content_diff` does, cut to a length that a person can read."""
    whole = whole_content_diff(name, before, after, mask)
    return whole and edited(whole, previews.shortened)


def whole_content_diff(name: str, before: bytes, after: bytes, mask: Callable[[str], str]) -> str | None:
    """Describe a change for a person. Returns None if the file is too large or cannot be read.

    No bytes stand for no file. `mask` hides keys, which it must see before their lines are marked or cut.
    """
    if max(len(before), len(after)) > size_limit(name):
        return None
    suffix = PurePath(name).suffix.lower()
    is_packed = all(data.startswith(b"PK") for data in (before, after) if data)
    try:
        if not (before or after):
            return ""
        if suffix in _WORKBOOKS and is_packed:
            from deskhand.tables.xlsx_editor.changes import changed_cells

            return joined("\n", [f"--- {name}", f"+++ {name}", *changed_cells(name, before, after, mask)])
        if suffix == ".pdf" or (suffix in _DOCUMENTS and is_packed):
            return _document_diff(name, before, after, mask)
        return previews.whole_diff(name, mask(text.decode(before)), mask(text.decode(after)))
    except DeskhandError:
        return None


def _document_diff(name: str, before: bytes, after: bytes, mask: Callable[[str], str]) -> str:
    from deskhand.documents.reader import read_document

    def is_enough(_lines: int, characters: int) -> bool:
        return characters > MAX_DOCUMENT_CHARACTERS

    old, new = (
        read_document(data, name, is_enough, lambda: None).text if data else "" for data in (before, after)
    )
    shown = previews.whole_diff(name, mask(old), mask(new))
    if max(len(old), len(new)) > MAX_DOCUMENT_CHARACTERS:
        most = MAX_DOCUMENT_CHARACTERS
        return shown + "\n" + msg("… pages after the first {most:,} characters are not compared", most=most)
    return shown
