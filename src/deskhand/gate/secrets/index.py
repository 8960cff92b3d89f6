"""Indexes the files that may be secret or restricted, and the git repositories, below some folders.

A process's first command checks the stored index against the change time of each folder. From the second
on, inotify says what changed. A folder that cannot be watched is still checked by its time.
"""

import ctypes
import hashlib
import os
import re
import stat
import struct
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.gate.gate import Gate
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.rules import Rule
from deskhand.gate.secrets.cache import CacheFile, identity, stamp
from deskhand.home import LOCATION_PREFIX
from deskhand.shell.confinement import mount_points

ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ENDINGS = (".git", *ARCHIVES)
_ANY_NAME = (
    *sensitive.ANY_SECRET_NAME,
    re.compile(rf"\.(?:{'|'.join(re.escape(ending[1:]) for ending in _ENDINGS)})/"),
    re.compile(re.escape(f"/{LOCATION_PREFIX}")),
)

_MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x40, 0x80, 0x100, 0x200
_ENDED = 0x8000
_OVERFLOW, _ONLY_FOLDER, _DO_NOT_FOLLOW, _IS_FOLDER = 0x4000, 0x1000000, 0x2000000, 0x40000000
_WANTED = _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLY_FOLDER | _DO_NOT_FOLLOW
_NONBLOCK_AND_CLOEXEC = 0o4000 | 0o2000000
_HEADER = struct.Struct("iIII")

# A folder's watch, a name that came or went in it, and whether that is a folder. With no name, the
# watched folder itself is gone.
_InotifyEvent = tuple[int, str, bool]

# Fewer entries than this are listed faster than an index is written.
_WORTH_STORING = 1000
_SPARE_TREES = 4  # of folders that earlier commands named
# Only this kernel changes these, so inotify sees all. Others may be changed from another machine.
_LOCAL = re.compile(r"ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|tmpfs|overlay|vfat|exfat|ntfs3|ecryptfs")


class NameFilter:
    """Picks, by name alone, what may be secret or restricted, git's folders, and archives."""

    def __init__(self, rules: list[Rule], workspace: Path) -> None:
        self._tests = [rule.path_test(workspace) for rule in rules]
        # A copy of a restricted file has its name, though the rule does not fit it.
        self._ruled_names = {os.path.basename(rule.path.rstrip("/*")) for rule in rules if rule.path}
        places = [(rule.path, rule.suffix, rule.place(workspace)) for rule in rules]
        basis = ([pattern.pattern for pattern in _ANY_NAME], places, rules and (workspace, Path.home()))
        self.key = hashlib.sha256(ascii(basis).encode()).hexdigest()

    def among(self, folder: str, names: list[str]) -> set[str]:
        """Return those of a folder's names that pass."""
        joined = f"/{'/'.join(names).lower()}/"
        if not self._tests and not any(pattern.search(joined) for pattern in _ANY_NAME):
            return set()
        return {name for name in names if self.is_suspect(folder, name) or name.lower().endswith(_ENDINGS)}

    def is_suspect(self, folder: str, name: str) -> bool:
        """Tell whether an entry may be secret or restricted, so that the policy must look at it."""
        if sensitive.SECRET_NAME.fullmatch(name) or name.startswith(LOCATION_PREFIX):
            return True
        return name in self._ruled_names or any(test(f"{folder}/{name}") for test in self._tests)


def most_watches() -> int:
    """Return how many watches to take. The user's editor and other programs share the limit."""
    with suppress(OSError, ValueError):
        return int(Path("/proc/sys/fs/inotify/max_user_watches").read_text()) // 4
    return 0


class _Inotify:
    """Reports the names that come and go in folders, through Linux's inotify.

    The kernel queues an event before the call that caused it returns, so none can arrive late.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor: int = self._libc.inotify_init1(_NONBLOCK_AND_CLOEXEC)
        self._room = most_watches() if self._descriptor >= 0 else 0
        self.folders: dict[int, str] = {}  # by watch

    def watch(self, folder: str) -> int | None:
        """Start to watch a folder. Returns None if there is no watch to be had."""
        if len(self.folders) >= self._room:
            return None
        watch: int = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED)
        # A folder that is known under another path has one watch, which can report only one of them.
        if watch < 0 or self.folders.setdefault(watch, folder) != folder:
            return None
        return watch

    def unwatch(self, watch: int) -> None:
        """Stop watching a folder."""
        del self.folders[watch]
        self._libc.inotify_rm_watch(self._descriptor, watch)

    def events(self) -> set[_InotifyEvent] | None:
        """Take all that has happened since the last call. Returns None if the kernel dropped some."""
        found: set[_InotifyEvent] = set()
        with suppress(BlockingIOError):
            while self._descriptor >= 0:
                data, offset = os.read(self._descriptor, 65536), 0
                while offset < len(data):
                    watch, mask, _, length = _HEADER.unpack_from(data, offset)
                    if mask & _OVERFLOW:
                        return None
                    offset += _HEADER.size + length
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    found.add((watch, name, bool(mask & (_IS_FOLDER | _ENDED))))
        return found

    def close(self) -> None:
        """Give up the descriptor, and with it every watch."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor, self._room = -1, 0


