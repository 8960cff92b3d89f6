"""Works out which files a step may destroy, keeps them before it runs, and asks about any that it cannot."""

import functools
import glob
import logging
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.files import previews
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.undo import summary
from deskhand.gate.undo.changes import parents, within_any
from deskhand.gate.undo.large_copies import FileCopies, LooseFile
from deskhand.gate.undo.open_step import RunningCall
from deskhand.gate.undo.store import Obstacle, StagingArea, Store
from deskhand.i18n import msg
from deskhand.shell import command_parts
from deskhand.shell.bash_syntax import CommandPart

_HARMLESS = {"cd", "chmod", "chown", "mkdir"}
_REMOVERS = {"mv", "rm", "rmdir", "unlink", "del", "erase", "rd", "remove-item"}
_WRITING_FIND = re.compile(r"-(?:exec|ok|fpr|fls).*")
# With one of these, the shell may give a program other names than the command's text shows.
_EXPANSION = re.compile(r"[$`{(\[%!@,=]|\*\*|~[+-]|\s-\w*t|\s--\s|\b(?:cd|find)\b")
# These refuse a file that has a second link.
_LINK_REFUSERS = {"gzip", "gunzip", "pigz", "xz", "unxz", "lzma", "unlzma", "bzip2", "bunzip2"}

_MAX_SUBJECTS = 20

logger = logging.getLogger(__name__)

_ANNOUNCED_BYTES = 1_000_000_000  # the user is told of a copy that is larger


@dataclass(frozen=True)
class PathsAtRisk:
    """Holds the paths that a call may destroy, as far as that can be known before it runs.

    A hard link keeps a file that is deleted or replaced. One that is rewritten in place needs a copy.
    """

    named: frozenset[str] = frozenset()  # files or folders that the call names
    deleted: frozenset[str] = frozenset()
    replaced: frozenset[str] = frozenset()
    deletes_any: bool = False
    rewrites_any: bool = False
    refuses_links: bool = False
    is_literal: bool = False  # it is a command that changes nothing but what it names

    def deletes(self, path: str) -> bool:
        """Tell whether the call may delete this path."""
        return self.deletes_any or within_any(path, self.deleted)

    def removes(self, path: str) -> bool:
        """Tell whether the call may delete this path, or put another file in its place."""
        return self.deletes(path) or within_any(path, self.replaced)


_ANYTHING = PathsAtRisk(deletes_any=True, rewrites_any=True)


def require_approval(
    call: RunningCall, causes: Sequence[tuple[Sequence[str], str]], command: str | None = None
) -> None:
    """Ask one question about several groups of files, each given with its cause."""
    was_approved = call.approved
    call.authorize(loss_intent(call, causes, command))
    call.approved = was_approved  # the yes was about these files, and not about all that the call may do


def loss_intent(
    call: RunningCall, causes: Sequence[tuple[Sequence[str], str]], command: str | None
) -> Intent:
    """Describe to the policy the loss of groups of files. Each group's cause is worded like an `Obstacle`."""
    files = sorted(Path(path) for paths, _ in causes for path in paths)

    def preview() -> str:
        listing = previews.listing(map(call.workspace.show, files))
        warning = msg("If it changes or deletes these, that is final:\n{listing}", listing=listing)
        return command + "\n" + warning if command else warning

    # With the files as its subjects, a lasting answer gives up only those.
    subjects = () if command or len(files) > _MAX_SUBJECTS else files
    return Intent(
        command=command,
        paths=tuple(PathUse(path, Access.INSPECT) for path in subjects),
        losses=tuple(
            msg(
                "{paths} cannot be kept for undo, as {cause}",
                paths=summary.name_paths(paths, call.workspace),
                cause=cause,
            )
            for paths, cause in causes
        ),
        preview=preview,
    )


def paths_at_risk(call: RunningCall, intent: Intent, is_built_in: bool) -> PathsAtRisk:
    """Work out what a call may destroy. A tool that is not deskhand's own may destroy anything."""
    if intent.effect == Effect.WRITE:
        return _risk_of_file_tool(intent) if is_built_in else _ANYTHING
    if call.tool == "execute_command":  # a job outlasts its step, and so the links that the step holds
        return _risk_of_command(intent, call.workspace.root)
    return _ANYTHING


