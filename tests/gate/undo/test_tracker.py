"""Commands and jobs in the sandbox, which are paused before each change instead of being scanned."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from deskhand.files import volumes
from deskhand.gate.run import Run
from fixtures.errors import fails
from tests.gate.undo.desk import move, scanned, write
from tests.gate.undo.trees import LARGE, fill, picture, whole_picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="seccomp")


def python(code):
    return f"{shlex.quote(sys.executable)} -c {shlex.quote(code)}"


def command(text, **args):
    return "execute_command", {"command": text, **args}


def job(text):
    return "start_job", {"command": text, "wait_ms": 0}


def wait_for(path):
    while not path.exists():
        time.sleep(0.005)


def changed(result):
    return {it["path"]: it["change"] for it in result["changes"]}


@pytest.fixture
def unasked(open_desk):
    return open_desk(approve=None)


@pytest.fixture
def no_room(monkeypatch):
    """Stands in for a home whose disk cannot take a large copy. test_full_disk.py fills real ones."""
    monkeypatch.setattr(volumes, "spare_bytes", lambda _path: 0)
    monkeypatch.setattr(volumes, "clone", lambda _source, _target: False)


def test_a_database_that_a_script_empties_comes_back_and_one_that_it_reads_is_not_kept(
    unasked, workspace, home
):
    with closing(sqlite3.connect(workspace / "shop.db")) as db, db:
        db.execute("CREATE TABLE t (data)")
        db.executemany("INSERT INTO t VALUES (randomblob(?))", [(1_000_000,)] * 20)
    before = (workspace / "shop.db").read_bytes()
    script = "import glob, sqlite3; db = sqlite3.connect(glob.glob('*.db')[0]); db.execute({!r}); db.commit()"
    unasked.run(python(script.format("SELECT count(*) FROM t")))
    assert unasked.history()[0]["undo"] == "no changes"
    assert sum(it.stat().st_size for it in (home / "undo").rglob("*")) < 1_000_000
    unasked.run(python(script.format("DELETE FROM t")))
    assert changed(unasked.undo()) == {"shop.db": "modified"}
    assert (workspace / "shop.db").read_bytes() == before


def test_every_photo_that_a_script_rewrites_comes_back(unasked, workspace):
    before = fill(workspace, {f"photos/{number}.jpg": 3_000_000 for number in range(150)})
    unasked.run(python("import glob\nfor it in glob.glob('*/*'): open(it, 'wb').write(b'small')"))
    assert unasked.undo()["count"] == 150
    assert picture(workspace) == before


@pytest.mark.parametrize(
    "code",
    [
        "m = mmap.mmap(os.open('big', os.O_RDWR), 0); m[:3] = b'new'",
        "os.truncate('big', 3)",
        "os.symlink('big', 'link'); open('link', 'w')",
        "os.symlink(os.getcwd(), '/tmp/link'); open('/tmp/link/dir/../big', 'w')",
        "open(f'/dev/fd/{os.open(\"big\", os.O_RDONLY)}', 'w')",
        "os.open('big', os.O_WRONLY | os.O_TRUNC, dir_fd=os.open('.', os.O_RDONLY))",
        "os.rename('dir', 'other'); open('other/film', 'r+').write('new')",
        "os.fchmod(os.open('big', os.O_RDONLY), 0o600)",
        "os.utime(os.open('big', os.O_RDONLY), (1, 1)); os.remove('big')",
        "was = os.stat('big').st_mtime_ns; open('big', 'r+b', 0).write(b'new'); os.utime('big', ns=(1, was))",
        "os.link('big', 'twin'); os.remove('big'); open('twin', 'w')",
        "it = os.open('.', os.O_TMPFILE | os.O_RDWR); os.link(f'/proc/self/fd/{it}', 'new', src_dir_fd=it)",
        "libc.renameat2(-100, b'dir', -100, b'big', 2); open('dir', 'w')",
        "libc.syscall(437, -100, b'big', struct.pack('QQQ', os.O_WRONLY | os.O_TRUNC, 0, 0), 24)",
        "os.removexattr('big', 'user.tag'); os.setxattr('dir', 'user.tag', b'new')",
        "os.removexattr('big', 'user.tag'); os.remove('big')",
    ],
)
def test_each_way_to_change_a_file_is_undone_and_redone(unasked, workspace, code):
    fill(workspace, {"big": LARGE, "dir/film": LARGE})
    os.setxattr(workspace / "big", "user.tag", b"old")
    before = whole_picture(workspace)
    unasked.run(python(f"import ctypes, mmap, os, struct; libc = ctypes.CDLL(None); {code}"))
    after = whole_picture(workspace)
    assert after != before
    unasked.undo()
    assert whole_picture(workspace) == before
    unasked.redo()
    assert whole_picture(workspace) == after


def test_io_uring_is_absent_so_that_no_change_passes_unseen(unasked):
    code = "import ctypes; c = ctypes.CDLL(None, use_errno=True); c.syscall(425, 1, bytes(120))"
    unasked.run(python(f"{code}; print(ctypes.get_errno())"))
    assert unasked.data["output"].strip() == "38"


def test_a_write_through_one_name_is_undone_under_both(unasked, workspace):
    fill(workspace, {"a": LARGE, "dir": None})
    os.link(workspace / "a", workspace / "dir/b")
    before = picture(workspace)
    unasked.run("echo new > a")
    assert changed(unasked.undo()) == {"a": "modified", "dir/b": "modified"}
    assert picture(workspace) == before
    assert (workspace / "a").samefile(workspace / "dir/b")


def test_a_deleted_file_is_safe_from_a_write_to_its_other_name(unasked, workspace):
    before = fill(workspace, {"a": LARGE})["a"]
    os.link(workspace / "a", workspace / "b")
    unasked.run("rm a")
    (workspace / "b").write_text("mine")
    unasked.undo()
    assert picture(workspace)["a"] == before


def test_access_control_lists_come_back(unasked, workspace):
    fill(workspace, {"shared/plan.txt": "plan"})
    subprocess.run(["setfacl", "-Rm", "u:12345:rw,d:u:12345:r", workspace / "shared"], check=True)
    before = whole_picture(workspace)
    unasked.run("setfacl -Rb shared", "rm -r shared")
    unasked.undo()
    assert whole_picture(workspace) == before


def test_a_workspace_of_any_size_is_covered_without_a_question(open_desk, workspace):
    before = fill(workspace, dict.fromkeys("abcde", "text"))
    desk = open_desk(approve=None, max_files=2)
    desk.run("rm *")
    desk.undo()
    assert picture(workspace) == before


def while_paused_at(workspace, desk, text, users_work):
    """Run a command, and do the user's work where the command says `pause`."""

    def user():
        wait_for(workspace / "paused")
        tracker = next(iter(desk.journal._trackers.values()))
        while tracker._active.keys() - tracker._still_open.keys():  # a person is never this quick
            time.sleep(0.005)
        users_work()
        (workspace / "go").touch()

    thread = threading.Thread(target=user)
    thread.start()
    desk.run(text.replace("pause", "mkdir paused; until [ -e go ]; do sleep 0.02; done"))
    thread.join()


