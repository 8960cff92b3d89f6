"""Finds a form's grid of lines by its columns' titles, and the buttons that add and remove a line."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import product

from deskhand.automation.fields import Field, find_fields, find_form_fields
from deskhand.automation.form.column_match import MissingField, ValueSource
from deskhand.automation.input_table import name_key
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import CELLS, Element, plain
from deskhand.desktop.fields.grid_cells import cell_text
from deskhand.desktop.quirks import is_browser
from deskhand.errors import Code, suppress_codes
from deskhand.i18n import joined, msg
from deskhand.tables.totals import is_total_label

GridCell = Field | Element  # A field of its own, or a table's cell that opens an editor.

_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")
_ROW_NUMBER = re.compile(r"\b(of |in )?(line|row)\b|[\d#,]", re.IGNORECASE)
_LINE = r"\b(line|row|item|entry|position|article|detail|zeile|ligne|línea|linea|fila|riga|linha)s?\b|行|明细"
_ADD = r"\b(add|insert|append|hinzufügen|einfügen|ajouter|añadir|agregar|aggiungi)\b|添加|插入|追加|[+＋]"
_NEW = r"(new|create|neue?|nouvelle|nueva|nuova|nova)\b|新增|新建"
_REMOVE = r"(remove|delete|entfernen|löschen|supprimer|eliminar|quitar|rimuovi)\b|删除|移除|[-−–×✕✖x]$"
_MOST_TABLES_NAMED = 3


@dataclass
class FoundGrid:
    """Holds a grid as one read of its window showed it."""

    anchor: Element  # Its table, or what holds its fields.
    titles: list[str]  # One for each source.
    rows: list[list[GridCell]]  # Each has a cell for each source.
    columns: list[int]  # Where the sources are in a table. It is empty if the grid is no table.

    @property
    def parts(self) -> list[Element]:
        """List the elements that belong to the grid, and so neither to the header nor to the messages."""
        fields = [cell for row in self.rows for cell in row if isinstance(cell, Field)]
        return [self.anchor] if self.columns else [each for field in fields for each in field.elements]


class MissingGrid(MissingField):
    """Reports that a window has no grid with the columns of the lines."""

    def __init__(self, title: str, sources: Sequence[ValueSource], tables: Sequence[Sequence[str]]) -> None:
        tables = sorted(tables, key=lambda titles: -sum(bool(_places(each, titles)) for each in sources))
        closest = tables[0] if tables else ()
        missing = [each for each in sources if len(_places(each, closest)) != 1] or sources
        super().__init__(title, missing, ())
        listed = ["; ".join(filter(None, titles)) for titles in tables[:_MOST_TABLES_NAMED]]
        self.message = msg(
            '"{title}" has no grid with {missing}', title=title, missing=joined(", ", map(str, missing))
        )
        if listed:
            self.message += msg(". Its tables have the columns: {columns}", columns=" | ".join(listed))
            self.hint = msg(
                'pass fields={{"column": "its title in the grid"}}, or take the column out of `lines`'
            )
        else:
            self.hint = msg(
                "if the form shows one, its program does not expose its cells, "
                "so they could not be read back: use the program's import instead"
            )
        self.details = {"columns": [each.column.name for each in missing], "grids": [*map(list, tables)]}


def find_grid(desktop: Desktop, root: Element, sources: Sequence[ValueSource]) -> FoundGrid:
    """Find the grid that has a column for each source: a table, or else rows of fields."""
    in_page = is_browser(root.window) and not root.is_seen
    parts = [each for each in root.walk() if not in_page or each.inside("document")]
    tables = {each: _titles(desktop, each) for each in parts if each.role in ("table", "tree")}
    fitting = [
        table
        for table, titles in tables.items()
        if all(len(_places(source, titles)) == 1 for source in sources)
        if table.showing or in_page or table.inside("tab")
    ]
    if fitting:
        # A list of the saved records may have the same columns, and those of the header besides.
        table = min(fitting, key=lambda each: (not find_fields(each), not each.showing, len(tables[each])))
        columns = [_places(source, tables[table])[0] for source in sources]
        return FoundGrid(table, [tables[table][at] for at in columns], rows_of(table, columns), columns)
    fields = [each for each in find_form_fields(root) if each.is_showing or in_page]
    labels = [each for each in parts if each.role == "label" and (each.showing or in_page)]
    drawn = _under_titles(desktop, labels, fields, sources)
    if found := (drawn if drawn and drawn.rows else _by_names(fields, sources) or drawn):
        return found
    shown = [titles for table, titles in tables.items() if any(titles) and (table.showing or in_page)]
    raise MissingGrid(root.window.title, sources, shown)


def rows_of(table: Element, columns: Sequence[int]) -> list[list[GridCell]]:
    """List a table's lines. Its titles are none, and nor are the totals below rows of fields."""
    found: list[list[GridCell]] = []
    for row in (each for each in table.walk() if each.role == "row"):
        cells = _cells(row)
        if len(cells) > max(columns) and all(cells[at].role != "columnheader" for at in columns):
            found.append([next(iter(find_fields(cells[at])), cells[at]) for at in columns])
    with_fields = [row for row in found if any(isinstance(cell, Field) for cell in row)]
    return with_fields or [row for row in found if not _is_total(row[0])]


