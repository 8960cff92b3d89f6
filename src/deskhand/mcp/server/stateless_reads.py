"""Remembers the reads of HTTP clients that have no session, and so only a name and a connection.

A connection belongs to one client, but a client opens many. What a connection has read holds for it.
For any other file, it counts as having read whatever clients of the same name have, even the oldest version.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.database import Database
from deskhand.errors import DeskhandError
from deskhand.gate.intent import Intent
from deskhand.gate.stale_writes import FileVersion, Reader, ReadTracker


@dataclass
class SharedReads:
    """Holds what all the clients of one name have read."""

    # The version of each file that they read, or None if they have read several.
    only_version: dict[Path, FileVersion | None] = field(default_factory=dict)
    refused: set[Path] = field(default_factory=set)
    reread: dict[Path, FileVersion] = field(default_factory=dict)  # by the read that followed a refusal


class StatelessReads(ReadTracker):
    """Tracks the reads of one connection, and falls back on those of its client's name."""

    def __init__(self, database: Database, shared: SharedReads) -> None:
        super().__init__(database)
        self._shared = shared

    @property
    def _seen(self) -> Collection[Path]:
        return self._shared.only_version

    def require_current(self, reader: Reader, intent: Intent) -> None:
        """Refuse a write over a file that changed since it was read, and remember that refusal."""
        try:
            super().require_current(reader, intent)
        except DeskhandError as error:
            path = reader.workspace.locate(error.details.get("path", "."))
            if path not in self._known:  # the client may well read it again on yet another connection
                self._shared.reread.pop(path, None)
                self._shared.refused.add(path)
            raise

    def _note(self, reader: Reader, versions: dict[Path, FileVersion | None]) -> None:
        super()._note(reader, versions)
        shared = self._shared
        for path, version in versions.items():
            if not version:
                continue
            first = shared.only_version.setdefault(path, version)
            if first and not first.is_like(version):
                shared.only_version[path] = None
            if path in shared.refused and reader.run_id not in self._runs:  # a call that only reads
                shared.refused.discard(path)
                shared.reread[path] = version

    def _is_stale(self, reader: Reader, path: Path) -> bool:
        if path in self._known or path not in self._seen:
            return super()._is_stale(reader, path)
        now = FileVersion.of(path)
        seen = (self._shared.only_version[path], self._shared.reread.get(path))
        return now is not None and not any(version and now.is_like(version) for version in seen)
