"""Holds the tool `change_table`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Refers, WritablePath, tool
from deskhand.gate.undo.file_diffs import content_diff
from deskhand.i18n import joined, msg
from deskhand.tools.files.save import paths_written, save_bytes
from deskhand.tools.tables.sources import add_notes
from deskhand.tools.tables.write import MAX_BYTES

if TYPE_CHECKING:
    from deskhand.tables.revisions import TableRevision

_CHANGES = ("sort_by", "delete_rows", "delete_columns", "set", "add_rows", "rename_columns")


class ChangedTable(TypedDict):
    """Holds the result of `change_table`: the argument that named the change, and its rows or columns."""

    path: str
    change: str
    count: int


@dataclass(frozen=True)
class _TableChange:
    """Holds a call's arguments."""

    path: Path
    sort_by: str | None
    delete_rows: str | None
    delete_columns: list[str] | None
    set: dict[str, str] | None
    where: str | None
    add_rows: str | None
    sheet: str | None
    rename_columns: dict[str, str] | None

    def name(self) -> str:
        """Return the one argument that says what to do."""
        given = [name for name in _CHANGES if getattr(self, name)]
        if len(given) != 1 or (self.where and not self.set):
            message = msg("give just one of: {changes}", changes=joined(", ", _CHANGES))
            raise DeskhandError(Code.INVALID_ARGS, message, msg("`where` goes with `set`"))
        return given[0]

    def revise(self, call: Call) -> tuple["TableRevision", int]:
        """Work out the new file, and count the rows or columns that change."""
        from deskhand.tables.changes import TableChanger
        from deskhand.tables.columns import TableFile

        file = TableFile(self.path, call.workspace.show(self.path), self.sheet)
        table = TableChanger(file, read_bytes(self.path, MAX_BYTES), call.checkpoint, call.gate.masker.text)
        if self.sort_by:
            revision = table.sorted(self.sort_by)
        elif self.delete_rows:
            revision = table.without_rows(self.delete_rows)
        elif self.delete_columns:
            revision = table.without_columns(self.delete_columns)
        elif self.rename_columns:
            revision = table.with_names(self.rename_columns)
        elif self.set:
            revision = table.with_values(self.set, self.where)
        else:
            revision = table.with_rows(self.add_rows or "")
        revision.notes.extend(table.notes)
        return revision, table.count


def _intent(
    call: Call,
    path: Path,
    sort_by: str | None,
    delete_rows: str | None,
    delete_columns: list[str] | None,
    set: dict[str, str] | None,
    where: str | None,
    add_rows: str | None,
    sheet: str | None,
    rename_columns: dict[str, str] | None,
) -> Intent:
    change = _TableChange(
        path, sort_by, delete_rows, delete_columns, set, where, add_rows, sheet, rename_columns
    )

    def preview() -> str:
        before, after = read_bytes(path, MAX_BYTES), change.revise(call)[0].data
        return content_diff(call.workspace.show(path), before, after, call.gate.masker.text) or ""

    uses = (*paths_written(call, path), PathUse(path, Access.READ))
    return Intent(paths=uses, edits=True, appends=change.name() == "add_rows", preview=preview)


def _render(data: ChangedTable) -> str:
    count, path = data["count"], data["path"]
    headlines = {
        "sort_by": msg("sorted {count} row(s) of {path}", count=count, path=path),
        "delete_rows": msg("deleted {count} row(s) of {path}", count=count, path=path),
        "delete_columns": msg("deleted {count} column(s) of {path}", count=count, path=path),
        "rename_columns": msg("renamed {count} column(s) of {path}", count=count, path=path),
        "set": msg("set values in {count} row(s) of {path}", count=count, path=path),
        "add_rows": msg("added {count} row(s) to {path}", count=count, path=path),
    }
    return headlines[data["change"]]


@tool(effect=Effect.WRITE, intent=_intent, render=_render)
def change_table(
    call: Call,
    path: Annotated[WritablePath, Refers.TABLE],
    sort_by: Annotated[str | None, Field(description="as after ORDER BY: price DESC, name")] = None,
    delete_rows: Annotated[str | None, Field(description="as after WHERE: city = 'Oslo'")] = None,
    delete_columns: list[str] | None = None,
    set: Annotated[
        dict[str, str] | None, Field(description='{"total": "price * count"}; a new column is added')
    ] = None,
    where: Annotated[str | None, Field(description="the rows that `set` changes")] = None,
    add_rows: Annotated[str | None, Field(description="SELECT 'Total', SUM(price) FROM t")] = None,
    sheet: str | None = None,
    rename_columns: Annotated[dict[str, str] | None, Field(description='{"old": "new"}')] = None,
) -> ChangedTable:
    """Sort an Excel or CSV table in place, delete rows or columns, or compute a column or a row, with SQL.

    The table is called t. One call makes one change, and keeps the rest of the file.
    """
    change = _TableChange(
        path, sort_by, delete_rows, delete_columns, set, where, add_rows, sheet, rename_columns
    )
    revision, count = change.revise(call)
    save_bytes(call, path, revision.data)
    add_notes(call, revision.notes)
    return {"path": call.workspace.show(path), "change": change.name(), "count": count}
