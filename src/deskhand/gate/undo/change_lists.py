"""Orders and folds changes for a person, so that the user's own files come first.

`diff`, `undo`, `history` and reports all list changes this way. It decides only what is shown: undo restores
every change, folded or not.
"""

import os
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from deskhand.files.globs import compile_glob
from deskhand.files.walk import IgnoreFiles
from deskhand.gate.intent import Effect
from deskhand.gate.undo import git_paths, summary
from deskhand.gate.undo.changes import (
    Change,
    FileInfo,
    alike,
    combine,
    info_at,
    is_file,
    is_folder,
    same_attributes,
    same_content,
    within,
)
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.store import Store, read_small
from deskhand.gate.workspace import BUILD_FOLDERS

MAX_UNFOLDED = 10  # of the changes in a folded folder that look like the user's own
MAX_COMPARED_BYTES = 50_000_000  # of a file that may have been touched, or written again as it was

# People also give these names to folders of their own.
_ORDINARY_NAMES = frozenset({"build", "dist", "target", "vendor", "venv"})
_GENERATED_NAMES = BUILD_FOLDERS - _ORDINARY_NAMES
# A virtual environment, a conda environment and a cache can have any name, and hold one of these.
_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_LOCK_FILES = frozenset(
    {"package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "deno.lock"}
    | {"uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "Pipfile.lock", "Cargo.lock", "go.sum"}
    | {"Gemfile.lock", "composer.lock", "packages.lock.json", "pubspec.lock", "mix.lock", "flake.lock"}
)

_NetChange = tuple[Change, str | None]  # with the path that it was moved from


class Rank(IntEnum):
    """Says how early in a list a change comes."""

    OWN = 0
    LOCK_FILE = 1
    IGNORED_FILE = 2
    FOLDED = 3


class ListedChange(NamedTuple):
    """Holds one line of a list: a change, or a folder that stands for the changes in it."""

    rank: Rank
    item: summary.ChangeSummary
    change: Change | None  # None for a folded folder
    paths: int = 1  # how many changed files and folders it stands for


class ChangeLister:
    """Lists the changes of one run: all of them, one step's, or those that an undo of it makes."""

    def __init__(self, journal: Journal, run: str) -> None:
        self._journal = journal
        self._run = run
        self._root = journal.root
        self._ignore_files = IgnoreFiles(journal.root)

    def summaries(self, changes: Sequence[Change]) -> list[summary.ChangeSummary]:
        """Return just the descriptions of `lines`."""
        return [line.item for line in self.lines(changes)]

    def lines(self, changes: Sequence[Change], globs: Sequence[str] = ()) -> list[ListedChange]:
        """Return what the changes come to, folded and in order, without those of time alone.

        With `globs`, only the paths that fit one are listed. A folded folder then opens if a glob names it,
        or if nothing else fits.
        """
        combined = {path: it for path, it in combine(changes).changes.items() if not _is_only_touched(it)}
        net = self._selected(summary.net_changes(list(combined.values())), globs)
        single, folded = self._grouped(net, combined)
        named = {name for glob in globs for name in glob.split("/")}
        opened = [it for it in folded if globs and (not single or os.path.basename(it) in named)]
        lines = [
            self._line(pair, rank)
            for rank, pairs in [(None, single), *((Rank.FOLDED, folded.pop(it)) for it in opened)]
            for pair in pairs
            if not self._is_written_as_it_was(pair)
        ]
        lines += [self._folded_line(folder, pairs, combined.get(folder)) for folder, pairs in folded.items()]
        filled = {above for line in lines for above in PurePosixPath(line.item["path"]).parents}

        def order(line: ListedChange) -> tuple[Rank, bool, str]:
            """Put a folder with nothing to show after the files, as a test run leaves such folders behind."""
            path = line.item["path"]
            is_bare = line.rank == Rank.OWN and path.endswith("/") and line.item["change"] == "created"
            return line.rank, is_bare and PurePosixPath(path) not in filled, path

        return sorted(lines, key=order)

    def _selected(self, net: list[_NetChange], globs: Sequence[str]) -> list[_NetChange]:
        """Keep the changes whose path, old path, or a folder above either fits a glob."""
        tests = [compile_glob(self._relative_glob(glob)) for glob in globs]

        def fits(path: str | None) -> bool:
            names = self._show(path).split("/") if path else []
            prefixes = ("/".join(names[:count]) for count in range(len(names), 0, -1))
            return any(test(prefix) or test(f"/{prefix}") for prefix in prefixes for test in tests)

        if not globs or {".", "./", self._root} & set(globs):
            return net
        return [(change, source) for change, source in net if fits(change.path) or fits(source)]

    def _relative_glob(self, glob: str) -> str:
        """Spell a glob as the workspace shows paths."""
        if os.path.isabs(glob) and within(glob, self._root):
            glob = "." + glob[len(self._root) :]
        return glob.replace(os.sep, "/").rstrip("/")

    def _grouped(
        self, net: list[_NetChange], combined: dict[str, Change]
    ) -> tuple[list[_NetChange], dict[str, list[_NetChange]]]:
        """Split changes into those that get a line of their own, and those of each folded folder."""
        fold_of = partial(self._fold_of, combined, {self._root: None})
        single: list[_NetChange] = []
        folded: dict[str, list[_NetChange]] = {}
        for change, source in net:
            is_a_folder = is_folder(change.after or change.before)
            folder = fold_of(change.path if is_a_folder else os.path.dirname(change.path))
            if folder and (source is None or fold_of(os.path.dirname(source))):
                folded.setdefault(folder, []).append((change, source))
            else:
                single.append((change, source))
        for folder, pairs in list(folded.items()):
            if len(own := self._own(folder, pairs, combined)) <= MAX_UNFOLDED:
                single += own
                folded[folder] = [pair for pair in pairs if pair not in own]
            if all(change.path == folder for change, _ in folded[folder]):
                single += folded.pop(folder)
        return single, folded

    def _fold_of(self, combined: dict[str, Change], found: dict[str, str | None], folder: str) -> str | None:
        """Return the outermost folded folder that is this one or holds it. `found` keeps the answers."""
        if folder not in found:
            above = os.path.dirname(folder)
            outer = self._fold_of(combined, found, above) if above != folder else None
            found[folder] = outer or (folder if self._folds(folder, combined) else None)
        return found[folder]

    def _folds(self, folder: str, combined: dict[str, Change]) -> bool:
        """Tell whether a folder holds dependencies, or what is built or ignored."""
        if within(self._root, folder):
            return False
        return os.path.basename(folder) in _ORDINARY_NAMES or self._is_generated(folder, combined)

    def _is_generated(self, folder: str, combined: dict[str, Change]) -> bool:
        """Tell whether more than an ordinary name says that a folder is not the user's own work."""
        name = os.path.basename(folder)
        markers = (os.path.join(folder, marker) for marker in _MARKERS)
        return (
            name in _GENERATED_NAMES
            or name.endswith(".egg-info")
            or self._ignore_files.ignores(folder, is_a_folder=True)
            or any(marker in combined or os.path.lexists(marker) for marker in markers)
        )

    def _own(self, folder: str, pairs: list[_NetChange], combined: dict[str, Change]) -> list[_NetChange]:
        """Return the changes in a folded folder that may be the user's own work.

        Those are what a file tool did, and all changes to a folder that was there already and has nothing
        against it but its name, such as a `build` that holds scripts.
        """
        is_new = folder in combined and not (combined[folder].before and combined[folder].after)
        if not (is_new or self._is_generated(folder, combined)):
            return pairs
        return [pair for pair in pairs if pair[0].path in self._changed_by_file_tools]

    @cached_property
    def _changed_by_file_tools(self) -> set[str]:
        calls = self._journal.audit.calls(self._run)
        steps = {call.step for call in calls if call.parent is None and call.effect == Effect.WRITE}
        logged = self._journal.log.of_run(self._run) if steps else []
        return {it.change.path for it in logged if it.step.number in steps}

    def _line(self, pair: _NetChange, rank: Rank | None) -> ListedChange:
        change, source = pair
        item = summary.summarize(change, source, self._journal.workspace)
        return ListedChange(self._rank(change.path, item) if rank is None else rank, item, change)

    def _rank(self, path: str, item: summary.ChangeSummary) -> Rank:
        is_a_folder = item["path"].endswith("/")
        if is_a_folder and git_paths.git_folder_of(os.path.join(path, "HEAD")) == path:
            return Rank.FOLDED
        if os.path.basename(path) in _LOCK_FILES:
            return Rank.LOCK_FILE
        return Rank.IGNORED_FILE if self._ignore_files.ignores(path, is_a_folder=is_a_folder) else Rank.OWN

    def _folded_line(self, folder: str, pairs: list[_NetChange], own: Change | None) -> ListedChange:
        item = summary.ChangeSummary(path=f"{self._show(folder)}/", change="modified")
        if own and not (own.before and own.after):
            item["change"] = "created" if own.after else "deleted"
        item["files"] = sum(not is_folder(change.after or change.before) for change, _ in pairs)
        if not all(change.attributed for change, _ in pairs):
            item["unattributed"] = True
        return ListedChange(Rank.FOLDED, item, None, len(pairs))

    def _is_written_as_it_was(self, pair: _NetChange) -> bool:
        """Tell whether a file has the bytes that it had, where its digests cannot say."""
        (path, before, after, *_), source = pair
        if source or not (before and after and is_file(before) and _same_but_for_content(before, after)):
            return False
        store = self._journal.store
        old = read_version(store, before, MAX_COMPARED_BYTES, path)
        return old is not None and old == read_version(store, after, MAX_COMPARED_BYTES, path)

    def _show(self, path: str) -> str:
        return self._journal.workspace.show(Path(path))


def count_paths(lines: Iterable[ListedChange]) -> int:
    """Count the changed files and folders that some lines stand for."""
    return sum(line.paths for line in lines)


def read_version(store: Store, info: FileInfo | None, limit: int, path: str) -> bytes | None:
    """Read a version of a file from the store, or from `path` if it is still there as it was.

    No file gives no bytes. Returns None for one that is over `limit` or is not to be had.
    """
    if info is None or not is_file(info):
        return b""
    if info.size > limit:
        return None
    data = store.content(info)
    if data is None and alike(info_at(path), info):
        data = read_small(path, info.size)
    return data


def _is_only_touched(change: Change) -> bool:
    before, after = change.before, change.after
    return bool(before and after and _same_but_for_content(before, after) and same_content(before, after))


def _same_but_for_content(one: FileInfo, other: FileInfo) -> bool:
    """Tell whether two versions have the same size, permissions, owner and attributes."""
    first, second = ((it.size, it.mode, it.owner, it.group) for it in (one, other))
    return first == second and same_attributes(one, other)
