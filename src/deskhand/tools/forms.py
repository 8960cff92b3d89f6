"""Entering a table into a form."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt

from deskhand.automation.ledger import Ledger, exclusive
from deskhand.automation.rows import OnError, RowLoop, Unknown, records
from deskhand.desktop.element import Window
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy import Mode
from deskhand.gate.tool import Data, Refers, tool
from deskhand.tables.table import MAX_CELLS, is_total
from deskhand.tools.desktop.aiming import WindowName, desktop_of, window_intent, window_of
from deskhand.tools.desktop.screens import require_foreground, screen_of
from deskhand.tools.tables import DateFormat, TablePath

if TYPE_CHECKING:
    from deskhand.automation.steps import Presser

MAX_ROWS_SHOWN = 5


def _intent(call: Call, window: str, data: Path, submit: str, limit: int | None, dry_run: bool) -> Intent:
    def preview() -> str:
        rows = "every row" if limit is None else f"the first {limit} rows"
        return f"Enter {rows} of {call.workspace.show(data)} into {window!r}, then {submit}"

    return replace(window_intent(call, window), effect=Effect.READ if dry_run else None, preview=preview)


def summary(data: Data) -> str:
    if "missing" in data:
        pairs = ", ".join(f"{column} -> {label}" for column, label in data["mapping"].items())
        return f"Dry run: {data['missing']} rows to enter, {data['skipped']} saved before. {pairs}"
    refused = [f"row {row['row']}: {row['detail']}" for row in data["rows"] if row["status"] == "refused"]
    unverified = sum(row["status"] == "unverified" for row in data["rows"])
    counts = {
        "without evidence": unverified,
        "were saved before": data["skipped"],
        "refused": data["refused"],
    }
    said = [f"Saved {data['saved']} rows", *(f"{count} {what}" for what, count in counts.items() if count)]
    return "\n".join([", ".join(said) + ".", *refused[:MAX_ROWS_SHOWN]])


@tool(effect=Effect.DESKTOP, core=True, untrusted=True, intent=_intent, render=summary)
def fill_form(
    call: Call,
    window: WindowName,
    data: TablePath,
    submit: Annotated[str, Refers.BUTTON, Field(description="the button that saves a row")],
    limit: Annotated[NonNegativeInt | None, Field(description="only the first N rows")] = None,
    fields: Annotated[dict[str, str] | None, Field(description="column: label, where they differ")] = None,
    ignore: Annotated[list[str] | None, Field(description="columns")] = None,
    constants: Annotated[dict[str, str] | None, Field(description="label: value")] = None,
    before: Annotated[list[str] | None, Field(description="buttons to press before each row")] = None,
    after: Annotated[list[str] | None, Field(description="buttons to press after submit")] = None,
    expect: Annotated[str | None, Field(min_length=1, description="words that mean saved")] = None,
    on_error: OnError = "stop",
    unknown: Annotated[Unknown, Field(description="for a row that may have been saved earlier")] = "stop",
    again: Annotated[bool, Field(description="also enter rows that were saved before")] = False,
    dry_run: bool = False,
    foreground: bool = False,
    accept_unverified: bool = False,
    timeout_ms: PositiveInt | None = None,
    sheet: str | None = None,
    date_format: DateFormat = None,
    encoding: str | None = None,
) -> Data:
    """Enter the rows of a CSV or Excel file into a window's form, and save each one.

    It reads the file and finds the fields itself. Run again, it enters only the rows that are missing.
    """
    from deskhand.automation.form import FormFiller, Plan
    from deskhand.automation.locating import form_name
    from deskhand.automation.mapping import sources_of

    named = _form_window(call, window)
    if not (named.handle or dry_run):
        require_foreground(foreground, f"work {named} by sight, as it has no accessibility tree")
    table = read_rows(call, data, limit, sheet=sheet, date_format=date_format, encoding=encoding)
    columns, rows = records(table["columns"], table["rows"])
    sources = sources_of(columns, fields or {}, ignore or (), constants or {})
    seconds = timeout_ms / 1000 if timeout_ms else None
    plan = Plan(sources, submit, before or (), after or (), expect, accept_unverified, seconds)
    filler = FormFiller(_presser(call, named, foreground), named, plan, call.notes)
    busy = f"another job is filling in a form of {named.app}"
    with (
        exclusive(call.gate.state, f"process {named.pid}", busy),
        watching_for_stops(call, foreground) as checkpoint,
    ):
        filler.start(may_act=not dry_run)
        origin = f"{data}#{table.get('sheet', '')}"
        ledger = Ledger(call.gate.state, call.run.id, origin, form_name(filler.form.window))
        loop = RowLoop(ledger, call.progress, checkpoint, on_error, unknown, again)
        mapping = {source.column: field.label for source, field in filler.form.entries if source.column}
        if dry_run:
            return {**loop.foresee(rows), "mapping": mapping}
        filler.on_renamed = ledger.also_called
        return {**loop.run(rows, filler), "mapping": mapping, "found_by": filler.form.root.found_by}


def read_rows(call: Call, path: Path, limit: int | None, **options: Any) -> Data:
    """`read_table`'s result, for a job that enters the rows."""
    given = {name: value for name, value in options.items() if value is not None}
    table = call.invoke(
        "read_table", {"path": str(path), "limit": MAX_CELLS if limit is None else limit, **given}
    )
    rows = table["rows"]
    call.notes += [note for note in table.get("notes", ()) if "pass `encoding`" in note]
    if limit is None and rows and is_total(rows[-1]):
        hint = f"pass limit={len(rows) - 1} to leave it out, or limit={len(rows)} to enter it"
        raise DeskhandError(Code.INVALID_ARGS, "the table's last row looks like a total, not a record", hint)
    if limit is not None and len(rows) < limit:
        call.notes.append(f"the table has only {len(rows)} rows")
    return table


def _form_window(call: Call, name: str) -> Window:
    """A message box often has its form's title, and the last run may have stopped at one."""
    from deskhand.automation.program import is_modal

    try:
        return window_of(call, name)
    except DeskhandError as error:
        ids = {match.get("id") for match in error.details.get("matches", ())}
        tied = [window for window in desktop_of(call).windows() if window.id in ids] if ids else []
        forms = [window for window in tied if not is_modal(window)]
        if len(forms) != 1 or len({window.pid for window in tied}) != 1:
            raise
    return window_of(call, forms[0].id)


def _presser(call: Call, window: Window, foreground: bool) -> "Presser":
    from deskhand.automation.steps import Presser
    from deskhand.desktop.actions import Actions

    intent = Intent(effect=Effect.DESKTOP, app=window.app)

    @cache
    def permit(name: str) -> None:
        # The steps keep their elements rather than go through the tools, but the tools' rules hold for them.
        if call.gate.policy.decide(name, intent, Mode.AUTO).action != "allow":
            call.run.authorize(replace(call, tool=name, parent=call), intent)

    def keys(target: Window, chord: str) -> None:
        call.invoke("ui_press", {"keys": chord, "window": target.id, "foreground": True})

    desktop = desktop_of(call)
    return Presser(desktop, Actions(desktop, foreground=foreground), keys if foreground else None, permit)


@contextmanager
def watching_for_stops(call: Call, foreground: bool) -> Iterator[Callable[[], None]]:
    """Gives what raises once the caller, or with real input the person, wants the job to stop."""
    if not foreground:
        yield call.checkpoint
        return
    screen = screen_of(call)

    def checkpoint() -> None:
        call.checkpoint()
        screen.check()

    with screen.watching():
        yield checkpoint
