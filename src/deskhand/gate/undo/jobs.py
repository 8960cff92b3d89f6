"""Background jobs. While one runs, a scan cannot tell whose work a change is."""

import os
from contextlib import suppress

from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import Change, differs, is_file, origins


def add(log: Log, step: Step, pid: int) -> None:
    values = (os.fsencode(step.workspace), step.run, step.number, pid, _started(pid))
    log.state.query("INSERT INTO undo_jobs VALUES (?, ?, ?, ?, ?)", values)


class Jobs:
    """The jobs that may have changed a workspace since it was last scanned."""

    def __init__(self, log: Log, workspace: str) -> None:
        rows = log.state.query(
            "SELECT rowid, * FROM undo_jobs WHERE workspace = ?", (os.fsencode(workspace),)
        )
        self._log = log
        self._ended = [
            it["rowid"] for it in rows if not it["started"] or it["started"] != _started(it["pid"])
        ]
        self.running = len(rows) > len(self._ended)
        self.newest = Step(workspace, rows[-1]["run"], rows[-1]["step"]) if rows else None

    def account_for(self, drift: list[Change], since: float) -> None:
        """Log what changed between two scans, apart from what file tools and undo did meanwhile."""
        logged = self._log.left_since(since)
        changes = [change._replace(before=logged.get(change.path, change.before)) for change in drift]
        changes = [change for change in changes if differs(change.before, change.after)]
        moved = set(origins(changes).values())
        changes = [
            change._replace(attributed=False, lost=change.path not in moved and _had_no_copy(change))
            for change in changes
        ]
        with self._log.state.transaction() as db:
            if self.newest and any(change.visible for change in changes):
                self._log.add(self.newest, changes, {})
            db.executemany("DELETE FROM undo_jobs WHERE rowid = ?", [(row,) for row in self._ended])


def _had_no_copy(change: Change) -> bool:
    return change.before is not None and is_file(change.before) and not change.before.content


def _started(pid: int) -> float | None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    return None
