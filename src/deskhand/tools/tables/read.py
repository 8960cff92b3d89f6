"""Holds the tool `read_table`."""

import csv
import io
from typing import Annotated, NotRequired

from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from deskhand import text
from deskhand.files.read import read_bytes
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, tool
from deskhand.redaction import passwords
from deskhand.tables.reader import parse_table
from deskhand.tables.table import MAX_BYTES, is_total, starts_with_units

TablePath = Annotated[ReadablePath, Refers.TABLE]
DateFormat = Annotated[str | None, Field(description="such as DD.MM.YYYY")]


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
    also = f"; other sheets: {', '.join(others)}" if others else ""
    out.write(f"{data['total_rows']} rows{also}\n")
    csv.writer(out, lineterminator="\n").writerows([data["columns"], *data["rows"]])
    return out.getvalue().removesuffix("\n")


@tool(effect=Effect.READ, core=True, render=_as_csv)
def read_table(
    call: Call,
    path: TablePath,
    sheet: str | None = None,
    limit: NonNegativeInt = 1000,
    offset: NonNegativeInt = 0,
    date_format: DateFormat = None,
    encoding: str | None = None,
    header: Annotated[NonNegativeInt | None, Field(description="its row; 0 for none")] = None,
    include_hidden: bool = False,
) -> TableRows:
    """Read the rows of a CSV, TSV or Excel file."""
    data = read_bytes(path, MAX_BYTES)
    name = call.workspace.show(path)
    table = parse_table(
        data,
        name,
        sheet=sheet,
        date_format=date_format,
        encoding=encoding,
        header=header,
        include_hidden=include_hidden,
    )
    end = offset + limit
    result = TableRows(
        columns=table.columns,
        rows=table.rows[offset:end],
        total_rows=len(table.rows),
        truncated=end < len(table.rows),
    )
    secret = [at for at, name in enumerate(table.columns) if passwords.is_label(name)]
    call.redact(row[at] for row in result["rows"] for at in secret)
    if table.sheet is not None:
        result["sheet"], result["sheets"] = table.sheet, table.sheets
    if table.encoding:
        result["encoding"] = table.encoding
        if not encoding:
            call.notes += text.guess_warnings(
                "\n".join(map(" ".join, [table.columns, *result["rows"]])), table.encoding
            )
    call.notes += table.notes
    if table.title:
        call.notes.append(f"left out above the header: {' / '.join(table.title)[:300]}")
    if starts_with_units(table.rows):
        call.notes.append("the first row looks like the columns' units, not a record")
    if table.rows and is_total(table.rows[-1]):
        call.notes.append("the last row looks like a total, not a record")
    if result["truncated"]:
        call.notes.append(f"{len(table.rows) - end} more rows: pass offset={end}")
    return result
