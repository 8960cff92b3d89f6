"""A schedule's trial on macOS, against a stand-in for `launchctl`. Not run on macOS."""

import os
import sys
from unittest.mock import patch

import pytest

from deskhand import installation
from deskhand.schedule import registry, schedulers

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="a stand-in, for Linux")]

# It keeps each loaded job as a file, and starts one that has RunAtLoad with no streams and few variables.
LAUNCHCTL = """
import os, pathlib, plistlib, subprocess, sys
folder = pathlib.Path(__file__).parent
verb, target, *definition = sys.argv[1:]
loaded = folder / "loaded" / target.rpartition("/")[2]
if verb == "bootstrap":
    job = plistlib.loads(pathlib.Path(definition[0]).read_bytes())
    loaded = loaded.with_name(job["Label"])
    loaded.write_text("last exit code = (never exited)")
    if job.get("RunAtLoad"):
        (folder / "started").write_text(job["Label"])
        script = '"$@"; code=$?; [ ! -e "$0" ] || echo "last exit code = $code" 1<>"$0"'
        subprocess.Popen(
            ["/bin/sh", "-c", script, loaded, *job["ProgramArguments"]],
            cwd="/", env={"HOME": os.environ["HOME"], "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=open(job["StandardErrorPath"], "w"),
        )
elif not loaded.exists():
    sys.exit(113)
elif verb == "print":
    print(loaded.read_text())
else:
    loaded.unlink()
"""


@pytest.fixture
def launchd(tmp_path, monkeypatch):
    """The stand-in's folder."""
    (folder := tmp_path / "launchd").mkdir()
    (folder / "loaded").mkdir()
    (folder / "launchctl").write_text(f"#!{sys.executable}{LAUNCHCTL}")
    (folder / "launchctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(registry, "SCHEDULERS", {"launchd": schedulers.Launchd()})
    monkeypatch.setattr(schedulers.Launchd, "is_available", lambda _: True)
    with patch.dict(os.environ):
        yield folder


def add(command, workspace, step):
    (workspace / "job.yaml").write_text(f"version: 1\nsteps:\n  - {step}\n")
    return command(
        "schedule", "add", "daily at 6pm", "--flow", "job.yaml", "--mode", "ask", "--yes", "--json"
    )


def test_the_trial_is_a_job_of_launchds_which_asks_its_questions_and_is_unloaded(command, launchd, workspace):
    added = add(command, workspace, "write_file: {path: log.txt, content: 北京}").data
    assert (workspace / "log.txt").read_text() == "北京"
    assert added["allow"]
    (loaded,) = (launchd / "loaded").iterdir()
    assert (launchd / "started").read_text() == f"{loaded.name}-trial"


def test_a_trial_that_fails_names_the_program_that_needs_the_grants(command, launchd, workspace):
    hint = add(command, workspace, "read_file: {path: missing.txt}").error["hint"]
    assert "Privacy & Security" in hint
    assert os.path.realpath(sys.executable) in hint
    assert list((launchd / "loaded").iterdir()) == []


def test_a_job_that_cannot_start_is_reported_in_its_own_words(command, launchd, workspace, monkeypatch):
    monkeypatch.setattr(installation, "command", lambda: [sys.executable, "-c", "exit('not permitted')"])
    message = add(command, workspace, "read_file: {path: job.yaml}").error["message"]
    assert message.endswith("launchd's: not permitted")
    assert list((launchd / "loaded").iterdir()) == []
