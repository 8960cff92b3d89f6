"""Adds rows under a sheet's table, as a person would who copies the row above and types over it."""

from collections.abc import Mapping, Sequence
from itertools import islice

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_ROWS, CellArea, address, column_letters
from deskhand.tables.cell_types import CellValue, TypedCell, as_text, holds_codes
from deskhand.tables.header_match import HEADER_SAMPLE_ROWS, HeaderMatch, RowTexts, match_header
from deskhand.tables.totals import is_total
from deskhand.tables.xlsx_editor import edit, markup, references, total_rows
from deskhand.tables.xlsx_editor.calculation import recalculate
from deskhand.tables.xlsx_editor.dependencies import CellFormula, formulas_of
from deskhand.tables.xlsx_editor.new_sheet import SAMPLE_ROWS, column_width, over_limit, text_width
from deskhand.tables.xlsx_editor.sheet import SheetCell, SheetXml
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, ExcelTable
from deskhand.text import name_some

_ROW_STYLE = ("s", "customFormat", "ht", "customHeight")


def first_rows(book: EditableWorkbook, sheet: SheetXml) -> dict[int, RowTexts]:
    """Return the text of the first rows that have any, among which the header is."""
    texts = (
        (row, {at: text for at, cell in sheet.cells(row).items() if (text := book.text(cell).strip())})
        for row in sheet.row_numbers
    )
    return dict(islice(((row, cells) for row, cells in texts if cells), HEADER_SAMPLE_ROWS))


def start_table(
    book: EditableWorkbook, sheet: SheetXml, columns: Sequence[str], rows: Sequence[Sequence[CellValue]]
) -> None:
    """Write a header and rows into an empty sheet, which keeps its styles, rules and controls."""
    header = {(1, column): name for column, name in enumerate(columns, 1)}
    edit.require_unsigned(book)
    edit.release_cells(book, sheet, header, header)
    for (_, column), name in header.items():
        style = book.styles.variant(sheet.cell(1, column).style, None, bold=True)
        sheet.put(1, column, SheetCell.of(TypedCell(name, "s"), style))
        texts = [name, *(as_text(row[column - 1]) for row in rows[:SAMPLE_ROWS] if len(row) >= column)]
        if (width := column_width(max(map(text_width, texts)))) > sheet.column_width(column):
            sheet.set_column_width(column, width)
    recalculate(book, {(sheet.name, *position) for position in header})
    _add_rows(book, sheet, HeaderMatch(1, dict(enumerate(columns, 1)), [at for _, at in header]), rows)


def append_rows(
    book: EditableWorkbook,
    sheet: SheetXml,
    columns: Sequence[str] | None,
    rows: Sequence[Sequence[CellValue]],
) -> None:
    """Add rows after the last one. A column that is not given gets the formula of the row above, if any."""
    edit.require_unsigned(book)
    _add_rows(
        book,
        sheet,
        match_header(first_rows(book, sheet), columns, msg("the sheet {name}", name=sheet.name)),
        rows,
    )


def _add_rows(
    book: EditableWorkbook, sheet: SheetXml, header: HeaderMatch, rows: Sequence[Sequence[CellValue]]
) -> None:
    if not (placed := header.placed(rows)):
        return
    table = next((it for it in book.tables(sheet.name) if it.area.holds(header.row, header.places[0])), None)
    left, right = table.area[1::2] if table else _span(header)
    given = {at for cells in placed for at, value in cells.items() if value not in (None, "")}
    if table and (beside := [at for at in given if not left <= at <= right]):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "the column {column} is not in the table {table}, as the first one is",
                column=column_letters(min(beside)),
                table=table.name,
            ),
            msg(
                "give only its columns ({columns}), and set other cells with edit_table",
                columns=name_some(table.columns, 50),
            ),
        )
    end = table.area.bottom - table.total_rows if table else MAX_ROWS
    last = _last_row(book, sheet, header, CellArea(header.row, left, end, right))
    used = CellArea(header.row, left, last, right)
    if totals := None if table else total_rows.find_total_rows(book, sheet, used):
        last = totals.last_record
    new = CellArea(last + 1, left, last + len(placed), right)
    if new.bottom + (table.total_rows if table else 0) > MAX_ROWS:
        raise over_limit(msg("{limit:,} rows", limit=MAX_ROWS))
    changed = {(row, at) for row, cells in enumerate(placed, new.top) for at in cells if left <= at <= right}
    if table and new.bottom > end:
        changed |= _make_room(book, sheet, table, new.bottom - end)
    elif totals and new.bottom >= totals.area.top:
        moved = total_rows.make_room(book, sheet, totals.area, new.bottom + 1 - totals.area.top)
        edit.release_cells(book, sheet, changed, changed)
        changed |= moved
        book.notes.append(
            msg("the new rows start in row {row}; the totals moved down, and count them", row=new.top)
        )
    else:
        edit.release_cells(book, sheet, changed, changed)
    above = [book.text(sheet.cell(last, column)) for column in range(left, right + 1)]
    if _fill(book, sheet, new, header, placed) or (last > header.row and is_total(above)):
        book.notes.append(
            msg(
                "row {row} looks like a total; the new rows are under it, and it does not count them",
                row=last,
            )
        )
    else:
        _grow_ranges(book, sheet, new._replace(top=last))
        _note_short_ranges(book, sheet, used._replace(bottom=last))
    recalculate(book, {(sheet.name, row, column) for row, column in {*changed, *new.positions()}})


