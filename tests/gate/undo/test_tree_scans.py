"""What undo covers by scanning: commands outside the sandbox, other programs' tools, and other systems."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

import deskhand
from deskhand.bootstrap import open_gate
from deskhand.files import volumes
from deskhand.gate.run import Run
from deskhand.gate.undo import changes
from deskhand.gate.undo.change_log import StepId
from deskhand.gate.undo.tree_scans import TreeScan
from fixtures.errors import fails
from tests.gate.undo.desk import Desk, delete, scanned, there_and_back, write
from tests.gate.undo.test_restore import git
from tests.gate.undo.trees import HUGE, LARGE, fill, picture

SAME_SIZE_AND_TIME = """
import os, sys
found = os.stat(sys.argv[1])
with open(sys.argv[1], "r+b") as file:
    file.write(os.urandom(5))
os.utime(sys.argv[1], ns=(found.st_atime_ns, found.st_mtime_ns))
"""


@pytest.fixture
def no_room_for_copies(monkeypatch):
    monkeypatch.setattr(volumes, "spare_bytes", lambda _path: -1)


@pytest.fixture
def script(tmp_path):
    """Makes the step that runs some Python, in which the command's text shows no file."""

    def step(code, *words):
        (tmp_path / "script.py").write_text(code)
        return scanned(" ".join([sys.executable, str(tmp_path / "script.py"), *words]))

    return step


def losses_in(questions):
    return [reason for question in questions for reason in question.reasons if "cannot be kept" in reason]


def refusing_losses(question):
    return not losses_in([question])


def repository(folder):
    fill(folder, {"a.txt": "a"})
    git(folder, "init", "-q"), git(folder, "add", "-A"), git(folder, "commit", "-qm", "first")
    git(folder, "branch", "side")
    (folder / "a.txt").write_text("stashed")
    git(folder, "stash")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "step",
    [
        delete("project"),
        delete("project/.git/refs/heads/side"),
        scanned("rm -rf *"),
        scanned("cd project; git branch -D side; git stash drop"),
        scanned("grep -rl refs . | xargs sed -i s/refs/broken/"),
    ],
    ids=str,
)
def test_a_repository_comes_back_with_its_history(desk, workspace, step):
    repository(workspace / "project")
    before = contents(workspace)
    desk.run(step)
    assert contents(workspace) != before
    desk.undo()
    assert contents(workspace) == before
    git(workspace / "project", "fsck", "--strict")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has os.setxattr")
@pytest.mark.parametrize("change", ["os.remove('a')", "os.setxattr('a', 'user.tag', b'blue')"])
def test_extended_attributes_come_back(desk, workspace, change):
    fill(workspace, {"a": "a"})
    desk.run(scanned("touch other"))
    os.setxattr(workspace / "a", "user.tag", b"red")
    desk.run(scanned(f'{sys.executable} -c "import os; {change}"'))
    desk.undo()
    assert os.getxattr(workspace / "a", "user.tag") == b"red"


def test_a_repository_that_a_scan_of_version_1_left_out_does_not_look_new(desk, workspace, monkeypatch):
    repository(workspace / "project")
    store, root = desk.gate.journal.store, str(workspace)
    with monkeypatch.context() as patch:
        opaque = changes.as_version_1(f"{root}/project/.git", changes.info_at(f"{root}/project/.git"))
        patch.setattr(changes, "_is_deskhands_own", lambda folder, _home: folder.endswith(".git"))
        old = TreeScan(root, {}).rescan("", 1000)
    listing = old.listings[f"{root}/project"]
    listing.contents[listing.names.index(".git")] = str(opaque.mtime)
    old.save(store)
    store.db.query("UPDATE listings SET attributes = NULL")
    old = TreeScan.load(store, root)
    new = old.rescan("", 1000)
    assert f"{root}/project/.git/refs" in new.listings
    assert changes.compare(*new.differences(old)) == []
    (workspace / "project").rename(workspace / "moved")
    moves = changes.origins(changes.compare(*old.rescan("", 1000).differences(old)))
    assert moves == {f"{root}/moved/{name}": f"{root}/project/{name}" for name in (".git", "a.txt")}


def test_a_move_of_a_repository_that_version_1_logged_is_undone_and_redone(desk, workspace):
    repository(workspace / "project")

    def look():
        paths = map(str, workspace.rglob("*"))
        return changes.all_as_version_1({path: changes.info_at(path) for path in paths})

    before, old = contents(workspace), look()
    run = desk.run(("list_directory", {}))
    (workspace / "project").rename(workspace / "moved")
    after = contents(workspace)
    log = desk.gate.journal.log
    log.add(StepId(str(workspace), run, 1), changes.compare(old, look()))
    desk.undo()
    assert contents(workspace) == before
    desk.redo()
    assert contents(workspace) == after


def test_a_large_database_that_a_script_changes_comes_back(open_desk, workspace, script):
    with closing(sqlite3.connect(workspace / "shop.db")) as db, db:
        db.execute("CREATE TABLE rows AS SELECT 1 AS id, randomblob(20000000) AS data")
    before = contents(workspace)
    desk = open_desk(approve=refusing_losses)
    desk.run(script("import sqlite3; sqlite3.connect('shop.db').executescript('UPDATE rows SET data = 0')"))
    assert contents(workspace) != before
    desk.undo()
    assert contents(workspace) == before


