"""Saves a table for any tool that has an `output` argument, as CSV, TSV or XLSX by the file's suffix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from pydantic import Field

from deskhand.errors import Code, DeskhandError
from deskhand.files.write import staged
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import NewPath

if TYPE_CHECKING:
    from deskhand.tables.cell_types import CellValue

OutputPath = Annotated[NewPath | None, Field(description="a new .xlsx or .csv file for all rows")]

SEPARATORS = {".csv": ",", ".tsv": "\t"}
DEFAULT_SHEET = "Sheet1"

_CHECKPOINT_ROWS = 2000


def output_intent(call: Call, output: Path | None, reads: Iterable[PathUse] = (), source: str = "") -> Intent:
    """State that a call reads some paths, and makes `output` if one is given. `source` is for the preview."""
    if output is None:
        return Intent(Effect.READ, tuple(reads))
    require_table_suffix(output)
    preview = f"writes a new table, {call.workspace.show(output)}" + (f", from:\n{source}" if source else "")
    return Intent(Effect.WRITE, (*reads, PathUse(output, Access.CREATE)), preview=lambda: preview)


def check_output(call: Call, output: Path | None) -> None:
    """Raise if `save_table` would refuse this path. Call it before work that takes long."""
    if output is None:
        return
    require_table_suffix(output)
    if output.exists():
        raise DeskhandError(
            Code.CONFLICT,
            f"{call.workspace.show(output)} already exists",
            "choose another name, or delete it",
        )


def save_table(
    call: Call, output: Path, columns: Sequence[str], rows: Iterable[Sequence["CellValue"]]
) -> int:
    """Write a new file, whole or not at all, and return the number of rows. They are taken one at a time."""
    check_output(call, output)
    with staged(output, replace=False) as temporary, temporary.open("wb") as file:
        return write_new_table(file, output, columns, checked_rows(call, columns, rows))


def write_new_table(
    file: BinaryIO,
    path: Path,
    columns: Sequence[str],
    rows: Iterable[Sequence["CellValue"]],
    sheet: str | None = None,
) -> int:
    """Write a table in the format that `path` names, and return the number of rows."""
    from deskhand.tables.csv_writer import write_csv
    from deskhand.tables.xlsx_editor.new_sheet import write_sheet
    from deskhand.tables.xlsx_editor.workbook import blank_workbook

    require_table_suffix(path)
    with _whole_characters():
        if separator := SEPARATORS.get(path.suffix.lower()):
            return write_csv(file, columns, rows, separator)
        book = blank_workbook(path.name)
        count = write_sheet(book, book.add_sheet(sheet or DEFAULT_SHEET), list(columns) or [""], rows)
        book.save(file)
        return count


def checked_rows(
    call: Call, columns: Sequence[str], rows: Iterable[Sequence["CellValue"]]
) -> Iterator[Sequence["CellValue"]]:
    """Yield each row with as many cells as there are columns. Refuses one that has more."""
    width = len(columns)
    for number, row in enumerate(rows, 1):
        if number % _CHECKPOINT_ROWS == 0:
            call.checkpoint()
        if len(row) > width:
            raise DeskhandError(
                Code.INVALID_ARGS,
                f"row {number} has {len(row)} cells, but there are {width} columns",
                "name every column in `columns`, and give each row as a list of its cells",
            )
        yield row if len(row) == width else [*row, *[None] * (width - len(row))]


def require_table_suffix(path: Path) -> None:
    """Refuse a name that does not say in which format to write a new table."""
    if path.suffix.lower() not in (*SEPARATORS, ".xlsx"):
        raise DeskhandError(
            Code.UNSUPPORTED,
            f"{path.name} cannot be written: a new table is an .xlsx, .csv or .tsv file",
            f"name it {path.stem}.xlsx or {path.stem}.csv",
        )


@contextmanager
def _whole_characters() -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise DeskhandError(
            Code.INVALID_ARGS, "a cell holds half of a surrogate pair, which is no character", "leave it out"
        ) from None
