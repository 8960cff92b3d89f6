"""What must be true before a run may call itself done."""

import re
from typing import Self

from pydantic import model_validator

from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.gate.rules import Pattern
from deskhand.gate.run import Run

COMMAND_TIMEOUT_MS = 600_000
OUTPUT_LINES = 30


class Check(Settings):
    """One of: a path or glob that exists, one that is absent, a file with a line that matches a regex,
    or a command that exits with 0."""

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
            re.compile(self.matches or "")
        except re.error as error:
            raise ValueError(f"matches is not a regex: {error}") from None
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
    if "*" in pattern:
        found = run.invoke("search_files", {"glob": pattern, "include_ignored": True, "limit": 1})
        return next((str(match["path"]) for match in found["matches"]), None)
    try:
        return str(run.invoke("file_info", {"path": pattern})["path"])
    except DeskhandError as error:
        if error.code != Code.NOT_FOUND:
            raise
        return None
