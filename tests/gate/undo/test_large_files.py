"""Large files and large folders, and the limits of the store."""

import errno
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import pytest

from fixtures.errors import fails
from tests.gate.undo.desk import delete, move, write
from tests.gate.undo.trees import HUGE, LARGE, bytes_used, fill, picture

SMALL_STORE = 2_000_000


@pytest.fixture
def other_volume(home):
    if sys.platform != "linux":
        pytest.skip("only Linux has a second volume at a known place")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        assert os.stat(folder).st_dev != home.stat().st_dev
        yield Path(folder)


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "as on FAT")

    monkeypatch.setattr("deskhand.gate.undo.store.os.link", refuse)


@pytest.mark.parametrize(
    "step",
    [
        delete("disk.img"),
        move("disk.img", "old/disk.img"),
        "rm disk.img",
        "mv disk.img other.img",
        "mv small.txt disk.img",
        "find . -size +1M -delete",
    ],
    ids=str,
)
def test_a_huge_file_survives_without_being_copied(desk, workspace, home, step):
    before = fill(workspace, {"disk.img": HUGE, "small.txt": "small"})
    inode = (workspace / "disk.img").stat().st_ino
    desk.run(step)
    assert bytes_used(home, inode) < SMALL_STORE
    desk.undo()
    assert picture(workspace) == before
    found = (workspace / "disk.img").stat()
    assert (found.st_ino, found.st_nlink) == (inode, 1)


def test_a_step_leaves_no_link_to_a_file_that_it_did_not_displace(desk, workspace):
    fill(workspace, {"disk.img": HUGE})
    desk.run("touch new")
    assert (workspace / "disk.img").stat().st_nlink == 1


@pytest.mark.parametrize(
    "command",
    [
        "echo x >> big.log",
        "cp small.txt big.log",
        "gzip -1 *.log",
        "mkdir old; mv *.log old; echo x > old/big.log",
    ],
)
def test_a_large_file_that_the_command_names_survives_a_change_in_place(desk, workspace, command):
    before = fill(workspace, {"big.log": LARGE, "small.txt": "small"})
    desk.run(command)
    desk.undo()
    assert picture(workspace) == before


@pytest.mark.parametrize("command", ["cp new/*.log old > out", "cp -r new/. old", "cp -r new/sub old/"])
def test_a_large_file_survives_a_copy_into_its_folder(desk, workspace, command):
    name = "sub/big.log" if "sub" in command else "big.log"
    before = fill(workspace, {f"old/{name}": LARGE, f"new/{name}": "small"})
    desk.run(command)
    assert (workspace / "old" / name).read_text() == "small"
    desk.undo()
    assert picture(workspace) == before


def test_many_small_files_are_not_duplicated_and_all_come_back(open_desk, workspace, home):
    for number in range(200):
        (workspace / f"{number}.jpg").write_bytes(os.urandom(100_000))
    before = fill(workspace, {"notes.txt": "small"})
    inodes = [path.stat().st_ino for path in workspace.iterdir()]
    desk = open_desk(max_megabytes=4)
    desk.run("rm *.jpg")
    assert bytes_used(home, *inodes) < 5_000_000
    desk.undo()
    assert picture(workspace) == before


def test_a_file_tool_looks_at_nothing_but_its_own_paths(desk, workspace, home, monkeypatch):
    fill(workspace, {"a.txt": "a", "disk.img": HUGE} | {f"other/{number}": "x" for number in range(50)})
    looked, lstat = [], os.lstat
    for place in ("os.lstat", "deskhand.files.entries.lstat"):
        monkeypatch.setattr(place, lambda path, **how: looked.append(str(path)) or lstat(path, **how))
    desk.run(write("a.txt", "b"))
    assert str(workspace / "a.txt") in looked
    assert not [path for path in looked if "other" in os.path.basename(path) or "disk.img" in path]
    assert bytes_used(home) < SMALL_STORE


