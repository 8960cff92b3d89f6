"""Gives the page the folder's runs and their changes, and undoes and redoes them."""

from typing import Annotated, Any

from pydantic import Field

from deskhand.automation.job_log import JobLog
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.event_log import EventLog
from deskhand.gate.undo import diffs, history, undo_redo
from deskhand.i18n import msg
from deskhand.page.session import PageSession

RunId = Annotated[str, Field(min_length=1)]  # An empty one would stand for the newest run.


class HistoryActions:
    """Holds the actions of the history."""

    def __init__(self, session: PageSession) -> None:
        self._session = session

    def history(self, limit: Annotated[int, Field(ge=1, le=10_000)]) -> dict[str, Any]:
        """List the newest runs, and name the one that redo would bring back."""
        gate = self._session.gate
        log, runs = EventLog(gate.database), []
        for each in history.history(gate.journal, None, limit)["runs"]:
            record = gate.audit.run(each["run"])
            steps = [] if record.task else [it for it in gate.audit.calls(record.id) if it.parent is None]
            only = steps[0] if len(steps) == 1 else None
            call = only and {"tool": only.tool, "subject": history.subject(only)}
            jobs = [
                {"table": it.table, "entered": it.entered} for it in JobLog(gate.database).of_run(record.id)
            ]
            runs.append({**each, "running": log.is_running(record), "call": call, "jobs": jobs})
        return {"runs": runs, "redo": self._redoable()}

    def changes(self, run: RunId) -> dict[str, Any]:
        """Return a run's steps, and what it did to the files."""
        gate, changes = self._session.gate, None
        with suppress_codes(Code.NOT_FOUND):  # It changed none, or its undo has expired.
            changes = diffs.diff(gate.journal, gate.masker, run)
        return {"steps": history.history(gate.journal, run)["runs"][0]["steps"], "diff": changes}

    def undo(self, run: RunId, force: bool = False) -> None:
        """Start taking back a run."""
        journal = self._session.gate.writable_journal()
        self._session.worker.start("undo", lambda: undo_redo.undo(journal, run, None, force), run=run)

    def redo(self, run: RunId) -> None:
        """Start taking back the last undo, which must be that of this run."""
        journal = self._session.gate.writable_journal()
        if self._redoable() != run:
            message = msg("Another run has been undone since.")
            raise DeskhandError(Code.CONFLICT, message, msg("Redo that one first."))
        self._session.worker.start("undo", lambda: undo_redo.redo(journal), run=run, redo=True)

    def _redoable(self) -> str | None:
        journal = self._session.gate.journal
        newest = journal.log.newest_undo(journal.root)
        return newest[1] if newest else None
