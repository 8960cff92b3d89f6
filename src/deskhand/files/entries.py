"""Handles a folder's entries alike on every system.

Windows has junctions, files in use and no letter case.
"""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_DEPTH = 400  # shutil and pathlib recurse, and Python allows 1,000 frames

if sys.platform == "win32":
    from deskhand.files import ntfs

    # Any other mode would cut a new folder off from the rights of the folder that it is in.
    NEW_FOLDER_MODE = 0o777
    lstat, unlink, rmdir, replace = ntfs.lstat, ntfs.unlink, ntfs.rmdir, ntfs.replace
    make_link, set_owner = ntfs.make_link, ntfs.set_owner
    spelled, require_unused = ntfs.spelled, ntfs.require_unused
else:
    NEW_FOLDER_MODE = 0o700  # until it is given its own
    lstat, unlink, rmdir, replace, set_owner = os.lstat, os.unlink, os.rmdir, os.replace, os.lchown

    def make_link(target: str, path: str, mode: int, owner: int) -> None:
        """Make a link of the kind that `lstat` described with this mode and owner."""
        os.symlink(target, path)

    def spelled(path: str) -> str:
        """Return the path with its last name in the letter case that its folder lists."""
        return path

    def require_unused(path: str) -> None:
        """Refuse an entry that cannot be moved or replaced while another program has it open."""


def is_link(path: str | os.PathLike[str]) -> bool:
    """Tell whether a path is a symbolic link or, on Windows, a junction."""
    with suppress(OSError, ValueError):
        return stat.S_ISLNK(lstat(os.fspath(path)).st_mode)
    return False


def require_shallow(path: str) -> None:
    """Refuse a path that is too deep for the standard library's recursive functions."""
    if path.count(os.sep) > MAX_DEPTH:
        raise DeskhandError(
            Code.LIMIT,
            msg("{path}… is more than {limit} folders deep", path=path[:100], limit=MAX_DEPTH),
            msg("execute_command reaches it, as with `rm -r`"),
        )


def walk(top: str | os.PathLike[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk like `os.walk`, but never through a junction, and without recursing in a deep tree."""
    waiting = [os.fspath(top)]
    while waiting:
        for folder, folders, files in islice(os.walk(waiting.pop()), 1):
            links = [name for name in folders if is_link(os.path.join(folder, name))]
            folders[:] = [name for name in folders if name not in links]
            yield folder, folders, files + links
            waiting += (os.path.join(folder, name) for name in reversed(folders))


def remove_tree(top: str) -> None:
    """Delete a folder and all in it. Nothing is deleted if any entry is in use or too deep."""
    folders = {folder: [os.path.join(folder, name) for name in files] for folder, _, files in walk(top)}
    for path in (*folders, *(file for files in folders.values() for file in files)):
        require_shallow(path)
        require_unused(path)
    if sys.platform == "win32":
        for folder, files in reversed(folders.items()):
            for file in files:
                unlink(file)
            rmdir(folder)
    else:
        import shutil

        shutil.rmtree(top)
