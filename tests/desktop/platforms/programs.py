"""Runs a test program on any system, and hears what it prints."""

import json
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from fixtures.desktop import eventually


@dataclass
class Running:
    box: object
    title: str
    process: subprocess.Popen
    log: Path

    def __call__(self, verb, target=None, **arguments):
        """The tool `ui_VERB`, aimed at its window."""
        aimed = {"window": self.title} | ({"target": target} if target else {})
        return self.box.invoke(f"ui_{verb}", aimed | arguments)

    @property
    def said(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def hears(self, *line):
        eventually(lambda: list(line) in self.said, f"it to print {line}", seconds=20)

    def windows(self):
        return self.box.invoke("ui_list_windows", {})["windows"]

    def window(self):
        return next((window for window in self.windows() if window["title"] == self.title), None)

    def end(self):
        # On Windows a virtual environment's python.exe only starts the real one.
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()
        self.process.wait()


@contextmanager
def running(box, title, *argv):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "said")
        with log.open("wb") as output:
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output)
        program = Running(box, title, process, log)
        try:
            eventually(lambda: (program.window() or {}).get("tree"), f"the window {title!r}")
            yield program
        finally:
            program.end()
            eventually(lambda: not program.window(), "it to close")
