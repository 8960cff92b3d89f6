"""Finds the folder in which deskhand keeps its own files."""

import os
from pathlib import Path

LOCATION_PREFIX = ".deskhand-undo-"  # of the undo store's folder on another volume


def home_path() -> Path:
    """Return where deskhand's home folder is, or would be."""
    return Path(os.path.realpath(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand")))


def home() -> Path:
    """Return deskhand's home folder. It is created on first use, and only its owner may open it."""
    folder = home_path()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077 and os.name == "posix":
        folder.chmod(0o700)
    return folder
