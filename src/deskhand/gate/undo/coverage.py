"""Keeps every file that a step may destroy before it runs, and asks about those that cannot be kept."""

import functools
import logging
import os
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress

from deskhand.files import previews
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.undo import losses, threats
from deskhand.gate.undo.copies import Copies, LooseFile
from deskhand.gate.undo.store import Obstacle, Store, Tray
from deskhand.gate.undo.threats import Threats

logger = logging.getLogger(__name__)

_WORTH_A_WORD_BYTES = 1_000_000_000


def threats_of(call: Call, intent: Intent) -> Threats:
    if intent.effect == Effect.WRITE:
        is_built_in = call.gate.find(call.tool)[0].function.__module__.startswith("deskhand.")
        return threats.of_file_tool(intent) if is_built_in else threats.ANYTHING
    if call.tool == "execute_command":  # a job outlasts its step, and so the links that the step holds
        return threats.of_command(intent, call.workspace.root)
    return threats.ANYTHING


class Coverage:
    """Holds the files of one step that have no copy in the store's database."""

    def __init__(self, call: Call, intent: Intent, threat: Threats, store: Store, tray: Tray) -> None:
        self._call = call
        self._command = intent.command
        self._threat = threat
        self._store = store
        self._tray = tray
        self._given_up: set[str] = set()

    def secure(self, files: dict[str, LooseFile], copies: Copies, unreadable: list[str]) -> None:
        """Return once each file at risk is kept, or given up by the user. Otherwise raise DENIED."""
        closed = [path for path in unreadable if self._threat.removes(path) and _is_own(path)]
        unlisted = dict.fromkeys(set(closed) - self._given_up, Obstacle.UNREADABLE)
        while unkept := self._hold(files, copies) | unlisted:
            unlisted = {}
            self._ask(unkept)
            self._given_up.update(unkept)

    def give_up(self, places: list[str], cause: str) -> None:
        """Return if the user lets the step run with no undo for these files and folders."""
        paths = set(places)
        if (root := str(self._call.workspace.root)) in paths:
            paths = paths - {root} | {os.path.join(root, name) for name in os.listdir(root)} or paths
        self._ask(dict.fromkeys(paths or [root], cause))

    def _ask(self, causes: Mapping[str, str]) -> None:
        groups: dict[tuple[bool, str], list[str]] = {}
        for path, cause in causes.items():  # what the call names comes first, so that it is not cut off
            groups.setdefault((not self._threat.names(path), cause), []).append(path)
        ordered = [(paths, cause) for (_, cause), paths in sorted(groups.items())]
        losses.require_approval_of_all(self._call, ordered, self._command)

    def _hold(self, files: dict[str, LooseFile], copies: Copies) -> dict[str, Obstacle]:
        """Return the files at risk that cannot be kept, and that the user has not given up."""
        waiting = {path: file for path, file in files.items() if not copies.has(file.node)}
        if self._threat.rewrites_any:
            at_risk = {path: file for path, file in waiting.items() if _can_be_destroyed(path, file)}
        else:
            unlinked = waiting.keys() - self._link(waiting)
            removed = {path: waiting[path] for path in unlinked if self._threat.removes(path)}
            at_risk = {path: file for path, file in removed.items() if _can_be_destroyed(path, file)}
        unkept = copies.add(at_risk, self._given_up, self._progress)
        if self._threat.rewrites_any and not self._threat.refuses_links:
            # Of a file that was given up, a link still undoes a deletion.
            self._link({path: waiting[path] for path in self._given_up & unkept.keys()})
        return {
            path: why for path, why in unkept.items() if path not in self._given_up and os.path.lexists(path)
        }

    def _link(self, files: dict[str, LooseFile]) -> Collection[str]:
        """Link the files, except where a deletion must free their space. Returns those that are linked."""
        is_short = functools.cache(lambda folder: self._store.is_short_of_room(os.path.join(folder, "file")))
        return {
            path
            for path, file in files.items()
            if not (self._threat.deletes(path) and is_short(os.path.dirname(path)))
            if self._tray.link(path, file.node)
        }

    def _progress(self, done: int, total: int) -> None:
        self._call.checkpoint()
        if total > _WORTH_A_WORD_BYTES:
            message = f"copying {previews.size_in_words(total)}, so that {self._call.tool} can be undone"
            self._call.progress(done, total, message)
            if not done:
                logger.warning(message)


def _is_own(folder: str) -> bool:
    """Tell whether a command could open up a folder that cannot be listed, and then empty it."""
    with suppress(OSError):
        return sys.platform != "win32" and os.lstat(folder).st_uid == os.geteuid()
    return False


def _can_be_destroyed(path: str, file: LooseFile) -> bool:
    """Tell whether this user may change or delete a file. Its owner can always get the permission."""
    if sys.platform == "win32" or os.geteuid() in (0, file.node.owner):
        return True
    return os.access(path, os.W_OK) or os.access(os.path.dirname(path), os.W_OK)
