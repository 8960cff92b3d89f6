"""Lays Markdown blocks out as a PDF with ReportLab, or on new pages of one. Lengths are in points."""

import re
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import groupby
from typing import Any

from reportlab.lib import textsplit
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas
from reportlab.pdfgen.textobject import PDFTextObject
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    HRFlowable,
    Image,
    LongTable,
    PageTemplate,
    Paragraph,
    Spacer,
    XPreformatted,
    paragraph,
)
from reportlab.platypus.doctemplate import LayoutError

from deskhand.documents.writer.blocks import (
    CJK,
    DocumentBlock,
    MarkdownDocument,
    Span,
    column_widths,
    text_in,
)
from deskhand.documents.writer.fonts import STROKED, FontChooser, describe, text_font
from deskhand.documents.writer.package import escape
from deskhand.documents.writer.pictures import PagePicture
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.text import name_some

_MARGIN, _INDENT = 65, 20
_WIDTH, _HEIGHT = (side - 2 * _MARGIN for side in A4)
# ReportLab measures all the rest of a table or a paragraph anew on each page, so long ones are set in parts.
_PART_ROWS, _PART_CHARACTERS = 1000, 20_000
_HEADING_SIZES = (20, 15, 12.5, 11, 10.5, 9.5)
_ALIGNMENTS = {"left": TA_LEFT, "center": TA_CENTER, "right": TA_RIGHT}
_INK, _NAVY, _GREY, _LINE, _SHADE = map(HexColor, ("#1A1A1A", "#1F3864", "#505A66", "#C5CCD6", "#F3F5F8"))
_BOLD, _CODE = frozenset({"bold"}), frozenset({"code"})
# Control characters, soft hyphens, joiners and variation selectors draw nothing.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]")
_ONE_AT_A_TIME = threading.Lock()
_INSTALL = msg("install a TrueType font for Chinese, such as the package fonts-wqy-microhei")

# ReportLab knows which Japanese punctuation must not begin a line, but not which Chinese.
for _module in (textsplit, paragraph):
    vars(_module)["ALL_CANNOT_START"] += "，．：；？！）》〉”’…％"


def write_pdf(
    document: MarkdownDocument,
    pictures: Mapping[str, PagePicture],
    name: str,
    checkpoint: Callable[[], None],
    existing: bytes | None = None,
) -> tuple[bytes, list[str]]:
    """Return a new PDF, or `existing` with more pages, and notes on its fonts."""
    fonts = FontChooser()
    earlier = _open_to_append(existing, name) if existing else None
    with _ONE_AT_A_TIME:
        story = list(_PdfLayout(fonts, pictures).story(document.blocks))
        if fonts.missing:
            raise _cannot_show(list(fonts.missing))
        data = _build(story, document.title, len(earlier.pages) if earlier else 0, checkpoint)
    if earlier:
        earlier.append(BytesIO(data))
        earlier.write(file := BytesIO())
        data = file.getvalue()
    note = msg(
        "a viewer needs a Chinese font of its own to show this PDF. To embed one, {advice}", advice=_INSTALL
    )
    return data, [note] if fonts.uses_viewer_font else []


def _cannot_show(characters: Sequence[str]) -> DeskhandError:
    return DeskhandError(
        Code.UNSUPPORTED,
        msg(
            "no font on this machine can show {characters} in a PDF",
            characters=name_some([describe(it) for it in characters]),
        ),
        msg(
            "write a .docx file, which takes any text, or {advice}",
            advice=_INSTALL if any(map(CJK.match, characters)) else msg("leave that out"),
        ),
    )