def test_what_the_user_saves_during_a_command_is_not_the_commands(unasked, workspace):
    fill(workspace, {"a": "old", "letter": "old", "opened": "old"})
    mine = dict.fromkeys(("letter", "new", "opened"), "mine")
    save = lambda: [(workspace / name).write_text(text) for name, text in mine.items()]  # noqa: E731
    while_paused_at(workspace, unasked, "echo new > a; : <> opened; rm -f new; pause", save)
    assert changed(unasked.undo()) == {"a": "modified", "paused/": "deleted"}
    assert {name: (workspace / name).read_text() for name in mine} == mine


@pytest.mark.parametrize("text", ["echo new > a; pause", "exec 3> a; pause"])
def test_a_save_over_the_commands_work_is_a_conflict(unasked, workspace, text):
    fill(workspace, {"a": "old", "draft": "mine"})
    while_paused_at(workspace, unasked, text, lambda: (workspace / "draft").replace(workspace / "a"))
    with fails("CONFLICT", "someone else has changed these since: a"):
        unasked.undo()


def test_a_save_that_the_command_then_overwrites_comes_back(unasked, workspace):
    fill(workspace, {"a": "old"})
    save = lambda: (workspace / "a").write_text("mine")  # noqa: E731
    while_paused_at(workspace, unasked, "echo one > a; pause; echo two > a", save)
    unasked.undo()
    assert (workspace / "a").read_text() == "mine"


