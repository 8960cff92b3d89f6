"""The sandbox works differently for root, so where the tests run as root these run as `nobody` too."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import deskhand

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux")

NOBODY = 65534

# Python itself may lie where only root can read, so all is loaded by a first round before the user changes.
SCRIPT = r"""
import ctypes, os, socket, sys, tempfile
from pathlib import Path
import deskhand

def check(folder):
    os.environ.update(HOME=str(folder), DESKHAND_HOME=str(folder / "own"))
    os.environ.update(PATH=f"{folder}/.local/bin:/usr/bin:/bin")
    (folder / ".local/bin").mkdir(parents=True)
    (folder / ".local/bin/greet").write_text("#!/bin/sh\necho hello")
    (folder / ".local/bin/greet").chmod(0o755)
    (folder / "diary").write_text("hunter2")
    (workspace := folder / "workspace").mkdir()
    (workspace / "link").symlink_to(folder / "diary")
    (workspace / ".env").write_text("PASSWORD=hunter2")
    with deskhand.Toolbox(workspace, approve=lambda _: True) as box, socket.socket(socket.AF_UNIX) as bus:
        def run(command, **args):
            return box.invoke("execute_command", {"command": command, **args})["output"]
        def connects(address, **args):
            code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r}); print(1234 + 1)"
            return "1235" in run(f'python3 -c "{code}"', **args)
        assert run("id -u; touch made") == f"{os.getuid()}\n" and (workspace / "made").exists()
        assert "Read-only" in run("touch ../beside")
        assert "hunter2" not in run("cat .e*") and "hunter2" in run("cat .env")
        assert run("ls -A ~") == ".local\nworkspace\n" and run("greet") == "hello\n"
        assert "hunter2" not in run("grep -R hunter . ~")
        bus.bind(f"\0{folder}")
        bus.listen()
        assert not connects(f"\0{folder}", network=True) and connects(f"\0{folder}", sandbox=False)
        serve = "python3 -m http.server --bind 127.0.0.1 8000"
        assert "Serving" in box.invoke("start_job", {"command": serve, "wait_ms": 60_000})["output"]
        assert run("true 3</dev/tcp/127.0.0.1/8000 && id -u") == f"{os.getuid()}\n"
    (folder / ".local/bin/bwrap").write_text("#!/bin/sh\nexit 1")
    (folder / ".local/bin/bwrap").chmod(0o755)
    os.environ["PATH"] += ":"  # where a program was found is remembered for each PATH
    with deskhand.Toolbox(workspace, approve=lambda _: True) as box:  # under Landlock
        assert run("id -u; greet; touch also") == f"{os.getuid()}\nhello\n"
        assert "Permission denied" in run("touch ../beside")
        assert "hunter2" not in run("grep -R hunter . ~")

first, second, user = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
check(first)
if os.getuid() == 0:
    os.chown(second, user, user)
    os.setgroups([]); os.setgid(user); os.setuid(user)
    ctypes.CDLL(None).prctl(4, 1)  # PR_SET_DUMPABLE, as after a login
    check(second)
"""


def test_the_sandbox_holds_for_an_ordinary_user():
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as first,
        tempfile.TemporaryDirectory(dir="/var/tmp") as second,
    ):
        # deskhand lists its own folder for tools, and the clone may be closed to other users.
        package = Path(deskhand.__file__).parent
        shutil.copytree(package, Path(first, "code/deskhand"))
        subprocess.run(["chmod", "-R", "a+rX", first], check=True)
        argv = [sys.executable, "-c", SCRIPT, first, second, str(NOBODY)]
        done = subprocess.run(argv, cwd=Path(first, "code"), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if os.getuid() == 0:
            assert Path(second, "workspace/made").stat().st_uid == NOBODY
