"""Finds the totals under a sheet's records, and moves them down to make room for more records."""

import re
from functools import partial
from typing import NamedTuple

from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS, MAX_ROWS, CellArea, Position, address
from deskhand.tables.totals import is_total_label
from deskhand.tables.xlsx_editor import edit, markup, references
from deskhand.tables.xlsx_editor.dependencies import CellFormula, formulas_of
from deskhand.tables.xlsx_editor.new_sheet import over_limit
from deskhand.tables.xlsx_editor.sheet import SheetCell, SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook

_SUMS_UP = re.compile(r"\b(SUM|SUBTOTAL|AGGREGATE|AVERAGE|COUNT)\w*\(", re.I)
_MOST_ROWS = 30  # of tax, remarks and signatures under a total
_ROW_STYLE = ("s", "customFormat", "ht", "customHeight", "hidden")


class TotalRows(NamedTuple):
    """Holds the row of a table's last record, and all that stands below the rows that its totals count."""

    last_record: int
    area: CellArea


def find_total_rows(book: EditableWorkbook, sheet: SheetXml, table: CellArea) -> TotalRows | None:
    """Find formulas that sum up all records. `table` starts at the header, and ends at the last row in use.

    Returns None if there are none, if they are those of a section, or if they cannot be moved.
    """
    formulas = formulas_of(sheet)
    sums: dict[int, list[CellArea]] = {}
    for each in formulas:
        row, column = each.area[:2]
        if row > table.top and table.left <= column <= table.right and (ranges := _ranges_above(each)):
            sums.setdefault(row, []).extend(ranges)
    totals = [row for row in sums if not _is_record(book, sheet, table, row)]
    if not totals or (first := min(totals)) < table.bottom - _MOST_ROWS:
        return None
    if any(it.top < first <= it.bottom for ranges in sums.values() for it in ranges):
        return None  # It is a running sum, or the first of several sections.
    counted = min(it.bottom for it in sums[first])
    later = range(counted + 1, max(*totals, table.bottom) + 1)
    if any(_is_record(book, sheet, table, row) for row in later) or counted <= table.top:
        return None
    rows = range(counted, table.top, -1)
    last = next((row for row in rows if _typed_values(book, sheet, table, row)), table.top)
    area = table._replace(top=later[0], bottom=later[-1])
    return TotalRows(last, area) if _can_move(book, sheet, area, formulas) else None


def make_room(book: EditableWorkbook, sheet: SheetXml, area: CellArea, count: int) -> set[Position]:
    """Move an area down as if rows were inserted above it. Returns the cells that this changes."""
    if area.bottom + count > MAX_ROWS:
        raise over_limit(msg("{limit:,} rows", limit=MAX_ROWS))
    reach = area._replace(bottom=area.bottom + count)
    edit.release_cells(
        book, sheet, (), set(area._replace(top=area.bottom + 1, bottom=reach.bottom).positions())
    )
    rows = range(reach.top, reach.bottom + 1)
    beside = (it for row in rows for at, it in sheet.cells(row).items() if not reach.holds(row, at))
    is_alone = all(book.is_empty(cell) and not cell.formula for cell in beside)
    moving = area._replace(left=1, right=MAX_COLUMNS) if is_alone else area
    move_totals(book, sheet, moving, count)
    if is_alone:
        for row in range(area.bottom, area.top - 1, -1):
            looks = sheet.row_attributes(row)
            sheet.set_row_attributes(row + count, {name: looks.get(name) for name in _ROW_STYLE})
            sheet.set_row_attributes(row, dict.fromkeys(_ROW_STYLE))
    return set(reach.positions())


def move_totals(book: EditableWorkbook, sheet: SheetXml, totals: CellArea, count: int) -> None:
    """Move cells down, and lengthen their ranges by as many rows. What refers to those cells follows them."""
    _follow(book, sheet, totals, count)
    for row in range(totals.bottom, totals.top - 1, -1):
        for column in {*sheet.cells(row), *sheet.cells(row + count)}:
            if totals.holds(row, column):
                cell, place = sheet.cell(row, column), address(row + count, column)
                content = markup.change_each(cell.content, "f", partial(_array_at, place))
                sheet.put(row + count, column, SheetCell(cell.attributes, content))
                sheet.put(row, column, SheetCell())
    book.forget_calculation_order()


