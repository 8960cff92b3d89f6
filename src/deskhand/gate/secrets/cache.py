"""Keeps what was found out about a folder for the next process. Losing it costs only time."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

VERSION = 1
_UNUSED_SECONDS = 30 * 86_400
# File times move in ticks, so a second change in the tick of the first would not show.
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


def stamp(status: os.stat_result) -> int:
    """Return a number that changes whenever a file or a folder's list of names does, or 0 if it may not."""
    changed = status.st_ctime_ns
    tick = _TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
    if abs(time.time_ns() - changed) < tick:
        return 0
    return changed + status.st_ino


def identity(path: str | Path) -> tuple[int, int] | None:
    """Return the device and inode, which a rename keeps, or None if the path leads nowhere."""
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return None


class CacheFile:
    """Stores JSON about one folder. `key` stands for the rules that the data was made under."""

    def __init__(self, home: Path, kind: str, subject: str, key: str) -> None:
        self._path = home / "index" / f"{kind}-{hashlib.sha256(os.fsencode(subject)).hexdigest()[:32]}.json"
        self._key = key

    def load(self) -> dict[str, Any]:
        """Return the stored data, or nothing if it is missing, damaged or made under another key."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if (stored["version"], stored["key"]) == (VERSION, self._key):
                return dict(stored["data"])
        return {}

    def save(self, data: dict[str, Any]) -> None:
        """Store the data if that can be done, and remove cache files that have long been unused."""
        from deskhand.files.write import write_atomically

        with suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            for other in self._path.parent.iterdir():
                if time.time() - other.stat().st_mtime > _UNUSED_SECONDS:
                    other.unlink()
            stored = {"version": VERSION, "key": self._key, "data": data}
            write_atomically(self._path, json.dumps(stored).encode())
