"""A private desktop for the tests, and real programs on it. No test reaches the developer's own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"  # the one that has GTK and Qt
PATIENCE = 60
# Without an address, D-Bus clients fall back on the user's own bus.
NO_BUS = "unix:path=/nonexistent/bus"
WAYS_TO_A_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "SWAYSOCK", "AT_SPI_BUS_ADDRESS", "XDG_CURRENT_DESKTOP")


def eventually(look, what="the condition", seconds=PATIENCE):
    """The first true value that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.03)
    return seen


@dataclass
class Program:
    process: subprocess.Popen
    log: Path

    @property
    def pid(self):
        return self.process.pid

    @property
    def output(self):
        """What it has printed on stdout so far."""
        return self.log.read_text(encoding="utf-8")

    @property
    def errors(self):
        return self.log.with_suffix(".err").read_text(errors="replace")

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


@dataclass
class Desktop:
    env: dict[str, str]  # the variables that lead to it

    def run(self, *argv, stdin=None):
        """What a short command, such as xdotool, prints when run here."""
        words = [str(word) for word in argv]
        env = os.environ | self.env
        done = subprocess.run(words, env=env, input=stdin, capture_output=True, errors="replace")
        return done.stdout.strip()

    def shows(self, title):
        """Whether a window whose title matches this regex is on the screen."""
        return bool(self.run("xdotool", "search", "--onlyvisible", "--name", title))

    @contextmanager
    def program(self, *argv, title=None, env=None, cwd=None):
        """Runs a program with empty settings, once its window shows. A `.py` runs on the system's Python."""
        words = [str(word) for word in argv]
        if words[0].endswith(".py"):
            words = [SYSTEM_PYTHON, "-u", *words]
        with tempfile.TemporaryDirectory(prefix="program.", ignore_cleanup_errors=True) as folder:
            own = {f"XDG_{kind}_HOME": f"{folder}/{kind.lower()}" for kind in ("CONFIG", "DATA", "STATE")}
            log = Path(folder, "output.txt")
            with log.open("wb") as stdout, log.with_suffix(".err").open("wb") as stderr:
                process = subprocess.Popen(
                    words,
                    env=os.environ | self.env | own | {"LC_ALL": "C.UTF-8"} | (env or {}),
                    cwd=cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            program = Program(process, log)
            try:
                if title:
                    eventually(lambda: self.shows(title) or process.poll(), f"the window {title!r}")
                    assert not process.poll(), program.errors
                yield program
            finally:
                program.end()
            if title:  # so that the next test does not find it
                eventually(lambda: not self.run("xdotool", "search", "--pid", program.pid), "it to close")

    def enter(self, monkeypatch):
        """Points this process, and those that it starts, at this desktop."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)


@contextmanager
def private_desktop(screen="1920x1080"):
    """A new desktop, for a test that changes more than the shared one should bear, or for a benchmark."""
    if sys.platform != "linux":
        pytest.skip("the private desktop is Linux's")
    report = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [ROOT / "scripts/private-desktop", sys.executable, "-c", report],
        env={"PATH": os.environ["PATH"], "HOME": str(Path.home()), "SCREEN": screen},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as script:
        line = script.stdout.readline()
        assert line, "scripts/private-desktop failed"
        ours = ("DISPLAY", "DBUS_", "XDG_", "GDK_", "GSK_", "GIO_", "GSETTINGS_", "QT_")
        yield Desktop({name: value for name, value in json.loads(line).items() if name.startswith(ours)})


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_desktop():
    with pytest.MonkeyPatch.context() as patch:
        for name in (*WAYS_TO_A_DESKTOP, "XDG_SESSION_TYPE", "NO_AT_BRIDGE", "GDK_SCALE", "QT_SCALE_FACTOR"):
            patch.delenv(name, raising=False)
        patch.setenv("DBUS_SESSION_BUS_ADDRESS", NO_BUS)
        yield


@pytest.fixture(scope="session")
def shared_desktop():
    """The session's desktop, for fixtures that keep a program open across tests."""
    with private_desktop() as desktop:
        yield desktop


@pytest.fixture
def desktop(shared_desktop, monkeypatch):
    """The session's desktop, with this test's environment pointing at it."""
    shared_desktop.enter(monkeypatch)
    return shared_desktop


@pytest.fixture
def launch(desktop):
    """Starts programs as `Desktop.program` does, and ends them after the test."""
    with ExitStack() as programs:
        yield lambda *argv, **options: programs.enter_context(desktop.program(*argv, **options))
