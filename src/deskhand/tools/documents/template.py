"""Holds the tool `fill_template`."""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError, ToolArgument
from deskhand.files import previews, windows_names
from deskhand.files.read import read_bytes
from deskhand.files.write import write_atomically
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, tool
from deskhand.tools.tables.read import DateFormat, HeaderRow, TablePath

if TYPE_CHECKING:
    from deskhand.documents.writer.template import WordTemplate

MAX_ROWS = 20_000
MAX_NAME_BYTES = 200  # of the values in one name, which leaves room for the rest of it

OnNonRecord = Literal["skip", "enter"] | None


class FilledDocuments(TypedDict):
    """Holds the result of `fill_template`: each document's path, in the order of the rows."""

    written: list[str]


class _Letter(NamedTuple):
    """Holds one document to make."""

    number: int  # of its row
    path: Path
    values: dict[str, str]  # by placeholder


class _MergePlan(NamedTuple):
    """Holds what the intent worked out, so that just the approved documents are made."""

    template: "WordTemplate"
    letters: list[_Letter]


def _column_key(name: str) -> str:
    """Reduce a name to what counts in it: letter case, spaces, underscores and curled quotes do not."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return re.sub(r"[\s_\u200b]", "", plain)


def _column_of(name: str, columns: Sequence[str], where: str) -> int:
    """Return the index of the column that a placeholder names."""
    found = [at for at, column in enumerate(columns) if column == name]
    found = found or [at for at, column in enumerate(columns) if _column_key(column) == _column_key(name)]
    if len(found) == 1:
        return found[0]
    fault = f"fits {len(found)} columns" if found else "is no column"
    raise DeskhandError(
        Code.INVALID_ARGS,
        f"{{{{ {name[:80]} }}}} in {where} {fault} of the table, which has: {text.name_some(columns, 100)}",
        "a placeholder holds one column's name and nothing else; change it, or the table's header",
        {"columns": list(columns)},
    )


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
            f"row {in_doubt[0]} of the table {found[in_doubt[0]]}",
            f"pass {skip} to leave out row {text.name_some([str(number) for number in in_doubt])}, "
            f"or {enter} to make a document of every row",
            {"rows_in_doubt": in_doubt},
            arguments=(skip, enter),
        )
    if found:
        named = text.name_some([f"{number} ({' '.join(rows[number - 1]).strip()[:40]})" for number in found])
        call.notes.append(
            f"no document for what is no record, such as a total: row {named}; {enter} makes one"
        )
    return {number: row for number, row in enumerate(rows, 1) if number not in found}


def _file_name(pieces: Sequence[str], values: Mapping[str, str], number: int) -> str:
    """Fill one name of the output path, whose odd pieces are placeholders. Any system accepts the result."""
    if len(pieces) == 1:
        return pieces[0]
    filled = list(pieces)
    for at in range(1, len(pieces), 2):
        value = windows_names.without_forbidden(" ".join(values[pieces[at]].split()))
        filled[at] = value.encode(errors="replace")[: MAX_NAME_BYTES // (len(pieces) // 2)].decode(
            errors="ignore"
        )
    name = "".join(filled).strip()
    if name.lower() in ("", ".docx"):
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"row {number} has nothing under {pieces[1]}, which leaves its file or folder with no name",
            "fill in that cell, or add a word or another column to `output`",
        )
    # A leading dot would hide the file or lead out of the folder, and ~ names a home or a lock file.
    return windows_names.acceptable(name if pieces[0] else re.sub(r"^[.~]", "_", name))


def _letters(call: Call, output: str, rows: Mapping[int, dict[str, str]]) -> Iterator[_Letter]:
    """Work out each row's path, which stays below the part of `output` that has no placeholder."""
    from deskhand.documents.writer.template import PLACEHOLDER

    # Only a slash outside the placeholders parts two names, as a column's name may hold one.
    pieces = PLACEHOLDER.split(output)
    names: list[list[str]] = [[]]
    for at, piece in enumerate(pieces):
        first, *others = [piece] if at % 2 else piece.replace(os.sep, "/").split("/")
        names[-1].append(first)
        names += ([other] for other in others)
    fixed = next((at for at, name in enumerate(names) if len(name) > 1), len(names) - 1)
    folder = call.workspace.resolve("".join(f"{name[0]}/" for name in names[:fixed]) or ".")
    for number, values in rows.items():
        filled = [_file_name(name, values, number) for name in names[fixed:]]
        path = call.workspace.resolve(folder.joinpath(*filled), follow_link=False)
        if not path.is_relative_to(folder):
            message = f"the path of row {number} leads out of {call.workspace.show(folder)}"
            raise DeskhandError(Code.INVALID_ARGS, message, "write to a folder that holds no links")
        yield _Letter(number, path, values)


