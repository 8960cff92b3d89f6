"""Parses Markdown into the blocks that a DOCX and a PDF are both laid out from."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_CHARACTERS = 2_000_000
MAX_COLUMNS = 30
MAX_LIST_DEPTH = 9  # as in Word
MAX_NESTING = 60  # of lists and quotes; the parser drops what lies deeper than its own limit
WRAPPED_LINE = 60  # a line this wide was wrapped by an editor; a shorter one, as in an address, ends there

CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]")
_LINK_SCHEME = re.compile(r"(?i)(https?|mailto|tel):")
_NOT_A_FILE = re.compile(r"(?i)[a-z][a-z\d+.-]+:|[/\\]{2}")
_HTML_BREAK = re.compile(r"(?i)<br ?/?>")
_STYLES = {"strong": "bold", "em": "italic", "s": "struck"}

Alignment = Literal["left", "center", "right"]


class Span(NamedTuple):
    """Holds text in one format, or a picture with its description as the text."""

    text: str
    styles: frozenset[str] = frozenset()  # of "bold", "italic", "struck" and "code"
    link: str = ""
    picture: str = ""  # its path


@dataclass(frozen=True, eq=False)
class MarkdownList:
    """Describes one list. Its items share this object."""

    depth: int  # from 0
    start: int | None  # None for bullets


@dataclass(frozen=True)
class DocumentBlock:
    """Holds a paragraph, a heading, code, a rule or a table, and where it stands in lists and quotes."""

    kind: Literal["text", "heading", "code", "rule", "table"] = "text"
    spans: Sequence[Span] = ()
    level: int = 0  # of a heading
    rows: Sequence[Sequence[Sequence[Span]]] = ()  # of a table, with its header first
    alignments: Sequence[Alignment] = ()
    in_list: MarkdownList | None = None
    item: int | None = None  # from 0, if it begins an item of that list
    quotes: int = 0

    @property
    def list_depth(self) -> int:
        """Count the lists around the block."""
        return self.in_list.depth + 1 if self.in_list else 0

    def shares_list_with(self, following: "DocumentBlock | None") -> bool:
        """Tell whether the next block goes on with this one's outermost list."""
        if not (self.in_list and following and following.in_list):
            return False
        return not (following.in_list.depth == 0 and following.item == 0)


@dataclass
class MarkdownDocument:
    """Holds a document's blocks, and notes on what could not be taken as it was written."""

    blocks: list[DocumentBlock] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        """Return the text of the first heading, or ""."""
        return next((text_in(it.spans) for it in self.blocks if it.kind == "heading"), "")

    def spans(self) -> Iterator[Span]:
        """Yield every span, those in tables too."""
        for block in self.blocks:
            yield from block.spans
            yield from (span for row in block.rows for cell in row for span in cell)


def parse_markdown(content: str) -> MarkdownDocument:
    """Parse CommonMark with tables and strike-through. Raw HTML stays text, but for `<br>`."""
    if len(content) > MAX_CHARACTERS:
        raise _limit(
            msg("{count:,} characters; the limit is {limit:,}", count=len(content), limit=MAX_CHARACTERS),
            msg("append it in parts"),
        )
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING + 10})
    # Without `text_join`, an escaped character stays a token of its own.
    parser.enable(["table", "strikethrough"]).disable("text_join")
    tokens = parser.parse(content.removeprefix("\ufeff"))
    if any(token.level > MAX_NESTING for token in tokens):
        raise _limit(msg("lists or quotes that are nested too deeply"), msg("flatten them"))
    document = MarkdownDocument()
    document.blocks += _blocks(SyntaxTreeNode(tokens), DocumentBlock(), document.notes)
    _refuse_long_rows(content, tokens)
    return document


def text_in(spans: Sequence[Span]) -> str:
    """Return the text of some spans."""
    return "".join(span.text for span in spans)


def text_width(text: str) -> int:
    """Count the columns that a text takes. A Chinese character takes two."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(it) in "WF") for it in text)


def column_widths(table: DocumentBlock, room: float, character: float, padding: float) -> list[float]:
    """Share `room` among a table's columns. Each gets its longest word first, and then more by its text."""
    least, most = [], []
    for cells in zip(*table.rows, strict=True):
        texts = ["x" * 20 if any(it.picture for it in cell) else text_in(cell) for cell in cells]
        words = (word for text in texts for word in CJK.sub("xx ", text).split())
        least.append(padding + character * min(max(map(len, words), default=0) + 1, 24))
        most.append(max(least[-1], padding + character * min(max(map(text_width, texts)) + 1, 80)))
    if sum(most) <= room or sum(least) >= room:
        basis = most if sum(most) <= room else least
        return [
            padding + (it - padding) * (room - padding * len(basis)) / (sum(basis) - padding * len(basis))
            for it in basis
        ]
    share = (room - sum(least)) / (sum(most) - sum(least))
    return [low + (high - low) * share for low, high in zip(least, most, strict=True)]


def _blocks(parent: SyntaxTreeNode, place: DocumentBlock, notes: list[str]) -> Iterator[DocumentBlock]:
    """Yield the blocks in a node. `place` is an empty block that stands where they do."""
    for node in parent.children:
        if node.type == "blockquote":
            yield from _blocks(node, replace(place, quotes=place.quotes + 1), notes)
        elif node.type in ("bullet_list", "ordered_list"):
            yield from _list_items(node, place, notes)
        elif node.type in ("fence", "code_block"):
            code = Span(node.content.removesuffix("\n").expandtabs(4))
            yield replace(place, kind="code", spans=[code])
        elif node.type == "hr":
            yield replace(place, kind="rule")
        elif node.type == "table":
            yield _table(node, place, notes)
        elif node.type == "heading":
            yield replace(place, kind="heading", level=int(node.tag[1]), spans=_spans_in(node, notes))
        else:
            yield replace(place, spans=_spans_in(node, notes))


