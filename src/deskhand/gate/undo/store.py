"""Stores old content privately: small files in a database, and others as hard links, clones or copies."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import product
from pathlib import Path

from deskhand.database import Database, Reserve, Schema
from deskhand.files import entries, volumes
from deskhand.files.read import READ_FLAGS
from deskhand.gate.undo.changes import FileInfo, info_at, parents, within
from deskhand.home import LOCATION_PREFIX
from deskhand.i18n import msg

MAX_SMALL_FILE_BYTES = 16_000_000
_BATCH_BYTES = 8_000_000
_MAX_BYTES_ON_A_FULL_DISK = 1_000_000
COPIES_PREFIX = "copies-"
_KEPT = "kept"
_COPY = ".copy"

# The volume or the file takes no further link. Anything else, such as a full disk, is a failure.
NO_LINK = {errno.EXDEV, errno.EPERM, errno.EACCES, errno.EMLINK, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL}


# The scans live beside the copies that they name, so that neither outlives the other. The table `shelves`
# lists the store's locations on other volumes.
SCHEMA = Schema(
    "undo store",
    (
        """
        CREATE TABLE copies (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
        CREATE TABLE shelves (path BLOB PRIMARY KEY);
        CREATE TABLE trees (root BLOB PRIMARY KEY, scanned REAL NOT NULL);
        CREATE TABLE listings (
            root BLOB NOT NULL, folder BLOB NOT NULL, names BLOB NOT NULL, stats BLOB NOT NULL,
            contents BLOB NOT NULL, summary TEXT NOT NULL, PRIMARY KEY (root, folder)
        )
        """,
        # A listing of version 1 has NULL here. It also left out what is in `.git` folders.
        "ALTER TABLE listings ADD COLUMN attributes TEXT",
    ),
)


class Obstacle(Enum):
    """Says why a file cannot be kept. Each value completes "... cannot be kept for undo, as"."""

    NO_ROOM = msg("there is no room for a copy")
    UNREADABLE = msg("it cannot be read")
    CHANGING = msg("another program is writing to it")


def read_small(path: str, size: int) -> bytes | None:
    """Return a file's bytes, or None if it cannot be read or its size has changed."""
    try:
        descriptor = os.open(path, READ_FLAGS)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    try:
        data = os.read(descriptor, size + 1)
    except PermissionError:  # on Windows a program can lock a part of a file
        return None
    finally:
        os.close(descriptor)
    return data if len(data) == size else None


def copy_large(source: str, target: str, info: FileInfo) -> None:
    """Clone or copy a file of any size, and give it the time in `info`. A failure leaves nothing behind."""
    with _removed_on_failure(target):
        if not volumes.clone(source, target):
            volumes.copy(source, target)
        os.utime(target, ns=(info.mtime, info.mtime))


def digest_of(data: bytes) -> str:
    """Return the name under which the database keeps these bytes."""
    return hashlib.sha256(data).hexdigest()[:32]


class Store:
    """Holds the content that undo and redo can bring back.

    A hard link cannot cross volumes, so the store has a *location*, a private folder, on each volume that
    needs one. The first is in deskhand's home.
    """

    def __init__(self, home: Path) -> None:
        self.folder = home / "undo"
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self.db = Database(self.folder, Reserve(home))
        self.db.query("PRAGMA journal_size_limit = 4000000")
        if not self.db.query("PRAGMA auto_vacuum")[0][0]:
            self.db.query("PRAGMA auto_vacuum = INCREMENTAL")
            self.db.query("VACUUM")
        self.db.require(SCHEMA)

    def copy_small(self, files: Iterable[tuple[str, int]]) -> list[str]:
        """Copy files, each given with its size, and return their digests: "" where one is unreadable."""
        digests: list[str] = []
        batch: dict[str, bytes] = {}
        waiting = 0
        for path, size in files:
            data = read_small(path, size)
            digests.append("" if data is None else digest_of(data))
            if data is not None:
                batch[digests[-1]] = data
                waiting += size
            if waiting > _BATCH_BYTES:
                self._insert(batch)
                batch, waiting = {}, 0
        self._insert(batch)
        return digests

    def add(self, data: bytes) -> str:
        """Put bytes into the database, and return their digest."""
        digest = digest_of(data)
        self._insert({digest: data})
        return digest

    def content(self, info: FileInfo | None) -> bytes | None:
        """Return what a file held, if the store has that."""
        if info is None or info.kind != stat.S_IFREG:
            return None
        if info.content:
            return self.read(info.content)
        return read_small(place, info.size) if (place := self.find(info)) else None

    def has(self, digest: str) -> bool:
        """Tell whether the database has a copy with this digest, without reading it."""
        return bool(self.db.query("SELECT 1 FROM copies WHERE digest = ?", (digest,)))

    def read(self, digest: str) -> bytes | None:
        """Return the bytes with this digest, or None if they are missing or damaged."""
        rows = self.db.query("SELECT data FROM copies WHERE digest = ?", (digest,))
        return rows[0][0] if rows and digest_of(rows[0][0]) == digest else None

    def locations(self) -> list[str]:
        """Return the store's folders: the one in the home, and then those on other volumes."""
        return [str(self.folder), *(os.fsdecode(row[0]) for row in self.db.query("SELECT path FROM shelves"))]

    def find(self, info: FileInfo) -> str | None:
        """Return the path of the kept file that still has this content, if there is one."""
        places = (os.path.join(location, _KEPT, info.identity) for location in self.locations())
        return next((place for place in places if _intact(place, info) or _is_same_file(place, info)), None)

    def count_links_to(self, path: str) -> int:
        """Count the kept files that are hard links to this one."""
        info = info_at(path)
        place = self.find(info) if info else None
        return int(place is not None and os.path.samefile(place, path))

    def keep_file(self, copy: str, info: FileInfo) -> None:
        """Keep a copy that lies in one of the store's folders. It stays there too if the volume has links."""
        place = os.path.join(os.path.dirname(os.path.dirname(copy)), _KEPT, info.identity)
        if not _intact(place, info):
            os.makedirs(os.path.dirname(place), 0o700, exist_ok=True)
            with suppress(FileNotFoundError):
                try:
                    os.link(copy, place)
                except OSError:
                    entries.replace(copy, place)

    def copy_folders(self) -> list[Path]:
        """Return the folders in which workspaces have their copies between steps."""
        return [
            folder for location in self.locations() for folder in Path(location).glob(f"{COPIES_PREFIX}*")
        ]

    def room_for_small_copies(self) -> int:
        """Return how many bytes the database may gain. On a full disk a few small files still fit."""
        share = shutil.disk_usage(self.folder).free // 16
        if volumes.is_nearly_full(str(self.folder)):
            return min(share, _MAX_BYTES_ON_A_FULL_DISK)
        return max(share, volumes.spare_bytes(str(self.folder)) // 4)  # SQLite writes each page twice

    def kept_files(self) -> Iterator[str]:
        """Yield the paths of the kept files, and of those that a staging area had to leave behind."""
        for location in self.locations():
            yield from map(str, (*Path(location, _KEPT).glob("*"), *Path(location).glob("step-*/*")))

    def other_location(self, path: str, roots: Sequence[str]) -> str | None:
        """Choose a location on a file's own volume: as high up as is writable, outside the `roots`."""
        device = os.lstat(path).st_dev
        for folder in reversed(list(parents(path))):
            if any(within(folder, root) for root in roots):
                break
            if os.lstat(folder).st_dev == device and os.access(folder, os.W_OK):
                return os.path.join(folder, LOCATION_PREFIX + digest_of(os.fsencode(self.folder))[:12])
        return None

    def is_short_of_room(self, path: str) -> bool:
        """Tell whether the volume of `path` is so full that a deletion there is meant to free space."""
        for folder in parents(path):
            with suppress(OSError):
                return volumes.is_nearly_full(folder)
        return False

    def database_bytes(self) -> int:
        """Return the size of the database, which holds the small copies and the scans."""
        return int(
            self.db.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
        )

    def drop_copies_except(self, needed: set[str]) -> None:
        """Delete the other copies from the database, and give their space back to the disk."""
        with self.db.transaction() as db:
            unused = [row for row in db.execute("SELECT digest FROM copies") if row[0] not in needed]
            db.executemany("DELETE FROM copies WHERE digest = ?", unused)
            db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def drop_files(self, places: Iterable[str]) -> None:
        """Delete kept files or copies, and any folders on other volumes that this empties."""
        _unlink_all(places)
        self.drop_empty_locations()

    def drop_empty_locations(self) -> None:
        """Remove the store's empty folders from other volumes, so that they leave no trace."""
        for location in self.locations()[1:]:
            for folder in (*Path(location).glob(f"{COPIES_PREFIX}*"), Path(location, _KEPT), Path(location)):
                with suppress(OSError):
                    os.rmdir(folder)

    def close(self) -> None:
        """Close the database."""
        self.db.close()

    def _insert(self, batch: dict[str, bytes]) -> None:
        if batch:
            with self.db.transaction() as db:
                db.executemany("INSERT OR IGNORE INTO copies VALUES (?, ?)", batch.items())


@dataclass
class StagingArea:
    """Holds files for the length of one step. Those that the step displaced are then kept for good."""

    store: Store
    name: str
    roots: Sequence[str]
    obstacles: dict[str, Obstacle] = field(default_factory=dict)  # by path, why `copy` refused a file
    _folders: dict[str, str] = field(default_factory=dict)
    _location_for: dict[str, str | None] = field(default_factory=dict)  # by the folder that a file is in
    _cannot_clone: set[tuple[int, str]] = field(default_factory=set)  # a file's device, and a location

    def link(self, path: str, info: FileInfo) -> bool:
        """Hold a file by a hard link, without copying it. Returns False if that cannot be done."""
        folder = os.path.dirname(path)
        location = self._location_for.get(folder, str(self.store.folder))
        if location is None:
            return False
        try:
            os.link(path, os.path.join(self._folder(location), info.identity))
        except FileExistsError:
            return True
        except FileNotFoundError:
            return os.path.exists(os.path.join(location, self.name, info.identity))
        except OSError as error:
            if error.errno not in NO_LINK | volumes.OUT_OF_ROOM:
                raise
            if location != str(self.store.folder):
                return False
            if error.errno == errno.EXDEV:  # a bind mount too, though it has the home's device number
                self._location_for[folder] = self.store.other_location(path, self.roots)
            return self._own_location(path) != location and self.link(path, info)
        return True

    def copy(self, path: str, info: FileInfo) -> bool:
        """Hold a clone or a copy, which also survives a change in place, instead of any link to the file.

        Returns False if there can be none, and `obstacles[path]` then says why.
        """
        held = [os.path.join(location, self.name, info.identity) for location in self.store.locations()]
        is_copied = any(_intact(place + _COPY, info) for place in held)
        if not is_copied and isinstance(obstacle := self.duplicate(path, info), Obstacle):
            self.obstacles[path] = obstacle
            return False
        _unlink_all(held)
        return True

    def held(self, info: FileInfo) -> str | None:
        """Return the copy or link that is held for this content, if it is unharmed."""
        for name in (info.identity + _COPY, info.identity):
            if _intact(place := f"{self.store.folder}{os.sep}{self.name}{os.sep}{name}", info):
                return place
        elsewhere = product((info.identity + _COPY, info.identity), self.store.locations()[1:])
        places = (os.path.join(location, self.name, name) for name, location in elsewhere)
        return next((place for place in places if _intact(place, info)), None)

    def detach(self, info: FileInfo) -> None:
        """Copy a linked file that lives on under another name, through which it could still change."""
        with suppress(OSError):
            if (held := self.held(info)) and os.lstat(held).st_nlink > 1:
                self.copy(held, info)

    def keep(self, info: FileInfo) -> str | None:
        """Keep for good what was held for this content, if it is unharmed, and return its path."""
        if (held := self.held(info)) is None:
            return self.store.find(info)
        place = os.path.join(os.path.dirname(os.path.dirname(held)), _KEPT, info.identity)
        try:
            entries.replace(held, place)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(place), 0o700, exist_ok=True)
            entries.replace(held, place)
        return place

    def clear(self) -> None:
        """Let go of all that is still held."""
        for location in self.store.locations():
            folder = os.path.join(location, self.name)
            _unlink_all(map(str, Path(folder).glob("*")))
            with suppress(OSError):
                os.rmdir(folder)
        self._folders.clear()
        self.store.drop_empty_locations()

    def duplicate(self, path: str, info: FileInfo, *, clones_only: bool = False) -> str | Obstacle:
        """Clone a file on its own volume, or else copy it to the first location with room. Returns where."""
        try:
            found = os.stat(path)
            os.close(os.open(path, os.O_RDONLY))
            locations = self.locations_for(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return Obstacle.UNREADABLE
        attempts = [(it, True) for it in reversed(locations) if (found.st_dev, it) not in self._cannot_clone]
        if not clones_only:
            attempts += [(location, False) for location in locations]
        for location, by_clone in attempts:
            try:
                if place := self._duplicate_on(location, path, info, by_clone=by_clone):
                    return _finish_copy(place, path, found, info) or place
                if by_clone:
                    self._cannot_clone.add((found.st_dev, location))
            except PermissionError:  # locked by a program, on Windows
                return Obstacle.UNREADABLE
            except OSError as error:
                if error.errno not in (*volumes.OUT_OF_ROOM, errno.EFBIG):
                    raise
        return Obstacle.NO_ROOM

    def locations_for(self, path: str) -> list[str]:
        """Return the locations that may hold a copy of a file: the home's, and its own volume's."""
        return list(dict.fromkeys(filter(None, [str(self.store.folder), self._own_location(path)])))

    def _duplicate_on(self, location: str, path: str, info: FileInfo, *, by_clone: bool) -> str | None:
        folder = self._folder(location)
        place = os.path.join(folder, info.identity + _COPY)
        with suppress(FileNotFoundError):  # what a crash left of an earlier try
            entries.unlink(place)
        with _removed_on_failure(place):
            if by_clone:  # on a full volume, a clone would keep a deletion from freeing space
                return place if not volumes.is_nearly_full(folder) and volumes.clone(path, place) else None
            if volumes.allocated_bytes(os.stat(path)) > volumes.spare_bytes(folder):
                return None
            volumes.copy(path, place)
        return place

    def _own_location(self, path: str) -> str | None:
        """Return the location on the file's own volume, if that can have one."""
        folder = os.path.dirname(path)
        if folder not in self._location_for:
            is_home_volume = os.lstat(path).st_dev == self.store.folder.stat().st_dev
            self._location_for[folder] = (
                str(self.store.folder) if is_home_volume else self.store.other_location(path, self.roots)
            )
        return self._location_for[folder]

    def _folder(self, location: str) -> str:
        """Return this staging area's folder in a location, making it if need be."""
        is_home = location == str(self.store.folder)
        # An empty folder on another volume may have been removed since.
        if location not in self._folders or not (is_home or os.path.isdir(self._folders[location])):
            if not is_home:
                self.store.db.query("INSERT OR IGNORE INTO shelves VALUES (?)", (os.fsencode(location),))
                _make_private(location)
            self._folders[location] = os.path.join(location, self.name)
            os.makedirs(self._folders[location], 0o700, exist_ok=True)
        return self._folders[location]


def _unlink_all(places: Iterable[str]) -> None:
    """Delete files of the store. One that a program has open on Windows goes with a later sweep."""
    for place in places:
        with suppress(FileNotFoundError, PermissionError):
            entries.unlink(place)


def _finish_copy(place: str, path: str, before: os.stat_result, info: FileInfo) -> Obstacle | None:
    """Give a copy the time by which it counts as whole, or remove it if the file changed as it was read."""
    size = os.lstat(place).st_size
    if size != info.size or os.stat(path).st_mtime_ns != before.st_mtime_ns:
        if size < info.size or not volumes.same_bytes(path, place, info.size):
            entries.unlink(place)
            return Obstacle.CHANGING
        os.truncate(place, info.size)  # it has only grown, as a log does
    os.utime(place, ns=(info.mtime, info.mtime))
    return None


@contextmanager
def _removed_on_failure(path: str) -> Iterator[None]:
    try:
        yield
    except FileExistsError:  # then it is not this copy's file
        raise
    except BaseException:
        with suppress(OSError):
            entries.unlink(path)
        raise


def _make_private(location: str) -> None:
    """Make a folder that only this user can open, or check that the one there is this user's."""
    with suppress(FileExistsError):
        os.mkdir(location, 0o700)
    found = os.lstat(location)
    if not stat.S_ISDIR(found.st_mode) or (sys.platform != "win32" and found.st_uid != os.getuid()):
        raise PermissionError(errno.EACCES, msg("undo needs this name for a folder of your own"), location)


def _is_same_file(place: str, info: FileInfo) -> bool:
    """Tell whether `place` is the deleted file itself, to which a program has added since."""
    with suppress(OSError):
        found = os.lstat(place)
        return (found.st_ino, found.st_nlink, info.links) == (info.inode, 1, 1) and found.st_size > info.size
    return False


def _intact(place: str, info: FileInfo) -> bool:
    """Tell by size and time whether a held file is unharmed, as a link shares every write to its original."""
    try:
        found = os.lstat(place)
    except OSError:
        return False
    return (found.st_size, found.st_mtime_ns) == (info.size, info.mtime)
