"""Fills the placeholders of a Word template, such as `{{ name }}`, with text. Nothing in it is run."""

import re
from collections import defaultdict
from collections.abc import Mapping
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from deskhand.documents.writer.package import CONTENT_TYPES, Splice, WordPackage, run_content, spliced
from deskhand.documents.writer.paragraphs import TextChange, WordParagraph, paragraphs_of, replace_piece
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

PLACEHOLDER = re.compile(r"\{\{\s*([^{}\s][^{}]*?)\s*\}\}")

# XML cannot hold a NUL, so nothing in a template can pass for one of these markers.
_MARKER = "\0"


class WordTemplate:
    """Holds a template cut at its placeholders, so that a document costs one join and one compression."""

    def __init__(self, data: bytes, name: str) -> None:
        package = WordPackage(data, name)
        types = package.parts[CONTENT_TYPES]
        if b"macroEnabled.main" in types or b"macroEnabledTemplate" in types:
            message = msg("{name} is a document with macros, which a DOCX file cannot hold", name=name)
            raise DeskhandError(Code.UNSUPPORTED, message, msg("save the template as DOCX"))
        package.parts[CONTENT_TYPES] = types.replace(b"ml.template.main+xml", b"ml.document.main+xml")
        self._slots: list[tuple[str, str]] = []  # a placeholder's name, and the XML prefix to write it with
        self.leftovers: list[str] = []  # what looks like a placeholder or a loop, and stays as it is
        splices: dict[str, list[Splice]] = defaultdict(list)
        for paragraph in paragraphs_of(package):
            if cuts := self._cut(paragraph):
                splices[paragraph.part] += cuts
        self._chunks = {
            part: spliced(package.parts[part], cuts).split(_MARKER.encode()) for part, cuts in splices.items()
        }
        self._unchanged = package.save(without=self._chunks)

    @property
    def names(self) -> list[str]:
        """Return what stands between the braces of each placeholder, once."""
        return list(dict.fromkeys(name for name, _ in self._slots))

    def fill(self, values: Mapping[str, str]) -> bytes:
        """Return a document with the value for each of `names`."""
        file = BytesIO(self._unchanged)
        with ZipFile(file, "a") as archive:
            for part, chunks in self._chunks.items():
                filled = chunks.copy()
                slots = (self._slots[int(number)] for number in chunks[1::2])
                filled[1::2] = [run_content(values[name], prefix).encode() for name, prefix in slots]
                archive.writestr(ZipInfo(part), b"".join(filled), ZIP_DEFLATED)
        return file.getvalue()

    def _cut(self, paragraph: WordParagraph) -> list[Splice]:
        """Return the splices that put a slot's number, between two markers, for each placeholder."""
        changes = []
        for found in PLACEHOLDER.finditer(paragraph.text):
            changes.append(TextChange(*found.span(), f"{_MARKER}{len(self._slots)}{_MARKER}"))
            self._slots.append((found[1], paragraph.element.prefix))
        self.leftovers += re.findall(r"\{[{%].{0,30}", PLACEHOLDER.sub("…", paragraph.text))
        splices: list[Splice] = []
        for piece, text in paragraph.changed_texts(changes).items():
            chunks = text.split(_MARKER)
            chunks[::2] = [run_content(chunk, piece.prefix) for chunk in chunks[::2]]
            splices += replace_piece(piece, _MARKER.join(chunks))
        return splices
