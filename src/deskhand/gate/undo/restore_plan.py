"""Works out, without touching anything, what taking back some changes would do."""

import os
import stat
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from deskhand.gate.undo.changes import (
    Change,
    FileInfo,
    Observer,
    alike,
    as_opaque,
    combine,
    differs,
    is_file,
    is_folder,
    is_opaque,
    opaque_folder,
    parents,
    same_attributes,
    same_content,
    walk,
    within,
)
from deskhand.gate.undo.store import Store, digest_of, read_small


class Swap(NamedTuple):
    """Says what one path holds, what it is to hold, and where that comes from.

    It is stored as a JSON list while it is carried out, so only ever append fields.
    """

    path: str
    seen: FileInfo | None  # as it is on disk
    known_as: FileInfo | None  # the same, by the name under which the log and the store know its content
    wanted: FileInfo | None
    origin: str = ""  # where in the tree the wanted thing is now, if it was moved
    kept: str = ""  # or the store's file that has its content; with neither, the store's database has it
    staged: str = ""  # where it waits for its place
    by_rename: bool = False  # it cannot be linked there, so it is renamed there after the commit
    stays_kept: bool = False  # another step needs the store's file, so what comes back is a copy of it

    @property
    def stays(self) -> bool:
        """Tell whether what is there stays, and only gets other permissions or another time."""
        there, wanted = self.known_as, self.wanted
        if not (there and wanted and same_content(there, wanted)):
            return False
        return is_folder(there) or there.inode == wanted.inode


@dataclass
class RestorePlan:
    """Holds the swaps that take some changes back, by path, and the paths that stand in the way."""

    swaps: dict[str, Swap] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)  # changed since by someone else
    lost: list[str] = field(default_factory=list)  # never had a copy
    destroyed: list[str] = field(default_factory=list)  # those of the lost that are files, and deleted
    missing: list[str] = field(default_factory=list)  # should have a copy, which is gone
    left: list[str] = field(default_factory=list)  # made by the changes, and yet not removed

    def leave_kept(self, identities: set[str]) -> None:
        """Let these files stay in the store as they are restored."""
        for path, swap in self.swaps.items():
            if swap.kept and os.path.basename(swap.kept) in identities:
                self.swaps[path] = swap._replace(stays_kept=True)

    def changes(self) -> list[Change]:
        """Return what the swaps change, in the form that the log keeps for redo."""
        changes = (Change(path, swap.known_as, swap.wanted) for path, swap in sorted(self.swaps.items()))
        return [change for change in changes if differs(change.before, change.after)]


def plan_restore(
    changes: Sequence[Change],
    store: Store,
    workspace: str,
    opened: Mapping[str, FileInfo],
    *,
    fills_gaps: bool = False,
) -> RestorePlan:
    """Plan how to take the changes back. Conflicts are listed, and planned as if forced.

    With `fills_gaps` an absent file is no conflict. `opened` holds the closed folders that were opened for
    this, each as it was before.
    """
    planned = _Planner(changes, store, opened, fills_gaps).plan()
    _rejoin_links(planned.swaps, workspace)
    return planned


def has_conflicts(changes: Sequence[Change], store: Store, opened: Mapping[str, FileInfo]) -> bool:
    """Tell whether someone else has changed one of these paths since."""
    return bool(_Planner(changes, store, opened, fills_gaps=False).plan().conflicts)


