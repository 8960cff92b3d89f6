"""Undo and history, for models and MCP clients."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.gate.call import Call
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.tool import tool
from deskhand.gate.undo import history as histories
from deskhand.gate.undo import reverting, summary
from deskhand.gate.undo.journal import Journal

_OF_ANOTHER = "it undoes the work of another run that has not finished"


def _target(call: Call, run: str | None, step: int | None) -> tuple[str, int | None]:
    """A session that has changed files takes back only its own, unless it names a run."""
    journal = call.gate.resource(Journal)
    journal.catch_up()
    if run:
        return run, step
    if (newest := journal.log.newest(journal.workspace, journal.runs or None)) is None:
        raise DeskhandError(Code.NOT_FOUND, "there is no change to undo", "history lists the runs")
    return newest.run, step or newest.number


def _undoing(call: Call, run: str | None, step: int | None) -> Intent:
    run, step = call.prepared = _target(call, run, step)
    changes = [it.change for it in reverting.pending(call.gate, run, step) if it.change.visible]
    unfinished = run not in call.gate.resource(Journal).runs and call.gate.record.run(run).ended is None

    def preview() -> str:
        told = (summary.tell(*pair, call.workspace) for pair in summary.net_changes(changes))
        return f"Take back:\n{previews.listing(map(summary.line, told))}"

    return Intent(
        # What undo displaces is kept, so to the policy it is a move, not a loss.
        paths=tuple(PathUse(Path(path), Access.MOVE) for path in {change.path for change in changes}),
        concerns=(_OF_ANOTHER,) if unfinished else (),
        preview=preview,
    )


@tool(effect=Effect.OTHER, core=True, intent=_undoing, render=lambda data: reverting.as_text(data, "Undid"))
def undo(
    call: Call,
    run: Annotated[str | None, Field(description="a whole run, from history")] = None,
    step: PositiveInt | None = None,
) -> reverting.Reverted:
    """Take back the last change to files, also a command's. Repeat to go further back."""
    run, step = call.prepared
    return reverting.undo(call.gate, run, step, call=call)


@tool(effect=Effect.READ, core=True, render=histories.as_text)
def history(call: Call, run: str | None = None) -> histories.History:
    """List the recent runs that changed files; with `run`, its steps and changed files."""
    return histories.history(call.gate, run, limit=10, changing=True)
