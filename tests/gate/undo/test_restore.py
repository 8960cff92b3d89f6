"""What undo brings back, and what it leaves to the user."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import deskhand
from deskhand.gate.run import Run
from fixtures.errors import fails
from tests.gate.undo.desk import delete, invoke, move, scanned, there_and_back, write
from tests.gate.undo.trees import LARGE, fill, picture, without_folder_times

FILES = {"a.txt": "a\n", "b.txt": "b\n", "deep/er/c.txt": "c\n", "empty": None, "film.mkv": LARGE}


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(
        ["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize(
    "steps",
    [
        [write("new/er/d.txt", "d"), write("a.txt", "changed"), delete("b.txt")],
        [move("deep", "empty/moved"), delete("empty")],
        [move("film.mkv", "films/one.mkv"), "rm -r films"],
        [("copy_path", {"source": "deep", "destination": "twin"}), ("make_directory", {"path": "x/y"})],
        ["echo more >> a.txt; rm b.txt; mkdir -p x/y; rmdir empty"],
        ["chmod 600 a.txt; chmod 500 deep/er; chmod 700 film.mkv; touch b.txt"],
        ["ln -s a.txt link; ln -s nowhere dangling; mkfifo pipe", "rm link pipe; ln -sfn b.txt dangling"],
        ["rm a.txt; mkdir a.txt; echo x > a.txt/in; rm -r deep; echo file > deep"],
        ["mv deep other; ln -s other deep"],
        ["mv a.txt t; mv b.txt a.txt; mv t b.txt"],
        ["cp -p a.txt was; echo z > a.txt; touch -r was a.txt; rm was"],
        ["cp a.txt twin; mv a.txt t; mv twin a.txt"],
        ["rm -r ./*"],
    ],
    ids=lambda steps: str(steps)[:50],
)
def test_undo_restores_the_identical_tree_and_redo_the_changed_one(desk, workspace, steps):
    fill(workspace, FILES)
    there_and_back(desk, workspace, *steps)


def test_any_name_is_restored(desk, workspace):
    names = ["new\nline", "-rf", " space ", "caf\udce9", "é", "é", "*", "a\\b", "'\"", "n" * 255, "文件/😀"]
    before = fill(workspace, {name: name for name in names})
    desk.run("find . -mindepth 1 -delete")
    assert "deleted" in desk.diff()
    desk.undo()
    assert picture(workspace) == before


@pytest.mark.parametrize("step", ["rm a", "rm a b", "echo x >> a", "sed -i s/a/b/ a", delete("a")], ids=str)
def test_files_that_were_hard_links_are_so_again(desk, workspace, step):
    fill(workspace, {"a": "same"})
    os.link(workspace / "a", workspace / "b")
    before = picture(workspace)
    desk.run(step)
    for _ in range(2):
        desk.undo()
        assert (workspace / "a").samefile(workspace / "b")
        assert picture(workspace) == before
        desk.redo()


def test_a_user_without_roots_powers_gets_back_folders_that_are_closed_to_them(workspace):
    fill(workspace, {"shelf/a": "a", "shelf/in/b": "b", "closed/c": "c"})
    (workspace / "shelf/in").chmod(0o500), (workspace / "shelf").chmod(0o500), (workspace / "closed").chmod(0)
    command = "chmod -R u+w shelf; rm -r shelf; chmod 700 closed; mkdir made; touch made/x; chmod 500 made"
    # As root, only dropping these capabilities makes permissions hold.
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    arguments = json.dumps({"command": command, "sandbox": False})
    for words in (["call", "--yes", "execute_command", arguments], ["undo"], ["redo"], ["undo"]):
        subprocess.run([*powerless, sys.executable, "-m", "deskhand", *words], cwd=workspace, check=True)
    assert {path.name: path.stat().st_mode & 0o777 for path in workspace.iterdir()} == {
        "shelf": 0o500,
        "closed": 0,
    }
    (workspace / "closed").chmod(0o700)
    assert [(workspace / name).read_text() for name in ("shelf/a", "shelf/in/b", "closed/c")] == [
        "a",
        "b",
        "c",
    ]


def test_two_large_files_of_one_size_and_time_are_swapped_back(desk, workspace):
    before = fill(workspace, {"one": LARGE, "two": LARGE})
    desk.run("mv one t; mv two one; mv t two")
    desk.undo()
    assert picture(workspace) == before


def test_a_new_file_is_not_taken_for_a_deleted_one_of_the_same_size_and_time(desk, workspace):
    before = fill(workspace, {"one": LARGE, "two": LARGE})
    desk.run("cp one /dev/null; rm one; cp -a two three")
    desk.undo()
    assert picture(workspace) == before


def test_another_programs_tool_is_covered_like_a_command(open_desk, workspace):
    @deskhand.tool
    def shred() -> None:
        """Empties the folder."""
        shutil.rmtree(workspace / "deep")

    before = fill(workspace, FILES)
    desk = open_desk(tools=[shred])
    desk.run(("shred", {}))
    desk.undo()
    assert picture(workspace) == before


def test_a_command_that_times_out_is_undone_as_far_as_it_got(desk, workspace):
    before = fill(workspace, FILES)
    with fails("TIMEOUT"):
        desk.run(("execute_command", {"command": "rm a.txt; sleep 60", "timeout_ms": 2000}))
    desk.undo()
    assert picture(workspace) == before


def test_a_granted_folder_and_an_approved_outside_path_are_covered(open_desk, workspace, home, tmp_path):
    granted, elsewhere = tmp_path / "granted", tmp_path / "elsewhere"
    before = fill(granted, FILES), fill(elsewhere, FILES)
    (home / "policy.toml").write_text(f'[[rule]]\naction = "allow"\npath = "{granted}/**"\n')
    desk = open_desk()
    desk.run(f"rm {granted}/a.txt; mv {granted}/film.mkv .", write(str(elsewhere / "a.txt"), "x"))
    desk.undo()
    assert (picture(granted), picture(elsewhere)) == before
    assert not list(workspace.iterdir())


def test_repeating_undo_goes_further_back_and_past_runs_that_changed_nothing(desk, workspace):
    states = [fill(workspace, FILES)]
    desk.run(write("c.txt", "1"))
    desk.run("touch t; rm t")
    states.append(picture(workspace))
    desk.run("echo 2 > c.txt")
    desk.run(("read_file", {"path": "a.txt"}))
    for state in reversed(states):
        desk.undo()
        assert picture(workspace) == state
    with fails("NOT_FOUND", "nothing to undo"):
        desk.undo()
    desk.redo(), desk.redo()
    assert (workspace / "c.txt").read_text() == "2\n"
    with fails("NOT_FOUND"):
        desk.redo()


def test_one_step_is_undone_and_then_the_rest(desk, workspace):
    before = fill(workspace, FILES)
    run = desk.run(write("a.txt", "1"), "rm b.txt", write("a.txt", "3"))
    with fails("CONFLICT", "a.txt"):
        desk.undo(run, 1)
    desk.undo(run, 2)
    assert [(workspace / name).read_text() for name in ("a.txt", "b.txt")] == ["3", "b\n"]
    with fails("NOT_FOUND", "already undone"):
        desk.undo(run, 2)
    with fails("NOT_FOUND", "there is no step 4"):
        desk.undo(run, 4)
    desk.undo()
    assert without_folder_times(picture(workspace)) == without_folder_times(before)


def test_undo_touches_only_what_the_run_changed(desk, workspace):
    fill(workspace, FILES)
    desk.run("echo agent > a.txt; mkdir made; touch made/its")
    fill(workspace, {"b.txt": "mine", "c.txt": "mine", "made/mine": "mine"})
    result = desk.undo()
    assert (workspace / "a.txt").read_text() == "a\n"
    assert [(workspace / name).read_text() for name in ("b.txt", "c.txt", "made/mine")] == ["mine"] * 3
    assert not (workspace / "made/its").exists()
    assert "left in place" in result["warnings"][0]


@pytest.mark.parametrize(
    ("step", "later", "named"),
    [
        (write("a.txt", "agent"), "echo mine > a.txt", "a.txt"),
        (write("a.txt", "agent"), "cp -p a.txt t; printf mine. > a.txt; touch -r t a.txt; rm t", "a.txt"),
        (write("a.txt", "agent"), "rm a.txt", "a.txt"),
        (write("a.txt", "agent"), "chmod +x a.txt", "a.txt"),
        (write("new.txt", "agent"), "echo mine >> new.txt", "new.txt"),
        (delete("a.txt"), "echo mine > a.txt", "a.txt"),
        (delete("a.txt"), "mkdir a.txt; echo mine > a.txt/in", "a.txt"),
        (move("a.txt", "moved.txt"), "echo mine >> moved.txt", "moved.txt"),
        (delete("deep/er/c.txt"), "mv deep other; ln -s other deep", "deep"),
        ("rm film.mkv", "truncate -s 30M film.mkv", "film.mkv"),
    ],
)
def test_a_later_edit_is_a_conflict_that_force_overrides_and_redo_brings_back(
    desk, workspace, step, later, named
):
    before = fill(workspace, FILES)
    desk.run(step, write("b.txt", "agent"))
    subprocess.run(later, shell=True, cwd=workspace, check=True)
    mine = picture(workspace)
    with fails("CONFLICT", named) as caught:
        desk.undo()
    assert named in caught.value.details["paths"]
    assert picture(workspace) == mine
    desk.undo(force=True)
    restored = picture(workspace)
    for name in ("a.txt", "b.txt", "deep/er/c.txt", "film.mkv"):
        assert restored[name] == before[name]
    desk.redo()
    assert picture(workspace) == mine


def test_an_edit_between_two_steps_of_a_run_is_a_conflict(desk, workspace):
    fill(workspace, FILES)
    with Run(desk.gate, "python") as run:
        invoke(run, "echo agent >> a.txt")
        (workspace / "a.txt").write_text("mine\n")
        invoke(run, "echo agent >> a.txt")
    with fails("CONFLICT", "a.txt"):
        desk.undo()


def test_a_large_file_that_was_moved_and_then_edited_is_never_removed(desk, workspace):
    fill(workspace, FILES)
    desk.run("mv film.mkv moved.mkv; rm a.txt")
    os.truncate(workspace / "moved.mkv", LARGE + 1)
    with fails("CONFLICT", "moved.mkv"):
        desk.undo()
    desk.undo(force=True)
    assert (workspace / "moved.mkv").exists()
    assert (workspace / "a.txt").exists()


def test_redo_spares_an_edit_made_after_the_undo(desk, workspace):
    fill(workspace, FILES)
    desk.run(write("a.txt", "agent"))
    desk.undo()
    (workspace / "a.txt").write_text("mine")
    with fails("CONFLICT", "move your version aside"):
        desk.redo()
    (workspace / "a.txt").rename(workspace / "aside.txt")
    desk.redo()
    assert (workspace / "a.txt").read_text() == "agent"


@pytest.mark.parametrize("damage", ["wiped", "corrupted"])
def test_without_its_saved_copy_a_file_stays_and_undo_says_so(open_desk, workspace, home, damage):
    fill(workspace, {"a.txt": "the original text"})
    desk = open_desk()
    desk.run(write("a.txt", "edited"), write("new.txt", "new"))
    desk.gate.close()
    after = picture(workspace)
    database = home / "undo/state.db"
    if damage == "wiped":
        shutil.rmtree(home / "undo")
    else:
        database.write_bytes(database.read_bytes().replace(b"the original", b"THE ORIGINAL"))
    with fails("FAILED", "cannot restore"):
        open_desk().undo()
    assert picture(workspace) == after


def test_ignored_files_are_restored_and_a_commit_is_taken_back(desk, workspace):
    fill(workspace, {".gitignore": "*.log\n", "kept.log": "log", "a.txt": "a"})
    git(workspace, "init", "-q"), git(workspace, "add", "-A"), git(workspace, "commit", "-qm", "first")
    first, before = git(workspace, "rev-parse", "HEAD"), picture(workspace)
    desk.run(
        "rm kept.log; echo b > a.txt; git -c user.name=T -c user.email=t@example.invalid commit -qam second"
    )
    desk.undo()
    assert picture(workspace) == before
    assert git(workspace, "rev-parse", "HEAD") == first
    assert git(workspace, "status", "--porcelain") == ""


@pytest.mark.parametrize("step", [move("project", "old/project"), "mv project renamed"])
def test_a_moved_repository_comes_back_whole(desk, workspace, step):
    before = fill(workspace, {"project/a.txt": "a", "project/.git/HEAD": "ref: refs/heads/main"})
    desk.run(step)
    desk.undo()
    assert picture(workspace) == before
    assert (workspace / "project/.git/HEAD").exists()


def test_a_home_inside_the_workspace_is_neither_scanned_nor_restored(open_desk, workspace, monkeypatch):
    monkeypatch.setenv("DESKHAND_HOME", str(workspace / "home"))
    desk = open_desk()
    desk.run("echo a > a.txt")
    assert desk.undo()["changes"] == [{"path": "a.txt", "change": "deleted"}]


@pytest.mark.skipif(sys.platform != "linux", reason="setpriv")
@pytest.mark.parametrize("sandbox", [True, False])
def test_folders_that_a_command_closes_or_moves_closed_come_back(workspace, sandbox):
    fill(workspace, {"a/in/1": "old", "a/2": "old", "b/closed/3": "old"})
    (workspace / "b/closed").chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    command = "echo new > a/2; touch a/4; find a -depth -exec chmod 600 {} +; mkdir a/5; true"
    arguments = json.dumps({"command": command + "; mv b c" * sandbox, "sandbox": sandbox})
    script = (
        "import json, sys\n"
        "from deskhand.gate.undo import undo_redo\n"
        "from deskhand.bootstrap import open_gate\n"
        "from deskhand.gate.run import Run\n"
        "gate = open_gate('.', 'auto', lambda _: True)\n"
        "with Run(gate, 'python') as run:\n"
        "    assert 'notes' not in run.invoke('execute_command', json.loads(sys.argv[1]))\n"
        "journal = gate.writable_journal()\n"
        "undo_redo.undo(journal), undo_redo.redo(journal), undo_redo.undo(journal), gate.close()"
    )
    subprocess.run([*powerless, sys.executable, "-c", script, arguments], cwd=workspace, check=True)
    assert (workspace / "b/closed").stat().st_mode & 0o777 == 0
    (workspace / "b/closed").chmod(0o700)
    files = {str(it.relative_to(workspace)): it.read_text() for it in workspace.rglob("*") if it.is_file()}
    assert files == {"a/in/1": "old", "a/2": "old", "b/closed/3": "old"}
    assert (workspace / "a/in").stat().st_mode == (workspace / "b").stat().st_mode


@pytest.mark.parametrize(
    "step", [delete("node_modules/film"), "rm node_modules/film", scanned("rm node_modules/film")]
)
def test_a_deleted_large_file_is_safe_from_a_later_write_to_its_other_name(desk, workspace, step):
    before = fill(workspace, {"node_modules/film": LARGE})
    os.link(workspace / "node_modules/film", workspace / "other")
    desk.run(step)
    (workspace / "other").write_text("mine")
    desk.undo()
    assert picture(workspace)["node_modules/film"] == before["node_modules/film"]


@pytest.mark.skipif(sys.platform != "linux", reason="setpriv")
@pytest.mark.full
def test_a_moved_folder_that_holds_another_users_folder_moves_back(workspace):
    fill(workspace, {"app/main.py": "code", "app/data/table": "rows"})
    is_root = os.getuid() == 0
    subprocess.run(
        [*([] if is_root else ["sudo"]), "chown", "-R", "65534", workspace / "app/data"], check=True
    )
    before = without_folder_times(picture(workspace))
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"] if is_root else []
    for words in (["call", "execute_command", '{"command": "mv app old"}'], ["undo"], ["redo"], ["undo"]):
        subprocess.run([*powerless, sys.executable, "-m", "deskhand", *words], cwd=workspace, check=True)
    assert without_folder_times(picture(workspace)) == before
