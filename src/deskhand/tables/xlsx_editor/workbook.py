"""Opens a workbook for a change, finds and adds its sheets, and reads the values of their cells."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import count
from typing import IO, NamedTuple

from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.i18n import joined, msg
from deskhand.tables.addresses import CellArea
from deskhand.tables.cell_types import EPOCH, as_text
from deskhand.tables.xlsx_editor import markup
from deskhand.tables.xlsx_editor.package import SPREADSHEET_TYPE, XlsxPackage
from deskhand.tables.xlsx_editor.sheet import FORMULA_TAG, SheetCell, SheetXml
from deskhand.tables.xlsx_editor.styles import PLAIN_STYLES, CellStyles, shows_date

MAIN_NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINK_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

_DAYS_TO_1904 = 1462
_SHEET_NAME = re.compile(r"(?!'|history\Z)[^\\/?*\[\]:\x00-\x1f]{1,31}(?<!')", re.I)
_SAVE_AS_XLSX = msg("save it as XLSX in a spreadsheet program, or write a new .xlsx file")


class FormulaError(NamedTuple):
    """Holds an error value, such as #DIV/0!, which is not the same as that text."""

    code: str


StoredValue = str | float | bool | FormulaError | None


class SheetEntry(NamedTuple):
    """Holds what the workbook's list says of a sheet."""

    name: str
    part: str
    is_visible: bool
    has_cells: bool  # a chart on a sheet of its own has none


class ExcelTable(NamedTuple):
    """Holds a range that was formatted as a table."""

    name: str
    part: str
    sheet: str
    area: CellArea  # with its header and its row of totals
    header_rows: int
    total_rows: int
    columns: list[str]


@contextmanager
def open_workbook(data: bytes, name: str) -> Iterator["EditableWorkbook"]:
    """Yield a workbook, and turn a failure that its damage causes into UNREADABLE."""
    if not data.startswith(b"PK"):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "{name} has a password, or is not an XLSX workbook but an older kind, "
                "so it cannot be changed",
                name=name,
            ),
            _SAVE_AS_XLSX,
        )
    try:
        yield EditableWorkbook(XlsxPackage(data, name))
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, RuntimeError) as error:
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{name} is damaged or unusual: {cause}", name=name, cause=cause_of(error)),
            _SAVE_AS_XLSX,
        ) from error


def blank_workbook(name: str) -> "EditableWorkbook":
    """Make a workbook that has no sheet yet."""
    package, part = XlsxPackage(None, name), "xl/workbook.xml"
    package.add("", part, f"{LINK_NAMESPACE}/officeDocument", SPREADSHEET_TYPE.format("sheet.main"))
    package.put(
        part,
        f'{markup.DECLARATION}<workbook xmlns="{MAIN_NAMESPACE}" xmlns:r="{LINK_NAMESPACE}">'
        "<bookViews><workbookView/></bookViews><sheets/></workbook>",
    )
    return EditableWorkbook(package)


