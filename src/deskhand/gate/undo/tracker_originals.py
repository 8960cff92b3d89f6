"""Keeps the content that files had before a tracked command, just as the command is about to destroy it."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from deskhand.files import volumes
from deskhand.gate.undo import git_paths
from deskhand.gate.undo.changes import Change, FileInfo, from_json, info_at, is_file
from deskhand.gate.undo.store import MAX_SMALL_FILE_BYTES, StagingArea, Store
from deskhand.gate.workspace import BUILD_FOLDERS

TRACKER_LOG_VERSION = 1

_TINY_BYTES = 256_000  # up to here, a row in the database is quicker to make than a file
_LINKED_ON_A_FULL_DISK_BYTES = 1_000_000
# A step's small files also go into the database, so that `diff` shows them whatever happens to them later.
_MAX_READ_FILES = 500
_MAX_READ_BYTES = 2_000_000

# Takes a path and why it cannot be kept, and tells whether it may be destroyed all the same.
GiveUp = Callable[[str, str], bool]


class TrackerLog:
    """Writes down what a tracker has seen before each change, so that a killed step can be undone.

    It is a file of JSON lines. Each gives a path its earlier state, or an identity the info of its copy.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / "notes"
        self._descriptor = -1

    def add(self, key: str, info: FileInfo | None) -> None:
        """Append a line. Its key is a path or an identity."""
        # A full disk must not stop a deletion. The step itself works from memory.
        with suppress(OSError):
            if self._descriptor < 0:
                self._path.parent.mkdir(0o700, exist_ok=True)
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.write(self._descriptor, f"[{json.dumps(key)},{json.dumps(info)}]\n".encode())

    def read(self) -> Iterator[tuple[str, FileInfo | None]]:
        """Yield the lines in order. A later one replaces an earlier one with the same key."""
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # the last line may be cut short
                    key, fields = json.loads(line)
                    yield key, from_json(fields)

    def close(self) -> None:
        """Close the file. The next `add` opens it again."""
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def clear(self) -> None:
        """Delete the file, once the change log has what it held."""
        self.close()
        self._path.unlink(missing_ok=True)


