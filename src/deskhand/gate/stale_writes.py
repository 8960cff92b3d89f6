"""Remembers which version of each file a session has read, so that it overwrites nobody else's change."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from deskhand.database import Database, Schema
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access, Effect, Intent
from deskhand.gate.policy.reasons import PolicyRequest
from deskhand.gate.workspace import Workspace
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.gate.undo.change_log import ChangeLog
    from deskhand.gate.undo.changes import FileInfo

MAX_HASHED_BYTES = 8_000_000  # a larger file is known by its size and time alone

Stamp = tuple[int, int]  # a file's size and time, which is what the undo log knows of it

SCHEMA = Schema(
    "reads",
    (
        """
        CREATE TABLE reads (
            run TEXT NOT NULL, path BLOB NOT NULL, size INTEGER NOT NULL, mtime INTEGER NOT NULL,
            digest TEXT NOT NULL, PRIMARY KEY (run, path)
        ) WITHOUT ROWID
        """,
    ),
)


class Reader(NamedTuple):
    """Says who reads and writes files in one call."""

    tool: str
    workspace: Workspace
    run_id: str
    by_model: bool
    can_resume: bool  # so what it reads is stored for the next turn
    change_log: Callable[[], "ChangeLog"]  # tells the session's own changes from other people's


class FileVersion(NamedTuple):
    """Identifies what a file held at one moment."""

    size: int
    mtime: int  # in ns
    digest: str

    @classmethod
    def of(cls, path: Path) -> "FileVersion | None":
        """Describe the file as it is now. Returns None if no regular file can be read there."""
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode):
                digest = _digest(path) if 0 < status.st_size <= MAX_HASHED_BYTES else ""
                return cls(status.st_size, status.st_mtime_ns, digest)
        return None

    @property
    def stamp(self) -> Stamp:
        """Return the size and time, which is all that the undo log knows of a version."""
        return self.size, self.mtime

    def is_like(self, other: "FileVersion") -> bool:
        """Tell whether two versions have the same content. A large file is judged by its time."""
        if self.size != other.size:
            return False
        return self.digest == other.digest if self.size <= MAX_HASHED_BYTES else self.mtime == other.mtime


def _digest(path: Path) -> str:
    # `hashlib.file_digest` would first clear a large buffer, which takes longer than hashing a small file.
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while piece := file.read(65_536):
            digest.update(piece)
    return digest.hexdigest()


class ReadTracker:
    """Tracks the file versions that a session has seen, and refuses a write over any other.

    It lasts as long as its reader's memory: a task, a chat, an MCP connection, a batch or a toolbox.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[Path, FileVersion] = {}
        self._runs: set[str] = set()  # those of this session that may have changed files

    @property
    def _seen(self) -> Collection[Path]:
        """Return the files of which the reader may have seen some version. A subclass may know of more."""
        return self._known

    def resume(self, runs: Iterable[str]) -> None:
        """Take up what the earlier turns of a conversation read. They are given oldest first."""
        self._database.require(SCHEMA)
        for run in runs:
            self._runs.add(run)
            rows = self._database.query("SELECT path, size, mtime, digest FROM reads WHERE run = ?", (run,))
            self._known |= {Path(os.fsdecode(path)): FileVersion(*version) for path, *version in rows}

    def require_current(self, reader: Reader, intent: Intent) -> None:
        """Raise CONFLICT if the call would overwrite a change that this session has not seen."""
        if not self._seen or intent.effect == Effect.READ or intent.appends or intent.edits:
            return
        if changed := [path for path in _overwritten(reader, intent) if self._is_stale(reader, path)]:
            name = reader.workspace.show(changed[0])
            message = msg(
                "{name} has changed since you read it, and this would overwrite that change", name=name
            )
            hint = msg("read {name} again, then make your change to what it holds now", name=name)
            raise DeskhandError(Code.CONFLICT, message, hint, {"path": name})

    @contextmanager
    def track(self, reader: Reader, intent: Intent) -> Iterator[None]:
        """Note what the call in the body reads and writes."""
        # Taken beforehand, so that a save in the middle of a read counts as not seen.
        versions = {path: FileVersion.of(path) for path in self._shown(reader, intent)}
        # An edit keeps somebody else's change, but does not show it.
        unseen = {use.path for use in intent.uses if intent.edits and self._is_stale(reader, use.path)}
        if intent.effect != Effect.READ:
            self._runs.add(reader.run_id)
        try:
            yield
        except DeskhandError as error:
            if error.code == Code.UNREADABLE:  # or a file that is no longer text could never be replaced
                self._note(reader, versions)
            raise
        if intent.effect == Effect.WRITE and not intent.appends:
            versions |= {path: it for path, it in self._written(reader, intent).items() if path not in unseen}
        self._note(reader, versions)

    def note_excerpts(self, reader: Reader, paths: Iterable[Path]) -> None:
        """Note files of which the caller saw a few lines. That is not reading a changed file again."""
        self._note(reader, {path: FileVersion.of(path) for path in set(paths) if path not in self._seen})

    def _shown(self, reader: Reader, intent: Intent) -> Iterator[Path]:
        if intent.command is not None:
            for path, is_whole in PolicyRequest(reader.tool, intent, reader.workspace).shown_by_command():
                if is_whole or path not in self._seen:
                    yield path
        elif intent.effect in (Effect.READ, Effect.EXTERNAL) and not intent.excerpts:
            yield from (use.path for use in intent.uses if use.access == Access.READ)

    def _written(self, reader: Reader, intent: Intent) -> dict[Path, FileVersion | None]:
        written: dict[Path, FileVersion | None] = {}
        for earlier, use in zip((None, *intent.uses), intent.uses, strict=False):
            if use.access == Access.CREATE and earlier and earlier.access == Access.MOVE:
                written |= self._moved(earlier.path, use.path)
            # A model knows what it wrote. A script that never reads a file may overwrite it freely.
            elif use.access in (Access.CREATE, Access.WRITE) and (reader.by_model or use.path in self._seen):
                written[use.path] = FileVersion.of(use.path)
        return written

    def _moved(self, source: Path, destination: Path) -> dict[Path, FileVersion | None]:
        inside = list(self._known) if destination.is_dir() else [source]
        return {
            destination / path.relative_to(source): self._known.get(path)
            for path in inside
            if path.is_relative_to(source)
        }

    def _note(self, reader: Reader, versions: dict[Path, FileVersion | None]) -> None:
        found = {path: version for path, version in versions.items() if version}
        self._known.update(found)
        if not (found and reader.can_resume):
            return
        with suppress(DeskhandError):  # on a full disk, a call that has done its work must not fail here
            self._database.require(SCHEMA)
            for path, version in found.items():
                values = (reader.run_id, os.fsencode(path), *version)
                self._database.query("REPLACE INTO reads VALUES (?, ?, ?, ?, ?)", values)

    def _is_stale(self, reader: Reader, path: Path) -> bool:
        """Tell whether somebody else has changed the file since the session read it."""
        known = self._known.get(path)
        if known is None or (now := FileVersion.of(path)) is None or now.is_like(known):
            return False
        return now.stamp not in self._own_versions(reader, path, known)

    def _own_versions(self, reader: Reader, path: Path, known: FileVersion) -> set[Stamp | None]:
        """List each size and time that this session's own steps, undone or not, made of the known version."""

        log = reader.change_log()
        reached: set[Stamp | None] = {None, known.stamp}  # a file that it made from nothing is its own too
        changes = []
        names = [str(path)]
        for name in names:  # the list grows by the names that the file was moved from
            for it in log.of_path(name):
                if it.step.run not in self._runs or not it.change.attributed:
                    continue
                if it.origin and it.origin not in names:
                    names.append(it.origin)
                if it.change.before or not it.origin:
                    changes.append((_stamp(it.change.before), _stamp(it.change.after)))
        # A step leads forwards and its undo leads back, in any order.
        links = [*changes, *((after, before) for before, after in changes if after)]
        while further := {end for start, end in links if start in reached} - reached:
            reached |= further
        # The known size and time with another content is somebody's quick or careful edit.
        return reached - {known.stamp}


def _stamp(node: "FileInfo | None") -> Stamp | None:
    return (node.size, node.mtime) if node else None


def _overwritten(reader: Reader, intent: Intent) -> list[Path]:
    if intent.command is not None:
        return PolicyRequest(reader.tool, intent, reader.workspace).replaced_by_command()
    return [use.path for use in intent.uses if use.access == Access.WRITE]
