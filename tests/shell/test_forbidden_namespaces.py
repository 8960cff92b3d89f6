"""A system such as stock Ubuntu 24.04, where bubblewrap is installed but the kernel refuses it."""

import json
import subprocess
import sys

import pytest

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
]

# Ubuntu forbids user namespaces through AppArmor. Inside this, the kernel's limit on their number does.
FORBIDDING = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--uid", "1000"]


def test_landlock_confines_a_command_where_user_namespaces_are_forbidden(workspace, user_home):
    refused = subprocess.run([*FORBIDDING, "bwrap", "--dev-bind", "/", "/", "true"], capture_output=True)
    assert b"namespace" in refused.stderr

    (diary := user_home / "diary").write_text("private")
    command = {"command": f"echo kept > in.txt; cat {diary.parent}/d*; echo lost > $(echo {diary})"}
    words = [
        sys.executable,
        "-m",
        "deskhand",
        "call",
        "execute_command",
        json.dumps(command),
        "--yes",
        "--json",
    ]
    done = subprocess.run([*FORBIDDING, *words], cwd=workspace, capture_output=True)
    output = json.loads(done.stdout)["data"]["output"]
    assert (workspace / "in.txt").read_text() == "kept\n"
    assert diary.read_text() == "private"
    assert "private" not in output
    assert "Permission denied" in output
