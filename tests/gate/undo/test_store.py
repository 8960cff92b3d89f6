"""What a step's staging area holds: links, and copies of any size."""

import os
import shutil
from pathlib import Path

import pytest

from deskhand.gate.undo.changes import info_at
from deskhand.gate.undo.store import Obstacle, StagingArea, Store


@pytest.fixture
def staging(home, workspace):
    store = Store(home)
    yield StagingArea(store, "step-test", [str(workspace)])
    store.close()


def held_files(home):
    return list((home / "undo").glob("step-*/*"))


def test_a_copy_keeps_the_holes_of_a_file_that_is_larger_than_the_disk(staging, workspace):
    image = workspace / "disk.img"
    size = 2 * shutil.disk_usage(workspace).free
    with image.open("wb") as file:
        file.write(b"first")
        file.seek(size // 2)
        file.write(b"middle")
        file.truncate(size)
    info = info_at(str(image))
    assert staging.copy(str(image), info)
    image.write_bytes(b"")
    kept = Path(staging.keep(info))
    assert kept.stat().st_size == size
    assert kept.stat().st_blocks < 1000
    with kept.open("rb") as file:
        assert file.read(6) == b"first\0"
        file.seek(size // 2 - 1)
        assert file.read(8) == b"\0middle\0"


def test_a_copy_replaces_the_link_that_was_held_for_the_file(staging, workspace):
    path = workspace / "notes.txt"
    path.write_text("before")
    info = info_at(str(path))
    assert staging.link(str(path), info)
    assert staging.copy(str(path), info)
    assert path.stat().st_nlink == 1
    path.write_text("after!")
    os.utime(path, ns=(info.mtime, info.mtime))
    assert Path(staging.keep(info)).read_text() == "before"


def test_a_file_that_cannot_be_read_is_refused_with_the_reason(staging, workspace, home):
    path = workspace / "notes.txt"
    path.write_text("before")
    info = info_at(str(path))
    path.unlink()
    assert not staging.copy(str(path), info)
    assert staging.obstacles == {str(path): Obstacle.UNREADABLE}
    assert not held_files(home)
