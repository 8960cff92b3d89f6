"""How undo speaks of files and of what it cannot cover."""

from collections.abc import Iterable
from pathlib import Path

from deskhand.gate.undo.nodes import Change, is_sealed
from deskhand.gate.workspace import Workspace

_MAX_NAMED = 10

UNCOVERED = "it ran without undo, as there are too many files to cover"


def subject(run: str, step: int | None) -> str:
    return f"run {run}" if step is None else f"step {step} of run {run}"


def some(paths: Iterable[str], workspace: Workspace) -> str:
    ordered = sorted(set(paths))
    named = ", ".join(workspace.show(Path(path)) for path in ordered[:_MAX_NAMED])
    return named + (f" and {len(ordered) - _MAX_NAMED:,} more" if len(ordered) > _MAX_NAMED else "")


def losses(changes: Iterable[Change], workspace: Workspace) -> list[str]:
    """A sentence for each reason why some of the changes cannot be undone."""
    by_reason: dict[str, list[str]] = {}
    for change in changes:
        if change.lost:
            by_reason.setdefault(_reason(change), []).append(change.path)
    return [f"cannot be undone: {some(paths, workspace)} ({reason})" for reason, paths in by_reason.items()]


def _reason(change: Change) -> str:
    if change.before is None:
        return UNCOVERED
    if is_sealed(change.before):
        return "undo keeps no .git folder, socket or device"
    if change.after and change.after.inode == change.before.inode:
        return "changed in place, and beyond what undo copies"
    return "beyond what undo copies, and not held by a link"
