"""Reads OpenDocument text and slides (ODT and ODP), with the same marks as Word files get."""

from collections.abc import Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from deskhand.documents.archive import DocumentArchive, value_of
from deskhand.documents.content import DocumentPage, Omission, PagedDocument, grid_table, row_text
from deskhand.documents.list_numbers import bullet_mark
from deskhand.documents.marks import (
    Look,
    format_number,
    from_symbol_font,
    grouped,
    linked,
    marked,
    placeholder,
)
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_REPEATS = 1000  # of a space, a cell or a row
MAX_CELLS = 5_000_000

# Deleted text, definitions, the templates of indexes, and the copy of a number that some programs store.
_UNSEEN = frozenset({"tracked-changes", "forms", "number", "title", "desc", "ruby-text", "binary-data"})
_FORMATS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "": "none"}
_FORMATS |= {"一": "chineseCounting", "①": "decimalEnclosedCircle", "甲": "ideographTraditional"}
_FORMATS |= {"0": "decimalZero"}
_FORMULAS = {"mfrac": "{}/{}", "msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mroot": "{1}√{0}"}
_MARGINS = {
    "header": ("header", "header-first", "header-left"),
    "footer": ("footer", "footer-first", "footer-left"),
}

_Counts = dict[int, int]  # the last number at each level of a list


def open_odt(archive: DocumentArchive, name: str, is_for_cells: bool) -> PagedDocument:
    """Open an ODT or ODP file."""
    if "META-INF/manifest.xml" in archive and b"encryption-data" in archive.read("META-INF/manifest.xml"):
        raise DeskhandError(
            Code.UNREADABLE, msg("{name} needs a password", name=name), msg("save a copy without one")
        )
    content = archive.part("content.xml")
    shared = archive.part("styles.xml") if "styles.xml" in archive else Element("styles")
    title = archive.part("meta.xml").findtext("meta/title", "") if "meta.xml" in archive else ""
    reader = _OdtText(archive, [*shared.iterfind("styles"), content], is_for_cells)
    if slides := content.findall("body/presentation/page"):
        return PagedDocument(title, "slide", map(reader.read, slides))
    page = reader.read(next(content.iter("body")))
    margins = _OdtText(archive, [shared], is_for_cells)
    for kind, tags in _MARGINS.items():
        parts = [margins.read(it) for tag in tags for it in shared.iterfind(f"master-styles/*/{tag}")]
        page.left_out += (each for part in parts for each in part.left_out)
        if texts := dict.fromkeys(part.text for part in parts if part.text):
            page.text = "\n".join([page.text, f"[{kind}]", *texts])
    return PagedDocument(title, "", iter([page]))


