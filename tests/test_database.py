import pytest

from deskhand import DeskhandError
from deskhand.database import Database, Schema
from fixtures.errors import fails

FIRST = "CREATE TABLE notes (text TEXT)"


def test_a_migration_keeps_what_was_stored(home):
    old = Database(home)
    old.require(Schema("notes", (FIRST,)))
    old.query("INSERT INTO notes VALUES ('kept')")
    new = Database(home)
    new.require(Schema("notes", (FIRST, "ALTER TABLE notes ADD COLUMN pinned INTEGER DEFAULT 0")))
    assert [tuple(row) for row in new.query("SELECT * FROM notes")] == [("kept", 0)]


def test_tables_from_a_newer_release_are_refused(home):
    Database(home).require(Schema("notes", (FIRST, "CREATE TABLE later (x)")))
    with fails("UNSUPPORTED", "newer deskhand"):
        Database(home).require(Schema("notes", (FIRST,)))


def test_a_file_that_is_not_damaged_is_not_to_be_moved_aside(home):
    database = Database(home)
    database.require(Schema("notes", (FIRST,)))
    database.query("PRAGMA max_page_count = 5")
    with pytest.raises(DeskhandError, match="the disk is full") as full:
        database.query("INSERT INTO notes VALUES (zeroblob(100000))")
    database.query("PRAGMA query_only = 1")
    with pytest.raises(DeskhandError, match="check that you may write") as read_only:
        database.query("INSERT INTO notes VALUES ('x')")
    assert "aside" not in full.value.hint + read_only.value.hint


def test_a_damaged_file_is_named(home):
    (home / "state.db").write_bytes(b"not a database" * 100)
    with fails("FAILED", "move it aside"):
        Database(home)
