"""Changes as a person would tell them: created, modified, deleted, moved."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deskhand.gate.undo.git import paths as git_paths
from deskhand.gate.undo.nodes import Change, Node, differs, is_folder, is_sealed, origins
from deskhand.gate.undo.planning import net
from deskhand.gate.workspace import Workspace

_SOME_FOLDER = Node(stat.S_IFDIR, 0, 0, 0, 0, 0)


class Told(TypedDict):
    path: str  # a folder's ends with /
    change: Literal["created", "modified", "deleted", "moved"]
    source: NotRequired[str]
    unattributed: NotRequired[bool]
    diff: NotRequired[str]


def net_changes(changes: Sequence[Change]) -> list[tuple[Change, str | None]]:
    """What several steps come to, each change with the path that it was moved from."""
    total = [
        it for _, it in sorted(net(changes).changes.items()) if it.visible and differs(it.before, it.after)
    ]
    emptied = {change.path for change in total if change.after is None}
    moves = {path: origin for path, origin in origins(total).items() if origin in emptied}
    sources = set(moves.values())
    return _fold_repositories([(it, moves.get(it.path)) for it in total if it.path not in sources])


def _fold_repositories(changes: list[tuple[Change, str | None]]) -> list[tuple[Change, str | None]]:
    """Let one change to a git folder stand for all the changes inside it."""
    folded: dict[str, tuple[Change, str | None]] = {}
    for change, source in changes:
        storage = git_paths.storage_of(change.path)
        if storage is None or storage == change.path:
            folded[change.path] = (change, source)
        elif storage not in folded:
            folded[storage] = (Change(storage, _SOME_FOLDER, _SOME_FOLDER, change.attributed), None)
    return list(folded.values())


def tell(change: Change, source: str | None, workspace: Workspace) -> Told:
    node = change.after or change.before
    slash = "/" if is_folder(node) or (is_sealed(node) and os.path.basename(change.path) == ".git") else ""
    told = Told(path=workspace.show(Path(change.path)) + slash, change="modified")
    if source:
        told["change"], told["source"] = "moved", workspace.show(Path(source)) + slash
    elif not (change.before and change.after):
        told["change"] = "created" if change.after else "deleted"
    if not change.attributed:
        told["unattributed"] = True
    return told


def line(told: Told) -> str:
    path = f"{told['source']} -> {told['path']}" if "source" in told else told["path"]
    escaped = path.replace("\n", "\\n")
    return f"{told['change']:9}{escaped}{'  (unattributed)' if 'unattributed' in told else ''}"
