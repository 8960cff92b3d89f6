"""Sets a sheet's cells and formulas, or replaces it whole. Refuses a change that would lose something."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import CellArea, Position, address
from deskhand.tables.cell_types import (
    DATE,
    DATE_AND_TIME,
    GENERAL,
    TEXT,
    TIME,
    CellValue,
    TypedCell,
    as_text,
    typed,
)
from deskhand.tables.xlsx_editor import markup, references
from deskhand.tables.xlsx_editor.calculation import recalculate
from deskhand.tables.xlsx_editor.dependencies import CellFormula, Place, defined_names, formulas_of
from deskhand.tables.xlsx_editor.new_sheet import column_width, in_date_system, style_for, write_sheet
from deskhand.tables.xlsx_editor.sheet import SheetCell, SheetXml
from deskhand.tables.xlsx_editor.styles import shows_date
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, ExcelTable

_DATE_FUNCTIONS = {
    **dict.fromkeys(("DATE", "TODAY", "EDATE", "EOMONTH", "WORKDAY", "WORKDAY.INTL", "DATEVALUE"), DATE),
    "NOW": DATE_AND_TIME,
    "TIME": TIME,
}
_PLAIN_DECIMALS = re.compile(r"0(\.0+)?")
# What a sheet may have and still be replaced. Its charts, pictures and comments stay where they are.
_OUTLASTS_CELLS = ("drawing", "vmlDrawing", "comments", "threadedComment", "printerSettings", "hyperlink")


def set_cells(book: EditableWorkbook, sheet: SheetXml, cells: Mapping[Position, CellValue]) -> None:
    """Set cells, each in the style that it has. Text that starts with `=` is a formula."""
    require_unsigned(book)
    release_cells(book, sheet, {position for position, value in cells.items() if as_text(value)}, cells)
    tables, names = book.tables(sheet.name), {name for _, name in defined_names(book)}
    formulas: set[Place] = set()
    for (row, column), value in cells.items():
        style = sheet.cell(row, column).style
        table = next((each for each in tables if each.area.holds(row, column)), None)
        if table and row < table.area.top + table.header_rows:
            _rename_column(book, table, column - table.area.left, as_text(value))
            cell = SheetCell.of(TypedCell(as_text(value), "s"), style)
        elif is_formula(value):
            text = references.stored_formula(
                str(value), address(row, column), names, table.name if table else ""
            )
            if book.styles.number_format(style) in (GENERAL, TEXT):
                number_format = _format_of_result(book, sheet, text)
                style = book.styles.variant(style, number_format)
                if number_format != GENERAL and sheet.column_width(column) <= len(number_format):
                    sheet.set_column_width(column, column_width(len(number_format)))
            cell = formula_cell(text, style)
            formulas.add((sheet.name, row, column))
        else:
            cell = value_cell(book, without_text_mark(value), style)
            fit_new_format(sheet, column, cell, style, value)
        sheet.put(row, column, cell)
    recalculate(book, {(sheet.name, row, column) for row, column in cells}, formulas)


def replace_sheet(
    book: EditableWorkbook, name: str, columns: Sequence[str], rows: Sequence[Sequence[CellValue]]
) -> str:
    """Write a table in the place of a sheet's cells, or as a new sheet. Returns the sheet's name."""
    require_unsigned(book)
    if not (entry := book.entry(name)):
        write_sheet(book, book.add_sheet(name), columns, rows)
        return name
    old = book.sheet(entry.name)
    if lost := [link.kind for link in book.package.links(entry.part) if link.kind not in _OUTLASTS_CELLS]:
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "the sheet {name} has a part that overwriting would destroy: {part}",
                name=entry.name,
                part=lost[0],
            ),
            msg('change its cells with edit_table, add rows with mode "append", or name a new sheet'),
        )
    changed = {(row, column) for row in old.row_numbers for column in old.cells(row)}
    book.forget_calculation_order()
    count = write_sheet(book, entry, columns, rows)
    new = book.sheet(entry.name)
    new.take_drawings(old)
    changed.update(CellArea(1, 1, count + 1, len(columns)).positions())
    recalculate(book, {(entry.name, row, column) for row, column in changed})
    return entry.name


def is_formula(value: CellValue) -> bool:
    """Tell whether a value that was given for a cell is meant as a formula."""
    return isinstance(value, str) and value.startswith("=") and bool(value.strip("= "))


def without_text_mark(value: CellValue) -> CellValue:
    """Take off the apostrophe by which `'=1+1` is given as text."""
    return value[1:] if isinstance(value, str) and re.match("'+=", value) else value


def formula_cell(text: str, style: int) -> SheetCell:
    """Make a cell with a formula and no value yet."""
    return SheetCell({"s": str(style)} if style else {}, f"<f>{markup.escape(text)}</f>")


def value_cell(book: EditableWorkbook, value: CellValue, style: int, *, is_code: bool = False) -> SheetCell:
    """Make a cell in a style. The style's number format stays, unless it would misrepresent the value."""
    present = book.styles.number_format(style)
    if present == TEXT and isinstance(value, str) and value:
        cell = TypedCell(value, "s", TEXT)
    elif re.fullmatch("00+", present) and re.fullmatch(f"[0-9]{{{len(present)}}}", as_text(value)):
        cell = typed(int(as_text(value)))  # a code such as 007, where the format adds the zeros
    else:
        cell = in_date_system(book, typed(value, is_code=is_code))
    if cell.kind == "b":
        return SheetCell.of(cell, book.styles.variant(style, GENERAL))
    fits = cell.kind != "n" or _suits(present, cell.number_format)
    return SheetCell.of(cell, style_for(book.styles, style, cell, None if fits else cell.number_format))