@dataclass
class Coverage:
    """Secures those files of one step that have no copy in the store's database."""

    call: RunningCall
    command: str | None
    risk: PathsAtRisk
    store: Store
    staging: StagingArea
    _given_up: set[str] = field(default_factory=set)

    def secure(self, files: dict[str, LooseFile], copies: FileCopies, unreadable: list[str]) -> None:
        """Return once each file at risk is kept, or given up by the user. Otherwise raise DENIED."""
        closed = [path for path in unreadable if self.risk.removes(path) and _is_own(path)]
        unlisted = dict.fromkeys(set(closed) - self._given_up, Obstacle.UNREADABLE)
        while unkept := self._hold(files, copies) | unlisted:
            unlisted = {}
            self._ask({path: obstacle.value for path, obstacle in unkept.items()})
            self._given_up.update(unkept)

    def give_up(self, places: list[str], cause: str) -> None:
        """Return if the user lets the step run with no undo for these files and folders."""
        paths = set(places)
        if (root := str(self.call.workspace.root)) in paths:
            paths = (paths - {root}) | {os.path.join(root, name) for name in os.listdir(root)}
        self._ask(dict.fromkeys(paths or [root], cause))

    def _ask(self, causes: Mapping[str, str]) -> None:
        """Ask the user to give up these files, each given with the reason why it cannot be kept."""
        groups: dict[tuple[bool, str], list[str]] = {}
        for path, cause in causes.items():  # what the call names comes first, so that it is not cut off
            groups.setdefault((not within_any(path, self.risk.named), cause), []).append(path)
        ordered = [(paths, cause) for (_, cause), paths in sorted(groups.items())]
        require_approval(self.call, ordered, self.command)

    def _hold(self, files: dict[str, LooseFile], copies: FileCopies) -> dict[str, Obstacle]:
        """Link or copy the files at risk. Returns those that cannot be kept and are not given up."""
        waiting = {path: file for path, file in files.items() if not copies.has(file.info)}
        if not self.risk.rewrites_any:
            unlinked = waiting.keys() - self._link(waiting)
            waiting = {path: waiting[path] for path in unlinked if self.risk.removes(path)}
        at_risk = {path: file for path, file in waiting.items() if _can_be_destroyed(path, file)}
        unkept = copies.add(at_risk, self._given_up, self._progress)
        if self.risk.rewrites_any and not self.risk.refuses_links:
            # Of a file that was given up, a link still undoes a deletion.
            self._link({path: waiting[path] for path in self._given_up & unkept.keys()})
        return {
            path: why for path, why in unkept.items() if path not in self._given_up and os.path.lexists(path)
        }

    def _link(self, files: dict[str, LooseFile]) -> Collection[str]:
        """Link the files, except where a deletion must free their space. Returns those that are linked."""
        is_short = functools.cache(lambda folder: self.store.is_short_of_room(os.path.join(folder, "file")))
        return {
            path
            for path, file in files.items()
            if not (self.risk.deletes(path) and is_short(os.path.dirname(path)))
            if self.staging.link(path, file.info)
        }

    def _progress(self, done: int, total: int) -> None:
        self.call.checkpoint()
        if total > _ANNOUNCED_BYTES:
            message = msg(
                "copying {size}, so that {tool} can be undone",
                size=previews.size_in_words(total),
                tool=self.call.tool,
            )
            self.call.progress(done, total, message)
            if not done:
                logger.warning(message)


def _is_own(folder: str) -> bool:
    """Tell whether a command could open up a folder that cannot be listed, and then empty it."""
    with suppress(OSError):
        return sys.platform != "win32" and os.lstat(folder).st_uid == os.geteuid()
    return False


def _can_be_destroyed(path: str, file: LooseFile) -> bool:
    """Tell whether this user may change or delete a file. Its owner can always get the permission."""
    if sys.platform == "win32" or os.geteuid() in (0, file.info.owner):
        return True
    return os.access(path, os.W_OK) or os.access(os.path.dirname(path), os.W_OK)


def _risk_of_file_tool(intent: Intent) -> PathsAtRisk:
    """Return the risk of a built-in file tool, which replaces a file and never writes into one."""
    paths = {access: {str(use.path) for use in intent.uses if use.access == access} for access in Access}
    # A move to another volume is a copy and a deletion.
    targets = set(map(_device, {os.path.dirname(path) for path in paths[Access.CREATE]}))
    leaving = {path for path in paths[Access.MOVE] if targets - {_device(path)}}
    return PathsAtRisk(
        deleted=frozenset(paths[Access.DELETE] | leaving), replaced=frozenset(paths[Access.WRITE])
    )


def _risk_of_command(intent: Intent, workspace: Path) -> PathsAtRisk:
    """Return the risk of a shell command. A program that is not known here may do anything."""
    if not intent.command:
        return _ANYTHING
    folder = next((use.path for use in intent.uses if use.path.is_dir()), workspace)
    parts = [part for part in command_parts.parts(intent.command) if not part.reads_only]
    named = frozenset(path for part in parts for path in _named(part, folder))
    if not all(_never_rewrites(part, intent.command) for part in parts):
        refuses_links = any(_LINK_REFUSERS.intersection(part.words) for part in parts)
        return PathsAtRisk(named, deletes_any=True, rewrites_any=True, refuses_links=refuses_links)
    removers = [part for part in parts if part.words[0].lower() not in _HARMLESS]
    deleted = frozenset(path for part in removers for path in _named(part, folder))
    is_literal = not parts or _is_literal(intent.command)
    return PathsAtRisk(named, deleted, deletes_any=bool(removers) and not is_literal, is_literal=is_literal)


def _is_literal(command: str) -> bool:
    """Tell whether each program gets just the names that the text shows, with no wrapper such as `xargs`."""
    programs = {part.words[0] for part in command_parts.parts(command) if part.words}
    first_words = {words[0] for piece in re.split(r"[;|\n]|(?<!>)&", command) if (words := piece.split())}
    return first_words <= programs and not _EXPANSION.search(command)


def _never_rewrites(part: CommandPart, command: str) -> bool:
    """Tell whether one part of a command is known never to write into a file."""
    if part.writes or not part.words:
        return False
    if re.search(rf"PATH=|[/\\]{re.escape(part.words[0])}\b", command):  # it may only have a known name
        return False
    if part.words[0] == "find":
        return not any(map(_WRITING_FIND.fullmatch, part.words))
    return part.words[0].lower() in _HARMLESS | _REMOVERS


def _named(part: CommandPart, folder: Path) -> Iterator[str]:
    """Yield the real paths that a part of a command names, with its globs expanded."""
    for word in part.paths:
        if word and "\0" not in word:
            written = os.path.expanduser(word)
            for match in dict.fromkeys([written, *glob.iglob(written, root_dir=folder)]):
                path = folder / match
                yield os.path.realpath(path)
                if os.path.islink(path):
                    yield os.path.join(os.path.realpath(path.parent), path.name)


def _device(path: str) -> int | None:
    """Return the device that a path is on, or would be on if it were made."""
    existing = (each for each in (path, *parents(path)) if os.path.lexists(each))
    return next((os.lstat(each).st_dev for each in existing), None)
