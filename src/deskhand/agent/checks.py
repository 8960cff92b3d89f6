"""Defines the checks that say whether a task is done, for plans and for regression tasks alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Protocol

from pydantic import AfterValidator, ConfigDict

from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.files.regex import compile_regex
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.i18n import msg

COMMAND_TIMEOUT_MS = 600_000
OUTPUT_LINES = 30
MAX_FOLDER_DEPTH = 100

_FOR_THE_MODEL = """\
One of: a path or glob that exists, one that is absent, a file with a line that matches a regex,
or a command that exits with 0. *.jpg fits at any depth, ./*.jpg only at the top."""


class CheckedFiles(Protocol):
    """Shows a check the files. A plan looks through the gate, and a regression task looks directly."""

    def find(self, glob: str) -> list[str]:
        """Return paths that a glob fits: at least one, if there are any."""

    def search(self, glob: str, regex: str) -> dict[str, bool]:
        """Return, for each file that a glob fits, whether it holds a match of a regex."""


class Check(Settings):
    """States one thing that must be true when a task is done. A regression task's `TaskCheck` extends it."""

    model_config = ConfigDict(json_schema_extra={"description": _FOR_THE_MODEL})

    exists: Pattern | None = None
    absent: Pattern | None = None
    file: Pattern | None = None
    matches: str | None = None
    command: Pattern | None = None

    def __str__(self) -> str:
        """Say what a plan's check asks for."""
        if self.command:
            return msg("`{command}` succeeds", command=self.command)
        if self.file:
            return msg("a line of {file} matches /{matches}/", file=self.file, matches=self.matches)
        return (
            msg("{exists} exists", exists=self.exists)
            if self.exists
            else msg("{absent} does not exist", absent=self.absent)
        )

    def file_failures(self, files: CheckedFiles) -> Iterator[str]:
        """Yield a sentence for each way in which `exists`, `absent` or `file` does not hold."""
        if self.exists and not files.find(self.exists):
            yield msg("{exists} should exist, but it does not", exists=self.exists)
        for path in files.find(self.absent) if self.absent else ():
            yield msg("no {absent} should be left, but {path} is still here", absent=self.absent, path=path)
        if self.file:
            has_match = files.search(self.file, self.matches or "")
            if not has_match:
                yield msg("{file} should exist, but it does not", file=self.file)
            for path, matched in has_match.items():
                if not matched:
                    yield msg(
                        "{path} should hold a match of /{matches}/, but it does not",
                        path=path,
                        matches=self.matches,
                    )

    def failure(self, run: Run) -> str | None:
        """Run a plan's check, and return why it fails. It can do no more than a tool call could."""
        try:
            if self.command:
                return _command_failure(run, self.command)
            return next(self.file_failures(_FilesThroughGate(run)), None)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            return msg("it could not be checked that {check}: {message}", check=self, message=error.message)


def _validate_for_plan(check: Check) -> Check:
    keys = {key for key, value in check if value}
    if keys not in ({"exists"}, {"absent"}, {"command"}, {"file", "matches"}):
        raise ValueError(msg("give one of exists, absent, command, or file with matches"))
    try:
        compile_regex(check.matches or "")
    except DeskhandError as error:
        raise ValueError(f"matches: {error.message}") from None
    return check


PlanCheck = Annotated[Check, AfterValidator(_validate_for_plan)]


def _command_failure(run: Run, command: str) -> str | None:
    result = run.invoke(
        "execute_command",
        {"command": command, "timeout_ms": COMMAND_TIMEOUT_MS, "max_output_lines": OUTPUT_LINES},
    )
    output = f"\n{result['output']}".rstrip()
    if result["exit_code"] is None:  # in a chat, it has gone on as a job
        run.invoke("stop_job", {"job": result["job"]})
        return msg("`{command}` should succeed, but it did not end in time", command=command) + output
    failure = msg(
        "`{command}` should succeed, but it ended with exit code {exit_code}",
        command=command,
        exit_code=result["exit_code"],
    )
    return failure + output if result["exit_code"] else None


@dataclass
class _FilesThroughGate:
    """Looks at files with the file tools, so that the policy holds and globs are those of `search_files`."""

    run: Run

    def find(self, glob: str) -> list[str]:
        """Return the path of that very name, such as `scan [1].pdf`, or else one that the glob fits."""
        may_be_a_name = not re.search(r"[*?]", glob)  # Windows refuses a name with these
        if may_be_a_name and (info := self._invoke("file_info", {"path": glob})):
            return [str(info["path"])]
        if not (wildcard := re.search(r"[*?\[{]", glob)):
            return []
        folder, slash, _ = glob[: wildcard.start()].rpartition("/")
        where = {"path": folder + slash, "glob": f".{glob[len(folder) :]}"} if slash else {"glob": glob}
        options = {"include_ignored": True, "depth": MAX_FOLDER_DEPTH, "limit": 1}
        return [match["path"] for match in self._invoke("search_files", where | options).get("matches", ())]

    def search(self, glob: str, regex: str) -> dict[str, bool]:
        """Return whether a line of one file matches. A plan's `file` is a path, and not a glob."""
        found = self._invoke("search_files", {"pattern": regex, "path": glob, "limit": 1})
        return {glob: bool(found["matches"])} if found else {}

    def _invoke(self, tool: str, args: Data) -> Data:
        """Call a tool, and return no data if its path does not exist."""
        with suppress_codes(Code.NOT_FOUND):
            return self.run.invoke(tool, args)
        return {}
