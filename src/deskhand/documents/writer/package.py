"""Opens a DOCX as its XML parts, and saves it with some of them changed.

An element knows where it lies in its part's bytes. A change is a splice there, so all else stays as it was.
"""

import posixpath
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import edited, msg

MAX_BYTES = 200_000_000  # of all parts, unpacked
MAX_XML_BYTES = 30_000_000  # of one part
MAX_DEPTH = 200

CONTENT_TYPES = "[Content_Types].xml"
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_STRICT_WORD = "http://purl.oclc.org/ooxml/wordprocessingml/main"
_START_TAG = re.compile(rb"""<[^>"']*(?:"[^"]*"[^>"']*|'[^']*'[^>"']*)*>""")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Splice(NamedTuple):
    """Puts `data` in the place of a part's bytes from `start` to `end`."""

    start: int
    end: int
    data: bytes = b""


@dataclass(slots=True, eq=False)
class XmlElement:
    """Holds an element and its offsets. Word's own are tagged as `w:p` is, and others have no prefix."""

    tag: str
    prefix: str  # as the file spells it, with its colon
    attributes: dict[str, str]  # by their names without a prefix
    parent: "XmlElement | None"
    start: int
    inner_start: int
    inner_end: int = 0
    end: int = 0
    text: str = ""
    children: list["XmlElement"] = field(default_factory=list)

    def find(self, *path: str) -> "XmlElement | None":
        """Return the element that a path of tags leads to."""
        child = next((it for it in self.children if it.tag == path[0]), None)
        return child.find(*path[1:]) if child and path[1:] else child

    def walk(self) -> Iterator["XmlElement"]:
        """Yield this element and all inside it, in the order of the file."""
        waiting = [self]
        while waiting:
            yield (element := waiting.pop())
            waiting += reversed(element.children)

    def ancestors(self) -> Iterator["XmlElement"]:
        """Yield the elements around this one, from the nearest."""
        element = self
        while element.parent:
            yield (element := element.parent)

    def appended(self, content: str) -> Splice:
        """Return the splice that adds XML at the end of this element's content."""
        if self.inner_start < self.end:
            return Splice(self.inner_end, self.inner_end, content.encode())
        name = self.prefix + self.tag.removeprefix("w:")
        return Splice(self.end - len("/>"), self.end, f">{content}</{name}>".encode())


class WordPackage:
    """Holds the parts of a Word file, by name."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name = name
        self._entries, self.parts = _unpack(data, name)
        self.main = next(iter(self.related("", "officeDocument")), "")
        if not self.main.startswith("word/") or CONTENT_TYPES not in self.parts:
            raise _not_a_docx(name)

    def parse(self, part: str) -> XmlElement:
        """Return a part's root element. A part in UTF-16 becomes UTF-8, which splices are written in."""
        data = self.parts[part]
        if len(data) > MAX_XML_BYTES:
            message = msg(
                "{name} holds over {limit:,} bytes of text and layout", name=self.name, limit=MAX_XML_BYTES
            )
            raise DeskhandError(Code.LIMIT, message, msg("split the document"))
        try:
            if data.startswith((b"\xff\xfe", b"\xfe\xff")):
                self.parts[part] = data = re.sub(r"^<\?xml.*?\?>", "", data.decode("utf-16")).encode()
            return _parse(data)
        except (expat.ExpatError, ValueError) as error:
            raise _damaged(self.name, f"{part}: {error}") from error

    def related(self, part: str, kind: str) -> list[str]:
        """Return the names of the parts of one kind, such as "header", that a part points to."""
        index = relationships_of(part)
        links = [it.attributes for it in self.parse(index).children] if index in self.parts else []
        targets = (it.get("Target", "") for it in links if it.get("Type", "").endswith(f"/{kind}"))
        names = (posixpath.normpath(posixpath.join(posixpath.dirname(part), it)) for it in targets)
        return [name for name in dict.fromkeys(it.lstrip("/") for it in names) if name in self.parts]

    def splice(self, part: str, splices: Iterable[Splice]) -> None:
        """Change a part. Its elements' offsets are then out of date."""
        self.parts[part] = spliced(self.parts[part], splices)

    def save(self, changed: Mapping[str, bytes] | None = None, without: Collection[str] = ()) -> bytes:
        """Return the file's bytes, with other content for the parts in `changed`."""
        file = BytesIO()
        with ZipFile(file, "w") as archive:
            for name, data in {**self.parts, **(changed or {})}.items():
                old = self._entries.get(name)
                if name not in without:
                    entry = ZipInfo(name, old.date_time) if old else ZipInfo(name)
                    archive.writestr(entry, data, old.compress_type if old else ZIP_DEFLATED)
        return file.getvalue()


