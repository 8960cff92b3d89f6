"""Reads tables, lists and spreadsheets by row and column.

Many make their cells on demand, and a spreadsheet claims two billion, so only an export lists one whole.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import scroll_bars
from deskhand.desktop.platforms.linux.atspi.application import AtspiApplication, app_of
from deskhand.desktop.platforms.linux.atspi.constants import (
    ATTRIBUTES,
    CHILDREN,
    COMPONENT,
    FIRST_ACTION,
    INDEX,
    NAME,
    NULL,
    ROLE,
    ROLES,
    STATE,
    TABLE,
    VALUE,
    AtspiRole,
    AtspiState,
    state_bits,
)
from deskhand.desktop.platforms.linux.atspi.dbus import Method, getter
from deskhand.desktop.protocols import ARE_CELLS_SPARED, Grid
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

HEADER_ROW = -1
MAX_CELLS = 5000  # in a tree that holds what is not showing
MAX_TABLE_COLUMNS = 1024
_EMPTY_ROWS, _EMPTY_COLUMNS = 100, 16  # A sheet's data has ended after this many.
_COLUMNS_AHEAD = 4  # This many columns are searched for more data below the rows that were asked for.
_FEW_CELLS = 100  # Reading this many is cheaper than finding out which are in view.
_MAX_ROW_WIDGETS = 200  # a GTK 4 list view makes widgets only for about so many rows around those in view
_MAX_ROWS, _MAX_COLUMNS = 300, 64
_MAX_LISTED_CELLS = 250_000  # The program stands still while it lists them.
_LISTING_SECONDS = 60.0
_INSETS = (2, 40)  # past a border, and past a header or a scroll bar


class CellRange(NamedTuple):
    """Holds a rectangle of a table's cells."""

    rows: range
    columns: range


def _size(app: AtspiApplication, path: str) -> tuple[int, int] | None:
    rows, columns = app.query([(path, getter(TABLE, "NRows")), (path, getter(TABLE, "NColumns"))])
    return None if rows is None or columns is None else (rows, columns)


def cell_at(row: int, column: int) -> Method:
    """Build the call that returns a cell, or a column's header for HEADER_ROW."""
    if row == HEADER_ROW:
        return Method(TABLE, "GetColumnHeader", "i", (column,))
    return Method(TABLE, "GetAccessibleAt", "ii", (row, column))


