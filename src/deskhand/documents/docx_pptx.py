"""Gathers the text of Word and PowerPoint files from their parts: the body, charts, notes and comments."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from deskhand.documents.archive import DocumentArchive, value_of
from deskhand.documents.content import DocumentPage, Omission, PagedDocument, row_text
from deskhand.documents.list_numbers import WordNumbers, slide_marks
from deskhand.documents.marks import format_number
from deskhand.documents.office_text import OfficeText

# The kinds of note, each with how a reference to it is written, and Word's usual format for its number.
_NOTES = {
    "footnote": ("[^{}]", "decimal"),
    "endnote": ("[^{}]", "lowerRoman"),
    "comment": ("[comment {}]", "decimal"),
}


def main_part(archive: DocumentArchive) -> str:
    """Return the name of an Office file's main part, or "" for another archive."""
    return next(iter(archive.related("", "officeDocument").values()), "")


def open_office(archive: DocumentArchive, is_for_cells: bool) -> PagedDocument:
    """Open a Word or PowerPoint file."""
    main = main_part(archive)
    properties = archive.related_parts("", "core-properties").values()
    title = next((part.findtext("title", "") for part in properties), "")
    if main.startswith("ppt/"):
        return PagedDocument(title, "slide", _slides(archive, main, is_for_cells))
    return PagedDocument(title, "", iter([_word_page(archive, main, is_for_cells)]))


def _word_page(archive: DocumentArchive, main: str, is_for_cells: bool) -> DocumentPage:
    """Read a Word file's body and charts, and then its notes, comments, headers and footers."""
    page, body = DocumentPage(""), archive.part(main)
    styles = (it for part in archive.related_parts(main, "styles").values() for it in part.iter("style"))
    numbering = next(iter(archive.related_parts(main, "numbering").values()), Element("numbering"))
    reader = OfficeText(
        page,
        archive.targets(main, "hyperlink"),
        {value_of(style, "styleId"): style for style in styles},
        WordNumbers(numbering),
        references=_note_references(body),
        is_for_cells=is_for_cells,
    )
    lines = [*reader.lines(body), *_graphics(archive, main, reader)]
    for kind in (*(f"{it}s" for it in _NOTES), "header", "footer"):
        texts = []
        for name, part in archive.related_parts(main, kind).items():
            inner = reader.for_part(archive.targets(name, "hyperlink"))
            texts += _notes(part, inner) if kind.endswith("s") else ["\n".join(inner.lines(part))]
        if any(texts):
            lines += [f"[{kind}]", *dict.fromkeys(filter(None, texts))]
    page.text = "\n".join(lines)
    return page


def _note_references(body: Element) -> dict[tuple[str, str], str]:
    """Number the notes in the order in which the text refers to them."""
    references = {}
    deleted = {it for change in body.iter("del") for it in change.iter()}
    for kind, (template, usual) in _NOTES.items():
        tag = f"{kind}Reference"
        ids = dict.fromkeys(value_of(it, "id") for it in body.iter(tag) if it not in deleted)
        for number, key in enumerate(ids, 1):
            references[tag, key] = template.format(format_number(number, usual))
    return references


def _notes(part: Element, reader: OfficeText) -> list[str]:
    """Return each note's text after the mark that refers to it."""
    texts = []
    for note in part:
        mark = reader.references.get((f"{note.tag}Reference", value_of(note, "id")), "")
        if text := "\n".join(reader.lines(note)):
            label = f"{mark} {value_of(note, 'author')}".strip()
            texts.append(f"{label}: {text}" if label else text)
    return texts


def _slides(archive: DocumentArchive, main: str, is_for_cells: bool) -> Iterator[DocumentPage]:
    """Yield each slide, with its charts, diagrams, speaker's notes and comments."""
    names = archive.related(main, "slide")
    list_styles: dict[str, dict[str, Element]] = {}
    for listed in archive.part(main).iterfind("sldIdLst/sldId"):
        name = names[next(value for key, value in listed.attrib.items() if key.endswith("}id"))]
        page, slide = DocumentPage(""), archive.part(name)
        reader = OfficeText(page, archive.targets(name, "hyperlink"), is_for_cells=is_for_cells)
        layout = next(iter(archive.related(name, "slideLayout").values()), "")
        if layout not in list_styles:
            list_styles[layout] = _list_styles(archive.part(layout)) if layout in archive else {}
        for shape in slide.iterfind(".//txBody/.."):
            inherited = list_styles[layout].get(value_of(shape.find("nvSpPr/nvPr/ph"), "idx"))
            for body in shape.iterfind("txBody"):
                reader.marks |= slide_marks(body, [] if inherited is None else [inherited])
        lines = ["[hidden slide]"] if slide.get("show") in ("0", "false") else []
        lines += [*reader.lines(slide), *_graphics(archive, name, reader)]
        for notes, part in archive.related_parts(name, "notesSlide").items():
            inner = reader.for_part(archive.targets(notes, "hyperlink"))
            for shape in part.iterfind(".//ph[@type='body']/../../.."):
                lines += (f"Notes: {line}" for line in inner.lines(shape))
        for part in archive.related_parts(name, "comments").values():
            texts = [*(it.text for it in part.iterfind("cm/text")), *reader.for_part({}).lines(part)]
            lines += (f"[comment] {text}" for text in texts if text)
        page.text = "\n".join(lines)
        yield page


def _list_styles(layout: Element) -> dict[str, Element]:
    """Return the list style of each placeholder in a slide's layout, by its index."""
    return {
        index: style
        for shape in layout.iter("sp")
        if (index := value_of(shape.find("nvSpPr/nvPr/ph"), "idx"))
        for style in shape.iterfind("txBody/lstStyle")
    }


def _graphics(archive: DocumentArchive, part: str, reader: OfficeText) -> Iterator[str]:
    """Yield the text of diagrams, and a row for each point of a chart: its series, category and value."""
    inner = reader.for_part({})
    for chart in archive.related_parts(part, "chart").values():
        yield " ".join(["[chart]", *inner.lines(chart)])
        for series in chart.iter("ser"):
            categories = _points(series, "cat") | _points(series, "xVal")
            values = _points(series, "val") | _points(series, "yVal")
            if not values:
                reader.page.left_out.append(Omission("chart series"))
            for index, value in values.items():
                yield row_text([series.findtext("tx//v", ""), categories.get(index, ""), value])
    reader.page.left_out += [Omission("chart")] * len(archive.related(part, "chartEx"))
    for diagram in archive.related_parts(part, "diagramData").values():
        yield from inner.lines(diagram)


def _points(series: Element, tag: str) -> dict[str, str]:
    points: dict[str, str] = {}
    for point in series.iterfind(f"{tag}//pt"):  # of categories in groups, the innermost come first
        points.setdefault(point.get("idx", ""), point.findtext("v", ""))
    return points