def relationships_of(part: str) -> str:
    """Return the name of the part that lists what a part points to."""
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def spliced(data: bytes, splices: Iterable[Splice]) -> bytes:
    """Apply splices. One that lies inside another is dropped with the bytes that it would have changed."""
    pieces, done = [], 0
    for splice in sorted(splices, key=lambda it: (it.start, it.end > it.start, -it.end)):
        if splice.start >= done:
            pieces += [data[done : splice.start], splice.data]
            done = splice.end
    return b"".join([*pieces, data[done:]])


def escape(text: str) -> str:
    """Write text for XML content or a quoted attribute, less the control characters that XML forbids."""
    text = _NOT_IN_XML.sub("", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def run_content(text: str, prefix: str = "w:") -> str:
    """Write text as what a run holds: Word has elements of their own for tabs and line breaks."""
    elements = []
    for piece in filter(None, re.split(r"(\r\n|[\t\n\v\f\r])", text)):
        if piece[0] in "\t\n\v\f\r":
            elements.append(f"<{prefix}tab/>" if piece == "\t" else f"<{prefix}br/>")
        else:
            elements.append(f'<{prefix}t xml:space="preserve">{escape(piece)}</{prefix}t>')
    return "".join(elements)


def _unpack(data: bytes, name: str) -> tuple[dict[str, ZipInfo], dict[str, bytes]]:
    if not data.startswith(b"PK"):
        raise _not_a_docx(name)
    try:
        with ZipFile(BytesIO(data)) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}
            if sum(entry.file_size for entry in entries.values()) > MAX_BYTES:
                message = msg("{name} unpacks to more than {limit:,} bytes", name=name, limit=MAX_BYTES)
                raise DeskhandError(Code.LIMIT, message, msg("split it, or make its pictures smaller"))
            return entries, {part: archive.read(entry) for part, entry in entries.items()}
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise _damaged(name, cause_of(error)) from error


def _parse(data: bytes) -> XmlElement:
    """Build the tree with expat, the one parser at hand that tells where an element lies."""
    parser = expat.ParserCreate("utf-8", namespace_separator=" ")
    parser.namespace_prefixes = parser.buffer_text = True
    opened = [XmlElement("", "", {}, None, 0, 0)]

    def begin(name: str, attributes: dict[str, str]) -> None:
        start_tag = _START_TAG.match(data, parser.CurrentByteIndex)
        if not start_tag or len(opened) > MAX_DEPTH:
            raise ValueError(msg("its elements are nested over {limit} deep", limit=MAX_DEPTH))
        namespace, tag, prefix = _split_name(name)
        tag = f"w:{tag}" if namespace in (WORD, _STRICT_WORD) else tag
        values = {_split_name(key)[1]: value for key, value in attributes.items()}
        element = XmlElement(tag, prefix, values, opened[-1], *start_tag.span())
        opened[-1].children.append(element)
        opened.append(element)

    def finish(_name: str) -> None:
        element = opened.pop()
        if data.endswith(b"/>", 0, element.inner_start):
            element.inner_end = element.end = element.inner_start
        else:
            element.inner_end = parser.CurrentByteIndex
            element.end = data.index(b">", element.inner_end) + 1

    def add_text(text: str) -> None:
        if opened[-1].tag == "w:t":
            opened[-1].text += text

    def refuse_doctype(*_: object) -> None:
        raise ValueError(msg("it has a DOCTYPE, which the format forbids"))

    parser.StartElementHandler, parser.EndElementHandler = begin, finish
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = add_text, refuse_doctype
    parser.Parse(data, True)
    return opened[0].children[0]


def _split_name(name: str) -> tuple[str, str, str]:
    """Split a name as expat gives it into its namespace, local name and prefix."""
    words = name.split(" ")
    if len(words) == 1:
        return "", name, ""
    return words[0], words[1], f"{words[2]}:" if words[2:] else ""


def _not_a_docx(name: str) -> DeskhandError:
    return DeskhandError(
        Code.UNSUPPORTED,
        msg("{name} is not a DOCX file, or is protected by a password", name=name),
        msg("save it from Word or LibreOffice as DOCX, with no password"),
    )


def _damaged(name: str, fault: str) -> DeskhandError:
    message = msg(
        "{name} is damaged or incomplete: {cause}", name=name, cause=edited(fault, lambda it: it[:200])
    )
    return DeskhandError(Code.UNREADABLE, message, msg("download or save it again"))
