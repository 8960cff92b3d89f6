"""What is at a path at one moment, and how two moments differ."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deskhand.files import attributes, entries

LOCATION_PREFIX = ".deskhand-undo-"

# The kind of a thing that undo may carry along with its folder, but never opens, makes or removes.
OPAQUE = 0
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)

_READ_AND_SEARCH = stat.S_IRUSR | stat.S_IXUSR


class FileInfo(NamedTuple):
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
    before: FileInfo | None
    after: FileInfo | None
    attributed: bool = True  # False if it may be the work of the user or of a background job
    lost: bool = False  # what was there before could not be kept

    @property
    def visible(self) -> bool:
        """False for a folder whose time moved, which is restored but never listed."""
        before, after = self.before, self.after
        if not (before and after and before.kind == stat.S_IFDIR):
            return True
        return before.mode != after.mode or not same_attributes(before, after)


def is_file(info: FileInfo | None) -> bool:
    return info is not None and info.kind == stat.S_IFREG


def is_folder(info: FileInfo | None) -> bool:
    return info is not None and info.kind == stat.S_IFDIR


def is_opaque(info: FileInfo | None) -> bool:
    return info is not None and info.kind == OPAQUE


def from_json(fields: Sequence[Any] | None) -> FileInfo | None:
    return FileInfo(*fields) if fields else None


def info_at(path: str, home: str = "") -> FileInfo | None:
    """What is at `path` itself. `sealed` is one more folder to keep out of: deskhand's home."""
    try:
        return describe(path, entries.lstat(path), home)
    except (FileNotFoundError, NotADirectoryError):
        return None


