"""Holds the tool `read_table`."""

import csv
import io
from typing import TYPE_CHECKING, Annotated, NotRequired

from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from deskhand import text
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, tool
from deskhand.i18n import joined, msg
from deskhand.redaction import passwords

if TYPE_CHECKING:
    from deskhand.tables.table import OpenTable

_CHECKED_ROWS = 1000  # among which totals are pointed out

TablePath = Annotated[ReadablePath, Refers.TABLE]
DateFormat = Annotated[str | None, Field(description="such as DD.MM.YYYY")]
HeaderRow = Annotated[NonNegativeInt | None, Field(description="its row; 0 for none")]
Raw = Annotated[bool, Field(description="numbers as stored, not as shown")]


class TableRows(TypedDict):
    """Holds one page of a table's rows. A workbook adds its sheets, and a text file its encoding."""

    columns: list[str]
    rows: list[list[str]]
    total_rows: int
    truncated: bool
    sheet: NotRequired[str]
    sheets: NotRequired[list[str]]
    encoding: NotRequired[str]


def _as_csv(data: TableRows) -> str:
    out = io.StringIO()
    others = [name for name in data.get("sheets", ()) if name != data.get("sheet")]
    count = data["total_rows"]
    heading = (
        msg("{count} rows; other sheets: {others}", count=count, others=joined(", ", others))
        if others
        else msg("{count} rows", count=count)
    )
    csv.writer(out, lineterminator="\n").writerows([data["columns"], *data["rows"]])
    return heading + "\n" + out.getvalue().removesuffix("\n")


@tool(effect=Effect.READ, core=True, render=_as_csv)
def read_table(
    call: Call,
    path: TablePath,
    sheet: str | None = None,
    limit: NonNegativeInt = 1000,
    offset: NonNegativeInt = 0,
    date_format: DateFormat = None,
    encoding: str | None = None,
    header: HeaderRow = None,
    include_hidden: bool = False,
    raw: Raw = False,
) -> TableRows:
    """Read the rows of a CSV or Excel file, or of a table in a PDF, Word file or scan."""
    from deskhand.tables.reader import open_table

    with open_table(
        path,
        call.workspace.show(path),
        sheet=sheet,
        header=header,
        include_hidden=include_hidden,
        raw=raw,
        date_format=date_format,
        encoding=encoding,
        checkpoint=call.checkpoint,
    ) as table:
        rows, total, remarks = _read_page(call, table, offset, limit)
    end = offset + limit
    result = TableRows(columns=table.columns, rows=rows, total_rows=total, truncated=end < total)
    secret = [at for at, name in enumerate(table.columns) if passwords.is_label(name)]
    call.redact(row[at] for at in secret for row in rows)
    if table.sheet is not None:
        result["sheet"], result["sheets"] = table.sheet, table.sheets
    if table.encoding:
        result["encoding"] = table.encoding
        if not encoding:
            call.notes += text.guess_warnings(
                "\n".join(map(" ".join, [table.columns, *rows])), table.encoding
            )
    call.notes += table.notes + remarks
    if result["truncated"]:
        call.notes.append(msg("{count} more rows: pass offset={end}", count=total - end, end=end))
    return result


def _read_page(
    call: Call, table: "OpenTable", offset: int, limit: int
) -> tuple[list[list[str]], int, list[str]]:
    """Return the rows that are asked for, the count of all rows, and notes on those that are no records."""
    from deskhand.tables.non_records import starts_with_units
    from deskhand.tables.table import limit_cells
    from deskhand.tables.totals import find_totals, is_total

    rows: list[list[str]] = []
    first: list[list[str]] = []
    last: list[str] = []
    total = 0
    for batch in table.batches:
        call.checkpoint()
        rows += batch[max(offset - total, 0) : offset + limit - total]
        limit_cells(len(rows) * len(table.columns), table.name)
        first, last, total = first or batch[:_CHECKED_ROWS], batch[-1], total + len(batch)
        if total >= offset + limit:
            break
    more, very_last = table.count_rest()
    total += more
    notes = (
        [msg("the first row looks like the columns' units, not a record")] if starts_with_units(first) else []
    )
    totals = {at + 1 for found in find_totals(first) for at in found}
    if total > len(first) and is_total(very_last or last):
        totals.add(total)
    if totals == {total}:
        notes.append(msg("the last row looks like a total, not a record"))
    elif totals:
        notes.append(
            msg(
                "these rows look like totals, not records: {rows}",
                rows=text.name_some([*map(str, sorted(totals))], 10),
            )
        )
    return rows, total, notes
