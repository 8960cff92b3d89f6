"""Reads XLSX and XLSM workbooks.

No fast library tells number formats, hidden rows and error cells, so this module reads the XML itself. It
takes a sheet in blocks. One whose rows are in the usual plain markup is cut up by a single regular
expression and converted column by column, which is several times as fast as any loop over cells. Every
other block goes to the XML parser. Both give the same cells.
"""

import html
import operator
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, compress, repeat
from typing import Any
from xml.etree.ElementTree import Element, XMLPullParser

from deskhand.documents.marks import Look
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS, column_number
from deskhand.tables.grid import CellGrid, MergedRange, Sheet
from deskhand.tables.workbooks.number_formats import BUILT_IN
from deskhand.tables.workbooks.package import OfficePackage, local_name
from deskhand.tables.workbooks.refusals import never_calculated
from deskhand.tables.workbooks.sparse import put
from deskhand.tables.workbooks.speller import CellSpeller, Run, look_of, truth
from deskhand.tables.workbooks.xlsx_cells import CellConverter, NumberConverter, StringConverter

FormulaResults = Callable[[str, int, int], float | str | bool | None]  # by sheet, and row and column from 1
_Row = tuple[int, list[str]]

_TRUE = ("1", "true")
_MOST_PLAIN_COLUMNS = 300
_KEPT_BLOCKS = 512  # a sheet of up to 64 MB is unpacked only once
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*["']([^"']*)""")
_ENTITY = re.compile(r"&#?\w+;")
_ESCAPED = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_REFERENCE = re.compile(r"\$?([A-Za-z]+)\$?(\d+)")
_CELL_START = re.compile(r'<c r="([A-Z]+)[0-9]+"([^>/]*)')
_REAL_RESULT = re.compile(r"f>\s*<v>(?!<|0<|0\.0<)")
_HIDDEN = re.compile(r"""hidden\s*=\s*["'][1t]""")
_ROOT_PREFIX = re.compile(r"<(\w+:)(?:worksheet|sst)\s")
_ROW_TAG = re.compile(r"<(?:\w+:)?row(?=[\s>/])([^>]*)")
_LAYOUT_TAG = re.compile(r"<(?:\w+:)?(col|mergeCell)\s([^>]*)")
_PLAIN_STRING = re.compile(r'<si><t(?: xml:space="preserve")?>([^<]*)</t></si>')


class XlsxWorkbook:
    """Holds what the sheets of a workbook share: its strings, its formats and its settings."""

    def __init__(
        self,
        package: OfficePackage,
        path: str,
        name: str,
        speller: CellSpeller,
        calculate: Callable[[bool], FormulaResults],
    ) -> None:
        self.package, self.name, self.calculate = package, name, calculate
        self._path, self._speller = path, speller
        self._root = package.tree(path)
        settings = {key: value for child in self._root for key, value in child.items()}
        self._is_1904 = settings.get("date1904") in _TRUE
        # A library that cannot calculate stores 0 for each formula, and asks for a calculation on opening.
        self.has_placeholders = settings.get("fullCalcOnLoad") in _TRUE
        # Excel lists the formulas that it has calculated, and Calc signs its files.
        self.is_calculated = settings.get("appName") == "Calc" or bool(package.linked(path, "calcChain"))
        # Styles that differ only in their looks share a converter, so a striped column converts at once.
        self._numbers = cache(lambda code: NumberConverter(speller.numbers(code, self._is_1904)))
        self._plain_texts: dict[str, CellConverter] = {}
        self.converter = cache(self._converter)
        self.converter_for_markup = cache(self._converter_for_markup)

    def sheets(self) -> list[Sheet]:
        """List the sheets that have cells, which a chart sheet has not."""
        links, sheets = self.package.links(self._path), []
        for number, entry in enumerate(self._root.iterfind("{*}sheets/{*}sheet"), 1):
            link = links.get(next((value for key, value in entry.items() if key.endswith("}id")), ""))
            if link and link.kind in ("chartsheet", "dialogsheet"):
                continue
            path = link.path if link else f"xl/worksheets/sheet{number}.xml"
            title = _unescape(entry.get("name", ""))
            if link or path in self.package:
                read = partial(_read_sheet, self, path, title)
                sheets.append(Sheet(title, entry.get("state", "visible") == "visible", read))
        return sheets

    def rich_text(self, item: Element) -> str:
        """Return the text of a string, whose parts may have fonts of their own."""
        if len(item) == 1 and local_name(item[0].tag) == "t":
            return _unescape(item[0].text or "")
        return _unescape(self._speller.runs(_runs(item)))

    @cached_property
    def _strings(self) -> list[str]:
        path = self.package.linked(self._path, "sharedStrings")
        strings: list[str] = []
        parser = _ElementStream("si")
        for block in _plain_blocks(self.package, path, "si") if path else ():
            plain = _PLAIN_STRING.findall(block)
            if plain and len(plain) == block.count("<si") and "<!" not in block:
                strings += _decoded(plain)
                parser.feed(block[: block.index("<si")] + block[block.rindex("</si>") + 5 :])
            else:
                strings += map(self.rich_text, parser.feed(block))
        return strings

    @cached_property
    def _formats(self) -> list[str]:
        """List the number format of each style."""
        path = self.package.linked(self._path, "styles")
        if path is None:
            return []
        styles = self.package.tree(path)
        codes = {str(number): code for number, code in BUILT_IN.items()}
        for each in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[each.get("numFmtId", "")] = each.get("formatCode", "")
        return [codes.get(each.get("numFmtId", ""), "") for each in styles.iterfind("{*}cellXfs/{*}xf")]

    def _converter_for_markup(self, markup: str) -> CellConverter:
        attributes = dict(_ATTRIBUTE.findall(markup))
        return self.converter(attributes.get("t", "n"), attributes.get("s", "0"))

    def _converter(self, kind: str, style: str) -> CellConverter:
        """Return the converter for the cells of one type and style."""
        code = self._formats[int(style)] if style.isdigit() and int(style) < len(self._formats) else ""
        if kind == "b":
            return CellConverter(lambda stored: stored and truth(stored.strip().lower() in _TRUE))
        if kind == "d":
            return CellConverter(lambda stored: stored and self._speller.iso_date(stored.strip(), code))
        if kind in ("n", ""):
            return self._numbers(code)
        plain = StringConverter(self._strings) if kind == "s" else CellConverter(str)
        if kind != "e" and any(self._speller.affixes(code)):
            return CellConverter(lambda stored: self._speller.text(plain.cell(stored), code))
        return self._plain_texts.setdefault(kind, plain)


class _ElementStream:
    """Parses XML piece by piece, and hands over the elements of one name as they end."""

    def __init__(self, name: str) -> None:
        self._tags = (name, "}" + name)
        self._parser: XMLPullParser[Any] = XMLPullParser()

    def feed(self, text: str) -> Iterator[Element]:
        """Take the next piece. Each element is emptied once the caller has gone on to the next."""
        self._parser.feed(text)
        if hasattr(self._parser, "flush"):  # newer versions of expat may put off a short piece
            self._parser.flush()
        return self._ended()

    def close(self) -> None:
        """Raise an error if the XML was cut short."""
        self._parser.close()

    def _ended(self) -> Iterator[Element]:
        bare, qualified = self._tags
        events: Iterable[Any] = self._parser.read_events()
        for _, element in events:
            if element.tag.endswith(qualified) or element.tag == bare:
                yield element
                element.clear()


def _plain_blocks(package: OfficePackage, path: str, item: str) -> Iterator[str]:
    """Yield a part in blocks of whole items, without the prefix that .NET's writers give each tag."""
    prefix = _ROOT_PREFIX.search(next(package.blocks(path, ">")))
    if prefix is None:
        return package.blocks(path, f"</{item}>")
    return (
        block.replace(f"<{prefix[1]}", "<").replace(f"</{prefix[1]}", "</")
        for block in package.blocks(path, f"</{prefix[1]}{item}>")
    )


def _read_sheet(book: XlsxWorkbook, path: str, title: str) -> CellGrid:
    """Return a sheet's layout at once, and its rows as they are asked for. Merges come after the rows."""
    layout, kept = _SheetLayout(book.is_calculated), deque[str]()
    blocks, is_kept = partial(_plain_blocks, book.package, path, "row"), True
    for block in blocks():
        layout.take(block)
        kept.append(block)
        if len(kept) > _KEPT_BLOCKS:
            is_kept = False
            kept.clear()
    again = (kept.popleft() for _ in range(len(kept))) if is_kept else blocks()
    doubts_zeros = book.has_placeholders or not layout.has_results
    rows = chain.from_iterable(_SheetRows(book, title, doubts_zeros).batches(again))
    return CellGrid(rows, layout.merges, layout.hidden_rows, layout.hidden_columns)


class _SheetLayout:
    """Collects what a sheet hides and merges. It looks closely only at the blocks that speak of either."""

    def __init__(self, is_calculated: bool) -> None:
        self.merges: list[MergedRange] = []
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self.has_results = is_calculated  # or else some formula stores a result other than 0
        self._number = 0  # of the last row that was looked at

    def take(self, block: str) -> None:
        """Look through the next block."""
        self.has_results = self.has_results or bool(_REAL_RESULT.search(block))
        first = _ROW_TAG.search(block)
        if first and (" r=" not in first[1] or _HIDDEN.search(block)):
            for markup in _ROW_TAG.findall(block):
                row = dict(_ATTRIBUTE.findall(markup))
                self._number = int(float(row.get("r", self._number + 1)))
                if row.get("hidden") in _TRUE:
                    self.hidden_rows.add(self._number)
        if "mergeCell" not in block and "cols>" not in block:
            return
        for tag, markup in _LAYOUT_TAG.findall(block):
            found = dict(_ATTRIBUTE.findall(markup))
            if tag == "col" and found.get("hidden") in _TRUE:
                self.hidden_columns.update(range(int(found["min"]) - 1, min(int(found["max"]), MAX_COLUMNS)))
            elif len(corners := _REFERENCE.findall(found.get("ref", ""))) == 2:
                (left, top), (right, bottom) = corners
                self.merges.append(MergedRange(int(top), int(bottom), _column(left), _column(right)))


class _SheetRows:
    """Reads the rows of one sheet."""

    def __init__(self, book: XlsxWorkbook, title: str, doubts_zeros: bool) -> None:
        self._book, self._title = book, title
        self._doubts_zeros = doubts_zeros  # a formula's stored 0 may be a placeholder
        self._number = 0  # of the last row
        self._usual: dict[str, str] = {}  # the attributes of each column's last cell when it was first seen
        self._pattern = _row_pattern({}, doubts_zeros)

    def batches(self, blocks: Iterable[str]) -> Iterator[Iterator[_Row]]:
        """Yield the rows with their numbers, in batches. Each must be read before the next is asked for."""
        parser = _ElementStream("row")
        for block in blocks:
            start, end = block.find("<row "), block.rfind("</row>") + len("</row>")
            if 0 <= start < end and (rows := self._plain_rows(block[start:end])):
                yield map(self._parsed_row, parser.feed(block[:start]))
                self._number = int(rows[-1][0])
                yield self._converted(rows)
                yield map(self._parsed_row, parser.feed(block[end:]))
            else:
                yield map(self._parsed_row, parser.feed(block))
        parser.close()

    def _plain_rows(self, block: str) -> list[tuple[str, ...]] | None:
        """Cut up rows as `_row_pattern` says. Returns None if any is not in plain markup."""
        rows = self._pattern.findall(block)
        if rows[-1][-1]:
            usual = dict(_CELL_START.findall(block)) | self._usual
            if usual == self._usual or max(map(_column, usual)) >= _MOST_PLAIN_COLUMNS:
                return None
            self._usual = {letters: usual[letters] for letters in sorted(usual, key=_column)}
            self._pattern = _row_pattern(self._usual, self._doubts_zeros)
            rows = self._pattern.findall(block)
        return None if rows[-1][-1] else rows

    def _converted(self, rows: list[tuple[str, ...]]) -> Iterator[_Row]:
        numbers, *fields, _ = zip(*rows, strict=True)
        columns: list[Iterable[str]] = []
        for letters, markups, stored in zip(self._usual, fields[::2], fields[1::2], strict=True):
            if not any(stored):
                continue
            columns += [repeat("")] * (_column(letters) - len(columns))
            columns.append(self._converted_column(self._usual[letters], markups, _decoded(stored)))
        return zip(map(int, numbers), map(list, zip(*columns, strict=False)), strict=False)

    def _converted_column(self, usual: str, markups: Sequence[str], stored: Sequence[str]) -> Iterable[str]:
        converters = {markup: self._book.converter_for_markup(markup or usual) for markup in set(markups)}
        used = set(compress(markups, stored)) if len(converters) > 1 else converters.keys()
        if len(needed := {converters[markup] for markup in used}) == 1:
            return needed.pop().column(stored)
        functions = {markup: converter.cell for markup, converter in converters.items()}
        return map(operator.call, map(functions.__getitem__, markups), stored)

    def _parsed_row(self, row: Element) -> _Row:
        self._number = int(float(row.get("r") or self._number + 1))
        cells: list[str] = []
        column = -1
        for cell in row:
            reference = cell.get("r")
            column = _column(reference.rstrip("0123456789$").lstrip("$")) if reference else column + 1
            if len(cell) and (text := self._parsed_cell(cell, column)):
                put(cells, column, text)
        return self._number, cells

    def _parsed_cell(self, cell: Element, column: int) -> str:
        kind, style = cell.get("t", "n"), cell.get("s", "0")
        stored, formula = None, None
        for child in cell:
            name = local_name(child.tag)
            if name == "v" and stored is None:
                stored = _unescape(child.text or "")
            elif name == "is":
                kind, stored = "str", self._book.rich_text(child)
            elif name == "f":
                formula = child
        is_missing = stored is None or (not stored and kind != "str")
        if formula is not None and (is_missing or (self._doubts_zeros and stored in ("", "0", "0.0"))):
            value = self._calculated(formula, column)
            if isinstance(value, bool):
                return truth(value)
            if value is not None:
                kind, stored = "str" if isinstance(value, str) else "n", str(value)
            elif is_missing or self._book.has_placeholders:
                raise never_calculated(self._book.name, self._number, column)
        return self._book.converter(kind, style).cell(stored or "")

    def _calculated(self, formula: Element, column: int) -> float | str | bool | None:
        # The other cells of an array hold bare placeholders, which cannot be told from values.
        if formula.get("t") == "array" and len(set(formula.get("ref", "").split(":"))) > 1:
            return None
        return self._book.calculate(self._doubts_zeros)(self._title, self._number, column + 1)


def _row_pattern(usual: dict[str, str], doubts_zeros: bool) -> re.Pattern[str]:
    """Build the pattern for a row in plain markup that has no other columns than these.

    Its groups are the row's number, then each cell's attributes unless they are the column's usual ones and
    what the cell stores, and last all the rest of the text, if that does not start with such a row. A formula
    that needs calculating is not plain.
    """
    formula = r"<f[^>]*(?:(?<=/)>|>[^<]*</f>)"
    result = r"(?!<|0<|0\.0<)" if doubts_zeros else "(?!<)"
    empty_text = "" if doubts_zeros else rf'|(?<=t="str")>{formula}<v(?:/>|></v>)</c>'
    start = rf'(?:<v>|<is><t>|{formula}<v>{result}|<is><t xml:space="preserve">)'
    content = rf"(?:>{start}([^<]*+)(?:</v></c>|</t></is></c>)|/>|></c>{empty_text})"
    cells = "".join(
        rf'(?:<c r="{letters}[0-9]++(?:"{re.escape(markup)}|("[^>/]*+)){content}\s*+'
        rf'|(?!<c r="{letters}[0-9]))'
        for letters, markup in usual.items()
    )
    return re.compile(rf'<row r="([0-9]+)"[^>]*+(?:(?<=/)>|>\s*+{cells}</row>)\s*|(.+)', re.S)


@lru_cache(maxsize=MAX_COLUMNS)
def _column(letters: str) -> int:
    """Return the number of a column, from 0."""
    if not (letters.isalpha() and letters.isascii() and len(letters) <= 3):
        raise ValueError(msg("there is no column {letters}", letters=letters[:10]))
    return column_number(letters) - 1


def _decoded(texts: Sequence[str]) -> Sequence[str]:
    """Do to texts that were cut out of XML what its parser and `_unescape` would do."""
    joined = "".join(texts)
    if "&" not in joined and "\r" not in joined and "_x" not in joined:
        return texts
    return [_decode(text) if "&" in text or "\r" in text or "_x" in text else text for text in texts]


def _decode(text: str) -> str:
    return _unescape(_ENTITY.sub(_character, text.replace("\r\n", "\n").replace("\r", "\n")))


def _character(entity: re.Match[str]) -> str:
    name = entity[0][1:-1]
    if not name.startswith("#"):
        return html.unescape(entity[0])
    return chr(int(name[2:], 16) if name[1] == "x" else int(name[1:]))


def _unescape(text: str) -> str:
    """Restore the characters that XML cannot hold, which Excel writes as `_x000D_`."""
    return _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _runs(item: Element) -> Iterator[Run]:
    """Yield the parts of a string, without the pronunciation that Japanese Excel stores beside them."""
    for child in item:
        name = local_name(child.tag)
        if name == "t":
            yield child.text or "", Look.PLAIN
        elif name == "r":
            font = {local_name(it.tag): it.get("val", "1") for it in child.iterfind("{*}rPr/*")}
            look = look_of(font.get("strike") in _TRUE, font.get("vertAlign") == "superscript")
            yield child.findtext("{*}t", ""), look
