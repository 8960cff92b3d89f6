"""Sorts or deletes a sheet's rows, or deletes its columns, as a spreadsheet program would.

Cells move with their styles and formulas. What refers to them follows, and what could not follow is refused.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS, MAX_ROWS, CellArea, Position, address, column_letters
from deskhand.tables.xlsx_editor import edit, markup, references
from deskhand.tables.xlsx_editor.calculation import recalculate
from deskhand.tables.xlsx_editor.dependencies import formulas_of
from deskhand.tables.xlsx_editor.sheet import SheetCell, SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook

_INSTEAD = msg("do it in a spreadsheet program, or write the result to a new file with query_table")
_RANGES = {
    "mergeCell|autoFilter|sortState|sortCondition|table": "ref",
    "conditionalFormatting|dataValidation|ignoredError|protectedRange": "sqref",
}
_ROW_STYLE = ("s", "customFormat", "ht", "customHeight", "hidden", "outlineLevel", "collapsed")


@dataclass(frozen=True)
class _Removal:
    """Works out where cells and ranges are once some rows and columns are gone. Both lists are sorted."""

    sheet: str
    rows: list[int]
    columns: list[int]

    def area(self, old: CellArea) -> CellArea | None:
        """Return what is left of a range, or None if nothing is."""
        top, bottom = _shrunk(old.top, old.bottom, self.rows, MAX_ROWS)
        left, right = _shrunk(old.left, old.right, self.columns, MAX_COLUMNS)
        return CellArea(top, left, bottom, right) if top <= bottom and left <= right else None

    def formula(self, text: str, home: str | None) -> str:
        """Return a formula of the sheet `home` with its references moved."""

        def moved(named: str | None, spelled: str) -> str:
            if (named or home or "").casefold() != self.sheet.casefold():
                return spelled
            if (new := self.area(old := CellArea.parse(spelled))) is None:
                raise _refusal(
                    msg("a formula, name or chart uses {cells}, which would be gone", cells=spelled)
                )
            if new == old:
                return spelled
            letters, numbers = iter((new.left, new.right)), iter((new.top, new.bottom))
            return re.sub(
                r"[A-Za-z]+|\d+",
                lambda part: str(next(numbers)) if part[0].isdigit() else column_letters(next(letters)),
                spelled,
            )

        return references.change_areas(text, moved)

    def ranges(self, xml: str) -> str:
        """Move the merged cells, filters, tables and rules that a part names."""

        def moved(attribute: str, element: str) -> str:
            old = markup.attributes(element).get(attribute, "").split()
            new = [str(area) for text in old if (area := self.area(CellArea.parse(text)))]
            if old and not new:
                raise _refusal(
                    msg(
                        "a rule, filter or merged cell is only for {cells}, which would be gone", cells=old[0]
                    )
                )
            return markup.with_attributes(element, **{attribute: " ".join(new)}) if old else element

        for names, attribute in _RANGES.items():
            # Only the start tags are matched, as some of these elements hold others.
            xml = re.sub(rf"<(?:\w+:)?(?:{names})\s[^>]*>", lambda it: moved(attribute, it[0]), xml)  # noqa: B023
        return markup.change_texts(xml, "formula|formula1|formula2", partial(self.formula, home=self.sheet))


def sort_rows(book: EditableWorkbook, sheet: SheetXml, sources: Mapping[int, int], area: CellArea) -> None:
    """Give each row of `area` the cells of the row that `sources` names for it."""
    moves = {new: old for new, old in sources.items() if new != old}
    if merged := [it for it in sheet.merged_areas() if _overlap(it, area)]:
        raise _refusal(msg("the merged cell {area} is among the rows", area=merged[0]))
    _prepare(book, sheet, area)
    columns = range(area.left, area.right + 1)
    cells = {(new, column): sheet.cell(old, column) for new, old in moves.items() for column in columns}
    for (row, column), cell in cells.items():
        copy = partial(references.copied, down=row - moves[row], across=0)
        sheet.put(row, column, _with_formula(cell, copy))
    recalculate(book, {(sheet.name, *position) for position in cells})


def remove(
    book: EditableWorkbook, sheet: SheetXml, table: CellArea, rows: Collection[int], columns: Collection[int]
) -> None:
    """Delete whole rows or columns. They must hold nothing outside `table`."""
    removal = _Removal(sheet.name, sorted(rows), sorted(columns))
    _prepare(book, sheet, CellArea(min(rows, default=1), min(columns, default=1), MAX_ROWS, MAX_COLUMNS))
    if re.search(r"<(?:\w+:)?sqref\b", sheet.tail):
        raise _refusal(msg("the sheet has sparklines or rules of a newer kind, which would not move"))
    for it in book.tables(sheet.name):
        if any(it.area.left <= column <= it.area.right for column in columns):
            raise _refusal(msg("the column belongs to the Excel table {name}", name=it.name))
        left = removal.area(it.area)
        if not left or left.bottom - left.top < it.header_rows + it.total_rows:
            raise _refusal(msg("the Excel table {name} would have no rows", name=it.name))
        book.package.put(it.part, removal.ranges(book.package.text(it.part)))
    if columns and "filterColumn" in sheet.tail:
        raise _refusal(msg("a filter is set on the sheet"))
    old = {(row, column): cell for row in sheet.row_numbers for column, cell in sheet.cells(row).items()}
    new: dict[Position, SheetCell] = {}
    for position, cell in old.items():
        if place := removal.area(CellArea(*position, *position)):
            new[place.top, place.left] = _with_formula(cell, partial(removal.formula, home=sheet.name))
        elif not (table.holds(*position) or book.is_empty(cell)):
            raise _refusal(
                msg(
                    "{address} is not a part of the table, and would be deleted with it",
                    address=address(*position),
                )
            )
    changed = [position for position in old.keys() | new.keys() if old.get(position) != new.get(position)]
    for position in changed:
        sheet.put(*position, new.get(position, SheetCell()))
    _move_sizes(sheet, removal)
    sheet.tail = removal.ranges(sheet.tail)
    rewritten = _follow_from_elsewhere(book, removal)
    recalculate(book, {*rewritten, *((sheet.name, *position) for position in changed)})


def _prepare(book: EditableWorkbook, sheet: SheetXml, moving: CellArea) -> None:
    """Refuse if something that cannot move is tied to these cells. Gives each formula its own text."""
    edit.require_unsigned(book)
    formulas = formulas_of(sheet)
    tied = [(msg("an array formula"), it.area) for it in formulas if it.kind in ("array", "dataTable")]
    tied += [(msg("a link"), CellArea.parse(it["ref"])) for it in markup.find_all(sheet.tail, "hyperlink")]
    for kind, element, what in (
        ("comments", "comment", msg("a comment")),
        ("pivotTable", "location", msg("a pivot table")),
    ):
        for part in book.package.linked(sheet.part, kind):
            tied += [
                (what, CellArea.parse(it["ref"])) for it in markup.find_all(book.package.text(part), element)
            ]
    for what, area in tied:
        if _overlap(area, moving):
            raise _refusal(msg("{area} has {what}, which would not move with its cell", area=area, what=what))
    edit.release_cells(book, sheet, (), ())  # for its notes on protection and pivot tables
    edit.unshare(sheet, formulas, {formula.group for formula in formulas})
    book.forget_calculation_order()


def _move_sizes(sheet: SheetXml, removal: _Removal) -> None:
    """Let the heights of rows, whether they are hidden, and the widths of columns move with their cells."""
    below = [row for row in sheet.row_numbers if removal.rows and row >= removal.rows[0]]
    styles = {row: sheet.row_attributes(row) for row in below}
    moved = {it.top: styles[row] for row in below if (it := removal.area(CellArea(row, 1, row, MAX_COLUMNS)))}
    for row in styles.keys() | moved.keys():
        sheet.set_row_attributes(row, {name: moved.get(row, {}).get(name) for name in _ROW_STYLE})

    def moved_columns(element: str) -> str:
        old = markup.attributes(element)
        left, right = _shrunk(int(old["min"]), int(old["max"]), removal.columns, MAX_COLUMNS)
        return markup.with_attributes(element, min=left, max=right) if left <= right else ""

    if removal.columns:
        head = markup.change_each(sheet.head, "col", moved_columns)
        has_widths = any(markup.find_all(head, "col"))
        sheet.head = head if has_widths else markup.element("cols").sub("", head)


def _follow_from_elsewhere(book: EditableWorkbook, removal: _Removal) -> list[tuple[str, int, int]]:
    """Move the references of other sheets, of names and of charts. Returns the cells that this rewrote."""
    rewritten = []
    for name in book.sheet_names:
        if name != removal.sheet and book.may_have_formulas(name):
            other, follow = book.sheet(name), partial(removal.formula, home=name)
            formulas = formulas_of(other)
            affected = [formula for formula in formulas if follow(formula.text) != formula.text]
            edit.unshare(other, formulas, {formula.group for formula in affected})
            for formula in affected:
                other.put(*formula.area[:2], _with_formula(other.cell(*formula.area[:2]), follow))
                rewritten.append(formula.place)
    follow = partial(removal.formula, home=None)
    book.xml = markup.change_texts(book.xml, "definedName", follow)
    book.change_chart_ranges(follow)
    return rewritten


def _shrunk(first: int, last: int, gone: list[int], end: int) -> tuple[int, int]:
    """Return the new ends of a span of rows or columns. A span to the sheet's edge stays there."""
    return first - bisect_left(gone, first), last if last == end else last - bisect_right(gone, last)


def _with_formula(cell: SheetCell, change: Callable[[str], str]) -> SheetCell:
    return (
        SheetCell(cell.attributes, markup.change_texts(cell.content, "f", change)) if cell.formula else cell
    )


def _overlap(a: CellArea, b: CellArea) -> bool:
    return a.top <= b.bottom and b.top <= a.bottom and a.left <= b.right and b.left <= a.right


def _refusal(reason: str) -> DeskhandError:
    return DeskhandError(Code.UNSUPPORTED, msg("nothing was changed, as {reason}", reason=reason), _INSTEAD)
