"""Walks a folder, and picks and sorts its entries.

A link is an entry like any other, and is never followed.
"""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Literal

from deskhand.errors import Code, DeskhandError
from deskhand.files.globs import IgnoreRules, compile_glob
from deskhand.files.read import read_bytes
from deskhand.i18n import msg

MAX_IGNORE_BYTES = 1_000_000

_JUNCTION_TAG = 0xA0000003
_IGNORE_FILES = (".gitignore", ".ignore")  # the later one wins
_REPOSITORY_FOLDERS = frozenset((".git", ".hg", ".svn"))

Found = tuple[str, os.DirEntry[str]]  # with its path below the walk's root, written with /
_Rules = tuple[tuple[int, IgnoreRules], ...]  # nearest first, each with the length of its folder's path

Order = Literal["name", "largest", "smallest", "newest", "oldest"]

_QUANTITY = re.compile(r"\s*(\d{1,18}(?:\.\d+)?)\s*([a-z]*)\s*")
_BYTES = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS = {
    spelling: seconds
    for unit, short, seconds in (
        ("second", "s", 1),
        ("minute", "min", 60),
        ("hour", "h", 3600),
        ("day", "d", 86400),
        ("week", "w", 7 * 86400),
        ("month", "mo", 30 * 86400),
        ("year", "y", 365 * 86400),
    )
    for spelling in (unit, f"{unit}s", short)
}

# Package managers and git link files in these to save space. Such names are not meant to change together.
_SHARED_FOLDERS = frozenset(
    ("node_modules", "site-packages", "dist-packages", ".pnpm-store", ".yarn", ".pixi", ".cache", ".git")
)


@dataclass
class Walk:
    """Yields the entries below a root in order of name, each folder before what it holds.

    Afterwards its last four fields tell what was left out, and why.
    """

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
            if rules and _is_ignored(entry.path, is_folder(entry), rules):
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


class IgnoreFiles:
    """Tells whether the ignore files below a root name a path, which need not exist."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._rules: dict[str, _Rules] = {}

    def ignores(self, path: str, *, is_a_folder: bool) -> bool:
        """Tell whether a rule names this very path. The folders above it are not looked at."""
        if not path.startswith(os.path.join(self._root, "")):
            return False
        return _is_ignored(path, is_a_folder, self._rules_in(os.path.dirname(path)))

    def _rules_in(self, folder: str) -> _Rules:
        if folder not in self._rules:
            if folder == self._root:
                inherited = _with_rules((), folder, [".git/info/exclude"])
            else:
                inherited = self._rules_in(os.path.dirname(folder))
            self._rules[folder] = _with_rules(inherited, folder, list(_IGNORE_FILES))
        return self._rules[folder]


def is_folder(entry: os.DirEntry[str]) -> bool:
    """Tell whether an entry is a real folder. A Windows junction is a link that claims to be one."""
    return entry.is_dir(follow_symlinks=False) and not (
        os.name == "nt" and getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION_TAG
    )


def make_filter(
    glob: str | None = None,
    min_size: str | None = None,
    max_size: str | None = None,
    newer_than: str | None = None,
    older_than: str | None = None,
) -> Callable[[Found], bool]:
    """Return a test of whether an entry meets every condition that is given. Only files have a size."""
    fits = compile_glob(glob) if glob else lambda _: True
    if not (min_size or max_size or newer_than or older_than):
        return lambda found: fits(found[0])
    least = _parse_size(min_size) if min_size else 0
    most = _parse_size(max_size) if max_size else float("inf")
    earliest = _parse_time(newer_than) if newer_than else float("-inf")
    latest = _parse_time(older_than) if older_than else float("inf")

    def selects(found: Found) -> bool:
        name, entry = found
        if not fits(name) or (status := status_of(entry)) is None:
            return False
        if (min_size or max_size) and not entry.is_file(follow_symlinks=False):
            return False
        return least <= status.st_size <= most and earliest <= status.st_mtime <= latest

    return selects


def sort_entries(found: Iterable[Found], order: Order) -> Iterator[Found]:
    """Put entries in an order. A walk is in order of name already, and so stays lazy."""
    if order == "name":
        return iter(found)

    def key(item: Found) -> float:
        if (status := status_of(item[1])) is None:
            return 0
        if order in ("newest", "oldest"):
            return status.st_mtime
        return 0 if item[1].is_dir(follow_symlinks=False) else status.st_size

    return iter(sorted(found, key=key, reverse=order in ("largest", "newest")))


def status_of(entry: os.DirEntry[str]) -> os.stat_result | None:
    """Return an entry's `lstat`, or None if it has gone since its folder was read."""
    try:
        return entry.stat(follow_symlinks=False)
    except OSError:
        return None


def find_hard_links(path: Path, workspace: Path, checkpoint: Callable[[], None]) -> list[Path]:
    """List a file's other names, in the workspace or beside it, which a replacing write would miss."""
    try:
        status = path.stat()
    except OSError:
        return []
    is_inside = path.is_relative_to(workspace)
    parts = path.relative_to(workspace).parts if is_inside else path.parts
    if status.st_nlink < 2 or not path.is_file() or _SHARED_FOLDERS.intersection(parts):
        return []
    walks = [
        Walk(
            workspace,
            may_read=lambda folder: os.path.basename(folder) not in _SHARED_FOLDERS,
            checkpoint=checkpoint,
        )
    ]
    if not is_inside:
        walks.append(Walk(path.parent, max_depth=1))
    found: list[Path] = []
    for entry in (entry for walk in walks for _, entry in walk):
        with suppress(OSError):
            if entry.inode() == status.st_ino and os.path.samestat(os.lstat(entry.path), status):
                found.append(Path(entry.path))
        if len(found) == status.st_nlink:
            break
    return [name for name in dict.fromkeys(found) if name != path]


def _with_rules(rules: _Rules, folder: str, names: list[str]) -> _Rules:
    """Put the rules of a folder's ignore files before those that it inherits."""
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


def _is_ignored(path: str, is_a_folder: bool, rules: _Rules) -> bool:
    path = path.replace(os.sep, "/") + ("/" if is_a_folder else "")
    for start, ignore_file in rules:
        if (verdict := ignore_file.ignores(path[start:])) is not None:
            return verdict
    return False


def _parse_size(given: str) -> float:
    if (match := _QUANTITY.fullmatch(given.lower())) and match[2] in _BYTES:
        return float(match[1]) * _BYTES[match[2]]
    raise DeskhandError(
        Code.INVALID_ARGS,
        msg("{given!r} is not a size", given=given[:40]),
        msg("write it as 500, 20kB or 1.5GB"),
    )


def _parse_time(given: str) -> float:
    if (match := _QUANTITY.fullmatch(given.lower())) and match[2] in _SECONDS:
        return time.time() - float(match[1]) * _SECONDS[match[2]]
    try:
        return datetime.fromisoformat(given.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{given!r} is not an age or a date", given=given[:40]),
            msg("write it as 30min, 12h, 7d, 2w, 6mo, 1y or 2025-01-31"),
        ) from None