def column_name(column: int) -> str:
    """Return a sheet's name for a column: A for 0, AA for 26."""
    return (column_name(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def is_sheet(table: Element) -> bool:
    """Tell whether a table is the grid of a spreadsheet."""
    return bool(table.parent and table.parent.native.role == AtspiRole.SPREADSHEET)


def makes_cells_on_demand(app: AtspiApplication, table: Element) -> bool:
    """Tell whether an element's cells must be asked for by place, rather than listed as children."""
    if app.quirks.draws_with_renderers:  # Swing does so without saying it.
        return bool(table.native.role == AtspiRole.TABLE)
    return bool(table.native.flags & AtspiState.MANAGES_DESCENDANTS) and not table.native.in_page


def cells_to_read(app: AtspiApplication, table: Element, *, hidden: bool) -> CellRange | None:
    """Return the cells that a snapshot should read, or None if the element is no table after all."""
    if (counts := _size(app, table.native.path)) is None:
        return None
    rows, columns = counts
    if app.quirks.draws_with_renderers and ARE_CELLS_SPARED.get():
        return CellRange(range(min(rows, 1)), range(min(columns, _MAX_COLUMNS)))
    if rows * columns <= (MAX_CELLS if hidden else _FEW_CELLS):
        return CellRange(range(rows), range(columns))
    if app.quirks.draws_with_renderers:
        in_view = _in_viewport(app, table, rows, columns)
    else:
        in_view = _in_view(app, table.native.path, rows, columns)
    if not is_sheet(table) and columns <= _MAX_COLUMNS:
        # Columns can be moved, so those at the edges do not tell which lie between them.
        in_view = CellRange(in_view.rows, range(columns))
    if hidden and not is_sheet(table):
        most = max(1, MAX_CELLS // columns)
        first = max(0, in_view.rows.start - most // 2)
        return CellRange(range(first, min(rows, first + most)), range(columns))
    return in_view


def grid(table: Element, start: int, limit: int) -> Grid | None:
    """Read `limit` rows from `start`, or only count the rows if `limit` is 0.

    Returns None if the element's children are all that there is to read.
    """
    app = app_of(table)
    path = table.native.path
    if app.quirks.is_browser and table.role == "table":
        return _web_grid(app, table, start, limit)
    if app.quirks.rows_are_widgets and not limit and not makes_cells_on_demand(app, table):
        return _count_of_widgets(app, table)
    if not makes_cells_on_demand(app, table) or (counts := _size(app, path)) is None:
        return None
    rows = range(start, min(counts[0], start + limit))
    if is_sheet(table):
        return _sheet_grid(app, path, rows, counts)
    columns = _columns(table, counts[1], limit)
    cells = _listed_cells(app, path, rows, counts)
    cells += cell_paths(app, path, rows[len(cells) // max(1, len(columns)) :], columns)
    texts = _texts(app, cells, len(columns))
    return Grid(_titles(app, path, columns) if limit else [], _in_rows(texts, len(columns)), counts[0])


def row_range(table: Element, number: int) -> CellRange | None:
    """Return the cells of the row that `grid` gives this number. Returns None where `grid` does."""
    app, path = app_of(table), table.native.path
    is_web_table = app.quirks.is_browser and table.role == "table"
    if not (is_web_table or makes_cells_on_demand(app, table)) or not (counts := _size(app, path)):
        return None
    columns = range(min(counts[1], _MAX_COLUMNS))
    if is_web_table:
        number += _are_titles(app, cell_paths(app, path, range(1), columns))
    return CellRange(range(number, min(number + 1, counts[0])), columns)


def stated_size(table: Element) -> tuple[int, int]:
    """Read a grid's aria-rowcount and aria-colcount. One that is missing or unknown is 0."""
    attributes = app_of(table).query_one(table.native.path, ATTRIBUTES) or {}
    rows, columns = (attributes.get(name, "") for name in ("rowcount", "colcount"))
    return int(rows) if rows.isdecimal() else 0, int(columns) if columns.isdecimal() else 0


def _columns(table: Element, count: int, limit: int) -> range:
    if limit and count > MAX_TABLE_COLUMNS:
        message = msg(
            "{table} has {count:,} columns, and at most {limit:,} can be read",
            table=table,
            count=count,
            limit=MAX_TABLE_COLUMNS,
        )
        raise DeskhandError(Code.LIMIT, message, msg("have the program export it, and read that file"))
    return range(count)


def cell_paths(app: AtspiApplication, path: str, rows: Sequence[int], columns: Sequence[int]) -> list[str]:
    """Return the path of each cell, row by row. A missing cell's is NULL."""
    found = app.query([(path, cell_at(row, column)) for row, column in product(rows, columns)])
    return [cell[1] if cell else NULL for cell in found]


def _listed_cells(app: AtspiApplication, path: str, rows: range, counts: tuple[int, int]) -> list[str]:
    """Return the cells of as many of these rows as one listing of the table's children has.

    It is empty unless most of the table is wanted. Titles and row numbers are children too, so some cells are
    asked for by place, to find where the others lie.
    """
    total, width = counts
    is_most = len(rows) * 2 > total and len(rows) * width > MAX_CELLS
    if not (app.quirks.lists_all_cells and is_most and total * width <= _MAX_LISTED_CELLS):
        return []
    children = [child for _, child in app.query([(path, CHILDREN)], _LISTING_SECONDS)[0] or ()]
    first, below = cell_paths(app, path, range(2), [0])
    if first not in children or below not in children:
        return []
    offset, stride = children.index(first), children.index(below) - children.index(first)
    starts = [at for row in rows if (at := offset + row * stride) + width <= len(children)]
    cells = [cell for at in starts for cell in children[at : at + width]]
    is_right = starts and cells[-width:] == cell_paths(app, path, [rows[len(starts) - 1]], range(width))
    return cells if is_right else []


def _sheet_grid(app: AtspiApplication, path: str, rows: range, counts: tuple[int, int]) -> Grid:
    """Read the used part of a sheet. It does not say where its data ends, so that takes a look beyond."""

    def read(rows: range, columns: Sequence[int]) -> list[list[str]]:
        texts = app.query([(cell, app.whole_text) for cell in cell_paths(app, path, rows, columns)])
        return _in_rows([text or "" for text in texts], len(columns))

    lines: list[list[str]] = [[] for _ in rows]
    for first in range(0, counts[1], _MAX_COLUMNS):
        band = read(rows, range(first, min(first + _MAX_COLUMNS, counts[1])))
        lines = [line + more for line, more in zip(lines, band, strict=True)]
        if not any(any(line[-_EMPTY_COLUMNS:]) for line in band):
            break
    used = sorted({column for line in lines for column, text in enumerate(line) if text})
    has_more = bool(lines) and any(lines[-1])
    if lines and not has_more:
        last = max((row for row, line in zip(rows, lines, strict=True) if any(line)), default=rows.start)
        beyond = range(rows.stop, min(last + 1 + _EMPTY_ROWS, counts[0]))
        has_more = any(map(any, read(beyond, used[:_COLUMNS_AHEAD] or range(_COLUMNS_AHEAD))))
    while lines and not (has_more or any(lines[-1])):
        lines.pop()
    width = used[-1] + 1 if used else 0
    total = rows.start + len(lines) + has_more
    return Grid([column_name(n) for n in range(width)], [line[:width] for line in lines], total, True)


def _count_of_widgets(app: AtspiApplication, table: Element) -> Grid | None:
    """Count a GTK list's rows without reading them. A table keeps them in a list below its titles."""

    def children(parents: list[str], *wanted: str) -> list[str]:
        paths = app.children(*parents)
        roles = app.query([(child, ROLE) for child in paths])
        return [child for child, role in zip(paths, roles, strict=True) if ROLES.get(role) in wanted]

    lists = children([table.native.path], "list") if table.role == "table" else [table.native.path]
    rows = children(lists, "listitem", "row")
    count = len(rows)
    if app.quirks.recycles_rows and count >= _MAX_ROW_WIDGETS:
        count = max(count, _count_by_height(app, table, rows))
    return Grid([], [], count) if count else None


def _count_by_height(app: AtspiApplication, table: Element, rows: list[str]) -> int:
    """Divide the height that a list scrolls through by a row's. It is exact if all rows are equally high."""
    boxes = app.query([(row, app.extents) for row in rows])
    tops = sorted(box[1] for box in boxes if box and box[3] > 0)
    steps = {below - above for above, below in pairwise(tops)}
    bar = next((bar for bar in scroll_bars.around(table) if "vertical" in bar.states), None)
    if bar is None or len(steps) != 1 or 0 in steps:
        return 0
    height = app.query_one(bar.native.path, getter(VALUE, "MaximumValue")) or 0
    return int(height // steps.pop())


def _titles(app: AtspiApplication, path: str, columns: range) -> list[str]:
    # Swing draws all titles with one label, which holds only the one that was last asked for.
    batches = [[column] for column in columns] if app.quirks.draws_with_renderers else [list(columns)]
    titles = []
    for batch in batches:
        titles += app.query([(header, NAME) for header in cell_paths(app, path, [HEADER_ROW], batch)])
    if app.quirks.headers_need_rows and not any(titles):
        titles = app.query([(path, Method(TABLE, "GetColumnDescription", "i", (at,))) for at in columns])
    return [title or "" for title in titles]


def _web_grid(app: AtspiApplication, table: Element, start: int, limit: int) -> Grid | None:
    """Read a page's table, whose titles, if it has any, are its first row."""
    path = table.native.path
    if not (counts := _size(app, path)) or not all(counts):
        return None
    columns = _columns(table, counts[1], limit)
    top = cell_paths(app, path, range(1), columns)
    is_titled = _are_titles(app, top)
    first = int(is_titled)
    cells = cell_paths(app, path, range(first + start, min(counts[0], first + start + limit)), columns)
    titles = _texts(app, top) if is_titled and limit else []
    return Grid(titles, _in_rows(_texts(app, cells), len(columns)), counts[0] - first)


def _are_titles(app: AtspiApplication, cells: list[str]) -> bool:
    roles = [ROLES.get(role) for role in app.query([(cell, ROLE) for cell in cells])]
    # The corner above a column of row titles or check boxes is often a plain cell.
    return all(role == "columnheader" for role in roles[1:] or roles)


def _in_viewport(app: AtspiApplication, table: Element, rows: int, columns: int) -> CellRange:
    """Work out the rows in view from heights. Swing's table is as tall as all its rows together."""
    whole, view = app.query([(each.native.path, app.extents) for each in (table, table.parent or table)])
    first, last = 0, rows
    if whole and view and whole[3] > 0:
        first = max(0, (view[1] - whole[1]) * rows // whole[3] - 1)
        last = first + view[3] * rows // whole[3] + 3
    return CellRange(range(first, min(last, first + _MAX_ROWS, rows)), range(min(columns, _MAX_COLUMNS)))


def _in_view(app: AtspiApplication, path: str, rows: int, columns: int) -> CellRange:
    """Find the cells in view by hit-testing points near the table's corners."""
    x, y, width, height = app.query_one(path, app.extents) or (0, 0, 0, 0)
    xs = [*(x + inset for inset in _INSETS), *(x + width - inset for inset in _INSETS)]
    ys = [*(y + inset for inset in _INSETS), *(y + height - inset for inset in _INSETS)]
    points = list(product(xs, ys))
    found = app.query(
        [(path, Method(COMPONENT, "GetAccessibleAtPoint", "iiu", (*p, app.coordinates))) for p in points]
    )
    hits = [(point, hit[1]) for point, hit in zip(points, found, strict=True) if hit and hit[1] != NULL]
    indexes = app.query([(cell, INDEX) for _, cell in hits])

    def lines(member: str, axis: int, far: list[int], count: int, most: int) -> range:
        numbers = app.query([(path, Method(TABLE, member, "i", (index or 0,))) for index in indexes])
        seen = [
            (n, hit[0][axis] in far) for n, hit in zip(numbers, hits, strict=True) if n is not None and n >= 0
        ]
        first = max(0, min((n for n, _ in seen), default=0) - 1)
        last = max((n for n, is_far in seen if is_far), default=count)
        return range(first, min(last + 2, first + most, count))

    return CellRange(
        lines("GetRowAtIndex", 1, ys[2:], rows, _MAX_ROWS),
        lines("GetColumnAtIndex", 0, xs[2:], columns, _MAX_COLUMNS),
    )


def _texts(app: AtspiApplication, cells: list[str], width: int = 0) -> list[str]:
    """Return the text of each cell, of rows this wide. One that has only a check mark reads "checked"."""
    texts = _names(app, cells)
    blank = [index for index, text in enumerate(texts) if not text]
    holders = toggles = blank
    if app.quirks.columns_are_uniform and len(cells) > width > 0:  # One cell tells of its whole column.
        first = app.query([(cell, method) for cell in cells[:width] for method in (CHILDREN, FIRST_ACTION)])
        holders = [index for index in blank if first[index % width * 2]]
        toggles = [index for index in blank if first[index % width * 2 + 1] == "toggle"]
    found = app.query([(cells[i], CHILDREN) for i in holders] + [(cells[i], STATE) for i in toggles])
    # In GTK 3, a cell with an icon beside its text is a nameless box of two.
    parts = [(index, part[1]) for index, each in zip(holders, found, strict=False) for part in each or ()]
    for (index, _), name in zip(parts, _names(app, [part for _, part in parts]), strict=True):
        texts[index] = f"{texts[index]} {name}".strip()
    for index, state in zip(toggles, found[len(holders) :], strict=True):
        if state_bits(state) & AtspiState.CHECKED and not texts[index]:
            texts[index] = "checked"
    return texts


def _names(app: AtspiApplication, paths: list[str]) -> list[str]:
    reported = app.query([(path, NAME) for path in paths])
    return [app.true_text(path, name).strip() for path, name in zip(paths, reported, strict=True)]


def _in_rows(texts: list[str], width: int) -> list[list[str]]:
    return [texts[at : at + width] for at in range(0, len(texts), width or 1)]
