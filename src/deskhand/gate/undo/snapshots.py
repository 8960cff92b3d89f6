"""Takes a snapshot of the files before a step, and afterwards finds what the step changed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

from deskhand.config import UndoLimits
from deskhand.files import entries, write
from deskhand.gate.undo.changes import (
    Change,
    FileInfo,
    Observer,
    OpenedFolders,
    all_as_version_1,
    is_file,
    is_folder,
    parents,
    walk,
    within,
    within_any,
)
from deskhand.gate.undo.large_copies import FileCopies, LooseFile
from deskhand.gate.undo.store import MAX_SMALL_FILE_BYTES, Store, digest_of, read_small
from deskhand.gate.undo.tree_scans import TooManyFilesError, TreeScan, last_scanned

MAX_COPIED_BYTES = 256_000_000


@dataclass(frozen=True)
class SnapshotContext:
    """Holds what all of a journal's snapshots share: the store, its limits, and the last scans."""

    store: Store
    home: str
    limits: UndoLimits
    trees: dict[str, TreeScan] = field(default_factory=dict)  # as last saved, which spares loading them again

    def take_tree(self, root: str) -> TreeScan:
        """Return a root's last scan, from memory unless another process has scanned it since."""
        tree = self.trees.pop(root, None)
        if tree and tree.saved_at == last_scanned(self.store, root):
            return tree
        return TreeScan.load(self.store, root)


class ChangeDetector(Protocol):
    """Finds out what a step changed. The two snapshots do that, and so does the tracker."""

    def changes(self) -> list[Change]:
        """Return what has changed since the step began."""

    def covers(self, paths: list[str]) -> bool:
        """Tell whether it would see changes to all these paths, so that an inner call needs no step."""

    def include(self, path: str) -> None:
        """Count a change that deskhand is about to make to this path as the step's."""
        return  # a snapshot finds it anyway

    def save(self) -> None:
        """Remember the last look, to make the next step cheap."""
        return

    def as_json(self) -> dict[str, Any]:
        """Return what recovery needs to rebuild it after a crash."""


@dataclass
class PathSnapshot(ChangeDetector):
    """Covers a tool that names what it changes, at no cost for the rest of the workspace."""

    context: SnapshotContext
    paths: list[str]
    around: list[str]  # see `folders_around`
    copies: FileCopies
    in_place: bool  # the tool may write into a file, which no built-in one does
    before: dict[str, FileInfo] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    version: int = 2  # of the saved work that `before` came from

    def __post_init__(self) -> None:
        self._tops = set(self.paths)

    def begin(self) -> dict[str, LooseFile]:
        """Note how things are and copy the small files. Returns the files that were not copied."""
        self.before = self._look(self.context.limits.max_files + len(self.paths))
        self._copy(self.before, set())
        loose = _loose(self.before)
        self.copies.check(loose)
        return loose

    def changes(self) -> list[Change]:
        """Look at the paths again, copy what is new and small, and compare."""
        after = self._look(float("inf"))
        if self.version == 1:
            after = all_as_version_1(after)
        # A file that is the same one still has the same content, unless the tool writes in place.
        known = {info.identity: info.content for info in self.before.values() if is_file(info)}
        if self.in_place:
            known = {identity: "" for identity, digest in known.items() if not digest}
        for path, info in after.items():
            if is_file(info) and (digest := known.get(info.identity)):
                after[path] = info._replace(content=digest)
        self.copies.check(_loose(after))
        self._copy(after, set(known))
        _add_digests(self.before, after)
        return self.copies.changes(self.before, after, self.unread)

    def covers(self, paths: list[str]) -> bool:
        """Tell whether each path is one of those named, or lies below one."""
        return all(within_any(path, self._tops) for path in paths)

    def as_json(self) -> dict[str, Any]:
        """Return the whole snapshot, which is stored nowhere else."""
        return {
            "paths": self.paths,
            "around": self.around,
            "unread": self.unread,
            "before": self.before,
            "version": self.version,
            "in_place": self.in_place,
            "copies": self.copies.name,
        }

    def remove_temporary_files(self) -> None:
        """Remove what a killed file tool left beside the files that it was writing."""
        for folder in self.around:
            with suppress(OSError):
                for temporary in list(Path(folder).glob(write.TEMPORARY_GLOB)):
                    write.remove(temporary)

    def _look(self, max_files: float) -> dict[str, FileInfo]:
        """Describe the paths, all below them, and the folders around them."""
        observe = Observer()
        infos = {path: info for path in self.around if (info := observe(path))}
        for top in self.paths:
            if is_folder(observe(os.path.dirname(top))) and entries.spelled(top) == top:
                for path, info in walk(top, self.context.home, self.unread):
                    infos[path] = info
                    if len(infos) > max_files + len(self.around):
                        raise TooManyFilesError
        return infos

    def _copy(self, infos: dict[str, FileInfo], passed_over: set[str]) -> None:
        """Copy small files into the database, apart from these identities, and note their digests."""
        loose = {path: it for path, it in infos.items() if is_file(it) and it.identity not in passed_over}
        for path, digest in _copy_smallest(self.context, loose, 0).items():
            infos[path] = infos[path]._replace(content=digest)


