"""Word and PowerPoint files: ZIP archives of XML parts that point to each other."""

import posixpath
import re
from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from deskhand.errors import Code, DeskhandError

MAX_XML_BYTES = 100_000_000

# A shape's second copy for old programs, text that a tracked change took away, and reading aids.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "rt", "pPr", "rPr"})
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


class Package:
    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        self._names = set(self._archive.namelist())
        self._room = MAX_XML_BYTES

    def part(self, name: str) -> Element:
        """A part's XML, without namespaces, which differ between the format's two dialects."""
        self._room -= self._archive.getinfo(name).file_size
        if self._room < 0:
            message = f"the document unpacks to more than {MAX_XML_BYTES:,} bytes of text and layout"
            raise DeskhandError(Code.LIMIT, message, "split it")
        root = fromstring(self._archive.read(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that a part points to, by id."""
        folder, name = posixpath.split(part)
        index = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in (self.part(index) if index in self._names else ())
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def title(self) -> str:
        parts = self.related("", "core-properties").values()
        return next((self.part(name).findtext("title", "") for name in parts if name in self._names), "")


def word_text(package: Package, main: str) -> str:
    marks: dict[str, str] = {}
    for name in package.related(main, "styles").values():
        for style in package.part(name).iter("style"):
            heading = re.fullmatch(r"heading (\d)", _attribute(style.find("name"), "val"), re.I)
            mark = "#" * int(heading[1]) if heading else "-" if style.find("pPr/numPr") is not None else ""
            marks[_attribute(style, "styleId")] = mark and f"{mark} "
    lines = list(_blocks(package.part(main), marks))
    for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
        parts = package.related(main, kind).values()
        if extra := dict.fromkeys(line for name in parts for line in _blocks(package.part(name), {})):
            lines += [f"[{kind}]", *extra]
    return "\n".join(lines)


def slide_texts(package: Package, main: str) -> Iterator[str]:
    slides = package.related(main, "slide")
    for listed in package.part(main).iterfind("sldIdLst/sldId"):
        slide = slides[next(value for key, value in listed.attrib.items() if key.endswith("}id"))]
        lines = list(_blocks(package.part(slide), {}))
        for name in package.related(slide, "diagramData").values():
            lines += _blocks(package.part(name), {})
        for name in package.related(slide, "notesSlide").values():
            for shape in package.part(name).iterfind(".//ph[@type='body']/../../.."):
                lines += (f"Notes: {line}" for line in _blocks(shape, {}))
        yield "\n".join(lines)


def _blocks(parent: Element, marks: dict[str, str]) -> Iterator[str]:
    """A line for each paragraph and each table row. `marks` has the Markdown prefix of each style."""
    for element in parent:
        if element.tag == "p":
            if words := "".join(_words(element)).strip():
                listed = "- " if element.find("pPr/numPr") is not None else ""
                yield (marks.get(_attribute(element.find("pPr/pStyle"), "val")) or listed) + words
        elif element.tag == "tr":
            cells = (cell for cell in element if cell.tag in ("tc", "sdt"))
            texts = (" ".join(_blocks(cell, {})).replace("\n", " ").replace("|", r"\|") for cell in cells)
            yield f"| {' | '.join(texts)} |"
        elif element.tag not in _UNSEEN:
            yield from _blocks(element, marks)


def _words(parent: Element) -> Iterator[str]:
    for element in parent:
        if element.tag == "t":
            yield element.text or ""
        elif element.tag in _CHARACTERS:
            yield _CHARACTERS[element.tag]
        elif element.tag == "txbxContent":
            yield "\n".join(["", *_blocks(element, {}), ""])
        elif element.tag not in _UNSEEN:
            yield from _words(element)


def _attribute(element: Element | None, name: str) -> str:
    items = element.attrib.items() if element is not None else ()
    return next((value for key, value in items if key.endswith(f"}}{name}")), "")
