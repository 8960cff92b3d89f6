"""Saves a file for any tool that writes one, together with the hard links that change with it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from deskhand import text
from deskhand.files import walk
from deskhand.files.write import write_atomically, write_under_names
from deskhand.gate.intent import Access, PathUse
from deskhand.gate.run import Call
from deskhand.i18n import msg

WriteMode = Literal["create", "overwrite", "append"]


class _HardLinks(NamedTuple):
    """Holds a file's other names that change with it, and counts those that do not."""

    changing: list[Path]
    left: int  # how many keep the old content


def paths_written(call: Call, path: Path) -> tuple[PathUse, ...]:
    """Name the file and the hard links that change with it, so that policy and undo cover them all."""
    others = walk.find_hard_links(path, call.workspace.root, call.checkpoint)
    left = 0
    with suppress(OSError):
        left = path.stat().st_nlink - 1 - len(others) if path.is_file() else 0
    if left > 0:
        left -= call.gate.journal.store.count_links_to(str(path))
    call.prepared = _HardLinks(others, left)
    return tuple(PathUse(name, Access.WRITE) for name in (path, *others))


def save_bytes(call: Call, path: Path, data: bytes, *, replace: bool = True) -> None:
    """Write a file. To replace one, the tool's intent must have named it with `paths_written`."""
    names: _HardLinks = call.prepared if replace else _HardLinks([], 0)
    # One may have been replaced while the user was asked.
    if others := [name for name in names.changing if name.exists() and name.samefile(path)]:
        write_under_names(path, others, data)
        shown = text.name_some([call.workspace.show(name) for name in others])
        call.notes.append(msg("its hard links changed with it: {paths}", paths=shown))
    else:
        write_atomically(path, data, replace=replace)
    if names.left > 0:
        call.notes.append(
            msg(
                "it is now a file of its own: "
                "its hard links outside the workspace or among installed packages keep the old content"
            )
        )
