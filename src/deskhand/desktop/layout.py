"""Puts elements in the order in which a person reads them, and names fields for their place in it."""

from collections.abc import Callable, Sequence

from deskhand.desktop import labels
from deskhand.desktop.element import CELLS, FIELDS, Element, plain
from deskhand.desktop.geometry import Rect
from deskhand.desktop.quirks import is_browser

_INPUTS = FIELDS | {"checkbox", "switch"}
_PLAIN = CELLS | {"label", "generic", "paragraph", "img"}
_LONGEST_CAPTION = 60

Locate = Callable[[Sequence[Element]], None]
_FREELY_LAID_OUT = frozenset({"generic", "group", "window", "dialog", "alertdialog", "alert"})


def arrange(root: Element, locate: Locate) -> None:
    """Sort each container's children by their places, and name fields for the labels beside them."""
    elements = list(root.walk())
    parents = [element for element in elements if _needs_ordering(element)]
    children = [child for parent in parents for child in _to_be_read(parent)]
    _name_table_fields(elements, locate)
    candidates = labels.candidate_pairs(elements)
    placed = dict.fromkeys([*children, *(element for pair in candidates for element in pair)])
    locate([element for element in placed if element.box is None])
    as_made = {each.parent: each.parent.children for each in elements if each.parent and _is_unplaced(each)}
    for parent in parents:
        parent.children = _in_reading_order(parent.children)
    if labels.untie_misplaced(parents):
        candidates = labels.candidate_pairs(elements)
    labels.assign_nearest(candidates)
    for siblings in as_made.values():
        _label_by_order(siblings)


def _needs_ordering(parent: Element) -> bool:
    is_free = len(parent.children) > 1 and parent.role in _FREELY_LAID_OUT
    return is_free and parent.showing and not parent.in_order and len(_to_be_read(parent)) > 1


def _is_unplaced(element: Element) -> bool:
    return element.role in FIELDS and not (element.showing or element.name)


def _label_by_order(siblings: list[Element]) -> None:
    """Name fields that are scrolled out of view, and so have no place, by the order in which they were made.

    A label comes just before or just after its field, as the fields that do show tell.
    """

    def label_at(at: int) -> str:
        is_label = 0 <= at < len(siblings) and siblings[at].role == "label"
        return siblings[at].name if is_label else ""

    fields = {at: each for at, each in enumerate(siblings) if each.role in FIELDS}
    named = {at: plain(each.name) for at, each in fields.items() if each.showing and each.name}
    is_pair = len(siblings) == 2
    for step in (-1, 1):
        is_the_rule = len(named) > 1 and all(plain(label_at(at + step)) == name for at, name in named.items())
        for at, field in fields.items():
            if (is_pair or is_the_rule) and _is_unplaced(field) and label_at(at + step):
                field.take_label(label_at(at + step))


def _to_be_read(parent: Element) -> list[Element]:
    """Return the children whose order matters. Each one costs a question about its place."""
    return [child for child in parent.children if child.showing and child.role != "scrollbar"]


def _in_reading_order(siblings: list[Element]) -> list[Element]:
    placed = [(element.box, element) for element in siblings if element.box and element.showing]
    lines: list[list[tuple[Rect, Element]]] = []
    bottom = 0
    for box, element in sorted(placed, key=lambda each: each[0].y):
        if not lines or box.y >= bottom - labels.SLACK:
            lines.append([])
            bottom = box.y + box.height
        bottom = min(bottom, box.y + box.height)
        # LibreOffice keeps a second menu bar, of no height, that it says is showing.
        if box.height or element.role != "menubar":
            lines[-1].append((box, element))
    ordered = [element for line in lines for _, element in sorted(line, key=lambda each: each[0].x)]
    return ordered + [element for element in siblings if not (element.box and element.showing)]


def _name_table_fields(elements: Sequence[Element], locate: Locate) -> None:
    """Name a row's main field for the row's first cell, and its other fields for their columns too."""
    fields = (each for each in elements if each.role in FIELDS and not each.name)
    rows = dict.fromkeys(row for field in fields if (row := _row_of(field)))
    locate([cell for row in rows if row.role != "row" for cell in row.children if cell.box is None])
    for row in rows:
        if row.role == "row" or _are_side_by_side(row.children):
            _name_row(row)


def _row_of(field: Element) -> Element | None:
    """Return a field's row. Chromium gives a table without headers as plain boxes in boxes."""
    row = field.parent and field.parent.parent
    is_web = is_browser(field.window)
    if is_web and row and row.children[2:] and all(each.role == "generic" for each in (row, *row.children)):
        return row
    return field.inside("row")


def _are_side_by_side(cells: Sequence[Element]) -> bool:
    boxes = [cell.box for cell in cells if cell.box and cell.box.height > 0]
    return bool(boxes) and max(box.y for box in boxes) < min(box.y + box.height for box in boxes)


def _name_row(row: Element) -> None:
    texts: list[str] = []
    headers: dict[Element, str] = {}  # of each field's column
    for cell, header in zip(row.children, _headers(row), strict=True):
        text = _text(cell)
        if text and headers:
            break  # the label of the next field in this row
        texts += [text] if any(map(str.isalpha, text)) else []
        headers |= dict.fromkeys(_bare_fields(cell, row), header)
    # What comes before a text with a colon is the title of a section.
    caption = next((text for text in texts if text.endswith((":", "："))), texts[0] if texts else "")
    main = _main_field(headers) if caption else None
    for field, header in headers.items():
        if field.name:
            continue
        if field is main:
            field.take_label(caption)
            field.aliases += tuple(text for text in texts if text != caption)
        elif header:
            field.take_label(f"{caption.rstrip(':： ')} {header}".strip())


def _main_field(headers: dict[Element, str]) -> Element | None:
    """Return the field that takes the row's value. Those beside it choose a unit or an operator."""
    fields = [each for each in headers if each.role in FIELDS]
    typed = [each for each in fields if each.role != "combobox"]
    if len(fields) > 2 and not all(headers.values()):
        return None  # the parts of one value, as of a date
    found = typed or fields
    return found[0] if len(found) == 1 else None


def _headers(row: Element) -> list[str]:
    """Return the title of each cell's column, or empty texts where the table has none."""
    table = row.inside("table") if row.role == "row" else None
    top = next((each for each in table.walk() if each.role == "row"), row) if table else row
    titles = [_text(cell) for cell in top.children]
    is_marked = all(cell.role == "columnheader" for cell in top.children)
    # Two plain texts may as well be a label and its value.
    is_header = top is not row and (is_marked or (len(titles) > 2 and all(titles)))
    return titles if is_header and len(titles) == len(row.children) else [""] * len(row.children)


def _text(cell: Element) -> str:
    """Return what a cell says, if it holds nothing but a short text."""
    is_plain = all(part.role in _PLAIN for part in cell.walk())
    text = cell.name or " ".join(part.name for part in cell.walk() if part.role == "label" and part.name)
    return text.strip() if is_plain and len(text) <= _LONGEST_CAPTION else ""


def _bare_fields(cell: Element, row: Element) -> list[Element]:
    """Return a cell's fields, up to the first text in it, which may be the label of those that follow."""
    fields = []
    for part in cell.walk():
        if part.inside(*_INPUTS):
            continue
        if part.role == "label" and part.name:
            break
        if part.role in _INPUTS and _row_of(part) is row:
            fields.append(part)
    return fields
