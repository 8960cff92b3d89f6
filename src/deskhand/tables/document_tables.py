"""Opens a table of a document or a scan. Its tables count as sheets, named by their numbers."""

import re
from functools import partial

from deskhand.documents.content import DocumentTable
from deskhand.documents.reader import DocumentTables
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.grid import CellGrid, MergedRange, Sheet, is_value, is_year
from deskhand.tables.sheets import open_sheet
from deskhand.tables.table import OpenTable
from deskhand.text import name_some

_AMOUNT = re.compile(r"(?<![\d.,])\d+(?:[.,]\d{3})*[.,]\d\d(?![.,]?\d)")
_MOST_ROWS_IN_A_LETTERHEAD = 7


def open_document_table(
    found: DocumentTables, name: str, wanted: str | None, header: int | None
) -> OpenTable:
    """Open the table with this number, or else the first that is a list of records, or else the largest."""
    tables = {str(number): table for number, table in enumerate(found.tables, 1)}
    default = _main_list(tables) or max(tables, key=lambda it: len(tables[it].rows) * len(tables[it].rows[0]))
    sheets = [
        Sheet(it, it == default, partial(_grid, table, msg("table {number} of {name}", number=it, name=name)))
        for it, table in tables.items()
    ]
    opened = open_sheet(sheets, name, wanted and wanted.lower().removeprefix("table").strip(), header, False)
    opened.notes += found.notes
    if len(tables) > 1:
        listed = name_some([_describe(number, table) for number, table in tables.items()], 10)
        opened.notes.append(
            msg(
                "this is table {number}; pass another's number as `sheet`: {listed}",
                number=opened.sheet,
                listed=listed,
            )
        )
    return opened


def _main_list(tables: dict[str, DocumentTable]) -> str | None:
    """Return the number of the first list. Short ones above the amounts on page 1 are a letterhead."""
    lists = [number for number, table in tables.items() if _is_list(table)]
    for number in lists:
        table = tables[number]
        if not re.match(r"pages? 1\b", table.place):
            break
        if any(_AMOUNT.search(cell) and len(cell) < 20 for row in table.rows[1:] for cell in row):
            return number
        if len(table.rows) > _MOST_ROWS_IN_A_LETTERHEAD:
            break
    return lists[0] if lists else None


def _is_list(table: DocumentTable) -> bool:
    """Tell a table with a header and rows from an address block, or from pairs such as `Date: | 3 May`."""
    first, *rows = table.rows
    is_header = not any(
        (is_value(cell) and not is_year(cell)) or cell.endswith((":", "：")) for cell in first
    )
    has_values = any(all(is_value(row[at]) for row in rows[:2]) for at in range(len(first)))
    return (
        is_header
        and len(first) > 1
        and len(rows) >= (1 if has_values or len(first) > 2 else 2)
        and not table.doubt
    )


def _grid(table: DocumentTable, name: str) -> CellGrid:
    if table.doubt:
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{name} cannot be read: {doubt}", name=name, doubt=table.doubt),
            msg("read_file shows the page as it is laid out"),
        )
    merges = [MergedRange(top + 1, bottom + 1, left, right) for top, left, bottom, right in table.merged]
    return CellGrid(enumerate(map(list, table.rows), 1), merges)


def _describe(number: str, table: DocumentTable) -> str:
    start = " ".join(" ".join(table.rows[0]).split())[:40]
    return f"{number} ({f'{table.place}: ' if table.place else ''}{start})"
