"""What is at a path at one moment, and how two moments differ."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from deskhand.files import attributes, entries

SHELF_PREFIX = ".deskhand-undo-"

# The kind of a thing that undo may carry along with its folder, but never opens, makes or removes.
SEALED = 0
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)


class Node(NamedTuple):
    """Stored as a JSON list, so only ever append fields."""

    mode: int
    size: int
    mtime: int  # in ns
    inode: int
    owner: int
    group: int
    content: str = ""  # a link's target, or the digest of a file that was copied into the store
    links: int = 1
    # Extended attributes, access control lists among them, as `attributes.read` gives them. None if unknown.
    attributes: str | None = None
    version: int = 0  # stands for `mtime` in the identity, where that time does not follow the content

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def identity(self) -> str:
        """Names a file's content without reading it. It survives a rename, but not a write."""
        return f"{self.inode:x}-{self.size:x}-{self.version or self.mtime:x}"


class Change(NamedTuple):
    path: str
    before: Node | None
    after: Node | None
    attributed: bool = True  # False if it may be the work of the user or of a background job
    lost: bool = False  # what was there before could not be kept

    @property
    def visible(self) -> bool:
        """False for a folder whose time moved, which is restored but never listed."""
        before, after = self.before, self.after
        if not (before and after and before.kind == stat.S_IFDIR):
            return True
        return before.mode != after.mode or not same_attributes(before, after)


def is_file(node: Node | None) -> bool:
    return node is not None and node.kind == stat.S_IFREG


def is_folder(node: Node | None) -> bool:
    return node is not None and node.kind == stat.S_IFDIR


def is_sealed(node: Node | None) -> bool:
    return node is not None and node.kind == SEALED


def from_json(fields: Sequence[Any] | None) -> Node | None:
    return Node(*fields) if fields else None


def node_at(path: str, sealed: str = "") -> Node | None:
    """What is at `path` itself. `sealed` is one more folder to keep out of: deskhand's home."""
    try:
        return describe(path, entries.lstat(path), sealed)
    except (FileNotFoundError, NotADirectoryError):
        return None


def describe(path: str, found: os.stat_result, sealed: str) -> Node:
    kind = stat.S_IFMT(found.st_mode)
    if kind not in _KINDS or (kind == stat.S_IFDIR and _keep_out(path, sealed)):
        return Node(SEALED, 0, 0, found.st_ino, 0, 0)
    size = found.st_size if kind == stat.S_IFREG else 0
    target = os.readlink(path) if kind == stat.S_IFLNK else ""
    return Node(
        found.st_mode,
        size,
        found.st_mtime_ns,
        found.st_ino,
        found.st_uid,
        found.st_gid,
        target,
        found.st_nlink,
        attributes.read(path),
    )


def as_version_1(path: str, node: Node | None) -> Node | None:
    """Describe a path as version 1 of the stored data did, in which a `.git` folder is one sealed node."""
    if node and is_folder(node) and os.path.basename(path) == ".git":
        return Node(SEALED, 0, _founded(path), node.inode, 0, 0)
    return node


def sealed_folder(folder: Node) -> Node:
    return Node(SEALED, 0, 0, folder.inode, 0, 0)


def as_sealed(path: str, node: Node | None) -> Node | None:
    """Describe what is at a path where the log has a sealed node."""
    node = as_version_1(path, node)
    return sealed_folder(node) if node and is_folder(node) else node


def all_as_version_1(nodes: dict[str, Node]) -> dict[str, Node]:
    """Seal the `.git` folders among the nodes, so that what version 1 never saw does not look new."""
    inside = f"{os.sep}.git{os.sep}"
    return {path: as_version_1(path, node) or node for path, node in nodes.items() if inside not in path}


def _founded(repository: str) -> int:
    """Tells a repository from a new one on its old inode, by the time of a file that git writes only once."""
    try:
        return os.lstat(os.path.join(repository, "description")).st_mtime_ns
    except OSError:
        return 0


def _keep_out(folder: str, sealed: str) -> bool:
    return os.path.basename(folder).startswith(SHELF_PREFIX) or folder == sealed


class Observer:
    """Looks at many paths at one moment. Below a link nothing exists, so undo never acts through one.

    Nor does a name exist in another letter case, so a change of case is a move like any other.
    """

    def __init__(self, known: Mapping[str, Node] | None = None) -> None:
        self._seen: dict[str, Node | None] = dict(known or {})

    def __call__(self, path: str) -> Node | None:
        if path not in self._seen:
            for each in reversed([path, *self._unseen_parents(path)]):
                parent = os.path.dirname(each)
                reachable = parent == each or is_folder(self._seen[parent])
                self._seen[each] = node_at(each) if reachable and entries.spelled(each) == each else None
        return self._seen[path]

    def _unseen_parents(self, path: str) -> Iterator[str]:
        for parent in parents(path):
            if parent in self._seen:
                return
            yield parent


def alike(one: Node | None, other: Node | None) -> bool:
    """Whether two nodes have the same kind, permissions and content, as far as can be told."""
    if one is None or other is None:
        return one is other
    if one.mode != other.mode or not same_attributes(one, other):
        return False
    if one.kind == SEALED:
        return one.identity == other.identity
    if one.kind == stat.S_IFREG and not (one.content and other.content):
        return (one.size, one.mtime) == (other.size, other.mtime)
    return one.content == other.content


def same_content(one: Node, other: Node) -> bool:
    """Stricter than `alike` where there is no digest: two large files may share a size and a time."""
    if one.kind != other.kind:
        return False
    if one.kind in (stat.S_IFREG, SEALED) and not (one.content and other.content):
        return one.identity == other.identity
    return one.content == other.content


def differs(before: Node | None, after: Node | None) -> bool:
    if before is None or after is None:
        return before is not after
    if not same_content(before, after) or not same_attributes(before, after):
        return True
    return _metadata(before) != _metadata(after)


def same_attributes(one: Node, other: Node) -> bool:
    """Tell whether two nodes have the same extended attributes, as far as both are known."""
    return one.attributes is None or other.attributes is None or one.attributes == other.attributes


def _metadata(node: Node) -> tuple[int, ...]:
    return node.mode, node.mtime, node.owner, node.group


def compare(before: dict[str, Node], after: dict[str, Node], unread: Iterable[str] = ()) -> list[Change]:
    """The changes between two moments. Nothing is known of what lies in the `unread` folders."""
    unknown = tuple(os.path.join(folder, "") for folder in unread)
    paths = sorted(path for path in before.keys() | after.keys() if not path.startswith(unknown))
    pairs = (Change(path, before.get(path), after.get(path)) for path in paths)
    return [change for change in pairs if differs(change.before, change.after)]


def origins(changes: Sequence[Change]) -> dict[str, str]:
    """For each path that a file or link was moved to, the path that it came from."""
    left = {c.before.identity: c.path for c in changes if c.before and not is_folder(c.before)}
    arrived = ((c.path, left.get(c.after.identity)) for c in changes if c.after and not is_folder(c.after))
    return {path: origin for path, origin in arrived if origin and origin != path}


def parents(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def outermost(paths: Iterable[str]) -> list[str]:
    """The paths that lie in none of the others."""
    every = set(paths)
    inside = {
        folder: not every.isdisjoint((folder, *parents(folder)))
        for folder in set(map(os.path.dirname, every))
    }
    return sorted(path for path in every if not inside[folder := os.path.dirname(path)] or folder == path)


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))
