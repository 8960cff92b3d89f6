"""What the policy means for one command's view of the file system."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from deskhand.files import entries
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.undo.journal import Journal
from deskhand.gate.workspace import Workspace, is_too_wide
from deskhand.shell import blocked, caches, programs, repositories
from deskhand.shell.parse import Part, parts
from deskhand.shell.sandbox import Confinement, trusted_program

# Folder -> the names in it.
Listing = Mapping[str, list[str]]

# Keys in these are packages' test data, and a covered file would keep its package from being removed.
_DEPENDENCIES = frozenset({"node_modules", "site-packages"})
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_STAND_IN = f"{blocked.STAND_IN}\n".encode()


def controls_changed(command: str, cwd: Path) -> set[Path]:
    """The files that steer git or deskhand which a command plainly means to change. The policy asks."""
    changed = set()
    for part in parts(command):
        if part.reads_only:
            continue
        program, *args = part.words or ("",)
        for path in _named(part, cwd):
            inside_git = path.parts[path.parts.index(".git") + 1 :] if ".git" in path.parts else ()
            if path.name == sensitive.WORKSPACE_POLICY or set(inside_git) & set(repositories.CONTROL_FILES):
                changed.add(path)
            elif program == "rm":
                folder = path if path.name == ".git" else path / ".git"
                changed |= {
                    file for name in repositories.CONTROL_FILES if os.path.exists(file := folder / name)
                }
        tree = repositories.enclosing(cwd) if programs.changes_git_config(program, args) else None
        if tree and (folder_of_tree := repositories.storage(tree)):
            changed.add(folder_of_tree / "config")
    return changed


class Plan:
    """Made after the policy has passed the call, so what the command names has been allowed."""

    def __init__(self, call: Call, command: str, cwd: Path, *, network: bool) -> None:
        self._call = call
        self._policy = call.gate.policy
        self._roots = [call.workspace.root, *self._policy.granted_folders()]
        self._changing = controls_changed(command, cwd)
        self._named = {path for part in parts(command) for path in _named(part, cwd)}
        self.confinement = Confinement(network, writable={*self._roots, *caches.folders(os.environ, command)})
        self.absent_controls: set[Path] = set()  # no mount can keep a file from being made
        journal = call.gate.resource(Journal)
        self._own = {call.gate.home, *filter(os.path.isdir, map(Path, journal.store.shelves()[1:]))}
        listing = journal.scanned(call) or _walk(self._roots)
        self._guard_controls(listing)
        self._hide(self._suspects(listing))
        self._pin()
        if (
            call.gate.mode != Mode.AUTO
            and not call.approved
            and all(part.reads_only for part in parts(command))
        ):
            # It runs unasked on the parser's word, so hold it to that.
            self.confinement.read_only |= self.confinement.writable

    def _guard_controls(self, listing: Listing) -> None:
        root = self._call.workspace.root
        trees = {Path(folder) for folder, names in listing.items() if ".git" in names}
        trees = {tree for tree in trees if sensitive.BUILD_FOLDERS.isdisjoint(self._inner(tree))}
        if (own := repositories.enclosing(root)) and (own == root or not is_too_wide(own)):
            trees.add(own)
        controls = {root / sensitive.WORKSPACE_POLICY}
        for tree in trees:
            storage = repositories.storage(tree)
            if storage is None or not (tree == own or self._is_writable(storage)):
                continue
            if tree == own and (tree / ".git").is_file():
                controls.add(tree / ".git")
            inside = {
                f / name for f in repositories.git_folders(storage) for name in repositories.CONTROL_FILES
            }
            controls |= inside
            # As a mount of its own it cannot be swapped for a copy.
            if not self._is_writable(storage) or self._changing.isdisjoint(inside):
                self.confinement.writable.add(storage)
        for path in controls:
            if any(changed.is_relative_to(path.resolve()) for changed in self._changing):
                continue
            if not os.path.lexists(path):
                self.absent_controls.add(path)
            elif self._is_writable(real := path.resolve()):
                self.confinement.read_only.add(real)

    def _suspects(self, listing: Listing) -> set[Path]:
        return {*self._call.gate.resource(_Suspects).among(listing), *self._policy.denied_places()}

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
        ours = {file for file in files if _within(file, self._roots)}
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

    def _is_writable(self, path: Path) -> bool:
        return _within(path, self.confinement.writable)

    def _inner(self, path: Path) -> tuple[str, ...]:
        return next((path.relative_to(root).parts for root in self._roots if path.is_relative_to(root)), ())


class _Suspects:
    """Finds what may be secret or restricted, looking again only in folders whose names have changed."""

    def __init__(self, gate: Gate) -> None:
        self._policy = gate.policy
        self._seen: tuple[object, dict[str, tuple[list[str], list[str]]]] = (None, {})

    def among(self, listing: Listing) -> set[Path]:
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


def _named(part: Part, cwd: Path) -> Iterator[Path]:
    return (Workspace(cwd).locate(word) for word in part.paths)


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


def _walk(roots: Iterable[Path]) -> Listing:
    listing = {}
    for root in roots:
        for folder, folders, files in entries.walk(root):
            listing[folder] = [*folders, *files]
            if ".git" in folders:
                folders.remove(".git")
    return listing