@dataclass(frozen=True)
class IndexMatches:
    """Holds what the index has found below the folders that were scanned."""

    suspects: set[Path] = field(default_factory=set)  # may be secret, or restricted by a rule
    repositories: set[Path] = field(default_factory=set)  # folders that hold a `.git`
    bare_repositories: set[Path] = field(default_factory=set)
    archives: set[str] = field(default_factory=set)


class SecretIndex:
    """Keeps an index for each folder that commands work in, and for a few that they named lately."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._trees: dict[Path, _IndexedTree] = {}  # the one used longest ago comes first
        self._lock = threading.Lock()

    def name_filter(self) -> NameFilter:
        """Return the filter for the policy's current rules."""
        return NameFilter(self._gate.policy.path_rules(), self._gate.workspace.root)

    def scan(self, roots: Sequence[Path], *, start_watching: bool = True) -> IndexMatches:
        """Bring the index up to date, and return what it holds."""
        found = IndexMatches()
        name_filter = self.name_filter()
        mounts = {os.path.join(point, ""): kind for point, kind in mount_points()}
        with self._lock:
            for root in roots:
                tree = self._trees.pop(root, None)
                if tree and tree.name_filter.key != name_filter.key:
                    tree.close()
                    tree = None
                watch = start_watching and tree is not None
                tree = self._trees[root] = tree or _IndexedTree(str(root), name_filter, self._gate.home)
                tree.update(mounts, watch=watch)
                tree.add_to(found)
            for root in list(self._trees)[: -len(roots) - _SPARE_TREES]:
                self._trees.pop(root).close()
        return found

    def close(self) -> None:
        """Stop watching, and store each index that is worth storing."""
        with self._lock:
            while self._trees:
                self._trees.popitem()[1].close()