def test_a_file_that_cannot_be_kept_is_asked_about_by_name_before_it_is_destroyed(
    open_desk, workspace, no_room
):
    (workspace / "film.mkv").write_bytes(content := os.urandom(LARGE))
    script = command(python("import os; open(os.listdir()[0], 'w')"), timeout_ms=5000)
    with fails("DENIED", "film.mkv cannot be kept"):
        open_desk(approve=None).run(script)
    asked = []

    def agree(question):
        asked.append((question.reasons, (workspace / "film.mkv").read_bytes() == content))
        return True

    desk = open_desk(approve=agree)
    desk.run(script)
    assert asked == [(("film.mkv cannot be kept for undo, as there is no room for a copy",), True)]
    assert "cannot be undone: film.mkv" in desk.data["notes"][-1]


def test_the_time_that_an_answer_takes_does_not_count_against_the_command(open_desk, workspace, no_room):
    (workspace / "film.mkv").write_bytes(os.urandom(LARGE))
    desk = open_desk(approve=lambda _question: time.sleep(2.5) or True)
    desk.run(command(": > film.mkv; sleep 0.1", timeout_ms=2000))
    assert desk.data["exit_code"] == 0


def test_a_refused_command_says_what_was_spared_and_its_other_changes_are_undone(unasked, workspace, no_room):
    (workspace / "film.mkv").write_bytes(os.urandom(LARGE))
    before = fill(workspace, {"a": "old"})
    unasked.run(command("for it in *; do echo new > $it; done"))
    assert "not permitted to change film.mkv, as undo could not keep it" in unasked.data["notes"][0]
    unasked.undo()
    assert picture(workspace) == before


def test_a_job_does_not_destroy_what_cannot_be_kept(desk, workspace, no_room):
    (workspace / "film.mkv").write_bytes(os.urandom(LARGE))
    desk.run(("start_job", {"command": ": > film.mkv", "wait_ms": 60_000}))
    assert "a job cannot ask" in desk.data["notes"][0]
    assert (workspace / "film.mkv").stat().st_size == LARGE


def test_a_file_moved_to_tmp_outlasts_the_sandbox_and_comes_back(unasked, workspace):
    before = fill(workspace, {"report.txt": "report"})
    place = Path("/tmp", f"report-{os.urandom(4).hex()}.txt")
    unasked.run(f"to=/tmp; mv report.txt $to/{place.name}")
    assert "report.txt went to the sandbox's own /tmp" in unasked.data["notes"][0]
    unasked.undo()
    assert picture(workspace) == before
    unasked.gate.close()
    assert place.read_text() == "report"
    place.unlink()


def test_the_changes_of_a_job_a_command_and_the_user_are_told_apart(unasked, workspace):
    fill(workspace, {"film": LARGE, "letter": "old"})
    film = picture(workspace)["film"]
    started = unasked.run(job("until [ -e go ]; do sleep 0.02; done; echo x > film; mkdir done; sleep 60"))
    (workspace / "letter").write_text("mine")
    unasked.run("touch go; until [ -e done ]; do sleep 0.02; done")
    assert changed(unasked.undo()) == {"go": "deleted"}
    assert changed(unasked.undo(started)) == {"done/": "deleted", "film": "modified"}
    assert (picture(workspace)["film"], (workspace / "letter").read_text()) == (film, "mine")


def test_a_scan_does_not_take_a_jobs_changes_for_its_own(desk, workspace):
    desk.run(job("until [ -e go ]; do sleep 0.02; done; mkdir done; sleep 60"))
    desk.run(scanned("touch go; until [ -e done ]; do sleep 0.02; done"))
    assert changed(desk.undo()) == {"go": "deleted"}


def test_each_line_sent_to_a_job_is_a_step_of_its_own(unasked, workspace):
    fill(workspace, {"log": LARGE})
    states = [picture(workspace)]
    with Run(unasked.gate, "python") as run:
        run.invoke(
            *job("exec 3>> log; mkdir 0; while read n; do echo $n >&3; echo $n > last; mkdir $n; done")
        )
        for number in "012":
            if number != "0":
                run.invoke("write_job", {"job": 1, "text": number, "wait_ms": 0})
            wait_for(workspace / number)
            states.append(picture(workspace))
        run.invoke("stop_job", {"job": 1})
    for step in (3, 2, 1):
        unasked.undo(run.id, step)
        assert picture(workspace) == states[step - 1]


