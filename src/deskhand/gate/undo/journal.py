"""Covers each call that may change files, so that it can be undone.

A step locks its folders, secures what it may destroy, runs, and then logs what it changed. A sandboxed
command is tracked call by call. Any other step is compared with a snapshot that is taken before it.
"""

import errno
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.audit import AuditLog
from deskhand.config import UndoLimits
from deskhand.database import Database, StorageError, before_running, is_disk_full
from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import entries, volumes
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.undo import jobs, recovery, summary
from deskhand.gate.undo.change_log import ChangeLog, StepId
from deskhand.gate.undo.changes import Change, outermost, walk, within
from deskhand.gate.undo.coverage import Coverage, PathsAtRisk, paths_at_risk
from deskhand.gate.undo.large_copies import FileCopies, LooseFile, copies_folder_name
from deskhand.gate.undo.locks import Heartbeat, StepLock, StepLocks
from deskhand.gate.undo.open_step import OpenStep, RunningCall, UndoPolicy
from deskhand.gate.undo.retention import Retention
from deskhand.gate.undo.snapshots import (
    ChangeDetector,
    PathSnapshot,
    SnapshotContext,
    TreeSnapshot,
    folders_around,
)
from deskhand.gate.undo.store import StagingArea, Store
from deskhand.gate.undo.tree_scans import TooManyFilesError, last_scanned
from deskhand.gate.workspace import Workspace
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.gate.undo.tracker import ChangeTracker

logger = logging.getLogger(__name__)

_SCANNED = (Effect.COMMAND, Effect.EXTERNAL)
_STALE_SECONDS = 1
_MAX_LOOKS = 3


