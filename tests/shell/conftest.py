import os
import tempfile
from pathlib import Path

import pytest

from tests.shell.calls import shell


@pytest.fixture
def user_home(monkeypatch):
    """A home folder outside /tmp, which the sandbox would hide anyway."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        monkeypatch.setenv("HOME", folder)
        for name in (
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "UV_CACHE_DIR",
            "npm_config_cache",
        ):
            monkeypatch.delenv(name, raising=False)
        Path(folder, ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        yield Path(folder)


@pytest.fixture
def repository(workspace, user_home):
    shell("git init -q && git commit -q --allow-empty -m first", workspace)
    return workspace


@pytest.fixture
def replace_bubblewrap(tmp_path, monkeypatch):
    """Puts a script with the given body in bubblewrap's place."""

    def replace(body):
        (folder := tmp_path / "programs").mkdir()
        (folder / "bwrap").write_text(f"#!/bin/bash\n{body}\n")
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    return replace


@pytest.fixture
def no_bubblewrap(replace_bubblewrap):
    replace_bubblewrap("echo 'no user namespaces' >&2; exit 1")
