"""Lets undo into the user's own folders that a command has closed, as `chmod -R 644` does."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress

from deskhand.gate.undo.nodes import Node, Observer, is_folder, parents

_READ_AND_SEARCH = stat.S_IRUSR | stat.S_IXUSR


class OpenedFolders:
    """Opens folders for the length of a `with` block. `nodes` tells how each of them really is."""

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self._descriptors: dict[str, int] = {}  # as a path may lead nowhere by the end

    def __enter__(self) -> "OpenedFolders":
        return self

    def __exit__(self, *_error: object) -> None:
        for folder, descriptor in self._descriptors.items():
            if node := self.nodes.get(folder):
                os.chmod(descriptor, stat.S_IMODE(node.mode))
            os.close(descriptor)

    def open_above(self, paths: Iterable[str]) -> None:
        """Open the folders that lead to these paths."""
        folders = set(map(os.path.dirname, paths))
        for folder in sorted(folders.union(*map(parents, folders))):
            self.open(folder, os.X_OK)

    def open(self, folder: str, needed: int = os.R_OK | os.X_OK) -> None:
        """Open a folder if it is closed. Another user's stays so."""
        if sys.platform == "win32" or os.access(folder, needed):
            return
        with suppress(PermissionError):
            if (node := Observer()(folder)) and is_folder(node):
                os.chmod(folder, stat.S_IMODE(node.mode) | _READ_AND_SEARCH)
                self._descriptors[folder] = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
                self.nodes[folder] = node

    def leave(self, paths: Iterable[str]) -> None:
        """Do not close these again, as they have been given new permissions."""
        for path in paths:
            self.nodes.pop(path, None)
