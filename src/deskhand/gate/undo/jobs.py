"""Background jobs. While one runs, a scan cannot tell whose work a change is."""

import os

from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import Change, Node, differs, is_file, origins, same_content
from deskhand.gate.undo.store import Store
from deskhand.system.liveness import has_ended, start_time


def add(log: Log, step: Step, pid: int) -> None:
    values = (os.fsencode(step.workspace), step.run, step.number, pid, start_time(pid))
    log.state.query("INSERT INTO undo_jobs VALUES (?, ?, ?, ?, ?)", values)


class Jobs:
    """The jobs that may have changed a workspace since it was last scanned."""

    def __init__(self, log: Log, workspace: str) -> None:
        rows = log.state.query(
            "SELECT rowid, * FROM undo_jobs WHERE workspace = ?", (os.fsencode(workspace),)
        )
        self._log = log
        self._ended = [it["rowid"] for it in rows if not it["started"] or has_ended(it["pid"], it["started"])]
        self.running = len(rows) > len(self._ended)
        self.newest = Step(workspace, rows[-1]["run"], rows[-1]["step"]) if rows else None

    def account_for(self, drift: list[Change], since: float, store: Store) -> None:
        """Log what changed between two scans, apart from what file tools and undo did meanwhile."""
        logged = self._log.left_since(since)
        changes = [_since_logged(change, logged) for change in drift]
        changes = [change for change in changes if differs(change.before, change.after)]
        moved = set(origins(changes).values())
        destroyed = {
            it.path: it.before for it in changes if it.before and it.path not in moved and _needs_a_file(it)
        }
        places = {path: place for path, node in destroyed.items() if (place := store.find(node))}
        changes = [
            change._replace(attributed=False, lost=change.path in destroyed and change.path not in places)
            for change in changes
        ]
        with self._log.state.transaction() as db:
            if self.newest and any(change.visible for change in changes):
                self._log.add(self.newest, changes)
                self._log.hold(self.newest.run, {at: destroyed[path].size for path, at in places.items()})
            db.executemany("DELETE FROM undo_jobs WHERE rowid = ?", [(row,) for row in self._ended])


def _since_logged(change: Change, logged: dict[str, Node | None]) -> Change:
    """Start a change from what a step left at its path. The scan's node wins a tie, as it names the copy."""
    left = logged.get(change.path, change.before)
    is_same = left and change.before and left._replace(version=0) == change.before._replace(version=0)
    return change if is_same else change._replace(before=left)


def _needs_a_file(change: Change) -> bool:
    """Tell whether the change destroyed content that is not in the store's database."""
    before, after = change.before, change.after
    return bool(
        before and is_file(before) and not before.content and not (after and same_content(before, after))
    )
