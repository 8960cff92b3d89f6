"""Finds the calls of a command that could cost a repository its history. Only git makes those unasked."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress

from deskhand.gate.undo.git import paths as git_paths
from deskhand.gate.undo.nodes import Node, node_at
from deskhand.gate.undo.tracking.consent import Consent
from deskhand.shell.interception.calls import FileCall

# A commit or a checkout of the user's changes one of these.
_SIGNS_OF_USE = ("HEAD", "logs/HEAD")


class HistoryGuard:
    """What git has just added counts too: without a new commit's objects, its branch is broken."""

    def __init__(self, consent: Consent, before: Callable[[], Mapping[str, Node | None]]) -> None:
        self._consent = consent
        self._before = before  # by path, what was there before the command
        self._scratch: set[str] = set()  # what other programs have made inside a git folder
        self._locks: dict[str, int] = {}  # by the file that a git library has locked, its thread
        self._moved_from: dict[str, str] = {}

    def note_new(self, call: FileCall) -> None:
        if ".git" not in call.path:
            return
        if call.path.endswith(".lock"):
            self._locks[call.path.removesuffix(".lock")] = call.thread
        elif not _follows_gits_rules(call):
            self._scratch.add(call.path)

    def note_move(self, source: str, destination: str) -> None:
        """Remember where a git folder's file was at first, as it stays the user's under a new name."""
        if ".git" in source:
            self._moved_from[destination] = self._moved_from.get(source, source)

    def forget_moves(self) -> None:
        self._moved_from.clear()

    def permits(self, call: FileCall, path: str) -> bool:
        """Tell whether the command may overwrite, move or delete what is at a path."""
        storage = git_paths.storage_of(path)
        if storage is None or not git_paths.is_vital(path, storage) or _follows_gits_rules(call):
            return True
        # A library deletes a reference, and its reflog, once it has locked the reference.
        if self._locks.get(path.replace("/logs/refs/", "/refs/")) == call.thread:
            return True
        if path in self._scratch and path not in self._moved_from:
            return True
        if all(map(self._is_runs_own, (path, *(f"{storage}/{name}" for name in _SIGNS_OF_USE)))):
            return True
        return self._consent.to_change_repository(storage, path)

    def _is_runs_own(self, path: str) -> bool:
        path = self._moved_from.get(path, path)
        node = self._before()[path] if path in self._before() else node_at(path)
        return node is None or self._consent.is_made_by_run(path, node)


def _follows_gits_rules(call: FileCall) -> bool:
    """Tell whether a call is git's, or is how a git library commits a lock file or adds to a reflog."""
    if call.path.endswith(".lock") or (
        not call.destination and call.flags & os.O_APPEND and "/logs/" in call.path
    ):
        return True
    with suppress(OSError):
        return os.path.basename(os.readlink(f"/proc/{call.thread}/exe")).partition("-")[0] == "git"
    return False
