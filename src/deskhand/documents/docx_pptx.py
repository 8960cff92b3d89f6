"""Extracts the text of Word and PowerPoint files, which are ZIP archives of XML parts.

The two formats share their paragraphs, tables and charts. Marks that change the meaning of text are kept,
as in 10^6, 1/2, ~~3~~ and [x], and so are the numbers of a Word file's clauses.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element, fromstring
from zipfile import ZipFile

from deskhand.errors import Code, DeskhandError

# A shape's second copy for old programs, text that a tracked change took away, and reading aids.
_UNSEEN = frozenset({"Fallback", "del", "moveFrom", "rt", "pPr", "rPr"})

_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WINGDINGS = {"FE": "[x]", "FD": "[x]", "78": "[x]", "A8": "[ ]", "6F": "[ ]", "FC": "✓", "FB": "✗"}
# Each kind of formula, with its parts by their tags.
_FORMULAS = {
    "f": ("{}/{}", "num", "den"),
    "sSup": ("{}^{}", "e", "sup"),
    "sSub": ("{}_{}", "e", "sub"),
    "sSubSup": ("{}_{}^{}", "e", "sub", "sup"),
    "rad": ("{}√{}", "deg", "e"),
}
_STRUCK, _RAISED = "struck", "raised"

_Lines = Callable[[Element], Iterable[str]]

_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")

MAX_XML_BYTES = 100_000_000
MAX_COLUMNS = 63  # of a table in Word


def open_office(data: bytes, name: str) -> tuple[str, str, Iterator[str]]:
    """Return a file's title, the word for its pages if it has any, and their texts."""
    package = _Package(data)
    main = next(iter(package.related("", "officeDocument").values()), "")
    if main.startswith("word/"):
        return package.title(), "", iter([_word_text(package, main)])
    if main.startswith("ppt/"):
        return package.title(), "slide", _slide_texts(package, main)
    if main.startswith("xl/"):
        raise DeskhandError(Code.UNSUPPORTED, f"{name} is a workbook", "use read_table")
    raise DeskhandError(
        Code.UNREADABLE,
        f"{name} is a ZIP archive, not text, PDF, DOCX or PPTX",
        "unpack or convert it with a command",
    )


class _Package:
    """Reads the parts of an archive, up to a limit on what they unpack to."""

    def __init__(self, data: bytes) -> None:
        self._archive = ZipFile(BytesIO(data))
        self._names = set(self._archive.namelist())
        self._room = MAX_XML_BYTES

    def part(self, name: str) -> Element:
        """Parse a part's XML and drop its namespaces, which differ between the format's two dialects."""
        self._room -= self._archive.getinfo(name).file_size
        if self._room < 0:
            raise DeskhandError(
                Code.LIMIT,
                f"the document unpacks to more than {MAX_XML_BYTES:,} bytes of text and layout",
                "split it",
            )
        root = fromstring(self._archive.read(name))
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def related(self, part: str, kind: str) -> dict[str, str]:
        """Return the names of the parts of one kind that a part points to, by id."""
        folder, name = posixpath.split(part)
        index = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
            for link in (self.part(index) if index in self._names else ())
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def title(self) -> str:
        """Return the title in the file's properties, or ""."""
        parts = self.related("", "core-properties").values()
        return next((self.part(name).findtext("title", "") for name in parts if name in self._names), "")


def _word_text(package: _Package, main: str) -> str:
    """Return a Word file's body and charts, and then its notes, comments, headers and footers."""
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


def _slide_texts(package: _Package, main: str) -> Iterator[str]:
    """Yield each slide's text, with its charts, diagrams and speaker's notes."""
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


def _charts(package: _Package, part: str) -> Iterator[str]:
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


