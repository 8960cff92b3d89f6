"""Picks the secrets that get no stand-in, because a command could not delete or replace a covered file.

Their text is masked in the output instead.
"""

import os
from collections.abc import Callable, Set
from glob import glob
from pathlib import Path

from deskhand.shell.parse import parts

_REACHING_IN = frozenset(
    {"node_modules", "site-packages", "grep", "rg", "find", "cat", "cp", "rsync", "tar", "zip"}
)
_CHANGING_PACKAGES = frozenset(
    {"npm", "npx", "pnpm", "yarn", "bun", "pip", "pipenv", "uv", "poetry", "pdm", "conda", "virtualenv"}
    | {"rm", "rmtree", "rimraf", "mv", "clean", "install", "uninstall"}
)
_MOST_IN_PACKAGES = 200  # each mount slows the command


def in_packages(secrets: Set[Path], command: str, words: Set[str]) -> set[Path]:
    """Return those in installed packages, unless the command reads or copies files and changes no package.

    Packages ship test keys and `.env` files, which their own code may need.
    """
    found = set(filter(_is_of_a_package, secrets))
    may_change = "-delete" in command or not words.isdisjoint(_CHANGING_PACKAGES)
    is_covered = not (may_change or words.isdisjoint(_REACHING_IN) or len(found) > _MOST_IN_PACKAGES)
    return set() if is_covered else found


def to_clean_up(secrets: Set[Path], command: str, cwd: Path, is_own: Callable[[Path], bool]) -> set[Path]:
    """Return those that the run has made itself, and that the command is about to delete."""
    if not secrets:
        return set()
    found, targets = parts(command), set()
    for part in found:
        if part.words[:1] == ("rm",):
            matches = (name for word in part.words[1:] if "*" in word for name in glob(word, root_dir=cwd))
            targets |= {Path(os.path.realpath(cwd / name)) for name in (*part.paths, *matches)}
        elif len(found) == 1 and not part.reads_only and "clean" in part.words[1:3]:  # as in `make clean`
            targets.add(cwd)
    return {path for path in secrets if not targets.isdisjoint((path, *path.parents)) and is_own(path)}


def _is_of_a_package(path: Path) -> bool:
    for folder in path.parents:
        if folder.parent.name == "site-packages":
            return True
        if "node_modules" in folder.parts[-3:-1] and os.path.isfile(folder / "package.json"):
            return True
    return False
