"""Reads the HTML and MHTML that business systems name `.xls`.

A page is one sheet with its tables one below the other, which is how Excel and Calc show it.
"""

import email
import email.policy
import html
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import turbohtml
from turbohtml import Element, Node, Text

from deskhand import text
from deskhand.documents.marks import Look
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS
from deskhand.tables.formula_guard import KEPT_AS_TEXT
from deskhand.tables.grid import Sheet
from deskhand.tables.workbooks.number_formats import NAMED
from deskhand.tables.workbooks.sparse import SparseSheet
from deskhand.tables.workbooks.speller import CellSpeller, Run

_SHEET_NAME = re.compile(r"<x:ExcelWorksheet>\s*<x:Name>([^<]*)", re.I)
_CLASS_RULE = re.compile(r"\.([\w-]+)\s*\{([^{}]*)}")
_HIDDEN = re.compile(r"display\s*:\s*none", re.I)
_FORMAT = re.compile(r"""mso-number-format\s*:\s*("(?:\\.|[^"\\])*"|'[^']*'|(?:\\.|[^;\\])*)""", re.I)
_CSS_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{4})|\\(.)")
_SPACES = re.compile(r"[ \t\r\n\f]+")
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?")
_LOOKS = {"sup": Look.RAISED} | dict.fromkeys(("s", "strike", "del"), Look.STRUCK)
_LINE_STARTS = frozenset(("br", "p", "div", "li", "tr"))


def html_sheets(source: str, name: str, speller: CellSpeller) -> list[Sheet]:
    """Read a page, or a fragment of one, as a sheet."""
    return _sheets([source], name, speller)


def mhtml_sheets(data: bytes, name: str, speller: CellSpeller, encoding: str | None) -> list[Sheet]:
    """Read a web archive, in which each page that has a table is a sheet."""
    pages, styles = [], ""
    for part in email.message_from_bytes(
        data.lstrip(b"\xef\xbb\xbf \r\n"), policy=email.policy.default
    ).walk():
        body = part.get_payload(decode=True)
        if isinstance(body, bytes) and part.get_content_type() in ("text/html", "text/css"):
            # Excel calls every part ASCII, and the page itself names its encoding.
            declared = part.get_content_charset()
            source = text.read(body, encoding or (None if declared == "us-ascii" else declared), name).text
            if part.get_content_type() == "text/css":
                styles += source
            elif "tabstrip" not in part.get("Content-Location", ""):
                pages.append(source)
    return _sheets(pages, name, speller, styles)


def _sheets(pages: list[str], name: str, speller: CellSpeller, styles: str = "") -> list[Sheet]:
    titles = [html.unescape(title).strip() for page in pages for title in _SHEET_NAME.findall(page)]
    sheets: list[Sheet] = []
    for source in pages:
        is_bare = re.match(r"\s*<t(r|head|body)\b", source, re.I)
        page = turbohtml.parse(f"<table>{source}" if is_bare else source, positions=False)
        if page.select_one("tr"):
            rules = styles + "".join(style.text for style in page.select("style"))
            title = titles[len(sheets)] if len(sheets) < len(titles) else f"Sheet{len(sheets) + 1}"
            sheets.append(Sheet(title, True, _PageReader(name, speller, rules).read(page).grid))
    if not sheets and titles:
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{name} is a web page that keeps its sheets in a folder beside it", name=name),
            msg("read sheet001.htm in that folder, or open it in Excel and save it as XLSX"),
        )
    if not sheets:
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{name} is a web page with no table", name=name),
            msg("read_file gives its text"),
        )
    return sheets


