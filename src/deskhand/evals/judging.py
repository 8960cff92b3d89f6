"""Says which of a task's checks do not hold."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from deskhand.evals.task_file import Check

MAX_CHECKED_BYTES = 10_000_000


class Judge:
    """Made before the run, to know what the run must leave alone."""

    def __init__(self, checks: list[Check], workspace: Path) -> None:
        self._checks = checks
        self._workspace = workspace
        self._before = {
            check.untouched: {path: _digest(path) for path in self._files(check.untouched)}
            for check in checks
            if check.untouched
        }

    def faults(self, answer: str, printed: str) -> list[str]:
        return [fault for check in self._checks for fault in self._faults(check, answer, printed)]

    def _faults(self, check: Check, answer: str, printed: str) -> Iterator[str]:
        if check.exists and not self._paths(check.exists):
            yield f"{check.exists} does not exist"
        if check.absent:
            yield from (f"{self._name(path)} exists" for path in self._paths(check.absent))
        if check.untouched:
            if not (before := self._before[check.untouched]):
                yield f"no starting file fits {check.untouched}"
            yield from (f"{self._name(path)} was touched" for path in before if _digest(path) != before[path])
        if check.file:
            if not (files := self._files(check.file)):
                yield f"{check.file} does not exist"
            for path in files:
                yield from self._of_text(check, path)
        if check.answer is not None and not re.search(check.answer, answer):
            yield f"the answer does not match {check.answer}"
        if check.printed is not None and not re.search(check.printed, printed):
            yield f"what the program printed does not match {check.printed}"

    def _of_text(self, check: Check, path: Path) -> Iterator[str]:
        if path.stat().st_size > MAX_CHECKED_BYTES:
            yield f"{self._name(path)} is over {MAX_CHECKED_BYTES:,} bytes"
            return
        text = path.read_text("utf-8-sig", errors="replace")
        if check.matches is not None and not re.search(check.matches, text):
            yield f"{self._name(path)} does not match {check.matches}"
        if check.lacks is not None and re.search(check.lacks, text):
            yield f"{self._name(path)} matches {check.lacks}"

    def _files(self, pattern: str) -> list[Path]:
        return [path for path in self._paths(pattern) if path.is_file()]

    def _paths(self, pattern: str) -> list[Path]:
        return sorted({path for each in _alternatives(pattern) for path in self._workspace.glob(each)})

    def _name(self, path: Path) -> str:
        return path.relative_to(self._workspace).as_posix()


def _alternatives(pattern: str) -> Iterator[str]:
    """Yield the glob itself, as a name may hold braces, and each choice that `{a,b}` stands for."""
    yield pattern
    if braces := re.search(r"(?<!\[)\{([^{}]*,[^{}]*)\}", pattern):
        for choice in braces[1].split(","):
            if chosen := pattern[: braces.start()] + choice + pattern[braces.end() :]:
                yield from _alternatives(chosen)


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
