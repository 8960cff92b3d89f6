"""Covers each call that may change files, so that it can be undone."""

import errno
import logging
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import entries, volumes
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.undo import applying, jobs, wording
from deskhand.gate.undo.claims import EVERYWHERE, Claim, Claims, Pulse
from deskhand.gate.undo.copies import Copies, LooseFile, name_for
from deskhand.gate.undo.coverage import Coverage, threats_of
from deskhand.gate.undo.expiry import Expiry
from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import Change, outermost, within
from deskhand.gate.undo.scanning import TooManyFilesError, last_scanned
from deskhand.gate.undo.steps import OpenStep
from deskhand.gate.undo.store import Store, Tray
from deskhand.gate.undo.threats import Threats
from deskhand.gate.undo.watching import Means, PathWatch, TreeWatch, walk
from deskhand.state import StorageError, before_running, is_disk_full

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate
    from deskhand.gate.undo.tracking.jobs import TrackedJob
    from deskhand.gate.undo.tracking.tracker import ChangeTracker

logger = logging.getLogger(__name__)

_SCANNED = (Effect.COMMAND, Effect.EXTERNAL)
_TIDY_SECONDS = 60
_STALE_SECONDS = 1
_MAX_LOOKS = 3


class Journal:
    def __init__(self, gate: "Gate") -> None:
        self._gate = gate
        self.workspace = str(gate.workspace.root)
        with before_running():
            self.log = Log(gate.state)
            self.store = Store(gate.home)
            self.claims = Claims(gate.state, self.store.folder / "claims", self._recover)
            self.expiry = Expiry(self.log, self.store, gate.config.undo)
        self.runs: list[str] = []  # those that have changed files through this gate
        self._means = Means(self.store, str(gate.home), gate.config.undo.max_files, self.expiry.max_bytes)
        self._open: dict[int, OpenStep] = {}  # by call
        self._trackers: dict[int, ChangeTracker] = {}  # by call
        self._tracked_jobs: list[TrackedJob] = []
        self._pulse = Pulse()
        self._tidied = ("", 0.0)
        self._left_large_files = False  # the last step did, and so a running job could destroy them

    @contextmanager
    def cover(self, call: Call, intent: Intent) -> Iterator[None]:
        """Run the body as a step that can be undone. If it cannot be secured first, the body does not run."""
        watched = self._watched(intent)
        outer = self._open_around(call)
        for step in outer:
            step.approved |= call.approved
        if not watched or any(step.watch.covers(watched) for step in outer) or self.claims.lent(watched):
            yield
            return
        self._log_tracked_jobs()
        if intent.confined:  # which scans nothing itself
            self._follow_jobs()
        with self.claimed(self._roots(watched), call, lends=intent.effect == Effect.EXTERNAL) as claim:
            opened = self._begin(call, intent, watched, claim)
            try:
                with self._pulse.of(claim):
                    yield
            finally:
                self._trackers.pop(call.id, None)
                self._log_tracked_jobs()
                if opened:
                    self._end(call, self._open.pop(call.id))
        self._after_step(call)

    def tracker_of(self, call: Call) -> "ChangeTracker | None":
        """Return the handler for a confined command's file calls, unless a scan covers the command."""
        return self._trackers.get(call.id)

    def track_job(self, call: Call, command: str) -> "TrackedJob":
        """Open a step that lasts for as long as a background job runs."""
        from deskhand.gate.undo.tracking.jobs import TrackedJob

        claim = self.claims.share(self._scanned_roots())
        tracker = self._new_tracker(call, command, claim, can_ask=False)
        step = Step(self.workspace, call.run.id, call.step)
        job = TrackedJob(OpenStep(step, claim, tracker, self._means, self.log), tracker, self._pulse, call)
        self._tracked_jobs = [*(it for it in self._tracked_jobs if it.is_running), job]
        return job

    def job_started(self, call: Call, pid: int) -> None:
        """From now until the process ends, what scans find is unattributed."""
        jobs.add(self.log, Step(self.workspace, call.run.id, call.step), pid)
        if step := self._open.get(call.id):
            step.attributed = False

    def created_by(self, run: str, path: Path) -> bool:
        """Whether the run made this file, or this folder and all in it, and nobody has changed it since."""
        unread: list[str] = []
        found = False
        for each, node in walk(str(path), self._means.home, unread):
            if not (found := self.log.made(run, each, node)):
                return False
        return found and not unread

    @contextmanager
    def claimed(self, roots: list[str], call: Call | None = None, *, lends: bool = False) -> Iterator[Claim]:
        """Hold the roots against every other step. Work still noted at the end is left to recovery."""
        own = [step.claim.name for step in self._open_around(call)] if call else []
        with before_running():
            claim = self.claims.take(
                roots, own, lends=lends, checkpoint=call.checkpoint if call else lambda: None
            )
        try:
            yield claim
        finally:
            try:
                with suppress(StorageError):  # the step's own result counts, and recovery does the rest
                    if not claim.has_work():
                        Tray(self.store, claim.name, roots).clear()
                        claim.finish()
            finally:
                claim.let_go()

    @contextmanager
    def claimed_everywhere(self) -> Iterator[bool]:
        """Hold every workspace, so that content can leave the store. Yields False if a step has one."""
        claim = None if self.claims.stranded() else self.claims.try_take(EVERYWHERE)
        try:
            yield claim is not None
        finally:
            if claim:
                claim.finish()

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
        self.claims.recover(self._scanned_roots())
        self._log_tracked_jobs()
        self._follow_jobs()
        self.tidy("")

    def tidy(self, run: str) -> None:
        """Enforce the limits, unless a step is under way somewhere. No call fails over that."""
        if run and self._tidied[0] == run and time.monotonic() < self._tidied[1] + _TIDY_SECONDS:
            return
        try:
            if self.expiry.is_due(self.workspace):
                with self.claimed_everywhere() as is_claimed:
                    if not is_claimed:
                        return
                    self.expiry.enforce(self.workspace)
            self._tidied = (run, time.monotonic())
        except (OSError, DeskhandError) as error:
            logger.warning("the undo store could not be trimmed: %s", error)

    def flush(self) -> None:
        """Write the log and the store's database to the disk, so that they outlast a power cut."""
        volumes.flush([f"{state.path}-wal" for state in (self.store.db, self.log.state)])

    def close(self) -> None:
        for job in self._tracked_jobs:
            job.close()
        self.store.close()

    def _begin(self, call: Call, intent: Intent, watched: list[str], claim: Claim) -> bool:
        """Secure the files. False if that cannot be done, and the user lets the step run all the same."""
        step = Step(self.workspace, call.run.id, call.step)
        if call.run.id not in self.runs[-1:]:
            self.runs.append(call.run.id)
        if intent.confined:
            tracker = self._new_tracker(call, intent.command or "", claim, can_ask=True)
            self._open[call.id] = OpenStep(step, claim, tracker, self._means, self.log)
            with before_running():
                self._open[call.id].begin()
            self._trackers[call.id] = tracker
            return True
        threat = threats_of(call, intent)
        coverage = Coverage(call, intent, threat, self.store, Tray(self.store, claim.name, claim.roots))
        named = [path for path in outermost(threat.named) if any(within(path, root) for root in watched)]
        cause = None
        try:
            for watch in self._watches(intent, threat, named if threat.is_literal else watched, claim):
                if not (
                    cause := self._secure(call, OpenStep(step, claim, watch, self._means, self.log), coverage)
                ):
                    return True
        except (OSError, StorageError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
                raise
            message = (
                f"{call.tool} did not run, as no snapshot for undo could be made: {explain(error).message}"
            )
            raise DeskhandError(Code.FAILED, message, explain(error).hint) from error
        coverage.give_up(named if threat.is_literal else watched, str(cause))
        marker = Change(self.workspace, None, None, lost=True)
        with suppress(StorageError), self.log.state.transaction():
            self.log.add(step, [marker])
        call.notes += wording.losses([marker], self._gate.workspace)
        return False

    def _new_tracker(self, call: Call, command: str, claim: Claim, *, can_ask: bool) -> "ChangeTracker":
        from deskhand.gate.undo.tracking.consent import UsersConsent
        from deskhand.gate.undo.tracking.tracker import ChangeTracker

        consent = UsersConsent(call, command, self.log, can_ask=can_ask)
        return ChangeTracker(self.store, claim.name, claim.roots, self._means.home, consent)

    def _log_tracked_jobs(self) -> None:
        for job in self._tracked_jobs:
            job.log_changes()

    def _watches(
        self, intent: Intent, threat: Threats, paths: list[str], claim: Claim
    ) -> Iterator[PathWatch | TreeWatch]:
        """Yield the ways to watch a step, the best first. A literal command can do without a scan."""
        if intent.effect in _SCANNED:
            yield self._tree_watch()
        if intent.effect not in _SCANNED or threat.is_literal:
            watch = PathWatch(self._means, paths, Copies(self.store, claim.name, claim.roots))
            watch.in_place = threat.rewrites_any
            yield watch

    def _secure(self, call: Call, step: OpenStep, coverage: Coverage) -> str | None:
        """Open the step, or return why its watch cannot cover it."""
        watch = step.watch
        assert isinstance(watch, PathWatch | TreeWatch)
        try:
            for _ in range(_MAX_LOOKS):
                files = self._scan(step, watch) if isinstance(watch, TreeWatch) else watch.begin()
                looked = time.monotonic()
                watch.copies.drop_unused()
                coverage.secure(
                    files, watch.copies, watch.unreadable() if isinstance(watch, TreeWatch) else watch.unread
                )
                # What the user saved during a long copy or a question is not the step's work.
                if time.monotonic() < looked + _STALE_SECONDS:
                    break
            step.begin()
            self.flush()
        except TooManyFilesError:
            return f"there are more files than undo can cover (`max_files` is {self._means.max_files:,})"
        except (OSError, StorageError) as error:
            if not is_disk_full(error):
                raise
            return "the disk of deskhand's home is full"
        self._open[call.id] = step
        return None

    def _scan(self, step: OpenStep, watch: TreeWatch) -> dict[str, LooseFile]:
        background, since = jobs.Jobs(self.log, self.workspace), last_scanned(self.store, self.workspace)
        step.attributed = not background.running
        files = watch.begin()
        if background.newest:
            background.account_for(watch.drift(), since, self.store)
        if not background.running:
            watch.copies.drop_where_short_of_room()
        return files

    def _tree_watch(self) -> TreeWatch:
        roots = self._scanned_roots()
        return TreeWatch(self._means, roots, Copies(self.store, name_for(self.workspace), roots))

    def _follow_jobs(self) -> None:
        """Log what background jobs have changed, and copy the new files that a running one could destroy."""
        if not jobs.Jobs(self.log, self.workspace).newest:
            return
        if (claim := self.claims.try_take(self._scanned_roots())) is None:
            return
        try:
            watch, background = self._tree_watch(), jobs.Jobs(self.log, self.workspace)
            since = last_scanned(self.store, self.workspace)
            files = watch.begin()
            background.account_for(watch.drift(), since, self.store)
            watch.copies.drop_unused()
            if background.running:
                watch.copies.add(files, files, lambda _done, _total: None)
        except TooManyFilesError:
            pass
        finally:
            claim.finish()

    def _end(self, call: Call, step: OpenStep) -> None:
        try:
            call.notes += step.finish(call)
            self._left_large_files = any(
                it.after and it.after.size and not it.after.content for it in step.logged
            )
        except (OSError, DeskhandError) as error:
            call.notes.append(f"{call.tool} ran, but is not yet logged for undo: {explain(error).message}")

    def _after_step(self, call: Call) -> None:
        try:
            if self._left_large_files:
                self._follow_jobs()
            for notice in self.expiry.announce():
                logger.warning(notice)
                call.notes.append(notice)
        except (OSError, StorageError) as error:
            logger.warning("the undo store could not be brought up to date: %s", error)
        self.tidy(call.run.id)

    def _recover(self, claim: Claim) -> None:
        applying.resume(claim, self.store, self.log)
        if step := OpenStep.left_by(claim, self._means, self.log):
            step.close(step.watch.changes(), crashed=True)
        Tray(self.store, claim.name, claim.roots).clear()

    def _watched(self, intent: Intent) -> list[str]:
        if intent.effect in _SCANNED:
            return self._scanned_roots()
        changed = (use.path for use in intent.uses if use.access.changes)
        spellings = (each for path in map(str, changed) for each in (path, entries.spelled(path)))
        return outermost(spellings) if intent.effect == Effect.WRITE else []

    def _scanned_roots(self) -> list[str]:
        return outermost([self.workspace, *map(str, self._gate.policy.granted_folders())])

    def _roots(self, watched: list[str]) -> list[str]:
        return [self.workspace, *(path for path in watched if not within(path, self.workspace))]

    def _open_around(self, call: Call) -> list[OpenStep]:
        around = [*self._open_around(call.parent)] if call.parent else []
        return [*around, step] if call.parent and (step := self._open.get(call.parent.id)) else around
