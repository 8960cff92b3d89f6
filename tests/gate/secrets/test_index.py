import json
import os
import random
import shutil
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from deskhand.bootstrap import open_gate
from deskhand.gate.secrets import cache
from deskhand.gate.secrets import index as inotify
from deskhand.gate.secrets.index import SecretIndex
from deskhand.gate.workspace import Workspace

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")


@pytest.fixture
def gate(workspace):
    with open_gate(Workspace(workspace), "auto") as opened:
        yield opened


@pytest.fixture
def listed(monkeypatch):
    """The folders that have been listed."""
    folders, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: folders.append(folder) or scandir(folder))
    return folders


def fill(workspace):
    """Make enough files for the index to be stored, and wait until their folders' times can be trusted."""
    for number in range(1200):
        (folder := workspace / f"part{number % 12}").mkdir(exist_ok=True)
        (folder / f"{number}.txt").touch()
    while not all(cache.stamp(folder.stat()) for folder in (workspace, *workspace.iterdir())):
        time.sleep(0.01)


def change_at_random(chance, workspace, outside):
    folders = [Path(folder) for top in (workspace, outside) for folder, _, _ in os.walk(top)]
    source, target = (
        chance.choice(folders) / chance.choice(["a", "b", "c", ".env", "x.p12"]) for _ in range(2)
    )
    changes = [
        lambda: (source / "a/b").mkdir(parents=True),
        lambda: source.open("x").close(),
        lambda: source.rename(target),
        lambda: chance.choice(folders[1:]).rename(target),
        source.unlink,
        lambda: shutil.rmtree(source),
        lambda: target.symlink_to(outside),
    ]
    with suppress(OSError):
        chance.choices(changes, weights=[3, 4, 3, 2, 1, 1, 1])[0]()
    outside.mkdir(exist_ok=True)


@pytest.mark.parametrize("watches", [0, 4, 10_000])
def test_the_index_agrees_with_the_disk_after_any_changes(gate, workspace, tmp_path, monkeypatch, watches):
    monkeypatch.setattr(inotify, "most_watches", lambda: watches)
    (outside := tmp_path / "outside").mkdir()
    chance, most = random.Random(watches), 0
    with closing(SecretIndex(gate)) as index:
        for _ in range(70):
            for _ in range(chance.randint(1, 6)):
                change_at_random(chance, workspace, outside)
            on_disk = {
                Path(folder, name)
                for folder, folders, files in os.walk(workspace)
                for name in {".env", "x.p12"} & {*folders, *files}
            }
            assert index.scan([workspace]).suspects == on_disk
            most = max(most, len(on_disk))
    assert most > 5


def test_a_running_process_lists_no_folder_again(gate, workspace, listed):
    fill(workspace)
    with closing(SecretIndex(gate)) as index:
        index.scan([workspace])
        index.scan([workspace])
        listed.clear()
        (workspace / "part3/3.txt").rename(workspace / "part3/.env")
        assert index.scan([workspace]).suspects == {workspace / "part3/.env"}
    assert listed == []


def test_a_new_process_lists_only_the_folders_that_changed(gate, workspace, listed):
    fill(workspace)
    with closing(SecretIndex(gate)) as index:
        index.scan([workspace])
    before = (folder := workspace / "part3").stat()
    (folder / ".env").touch()
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))  # as tar and rsync do
    listed.clear()
    with closing(SecretIndex(gate)) as index:
        assert index.scan([workspace]).suspects == {folder / ".env"}
    assert listed == [str(folder)]


@pytest.mark.parametrize("damage", ["cut short", "of a later version"])
def test_a_stored_index_that_cannot_be_used_is_made_again(gate, workspace, home, damage):
    (workspace / ".env").touch()
    fill(workspace)
    with closing(SecretIndex(gate)) as index:
        index.scan([workspace])
    [file] = home.glob("index/*")
    stored = json.loads(file.read_text())
    stored["data"]["names"] = {}
    file.write_text(json.dumps(stored)[:-9] if damage == "cut short" else json.dumps(stored | {"version": 2}))
    with closing(SecretIndex(gate)) as index:
        assert index.scan([workspace]).suspects == {workspace / ".env"}


@pytest.mark.full
def test_a_secret_is_found_after_more_events_than_the_kernel_queues(gate, workspace):
    with closing(SecretIndex(gate)) as index:
        index.scan([workspace])
        index.scan([workspace])
        (workspace / "a").touch()
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 4 + 1):
            os.rename(workspace / "a", workspace / "b")
            os.rename(workspace / "b", workspace / "a")
        (workspace / ".env").touch()
        assert index.scan([workspace]).suspects == {workspace / ".env"}


@pytest.mark.parametrize("old", ["moved", "deleted"])
def test_a_secret_is_found_after_the_workspace_is_replaced(gate, workspace, tmp_path, old):
    with closing(SecretIndex(gate)) as index:
        index.scan([workspace])
        index.scan([workspace])
        if old == "moved":
            workspace.rename(tmp_path / "old")
        else:
            workspace.rmdir()  # the next folder may get its inode
        workspace.mkdir()
        (workspace / ".env").touch()
        assert index.scan([workspace]).suspects == {workspace / ".env"}


def test_a_new_rule_holds_for_files_that_were_indexed_before_it(box, workspace, home):
    (workspace / "pay.ledger").write_text("salaries")
    for _ in range(2):
        assert box.invoke("execute_command", {"command": "cat pay.*"})["output"] == "salaries"
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\nsuffix = ".ledger"\n')
    assert "salaries" not in box.invoke("execute_command", {"command": "cat pay.*"})["output"]
