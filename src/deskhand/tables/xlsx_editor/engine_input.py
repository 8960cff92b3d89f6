"""Builds the workbook that the formula engine gets, and spells formulas so that it agrees with Excel."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator

from deskhand.tables.addresses import MAX_ROWS, CellArea
from deskhand.tables.xlsx_editor import markup, references
from deskhand.tables.xlsx_editor.dependencies import CellFormula
from deskhand.tables.xlsx_editor.sheet import SheetCell
from deskhand.tables.xlsx_editor.workbook import MAIN_NAMESPACE, EditableWorkbook, blank_workbook, with_value

# In a plain formula, the engine cuts some of these functions' ranges down to one cell, and Excel does not.
TAKES_ARRAYS = frozenset(("SUMPRODUCT", "WORKDAY", "WORKDAY.INTL", "LOOKUP", "MMULT"))
# Excel applies these to each cell of a range given as this argument, and the engine only to one.
_TAKES_ONE_VALUE = {
    **dict.fromkeys(("ISNUMBER", "ISTEXT", "ISBLANK", "ISERROR", "ISERR", "ISNA", "ISEVEN", "ISODD"), 0),
    **dict.fromkeys(("ISNONTEXT", "ISLOGICAL", "NOT", "N", "MATCH", "VLOOKUP", "XLOOKUP", "MOD"), 0),
    **dict.fromkeys(("ROUND", "ROUNDUP", "ROUNDDOWN"), 0),
    **dict.fromkeys(("COUNTIF", "COUNTIFS", "SUMIF", "SEARCH", "FIND", "LARGE", "SMALL"), 1),
    "SUMIFS": 2,
}
_ON_ONE_VALUE = re.compile(
    r"IS[A-Z]+|ROUND\w*|ABS|INT|MOD|SQRT|POWER|EXP|LN|LEN|LEFT|RIGHT|MID|TRIM|UPPER|LOWER|SUBSTITUTE|FIND"
    r"|SEARCH|EXACT|VALUE|TEXT|YEAR|MONTH|DAY|HOUR|WEEKDAY|IFERROR|NOT"
)
_COUNTS_EMPTY_CELLS = frozenset(("ROWS", "COUNTBLANK", "COUNTIF", "COUNTIFS"))


def bare_workbook(book: EditableWorkbook, formulas: list[CellFormula]) -> EditableWorkbook:
    """Build a workbook of these formulas and the values that they may read, with no styles or other parts."""
    reads: dict[str, set[CellArea]] = defaultdict(set)
    for formula in formulas:
        for sheet, area in formula.reads:
            reads[sheet].add(area)
    reads_anywhere = any(formula.reads_anywhere for formula in formulas)
    bare = blank_workbook(book.name)
    bare.styles.is_changed = True  # the engine needs the part
    for name in book.sheet_names:
        own = [formula for formula in formulas if formula.sheet == name]
        columns = {
            at for left, right in {area[1::2] for area in reads[name]} for at in range(left, right + 1)
        }
        rows = _bare_rows(book, name, own, None if reads_anywhere else columns)
        xml = f'<worksheet xmlns="{MAIN_NAMESPACE}"><sheetData>{"".join(rows)}</sheetData></worksheet>'
        bare.replace_sheet(bare.add_sheet(name, is_checked=False), io.BytesIO(xml.encode()))
    return bare


def _bare_rows(
    book: EditableWorkbook, name: str, formulas: list[CellFormula], columns: set[int] | None
) -> Iterator[str]:
    """Yield a sheet's rows with these formulas, and the values in `columns`, or in all if that is None."""
    if not formulas and columns == set():
        return
    sheet = book.sheet(name)
    computed: dict[int, dict[int, SheetCell]] = defaultdict(dict)
    for formula in formulas:
        for row, column in formula.area.positions():
            computed[row][column] = SheetCell({}, "<v>0</v>")
        is_array = formula.kind == "array" or bool(formula.functions & TAKES_ARRAYS)
        array = f' t="array" ref="{formula.area}"' if is_array else ""
        element = f"<f{array}>{markup.escape(engine_text(book, formula, is_array=is_array))}</f>"
        computed[formula.area.top][formula.area.left] = SheetCell({}, f"{element}<v>0</v>")
    for row in sorted({*sheet.row_numbers, *computed}):
        cells = {
            column: with_value(SheetCell(), value)
            for column, cell in sheet.cells(row).items()
            if (columns is None or column in columns) and (value := book.value(cell)) is not None
        } | computed.get(row, {})
        hidden = ' hidden="1"' if sheet.is_hidden(row) else ""
        xml = "".join(cell.xml(row, column) for column, cell in sorted(cells.items()))
        yield f'<row r="{row}"{hidden}>{xml}</row>'