class _PageReader:
    """Lays out the tables of one page as a sheet."""

    def __init__(self, name: str, speller: CellSpeller, rules: str) -> None:
        self._sheet, self._speller, self._row = SparseSheet(name), speller, 0
        self._classes: dict[str, str] = defaultdict(str)
        for class_name, declarations in _CLASS_RULE.findall(
            re.sub(r"@media[^{]*\{(?:[^{}]*\{[^{}]*})*", "", rules)
        ):
            self._classes[class_name] += f";{declarations}"

    def read(self, page: Node) -> SparseSheet:
        """Read the rows in their order. One that holds a table of several cells only lays out the page."""
        page.remove("script, style")
        table, tables = None, 0
        spanned: dict[int, int] = {}  # the last row that a cell from above covers, by column
        taken: set[Node] = set()  # the rows of small tables that are only the text of a cell
        for foot in page.select("table > tfoot"):  # it may be written before the body, and is shown after it
            if isinstance(foot.parent, Element):
                foot.parent.append(foot)
        for row in page.select("tr"):
            if row in taken:
                continue
            cells = [it for it in row.children if isinstance(it, Element) and it.tag in ("td", "th")]
            if inner := row.select("tr"):
                if sum(len(cell.select("td, th")) for cell in cells) <= len(cells):
                    taken.update(inner)
                elif not (cells := [it for it in cells if it.text.strip() and not it.select_one("tr")]):
                    continue
            if (own := row.closest("table")) != table:
                self._row += table is not None
                table, tables, spanned = own, tables + 1, {}
            self._row += 1
            if any(isinstance(it, Element) and self._is_hidden(it) for it in (row, row.parent)):
                self._sheet.hidden_rows.add(self._row)
            self._read_row(cells, spanned)
        if tables > 1:
            self._sheet.notes.append(
                msg("the page has {count} tables, which are read one below the other", count=tables)
            )
        return self._sheet

    def _read_row(self, cells: list[Element], spanned: dict[int, int]) -> None:
        column = 0
        for cell in cells:
            while spanned.get(column, 0) >= self._row:
                column += 1
            width, height = _span(cell, "colspan"), _span(cell, "rowspan")
            self._sheet.put(self._row, column, self._cell(cell))
            self._sheet.merge(self._row, column, height, width)
            if height > 1:
                spanned.update(
                    dict.fromkeys(range(column, min(column + width, MAX_COLUMNS)), self._row + height - 1)
                )
            column += width

    def _cell(self, cell: Element) -> str:
        """Return a cell's text, or its number in its format where the page gives those too."""
        lines = self._speller.runs(self._runs(cell)).split("\n")
        shown = "\n".join(_SPACES.sub(" ", line).replace("\xa0", " ").strip() for line in lines).strip()
        if kept := KEPT_AS_TEXT.fullmatch(shown):
            return kept[1]
        if not cell.attrs:
            return shown
        code = self._format(cell)
        stored = cell.attr("x:num") or cell.attr("sdval")
        if not stored and code not in ("", "@", "General") and _PLAIN_NUMBER.fullmatch(shown):
            stored = shown
        if stored and (code or self._speller.raw) and not re.search("[A-Za-z]{3}", "" if code else shown):
            with suppress(ValueError, ArithmeticError):
                return self._speller.numbers(code)(float(stored))
        return shown

    def _format(self, cell: Element) -> str:
        if found := _FORMAT.findall(self._style(cell)):
            code = found[-1].strip()
            code = code[1:-1] if code[:1] in ("'", '"') else code
            code = _CSS_ESCAPE.sub(lambda it: it[2] or chr(int(it[1], 16)), code)
            return NAMED.get(code.lower(), code)
        # Calc writes the format in the language of its user, so only English ones can be read.
        language, _, code = [*(cell.attr("sdnum") or "").split(";", 2), "", ""][:3]
        return code if language in ("1033", "2057") and code != "BOOLEAN" else ""

    def _runs(self, node: Node, look: Look = Look.PLAIN) -> Iterator[Run]:
        for child in node.children:
            if isinstance(child, Text):
                yield _SPACES.sub(" ", child.data), look
            elif isinstance(child, Element) and not self._is_hidden(child):
                yield "\n" if child.tag in _LINE_STARTS else "", look
                yield from self._runs(child, _LOOKS.get(child.tag, look))

    def _style(self, element: Element) -> str:
        names = (element.attr("class") or "").split()
        return "".join(self._classes.get(name, "") for name in names) + ";" + (element.attr("style") or "")

    def _is_hidden(self, element: Element) -> bool:
        return bool(element.attrs) and (
            "hidden" in element.attrs or bool(_HIDDEN.search(self._style(element)))
        )


def _span(cell: Element, name: str) -> int:
    found = re.match(r"\s*(\d{1,5})", cell.attr(name) or "")
    return max(int(found[1]), 1) if found else 1