def test_a_job_that_keeps_adding_to_a_large_file_costs_one_copy(unasked, workspace, home):
    before = fill(workspace, {"log": LARGE})
    with Run(unasked.gate, "python") as run:
        run.invoke(
            *job("for n in 1 2 3; do until [ -e go$n ]; do sleep 0.02; done; echo >> log; mkdir $n; done")
        )
        for number in "123":
            run.invoke(*write(f"go{number}", ""))
            wait_for(workspace / number)
    assert len(list((home / "undo/kept").iterdir())) == 1
    assert unasked.undo()["warnings"] == []
    assert picture(workspace)["log"] == before["log"]


@pytest.mark.parametrize("then", ["true", "rm -r archive/photos"])
def test_a_move_onto_a_full_folder_fails_and_costs_that_folder_nothing(unasked, workspace, then):
    before = fill(workspace, {"photos/1.jpg": "new", "archive/photos/1.jpg": "old"})
    unasked.run(f"mv photos archive/; touch done; {then}")
    unasked.undo()
    assert picture(workspace) == before


def test_a_redo_leaves_in_the_store_what_a_step_still_needs(desk, workspace):
    before = fill(workspace, {"a": LARGE})
    run = desk.run("ln a b; echo more >> b", scanned("rm a; : > c"))
    desk.undo()
    desk.redo()
    for step in (2, 1):
        desk.undo(run, step)
    assert picture(workspace) == before


def wait_until_settled(tracker, path):
    while str(path) not in tracker._settled:  # a person is never this quick
        time.sleep(0.005)


@pytest.mark.parametrize("has_other_name", [False, True])
def test_a_save_during_a_command_that_never_rests_is_not_the_commands(unasked, workspace, has_other_name):
    fill(workspace, {"letter": "old"})
    if has_other_name:
        os.link(workspace / "letter", workspace / "other name")

    def user():
        wait_for(workspace / "scratch")
        wait_until_settled(next(iter(unasked.journal._trackers.values())), workspace / "letter")
        (workspace / "letter").write_text("mine")
        (workspace / "go").touch()

    (thread := threading.Thread(target=user, daemon=True)).start()
    unasked.run("echo new > letter; until [ -e go ]; do : > scratch; done")
    thread.join()
    with fails("CONFLICT", "someone else has changed these since: letter"):
        unasked.undo()


def test_a_later_write_through_another_name_is_the_commands_too(unasked, workspace):
    before = fill(workspace, {"a": "old"})
    while_paused_at(workspace, unasked, "echo 1 > a; ln a b; pause; echo 22 > b", lambda: None)
    unasked.undo()
    assert picture(workspace)["a"] == before["a"]


def test_an_undo_of_a_file_that_a_job_has_open_is_not_the_jobs_change(unasked, workspace):
    fill(workspace, {"log": "old\n"})
    with Run(unasked.gate, "python") as run:
        run.invoke(*job("exec 3>> log; while read n; do echo $n >&3; mkdir $n; done"))
        for number in "12":
            run.invoke("write_job", {"job": 1, "text": number, "wait_ms": 0})
            wait_for(workspace / number)
        for text in ("old\n1\n", "old\n"):
            run.invoke("undo", {})
            assert (workspace / "log").read_text() == text


@pytest.mark.parametrize("is_job", [False, True])
def test_a_folder_moved_to_tmp_arrives_whole_with_later_changes(unasked, workspace, is_job):
    fill(workspace, {"drafts/letter": "old\n", "drafts/empty": None})
    place = Path("/tmp", f"drafts-{os.urandom(4).hex()}")
    text = f"to=/tmp/{place.name}; mv drafts $to; echo new >> $to/letter; touch done"
    unasked.run(job(text) if is_job else text)
    wait_for(workspace / "done")
    unasked.gate.close()
    assert (place / "letter").read_text() == "old\nnew\n"
    (place / "empty").rmdir()
    shutil.rmtree(place)


def test_the_undo_tool_moves_a_folder_with_a_secret_back_but_asks_to_rename_one(open_desk, workspace):
    before = fill(workspace, {"app/.env": "KEY=hunter2", "key": "hunter2"})
    unasked = open_desk(approve=None)
    unasked.run("mv app moved", ("undo", {}))
    assert picture(workspace) == before
    open_desk().run(move("key", ".env"))
    with fails("DENIED", ".env is a secret file"):
        open_desk(approve=None).run(("undo", {}))