def test_150_photos_that_a_script_rewrites_come_back(open_desk, workspace, script):
    for number in range(150):
        (workspace / f"{number}.jpg").write_bytes(os.urandom(30_000))
    desk = open_desk(approve=refusing_losses, max_megabytes=4)  # most do not fit into the database
    there_and_back(
        desk, workspace, script("import os\nfor name in os.listdir(): open(name, 'w').write(name)")
    )


@pytest.mark.parametrize(
    "command",
    ["echo x >> big.log", "gzip -1 big.log", "mv big.log t; echo x >> t", "rm big.log; cp -p twin new"],
)
def test_a_large_file_comes_back_whatever_a_command_does(open_desk, workspace, command):
    fill(workspace, {"big.log": LARGE, "twin": LARGE})
    there_and_back(open_desk(approve=refusing_losses), workspace, scanned(command))


@pytest.mark.parametrize("content", ["a small file", HUGE])
def test_writes_that_keep_size_and_time_are_undone_one_by_one(desk, workspace, script, content):
    states = [fill(workspace, {"vault": content})]
    for _ in range(2):
        desk.run(script(SAME_SIZE_AND_TIME, "vault"))
        states.append(picture(workspace))
    for state in (states[1], states[0]):
        desk.undo()
        assert picture(workspace) == state
    desk.redo()
    assert picture(workspace) == states[1]


def test_a_copy_is_made_once_and_again_after_the_user_writes(desk, workspace, home):
    def copies():
        return [path.name.split(".")[1] for path in home.glob("undo/copies-*/*")]

    fill(workspace, {"vault": LARGE})
    desk.run(scanned("touch one"))
    first = copies()
    desk.run(scanned("touch two"))
    assert len(first) == 1
    assert copies() == first
    found = (workspace / "vault").stat()
    with (workspace / "vault").open("r+b") as file:
        file.write(b"mine")
    os.utime(workspace / "vault", ns=(found.st_atime_ns, found.st_mtime_ns))
    there_and_back(desk, workspace, scanned("echo > vault"))


@pytest.mark.parametrize("effect", [deskhand.Effect.WRITE, deskhand.Effect.EXTERNAL])
@pytest.mark.parametrize("content", ["a small file", LARGE])
def test_a_tool_of_the_users_own_may_write_in_place(open_desk, workspace, effect, content):
    @deskhand.tool(effect=effect)
    def stamp(path: deskhand.WritablePath) -> None:
        """Writes into a file and keeps its time."""
        found = path.stat()
        with path.open("r+b") as file:
            file.write(b"STAMP")
        os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns))

    fill(workspace, {"a": content})
    there_and_back(open_desk(approve=None, tools=[stamp]), workspace, ("stamp", {"path": "a"}))


def test_a_large_file_that_a_job_deletes_between_steps_comes_back(desk, workspace, tmp_path):
    fill(workspace, {"film.mkv": LARGE})
    command = f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; rm film.mkv copy.mkv"
    with Run(desk.gate, "python") as run:
        run.invoke("start_job", {"command": command, "sandbox": False, "wait_ms": 0})
        run.invoke("copy_path", {"source": "film.mkv", "destination": "copy.mkv"})
        before = contents(workspace)
        (tmp_path / "go").touch()
        while run.invoke("read_job", {"job": 1})["running"]:
            time.sleep(0.01)
    assert not contents(workspace)
    desk.history()
    desk.undo(run.id, 1, force=True)
    assert contents(workspace) == before


def test_a_protected_large_file_that_another_tool_deletes_is_put_back(open_desk, workspace):
    @deskhand.tool
    def clean() -> None:
        """Deletes a backup."""
        (workspace / "backup.img").unlink()

    before = fill(workspace, {"backup.img": LARGE})["backup.img"]
    desk = open_desk(approve=None, tools=[clean])
    desk.run(("clean", {}))
    assert picture(workspace)["backup.img"] == before
    assert (workspace / "backup.img").stat().st_nlink == 1
    assert desk.history()[0]["count"] == 0


def test_a_deleted_log_that_its_program_still_writes_to_comes_back(desk, workspace):
    fill(workspace, {"app.log": LARGE})
    with (workspace / "app.log").open("ab") as log:
        desk.run(delete("app.log"))
        log.write(b"more")
    desk.undo()
    assert (workspace / "app.log").stat().st_size == LARGE + 4


@pytest.mark.usefixtures("no_room_for_copies")
def test_a_file_that_cannot_be_kept_is_asked_about_by_name(open_desk, workspace):
    before = fill(workspace, {"disk.img": HUGE, "a.txt": "a"})
    step = scanned("echo x >> disk.img; rm a.txt")
    with fails("DENIED", "disk.img cannot be kept for undo, as there is no room"):
        open_desk(approve=refusing_losses).run(step)
    assert picture(workspace) == before
    desk = open_desk()
    desk.run(step)
    said = "cannot be undone: disk.img"
    assert said in desk.data["notes"][0]
    assert said in desk.history()[0]["warnings"][0]
    assert said in desk.undo()["warnings"][0]
    assert (workspace / "a.txt").exists()


