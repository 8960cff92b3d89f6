"""Holds the tool `save_rows`."""

from decimal import Decimal
from itertools import islice
from pathlib import Path, PurePath
from typing import Annotated, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg, plural
from deskhand.redaction import passwords
from deskhand.tools.documents.convert import as_literal, table_as_markdown
from deskhand.tools.documents.file_names import (
    PlannedFile,
    all_or_none,
    column_of,
    planned_files,
    require_free,
)
from deskhand.tools.tables.output import save_table
from deskhand.tools.tables.query import TableSources
from deskhand.tools.tables.sources import add_notes, find_files, require_files

MAX_CELLS = 2_000_000
MAX_FILES = 2000
ROWS_SHOWN = 10
MAX_LIST_COLUMNS = 3  # in a document, rows that are no wider are lines and not a table

_TABLES = (".xlsx", ".csv", ".tsv")
_DOCUMENTS = (".docx", ".pdf")
_TEXTS = (".txt", ".md")

Rows = list[list[str | Decimal]]


class SavedRows(TypedDict):
    """Holds the result of `save_rows`: the files, and the first of all the rows that are in them."""

    written: list[str]
    total_rows: int
    columns: list[str]
    rows: list[list[str]]


class _RowsPlan(NamedTuple):
    """Holds what the intent worked out, so that just the approved files are made."""

    columns: list[str]
    files: list[tuple[PlannedFile, Rows]]
    shown: Rows  # in the result


def _query(call: Call, sql: str, tables: dict[str, str]) -> tuple[list[str], Rows, Rows]:
    """Return a query's columns, its rows, and those to show, which are none if it read passwords.

    The paths to write come from the rows, so reading is settled first.
    """
    from deskhand.tables.columns import ReadOptions
    from deskhand.tables.query.engine import run_query

    found = {name: find_files(call, given, None, None) for name, given in tables.items()}
    call.authorize(
        Intent(Effect.READ, tuple(use for it in found.values() for use in it.reads), excerpts=True)
    )
    files = {name: require_files(tables[name], it) for name, it in found.items()}
    with run_query(sql, files, ReadOptions(), call.checkpoint, call.gate.masker.text) as result:
        most = MAX_CELLS // len(result.columns)
        rows = list(map(result.for_file, islice(result.rows, most + 1)))
        add_notes(call, result.notes())
    if len(rows) > most:
        message = msg("the query gives over {limit:,} cells", limit=MAX_CELLS)
        raise DeskhandError(
            Code.LIMIT, message, msg("query_table with `output` writes a table of any length")
        )
    if all(cell == "" for row in rows for cell in row):
        message = msg("the query finds nothing, so nothing was written")
        raise DeskhandError(Code.NOT_FOUND, message, msg("use fewer conditions"))
    has_passwords = any(passwords.is_label(source.name) for source in result.sources)
    return result.columns, rows, [] if has_passwords else rows[:ROWS_SHOWN]


def _intent(call: Call, sql: str, tables: dict[str, str], output: str) -> Intent:
    from deskhand.documents.writer.template import PLACEHOLDER

    if not output.lower().endswith(suffixes := (*_TABLES, *_DOCUMENTS, *_TEXTS)):
        hint = msg("end its name with one of: {suffixes}", suffixes=", ".join(suffixes))
        raise DeskhandError(Code.UNSUPPORTED, msg("{name} cannot be written", name=output), hint)
    columns, rows, shown = _query(call, sql, tables)
    places = {name: column_of(name, columns, "`output`") for name in PLACEHOLDER.findall(output)}
    groups: dict[tuple[str, ...], tuple[int, Rows]] = {}  # each with the number of its first row
    for number, row in enumerate(rows, 1):
        groups.setdefault(tuple(str(row[at]) for at in places.values()), (number, []))[1].append(row)
    if len(groups) > MAX_FILES:
        message = msg("that would be over {limit:,} files", limit=MAX_FILES)
        raise DeskhandError(Code.LIMIT, message, msg("name them after a column with fewer different values"))
    values = {number: dict(zip(places, key, strict=True)) for key, (number, _) in groups.items()}
    files = list(planned_files(call, output, values))
    call.prepared = _RowsPlan(
        columns, list(zip(files, (it for _, it in groups.values()), strict=True)), shown
    )

    def preview() -> str:
        require_free(call, files)
        heading = plural(
            "makes {count} file from: {sql}", "makes {count:,} files from: {sql}", len(files), sql=sql
        )
        return previews.listing([heading, *(call.workspace.show(file.path) for file in files)])

    return Intent(paths=tuple(PathUse(file.path, Access.CREATE) for file in files), preview=preview)


def _as_lines(columns: list[str], rows: list[list[str]]) -> list[str]:
    """Spell rows for reading: one row as named values, one column as a list, and others under a header."""
    if len(rows) == 1:
        return [f"{name}: {cell}" for name, cell in zip(columns, rows[0], strict=True)]
    return [", ".join(row) for row in (rows if len(columns) == 1 else [columns, *rows])]


def _write(call: Call, path: Path, columns: list[str], rows: Rows) -> None:
    suffix = PurePath(path).suffix.lower()
    if suffix in _TABLES:
        save_table(call, path, columns, rows)
        return
    cells = [list(map(str, row)) for row in rows]
    if suffix == ".txt":
        content = "".join(f"{line}\n" for line in _as_lines(columns, cells))
    elif len(columns) > MAX_LIST_COLUMNS and len(rows) > 1:
        content = table_as_markdown({"columns": columns, "rows": cells})
    else:
        content = "\n\n".join(map(as_literal, _as_lines(columns, cells))) + "\n"
    call.invoke(
        "write_file" if suffix in _TEXTS else "write_document", {"path": str(path), "content": content}
    )


def _render(data: SavedRows) -> str:
    files = text.name_some(data["written"], 10)
    heading = plural(
        "wrote {count} row to {files}", "wrote {count:,} rows to {files}", data["total_rows"], files=files
    )
    return heading + "".join("\n" + ",".join(row) for row in (data["columns"], *data["rows"]))


@tool(effect=Effect.WRITE, intent=_intent, render=_render)
def save_rows(
    call: Call,
    sql: Annotated[str, Field(description="one SELECT, as for query_table")],
    tables: TableSources,
    output: Annotated[str, Field(max_length=1000, description="such as top.docx, or {{ region }}.xlsx")],
) -> SavedRows:
    """Save a query's rows as a document, text or table, or split them into a file for each value."""
    plan: _RowsPlan = call.prepared
    files = [file for file, _ in plan.files]
    require_free(call, files)
    with all_or_none(files) as written:
        for file, rows in plan.files:
            call.checkpoint()
            call.progress(len(written), len(files), msg("writing files"))
            _write(call, file.path, plan.columns, rows)
            written.append(file.path)
    return {
        "written": [call.workspace.show(path) for path in written],
        "total_rows": sum(len(rows) for _, rows in plan.files),
        "columns": plan.columns,
        "rows": [[str(cell)[:100] for cell in row] for row in plan.shown],
    }
