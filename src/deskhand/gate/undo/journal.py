"""Covers each call that may change files, so that it can be undone."""

import errno
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.config import UndoLimits
from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import entries, volumes
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.undo import jobs, recovery, summary
from deskhand.gate.undo.changes import Change, outermost, walk, within
from deskhand.gate.undo.copies import FileCopies, LooseFile, copies_folder_name
from deskhand.gate.undo.coverage import Coverage, PathsAtRisk, paths_at_risk
from deskhand.gate.undo.locks import Heartbeat, StepLock, StepLocks
from deskhand.gate.undo.log import ChangeLog, StepId
from deskhand.gate.undo.retention import Retention
from deskhand.gate.undo.scans import TooManyFilesError, last_scanned
from deskhand.gate.undo.snapshots import PathSnapshot, SnapshotContext, TreeSnapshot
from deskhand.gate.undo.steps import OpenStep, RunningCall, UndoPolicy
from deskhand.gate.undo.store import StagingArea, Store
from deskhand.gate.workspace import Workspace
from deskhand.state import State, StorageError, before_running, is_disk_full

if TYPE_CHECKING:
    from deskhand.gate.undo.tracker import ChangeTracker

logger = logging.getLogger(__name__)

_SCANNED = (Effect.COMMAND, Effect.EXTERNAL)
_STALE_SECONDS = 1
_MAX_LOOKS = 3


