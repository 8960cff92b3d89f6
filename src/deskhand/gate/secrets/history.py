"""Finds every version of a secret or restricted file that a git repository holds."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Policy
from deskhand.gate.secrets.cache import CacheFile, stamp
from deskhand.gate.secrets.index import NameFilter
from deskhand.shell import repositories

# The first search of a repository reads all its trees. A command that does not use git waits less for that.
_LONG_SEARCH_SECONDS, _SHORT_SEARCH_SECONDS = 600, 2
_MOST_BYTES = 1_000_000
_EVERYTHING = ("--all", "--reflog", "--ignore-missing")


class SecretHistory:
    """Knows the secret versions in one repository's commits, stashes, reflogs and index.

    Only ids and names are stored, never content.
    """

    def __init__(self, git: str, top: Path, name_filter: NameFilter, policy: Policy, home: Path) -> None:
        self.top = top
        self._git = git
        self._name_filter = name_filter
        self._policy = policy
        self._file = CacheFile(home, "history", str(top), name_filter.key)
        stored = self._file.load()
        self._tips: list[str] = stored.get("tips", [])  # all that these commits reach has been searched
        self._stamp: int = stored.get("stamp", 0)
        self._places: list[str] = stored.get("places", [])  # the files and folders that the stamp is of
        self._is_slow: bool = stored.get("slow", False)
        # By the id of each version: its path, and whether it is a secret. Others may be restricted by a rule.
        self._versions: dict[str, tuple[str, bool]] = stored.get("versions", {})
        # For each version that is a file with content: the paths that have it in the index. None until asked.
        self._holders: dict[str, list[str]] | None = stored.get("holders")
        self._texts: dict[str, bytes] = {}

    def hidden(self) -> dict[str, Path]:
        """Return the versions that commands must not see, by id."""
        # Many versions share a name.
        hides = cache(
            lambda name, is_secret: self._policy.hides_version(self.top / name, is_secret=is_secret)
        )
        return {
            blob: self.top / name
            for blob, (name, is_secret) in self._versions.items()
            if hides(name, is_secret)
        }

    def replaceable(self, ids: Collection[str]) -> set[str]:
        """Return those of the versions that are files, and that no ordinary tracked file is a copy of."""
        if ids and self._holders is None:
            request = "".join(f"{blob}\n" for blob in self._versions).encode()
            kinds = repositories.run_git(
                self._git, self.top, "cat-file", "--batch-check", request=request
            ).decode()
            holders: dict[str, list[str]] = {blob: [] for blob in re.findall(r"(\w+) blob [1-9]", kinds)}
            index = os.fsdecode(repositories.run_git(self._git, self.top, "ls-files", "-z", "--stage"))
            for blob, name in re.findall(r"\d+ (\w+) \d\t([^\0]+)", index):
                if blob in holders:
                    holders[blob].append(name)
            self._holders = holders
            self._save()
        return {
            blob
            for blob, names in (self._holders or {}).items()
            if blob in ids and all(self._hides_copy(blob, name) for name in names)
        }

    def _hides_copy(self, blob: str, name: str) -> bool:
        return name == self._versions[blob][0] or self._policy.hides(self.top / name)

    def contents(self, ids: set[str]) -> dict[str, bytes]:
        """Return the content of these versions, by id. One that is too large to read is empty."""
        if missing := sorted(ids - self._texts.keys(), key=lambda blob: not self._versions[blob][1]):
            read = dict(repositories.read_blobs(self._git, self.top, missing, _MOST_BYTES))
            self._texts |= dict.fromkeys(missing, b"") | read
        return {blob: self._texts[blob] for blob in ids}

    def in_ordinary_files(self, lines: set[str]) -> set[str]:
        """Return those of the lines that a tracked file holds which commands may read."""
        if not lines:
            return set()
        found = set(repositories.grep(self._git, self.top, lines))
        ordinary = {file for file in {file for file, _ in found} if not self._policy.hides(file)}
        return {line for file, line in found if file in ordinary}

    def update(self, *, patient: bool) -> None:
        """Search what git has stored since the last time. Unless `patient`, a slow search is put off."""
        if (self._is_slow and not patient) or self._is_current():
            return
        stamps = self._stamp_places()
        try:
            self._search(_LONG_SEARCH_SECONDS if patient else _SHORT_SEARCH_SECONDS)
            self._stamp, self._places = _combined(stamps.values()), list(stamps)
            self._is_slow, self._holders = False, None
        except subprocess.TimeoutExpired:
            if patient:
                message = f"the history of {self.top} could not be searched for secrets in time"
                raise DeskhandError(Code.TIMEOUT, message, "pass sandbox: false, which asks") from None
            self._is_slow = True
        self._save()

    def _save(self) -> None:
        progress = {"tips": self._tips, "stamp": self._stamp, "places": self._places, "slow": self._is_slow}
        self._file.save(progress | {"versions": self._versions, "holders": self._holders})

    def _search(self, seconds: float) -> None:
        tips = repositories.run_git(
            self._git, self.top, "rev-list", "--no-walk", *_EVERYTHING, timeout=seconds
        )
        listed = repositories.run_git(
            self._git,
            self.top,
            *("rev-list", "--objects", "--indexed-objects", "--missing=allow-any", *_EVERYTHING, "--stdin"),
            request="".join(f"^{tip}\n" for tip in self._tips).encode(),
            timeout=seconds,
        )
        suspects = {}
        for line in os.fsdecode(listed).split("\n"):
            blob, _, name = line.partition(" ")
            folder, _, last = f"{self.top}/{name}".rpartition("/")
            if name and blob not in self._versions and self._name_filter.is_suspect(folder, last):
                suspects[blob] = name
        found = {blob: (name, False) for blob, name in suspects.items()}
        named = (blob for blob, name in suspects.items() if sensitive.SECRET_NAME.fullmatch(Path(name).name))
        for blob, content in repositories.read_blobs(self._git, self.top, named, _MOST_BYTES):
            found[blob] = (suspects[blob], sensitive.is_secret(self.top / suspects[blob], content))
        self._versions = self._versions | found
        if listed:  # or else git may have failed
            self._tips = tips.decode().split()

    def _is_current(self) -> bool:
        """Tell whether nothing that a search starts from has changed since the last one."""
        return bool(self._stamp) and _combined(map(_stamp_of, self._places)) == self._stamp

    def _stamp_places(self) -> dict[str, int]:
        """Return the stamps of the files and folders in which git notes all that a search starts from.

        A search finds only what refs, reflogs and indexes reach, so the folders of loose objects, which are
        up to 256, need no look. Git changes a ref by way of a lock file, which changes its folder's time.
        """
        storage = repositories.storage(self.top) if os.path.lexists(self.top / ".git") else self.top
        if not storage:
            return {}
        stamps: dict[str, int] = {}

        def folders_in(place: str) -> list[str]:
            stamps[place] = _stamp_of(place)  # first, so that a folder made during the listing shows later
            with suppress(OSError), os.scandir(place) as entries:
                return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            return []

        shared = [f"{storage}/{name}" for name in ("packed-refs", "refs/stash", "objects/pack")]
        if not storage.is_relative_to(self.top):
            shared.append(f"{self.top}/.git")  # a file, which may come to point elsewhere
        stamps |= {place: _stamp_of(place) for place in shared}
        for folder in (str(storage), *folders_in(f"{storage}/worktrees")):
            own = (f"{folder}/{name}" for name in ("HEAD", "index", "logs/HEAD", "FETCH_HEAD", "reftable"))
            stamps |= {place: _stamp_of(place) for place in own}
            waiting = [f"{folder}/refs"]
            while waiting:
                waiting += folders_in(waiting.pop())
        return stamps


def _stamp_of(place: str) -> int:
    """Return a file's or folder's `stamp`, or 1 if there is none."""
    try:
        return stamp(os.stat(place))
    except (FileNotFoundError, NotADirectoryError):
        return 1
    except OSError:
        return 0


def _combined(stamps: Iterable[int]) -> int:
    """Return one number that changes when any of the stamps does, or 0 if that cannot be told."""
    each = tuple(stamps)
    return hash(each) if each and all(each) else 0