class _Planner:
    """Builds one plan, by comparing the logged changes with what is on disk."""

    def __init__(
        self, changes: Sequence[Change], store: Store, opened: Mapping[str, FileInfo], fills_gaps: bool
    ) -> None:
        self._combined = combine(changes)
        self._never_kept = {change.before.identity for change in changes if change.lost and change.before}
        self._store = store
        self._fills_gaps = fills_gaps
        self._observe = Observer(opened)
        self._plan = RestorePlan()
        self._swaps = self._plan.swaps
        self._in_tree: dict[str, Swap] = {}  # untouched files, by the identity that the log knows

    def plan(self) -> RestorePlan:
        """Plan each change, find its content, and then check the folders that are emptied or needed."""
        for change in self._combined.changes.values():
            self._plan_change(change)
        for swap in list(self._swaps.values()):
            if swap.wanted and not swap.stays and (is_file(swap.wanted) or is_opaque(swap.wanted)):
                self._find_content(swap, swap.wanted)
        self._spare_the_irreplaceable()
        for path in sorted(self._swaps, reverse=True):
            self._check_emptied(self._swaps[path])
        for folder in {os.path.dirname(path) for path, swap in self._swaps.items() if swap.wanted}:
            self._plan_parents(folder)
        self._plan.conflicts = sorted(set(self._plan.conflicts) - set(self._plan.lost))
        return self._plan

    def _plan_change(self, change: Change) -> None:
        """Add the swap that takes one change back, and a conflict if someone has changed the path since."""
        path, wanted, expected = change.path, change.before, change.after
        if not differs(wanted, expected):
            return
        seen = self._observe(path)
        if is_opaque(wanted) or is_opaque(expected):
            seen = as_opaque(path, seen)
        if seen and wanted and is_folder(seen) and is_folder(wanted):
            self._plan_folder(change, seen, wanted)
            return
        if not change.visible:
            return
        current = _with_digest(path, seen, (expected, wanted))
        if alike(current, expected):
            if path in self._combined.interleaved:
                self._plan.conflicts.append(path)
            known = _named_like(current, expected) if current and expected else None
            self._swaps[path] = swap = Swap(path, seen, known, wanted)
            if expected and not is_folder(expected):
                self._in_tree[expected.identity] = swap
        elif not alike(current, wanted):
            if seen or not self._fills_gaps:
                self._plan.conflicts.append(path)
            self._swaps[path] = Swap(path, seen, current, wanted)

    def _plan_folder(self, change: Change, seen: FileInfo, wanted: FileInfo) -> None:
        """Plan a folder that stays, restoring only those of its attributes that the step changed."""
        # If the step left no folder, someone has made it again, and it is theirs.
        expected = change.after if change.after and is_folder(change.after) else wanted
        if wanted.mode == expected.mode:
            wanted = wanted._replace(mode=seen.mode)
        elif seen.mode not in (expected.mode, wanted.mode):
            self._plan.conflicts.append(change.path)
        if same_attributes(wanted, expected):
            wanted = wanted._replace(attributes=seen.attributes)
        if seen.mtime != expected.mtime:  # someone has worked in it since, so the old time would mislead
            wanted = wanted._replace(mtime=time.time_ns())
        self._swaps[change.path] = Swap(change.path, seen, seen, wanted)

    def _find_content(self, swap: Swap, wanted: FileInfo) -> None:
        """Find where a wanted file's content is, or drop its swap and list it as lost or missing."""
        tried: set[tuple[str, str]] = set()
        name: FileInfo | None = wanted
        while name and (name.identity, name.content) not in tried:
            tried.add((name.identity, name.content))
            if found := self._with_source(swap, name):
                self._swaps[swap.path] = found._replace(wanted=_named_like(wanted, name))
                return
            name = None if wanted.content else self._combined.later_names.get(name.identity)
        never_kept = is_opaque(wanted) or wanted.identity in self._never_kept
        (self._plan.lost if never_kept else self._plan.missing).append(swap.path)
        if never_kept and is_file(wanted) and not swap.seen:
            self._plan.destroyed.append(swap.path)
        del self._swaps[swap.path]

    def _with_source(self, swap: Swap, info: FileInfo) -> Swap | None:
        """Return the swap with the source of this content filled in, or None if there is none."""
        moved = self._in_tree.get(info.identity)
        is_moved = moved and moved.known_as and same_content(moved.known_as, info)
        if moved and is_moved and not (moved.stays and info.content):
            return swap._replace(origin=moved.path)
        if info.content:
            return swap if self._store.has(info.content) else None
        kept = self._store.find(info)
        return swap._replace(kept=kept) if kept else None

    def _spare_the_irreplaceable(self) -> None:
        """Leave what undo never removes, and what may be all that is left of something it cannot restore."""
        unrestored = (self._combined.changes[path] for path in (*self._plan.lost, *self._plan.missing))
        gone = {change.path: change.before for change in unrestored if change.before}
        inodes = {info.inode for info in gone.values()}
        stems = {os.path.splitext(path)[0] for path in gone}
        origins = {swap.origin for swap in self._swaps.values()}
        spared: set[str] = set()
        for path, swap in sorted(self._swaps.items()):
            if swap.known_as is None or swap.stays or path in origins:
                continue
            is_archive = not swap.wanted and (os.path.splitext(path)[0] in gone or path in stems)
            inside = os.path.dirname(path) in spared
            if inside or is_archive or is_opaque(swap.known_as) or _is_renamed(path, swap.known_as, inodes):
                spared.add(path)
                if not inside:
                    self._plan.left.append(path)
                del self._swaps[path]

    def _check_emptied(self, swap: Swap) -> None:
        """Leave a folder that holds others' files, or list them as conflicts if its path is needed."""
        if not is_folder(swap.seen) or swap.stays:
            return
        inside = (os.path.join(swap.path, name) for name in os.listdir(swap.path))
        others = [path for path in inside if path not in self._swaps]
        if not others:
            return
        found = {path: info for other in others for path, info in walk(other, "", [])} if swap.wanted else {}
        if not swap.wanted or any(map(is_opaque, found.values())):
            self._plan.left.append(swap.path)
            del self._swaps[swap.path]
            return
        self._plan.conflicts += others
        self._swaps.update({path: Swap(path, info, info, None) for path, info in found.items()})

    def _plan_parents(self, folder: str) -> None:
        """Plan the missing folders on the way to one that a file is restored into."""
        for path in (folder, *parents(folder)):
            swap, seen = self._swaps.get(path), self._observe(path)
            if is_folder(swap.wanted if swap else seen):
                return
            if seen and not swap:
                self._plan.conflicts.append(path)
            made = FileInfo(stat.S_IFDIR | 0o755, 0, time.time_ns(), 0, -1, -1)
            self._swaps[path] = Swap(path, seen, swap.known_as if swap else seen, made)


