"""Scans a tree against its last scan. A folder that has not changed costs one `stat` for each entry."""

import json
import operator
import os
import stat
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap

from deskhand.files import attributes, entries
from deskhand.gate.undo.changes import OPAQUE, FileInfo, all_as_version_1, describe
from deskhand.gate.undo.large_copies import LooseFile
from deskhand.gate.undo.store import Store

# An entry's numbers, and last the change time, which is zeroed to make the next scan look again.
_ENTRY = struct.Struct("<IqqQIIIq")
_FIELDS = operator.attrgetter(
    "st_mode", "st_size", "st_mtime_ns", "st_ino", "st_uid", "st_gid", "st_nlink", "st_ctime_ns"
)
_LATEST_TIME = 2**63 - 1

# Windows lacks these flags, and no folder is opened there.
_AS_FOLDER = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | getattr(os, "O_NOFOLLOW", 0)

_ROUND_NS = 10_000_000
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000  # FAT's


class TooManyFilesError(Exception):
    """Signals that a scan or a snapshot has met more than `max_files` entries."""


@dataclass
class FolderScan:
    """Holds one folder's entries, packed. The root itself is the only entry of the folder named ""."""

    names: list[str] = field(default_factory=list)
    stats: bytes = b""
    contents: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    opaque: list[str] = field(default_factory=list)
    loose: list[int] = field(default_factory=list)  # which entries are files with no copy
    copied_bytes: int = 0
    readable: bool = True
    stamp: str = ""  # changes whenever its names do; empty if that cannot be relied on
    attributes: list[str | None] | None = field(default_factory=list)  # None in a listing of version 1

    @cached_property
    def change_times(self) -> list[int]:
        """Return each entry's change time, which is all that a rescan compares at first."""
        return [entry[-1] for entry in _ENTRY.iter_unpack(self.stats)]

    @cached_property
    def raw_names(self) -> list[bytes]:
        """Return the names as bytes, which spares encoding them for each `lstat`."""
        return _join(self.names).split(b"\0")[:-1]

    def info(self, index: int) -> FileInfo:
        """Unpack the entry at an index."""
        mode, size, mtime, inode, owner, group, links, _ = _ENTRY.unpack_from(self.stats, index * _ENTRY.size)
        if self.opaque and self.names[index] in self.opaque:
            return FileInfo(OPAQUE, 0, int(self.contents[index]), inode, 0, 0)
        size = size if stat.S_ISREG(mode) else 0
        extended = self.attributes[index] if self.attributes else None
        return FileInfo(mode, size, mtime, inode, owner, group, self.contents[index], links, extended)

    def infos(self, folder: str) -> Iterator[tuple[str, FileInfo]]:
        """Yield each entry's path, given that of the folder, with its info."""
        prefix = os.path.join(folder, "")
        return ((prefix + name, self.info(index)) for index, name in enumerate(self.names))


