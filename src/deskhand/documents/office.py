"""Word and PowerPoint files: ZIP archives of XML parts that point to each other."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from deskhand.documents import runs
from deskhand.documents.numbering import Numbering
from deskhand.documents.properties import value_of
from deskhand.errors import Code, DeskhandError

MAX_XML_BYTES = 100_000_000
MAX_COLUMNS = 63  # of a table in Word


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


class _Paragraphs:
    """Reads the paragraphs and tables of a file's parts, with their headings and numbers."""

    def __init__(self, styles: Iterable[Element] = (), numbering: Element | None = None) -> None:
        self._styles = {value_of(style, "styleId"): style for style in styles}
        self._numbering = Numbering(Element("numbering") if numbering is None else numbering)

    def lines(self, parent: Element) -> Iterator[str]:
        """Yield a line for each paragraph and each table row."""
        for element in parent:
            if element.tag == "p":
                mark = self._mark(element)  # an empty paragraph takes a number too
                if words := runs.text_of(element, self.lines).strip():
                    yield f"{mark} {words}".lstrip()
            elif element.tag == "tr":
                yield _row(self._cells(element))
            elif element.tag not in runs.UNSEEN:
                yield from self.lines(element)

    def _cells(self, row: Element) -> Iterator[str]:
        """Yield a text for each column, so that the cells after a merged one stay under their headings."""
        yield from [""] * _columns(row.find("trPr/gridBefore"))
        for cell in (cell for cell in row if cell.tag in ("tc", "sdt")):
            yield " ".join(self.lines(cell))
            span = cell.find("tcPr/gridSpan" if cell.tag == "tc" else "sdtContent/tc/tcPr/gridSpan")
            yield from [""] * (_columns(span) - 1)

    def _mark(self, paragraph: Element) -> str:
        styled = [paragraph]
        name = value_of(paragraph.find("pPr/pStyle"))
        while (style := self._styles.get(name)) is not None and style not in styled:
            styled.append(style)
            name = value_of(style.find("basedOn"))
        list_id, depth = (
            next(filter(None, (value_of(it.find(f"pPr/numPr/{tag}")) for it in styled)), "0")
            for tag in ("numId", "ilvl")
        )
        number = self._numbering.next_mark(list_id, int(depth))
        own_style = value_of(styled[1].find("name")) if styled[1:] else ""
        heading = re.fullmatch(r"heading (\d)", own_style, re.I)
        return f"{'#' * int(heading[1])} {number}".rstrip() if heading else number


def word_text(package: Package, main: str) -> str:
    styles = (
        it for name in package.related(main, "styles").values() for it in package.part(name).iter("style")
    )
    numbering = next(map(package.part, package.related(main, "numbering").values()), None)
    lines = [*_Paragraphs(styles, numbering).lines(package.part(main)), *_charts(package, main)]
    for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
        parts = package.related(main, kind).values()
        if extra := dict.fromkeys(line for name in parts for line in _Paragraphs().lines(package.part(name))):
            lines += [f"[{kind}]", *extra]
    return "\n".join(lines)


def slide_texts(package: Package, main: str) -> Iterator[str]:
    slides, paragraphs = package.related(main, "slide"), _Paragraphs()
    for listed in package.part(main).iterfind("sldIdLst/sldId"):
        slide = slides[next(value for key, value in listed.attrib.items() if key.endswith("}id"))]
        lines = [*paragraphs.lines(package.part(slide)), *_charts(package, slide)]
        for name in package.related(slide, "diagramData").values():
            lines += paragraphs.lines(package.part(name))
        for name in package.related(slide, "notesSlide").values():
            for shape in package.part(name).iterfind(".//ph[@type='body']/../../.."):
                lines += (f"Notes: {line}" for line in paragraphs.lines(shape))
        yield "\n".join(lines)


def _charts(package: Package, part: str) -> Iterator[str]:
    """Yield each chart's titles, and a row for each of its points: the series, the category and the value."""
    for chart in map(package.part, package.related(part, "chart").values()):
        yield " ".join(["[chart]", *_Paragraphs().lines(chart)])
        for series in chart.iter("ser"):
            categories = _points(series, "cat") | _points(series, "xVal")
            for index, value in (_points(series, "val") | _points(series, "yVal")).items():
                yield _row([series.findtext("tx//v", ""), categories.get(index, ""), value])


def _points(series: Element, tag: str) -> dict[str, str]:
    points: dict[str, str] = {}
    for point in series.iterfind(f"{tag}//pt"):  # of categories in groups, the innermost come first
        points.setdefault(point.get("idx", ""), point.findtext("v", ""))
    return points


def _columns(span: Element | None) -> int:
    return min(int(value_of(span) or 0), MAX_COLUMNS)


def _row(cells: Iterable[str]) -> str:
    texts = (cell.replace("\n", " ").replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"