def fit_new_format(sheet: SheetXml, column: int, cell: SheetCell, old_style: int, value: CellValue) -> None:
    """Widen a column in which a number or a date that got a new format would show as ###."""
    is_number = cell.stored and "t" not in cell.attributes
    if is_number and cell.style != old_style and sheet.column_width(column) < len(as_text(value)) + 1:
        sheet.set_column_width(column, column_width(len(as_text(value))))


def require_unsigned(book: EditableWorkbook) -> None:
    """Refuse to change a workbook that is signed."""
    if any(part.startswith("_xmlsignatures/") for part in book.package.parts):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} has a digital signature, which any change would break", name=book.name),
            msg("remove the signature in a spreadsheet program, or write a new file"),
        )


def release_cells(
    book: EditableWorkbook, sheet: SheetXml, filled: Collection[Position], changed: Collection[Position]
) -> None:
    """Make cells free to be replaced, or refuse. Of the `changed` ones, those in `filled` get a value."""
    for area in sheet.merged_areas():
        if covered := [each for each in _among(area, filled) if each != area[:2]]:
            first = address(area.top, area.left)
            raise _refusal(
                covered[0],
                msg("the merged cell {area}, where it would not show", area=area),
                msg("set {first} instead", first=first),
            )
    for part in book.package.linked(sheet.part, "pivotTable"):
        area = CellArea.parse(markup.find(book.package.text(part), "location")["ref"])
        if inside := _among(area, changed):
            raise _refusal(
                inside[0],
                msg("the pivot table {area}", area=area),
                msg("change the cells that it is made from"),
            )
    formulas = formulas_of(sheet)
    replaced = [formula for formula in formulas if _among(formula.area, changed)]
    for formula in replaced:
        if len(inside := _among(formula.area, changed)) < formula.area.size:
            hint = msg("set all of its cells in one call; null empties one")
            raise _refusal(inside[0], msg("the array formula {area}", area=formula.area), hint)
    if replaced:
        unshare(sheet, formulas, {formula.group for formula in replaced})
        book.forget_calculation_order()
    if markup.is_true(markup.find(sheet.tail, "sheetProtection").get("sheet")):
        book.notes.append(
            msg("the sheet {name} is protected against changes by hand, and stays so", name=sheet.name)
        )
    caches = (book.package.text(part) for part in book.package.linked(book.part, "pivotCacheDefinition"))
    if any(markup.find(xml, "worksheetSource").get("sheet", sheet.name) == sheet.name for xml in caches):
        book.notes.append(
            msg("a pivot table shows its old figures until it is refreshed in a spreadsheet program")
        )


def unshare(sheet: SheetXml, formulas: list[CellFormula], groups: Collection[str | None]) -> None:
    """Give each formula of some groups its own text, which only the group's first cell holds until then."""
    for formula in formulas:
        if formula.group and formula.group in groups:
            content = f"<f>{markup.escape(formula.text)}</f>" + markup.element("f").sub(
                "", formula.cell.content
            )
            sheet.put(formula.area.top, formula.area.left, SheetCell(formula.cell.attributes, content))


