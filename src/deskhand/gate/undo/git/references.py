"""Gives a repository back what some changes took from it, while all that it has now stays."""

import mmap
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from deskhand.gate.undo.git import paths
from deskhand.gate.undo.nodes import Change, Node, Observer, is_file
from deskhand.gate.undo.store import Store

_STASH = "refs/stash"
_STASH_LOG = f"logs/{_STASH}"
_PACKED = "packed-refs"
_USERS_OWN = ("refs/heads/", "refs/tags/")

Reader = Callable[[str], bytes]  # from a name in the git folder, such as `refs/stash`, to its content


class Regained:
    """Holds the `changes` whose undoing adds what is missing, and the branches that have `moved` on."""

    def __init__(self, storage: str, total: dict[str, Change], store: Store) -> None:
        self._storage = storage
        self._total = total
        self._store = store
        self._observe = Observer()
        self.moved: list[str] = []
        self.changes = list(self._lost_objects()) if os.path.isdir(storage) else []
        self._restored = {change.path for change in self.changes}
        if os.path.isdir(storage):
            self._regain_references()
            self._regain_stashes()

    def _lost_objects(self) -> Iterator[Change]:
        for path, change in self._total.items():
            is_object = paths.is_object(path, self._storage) and "info" not in Path(path).parts[-3:]
            if is_object and change.before and not change.after and self._observe(path) is None:
                yield change

    def _regain_references(self) -> None:
        names = {Path(path).relative_to(self._storage).as_posix() for path in self._total}
        before, after, now = (_references(names, read) for read in (self._earlier, self._later, self._now))
        for name, commit in sorted(before.items()):
            if not name.startswith(_USERS_OWN) or after.get(name) == commit:
                continue
            present = now.get(name) or self._now(name).strip()
            if present and present != commit:
                self.moved.append(f"{name.split('/', 2)[2]} was at {os.fsdecode(commit[:12])}")
            elif not present and name not in after and self._has_object(commit) and self._is_free(name, now):
                self._write(name, commit + b"\n")

    def _regain_stashes(self) -> None:
        lines = self._now(_STASH_LOG).splitlines(keepends=True)
        known = {line.split()[1] for line in (*lines, *self._later(_STASH_LOG).splitlines())}
        dropped = [
            line
            for line in self._earlier(_STASH_LOG).splitlines(keepends=True)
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
            if path.endswith(".idx") and _lists(self._store.content(self._total[path].before) or b"", digits):
                return True
        for listing in Path(self._path("objects/pack")).glob("*.idx"):
            with (
                suppress(OSError, ValueError),
                listing.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                if _lists(content, digits):
                    return True
        return False

    def _write(self, name: str, content: bytes) -> None:
        folder = self._observe(self._storage)
        assert folder is not None
        node = Node(stat.S_IFREG | 0o644, len(content), time.time_ns(), 0, folder.owner, folder.group)
        path = self._path(name)
        self.changes.append(
            Change(path, node._replace(content=self._store.add(content)), self._observe(path))
        )

    def _earlier(self, name: str) -> bytes:
        change = self._total.get(self._path(name))
        return (self._store.content(change.before) or b"") if change else self._now(name)

    def _later(self, name: str) -> bytes:
        change = self._total.get(self._path(name))
        return (self._store.content(change.after) or b"") if change else self._now(name)

    def _now(self, name: str) -> bytes:
        return Path(self._path(name)).read_bytes() if is_file(self._observe(self._path(name))) else b""

    def _path(self, name: str) -> str:
        return str(Path(self._storage, name))


def _references(names: set[str], read: Reader) -> dict[str, bytes]:
    """Read the packed references, and over them those of `names` that have files of their own."""
    pairs = (line.split() for line in read(_PACKED).splitlines() if line[:1].isalnum())
    found = {os.fsdecode(pair[1]): pair[0] for pair in pairs if len(pair) == 2}
    loose = {name: read(name).strip() for name in {*names, *found} if name.startswith(_USERS_OWN)}
    return found | {name: commit for name, commit in loose.items() if commit.isalnum()}


def _lists(pack_index: bytes | mmap.mmap, digits: str) -> bool:
    with suppress(ValueError):
        return pack_index.find(bytes.fromhex(digits)) >= 0
    return False
