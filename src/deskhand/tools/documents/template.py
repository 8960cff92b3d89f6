"""Holds the tool `fill_template`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError, ToolArgument
from deskhand.files import previews
from deskhand.files.read import read_bytes
from deskhand.files.write import write_atomically
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, tool
from deskhand.i18n import msg
from deskhand.tools.documents.file_names import (
    PlannedFile,
    all_or_none,
    column_of,
    planned_files,
    require_free,
)
from deskhand.tools.tables.read import DateFormat, HeaderRow, TablePath

if TYPE_CHECKING:
    from deskhand.documents.writer.template import WordTemplate

MAX_ROWS = 20_000

OnNonRecord = Literal["skip", "enter"] | None


class FilledDocuments(TypedDict):
    """Holds the result of `fill_template`: each document's path, in the order of the rows."""

    written: list[str]


class _MergePlan(NamedTuple):
    """Holds what the intent worked out, so that just the approved documents are made."""

    template: "WordTemplate"
    letters: list[PlannedFile]


def _records(call: Call, rows: list[list[str]], non_records: OnNonRecord) -> dict[int, list[str]]:
    """Number the rows from 1, less the totals. Another row that may be no record stops the call."""
    from deskhand.tables.non_records import find_non_records
    from deskhand.tables.totals import find_totals

    found = {} if non_records == "enter" else dict(find_non_records(rows))
    totals = {index + 1 for index in find_totals(rows).sure} if found else set()
    skip, enter = ToolArgument("non_records", "skip"), ToolArgument("non_records", "enter")
    if non_records != "skip" and (in_doubt := [number for number in found if number not in totals]):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("row {row} of the table {fault}", row=in_doubt[0], fault=found[in_doubt[0]]),
            msg(
                "pass {skip} to leave out row {rows}, or {enter} to make a document of every row",
                skip=skip,
                rows=text.name_some([str(number) for number in in_doubt]),
                enter=enter,
            ),
            {"rows_in_doubt": in_doubt},
            arguments=(skip, enter),
        )
    if found:
        named = text.name_some([f"{number} ({' '.join(rows[number - 1]).strip()[:40]})" for number in found])
        call.notes.append(
            msg(
                "no document for what is no record, such as a total: row {rows}; {enter} makes one",
                rows=named,
                enter=enter,
            )
        )
    return {number: row for number, row in enumerate(rows, 1) if number not in found}


def _open_template(call: Call, path: Path) -> "WordTemplate":
    from deskhand.documents.writer.package import MAX_BYTES
    from deskhand.documents.writer.template import WordTemplate

    template = WordTemplate(read_bytes(path, MAX_BYTES), call.workspace.show(path))
    if not template.names:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{path} has no placeholder", path=call.workspace.show(path)),
            msg("write {{{{ column }}}} wherever a value belongs; edit_file can put that in"),
        )
    if template.leftovers:
        kept = text.name_some([repr(it) for it in dict.fromkeys(template.leftovers)])
        call.notes.append(
            msg("only {{{{ column }}}} is filled in, so this stays as it is: {kept}", kept=kept)
        )
    return template


def _intent(
    call: Call,
    template: Path,
    data: Path,
    output: str,
    sheet: str | None,
    header: int | None,
    include_hidden: bool,
    date_format: str | None,
    encoding: str | None,
    non_records: OnNonRecord,
) -> Intent:
    from deskhand.documents.writer.template import PLACEHOLDER
    from deskhand.tables.reader import open_table

    if not output.lower().endswith(".docx"):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("`output` must name .docx files"),
            msg("write it as letters/{{{{ column }}}}.docx"),
        )
    # The paths to write come from the table, and errors quote both files, so reading is settled first.
    reads = (PathUse(template, Access.READ), PathUse(data, Access.READ))
    preview = msg(
        "reads {template} and {data}, to make {output}",
        template=call.workspace.show(template),
        data=call.workspace.show(data),
        output=output,
    )
    call.authorize(Intent(Effect.READ, reads, preview=lambda: preview))
    opened = _open_template(call, template)
    with open_table(
        data,
        call.workspace.show(data),
        sheet=sheet,
        header=header,
        include_hidden=include_hidden,
        date_format=date_format,
        encoding=encoding,
        checkpoint=call.checkpoint,
    ) as table:
        rows = list(islice(table.rows, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        message = msg("{name} has over {limit:,} rows", name=call.workspace.show(data), limit=MAX_ROWS)
        raise DeskhandError(Code.LIMIT, message, msg("split it with query_table"))
    call.notes += table.notes
    if table.encoding and not encoding:
        call.notes += text.guess_warnings("\n".join(map(" ".join, rows)), table.encoding)
    used = dict.fromkeys(PLACEHOLDER.findall(output), "`output`") | dict.fromkeys(opened.names, template.name)
    columns = {name: column_of(name, table.columns, where) for name, where in used.items()}
    records = _records(call, rows, non_records)
    if not records:
        call.notes.append(msg("the table has no rows to make a document of"))
    values = {number: {name: row[at] for name, at in columns.items()} for number, row in records.items()}
    call.prepared = plan = _MergePlan(opened, list(planned_files(call, output, values)))
    created = (PathUse(letter.path, Access.CREATE) for letter in plan.letters)
    return Intent(paths=(*created, *reads), preview=lambda: _preview(call, plan, template))


def _preview(call: Call, plan: _MergePlan, template: Path) -> str:
    require_free(call, plan.letters)
    show = call.workspace.show
    first = [f"  {name}: {value[:200]}" for it in plan.letters[:1] for name, value in it.values.items()]
    heading = msg(
        "makes {count:,} documents from {template}. The first gets:",
        count=len(plan.letters),
        template=show(template),
    )
    return previews.listing([heading, *first, *(show(letter.path) for letter in plan.letters)])


def _render(data: FilledDocuments) -> str:
    return msg(
        "wrote {count:,} documents: {paths}",
        count=len(data["written"]),
        paths=text.name_some(data["written"], 10),
    ).rstrip(": ")


@tool(effect=Effect.WRITE, intent=_intent, render=_render)
def fill_template(
    call: Call,
    template: Annotated[ReadablePath, Refers.FILE, Field(description="a DOCX with {{ column }} in its text")],
    data: TablePath,
    output: Annotated[str, Field(max_length=1000, description="such as letters/{{ column }}.docx")],
    sheet: str | None = None,
    header: HeaderRow = None,
    include_hidden: bool = False,
    date_format: DateFormat = None,
    encoding: str | None = None,
    non_records: Annotated[OnNonRecord, Field(description="for rows such as totals and errors")] = None,
) -> FilledDocuments:
    """Make a Word document for each row of a table from a template: a mail merge of letters or invoices."""
    plan: _MergePlan = call.prepared
    require_free(call, plan.letters)
    with all_or_none(plan.letters) as written:
        for letter in plan.letters:
            call.checkpoint()
            if len(written) % 50 == 0:
                call.progress(len(written), len(plan.letters), msg("writing documents"))
            write_atomically(letter.path, plan.template.fill(letter.values), replace=False)
            written.append(letter.path)
    return {"written": [call.workspace.show(path) for path in written]}