def _span(header: HeaderMatch) -> tuple[int, int]:
    """Return the table's first and last column. An empty column parts it from what stands beside it."""
    left, right = min(header.places), max(header.places)
    while left - 1 in header.names:
        left -= 1
    while right + 1 in header.names:
        right += 1
    return left, right


def _last_row(book: EditableWorkbook, sheet: SheetXml, header: HeaderMatch, area: CellArea) -> int:
    """Return the last row that is in use. Formulas that wait for a row to be typed beside them are no use."""
    for row in reversed([row for row in sheet.row_numbers if area.top <= row <= area.bottom]):
        cells = {at: cell for at, cell in sheet.cells(row).items() if area.holds(row, at)}
        if any(not book.is_empty(it) and (at in header.places or not it.formula) for at, it in cells.items()):
            return max([row, *(it.bottom for it in sheet.merged_areas() if it.holds(row, header.places[0]))])
    return header.row


def _fill(
    book: EditableWorkbook,
    sheet: SheetXml,
    area: CellArea,
    header: HeaderMatch,
    rows: Sequence[Mapping[int, CellValue]],
) -> bool:
    """Write the rows into an area. Returns whether the row above sums up the table, and so is no model."""
    model = area.top - 1
    has_row_above = model > header.row
    formulas = [it for it in formulas_of(sheet) if area.left <= it.area.left <= area.right and has_row_above]
    above = {each.area.left: each for each in formulas if each.area.top == model}
    is_under_total = any(_sums_rows_above(each.text, model) for each in above.values())
    if is_under_total:
        model = max(row for row in sheet.row_numbers if row < model)
        above = {each.area.left: each for each in formulas if each.area.top == model}
    for column in range(area.left, area.right + 1):
        pattern = sheet.cell(model if has_row_above else area.top, column)
        formula = above.get(column)
        sample = [row.get(column) for row in rows[:SAMPLE_ROWS]]
        is_code = _holds_codes(book, header.names.get(column, ""), pattern, sample)
        for row, cells in enumerate(rows, area.top):
            present = sheet.cell(row, column)
            style = pattern.style or present.style
            if cells.get(column) not in (None, "") or not (formula or present.formula):
                cell = _value_cell(book, cells.get(column), style, is_code)
                edit.fit_new_format(sheet, column, cell, style, cells.get(column))
            elif formula and formula.area.size == 1 and not present.formula:
                cell = edit.formula_cell(references.copied(formula.text, row - model, 0), style)
                if formula.kind == "array":
                    cell.content = markup.with_attributes(cell.content, t="array", ref=address(row, column))
            else:
                continue
            sheet.put(row, column, cell)
    looks = {
        name: it for name, it in sheet.row_attributes(model).items() if name in _ROW_STYLE and has_row_above
    }
    for row in range(area.top, area.bottom + 1):
        sheet.set_row_attributes(row, {**looks, "hidden": None})
    return is_under_total


def _holds_codes(book: EditableWorkbook, name: str, above: SheetCell, values: list[CellValue]) -> bool:
    """Tell whether digits are to be text in a column. The cell above decides, so that lookups find both."""
    if isinstance(stored := book.value(above), float):
        return False
    return (isinstance(stored, str) and stored.lstrip("+").isdigit()) or holds_codes(name, values)


def _value_cell(book: EditableWorkbook, value: CellValue, style: int, is_code: bool) -> SheetCell:
    text = as_text(value)
    if edit.shows_fewer_decimals(book.styles.number_format(style), text):
        style = book.styles.variant(style, "0." + "0" * len(text.partition(".")[2]))
    return edit.value_cell(book, value, style, is_code=is_code)


def _sums_rows_above(formula: str, row: int) -> bool:
    """Tell whether a formula reads a range that ends above its own row, and no cell of that row."""
    tokens = references.TOKEN.finditer(formula)
    areas = [CellArea.parse(token["area"]) for token in tokens if token["area"] and not token["sheet"]]
    return any(it.top < it.bottom for it in areas) and all(it.bottom < row for it in areas)


