"""Decides what an undo or a redo does to each repository that the changes touched.

A repository that nobody has used since goes back exactly. One that was used keeps all that it has now, and
only regains the objects, branches, tags and stashes that the changes took from it.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from deskhand.gate.undo import planning
from deskhand.gate.undo.git import index, paths, references
from deskhand.gate.undo.nodes import Change, Node, Observer, alike, is_file, is_folder, is_sealed, origins
from deskhand.gate.undo.store import Store, read_small
from deskhand.gate.undo.watching import walk

# Editors rewrite these in the background, which is no use of the repository.
_ROUTINE = ("index", "FETCH_HEAD")


class Reconciled(NamedTuple):
    changes: list[Change]  # to take back
    kept: dict[str, list[str]]  # the repositories that were used since, each with its branches' old places


def without_refreshes(changes: Iterable[Change], store: Store) -> list[Change]:
    """Leave out each rewrite of an index that staged nothing."""
    return [
        it
        for it in changes
        if not (_is_index(it.path) and index.same_staged(store.content(it.before), store.content(it.after)))
    ]


def reconcile(
    changes: Sequence[Change], store: Store, since: float, opened: Mapping[str, Node]
) -> Reconciled:
    """Reduce changes that began at the time `since` to those that are safe to take back."""
    result = Reconciled([], {})
    by_storage: dict[str | None, list[Change]] = {}
    for change in changes:
        by_storage.setdefault(paths.storage_of(change.path), []).append(change)
    result.changes.extend(by_storage.pop(None, ()))
    inside = {it: _merge_indexes(group, store) for it, group in by_storage.items() if it}
    used = {storage for storage, group in inside.items() if _was_used(storage, group, store, since, opened)}
    moves = origins([it for group in inside.values() for it in planning.net(group).changes.values()])
    for storage in sorted(used):
        earlier = os.path.dirname(moves.get(os.path.join(storage, "HEAD"), ""))
        if earlier in inside and not os.path.lexists(earlier):
            result.changes.extend(_moved_whole(earlier, storage))
            del inside[earlier], inside[storage]
    for storage, group in inside.items():
        if storage not in used:
            result.changes.extend(group)
        elif any(change.visible for change in group):
            total = planning.net(group).changes
            regained = references.Regained(storage, total, store)
            result.changes.extend(regained.changes)
            result.kept[storage] = regained.moved
    return result


def _is_index(path: str) -> bool:
    return os.path.basename(path) == "index" and paths.storage_of(path) is not None


def _merge_indexes(changes: list[Change], store: Store) -> list[Change]:
    """Let each change to an index end where the next began, or as the file is now, if the same is staged."""
    following: dict[str, Node | None] = {}  # by path, what the change after this one found there
    merged = list(changes)
    for position, (path, before, after, *_) in reversed(list(enumerate(changes))):
        if not _is_index(path):
            continue
        if path in following:
            found = following[path]
            content = store.content(found)
        else:
            found = Observer()(path)
            content = read_small(path, found.size) if found and is_file(found) else None
        if not alike(after, found) and index.same_staged(store.content(after), content):
            merged[position] = merged[position]._replace(after=found)
        following[path] = before
    return merged


def _was_used(
    storage: str, changes: list[Change], store: Store, since: float, opened: Mapping[str, Node]
) -> bool:
    nodes = [node for change in changes if change.path == storage for node in change[1:3]]
    if any(is_sealed(node) or (node and not is_folder(node)) for node in nodes):
        return False  # a worktree's pointer is an ordinary file, and version 1 never looked inside
    if not os.path.isdir(storage):
        return any(change.after for change in planning.net(changes).changes.values())
    if planning.has_conflicts([it for it in changes if not it.path.endswith("FETCH_HEAD")], store, opened):
        return True
    touched = {change.path for change in changes}
    return any(
        not is_folder(node)
        and node.mtime > since * 1e9
        and path not in touched
        and os.path.basename(path) not in _ROUTINE
        and os.lstat(path).st_ctime > since
        for path, node in walk(storage, "", [])
    )


def _moved_whole(earlier: str, now: str) -> Iterable[Change]:
    """Describe a repository as if it had been moved with all that it holds today."""
    for path, node in walk(now, "", []):
        yield Change(path, None, node)
        yield Change(earlier + path[len(now) :], node, None)
