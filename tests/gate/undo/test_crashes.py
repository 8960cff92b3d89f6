"""`kill -9` in the middle of a change, an undo or a redo."""

import itertools
import os
import random
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress

import psutil
import pytest

import deskhand
from deskhand import DeskhandError
from deskhand.bootstrap import open_gate
from deskhand.gate.undo import locks
from fixtures.errors import fails
from tests.gate.undo.chance import random_step, random_tree
from tests.gate.undo.desk import Desk, delete, move, write
from tests.gate.undo.trees import LARGE, fill, picture, whole_picture, without_folder_times

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and kills with a signal")

FILES = {"a": "a", "b": "b", "dir/c": "c", "film": LARGE, "show": LARGE}
MIXED = "mv film t; mv show film; mv t show; rm -r dir; echo x > dir; mkdir new; mv a new; echo more >> b"

_EFFECTS = {"os.chmod", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink", "os.utime"}


def with_desk(workspace, work):
    with open_gate(workspace, "auto", lambda _question: True) as gate:
        return work(Desk(gate))


def in_child(workspace, work):
    if pid := os.fork():
        return pid
    try:
        with_desk(workspace, work)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def was_killed(pid):
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def kill(pid):
    """Kill it, and wait for the command that it was running to go too."""
    os.kill(pid, signal.SIGSTOP)
    children = psutil.Process(pid).children(recursive=True)
    os.kill(pid, signal.SIGKILL)
    killed = was_killed(pid)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.005)
    return killed


def dying_at(moment, work):
    """`work`, killed just before its nth effect on a file system."""

    def doomed(desk):
        effects = itertools.count()

        def count(event, _arguments):
            if event in _EFFECTS and next(effects) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        work(desk)

    return doomed


def until_none_is_left(take_back):
    with fails("NOT_FOUND"):
        while True:
            take_back()


def test_a_kill_at_every_point_of_an_undo_is_finished_or_rolled_back(workspace):
    before = fill(workspace, FILES)
    with_desk(workspace, lambda desk: desk.run(MIXED))
    after, outcomes = picture(workspace), set()
    for moment in itertools.count():
        killed = was_killed(in_child(workspace, dying_at(moment, Desk.undo)))
        with_desk(workspace, Desk.history)
        assert picture(workspace) in (before, after), moment
        outcomes.add((killed, picture(workspace) == before))
        if picture(workspace) == before:
            with_desk(workspace, Desk.redo)
            assert picture(workspace) == after, moment
        if not killed:
            break
    assert outcomes == {(True, False), (True, True), (False, True)}


@pytest.mark.parametrize("step", [write("new/a", "x"), move("dir", "new/dir"), delete("film")], ids=str)
def test_a_kill_at_every_point_of_a_file_tool_can_be_undone(workspace, step):
    before = fill(workspace, FILES)
    for moment in itertools.count():
        killed = was_killed(in_child(workspace, dying_at(moment, lambda desk: desk.run(step))))
        with_desk(workspace, lambda desk: until_none_is_left(desk.undo))
        assert without_folder_times(picture(workspace)) == without_folder_times(before), moment
        assert (workspace / "film").stat().st_nlink == 1
        if not killed:
            break


@pytest.mark.full
def test_a_kill_at_every_point_of_a_write_into_a_large_file_can_be_undone(workspace):
    @deskhand.tool
    def append() -> None:
        """Stands for any tool that undo covers by a scan."""
        with open(workspace / "film", "ab") as file:
            file.write(b"more")

    def work(desk):
        desk.gate.add([append])
        desk.run(("append", {}))

    before = fill(workspace, {"film": LARGE})
    for moment in itertools.count():
        killed = was_killed(in_child(workspace, dying_at(moment, work)))
        with_desk(workspace, lambda desk: until_none_is_left(lambda: desk.undo(force=True)))
        assert picture(workspace)["film"] == before["film"], moment
        if not killed:
            break


def test_a_file_saved_after_a_crashed_undo_is_not_overwritten(workspace):
    fill(workspace, {"a": "a", "b": "b"})
    with_desk(workspace, lambda desk: desk.run("rm a b"))

    def undo_until_a_is_back(desk):
        def check(event, _arguments):
            if event in _EFFECTS and os.path.exists(workspace / "a"):
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(check)
        desk.undo()

    assert was_killed(in_child(workspace, undo_until_a_is_back))
    fill(workspace, {"a": "mine", "b": "mine"})
    with_desk(workspace, lambda desk: desk.run(("list_directory", {})))
    assert {it.name: it.read_text() for it in workspace.iterdir()} == {
        "a": "mine",
        "b": "mine",
        "b (restored 1)": "b",
    }


def test_what_the_user_did_after_a_killed_command_is_not_taken_for_its_work(workspace):
    fill(workspace, FILES)
    pid = in_child(workspace, lambda desk: desk.run("rm film; echo agent > a; touch ready; sleep 60"))
    while not (workspace / "ready").exists():
        time.sleep(0.01)
    assert kill(pid)
    time.sleep(locks.MISSED_BEATS_SECONDS + 0.1)
    for name in ("b", "ready"):
        (workspace / name).write_text("mine")
    result = with_desk(workspace, Desk.undo)
    assert [(workspace / name).read_text() for name in ("a", "b", "ready")] == ["a", "mine", "mine"]
    assert (workspace / "film").stat().st_size == LARGE
    assert "these unattributed changes were left: ready." in result["warnings"][0]


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_1000_kills_at_random_moments_lose_nothing(tmp_path):
    kills = 0
    for seed in itertools.count():
        chance, workspace = random.Random(seed), tmp_path / str(seed)
        before = random_tree(chance, workspace)
        started, signal_start = os.pipe()

        def churn(desk, chance=chance, workspace=workspace, signal_start=signal_start):
            os.write(signal_start, b"!")
            while True:
                for _ in range(3):
                    with suppress(DeskhandError):
                        desk.run(random_step(chance, workspace))
                for take_back in (desk.undo, desk.undo, desk.redo, desk.redo) * 2:
                    with suppress(DeskhandError):
                        take_back()

        pid = in_child(workspace, churn)
        os.close(signal_start)
        assert os.read(started, 1)
        os.close(started)
        time.sleep(chance.uniform(0, 0.5))
        kills += kill(pid)

        def there_and_back(desk, workspace=workspace, before=before, seed=seed):
            desk.history()
            crashed, undone = whole_picture(workspace), 0
            with fails("NOT_FOUND"):
                while desk.undo():
                    undone += 1
            assert without_folder_times(whole_picture(workspace)) == without_folder_times(before), seed
            for _ in range(undone):
                desk.redo()
            assert without_folder_times(whole_picture(workspace)) == without_folder_times(crashed), seed

        with_desk(workspace, there_and_back)
        shutil.rmtree(workspace)
        if kills == 1000:
            break
