"""Remembers the exports that may lack rows, so that a comparison does not take them for whole lists.

A file is known by a digest of its bytes, so a copy of it is known too.
"""

import hashlib
from pathlib import Path

from deskhand.database import Database, Schema

KEPT = 1000

_SCHEMA = Schema(
    "open-ended exports",
    ("CREATE TABLE open_ended_exports (id INTEGER PRIMARY KEY, size INTEGER, digest TEXT UNIQUE)",),
)


def record(database: Database, file: Path, *, is_open_ended: bool) -> None:
    """Note whether a new export may lack rows. One that is whole clears an earlier one with the same rows."""
    if not (is_open_ended or is_recorded(database, file)):
        return
    database.require(_SCHEMA)
    digest = _digest(file)
    with database.transaction() as db:
        db.execute(
            "DELETE FROM open_ended_exports "
            "WHERE digest = ? OR id <= (SELECT max(id) FROM open_ended_exports) - ?",
            (digest, KEPT),
        )
        if is_open_ended:
            size = file.stat().st_size
            db.execute("INSERT INTO open_ended_exports (size, digest) VALUES (?, ?)", (size, digest))


def is_recorded(database: Database, file: Path) -> bool:
    """Return whether a file is an export that may lack rows. Only a file of a known size is read."""
    database.require(_SCHEMA)
    known = database.query("SELECT digest FROM open_ended_exports WHERE size = ?", (file.stat().st_size,))
    return bool(known) and _digest(file) in {digest for (digest,) in known}


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
