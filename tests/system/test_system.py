import os
import platform
import subprocess
import sys

import psutil
import pytest

import deskhand
from deskhand.redaction.keys import MASK
from deskhand.system import processes
from fixtures.errors import fails
from tests.shell.processes import eventually

LISTENER = """
import signal, socket, sys
if "stubborn" in sys.argv: signal.signal(signal.SIGTERM, signal.SIG_IGN)
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
sys.stdin.read()
"""


@pytest.fixture
def listener(request):
    argv = [sys.executable, "-c", LISTENER, *getattr(request, "param", ())]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.port = int(child.stdout.readline())
        yield child


def output(box, command, **args):
    return box.invoke("execute_command", {"command": command, **args})["output"]


@pytest.mark.parametrize("listener", [["Marker-7q", "--password=hunter2"]], indirect=True)
def test_processes_are_found_by_port_or_name_with_secrets_masked(box, listener):
    [found] = box.invoke("list_processes", {"port": listener.port})["processes"]
    assert (found["pid"], found["parent"], found["ports"]) == (listener.pid, os.getpid(), [listener.port])
    assert "hunter2" not in found["command"]
    by_name = box.invoke("list_processes", {"name": "marker-7Q", "listening": True, "user": found["user"]})
    assert [each["pid"] for each in by_name["processes"]] == [listener.pid]


def test_a_process_whose_command_is_not_told_is_still_listed(box, listener, monkeypatch):
    def refuse(process):
        raise OSError(22, "Invalid parameter")  # as psutil does on Windows

    monkeypatch.setattr(psutil.Process, "cmdline", refuse)
    [found] = box.invoke("list_processes", {"port": listener.port})["processes"]
    assert (found["pid"], found["parent"], found["command"]) == (listener.pid, os.getpid(), "")


def test_a_cut_list_says_so(box, listener):
    listed = box.invoke("list_processes", {"limit": 1})
    assert (len(listed["processes"]), listed["truncated"]) == (1, True)
    assert "limit" in listed["notes"][0]


def test_killing_asks_and_shows_the_process(box, workspace, listener):
    with fails("DENIED", "kills a process"):
        box.invoke("kill_process", {"pid": listener.pid})
    assert listener.poll() is None
    asked = []
    with deskhand.Toolbox(workspace, approve=lambda question: asked.append(question) or True) as asking:
        asking.invoke("kill_process", {"pid": listener.pid})
        assert listener.wait() == -15
        assert "create_server" in asked[0].preview
        with fails("NOT_FOUND"):
            asking.invoke("kill_process", {"pid": listener.pid})


@pytest.mark.parametrize("listener", [["stubborn"]], indirect=True)
def test_a_process_that_ignores_the_request_takes_force(trusting_box, listener, monkeypatch):
    with monkeypatch.context() as patch, fails("NOT_VERIFIED", "force"):
        patch.setattr(processes, "_SECONDS_TO_END", 0.1)
        trusting_box.invoke("kill_process", {"pid": listener.pid})
    trusting_box.invoke("kill_process", {"pid": listener.pid, "force": True})
    assert listener.wait() == -9


@pytest.mark.parametrize("pid", [0, -1, 1, "python", 2**40, "own"])
def test_only_one_other_process_can_be_named(box, pid):
    with fails("INVALID_ARGS"):
        box.invoke("kill_process", {"pid": os.getpid() if pid == "own" else pid})


def test_system_facts_can_be_read_in_read_only_mode(workspace):
    with deskhand.Toolbox(workspace, mode="read-only") as box:
        facts = box.invoke("system_info")
    assert (facts["architecture"], facts["cpus"]) == (platform.machine(), os.cpu_count())
    assert 0 < facts["memory_free_gb"] <= facts["memory_gb"]


def test_secrets_in_the_environment_are_masked(workspace, monkeypatch):
    given = {"DB_PASSWORD": "abc", "DATABASE_URL": "postgres://me:p@ss@db/x", "PLAIN": "seen"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with deskhand.Toolbox(workspace) as box:
        shown = box.invoke("get_environment")["variables"]
        assert [shown[name] for name in given] == [MASK, f"postgres://me:{MASK}@db/x", "seen"]
        assert box.invoke("get_environment", {"name": "DB_PASSWORD"})["variables"] == {"DB_PASSWORD": MASK}
        with fails("NOT_FOUND", "ABSENT"):
            box.invoke("get_environment", {"name": "ABSENT"})


def test_a_variable_reaches_later_commands_of_this_toolbox_only(box, trusting_box):
    value = "a 'b' $(touch made) é"
    trusting_box.invoke("set_environment", {"name": "GREETING", "value": value})
    for sandbox in (True, False):
        assert output(trusting_box, 'echo "$GREETING"', sandbox=sandbox) == f"{value}\n"
    assert "GREETING" not in os.environ
    assert output(box, 'echo "$GREETING"') == "\n"
    trusting_box.invoke("set_environment", {"name": "GREETING"})
    assert output(trusting_box, 'echo "${GREETING-unset}"') == "unset\n"


def test_a_variable_is_no_way_around_the_policy(box, trusting_box):
    for name in ("PATH", "LD_PRELOAD", "GIT_EXTERNAL_DIFF", "https_proxy"):
        with fails("DENIED", name):
            box.invoke("set_environment", {"name": name, "value": "."})
    with fails("DENIED", "cannot see"):
        trusting_box.invoke("set_environment", {"name": "BASH_ENV", "value": "x.sh"})
    with fails("INVALID_ARGS"):
        box.invoke("set_environment", {"name": "BASH_FUNC_ls%%", "value": "() { :; }"})


def test_an_approval_shows_the_variables_that_were_set(workspace):
    asked = []
    with deskhand.Toolbox(workspace, approve=lambda question: asked.append(question) or True) as box:
        box.invoke("set_environment", {"name": "TARGET", "value": "a b"})
        output(box, "true", sandbox=False)
    assert asked[0].preview == "export TARGET='a b'\ntrue"


@pytest.mark.skipif(sys.platform != "linux", reason="sets the usual program as freedesktop.org does")
def test_a_file_opens_in_its_usual_program_after_approval(
    box, trusting_box, workspace, tmp_path, monkeypatch
):
    (tmp_path / "applications").mkdir()
    (tmp_path / "viewer").write_text(f'#!/bin/sh\necho "$1|$OPENAI_API_KEY" > {tmp_path}/opened\n')
    (tmp_path / "viewer").chmod(0o755)
    entry = f"[Desktop Entry]\nType=Application\nName=Viewer\nExec={tmp_path}/viewer %f\n"
    (tmp_path / "applications/viewer.desktop").write_text(entry)
    (tmp_path / "mimeapps.list").write_text("[Default Applications]\ntext/plain=viewer.desktop\n")
    (workspace / "-a b.txt").write_text("some text\n")
    args = {"path": "-a b.txt"}
    with fails("UNSUPPORTED", "no desktop"):
        trusting_box.invoke("open_path", args)
    settings = {"XDG_DATA_HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path, "XDG_CURRENT_DESKTOP": "X-Generic"}
    for name, value in (settings | {"WAYLAND_DISPLAY": tmp_path / "none", "OPENAI_API_KEY": "key"}).items():
        monkeypatch.setenv(name, str(value))
    with fails("DENIED", "launches"):
        box.invoke("open_path", args)
    with fails("NOT_FOUND"):
        trusting_box.invoke("open_path", {"path": "absent.txt"})
    trusting_box.invoke("open_path", args)
    opened = tmp_path / "opened"
    assert eventually(lambda: opened.exists() and opened.read_text()) == f"{workspace}/-a b.txt|\n"
