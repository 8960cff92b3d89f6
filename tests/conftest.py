import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass

import pytest

import deskhand

pytest_plugins = ["tests.desktop.fixtures"]

# A script's background job ignores Ctrl+C, and so would every program that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty deskhand home. No test sees the developer's own settings or keys."""
    for name in list(os.environ):
        if name.startswith("DESKHAND_") or name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DESKHAND_HOME", str(folder))
    yield folder
    for socket in folder.glob("resident/*.sock"):
        socket.unlink()  # its process then exits


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def box(workspace):
    """A toolbox in auto mode, with nobody to ask."""
    with deskhand.Toolbox(workspace) as toolbox:
        yield toolbox


@pytest.fixture
def trusting_box(workspace):
    """A toolbox whose user says yes to everything."""
    with deskhand.Toolbox(workspace, approve=lambda _question: True) as toolbox:
        yield toolbox


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def data(self):
        assert self.lines[-1]["ok"], self.stdout
        return self.lines[-1]["data"]

    @property
    def error(self):
        assert not self.lines[-1]["ok"], self.stdout
        return self.lines[-1]["error"]


@pytest.fixture
def cli(workspace):
    """Runs the real command in the workspace. A dict among the words goes in as JSON."""

    def run(*words, stdin="", cwd=workspace, env=None):
        argv = [json.dumps(word) if isinstance(word, dict) else str(word) for word in words]
        done = subprocess.run(
            [sys.executable, "-m", "deskhand", *argv],
            input=stdin,
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert "Traceback" not in done.stderr, done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return run
