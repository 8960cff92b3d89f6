"""What undo covers by scanning: commands outside the sandbox, other programs' tools, and other systems."""

import os
import sys

import pytest

from deskhand.gate.undo import nodes
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.log import Step
from deskhand.gate.undo.scanning import Tree
from tests.gate.undo.desk import delete, scanned
from tests.gate.undo.test_restoring import git
from tests.gate.undo.trees import fill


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
    store, root = desk.gate.resource(Journal).store, str(workspace)
    with monkeypatch.context() as patch:
        sealed = nodes.as_version_1(f"{root}/project/.git", nodes.node_at(f"{root}/project/.git"))
        patch.setattr(nodes, "_keep_out", lambda folder, _home: folder.endswith(".git"))
        old = Tree(root, {}).rescan("", 1000)
    listing = old.listings[f"{root}/project"]
    listing.contents[listing.names.index(".git")] = str(sealed.mtime)
    old.save(store)
    store.db.query("UPDATE listings SET attributes = NULL")
    old = Tree.load(store, root)
    new = old.rescan("", 1000)
    assert f"{root}/project/.git/refs" in new.listings
    assert new.changes_since(old) == []
    (workspace / "project").rename(workspace / "moved")
    moves = nodes.origins(old.rescan("", 1000).changes_since(old))
    assert moves == {f"{root}/moved/{name}": f"{root}/project/{name}" for name in (".git", "a.txt")}


def test_a_move_of_a_repository_that_version_1_logged_is_undone_and_redone(desk, workspace):
    repository(workspace / "project")

    def look():
        paths = map(str, workspace.rglob("*"))
        return nodes.all_as_version_1({path: nodes.node_at(path) for path in paths})

    before, old = contents(workspace), look()
    run = desk.run(("list_directory", {}))
    (workspace / "project").rename(workspace / "moved")
    after = contents(workspace)
    log = desk.gate.resource(Journal).log
    log.add(Step(str(workspace), run, 1), nodes.compare(old, look()), {})
    desk.undo()
    assert contents(workspace) == before
    desk.redo()
    assert contents(workspace) == after
