"""Finds a file's other names, which a write that replaces the file would leave with the old content."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from deskhand.files.walking import Walk

# Package managers and git link files in these to save space. Such names are not meant to change together.
_SHARED_FOLDERS = frozenset(
    ("node_modules", "site-packages", "dist-packages", ".pnpm-store", ".yarn", ".pixi", ".cache", ".git")
)


def other_names(path: Path, workspace: Path, checkpoint: Callable[[], None]) -> list[Path]:
    """List the user's own hard links to a file, in the workspace or beside the file."""
    try:
        status = path.stat()
    except OSError:
        return []
    is_inside = path.is_relative_to(workspace)
    parts = path.relative_to(workspace).parts if is_inside else path.parts
    if status.st_nlink < 2 or not path.is_file() or _SHARED_FOLDERS.intersection(parts):
        return []
    walks = [Walk(workspace, may_read=_is_own_folder, checkpoint=checkpoint)]
    if not is_inside:
        walks.append(Walk(path.parent, max_depth=1))
    found: list[Path] = []
    for entry in (entry for walk in walks for _, entry in walk):
        with suppress(OSError):
            if entry.inode() == status.st_ino and os.path.samestat(os.lstat(entry.path), status):
                found.append(Path(entry.path))
        if len(found) == status.st_nlink:
            break
    return [name for name in dict.fromkeys(found) if name != path]


def _is_own_folder(folder: str) -> bool:
    return os.path.basename(folder) not in _SHARED_FOLDERS