def shows_fewer_decimals(present: str, wanted: str) -> bool:
    """Tell whether a plain format such as 0.00 would round a number that is spelled as `wanted`."""
    decimals = re.fullmatch(r"-?\d+\.(\d{1,15})", wanted)
    return bool(decimals and _PLAIN_DECIMALS.fullmatch(present) and len(decimals[1]) > len(present[2:]))


def _format_of_result(book: EditableWorkbook, sheet: SheetXml, formula: str) -> str:
    """Return a date's format for a formula such as `TODAY()` or `B2+30`, as Excel does when it is typed."""
    tokens = [token for token in references.TOKEN.finditer(formula) if not token["space"]]
    dates, depth = [], 0
    for token, following in pairwise([*tokens, tokens[-1]]):
        if depth == 0:
            if token["sign"] not in (None, "+", "-") or token["text"]:
                return GENERAL
            function = references.function_name(token) if token["function"] else ""
            operand = following if function in ("MIN", "MAX") else token
            dates.append(_DATE_FUNCTIONS.get(function) or _date_format(book, sheet, operand))
        depth += token[0].endswith("(") - (token[0] == ")")
    # The difference of two dates is a number of days.
    return dates[0] if dates[0] and not any(dates[1:]) else GENERAL


def _date_format(book: EditableWorkbook, sheet: SheetXml, token: re.Match[str]) -> str | None:
    """Return the format of the first cell that a token refers to, if that holds a date."""
    entry = book.entry(references.sheet_of(token) or sheet.name)
    if not (token["area"] and entry and entry.has_cells):
        return None
    cell = book.sheet(entry.name).cell(*CellArea.parse(token["area"])[:2])
    number_format = book.styles.number_format(cell.style)
    return number_format if shows_date(number_format) else None


def _suits(present: str, wanted: str) -> bool:
    """Tell whether a cell's number format shows the same kind of value as the one that a value asks for."""
    if present in (GENERAL, TEXT) or shows_date(present) != shows_date(wanted):
        return False
    if shows_date(wanted):
        return all(mark in present.lower() for mark in "dh" if mark in wanted) or (
            "h" not in wanted and "y" in present.lower()
        )
    return "%" in present or "%" not in wanted


def _among(area: CellArea, positions: Collection[Position]) -> list[Position]:
    if area.size < len(positions):
        return [each for each in area.positions() if each in positions]
    return [each for each in positions if area.holds(*each)]


def _refusal(position: Position, whole: str, hint: str) -> DeskhandError:
    return DeskhandError(
        Code.UNSUPPORTED, msg("{address} is a part of {whole}", address=address(*position), whole=whole), hint
    )


def _rename_column(book: EditableWorkbook, table: ExcelTable, index: int, name: str) -> None:
    """Rename a table's column with its header cell. Excel calls the file damaged if the two differ."""
    old, xml = table.columns[index], book.package.text(table.part)
    if name == old:
        return
    others = [each.casefold() for at, each in enumerate(table.columns) if at != index]
    texts = [formula.text for sheet in book.sheet_names for formula in formulas_of(book.sheet(sheet))]
    texts += [*defined_names(book).values(), markup.unescape(xml)]
    is_used = any(
        f"[{old}]".casefold().replace("'", "") in text.casefold().replace("'", "") for text in texts
    )
    if is_used or not name.strip() or is_formula(name) or name.casefold() in others:
        why = (
            msg("formulas refer to it by its name") if is_used else msg("each column needs a text of its own")
        )
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "the column {old!r} of the table {table} cannot be named {new!r}: {why}",
                old=old,
                table=table.name,
                new=name,
                why=why,
            ),
            msg("rename it in a spreadsheet program") if is_used else msg("choose another name"),
        )

    def renamed(column: str) -> str:
        is_it = markup.unescape_string(markup.attributes(column)["name"]) == old
        return markup.with_attributes(column, name=name.replace("\n", "_x000a_")) if is_it else column

    book.package.put(table.part, markup.change_each(xml, "tableColumn", renamed))
    table.columns[index] = name