class _OdtText:
    """Reads the paragraphs, lists and tables of a part, in order."""

    def __init__(self, archive: DocumentArchive, roots: list[Element], is_for_cells: bool) -> None:
        self._archive, self._is_for_cells = archive, is_for_cells

        def named(tag: str) -> dict[str, Element]:
            return {value_of(it, "name"): it for root in roots for it in root.iter(tag)}

        self._styles, self._list_styles = named("style"), named("list-style")
        self._outline = next(iter(named("outline-style").values()), Element("outline-style"))
        controls = (it for root in roots for form in root.iter("form") for it in form)
        self._controls = {value_of(it, "id"): it for it in controls}
        self._outline_counts: _Counts = {}
        self._lists: dict[str, _Counts] = {}  # by a list's id, and by its style for the last list with it
        self._cells = 0
        self._page = DocumentPage("")
        self._notes: dict[str, list[str]] = {}

    def read(self, body: Element) -> DocumentPage:
        """Read a document's body, a slide, a header or a footer."""
        self._page, self._notes = DocumentPage(""), {"footnotes": [], "endnotes": [], "comments": []}
        lines = list(self._lines(body))
        lines += (line for kind, notes in self._notes.items() if notes for line in (f"[{kind}]", *notes))
        self._page.text = "\n".join(lines)
        return self._page

    def _lines(self, parent: Element) -> Iterator[str]:
        for element in parent:
            yield from self._block(element)

    def _block(self, element: Element) -> Iterator[str]:
        """Yield a line for each paragraph and each table row in an element."""
        if element.tag in ("p", "h"):
            yield from self._paragraph(element, None)
        elif element.tag == "list":
            yield from self._list(element, value_of(element, "style-name"), self._counts_for(element), 1)
        elif element.tag == "table":
            yield from self._table(element)
        elif element.tag in ("frame", "control", "annotation"):
            yield from filter(None, [self._piece(element).strip()])
        elif element.tag == "notes":
            yield from (f"Notes: {line}" for line in self._lines(element))
        elif element.tag == "section" and value_of(element, "display") == "none":
            self._page.left_out.append(Omission("hidden passage"))
        elif element.tag not in _UNSEEN and not element.tag.endswith("-source"):
            yield from self._lines(element)

    def _paragraph(self, paragraph: Element, mark: str | None) -> Iterator[str]:
        """Yield a paragraph after its `mark`, which is None outside a list."""
        if paragraph.tag == "h":
            level = min(int(value_of(paragraph, "outline-level") or 1), 10)
            is_unlisted = self._attribute(value_of(paragraph, "style-name"), ".", "list-style-name") == ""
            if mark is None and not is_unlisted and value_of(paragraph, "is-list-header") != "true":
                mark = _next_mark(
                    self._outline, self._outline_counts, level, value_of(paragraph, "start-value")
                )
            mark = mark if self._is_for_cells else f"{'#' * level} {mark or ''}".strip()
        words = self._text(paragraph).strip()
        if words or (mark and mark != "-" and self._is_for_cells):
            yield f"{mark or ''} {words}".strip()

    def _counts_for(self, listed: Element) -> _Counts:
        """Return the counts that a list goes on from, or new ones."""
        style = f"style {value_of(listed, 'style-name')}"
        earlier = value_of(listed, "continue-list")
        if not earlier and value_of(listed, "continue-numbering") == "true":
            earlier = style
        counts = self._lists.get(earlier, {})
        self._lists[style] = self._lists[value_of(listed, "id") or style] = counts
        return counts

    def _list(self, listed: Element, style: str, counts: _Counts, level: int) -> Iterator[str]:
        for item in listed:
            is_first = item.tag == "list-item"
            for element in item:
                if element.tag == "list":
                    yield from self._list(
                        element, value_of(element, "style-name") or style, counts, level + 1
                    )
                elif element.tag in ("p", "h") and is_first:
                    own = self._attribute(value_of(element, "style-name"), ".", "list-style-name")
                    levels = self._list_styles.get(value_of(item, "style-override") or style or own or "")
                    start = value_of(item, "start-value")
                    mark = _next_mark(self._outline if levels is None else levels, counts, level, start)
                    yield from self._paragraph(element, mark)
                else:
                    yield from self._block(element)
                is_first = is_first and element.tag in ("soft-page-break", "number")

    def _table(self, table: Element) -> list[str]:
        place = len(self._page.tables)  # before the tables inside it
        rows: list[list[str]] = []
        merged = []
        for row in _rows(table):
            cells: list[str] = []
            for cell in row:
                down, across = (_count(cell, f"number-{it}-spanned") for it in ("rows", "columns"))
                merged.append((len(rows), len(cells), len(rows) + down - 1, len(cells) + across - 1))
                text = "\n".join(self._lines(cell)) if cell.tag == "table-cell" else ""
                cells += [text] * _count(cell, "number-columns-repeated")
            repeats = _count(row, "number-rows-repeated")
            self._cells += len(cells) * repeats
            if self._cells > MAX_CELLS:
                raise DeskhandError(
                    Code.LIMIT, msg("the document has over {limit:,} cells", limit=MAX_CELLS), msg("split it")
                )
            rows += [cells] * repeats
        self._page.tables.insert(place, grid_table(rows, merged))
        return [row_text(row) for row in rows]

    def _attribute(self, style_name: str, path: str, name: str) -> str | None:
        """Return a style's setting, or that of a style that it is based on, or None."""
        seen = []
        while (style := self._styles.get(style_name)) is not None and style not in seen:
            seen.append(style)
            for key, value in (it for owner in style.iterfind(path) for it in owner.items()):
                if key.rpartition("}")[2] == name:
                    return value
            style_name = value_of(style, "parent-style-name")
        return None

    def _look(self, style: str, outer: Look) -> Look:
        hidden, struck, position = (
            self._attribute(style, "text-properties", name)
            for name in ("display", "text-line-through-style", "text-position")
        )
        if hidden == "none":
            return Look.HIDDEN
        if struck not in (None, "none"):
            return Look.STRUCK
        if position and position.startswith(("super", *"123456789")):
            return Look.RAISED
        if position and position.startswith(("sub", "-")):
            return Look.LOWERED
        is_reset = struck if outer is Look.STRUCK else position and outer is not Look.HIDDEN
        return Look.PLAIN if is_reset else outer

    def _text(self, parent: Element, outer: Look = Look.PLAIN) -> str:
        whole = ""
        for look, runs in groupby(self._runs(parent, outer, ""), lambda run: run[0]):
            text = "".join(run[1] for run in runs)
            if look is Look.HIDDEN and text.strip():
                self._page.left_out.append(Omission("hidden passage"))
            whole += marked(text, look, whole)
        return whole

    def _runs(self, parent: Element, outer: Look, font: str) -> Iterator[tuple[Look, str]]:
        """Yield the pieces of a paragraph or a span, each with its look."""
        style = value_of(parent, "style-name")
        look = self._look(style, outer)
        font = (self._attribute(style, "text-properties", "font-name") or font).removesuffix("1")

        def plain(text: str | None) -> tuple[Look, str]:
            return look, from_symbol_font((text or "").replace("\n", " "), font)

        if parent.text:
            yield plain(parent.text)
        for element in parent:
            if element.tag == "span":
                yield from self._runs(element, look, font)
            elif element.tag == "a" and len(element.findall("frame")) == 0:
                address = value_of(element, "href")
                is_shown = not (self._is_for_cells or address.startswith("#"))
                yield Look.PLAIN, linked(self._text(element, look), address if is_shown else "")
            elif piece := self._piece(element):
                yield look if element.tag == "s" or look is Look.HIDDEN else Look.PLAIN, piece
            if element.tail:
                yield plain(element.tail)

    def _piece(self, element: Element) -> str:
        """Return the text that an element inside a paragraph stands for."""
        match element.tag:
            case "s":
                return " " * _count(element, "c")
            case "tab" | "line-break":
                return "\t" if element.tag == "tab" else "\n"
            case "note" | "annotation":
                return self._note(element)
            case "frame":
                return self._frame(element)
            case "control":
                return _control_text(self._controls.get(value_of(element, "control"), element))
            case "fieldmark" if value_of(element, "type").endswith("CHECKBOX"):
                states = (it for it in element if value_of(it, "name") == "Checkbox_Checked")
                return "[x]" if any(value_of(it, "value") == "true" for it in states) else "[ ]"
            case tag if tag in _UNSEEN:
                return ""
        if element.find(".//p") is not None:  # a shape
            return "\n".join(["", *self._lines(element), ""])
        return self._text(element)

    def _note(self, note: Element) -> str:
        """Keep a note or a comment for the end, and return the mark that refers to it."""
        if note.tag == "note":
            notes = self._notes["endnotes" if value_of(note, "note-class") == "endnote" else "footnotes"]
            mark = label = f"[^{note.findtext('note-citation', '')}]"
        else:
            notes = self._notes["comments"]
            mark = f"[comment {len(notes) + 1}]"
            label = f"{mark} {note.findtext('creator', '')}".strip()
        notes.append(f"{label}: " + "\n".join(self._lines(note)))
        return "" if self._is_for_cells else mark

    def _frame(self, frame: Element) -> str:
        """Return a text box, a formula or a chart, or else what stands for a picture or an object."""
        inner = next((it for it in frame if it.tag not in _UNSEEN), frame)  # the others are for old programs
        if inner.tag in ("text-box", "table"):
            lines = self._table(inner) if inner.tag == "table" else list(self._lines(inner))
            return "\n".join(["", *lines, ""]) if lines else ""
        name = f"{value_of(inner, 'href').removeprefix('./').rstrip('/')}/content.xml"
        embedded = self._archive.part(name) if inner.tag == "object" and name in self._archive else inner
        if (formula := next(embedded.iter("math"), None)) is not None:
            return f" {_formula(formula)} "
        if (chart := embedded.find("body/chart/chart")) is not None:
            titles = ("".join(it.itertext()) for it in chart.iterfind(".//title/p"))
            rows = (row_text(cell.findtext("p", "") for cell in row) for row in chart.iter("table-row"))
            return "\n".join(["", " ".join(["[chart]", *titles]), *rows, ""])
        kind = "picture" if inner.tag == "image" else "embedded object"
        self._page.left_out.append(Omission(kind))
        return (
            ""
            if self._is_for_cells
            else placeholder(kind, frame.findtext("desc") or frame.findtext("title", ""))
        )


