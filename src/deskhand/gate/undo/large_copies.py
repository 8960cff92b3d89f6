"""Clones or copies large files before a step that may write to any file.

A workspace's copies outlast the step, so the next one copies only what has changed. Each is named
`identity.made.checked`: the file's identity, when the copy was made, and the file's change time when the
two were last known to be equal.
"""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from deskhand.files import entries, volumes
from deskhand.gate.undo.changes import Change, FileInfo, alike, compare, is_file, origins
from deskhand.gate.undo.store import COPIES_PREFIX, Obstacle, StagingArea, Store, digest_of

_NAME = re.compile(r"([-\da-f]+)\.([\da-f]+)\.([-\da-f]+)")


class LooseFile(NamedTuple):
    """Describes a file that has no copy in the store's database."""

    info: FileInfo
    changed: int = 0  # its change time, or 0 if a write might not move that


class _Copy(NamedTuple):
    """Holds a copy's path, and the two times in its name."""

    place: str
    made: int
    checked: int


def copies_folder_name(workspace: str) -> str:
    """Return the name of the folder, in each of the store's locations, for a workspace's copies."""
    return COPIES_PREFIX + digest_of(os.fsencode(workspace))[:16]


class FileCopies:
    """Keeps one folder's copies in step with the files that they were made of."""

    def __init__(self, store: Store, name: str, roots: Sequence[str]) -> None:
        self.name = name
        self._store = store
        self._staging = StagingArea(store, name, roots)
        self._copies: dict[str, _Copy] = {}  # by identity
        self._present: set[str] = set()  # the identities that the last check saw
        self._outdated: set[str] = set()  # those of them whose bytes differ from their copy's
        self._handed_over: set[str] = set()  # those whose copy the store keeps for a run
        for location in store.locations():
            with suppress(OSError):
                folder = os.path.join(location, name)
                for entry in list(os.scandir(folder)):
                    if found := _NAME.fullmatch(entry.name):
                        self._copies[found[1]] = _Copy(entry.path, int(found[2], 16), int(found[3], 16))
                os.utime(folder)  # copies that are not used expire

    def has(self, info: FileInfo) -> bool:
        """Tell whether there is a copy of this very content."""
        return info.identity in self._copies

    def check(self, files: dict[str, LooseFile]) -> None:
        """Compare each file that was touched with its copy, since a write can leave size and time alone."""
        if not self._copies:
            files = {}
        self._present = {file.info.identity for file in files.values()}
        self._outdated = set()
        for path, (info, changed) in files.items():
            copy = self._copies.get(info.identity)
            if copy is None or (changed and changed == copy.checked):
                continue
            if not volumes.same_bytes(path, copy.place, info.size):
                self._outdated.add(info.identity)
            elif changed:
                place = os.path.join(os.path.dirname(copy.place), _name(info, copy.made, changed))
                entries.replace(copy.place, place)
                self._copies[info.identity] = _Copy(place, copy.made, changed)

    def drop_unused(self) -> None:
        """Remove the copies that the last check found no use for."""
        self._drop((self._copies.keys() - self._present) | self._outdated | self._handed_over)
        self._outdated, self._handed_over = set(), set()

    def drop_where_short_of_room(self) -> None:
        """Remove the copies on nearly full volumes, where the user needs the space."""
        folders = {os.path.dirname(copy.place) for copy in self._copies.values()}
        full = set(filter(volumes.is_nearly_full, folders))
        self._drop([name for name, copy in self._copies.items() if os.path.dirname(copy.place) in full])

    def add(
        self, files: dict[str, LooseFile], given_up: Collection[str], progress: Callable[[int, int], None]
    ) -> dict[str, Obstacle]:
        """Clone or copy the files, and return those that cannot be kept.

        If there is plainly no room for one that is not `given_up`, nothing is copied: the user may say no.
        """
        before = set(self._copies)
        waiting = {path: it for path, it in files.items() if self._add(path, it, clones_only=True)}
        unkept = dict.fromkeys(self._without_room(waiting), Obstacle.NO_ROOM)
        if all(path in given_up for path in unkept):
            waiting = {path: it for path, it in waiting.items() if path not in unkept}
            done, total = 0, sum(it.info.size for it in waiting.values())
            for path, file in waiting.items():
                progress(done, total)
                if obstacle := self._add(path, file):
                    unkept[path] = obstacle
                done += file.info.size
        volumes.flush([self._copies[name].place for name in self._copies.keys() - before])
        return unkept

    def changes(
        self, before: dict[str, FileInfo], after: dict[str, FileInfo], unread: Iterable[str]
    ) -> list[Change]:
        """Compare two moments, the later of which was checked, and keep the copies of what was destroyed."""
        if not self._copies:
            return compare(before, after, unread)
        for path in before.keys() & after.keys() if self._handed_over else ():
            if self._was_put_back(before[path], after[path]):
                after[path] = before[path]
        restored = {info.identity for path, info in before.items() if after.get(path) is info}
        # Two contents may share an inode, a size and a time. A version tells them apart in the store.
        gone = ((self._copies.keys() - self._present) | self._outdated) - restored
        old = {path: self._versioned(info, gone, 0) for path, info in before.items()}
        new = {path: self._versioned(info, self._outdated, 1) for path, info in after.items()}
        changes = compare(old, new, unread)
        moved = set(origins(changes).values())
        for change in changes:
            if change.before and change.displaces(moved) and (copy := self._copy_of(before[change.path])):
                self._store.keep_file(copy.place, change.before)
                self._handed_over.add(before[change.path].identity)
        return changes

    def _copy_of(self, info: FileInfo) -> _Copy | None:
        return self._copies.get(info.identity) if is_file(info) and not info.content else None

    def _versioned(self, info: FileInfo, among: set[str], offset: int) -> FileInfo:
        """Give a file a version, if it is among these, so that its identity is its content's alone."""
        if is_file(info) and info.identity in among:
            return info._replace(version=self._copies[info.identity].made + offset)
        return info

    def _was_put_back(self, before: FileInfo, after: FileInfo) -> bool:
        """Tell whether the copy itself has taken the place of a protected file that the step deleted."""
        with suppress(OSError):
            if (copy := self._copy_of(before)) and alike(before, after):
                return entries.lstat(copy.place).st_ino == after.inode
        return False

    def _add(self, path: str, file: LooseFile, *, clones_only: bool = False) -> Obstacle | None:
        """Clone or copy one file, or return what stands in the way."""
        if self.has(file.info):  # through another hard link
            return None
        unfinished = self._staging.duplicate(path, file.info, clones_only=clones_only)
        if isinstance(unfinished, Obstacle):
            return unfinished
        made = time.time_ns()
        place = os.path.join(os.path.dirname(unfinished), _name(file.info, made, file.changed))
        entries.replace(unfinished, place)
        self._copies[file.info.identity] = _Copy(place, made, file.changed)
        self._present.add(file.info.identity)
        return None

    def _without_room(self, files: dict[str, LooseFile]) -> list[str]:
        """Return the largest files, for which there is no room. Copies take half of what is spare at most."""
        rooms: dict[str, int] = {}
        left = []
        for path, _ in sorted(files.items(), key=lambda item: item[1].info.size):
            with suppress(OSError):  # copying it will say what is wrong
                size = volumes.allocated_bytes(os.stat(path))
                locations = self._staging.locations_for(path)
                rooms |= {
                    location: self._room_on(location) for location in locations if location not in rooms
                }
                if location := next((location for location in locations if size <= rooms[location]), None):
                    rooms[location] -= size
                else:
                    left.append(path)
        return left

    def _room_on(self, location: str) -> int:
        """Return how many more bytes of copies a location may take."""
        folder = os.path.join(location, self.name)
        places = (copy.place for copy in self._copies.values() if os.path.dirname(copy.place) == folder)
        used = sum(volumes.allocated_bytes(os.stat(place)) for place in places)
        existing = location if os.path.isdir(location) else os.path.dirname(location)
        return (volumes.spare_bytes(existing) - used) // 2

    def _drop(self, identities: Iterable[str]) -> None:
        if places := [self._copies.pop(name).place for name in list(identities) if name in self._copies]:
            self._store.drop_files(places)


def _name(info: FileInfo, made: int, checked: int) -> str:
    return f"{info.identity}.{made:x}.{checked:x}"