@dataclass
class TreeScan:
    """Holds the scan of every folder below a root, and knows which of them the store lacks."""

    root: str
    listings: dict[str, FolderScan]
    unsaved: set[str] = field(default_factory=set)
    saved_at: float | None = None

    @classmethod
    def load(cls, store: Store, root: str) -> "TreeScan":
        """Read a root's last scan from the store. It is empty if there was none."""
        sql = "SELECT folder, names, stats, contents, summary, attributes FROM listings WHERE root = ?"
        listings = {}
        for folder, names, stats, contents, summary, extended in store.db.query(sql, (os.fsencode(root),)):
            listing = FolderScan(_split(names), stats, _split(contents), *json.loads(summary))
            listing.attributes = json.loads(extended or "null")
            listings[os.fsdecode(folder)] = listing
        return cls(root, listings)

    def save(self, store: Store) -> None:
        """Write the folders that have changed to the store, in one transaction."""
        root = os.fsencode(self.root)
        with store.db.transaction() as db:
            db.execute("REPLACE INTO trees VALUES (?, ?)", (root, now := time.time()))
            for folder in self.unsaved:
                key = (root, os.fsencode(folder))
                if (it := self.listings.get(folder)) is None:
                    db.execute("DELETE FROM listings WHERE root = ? AND folder = ?", key)
                    continue
                summary = json.dumps(
                    [it.folders, it.opaque, it.loose, it.copied_bytes, it.readable, it.stamp]
                )
                values = (
                    *key,
                    _join(it.names),
                    it.stats,
                    _join(it.contents),
                    summary,
                    json.dumps(it.attributes),
                )
                db.execute("REPLACE INTO listings VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        self.unsaved.clear()
        self.saved_at = now

    def rescan(self, home: str, max_files: float) -> "TreeScan":
        """Return a new scan of the tree, in which the files that are new or changed are loose."""
        tree = TreeScan(self.root, {})
        waiting, count = [""], 0
        while waiting:
            folder = waiting.pop()
            known = self.listings.get(folder)
            tree.listings[folder] = listing = _scan_folder(folder, self.root, known, home)
            if listing is not known:
                tree.unsaved.add(folder)
            count += len(listing.names)
            if count > max_files + 1:
                raise TooManyFilesError
            prefix = os.path.join(folder, "")
            waiting += [prefix + name for name in listing.folders]
        tree.unsaved |= self.unsaved | (self.listings.keys() - tree.listings.keys())
        return tree

    def loose(self) -> dict[str, LooseFile]:
        """Return the files that have no copy in the database, by path."""
        return {
            os.path.join(folder, listing.names[index]): LooseFile(
                listing.info(index), listing.change_times[index]
            )
            for folder, listing in self.listings.items()
            for index in listing.loose
        }

    def note_copies(self, digests: dict[str, str]) -> None:
        """Note the digests of files that were copied into the database, so that they are not loose."""
        for folder, listing in self.listings.items():
            prefix = os.path.join(folder, "") if listing.loose else ""
            for index in listing.loose:
                if digest := digests.get(prefix + listing.names[index]):
                    listing.contents[index] = digest
                    listing.copied_bytes += _ENTRY.unpack_from(listing.stats, index * _ENTRY.size)[1]
                    self.unsaved.add(folder)
            listing.loose = [index for index in listing.loose if not listing.contents[index]]

    def differences(self, earlier: "TreeScan") -> tuple[dict[str, FileInfo], dict[str, FileInfo], list[str]]:
        """Return the entries of the folders that changed, before and after, and the unreadable folders."""
        before: dict[str, FileInfo] = {}
        after: dict[str, FileInfo] = {}
        unread = []
        for folder in self.listings.keys() | earlier.listings.keys():
            old, new = earlier.listings.get(folder), self.listings.get(folder)
            if old is not new:
                before.update(old.infos(folder) if old else ())
                after.update(new.infos(folder) if new else ())
            if (old and not old.readable) or (new and not new.readable):
                unread.append(folder)
        if any(listing.attributes is None for listing in earlier.listings.values()):
            after = all_as_version_1(after)
        return before, after, unread


def digests_in_use(store: Store) -> set[str]:
    """Return the digests that any stored scan refers to, whose copies must stay."""
    return {
        digest
        for (contents,) in store.db.query("SELECT contents FROM listings")
        for digest in _split(contents)
    }


def last_scanned(store: Store, root: str) -> float:
    """Return when a root's scan was last saved, or 0 if it never was."""
    rows = store.db.query("SELECT scanned FROM trees WHERE root = ?", (os.fsencode(root),))
    return rows[0][0] if rows else 0.0


def _scan_folder(folder: str, root: str, known: FolderScan | None, home: str) -> FolderScan:
    """Scan one folder. If nothing in it has changed, the result is `known` itself."""
    now = time.time_ns()
    is_current = known is not None and known.attributes is not None
    try:
        if known and is_current and known.stamp and _is_untouched(folder, known):
            return known
        stamp = _reliable_stamp(folder, now)
        names, found = _read_folder(folder) if folder else _stat_each([root], "")
    except OSError:
        return FolderScan(readable=False)
    stats = _pack(found)
    if known and known.names == names:
        if known.stats == stats and known.stamp == stamp and known.readable and is_current:
            return known
        names = known.names
    size = _ENTRY.size
    known = known or FolderScan()
    unchanged = {
        (name, known.stats[index * size : (index + 1) * size]): index
        for index, name in enumerate(known.names)
    }
    extended: list[str | None] = []
    listing, packed = FolderScan(names, stamp=stamp, attributes=extended), bytearray(stats)
    for index, (name, entry) in enumerate(zip(names, found, strict=True)):
        same = unchanged.get((name, stats[index * size : (index + 1) * size]))
        content = known.contents[same] if same is not None else ""
        if known.attributes and same is not None:  # setting one moves the change time
            extended.append(known.attributes[same])
        else:
            extended.append(attributes.read(os.path.join(folder, name)))
        if not stat.S_ISREG(entry.st_mode):
            content = _note_other(listing, folder, name, entry, home)
        elif content:
            listing.copied_bytes += entry.st_size
        else:
            listing.loose.append(index)
        if _may_change_unseen(entry, now):
            packed[(index + 1) * size - 8 : (index + 1) * size] = bytes(8)
        listing.contents.append(content)
    listing.stats = bytes(packed)
    return listing


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_ctime_ns}"


