"""Logs the changes of background jobs, which outlast the step that started them.

A tracked job is paused before each change, so its changes are known to be its own. An untracked one shows
only in scans, which cannot tell its work from the user's.
"""

import logging
import os
import time
from collections.abc import Collection
from contextlib import ExitStack
from typing import TYPE_CHECKING

from deskhand.errors import DeskhandError
from deskhand.gate.undo.change_log import ChangeLog, StepId
from deskhand.gate.undo.changes import Change, FileInfo, differs, is_file, origins
from deskhand.gate.undo.locks import Heartbeat
from deskhand.gate.undo.open_step import OpenStep, RunningCall, UndoPolicy
from deskhand.gate.undo.store import Store
from deskhand.system.liveness import has_ended, start_time

if TYPE_CHECKING:  # only Linux can load the tracker
    from deskhand.gate.undo.tracker import ChangeTracker
    from deskhand.shell.syscalls import FileCall

logger = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 1
_NOT_LOGGED = "a job's changes are not yet logged for undo: %s"


def add_untracked_job(log: ChangeLog, step: StepId, pid: int) -> None:
    """Note a job's process, so that scans leave their findings unattributed while it runs."""
    values = (os.fsencode(step.workspace), step.run, step.number, pid, start_time(pid))
    log.database.query("INSERT INTO undo_jobs VALUES (?, ?, ?, ?, ?)", values)


class UntrackedJobs:
    """Holds the untracked jobs that may have changed a workspace since it was last scanned."""

    def __init__(self, log: ChangeLog, workspace: str) -> None:
        rows = log.database.query(
            "SELECT rowid, * FROM undo_jobs WHERE workspace = ?", (os.fsencode(workspace),)
        )
        self._log = log
        self._ended = [it["rowid"] for it in rows if not it["started"] or has_ended(it["pid"], it["started"])]
        self.running = len(rows) > len(self._ended)
        self.newest = StepId(workspace, rows[-1]["run"], rows[-1]["step"]) if rows else None

    def account_for(self, drift: list[Change], since: float, store: Store) -> None:
        """Log what changed between two scans, apart from what file tools and undo did meanwhile."""
        logged = self._log.left_since(since)
        changes = [_since_logged(change, logged) for change in drift]
        changes = [change for change in changes if differs(change.before, change.after)]
        moved = set(origins(changes).values())
        displaced = {it.path: it.before for it in changes if it.before and it.displaces(moved)}
        destroyed = {path: info for path, info in displaced.items() if is_file(info) and not info.content}
        places = {path: place for path, info in destroyed.items() if (place := store.find(info))}
        changes = [
            change._replace(attributed=False, lost=change.path in destroyed and change.path not in places)
            for change in changes
        ]
        with self._log.database.transaction() as db:
            if self.newest and any(change.visible for change in changes):
                self._log.add(self.newest, changes)
                self._log.hold(self.newest.run, {at: destroyed[path].size for path, at in places.items()})
            db.executemany("DELETE FROM undo_jobs WHERE rowid = ?", [(row,) for row in self._ended])


def _since_logged(change: Change, logged: dict[str, FileInfo | None]) -> Change:
    """Start a change from what a step left at its path. The scan wins a tie, as it names the copy."""
    left = logged.get(change.path, change.before)
    is_same = left and change.before and left._replace(version=0) == change.before._replace(version=0)
    return change if is_same else change._replace(before=left)


class TrackedJob:
    """Handles a job's paused calls, and logs its changes under the step that started or last fed it.

    Its step stays open until the job ends, and blocks no other.
    """

    def __init__(
        self,
        step: OpenStep,
        tracker: "ChangeTracker",
        heartbeat: Heartbeat,
        call: RunningCall,
        policy: UndoPolicy,
    ) -> None:
        self.tracker = tracker
        self.is_running = True
        self._step = step
        self._call = call
        self._policy = policy
        self._notes: list[str] = []
        self._logged_at = 0.0
        self._ending = ExitStack()
        self._ending.callback(step.lock.release)
        self._ending.enter_context(heartbeat.keep_fresh(step.lock))
        step.own = tracker.own
        self._begin()

    def before(self, call: "FileCall") -> int:
        """Let the tracker prepare for a paused call. Returns 0, or the error number to fail it with."""
        return self.tracker.before(call)

    def idle(self, unfinished: Collection["FileCall"]) -> bool:
        """Settle paths between calls, and log now and then. Returns True if there is more to settle."""
        if self.tracker.idle(unfinished):
            return True
        if self.tracker.has_settled_changes() and time.monotonic() > self._logged_at + _LOG_EVERY_SECONDS:
            self.log_changes()
        return False

    def failed(self, error: Exception) -> None:
        """Note that a call was refused because undo could not prepare for it."""
        self.tracker.failed(error)

    def ended(self) -> None:
        """Log what is left, once the job's last process has gone."""
        self.tracker.ended()
        self.log_changes()

    def close(self) -> None:
        """Log the last changes, and give up the job's staging area and lock."""
        with self.tracker.lock, self._ending:
            if not self.is_running:
                return
            self.is_running = False
            try:
                self._notes += self._step.finish(self._call, self._policy)
                self._step.staging.clear()
                self._step.lock.finish()
            except (OSError, DeskhandError) as error:  # the next step recovers it from its notes
                logger.warning(_NOT_LOGGED, error)

    def log_changes(self) -> None:
        """Log what the job has changed so far, and keep its step open."""
        with self.tracker.lock:
            if not self.is_running:
                return
            self._logged_at = time.monotonic()
            try:
                self._notes += self._step.finish(self._call, self._policy, goes_on=True)
                self.tracker.start_over(self._step.logged)
            except (OSError, DeskhandError) as error:
                logger.warning(_NOT_LOGGED, error)

    def continue_as(self, call: RunningCall) -> None:
        """Make the job's further changes those of this call's step, which is about to send it input."""
        with self.tracker.lock:
            if self.is_running:
                self.log_changes()
                self._call = call
                self._step.step = StepId(self._step.step.workspace, call.run_id, call.step)
                self._begin()
                self.tracker.disown()

    def take_notes(self) -> list[str]:
        """Return the notes for the job's next result, and forget them."""
        notes, self._notes = self._notes, []
        return notes + self.tracker.consent.take_notes()

    def _begin(self) -> None:
        with self._step.log.database.transaction():
            self._step.begin()
            self._step.log.add(self._step.step, [])  # which gives the step its place among the others
