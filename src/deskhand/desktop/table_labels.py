"""Names the fields of a form that is laid out as a table, for their rows and columns."""

from collections.abc import Callable, Sequence

from deskhand.desktop.element import BROWSERS, CELLS, FIELDS, Element

_INPUTS = FIELDS | {"checkbox", "switch"}
_PLAIN = CELLS | {"label", "generic", "paragraph", "img"}
_LONGEST_CAPTION = 60


def give(elements: Sequence[Element], locate: Callable[[Sequence[Element]], None]) -> None:
    """Name a row's main field for the row's first cell, and its other fields for their columns too."""
    fields = (each for each in elements if each.role in FIELDS and not each.name)
    rows = dict.fromkeys(row for field in fields if (row := _row_of(field)))
    locate([cell for row in rows if row.role != "row" for cell in row.children if cell.box is None])
    for row in rows:
        if row.role == "row" or _are_side_by_side(row.children):
            _name_row(row)


def _row_of(field: Element) -> Element | None:
    """Return a field's row. Chromium tells of a table without headers as plain boxes in boxes."""
    row = field.parent and field.parent.parent
    is_web = field.window.toolkit in BROWSERS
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