class EditableWorkbook:
    """Holds a workbook, and the changes made to it until `save`."""

    def __init__(self, package: XlsxPackage) -> None:
        self.package, self.name = package, package.name
        main = next((link for link in package.links("") if link.kind == "officeDocument"), None)
        if not main or main.target.endswith(".bin") or "sheets" not in package.text(main.target):
            raise DeskhandError(
                Code.UNSUPPORTED,
                msg("{name} is not an XLSX workbook, and a change would lose a part of it", name=self.name),
                _SAVE_AS_XLSX,
            )
        self.part, self.xml = main.target, package.text(main.target)
        # Strict workbooks have other namespaces, so new parts take theirs from the old ones.
        self._link_namespace = main.type.rpartition("/")[0]
        prefix = markup.prefix_of(self.xml).rstrip(":")
        self.namespace = markup.attributes(self.xml)[f"xmlns:{prefix}" if prefix else "xmlns"]
        is_1904 = markup.is_true(markup.find(self.xml, "workbookPr").get("date1904"))
        self.day_offset = _DAYS_TO_1904 if is_1904 else 0
        self.rounds_as_shown = not markup.is_true(markup.find(self.xml, "calcPr").get("fullPrecision", "1"))
        self.entries = list(self._entries())
        self.notes: list[str] = []
        self._sheets: dict[str, SheetXml] = {}

    def entry(self, name: str) -> SheetEntry | None:
        """Find a sheet by its name, in any letter case."""
        exact = [each for each in self.entries if each.name == name]
        alike = [each for each in self.entries if each.name.strip().casefold() == name.strip().casefold()]
        return next(iter(exact + alike), None)

    def sheet(self, name: str) -> SheetXml:
        """Return the sheet with this name or number."""
        if name in self._sheets:
            return self._sheets[name]
        numbered = {str(number): each for number, each in enumerate(self.entries, 1)}
        entry = self.entry(name) or numbered.get(name)
        if not entry or not entry.has_cells:
            names = self.sheet_names
            message = msg("{name} has no sheet {sheet!r} with cells", name=self.name, sheet=name)
            raise DeskhandError(
                Code.NOT_FOUND,
                message,
                msg("its sheets are: {names}", names=joined(", ", names)),
                {"sheets": names},
            )
        if entry.name not in self._sheets:
            self._sheets[entry.name] = SheetXml(entry.name, entry.part, self.package.text(entry.part))
        return self._sheets[entry.name]

    @property
    def sheet_names(self) -> list[str]:
        """Return the names of the sheets that have cells."""
        return [each.name for each in self.entries if each.has_cells]

    def add_sheet(self, name: str, *, is_checked: bool = True) -> SheetEntry:
        """List a new sheet after the others. The caller puts its part."""
        if is_checked and not (_SHEET_NAME.fullmatch(name) and name.strip()):
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("Excel does not allow the sheet name {name!r}", name=name[:60]),
                msg(
                    "use 1 to 31 characters, with none of \\ / ? * [ ] : and no ' at an end, and not History"
                ),
            )
        part = self._free_part("worksheets/sheet{}.xml")
        link = self._add_part(part, "worksheet")
        number = max([0, *(int(each["sheetId"]) for each in markup.find_all(self.xml, "sheet"))]) + 1
        attributes: dict[str, object] = {"name": name, "sheetId": number, "r:id": link}
        if markup.attributes(self.xml).get("xmlns:r") != self._link_namespace:
            attributes["xmlns:r"] = self._link_namespace
        child = f"<sheet{markup.attribute_text(attributes)}/>"
        self.xml = markup.change_each(self.xml, "sheets", lambda xml: markup.with_child(xml, child), 1)
        self.entries.append(SheetEntry(name, part, is_visible=True, has_cells=True))
        return self.entries[-1]

    def replace_sheet(self, entry: SheetEntry, content: IO[bytes]) -> None:
        """Put the XML of a whole sheet."""
        self._sheets.pop(entry.name, None)
        self.package.put(entry.part, content)

    def may_have_formulas(self, sheet: str) -> bool:
        """Tell whether a sheet may have formulas, without the cost of splitting it into rows."""
        entry = self.entry(sheet)
        return sheet in self._sheets or bool(entry and FORMULA_TAG.search(self.package.text(entry.part)))

    def is_filtered(self, sheet: str) -> bool:
        """Tell whether a filter is set on a sheet or on one of its tables."""
        parts = [self.sheet(sheet).tail, *(self.package.text(table.part) for table in self.tables(sheet))]
        return any("filterColumn" in xml for xml in parts)

    def change_chart_ranges(self, change: Callable[[str], str]) -> None:
        """Replace each reference in the workbook's charts with what `change` makes of it."""
        for part in self.package.parts:
            if re.search(r"charts/chart[^/]*\.xml$", part):
                self.package.update(part, markup.change_texts(self.package.text(part), "f", change))

    def tables(self, sheet: str) -> list[ExcelTable]:
        """Return the ranges of a sheet that are formatted as tables."""
        entry, found = self.entry(sheet), []
        for part in self.package.linked(entry.part, "table") if entry else ():
            xml = self.package.text(part)
            table = markup.attributes(xml)
            columns = [markup.unescape_string(each["name"]) for each in markup.find_all(xml, "tableColumn")]
            rows = int(table.get("headerRowCount", 1)), int(table.get("totalsRowCount", 0))
            name = table.get("displayName") or table["name"]
            found.append(ExcelTable(name, part, sheet, CellArea.parse(table["ref"]), *rows, columns))
        return found

    @cached_property
    def styles(self) -> CellStyles:
        """Return the cell styles."""
        if parts := self.package.linked(self.part, "styles"):
            return CellStyles(self.package.text(parts[0]))
        return CellStyles(
            f'{markup.DECLARATION}<styleSheet xmlns="{self.namespace}">{PLAIN_STYLES}</styleSheet>'
        )

    def value(self, cell: SheetCell) -> StoredValue:
        """Return what a cell holds, or for a formula what it gave when it was last computed."""
        kind, stored = cell.attributes.get("t", "n"), cell.stored
        if kind == "inlineStr" and stored is None:
            return markup.rich_text(cell.content) or None
        if stored is None or kind in ("str", "inlineStr"):
            return stored and markup.unescape_string(stored)
        if not stored.strip():
            return None
        match kind:
            case "s":
                return markup.rich_text(self._strings[int(stored)])
            case "b":
                return markup.is_true(stored)
            case "e":
                return FormulaError(stored)
            case "d":
                return self._days(stored)
        return float(stored)

    def is_empty(self, cell: SheetCell) -> bool:
        """Tell whether a cell has neither a value nor a formula."""
        return not cell.formula and self.value(cell) in (None, "")

    def text(self, cell: SheetCell) -> str:
        """Spell a cell's value: a date in ISO form, and a number in full."""
        value = self.value(cell)
        if isinstance(value, FormulaError):
            return value.code
        if (
            isinstance(value, float)
            and 0 <= value < 2.9e6
            and shows_date(self.styles.number_format(cell.style))
        ):
            moment = EPOCH + timedelta(self.day_offset, round(value * 86_400))
            return as_text(moment if value >= 1 else moment.time())
        return as_text(value)

    def forget_calculation_order(self) -> None:
        """Drop the list of formulas, which Excel makes again. An entry with no formula is damage to it."""
        for link in self.package.links(self.part):
            if link.kind == "calcChain":
                self.package.remove(self.part, link)

    def save(self, file: IO[bytes]) -> None:
        """Write the workbook with its changes."""
        for sheet in self._sheets.values():
            if sheet.is_changed:
                self.package.put(sheet.part, sheet.xml())
        if self.styles.is_changed:
            part = next(iter(self.package.linked(self.part, "styles")), None)
            if not part:
                self._add_part(part := posixpath.join(posixpath.dirname(self.part), "styles.xml"), "styles")
            self.package.put(part, self.styles.xml)
        self.package.update(self.part, self.xml)
        self.package.save(file)

    @cached_property
    def _strings(self) -> list[str]:
        parts = self.package.linked(self.part, "sharedStrings")
        return [each["content"] or "" for each in markup.element("si").finditer(self.package.text(parts[0]))]

    def _days(self, iso: str) -> float:
        if "-" not in iso:
            return (datetime.combine(EPOCH, time.fromisoformat(iso), None) - EPOCH) / timedelta(days=1)
        return (datetime.fromisoformat(iso).replace(tzinfo=None) - EPOCH) / timedelta(
            days=1
        ) - self.day_offset

    def _entries(self) -> Iterator[SheetEntry]:
        links = {link.id: link for link in self.package.links(self.part)}
        for each in markup.find_all(markup.content(self.xml, "sheets"), "sheet"):
            link = links.get(next((value for name, value in each.items() if name.endswith(":id")), ""))
            has_cells = bool(link and link.kind == "worksheet" and link.target in self.package)
            is_visible = each.get("state", "visible") == "visible"
            yield SheetEntry(each["name"], link.target if link else "", is_visible, has_cells)

    def _free_part(self, pattern: str) -> str:
        names = (posixpath.join(posixpath.dirname(self.part), pattern.format(number)) for number in count(1))
        return next(name for name in names if name not in self.package)

    def _add_part(self, part: str, kind: str) -> str:
        return self.package.add(
            self.part, part, f"{self._link_namespace}/{kind}", SPREADSHEET_TYPE.format(kind)
        )


def with_value(cell: SheetCell, value: StoredValue) -> SheetCell:
    """Return a cell with its formula and style, and another value."""
    match value:
        case FormulaError(code):
            kind, stored = "e", code
        case bool():
            kind, stored = "b", str(int(value))
        case str():
            kind, stored = "str", markup.escape_string(value)
        case _:
            kind, stored = "", repr(value).removesuffix(".0")
    attributes = {name: each for name, each in cell.attributes.items() if name not in ("t", "vm")}
    content = (cell.formula or [""])[0] + ("" if value is None else f"<v>{stored}</v>")
    return SheetCell(attributes | ({"t": kind} if kind else {}), content)
