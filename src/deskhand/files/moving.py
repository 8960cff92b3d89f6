"""Moves and copies, which never replace what is there."""

import errno
import os
import shutil
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.files.reading import require_regular
from deskhand.files.walking import Walk, is_folder
from deskhand.files.writing import make_parents, remove, require_free, staged_entry


def move(source: Path, destination: Path) -> None:
    source.lstat()
    if not _differs_only_in_case(source, destination):
        require_free(destination)
    _require_outside(source, destination)
    make_parents(destination)
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with staged_entry(destination) as temporary:
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, temporary, symlinks=True)
            else:
                shutil.copy2(source, temporary, follow_symlinks=False)
        remove(source)


def copy(walk: Walk, destination: Path) -> int:
    """Copy a file, or as much of a folder as `walk` may read. Links stay links. Returns the files copied."""
    source = walk.root
    if not source.is_dir():
        require_regular(source, source.stat())
        with staged_entry(destination) as temporary:
            shutil.copy2(source, temporary)
        return 1
    require_free(destination)
    _require_outside(source, destination)
    with staged_entry(destination) as temporary:
        return _copy_folder(walk, temporary)


def _copy_folder(walk: Walk, target: Path) -> int:
    target.mkdir(mode=0o700)
    folders, files = [""], 0
    for name, entry in walk:
        walk.checkpoint()
        if is_folder(entry):
            if walk.may_read(entry.path):
                (target / name).mkdir()
                folders.append(name)
        elif not walk.may_read(entry.path):
            walk.withheld.append(entry.path)
        elif entry.is_symlink() or entry.is_file():
            shutil.copy2(entry.path, target / name, follow_symlinks=False)
            files += 1
        else:
            walk.unreadable.append(entry.path)
    for name in reversed(folders):  # last, as a folder may be read-only
        shutil.copystat(walk.root / name, target / name)
    return files


def _require_outside(source: Path, destination: Path) -> None:
    if str(destination).startswith(os.path.join(source, "")):
        message = f"{source.name} cannot go inside itself"
        raise DeskhandError(Code.INVALID_ARGS, message, "choose a destination outside it")


def _differs_only_in_case(source: Path, destination: Path) -> bool:
    """Whether both name one entry, on a file system that ignores letter case."""
    return (
        source.name.casefold() == destination.name.casefold()
        and source.parent == destination.parent
        and destination.name not in os.listdir(source.parent)
    )
