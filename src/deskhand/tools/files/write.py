"""Holds the tools `write_file`, `edit_file` and `convert_encoding`."""

import os
from pathlib import Path
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from deskhand import text
from deskhand.documents import reader
from deskhand.errors import Code, DeskhandError
from deskhand.files import edit, previews
from deskhand.files.read import read_bytes
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import ArgumentsError, Refers, Takes, WritablePath, tool
from deskhand.i18n import joined, msg
from deskhand.text_match import TextReplacement, naming_edit
from deskhand.tools.files.read import holds_document
from deskhand.tools.files.save import WriteMode, paths_written, save_bytes
from deskhand.tools.files.wildcards import fitting_files

MAX_EDITS = 100

_NAMED_FILES = 20
_SHOWN_DIFFS = 5

_USE_WRITE_TABLE = msg("use write_table for a .xlsx or .csv file, or edit_table to set a workbook's cells")
_USE_WRITE_DOCUMENT = msg("use write_document for a .docx or .pdf file, or edit_file to change a DOCX's text")
# The files that plain text cannot stand in for, each with what to do instead.
_OFFICE_SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xltx", ".xls", ".ods"), _USE_WRITE_TABLE),
    **dict.fromkeys((".docx", ".docm", ".dotx", ".doc", ".odt", ".pdf"), _USE_WRITE_DOCUMENT),
    **dict.fromkeys(
        (".pptx", ".pptm", ".ppt", ".odp"),
        msg("no tool writes slides; use write_document for a .docx or .pdf file, or execute_command"),
    ),
}


@with_config(ConfigDict(extra="forbid"))
class TextEdit(TypedDict):
    """Names one text to replace."""

    old: Annotated[str, Field(min_length=1)]
    new: str
    replace_all: NotRequired[bool]


class WrittenFile(TypedDict):
    """Holds the result of a write: the file, and its new size and encoding."""

    path: str
    size: int
    encoding: str


class EditedFile(WrittenFile):
    """Adds the line at which an edit begins, and the number of places that it changed."""

    line: int
    replacements: int
    paths: NotRequired[list[str]]  # the files that a glob changed; the other fields are of the first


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
    instead = _OFFICE_SUFFIXES.get(path.suffix.lower())
    # read_file gives a document as text, which invites writing that text back over it.
    if instead and mode != "create" and path.exists() and holds_document(path):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} is a document, and plain text would destroy it", name=path.name),
            instead,
        )
    is_document = reader.is_document(content[:1024].encode(errors="replace"))  # a PDF can be plain text
    if instead and content and not (path.exists() or is_document):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "{name} would be plain text, which no program opens as a {suffix} file",
                name=path.name,
                suffix=path.suffix,
            ),
            instead,
        )
    if mode != "create":
        return edit.append_text(path, content) if mode == "append" else edit.overwrite_text(path, content)
    if path.is_file():
        raise DeskhandError(
            Code.CONFLICT,
            msg("{name} already exists", name=call.workspace.show(path)),
            msg('use edit_file to change it, or pass mode "overwrite" or "append"'),
        )
    return edit.new_text(content)


def _write_intent(call: Call, path: Path, content: str, mode: WriteMode) -> Intent:
    if str(call.args["path"]).endswith(("/", os.sep)):  # or a file would take the name of the folder
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{path} names a folder", path=call.args["path"]),
            msg("add the file's name, or use make_directory"),
        )

    def preview() -> str:
        revision = _revision(call, path, content, mode)
        size = path.stat().st_size if path.exists() and not revision.before and mode == "overwrite" else 0
        lost = (
            msg("replaces {size} that cannot be shown as text\n", size=previews.size_in_words(size))
            if size
            else ""
        )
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
    render=lambda data: msg("wrote {path} ({size} bytes)", path=data["path"], size=data["size"]),
)
def write_file(call: Call, path: WritablePath, content: str, mode: WriteMode = "create") -> WrittenFile:
    """Write a text file, making its folders. To change a part of a file, use edit_file."""
    revision = _revision(call, path, content, mode)
    if path.suffix.lower() in _OFFICE_SUFFIXES and not reader.is_document(revision.data[:1024]):
        call.notes.append(
            msg(
                "the file is plain text, whatever its name; it is not a real {suffix} document",
                suffix=path.suffix,
            )
        )
    return _save(call, path, revision, replace=mode != "create")


