"""Decides what an undo or a redo does to each repository that the changes touched.

A repository that nobody has used since goes back exactly. One that was used keeps all that it has now, and
only regains the objects, branches, tags and stashes that the changes took from it.
"""

import mmap
import os
import re
import stat
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from deskhand.gate.undo import git_paths, restore_plan
from deskhand.gate.undo.changes import (
    Change,
    FileInfo,
    Observer,
    alike,
    combine,
    is_file,
    is_folder,
    origins,
    walk,
)
from deskhand.gate.undo.store import Store, read_small
from deskhand.i18n import msg

# The layout of git's index file.
_HEADER = struct.Struct(">4sII")
_ENTRY = struct.Struct(">24xI12x20sH")  # the mode, the object and the flags, between fields of the cache
_EXTENSION = struct.Struct(">4sI")
_NAMING_OBJECTS = (b"TREE", b"REUC", b"link")
_CHECKSUM_BYTES = 20
_EXTENDED = 0x4000
_PREFIX_LENGTH = re.compile(b"[\x80-\xff]*[\x00-\x7f]")  # version 4 says how much of the last path to drop

_STASH = "refs/stash"
_STASH_LOG = f"logs/{_STASH}"
_USERS_OWN = ("refs/heads/", "refs/tags/")

_Reader = Callable[[str], bytes]  # from a name in the git folder, such as `refs/stash`, to its content

# Editors rewrite these in the background, which is no use of the repository.
_ROUTINE = ("index", "FETCH_HEAD")


def without_refreshes(changes: Iterable[Change], store: Store) -> list[Change]:
    """Leave out each rewrite of an index that staged nothing."""
    return [
        it
        for it in changes
        if not (_is_index(it.path) and _same_staged(store.content(it.before), store.content(it.after)))
    ]


def reconcile(
    changes: Sequence[Change], store: Store, since: float, opened: Mapping[str, FileInfo]
) -> tuple[list[Change], dict[str, list[str]]]:
    """Reduce changes that began at the time `since` to those that are safe to take back.

    Also returns the git folders that were used since, each with a note for every branch that has moved on.
    """
    by_git_folder: dict[str | None, list[Change]] = {}
    for change in changes:
        by_git_folder.setdefault(git_paths.git_folder_of(change.path), []).append(change)
    safe = by_git_folder.pop(None, [])
    inside = {folder: _merge_indexes(group, store) for folder, group in by_git_folder.items() if folder}
    used = {folder for folder, group in inside.items() if _was_used(folder, group, store, since, opened)}
    moves = origins([it for group in inside.values() for it in combine(group).changes.values()])
    for folder in sorted(used):
        earlier = os.path.dirname(moves.get(os.path.join(folder, "HEAD"), ""))
        if earlier in inside and not os.path.lexists(earlier):
            safe += _moved_whole(earlier, folder)
            del inside[earlier], inside[folder]
    moved_branches = {}
    for folder, group in inside.items():
        if folder not in used:
            safe += group
        elif any(change.visible for change in group):
            lost = _LostHistory(folder, combine(group).changes, store)
            safe += lost.changes
            moved_branches[folder] = lost.moved
    return safe, moved_branches


def _is_index(path: str) -> bool:
    return os.path.basename(path) == "index" and git_paths.git_folder_of(path) is not None


def _merge_indexes(changes: list[Change], store: Store) -> list[Change]:
    """Let each change to an index end where the next began, or as the file is, if the same is staged."""
    following: dict[str, FileInfo | None] = {}  # by path, what the change after this one found there
    merged = list(changes)
    for position, (path, before, after, *_) in reversed(list(enumerate(changes))):
        if not _is_index(path):
            continue
        if path in following:
            found = following[path]
            content = store.content(found)
        else:
            found = Observer()(path)
            content = read_small(path, found.size) if found and is_file(found) else None
        if not alike(after, found) and _same_staged(store.content(after), content):
            merged[position] = merged[position]._replace(after=found)
        following[path] = before
    return merged


