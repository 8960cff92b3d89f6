"""Finds the files that may be secret or restricted, and the git repositories, below a command's folders."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from deskhand.files import entries
from deskhand.gate.gate import Gate

# Folder -> the names in it.
Listing = Mapping[str, list[str]]


@dataclass(frozen=True)
class Found:
    suspects: set[Path]  # may be secret, or restricted by a rule
    repositories: set[Path]  # folders that hold a `.git`


class SecretIndex:
    """Finds what may be secret or restricted, looking again only in folders whose names have changed."""

    def __init__(self, gate: Gate) -> None:
        self._policy = gate.policy
        self._seen: tuple[object, dict[str, tuple[list[str], list[str]]]] = (None, {})

    def look(self, roots: Iterable[Path]) -> Found:
        listing = _walk(roots)
        return Found(self._among(listing), {Path(top) for top, names in listing.items() if ".git" in names})

    def _among(self, listing: Listing) -> set[Path]:
        rules, is_suspect = self._policy.path_rules(), self._policy.sieve()
        before = self._seen[1] if self._seen[0] == rules else {}
        seen = {}
        for folder, names in listing.items():
            known = before.get(folder)
            if known is None or known[0] != names:
                known = (names, list(filter(is_suspect, (f"{folder}/{name}" for name in names))))
            seen[folder] = known
        self._seen = (rules, seen)
        return {Path(path) for _, found in seen.values() for path in found}


def _walk(roots: Iterable[Path]) -> Listing:
    listing = {}
    for root in roots:
        for folder, folders, files in entries.walk(root):
            listing[folder] = [*folders, *files]
            if ".git" in folders:
                folders.remove(".git")
    return listing
