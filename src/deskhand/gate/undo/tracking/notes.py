"""What a tracker has seen, written down before each change so that a killed step can still be undone."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deskhand.gate.undo.nodes import Node, from_json

VERSION = 1


class Notes:
    """A file of JSON lines. Each gives a path its earlier state, or an identity the node it is kept as."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "notes"
        self._descriptor = -1

    def add(self, key: str, node: Node | None) -> None:
        # A full disk must not stop a deletion. The step itself works from memory.
        with suppress(OSError):
            if self._descriptor < 0:
                self._path.parent.mkdir(0o700, exist_ok=True)
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.write(
                self._descriptor, f"[{json.dumps(key)},{json.dumps(node) if node else 'null'}]\n".encode()
            )

    def read(self) -> Iterator[tuple[str, Node | None]]:
        """Yield the notes in order. A later one replaces an earlier one with the same key."""
        with suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # the last line may be cut short
                    key, fields = json.loads(line)
                    yield key, from_json(fields)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def clear(self) -> None:
        self.close()
        self._path.unlink(missing_ok=True)
