"""Holds the tools `write_table` and `edit_table`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WithJsonSchema, WrapValidator
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.files.read import read_bytes
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Refers, WritablePath, tool
from deskhand.gate.undo.file_diffs import content_diff
from deskhand.i18n import joined, msg
from deskhand.tools.files.save import WriteMode, paths_written, save_bytes

if TYPE_CHECKING:
    from deskhand.tables.revisions import TableRevision

MAX_BYTES = 100 * 2**20  # of a file that is changed
MAX_EDITED_CELLS = 100_000

_CELL_SCHEMA = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null")]}


def _or_else(fault: str) -> WrapValidator:
    """Give one plain sentence in the place of pydantic's error for each member of a union."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(fault) from None

    return WrapValidator(validate)


GivenCell = Annotated[
    str | bool | int | float | None,
    _or_else(msg("a cell is text, a number or null")),
    WithJsonSchema(_CELL_SCHEMA),
]
# Models are shown only the list, which is shorter, but many write objects all the same.
GivenRow = Annotated[
    list[GivenCell] | dict[str, GivenCell],
    _or_else(msg('each row is a list of texts and numbers, as in [["Bolt", 4]]')),
    WithJsonSchema({"type": "array", "items": _CELL_SCHEMA}),
]


class WrittenTable(TypedDict):
    """Holds the result of `write_table`: the file, the number of rows written, and a workbook's sheet."""

    path: str
    rows: int
    sheet: NotRequired[str]


class EditedTable(TypedDict):
    """Holds the result of `edit_table`. `values` has what each new formula gives."""

    path: str
    cells: int
    sheet: NotRequired[str]
    values: NotRequired[dict[str, str]]


def _present(path: Path) -> bytes:
    return read_bytes(path, MAX_BYTES) if path.exists() else b""


def _preview(call: Call, path: Path, revise: Callable[[], "TableRevision"]) -> Callable[[], str]:
    def preview() -> str:
        revision, name = revise(), call.workspace.show(path)
        shown = content_diff(name, _present(path), revision.data, call.gate.masker.text)
        return joined(
            "\n",
            [
                shown
                or msg("writes {name} ({size})", name=name, size=previews.size_in_words(len(revision.data))),
                *revision.notes,
            ],
        )

    return preview


def _written(
    call: Call,
    path: Path,
    rows: list[GivenRow],
    columns: list[str] | None,
    sheet: str | None,
    mode: WriteMode,
) -> "TableRevision":
    from deskhand.tables import revisions

    name = call.workspace.show(path)
    if mode == "create" and path.exists():
        raise DeskhandError(
            Code.CONFLICT,
            msg("{name} already exists", name=name),
            msg('pass mode "append" to add rows or a sheet, or "overwrite"'),
        )
    revise = revisions.appended if mode == "append" else revisions.overwritten
    return revise(_present(path), name, sheet, *_as_lists(columns, rows))


def _as_lists(
    columns: list[str] | None, rows: list[GivenRow]
) -> tuple[list[str] | None, list[list[GivenCell]]]:
    """Put rows that are objects into the order of the columns, which their keys name if none are given."""
    keys = dict.fromkeys(key for row in rows if isinstance(row, dict) for key in row)
    names = columns or list(keys)
    if unknown := [repr(key) for key in keys if key not in names]:
        message = msg(
            "the rows have {unknown}, which `columns` does not name", unknown=text.name_some(unknown)
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("add it, or leave `columns` out"))
    return names or None, [list(map(row.get, names)) if isinstance(row, dict) else row for row in rows]


def _write_intent(
    call: Call,
    path: Path,
    rows: list[GivenRow],
    columns: list[str] | None,
    sheet: str | None,
    mode: WriteMode,
) -> Intent:
    preview = _preview(call, path, lambda: _written(call, path, rows, columns, sheet, mode))
    if mode == "create":
        return Intent(paths=(PathUse(path, Access.CREATE),), preview=preview)
    # It reads too: its errors name the file's sheets and columns.
    reads = (PathUse(path, Access.READ),) if path.exists() else ()
    return Intent(paths=(*paths_written(call, path), *reads), appends=mode == "append", preview=preview)


@tool(
    effect=Effect.WRITE,
    core=True,
    intent=_write_intent,
    render=lambda data: msg("wrote {count} rows to {path}", count=data["rows"], path=data["path"]),
)
def write_table(
    call: Call,
    path: WritablePath,
    rows: list[GivenRow],
    columns: list[str] | None = None,
    sheet: str | None = None,
    mode: WriteMode = "create",
) -> WrittenTable:
    """Write rows to an Excel (.xlsx) or CSV file. Mode append adds rows, by column name, or a new sheet."""
    revision = _written(call, path, rows, columns, sheet, mode)
    save_bytes(call, path, revision.data, replace=mode != "create")
    call.notes += revision.notes
    result = WrittenTable(path=call.workspace.show(path), rows=len(rows))
    if revision.sheet:
        result["sheet"] = revision.sheet
    return result


def _edited(call: Call, path: Path, cells: dict[str, GivenCell], sheet: str | None) -> "TableRevision":
    from deskhand.tables import revisions

    if not cells:
        raise DeskhandError(Code.INVALID_ARGS, msg("`cells` is empty"), msg('name a cell, as in {{"B2": 5}}'))
    if len(cells) > MAX_EDITED_CELLS:
        message = msg("one call sets at most {limit:,} cells", limit=MAX_EDITED_CELLS)
        raise DeskhandError(Code.LIMIT, message, msg("use write_table, or several calls"))
    return revisions.edited(read_bytes(path, MAX_BYTES), call.workspace.show(path), sheet, cells)


def _edit_intent(call: Call, path: Path, cells: dict[str, GivenCell], sheet: str | None) -> Intent:
    return Intent(
        paths=(*paths_written(call, path), PathUse(path, Access.READ)),
        edits=True,
        preview=_preview(call, path, lambda: _edited(call, path, cells, sheet)),
    )


def _describe_edit(data: EditedTable) -> str:
    place = (
        msg("{path}, sheet {sheet}", path=data["path"], sheet=data["sheet"])
        if "sheet" in data
        else data["path"]
    )
    values = [f"{cell} = {value}" for cell, value in data.get("values", {}).items()]
    return joined("\n", [msg("set {count} cells in {place}", count=data["cells"], place=place), *values])


@tool(effect=Effect.WRITE, intent=_edit_intent, render=_describe_edit)
def edit_table(
    call: Call,
    path: Annotated[WritablePath, Refers.TABLE],
    cells: Annotated[dict[str, GivenCell], Field(description='{"B2": 5, "C9": "=SUM(C2:C8)"}')],
    sheet: str | None = None,
) -> EditedTable:
    """Set cells or formulas in an Excel or CSV file, and keep the rest of it. The header is a row too."""
    revision = _edited(call, path, cells, sheet)
    save_bytes(call, path, revision.data)
    call.notes += revision.notes
    result = EditedTable(path=call.workspace.show(path), cells=len(cells))
    if revision.sheet:
        result["sheet"] = revision.sheet
    if revision.values:
        result["values"] = revision.values
    return result
