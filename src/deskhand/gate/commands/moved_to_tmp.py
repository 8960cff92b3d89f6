"""Hands over the files that commands moved to the sandbox's private /tmp, before that is removed."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from deskhand.gate.undo.changes import Change, parents

_TMP = Path("/tmp")


class MovedToTmp:
    def __init__(self) -> None:
        self._files: dict[Path, Path] = {}  # for each file in the private folder, its place in the real /tmp

    def find(self, private: Path, renames: Mapping[str, str], deleted: Iterable[Change]) -> list[str]:
        """Note what a command has moved to the private folder, and return its old paths.

        `renames` are the moves that it tried as such. Any other is known by its size and time.
        """
        if not (candidates := list(_files_in(private := private.resolve()))):
            return []
        moved = {}
        for source, destination in renames.items():
            top = private if Path(destination).is_relative_to(private) else _TMP
            if Path(destination).is_relative_to(top) and not os.path.lexists(source):
                moved[private / Path(destination).relative_to(top)] = source
        others = (it for it in deleted if renames.keys().isdisjoint((it.path, *parents(it.path))))
        gone = {(it.before.size, it.before.mtime): it.path for it in others if it.before}
        moved = {file: gone[stamp] for file, stamp in candidates if stamp in gone} | moved
        moved = {file: source for file, source in moved.items() if file.exists()}
        self._files |= {file: _TMP / file.relative_to(private) for file in moved}
        return list(moved.values())

    def hand_over(self) -> None:
        """Move the files to the real /tmp, but into nothing that exists there: undo has them in any case."""
        tops = {Path(*place.parts[:3]) for place in self._files.values()}
        free = {top for top in tops if not os.path.lexists(top)}
        for file, place in sorted(self._files.items()):
            if Path(*place.parts[:3]) in free and file.resolve() == file and file.exists():
                with suppress(OSError):
                    place.parent.mkdir(0o700, parents=True, exist_ok=True)
                    shutil.move(file, place)


def _files_in(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    """Yield each file with its size and time, which a move keeps."""
    for parent, folders, names in os.walk(folder.resolve()):
        folders[:] = [name for name in folders if not name.startswith("deskhand-")]  # programs' own scratch
        for name in names:
            with suppress(OSError):
                found = os.lstat(file := Path(parent, name))
                yield file, (found.st_size, found.st_mtime_ns)