def _is_total(cell: GridCell) -> bool:
    """Return whether a cell is in the totals row of a page's table."""
    if isinstance(cell, Field) or not (cell.parent and is_browser(cell.window)):
        return False
    return is_total_label(next(filter(None, map(cell_text, cell.parent.children)), ""))


def add_button(
    grid: FoundGrid, root: Element, header: Sequence[Field], taken: Callable[[str], bool]
) -> Element | None:
    """Find the button that adds a line. `taken` tells the names of those that save or start a record."""
    named_for_line = "|".join([_LINE, *(re.escape(plain(title)) for title in grid.titles)])
    found: list[tuple[bool, int, Element]] = []
    for button, is_own in _buttons_around(grid, root, header):
        name = plain(button.name)
        adds, is_new = re.search(_ADD, name), re.search(_NEW, name)
        if (adds or is_new) and not taken(button.name):
            is_for_lines = bool(re.search(named_for_line, name))
            # In the form's own toolbar, a bare Add starts a record.
            is_bare = re.fullmatch(f"({_ADD})( another| more)?", name) and not button.inside("toolbar")
            if is_for_lines or is_own or is_bare:
                found.append((not is_for_lines, len(found), button))
    return min(found)[-1] if found else None


def remove_button(grid: FoundGrid, root: Element, header: Sequence[Field], row: int) -> Element | None:
    """Find the button that removes a line: the one in its row, or one for the selected line.

    A bare Delete counts only in the grid's own part of the form, since it could delete the whole record.
    """
    buttons = [each for each in _buttons_around(grid, root, header) if re.match(_REMOVE, plain(each[0].name))]
    first = grid.rows[row][0]
    for around in (first.control if isinstance(first, Field) else first).ancestors():
        inside = [button for button, _ in buttons if around in button.ancestors()]
        if around is grid.anchor or len(inside) > 1:
            break
        if inside:
            return inside[0]
    fitting = [button for button, is_own in buttons if is_own or re.search(_LINE, plain(button.name))]
    in_rows = [each for each in fitting if grid.anchor in each.ancestors()]
    if len(in_rows) == len(grid.rows):
        return in_rows[row]
    return fitting[0] if len(fitting) == 1 and not in_rows and not isinstance(first, Field) else None


def _buttons_around(grid: FoundGrid, root: Element, header: Sequence[Field]) -> list[tuple[Element, bool]]:
    """List the buttons from the grid outwards, each with whether its container has no header field."""
    in_header = {above.handle for each in header for above in each.control.ancestors()}
    in_page = grid.anchor.inside("document") is not None
    found: dict[Element, bool] = {}
    for around in (grid.anchor, *grid.anchor.ancestors()):
        is_own = bool(header) and around.handle not in in_header and around is not root
        for each in around.walk():
            if each.role in ("button", "link") and each.name and (each.showing or in_page):
                found.setdefault(each, is_own)
        if around.role == "document":
            break
    return list(found.items())