def _open_to_append(data: bytes, name: str) -> Any:
    from pypdf import PdfReader, PdfWriter

    try:
        reader = PdfReader(BytesIO(data))
        is_locked = reader.is_encrypted or any(
            it.field_type == "/Sig" and it.value for it in (reader.get_fields() or {}).values()
        )
        writer = None if is_locked else PdfWriter(clone_from=reader)
    except Exception as error:  # the parser fails on a damaged file with errors of every kind
        message = msg("{name} is damaged, or is not a PDF: {cause}", name=name, cause=str(error)[:200])
        raise DeskhandError(Code.UNREADABLE, message, msg("write a new file")) from error
    if writer is None:
        message = msg("{name} is protected or signed, and more pages would undo that", name=name)
        raise DeskhandError(Code.UNSUPPORTED, message, msg("write a new file"))
    return writer


def _build(story: list[Flowable], title: str, pages_before: int, checkpoint: Callable[[], None]) -> bytes:
    def number_page(canvas: Canvas, _template: BaseDocTemplate) -> None:
        checkpoint()
        if (number := pages_before + canvas.getPageNumber()) > 1:
            canvas.setFont(text_font(), 8.5)
            canvas.setFillColor(_GREY)
            canvas.drawCentredString(A4[0] / 2, _MARGIN / 2, str(number))

    file = BytesIO()
    page = PageTemplate(frames=[Frame(_MARGIN, _MARGIN, _WIDTH, _HEIGHT, 0, 0, 0, 0)], onPageEnd=number_page)
    template = BaseDocTemplate(
        file,
        pagesize=A4,
        pageTemplates=[page],
        title=title,
        author="",
        subject="",
        creator="deskhand",
        initialFontName=text_font(),
    )
    try:
        template.build(story or [Spacer(1, 1)])
    except LayoutError as error:
        message = msg("a table's header or one of its rows does not fit on a page")
        raise DeskhandError(Code.LIMIT, message, msg("use fewer columns, or write a .docx file")) from error
    return file.getvalue()


class _Bookmark(Flowable):
    """Enters a heading in the outline that a viewer shows beside the pages."""

    def __init__(self, title: str, depth: int, key: str) -> None:
        super().__init__()
        self._title, self._depth, self._key = title, depth, key

    def draw(self) -> None:
        self.canv.bookmarkHorizontal(self._key, 0, 0)
        self.canv.addOutlineEntry(self._title, self._key, self._depth)


class _StrokedText(PDFTextObject):
    """Draws the outline of letters too where their font has no bold face, as is usual for Chinese."""

    def _textOut(self, text: str, next_line: int = 0) -> None:
        own: Any = self  # ReportLab has no public hook for each run of a paragraph
        is_stroked = own._fontname.endswith(STROKED)
        own._code += [f"2 Tr {own._fontsize / 36:.2f} w"] * is_stroked
        vars(PDFTextObject)["_textOut"](self, text, next_line)
        own._code += ["0 Tr"] * is_stroked


class _PdfParagraph(Paragraph):
    """Holds a paragraph that is drawn with `_StrokedText`."""

    def beginText(self, x: float, y: float) -> PDFTextObject:
        self.canv.setStrokeColor(self.style.textColor)
        return _StrokedText(self.canv, x, y)