class _Paragraphs:
    """Reads the paragraphs and tables of a file's parts, with their headings and numbers."""

    def __init__(self, styles: Iterable[Element] = (), numbering: Element | None = None) -> None:
        self._styles = {_value_of(style, "styleId"): style for style in styles}
        self._numbering = _Numbering(Element("numbering") if numbering is None else numbering)

    def lines(self, parent: Element) -> Iterator[str]:
        """Yield a line for each paragraph and each table row."""
        for element in parent:
            if element.tag == "p":
                mark = self._mark(element)  # an empty paragraph takes a number too
                if words := _text_of(element, self.lines).strip():
                    yield f"{mark} {words}".lstrip()
            elif element.tag == "tr":
                yield _row(self._cells(element))
            elif element.tag not in _UNSEEN:
                yield from self.lines(element)

    def _cells(self, row: Element) -> Iterator[str]:
        """Yield a text for each column, so that the cells after a merged one stay under their headings."""
        yield from [""] * _columns(row.find("trPr/gridBefore"))
        for cell in (cell for cell in row if cell.tag in ("tc", "sdt")):
            yield " ".join(self.lines(cell))
            span = cell.find("tcPr/gridSpan" if cell.tag == "tc" else "sdtContent/tc/tcPr/gridSpan")
            yield from [""] * (_columns(span) - 1)

    def _mark(self, paragraph: Element) -> str:
        """Return what stands before a paragraph: its heading level and its number, as in "## 2.1"."""
        styled = [paragraph]
        name = _value_of(paragraph.find("pPr/pStyle"))
        while (style := self._styles.get(name)) is not None and style not in styled:
            styled.append(style)
            name = _value_of(style.find("basedOn"))
        list_id, depth = (
            next(filter(None, (_value_of(it.find(f"pPr/numPr/{tag}")) for it in styled)), "0")
            for tag in ("numId", "ilvl")
        )
        number = self._numbering.next_mark(list_id, int(depth))
        own_style = _value_of(styled[1].find("name")) if styled[1:] else ""
        heading = re.fullmatch(r"heading (\d)", own_style, re.I)
        return f"{'#' * int(heading[1])} {number}".rstrip() if heading else number


def _columns(span: Element | None) -> int:
    return min(int(_value_of(span) or 0), MAX_COLUMNS)


