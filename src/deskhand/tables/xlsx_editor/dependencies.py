"""Lists a workbook's formulas with the cells that each reads, and finds those that a change reaches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from deskhand.i18n import msg
from deskhand.tables.addresses import CellArea
from deskhand.tables.xlsx_editor import markup, references
from deskhand.tables.xlsx_editor.sheet import SheetCell, SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, ExcelTable

Place = tuple[str, int, int]  # a sheet's name, a row and a column

_SMALL_AREA = 32  # the cells of such an area are looked up one by one
_BAND_ROWS = 256  # a larger area is listed under each band of rows that it crosses, if they are few
_MAX_BANDS = 8
_MAX_NAME_DEPTH = 10
_READS_ANYWHERE = frozenset(("INDIRECT", "OFFSET"))
# These read as many cells as their first range has, however small their last one is.
_RESIZES_RANGE = frozenset(("SUMIF", "AVERAGEIF"))
_COLUMN_ITEM = re.compile(r"\[((?:'.|[^\[\]'])*)]")


@dataclass(eq=False)
class CellFormula:
    """Holds a formula, and what a look at its text tells."""

    sheet: str
    area: CellArea  # the cells that it fills, which are several only for an array formula
    cell: SheetCell
    text: str  # as it would be stored in its own cell, were it not shared
    kind: str  # "normal", "shared", "array" or "dataTable"
    group: str | None  # the formulas that share one text have the same
    plain_text: str = ""  # with addresses in the place of names and tables
    reads: list[tuple[str, CellArea]] = field(default_factory=list)
    reads_anywhere: bool = False
    functions: set[str] = field(default_factory=set)
    fault: str = ""  # why it cannot be computed, such as "refers to another file"

    @property
    def place(self) -> Place:
        """Return the cell that holds it."""
        return self.sheet, self.area.top, self.area.left

    def places(self) -> Iterator[Place]:
        """Yield the cells that it fills."""
        return ((self.sheet, row, column) for row, column in self.area.positions())


def formulas_of(sheet: SheetXml) -> list[CellFormula]:
    """Return a sheet's formulas, with the text of each shared one written out."""
    formulas, first_of_group = [], {}
    for row, column, cell, element in sheet.formula_cells():
        attributes, text = markup.attributes(element[0]), markup.unescape(element["content"] or "")
        kind = attributes.get("t", "normal")
        is_array = kind in ("array", "dataTable") and "ref" in attributes
        area = CellArea.parse(attributes["ref"]) if is_array else CellArea(row, column, row, column)
        group = attributes.get("si") if kind == "shared" else None
        if text or kind in ("shared", "dataTable"):
            formulas.append(CellFormula(sheet.name, area, cell, text, kind, group))
        if group and text:
            first_of_group[group] = formulas[-1]
    for each in formulas:
        if not each.text and (first := first_of_group.get(each.group or "")):
            down, across = each.area.top - first.area.top, each.area.left - first.area.left
            each.text = references.copied(first.text, down, across)
    return formulas


def defined_names(book: EditableWorkbook) -> dict[tuple[str | None, str], str]:
    """Return what each name stands for, by its sheet (None for all sheets) and its name in lower case."""
    names = {}
    for found in markup.element("definedName").finditer(book.xml):
        attributes = markup.attributes(found[0])
        scope = attributes.get("localSheetId")
        sheet = None if scope is None else book.entries[int(scope)].name
        names[sheet, attributes["name"].casefold()] = markup.unescape(found["content"] or "")
    return names


