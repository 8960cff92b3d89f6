"""Secures what a step may change, and afterwards says what it did change."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

from deskhand.files import entries, writing
from deskhand.gate.undo.closed_folders import OpenedFolders
from deskhand.gate.undo.copies import Copies, LooseFile
from deskhand.gate.undo.nodes import (
    Change,
    Node,
    Observer,
    all_as_version_1,
    is_file,
    is_folder,
    node_at,
    parents,
    within,
)
from deskhand.gate.undo.scanning import TooManyFilesError, Tree, last_scanned
from deskhand.gate.undo.store import MAX_SMALL_FILE_BYTES, Store, digest_of, read_small

MAX_COPIED_BYTES = 256_000_000


@dataclass(frozen=True)
class Means:
    store: Store
    home: str
    max_files: int
    max_bytes: int  # of the whole store
    trees: dict[str, Tree] = field(default_factory=dict)  # as last saved, which spares loading them again

    def take_tree(self, root: str) -> Tree:
        tree = self.trees.pop(root, None)
        return (
            tree if tree and tree.saved_at == last_scanned(self.store, root) else Tree.load(self.store, root)
        )

    @property
    def budget(self) -> int:
        return min(MAX_COPIED_BYTES, self.max_bytes // 4)


class Watch(Protocol):
    def changes(self) -> list[Change]: ...

    def covers(self, paths: list[str]) -> bool: ...

    def include(self, path: str) -> None:
        """Count a change that deskhand is about to make to this path as the step's."""

    def save(self) -> None:
        """Remember the last look, to make the next step cheap."""

    def as_json(self) -> dict[str, Any]:
        """What `resume` needs after a crash."""


def resume(means: Means, noted: dict[str, Any]) -> Watch:
    copies = Copies(means.store, noted.get("copies", "none"), [])
    if "roots" in noted:
        return TreeWatch(means, noted["roots"], copies)
    watch = PathWatch(means, noted["paths"], copies, noted["around"])
    watch.in_place = noted.get("in_place", False)
    watch.before = {path: Node(*fields) for path, fields in noted["before"].items()}
    watch.unread = noted["unread"]
    watch.version = noted.get("version", 1)
    watch.remove_temporary_files()
    return watch


class PathWatch:
    """For a tool that names what it changes. Its cost does not depend on the rest of the workspace."""

    def __init__(
        self, means: Means, paths: list[str], copies: Copies, around: list[str] | None = None
    ) -> None:
        self._means = means
        self.copies = copies
        self.in_place = False  # the tool may write into a file, which no built-in one does
        self._paths = paths
        self._tops = set(paths)
        self._around = _folders_around(paths) if around is None else around
        self.before: dict[str, Node] = {}
        self.unread: list[str] = []
        self.version = 2  # of the notes that `before` came from

    def begin(self) -> dict[str, LooseFile]:
        """Note how things are and copy the small files. Returns the files that were not copied."""
        self.before = self._look(self._means.max_files + len(self._paths))
        self._copy(self.before, set())
        self.copies.check(loose := _loose(self.before))
        return loose

    def changes(self) -> list[Change]:
        after = self._look(float("inf"))
        if self.version == 1:
            after = all_as_version_1(after)
        # A file that is the same one still has the same content, unless the tool writes in place.
        known = {node.identity: node.content for node in self.before.values() if is_file(node)}
        if self.in_place:
            known = {identity: "" for identity, digest in known.items() if not digest}
        for path, node in after.items():
            if is_file(node) and (digest := known.get(node.identity)):
                after[path] = node._replace(content=digest)
        self.copies.check(_loose(after))
        self._copy(after, set(known))
        _add_digests(self.before, after)
        return self.copies.changes(self.before, after, self.unread)

    def covers(self, paths: list[str]) -> bool:
        return all(not self._tops.isdisjoint((path, *parents(path))) for path in paths)

    def include(self, path: str) -> None:
        pass

    def save(self) -> None:
        pass

    def as_json(self) -> dict[str, Any]:
        places = {"paths": self._paths, "around": self._around, "unread": self.unread}
        return places | {
            "before": self.before,
            "version": self.version,
            "in_place": self.in_place,
            "copies": self.copies.name,
        }

    def remove_temporary_files(self) -> None:
        for folder in self._around:
            with suppress(OSError):
                for entry in list(os.scandir(folder)):
                    if entry.name.startswith(".deskhand-") and entry.name.endswith(".tmp"):
                        writing.remove(Path(entry.path))

    def _look(self, max_files: float) -> dict[str, Node]:
        observe = Observer()
        nodes = {path: node for path in self._around if (node := observe(path))}
        for top in self._paths:
            if is_folder(observe(os.path.dirname(top))) and entries.spelled(top) == top:
                for path, node in walk(top, self._means.home, self.unread):
                    nodes[path] = node
                    if len(nodes) > max_files + len(self._around):
                        raise TooManyFilesError
        return nodes

    def _copy(self, nodes: dict[str, Node], passed_over: set[str]) -> None:
        loose = {path: it for path, it in nodes.items() if is_file(it) and it.identity not in passed_over}
        for path, digest in _copy_smallest(self._means, loose, 0).items():
            nodes[path] = nodes[path]._replace(content=digest)


