"""Defines the arguments that name a job's table and its results, and reads that table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from deskhand.errors import Code, DeskhandError, ToolArgument
from deskhand.gate.intent import Access, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import WritablePath
from deskhand.i18n import msg
from deskhand.text import name_some
from deskhand.tools.jobs.summary import MAX_ROWS_SHOWN

if TYPE_CHECKING:
    from deskhand.automation.input_table import InputTable
    from deskhand.automation.records import RecordLayout

NonRecords = Annotated[
    Literal["stop", "skip", "enter"], Field(description="for totals, units and error cells")
]
ResultsPath = Annotated[
    WritablePath | None,
    Field(description="an .xlsx or .csv file to write: each row with its status and reason"),
]


def table_paths(data: Path | None, results: Path | None, dry_run: bool) -> tuple[PathUse, ...]:
    """Name the tables that a job reads and writes, for its intent."""
    uses = [PathUse(data, Access.READ)] if data else []
    if results and dry_run:
        uses.append(PathUse(results, Access.INSPECT))
    elif results:
        uses.append(PathUse(results, Access.WRITE if results.exists() else Access.CREATE))
    return tuple(uses)


def read_rows(
    call: Call,
    path: Path,
    limit: int | None,
    non_records: NonRecords,
    options: dict[str, Any],
    *,
    key: str | Sequence[str] = (),
    lines: Sequence[str] = (),
    ignore: Sequence[str] = (),
    layout_of: "Callable[[InputTable], RecordLayout] | None" = None,
) -> "InputTable":
    """Read a table for a job. It is read whole, since the ledger and the dates need the rows past `limit`.

    With `lines`, the rows of each `key` become one row, and `limit` counts those records. `layout_of`
    stands in for those arguments where they depend on the table's columns.
    """
    from deskhand.automation.input_table import InputTable
    from deskhand.automation.records import RecordLayout, group_records
    from deskhand.automation.results_sheet import find_status_column, without_verdict
    from deskhand.tables.non_records import find_damage, find_non_records
    from deskhand.tables.table import MAX_CELLS

    given = {name: value for name, value in options.items() if value is not None and value is not False}
    read = call.invoke("read_table", {"path": str(path), "limit": MAX_CELLS, **given})
    header, cells = read["columns"], read["rows"]
    call.notes += read.get("notes", [])
    if (at := find_status_column(header, cells)) is not None:
        header, *cells = (without_verdict(row, at) for row in (header, *cells))
        call.notes.append(
            msg("the table is a sheet of results, so its `status` and `reason` are not entered")
        )
    table = replace(InputTable.of(header, cells, None, given.get("date_format")), status_column=at)
    rows = table.rows
    layout = layout_of(table) if layout_of else RecordLayout.of(table, key, lines, table.present(ignore))
    found = {} if non_records == "enter" else dict(find_non_records(cells))
    if layout.lines:
        # A damaged line stays in its record, so that the record is not entered without it.
        damaged = {number for number in found if find_damage(cells[number - 1])}
        found = {n: fault for n, fault in found.items() if n in damaged or not layout.is_line(rows[n - 1])}
        kept = [row for row in rows if row.number in damaged or row.number not in found]
        table = group_records(replace(table, rows=kept), layout)
    if limit is not None and len(table.rows) < limit:
        count = len(table.rows)
        call.notes.append(
            msg("the table has only {count} records", count=count)
            if layout.lines
            else msg("the table has only {count} rows", count=count)
        )
    if limit is not None and len(table.rows) > limit:
        table = replace(table, rows=table.rows[:limit], past_limit=table.rows[limit:])
        last = max((each.number for row in table.rows for each in (row, *row.lines)), default=0)
        if non_records == "skip":  # The sheet of results must not count these among the rows that are due.
            table = replace(table, left_out={n: fault for n, fault in found.items() if n > last})
        found = {number: fault for number, fault in found.items() if number <= last}
    if not found:
        return table
    broken = [row for row in table.rows if any(each.number in found for each in (row, *row.lines))]
    left_out = {*found, *(each.number for row in broken for each in row.lines)}
    named = name_some([str(rows[number - 1]) for number in sorted(left_out)], MAX_ROWS_SHOWN)
    if non_records == "skip":
        call.notes.append(msg("not entered, as they are no records: {rows}", rows=named))
        faults = dict.fromkeys(left_out, msg("belongs to a record with a damaged line")) | found
        kept = [row for row in table.rows if row.number not in faults]
        return replace(table, rows=kept, left_out={**table.left_out, **faults})
    skip, enter = ToolArgument("non_records", "skip"), ToolArgument("non_records", "enter")
    raise DeskhandError(
        Code.INVALID_ARGS,
        msg("row {row} of the table {fault}", row=min(found), fault=found[min(found)]),
        msg(
            "pass {skip} to leave out {rows}, or {enter} to enter every row as it is",
            skip=skip,
            rows=named,
            enter=enter,
        ),
        {"rows_in_doubt": list(found)},
        arguments=(skip, enter),
    )
