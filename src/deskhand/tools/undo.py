"""Holds the tools `undo` and `history`. The journal loads on use, as every call imports this module."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, tool
from deskhand.i18n import msg

_OF_ANOTHER = msg("it undoes the work of another run that has not finished")


def _undo_intent(call: Call, run: str | None, step: int | None) -> Intent:
    """Choose the step to take back, and state its paths so that the policy can judge the undo."""
    from deskhand.files import previews
    from deskhand.gate.undo import summary, undo_redo
    from deskhand.gate.undo.change_lists import ChangeLister
    from deskhand.gate.undo.git_paths import git_folder_of

    journal = call.gate.journal
    journal.catch_up()
    if not run:  # a session that has changed files takes back only its own
        last = undo_redo.last_step(journal, journal.runs or None)
        run, step = last.run, step or last.number
    call.prepared = run, step
    changes = [it.change for it in undo_redo.pending(journal, run, step) if it.change.visible]
    outside_git = {it.path for it in changes if not git_folder_of(it.path)}
    net_changes = summary.net_changes(changes)
    # Taking back a new secret file, or the move of its folder, needs no more approval than that step did.
    keeps_secret = {
        path
        for change, source in net_changes
        if not change.before and Path(source or change.path).name == Path(change.path).name
        for path in (change.path, source)
    }
    other = None if run in journal.runs else call.gate.audit.run(run)
    unfinished = other is not None and other.ended is None
    of_a_client = other is None or other.way == "mcp"

    def preview() -> str:
        summaries = ChangeLister(journal, run).summaries(changes)
        return msg("Take back:\n{changes}", changes=previews.listing(map(summary.format_line, summaries)))

    return Intent(
        # What undo displaces is kept, so to the policy it is a move, not a loss.
        paths=tuple(PathUse(Path(path), Access.MOVE, path in keeps_secret) for path in sorted(outside_git)),
        ask_reasons=(_OF_ANOTHER,) if unfinished else (),
        undoes_client=of_a_client and all(it.path in outside_git for it in changes),
        preview=preview,
    )


def _render_undone(data: Any) -> str:
    from deskhand.gate.undo import undo_redo

    return undo_redo.as_text(data, "Undid")


def _render_history(data: Any) -> str:
    from deskhand.gate.undo.history import as_text

    return as_text(data)


@tool(effect=Effect.OTHER, core=True, intent=_undo_intent, render=_render_undone)
def undo(
    call: Call,
    run: Annotated[str | None, Field(description="a whole run, from history")] = None,
    step: PositiveInt | None = None,
) -> Data:
    """Take back the last change to files, also a command's. Repeat to go further back."""
    from deskhand.gate.undo import undo_redo

    run, step = call.prepared
    return dict(undo_redo.undo(call.gate.writable_journal(), run, step, call=call))


@tool(effect=Effect.READ, core=True, render=_render_history)
def history(call: Call, run: str | None = None) -> Data:
    """List the recent runs that changed files; with `run`, its steps and changed files."""
    from deskhand.gate.undo.history import history as read_history

    return dict(read_history(call.gate.journal, run, limit=10, changing=True))
