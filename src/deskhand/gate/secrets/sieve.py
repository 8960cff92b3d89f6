"""Picks, by name alone, the entries that the index of secrets keeps."""

import hashlib
import os
import re
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.policy.rules import Rule
from deskhand.gate.undo.changes import LOCATION_PREFIX

ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ENDINGS = (".git", *ARCHIVES)
_ANY_NAME = (
    *sensitive.ANY_SECRET_NAME,
    re.compile(rf"\.(?:{'|'.join(re.escape(ending[1:]) for ending in _ENDINGS)})/"),
    re.compile(re.escape(f"/{LOCATION_PREFIX}")),
)


class Sieve:
    """Passes what may be secret or restricted, git's folders, and archives, which may get a stand-in."""

    def __init__(self, rules: list[Rule], workspace: Path) -> None:
        self._tests = [rule.path_test(workspace) for rule in rules]
        # A copy of a restricted file has its name, though the rule does not fit it.
        self._ruled_names = {os.path.basename(rule.path.rstrip("/*")) for rule in rules if rule.path}
        places = [(rule.path, rule.suffix, rule.place(workspace)) for rule in rules]
        basis = ([pattern.pattern for pattern in _ANY_NAME], places, rules and (workspace, Path.home()))
        self.key = hashlib.sha256(ascii(basis).encode()).hexdigest()

    def among(self, folder: str, names: list[str]) -> set[str]:
        """Return those of a folder's names that pass."""
        joined = f"/{'/'.join(names).lower()}/"
        if not self._tests and not any(pattern.search(joined) for pattern in _ANY_NAME):
            return set()
        return {name for name in names if self.is_suspect(folder, name) or name.lower().endswith(_ENDINGS)}

    def is_suspect(self, folder: str, name: str) -> bool:
        if sensitive.SECRET_NAME.fullmatch(name) or name.startswith(LOCATION_PREFIX):
            return True
        return name in self._ruled_names or any(test(f"{folder}/{name}") for test in self._tests)