class _IndexedTree:
    """Holds the names that pass the filter below one folder, and keeps them current."""

    def __init__(self, root: str, name_filter: NameFilter, home: Path) -> None:
        self.name_filter = name_filter
        self._root = root
        self._home = str(home)
        self._file = CacheFile(home, "files", root, name_filter.key)
        stored = self._file.load()
        self._stamps: dict[str, int] = stored.get("stamps", {})  # of every folder, when it was last listed
        self._names = {folder: set(names) for folder, names in stored.get("names", {}).items()}
        self._unwatched = set(self._stamps)
        self._watches: dict[str, int] = {}
        self._inotify = _Inotify()
        self._is_watching = False
        self._mounts: dict[str, str] = {}  # the type of each file system that the tree lies on
        self._location: object = None
        self._unsaved = 0

    def update(self, mounts: dict[str, str], *, watch: bool) -> None:
        """Take in what has changed. With `watch`, let inotify report changes from now on."""
        try:
            self._update(mounts, watch)
        except BaseException:  # such as Ctrl+C, which must not leave a folder noted but not listed
            self._stop_watching()
            self._stamps = {}
            self._names = {}
            self._unwatched = set()
            raise

    def add_to(self, found: IndexMatches) -> None:
        """Sort the indexed names into `found`."""
        for folder, names in self._names.items():
            for name in names:
                if name == ".git":
                    found.repositories.add(Path(folder))
                elif name.endswith(".git") and os.path.isfile(f"{folder}/{name}/HEAD"):
                    found.bare_repositories.add(Path(folder, name))
                elif name.lower().endswith(ARCHIVES):
                    found.archives.add(f"{folder}/{name}")
                if self.name_filter.is_suspect(folder, name):
                    found.suspects.add(Path(folder, name))

    def close(self) -> None:
        """Stop watching, and store the index if much was listed."""
        self._inotify.close()
        if self._unsaved >= _WORTH_STORING:
            names = {folder: sorted(names) for folder, names in self._names.items()}
            self._file.save({"stamps": self._stamps, "names": names})

    def _update(self, mounts: dict[str, str], watch: bool) -> None:
        self._mounts = {
            point: kind
            for point, kind in mounts.items()
            if f"{self._root}/".startswith(point) or point.startswith(f"{self._root}/")
        }
        # No event tells of a new mount, or of another folder in the root's place.
        location = (self._mounts, identity(self._root))
        events = self._inotify.events()
        if events is None or location != self._location:
            self._stop_watching()
        elif events:
            self._apply(events)
        self._location = location
        if watch and not self._is_watching:
            self._is_watching = True
            for folder in sorted(self._unwatched):
                self._watch(folder)
            self._check(list(self._stamps))
        else:
            self._check(list(self._unwatched))
        if self._root not in self._stamps:
            self._list([self._root])

    def _apply(self, events: set[_InotifyEvent]) -> None:
        """Follow what came and went. The disk says which it was, so the order does not matter."""
        folders = set()
        for watch, name, is_folder in events:
            if (parent := self._inotify.folders.get(watch)) is None:
                continue
            path = os.path.join(parent, name) if name else parent
            if is_folder:
                folders.add(path)
            if name and self.name_filter.among(parent, [name]):
                others = self._names.get(parent, set()) - {name}
                self._note(parent, others | {name} if os.path.lexists(path) else others)
        self._unsaved += len(events)
        self._forget(folders)
        self._list([path for path in folders if os.path.dirname(path) in self._stamps and self._enters(path)])

    def _check(self, folders: list[str]) -> None:
        """List those of the folders again whose time has changed."""
        # A FUSE drive, such as a cloud's, need not give its folders true times.
        timeless = any(kind.startswith("fuse.") for kind in self._mounts.values())
        changed, gone = [], set()
        for folder in folders:
            try:
                status = os.lstat(folder)
            except OSError:
                gone.add(folder)
                continue
            if not stat.S_ISDIR(status.st_mode):
                gone.add(folder)
            elif status.st_ctime_ns + status.st_ino != self._stamps[folder] or (  # `stamp`, but faster
                timeless and self._file_system(folder).startswith("fuse.")
            ):
                changed.append(folder)
        self._forget(gone)
        self._list([folder for folder in changed if folder in self._stamps])

    def _list(self, waiting: list[str]) -> None:
        """List the folders, and all below them that are new."""
        while waiting:
            folder = waiting.pop()
            self._stamps[folder] = 0
            self._watch(folder)  # first, so that what comes during the listing is reported
            try:
                status = os.lstat(folder)
                if not stat.S_ISDIR(status.st_mode):
                    raise NotADirectoryError(folder)
                self._stamps[folder] = stamp(status)
                with os.scandir(folder) as scan:
                    entries = list(scan)
                inner = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            except OSError:  # it is tried again each time, until it can be read or is gone
                self._forget({folder})
                self._stamps[folder] = 0
                self._unwatched.add(folder)
                continue
            self._unsaved += len(entries)
            self._note(folder, self.name_filter.among(folder, [entry.name for entry in entries]))
            waiting += [path for path in inner if path not in self._stamps and self._enters(path)]

    def _enters(self, folder: str) -> bool:
        name = os.path.basename(folder)
        return name != ".git" and folder != self._home and not name.startswith(LOCATION_PREFIX)

    def _note(self, folder: str, names: set[str]) -> None:
        if names:
            self._names[folder] = names
        else:
            self._names.pop(folder, None)

    def _forget(self, folders: set[str]) -> None:
        """Drop the folders, and all below them."""
        known = folders & self._stamps.keys()
        tops = tuple(f"{folder}/" for folder in known if os.path.dirname(folder) not in known)
        for folder in known.union(it for it in self._stamps if it.startswith(tops)) if known else ():
            if watch := self._watches.pop(folder, None):
                self._inotify.unwatch(watch)
            self._unwatched.discard(folder)
            self._names.pop(folder, None)
            del self._stamps[folder]

    def _watch(self, folder: str) -> None:
        if folder in self._watches:
            return
        # Only its parent's watch would tell that another folder has taken this one's place.
        is_reported = folder == self._root or os.path.dirname(folder) in self._watches
        can_watch = self._is_watching and is_reported and _LOCAL.fullmatch(self._file_system(folder))
        if can_watch and (watch := self._inotify.watch(folder)):
            self._watches[folder] = watch
            self._unwatched.discard(folder)
        else:
            self._unwatched.add(folder)

    def _stop_watching(self) -> None:
        if self._is_watching:
            self._inotify.close()
            self._inotify, self._is_watching = _Inotify(), False
            self._watches, self._unwatched = {}, set(self._stamps)

    def _file_system(self, folder: str) -> str:
        points = (point for point in self._mounts if f"{folder}/".startswith(point))
        return self._mounts.get(max(points, key=len, default=""), "")
