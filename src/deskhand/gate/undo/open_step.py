"""Follows one covered step from its first look at the files to its entry in the log."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from deskhand.files import volumes
from deskhand.gate.intent import Intent
from deskhand.gate.undo import git_repositories, restore, restore_plan, summary
from deskhand.gate.undo.change_log import ChangeLog, StepId
from deskhand.gate.undo.changes import (
    Change,
    alike,
    is_file,
    is_folder,
    is_opaque,
    origins,
    parents,
)
from deskhand.gate.undo.locks import StepLock
from deskhand.gate.undo.snapshots import ChangeDetector, PathSnapshot, TreeSnapshot
from deskhand.gate.undo.store import StagingArea, Store
from deskhand.gate.workspace import Workspace
from deskhand.i18n import msg

STEP_WORK = "step"  # the key under which a lock saves its open step


class RunningCall(Protocol):
    """Names what the journal needs of the call that it covers. The gate's `Call` fits it."""

    tool: str
    step: int
    id: int
    approved: bool
    notes: list[str]

    @property
    def parent(self) -> "RunningCall | None":
        """Return the call that made this one, if a tool did."""

    @property
    def run_id(self) -> str:
        """Return the id of the run that the call is a step of."""

    @property
    def workspace(self) -> Workspace:
        """Return the workspace, which messages show paths relative to."""

    def authorize(self, intent: Intent) -> None:
        """Return if the policy or the user allows the intent, and otherwise raise DENIED."""

    def objections(self, intent: Intent) -> str | None:
        """Return why the policy would not allow the intent unasked, or None if it would."""

    def progress(self, done: int, total: int | None = None, message: str = "") -> None:
        """Report how far a long copy has got."""

    def checkpoint(self) -> None:
        """Raise if the caller has cancelled."""


class UndoPolicy(Protocol):
    """Names what the journal needs of the policy."""

    def granted_folders(self) -> Iterable[Path]:
        """Return the folders outside the workspace that a command may change."""

    def protects(self, paths: Iterable[Path], /) -> set[Path]:
        """Return those of the paths that may not be deleted unasked."""

    def hides(self, path: Path, /) -> bool:
        """Tell whether a file is secret, so that no diff may show it."""


@dataclass
class OpenStep:
    """Holds a step that has begun and is not yet logged. After a crash it is rebuilt, and closed alike."""

    step: StepId
    lock: StepLock
    detector: ChangeDetector
    store: Store
    log: ChangeLog
    attributed: bool = True
    approved: bool = False
    needs_its_links: bool = False  # files at risk are kept only by links, which go when the step ends
    began: float = field(default_factory=time.time)
    own: set[str] = field(default_factory=set)  # identities of a job's own files, which need no keeping
    logged: list[Change] = field(default_factory=list)  # by the last `close`

    @property
    def staging(self) -> StagingArea:
        """Return the staging area in which this step holds files."""
        return StagingArea(self.store, self.lock.name, self.lock.roots)

    def begin(self) -> None:
        """Save what recovery needs. The files that the step may destroy must be secured first."""
        self.lock.save_work(
            STEP_WORK, {"step": self.step, "attributed": self.attributed, "watch": self.detector.as_json()}
        )

    def finish(self, call: RunningCall, policy: UndoPolicy, *, goes_on: bool = False) -> list[str]:
        """Log what has changed, after putting back protected files. Returns the notes for the result."""
        notes, changes = [], self.detector.changes()
        is_guarded = not (isinstance(self.detector, PathSnapshot) or call.approved or self.approved)
        if is_guarded and (restored := self._put_back(changes, policy)):
            names = summary.name_paths(restored, call.workspace)
            notes.append(
                msg(
                    "these are protected, so they were put back: {names}. To delete one, use delete_path, "
                    "which asks first",
                    names=names,
                )
            )
            changes = self.detector.changes()
        return notes + summary.loss_warnings(self.close(changes, goes_on=goes_on), call.workspace)

    def _put_back(self, changes: list[Change], policy: UndoPolicy) -> list[str]:
        """Restore the protected files that the step deleted, and return their paths."""
        moved = set(origins(changes).values())
        copies = {change.after.content for change in changes if change.after and not change.before} - {""}
        deleted = [
            Path(path)
            for path, before, after, *_ in changes
            if before and not (after or is_folder(before) or is_opaque(before))
            if path not in moved and before.content not in copies
        ]
        files = set(map(str, policy.protects(deleted))) if deleted else set()
        if not files:
            return []
        paths = files | {parent for file in files for parent in parents(file)}
        chosen, kept = self._keep_displaced([it for it in changes if it.path in paths and not it.after])
        self.log.hold(self.step.run, kept)
        plan = restore_plan.plan_restore(chosen, self.store, self.step.workspace, {})
        if plan.conflicts:  # the step put something else where their folder was
            return []
        for path in plan.swaps:
            self.detector.include(path)
        restore.apply(plan, self.step.run, self.lock, self.store, self.log, lambda: None)
        return sorted(files & plan.swaps.keys())

    def close(self, changes: list[Change], *, crashed: bool = False, goes_on: bool = False) -> list[Change]:
        """Log the changes, keeping what they displaced, and return them as logged."""
        if not self.attributed:
            changes = [change._replace(attributed=False) for change in changes]
        elif crashed:
            end = self.lock.died_by()
            changes = [change._replace(attributed=not _is_later(change, end)) for change in changes]
        if isinstance(self.detector, TreeSnapshot):  # a scan also finds what tracked jobs have logged
            others = self.log.left_since(self.began)
            changes = [it for it in changes if it.path not in others or not alike(others[it.path], it.after)]
        changes, kept = self._keep_displaced(git_repositories.without_refreshes(changes, self.store))
        with self.log.database.transaction():
            if changes:
                self.log.add(self.step, changes)
                self.log.hold(self.step.run, kept)
            if not goes_on:
                self.lock.save_work(STEP_WORK, None)
        if changes:  # the scan that is saved next must not outlast a power cut without them
            volumes.flush([*kept, f"{self.log.database.path}-wal"])
        self.detector.save()
        self.logged = changes
        return changes

    def _keep_displaced(self, changes: list[Change]) -> tuple[list[Change], dict[str, int]]:
        """Keep the large files that were displaced, and mark the changes for which that is too late.

        Returns the changes, and the size of each kept file by its place in the store.
        """
        staging = self.staging
        moved = set(origins(changes).values())
        marked, kept = [], {}
        for change in changes:
            displaced = change.before if change.displaces(moved) else None
            lost = is_opaque(displaced)
            if displaced and is_file(displaced) and not displaced.content:
                if displaced.links > 1:
                    staging.detach(displaced)
                if place := staging.keep(displaced):
                    kept[place] = displaced.size
                lost = place is None and displaced.identity not in self.own
            marked.append(change._replace(lost=lost))
        return marked, kept


def _is_later(change: Change, moment: int) -> bool:
    """Tell whether a file was written after a step died. A deletion has no time, and is safe to undo."""
    if change.after and not is_folder(change.after):
        with suppress(OSError):
            found = os.lstat(change.path)
            return (found.st_ctime_ns if os.name == "posix" else found.st_mtime_ns) > moment
    return False
