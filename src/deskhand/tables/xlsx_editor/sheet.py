"""Holds one sheet's XML, and reads and replaces its cells. A row that is not changed keeps its text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import CellArea, address, column_number
from deskhand.tables.cell_types import TypedCell
from deskhand.tables.xlsx_editor import markup

MAX_CHARACTERS = 32_767  # in one cell

_DEFAULT_WIDTH = 9

FORMULA_TAG = re.compile(r"<(?:\w+:)?f[\s/>]")
_ROW_NUMBER = re.compile(r"""[^>]*?\sr\s*=\s*["'](\d+)""")
_VALUE = re.compile(r"<(?:\w+:)?v(?:\s[^>]*)?(?<!/)>([^<]*)")


@dataclass
class SheetCell:
    """Holds a cell's attributes, less its address, and the XML inside it."""

    attributes: dict[str, str] = field(default_factory=dict)
    content: str = ""

    @classmethod
    def of(cls, value: TypedCell, style: int) -> "SheetCell":
        """Make a cell that holds a value."""
        kind = {"s": {"t": "inlineStr"}, "b": {"t": "b"}}.get(value.kind, {})
        return cls(({"s": str(style)} if style else {}) | kind, value_xml(value))

    @property
    def style(self) -> int:
        """Return the index of the cell's style."""
        return int(self.attributes.get("s") or 0)

    @property
    def formula(self) -> re.Match[str] | None:
        """Return the cell's `f` element, if it has one."""
        return markup.element("f").search(self.content)

    @property
    def stored(self) -> str | None:
        """Return the XML text of the cell's `v` element, if it has one."""
        found = _VALUE.search(self.content)
        return found[1] if found else None

    def xml(self, row: int, column: int) -> str:
        """Return the cell's element."""
        return f'<c r="{address(row, column)}"{markup.attribute_text(self.attributes)}>{self.content}</c>'


def value_xml(value: TypedCell) -> str:
    """Return the XML inside a cell with this value."""
    if value.kind != "s":
        return f"<v>{value.stored}</v>" if value.kind else ""
    text = value.stored
    # Excel counts an emoji as two characters.
    if len(text) * 2 > MAX_CHARACTERS and len(text.encode("utf-16-le")) > MAX_CHARACTERS * 2:
        raise DeskhandError(
            Code.LIMIT,
            msg(
                "the cell that begins {text!r} is over Excel's limit of {limit:,} characters",
                text=text[:30],
                limit=MAX_CHARACTERS,
            ),
            msg("shorten it, or write a .csv file"),
        )
    space = ' xml:space="preserve"' if "\n" in text or text != text.strip() else ""
    return f"<is><t{space}>{markup.escape_string(text)}</t></is>"