class _PdfLayout:
    """Turns blocks into ReportLab's flowables."""

    def __init__(self, fonts: FontChooser, pictures: Mapping[str, PagePicture]) -> None:
        self._fonts = fonts
        self._pictures = pictures
        self._body = ParagraphStyle(
            "body",
            fontName=text_font(),
            fontSize=10.5,
            leading=15.5,
            spaceAfter=8,
            textColor=_INK,
            bulletFontName=text_font(),
            bulletFontSize=10.5,
            allowWidows=0,
        )

    def story(self, blocks: Sequence[DocumentBlock]) -> Iterator[Flowable]:
        """Yield the flowables of all blocks."""
        open_levels: list[int] = []
        for number, (block, following) in enumerate(zip(blocks, [*blocks[1:], None], strict=False)):
            if block.kind == "heading":
                open_levels = [*(level for level in open_levels if level < block.level), block.level]
                yield CondPageBreak(110)  # a heading needs some lines under it
                yield _Bookmark(text_in(block.spans) or " ", len(open_levels) - 1, f"heading{number}")
            yield from self._block(block, following)

    def _block(self, block: DocumentBlock, following: DocumentBlock | None) -> list[Flowable]:
        indent = min(_INDENT * (block.list_depth + block.quotes), _WIDTH / 2)
        if block.kind == "rule":
            return [HRFlowable(width="100%", thickness=0.6, color=_LINE, spaceBefore=6, spaceAfter=12)]
        if block.kind == "table":
            return self._table(block, _WIDTH - indent)
        if block.kind == "code":
            return self._code(text_in(block.spans), _WIDTH - indent)
        style, spans = self._body.clone("block", leftIndent=indent), block.spans
        if block.kind == "heading":
            size = _HEADING_SIZES[block.level - 1]
            style = style.clone("heading", fontSize=size, leading=size * 1.3, textColor=_NAVY, spaceAfter=6)
            style.spaceBefore = size * 0.9
            spans = _in_bold(spans)
        elif block.shares_list_with(following):
            style.spaceAfter = 3
        bullet = _bullet(block)
        style.bulletIndent = indent - _INDENT
        if not block.quotes:
            return self._paragraphs(spans, style, _WIDTH - indent, bullet)
        style.textColor = style.bulletColor = _GREY
        quote = self._paragraphs(spans, style, _WIDTH - indent, bullet)
        goes_on = bool(following and following.quotes)
        commands = [("LINEBEFORE", (0, 0), (0, -1), 2.2, _LINE), *_padding(0, 1, 6 if goes_on else 2)]
        return [LongTable([[quote]], [_WIDTH], style=commands, splitInRow=1, spaceAfter=0 if goes_on else 10)]

    def _paragraphs(
        self, spans: Sequence[Span], style: ParagraphStyle, room: float, bullet: str | None = None
    ) -> list[Flowable]:
        """Return a block's text, with each of its pictures on a line of its own."""
        made: list[Flowable] = []
        if bullet and (not spans or spans[0].picture):
            made.append(Paragraph("&nbsp;", style, bullet))
        for is_picture, group in groupby(spans, lambda span: bool(span.picture)):
            if is_picture:
                made += (self._picture(span, room, style) for span in group)
            elif (text := text_in(own := list(group))).strip():
                # Chinese has no spaces, so its lines may break anywhere.
                wrapped = style.clone("cjk", wordWrap="CJK") if CJK.search(text) else style
                for part in _parts(own):
                    markup = "".join(map(self._markup, part))
                    made.append(_PdfParagraph(markup, wrapped, None if made else bullet))
        return made

    def _picture(self, span: Span, room: float, style: ParagraphStyle) -> Flowable:
        picture = self._pictures[span.picture]
        size = picture.fitted(max(room, 1), _HEIGHT * 0.8)
        image = Image(BytesIO(picture.data), *size)
        commands = _padding(0, 0, style.spaceAfter)
        return LongTable([[image]], [max(room, 1)], style=commands, hAlign="RIGHT")

    def _markup(self, span: Span) -> str:
        """Write a span in ReportLab's markup, in which the text itself is escaped."""
        shade = f' backColor="{_SHADE.hexval()}" size="9.5"' if "code" in span.styles else ""
        markup = "<br/>".join(self._in_fonts(line, span.styles, shade) for line in span.text.split("\n"))
        if "struck" in span.styles:
            markup = f"<strike>{markup}</strike>"
        return f'<a href="{escape(span.link)}" color="#0B57B0"><u>{markup}</u></a>' if span.link else markup

    def _in_fonts(self, text: str, styles: frozenset[str], attributes: str = "") -> str:
        groups = groupby(_drawable(text), lambda character: self._fonts.font_for(character, styles))
        return "".join(f'<font name="{font}"{attributes}>{escape("".join(it))}</font>' for font, it in groups)

    def _code(self, code: str, room: float) -> list[Flowable]:
        """Return code on a shaded ground. Each line is a row, so that a page can end after any."""
        style = self._body.clone("code", fontSize=8.8, leading=12, spaceAfter=0)
        lines = (
            part for line in code.split("\n") for part in self._wrap_code(line, room - 17, style.fontSize)
        )
        rows = [[XPreformatted(self._in_fonts(line or " ", _CODE), style)] for line in lines]
        commands = [
            ("BACKGROUND", (0, 0), (-1, -1), _SHADE),
            *_padding(8, 0, 0),
            ("TOPPADDING", (0, 0), (-1, 0), 6),
            ("BOTTOMPADDING", (0, -1), (-1, -1), 7),
        ]
        parts = (rows[at : at + _PART_ROWS] for at in range(0, len(rows), _PART_ROWS))
        return [
            LongTable(it, [room], style=commands, hAlign="RIGHT", spaceBefore=2, spaceAfter=10)
            for it in parts
        ]

    def _wrap_code(self, line: str, room: float, size: float) -> Iterator[str]:
        line, start, used = _drawable(line), 0, 0.0
        for at, character in enumerate(line):
            width = stringWidth(character, self._fonts.font_for(character, _CODE), size)
            if used + width > room:
                yield line[start:at]
                start, used = at, 0
            used += width
        yield line[start:]

    def _table(self, table: DocumentBlock, room: float) -> list[Flowable]:
        """Return a table whose header repeats on each page. One with many columns gets smaller text."""
        size = max(5.5, min(9.5, 13 - len(table.alignments) / 2))
        padding = min(size / 2, room / len(table.alignments) / 6)
        widths = column_widths(table, room, size * 0.58, 2 * padding)
        styles = [
            self._body.clone(
                "cell", fontSize=size, leading=size * 1.35, spaceAfter=0, alignment=_ALIGNMENTS[it]
            )
            for it in table.alignments
        ]
        rows = [
            [
                self._paragraphs(cell, style, width - 2 * padding) or ""
                for cell, style, width in zip(row, styles, widths, strict=True)
            ]
            for row in ([_in_bold(cell) for cell in table.rows[0]], *table.rows[1:])
        ]
        commands: list[Any] = [
            ("BACKGROUND", (0, 0), (-1, 0), HexColor("#E8EDF5")),
            ("GRID", (0, 0), (-1, -1), 0.5, _LINE),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            ("FONT", (0, 0), (-1, -1), text_font(), size),
            *_padding(padding, 3.5, 4.5),
        ]
        return [
            LongTable(
                [rows[0], *rows[at : at + _PART_ROWS]],
                widths,
                style=commands,
                repeatRows=1,
                splitInRow=1,
                hAlign="RIGHT",
                spaceBefore=4,
                spaceAfter=12,
            )
            for at in range(1, max(len(rows), 2), _PART_ROWS)
        ]


def _parts(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """Cut a paragraph of many pages into parts, each of which ends with a word."""
    part: list[Span] = []
    size = 0
    for span in spans:
        for piece in re.findall(r"(?s).{1,2000}(?:\S{0,100}\s)?", span.text):
            part.append(span._replace(text=piece))
            size += len(piece)
            if size > _PART_CHARACTERS and (piece[-1].isspace() or len(piece) >= 2000):
                yield part
                part, size = [], 0
    if part:
        yield part


def _drawable(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\t\u2028\u2029]", " ", _INVISIBLE.sub("", text)))


def _in_bold(spans: Sequence[Span]) -> list[Span]:
    return [span._replace(styles=span.styles | _BOLD) for span in spans]


def _bullet(block: DocumentBlock) -> str | None:
    if block.in_list is None or block.item is None:
        return None
    start = block.in_list.start
    return "•–"[block.in_list.depth % 2] if start is None else f"{start + block.item}."


def _padding(sides: float, top: float, bottom: float) -> list[Any]:
    lengths = {"LEFT": sides, "RIGHT": sides, "TOP": top, "BOTTOM": bottom}
    return [(f"{side}PADDING", (0, 0), (-1, -1), length) for side, length in lengths.items()]