def _replacements(
    old: str | None, new: str | None, replace_all: bool, edits: list[TextEdit] | None
) -> list[TextReplacement]:
    """Gather the edits of a call, given in either of its two ways."""
    if old is not None and new is not None and not edits:
        edits = [{"old": old, "new": new}]
    elif old is not None or new or not edits:
        raise ArgumentsError(
            Code.INVALID_ARGS,
            msg("edit_file: give both `old` and `new`, or else `edits`"),
            msg("edit_file takes: path, old, new, encoding, replace_all, edits"),
        )
    if len(edits) > MAX_EDITS:
        message = msg("there are {count:,} edits; the limit is {limit}", count=len(edits), limit=MAX_EDITS)
        raise DeskhandError(Code.LIMIT, message, msg("make them in several calls"))
    return [TextReplacement(it["old"], it["new"], it.get("replace_all", replace_all)) for it in edits]


def _edited(call: Call, path: Path, edits: list[TextReplacement], encoding: str | None) -> edit.Revision:
    """Work out what `edit_file` would write, to a text file or a DOCX."""
    if encoding or not holds_document(path):
        return edit.replace_text(path, edits, encoding)
    from deskhand.documents.writer.edit import replace_in_docx
    from deskhand.documents.writer.shown_text import read_text

    data = read_bytes(path, edit.MAX_BYTES)
    if not data.startswith(b"PK") and data.isascii():  # a PDF can be plain text
        return edit.replace_text(path, edits, encoding)
    if not (data.startswith(b"PK") and b"word/" in data):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "{name} is neither text nor a DOCX with no password, so its text cannot be edited",
                name=path.name,
            ),
            msg("edit_table sets a workbook's cells, and write_document writes a new DOCX or PDF"),
        )
    before, lines, count = read_text(data, path.name, call.checkpoint), [], 0
    for number, each in enumerate(edits, 1):
        with naming_edit(number, len(edits)):
            data, line, matches = replace_in_docx(data, path.name, each.with_lf(), call.checkpoint)
        lines.append(line)
        count += matches
    return edit.Revision(
        before, read_text(data, path.name, call.checkpoint), data, "utf-8", min(lines), count
    )


def _edited_each(
    call: Call, files: list[Path], edits: list[TextReplacement], encoding: str | None
) -> dict[Path, edit.Revision]:
    """Work out the edit of each file, before any is written. Those without the text are left out."""
    revisions, unreadable = {}, []
    for file in files:
        call.checkpoint()
        try:
            revisions[file] = _edited(call, file, edits, encoding)
        except DeskhandError as error:
            if error.code in (Code.UNREADABLE, Code.UNSUPPORTED):
                unreadable.append(call.workspace.show(file))
            elif error.code != Code.NOT_FOUND:
                raise
    if (
        unreadable
        and (note := msg("these cannot be edited: {paths}", paths=text.name_some(unreadable)))
        not in call.notes
    ):
        call.notes.append(note)
    if not revisions:
        message = msg(
            "`old` is in none of the {count:,} files that fit {path}",
            count=len(files),
            path=call.args["path"],
        )
        raise DeskhandError(Code.NOT_FOUND, message, msg("search_files finds a text"))
    return revisions


def _glob_intent(call: Call, files: list[Path], edits: list[TextReplacement], encoding: str | None) -> Intent:
    uses: list[PathUse] = []
    links: dict[Path, Any] = {}  # what `paths_written` leaves for `save_bytes`
    for file in files:
        if not file.is_symlink():
            uses += [*paths_written(call, file), PathUse(file, Access.READ)]
            links[file] = call.prepared
    call.prepared = links

    def preview() -> str:
        revisions = _edited_each(call, list(links), edits, encoding)
        names = text.name_some([call.workspace.show(file) for file in revisions], _NAMED_FILES)
        diffs = [_diff(call, file, revisions[file]) for file in list(revisions)[:_SHOWN_DIFFS]]
        return joined(
            "\n", [msg("edit {count:,} file(s): {names}", count=len(revisions), names=names), *diffs]
        )

    return Intent(paths=tuple(uses), edits=True, preview=preview)


