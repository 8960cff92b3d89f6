"""Remembers git's hooks and settings for the length of one command, where no mount can protect them.

Landlock has no mounts, and under bubblewrap a mount would keep git from removing a worktree.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Original(NamedTuple):
    mode: int
    content: bytes  # for a symbolic link, its target


class Originals:
    """Each of the `paths` is a file or a folder of hooks, and need not exist."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._files = {path: _read_all(path) for path in paths}

    def follow_move(self, source: str, destination: str) -> None:
        """Note that a folder is about to be renamed. The rename may fail, so its old place is kept too."""
        for path, files in list(self._files.items()):
            if str(path).startswith(f"{source}/"):
                self._files.setdefault(Path(destination, path.relative_to(source)), files)

    def forget(self, folder: str) -> None:
        """Note that a folder has been renamed, so that its name is free for another repository."""
        self._files = {path: it for path, it in self._files.items() if not path.is_relative_to(folder)}

    def changed(self) -> Iterator[tuple[Path, Original | None]]:
        """Give each file that is not as it was, with its original if it had one."""
        for path, before in self._files.items():
            # What is left of a repository or worktree that was removed needs no settings.
            if os.path.lexists(path) or os.path.lexists(path.with_name("HEAD")):
                now = _read_all(path)
                for name in sorted(before.keys() | now.keys()):
                    if before.get(name) != now.get(name):
                        yield path / name, before.get(name)


def write(path: Path, original: Original) -> None:
    """Put an original back in a place that is free."""
    path.parent.mkdir(exist_ok=True)
    if stat.S_ISLNK(original.mode):
        path.symlink_to(os.fsdecode(original.content))
        return
    with path.open("xb") as file:
        file.write(original.content)
    path.chmod(stat.S_IMODE(original.mode))


def _read_all(path: Path) -> dict[str, Original]:
    """Read a file, under the name "", or the files of a folder. Git runs no `.sample`."""
    found, names = {}, [""]
    for name in names:  # it grows by what each folder holds
        file = path / name
        with suppress(OSError):
            if file.is_symlink():
                found[name] = Original(file.lstat().st_mode, os.readlink(bytes(file)))
            elif file.is_dir():
                names += [os.path.join(name, it) for it in os.listdir(file) if not it.endswith(".sample")]
            elif file.is_file():
                found[name] = Original(file.stat().st_mode, file.read_bytes())
    return found
