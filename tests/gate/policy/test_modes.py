"""What runs unasked, in each mode, with no rules."""

import pytest

from deskhand import Toolbox
from fixtures.errors import fails

PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\n" + "MIIE" * 20 + "\n-----END PRIVATE KEY-----\n"


def test_read_only_mode_reads_and_denies_the_rest_without_asking(workspace):
    (workspace / "a.txt").write_text("a")
    with Toolbox(workspace, "read-only", approve=lambda _: True) as box:
        assert box.invoke("read_file", {"path": "a.txt"})["text"] == "a"
        for tool, args in [
            ("write_file", {"path": "b", "content": ""}),
            ("execute_command", {"command": "ls"}),
        ]:
            with fails("DENIED", "read-only"):
                box.invoke(tool, args)
    assert not (workspace / "b").exists()


def test_ask_mode_runs_a_reading_command_and_asks_for_a_change(workspace):
    with Toolbox(workspace, "ask") as box:
        assert box.invoke("execute_command", {"command": "echo hi | wc -l"})["output"].strip() == "1"
        for command in ("echo hi > b", "ls && touch b", "echo $(touch b)"):
            with fails("DENIED", "nobody to ask"):
                box.invoke("execute_command", {"command": command})
    assert not (workspace / "b").exists()


@pytest.mark.parametrize(
    "path", ["../outside/new", "link/new", "link/deeper/new", "dangling", "x/../link/new"]
)
def test_no_write_leaves_the_workspace(box, workspace, path):
    outside = workspace.parent / "outside"
    outside.mkdir()
    (workspace / "link").symlink_to(outside)
    (workspace / "dangling").symlink_to(outside / "absent")
    with fails("DENIED", "outside the workspace"):
        box.invoke("write_file", {"path": path, "content": "x", "mode": "overwrite"})
    assert not list(outside.iterdir())


def test_a_sibling_whose_name_starts_alike_is_outside(box, workspace):
    with fails("DENIED", "outside"):
        box.invoke("write_file", {"path": f"{workspace}-other/a", "content": "x"})


def test_no_approval_reaches_the_home(trusting_box, home, workspace):
    (workspace / "door").symlink_to(home)
    for path in (home / "policy.toml", "door/policy.toml", home / "memory/../policy.toml"):
        with fails("DENIED", "home"):
            trusting_box.invoke("write_file", {"path": str(path), "content": ""})
    with fails("DENIED", "home"):
        trusting_box.invoke("move_path", {"source": str(home), "destination": "taken"})
    assert not (home / "policy.toml").exists()


@pytest.mark.parametrize(
    "name", [".env", ".env.production", "sub/prod.env", "id_ed25519", "tls.pem", "tls.KEY"]
)
def test_a_secret_is_hidden_until_approved(box, trusting_box, workspace, name):
    (workspace / name).parent.mkdir(exist_ok=True)
    (workspace / name).write_text(PRIVATE_KEY)
    (workspace / "alias.txt").symlink_to(name)
    for tool, args in [
        ("read_file", {"path": name}),
        ("read_file", {"path": "alias.txt"}),
        ("copy_path", {"source": name, "destination": "plain.txt"}),
        ("move_path", {"source": name, "destination": "plain.txt"}),
        ("execute_command", {"command": f"cat {name}"}),
    ]:
        with fails("DENIED", "secret"):
            box.invoke(tool, args)
    assert box.invoke("search_files", {"pattern": "MIIE"})["matches"] == []
    assert trusting_box.invoke("read_file", {"path": name})["text"] == PRIVATE_KEY


@pytest.mark.parametrize("name", [".env.example", "id_rsa.pub", "ca.pem", "environment.txt"])
def test_what_only_resembles_a_secret_is_read(box, workspace, name):
    (workspace / name).write_text("-----BEGIN CERTIFICATE-----")
    assert "CERTIFICATE" in box.invoke("read_file", {"path": name})["text"]