def test_memory_does_not_grow_with_the_size_of_a_file(desk, workspace):
    desk.run("touch warm"), desk.undo()
    fill(workspace, {"disk.img": HUGE, "big.log": 3 * LARGE})
    tracemalloc.start()
    try:
        desk.run("rm disk.img; echo x >> big.log")
        desk.diff(), desk.undo(), desk.redo()
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_workspace_on_another_volume_keeps_large_files_there(open_desk, other_volume, home):
    before = fill(other_volume, {"disk.img": HUGE, "a.txt": "a"})
    inode, beside = (other_volume / "disk.img").stat().st_ino, set(os.listdir(other_volume.parent))
    desk = open_desk(other_volume)
    desk.run("rm disk.img a.txt")
    assert not list(other_volume.iterdir())
    assert bytes_used(home) < SMALL_STORE
    [location] = (name for name in set(os.listdir("/dev/shm")) - beside if name.startswith(".deskhand-undo-"))
    assert stat.S_IMODE(os.stat(f"/dev/shm/{location}").st_mode) == 0o700
    desk.undo()
    assert picture(other_volume) == before
    assert (other_volume / "disk.img").stat().st_ino == inode
    assert not os.path.exists(f"/dev/shm/{location}")


@pytest.mark.usefixtures("no_links")
def test_on_a_volume_without_links_moves_and_named_deletions_are_still_undone(desk, workspace):
    before = fill(workspace, {"one": HUGE, "two": HUGE, "big.log": LARGE})
    desk.run("mv one t; mv two one; mv t two; rm big.log")
    after = picture(workspace)
    desk.undo()
    assert picture(workspace) == before
    desk.redo()
    assert picture(workspace) == after


def test_an_undo_that_runs_out_of_room_changes_nothing_and_can_be_tried_again(desk, workspace, monkeypatch):
    before = fill(workspace, {"a.txt": "a", "z.txt": "z"})
    (workspace / "link").symlink_to("a.txt")
    before = picture(workspace)
    desk.run("rm a.txt link z.txt; truncate -s 30M made")
    after = picture(workspace)

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "symlink", full)
        with fails("FAILED", "nothing was changed"):
            desk.undo()
    assert picture(workspace) == after
    assert (workspace / "made").stat().st_nlink == 1
    desk.undo()
    assert picture(workspace) == before


def test_old_runs_expire_and_their_content_leaves_the_store(open_desk, workspace, home, monkeypatch):
    fill(workspace, {"a.txt": "a", "film.mkv": LARGE})
    (workspace / "photo.jpg").write_bytes(os.urandom(5_000_000))
    desk = open_desk(max_days=2)
    run = desk.run(delete("film.mkv"), delete("photo.jpg"))
    [entry] = desk.history()
    assert entry["expires"][:10] == time.strftime("%Y-%m-%d", time.localtime(time.time() + 2 * 86_400))
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with fails("NOT_FOUND", "has expired"):
        desk.undo(run)
    assert desk.history()[0]["undo"] == "expired"
    assert bytes_used(home / "undo") < SMALL_STORE


def test_the_store_is_private(desk, workspace, home):
    fill(workspace, {"a.txt": "a"})
    desk.run("rm a.txt")
    assert stat.S_IMODE((home / "undo").stat().st_mode) == 0o700


SORT = "for type in pdf jpg zip txt iso; do mkdir -p $type && mv -- *.$type $type/; done"


@pytest.mark.full
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "call", [("move_files", {"by": "type"}), ("execute_command", {"command": SORT})], ids=str
)
def test_sorting_a_downloads_folder_of_5000_files_is_undone(cli, workspace, home, call):
    for number in range(4999):
        suffix = ("pdf", "jpg", "zip", "txt")[number % 4]
        (workspace / f"download ({number}).{suffix}").write_bytes(os.urandom(number * 7 % 20_000))
    with (workspace / "linux.iso").open("wb") as file:
        for _ in range(2048):
            file.write(os.urandom(16) * 65_536)
    try:
        before = picture(workspace)
        checksum = subprocess.check_output(["cksum", "linux.iso"], cwd=workspace)
        assert cli("call", *call).status == 0
        assert not [path for path in workspace.iterdir() if path.is_file()]
        assert cli("undo").status == 0
        assert picture(workspace) == before
        assert subprocess.check_output(["cksum", "linux.iso"], cwd=workspace) == checksum
        assert bytes_used(home) < 100_000_000
    finally:
        shutil.rmtree(workspace)


@pytest.mark.full
def test_editing_one_file_beside_20000_others_and_a_huge_one_keeps_the_store_small(desk, workspace, home):
    fill(
        workspace, {f"{number % 100}/{number}": str(number) for number in range(20_000)} | {"vm.img": 10**11}
    )
    desk.run(write("0/0", "edited"))
    assert bytes_used(home) < SMALL_STORE
    desk.run("echo again > 0/0")
    assert sum(path.lstat().st_blocks for path in home.rglob("*")) * 512 < 20_000_000
    desk.undo(), desk.undo()
    assert (workspace / "0/0").read_text() == "0"
