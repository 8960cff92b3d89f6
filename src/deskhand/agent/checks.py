"""What must be true before a run may call itself done."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from pydantic import model_validator

from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.files.regex import compile_regex
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.run import Run

COMMAND_TIMEOUT_MS = 600_000
OUTPUT_LINES = 30
DEPTH = 100  # of folders, for a glob


class Check(Settings):
    """One of: a path or glob that exists, one that is absent, a file with a line that matches a regex,
    or a command that exits with 0. *.jpg fits at any depth, ./*.jpg only at the top."""

    exists: Pattern | None = None
    absent: Pattern | None = None
    file: Pattern | None = None
    matches: str | None = None
    command: Pattern | None = None

    @model_validator(mode="after")
    def _is_one_check(self) -> Self:
        kinds = (self.exists, self.absent, self.file, self.command)
        if sum(map(bool, kinds)) != 1 or bool(self.file) != bool(self.matches):
            raise ValueError("give one of exists, absent, command, or file with matches")
        try:
            compile_regex(self.matches or "")
        except DeskhandError as error:
            raise ValueError(f"matches: {error.message}") from None
        return self

    def __str__(self) -> str:
        if self.command:
            return f"`{self.command}` succeeds"
        if self.file:
            return f"a line of {self.file} matches /{self.matches}/"
        return f"{self.exists} exists" if self.exists else f"{self.absent} does not exist"

    def fault(self, run: Run) -> str | None:
        """Why it does not hold. It looks through the gate, so a check can do no more than a call."""
        try:
            return self._fault(run)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            return error.message

    def _fault(self, run: Run) -> str | None:
        if self.command:
            limits = {"timeout_ms": COMMAND_TIMEOUT_MS, "max_output_lines": OUTPUT_LINES}
            done = run.invoke("execute_command", {"command": self.command, **limits})
            return f"exit code {done['exit_code']}\n{done['output']}".rstrip() if done["exit_code"] else None
        if self.file:
            found = run.invoke("search_files", {"pattern": self.matches, "path": self.file, "limit": 1})
            return None if found["matches"] else "no line matches"
        if self.exists:
            return None if _first(run, self.exists) else "it is not there"
        return f"{there} is there" if (there := _first(run, str(self.absent))) else None


def _first(run: Run, pattern: str) -> str | None:
    """The path of that very name, such as `scan [1].pdf`, or else a file that the glob fits."""
    if not re.search(r"[*?]", pattern):  # Windows refuses such a name
        with _unless_missing():
            return str(run.invoke("file_info", {"path": pattern})["path"])
    if wild := re.search(r"[*?\[{]", pattern):
        folder, slash, _ = pattern[: wild.start()].rpartition("/")
        where = {"path": folder + slash, "glob": f".{pattern[len(folder) :]}"} if slash else {"glob": pattern}
        with _unless_missing():
            found = run.invoke("search_files", where | {"include_ignored": True, "depth": DEPTH, "limit": 1})
            return next((str(match["path"]) for match in found["matches"]), None)
    return None


@contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except DeskhandError as error:
        if error.code != Code.NOT_FOUND:
            raise
