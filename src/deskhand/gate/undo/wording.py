"""How undo speaks of files and of what it cannot cover."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from deskhand.gate.undo.nodes import Change, is_sealed
from deskhand.gate.workspace import Workspace

_MAX_NAMED = 10

UNCOVERED = "it ran without undo, as there were too many files or too little room"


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


def kept_repositories(kept: Mapping[str, list[str]], workspace: Workspace) -> list[str]:
    """Word a note for each repository that has been used since, given with its branches' old places."""
    note = "{} has been used since, so it keeps its commits, branches and index, and regains what was deleted"
    return [
        "; ".join([note.format(workspace.show(Path(storage))), *moved[:_MAX_NAMED]])
        for storage, moved in sorted(kept.items())
    ]


def _reason(change: Change) -> str:
    if change.before is None:
        return UNCOVERED
    if is_sealed(change.before):
        return (
            "it ran before undo kept .git folders" if change.path.endswith(".git") else "a socket or device"
        )
    return "no copy of it could be kept"
