"""Words changes for people: what was created, modified, deleted or moved, and what undo cannot cover."""

import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deskhand.gate.intent import Effect
from deskhand.gate.undo import git_paths
from deskhand.gate.undo.changes import Change, FileInfo, combine, differs, is_folder, is_opaque, origins
from deskhand.gate.workspace import Workspace
from deskhand.i18n import joined, msg, plural

_SOME_FOLDER = FileInfo(stat.S_IFDIR, 0, 0, 0, 0, 0)

_MAX_NAMED = 10

# Each is padded to one width, in its translation too.
_CHANGE_LABELS = {
    "created": msg("created  "),
    "modified": msg("modified "),
    "deleted": msg("deleted  "),
    "moved": msg("moved    "),
}
_LABELS_AFTER_UNDO = _CHANGE_LABELS | {"created": msg("restored ")}


_COVERAGE_WARNINGS: dict[Effect | None, str] = {
    Effect.DESKTOP: msg("a desktop action cannot be undone"),
    Effect.WEB: msg("a web request cannot be undone"),
    Effect.EXTERNAL: msg("undo covers what this does to the workspace's files, and nothing else"),
}


class ChangeSummary(TypedDict):
    """Describes one change as undo, diff and history report it."""

    path: str  # a folder's ends with /
    change: Literal["created", "modified", "deleted", "moved"]
    source: NotRequired[str]
    unattributed: NotRequired[bool]
    files: NotRequired[int]  # only for a folded folder: how many files changed in it
    added: NotRequired[int]  # lines
    removed: NotRequired[int]
    diff: NotRequired[str]


def net_changes(changes: Sequence[Change]) -> list[tuple[Change, str | None]]:
    """Return what several steps come to, each change with the path that it was moved from, if any."""
    total = [
        it
        for _, it in sorted(combine(changes).changes.items())
        if it.visible and differs(it.before, it.after)
    ]
    emptied = {change.path for change in total if change.after is None}
    moves = {path: origin for path, origin in origins(total).items() if origin in emptied}
    sources = set(moves.values())
    return _fold_repositories([(it, moves.get(it.path)) for it in total if it.path not in sources])


def _fold_repositories(changes: list[tuple[Change, str | None]]) -> list[tuple[Change, str | None]]:
    """Let one change to a git folder stand for all the changes inside it."""
    folded: dict[str, tuple[Change, str | None]] = {}
    for change, source in changes:
        git_folder = git_paths.git_folder_of(change.path)
        if git_folder is None or git_folder == change.path:
            folded[change.path] = (change, source)
        elif git_folder not in folded:
            folded[git_folder] = (Change(git_folder, _SOME_FOLDER, _SOME_FOLDER, change.attributed), None)
    return list(folded.values())


def summarize(change: Change, source: str | None, workspace: Workspace) -> ChangeSummary:
    """Describe a change with paths as the workspace shows them. `source` makes it a move."""
    info = change.after or change.before
    slash = "/" if is_folder(info) or (is_opaque(info) and os.path.basename(change.path) == ".git") else ""
    item = ChangeSummary(path=workspace.show(Path(change.path)) + slash, change="modified")
    if source:
        item["change"], item["source"] = "moved", workspace.show(Path(source)) + slash
    elif not (change.before and change.after):
        item["change"] = "created" if change.after else "deleted"
    if not change.attributed:
        item["unattributed"] = True
    return item


def format_line(item: ChangeSummary, *, by_undo: bool = False) -> str:
    """Render a change on one line, such as "moved    a.txt -> b.txt". What undo creates is "restored"."""
    labels = _LABELS_AFTER_UNDO if by_undo else _CHANGE_LABELS
    path = f"{item['source']} -> {item['path']}" if "source" in item else item["path"]
    line = labels[item["change"]] + path.replace("\n", "\\n")
    if "files" in item:
        line += "  " + plural("({count:,} file)", "({count:,} files)", item["files"])
    return line + "  " + msg("(unattributed)") if "unattributed" in item else line


def name_run(run: str, step: int | None) -> str:
    """Name a run, or one of its steps, in a message."""
    return msg("run {run}", run=run) if step is None else msg("step {step} of run {run}", step=step, run=run)


def name_paths(paths: Iterable[str], workspace: Workspace) -> str:
    """Name the first few paths in a message, and count the rest."""
    ordered = sorted(set(paths))
    named = joined(", ", [workspace.show(Path(path)) for path in ordered[:_MAX_NAMED]])
    more = len(ordered) - _MAX_NAMED
    return msg("{names} and {more:,} more", names=named, more=more) if more > 0 else named


def loss_warnings(changes: Iterable[Change], workspace: Workspace) -> list[str]:
    """Word a warning for each reason why some of the changes cannot be undone."""
    by_reason: dict[str, list[str]] = {}
    for change in changes:
        if change.lost:
            by_reason.setdefault(_loss_reason(change), []).append(change.path)
    return [
        msg("cannot be undone: {paths} ({reason})", paths=name_paths(paths, workspace), reason=reason)
        for reason, paths in by_reason.items()
    ]


def repository_warnings(kept: Mapping[str, list[str]], workspace: Workspace) -> list[str]:
    """Word a note for each repository that has been used since, given with its branches' old places."""
    warnings = []
    for git_folder, moved in sorted(kept.items()):
        repository = workspace.show(Path(git_folder))
        note = msg(
            "{repository} has been used since, so it keeps its commits, branches and index, "
            "and regains what was deleted",
            repository=repository,
        )
        warnings.append(joined("; ", [note, *moved[:_MAX_NAMED]]))
    return warnings


def _loss_reason(change: Change) -> str:
    if change.before is None:
        return msg("it ran without undo, as there were too many files or too little room")
    if is_opaque(change.before):
        return (
            msg("it ran before undo kept .git folders")
            if change.path.endswith(".git")
            else msg("a socket or device")
        )
    return msg("no copy of it could be kept")


def coverage_warnings(effect: Effect | None) -> tuple[str, ...]:
    """Return what to tell a person who is asked about a call with this effect."""
    return (_COVERAGE_WARNINGS[effect],) if effect in _COVERAGE_WARNINGS else ()
