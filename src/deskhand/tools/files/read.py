"""Holds the tool `read_file`."""

import codecs
import csv
import io
import os
import time
from pathlib import Path
from typing import Annotated, NotRequired, TextIO

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.documents import ocr, reader
from deskhand.files import read
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, tool
from deskhand.i18n import msg

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xlsb", ".xls", ".ods", ".ots", ".dbf")
KEPT_PICTURES = 50
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

Position = Annotated[int, Field(ge=1)]


class FileText(TypedDict):
    """Holds the lines that were read, and which lines of the file they are."""

    path: str
    text: str
    start_line: int
    end_line: int
    truncated: bool
    encoding: str | None  # None for a document
    start_column: NotRequired[int]  # if it is not 1
    next_line: NotRequired[int]  # where to go on, if it was cut
    next_column: NotRequired[int]
    image: NotRequired[str]  # for a model that reads a picture: the path of a copy, as PNG


def first_bytes(path: Path, count: int = 1024) -> bytes:
    """Return the start of a file, by which its format is known."""
    with read.open_regular(path) as file:
        return file.read(count)


def holds_document(path: Path) -> bool:
    """Tell by a file's first bytes whether it is a document or a workbook, rather than text."""
    return reader.is_document(first_bytes(path))


def _workbook_text(call: Call, path: Path, last_line: int) -> TextIO:
    """Return a workbook's table as CSV. It goes past `last_line`, so that a cut can be noticed."""
    table = call.invoke("read_table", {"path": str(path), "limit": last_line + 1})
    if others := [name for name in table.get("sheets", ()) if name != table["sheet"]]:
        call.notes.append(
            msg(
                "this is the sheet {sheet}; read_table reads {others} too",
                sheet=table["sheet"],
                others=text.name_some(others),
            )
        )
    # The last note of a table that was cut speaks of read_table's own paging.
    call.notes += table.get("notes", [])[: -1 if table["truncated"] else None]
    stream = io.StringIO(newline="")
    csv.writer(stream, lineterminator="\n").writerows(filter(None, [table["columns"], *table["rows"]]))
    stream.seek(0)
    return stream


def _copy_for_model(call: Call, path: Path) -> Path:
    """Save a picture in a form that every model which sees takes, and return that file."""
    from deskhand.documents.pictures import as_small_png

    png, (width, height) = as_small_png(read.read_bytes(path, reader.MAX_BYTES), path.name)
    call.notes.append(msg("it is a picture of {width}x{height} pixels", width=width, height=height))
    folder = call.gate.home / "pictures"
    folder.mkdir(exist_ok=True)
    (copy := folder / f"{time.time_ns():x}-{os.urandom(2).hex()}.png").write_bytes(png)
    for old in sorted(folder.glob("*.png"))[:-KEPT_PICTURES]:
        old.unlink(missing_ok=True)
    return copy


def _open(call: Call, path: Path, encoding: str | None, last_line: int) -> tuple[TextIO, str | None]:
    """Open a text file, or a document's text up to `last_line`, as a stream. Also returns the encoding."""
    start = b"" if encoding else first_bytes(path)
    if path.suffix.lower() in WORKBOOK_SUFFIXES and b"\0" in start and not start.startswith(_UTF_16):
        return _workbook_text(call, path, last_line), None
    if not (start and (reader.is_document(start) or reader.is_picture(start) or reader.is_mail(path.name))):
        return read.open_text(path, encoding)
    data = read.read_bytes(path, reader.MAX_BYTES)
    document = reader.read_document(data, path.name, lambda lines, _: lines > last_line, call.checkpoint)
    call.notes += document.notes
    return io.StringIO(document.text, newline=""), None


@tool(effect=Effect.READ, core=True, render=lambda data: data["text"] or msg("(no text)"))
def read_file(
    call: Call,
    path: Annotated[ReadablePath, Refers.FILE],
    start_line: Position = 1,
    end_line: Position | None = None,
    start_column: Position = 1,
    encoding: str | None = None,
) -> FileText:
    """Read a text, PDF, Office or mail file, a scan or a picture, or some of a file's lines."""
    is_seen = call.run.by_model and not (encoding or call.parent) and reader.is_picture(first_bytes(path))
    image = _copy_for_model(call, path) if is_seen else None
    stream: TextIO
    if image and not ocr.has_ocr():
        call.notes.append(
            msg("without seeing it, its text can be read only with OCR: {advice}", advice=ocr.HOW_TO_GET)
        )
        stream, used = io.StringIO(), None
    else:
        stream, used = _open(call, path, encoding, end_line or start_line + read.DEFAULT_LINES)
    try:
        with stream:
            part = read.read_lines(stream, start_line, end_line, start_column)
    except UnicodeError:
        raise text.undecodable(path.name, str(used)) from None
    if used and not encoding:
        call.notes += text.guess_warnings(part.text, used)
    from deskhand.gate.secrets.output_mask import mask_for_file

    data: FileText = {
        "path": call.workspace.show(path),
        "text": mask_for_file(call, path)(part.text),
        "start_line": start_line,
        "end_line": part.end_line,
        "truncated": part.rest is not None,
        "encoding": used,
    }
    if start_column > 1:
        data["start_column"] = start_column
    if part.rest:
        data["next_line"], data["next_column"] = part.rest
        call.notes.append(read.continuation_note(*part.rest))
    if image:
        data["image"] = str(image)
    return data
