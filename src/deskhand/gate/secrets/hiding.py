"""Hides secret and restricted files from one command."""

import os
from collections.abc import Iterable
from pathlib import Path

from deskhand.gate.call import Call
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.secrets.index import Found
from deskhand.gate.undo.journal import Journal
from deskhand.shell import blocked, repositories
from deskhand.shell.sandbox import Confinement, trusted_program

# Keys in these are packages' test data, and a covered file would keep its package from being removed.
_DEPENDENCIES = frozenset({"node_modules", "site-packages"})
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_STAND_IN = f"{blocked.STAND_IN}\n".encode()


class Hiding:
    """Adds to a command's confinement what keeps secrets from it. `named` are the paths in its text."""

    def __init__(
        self, call: Call, confinement: Confinement, roots: list[Path], named: set[Path], found: Found
    ) -> None:
        self._call = call
        self._policy = call.gate.policy
        self._roots = roots
        self._named = named
        self.confinement = confinement
        shelves = call.gate.resource(Journal).store.shelves()[1:]
        self._own = {call.gate.home, *filter(os.path.isdir, map(Path, shelves))}
        self._hide({*found.suspects, *self._policy.denied_places()})
        self._pin()

    def _hide(self, suspects: set[Path]) -> None:
        stores = list(filter(os.path.exists, sensitive.credential_stores()))
        # The policy asked about just these, or a rule allows them.
        asked = {path for path in self._named if not self._call.may_read(path) or _within(path, stores)}
        asked = {path for path in asked if not self._denies("execute_command", path)}
        hidden = {store.resolve() for store in stores if self._policy.hides(store)} - asked
        hidden |= {Path(name) for name in _SYSTEM_SECRETS if os.access(name, os.R_OK)}
        hidden |= {Path(os.environ.get("XAUTHORITY") or Path.home() / ".Xauthority").resolve()}
        secrets: set[Path] = set()
        for path in sorted(suspects):
            if os.path.islink(path) or not hidden.isdisjoint(path.parents):
                continue
            if self._policy.hides(path) and not self._was_allowed(path, asked):
                (hidden if self._policy.guards(path) else secrets).add(path)
            elif self._is_guarded(path, asked) and self.confinement.read_only.isdisjoint(path.parents):
                self.confinement.read_only.add(path)
        self._to_pin = hidden | self._own
        secrets = {path for path in secrets if _DEPENDENCIES.isdisjoint(self._inner(path))}
        self._cover(hidden | secrets, shown_if_staged=secrets)
        for path in asked:
            if os.path.exists(path) and not self.confinement.emptied.isdisjoint(path.parents):
                may_change = _within(path, self._roots) and not self._denies("write_file", path)
                (self.confinement.writable if may_change else self.confinement.read_only).add(path)
        self.confinement.emptied |= self._own

    def _cover(self, paths: set[Path], shown_if_staged: set[Path]) -> None:
        """git must see no change in a covered file, or `git add -A` would commit the cover."""
        self.confinement.emptied |= set(filter(os.path.isdir, paths))
        files = set(filter(os.path.isfile, paths))
        self.confinement.stand_ins |= dict.fromkeys(files, _STAND_IN)
        ours = {file for file in files if _within(file, [*self._roots, *self.confinement.borrowed])}
        if not ours or not (git := trusted_program("git", self.confinement.writable)):
            return
        staged = repositories.staged(git, ours & shown_if_staged)
        for file, content in staged.items():
            # `git show` gives that much anyway.
            self.confinement.stand_ins[file] = content
            if file.stat().st_size == len(content) and file.read_bytes() == content:
                del self.confinement.stand_ins[file]
        if untracked := ours - staged.keys():
            self.confinement.git_ignore = repositories.ignore_file(git, sorted(untracked))

    def _pin(self) -> None:
        """What is kept for its place must not get away by the renaming of a folder above it."""
        guarded = (path for path in self.confinement.read_only if self._policy.guards(path))
        for path in (*self._to_pin, *guarded):
            if os.path.exists(path) and (os.path.isdir(path) or not self._policy.hides(Path("/", path.name))):
                self.confinement.writable |= {
                    folder
                    for folder in path.parents
                    if _within(folder, self._roots)
                    and not _within(folder, self.confinement.read_only | self.confinement.emptied)
                }

    def _was_allowed(self, path: Path, asked: set[Path]) -> bool:
        if path in asked:
            return True
        in_asked_folder = not asked.isdisjoint(path.parents) and not sensitive.is_secret(path)
        return in_asked_folder and not self._denies("execute_command", path)

    def _is_guarded(self, path: Path, asked: set[Path]) -> bool:
        return self._policy.guards(path) and (not _within(path, asked) or self._denies("write_file", path))

    def _denies(self, tool: str, path: Path) -> bool:
        intent = Intent(Effect.READ, (PathUse(path, Access.INSPECT),))
        return self._policy.decide(tool, intent, Mode.AUTO).action == "deny"

    def _inner(self, path: Path) -> tuple[str, ...]:
        return next((path.relative_to(root).parts for root in self._roots if path.is_relative_to(root)), ())


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)
