"""Describes what is at a path at one moment, and how two moments differ."""

import os
import stat
import sys
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from deskhand.files import attributes, entries
from deskhand.home import LOCATION_PREFIX

# The kind of an entry, such as a socket, that undo may move along with its folder but never opens, makes
# or removes.
OPAQUE = 0
_METADATA = attrgetter("mode", "mtime", "owner", "group")
_KINDS = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO)

_READ_AND_SEARCH = stat.S_IRUSR | stat.S_IXUSR


class FileInfo(NamedTuple):
    """Describes a file, folder or link at one moment.

    It is stored as a JSON list, so only ever append fields.
    """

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
        """Return the file type, such as `stat.S_IFREG`, or `OPAQUE`."""
        return stat.S_IFMT(self.mode)

    @property
    def identity(self) -> str:
        """Name a file's content without reading it. The name survives a rename, but not a write."""
        return f"{self.inode:x}-{self.size:x}-{self.version or self.mtime:x}"


class Change(NamedTuple):
    """Holds what was at a path before and after a step. None means that nothing was there."""

    path: str
    before: FileInfo | None
    after: FileInfo | None
    attributed: bool = True  # False if it may be the work of the user or of a background job
    lost: bool = False  # what was there before could not be kept

    @property
    def visible(self) -> bool:
        """Tell whether people are shown this change. A folder whose time moved is restored, but not shown."""
        before, after = self.before, self.after
        if not (before and after and before.kind == stat.S_IFDIR):
            return True
        return before.mode != after.mode or not same_attributes(before, after)

    def displaces(self, moved: Container[str]) -> bool:
        """Tell whether what was at the path is gone: it did not stay, and its path is not among `moved`."""
        if self.before is None or self.path in moved:
            return False
        return not (self.after and same_content(self.before, self.after))


def is_file(info: FileInfo | None) -> bool:
    """Tell whether something is there, and is a regular file."""
    return info is not None and info.kind == stat.S_IFREG


def is_folder(info: FileInfo | None) -> bool:
    """Tell whether something is there, and is a folder rather than a link to one."""
    return info is not None and info.kind == stat.S_IFDIR


def is_opaque(info: FileInfo | None) -> bool:
    """Tell whether something is there that undo never looks into, such as a socket."""
    return info is not None and info.kind == OPAQUE


def from_json(fields: Sequence[Any] | None) -> FileInfo | None:
    """Rebuild a `FileInfo` from its stored list of fields."""
    return FileInfo(*fields) if fields else None


def info_at(path: str, home: str = "") -> FileInfo | None:
    """Describe what is at `path` itself, without following a link. The folder `home` counts as opaque."""
    try:
        return describe(path, entries.lstat(path), home)
    except (FileNotFoundError, NotADirectoryError):
        return None


def describe(path: str, found: os.stat_result, home: str) -> FileInfo:
    """Build a path's `FileInfo` from its `lstat`, adding a link's target and the extended attributes."""
    kind = stat.S_IFMT(found.st_mode)
    if kind not in _KINDS or (kind == stat.S_IFDIR and _is_deskhands_own(path, home)):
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
    """Describe a path as version 1 of the stored data did, in which a `.git` folder is opaque."""
    if not (info and is_folder(info) and os.path.basename(path) == ".git"):
        return info
    # Git writes this file once, so its time tells the repository from a new one on the same inode.
    with suppress(OSError):
        return opaque_folder(info)._replace(mtime=os.lstat(os.path.join(path, "description")).st_mtime_ns)
    return opaque_folder(info)


def opaque_folder(folder: FileInfo) -> FileInfo:
    """Describe a folder as one piece, known only by its inode."""
    return FileInfo(OPAQUE, 0, 0, folder.inode, 0, 0)


def as_opaque(path: str, info: FileInfo | None) -> FileInfo | None:
    """Describe what is at a path in the form that the log has for an opaque entry."""
    info = as_version_1(path, info)
    return opaque_folder(info) if info and is_folder(info) else info


def all_as_version_1(infos: dict[str, FileInfo]) -> dict[str, FileInfo]:
    """Make the `.git` folders opaque, so that what version 1 never saw does not look new."""
    inside = f"{os.sep}.git{os.sep}"
    return {path: as_version_1(path, info) or info for path, info in infos.items() if inside not in path}


def _is_deskhands_own(folder: str, home: str) -> bool:
    """Tell whether a folder is deskhand's own, so that undo must not look inside."""
    return os.path.basename(folder).startswith(LOCATION_PREFIX) or folder == home


class Observer:
    """Looks at many paths at one moment, and remembers what it saw.

    Nothing exists below a link, so undo never acts through one. Nor does a name exist in another letter
    case, so a change of case is a move like any other.
    """

    def __init__(self, known: Mapping[str, FileInfo] | None = None) -> None:
        self._seen: dict[str, FileInfo | None] = dict(known or {})

    def __call__(self, path: str) -> FileInfo | None:
        """Return what is at a path, or None if nothing is or a parent is no folder."""
        if path not in self._seen:
            unseen_parents = takewhile(lambda parent: parent not in self._seen, parents(path))
            for each in reversed([path, *unseen_parents]):
                parent = os.path.dirname(each)
                reachable = parent == each or is_folder(self._seen[parent])
                self._seen[each] = info_at(each) if reachable and entries.spelled(each) == each else None
        return self._seen[path]


