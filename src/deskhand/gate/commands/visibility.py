"""Decides what one command sees outside its writable folders, and explains what it did not see."""

import glob
import os
import re
import shlex
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from deskhand.gate.call import Call
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.secrets.programs import words_of
from deskhand.gate.workspace import Workspace, is_too_wide
from deskhand.shell import blocked, caches, environment, programs, repositories, tool_settings, toolchains
from deskhand.shell.parse import parts
from deskhand.shell.sandbox import Confinement, Sandbox, trusted_program
from deskhand.shell.view import holds_a_home, trace, within

_MOST_NAMES = 3
_FILE_PROGRAMS = frozenset(
    {"touch", "mkdir", "rmdir", "cp", "mv", "rm", "ln", "chmod", "tee", "truncate", "sed"}
)
_NOT_FILES = (Path("/dev"), Path("/proc"), Path("/run/user"))


class Visibility:
    """Fills in a confinement's view. `named` are the real paths in the command's text."""

    def __init__(
        self, call: Call, confinement: Confinement, command: str, cwd: Path, named: set[Path]
    ) -> None:
        self._call = call
        self._policy = call.gate.policy
        self._confinement = confinement
        self._view = confinement.view
        self._command = command
        self._cwd = cwd
        self._named = named
        self._words = [word for part in parts(command) for word in part.paths]
        self._settings: set[Path] = set()
        self._suspects: set[Path] = set()
        self._explained: set[Path] = set()

    def show_users_files(self, roots: list[Path], sandbox: Sandbox) -> None:
        """Show those of the user's files outside the roots that this command may read."""
        outside = {path for path in self._named if not within(path, roots) and os.path.exists(path)}
        shown = {self._cwd, *filter(self._was_allowed, outside)}
        shown |= sandbox.show_from_tmp([*self._words, *re.findall(r"/tmp/[^\s'\":;&|<>(),]+", self._command)])
        # Git would take a part of the work tree that it cannot see for deleted, and commit that.
        if self._may_run_git() and (tree := repositories.enclosing(roots[0])) and repositories.storage(tree):
            shown.add(tree)
        for path in sorted(path for path in shown if not self._confinement.shows(path)):
            is_plain = os.path.isfile(path) or (os.path.isdir(path) and not is_too_wide(path))
            if is_plain and not within(path, _NOT_FILES):
                if self._view.add(path) and os.path.isdir(path) and not self._is_secret(path):
                    self._confinement.borrowed.add(path)
                self._suspects.add(path)
        for store in sensitive.credential_stores():
            if os.path.exists(store) and not self._policy.hides(store):
                self._view.add(store)
        # The user may know a folder by a link to it, and so may the scripts of its virtual environment.
        for word in (os.getenv("PWD", ""), str(Path.home()), *map(os.path.expanduser, self._words)):
            if os.path.isabs(word):
                real, links = trace(word)
                if links and (self._confinement.shows(real) or holds_a_home(real)):
                    self._view.links |= links

    def show_toolchains(self, roots: list[Path]) -> None:
        """Show toolchains and their settings."""
        writable = self._confinement.writable
        # Setting any other variable does not ask, so it must not open a folder.
        approved = {k: v for k, v in self._confinement.variables.items() if environment.steers_programs(k)}
        variables = {**os.environ, **approved}
        folders = {*roots, self._cwd, *self._confinement.borrowed}
        venvs = toolchains.environments(folders, self._command, self._cwd)
        found = toolchains.find(variables, writable, venvs)
        self._view.update(found.view)
        self._suspects |= _secret_names(found)
        self._settings.update(filter(sensitive.is_settings, _secret_names(found)))
        git = trusted_program("git", roots)
        git_files, named_by_git = tool_settings.of_git(git, variables) if git else ([], [])
        for path in named_by_git:
            self._view.add(path, writable)
        for file in filter(os.path.isfile, (*git_files, *tool_settings.of_package_managers(variables))):
            if real := self._view.add(file, writable):
                self._settings.add(real)
        self._suspects |= self._settings

    def show_caches(self) -> None:
        """Show the package caches, but for those that are the command's to write anyway or are denied."""
        confinement = self._confinement
        # An install may be in a script that the command names.
        text = " ".join([self._command, *words_of(self._command, self._cwd)])
        # Each overlay slows the start, and these programs start no package manager.
        may_build = not all(part.reads_only or _is_plain(part.words) for part in parts(self._command))
        own = caches.folder_of(self._call.workspace.root, self._call.gate.home)
        for cache in caches.find(os.environ, text, own, network=confinement.network):
            real = self._view.add(cache.place, confinement.writable)
            if real and (cache.is_used or may_build) and not within(real, confinement.emptied):
                confinement.caches.append(replace(cache, place=real))

    def suspects(self) -> set[Path]:
        """The files in view outside the roots and the borrowed folders that may be secret."""
        return self._suspects

    def clean_settings(self) -> None:
        """Take the logins out of each settings file in view, unless the command was allowed to read it."""
        confinement = self._confinement
        for file in self._settings - confinement.read_only:
            allowed = file in self._named and self._was_allowed(file)
            if (
                not (allowed or self._policy.guards(file))
                and (cleaned := tool_settings.without_credentials(file)) is not None
            ):
                confinement.stand_ins[file] = cleaned

    def explain(self, output: str) -> list[str]:
        """Name what the command looked for outside its view, once, and say how to grant it."""
        start = Workspace(self._cwd)
        wanted = [*map(_meant, sorted(self._named)), *map(start.locate, blocked.missing_paths(output))]
        hidden = [path for path in dict.fromkeys(wanted) if path not in self._explained and self._hides(path)]
        self._explained.update(hidden)
        if not hidden:
            return []
        names = ", ".join(map(str, hidden[:_MOST_NAMES])) + (", …" if hidden[_MOST_NAMES:] else "")
        folder = hidden[0] if os.path.isdir(hidden[0]) else hidden[0].parent
        grant = "FOLDER" if is_too_wide(folder) or holds_a_home(folder) else shlex.quote(str(folder))
        return [
            f"the sandbox hides the user's other files, so the command did not see {names}. "
            f"The user can grant a folder with `deskhand policy allow --path {grant} --only outside`; "
            "or pass sandbox: false, which asks the user"
        ]

    def _may_run_git(self) -> bool:
        return any(not part.reads_only or part.words[:1] == ("git",) for part in parts(self._command))

    def _hides(self, path: Path) -> bool:
        if self._confinement.shows(path) or within(path, (*_NOT_FILES, self._call.gate.home)):
            return False
        return (os.path.isfile(path) or os.path.isdir(path)) and path not in (Path("/"), Path("/tmp"))

    def _was_allowed(self, path: Path) -> bool:
        """Whether the user or a rule has allowed a path outside the workspace that the command names."""
        if self._call.gate.mode != Mode.AUTO or not self._call.may_read(path):
            return True  # the policy asked about it, and the call has passed
        intent = Intent(Effect.READ, (PathUse(path, Access.INSPECT),))
        return self._policy.decide(self._call.tool, intent, Mode.AUTO).action == "allow"

    def _is_secret(self, folder: Path) -> bool:
        return within(folder, sensitive.credential_stores())


def _meant(path: Path) -> Path:
    """Return the folder of a pattern, or of a file that is yet to be made. Any other path stays."""
    if os.path.lexists(path):
        return path
    if glob.has_magic(str(path)):
        return next(filter(os.path.isdir, path.parents))
    return path if is_too_wide(path.parent) else path.parent


def _is_plain(words: tuple[str, ...]) -> bool:
    return (
        not words
        or words[0] in _FILE_PROGRAMS
        or programs.takes_any_argument(words[0])
        or words[0] == "printf"
    )


@lru_cache(maxsize=16)
def _secret_names(found: toolchains.Toolchains) -> frozenset[Path]:
    return frozenset(
        Path(file) for file in found.files if sensitive.SECRET_NAME.fullmatch(os.path.basename(file))
    )
