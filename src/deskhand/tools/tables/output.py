"""Saves a table for any tool that has an `output` argument, as CSV, TSV or XLSX by the file's suffix."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from deskhand.errors import Code, DeskhandError
from deskhand.files.write import staged
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import NewPath
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.tables.cell_types import CellValue

OutputPath = Annotated[NewPath | None, Field(description="a new .xlsx or .csv file for all rows")]

_CHECKPOINT_ROWS = 2000


def output_intent(call: Call, output: Path | None, reads: Iterable[PathUse] = (), source: str = "") -> Intent:
    """State that a call reads some paths, and makes `output` if one is given. `source` is for the preview."""
    if output is None:
        return Intent(Effect.READ, tuple(reads))
    name = call.workspace.show(output)
    preview = (
        msg("writes a new table, {name}, from:\n{source}", name=name, source=source)
        if source
        else msg("writes a new table, {name}", name=name)
    )
    return Intent(Effect.WRITE, (*reads, PathUse(output, Access.CREATE)), preview=lambda: preview)


def check_output(call: Call, output: Path | None) -> None:
    """Raise if `save_table` would refuse this path. Call it before work that takes long."""
    if output is None:
        return
    from deskhand.tables.revisions import require_table_suffix

    require_table_suffix(output.name)
    if output.exists():
        raise DeskhandError(
            Code.CONFLICT,
            msg("{name} already exists", name=call.workspace.show(output)),
            msg("choose another name, or delete it"),
        )


def save_table(
    call: Call, output: Path, columns: Sequence[str], rows: Iterable[Sequence["CellValue"]]
) -> int:
    """Write a new file, whole or not at all, and return the number of rows. They are taken one at a time."""
    from deskhand.tables.revisions import write_new_table

    check_output(call, output)
    with staged(output, replace=False) as temporary, temporary.open("wb") as file:
        return write_new_table(file, output.name, columns, _with_checkpoints(call, rows))


def _with_checkpoints(call: Call, rows: Iterable[Sequence["CellValue"]]) -> Iterator[Sequence["CellValue"]]:
    for number, row in enumerate(rows):
        if number % _CHECKPOINT_ROWS == 0:
            call.checkpoint()
        yield row