def _row(cells: Iterable[str]) -> str:
    texts = (cell.replace("\n", " ").replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def _text_of(parent: Element, lines_of: _Lines) -> str:
    """Return the text in an element. `lines_of` reads the paragraphs of a text box."""
    parts = []
    # Word splits a word into runs at will, so neighbours that look alike are marked as one.
    for style_name, group in groupby(parent, _run_style):
        text = ""
        for element in group:
            piece = "".join(_pieces(element, lines_of))
            # Or 4 and a half would read as 41/2.
            is_mixed = element.tag in ("f", "oMath") and text[-1:].isdigit() and piece[:1].isdigit()
            text += f" {piece}" if is_mixed else piece
        if style_name == _STRUCK and text.strip():
            text = f"~~{text}~~"
        elif style_name == _RAISED and text.strip():
            text = f"^{_grouped(text.strip())}{text[len(text.rstrip()) :]}"
        parts.append(text)
    return "".join(parts)


def _run_style(run: Element) -> str:
    """Tell whether a run of text is struck out, raised, or neither."""
    if (style := run.find("rPr")) is None:
        return ""
    # Word has an element for each property, and PowerPoint an attribute.
    if _is_on(style.find("strike")) or _is_on(style.find("dstrike")):
        return _STRUCK
    if style.get("strike", "noStrike") != "noStrike":
        return _STRUCK
    is_raised = style.get("baseline", "0")[:1] in set("123456789")
    return _RAISED if is_raised or _value_of(style.find("vertAlign")) == "superscript" else ""


def _pieces(element: Element, lines_of: _Lines) -> Iterator[str]:
    """Yield the text that one element of a paragraph stands for."""
    if element.tag == "t":
        yield element.text or ""
    elif element.tag in _CHARACTERS:
        yield _CHARACTERS[element.tag]
    elif element.tag == "txbxContent":
        yield "\n".join(["", *lines_of(element), ""])
    elif element.tag == "checkBox":
        checked = element.find("checked")
        yield "[x]" if _is_on(element.find("default") if checked is None else checked) else "[ ]"
    elif element.tag == "ddList":
        chosen = int(_value_of(element.find("result")) or 0)
        yield from map(_value_of, element.findall("listEntry")[chosen : chosen + 1])
    elif element.tag == "sym":
        known = _WINGDINGS if _value_of(element, "font") == "Wingdings" else {}
        yield known.get(_value_of(element, "char")[-2:].upper(), "[symbol]")
    elif element.tag in _FORMULAS:
        form, *tags = _FORMULAS[element.tag]
        parts = ("".join(_text_of(part, lines_of) for part in element.iterfind(tag)) for tag in tags)
        yield form.format(*map(_grouped, parts))
    elif element.tag == "d":
        yield f"({', '.join(_text_of(part, lines_of) for part in element.iterfind('e'))})"
    elif element.tag not in _UNSEEN:
        yield _text_of(element, lines_of)


def _grouped(text: str) -> str:
    return text if len(text) < 2 or text.isalnum() else f"({text})"


class _Level(NamedTuple):
    """Holds how one level of a list is numbered."""

    format: str
    template: str  # such as "%1.%2"
    start: int


class _Numbering:
    """Works out the numbers of paragraphs, which the file does not store. It must get them in order."""

    def __init__(self, definitions: Element) -> None:
        self._abstract = {_value_of(it, "abstractNumId"): it for it in definitions.iterfind("abstractNum")}
        self._lists = {_value_of(it, "numId"): it for it in definitions.iterfind("num")}
        self._counts: dict[str, dict[int, int]] = {}  # lists with one definition count together
        self._begun: set[tuple[str, int]] = set()

    def next_mark(self, list_id: str, depth: int) -> str:
        """Count one paragraph, and return what stands before it: "2.1", "(b)", "-" or nothing."""
        if (listed := self._lists.get(list_id)) is None:
            return "" if list_id == "0" else "-"
        level = self._level(listed, depth)
        counts = self._counts.setdefault(_value_of(listed.find("abstractNumId")), {})
        has_own_start = _override(listed, depth, "startOverride") is not None
        restarts = has_own_start and (list_id, depth) not in self._begun
        self._begun.add((list_id, depth))
        counts[depth] = counts[depth] + 1 if depth in counts and not restarts else level.start
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        if level.format == "bullet":
            return "-"

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            shown = self._level(listed, at)
            return _format_number(counts.setdefault(at, shown.start), shown.format)

        return re.sub(r"%([1-9])", number, level.template)

    def _level(self, listed: Element, depth: int) -> _Level:
        level = _override(listed, depth, "lvl")
        if level is None:
            abstract = self._abstract.get(_value_of(listed.find("abstractNumId")), ())
            level = next((it for it in abstract if _value_of(it, "ilvl") == str(depth)), None)
        if level is None:
            return _Level("bullet", "", 1)
        start = _value_of(_override(listed, depth, "startOverride")) or _value_of(level.find("start"))
        return _Level(_value_of(level.find(".//numFmt")), _value_of(level.find("lvlText")), int(start or 0))


def _override(listed: Element, depth: int, tag: str) -> Element | None:
    fitting = (it for it in listed.iterfind("lvlOverride") if _value_of(it, "ilvl") == str(depth))
    return next((it.find(tag) for it in fitting), None)


def _format_number(number: int, format: str) -> str:
    """Write a number in letters or Roman numerals if the format says so, and else in digits."""
    text = str(number)
    if format.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif format.endswith("Roman") and 0 < number < 100:
        tens = _ROMAN_DIGITS[number // 10].translate(str.maketrans("ivx", "xlc"))
        text = tens + _ROMAN_DIGITS[number % 10]
    elif format == "none":
        text = ""
    return text.upper() if format.startswith("upper") else text


def _value_of(element: Element | None, name: str = "val") -> str:
    """Return an attribute in any namespace, or "" if it or its element is not there."""
    items = element.attrib.items() if element is not None else ()
    return next((value for key, value in items if key.rpartition("}")[2] == name), "")


def _is_on(switch: Element | None) -> bool:
    """Tell whether a property such as `<w:strike/>` is there and not turned off."""
    return switch is not None and _value_of(switch) not in ("0", "false", "off")
