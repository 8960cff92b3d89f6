"""Where deskhand keeps its own files."""

import os
from pathlib import Path


def home() -> Path:
    """deskhand's home folder, made private on first use."""
    folder = Path(os.path.realpath(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand")))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077 and os.name == "posix":
        folder.chmod(0o700)
    return folder
