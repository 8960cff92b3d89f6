"""An index of the files that may be secret or restricted, and of the git repositories, below some folders.

A process's first command checks the stored index against the change time of each folder. From the second
on, inotify says what changed. A folder that cannot be watched is still checked by its time.
"""

import os
import re
import stat
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.gate.gate import Gate
from deskhand.gate.secrets.cache import CacheFile, stamp
from deskhand.gate.secrets.inotify import Event, Inotify
from deskhand.gate.secrets.sieve import ARCHIVES, Sieve
from deskhand.gate.undo.changes import LOCATION_PREFIX

# Fewer entries than this are listed faster than an index is written.
_WORTH_STORING = 1000
_SPARE_TREES = 4  # of folders that earlier commands named
# Only this kernel changes these, so inotify sees all. Others may be changed from another machine.
_LOCAL = re.compile(r"ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|tmpfs|overlay|vfat|exfat|ntfs3|ecryptfs")


@dataclass(frozen=True)
class Found:
    suspects: set[Path] = field(default_factory=set)  # may be secret, or restricted by a rule
    repositories: set[Path] = field(default_factory=set)  # folders that hold a `.git`
    bare_repositories: set[Path] = field(default_factory=set)
    archives: set[str] = field(default_factory=set)


class SecretIndex:
    """One for each gate: `gate.resource(SecretIndex)`."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._trees: dict[Path, _Tree] = {}  # the one used longest ago comes first
        self._lock = threading.Lock()

    def sieve(self) -> Sieve:
        return Sieve(self._gate.policy.path_rules(), self._gate.workspace.root)

    def look(self, roots: Sequence[Path], *, start_watching: bool = True) -> Found:
        """Bring the index up to date, and return what it holds."""
        found, sieve, mounts = Found(), self.sieve(), _mounts()
        with self._lock:
            for root in roots:
                tree = self._trees.pop(root, None)
                if tree is None or tree.sieve.key != sieve.key:
                    if tree:
                        tree.close()
                    self._trees[root] = tree = _Tree(str(root), sieve, self._gate.home)
                    tree.update(mounts, watch=False)
                else:
                    self._trees[root] = tree
                    tree.update(mounts, watch=start_watching)
                tree.add_to(found)
            for root in list(self._trees)[: -len(roots) - _SPARE_TREES]:
                self._trees.pop(root).close()
        return found

    def close(self) -> None:
        with self._lock:
            while self._trees:
                self._trees.popitem()[1].close()


class _Tree:
    def __init__(self, root: str, sieve: Sieve, home: Path) -> None:
        self.sieve = sieve
        self._root = root
        self._home = str(home)
        self._file = CacheFile(home, "files", root, sieve.key)
        stored = self._file.load()
        self._stamps: dict[str, int] = stored.get("stamps", {})  # of every folder, when it was last listed
        self._names = {folder: set(names) for folder, names in stored.get("names", {}).items()}
        self._unwatched = set(self._stamps)
        self._watches: dict[str, int] = {}
        self._inotify = Inotify()
        self._is_watching = False
        self._mounts: dict[str, str] = {}  # the type of each file system that the tree lies on
        self._identity: object = None
        self._unsaved = 0

    def update(self, mounts: dict[str, str], *, watch: bool) -> None:
        try:
            self._update(mounts, watch)
        except BaseException:  # such as Ctrl+C, which must not leave a folder noted but not listed
            self._stop_watching()
            self._stamps, self._names, self._unwatched = {}, {}, set()
            raise

    def add_to(self, found: Found) -> None:
        for folder, names in self._names.items():
            for name in names:
                if name == ".git":
                    found.repositories.add(Path(folder))
                elif name.endswith(".git") and os.path.isfile(f"{folder}/{name}/HEAD"):
                    found.bare_repositories.add(Path(folder, name))
                elif name.lower().endswith(ARCHIVES):
                    found.archives.add(f"{folder}/{name}")
                if self.sieve.is_suspect(folder, name):
                    found.suspects.add(Path(folder, name))

    def close(self) -> None:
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
        identity = (self._mounts, _inode(self._root))
        events = self._inotify.events()
        if events is None or identity != self._identity:
            self._stop_watching()
        elif events:
            self._apply(events)
        self._identity = identity
        if watch and not self._is_watching:
            self._is_watching = True
            for folder in sorted(self._unwatched):
                self._watch(folder)
            self._check(list(self._stamps))
        else:
            self._check(list(self._unwatched))
        if self._root not in self._stamps:
            self._list([self._root])

    def _apply(self, events: set[Event]) -> None:
        """Follow what came and went. The disk says which it was, so the order does not matter."""
        folders = set()
        for watch, name, is_folder in events:
            if (parent := self._inotify.folders.get(watch)) is None:
                continue
            path = os.path.join(parent, name) if name else parent
            if is_folder:
                folders.add(path)
            if name and self.sieve.among(parent, [name]):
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
            self._note(folder, self.sieve.among(folder, [entry.name for entry in entries]))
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
            self._unwatch(folder)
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

    def _unwatch(self, folder: str) -> None:
        if watch := self._watches.pop(folder, None):
            self._inotify.unwatch(watch)

    def _stop_watching(self) -> None:
        if self._is_watching:
            self._inotify.close()
            self._inotify, self._is_watching = Inotify(), False
            self._watches, self._unwatched = {}, set(self._stamps)

    def _file_system(self, folder: str) -> str:
        points = (point for point in self._mounts if f"{folder}/".startswith(point))
        return self._mounts.get(max(points, key=len, default=""), "")


def _inode(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


def _mounts() -> dict[str, str]:
    """Return each mount point, with a closing slash, and the type of its file system."""
    found = {}
    with suppress(OSError):
        for line in Path("/proc/self/mounts").read_bytes().splitlines():
            _, point, kind, *_ = line.split(b" ")
            point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)
            found[os.path.join(os.fsdecode(point), "")] = os.fsdecode(kind)
    return found
