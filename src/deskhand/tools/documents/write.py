"""Holds the tool `write_document`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.files.read import read_bytes
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import WritablePath, tool
from deskhand.i18n import msg
from deskhand.tools.files.save import WriteMode, paths_written, save_bytes

if TYPE_CHECKING:
    from deskhand.documents.writer.blocks import MarkdownDocument

MAX_PICTURES = 500


class WrittenDocument(TypedDict):
    """Holds the result of `write_document`."""

    path: str
    size: int


class _Draft(NamedTuple):
    """Holds what the intent worked out, so that just the approved pictures are read."""

    document: "MarkdownDocument"
    pictures: dict[str, Path]  # by their addresses in the Markdown
    links: Any  # what `paths_written` left for `save_bytes`


def _picture_path(call: Call, address: str, folder: Path) -> Path:
    """Find a picture from the workspace, as every path is, or else from the document's folder."""
    path = call.workspace.resolve(address)
    beside = path if path.exists() else call.workspace.resolve(folder / address)
    return beside if beside.exists() else path


def _require_new(call: Call, path: Path, mode: WriteMode) -> None:
    if mode == "create" and path.is_file():
        raise DeskhandError(
            Code.CONFLICT,
            msg("{name} already exists", name=call.workspace.show(path)),
            msg('pass mode "overwrite" or "append"'),
        )


def _intent(call: Call, path: Path, content: str, mode: WriteMode) -> Intent:
    from deskhand.documents.writer.blocks import parse_markdown

    if path.suffix.lower() not in (".docx", ".pdf"):
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} cannot be written: a document is a .docx or .pdf file", name=path.name),
            msg(
                "name it {stem}.docx or {stem}.pdf; write_file writes text, and write_table a table",
                stem=path.stem,
            ),
        )
    document = parse_markdown(content)
    addresses = dict.fromkeys(span.picture for span in document.spans() if span.picture)
    if len(addresses) > MAX_PICTURES:
        message = msg(
            "the content has {count:,} pictures; the limit is {limit}",
            count=len(addresses),
            limit=MAX_PICTURES,
        )
        raise DeskhandError(Code.LIMIT, message, msg("append it in parts"))
    pictures = {address: _picture_path(call, address, path.parent) for address in addresses}
    written = (PathUse(path, Access.CREATE),) if mode == "create" else paths_written(call, path)
    call.prepared = _Draft(document, pictures, call.prepared)

    def preview() -> str:
        _require_new(call, path, mode)
        name = call.workspace.show(path)
        if not path.exists():
            heading = msg("makes {name}:", name=name)
        elif mode == "append":
            heading = msg("adds to the end of {name}:", name=name)
        else:
            heading = msg("replaces all of {name} with:", name=name)
        return previews.listing([heading, *content.splitlines()])

    reads = (PathUse(picture, Access.READ) for picture in pictures.values())
    return Intent(paths=(*written, *reads), appends=mode == "append", preview=preview)


@tool(
    effect=Effect.WRITE,
    intent=_intent,
    render=lambda data: msg("wrote {path} ({size} bytes)", path=data["path"], size=data["size"]),
)
def write_document(
    call: Call,
    path: WritablePath,
    content: Annotated[str, Field(description="Markdown; pictures are local files")],
    mode: WriteMode = "create",
) -> WrittenDocument:
    """Write a Word (.docx) or PDF document, such as a report or a letter, from Markdown."""
    from deskhand.documents.writer import package, pictures

    draft: _Draft = call.prepared
    call.prepared = draft.links
    _require_new(call, path, mode)
    prepared = {
        address: pictures.prepare_picture(read_bytes(file, pictures.MAX_BYTES), call.workspace.show(file))
        for address, file in draft.pictures.items()
    }
    existing = read_bytes(path, package.MAX_BYTES) if mode == "append" and path.exists() else None
    call.notes += dict.fromkeys(draft.document.notes)
    if path.suffix.lower() == ".pdf":
        from deskhand.documents.writer.pdf import write_pdf

        data, notes = write_pdf(draft.document, prepared, path.name, call.checkpoint, existing)
        call.notes += notes
    else:
        from deskhand.documents.writer.docx import write_docx

        data = write_docx(draft.document, prepared, path.name, existing)
    save_bytes(call, path, data, replace=mode != "create")
    return {"path": call.workspace.show(path), "size": len(data)}
