"""Chooses a sheet, and opens its table as the sheet shows it: filtered, with merged cells filled."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import islice
from operator import itemgetter

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg
from deskhand.tables.grid import Block, CellGrid, GridArea, GridLine, MergedRange, Sheet, split_area
from deskhand.tables.table import OpenTable, RowSource, limit_cells
from deskhand.text import name_some

_BLOCK_ROWS = 1000


def open_sheet(
    sheets: Sequence[Sheet], name: str, wanted: str | None, header: int | None, include_hidden: bool
) -> OpenTable:
    """Open the sheet with this name or number, or else the first visible one that is no cover page."""
    wanted, area = split_area(wanted)
    found = None
    for sheet in (
        [_find_sheet(sheets, wanted, name)] if wanted else [it for it in sheets if it.visible] or sheets
    ):
        table = _open_grid(sheet.read(), name, sheet.name, header, area, include_hidden)
        if found is None or _substance(table) > _substance(found):
            found = table
        if all(_substance(found)):
            break
    found = found or OpenTable(RowSource(iter(())), name)
    found.sheets = [sheet.name for sheet in sheets]
    return found


def _substance(table: OpenTable) -> tuple[bool, bool, bool]:
    """Rank a table by whether it has columns, rows, and more than one column."""
    return bool(table.columns), table.has_rows, len(table.columns) > 1


def _find_sheet(sheets: Sequence[Sheet], wanted: str, name: str) -> Sheet:
    for sheet in sheets:
        if sheet.name.strip().casefold() == wanted.strip().casefold():
            return sheet
    if wanted in map(str, range(1, len(sheets) + 1)):
        return sheets[int(wanted) - 1]
    names = [sheet.name for sheet in sheets]
    raise DeskhandError(
        Code.NOT_FOUND,
        msg("{name} has no sheet {sheet!r}", name=name, sheet=wanted),
        msg("its sheets are: {names}", names=joined(", ", names)),
        {"sheets": names},
    )


def _open_grid(
    grid: CellGrid, name: str, sheet: str, header: int | None, area: GridArea | None, include_hidden: bool
) -> OpenTable:
    hidden = set() if include_hidden else set(grid.hidden_rows) - {header}
    whole = _read_rows(grid, name)
    copies = _merged_copies(whole, grid.merges)
    if hidden:
        shown = [at for at, number in enumerate(whole.numbers) if number not in hidden]
        left_out = sum(any(row) for number, row in zip(*whole, strict=True) if number in hidden)
        whole = Block([whole.numbers[at] for at in shown], [whole.rows[at] for at in shown])
    if header is None and grid.has_header and not area:
        header = 1
    table = OpenTable(RowSource(iter([whole]), grid.merges), name, header, area, sheet)
    if copies:
        _fill_merged(table, copies)
    if hidden and left_out:
        table.notes.insert(
            0, msg("{count} hidden or filtered rows are left out; include_hidden gives them", count=left_out)
        )
    if columns := [table.columns[at] for at, it in enumerate(table.positions) if it in grid.hidden_columns]:
        table.notes.append(
            msg(
                "the sheet hides these columns, which are read all the same: {columns}",
                columns=name_some(columns),
            )
        )
    table.notes += grid.notes
    return table


def _read_rows(grid: CellGrid, name: str) -> Block:
    """Read a grid's rows, with an empty one wherever some are missing."""
    numbers: list[int] = []
    rows: list[list[str]] = []
    source, cells = iter(grid.rows), 0
    while batch := list(islice(source, _BLOCK_ROWS)):
        cells += sum(map(len, map(itemgetter(1), batch))) + len(batch)
        limit_cells(cells, name)
        last = numbers[-1] if numbers else 0
        if batch[-1][0] - last == len(batch):
            numbers += map(itemgetter(0), batch)
            rows += map(itemgetter(1), batch)
            continue
        for number, row in batch:
            if number > last + 1:
                numbers.append(number - 1)
                rows.append([])
            numbers.append(last := number)
            rows.append(row)
    return Block(numbers, rows)


def _merged_copies(whole: Block, merges: Sequence[MergedRange]) -> dict[tuple[int, int], tuple[int, str]]:
    """Map the row and column of each cell under a merged one to that cell's row and value."""
    copies: dict[tuple[int, int], tuple[int, str]] = {}
    for merge in merges:
        top, end = bisect_left(whole.numbers, merge.top), bisect_right(whole.numbers, merge.bottom)
        if end - top > 1 and (value := GridLine(0, whole.rows[top]).cell(merge.left)):
            copies |= {(number, merge.left): (merge.top, value) for number in whole.numbers[top + 1 : end]}
    return copies


def _fill_merged(table: OpenTable, copies: dict[tuple[int, int], tuple[int, str]]) -> None:
    """Fill in merged cells. An empty row stays left out, so a record that is two rows high stays one."""
    blocks = list(table.blocks)
    table.blocks = iter(blocks)
    rows = {number: row for block in blocks for number, row in zip(*block, strict=True)}
    indexes = {number: index for index, number in enumerate(rows)}
    columns = {position: at for at, position in enumerate(table.positions)}
    shown = set()  # the merged cells whose value a row has already
    filled = 0
    for (number, position), (top, value) in copies.items():
        if number in rows and position in columns:
            rows[number][columns[position]] = value
            filled += 1
            if top in rows or (top, position) in shown:
                table.merged_copies.add((indexes[number], columns[position]))
            shown.add((top, position))
    if filled:
        table.notes.append(
            msg(
                "{count} cells repeat the value of a merged cell above them; count such a number once",
                count=filled,
            )
        )
