"""Defines the tool that enters a table into a form."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from deskhand.automation.resume_ledger import Ledger, job_lock
from deskhand.automation.row_loop import OnError, Repeats, RowLoop, Unknown
from deskhand.desktop.element import Window
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, Refers, tool
from deskhand.i18n import msg
from deskhand.tools.desktop.targets import (
    WindowName,
    desktop_of,
    entering_intent,
    require_foreground,
    window_intent,
    window_of,
)
from deskhand.tools.jobs.arguments import NonRecords, ResultsPath, read_rows, table_paths
from deskhand.tools.jobs.summary import summary
from deskhand.tools.tables.read import DateFormat, HeaderRow, Raw, TablePath


def _intent(
    call: Call,
    window: str,
    data: Path,
    submit: str,
    limit: int | None,
    results: Path | None,
    update: bool,
    dry_run: bool,
) -> Intent:
    def preview() -> str:
        name = call.workspace.show(data)
        rows = (
            msg("every row of {name}", name=name)
            if limit is None
            else msg("the first {limit} rows of {name}", limit=limit, name=name)
        )
        if update:
            job = msg(
                "Change the record in {window!r} for {rows}, then {submit}",
                window=window,
                rows=rows,
                submit=submit,
            )
        else:
            job = msg("Enter {rows} into {window!r}, then {submit}", rows=rows, window=window, submit=submit)
        return (
            msg("{job}. The results go to {results}", job=job, results=call.workspace.show(results))
            if results
            else job
        )

    paths = table_paths(data, results, dry_run)
    if dry_run:
        return replace(window_intent(call, window), effect=Effect.READ, paths=paths, preview=preview)
    return replace(entering_intent(call, None, window, leave=True), paths=paths, edits=True, preview=preview)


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
    finish: Annotated[list[str] | None, Field(description="pressed once at the end: File > Save")] = None,
    values: Annotated[dict[str, dict[str, str]] | None, Field(description="column: {cell: option}")] = None,
    key: Annotated[str | list[str] | None, Field(description="the column that names a record")] = None,
    update: Annotated[
        bool, Field(description="change the record with each row's `key` in the window's list")
    ] = False,
    lines: Annotated[
        list[str] | None, Field(description="columns for the form's grid: rows with one key are one record")
    ] = None,
    add_line: Annotated[str | None, Field(description="the button or key that adds a grid row")] = None,
    results: ResultsPath = None,
    expect: Annotated[str | None, Field(min_length=1, description="words that mean saved")] = None,
    on_error: OnError = "stop",
    unknown: Annotated[Unknown, Field(description="for a row that may have been saved earlier")] = "stop",
    repeats: Annotated[Repeats, Field(description="for rows that another table's job saved")] = "stop",
    again: Annotated[bool, Field(description="also enter rows that were saved before")] = False,
    dry_run: bool = False,
    foreground: bool = False,
    accept_unverified: bool = False,
    timeout_ms: PositiveInt | None = None,
    sheet: str | None = None,
    date_format: DateFormat = None,
    encoding: str | None = None,
    header: HeaderRow = None,
    include_hidden: bool = False,
    raw: Raw = False,
    non_records: NonRecords = "stop",
) -> Data:
    """Enter the rows of a CSV or Excel file into a window's form, and save each one.

    It reads the file and finds the fields itself. Run again, it enters only the rows that are missing.
    To change existing records, pass `key` and `update`: it finds and opens each one itself.
    """
    from deskhand.automation.driver import Driver
    from deskhand.automation.earlier_readings import EarlierReadings
    from deskhand.automation.form.cell_update_job import CellUpdateJob
    from deskhand.automation.form.column_match import FormPlan, sources_of
    from deskhand.automation.form.job import FormJob
    from deskhand.automation.records import RecordLayout
    from deskhand.desktop.protocols import cells_spared
    from deskhand.tools.jobs.outcome import JobOutcome
    from deskhand.tools.jobs.pictures import picture_of_form

    if update:
        _check_update(key, lines)
        repeats = "enter" if repeats == "stop" else repeats  # A change can be made twice with no harm.
    named = _form_window(call, window, has_lines=bool(lines))
    if not (named.handle or dry_run):
        require_foreground(
            foreground, msg("work {window} by sight, as it has no accessibility tree", window=named)
        )
    options = {
        "sheet": sheet,
        "date_format": date_format,
        "encoding": encoding,
        "header": header,
        "include_hidden": include_hidden,
        "raw": raw,
    }
    table = read_rows(
        call, data, limit, non_records, options, key=key or (), lines=lines or (), ignore=ignore or ()
    )
    earlier = EarlierReadings(data, options)
    outcome = JobOutcome(call, data, table, options, results)
    keys = (
        [table.column_named(name) for name in ([key] if isinstance(key, str) else key or ())]
        if update
        else []
    )
    ignored = [name for name in table.present(ignore or ()) if table.column_named(name) not in keys]
    sources = sources_of(table, fields or {}, ignored, constants or {}, values or {})
    layout = RecordLayout.of(table, key or (), lines or ())
    plan = FormPlan(
        sources, submit, before or (), after or (), finish or (), expect, accept_unverified, timeout_ms
    ).with_lines(layout.lines, layout.key, add_line)
    driver = Driver(call, partial(desktop_of, call), foreground=foreground)
    if update:
        job: FormJob = CellUpdateJob(
            driver,
            call.gate.database,
            named,
            plan.with_keys(keys),
            call.notes,
            table.rows,
            str(data.stat().st_mtime_ns),
        )
    else:
        job = FormJob(driver, call.gate.database, named, plan, call.notes)
    busy = msg("another job is filling in a form of {app}", app=named.app)
    lock = job_lock(call.gate.database, f"process {named.pid}", busy)
    with lock, cells_spared(update), driver.session() as checkpoint:
        job.start(may_act=not dry_run)
        ledger = Ledger(
            call.gate.database,
            call.run.id,
            job.target,
            job.ledger_cells(table.all_rows),
            earlier.version_1_keys,
            other_cells=lambda: [job.ledger_cells(table.all_rows, each) for each in earlier.columns()],
            again=again,
            dry_run=dry_run,
        )
        job.begin(ledger, table.rows)
        loop = RowLoop(ledger, call.progress, checkpoint, on_error, unknown, repeats)
        if dry_run:
            return {
                **loop.preview(table.rows),
                "mapping": job.mapping,
                **job.preview(loop.first_due(table.rows)),
            }
        result = outcome.run(loop, job, lambda: picture_of_form(call, driver, job.form.window))
        return result | {"mapping": job.mapping, "found_by": job.form.root.found_by}


def _check_update(key: str | list[str] | None, lines: list[str] | None) -> None:
    if not key:
        hint = msg("pass the column that names a record in the program's list, such as its number")
        raise DeskhandError(Code.INVALID_ARGS, msg("`update` needs `key`"), hint)
    if lines:
        hint = msg("leave out `lines`, and name those columns in `ignore`")
        raise DeskhandError(
            Code.INVALID_ARGS, msg("`update` changes a record's fields, and not its lines"), hint
        )


def _form_window(call: Call, name: str, *, has_lines: bool) -> Window:
    """Find the form's window. The last run may have stopped at a dialog that goes by the same name."""
    from deskhand.automation.dialogs import find_window

    try:
        return window_of(call, name)
    except DeskhandError as error:
        is_tied = error.code == Code.AMBIGUOUS_TARGET
        if not (is_tied and (form := find_window(desktop_of(call), name, has_lines=has_lines))):
            raise
    return window_of(call, form.id)
