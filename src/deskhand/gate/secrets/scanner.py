"""Owns what a gate knows of where its secrets are: on disk, and in git's history."""

import threading
from pathlib import Path

from deskhand.gate.gate import Gate
from deskhand.gate.secrets.history import SecretHistory
from deskhand.gate.secrets.index import SecretIndex


class SecretScanner:
    """Holds the index of secret files, and the history of each repository that a call has met."""

    def __init__(self, gate: Gate) -> None:
        self.index = SecretIndex(gate)
        self._gate = gate
        self._histories: dict[tuple[Path, str], SecretHistory] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, gate: Gate) -> "SecretScanner":
        """Return the gate's scanner, which lasts as long as the gate does."""
        return gate.resource(cls)

    def history(self, git: str, top: Path, *, patient: bool) -> SecretHistory:
        """Return the history of a work tree or a bare repository, brought up to date."""
        name_filter = self.index.name_filter()
        key = (top, name_filter.key)
        with self._lock:
            if key not in self._histories:
                self._histories[key] = SecretHistory(
                    git, top, name_filter, self._gate.policy, self._gate.home
                )
            self._histories[key].update(patient=patient)
            return self._histories[key]

    def close(self) -> None:
        """Stop watching folders, and store the index for the next process."""
        self.index.close()
