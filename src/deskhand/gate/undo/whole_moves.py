"""Moves a folder back in one piece where undo may not take it apart.

Undo moves a folder's files one by one. It cannot do that in another user's folder, as of a container.
"""

import os
import sys
from collections.abc import Iterator, Sequence

from deskhand.gate.undo.nodes import Change, differs, is_folder, parents, sealed_folder, within
from deskhand.gate.undo.planning import net


def as_whole_moves(changes: Sequence[Change]) -> list[Change]:
    """Replace the changes that only moved such a folder with the move of one sealed node."""
    remaining = list(changes)
    for source, arrival in _moves_of_foreign_folders(changes):
        assert arrival.after
        node = sealed_folder(arrival.after)
        remaining = [it for it in remaining if not (within(it.path, source) or within(it.path, arrival.path))]
        remaining += [Change(source, node, None), Change(arrival.path, None, node)]
    return remaining


def _moves_of_foreign_folders(changes: Sequence[Change]) -> Iterator[tuple[str, Change]]:
    if not (foreign := [it.path for it in changes if _is_foreign_folder(it)]):
        return
    total = net(changes).changes
    left = {it.before.inode: it.path for it in total.values() if it.before and not it.after}
    moved = {
        it.path: left[it.after.inode]
        for it in total.values()
        if it.after and is_folder(it.after) and not it.before and it.after.inode in left
    }
    tops = {min(filter(moved.__contains__, (path, *parents(path))), default="") for path in foreign} - {""}
    for top in tops:
        source = moved[top]
        before = {path[len(source) :]: it.before for path, it in total.items() if within(path, source)}
        after = {path[len(top) :]: it.after for path, it in total.items() if within(path, top)}
        if not any(differs(before.get(name), after.get(name)) for name in {*before, *after}):
            yield source, total[top]


def _is_foreign_folder(change: Change) -> bool:
    if sys.platform == "win32" or change.before or not (change.after and is_folder(change.after)):
        return False
    return change.after.owner != os.geteuid() and not os.access(change.path, os.R_OK | os.W_OK | os.X_OK)