class KeptOriginals:
    """Links or copies the files that were there before the command.

    It knows each by its inode, so that a file is still recognized after a rename or through a hard link.
    """

    def __init__(self, store: Store, staging: StagingArea, log: TrackerLog, give_up: GiveUp) -> None:
        self._store = store
        self._staging = staging
        self._log = log
        self._give_up = give_up
        self._by_inode: dict[tuple[int, int], FileInfo] = {}
        self.copied: dict[str, FileInfo] = {}  # by the original's identity, the info that names its copy
        self._linked: set[str] = set()
        self._given_up: set[str] = set()
        self._is_short_of_room: dict[int, bool] = {}  # by device
        self._linked_on_full_disks = 0

    def add(self, found: os.stat_result, info: FileInfo) -> None:
        """Register a file as one that was there before the command."""
        self._by_inode[found.st_dev, found.st_ino] = info

    def forget(self, identities: set[str]) -> None:
        """Treat these files as dealt with, because the log has them."""
        self._by_inode = {key: it for key, it in self._by_inode.items() if it.identity not in identities}
        self.copied = {key: it for key, it in self.copied.items() if key not in identities}
        self._linked -= identities

    def at_risk(self, found: os.stat_result) -> FileInfo | None:
        """Return the original that this file is, unless it is the command's own or has a copy already."""
        info = self._by_inode.get((found.st_dev, found.st_ino))
        return None if info is None or info.identity in self.copied else info

    def keep_from_writing(self, path: str, found: os.stat_result) -> bool:
        """Copy a file that is about to change in place. Returns False if that must not happen."""
        if (info := self.at_risk(found)) is None or info.identity in self._given_up:
            return True
        return self._copy_or_ask(path, info)

    def keep_from_removal(self, path: str, found: os.stat_result, *, frees_space: bool) -> bool:
        """Hold a file that is about to be deleted or replaced. Returns False if that must not happen."""
        info = self.at_risk(found)
        if info is None or info.identity in self._linked or info.identity in self._given_up:
            return True
        is_unchanged = (found.st_size, found.st_mtime_ns) == (info.size, info.mtime)
        must_free = frees_space and self._must_free(path, found)
        if is_unchanged and not must_free and self._staging.link(path, info):
            self._linked.add(info.identity)
            return True
        return self._copy_or_ask(path, info, in_database=not must_free)

    def complete(self, changes: Sequence[Change]) -> list[Change]:
        """Name the content on both sides of each change, to tell a rewritten file from one merely opened."""
        rewritten = self._compare_with_copies(changes)
        unharmed = {it.after.identity for it in changes if it.after} - rewritten.keys()
        named = []
        for change in changes:
            before, after = change.before, change.after
            copy = self.copied.get(before.identity) if before else None
            if before and copy and (copy.content or before.identity not in unharmed):
                before = before._replace(
                    size=copy.size, mtime=copy.mtime, content=copy.content, version=copy.version
                )
            if after and (name := rewritten.get(after.identity)):
                after = after._replace(content=name.content, version=name.version)
            is_same = before is change.before and after is change.after
            named.append(change if is_same else Change(change.path, before, after))
        return self._with_digests(named)

    def _copy_or_ask(self, path: str, original: FileInfo, *, in_database: bool = True) -> bool:
        """Copy a file, or else ask to give it up. Returns False if it must not be destroyed."""
        # Someone else may have written to it since it was first seen. What counts is what is there now.
        found = os.lstat(path)
        info = original._replace(size=found.st_size, mtime=found.st_mtime_ns)
        copy = self._in_database(path, info) if in_database and info.size <= _TINY_BYTES else None
        # With a version of its own, the copy has another name than the file, even if size and time stay.
        versioned = info._replace(version=found.st_ctime_ns + 1)
        if copy is None and self._staging.copy(path, versioned):
            copy = versioned
        if copy is None and in_database and info.size <= MAX_SMALL_FILE_BYTES:
            copy = self._in_database(path, info)
        if copy is None:
            if is_given_up := self._give_up(path, self._staging.obstacles[path].value):
                self._given_up.add(original.identity)
            return is_given_up
        self.copied[original.identity] = copy
        self._log.add(original.identity, copy)
        return True

    def _in_database(self, path: str, info: FileInfo) -> FileInfo | None:
        if info.size > self._store.room_for_small_copies():
            return None
        (digest,) = self._store.copy_small([(path, info.size)])
        return info._replace(content=digest) if digest else None

    def _must_free(self, path: str, found: os.stat_result) -> bool:
        """Tell whether a link would keep a deletion from freeing space that is badly needed."""
        if found.st_dev not in self._is_short_of_room:
            self._is_short_of_room[found.st_dev] = self._store.is_short_of_room(path)
        if not self._is_short_of_room[found.st_dev]:
            return False
        self._linked_on_full_disks += volumes.allocated_bytes(found)
        return self._linked_on_full_disks > _LINKED_ON_A_FULL_DISK_BYTES

    def _compare_with_copies(self, changes: Sequence[Change]) -> dict[str, FileInfo]:
        """Name the content of each copied file that has kept its size and time, where that may be new."""
        rewritten = {}
        for path, _, after, *_ in changes:
            if after is None or (copy := self.copied.get(after.identity)) is None:
                continue
            is_there = _is_at(path, after)
            if copy.content:
                digest = self._store.copy_small([(path, after.size)])[0] if is_there else copy.content
                rewritten[after.identity] = after._replace(
                    content=digest, version=0 if digest else after.mtime + 1
                )
            elif is_there and not volumes.same_bytes(path, self._staging.held(copy) or "", after.size):
                rewritten[after.identity] = after._replace(version=os.lstat(path).st_ctime_ns)
        return rewritten

    def _with_digests(self, changes: list[Change]) -> list[Change]:
        """Copy the smallest of the changed files into the database, outside dependency and build folders."""
        # By identity: whether it is outside a git folder, its size and path, and whether it is still there.
        wanted: dict[str, tuple[bool, int, str, FileInfo, bool]] = {}
        for path, before, after, *_ in changes:
            if before == after or not _is_worth_reading(path):
                continue
            for info in (before, after):
                if info and is_file(info) and not info.content and info.size <= MAX_SMALL_FILE_BYTES:
                    # Git's own files come first, as undo reads them.
                    is_ordinary = git_paths.git_folder_of(path) is None
                    if info is after or info.identity not in wanted:
                        wanted[info.identity] = (is_ordinary, info.size, path, info, info is after)
        room = min(_MAX_READ_BYTES, self._store.room_for_small_copies()) if wanted else 0
        sources: dict[str, tuple[str, int]] = {}
        for is_ordinary, size, path, info, is_live in sorted(wanted.values(), key=lambda it: it[:3]):
            if is_ordinary and (size > room or len(sources) >= _MAX_READ_FILES):
                break
            source = path if is_live else self._staging.held(info)
            if source and (not is_live or _is_at(path, info)):
                room -= size if is_ordinary else 0
                sources[info.identity] = (source, size)
        digests = dict(zip(sources, self._store.copy_small(sources.values()), strict=True))

        def named(info: FileInfo | None) -> FileInfo | None:
            digest = info and is_file(info) and not info.content and digests.get(info.identity)
            return info._replace(content=digest, version=0) if info and digest else info

        return [Change(it.path, named(it.before), named(it.after)) for it in changes] if digests else changes


def _is_worth_reading(path: str) -> bool:
    if git_folder := git_paths.git_folder_of(path):
        return not git_paths.is_object(path, git_folder)
    return BUILD_FOLDERS.isdisjoint(path.split("/"))


def _is_at(path: str, info: FileInfo) -> bool:
    """Tell whether the file at a path is still this one."""
    with suppress(OSError):
        now = info_at(path)
        return now is not None and (now.inode, now.size, now.mtime) == (info.inode, info.size, info.mtime)
    return False