def _require_free(call: Call, letters: Sequence[_Letter]) -> None:
    """Refuse if a file exists, or if two rows have one name on a disk that ignores letter case."""
    seen: dict[str, int] = {}
    for number, path, _ in letters:
        if (first := seen.setdefault(unicodedata.normalize("NFC", str(path)).casefold(), number)) != number:
            raise DeskhandError(
                Code.CONFLICT,
                f"rows {first} and {number} would both be {call.workspace.show(path)}",
                "nothing was written; put a column that tells them apart into `output`, such as a number",
            )
    if taken := [call.workspace.show(letter.path) for letter in letters if os.path.lexists(letter.path)]:
        message = f"nothing was written, as these exist already: {text.name_some(taken)}"
        raise DeskhandError(Code.CONFLICT, message, "choose another folder in `output`, or delete them")


def _open_template(call: Call, path: Path) -> "WordTemplate":
    from deskhand.documents.writer.package import MAX_BYTES
    from deskhand.documents.writer.template import WordTemplate

    template = WordTemplate(read_bytes(path, MAX_BYTES), call.workspace.show(path))
    if not template.names:
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{call.workspace.show(path)} has no placeholder",
            "write {{ column }} wherever a value belongs; edit_file can put that in",
        )
    if template.leftovers:
        kept = text.name_some([repr(it) for it in dict.fromkeys(template.leftovers)])
        call.notes.append(f"only {{{{ column }}}} is filled in, so this stays as it is: {kept}")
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
            Code.UNSUPPORTED, "`output` must name .docx files", "write it as letters/{{ column }}.docx"
        )
    # The paths to write come from the table, and errors quote both files, so reading is settled first.
    reads = (PathUse(template, Access.READ), PathUse(data, Access.READ))
    preview = f"reads {call.workspace.show(template)} and {call.workspace.show(data)}, to make {output}"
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
        message = f"{call.workspace.show(data)} has over {MAX_ROWS:,} rows"
        raise DeskhandError(Code.LIMIT, message, "split it with query_table")
    call.notes += table.notes
    if table.encoding and not encoding:
        call.notes += text.guess_warnings("\n".join(map(" ".join, rows)), table.encoding)
    used = dict.fromkeys(PLACEHOLDER.findall(output), "`output`") | dict.fromkeys(opened.names, template.name)
    columns = {name: _column_of(name, table.columns, where) for name, where in used.items()}
    records = _records(call, rows, non_records)
    if not records:
        call.notes.append("the table has no rows to make a document of")
    values = {number: {name: row[at] for name, at in columns.items()} for number, row in records.items()}
    call.prepared = plan = _MergePlan(opened, list(_letters(call, output, values)))
    created = (PathUse(letter.path, Access.CREATE) for letter in plan.letters)
    return Intent(paths=(*created, *reads), preview=lambda: _preview(call, plan, template))


def _preview(call: Call, plan: _MergePlan, template: Path) -> str:
    _require_free(call, plan.letters)
    show = call.workspace.show
    first = [f"  {name}: {value[:200]}" for it in plan.letters[:1] for name, value in it.values.items()]
    heading = f"makes {len(plan.letters):,} documents from {show(template)}. The first gets:"
    return previews.listing([heading, *first, *(show(letter.path) for letter in plan.letters)])


def _render(data: FilledDocuments) -> str:
    return f"wrote {len(data['written']):,} documents: {text.name_some(data['written'], 10)}".rstrip(": ")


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
    _require_free(call, plan.letters)
    parents = {
        folder for parent in {it.path.parent for it in plan.letters} for folder in (parent, *parent.parents)
    }
    new_folders = sorted((folder for folder in parents if not os.path.lexists(folder)), reverse=True)
    written: list[Path] = []
    try:
        for letter in plan.letters:
            call.checkpoint()
            if len(written) % 50 == 0:
                call.progress(len(written), len(plan.letters), "writing documents")
            write_atomically(letter.path, plan.template.fill(letter.values), replace=False)
            written.append(letter.path)
    except BaseException:
        for remove in (*(path.unlink for path in written), *(folder.rmdir for folder in new_folders)):
            with suppress(OSError):
                remove()
        raise
    return {"written": [call.workspace.show(path) for path in written]}
