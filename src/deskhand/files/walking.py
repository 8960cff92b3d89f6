"""Walks a folder. A link is an entry like any other, and is never followed."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from deskhand.errors import DeskhandError
from deskhand.files.globs import IgnoreRules
from deskhand.files.reading import read_bytes

MAX_IGNORE_BYTES = 1_000_000

_IGNORE_FILES = (".gitignore", ".ignore")  # the later one wins
_REPOSITORY_FOLDERS = frozenset((".git", ".hg", ".svn"))

Found = tuple[str, os.DirEntry[str]]  # with its path below the walk's root, written with /
_Rules = tuple[tuple[int, IgnoreRules], ...]  # nearest first, each with the length of its folder's path


@dataclass
class Walk:
    """Iterates in order of name, each folder before what it holds."""

    root: Path
    max_depth: int | None = None
    ignore_from: Path | None = None  # honour the ignore files from this folder down
    may_read: Callable[[str], bool] = lambda _: True
    checkpoint: Callable[[], None] = lambda: None
    too_deep: bool = False
    ignored: int = 0
    unreadable: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Found]:
        stack = [self._entries(str(self.root), "", self._inherited_rules())]
        while stack:
            for name, entry, rules in stack[-1]:
                yield name, entry
                if not is_folder(entry):
                    continue
                if len(stack) == self.max_depth:
                    self.too_deep = True
                elif not self.may_read(entry.path):
                    self.withheld.append(entry.path)
                else:
                    stack.append(self._entries(entry.path, f"{name}/", rules))
                    break
            else:
                stack.pop()

    def _entries(
        self, folder: str, prefix: str, rules: _Rules
    ) -> Iterator[tuple[str, os.DirEntry[str], _Rules]]:
        self.checkpoint()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=attrgetter("name"))
        except OSError:
            if not prefix:
                raise
            self.unreadable.append(folder)
            return
        if self.ignore_from:
            rules = _with_rules(rules, folder, [e.name for e in entries if e.name in _IGNORE_FILES])
        for entry in entries:
            if self.ignore_from and entry.name in _REPOSITORY_FOLDERS:
                continue
            if rules and _is_ignored(entry, rules):
                self.ignored += 1
            else:
                yield prefix + entry.name, entry, rules

    def _inherited_rules(self) -> _Rules:
        if self.ignore_from is None:
            return ()
        rules = _with_rules((), str(self.ignore_from), [".git/info/exclude"])
        for folder in reversed(self.root.parents):
            if folder.is_relative_to(self.ignore_from):
                rules = _with_rules(rules, str(folder), list(_IGNORE_FILES))
        return rules


def is_folder(entry: os.DirEntry[str]) -> bool:
    # A Windows junction is a link that says it is a folder.
    return entry.is_dir(follow_symlinks=False) and not (
        os.name == "nt" and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == 0xA0000003
    )


def _with_rules(rules: _Rules, folder: str, names: list[str]) -> _Rules:
    for name in names:
        path = Path(folder, name)
        try:
            lines = os.fsdecode(read_bytes(path, MAX_IGNORE_BYTES)) if not path.is_symlink() else ""
        except (OSError, DeskhandError):
            continue
        parsed = IgnoreRules.parse(lines.encode(errors="replace").decode("utf-8-sig").splitlines())
        if parsed.rules:
            rules = ((len(os.path.join(folder, "")), parsed), *rules)
    return rules


def _is_ignored(entry: os.DirEntry[str], rules: _Rules) -> bool:
    path = entry.path.replace(os.sep, "/") + ("/" if is_folder(entry) else "")
    for start, ignore_file in rules:
        if (verdict := ignore_file.ignores(path[start:])) is not None:
            return verdict
    return False