def _list_items(node: SyntaxTreeNode, place: DocumentBlock, notes: list[str]) -> Iterator[DocumentBlock]:
    if place.list_depth >= MAX_LIST_DEPTH:
        raise _limit(
            msg("lists that are nested over {limit} deep", limit=MAX_LIST_DEPTH), msg("flatten them")
        )
    level = MarkdownList(place.list_depth, int(node.attrs.get("start", 1)) if node.tag == "ol" else None)
    inside = replace(place, in_list=level)
    for number, item in enumerate(node.children):
        blocks = list(_blocks(item, inside, notes))
        if not blocks or blocks[0].in_list is not level or blocks[0].kind not in ("text", "heading"):
            blocks.insert(0, inside)  # the bullet needs a line of text to stand on
        yield from (replace(blocks[0], item=number), *blocks[1:])


def _table(node: SyntaxTreeNode, place: DocumentBlock, notes: list[str]) -> DocumentBlock:
    rows = [row.children for section in node.children for row in section.children]
    if len(rows[0]) > MAX_COLUMNS:
        raise _limit(
            msg("a table of {count} columns; a page holds {limit}", count=len(rows[0]), limit=MAX_COLUMNS),
            msg("use write_table"),
        )
    by_style: dict[object, Alignment] = {"text-align:right": "right", "text-align:center": "center"}
    return replace(
        place,
        kind="table",
        rows=[[_spans_in(cell, notes) for cell in row] for row in rows],
        alignments=[by_style.get(cell.attrs.get("style"), "left") for cell in rows[0]],
    )


def _refuse_long_rows(content: str, tokens: Sequence[Token]) -> None:
    """Refuse a row that has more cells than its header, as Markdown would drop those without a word."""
    lines, columns = re.split(r"\r\n|\r|\n", content), 0
    for token in tokens:
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        if token.type == "tr_open" and token.map and columns:
            cells = re.split(r"(?<!\\)\|", lines[token.map[0]].lstrip("> \t").removeprefix("|"))
            if "".join(cells[columns:]).strip():
                raise DeskhandError(
                    Code.INVALID_ARGS,
                    msg(
                        "the row in line {line} has more cells than its table's header", line=token.map[0] + 1
                    ),
                    msg("add a column to the header, or write a bar inside a cell as \\|"),
                )


def _spans_in(node: SyntaxTreeNode, notes: list[str]) -> list[Span]:
    spans = list(_spans(node, Span(""), notes))
    width = 0
    for at, span in enumerate(spans):
        if span.text == "\r":  # a line's end in the source
            beside = spans[at - 1].text[-1:] + text_in(spans[at + 1 : at + 2])[:1]
            space = "" if len(CJK.findall(beside)) == 2 else " "
            spans[at] = span._replace(text=space if width >= WRAPPED_LINE else "\n")
        width = 0 if span.text in ("\r", "\n") else width + text_width(span.text)
    return spans


def _spans(parent: SyntaxTreeNode, outer: Span, notes: list[str]) -> Iterator[Span]:
    for node in parent.children:
        if node.type in _STYLES:
            yield from _spans(node, outer._replace(styles=outer.styles | {_STYLES[node.type]}), notes)
        elif node.type == "link":
            yield from _link(node, outer, notes)
        elif node.type == "image":
            yield _picture(node, outer, notes)
        elif node.type == "code_inline":
            yield outer._replace(text=node.content, styles=outer.styles | {"code"})
        elif node.type in ("softbreak", "hardbreak"):
            yield outer._replace(text="\r" if node.type == "softbreak" else "\n")
        elif node.type == "inline":
            yield from _spans(node, outer, notes)
        else:  # a table's cell has no other way to break a line
            for line in re.split(r"(\n)", _HTML_BREAK.sub("\n", node.content)):
                yield from _text(line, outer)


def _text(text: str, outer: Span) -> Iterator[Span]:
    """Yield plain text. CommonMark misses bold that ends in Chinese punctuation, as no space follows it."""
    pieces = re.split(r"\*\*([^*]+)\*\*", text) if CJK.search(text) else [text]
    for at, piece in enumerate(pieces):
        if piece:
            yield outer._replace(text=piece, styles=outer.styles | {"bold"} if at % 2 else outer.styles)


def _link(node: SyntaxTreeNode, outer: Span, notes: list[str]) -> Iterator[Span]:
    """Yield a link. One that could open a file or a program is written out instead."""
    address = str(node.attrs["href"])
    is_live = _LINK_SCHEME.match(address)
    spans = list(_spans(node, outer._replace(link=address) if is_live else outer, notes))
    yield from spans
    if not (is_live or address[:1] in ("", "#") or unquote(address) == text_in(spans)):
        yield outer._replace(text=f" ({unquote(address)})")


def _picture(node: SyntaxTreeNode, outer: Span, notes: list[str]) -> Span:
    address = str(node.attrs["src"])
    if address and not _NOT_A_FILE.match(unquote(address)):
        return outer._replace(text=node.content, picture=unquote(address))
    notes.append(
        msg(
            "the picture {address} is not a local file, so only its description is there",
            address=address[:80],
        )
    )
    link = address if _LINK_SCHEME.match(address) else ""
    return outer._replace(text=node.content or link or "[picture]", link=outer.link or link)


def _limit(what: str, hint: str) -> DeskhandError:
    return DeskhandError(Code.LIMIT, msg("the content has {what}", what=what), hint)