def _was_used(
    git_folder: str, changes: list[Change], store: Store, since: float, opened: Mapping[str, FileInfo]
) -> bool:
    """Tell whether anyone has worked in a repository since the changes began."""
    infos = [
        info for change in changes if change.path == git_folder for info in (change.before, change.after)
    ]
    if any(info and not is_folder(info) for info in infos):
        return False  # a worktree's pointer is an ordinary file, and version 1 never looked inside
    if not os.path.isdir(git_folder):
        return any(change.after for change in combine(changes).changes.values())
    if restore_plan.has_conflicts(
        [it for it in changes if not it.path.endswith("FETCH_HEAD")], store, opened
    ):
        return True
    touched = {change.path for change in changes}
    return any(
        not is_folder(info)
        and info.mtime > since * 1e9
        and path not in touched
        and os.path.basename(path) not in _ROUTINE
        and os.lstat(path).st_ctime > since
        for path, info in walk(git_folder, "", [])
    )


def _moved_whole(earlier: str, now: str) -> Iterable[Change]:
    """Describe a repository as if it had been moved with all that it holds today."""
    for path, info in walk(now, "", []):
        yield Change(path, None, info)
        yield Change(earlier + path[len(now) :], info, None)


class _LostHistory:
    """Works out how to give a repository back what some changes took, while all that it has stays.

    Undoing `changes` adds what is missing. `moved` has a note for each branch that has moved on since.
    """

    def __init__(self, git_folder: str, total: dict[str, Change], store: Store) -> None:
        self._git_folder = git_folder
        self._total = total
        self._store = store
        self._observe = Observer()
        self.moved: list[str] = []
        self.changes: list[Change] = []
        if os.path.isdir(git_folder):
            self.changes += self._lost_objects()
            self._restored = {change.path for change in self.changes}
            self._regain_references()
            self._regain_stashes()

    def _lost_objects(self) -> Iterator[Change]:
        """Yield the deletions of objects that are still missing."""
        for path, change in self._total.items():
            is_object = git_paths.is_object(path, self._git_folder) and "info" not in Path(path).parts[-3:]
            if is_object and change.before and not change.after and self._observe(path) is None:
                yield change

    def _regain_references(self) -> None:
        """Bring back the deleted branches and tags whose commits are there and names are free."""
        names = {Path(path).relative_to(self._git_folder).as_posix() for path in self._total}
        before, after, now = (
            _read_references(names, read) for read in (self._read_before, self._read_after, self._read_now)
        )
        for name, commit in sorted(before.items()):
            if not name.startswith(_USERS_OWN) or after.get(name) == commit:
                continue
            present = now.get(name) or self._read_now(name).strip()
            if present and present != commit:
                self.moved.append(
                    msg("{name} was at {commit}", name=name.split("/", 2)[2], commit=os.fsdecode(commit[:12]))
                )
            elif not present and name not in after and self._has_object(commit) and self._is_free(name, now):
                self._write(name, commit + b"\n")

    def _regain_stashes(self) -> None:
        """Bring back the dropped stashes whose commits are there."""
        lines = self._read_now(_STASH_LOG).splitlines(keepends=True)
        known = {line.split()[1] for line in (*lines, *self._read_after(_STASH_LOG).splitlines())}
        dropped = [
            line
            for line in self._read_before(_STASH_LOG).splitlines(keepends=True)
            if line.split()[1] not in known and self._has_object(line.split()[1])
        ]
        if dropped:  # as the oldest, so that the user's own stashes keep their numbers
            self._write(_STASH_LOG, b"".join([*dropped, *lines]))
            if not lines:
                self._write(_STASH, dropped[-1].split()[1] + b"\n")

    def _is_free(self, name: str, now: dict[str, bytes]) -> bool:
        """Tell whether no branch is in the way, as `fix` is of `fix/login` and the other way round."""
        prefixes = [parent.as_posix() for parent in Path(name).parents]
        is_blocked = any(it in now or is_file(self._observe(self._path(it))) for it in prefixes[:-1])
        return not (
            is_blocked or self._observe(self._path(name)) or any(it.startswith(f"{name}/") for it in now)
        )

    def _has_object(self, name: bytes) -> bool:
        """Tell whether `git gc` has spared an object. A branch without its commit would break git."""
        digits = os.fsdecode(name)
        loose = self._path(f"objects/{digits[:2]}/{digits[2:]}")
        if os.path.exists(loose) or loose in self._restored:
            return True
        for path in self._restored:
            if path.endswith(".idx") and _pack_lists(
                self._store.content(self._total[path].before) or b"", digits
            ):
                return True
        for listing in Path(self._path("objects/pack")).glob("*.idx"):
            with (
                suppress(OSError, ValueError),
                listing.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if _pack_lists(content, digits):
                    return True
        return False

    def _write(self, name: str, content: bytes) -> None:
        """Add a change whose undoing gives a file of the git folder this content."""
        folder = self._observe(self._git_folder)
        assert folder is not None
        info = FileInfo(stat.S_IFREG | 0o644, len(content), time.time_ns(), 0, folder.owner, folder.group)
        path = self._path(name)
        self.changes.append(
            Change(path, info._replace(content=self._store.add(content)), self._observe(path))
        )

    def _read_before(self, name: str) -> bytes:
        change = self._total.get(self._path(name))
        return (self._store.content(change.before) or b"") if change else self._read_now(name)

    def _read_after(self, name: str) -> bytes:
        change = self._total.get(self._path(name))
        return (self._store.content(change.after) or b"") if change else self._read_now(name)

    def _read_now(self, name: str) -> bytes:
        return Path(self._path(name)).read_bytes() if is_file(self._observe(self._path(name))) else b""

    def _path(self, name: str) -> str:
        return str(Path(self._git_folder, name))


def _read_references(names: set[str], read: _Reader) -> dict[str, bytes]:
    """Read the packed references, and over them those of `names` that have files of their own."""
    pairs = (line.split() for line in read("packed-refs").splitlines() if line[:1].isalnum())
    found = {os.fsdecode(pair[1]): pair[0] for pair in pairs if len(pair) == 2}
    loose = {name: read(name).strip() for name in {*names, *found} if name.startswith(_USERS_OWN)}
    return found | {name: commit for name, commit in loose.items() if commit.isalnum()}


def _pack_lists(pack_index: bytes | mmap.mmap, digits: str) -> bool:
    """Tell whether a pack's index lists the object with these hex digits."""
    with suppress(ValueError):
        return pack_index.find(bytes.fromhex(digits)) >= 0
    return False


def _same_staged(one: bytes | None, other: bytes | None) -> bool:
    """Tell whether two index files stage the same. False if one is absent or cannot be understood.

    `git status` rewrites the rest of the file, which is only a cache.
    """
    if one is None or other is None:
        return False
    try:
        return one == other or _parse_index(one) == _parse_index(other)
    except (struct.error, ValueError):
        return False


def _parse_index(index: bytes) -> list[object]:
    """List the entries, and the extensions that name objects."""
    signature, version, count = _HEADER.unpack_from(index)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index")
    entries: list[object] = []
    start = _HEADER.size
    for _ in range(count):
        mode, name, flags = _ENTRY.unpack_from(index, start)
        path = start + _ENTRY.size + (2 if flags & _EXTENDED else 0)
        if version == 4 and (prefix := _PREFIX_LENGTH.match(index, path)):
            path = prefix.end()
        end = index.index(b"\0", path)
        entries.append((mode, name, flags, index[start + _ENTRY.size : end]))
        start = end + 1 if version == 4 else start + (end - start + 8) // 8 * 8
    while start < len(index) - _CHECKSUM_BYTES:
        kind, size = _EXTENSION.unpack_from(index, start)
        start += _EXTENSION.size + size
        if kind in _NAMING_OBJECTS:
            entries.append(index[start - size : start])
    return entries
