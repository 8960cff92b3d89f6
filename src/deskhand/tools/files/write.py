"""Holds the tools `write_file`, `edit_file` and `convert_encoding`."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.documents import reader
from deskhand.errors import Code, DeskhandError
from deskhand.files import edit, previews
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Refers, WritablePath, tool
from deskhand.tools.files.read import holds_document
from deskhand.tools.files.save import WriteMode, paths_written, save_bytes


class WrittenFile(TypedDict):
    """Holds the result of a write: the file, and its new size and encoding."""

    path: str
    size: int
    encoding: str


class EditedFile(WrittenFile):
    """Adds the line at which an edit begins."""

    line: int


class ConvertedFile(WrittenFile):
    """Adds the encoding that the file had before."""

    previous_encoding: str


def _save(call: Call, path: Path, revision: edit.Revision, *, replace: bool = True) -> WrittenFile:
    """Write a revision, and describe the result."""
    save_bytes(call, path, revision.data, replace=replace)
    return {"path": call.workspace.show(path), "size": len(revision.data), "encoding": revision.encoding}


def _diff(call: Call, path: Path, revision: edit.Revision) -> str:
    return previews.diff(call.workspace.show(path), revision.before, revision.after)


def _revision(call: Call, path: Path, content: str, mode: WriteMode) -> edit.Revision:
    """Work out what `write_file` would write. Refuses plain text in the place of a document."""
    is_named_as_document = path.suffix.lower() in reader.SUFFIXES
    # read_file gives a document as text, which invites writing that text back over it.
    if is_named_as_document and mode == "overwrite" and path.exists() and holds_document(path):
        raise DeskhandError(
            Code.UNSUPPORTED,
            f"{path.name} is a document, and plain text would destroy it",
            "write the text to a new .md or .txt file",
        )
    is_document = reader.is_document(content[:1024].encode(errors="replace"))  # a PDF can be plain text
    if is_named_as_document and content and not (path.exists() or is_document):
        raise DeskhandError(
            Code.UNSUPPORTED,
            f"{path.name} would be plain text, which no program opens as a {path.suffix} file",
            "write a .csv, .md or .txt file, or make the document with execute_command",
        )
    if mode != "create":
        return edit.append_text(path, content) if mode == "append" else edit.overwrite_text(path, content)
    if path.is_file():
        raise DeskhandError(
            Code.CONFLICT,
            f"{call.workspace.show(path)} already exists",
            'use edit_file to change it, or pass mode "overwrite" or "append"',
        )
    return edit.new_text(content)


def _write_intent(call: Call, path: Path, content: str, mode: WriteMode) -> Intent:
    if str(call.args["path"]).endswith(("/", os.sep)):  # or a file would take the name of the folder
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{call.args['path']} names a folder",
            "add the file's name, or use make_directory",
        )

    def preview() -> str:
        revision = _revision(call, path, content, mode)
        size = path.stat().st_size if path.exists() and not revision.before and mode == "overwrite" else 0
        lost = f"replaces {previews.size_in_words(size)} that cannot be shown as text\n" if size else ""
        return lost + _diff(call, path, revision)

    return Intent(
        paths=(PathUse(path, Access.CREATE),) if mode == "create" else paths_written(call, path),
        appends=mode == "append",
        preview=preview,
    )


@tool(
    effect=Effect.WRITE,
    core=True,
    intent=_write_intent,
    render=lambda data: f"wrote {data['path']} ({data['size']} bytes)",
)
def write_file(call: Call, path: WritablePath, content: str, mode: WriteMode = "create") -> WrittenFile:
    """Write a text file, making its folders. To change a part of a file, use edit_file."""
    if path.suffix.lower() in reader.SUFFIXES:
        call.notes.append(
            f"the file is plain text, whatever its name; it is not a real {path.suffix} document"
        )
    return _save(call, path, _revision(call, path, content, mode), replace=mode != "create")


def _edit_intent(call: Call, path: Path, old: str, new: str, encoding: str | None) -> Intent:
    # An edit reads too: its errors quote the file.
    return Intent(
        paths=(*paths_written(call, path), PathUse(path, Access.READ)),
        edits=True,
        preview=lambda: _diff(call, path, edit.replace_text(path, old, new, encoding)),
    )


@tool(
    effect=Effect.WRITE,
    core=True,
    intent=_edit_intent,
    render=lambda data: f"edited {data['path']} at line {data['line']}",
)
def edit_file(
    call: Call,
    path: Annotated[WritablePath, Refers.FILE],
    old: Annotated[str, Field(min_length=1)],
    new: str,
    encoding: str | None = None,
) -> EditedFile:
    """Replace the text `old` with `new` in a file. `old` must occur exactly once."""
    revision = edit.replace_text(path, old, new, encoding)
    if not encoding and not new.isascii():
        call.notes += text.guess_warnings(revision.before, revision.encoding)
    return {**_save(call, path, revision), "line": revision.line}


def _convert_intent(call: Call, path: Path, to: str, encoding: str | None) -> Intent:
    def preview() -> str:
        revision, previous = edit.convert_text(path, to, encoding)
        start = "\n".join(revision.after[:1000].splitlines()[:10])
        return f"{call.workspace.show(path)}: {previous} -> {revision.encoding}. It begins:\n{start}"

    return Intent(paths=paths_written(call, path), edits=True, preview=preview)


@tool(effect=Effect.WRITE, intent=_convert_intent)
def convert_encoding(
    call: Call,
    path: Annotated[WritablePath, Refers.FILE],
    to: Annotated[str, Field(description="such as utf-8, utf-8-sig, utf-16, gbk, big5, shift_jis")] = "utf-8",
    encoding: Annotated[str | None, Field(description="the present one; detected if left out")] = None,
) -> ConvertedFile:
    """Save a text file in another encoding. Refuses if a character would be lost."""
    revision, previous = edit.convert_text(path, to, encoding)
    if not encoding:
        call.notes += text.guess_warnings(revision.before, previous)
    return {**_save(call, path, revision), "previous_encoding": previous}