class TreeWatch:
    """For a command or another server's tool, which may change anything in the roots."""

    def __init__(self, means: Means, roots: list[str], copies: Copies) -> None:
        self._means = means
        self.copies = copies
        self._stored = [means.take_tree(root) for root in roots]
        self.before = self._latest = self._stored

    def begin(self) -> dict[str, LooseFile]:
        """Note how things are and copy the small files. Returns the files that were not copied."""
        self._stored = self.before
        self.before = self._latest = self._scan(self._stored, self._means.max_files)
        for tree in self.before:
            tree.save(self._means.store)
        return {path: file for tree in self.before for path, file in tree.loose().items()}

    def unreadable(self) -> list[str]:
        """Return the folders that the scan before the step could not list."""
        return _unreadable(self.before)

    def drift(self) -> list[Change]:
        """What had changed between the last step's scan and this one's."""
        return self._between(self._stored, self.before, {})

    def changes(self) -> list[Change]:
        self._latest = seen = self._scan(self.before, float("inf"))
        tried = set(self.unreadable())
        with OpenedFolders() as opened:  # those that the step has closed
            while closed := set(_unreadable(seen)) - tried:
                tried |= closed
                for folder in closed:
                    opened.open(folder)
                if not closed.isdisjoint(opened.nodes):
                    seen = self._scan(self.before, float("inf"))
            return self._between(self.before, seen, opened.nodes)

    def covers(self, paths: list[str]) -> bool:
        return all(any(within(path, tree.root) for tree in self.before) for path in paths)

    def include(self, path: str) -> None:
        pass

    def save(self) -> None:
        for tree in self._latest:
            tree.save(self._means.store)
            self._means.trees[tree.root] = tree
        self.copies.drop_unused()

    def as_json(self) -> dict[str, Any]:
        return {"roots": [tree.root for tree in self.before], "copies": self.copies.name}

    def _scan(self, known: list[Tree], max_files: float) -> list[Tree]:
        trees = []
        for earlier in known:
            trees.append(earlier.rescan(self._means.home, max_files))
            max_files -= sum(len(listing.names) for listing in trees[-1].listings.values())
        every: dict[str, LooseFile] = {}
        for tree in trees:
            every |= (loose := tree.loose())
            used = sum(listing.copied_bytes for listing in tree.listings.values())
            tree.note_copies(_copy_smallest(self._means, {path: it.node for path, it in loose.items()}, used))
        self.copies.check(every)
        return trees

    def _between(
        self, earlier: Sequence[Tree], later: Sequence[Tree], opened: dict[str, Node]
    ) -> list[Change]:
        before: dict[str, Node] = {}
        after: dict[str, Node] = {}
        unread: list[str] = []
        for old, new in zip(earlier, later, strict=True):
            if old.listings:
                differences = new.differences(old)
                before |= differences[0]
                after |= differences[1]
                unread += differences[2]
        after |= {path: node for path, node in opened.items() if path in after}
        _add_digests(before, after)
        return self.copies.changes(before, after, unread)


def walk(top: str, sealed: str, unread: list[str]) -> Iterator[tuple[str, Node]]:
    """`top` and all below it. Folders that cannot be listed are added to `unread`."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            if node := node_at(path, sealed):
                yield path, node
            if is_folder(node):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
        except PermissionError:
            unread.append(path if os.path.lexists(path) else os.path.dirname(path))


def _unreadable(trees: list[Tree]) -> list[str]:
    return [folder for tree in trees for folder, it in tree.listings.items() if not it.readable]


def _loose(nodes: dict[str, Node]) -> dict[str, LooseFile]:
    return {path: LooseFile(node) for path, node in nodes.items() if is_file(node) and not node.content}


def _add_digests(before: dict[str, Node], after: dict[str, Node]) -> None:
    """Read the small files that there was no room to copy again, if only their bytes can show a change."""
    if loose := _loose(after):
        known = {node.identity for node in before.values() if is_file(node) and node.content}
        for path, (node, _) in loose.items():
            if node.identity in known and (data := read_small(path, node.size)) is not None:
                after[path] = node._replace(content=digest_of(data))


def _folders_around(paths: list[str]) -> list[str]:
    """The parents that a tool may have to make, and the folders whose time it will move."""
    observe = Observer()
    around: set[str] = set()
    for folder in {os.path.dirname(path) for path in paths}:
        for parent in (folder, *parents(folder)):
            around.add(parent)
            if observe(parent):
                break
    return sorted(around)


def _copy_smallest(means: Means, loose: dict[str, Node], used: int) -> dict[str, str]:
    """Copy the smallest of the loose files into the database, as many as fit, and return their digests."""
    small = sorted((node.size, path) for path, node in loose.items() if node.size <= MAX_SMALL_FILE_BYTES)
    room = max(0, min(means.budget - used, means.store.room_for_small_copies())) if small else 0
    totals = accumulate(size for size, _ in small)
    chosen = [(path, size) for (size, path), total in zip(small, totals, strict=True) if total <= room]
    return {path: digest for (path, _), digest in zip(chosen, means.store.copy_small(chosen), strict=True)}