class TreeSnapshot(ChangeDetector):
    """Covers a command or another server's tool, which may change anything, by scanning the roots."""

    def __init__(self, context: SnapshotContext, roots: list[str], copies: FileCopies) -> None:
        self.context = context
        self.copies = copies
        self._stored = [context.take_tree(root) for root in roots]
        self.before = self._latest = self._stored

    def begin(self) -> dict[str, LooseFile]:
        """Note how things are and copy the small files. Returns the files that were not copied."""
        self._stored = self.before
        self.before = self._latest = self._scan(self._stored, self.context.limits.max_files)
        for tree in self.before:
            tree.save(self.context.store)
        return {path: file for tree in self.before for path, file in tree.loose().items()}

    @property
    def unread(self) -> list[str]:
        """Return the folders that the scan before the step could not list."""
        return _unreadable(self.before)

    def drift(self) -> list[Change]:
        """Return what had changed between the last step's scan and this one's."""
        return self._between(self._stored, self.before, {})

    def changes(self) -> list[Change]:
        """Scan again and compare, opening any folders that the step has closed."""
        self._latest = seen = self._scan(self.before, float("inf"))
        tried = set(self.unread)
        with OpenedFolders() as opened:  # those that the step has closed
            while closed := set(_unreadable(seen)) - tried:
                tried |= closed
                for folder in closed:
                    opened.open(folder)
                if not closed.isdisjoint(opened.infos):
                    seen = self._scan(self.before, float("inf"))
            return self._between(self.before, seen, opened.infos)

    def covers(self, paths: list[str]) -> bool:
        """Tell whether each path lies in a scanned root."""
        return all(any(within(path, tree.root) for tree in self.before) for path in paths)

    def save(self) -> None:
        """Store the latest scan as the start of the next step's, and drop the copies that it outdates."""
        for tree in self._latest:
            tree.save(self.context.store)
            self.context.trees[tree.root] = tree
        self.copies.drop_unused()

    def as_json(self) -> dict[str, Any]:
        """Return the roots, as the scan itself is in the store."""
        return {"roots": [tree.root for tree in self.before], "copies": self.copies.name}

    def _scan(self, known: list[TreeScan], max_files: float) -> list[TreeScan]:
        """Rescan the trees, and copy their new small files into the database."""
        trees = []
        for earlier in known:
            trees.append(earlier.rescan(self.context.home, max_files))
            max_files -= sum(len(listing.names) for listing in trees[-1].listings.values())
        every: dict[str, LooseFile] = {}
        for tree in trees:
            loose = tree.loose()
            every |= loose
            used = sum(listing.copied_bytes for listing in tree.listings.values())
            tree.note_copies(
                _copy_smallest(self.context, {path: it.info for path, it in loose.items()}, used)
            )
        self.copies.check(every)
        return trees

    def _between(
        self, earlier: Sequence[TreeScan], later: Sequence[TreeScan], opened: dict[str, FileInfo]
    ) -> list[Change]:
        before: dict[str, FileInfo] = {}
        after: dict[str, FileInfo] = {}
        unread: list[str] = []
        for old, new in zip(earlier, later, strict=True):
            if old.listings:
                old_infos, new_infos, unlisted = new.differences(old)
                before |= old_infos
                after |= new_infos
                unread += unlisted
        after |= {path: info for path, info in opened.items() if path in after}
        _add_digests(before, after)
        return self.copies.changes(before, after, unread)


def _unreadable(trees: list[TreeScan]) -> list[str]:
    return [folder for tree in trees for folder, it in tree.listings.items() if not it.readable]


def _loose(infos: dict[str, FileInfo]) -> dict[str, LooseFile]:
    return {path: LooseFile(info) for path, info in infos.items() if is_file(info) and not info.content}


def _add_digests(before: dict[str, FileInfo], after: dict[str, FileInfo]) -> None:
    """Read the small files that there was no room to copy again, if only their bytes can show a change."""
    if loose := _loose(after):
        known = {info.identity for info in before.values() if is_file(info) and info.content}
        for path, (info, _) in loose.items():
            if info.identity in known and (data := read_small(path, info.size)) is not None:
                after[path] = info._replace(content=digest_of(data))


def folders_around(paths: list[str]) -> list[str]:
    """Return the parents that a tool may have to make, and the folders whose time it will move."""
    observe = Observer()
    around: set[str] = set()
    for folder in {os.path.dirname(path) for path in paths}:
        for parent in (folder, *parents(folder)):
            around.add(parent)
            if observe(parent):
                break
    return sorted(around)


def _copy_smallest(context: SnapshotContext, loose: dict[str, FileInfo], used: int) -> dict[str, str]:
    """Copy the smallest of the loose files into the database, as many as fit, and return their digests."""
    small = sorted((info.size, path) for path, info in loose.items() if info.size <= MAX_SMALL_FILE_BYTES)
    budget = min(MAX_COPIED_BYTES, context.limits.max_megabytes * 1_000_000 // 4)
    room = max(0, min(budget - used, context.store.room_for_small_copies())) if small else 0
    totals = accumulate(size for size, _ in small)
    chosen = [(path, size) for (size, path), total in zip(small, totals, strict=True) if total <= room]
    return {path: digest for (path, _), digest in zip(chosen, context.store.copy_small(chosen), strict=True)}
