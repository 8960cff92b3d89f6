"""Reading a file."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.files import reading
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.tool import ReadablePath, Refers, tool

Position = Annotated[int, Field(ge=1)]


class FileText(TypedDict):
    path: str
    text: str
    start_line: int
    end_line: int
    truncated: bool
    encoding: NotRequired[str]


@tool(effect=Effect.READ, core=True, render=lambda data: data["text"] or "(empty file)")
def read_file(
    call: Call,
    path: Annotated[ReadablePath, Refers.FILE],
    start_line: Position = 1,
    end_line: Position | None = None,
    start_column: Position = 1,
    encoding: str | None = None,
) -> FileText:
    """Read a text, PDF, DOCX or PPTX file, or some of its lines."""
    stream, used = reading.open_text(path, encoding)
    try:
        with stream:
            part = reading.excerpt(stream, start_line, end_line, start_column)
    except UnicodeError:
        raise text.undecodable(path.name, used) from None
    if part.rest:
        line, column = part.rest
        where = f"start_line={line}" + (f" and start_column={column}" if column > 1 else "")
        call.notes.append(f"cut in or after line {part.end_line}; for the rest, call again with {where}")
    return {
        "path": call.workspace.show(path),
        "text": part.text,
        "start_line": start_line,
        "end_line": part.end_line,
        "truncated": part.rest is not None,
        "encoding": used,
    }
