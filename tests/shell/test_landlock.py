"""The sandbox where bubblewrap cannot run. Older kernels are stood in for by using an older ABI."""

import os
import socket
import subprocess
import sys

import pytest

import deskhand
from deskhand import Toolbox
from deskhand.gate.commands import undo_hooks
from deskhand.shell import landlock
from deskhand.shell.process import CommandProcess
from fixtures.errors import fails
from tests.shell.calls import connects, notes, run, shell, write_rules

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home", "no_bubblewrap"),
]

SECRET = "PASSWORD=hunter2\n"


@pytest.fixture(params=[1, 4, 6, 99], ids=lambda version: f"ABI up to {version}")
def abi(request, monkeypatch):
    version = min(request.param, landlock.abi())
    monkeypatch.setattr(landlock, "abi", lambda: version)
    return version


@pytest.fixture
def allowed(home):
    """A rule that lets commands run whatever Landlock cannot do, so that what it can do is tested."""
    write_rules(home, {"action": "allow", "only": "no-sandbox"})


def test_a_command_works_in_the_workspace_and_nowhere_else(abi, allowed, box, workspace, user_home):
    (user_home / "diary").write_text(SECRET)
    (workspace / "link").symlink_to(user_home / "diary")
    result = run(box, 'mkdir d; echo a > "$TMPDIR/a"; mv "$TMPDIR/a" d; mv d/a b; cat b > /dev/null')
    assert (result["exit_code"], (workspace / "b").read_text()) == (0, "a\n")
    result = run(box, "grep -R PASS . ~; echo x > link; rm ~/diary; touch ~/new ../new")
    assert "hunter2" not in result["output"]
    assert "policy allow --path" in notes(result)
    assert (user_home / "diary").read_text() == SECRET
    assert not (user_home / "new").exists()
    assert not (workspace.parent / "new").exists()


def test_a_command_that_may_write_asks_only_where_it_could_end_other_programs(abi, box):
    assert run(box, "echo hi")["output"] == "hi\n"
    if abi < landlock.ABI_WITH_SCOPES:
        with fails("DENIED", "ending your other programs"):
            run(box, "touch a")
        return
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert run(box, f"kill {other.pid}")["exit_code"] == 1
        assert other.poll() is None


def test_a_reader_runs_unasked_and_gets_no_secret(abi, box, repository):
    (repository / "app").mkdir()
    for name, text in {".env": SECRET, "app/id_rsa": SECRET, "app/a.txt": "PASS it on\n"}.items():
        (repository / name).write_text(text)
    result = run(box, "grep -r PASS .; cat .e*")
    assert "PASS it on" in result["output"]
    assert ".env: Permission denied" in result["output"]
    assert "id_rsa: Permission denied" in result["output"]
    assert "name it in the command" in notes(result)
    assert run(box, "git status --short -uall")["output"] == "?? app/a.txt\n"


@pytest.mark.parametrize(
    ("make", "named"), [("touch .env", "hide .env"), ("touch .deskhand-policy.toml", "changing .deskhand")]
)
def test_what_landlock_cannot_hide_or_guard_asks(box, trusting_box, workspace, make, named):
    shell(make, workspace)
    for tool in ("execute_command", "start_job"):
        with fails("DENIED", named):
            box.invoke(tool, {"command": "touch made"})
    assert not (workspace / "made").exists()
    assert run(trusting_box, "touch made")["exit_code"] == 0


def test_a_command_in_a_repository_runs_unasked_and_cannot_change_hooks_or_settings(box, repository):
    shell("git init -q inner; echo true > .git/hooks/pre-push", repository)
    config = (repository / ".git/config").read_bytes()
    (repository / "plant.sh").write_text(
        "git config core.fsmonitor x; echo x > .git/hooks/pre-commit; echo x >> .git/hooks/pre-push\n"
        "ln .git/config link && echo x >> link; mv .git/hooks old; mv .git old; chmod +x .git/hooks/*\n"
        "mv inner moved; echo x > moved/.git/hooks/pre-commit; git init -q inner\n"
        "git add plant.sh; git commit -qm planted"
    )
    assert "keeps secrets, .git/config" in notes(run(box, "bash plant.sh"))
    assert shell("git log -1 --format=%s", repository) == "planted\n"
    assert (repository / ".git/config").read_bytes() == config
    assert "repositoryformatversion" in (repository / "inner/.git/config").read_text()
    hooks = shell("ls .git/hooks moved/.git/hooks | grep -v sample; cat .git/hooks/pre-push", repository)
    assert hooks.split() == [".git/hooks:", "pre-push", "moved/.git/hooks:", "true"]
    with fails("DENIED", ".git/hooks"):
        box.invoke("start_job", {"command": "touch made"})


