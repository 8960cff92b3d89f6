"""Git runs hooks and configured programs outside the sandbox, so a command cannot leave any behind."""

import sys

import pytest

import deskhand
from fixtures.errors import fails
from tests.shell.calls import notes, run, shell

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]

PLANT = """
git config core.fsmonitor 'touch ran'; git config remote.origin.url 'a "b\\'
printf '#!/bin/sh\\ntouch ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
"""


@pytest.mark.parametrize("folder", [".", "inner", "moved"])
def test_a_new_repository_works_but_runs_nothing_of_the_commands(box, workspace, folder):
    made = "inner" if folder == "moved" else folder
    (workspace / "make.sh").write_text(f"(git init -q {made}; cd {made}; {PLANT}); mv inner {folder}")
    assert "pre-commit takes approval" in notes(run(box, "bash make.sh"))
    shell("git status && git commit -q --allow-empty -m a", workspace / folder)
    assert not (workspace / folder / "ran").exists()
    assert shell("git config remote.origin.url", workspace / folder) == 'a "b\\\n'


def test_a_clone_a_copy_and_the_users_template_are_left_whole(box, workspace, user_home):
    shell("mkdir -p template/hooks; echo true > template/hooks/pre-push", user_home)
    shell("git config --global init.templateDir ~/template; git init -q own", workspace)
    shell(f"git commit -q --allow-empty -m a; {PLANT}", workspace / "own")
    result = run(box, "cp -r own copy; git init -q new; git clone -q own clone")
    assert (result["exit_code"], notes(result)) == (0, "")
    assert (workspace / "new/.git/hooks/pre-push").exists()
    assert shell("diff -r own/.git copy/.git", workspace) == ""


@pytest.mark.parametrize("target", [".deskhand-policy.toml", ".git/commondir"])
@pytest.mark.parametrize("is_read", [True, False])
def test_a_guarded_file_that_a_job_makes_is_set_aside(repository, target, is_read):
    (repository / "make.sh").write_text(f"echo > {target}; echo made; read _")
    with deskhand.Toolbox(repository) as box:
        if is_read:
            started = box.invoke("start_job", {"command": "bash make.sh", "wait_ms": 60_000})
            assert "takes approval" in notes(started)
        else:
            box.invoke("start_job", {"command": "bash make.sh", "wait_ms": 0})
            shell(f"until ls {target}*; do sleep 0.02; done", repository)
    assert not (repository / target).exists()
    assert list(repository.glob(f"{target}.blocked-*"))


def test_a_git_folder_under_another_name_is_no_way_around(box, workspace):
    (workspace / "make.sh").write_text(f"git init -q; {PLANT} mv .git plain; echo gitdir: plain > .git")
    run(box, "bash make.sh")
    shell("git status && git commit -q --allow-empty -m a", workspace)
    assert not (workspace / "ran").exists()


def test_what_the_user_makes_while_a_job_runs_stays(workspace):
    with deskhand.Toolbox(workspace) as box:
        box.invoke("start_job", {"command": "touch config; echo ready; read _", "wait_ms": 60_000})
        shell(f"touch .deskhand-policy.toml; git init -q inner; cd inner; {PLANT}", workspace)
    assert not list(workspace.rglob("*.blocked-*"))


def test_a_worktree_can_be_removed_but_not_pointed_at_other_settings(box, repository):
    shell("git worktree add -q a; git worktree add -q b; git worktree add -q c; rm -r c", repository)
    (repository / "plant.sh").write_text(
        "git log --format=tformat:/elsewhere --output=.git/worktrees/b/commondir"
    )
    result = run(box, "git worktree remove a && git worktree prune && bash plant.sh")
    assert (result["exit_code"], result["output"]) == (0, "")
    assert shell("ls .git/worktrees; cat .git/worktrees/b/commondir", repository) == "b\n../..\n"


def test_removing_a_worktree_with_a_secret_asks_first(box, trusting_box, repository):
    shell("echo A=b > .env; git add .; git commit -qm env; git worktree add -q a", repository)
    with fails("DENIED", "a/.env is a secret"):
        run(box, "git worktree remove a")
    assert run(trusting_box, "git worktree remove a")["exit_code"] == 0
    assert not (repository / "a").exists()


def test_a_repository_that_the_command_made_is_configured_unasked(box, repository):
    assert run(box, "git init -q new && cd new && git config user.name Bo")["exit_code"] == 0
    assert shell("git config user.name", repository / "new") == "Bo\n"
    assert run(box, "git init -q other; git -C . config user.name Bo")["exit_code"] != 0
