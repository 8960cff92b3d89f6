"""Secures what a step may change, and afterwards says what it did change."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from deskhand.files import entries, writing
from deskhand.gate.policy.sensitive import BUILD_FOLDERS
from deskhand.gate.undo import threats
from deskhand.gate.undo.nodes import (
    Change,
    Node,
    Observer,
    all_as_version_1,
    compare,
    is_file,
    is_folder,
    node_at,
    parents,
    within,
)
from deskhand.gate.undo.scanning import TooManyFilesError, Tree, last_scanned
from deskhand.gate.undo.store import MAX_SMALL_FILE_BYTES, Store, Tray

MAX_COPIED_BYTES = 256_000_000
MAX_NAMED_COPIES_BYTES = 1_000_000_000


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
    def begin(self) -> dict[str, Node]:
        """Note how things are and copy the small files. Returns the files that were not copied."""

    def changes(self) -> list[Change]: ...

    def covers(self, paths: list[str]) -> bool: ...

    def repositories(self) -> list[str]: ...

    def save(self) -> None:
        """Remember the last look, to make the next step cheap."""

    def as_json(self) -> dict[str, Any]:
        """What `resume` needs after a crash."""


def resume(means: Means, noted: dict[str, Any]) -> Watch:
    if "roots" in noted:
        return TreeWatch(means, noted["roots"])
    watch = PathWatch(means, noted["paths"], noted["around"])
    watch.before = {path: Node(*fields) for path, fields in noted["before"].items()}
    watch.unread = noted["unread"]
    watch.version = noted.get("version", 1)
    watch.remove_temporary_files()
    return watch


class PathWatch:
    """For a tool that names what it changes. Its cost does not depend on the rest of the workspace."""

    def __init__(self, means: Means, paths: list[str], around: list[str] | None = None) -> None:
        self._means = means
        self._paths = paths
        self._tops = set(paths)
        self._around = _folders_around(paths) if around is None else around
        self.before: dict[str, Node] = {}
        self.unread: list[str] = []
        self.version = 2  # of the notes that `before` came from

    def begin(self) -> dict[str, Node]:
        self.before = self._look(self._means.max_files + len(self._paths))
        self._copy(self.before, set())
        return {path: node for path, node in self.before.items() if is_file(node) and not node.content}

    def changes(self) -> list[Change]:
        after = self._look(float("inf"))
        if self.version == 1:
            after = all_as_version_1(after)
        # A file tool never writes in place, so a file that is the same one still has the same content.
        known = {node.identity: node.content for node in self.before.values() if is_file(node)}
        for path, node in after.items():
            if is_file(node) and (digest := known.get(node.identity)):
                after[path] = node._replace(content=digest)
        self._copy(after, set(known))
        return compare(self.before, after, self.unread)

    def covers(self, paths: list[str]) -> bool:
        return all(not self._tops.isdisjoint((path, *parents(path))) for path in paths)

    def repositories(self) -> list[str]:
        return []

    def save(self) -> None:
        pass

    def as_json(self) -> dict[str, Any]:
        places = {"paths": self._paths, "around": self._around, "unread": self.unread}
        return places | {"before": self.before, "version": self.version}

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
        for path, digest in _copy_smallest(self._means, loose, 0, ()).items():
            nodes[path] = nodes[path]._replace(content=digest)


class TreeWatch:
    """For a command or another server's tool, which may change anything in the roots."""

    def __init__(self, means: Means, roots: list[str]) -> None:
        self._means = means
        self._stored = [means.take_tree(root) for root in roots]
        self.before = self._latest = self._stored

    def begin(self) -> dict[str, Node]:
        self.before = self._latest = self._scan(self._stored, self._means.max_files)
        for tree in self.before:
            tree.save(self._means.store)
        return {path: node for tree in self.before for path, node in tree.loose().items()}

    def drift(self) -> list[Change]:
        """What had changed between the last step's scan and this one's."""
        return _between(self._stored, self.before)

    def changes(self) -> list[Change]:
        self._latest = self._scan(self.before, float("inf"))
        return _between(self.before, self._latest)

    def covers(self, paths: list[str]) -> bool:
        return all(any(within(path, tree.root) for tree in self.before) for path in paths)

    def repositories(self) -> list[str]:
        return [
            folder for tree in self.before for folder, it in tree.listings.items() if ".git" in it.folders
        ]

    def save(self) -> None:
        for tree in self._latest:
            tree.save(self._means.store)
            self._means.trees[tree.root] = tree

    def as_json(self) -> dict[str, Any]:
        return {"roots": [tree.root for tree in self.before]}

    def _scan(self, known: list[Tree], max_files: float) -> list[Tree]:
        trees = []
        for earlier in known:
            tree = earlier.rescan(self._means.home, max_files)
            max_files -= sum(len(listing.names) for listing in tree.listings.values())
            used = sum(listing.copied_bytes for listing in tree.listings.values())
            tree.note_copies(_copy_smallest(self._means, tree.loose(), used, tree.copied()))
            trees.append(tree)
        return trees


def hold(tray: Tray, loose: dict[str, Node], threat: threats.Threats, max_bytes: int) -> None:
    """Secure the files that have no copy: by a link, and by a copy where a link would not do."""
    room = min(MAX_NAMED_COPIES_BYTES, max_bytes)
    for path, node in sorted(loose.items(), key=lambda item: item[1].size):
        # The link also stops a new file from getting this one's inode, and so perhaps its identity.
        linked = not threat.packs(path) and tray.link(path, node)
        needs_copy = threat.rewrites(path) or (not linked and threat.removes(path))
        if needs_copy and node.size <= room and threats.fits_a_copy(node) and tray.copy(path, node):
            room -= node.size
            if linked:
                tray.link(path, node)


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


def _between(earlier: Sequence[Tree], later: Sequence[Tree]) -> list[Change]:
    pairs = zip(earlier, later, strict=True)
    return [change for old, new in pairs if old.listings for change in new.changes_since(old)]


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


def _copy_smallest(
    means: Means, loose: dict[str, Node], used: int, copied: Iterable[tuple[str, Node]]
) -> dict[str, str]:
    """Copy those of the loose files that are among the smallest of all, and return their digests."""
    chosen = [(path, node) for path, node in loose.items() if node.size <= MAX_SMALL_FILE_BYTES]
    if chosen and used + sum(node.size for _, node in chosen) > means.budget:
        ranked, chosen, room = sorted([*chosen, *copied], key=_rank), [], means.budget
        for path, node in ranked:
            if node.size <= room:
                room -= node.size
                chosen += [] if node.content else [(path, node)]
    digests = means.store.copy_small((path, node.size) for path, node in chosen)
    return {path: digest for (path, _), digest in zip(chosen, digests, strict=True)}


def _rank(item: tuple[str, Node]) -> tuple[bool, int, int]:
    path, node = item
    return not BUILD_FOLDERS.isdisjoint(path.split(os.sep)), node.size, node.inode