def test_hooks_and_settings_are_put_back_if_a_change_gets_past_the_pause(box, repository, monkeypatch):
    monkeypatch.setattr("deskhand.gate.commands.syscall_guard.SyscallGuard._keep_locked", lambda *_: 0)
    config = (repository / ".git/config").read_bytes()
    (repository / "plant.sh").write_text("git config core.fsmonitor x; echo x > .git/hooks/pre-commit")
    assert "put back" in notes(run(box, "bash plant.sh"))
    assert (repository / ".git/config").read_bytes() == config
    assert not (repository / ".git/hooks/pre-commit").exists()


def test_the_network_and_other_programs_sockets_are_closed(abi, trusting_box, user_home):
    with (
        socket.create_server(("127.0.0.1", 0)) as web,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as file,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        send = f"echo x > /dev/udp/127.0.0.1/{udp.getsockname()[1]}"
        assert run(trusting_box, send)["exit_code"] == 1
        assert "network: true" in notes(run(trusting_box, connects(web.getsockname())))
        assert run(trusting_box, connects(web.getsockname()), network=True)["output"] == "connected\n"
        for server, address in ((file, f"{user_home}/bus"), (abstract, f"\0{user_home}")):
            server.bind(address)
            server.listen()
            assert "PermissionError" in run(trusting_box, connects(address), network=True)["output"]


def test_a_command_has_no_powers_and_cannot_read_deskhands_variables(allowed, box):
    output = run(box, f"grep CapEff /proc/self/status; cat /proc/{os.getpid()}/task/*/environ; touch a")[
        "output"
    ]
    assert "CapEff:\t0000000000000000" in output
    assert "PATH=" not in output


def test_python_node_and_git_work(allowed, workspace, user_home):
    (user_home / "name").write_text("[user]\nname = Ann\nemail = ann@example.com\n")
    (user_home / ".gitconfig").write_text("[include]\npath = name\n[github]\ntoken = hunter2\n")
    python = "import multiprocessing, tempfile; multiprocessing.Lock(); tempfile.mkstemp(); print(1)"
    command = (
        f"{sys.executable} -c '{python}' && node -p 2 && git init -q && git commit -q --allow-empty -m a"
    )
    with deskhand.Toolbox(workspace) as box:
        assert run(box, f"{command} && git log --format=%an")["output"] == "1\n2\nAnn\n"
        assert "Permission denied" in run(box, 'cat "$HOME"/.gitconfig$NOTHING')["output"]


def test_doctor_says_what_landlock_gives_and_how_to_get_bubblewrap(cli, user_home):
    report = " ".join(cli("doctor", env={"HF_HOME": str(user_home)}).stdout.split())
    for words in ("no user namespaces", "Landlock (ABI", "still asks", "apparmor_parser -r"):
        assert words in report


def test_with_no_landlock_either_commands_ask(box, trusting_box, monkeypatch):
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    with fails("DENIED", "no sandbox"):
        run(box, "echo hi")
    assert run(trusting_box, "echo hi")["output"] == "hi\n"


def test_permissions_and_times_change_only_in_the_workspace(allowed, box, workspace, user_home):
    (diary := user_home / "diary").write_text(SECRET)
    (workspace / "link").symlink_to(diary)
    before = diary.stat()
    run(box, "touch own; chmod 600 own ~/diary link; touch -c -d 2001-01-01 own ~/diary link")
    assert (diary.stat().st_mode, diary.stat().st_mtime_ns) == (before.st_mode, before.st_mtime_ns)
    assert (workspace / "own").stat().st_mode & 0o777 == 0o600
    assert (workspace / "own").stat().st_mtime < 1_000_000_000


def test_where_commands_cannot_be_paused_one_that_may_write_asks(box, monkeypatch):
    monkeypatch.setattr(undo_hooks, "can_pause_commands", lambda: False)
    with fails("DENIED", "permissions and times"):
        run(box, "touch a")


def test_a_process_whose_parent_has_ended_stays_below_the_command(allowed, box):
    command = "(sleep 60 & echo $! > orphan); grep PPid /proc/$(cat orphan)/status; echo $$"
    _, parent, shell = run(box, command)["output"].split()
    assert parent == shell


def test_a_tried_command_that_writes_before_its_watcher_starts_is_asked_about(workspace, monkeypatch):
    watch = CommandProcess._watch

    def late(self, group):
        os.waitid(os.P_PID, group, os.WEXITED | os.WNOWAIT)
        return watch(self, group)

    monkeypatch.setattr(CommandProcess, "_watch", late)
    with Toolbox(workspace, "ask") as box, fails("DENIED", "needs approval"):
        run(box, """awk 'BEGIN {print 1 > "a"}'""")


def test_a_command_that_is_tried_unasked_can_change_nothing(workspace):
    (workspace / "a").write_text("one two\n")
    mode = (workspace / "a").stat().st_mode
    with Toolbox(workspace, "ask") as box:
        assert run(box, "awk '{print $2}' a")["output"] == "two\n"
        for action in ('print 1 > "a"', 'system("chmod 777 a")'):
            with fails("DENIED", "needs approval"):
                run(box, f"awk 'BEGIN {{{action}}}'")
    assert ((workspace / "a").read_text(), (workspace / "a").stat().st_mode) == ("one two\n", mode)
