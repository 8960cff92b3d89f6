"""Holds the tool `convert_file`, which has the tools that read and write do the work."""

import csv
import io
import re
from pathlib import Path

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, ReadablePath, WritablePath, tool
from deskhand.i18n import joined, msg
from deskhand.tools.files.read import WORKBOOK_SUFFIXES, holds_document
from deskhand.tools.files.save import WriteMode, paths_written

MAX_ROWS = 100_000
MAX_CHARACTERS = 2_000_000

_NEW_TABLES = (".xlsx", ".csv", ".tsv")
_DOCUMENTS = (".docx", ".pdf")
_TEXTS = (".txt", ".md")
_MARKUP = re.compile(r"[!-/:-@\[-`{-~]")
_KEPT_MARKUP = re.compile(r"#{1,6} |- ")  # as `read_file` writes a document's headings and bullets


class ConvertedDocument(TypedDict):
    """Holds the result of `convert_file`."""

    source: str
    destination: str
    appended: bool


def _intent(call: Call, source: Path, destination: Path, mode: WriteMode) -> Intent:
    if destination.suffix.lower() not in (*_NEW_TABLES, *_DOCUMENTS, *_TEXTS):
        hint = msg(
            "end its name with one of: {suffixes}",
            suffixes=joined(", ", (*_NEW_TABLES, *_DOCUMENTS, *_TEXTS)),
        )
        raise DeskhandError(Code.UNSUPPORTED, msg("{name} cannot be written", name=destination.name), hint)
    if source == destination:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("`source` and `destination` are one file"), msg("name another")
        )
    show = call.workspace.show
    action = {"create": "makes {} from {}", "overwrite": "replaces {} by {}", "append": "adds {1} to {0}"}
    written = (PathUse(destination, Access.CREATE),) if mode == "create" else paths_written(call, destination)
    return Intent(
        paths=(PathUse(source, Access.READ), *written),
        appends=mode == "append",
        preview=lambda: action[mode].format(show(destination), show(source)),
    )


def _whole_table(call: Call, source: Path, sheet: str | None, *, raw: bool) -> Data:
    table = call.invoke("read_table", {"path": str(source), "sheet": sheet, "limit": MAX_ROWS, "raw": raw})
    if table["truncated"]:
        hint = msg("query_table with `output` writes a table of any length")
        raise DeskhandError(
            Code.LIMIT, msg("{name} has over {limit:,} rows", name=source.name, limit=MAX_ROWS), hint
        )
    call.notes += table.get("notes", ())
    if len(table.get("sheets", ())) > 1 and not sheet:
        call.notes.append(
            msg("only the sheet {sheet} was taken; `sheet` names another", sheet=table["sheet"])
        )
    return table


def _whole_text(call: Call, source: Path) -> str:
    """Read a file page by page. A line that is too long for one page is refused, as it would be cut."""
    text, line = "", 1
    while True:
        page = call.invoke("read_file", {"path": str(source), "start_line": line, "end_line": MAX_CHARACTERS})
        if not page["truncated"]:
            call.notes += page.get("notes", ())
            return text + str(page["text"])
        whole_lines = page["text"][: page["text"].rfind("\n") + 1]
        text, line = text + whole_lines, line + whole_lines.count("\n")
        if not whole_lines or len(text) > MAX_CHARACTERS:
            message = msg(
                "{name} has over {limit:,} characters, or a line too long to read whole",
                name=source.name,
                limit=MAX_CHARACTERS,
            )
            raise DeskhandError(Code.LIMIT, message, msg("convert it with an office program"))


def as_literal(text: str) -> str:
    """Spell text so that Markdown takes none of it for markup."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def table_as_markdown(table: Data) -> str:
    """Spell a table's `columns` and `rows` in Markdown."""
    rows = [[as_literal(cell) for cell in row] for row in (table["columns"], *table["rows"])]
    rows.insert(1, ["---"] * len(table["columns"]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _text_as_markdown(text: str, *, is_document: bool) -> str:
    """Make a paragraph of each line. A document keeps its headings and bullets."""
    paragraphs = []
    for line in filter(str.strip, text.splitlines()):
        kept = found[0] if is_document and (found := _KEPT_MARKUP.match(line)) else ""
        paragraphs.append(kept + as_literal(line.removeprefix(kept)))
    return "\n\n".join(paragraphs)


def _content(call: Call, source: Path, suffix: str, sheet: str | None) -> str:
    """Return what to write into a document or a text file with this suffix."""
    if source.suffix.lower() in (*WORKBOOK_SUFFIXES, *_NEW_TABLES):
        table = _whole_table(call, source, sheet, raw=False)
        if suffix != ".txt":
            return table_as_markdown(table)
        csv.writer(out := io.StringIO(), "excel-tab", lineterminator="\n").writerows(
            [table["columns"], *table["rows"]]
        )
        return out.getvalue()
    text = _whole_text(call, source)
    if is_document := holds_document(source):
        call.notes.append(msg("only the text was taken, without its layout and pictures"))
    if suffix in _TEXTS or source.suffix.lower() == ".md":
        return text
    return _text_as_markdown(text, is_document=is_document)


def _render(data: ConvertedDocument) -> str:
    source, destination = data["source"], data["destination"]
    if data["appended"]:
        return msg("added {source} to the end of {destination}", source=source, destination=destination)
    return msg("wrote {destination} from {source}", destination=destination, source=source)


@tool(effect=Effect.WRITE, intent=_intent, render=_render)
def convert_file(
    call: Call,
    source: ReadablePath,
    destination: WritablePath,
    mode: WriteMode = "create",
    sheet: str | None = None,
) -> ConvertedDocument:
    """Save a file's whole text or table as .docx, .pdf, .txt, .md, .xlsx or .csv, or append it to one."""
    suffix, target = destination.suffix.lower(), {"path": str(destination), "mode": mode}
    appended = mode == "append" and destination.exists()
    if suffix in _NEW_TABLES:
        table = _whole_table(call, source, sheet, raw=True)
        written = call.invoke("write_table", target | {"columns": table["columns"], "rows": table["rows"]})
    else:
        writer = "write_document" if suffix in _DOCUMENTS else "write_file"
        written = call.invoke(writer, target | {"content": _content(call, source, suffix, sheet)})
    call.notes += written.get("notes", ())
    show = call.workspace.show
    return {"source": show(source), "destination": show(destination), "appended": appended}
