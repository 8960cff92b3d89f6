"""Builds the files, and makes the machines that they are for: a bare Linux, and Wine."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import filelock

from tests.conftest import Finished
from tests.desktop.fixtures import ROOT

CACHE = Path.home() / ".cache/deskhand-tests"
WINE = ROOT / "scripts/wine"
BUILT = os.getenv("TEST_DIST")  # names a folder of files built already, such as a release's
GLIBC = "2.28"


@cache
def built(system, part):
    """The folder that holds it."""
    if not BUILT:
        subprocess.run([ROOT / "scripts/build", "--system", system, "--only", part], check=True)
    return Path(BUILT or ROOT / "dist")


def from_conda(*packages):
    folder = CACHE / "conda" / "+".join(packages)
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            subprocess.run([ROOT / "scripts/build", "--help"], stdout=subprocess.DEVNULL, check=True)
            python = ROOT / ".tools/build/tools/bin/python"
            subprocess.run(
                [python, ROOT / "packaging/conda.py", "linux", folder, folder, *packages], check=True
            )
            (folder / "done").touch()
    return folder


@dataclass
class Machine:
    system: str
    entrance: list  # what comes before a program's name
    folder: Path  # the only one that it is meant to use
    env: dict

    @property
    def workspace(self):
        return self.folder / "work 工作"

    @property
    def home(self):
        return self.folder / ("user/.deskhand" if self.system == "linux" else "home")

    @property
    def cache(self):
        return self.folder / "user/.cache/deskhand" if self.system == "linux" else self.folder / "cache"

    def path(self, path):
        """As this machine spells it."""
        return str(path) if self.system == "linux" else "Z:" + str(path).replace("/", "\\")

    def file(self, name="deskhand"):
        """A copy, as a user would make."""
        copy = self.folder / "my programs" / (name + ".exe" * (self.system == "windows"))
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(built(self.system, name) / copy.name, copy)
        return copy

    def argv(self, program, *words):
        words = [json.dumps(word) if isinstance(word, dict) else word for word in words]
        return [str(word) for word in (*self.entrance, program, *words)]

    def start(self, program, *words, env=None, **pipes):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | pipes
        env = self.env | (env or {})
        return subprocess.Popen(
            self.argv(program, *words), cwd=self.workspace, env=env, encoding="utf-8", **pipes
        )

    def run(self, program, *words, env=None):
        # Not a pipe: Wine gives every process its stderr, so the resident one would keep that open.
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as log,
            self.start(program, *words, env=env, stderr=log) as process,
        ):
            try:
                stdout, _ = process.communicate()
            finally:
                process.kill()
            log.seek(0)
            stderr = log.read()
        assert "Traceback" not in stderr, stderr
        return Finished(process.returncode, stdout, stderr)

    def deskhand(self, *words, env=None):
        return self.run(self.file(), *words, env=env)


def bare_linux(folder, desktop=None, libraries=()):
    """An old glibc, bash, the desktop's sockets and `libraries`: no Python, and nothing of this machine's."""
    glibc = from_conda(f"sysroot_linux-64={GLIBC}") / "x86_64-conda-linux-gnu/sysroot/lib64"
    entrance = ["bwrap", "--die-with-parent", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for name in (
        "ld-linux-x86-64.so.2",
        "libc.so.6",
        "libm.so.6",
        "libdl.so.2",
        "libpthread.so.0",
        "librt.so.1",
    ):
        entrance += ["--ro-bind", (glibc / name).resolve(), f"/lib64/{name}"]
    for library in (glibc / "libutil.so.1", *libraries):
        entrance += ["--ro-bind", library.resolve(), f"/lib64/{library.name}"]
    entrance += ["--ro-bind", shutil.which("bash-static"), "/bin/bash", "--symlink", "bash", "/bin/sh"]
    entrance += ["--bind", folder, folder]
    env = {"PATH": "/bin:/usr/bin", "HOME": str(folder / "user")}
    if desktop:
        for sockets in ("/tmp/.X11-unix", desktop.env["XDG_RUNTIME_DIR"]):
            entrance += ["--bind", sockets, sockets]
        env |= desktop.env
    machine = Machine("linux", entrance, folder, env)
    machine.workspace.mkdir(exist_ok=True)
    return machine


@contextmanager
def wine(folder, desktop):
    subprocess.run([WINE, "--setup"], check=True)  # needs the certificates that are dropped below
    machine = Machine("windows", [WINE], folder, {})
    places = {"DESKHAND_HOME": machine.path(machine.home), "DESKHAND_CACHE": machine.path(machine.cache)}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "SSL_"))}
    machine.env = inherited | desktop.env | places | {"WINEPREFIX": str(folder / "prefix")}
    machine.workspace.mkdir()
    try:
        yield machine
    finally:
        subprocess.run([WINE, "--stop"], env=machine.env)
