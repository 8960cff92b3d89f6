"""Real small volumes that fill up. Each scenario runs in a mount namespace of its own."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from deskhand.bootstrap import open_gate
from fixtures.errors import fails
from tests.gate.undo.desk import Desk, delete, move, scanned
from tests.gate.undo.test_tree_scans import refusing_losses

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="mounts a tmpfs")

FILM = b"film" * 1_500_000


def on_a_small_volume(scenario):
    """Make a test that calls `scenario(volume)` in another process, with 16 MB mounted at `volume`."""

    def test(tmp_path):
        mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
        call = f"{scenario.__name__}.scenario(Path({str(tmp_path)!r}))"
        code = f"from tests.gate.undo.test_full_disk import *; {call}"
        words = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            mount,
            tmp_path,
            sys.executable,
            "-c",
            code,
        ]
        done = subprocess.run(words, cwd=Path(__file__).parents[3], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    test.scenario = scenario
    return test


def fill_up(volume):
    with suppress(OSError), (volume / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(65_536))
    assert free(volume) == 0


def free(volume):
    return shutil.disk_usage(volume).free


def work_in(volume, *, with_home):
    if with_home:
        os.environ["DESKHAND_HOME"] = str(volume / "home")
    (volume / "work").mkdir()
    (volume / "work/film.mkv").write_bytes(FILM)
    return volume / "work"


def run(workspace, step, approve=lambda _question: True):
    with open_gate(workspace, "auto", approve) as gate:
        desk = Desk(gate)
        desk.run(step)
        return desk.data


def undo(workspace):
    with open_gate(workspace, "auto", None) as gate:
        Desk(gate).undo()


@on_a_small_volume
def test_deleting_frees_a_full_disk_that_holds_the_home(volume):
    workspace = work_in(volume, with_home=True)
    run(workspace, ("list_directory", {}))
    for step in (delete("film.mkv"), scanned("rm film.mkv"), scanned("ls | xargs rm"), "rm film.mkv"):
        fill_up(volume)
        with fails("DENIED", "film.mkv cannot be kept"):
            run(workspace, step, refusing_losses)
        assert (workspace / "film.mkv").read_bytes() == FILM
        fill_up(volume)
        assert "cannot be undone: film.mkv" in str(run(workspace, step)["notes"])
        assert free(volume) > 0.8 * len(FILM)
        (volume / "filler").unlink()
        (workspace / "film.mkv").write_bytes(FILM)
        run(workspace, ("list_directory", {}))


@on_a_small_volume
def test_deleting_frees_a_full_disk_and_is_undone_if_the_home_has_room(volume):
    workspace = work_in(volume, with_home=False)
    elsewhere = Path(os.environ["DESKHAND_HOME"] + "-moved.mkv")
    for step in (delete("film.mkv"), scanned("rm film.mkv"), move("film.mkv", str(elsewhere))):
        fill_up(volume)
        run(workspace, step, refusing_losses)
        assert free(volume) >= len(FILM)
        (volume / "filler").unlink()
        undo(workspace)
        assert (workspace / "film.mkv").read_bytes() == FILM


@on_a_small_volume
def test_a_result_says_whether_the_command_ran(volume):
    workspace = work_in(volume, with_home=True)
    data = run(workspace, scanned("cat /dev/zero > endless; echo finished"))
    assert "finished" in data["output"]
    undo(workspace)
    assert os.listdir(workspace) == ["film.mkv"]

    with open_gate(workspace, "auto", None) as gate:
        gate.journal.retention.prune(None)
    assert free(volume) > len(FILM)
    (volume / "home/reserve").write_bytes(b"")
    fill_up(volume)
    with fails("FAILED", "did not run"):
        run(workspace, scanned("rm film.mkv"))
    assert os.listdir(workspace) == ["film.mkv"]