class Journal:
    """Holds the log, the store and the locks for one workspace, and opens a step for each call."""

    def __init__(
        self,
        database: Database,
        audit: AuditLog,
        home: Path,
        workspace: Workspace,
        limits: UndoLimits,
        policy: UndoPolicy,
    ) -> None:
        self.audit = audit
        self.workspace = workspace
        self.root = str(workspace.root)
        self.policy = policy
        with before_running():
            self.log = ChangeLog(database)
            self.store = Store(home)
            self._context = SnapshotContext(self.store, str(home), limits)
            self.locks = StepLocks(database, home, partial(recovery.recover_lock, self._context, self.log))
            self.retention = Retention(self.log, self.store, self.locks, limits)
        self.runs: list[str] = []  # those that have changed files through this journal
        self._open: dict[int, OpenStep] = {}  # by call
        self._trackers: dict[int, ChangeTracker] = {}  # by call
        self._tracked_jobs: list[jobs.TrackedJob] = []
        self._heartbeat = Heartbeat()
        self._left_large_files = False  # if the last step did, a running job could destroy them

    @contextmanager
    def cover(self, call: RunningCall, intent: Intent, *, is_built_in: bool) -> Iterator[None]:
        """Run the body as a step that can be undone. If it cannot be secured first, the body does not run."""
        covered = self._covered_paths(intent)
        outer = self._open_around(call)
        for step in outer:
            step.approved |= call.approved
        is_in_outer_step = any(step.detector.covers(covered) for step in outer)
        if not covered or is_in_outer_step or self.locks.is_held_by_parent(covered):
            yield
            return
        self._log_tracked_jobs()
        if intent.confined:  # its own step makes no scan
            self._follow_jobs()
        roots = [self.root, *(path for path in covered if not within(path, self.root))]
        with self.locked(roots, call, inheritable=intent.effect == Effect.EXTERNAL) as lock:
            if call.run_id not in self.runs[-1:]:
                self.runs.append(call.run_id)
            if intent.confined:
                self._begin_tracked(call, intent, lock)
            else:
                self._begin_with_snapshot(
                    call, intent, paths_at_risk(call, intent, is_built_in), covered, lock
                )
            try:
                with self._heartbeat.keep_fresh(lock):
                    yield
            finally:
                self._trackers.pop(call.id, None)
                self._log_tracked_jobs()
                if opened := self._open.pop(call.id, None):
                    self._end(call, opened)
        self._after_step(call)

    def tracker_of(self, call: RunningCall) -> "ChangeTracker | None":
        """Return the handler for a confined command's file calls, unless a scan covers the command."""
        return self._trackers.get(call.id)

    def track_job(self, call: RunningCall, command: str) -> jobs.TrackedJob:
        """Open a step that lasts for as long as a background job runs."""
        lock = self.locks.share(self._scanned_roots())
        tracker = self._new_tracker(call, command, lock, can_ask=False)
        return self._as_job(call, self._new_step(call, lock, tracker), tracker)

    def can_go_on(self, call: RunningCall) -> bool:
        """Tell whether a running command would stay covered if it went on after its step."""
        return call.id in self._open and not self._open[call.id].needs_its_links

    def go_on_as_job(self, call: RunningCall, pid: int) -> jobs.TrackedJob | None:
        """Keep covering a running command after its call has returned. Returns its job, if it is tracked."""
        if (tracker := self._trackers.get(call.id)) is None:
            jobs.add_untracked_job(self.log, self._step_id(call), pid)
            return None
        step = self._open[call.id]
        step.lock = step.lock.hand_over()
        job = self._as_job(call, step, tracker)
        del self._open[call.id]
        return job

    def _as_job(self, call: RunningCall, step: OpenStep, tracker: "ChangeTracker") -> jobs.TrackedJob:
        job = jobs.TrackedJob(step, tracker, self._heartbeat, call, self.policy)
        self._tracked_jobs = [*(it for it in self._tracked_jobs if it.is_running), job]
        return job

    def job_started(self, call: RunningCall, pid: int) -> None:
        """Note an untracked job. Until its process ends, what scans find is unattributed."""
        jobs.add_untracked_job(self.log, self._step_id(call), pid)
        if step := self._open.get(call.id):
            step.attributed = False

    def created_by(self, run: str, path: Path) -> bool:
        """Tell whether the run made this file, or this folder and all in it, and it is unchanged since."""
        unread: list[str] = []
        found = False
        for each, info in walk(str(path), self._context.home, unread):
            if not (found := self.log.made(run, each, info)):
                return False
        return found and not unread

    @contextmanager
    def locked(
        self, roots: list[str], call: RunningCall | None = None, *, inheritable: bool = False
    ) -> Iterator[StepLock]:
        """Lock the roots against every other step.

        Work that is still saved at the end is left to recovery.
        """
        own = [step.lock.name for step in self._open_around(call)] if call else []
        with before_running():
            lock = self.locks.acquire(
                roots, own, inheritable=inheritable, checkpoint=call.checkpoint if call else lambda: None
            )
        try:
            yield lock
        finally:
            try:
                with suppress(StorageError):  # the step's own result counts, and recovery does the rest
                    if not lock.has_work():
                        StagingArea(self.store, lock.name, roots).clear()
                        lock.finish()
            finally:
                lock.release()

    @contextmanager
    def jobs_paused(self, paths: Collection[str]) -> Iterator[None]:
        """Hold back the file calls of tracked jobs while an undo or a redo changes these paths."""
        trackers = [job.tracker for job in self._tracked_jobs if job.is_running]
        with ExitStack() as locks:
            for tracker in trackers:
                locks.enter_context(tracker.lock)
            yield
            for tracker in trackers:
                tracker.accept_undo(paths)

    def catch_up(self) -> None:
        """Bring the log up to date before it is read: after a crash, background jobs, and the limits."""
        self.locks.recover(self._scanned_roots())
        self._log_tracked_jobs()
        self._follow_jobs()
        self.retention.enforce(self.root)

    def close(self) -> None:
        """Log what running jobs have changed, and close the store."""
        for job in self._tracked_jobs:
            job.close()
        self.store.close()

    def _begin_tracked(self, call: RunningCall, intent: Intent, lock: StepLock) -> None:
        """Open the step of a confined command, whose files are kept just as it is about to change them."""
        tracker = self._new_tracker(call, intent.command or "", lock, can_ask=True)
        self._open[call.id] = self._new_step(call, lock, tracker)
        with before_running():
            self._open[call.id].begin()
        self._trackers[call.id] = tracker

    def _begin_with_snapshot(
        self, call: RunningCall, intent: Intent, risk: PathsAtRisk, covered: list[str], lock: StepLock
    ) -> None:
        """Secure the files and open the step. If that cannot be done, ask to run it without undo."""
        coverage = Coverage(
            call, intent.command, risk, self.store, StagingArea(self.store, lock.name, lock.roots)
        )
        if risk.is_literal:
            covered = [path for path in outermost(risk.named) if any(within(path, root) for root in covered)]
        obstacle = None
        try:
            for snapshot in self._snapshots(intent, risk, covered, lock):
                obstacle = self._secure(call, lock, snapshot, coverage)
                if obstacle is None:
                    return
        except (OSError, StorageError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
                raise
            failure = explain(error)
            raise DeskhandError(
                Code.FAILED,
                msg(
                    "{tool} did not run, as no snapshot for undo could be made: {reason}",
                    tool=call.tool,
                    reason=failure.message,
                ),
                failure.hint,
            ) from error
        coverage.give_up(covered, str(obstacle))
        marker = Change(self.root, None, None, lost=True)
        with suppress(StorageError), self.log.database.transaction():
            self.log.add(self._step_id(call), [marker])
        call.notes += summary.loss_warnings([marker], call.workspace)

    def _step_id(self, call: RunningCall) -> StepId:
        return StepId(self.root, call.run_id, call.step)

    def _new_step(self, call: RunningCall, lock: StepLock, detector: ChangeDetector) -> OpenStep:
        return OpenStep(self._step_id(call), lock, detector, self.store, self.log)

    def _new_tracker(
        self, call: RunningCall, command: str, lock: StepLock, *, can_ask: bool
    ) -> "ChangeTracker":
        from deskhand.gate.undo.tracker import ChangeTracker
        from deskhand.gate.undo.tracker_consent import UsersConsent

        consent = UsersConsent(call, command, self.log, can_ask=can_ask)
        return ChangeTracker(self.store, lock.name, lock.roots, self._context.home, consent)

    def _log_tracked_jobs(self) -> None:
        for job in self._tracked_jobs:
            job.log_changes()

    def _snapshots(
        self, intent: Intent, risk: PathsAtRisk, paths: list[str], lock: StepLock
    ) -> Iterator[PathSnapshot | TreeSnapshot]:
        """Yield the snapshots that could cover a step, the best first. A literal command needs no scan."""
        if intent.effect in _SCANNED:
            yield self._tree_snapshot()
        if intent.effect not in _SCANNED or risk.is_literal:
            copies = FileCopies(self.store, lock.name, lock.roots)
            yield PathSnapshot(
                self._context, paths, folders_around(paths), copies, in_place=risk.rewrites_any
            )

    def _secure(
        self, call: RunningCall, lock: StepLock, snapshot: PathSnapshot | TreeSnapshot, coverage: Coverage
    ) -> str | None:
        """Take the snapshot and open the step. Returns the reason if the snapshot cannot cover it."""
        step = self._new_step(call, lock, snapshot)
        step.needs_its_links = not (coverage.risk.rewrites_any and isinstance(snapshot, TreeSnapshot))
        try:
            for _ in range(_MAX_LOOKS):
                files = self._scan(step, snapshot) if isinstance(snapshot, TreeSnapshot) else snapshot.begin()
                looked = time.monotonic()
                snapshot.copies.drop_unused()
                coverage.secure(files, snapshot.copies, snapshot.unread)
                # What the user saved during a long copy or a question is not the step's work.
                if time.monotonic() < looked + _STALE_SECONDS:
                    break
            step.begin()
            # What recovery needs must outlast a power cut.
            volumes.flush([f"{database.path}-wal" for database in (self.store.db, self.log.database)])
        except TooManyFilesError:
            limit = self._context.limits.max_files
            return msg("there are more files than undo can cover (`max_files` is {limit:,})", limit=limit)
        except (OSError, StorageError) as error:
            if not is_disk_full(error):
                raise
            return msg("the disk of deskhand's home is full")
        self._open[call.id] = step
        return None

    def _scan(self, step: OpenStep, snapshot: TreeSnapshot) -> dict[str, LooseFile]:
        """Scan the tree, and log what untracked jobs have changed since the last scan."""
        background = jobs.UntrackedJobs(self.log, self.root)
        since = last_scanned(self.store, self.root)
        step.attributed = not background.running
        files = snapshot.begin()
        if background.newest:
            background.account_for(snapshot.drift(), since, self.store)
        if not background.running:
            snapshot.copies.drop_where_short_of_room()
        return files

    def _tree_snapshot(self) -> TreeSnapshot:
        roots = self._scanned_roots()
        return TreeSnapshot(
            self._context, roots, FileCopies(self.store, copies_folder_name(self.root), roots)
        )

    def _follow_jobs(self) -> None:
        """Log what background jobs have changed, and copy the new files that a running one could destroy."""
        if not jobs.UntrackedJobs(self.log, self.root).newest:
            return
        if (lock := self.locks.try_acquire(self._scanned_roots())) is None:
            return
        try:
            snapshot, background = self._tree_snapshot(), jobs.UntrackedJobs(self.log, self.root)
            since = last_scanned(self.store, self.root)
            files = snapshot.begin()
            background.account_for(snapshot.drift(), since, self.store)
            snapshot.copies.drop_unused()
            if background.running:
                snapshot.copies.add(files, files, lambda _done, _total: None)
        except TooManyFilesError:
            pass
        finally:
            lock.finish()

    def _end(self, call: RunningCall, step: OpenStep) -> None:
        """Log a step's changes. A failure becomes a note, since the tool has already run."""
        try:
            call.notes += step.finish(call, self.policy)
            self._left_large_files = any(
                it.after and it.after.size and not it.after.content for it in step.logged
            )
        except (OSError, DeskhandError) as error:
            call.notes.append(
                msg(
                    "{tool} ran, but is not yet logged for undo: {reason}",
                    tool=call.tool,
                    reason=explain(error).message,
                )
            )

    def _after_step(self, call: RunningCall) -> None:
        """Protect the step's new large files from running jobs, and enforce the store's limits."""
        try:
            if self._left_large_files:
                self._follow_jobs()
            for notice in self.retention.announce():
                logger.warning(notice)
                call.notes.append(notice)
        except (OSError, StorageError) as error:
            logger.warning("the undo store could not be brought up to date: %s", error)
        self.retention.enforce(self.root, call.run_id)

    def _covered_paths(self, intent: Intent) -> list[str]:
        """Return the paths that undo must cover for an intent. There are none if it changes no file."""
        if intent.effect in _SCANNED:
            return self._scanned_roots()
        changed = (use.path for use in intent.uses if use.access.changes)
        spellings = (each for path in map(str, changed) for each in (path, entries.spelled(path)))
        return outermost(spellings) if intent.effect == Effect.WRITE else []

    def _scanned_roots(self) -> list[str]:
        return outermost([self.root, *map(str, self.policy.granted_folders())])

    def _open_around(self, call: RunningCall) -> list[OpenStep]:
        """Return the open steps of the calls that made this one, outermost first."""
        if call.parent is None:
            return []
        step = self._open.get(call.parent.id)
        return self._open_around(call.parent) + ([step] if step else [])
