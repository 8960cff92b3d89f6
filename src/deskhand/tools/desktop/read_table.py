"""Defines the tool that reads a window's table or list, or exports all of it to a file."""

from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop.actions import Actions
from deskhand.desktop.element import COLLECTIONS, Element
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import msg
from deskhand.tools.desktop.targets import (
    Foreground,
    Target,
    WindowName,
    desktop_of,
    element_of,
    locator_of,
    target_intent,
    window_of,
)
from deskhand.tools.tables.output import OutputPath, check_output, output_intent, save_table

if TYPE_CHECKING:
    from deskhand.desktop.lists.view import ListRows

_ROWS_BESIDE_OUTPUT = 5
_STALE_CELLS = msg(
    "the program did not report its edits, so the changed cells were read from the screen. "
    "That needs the ocr extra and the cell in view; reopening the list also renews them"
)


class GridRows(TypedDict):
    """Holds some rows of a table or a list, and where all of them were written."""

    columns: list[str]
    rows: list[list[str]]
    truncated: NotRequired[bool]
    total_rows: NotRequired[int]
    output: NotRequired[str]
    may_have_more: NotRequired[bool]


def _intent(call: Call, target: str, window: str | None, output: Path | None) -> Intent:
    seen = target_intent(call, target, window)
    if output is None:
        return seen
    source = msg(
        "a list in {app}, which may be scrolled and have its pages turned", app=seen.app or msg("a window")
    )
    return replace(output_intent(call, output, source=source), app=seen.app)


@tool(effect=Effect.READ, untrusted=True, intent=_intent)
def ui_read_table(
    call: Call,
    target: Target = "table",
    window: WindowName | None = None,
    start: Annotated[int, Field(ge=1, description="The first row")] = 1,
    limit: Annotated[int, Field(ge=1, le=5000)] = 100,
    output: OutputPath = None,
    next_page: Annotated[str | None, Field(description="Its next-page button, if not found")] = None,
    foreground: Foreground = False,
) -> GridRows:
    """Read the rows of a table, list or sheet in a window. With `output`, export the whole list to a file.

    Example: deskhand ui read-table "table:Orders" --window Orders --limit 20
    Example: deskhand ui read-table --window Orders --output orders.xlsx
    """
    check_output(call, output)
    table = _table_of(call, target, window)
    if table.role not in COLLECTIONS:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{name} has no rows", name=table),
            msg("choose a table, list, listbox or tree"),
        )
    if output is None:
        if desktop_of(call).recheck_cells(table, every_row=True):
            call.notes.append(_STALE_CELLS)
        return _read_some(call, table, start, limit)
    found = _export(call, table, output, next_page, foreground=foreground)
    found["rows"] = found["rows"][start - 1 :][: min(limit, _ROWS_BESIDE_OUTPUT)]
    return found


def _table_of(call: Call, target: str, window: str | None) -> Element:
    """Find the call's table. A side bar does not count, nor a table that only lays out a page."""
    try:
        return element_of(call, target, window)
    except DeskhandError as error:
        if error.code != Code.AMBIGUOUS_TARGET:
            raise
        found = locator_of(call).matches(window_of(call, window, target), target)
        inner = [each for each in found if not any(each in other.ancestors() for other in found)]
        if len(inner) > 1 and target == "table":
            inner = [each for each in inner if not _is_side_bar(call, each)]
        if len(inner) != 1:
            raise
        return inner[0]


def _is_side_bar(call: Call, table: Element) -> bool:
    """Return whether a table has one column and no title, as GTK's side bars have."""
    head = desktop_of(call).grid(table, 0, 1)
    return not any(head.columns) and [len(row) for row in head.rows] == [1]


def _read_some(call: Call, table: Element, start: int, limit: int) -> GridRows:
    grid = desktop_of(call).grid(table, start - 1, limit)
    found: GridRows = {"columns": grid.columns, "rows": grid.rows}
    following = start + len(grid.rows)
    if grid.total >= following and len(grid.rows) < limit:
        call.notes.append(
            msg(
                "it has {total} rows, but exposes only those near the view: `output` gets all",
                total=grid.total,
            )
        )
        found["truncated"] = True
    elif grid.total >= following:
        call.notes.append(
            msg("more rows may follow: pass start={following}, or `output` for all", following=following)
        )
        found["truncated"] = True
    return found


def _export(call: Call, table: Element, output: Path, next_page: str | None, *, foreground: bool) -> GridRows:
    from deskhand.desktop.lists import open_ended
    from deskhand.desktop.lists.drawn_rows import has_stale_row
    from deskhand.desktop.lists.stale_lines import any_stale
    from deskhand.desktop.lists.view import LiveList
    from deskhand.desktop.lists.whole_list import PagedList

    actions = Actions(desktop_of(call), foreground, call.checkpoint)
    permit = cache(partial(_permit, call, table.window.app))
    copied = actions.desktop.backend.copied_rows(table)
    view = LiveList(actions, table, permit, call.progress, call.notes)

    def require_current(rows: list[list[str]]) -> None:
        if any_stale(call.gate.database, table.window, rows) or has_stale_row(view, rows, copied):
            raise _out_of_date(table)

    view.check_page = require_current
    if table.window.blocker:  # It could be neither scrolled nor paged.
        actions.await_clear_way(table.window)
    if any("collapsed" in part.states for part in table.walk() if part.role != "combobox"):
        view.note(msg("some rows are collapsed, and what is under them is not in the file"))
    with actions.editing():
        whole = PagedList(view, next_page).read()
    columns, rows = _as_file(table, whole)
    total = save_table(call, output, columns, rows)
    open_ended.record(call.gate.database, output, is_open_ended=bool(view.end.doubt))
    found = GridRows(columns=columns, rows=rows, total_rows=total, output=call.workspace.show(output))
    if view.end.doubt:
        found["may_have_more"] = True
    return found


def _out_of_date(table: Element) -> DeskhandError:
    return DeskhandError(
        Code.NOT_VERIFIED,
        msg(
            "{table} still reports the old text of cells that were edited, so nothing was written",
            table=table,
        ),
        msg("close the list and open it again, or have the program refresh it; then export it"),
    )


def _permit(call: Call, app: str, tool_name: str) -> None:
    """Put a step of the export to the policy as the tool that does the same."""
    call.run.authorize(replace(call, tool=tool_name, parent=call), Intent(effect=Effect.DESKTOP, app=app))


def _as_file(table: Element, whole: "ListRows") -> tuple[list[str], list[list[str]]]:
    """Name the columns that have no title, and drop those that have no text either, such as icons."""
    columns = [each for each in zip_longest(whole.columns, *whole.rows, fillvalue="") if any(each)]
    if not columns:
        hint = msg(
            "choose another table; if this one has rows, its program draws them without telling their text"
        )
        raise DeskhandError(Code.NOT_FOUND, msg("{table} holds no text", table=table), hint)
    titles, *rows = map(list, zip(*columns, strict=True))
    return [title or f"Column {number}" for number, title in enumerate(titles, 1)], rows