def describe(path: str, found: os.stat_result, home: str) -> FileInfo:
    kind = stat.S_IFMT(found.st_mode)
    if kind not in _KINDS or (kind == stat.S_IFDIR and _keep_out(path, home)):
        return FileInfo(OPAQUE, 0, 0, found.st_ino, 0, 0)
    size = found.st_size if kind == stat.S_IFREG else 0
    target = os.readlink(path) if kind == stat.S_IFLNK else ""
    return FileInfo(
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


def as_version_1(path: str, info: FileInfo | None) -> FileInfo | None:
    """Describe a path as version 1 of the stored data did, in which a `.git` folder is one sealed node."""
    if info and is_folder(info) and os.path.basename(path) == ".git":
        return FileInfo(OPAQUE, 0, _creation_time(path), info.inode, 0, 0)
    return info


def opaque_folder(folder: FileInfo) -> FileInfo:
    return FileInfo(OPAQUE, 0, 0, folder.inode, 0, 0)


def as_opaque(path: str, info: FileInfo | None) -> FileInfo | None:
    """Describe what is at a path where the log has a sealed node."""
    info = as_version_1(path, info)
    return opaque_folder(info) if info and is_folder(info) else info


def all_as_version_1(infos: dict[str, FileInfo]) -> dict[str, FileInfo]:
    """Seal the `.git` folders among the nodes, so that what version 1 never saw does not look new."""
    inside = f"{os.sep}.git{os.sep}"
    return {path: as_version_1(path, info) or info for path, info in infos.items() if inside not in path}


def _creation_time(repository: str) -> int:
    """Tells a repository from a new one on its old inode, by the time of a file that git writes only once."""
    try:
        return os.lstat(os.path.join(repository, "description")).st_mtime_ns
    except OSError:
        return 0


def _keep_out(folder: str, home: str) -> bool:
    return os.path.basename(folder).startswith(LOCATION_PREFIX) or folder == home


class Observer:
    """Looks at many paths at one moment. Below a link nothing exists, so undo never acts through one.

    Nor does a name exist in another letter case, so a change of case is a move like any other.
    """

    def __init__(self, known: Mapping[str, FileInfo] | None = None) -> None:
        self._seen: dict[str, FileInfo | None] = dict(known or {})

    def __call__(self, path: str) -> FileInfo | None:
        if path not in self._seen:
            for each in reversed([path, *self._unseen_parents(path)]):
                parent = os.path.dirname(each)
                reachable = parent == each or is_folder(self._seen[parent])
                self._seen[each] = info_at(each) if reachable and entries.spelled(each) == each else None
        return self._seen[path]

    def _unseen_parents(self, path: str) -> Iterator[str]:
        for parent in parents(path):
            if parent in self._seen:
                return
            yield parent


def alike(one: FileInfo | None, other: FileInfo | None) -> bool:
    """Whether two nodes have the same kind, permissions and content, as far as can be told."""
    if one is None or other is None:
        return one is other
    if one.mode != other.mode or not same_attributes(one, other):
        return False
    if one.kind == OPAQUE:
        return one.identity == other.identity
    if one.kind == stat.S_IFREG and not (one.content and other.content):
        return (one.size, one.mtime) == (other.size, other.mtime)
    return one.content == other.content


def same_content(one: FileInfo, other: FileInfo) -> bool:
    """Stricter than `alike` where there is no digest: two large files may share a size and a time."""
    if one.kind != other.kind:
        return False
    if one.kind in (stat.S_IFREG, OPAQUE) and not (one.content and other.content):
        return one.identity == other.identity
    return one.content == other.content


def differs(before: FileInfo | None, after: FileInfo | None) -> bool:
    if before is None or after is None:
        return before is not after
    if not same_content(before, after) or not same_attributes(before, after):
        return True
    return _metadata(before) != _metadata(after)


def same_attributes(one: FileInfo, other: FileInfo) -> bool:
    """Tell whether two nodes have the same extended attributes, as far as both are known."""
    return one.attributes is None or other.attributes is None or one.attributes == other.attributes


def _metadata(info: FileInfo) -> tuple[int, ...]:
    return info.mode, info.mtime, info.owner, info.group


def compare(
    before: dict[str, FileInfo], after: dict[str, FileInfo], unread: Iterable[str] = ()
) -> list[Change]:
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


@dataclass
class CombinedChanges:
    """Several steps' changes as one."""

    changes: dict[str, Change] = field(default_factory=dict)
    interleaved: set[str] = field(default_factory=set)  # someone else changed these between two steps
    names: dict[str, FileInfo] = field(
        default_factory=dict
    )  # a content's later name, by its earlier identity


def combine(changes: Sequence[Change]) -> CombinedChanges:
    total = CombinedChanges()
    for change in (it for it in changes if it.before or it.after):
        if (earlier := total.changes.get(change.path)) is None:
            total.changes[change.path] = change
            continue
        left, found = earlier.after, change.before
        if not (alike(left, found) or (is_folder(left) and is_folder(found))):
            total.interleaved.add(change.path)
        elif left and found and is_file(left):
            total.names[left.identity] = found
        total.changes[change.path] = earlier._replace(after=change.after)
    return total


def walk(top: str, home: str, unread: list[str]) -> Iterator[tuple[str, FileInfo]]:
    """`top` and all below it. Folders that cannot be listed are added to `unread`."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            if info := info_at(path, home):
                yield path, info
            if is_folder(info):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
        except PermissionError:
            unread.append(path if os.path.lexists(path) else os.path.dirname(path))


class OpenedFolders:
    """Opens folders for the length of a `with` block. `nodes` tells how each of them really is."""

    def __init__(self) -> None:
        self.infos: dict[str, FileInfo] = {}
        self._descriptors: dict[str, int] = {}  # as a path may lead nowhere by the end

    def __enter__(self) -> "OpenedFolders":
        return self

    def __exit__(self, *_error: object) -> None:
        for folder, descriptor in self._descriptors.items():
            if info := self.infos.get(folder):
                os.chmod(descriptor, stat.S_IMODE(info.mode))
            os.close(descriptor)

    def open_above(self, paths: Iterable[str]) -> None:
        """Open the folders that lead to these paths."""
        folders = set(map(os.path.dirname, paths))
        for folder in sorted(folders.union(*map(parents, folders))):
            self.open(folder, os.X_OK)

    def open(self, folder: str, needed: int = os.R_OK | os.X_OK) -> None:
        """Open a folder if it is closed. Another user's stays so."""
        if sys.platform == "win32" or os.access(folder, needed):
            return
        with suppress(PermissionError):
            if (info := Observer()(folder)) and is_folder(info):
                os.chmod(folder, stat.S_IMODE(info.mode) | _READ_AND_SEARCH)
                self._descriptors[folder] = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
                self.infos[folder] = info

    def leave(self, paths: Iterable[str]) -> None:
        """Do not close these again, as they have been given new permissions."""
        for path in paths:
            self.infos.pop(path, None)