class FormulaGraph:
    """Holds all formulas of a workbook, by the cells that they read."""

    def __init__(self, book: EditableWorkbook) -> None:
        sheets = [name for name in book.sheet_names if book.may_have_formulas(name)]
        self.formulas = [formula for name in sheets for formula in formulas_of(book.sheet(name))]
        self._readers: dict[tuple[str, CellArea], list[CellFormula]] = defaultdict(list)
        resolver = _ReferenceResolver(book)
        for formula in self.formulas:
            resolver.resolve(formula)
            for read in formula.reads:
                self._readers[read].append(formula)

    def reached_from(self, changed: Iterable[Place]) -> set[CellFormula]:
        """Return the formulas whose values may depend on these cells, directly or through other formulas."""
        waiting = list(changed)
        if not waiting:
            return set()
        reached = {formula for formula in self.formulas if formula.reads_anywhere}
        waiting += [place for formula in reached for place in formula.places()]
        unread = dict(self._readers)
        index: dict[tuple[object, ...], list[CellArea]] = defaultdict(list)
        for sheet, area in unread:
            for key in _keys_of_area(sheet, area):
                index[key].append(area)
        while waiting:
            sheet, row, column = place = waiting.pop()
            for key in (place, (sheet, row // _BAND_ROWS), (sheet, None, column), (sheet,)):
                if hit := [area for area in index.get(key, ()) if area.holds(row, column)]:
                    index[key] = [area for area in index[key] if not area.holds(row, column)]
                    found = {formula for area in hit for formula in unread.pop((sheet, area), ())} - reached
                    reached |= found
                    waiting += [each for formula in found for each in formula.places()]
        return reached


def _keys_of_area(sheet: str, area: CellArea) -> list[tuple[object, ...]]:
    """List where to file an area, so that a cell is compared with few areas that do not hold it."""
    if area.size <= _SMALL_AREA:
        return [(sheet, row, column) for row, column in area.positions()]
    if len(bands := range(area.top // _BAND_ROWS, area.bottom // _BAND_ROWS + 1)) <= _MAX_BANDS:
        return [(sheet, band) for band in bands]
    columns = range(area.left, area.right + 1)
    return [(sheet, None, column) for column in columns] if len(columns) <= _SMALL_AREA else [(sheet,)]


class _ReferenceResolver:
    """Works out which cells a formula reads. Where it cannot tell, the formula may read any."""

    def __init__(self, book: EditableWorkbook) -> None:
        self._names = defined_names(book)
        self._sheets = {name.casefold(): name for name in book.sheet_names}
        self._tables = {each.name.casefold(): each for name in book.sheet_names for each in book.tables(name)}

    def resolve(self, formula: CellFormula) -> None:
        """Fill in a formula's `plain_text`, `reads`, `functions` and `fault`."""
        if formula.kind == "dataTable":  # its inputs and formulas are in the row above and the column before
            top, left, bottom, right = formula.area
            edges = CellArea(top - 1, left - 1, top - 1, right), CellArea(top, left - 1, bottom, left - 1)
            formula.fault, formula.reads = (
                msg("is a what-if data table"),
                [(formula.sheet, it) for it in edges],
            )
        elif not formula.text:
            formula.fault, formula.reads_anywhere = msg("has no text"), True
        formula.plain_text = self._plain(formula, formula.text, 0)
        shapes = [(it.bottom - it.top, it.right - it.left) for _, it in formula.reads if it.size > 1]
        are_alike = len(shapes) > 1 and len(set(shapes)) == 1
        if formula.functions & _RESIZES_RANGE and shapes and not are_alike:
            down, across = (max(sizes) for sizes in zip(*shapes, strict=True))
            formula.reads += [
                (sheet, area._replace(bottom=area.top + down, right=area.left + across))
                for sheet, area in formula.reads
            ]
        formula.reads_anywhere |= bool(formula.functions & _READS_ANYWHERE)

    def _plain(self, formula: CellFormula, text: str, depth: int) -> str:
        parts, kinds = [], []
        for token in references.TOKEN.finditer(text):
            kinds.append("reference" if token.lastgroup in ("area", "columns", "name") else token.lastgroup)
            if kinds[-3:] == ["reference", "space", "reference"]:
                formula.fault = msg("intersects two ranges")
            parts.append(self._token(formula, token, depth))
        return "".join(parts)

    def _token(self, formula: CellFormula, token: re.Match[str], depth: int) -> str:
        sheet = references.sheet_of(token)
        if sheet and "[" in sheet:
            formula.fault = msg("refers to another file")
        elif token["error"]:
            return token["error"]
        elif token["area"]:
            return self._area(formula, sheet, token["area"], depth)
        elif token["function"]:
            formula.functions.add(references.function_name(token))
            # A function of the workbook's own may read cells that it is not given.
            formula.reads_anywhere |= (None, token["function"].casefold()) in self._names
        elif token.lastgroup == "columns":
            return self._table_area(formula, token["table"], token["columns"])
        elif token["name"]:
            return self._name(formula, sheet, token["name"], depth)
        elif token[0] == ":":  # as in A1:INDEX(B:B,9), which also reads the cells between the two
            formula.reads_anywhere = True
        return token[0]

    def _area(self, formula: CellFormula, sheet: str | None, text: str, depth: int) -> str:
        if depth:  # a name's relative addresses are stored as seen from A1
            text = references.copied(text, formula.area.top - 1, formula.area.left - 1)
        first, _, last = (sheet or formula.sheet).casefold().partition(":")
        if first not in self._sheets or (last and last not in self._sheets):
            formula.fault = msg("refers to the sheet {sheet!r}, which is not there", sheet=sheet)
            return "#REF!"
        names = [self._sheets[first]]
        if last:
            order = list(self._sheets)
            names = list(self._sheets.values())[order.index(first) : order.index(last) + 1]
        formula.reads += [(name, CellArea.parse(text)) for name in names]
        # Functions that take a range of sheets, such as SUM, take their ranges one by one as well.
        return ",".join(references.quoted_sheet(name) + text for name in names) if sheet else text

    def _name(self, formula: CellFormula, sheet: str | None, name: str, depth: int) -> str:
        key = name.casefold()
        if key in ("true", "false") or key.startswith("_xlpm."):
            return name
        scope = self._sheets.get((sheet or formula.sheet).casefold())
        meaning = self._names.get((scope, key)) or self._names.get((None, key))
        if meaning and depth < _MAX_NAME_DEPTH:
            return f"({self._plain(formula, meaning.removeprefix('='), depth + 1)})"
        return self._table_area(formula, name, "")

    def _table_area(self, formula: CellFormula, name: str, columns: str) -> str:
        """Resolve a reference such as `Sales[[#This Row],[Price]]`."""
        _, row, column = formula.place
        around = (each for each in self._tables.values() if each.sheet == formula.sheet)
        own = next((each for each in around if each.area.holds(row, column)), None)
        table = self._tables.get(name.casefold()) if name else own
        if not (table and (area := _part_of_table(table, columns, row))):
            formula.fault = msg(
                "refers to {name}{columns}, which is not there", name=name, columns=columns and f"[{columns}]"
            )
            formula.reads += [(table.sheet, table.area)] if table else []
            return "#REF!"
        formula.reads.append((table.sheet, area))
        return references.quoted_sheet(table.sheet) + str(area)


def _part_of_table(table: ExcelTable, columns: str, own_row: int) -> CellArea | None:
    top, left, bottom, right = table.area
    first, last = top + table.header_rows, bottom - table.total_rows
    spans = {
        "#all": (top, bottom),
        "#data": (first, last),
        "#headers": (top, first - 1),
        "#totals": (last + 1, bottom),
        "#this row": (own_row, own_row),
    }
    items = [item.casefold() for item in _COLUMN_ITEM.findall(columns) or [columns] if item]
    rows = [spans[item] for item in items if item in spans] or [(first, last)]
    names = [name.casefold() for name in table.columns]
    wanted = [re.sub("'(.)", r"\1", item) for item in items if item not in spans]
    if not set(wanted) <= set(names) or any(start > end for start, end in rows):
        return None
    places = [left + names.index(name) for name in wanted] or [left, right]
    return CellArea(min(rows)[0], min(places), max(rows)[1], max(places))