def _cells(row: Element) -> list[Element]:
    return [each for each in row.children if each.role in CELLS]


def _titles(desktop: Desktop, table: Element) -> list[str]:
    """Return a table's titles. Swing keeps them outside the table, and a page may use plain cells."""
    first = next((_cells(each) for each in table.walk() if each.role == "row"), [])
    if is_browser(table.window) or any(each.role == "columnheader" for each in first):
        return [cell_text(each) for each in first]
    with suppress_codes(Code.LIMIT):
        return desktop.grid(table, 0, 1).columns
    return []


def _places(source: ValueSource, titles: Sequence[str]) -> list[int]:
    """Find the titles that a source goes by: its label, or else that with a remark such as (EUR)."""
    key = name_key(source.label)
    exact = [at for at, title in enumerate(titles) if name_key(title) == key]
    return exact or [at for at, title in enumerate(titles) if name_key(_REMARK.sub("", title)) == key]


def _under_titles(
    desktop: Desktop, labels: Sequence[Element], fields: Sequence[Field], sources: Sequence[ValueSource]
) -> FoundGrid | None:
    """Find rows of fields that lie under a row of labels."""
    names = [each.name for each in labels]
    candidates = [[labels[at] for at in _places(source, names)][:3] for source in sources]
    if not all(candidates):
        return None
    if not labels[0].is_seen:
        desktop.backend.locate(
            [*(each for found in candidates for each in found), *(f.control for f in fields)]
        )
    empty = None
    for titles in product(*candidates):
        boxes = [each.box for each in titles if each.box]
        if len(boxes) < len(titles) or not all(box.holds(box.x, boxes[0].center[1]) for box in boxes):
            continue
        placed = [(box, each) for each in fields if (box := each.control.box) and box.y > boxes[0].center[1]]
        placed.sort(key=lambda each: each[0].y)
        rows: list[list[GridCell]] = []
        while placed:
            level = [each for each in placed if each[0].holds(each[0].x, placed[0][0].center[1])]
            placed = [each for each in placed if each not in level]
            row = []
            for title in boxes:
                shares = [
                    (part.width, f) for box, f in level if (part := title._replace(y=box.y).overlap(box))
                ]
                row += [max(shares, key=lambda each: each[0])[1]] if shares else []
            if len(set(row)) < len(titles):
                break
            rows.append([*row])
        if rows:
            return _of_fields([each.name for each in titles], rows)
        empty = empty or FoundGrid(_holder(titles), [each.name for each in titles], [], [])
    return empty if len(sources) > 1 else None


def _by_names(fields: Sequence[Field], sources: Sequence[ValueSource]) -> FoundGrid | None:
    """Find rows of fields that each have their column's name, as in Item 1, Qty 1, Item 2 and Qty 2."""
    names = [_ROW_NUMBER.sub("", each.label) for each in fields]
    columns = [[fields[at] for at in _places(source, names)] for source in sources]
    if not all(columns) or len({len(each) for each in columns}) > 1:
        return None
    return _of_fields([each.label for each in sources], [[*row] for row in zip(*columns, strict=True)])


def _of_fields(titles: list[str], rows: list[list[GridCell]]) -> FoundGrid:
    controls = [cell.control for row in rows for cell in row if isinstance(cell, Field)]
    return FoundGrid(_holder(controls), titles, rows, [])


def _holder(elements: Sequence[Element]) -> Element:
    return next(up for up in elements[0].ancestors() if all(up in each.ancestors() for each in elements))


def outside(fields: Sequence[Field], parts: Collection[Element]) -> list[Field]:
    """Leave out the fields that belong to a grid."""
    own = set(parts)
    return [each for each in fields if own.isdisjoint([each.elements[0], *each.elements[0].ancestors()])]