def _rejoin_links(swaps: dict[str, Swap], workspace: str) -> None:
    """Let a file that was a hard link of one that is still there come back as a link, not a copy."""
    wanted = {
        path: swap.wanted
        for path, swap in swaps.items()
        if swap.wanted and is_file(swap.wanted) and swap.wanted.links > 1
        if not (swap.stays or swap.origin)
    }
    sought = {info.identity: info for info in wanted.values()}
    twins = {}
    for path, info in walk(workspace, "", []) if sought else ():
        twin = sought.get(info.identity)
        if twin and path not in swaps and alike(_with_digest(path, info, [twin]), twin):
            twins[info.identity] = path
    for path, info in wanted.items():
        swaps[path] = swaps[path]._replace(origin=twins.get(info.identity, ""))


def _named_like(info: FileInfo, other: FileInfo) -> FileInfo:
    """Return `info` with the fields by which the log and the store know the content of `other`."""
    return info._replace(inode=other.inode, content=other.content, version=other.version)


def _is_renamed(path: str, info: FileInfo, inodes: set[int]) -> bool:
    """Tell whether this is a lost large file or `.git` folder by another name, not a new one on its inode."""
    return info.inode in inodes and (info.size > 0 or os.path.isfile(os.path.join(path, "HEAD")))


def _with_digest(path: str, seen: FileInfo | None, others: Sequence[FileInfo | None]) -> FileInfo | None:
    """Add a file's digest to its info, reading it only if it could equal one whose digest is known."""
    if seen and is_file(seen) and any(it and it.content and it.size == seen.size for it in others):
        data = read_small(path, seen.size)
        return seen if data is None else seen._replace(content=digest_of(data))
    return seen


def as_whole_moves(changes: Sequence[Change]) -> list[Change]:
    """Replace the changes that only moved another user's folder with the move of one opaque entry.

    Undo moves a folder's files one by one. It cannot do that in a folder such as a container leaves.
    """
    remaining = list(changes)
    for source, destination, info in _moves_of_foreign_folders(changes):
        remaining = [it for it in remaining if not (within(it.path, source) or within(it.path, destination))]
        remaining += [Change(source, info, None), Change(destination, None, info)]
    return remaining


def _moves_of_foreign_folders(changes: Sequence[Change]) -> Iterator[tuple[str, str, FileInfo]]:
    """Yield the source, destination and opaque entry of each unchanged move that took such a folder."""
    if not (foreign := [it.path for it in changes if _is_foreign_folder(it)]):
        return
    total = combine(changes).changes
    left = {it.before.inode: it.path for it in total.values() if it.before and not it.after}
    moved = {
        it.path: (left[it.after.inode], opaque_folder(it.after))
        for it in total.values()
        if it.after and is_folder(it.after) and not it.before and it.after.inode in left
    }
    tops = {min(filter(moved.__contains__, (path, *parents(path))), default="") for path in foreign} - {""}
    for top in tops:
        source, info = moved[top]
        before = {path[len(source) :]: it.before for path, it in total.items() if within(path, source)}
        after = {path[len(top) :]: it.after for path, it in total.items() if within(path, top)}
        if not any(differs(before.get(name), after.get(name)) for name in {*before, *after}):
            yield source, top, info


def _is_foreign_folder(change: Change) -> bool:
    if sys.platform == "win32" or change.before or not (change.after and is_folder(change.after)):
        return False
    return change.after.owner != os.geteuid() and not os.access(change.path, os.R_OK | os.W_OK | os.X_OK)
