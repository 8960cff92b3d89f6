import os
import signal
import sys

import pytest

import deskhand

pytest_plugins = ["fixtures.agent", "fixtures.command", "fixtures.desktop", "fixtures.terminal"]

# A script's background job ignores Ctrl+C, and so would every program that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests read English, from deskhand and from other programs, whatever the locale of whoever runs them.
for variable in [name for name in os.environ if name.startswith("LC_") or name.endswith("LANGUAGE")]:
    del os.environ[variable]
os.environ["LANG"] = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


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