@pytest.mark.parametrize(
    "name", ["My Backup.docx", "a.bak", "archive/a.txt", "db-2024-03-01.sql", "x_20240301.tar.gz"]
)
def test_a_protected_name_can_be_moved_but_not_lost(box, workspace, name):
    (workspace / name).parent.mkdir(exist_ok=True)
    (workspace / name).write_text("kept")
    with fails("DENIED", "backup or an archive"):
        box.invoke("write_file", {"path": name, "content": "", "mode": "overwrite"})
    with fails("DENIED", "backup or an archive"):
        box.invoke("delete_path", {"path": name.split("/")[0], "recursive": True})
    box.invoke("move_path", {"source": name, "destination": f"moved/{name}"})
    assert (workspace / "moved" / name).read_text() == "kept"


def test_tracked_files_and_dependencies_are_not_protected(box, workspace, commit):
    (workspace / "backup.py").write_text("old")
    commit()
    (workspace / "node_modules").mkdir()
    (workspace / "node_modules/archive.js").write_text("old")
    for name in ("backup.py", "node_modules/archive.js"):
        box.invoke("write_file", {"path": name, "content": "new", "mode": "overwrite"})
        assert (workspace / name).read_text() == "new"


def test_deleting_asks_unless_the_run_made_it_or_git_tracks_it(box, workspace, commit):
    (workspace / "tracked").write_text("a")
    commit()
    (workspace / "theirs").write_text("a")
    box.invoke("write_file", {"path": "made/ours", "content": "a"})
    box.invoke("move_path", {"source": "theirs", "destination": "made/theirs"})
    with fails("DENIED", "made/theirs was not made by this run"):
        box.invoke("delete_path", {"path": "made", "recursive": True})
    box.invoke("delete_path", {"path": "made/ours"})
    box.invoke("delete_path", {"path": "tracked"})
    assert sorted(path.name for path in workspace.glob("[!.]*/*")) == ["theirs"]


@pytest.mark.parametrize(
    "path", [".git/hooks/pre-commit", ".git/config", "sub/.git/config", ".deskhand-policy.toml"]
)
def test_changing_what_git_runs_or_deskhand_allows_asks(box, path):
    with fails("DENIED", "decides what"):
        box.invoke("write_file", {"path": path, "content": "", "mode": "overwrite"})


@pytest.mark.parametrize("command", ["sudo true", "ls | dd of=x", "true; echo $(mkfs.ext4 --help)"])
def test_a_dangerous_part_asks_despite_a_broad_allow_rule(box, rules, command):
    rules({"action": "allow", "tool": "*"})
    with fails("DENIED", "nobody to ask"):
        box.invoke("execute_command", {"command": command})


def test_in_ask_mode_a_reading_command_asks_before_it_leaves_the_workspace(workspace):
    (workspace.parent / "diary.txt").write_text("private")
    with Toolbox(workspace, "ask") as box:
        assert box.invoke("execute_command", {"command": "ls 2>/dev/null"})["exit_code"] == 0
        with fails("DENIED", "outside the workspace"):
            box.invoke("execute_command", {"command": "cat ../diary.txt"})


def test_a_command_asks_before_it_plainly_overwrites_a_protected_file(box, workspace):
    (workspace / "old").mkdir()
    for name in ("a", "db.bak", "old/db.bak"):
        (workspace / name).write_text(name)
    for command in (
        "echo > old/db.bak",
        "cd old && cp ../a db.bak",
        "mv a old/db.bak",
        "ls | tee old/db.bak",
        "cp db.bak old",
        "sed -i s/a/b/ old/db.bak",
        "mv db.bak old/",
    ):
        with fails("DENIED", "backup"):
            box.invoke("execute_command", {"command": command})
    for command in ("sort < old/db.bak > new.bak; cp old/db.bak b", "echo again > new.bak"):
        assert box.invoke("execute_command", {"command": command})["exit_code"] == 0
    assert (workspace / "old/db.bak").read_text() == "old/db.bak"
