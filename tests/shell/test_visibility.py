"""What a sandboxed command sees of the user's files, and that real toolchains still work."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import deskhand
from tests.shell.calls import notes, run, shell, write_rules

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]

PRIVATE = "password: hunter2\n"


def write(file, text=PRIVATE, mode=0o644):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(mode)
    return file


def write_program(file, body):
    return write(file, f"#!/bin/sh\n{body}\n", 0o755)


def add_to_path(monkeypatch, *folders):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))


def test_a_search_of_the_home_finds_nothing_private(box, user_home, monkeypatch):
    for name in (
        *("Documents/bank.txt", ".config/BraveSoftware/Login Data", "snap/firefox/logins.json", ".my.cnf"),
        *("other/.env", "other/notes.txt", ".local/share/notes/a", ".cache/thumbnails/a", "share/a"),
        *(".cargo/credentials.toml", ".local/share/uv/credentials/a", ".config/git/credentials", "bin/.env"),
    ):
        write(user_home / name)
    for folder in (".local/bin", "other/bin", "bin", ".cargo/bin"):
        write_program(user_home / folder / "tool", "echo a toolchain")
        add_to_path(monkeypatch, user_home / folder)
    add_to_path(monkeypatch, user_home)
    result = run(box, "grep -R -e hunter2 -e toolchain ~")
    assert "hunter2" not in result["output"]
    assert result["output"].count("a toolchain") == 4
    assert "policy allow --path FOLDER --only outside" in notes(result)


@pytest.mark.parametrize("mode", ["auto", "ask"])
@pytest.mark.parametrize("parent", ["/var/tmp", "/tmp"])
def test_a_link_does_not_lead_out_of_the_workspace(workspace, mode, parent):
    with tempfile.TemporaryDirectory(dir=parent) as drive, deskhand.Toolbox(workspace, mode=mode) as box:
        (workspace / "file").symlink_to(write(Path(drive, "a.txt")))
        (workspace / "folder").symlink_to(drive)
        write(workspace.parent / "beside.txt")
        (workspace / "up").symlink_to("..")
        result = run(box, "grep -R password .")
        assert "hunter2" not in result["output"]
        assert f"--path {drive} --only outside" in notes(result)


@pytest.mark.parametrize(
    "command", ["cat ~/'My Files/a.txt'", "bash read.sh", f"{sys.executable} read.py", "node read.js"]
)
def test_the_note_gives_a_grant_that_works(box, cli, workspace, user_home, command):
    file = write(user_home / "My Files/a.txt")
    write(workspace / "read.sh", f"cat '{file}'")
    write(workspace / "read.py", f"print(open('{file}').read())")
    write(workspace / "read.js", f"console.log(require('fs').readFileSync('{file}', 'utf8'))")
    result = run(box, command)
    assert result["exit_code"] == 1
    shell(f"{sys.executable} -m {notes(result).split('`')[1]}", workspace)
    assert "hunter2" in run(box, command)["output"]


def test_a_file_that_is_simply_missing_gets_no_note(box):
    assert "notes" not in run(box, "cat missing ~/missing /etc/missing")


def test_what_the_user_approved_by_name_is_shown_without_its_secrets(workspace, user_home):
    write(user_home / "Reports/a.txt", "figures\n")
    write(user_home / "Reports/deep/.env")
    write(user_home / "diary")
    with deskhand.Toolbox(workspace, mode="ask", approve=lambda _: True) as box:
        for result in (run(box, "grep -r '' ~/Reports"), run(box, "grep -r ''", cwd="~/Reports")):
            assert "figures" in result["output"]
            assert "hunter2" not in result["output"]
        assert "hunter2" not in run(box, "grep -r '' ~")["output"]


def test_only_what_is_named_in_the_real_tmp_shows_through(box, tmp_path):
    named, _ = write(tmp_path / "data/named.txt", "figures\n"), write(tmp_path / "data/other.txt")
    assert run(box, f"cat {named}")["output"] == "figures\n"
    assert run(box, "cat ../data/*")["output"] == "figures\n"


def test_programs_that_path_leads_to_work(box, user_home, monkeypatch):
    write(user_home / "apps/tool-1/lib/words", "from its library\n")
    tool = write_program(
        user_home / "apps/tool-1/bin/tool", 'cat "$(dirname "$(realpath "$0")")/../lib/words"'
    )
    (user_home / "apps/current").symlink_to("tool-1")
    shell(f"{sys.executable} -m venv --without-pip environments/one", user_home)
    script = f"#!{user_home}/environments/one/bin/python\nimport sys; print(sys.prefix[-3:])"
    write(user_home / ".local/bin/script", script, 0o755)
    (user_home / ".local/bin/tool").symlink_to(user_home / "apps/current/bin" / tool.name)
    (user_home / ".local/bin/notes").symlink_to(write(user_home / "notes.txt"))
    add_to_path(monkeypatch, user_home / ".local/bin")
    assert run(box, "tool; script; cat ~/.local/bin/* | grep hunter")["output"].startswith(
        "from its library\none\ncat: "
    )


def test_a_virtual_environment_finds_its_python_in_the_home(box, workspace, user_home):
    prefix = user_home / "builds/python"
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    (prefix / "bin").mkdir(parents=True)
    shutil.copy(os.path.realpath(sys.executable), prefix / "bin/python3")
    (prefix / "lib" / version).mkdir(parents=True)
    for part in Path(os.__file__).parent.iterdir():
        (prefix / "lib" / version / part.name).symlink_to(part)
    for library in Path(sys.base_prefix).glob("lib/libpython*"):
        (prefix / "lib" / library.name).symlink_to(library)
    write(prefix / "notes.txt")
    shell(f"{prefix}/bin/python3 -m venv --without-pip backend/tools", workspace)
    result = run(box, "backend/tools/bin/python -c 'print(6 * 7)'; cat ~/b*/*/notes.txt")
    assert result["output"].startswith("42\ncat: ")


def test_a_command_cannot_widen_its_own_view(box, workspace, user_home, monkeypatch):
    write(user_home / "Documents/bin/python", mode=0o755)
    write(user_home / "Documents/a.txt")
    add_to_path(monkeypatch, workspace / "bin", workspace / ".venv/bin")
    run(box, "mkdir -p .venv/bin; echo home = ~/Documents/bin > .venv/pyvenv.cfg")
    run(box, "ln -s ~/Documents bin; ln -s ~/Documents venv; ln -s ~/Documents/bin/python .venv/bin/python")
    run(box, "git init -q; git config --file .gi?/conf?g include.path ~/Documents/a.txt")
    box.invoke("set_environment", {"name": "NVM_DIR", "value": str(user_home / "Documents")})
    assert "hunter2" not in run(box, "grep -R hunter ~ .")["output"]


def test_git_has_its_settings_and_includes_but_not_their_passwords(box, repository, user_home):
    (user_home / ".gitconfig").unlink()
    settings = (
        f'[include]\npath = dotfiles/name\n[includeIf "gitdir:{repository}/"]\npath = ~/work/git\n'
        '[url "https://me:hunter2@example.com/"]\ninsteadOf = https://example.com/\n'
        "[http]\nextraHeader = Authorization: Bearer hunter2\n[github]\ntoken = hunter2\n"
        '[credential]\nhelper = "!f() { echo password=hunter2; }; f"\n'
    )
    (user_home / ".gitconfig").symlink_to(write(user_home / "dotfiles/gitconfig", settings))
    write(user_home / "dotfiles/name", "[user]\nname = Ann\n[core]\nexcludesFile = ~/dotfiles/ignore\n")
    write(user_home / "dotfiles/ignore", "*.log\n")
    write(user_home / "dotfiles/private")
    write(user_home / "work/git", "[user]\nemail = ann@example.com\n")
    result = run(box, "touch a a.log; git add -A; git commit -qm a; git config -l; grep -R '' ~")
    assert "insteadof=https://example.com/" in result["output"]
    assert "hunter2" not in result["output"]
    assert shell("git show --name-only --format='%an %ae'", repository) == "Ann ann@example.com\n\na\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:hunter2@mirror.example/simple\n"),
        (".cargo/config.toml", '[registries.own]\nindex = "https://mirror.example"\ntoken = "hunter2"\n'),
        (".m2/settings.xml", "<settings><id>mirror.example</id><password>hunter2</password></settings>"),
        (".gradle/gradle.properties", "repo=mirror.example\nrepoPassword=hunter2\n"),
        (".condarc", "channels:\n  - https://mirror.example/t/hunter2-0123456789abcdef/own\n"),
        (".pyenv/pip.conf", "[global]\nindex-url = https://hunter2@mirror.example/simple\n"),
    ],
)
def test_a_package_managers_settings_are_shown_without_logins(box, user_home, monkeypatch, name, text):
    for variable in ("PYENV_ROOT", "CARGO_HOME", "PIP_CONFIG_FILE", "CONDARC"):
        monkeypatch.delenv(variable, raising=False)
    write(user_home / name, text)
    output = run(box, "grep -r '' ~")["output"]
    assert name in output
    assert "hunter2" not in output


def test_a_denied_toolchain_stays_hidden(box, home, user_home):
    write(user_home / ".local/bin/tool")
    write_rules(home, {"action": "deny", "path": user_home / ".local"})
    assert "hunter2" not in run(box, "cat ~/.l*/*/*")["output"]


def test_a_commit_from_a_subfolder_keeps_the_rest_of_the_repository(user_home):
    for name in ("top.txt", "package/a.txt"):
        write(user_home / "project" / name, "text\n")
    shell(
        "git init -q && git add . && git commit -qm a && git worktree add -q ../tree", user_home / "project"
    )
    write(user_home / "project/.env")
    with deskhand.Toolbox(user_home / "project/package") as box:
        result = run(box, "touch b; git add -A; git commit -qm b; git worktree prune; grep -r hunter ~")
    assert "hunter2" not in result["output"]
    assert shell("git show --name-status --format=", user_home / "tree/../project") == "A\tpackage/b\n"
    assert shell("git status --short", user_home / "tree") == ""


def test_a_home_that_is_a_link_or_lies_in_the_system_is_handled(workspace, user_home):
    """As on Fedora Silverblue, and for a build server's account. The mounts are the test's own."""
    write(user_home / "real/diary")
    write(user_home / "real/.gitconfig", "[user]\nname = Ann\n")
    (user_home / "link").symlink_to("/opt/real")
    arguments = '{"command": "git config user.name; grep -r hunter ~/ /opt"}'
    argv = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--bind",
        user_home,
        "/opt",
        "--setenv",
        "HOME",
        user_home / "link",
    ]
    argv += [sys.executable, "-m", "deskhand", "call", "execute_command", arguments]
    printed = subprocess.run(argv, cwd=workspace, capture_output=True, text=True).stdout
    assert "Ann" in printed
    assert "hunter2" not in printed


def test_what_only_root_may_read_in_etc_is_hidden_from_its_commands(box, user_home, monkeypatch):
    shell("mkdir -p bin/closed; cd bin; echo key | tee host_key closed/key; echo open > hosts", user_home)
    shell("chmod 600 bin/host_key; chmod 700 bin/closed", user_home)
    monkeypatch.setenv("PATH", f"{user_home}/bin:{os.environ['PATH']}")
    monkeypatch.setattr("deskhand.gate.secrets.hidden_files._SYSTEM_SETTINGS", user_home / "bin")
    lines = run(box, "grep -rhx -e key -e open ~/bin")["output"].split()
    assert sorted(lines) == (["open"] if os.geteuid() == 0 else ["key", "key", "open"])


def test_a_search_does_not_see_the_rest_of_the_enclosing_repository(user_home):
    shell("git init -q all; mkdir all/part; echo hunter2 > all/notes", user_home)
    with deskhand.Toolbox(user_home / "all/part") as box:
        result = run(box, "grep -rs hunter ~ ..")
        assert (result["output"], "policy allow --path" in notes(result)) == ("", True)
        assert run(box, "git status --short")["output"] == "?? ../notes\n"


@pytest.mark.parametrize("command", ["ls ~/papers/*.pdf", "echo a > ~/papers/new.txt"])
def test_a_pattern_or_a_new_file_in_a_hidden_folder_is_told_how_to_grant_it(box, user_home, command):
    shell("mkdir papers; touch papers/a.pdf", user_home)
    assert f"--path {user_home}/papers --only outside" in notes(run(box, command))
