"""One covered step, from its first look to its entry in the log. After a crash it is closed the same way."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deskhand.files import volumes
from deskhand.gate.undo import applying, heads, planning, watching
from deskhand.gate.undo.claims import Claim
from deskhand.gate.undo.log import Log, Step
from deskhand.gate.undo.nodes import Change, is_file, is_folder, is_sealed, origins, parents, same_content
from deskhand.gate.undo.store import Tray
from deskhand.gate.undo.watching import Means, Watch

_WORK = "step"

Protects = Callable[[Iterable[Path]], set[Path]]


@dataclass
class OpenStep:
    step: Step
    claim: Claim
    watch: Watch
    means: Means
    log: Log
    heads: heads.Heads
    attributed: bool = True
    approved: bool = False

    @classmethod
    def left_by(cls, claim: Claim, means: Means, log: Log) -> "OpenStep | None":
        if (work := claim.noted(_WORK)) is None:
            return None
        watch = watching.resume(means, work["watch"])
        return cls(Step(*work["step"]), claim, watch, means, log, work["heads"], work["attributed"])

    @property
    def tray(self) -> Tray:
        return Tray(self.means.store, self.claim.name, self.claim.roots)

    def begin(self) -> None:
        """Note what recovery needs. The files that the step may destroy are held by now."""
        self.heads = heads.read(self.step.workspace, self.watch.repositories())
        work = {"step": self.step, "heads": self.heads, "attributed": self.attributed}
        self.claim.note(_WORK, work | {"watch": self.watch.as_json()})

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
        plan = planning.plan(chosen, self.means.store, self.step.workspace)
        if plan.conflicts:  # the step put something else where their folder was
            return []
        applying.apply(plan, self.step.run, self.claim, self.means.store, self.log, lambda: None)
        return sorted(files & plan.swaps.keys())

    def close(self, changes: list[Change], *, crashed: bool = False) -> list[Change]:
        """Log the changes, keeping what they displaced, and return them as logged."""
        if not self.attributed:
            changes = [change._replace(attributed=False) for change in changes]
        elif crashed:
            end = self.claim.died_by()
            changes = [change._replace(attributed=not _is_later(change, end)) for change in changes]
        changes, kept = self._secure(changes)
        with self.log.state.transaction():
            if changes:
                self.log.add(self.step, changes, self.heads)
                self.log.hold(self.step.run, kept)
            self.claim.note(_WORK, None)
        if changes:  # the scan that is saved next must not outlast a power cut without them
            volumes.flush([*kept, f"{self.log.state.path}-wal"])
        self.watch.save()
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
                    place = tray.keep(before)
                    kept.update({place: before.size} if place else {})
                    lost = place is None
            secured.append(change._replace(lost=lost))
        return secured, kept


def _is_later(change: Change, moment: int) -> bool:
    """Whether a file was written after a step died. A deletion has no time, and is safe to undo."""
    if change.after and not is_folder(change.after):
        with suppress(OSError):
            found = os.lstat(change.path)
            return (found.st_ctime_ns if os.name == "posix" else found.st_mtime_ns) > moment
    return False
