"""Finds the table in a workbook."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from deskhand.errors import Code, DeskhandError
from deskhand.tables.cells import plain_text
from deskhand.tables.grid import MergedRange, Sheet
from deskhand.tables.table import GridLine, Table, arrange, header_index, is_number, lines_of
from deskhand.tables.workbooks.formats import open_sheets


def read_workbook(
    data: bytes, name: str, sheet: str | None, dates: str | None, header_row: int | None, include_hidden: bool
) -> Table:
    """Read the sheet with this name or number, or else the first visible one that is no cover page."""
    with open_sheets(data, name, dates=dates) as sheets:
        found = Table([], [])
        for each in [_find_sheet(sheets, sheet, name)] if sheet else (s for s in sheets if s.visible):
            table = _read_sheet(each, name, header_row, include_hidden)
            if _substance(table) > _substance(found) or found.sheet is None:
                found = table
            if all(_substance(found)):
                break
        return replace(found, sheets=[each.name for each in sheets])


def read_plain_sheet(data: bytes, name: str, sheet: str, dates: str | None) -> Table:
    """Read a sheet without its layout, and its numbers without the text that their formats add."""
    with open_sheets(data, name, spell=partial(plain_text, dates=dates)) as sheets:
        return arrange(lines_of(_find_sheet(sheets, sheet, name).read().rows, name), name)


def _read_sheet(sheet: Sheet, name: str, header_row: int | None, include_hidden: bool) -> Table:
    """Read a sheet as its owner sees it."""
    layout = sheet.read()
    lines = lines_of(layout.rows, name)
    if header_row is None:
        lines = _join_header(lines, list(layout.merges))
    notes = list(layout.notes)
    if filled := _fill_merged(lines, list(layout.merges)):
        notes.append(f"{filled} cells repeat the value of a merged cell above them; count such a number once")
    left_out = set() if include_hidden else layout.hidden_rows - {header_row}
    shown = [line for line in lines if line.number not in left_out]
    if hidden := len(lines) - len(shown):
        notes.append(
            f"{hidden} hidden or filtered rows are left out; read_table with include_hidden gives them"
        )
    table = arrange(shown, name, header_row)
    return replace(table, sheet=sheet.name, notes=notes + table.notes)


def _substance(table: Table) -> tuple[bool, bool, bool]:
    """Rank a table by whether it has columns, rows, and more than one column."""
    return bool(table.columns), bool(table.rows), len(table.columns) > 1


def _find_sheet(sheets: list[Sheet], wanted: str, name: str) -> Sheet:
    for sheet in sheets:
        if sheet.name.strip().casefold() == wanted.strip().casefold():
            return sheet
    if wanted in map(str, range(1, len(sheets) + 1)):
        return sheets[int(wanted) - 1]
    names = [sheet.name for sheet in sheets]
    raise DeskhandError(
        Code.NOT_FOUND,
        f"{name} has no sheet {wanted!r}",
        f"its sheets are: {', '.join(names)}",
        {"sheets": names},
    )


def _join_header(lines: list[GridLine], merges: list[MergedRange]) -> list[GridLine]:
    """Make one line of a header such as "Billing" over "Street" and "City"."""
    start = header_index(lines)
    for at in range(max(start - 1, 0), min(start + 1, len(lines) - 1)):
        upper, lower = lines[at : at + 2]
        groups = [it for it in merges if it.top == it.bottom == upper.number and it.right > it.left]
        if groups and lower.number == upper.number + 1 and (names := _joined_names(upper, lower, groups)):
            return [*lines[:at], GridLine(upper.number, names), *lines[at + 2 :]]
    return lines


def _fill_merged(lines: list[GridLine], merges: list[MergedRange]) -> int:
    """Give each row the value of a cell that is merged down into it, and return how many cells got one."""
    starting = defaultdict(list)
    for merge in merges:
        starting[merge.top].append(merge)
    reaching: list[tuple[MergedRange, str]] = []
    filled = 0
    for line in lines:  # an empty row is no line, so a record that is two rows high stays one
        reaching = [(merge, value) for merge, value in reaching if merge.bottom >= line.number]
        for merge, value in reaching:
            line.cells.extend([""] * (merge.left + 1 - len(line.cells)))
            line.cells[merge.left] = value
        filled += len(reaching)
        reaching += [(it, value) for it in starting[line.number] if (value := _cell(line, it.left))]
    return filled


def _joined_names(upper: GridLine, lower: GridLine, groups: list[MergedRange]) -> list[str] | None:
    """Return the columns' names, or None if the lower line may be a record."""
    width = max(len(upper.cells), len(lower.cells))
    group_of = {at: _cell(upper, it.left) for it in groups for at in range(it.left, min(it.right + 1, width))}
    singles = [at for at in range(width) if at not in group_of and _cell(upper, at)]
    has_subheadings = all(_cell(lower, at) and not is_number(_cell(lower, at)) for at in group_of)
    if not (singles and has_subheadings) or any(_cell(lower, at) for at in singles):
        return None
    return [f"{group_of.get(at, _cell(upper, at))} {_cell(lower, at)}".strip() for at in range(width)]


def _cell(line: GridLine, column: int) -> str:
    return line.cells[column] if column < len(line.cells) and line.cells[column].strip() else ""