def _next_mark(style: Element, counts: _Counts, level: int, start: str) -> str:
    """Count one paragraph of a list, and return what stands before it."""
    levels = {int(value_of(it, "level") or 0): it for it in style}
    own = levels.get(level)

    def first(at: int) -> int:
        return int(value_of(levels.get(at), "start-value") or 1)

    counts[level] = int(start) if start else counts.get(level, first(level) - 1) + 1
    for deeper in [it for it in counts if it > level]:
        del counts[deeper]
    if own is None or own.tag.endswith(("bullet", "image")):
        font = value_of(None if own is None else own.find("text-properties"), "font-name")
        return "" if style.tag == "outline-style" else bullet_mark(value_of(own, "bullet-char"), font)

    def number(at: int) -> str:
        format = value_of(levels.get(at), "num-format")[:1]
        is_digits = format and value_of(own, "is-legal") == "true"
        return format_number(counts.setdefault(at, first(at)), "" if is_digits else _FORMATS.get(format, ""))

    if template := value_of(own, "num-list-format"):  # such as "%1%(%2%)"
        for at in (it for it in range(1, 11) if f"%{it}%" in value_of(own, "num-list-format")):
            template = template.replace(f"%{at}%", number(at))
        return template.strip()
    shown = range(max(level - _count(own, "display-levels"), 0) + 1, level + 1)
    numbers = ".".join(filter(None, map(number, shown)))
    return f"{value_of(own, 'num-prefix')}{numbers}{value_of(own, 'num-suffix')}".strip()