def _make_room(
    book: EditableWorkbook, sheet: SheetXml, table: ExcelTable, count: int
) -> set[tuple[int, int]]:
    """Grow a table by some rows, and move its row of totals down. Returns the cells that this takes."""
    totals = table.area._replace(top=table.area.bottom + 1 - table.total_rows)
    below = table.area._replace(top=table.area.bottom + 1, bottom=table.area.bottom + count)
    if used := [each for each in below.positions() if not book.is_empty(sheet.cell(*each))]:
        raise DeskhandError(
            Code.CONFLICT,
            msg(
                "the table {name} cannot grow, as {address} under it is not empty",
                name=table.name,
                address=address(*used[0]),
            ),
            msg("move or empty that cell with edit_table"),
        )
    taken = set(below.positions())
    edit.release_cells(book, sheet, taken, taken)
    if table.total_rows:
        total_rows.move_totals(book, sheet, totals, count)
    xml = markup.with_attributes(book.package.text(table.part), ref=table.area._replace(bottom=below.bottom))
    data = table.area._replace(top=totals.top - 1, bottom=totals.top - 1 + count)
    book.package.put(
        table.part, _with_grown(markup.with_attributes(xml, insertRow=None), "autoFilter", "ref", data)
    )
    _grow_charts(
        book, sheet, table.area._replace(top=table.area.top + table.header_rows, bottom=data.top), count
    )
    return taken


def _grow_charts(book: EditableWorkbook, sheet: SheetXml, records: CellArea, count: int) -> None:
    """Extend the series that show whole columns of a table, as Excel does. A plain range stays as it is."""

    def grown(named: str | None, text: str) -> str:
        area = CellArea.parse(text)
        is_ours = (named or "").casefold() == sheet.name.casefold() and ":" in text
        is_whole = area.top <= records.top and area.bottom == records.bottom
        if is_ours and is_whole and records.left <= area.left and area.right <= records.right:
            return references.with_rows(text, area.top, area.bottom + count)
        return text

    book.change_chart_ranges(lambda formula: references.change_areas(formula, grown))


def _note_short_ranges(book: EditableWorkbook, sheet: SheetXml, old: CellArea) -> None:
    """Name the formulas outside a table whose range ends with its old rows, and so misses the new ones."""

    def is_short(formula: CellFormula) -> bool:
        if formula.sheet == sheet.name and old.left <= formula.area.left <= old.right:
            return formula.area.top < old.top and ends_with_old_rows(formula)
        return ends_with_old_rows(formula)

    def ends_with_old_rows(formula: CellFormula) -> bool:
        areas = (
            CellArea.parse(token["area"])
            for token in references.TOKEN.finditer(formula.text)
            if token["area"] and (references.sheet_of(token) or formula.sheet) == sheet.name
        )
        return any(it.top < it.bottom == old.bottom and old.left <= it.left <= old.right for it in areas)

    sheets = map(book.sheet, filter(book.may_have_formulas, book.sheet_names))
    formulas = (it for each in sheets for it in formulas_of(each) if str(old.bottom) in it.text)
    if short := [f"{it.sheet}!{it.area}" for it in formulas if is_short(it)]:
        book.notes.append(
            msg(
                "the range in {cells} ends at row {row}, so it does not count the new rows; "
                "edit_table can change the formula",
                cells=name_some(short),
                row=old.bottom,
            )
        )


def _grow_ranges(book: EditableWorkbook, sheet: SheetXml, rows: CellArea) -> None:
    """Extend the filter, the conditional formats and the validations that end at the first of these rows."""
    sheet.tail = _with_grown(sheet.tail, "autoFilter", "ref", rows)
    sheet.tail = _with_grown(sheet.tail, "conditionalFormatting|dataValidation", "sqref", rows)

    def grown(named: str | None, text: str) -> str:
        return _grown(text, rows) if named == sheet.name else text

    def grow_name(xml: str) -> str:
        if markup.attributes(xml)["name"] not in ("_xlnm._FilterDatabase", "_xlnm.Print_Area"):
            return xml
        return markup.change_texts(xml, "definedName", lambda text: references.change_areas(text, grown))

    book.xml = markup.change_each(book.xml, "definedName", grow_name)


def _with_grown(xml: str, elements: str, attribute: str, rows: CellArea) -> str:
    def grow(element: str) -> str:
        old = markup.attributes(element).get(attribute, "")
        new = " ".join(_grown(text, rows) for text in old.split())
        return element if new == old else markup.with_attributes(element, **{attribute: new})

    return markup.change_each(xml, elements, grow)


def _grown(text: str, rows: CellArea) -> str:
    area = CellArea.parse(text)
    reaches = rows.top <= area.bottom < rows.bottom and area.left <= rows.right and rows.left <= area.right
    return references.with_rows(text, area.top, rows.bottom) if reaches else text
