"""No unasked command costs a repository anything, and no undo costs the user a later commit. Git judges."""

import shutil
import sys

import pytest

from deskhand.gate.run import Run
from tests.gate.undo.desk import invoke, move, scanned
from tests.gate.undo.trees import git, whole_picture

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bash and the sandbox")

GIT = "git -c user.name=Test -c user.email=test@example.com"


def commit(folder, name, text="text"):
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", name)
    return git(folder, "rev-parse", "HEAD")


def make_repository(folder):
    """One with a branch, two stashes and a staged change, each holding what is found nowhere else."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-qb", "main")
    commit(folder, "a", "main text")
    git(folder, "checkout", "-qb", "topic")
    commit(folder, "b")
    git(folder, "checkout", "-q", "main")
    for text in ("older stash", "newer stash"):
        (folder / "a").write_text(text)
        git(folder, "stash", "-q")
    (folder / "staged").write_text("staged")
    git(folder, "add", "staged")
    return folder


def history(folder):
    git(folder, "fsck", "--full")
    listings = (
        ("for-each-ref",),
        ("stash", "list", "--format=%H"),
        ("ls-files", "--stage"),
        ("rev-parse", "HEAD"),
    )
    return [git(folder, *words) for words in listings]


@pytest.fixture
def unasked(open_desk):
    return open_desk(approve=None)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf *",
        f"{sys.executable} -c 'import os, shutil; shutil.rmtree(os.listdir()[0], ignore_errors=True)'",
        "find . -type f -delete",
        "grep -rl main . | xargs sed -i s/main/trunk/",
        "for it in $(find . -type f); do : > $it; done",
    ],
)
def test_a_stray_command_leaves_the_repository_whole_and_is_undone(unasked, workspace, command):
    project = make_repository(workspace / "project")
    before, tree = history(project), whole_picture(workspace)
    (workspace.parent / "script").write_text(f"{command}; touch more")
    unasked.run(("execute_command", {"command": f"bash {workspace.parent / 'script'}"}))
    assert "project/.git, as only git may change a repository unasked" in unasked.data["notes"][0]
    assert history(project) == before
    unasked.undo()
    assert whole_picture(workspace) == tree


@pytest.mark.parametrize(
    "command",
    [
        "git stash drop",
        "git stash clear; git branch -D topic; git reflog expire --expire=now --all; git gc --prune=now",
        "git reset --hard",
        "git stash pop",
        f"{GIT} commit -m more",
    ],
)
def test_what_git_does_is_undone_even_after_a_status(unasked, workspace, command):
    before = history(make_repository(workspace))
    unasked.run(command)
    after = history(workspace)
    assert after != before
    (workspace / "a").touch()
    git(workspace, "status")
    result = unasked.undo()
    assert (history(workspace), result["warnings"]) == (before, [])
    assert [it["path"] for it in result["changes"] if ".git" in it["path"]] == [".git/"]
    unasked.redo()
    assert history(workspace) == after


@pytest.mark.parametrize("step", ["rm -rf project", scanned("rm -rf project")])
def test_a_repository_that_was_deleted_with_approval_comes_back(desk, workspace, step):
    before = history(project := make_repository(workspace / "project"))
    desk.run(step)
    assert not project.exists()
    desk.undo()
    assert history(project) == before


@pytest.mark.parametrize(
    "earlier", [f"{GIT} commit -qm more", "git update-index --split-index", "mv ../project ../old"]
)
@pytest.mark.parametrize("in_one_step", [True, False])
def test_a_repository_that_the_run_has_just_used_or_moved_stays_whole(
    unasked, workspace, earlier, in_one_step
):
    make_repository(workspace / "project")
    steps = [f"(cd project; {earlier})", "find . -type f -delete; true"]
    unasked.run(*(["; ".join(steps)] if in_one_step else steps))
    (project,) = workspace.iterdir()
    assert len(history(project)[1].split()) == 2


def test_a_new_repository_that_the_user_has_committed_to_stays_whole(unasked, workspace):
    with Run(unasked.gate, "python") as run:
        invoke(run, f"git init -q; echo 1 > a; git add a; {GIT} commit -qm first")
        commit(workspace, "b")
        before = history(workspace)
        invoke(run, "find . -type f -delete; true")
    assert history(workspace) == before


def test_a_run_may_delete_the_repository_that_it_made(unasked, workspace):
    unasked.run("git init -q a; mv a b; find b/.git/HEAD -delete")
    assert not (workspace / "b/.git/HEAD").exists()
    unasked.run("git init -q trial", "find trial/.git/refs trial/.git/HEAD -delete")
    assert not (workspace / "trial/.git/HEAD").exists()


def test_a_status_is_no_change(unasked, workspace):
    make_repository(workspace)
    (workspace / "a").touch()
    unasked.run("git status")
    assert unasked.history()[0]["undo"] == "no changes"


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("is_packed", [False, True])
def test_after_later_commits_undo_keeps_them_and_gives_back_what_was_deleted(
    unasked, workspace, force, is_packed
):
    make_repository(workspace)
    if is_packed:
        git(workspace, "gc", "-q")
    topic, stashes = git(workspace, "rev-parse", "topic"), history(workspace)[1].split()
    unasked.run("git stash pop && git branch -D topic && git reflog expire --expire=now HEAD && git gc -q")
    mine = commit(workspace, "mine")
    assert "has been used since" in unasked.undo(force=force)["warnings"][0]
    assert git(workspace, "rev-parse", "HEAD", "topic").split() == [mine, topic]
    assert sorted(history(workspace)[1].split()) == sorted(stashes)
    assert ((workspace / "a").read_text(), (workspace / "mine").read_text()) == ("main text", "text")


@pytest.mark.parametrize(
    "later", [("commit", "--allow-empty", "-m", "mine"), ("tag", "v1"), ("branch", "mine")]
)
def test_a_commit_that_the_user_has_built_on_stays(unasked, workspace, later):
    make_repository(workspace)
    old = git(workspace, "rev-parse", "--short=12", "HEAD")
    unasked.run(f"echo new > a && {GIT} commit -qam new")
    git(workspace, *later)
    used = history(workspace)
    assert f"main was at {old}" in unasked.undo()["warnings"][0]
    assert (history(workspace), (workspace / "a").read_text()) == (used, "main text")


def test_a_branch_whose_commit_the_user_has_pruned_is_not_made_again(unasked, workspace):
    make_repository(workspace)
    unasked.run("git branch -D topic")
    git(workspace, "reflog", "expire", "--expire=now", "--all")
    git(workspace, "gc", "-q", "--prune=now")
    pruned = history(workspace)
    unasked.undo()
    assert history(workspace) == pruned


def test_a_new_repository_goes_unless_the_user_has_committed_to_it(unasked, workspace):
    unasked.run("git init -q")
    unasked.undo()
    assert list(workspace.iterdir()) == []
    unasked.redo()
    commit(workspace, "mine")
    used = history(workspace)
    unasked.undo(force=True)
    assert history(workspace) == used


def test_redo_keeps_a_commit_made_after_the_undo(unasked, workspace):
    make_repository(workspace)
    unasked.run(f"{GIT} commit -qm agent")
    unasked.undo()
    mine = commit(workspace, "mine")
    unasked.redo()
    assert history(workspace)[3] == mine


@pytest.mark.parametrize("step", ["mv project renamed", move("project", "renamed")])
def test_a_moved_repository_moves_back_with_its_later_commits(unasked, workspace, step):
    make_repository(workspace / "project")
    unasked.run(step)
    git(workspace / "renamed", "commit", "-qm", "mine")
    used = history(workspace / "renamed")
    unasked.undo()
    assert (history(workspace / "project"), list(workspace.iterdir())) == (used, [workspace / "project"])


def test_the_repository_around_the_workspace_is_covered(open_desk, workspace):
    before = history(make_repository(workspace))
    (workspace / "part").mkdir()
    desk = open_desk(workspace / "part", approve=None)
    desk.run("git branch -D topic && git stash drop")
    desk.undo()
    assert history(workspace) == before


def test_a_repository_that_the_user_has_removed_is_not_half_restored(unasked, workspace):
    make_repository(workspace)
    unasked.run(f"echo new > a && {GIT} commit -qam new")
    shutil.rmtree(workspace / ".git")
    unasked.undo()
    assert not (workspace / ".git").exists()


def test_a_library_may_delete_a_branch_that_it_has_locked(unasked, workspace):
    before = history(make_repository(workspace))
    script = (
        "import os; ref = '.git/refs/heads/topic'; open(ref + '.lock', 'x'); "
        "[os.remove(it) for it in (ref, ref + '.lock', ref.replace('refs', 'logs/refs'))]"
    )
    unasked.run(f'{sys.executable} -c "{script}"')
    assert "topic" not in history(workspace)[0]
    unasked.undo()
    assert history(workspace) == before
