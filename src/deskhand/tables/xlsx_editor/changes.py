"""Lists the cells in which two versions of a workbook differ, as in `Sheet1!B2: 4 -> 5`."""

import re
from collections.abc import Callable, Iterator

from deskhand.i18n import msg
from deskhand.tables.addresses import address
from deskhand.tables.xlsx_editor.dependencies import formulas_of
from deskhand.tables.xlsx_editor.sheet import SheetCell
from deskhand.tables.xlsx_editor.workbook import EditableWorkbook, open_workbook

MAX_CHANGED_CELLS = 500
MAX_UNPACKED_BYTES = 50 * 2**20  # of each version

_MAX_CHARACTERS = 200  # of one cell


def changed_cells(name: str, before: bytes, after: bytes, mask: Callable[[str], str]) -> Iterator[str]:
    """Yield a line for each changed cell, and for each new or removed sheet. No bytes stand for no file."""
    with open_workbook(before or after, name) as old, open_workbook(after or before, name) as new:
        if max(old.package.unpacked_size, new.package.unpacked_size) > MAX_UNPACKED_BYTES:
            size = MAX_UNPACKED_BYTES // 2**20
            yield msg("the cells are not compared, as it unpacks to more than {size} MB", size=size)
            return
        count = 0
        for count, line in enumerate(_lines(old if before else None, new if after else None, mask), 1):
            if count > MAX_CHANGED_CELLS:
                yield msg("… and more; only the first {count} changes are shown", count=MAX_CHANGED_CELLS)
                return
            yield line
        if not count:
            yield msg("no cell's value or formula changes")


def _lines(
    old: EditableWorkbook | None, new: EditableWorkbook | None, mask: Callable[[str], str]
) -> Iterator[str]:
    old_names, new_names = (book.sheet_names if book else [] for book in (old, new))
    yield from (msg("removed sheet {name}", name=name) for name in old_names if name not in new_names)
    yield from (msg("new sheet {name}", name=name) for name in new_names if name not in old_names)
    for name in dict.fromkeys([*new_names, *old_names]):
        before = _SheetVersion(old if name in old_names else None, name)
        after = _SheetVersion(new if name in new_names else None, name)
        for row in sorted({*before.rows, *after.rows}):
            was, now = before.texts(row), after.texts(row)
            for column in sorted({*was, *now}):
                if was.get(column) != now.get(column):
                    change = _change(mask(was.get(column, "")), mask(now.get(column, "")))
                    yield f"{name}!{address(row, column)}: " + change


def _change(old: str, new: str) -> str:
    """Write both texts on one line. Long ones are cut to the place where they start to differ."""
    same = next(
        (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new))
    )
    start = max(same - 20, 0) if same > _MAX_CHARACTERS // 2 else 0

    def shown(text: str) -> str:
        if not text:
            return msg("(empty)")
        end = start + _MAX_CHARACTERS
        part = "…" * bool(start) + text[start:end] + "…" * (len(text) > end)
        return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], part)

    return shown(old) + " -> " + shown(new)


class _SheetVersion:
    """Spells the cells of a sheet in one version of a workbook, which may lack it."""

    def __init__(self, book: EditableWorkbook | None, name: str) -> None:
        self._book, self._name = book, name
        self.rows = book.sheet(name).row_numbers if book else []
        self._formulas = {each.area[:2]: each.text for each in formulas_of(book.sheet(name))} if book else {}

    def texts(self, row: int) -> dict[int, str]:
        """Return the cells of a row that are not empty. A formula comes with its value."""
        if not self._book:
            return {}
        cells = self._book.sheet(self._name).cells(row).items()
        return {at: text for at, cell in cells if (text := self._text(self._book, cell, (row, at)))}

    def _text(self, book: EditableWorkbook, cell: SheetCell, position: tuple[int, int]) -> str:
        text = book.text(cell)
        if formula := self._formulas.get(position):
            return f"={formula} ({text})" if text else f"={formula}"
        return f"'{text}" if text.startswith("=") else text