class SheetXml:
    """Holds a worksheet as the XML before its rows, the rows, and the XML after them."""

    def __init__(self, name: str, part: str, xml: str) -> None:
        self.name, self.part = name, part
        self._prefix = prefix = markup.prefix_of(xml)
        if not (start := re.search(rf"<{prefix}sheetData\b[^>]*?(/?)>", xml)):
            raise ValueError(msg("the sheet {name} has no cells", name=name))
        end = start.end() if start[1] else xml.rindex(f"</{prefix}sheetData")
        self.head = xml[: start.start()]
        self.tail = xml[end if start[1] else xml.index(">", end) + 1 :]
        self._first_state = (self.head, self.tail)
        self._cell = re.compile(rf"<{prefix}c(\s[^>]*?)?(?:/>|>(.*?)</{prefix}c\s*>)", re.S)
        self._rows: dict[int, str] = {}
        self._edited: dict[int, dict[int, SheetCell]] = {}
        self._last_row = (0, 0)  # with the count of rows for which it holds
        number = 0
        for row in re.compile(rf"<{prefix}row\b[^>]*?(?:/>|>.*?</{prefix}row\s*>)", re.S).finditer(
            xml, start.end(), end
        ):
            stated = _ROW_NUMBER.match(row[0])
            number = int(stated[1]) if stated else number + 1
            if number in self._rows:
                raise ValueError(msg("the sheet {name} has row {number} twice", name=name, number=number))
            self._rows[number] = row[0] if stated else markup.with_attributes(row[0], r=number)

    @property
    def is_changed(self) -> bool:
        """Tell whether the sheet must be written again."""
        return bool(self._edited) or (self.head, self.tail) != self._first_state

    @property
    def row_numbers(self) -> list[int]:
        """Return the numbers of the rows that the XML has, in order. Some may be empty."""
        return sorted(self._rows)

    @property
    def last_row(self) -> int:
        """Return the number of the last row that the XML has."""
        if self._last_row[0] != len(self._rows):  # rows are only ever added
            self._last_row = len(self._rows), max(self._rows)
        return self._last_row[1]

    def cells(self, row: int) -> dict[int, SheetCell]:
        """Return a row's cells by their columns. Use `put` to change one."""
        if row in self._edited:
            return self._edited[row]
        cells, column = {}, 0
        for text, content in self._cell.findall(self._rows.get(row, "")):
            attributes = markup.parse_attributes(text)
            column = column_number(attributes.pop("r", "").rstrip("0123456789")) or column + 1
            cells[column] = SheetCell(attributes, content)
        return cells

    def cell(self, row: int, column: int) -> SheetCell:
        """Return a cell. One that the XML lacks is empty, with the style of its row or column."""
        return self.cells(row).get(column) or SheetCell.of(TypedCell("", ""), self._empty_style(row, column))

    def formula_cells(self) -> Iterator[tuple[int, int, SheetCell, re.Match[str]]]:
        """Yield the row, the column, the cell and the `f` element of each formula."""
        for row in self.row_numbers:
            if row in self._edited or FORMULA_TAG.search(self._rows[row]):
                for column, cell in list(self.cells(row).items()):
                    if formula := cell.formula:
                        yield row, column, cell, formula

    def put(self, row: int, column: int, cell: SheetCell) -> None:
        """Add or replace a cell."""
        self._edit(row)[column] = cell

    def row_attributes(self, row: int) -> dict[str, str]:
        """Return a row's attributes, such as its height and whether it is hidden."""
        return markup.attributes(self._rows.get(row, "<row/>"))

    def set_row_attributes(self, row: int, values: Mapping[str, str | None]) -> None:
        """Set some of a row's attributes. None removes one."""
        self._edit(row)
        self._rows[row] = markup.with_attributes(self._rows[row], **values)

    def is_hidden(self, row: int) -> bool:
        """Tell whether a row is hidden, by hand or by a filter."""
        return "hidden" in self._rows.get(row, "") and markup.is_true(self.row_attributes(row).get("hidden"))

    def _empty_style(self, row: int, column: int) -> int:
        """Return the style that a cell has before anything is typed in it: its row's or its column's."""
        attributes = self.row_attributes(row)
        if markup.is_true(attributes.get("customFormat")):
            return int(attributes.get("s", 0))
        return int(self._column(column).get("style", 0))

    def _column(self, column: int) -> dict[str, str]:
        """Return the attributes of the range of columns that holds this one, if there is any."""
        ranges = markup.find_all(self.head, "col")
        return next((each for each in ranges if int(each["min"]) <= column <= int(each["max"])), {})

    def column_width(self, column: int) -> float:
        """Return a column's width, in digits."""
        default = markup.find(self.head, "sheetFormatPr").get("defaultColWidth", _DEFAULT_WIDTH)
        return float(self._column(column).get("width", default))

    def set_column_width(self, column: int, width: float) -> None:
        """Set one column's width. Those that shared a range with it stay as they are."""
        own = self._column(column)
        ranges: list[dict[str, Any]] = [each for each in markup.find_all(self.head, "col") if each != own]
        ranges += [own | {"max": column - 1}, own | {"min": column + 1}] if own else []
        ranges.append(own | {"min": column, "max": column, "width": width, "customWidth": 1})
        ranges.sort(key=lambda each: int(each["min"]))
        xml = "".join(
            f"<col{markup.attribute_text(it)}/>" for it in ranges if int(it["min"]) <= int(it["max"])
        )
        others = markup.element("cols").sub("", self.head)  # the widths come last before the rows
        self.head = others + markup.prefixed(f"<cols>{xml}</cols>", self._prefix)

    def merged_areas(self) -> list[CellArea]:
        """Return the merged ranges."""
        return [CellArea.parse(each["ref"]) for each in markup.find_all(self.tail, "mergeCell")]

    def take_drawings(self, old: "SheetXml") -> None:
        """Take over the charts, pictures, comments and tab of the sheet that this one replaces."""
        declared = {name: it for name, it in markup.attributes(old.head).items() if name.startswith("xmlns:")}
        tab = "".join(found[0] for found in markup.element("sheetPr").finditer(old.head))
        self.head = markup.with_attributes(self.head, **declared).replace("<dimension", f"{tab}<dimension")
        drawings = markup.element("drawing|legacyDrawing").finditer(old.tail)
        self.tail = "".join(found[0] for found in drawings) + self.tail

    def xml(self) -> str:
        """Return the whole sheet."""
        rows = (self._row_xml(row) if row in self._edited else self._rows[row] for row in self.row_numbers)
        head = markup.change_each(self.head, "dimension", self._grown_dimension)
        return "".join([head, f"<{self._prefix}sheetData>", *rows, f"</{self._prefix}sheetData>", self.tail])

    def _edit(self, row: int) -> dict[int, SheetCell]:
        if row not in self._edited:
            self._edited[row] = self.cells(row)
            self._rows.setdefault(row, "<row/>")
        return self._edited[row]

    def _row_xml(self, row: int) -> str:
        cells = "".join(cell.xml(row, column) for column, cell in sorted(self._edited[row].items()))
        attributes = markup.attribute_text(self.row_attributes(row) | {"r": row, "spans": None})
        return markup.prefixed(f"<row{attributes}>{cells}</row>", self._prefix)

    def _grown_dimension(self, xml: str) -> str:
        """Widen the stated size of the sheet, beyond which some readers do not look."""
        old = CellArea.parse(markup.attributes(xml).get("ref") or "A1")
        rows = [old.top, old.bottom, *self._edited]
        columns = [old.left, old.right, *(column for cells in self._edited.values() for column in cells)]
        return markup.with_attributes(xml, ref=CellArea(min(rows), min(columns), max(rows), max(columns)))
