"""One covered step, from its first look to its entry in the log. After a crash it is closed the same way."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deskhand.files import volumes
from deskhand.gate.call import Call
from deskhand.gate.undo import applying, planning, watching, wording
from deskhand.gate.undo.claims import Claim
from deskhand.gate.undo.git import repositories
from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import (
    Change,
    alike,
    is_file,
    is_folder,
    is_sealed,
    origins,
    parents,
    same_content,
)
from deskhand.gate.undo.store import Tray
from deskhand.gate.undo.watching import Means, PathWatch, Watch

_WORK = "step"

Protects = Callable[[Iterable[Path]], set[Path]]


@dataclass
class OpenStep:
    step: Step
    claim: Claim
    watch: Watch
    means: Means
    log: Log
    attributed: bool = True
    approved: bool = False
    began: float = field(default_factory=time.time)
    own: set[str] = field(default_factory=set)  # identities of a job's own files, which need no keeping
    logged: list[Change] = field(default_factory=list)  # by the last `close`

    @classmethod
    def left_by(cls, claim: Claim, means: Means, log: Log) -> "OpenStep | None":
        if (work := claim.noted(_WORK)) is None:
            return None
        watch = _resume(means, claim, work["watch"])
        return cls(Step(*work["step"]), claim, watch, means, log, work["attributed"])

    @property
    def tray(self) -> Tray:
        return Tray(self.means.store, self.claim.name, self.claim.roots)

    def begin(self) -> None:
        """Note what recovery needs. The files that the step may destroy are held by now."""
        self.claim.note(
            _WORK, {"step": self.step, "attributed": self.attributed, "watch": self.watch.as_json()}
        )

    def finish(self, call: Call, *, goes_on: bool = False) -> list[str]:
        """Log what has changed, after putting back protected files. Returns the notes for the result."""
        notes, changes = [], self.watch.changes()
        is_guarded = not (isinstance(self.watch, PathWatch) or call.approved or self.approved)
        if is_guarded and (restored := self.put_back(changes, call.gate.policy.protects)):
            names = wording.some(restored, call.workspace)
            notes.append(f"protected, so put back: {names}. To delete one, use delete_path: it asks")
            changes = self.watch.changes()
        return notes + wording.losses(self.close(changes, goes_on=goes_on), call.workspace)

    def put_back(self, changes: list[Change], protects: Protects) -> list[str]:
        """Restore the protected files that the step deleted, and return their paths."""
        moved = set(origins(changes).values())
        copies = {change.after.content for change in changes if change.after and not change.before} - {""}
        deleted = [
            Path(path)
            for path, before, after, *_ in changes
            if before and not (after or is_folder(before) or is_sealed(before))
            if path not in moved and before.content not in copies
        ]
        files = set(map(str, protects(deleted))) if deleted else set()
        if not files:
            return []
        paths = files | {parent for file in files for parent in parents(file)}
        chosen, kept = self._secure([it for it in changes if it.path in paths and not it.after])
        self.log.hold(self.step.run, kept)
        plan = planning.plan(chosen, self.means.store, self.step.workspace, {})
        if plan.conflicts:  # the step put something else where their folder was
            return []
        for path in plan.swaps:
            self.watch.include(path)
        applying.apply(plan, self.step.run, self.claim, self.means.store, self.log, lambda: None)
        return sorted(files & plan.swaps.keys())

    def close(self, changes: list[Change], *, crashed: bool = False, goes_on: bool = False) -> list[Change]:
        """Log the changes, keeping what they displaced, and return them as logged."""
        if not self.attributed:
            changes = [change._replace(attributed=False) for change in changes]
        elif crashed:
            end = self.claim.died_by()
            changes = [change._replace(attributed=not _is_later(change, end)) for change in changes]
        if isinstance(self.watch, watching.TreeWatch):  # a scan also finds what paused jobs have logged
            others = self.log.left_since(self.began)
            changes = [it for it in changes if it.path not in others or not alike(others[it.path], it.after)]
        changes, kept = self._secure(repositories.without_refreshes(changes, self.means.store))
        with self.log.state.transaction():
            if changes:
                self.log.add(self.step, changes)
                self.log.hold(self.step.run, kept)
            if not goes_on:
                self.claim.note(_WORK, None)
        if changes:  # the scan that is saved next must not outlast a power cut without them
            volumes.flush([*kept, f"{self.log.state.path}-wal"])
        self.watch.save()
        self.logged = changes
        return changes

    def _secure(self, changes: list[Change]) -> tuple[list[Change], dict[str, int]]:
        """Keep the large files that were displaced, and mark the changes for which that is too late."""
        tray = self.tray
        moved = set(origins(changes).values())
        secured, kept = [], {}
        for change in changes:
            before, after = change.before, change.after
            lost = False
            if before and change.path not in moved and not (after and same_content(before, after)):
                lost = is_sealed(before)
                if is_file(before) and not before.content:
                    if before.links > 1:
                        tray.detach(before)
                    place = tray.keep(before)
                    kept.update({place: before.size} if place else {})
                    lost = place is None and before.identity not in self.own
            secured.append(change._replace(lost=lost))
        return secured, kept


def _resume(means: Means, claim: Claim, noted: dict[str, Any]) -> Watch:
    if sys.platform != "linux" or "tracked" not in noted:
        return watching.resume(means, noted)
    from deskhand.gate.undo.tracking.consent import Consent
    from deskhand.gate.undo.tracking.tracker import ChangeTracker

    tracker = ChangeTracker(means.store, claim.name, claim.roots, means.home, Consent())
    tracker.resume()
    return tracker


def _is_later(change: Change, moment: int) -> bool:
    """Whether a file was written after a step died. A deletion has no time, and is safe to undo."""
    if change.after and not is_folder(change.after):
        with suppress(OSError):
            found = os.lstat(change.path)
            return (found.st_ctime_ns if os.name == "posix" else found.st_mtime_ns) > moment
    return False
