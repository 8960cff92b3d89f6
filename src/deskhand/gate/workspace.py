"""The folder that a run works in, and how paths are read against it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from deskhand.errors import Code, DeskhandError

_SYSTEM_TREES = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys", "/System", "/Library")
_SYSTEM_FOLDERS = ("/home", "/opt", "/usr", "/usr/local", "/usr/share", "/var", "/Users", "/Applications")


@dataclass(frozen=True)
class Workspace:
    root: Path
    granted: bool = True  # if not, relative paths start here but every path counts as outside

    @classmethod
    def at(cls, folder: str | os.PathLike[str]) -> "Workspace":
        root = Path(os.path.realpath(os.path.expanduser(folder)))
        if not root.is_dir():
            message = f"the workspace {os.fspath(folder)} is not a folder"
            raise DeskhandError(Code.INVALID_ARGS, message, "create it, or name another with --workspace")
        return cls(root)

    def resolve(self, given: str | os.PathLike[str], *, follow_link: bool = True) -> Path:
        """The real place that a path names, whether or not it exists yet."""
        text = os.fspath(given)
        if "\0" in text:
            raise DeskhandError(Code.INVALID_ARGS, "a path holds a NUL character", "remove it")
        # Only a lone ~ is the home folder: Office names its lock files ~$report.docx.
        joined = self.root / (os.path.expanduser(text) if text[:2] in ("~", "~/", "~\\") else text)
        if follow_link or joined.name in ("", ".."):
            return Path(os.path.realpath(joined))
        return Path(os.path.realpath(joined.parent), joined.name)

    def holds(self, path: Path) -> bool:
        return self.granted and os.path.normcase(f"{path}{os.sep}").startswith(self._prefix)

    def show(self, path: Path) -> str:
        """A path as results give it: with `/`, and relative if it is inside."""
        return (str(path)[len(self._prefix) :] or "." if self.holds(path) else str(path)).replace(os.sep, "/")

    @cached_property
    def _prefix(self) -> str:
        # Text is compared, as pathlib's own test takes longer than reading a small file.
        return os.path.normcase(os.path.join(self.root, ""))


def is_too_wide(folder: Path) -> bool:
    """Whether a folder is the user's home, a root or a system folder, and so no workspace by default."""
    folder = folder.resolve()
    windows = [os.environ[name] for name in ("SYSTEMROOT", "PROGRAMFILES") if name in os.environ]
    if any(folder.is_relative_to(Path(tree).resolve()) for tree in (*_SYSTEM_TREES, *windows)):
        return not folder.is_relative_to("/dev/shm")
    return Path.home().resolve().is_relative_to(folder) or folder in (
        folder.parent,
        *map(Path, _SYSTEM_FOLDERS),
    )
