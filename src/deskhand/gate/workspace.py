"""Resolves paths against the folder that a run works in."""

import os
import string
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.files import entries, windows_names
from deskhand.i18n import msg

# These hold a project's dependencies and what is built from it.
BUILD_FOLDERS = frozenset(
    {"node_modules", "site-packages", "vendor", "venv", ".venv", "build", "dist", "target", "__pycache__"}
    | {".cache", ".gradle", ".mypy_cache", ".next", ".pytest_cache", ".ruff_cache", ".tox"}
)

_SYSTEM_TREES = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys", "/System", "/Library")
_WINDOWS_TREES = ("SYSTEMROOT", "PROGRAMFILES", "PROGRAMFILES(X86)")
_SYSTEM_FOLDERS = ("/home", "/opt", "/usr", "/usr/local", "/usr/share", "/var", "/Users", "/Applications")


@dataclass(frozen=True)
class Workspace:
    """Holds the folder that relative paths start in, and that tools may use without asking."""

    root: Path
    granted: bool = True  # if not, relative paths start here but every path counts as outside

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Workspace":
        """Return the workspace at an existing folder, with `~` and links resolved."""
        root = Path(os.path.realpath(os.path.expanduser(folder)))
        if not root.is_dir():
            message = msg("the workspace {folder} is not a folder", folder=os.fspath(folder))
            raise DeskhandError(
                Code.INVALID_ARGS, message, msg("create it, or name another with --workspace")
            )
        return cls(root)

    def resolve(self, given: str | os.PathLike[str], *, follow_link: bool = True) -> Path:
        """Return the real place that a path names, whether or not it exists yet."""
        if sys.platform == "win32":
            windows_names.check(os.fspath(given))
        place = self.locate(given, follow_link=follow_link)
        entries.require_shallow(str(place))
        return place

    def locate(self, given: str | os.PathLike[str], *, follow_link: bool = True) -> Path:
        """Resolve a word that is handed to another program, and need not be a good name for a file."""
        text = os.fspath(given)
        if "\0" in text:
            raise DeskhandError(Code.INVALID_ARGS, msg("a path holds a NUL character"), msg("remove it"))
        if sys.platform == "win32":
            text = windows_names.meant(text, self._servers)
        # Only a lone ~ is the home folder: Office names its lock files ~$report.docx.
        joined = self.root / (os.path.expanduser(text) if text[:2] in ("~", "~/", "~\\") else text)
        if follow_link or joined.name in ("", ".."):
            try:
                return Path(os.path.realpath(joined))
            except PermissionError:  # a link in /proc that belongs to another user's process
                return Path(os.path.normpath(joined))
        place = Path(os.path.realpath(joined.parent), joined.name)
        # ENV~1 is .env on Windows. Another letter case is kept, since it may be what a rename asks for.
        listed = Path(entries.spelled(str(place)))
        return place if listed == place else listed

    def holds(self, path: Path) -> bool:
        """Tell whether a resolved path is the workspace or lies inside it."""
        return self.granted and os.path.normcase(f"{path}{os.sep}").startswith(self._prefix)

    def show(self, path: Path) -> str:
        """Spell a path as results give it: with `/`, and relative if it is inside."""
        shown = str(path)[len(self._prefix) :] if self.holds(path) else str(path)
        return shown.replace(os.sep, "/") or "."

    def _servers(self) -> set[str]:
        drives = (os.path.realpath(f"{letter}:\\") for letter in string.ascii_uppercase)
        return set(map(windows_names.server, (str(self.root), *drives)))

    @cached_property
    def _prefix(self) -> str:
        # Text is compared, as pathlib's own test takes longer than reading a small file.
        return os.path.normcase(os.path.join(self.root, ""))


def is_too_wide(folder: Path) -> bool:
    """Tell whether a folder is the user's home, a root or a system folder, and so no default workspace."""
    folder = folder.resolve()
    trees = filter(None, map(os.getenv, _WINDOWS_TREES)) if sys.platform == "win32" else _SYSTEM_TREES
    if any(folder.is_relative_to(Path(tree).resolve()) for tree in trees):
        return not folder.is_relative_to("/dev/shm")
    is_root = folder == folder.parent
    return is_root or Path.home().resolve().is_relative_to(folder) or folder in map(Path, _SYSTEM_FOLDERS)


def is_file_or_folder(path: Path) -> bool:
    """Tell whether a path leads to a regular file or a folder. `/dev/null` and its like are neither."""
    return os.path.isfile(path) or os.path.isdir(path)