class Journal:
    def __init__(
        self, state: State, home: Path, workspace: Workspace, limits: UndoLimits, policy: UndoPolicy
    ) -> None:
        self.workspace = str(workspace.root)
        self._policy = policy
        with before_running():
            self.log = ChangeLog(state)
            self.store = Store(home)
            self._context = SnapshotContext(self.store, str(home), limits)
            self.locks = StepLocks(state, home, partial(recovery.recover_lock, self._context, self.log))
            self.retention = Retention(self.log, self.store, self.locks, limits)
        self.runs: list[str] = []  # those that have changed files through this journal
        self._open: dict[int, OpenStep] = {}  # by call
        self._trackers: dict[int, ChangeTracker] = {}  # by call
        self._tracked_jobs: list[jobs.TrackedJob] = []
        self._heartbeat = Heartbeat()
        self._left_large_files = False  # the last step did, and so a running job could destroy them

    @contextmanager
    def cover(self, call: RunningCall, intent: Intent, *, is_built_in: bool) -> Iterator[None]:
        """Run the body as a step that can be undone. If it cannot be secured first, the body does not run."""
        covered = self._covered_paths(intent)
        outer = self._open_around(call)
        for step in outer:
            step.approved |= call.approved
        if (
            not covered
            or any(step.detector.covers(covered) for step in outer)
            or self.locks.is_held_by_parent(covered)
        ):
            yield
            return
        self._log_tracked_jobs()
        if intent.confined:  # which scans nothing itself
            self._follow_jobs()
        with self.locked(self._roots(covered), call, inheritable=intent.effect == Effect.EXTERNAL) as lock:
            opened = self._begin(call, intent, covered, lock, is_built_in)
            try:
                with self._heartbeat.keep_fresh(lock):
                    yield
            finally:
                self._trackers.pop(call.id, None)
                self._log_tracked_jobs()
                if opened:
                    self._end(call, self._open.pop(call.id))
        self._after_step(call)

    def tracker_of(self, call: RunningCall) -> "ChangeTracker | None":
        """Return the handler for a confined command's file calls, unless a scan covers the command."""
        return self._trackers.get(call.id)

    def track_job(self, call: RunningCall, command: str) -> jobs.TrackedJob:
        """Open a step that lasts for as long as a background job runs."""
        lock = self.locks.share(self._scanned_roots())
        tracker = self._new_tracker(call, command, lock, can_ask=False)
        step = StepId(self.workspace, call.run_id, call.step)
        job = jobs.TrackedJob(
            OpenStep(step, lock, tracker, self._context, self.log),
            tracker,
            self._heartbeat,
            call,
            self._policy,
        )
        self._tracked_jobs = [*(it for it in self._tracked_jobs if it.is_running), job]
        return job

    def job_started(self, call: RunningCall, pid: int) -> None:
        """From now until the process ends, what scans find is unattributed."""
        jobs.add_untracked_job(self.log, StepId(self.workspace, call.run_id, call.step), pid)
        if step := self._open.get(call.id):
            step.attributed = False

    def created_by(self, run: str, path: Path) -> bool:
        """Whether the run made this file, or this folder and all in it, and nobody has changed it since."""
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
        """Hold the roots against every other step. Work still noted at the end is left to recovery."""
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
        """Hold back the file calls of this gate's jobs while an undo or a redo changes these paths."""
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
        self.retention.enforce(self.workspace)

    def flush(self) -> None:
        """Write the log and the store's database to the disk, so that they outlast a power cut."""
        volumes.flush([f"{state.path}-wal" for state in (self.store.db, self.log.state)])

    def close(self) -> None:
        for job in self._tracked_jobs:
            job.close()
        self.store.close()

    def _begin(
        self, call: RunningCall, intent: Intent, covered: list[str], lock: StepLock, is_built_in: bool
    ) -> bool:
        """Secure the files. False if that cannot be done, and the user lets the step run all the same."""
        step = StepId(self.workspace, call.run_id, call.step)
        if call.run_id not in self.runs[-1:]:
            self.runs.append(call.run_id)
        if intent.confined:
            tracker = self._new_tracker(call, intent.command or "", lock, can_ask=True)
            self._open[call.id] = OpenStep(step, lock, tracker, self._context, self.log)
            with before_running():
                self._open[call.id].begin()
            self._trackers[call.id] = tracker
            return True
        risk = paths_at_risk(call, intent, is_built_in)
        coverage = Coverage(call, intent, risk, self.store, StagingArea(self.store, lock.name, lock.roots))
        named = [path for path in outermost(risk.named) if any(within(path, root) for root in covered)]
        cause = None
        try:
            for detector in self._snapshots(intent, risk, named if risk.is_literal else covered, lock):
                if not (
                    cause := self._secure(
                        call, OpenStep(step, lock, detector, self._context, self.log), coverage
                    )
                ):
                    return True
        except (OSError, StorageError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
                raise
            message = (
                f"{call.tool} did not run, as no snapshot for undo could be made: {explain(error).message}"
            )
            raise DeskhandError(Code.FAILED, message, explain(error).hint) from error
        coverage.give_up(named if risk.is_literal else covered, str(cause))
        marker = Change(self.workspace, None, None, lost=True)
        with suppress(StorageError), self.log.state.transaction():
            self.log.add(step, [marker])
        call.notes += summary.loss_warnings([marker], call.workspace)
        return False

    def _new_tracker(
        self, call: RunningCall, command: str, lock: StepLock, *, can_ask: bool
    ) -> "ChangeTracker":
        from deskhand.gate.undo.consent import UsersConsent
        from deskhand.gate.undo.tracker import ChangeTracker

        consent = UsersConsent(call, command, self.log, can_ask=can_ask)
        return ChangeTracker(self.store, lock.name, lock.roots, self._context.home, consent)

    def _log_tracked_jobs(self) -> None:
        for job in self._tracked_jobs:
            job.log_changes()

    def _snapshots(
        self, intent: Intent, risk: PathsAtRisk, paths: list[str], lock: StepLock
    ) -> Iterator[PathSnapshot | TreeSnapshot]:
        """Yield the ways to watch a step, the best first. A literal command can do without a scan."""
        if intent.effect in _SCANNED:
            yield self._tree_snapshot()
        if intent.effect not in _SCANNED or risk.is_literal:
            detector = PathSnapshot(self._context, paths, FileCopies(self.store, lock.name, lock.roots))
            detector.in_place = risk.rewrites_any
            yield detector

    def _secure(self, call: RunningCall, step: OpenStep, coverage: Coverage) -> str | None:
        """Open the step, or return why its watch cannot cover it."""
        detector = step.detector
        assert isinstance(detector, PathSnapshot | TreeSnapshot)
        try:
            for _ in range(_MAX_LOOKS):
                files = self._scan(step, detector) if isinstance(detector, TreeSnapshot) else detector.begin()
                looked = time.monotonic()
                detector.copies.drop_unused()
                coverage.secure(
                    files,
                    detector.copies,
                    detector.unreadable() if isinstance(detector, TreeSnapshot) else detector.unread,
                )
                # What the user saved during a long copy or a question is not the step's work.
                if time.monotonic() < looked + _STALE_SECONDS:
                    break
            step.begin()
            self.flush()
        except TooManyFilesError:
            limit = self._context.limits.max_files
            return f"there are more files than undo can cover (`max_files` is {limit:,})"
        except (OSError, StorageError) as error:
            if not is_disk_full(error):
                raise
            return "the disk of deskhand's home is full"
        self._open[call.id] = step
        return None

    def _scan(self, step: OpenStep, detector: TreeSnapshot) -> dict[str, LooseFile]:
        background, since = (
            jobs.UntrackedJobs(self.log, self.workspace),
            last_scanned(self.store, self.workspace),
        )
        step.attributed = not background.running
        files = detector.begin()
        if background.newest:
            background.account_for(detector.drift(), since, self.store)
        if not background.running:
            detector.copies.drop_where_short_of_room()
        return files

    def _tree_snapshot(self) -> TreeSnapshot:
        roots = self._scanned_roots()
        return TreeSnapshot(
            self._context, roots, FileCopies(self.store, copies_folder_name(self.workspace), roots)
        )

    def _follow_jobs(self) -> None:
        """Log what background jobs have changed, and copy the new files that a running one could destroy."""
        if not jobs.UntrackedJobs(self.log, self.workspace).newest:
            return
        if (lock := self.locks.try_acquire(self._scanned_roots())) is None:
            return
        try:
            detector, background = self._tree_snapshot(), jobs.UntrackedJobs(self.log, self.workspace)
            since = last_scanned(self.store, self.workspace)
            files = detector.begin()
            background.account_for(detector.drift(), since, self.store)
            detector.copies.drop_unused()
            if background.running:
                detector.copies.add(files, files, lambda _done, _total: None)
        except TooManyFilesError:
            pass
        finally:
            lock.finish()

    def _end(self, call: RunningCall, step: OpenStep) -> None:
        try:
            call.notes += step.finish(call, self._policy)
            self._left_large_files = any(
                it.after and it.after.size and not it.after.content for it in step.logged
            )
        except (OSError, DeskhandError) as error:
            call.notes.append(f"{call.tool} ran, but is not yet logged for undo: {explain(error).message}")

    def _after_step(self, call: RunningCall) -> None:
        try:
            if self._left_large_files:
                self._follow_jobs()
            for notice in self.retention.announce():
                logger.warning(notice)
                call.notes.append(notice)
        except (OSError, StorageError) as error:
            logger.warning("the undo store could not be brought up to date: %s", error)
        self.retention.enforce(self.workspace, call.run_id)

    def _covered_paths(self, intent: Intent) -> list[str]:
        if intent.effect in _SCANNED:
            return self._scanned_roots()
        changed = (use.path for use in intent.uses if use.access.changes)
        spellings = (each for path in map(str, changed) for each in (path, entries.spelled(path)))
        return outermost(spellings) if intent.effect == Effect.WRITE else []

    def _scanned_roots(self) -> list[str]:
        return outermost([self.workspace, *map(str, self._policy.granted_folders())])

    def _roots(self, covered: list[str]) -> list[str]:
        return [self.workspace, *(path for path in covered if not within(path, self.workspace))]

    def _open_around(self, call: RunningCall) -> list[OpenStep]:
        around = [*self._open_around(call.parent)] if call.parent else []
        return [*around, step] if call.parent and (step := self._open.get(call.parent.id)) else around
