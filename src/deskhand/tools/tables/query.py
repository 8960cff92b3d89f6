"""Holds the tool `query_table`."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired

from pydantic import Field, NonNegativeInt
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg
from deskhand.redaction import passwords
from deskhand.tools.tables.output import OutputPath, check_output, output_intent, save_table
from deskhand.tools.tables.sources import (
    MOST_CHARACTERS,
    MOST_ROWS,
    DayFirst,
    DecimalMark,
    FoundFiles,
    add_notes,
    find_files,
    require_files,
)

if TYPE_CHECKING:
    from deskhand.tables.query.engine import QueryResult
    from deskhand.tables.query.functions import SqlValue

MAX_TABLES = 100
_ROWS_BESIDE_OUTPUT = 20

TableSources = Annotated[
    dict[str, str], Field(description='{"name": "a.csv", "all": "2024/*.xlsx", "one": "b.xlsx#Sheet"}')
]


class QueryRows(TypedDict):
    """Holds the first rows of a query's result, and the number of all."""

    columns: list[str]
    rows: list[list[str]]
    total_rows: int
    truncated: bool
    output: NotRequired[str]


def _as_csv(data: QueryRows) -> str:
    count = data["total_rows"]
    heading = (
        msg("{count} rows, written to {output}", count=count, output=data["output"])
        if "output" in data
        else msg("{count} rows", count=count)
    )
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([data["columns"], *data["rows"]])
    return heading + "\n" + out.getvalue().removesuffix("\n")


def _intent(call: Call, sql: str, tables: dict[str, str], sheet: str | None, output: Path | None) -> Intent:
    if len(tables) > MAX_TABLES:
        raise DeskhandError(
            Code.LIMIT,
            msg("a query takes at most {limit} tables", limit=MAX_TABLES),
            msg("a glob counts as one"),
        )
    # The files are listed once, so the query reads just those that the policy has seen.
    found = {name: find_files(call, given, sheet, output) for name, given in tables.items()}
    intent = output_intent(call, output, (use for it in found.values() for use in it.reads), sql)
    call.prepared = found
    return replace(intent, excerpts=True)


@tool(effect=Effect.READ, core=True, intent=_intent, render=_as_csv)
def query_table(
    call: Call,
    sql: Annotated[str, Field(description="one SQLite SELECT; dates are ISO; _file is a row's file")],
    tables: TableSources,
    output: OutputPath = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    sheet: str | None = None,
    header: NonNegativeInt | None = None,
    encoding: str | None = None,
    include_hidden: bool = False,
    include_totals: bool = False,
) -> QueryRows:
    """Sum, count, filter, sort, join or merge CSV and Excel tables with SQL. Its arithmetic is exact."""
    from deskhand.tables.columns import ReadOptions, column_key
    from deskhand.tables.query.engine import run_query
    from deskhand.tables.values import Conventions

    if not tables or len(set(map(column_key, tables)) - {""}) < len(tables):
        hint = msg('pass {{"sales": "sales.csv"}}, and write FROM sales')
        raise DeskhandError(Code.INVALID_ARGS, msg("`tables` needs a different name for each table"), hint)
    found: dict[str, FoundFiles] = call.prepared
    files = {name: require_files(tables[name], it) for name, it in found.items()}
    check_output(call, output)
    options = ReadOptions(Conventions(decimal, day_first), header, encoding, include_hidden, include_totals)
    with run_query(sql, files, options, call.checkpoint, call.gate.masker.text) as result:
        data = QueryRows(columns=result.columns, rows=[], total_rows=0, truncated=False)
        rows = _keep_first(result, data, _ROWS_BESIDE_OUTPUT if output else MOST_ROWS)
        if output:
            save_table(call, output, result.columns, map(result.for_file, rows))
            data["output"] = call.workspace.show(output)
        else:
            for _ in rows:
                pass
        add_notes(call, result.notes())
    if data["truncated"] and not output:
        shown = len(data["rows"])
        call.notes.append(
            msg(
                "these are the first {count:,} rows: pass `output` for all, or use LIMIT and OFFSET",
                count=shown,
            )
        )
    secret = (file for it in result.sources if passwords.is_label(it.name) for file in it.files)
    listed = {cell for row in data["rows"] for cell in row}
    call.redact(cell for file in secret for cell in listed.intersection(file.each_cell()))
    return data


def _keep_first(result: "QueryResult", data: QueryRows, most: int) -> Iterator[Sequence["SqlValue"]]:
    """Yield every row, while counting them in `data` and keeping the first ones there as text."""
    characters = 0
    for row in result.rows:
        data["total_rows"] += 1
        if len(data["rows"]) < most and characters < MOST_CHARACTERS:
            data["rows"].append(cells := result.as_text(row))
            characters += sum(map(len, cells)) + len(cells)
        else:
            data["truncated"] = True
        yield row