def _rows(parent: Element) -> Iterator[Element]:
    for child in parent:
        if child.tag == "table-row":
            yield child
        elif child.tag in ("table-header-rows", "table-rows", "table-row-group"):
            yield from _rows(child)


def _count(element: Element, name: str) -> int:
    return max(min(int(value_of(element, name) or 1), MAX_REPEATS), 1)


def _control_text(control: Element) -> str:
    """Return what a form's control shows."""
    if control.tag in ("checkbox", "radio"):
        is_ticked = (
            value_of(control, "current-state") == "checked" or value_of(control, "current-selected") == "true"
        )
        return f"{'[x]' if is_ticked else '[ ]'} {value_of(control, 'label')}".strip()
    chosen = (value_of(it, "label") for it in control if value_of(it, "current-selected") == "true")
    values = (value_of(control, name) for name in ("current-value", "value", "label"))
    return ", ".join(chosen) or next(filter(None, values), "")


def _formula(element: Element) -> str:
    """Write MathML on one line."""
    parts = [_formula(child) for child in element if child.tag != "annotation"]
    if element.tag in _FORMULAS:
        return _FORMULAS[element.tag].format(*map(grouped, parts), "", "", "")
    if element.tag == "msqrt":
        return f"√{grouped(''.join(parts))}"
    text = (element.text or "").strip()
    for part in parts:
        text += f" {part}" if text[-1:].isdigit() and part[:1].isdigit() else part
    return text
