"""A folder's entries, alike on every system. Windows has junctions, files in use and no letter case."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress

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
        """One of the kind that `lstat` described with that mode and owner."""
        os.symlink(target, path)

    def spelled(path: str) -> str:
        """With its last name as its folder lists it."""
        return path

    def require_unused(path: str) -> None:
        """Refuse an entry that cannot be moved or replaced while another program has it open."""


def is_link(path: str | os.PathLike[str]) -> bool:
    with suppress(OSError, ValueError):
        return stat.S_ISLNK(lstat(os.fspath(path)).st_mode)
    return False


def walk(top: str | os.PathLike[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, which would go through a junction."""
    for folder, folders, files in os.walk(top):
        if sys.platform == "win32":
            links = [name for name in folders if is_link(os.path.join(folder, name))]
            folders[:] = [name for name in folders if name not in links]
            files.extend(links)
        yield folder, folders, files


def remove_tree(top: str) -> None:
    if sys.platform == "win32":
        folders = {folder: [os.path.join(folder, name) for name in files] for folder, _, files in walk(top)}
        for path in (*folders, *(file for files in folders.values() for file in files)):
            require_unused(path)
        for folder, files in reversed(folders.items()):
            for file in files:
                unlink(file)
            rmdir(folder)
    else:
        import shutil

        shutil.rmtree(top)