@pytest.mark.usefixtures("no_room_for_copies")
def test_with_nobody_to_ask_a_tool_that_may_destroy_an_unkept_file_does_not_run(open_desk, workspace):
    @deskhand.tool
    def wipe() -> None:
        """Empties a file."""
        (workspace / "disk.img").write_text("")

    before = fill(workspace, {"disk.img": HUGE})
    with fails("DENIED", "disk.img cannot be kept"):
        open_desk(approve=None, tools=[wipe]).run(("wipe", {}))
    assert picture(workspace) == before


@pytest.mark.usefixtures("no_room_for_copies")
@pytest.mark.parametrize(
    "step",
    [scanned("ls; rm disk.img"), scanned("mv disk.img new"), delete("disk.img"), write("disk.img", "")],
    ids=str,
)
def test_nobody_is_asked_where_a_link_keeps_the_file(open_desk, workspace, step):
    fill(workspace, {"disk.img": HUGE})
    there_and_back(open_desk(approve=refusing_losses), workspace, step)


@pytest.mark.usefixtures("no_room_for_copies")
def test_what_the_user_saves_while_asked_is_not_the_commands_work(open_desk, workspace, monkeypatch):
    def save_and_agree(question):
        if losses_in([question]):
            (workspace / "mine.txt").write_text("mine")
        return True

    monkeypatch.setattr("deskhand.gate.undo.journal._STALE_SECONDS", 0)
    fill(workspace, {"disk.img": HUGE})
    desk = open_desk(approve=save_and_agree)
    desk.run(scanned("touch new"))
    assert desk.undo()["changes"] == [{"path": "new", "change": "deleted"}]


@pytest.mark.usefixtures("no_room_for_copies")
def test_an_undo_that_can_restore_nothing_fails_and_the_next_goes_further_back(desk, workspace):
    fill(workspace, {"disk.img": HUGE})
    desk.run(write("a.txt", "a"))
    desk.run(scanned("echo x >> disk.img"))
    with fails("FAILED", "disk.img"):
        desk.undo()
    assert desk.undo()["changes"] == [{"path": "a.txt", "change": "deleted"}]


@pytest.mark.usefixtures("no_room_for_copies")
def test_what_a_lost_file_was_packed_into_is_never_removed(desk, workspace):
    fill(workspace, {"big.log": LARGE})
    desk.run(scanned("gzip -1 big.log; touch other"))
    with fails("FAILED", "cannot restore big.log"):
        desk.undo()
    desk.undo(force=True)
    assert os.listdir(workspace) == ["big.log.gz"]


def test_past_the_limit_of_files_each_call_that_needs_a_scan_asks(open_desk, workspace):
    fill(workspace, {f"many/{number}": "x" for number in range(12)})
    strict = open_desk(approve=refusing_losses, max_files=10)
    for step in (scanned("touch new"), delete("many")):
        with fails("DENIED", "many cannot be kept for undo, as there are more files than undo can cover"):
            strict.run(step)
    there_and_back(strict, workspace, scanned("ls"), scanned("rm many/1"), write("many/0", "new"))
    asked = []
    desk = open_desk(approve=lambda question: asked.append(question) or True)
    desk.run(scanned("touch new"), scanned("touch newer"))
    assert len(losses_in(asked)) == 2
    with fails("FAILED", "ran without undo"):
        desk.undo()


def as_an_ordinary_user(folder):
    os.environ["DESKHAND_HOME"] = str(folder / "home")
    fill(workspace := folder / "work", {"film.mkv": LARGE, "closed/a.txt": "a", "hidden.txt": "hidden"})
    with open_gate(workspace, "auto", refusing_losses) as gate:
        (workspace / "film.mkv").chmod(0o444)
        there_and_back(Desk(gate), workspace, scanned("chmod +w *.mkv; echo x >> film.mkv"))
        (workspace / "closed").chmod(0), (workspace / "hidden.txt").chmod(0)
        if os.getuid():  # root reads them all the same
            with fails("DENIED", "closed, hidden.txt cannot be kept for undo, as it cannot be read"):
                Desk(gate).run(scanned("chmod -R u+rwx .; rm -r closed; echo > hidden.txt"))


@pytest.mark.skipif(sys.platform != "linux", reason="changes the user")
def test_what_an_ordinary_user_cannot_read_is_asked_about():
    # Python itself may lie where only root can read, so a first round loads all before the user changes.
    code = (
        "from tests.gate.undo.test_tree_scans import *\n"
        "as_an_ordinary_user(Path(sys.argv[1], 'first'))\n"
        "if os.getuid() == 0:\n"
        "    os.setgid(65534); os.setuid(65534); as_an_ordinary_user(Path(sys.argv[1], 'then'))"
    )
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)
        root = Path(__file__).parents[3]
        done = subprocess.run([sys.executable, "-c", code, folder], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