def _edit_result(file: WrittenFile, line: int, count: int) -> EditedFile:
    return EditedFile(
        path=file["path"], size=file["size"], encoding=file["encoding"], line=line, replacements=count
    )


def _edit_all(call: Call, edits: list[TextReplacement], encoding: str | None) -> EditedFile:
    links: dict[Path, Any] = call.prepared
    revisions, written = _edited_each(call, list(links), edits, encoding), []
    for file, revision in revisions.items():
        call.prepared = links[file]
        written.append(_save(call, file, revision))
    count = sum(revision.replacements for revision in revisions.values())
    result = _edit_result(written[0], next(iter(revisions.values())).line, count)
    result["paths"] = [file["path"] for file in written]
    return result


def _edit_intent(
    call: Call,
    path: Path,
    old: str | None,
    new: str | None,
    encoding: str | None,
    replace_all: bool,
    edits: list[TextEdit] | None,
) -> Intent:
    replacements = _replacements(old, new, replace_all, edits)
    if files := fitting_files(call, "path"):
        return _glob_intent(call, files, replacements, encoding)
    # An edit reads too: its errors quote the file.
    return Intent(
        paths=(*paths_written(call, path), PathUse(path, Access.READ)),
        edits=True,
        preview=lambda: _diff(call, path, _edited(call, path, replacements, encoding)),
    )


def _render_edit(data: EditedFile) -> str:
    if paths := data.get("paths"):
        return msg(
            "edited {count} place(s) in {paths}",
            count=data["replacements"],
            paths=text.name_some(paths, _NAMED_FILES),
        )
    path, count, line = data["path"], data["replacements"], data["line"]
    if count > 1:
        return msg("edited {path} in {count} places, from line {line}", path=path, count=count, line=line)
    return msg("edited {path} at line {line}", path=path, line=line)


@tool(effect=Effect.WRITE, core=True, intent=_edit_intent, render=_render_edit)
def edit_file(
    call: Call,
    path: Annotated[WritablePath, Refers.FILE, Takes.GLOB],
    old: Annotated[str | None, Field(min_length=1)] = None,
    new: str | None = None,
    encoding: str | None = None,
    replace_all: bool = False,
    edits: Annotated[list[TextEdit] | None, Field(description="several, made in order; all or none")] = None,
) -> EditedFile:
    """Replace `old` with `new` in a text or DOCX file or glob. It must occur once, unless `replace_all`."""
    replacements = _replacements(old, new, replace_all, edits)
    if isinstance(call.prepared, dict):
        return _edit_all(call, replacements, encoding)
    revision = _edited(call, path, replacements, encoding)
    if not (encoding or all(each.new.isascii() for each in replacements)):
        call.notes += text.guess_warnings(revision.before, revision.encoding)
    return _edit_result(_save(call, path, revision), revision.line, revision.replacements)


def _convert_intent(call: Call, path: Path, to: str, encoding: str | None) -> Intent:
    def preview() -> str:
        revision, previous = edit.convert_text(path, to, encoding)
        start = "\n".join(revision.after[:1000].splitlines()[:10])
        return msg(
            "{path}: {previous} -> {encoding}. It begins:\n{start}",
            path=call.workspace.show(path),
            previous=previous,
            encoding=revision.encoding,
            start=start,
        )

    return Intent(paths=paths_written(call, path), edits=True, preview=preview)


def _render_converted(data: ConvertedFile) -> str:
    return msg(
        "converted {path} from {old} to {new}",
        path=data["path"],
        old=data["previous_encoding"],
        new=data["encoding"],
    )


@tool(effect=Effect.WRITE, intent=_convert_intent, render=_render_converted)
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
