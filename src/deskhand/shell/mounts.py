"""Turns a confinement into the mounts of a bubblewrap sandbox."""

import os
from collections.abc import Mapping
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.shell import sockets
from deskhand.shell.covers import Cover, inside, store, store_folder
from deskhand.shell.sandbox import GIT_FILES, MAX_MOUNTS, Confinement
from deskhand.shell.view import within

# Bubblewrap's options for one mount, less its place.
Mount = tuple[str, ...]

_EMPTY: Mount = ("--tmpfs",)


class Mounts:
    """The root starts empty. `scratch` holds the private /tmp and the stand-ins."""

    def __init__(
        self, confinement: Confinement, cwd: Path, scratch: Path, caches: Mapping[Path, Mount]
    ) -> None:
        self._confinement = confinement
        self._scratch = scratch
        self._private_tmp: Mount = ("--bind", str(scratch / "tmp"))
        private = (path for path in confinement.view.private if not within(path, confinement.writable))
        self._mounts: dict[str, Mount] = {
            "/tmp": self._private_tmp,
            "/dev": ("--dev",),
            "/proc": ("--proc",),
            "/run": _EMPTY,  # for its sockets, should all of / be granted
            **dict.fromkeys(map(str, private), _EMPTY),
            **{str(path): how for path, how in caches.items()},
            **{path: ("--bind-try", path) for path in map(str, confinement.writable)},
            **{path: ("--ro-bind-try", path) for path in map(str, confinement.read_only)},
        }
        self._show_view()
        self._cover()
        self._add_missing(cwd)
        self.names_in_tmp = self._seal_tmp()
        self._fill_emptied()

    def options(self) -> list[str]:
        if (count := len(self._mounts)) > MAX_MOUNTS:
            message = f"the sandbox would have to hide or protect {count:,} files; it can do {MAX_MOUNTS:,}"
            raise DeskhandError(
                Code.LIMIT, message, "write the rule for their folder, or pass sandbox: false"
            )
        ordered = sorted(self._mounts.items())  # a folder comes before what it holds
        sealed = [path for path, how in ordered if how == _EMPTY] + ([] if "/" in self._mounts else ["/"])
        return [
            *(word for path, how in ordered for word in (*how, path)),
            *(word for path in sealed for word in ("--remount-ro", path)),
        ]

    def _is_there(self, path: str) -> bool:
        """Whether the path has a mount of its own, or lies in a real folder that has."""
        if path in self._mounts:
            return True
        while path and (path or "/") not in self._mounts:
            path = path.rpartition("/")[0]
        return self._mounts.get(path or "/", _EMPTY) not in (_EMPTY, self._private_tmp, ("--dev",))

    def _show_view(self) -> None:
        for path in sorted(map(str, self._confinement.view.paths)):
            if not (self._is_there(path) or within(path, self._confinement.emptied)):
                self._mounts[path] = ("--ro-bind-try", path)

    def _cover(self) -> None:
        """Cover what is hidden. What is out of sight anyway needs no cover."""
        confinement = self._confinement
        for folder in filter(self._is_there, sorted(map(str, confinement.emptied))):
            self._mounts[folder] = _EMPTY
        for file, cover in (dict.fromkeys(sockets.bound_files(), Cover()) | confinement.covers()).items():
            if self._is_there(str(file)):
                self._mounts[str(file)] = ("--ro-bind", store(self._scratch, cover))
        if confinement.git_files:
            self._mounts[str(GIT_FILES)] = (
                "--ro-bind",
                store_folder(self._scratch, confinement.git_covers()),
            )

    def _add_missing(self, cwd: Path) -> None:
        """Make the home, the starting folder and the view's links, where no mount brings them."""
        wanted = dict.fromkeys((os.path.realpath(os.path.expanduser("~")), str(cwd)), _EMPTY)
        wanted |= {str(path): ("--symlink", target) for path, target in self._confinement.view.links.items()}
        self._mounts |= {
            path: how for path, how in wanted.items() if path != "/" and not self._is_there(path)
        }

    def _seal_tmp(self) -> set[str]:
        """Make the folders around a mount in /tmp read-only, or a file put there would vanish with it."""
        if self._mounts["/tmp"] != self._private_tmp:
            return set()
        names = {path.split("/")[2] for path in self._mounts if path.startswith("/tmp/")}
        self._mounts = {f"/tmp/{name}": _EMPTY for name in names} | self._mounts
        return names

    def _fill_emptied(self) -> None:
        """Give a hidden folder the stand-ins for the files in it that git tracks."""
        folders = [path for path in self._confinement.emptied if self._mounts.get(str(path)) == _EMPTY]
        if folders and (stand_ins := self._confinement.covers()):
            mounted = {Path(path): how for path, how in self._mounts.items()}
            for folder in folders:
                if entries := inside(folder, stand_ins, mounted):
                    self._mounts[str(folder)] = ("--ro-bind", store_folder(self._scratch, entries))