def alike(one: FileInfo | None, other: FileInfo | None) -> bool:
    """Tell whether two entries have the same kind, permissions and content, as far as can be known."""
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
    """Tell whether two entries hold the same content.

    Without digests it is stricter than `alike`, since two large files may share a size and a time.
    """
    if one.kind != other.kind:
        return False
    if one.kind in (stat.S_IFREG, OPAQUE) and not (one.content and other.content):
        return one.identity == other.identity
    return one.content == other.content


def differs(before: FileInfo | None, after: FileInfo | None) -> bool:
    """Tell whether anything that undo restores has changed: content, permissions, time or owner."""
    if before is None or after is None:
        return before is not after
    return not (
        same_content(before, after)
        and same_attributes(before, after)
        and _METADATA(before) == _METADATA(after)
    )


def same_attributes(one: FileInfo, other: FileInfo) -> bool:
    """Tell whether two entries have the same extended attributes, as far as both are known."""
    return one.attributes is None or other.attributes is None or one.attributes == other.attributes


def compare(
    before: dict[str, FileInfo], after: dict[str, FileInfo], unread: Iterable[str] = ()
) -> list[Change]:
    """List the changes between two moments. Nothing is known of what lies in the `unread` folders."""
    unknown = tuple(os.path.join(folder, "") for folder in unread)
    paths = sorted(path for path in before.keys() | after.keys() if not path.startswith(unknown))
    pairs = (Change(path, before.get(path), after.get(path)) for path in paths)
    return [change for change in pairs if differs(change.before, change.after)]


def origins(changes: Sequence[Change]) -> dict[str, str]:
    """Map each path that a file or link was moved to, to the path that it came from."""
    left = {c.before.identity: c.path for c in changes if c.before and not is_folder(c.before)}
    arrived = ((c.path, left.get(c.after.identity)) for c in changes if c.after and not is_folder(c.after))
    return {path: origin for path, origin in arrived if origin and origin != path}


def parents(path: str) -> Iterator[str]:
    """Yield the folders above a path, nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def outermost(paths: Iterable[str]) -> list[str]:
    """Return the paths that lie in none of the others, in order."""
    every = set(paths)
    folders = {path: os.path.dirname(path) for path in every}
    inside = {it for it in set(folders.values()) if within_any(it, every)}
    return sorted(path for path, folder in folders.items() if folder not in inside or folder == path)


def within_any(path: str, folders: AbstractSet[str]) -> bool:
    """Tell whether a path is one of the folders, or lies below one."""
    return bool(folders) and (path in folders or not folders.isdisjoint(parents(path)))


def within(path: str, folder: str) -> bool:
    """Tell whether a path is the folder or lies below it."""
    return path == folder or path.startswith(os.path.join(folder, ""))


@dataclass
class CombinedChanges:
    """Holds several steps' changes as one change for each path."""

    changes: dict[str, Change] = field(default_factory=dict)
    interleaved: set[str] = field(default_factory=set)  # someone else changed these between two steps
    later_names: dict[str, FileInfo] = field(default_factory=dict)  # of contents, by their earlier identity


def combine(changes: Sequence[Change]) -> CombinedChanges:
    """Merge changes, given in order, and note where someone else's edit came between two of them."""
    total = CombinedChanges()
    for change in (it for it in changes if it.before or it.after):
        if (earlier := total.changes.get(change.path)) is None:
            total.changes[change.path] = change
            continue
        left, found = earlier.after, change.before
        if not (alike(left, found) or (is_folder(left) and is_folder(found))):
            total.interleaved.add(change.path)
        elif left and found and is_file(left):
            total.later_names[left.identity] = found
        total.changes[change.path] = earlier._replace(after=change.after)
    return total


def walk(top: str, home: str, unread: list[str]) -> Iterator[tuple[str, FileInfo]]:
    """Yield `top` and all below it. Folders that cannot be listed are added to `unread`."""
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


class OpenedFolders(AbstractContextManager["OpenedFolders"]):
    """Lets undo into the user's own folders that a command has closed, as `chmod -R 644` does.

    They stay open for the length of a `with` block. `infos` tells how each of them really is.
    """

    def __init__(self) -> None:
        self.infos: dict[str, FileInfo] = {}
        self._descriptors: dict[str, int] = {}  # as a path may lead nowhere by the end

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
        """Open a folder if it is closed. Another user's folder stays closed."""
        if sys.platform == "win32" or os.access(folder, needed):
            return
        with suppress(PermissionError):
            if (info := Observer()(folder)) and is_folder(info):
                os.chmod(folder, stat.S_IMODE(info.mode) | _READ_AND_SEARCH)
                self._descriptors[folder] = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
                self.infos[folder] = info

    def leave(self, paths: Iterable[str]) -> None:
        """Leave these folders as they are at the end, because they have been given new permissions."""
        for path in paths:
            self.infos.pop(path, None)
