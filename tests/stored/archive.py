"""Unpack the home of version 1 as if it had just been written in another folder.

A home names paths, inodes, owners, processes and times, and an upgrade leaves all of those as they are.
Unpacking cannot, so they are translated here, in the formats of version 1 and with none of deskhand's code.
"""

import json
import os
import sqlite3
import stat
import struct
import tarfile
import time
from contextlib import closing
from pathlib import Path

ARCHIVE = Path(__file__).with_name("home-v1.tar.xz")
ORIGIN = Path("/var/tmp/deskhand-v1")

_LISTED_ENTRY = struct.Struct("<IqqQIIIq")  # mode, size, mtime, inode, owner, group, links, ctime
_UNUSED_INODES = 2**50
_UNUSED_PID = 2**22 + 1
_TIMES = {"at", "started", "ended", "scanned"}


def unpack(top):
    """Make `home` and `workspace` in the folder `top`, and return the manifest's runs."""
    with tarfile.open(ARCHIVE) as archive:
        # The archive is our own. Debian 12's Python 3.11.2 has no `filter` argument.
        archive.extraction_filter = lambda member, _path: member
        archive.extractall(top)
    manifest = json.loads((top / "manifest.json").read_text())
    inodes = {}
    for name, (inode, mode, mtime) in manifest["files"].items():
        inodes[inode] = (top / name).lstat().st_ino
        if not stat.S_ISLNK(mode):
            (top / name).chmod(stat.S_IMODE(mode))
        os.utime(top / name, ns=(mtime, mtime), follow_symlinks=False)
    move = _Move(top, inodes, time.time() - manifest["made"])
    for database in ("home/state.db", "home/undo/state.db"):
        move.database(top / database)
    for file in (top / "home").rglob("*.toml"):
        file.write_text(move.text(file.read_text()))
    for file in [*top.glob("home/undo/kept/*"), *top.glob("home/undo/step-*/*")]:
        file.rename(move.kept_file(str(file)))
    for lock in top.glob("home/undo/claims/*"):
        os.utime(lock)  # the step died only after its files were written
    return manifest["runs"]


class _Move:
    def __init__(self, top, inodes, seconds):
        self._top = top
        self._inodes = inodes
        self._seconds = seconds
        self._owner = [top.stat().st_uid, top.stat().st_gid]

    def database(self, file):
        with closing(sqlite3.connect(file)) as db, db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows = db.execute(f"SELECT * FROM {table}")
                columns = [column[0] for column in rows.description]
                moved = [[self._cell(*pair) for pair in zip(columns, row, strict=True)] for row in rows]
                db.execute(f"DELETE FROM {table}")
                db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", moved)

    def text(self, text):
        return text.replace(str(ORIGIN), str(self._top))

    def kept_file(self, path):
        """A large file is kept under the name INODE-SIZE-MTIME."""
        folder, name = os.path.split(path)
        inode, rest = name.split("-", 1)
        return os.path.join(folder, f"{self._inode(int(inode, 16)):x}-{rest}")

    def _cell(self, column, value):
        if value is None:
            return None
        if column in _TIMES:
            return value + self._seconds
        if column == "pid":
            return _UNUSED_PID
        if column in ("before", "after"):
            return json.dumps(self._node(json.loads(value)))
        if column == "stats":
            return b"".join(_LISTED_ENTRY.pack(*self._node(it)) for it in _LISTED_ENTRY.iter_unpack(value))
        if column == "place":
            return os.fsencode(self.kept_file(self.text(os.fsdecode(value))))
        if isinstance(value, bytes) and column != "data":
            return os.fsencode(self.text(os.fsdecode(value)))
        return self.text(value) if isinstance(value, str) else value

    def _node(self, fields):
        mode, size, mtime, inode, owner, group, *rest = fields
        owners = self._owner if mode else [owner, group]  # a `.git` folder has no mode and no owner
        return [mode, size, mtime, self._inode(inode), *owners, *rest]

    def _inode(self, old):
        return self._inodes.get(old, _UNUSED_INODES + old)
