"""Recovers from a crash, by finishing the work that a dead process saved with its lock.

A killed undo is finished if it was committed, and rolled back if not. A killed step is logged with the
changes that it got to, so that it can be undone like any other.
"""

import sys
from typing import Any

from deskhand.gate.undo import restore
from deskhand.gate.undo.change_log import ChangeLog, StepId
from deskhand.gate.undo.changes import FileInfo
from deskhand.gate.undo.large_copies import FileCopies
from deskhand.gate.undo.locks import StepLock
from deskhand.gate.undo.open_step import STEP_WORK, OpenStep
from deskhand.gate.undo.snapshots import ChangeDetector, PathSnapshot, SnapshotContext, TreeSnapshot
from deskhand.gate.undo.store import StagingArea


def recover_lock(context: SnapshotContext, log: ChangeLog, lock: StepLock) -> None:
    """Finish whatever the dead holder of a lock was doing, and clear its staging area."""
    restore.resume(lock, context.store, log)
    if (work := lock.saved_work(STEP_WORK)) is not None:
        detector = _load_detector(context, lock, work["watch"])
        step = OpenStep(StepId(*work["step"]), lock, detector, context.store, log, work["attributed"])
        step.close(detector.changes(), crashed=True)
    StagingArea(context.store, lock.name, lock.roots).clear()


def _load_detector(context: SnapshotContext, lock: StepLock, saved: dict[str, Any]) -> ChangeDetector:
    """Rebuild a step's change detector from what its `as_json` returned."""
    if sys.platform == "linux" and "tracked" in saved:
        from deskhand.gate.undo.tracker import ChangeTracker
        from deskhand.gate.undo.tracker_consent import Consent

        tracker = ChangeTracker(context.store, lock.name, lock.roots, context.home, Consent())
        tracker.resume()
        return tracker
    copies = FileCopies(context.store, saved.get("copies", "none"), [])
    if "roots" in saved:
        return TreeSnapshot(context, saved["roots"], copies)
    snapshot = PathSnapshot(
        context,
        saved["paths"],
        saved["around"],
        copies,
        in_place=saved.get("in_place", False),
        before={path: FileInfo(*fields) for path, fields in saved["before"].items()},
        unread=saved["unread"],
        version=saved.get("version", 1),
    )
    snapshot.remove_temporary_files()
    return snapshot
