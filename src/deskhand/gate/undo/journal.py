"""Covers each call that may change files, so that it can be undone."""

import errno
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import entries
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.undo import applying, foresight, jobs, threats, wording
from deskhand.gate.undo.claims import Claim, Claims, Pulse
from deskhand.gate.undo.expiry import Expiry
from deskhand.gate.undo.foresight import TOO_MANY_FILES, Foresight
from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import Change, outermost, within
from deskhand.gate.undo.scanning import TooManyFilesError, has_more_than, last_scanned
from deskhand.gate.undo.steps import OpenStep
from deskhand.gate.undo.store import Store, Tray
from deskhand.gate.undo.watching import Means, PathWatch, TreeWatch, Watch, walk

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate

logger = logging.getLogger(__name__)

_SCANNED = (Effect.COMMAND, Effect.EXTERNAL)
_EVERYWHERE = [""]
_TIDY_SECONDS = 60


class Journal:
    def __init__(self, gate: "Gate") -> None:
        self._gate = gate
        self.workspace = str(gate.workspace.root)
        self.log = Log(gate.state)
        self.store = Store(gate.home)
        self.claims = Claims(gate.state, self.store.folder / "claims", self._recover)
        self.expiry = Expiry(self.log, self.store, gate.config.undo)
        self.runs: list[str] = []  # those that have changed files through this gate
        self._means = Means(self.store, str(gate.home), gate.config.undo.max_files, self.expiry.max_bytes)
        self._open: dict[int, OpenStep] = {}  # by call
        self._pulse = Pulse()
        self._tidied = ("", 0.0)

    def foresee(self, call: Call, intent: Intent) -> Foresight:
        if intent.effect in foresight.NEVER_COVERED:
            return Foresight(warnings=(foresight.NEVER_COVERED[intent.effect],))
        if not (watched := self._watched(intent)):
            return Foresight()
        if self._has_too_many_files(intent, watched):
            settled = intent.effect in _SCANNED and self._runs_uncovered()
            return Foresight(warnings=(TOO_MANY_FILES,)) if settled else Foresight(concerns=(TOO_MANY_FILES,))
        threat = threats.of(intent, self._gate.workspace.root)
        warnings = [*foresight.at_risk(threat, self._roots(watched), self._means, self._gate.workspace)]
        if intent.effect == Effect.EXTERNAL:
            warnings.append(foresight.OUTSIDE_EFFECTS)
        return Foresight(warnings=tuple(warnings))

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
        with self.claimed(self._roots(watched), call, lends=intent.effect == Effect.EXTERNAL) as claim:
            opened = self._begin(call, intent, watched, claim)
            try:
                with self._pulse.of(claim):
                    yield
            finally:
                if opened:
                    self._end(call, self._open.pop(call.id))
        self.tidy(call.run.id)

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
        claim = self.claims.take(
            roots, own, lends=lends, checkpoint=call.checkpoint if call else lambda: None
        )
        try:
            yield claim
        finally:
            try:
                if not claim.has_work():
                    Tray(self.store, claim.name, roots).clear()
                    claim.finish()
            finally:
                claim.let_go()

    def catch_up(self) -> None:
        """Bring the log up to date before it is read: after a crash, background jobs, and the limits."""
        roots = self._scanned_roots()
        self.claims.recover(roots)
        if jobs.Jobs(self.log, self.workspace).newest and (claim := self.claims.try_take(roots)):
            try:
                watch, background = TreeWatch(self._means, roots), jobs.Jobs(self.log, self.workspace)
                since = last_scanned(self.store, self.workspace)
                watch.begin()
                background.account_for(watch.drift(), since)
            except TooManyFilesError:
                pass
            finally:
                claim.finish()
        self.tidy("")

    def tidy(self, run: str) -> None:
        """Enforce the limits, unless a step is under way somewhere. No call fails over that."""
        if run and self._tidied[0] == run and time.monotonic() < self._tidied[1] + _TIDY_SECONDS:
            return
        try:
            if self.expiry.is_due():
                if self.claims.stranded() or (claim := self.claims.try_take(_EVERYWHERE)) is None:
                    return
                try:
                    self.expiry.enforce(self.workspace)
                finally:
                    claim.finish()
            self._tidied = (run, time.monotonic())
        except (OSError, DeskhandError) as error:
            logger.warning("the undo store could not be trimmed: %s", error)

    def close(self) -> None:
        self.store.close()

    def _begin(self, call: Call, intent: Intent, watched: list[str], claim: Claim) -> bool:
        """Secure the files. False if there are too many, and the user lets the step run all the same."""
        step = Step(self.workspace, call.run.id, call.step)
        if call.run.id not in self.runs[-1:]:
            self.runs.append(call.run.id)
        try:
            self._open[call.id] = self._secure(step, intent, watched, claim)
        except TooManyFilesError:
            self._go_uncovered(call, intent, step)
        except (OSError, DeskhandError) as error:
            if isinstance(error, OSError) and error.errno == errno.ENAMETOOLONG:
                raise
            message = (
                f"nothing was changed, because no snapshot for undo could be made: {explain(error).message}"
            )
            raise DeskhandError(Code.FAILED, message, f"check that {self.store.folder} has room") from error
        return call.id in self._open

    def _secure(self, step: Step, intent: Intent, watched: list[str], claim: Claim) -> OpenStep:
        threat = threats.of(intent, self._gate.workspace.root)
        watch: Watch = (TreeWatch if intent.effect in _SCANNED else PathWatch)(self._means, watched)
        opened = OpenStep(step, claim, watch, self._means, self.log, {})
        if not isinstance(watch, TreeWatch):
            opened.begin(threat)
            return opened
        background, since = jobs.Jobs(self.log, self.workspace), last_scanned(self.store, self.workspace)
        opened.attributed = not background.running
        opened.begin(threat)
        if background.newest:
            background.account_for(watch.drift(), since)
        return opened

    def _go_uncovered(self, call: Call, intent: Intent, step: Step) -> None:
        if intent.effect not in _SCANNED or not self._runs_uncovered():
            call.authorize(Intent(command=intent.command, concerns=(TOO_MANY_FILES,)))
        marker = Change(self.workspace, None, None, lost=True)
        with self.log.state.transaction() as db:
            if intent.effect in _SCANNED:
                db.execute("REPLACE INTO undo_uncovered VALUES (?)", (os.fsencode(self.workspace),))
            self.log.add(step, [marker], {})
        call.notes += wording.losses([marker], self._gate.workspace)

    def _end(self, call: Call, step: OpenStep) -> None:
        workspace = self._gate.workspace
        try:
            changes = step.watch.changes()
            guarded = isinstance(step.watch, TreeWatch) and not (call.approved or step.approved)
            if guarded and (restored := step.put_back(changes, self._gate.policy.protects)):
                names = wording.some(restored, workspace)
                call.notes.append(f"protected, so put back: {names}. To delete one, use delete_path: it asks")
                changes = step.watch.changes()
            call.notes += wording.losses(step.close(changes), workspace)
        except (OSError, DeskhandError) as error:
            call.notes.append(
                f"the change is not yet logged for undo; the next one will: {explain(error).message}"
            )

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

    def _has_too_many_files(self, intent: Intent, watched: list[str]) -> bool:
        if intent.effect in _SCANNED and not self._runs_uncovered():
            # A tree that has been scanned is not counted again. If it has outgrown the limit, `cover` asks.
            watched = [root for root in watched if not last_scanned(self.store, root)]
        return has_more_than(self._means.max_files, watched)

    def _runs_uncovered(self) -> bool:
        sql = "SELECT 1 FROM undo_uncovered WHERE workspace = ?"
        return bool(self.log.state.query(sql, (os.fsencode(self.workspace),)))