def _ranges_above(formula: CellFormula) -> list[CellArea]:
    """Return the ranges that a formula sums up above itself, if one of them is in its own column."""
    if not _SUMS_UP.search(formula.text):
        return []
    row, column = formula.area[:2]
    tokens = references.TOKEN.finditer(formula.text)
    texts = [token["area"] for token in tokens if token["area"] and not token["sheet"]]
    ranges = [it for text in texts if ":" in text and (it := CellArea.parse(text)).bottom < row]
    return ranges if any(it.left <= column <= it.right for it in ranges) else []


def _typed_values(book: EditableWorkbook, sheet: SheetXml, table: CellArea, row: int) -> list[SheetCell]:
    cells = (cell for at, cell in sheet.cells(row).items() if table.left <= at <= table.right)
    return [cell for cell in cells if not cell.formula and not book.is_empty(cell)]


def _is_record(book: EditableWorkbook, sheet: SheetXml, table: CellArea, row: int) -> bool:
    """Tell a record from a total, a remark, and a row such as `VAT`, 20% and a formula."""
    values = _typed_values(book, sheet, table, row)
    if len(values) < 2 or is_total_label(book.text(values[0])):
        return False
    cells = sheet.cells(row).values()
    texts = [markup.unescape(it.formula["content"] or "") for it in cells if it.formula]
    areas = [token["area"] for text in texts for token in references.TOKEN.finditer(text) if token["area"]]
    uses_row_above = any(CellArea.parse(text).bottom < row and "$" not in text for text in areas)
    return len(values) > 2 or not uses_row_above or not isinstance(book.value(values[0]), str)


def _can_move(book: EditableWorkbook, sheet: SheetXml, area: CellArea, formulas: list[CellFormula]) -> bool:
    """Tell whether an area is free of what would be cut in two, or would stay behind."""

    def meets(other: CellArea) -> bool:
        return other.bottom >= area.top and other.left <= area.right and area.left <= other.right

    comments = (book.package.text(part) for part in book.package.linked(sheet.part, "comments"))
    fixed = [CellArea.parse(it["ref"]) for xml in comments for it in markup.find_all(xml, "comment")]
    fixed += [it.area for it in formulas if it.area.size > 1]
    fixed += [it.area for it in book.tables(sheet.name)]
    fixed += [it for it in sheet.merged_areas() if not (area.holds(*it[:2]) and area.holds(*it[2:]))]
    return not any(map(meets, fixed))


def _array_at(place: str, formula: str) -> str:
    return markup.with_attributes(formula, ref=place) if "ref" in markup.attributes(formula) else formula


def _follow(book: EditableWorkbook, sheet: SheetXml, totals: CellArea, count: int) -> None:
    """Make formulas, names, rules and charts refer to the place to which totals are about to move."""

    def follow(formula: str, home: str | None, is_total: bool = False) -> str:
        def moved(named: str | None, text: str) -> str:
            area = CellArea.parse(text)
            is_ours = (named or home or "").casefold() == sheet.name.casefold()
            if not (is_ours and totals.left <= area.left and area.right <= totals.right):
                return text
            is_counted = is_total and ":" in text and area.bottom == totals.top - 1
            if is_counted or totals.top <= area.bottom <= totals.bottom:
                top = area.top + count * (area.top >= totals.top)
                return references.with_rows(text, top, area.bottom + count)
            return text

        return references.change_areas(formula, moved)

    def follow_places(element: str) -> str:
        old = {name: it for name, it in markup.attributes(element).items() if name in ("ref", "sqref")}
        new = {name: follow(it, sheet.name) for name, it in old.items()}
        return element if new == old else markup.with_attributes(element, **new)

    for other in map(book.sheet, filter(book.may_have_formulas, book.sheet_names)):
        formulas = formulas_of(other)
        own = {it for it in formulas if other is sheet and totals.holds(*it.area[:2])}
        texts = {it: follow(it.text, other.name, it in own) for it in formulas}
        moving = [it for it in formulas if texts[it] != it.text or it in own]
        edit.unshare(other, formulas, {formula.group for formula in moving})
        for formula in moving:
            cell = other.cell(*formula.area[:2])
            content = markup.change_texts(cell.content, "f", partial(_instead, texts[formula]))
            other.put(*formula.area[:2], SheetCell(cell.attributes, content))
    placed = "mergeCell|hyperlink|conditionalFormatting|dataValidation|autoFilter"
    sheet.tail = markup.change_each(sheet.tail, placed, follow_places)
    sheet.tail = markup.change_texts(sheet.tail, "formula[12]?|f|sqref", partial(follow, home=sheet.name))
    book.xml = markup.change_texts(book.xml, "definedName", partial(follow, home=None))
    book.change_chart_ranges(partial(follow, home=None))


def _instead(new: str, _old: str) -> str:
    return new