def _reliable_stamp(folder: str, now: int) -> str:
    """Return a folder's stamp, or "" if a change to its names might not move that.

    Windows has no time of last change, and FAT, known by its round times, keeps none for a folder.
    """
    if not folder or os.name != "posix":
        return ""
    found = os.lstat(folder)
    return _stamp(found) if found.st_ctime_ns % _ROUND_NS and not _may_change_unseen(found, now) else ""


def _is_untouched(folder: str, known: FolderScan) -> bool:
    """Tell by change times alone, which no program can set, whether a folder is as it was.

    Nearly all of a scan's time is spent here.
    """
    descriptor = os.open(folder, _AS_FOLDER)
    lstat = os.lstat
    try:
        return _stamp(os.fstat(descriptor)) == known.stamp and known.change_times == [
            lstat(name, dir_fd=descriptor).st_ctime_ns for name in known.raw_names
        ]
    except FileNotFoundError:
        return False
    finally:
        os.close(descriptor)


def _note_other(listing: FolderScan, folder: str, name: str, entry: os.stat_result, home: str) -> str:
    """Note an entry that is not a regular file, and return what stands for its content."""
    try:
        info = describe(os.path.join(folder, name), entry, home)
    except OSError:  # a link that went away as it was read
        return ""
    if info.kind == stat.S_IFDIR:
        listing.folders.append(name)
    elif info.kind == OPAQUE:
        listing.opaque.append(name)
        return str(info.mtime)
    return info.content


def _may_change_unseen(entry: os.stat_result, now: int) -> bool:
    """Tell whether an entry is so fresh that another write could leave its times alone."""
    changed = max(entry.st_ctime_ns, entry.st_mtime_ns)
    return now - changed < (_TICK_NS if changed % _ROUND_NS else _COARSE_TICK_NS)


def _read_folder(folder: str) -> tuple[list[str], list[os.stat_result]]:
    if os.stat not in os.supports_dir_fd:
        return _stat_each(os.listdir(folder), folder)
    descriptor = os.open(folder, _AS_FOLDER)
    try:
        names = os.listdir(descriptor)
        return names, [os.lstat(name, dir_fd=descriptor) for name in names]
    except FileNotFoundError:
        return _stat_each(os.listdir(folder), folder)
    finally:
        os.close(descriptor)


def _stat_each(names: list[str], folder: str) -> tuple[list[str], list[os.stat_result]]:
    found = {}
    for name in names:
        with suppress(FileNotFoundError):
            found[name] = entries.lstat(os.path.join(folder, name))
    return list(found), list(found.values())


def _pack(found: list[os.stat_result]) -> bytes:
    try:
        return b"".join(starmap(_ENTRY.pack, map(_FIELDS, found)))
    except struct.error:  # a date that a broken clock or archive put centuries away
        fitted = ([max(-_LATEST_TIME, min(value, _LATEST_TIME)) for value in _FIELDS(it)] for it in found)
        return b"".join(starmap(_ENTRY.pack, fitted))


def _join(texts: list[str]) -> bytes:
    return os.fsencode("\0".join([*texts, ""]))


def _split(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\0")[:-1]