def engine_text(book: EditableWorkbook, formula: CellFormula, *, is_array: bool) -> str:
    """Spell a formula for the engine. In an array formula, a range given for one value is all its cells."""
    text = _with_kept_parentheses(formula.plain_text)
    if is_array and not formula.functions.isdisjoint(_TAKES_ONE_VALUE):
        text = _mapped(text)
    # The engine knows of no filter. Under one, SUBTOTAL leaves out all hidden rows, as its codes from 101 do.
    if "SUBTOTAL" in formula.functions and any(book.is_filtered(sheet) for sheet, _ in formula.reads):
        text = re.sub(r"SUBTOTAL\((\d\d?),", lambda code: f"SUBTOTAL({int(code[1]) + 100},", text)
    whole = [sheet for sheet, area in formula.reads if area.bottom == MAX_ROWS]
    if not whole or formula.reads_anywhere or formula.functions & _COUNTS_EMPTY_CELLS:
        return text
    # It would walk through a million empty rows for each lookup in a whole column.
    last = min(max(book.sheet(sheet).last_row for sheet in whole) + 1, MAX_ROWS)

    def cut(_sheet: str | None, address: str) -> str:
        area = CellArea.parse(address)
        return str(area._replace(bottom=max(last, area.top))) if area.bottom == MAX_ROWS else address

    return references.change_areas(text, cut)


def computes_with_ranges(formula: CellFormula) -> bool:
    """Tell whether a range stands in the place of one value, as in `SUM(A1:A9*2)` or `SUM(LEN(A1:A9))`.

    The engine takes all of its cells, but Excel and Calc do so only in an array formula.
    """
    calls: list[str] = []  # the open brackets
    tokens = [token for token in references.TOKEN.finditer(f"({formula.plain_text})") if not token["space"]]
    for at, token in enumerate(tokens):
        if token[0].endswith("("):
            calls.append(references.function_name(token) if token["function"] else "")
        elif token[0] == ")":
            del calls[-1:]
        elif ":" in (token["area"] or "") and "SUMPRODUCT" not in calls:
            is_operand = not {tokens[at - 1][0], tokens[at + 1][0]}.isdisjoint(references.OPERATORS - {":"})
            if is_operand or (calls and _ON_ONE_VALUE.fullmatch(calls[-1])):
                return True
    return False


def _with_kept_parentheses(formula: str) -> str:
    """Turn the parentheses that IronCalc drops when it reads a file, as in `(A1&B1)*2`, into a call."""
    if "(" not in formula:
        return formula
    parts = [token[0] for token in references.TOKEN.finditer(formula) if not token["space"]]
    groups: list[tuple[int, set[str]]] = []  # where each open one starts, and what stands directly in it
    for at, part in enumerate(parts):
        if part.endswith("("):
            groups.append((at, set()))
        elif groups and part != ")":
            groups[-1][1].add(part)
        elif groups:
            start, inside = groups.pop()
            around = {*parts[start - 1 : start], *parts[at + 1 : at + 2]}
            is_compared = bool(inside & references.COMPARISONS)
            binds_tighter = around & ({"&", *references.COMPARISONS} if is_compared else {"+", "-", "*", "/"})
            if parts[start] == "(" and ("%" in around or (binds_tighter and (is_compared or "&" in inside))):
                parts[start] = "IF(TRUE,"
    return "".join(parts)


def _mapped(formula: str) -> str:
    """Spell a call such as `ISNUMBER(A1:A9)` with MAP, which applies it to each cell."""
    calls = [("", [""])]  # each open bracket, with the arguments that it has so far
    for token in references.TOKEN.finditer(formula):
        if token[0].endswith(("(", "{")):
            calls.append((token[0], [""]))
        elif token[0] == "," and len(calls) > 1:
            calls[-1][1].append("")
        elif token[0] in (")", "}") and len(calls) > 1:
            opening, arguments = calls.pop()
            at = _TAKES_ONE_VALUE.get(opening[:-1].removeprefix("_xlfn."), len(arguments))
            if at < len(arguments) and re.search("[:{]", arguments[at]):
                values, arguments[at] = arguments[at], f"each_{len(calls)}"
                calls[-1][1][-1] += f"MAP({values},LAMBDA({arguments[at]},{opening}{','.join(arguments)})))"
            else:
                calls[-1][1][-1] += opening + ",".join(arguments) + token[0]
        else:
            calls[-1][1][-1] += token[0]
    return calls[0][1][0] if len(calls) == 1 else formula
