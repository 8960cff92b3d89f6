"""Moves and copies, which never replace what is there."""

import errno
import os
import secrets
import shutil
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.files import entries
from deskhand.files.reading import require_regular
from deskhand.files.walking import Walk, is_folder
from deskhand.files.writing import make_parents, remove, require_free, staged_entry


def move(source: Path, destination: Path) -> None:
    source.lstat()
    if not (recased := _differs_only_in_case(source, destination) and os.path.lexists(destination)):
        require_free(destination)
    _require_outside(source, destination)
    entries.require_unused(str(source))
    make_parents(destination)
    if recased:  # Wine, and FAT on Linux, take it for a rename to itself and do nothing
        source = source.rename(source.with_name(f"deskhand-renaming-{secrets.token_hex(4)}"))
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with staged_entry(destination) as temporary:
            if source.is_dir() and not entries.is_link(source):
                shutil.copytree(source, temporary, symlinks=True)
            else:
                _copy_entry(str(source), str(temporary))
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
    target.mkdir(mode=entries.NEW_FOLDER_MODE)
    folders, files = [""], 0
    for name, entry in walk:
        walk.checkpoint()
        if is_folder(entry):
            if walk.may_read(entry.path):
                (target / name).mkdir()
                folders.append(name)
        elif not walk.may_read(entry.path):
            walk.withheld.append(entry.path)
        elif entry.is_file() or entries.is_link(entry.path):
            _copy_entry(entry.path, str(target / name))
            files += 1
        else:
            walk.unreadable.append(entry.path)
    for name in reversed(folders):  # last, as a folder may be read-only
        shutil.copystat(walk.root / name, target / name)
    return files


def _copy_entry(source: str, target: str) -> None:
    if entries.is_link(source) and not os.path.islink(source):  # a junction
        found = entries.lstat(source)
        entries.make_link(os.readlink(source), target, found.st_mode, found.st_uid)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _require_outside(source: Path, destination: Path) -> None:
    if os.path.normcase(destination).startswith(os.path.normcase(os.path.join(source, ""))):
        message = f"{source.name} cannot go inside itself"
        raise DeskhandError(Code.INVALID_ARGS, message, "choose a destination outside it")


def _differs_only_in_case(source: Path, destination: Path) -> bool:
    """Whether both name one entry, on a file system that ignores letter case."""
    return (
        source.name.casefold() == destination.name.casefold()
        and source.parent == destination.parent
        and destination.name not in os.listdir(source.parent)
    )
