"""Reads the TOML file of a regression task, and lays out the workspace that it describes."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from deskhand.agent.checks import Check
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.validation import read_settings

SHIPPED = Path(__file__).parent / "tasks"
MAX_FILLER_BYTES = 100_000_000
MAX_GLOB_CHOICES = 12  # each pair of braces multiplies the globs to try

_CHECK_FORMS = (
    *({"exists"}, {"absent"}, {"untouched"}, {"answer"}, {"printed"}),
    *({"file", "matches"}, {"file", "lacks"}),
)


def _inside(path: str) -> str:
    either = PureWindowsPath(path)  # it knows both kinds of slash
    if not either.parts or either.anchor or ".." in either.parts or "\0" in path:
        raise ValueError(msg("must be a path inside the workspace"))
    return path


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(msg("is not a regular expression: {error}", error=error)) from None
    return pattern


def _glob(glob: str) -> str:
    if any("**" in part and part != "**" for part in glob.split("/")):
        raise ValueError(msg("** stands alone between slashes, as in **/*.md"))
    if "{" in glob and glob.count(",") > MAX_GLOB_CHOICES:
        raise ValueError(
            msg("has more than {limit} commas in braces; split the check", limit=MAX_GLOB_CHOICES)
        )
    return _inside(glob)


def _base64(text: str) -> str:
    b64decode(text, validate=True)
    return text


Place = Annotated[str, AfterValidator(_inside)]
Glob = Annotated[str, AfterValidator(_glob)]
Regex = Annotated[str, AfterValidator(_regex)]


class TaskCheck(Check):
    """Adds the keys that only a regression task has. Unlike a plan's, its globs keep their outer spaces."""

    exists: Glob | None = None
    absent: Glob | None = None
    untouched: Glob | None = None
    file: Glob | None = None
    matches: Regex | None = None
    lacks: Regex | None = None
    answer: Regex | None = None
    printed: Regex | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.model_fields_set not in _CHECK_FORMS:
            raise ValueError(
                msg("give one of exists, absent, untouched, answer, printed, or file with matches or lacks")
            )
        return self


class StartingFile(Settings):
    """Describes a starting file for which plain text is not enough."""

    text: str = ""
    base64: Annotated[str, AfterValidator(_base64)] = ""
    size: Annotated[int, Field(ge=0, le=MAX_FILLER_BYTES)] = 0  # zeros fill it up to this
    executable: bool = False


class TaskProgram(Settings):
    """Names a program that runs during the task, and the window to wait for."""

    command: Annotated[list[str], Field(min_length=1)]
    window: str


class EvalTask(Settings):
    """Holds a regression task: a prompt, the files to start from, and the checks."""

    version: Literal[1] = 1
    prompt: Annotated[str, Field(pattern=r"\S")]
    wordings: dict[str, Annotated[str, Field(pattern=r"\S")]] = Field({})  # the prompt, by language
    max_steps: PositiveInt = 20
    checks: Annotated[list[TaskCheck], Field(min_length=1)]
    files: dict[Place, str | StartingFile] = Field({})  # a name that ends with / is an empty folder
    program: TaskProgram | None = None

    @model_validator(mode="after")
    def _can_be_laid_out(self) -> Self:
        files = {Path(name) for name in self.files if not name.endswith("/")}
        folders = {folder for name in self.files for folder in Path(f"{name}_").parents}
        if both := files & folders:
            raise ValueError(msg("files: {path} is both a file and a folder", path=min(both).as_posix()))
        return self

    def in_language(self, language: str) -> Self:
        """Return the task with its wording in that language as its prompt."""
        return self.model_copy(update={"prompt": self.wordings[language]})

    def lay_out(self, workspace: Path) -> None:
        """Make the starting files in a folder."""
        for name, given in self.files.items():
            path = workspace / name
            content = StartingFile(text=given) if isinstance(given, str) else given
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b64decode(content.base64) or content.text.encode())
                os.truncate(path, max(content.size, path.stat().st_size))
                path.chmod(0o755 if content.executable else 0o644)


def read_tasks(place: Path) -> Iterator[tuple[str, EvalTask]]:
    """Yield the task of a file, or those in a folder and its subfolders, each with its name."""
    files = sorted(place.rglob("*.toml")) if place.is_dir() else [place]
    if not (files and place.exists()):
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("there is no task file (*.toml) at {place}", place=place),
            msg("`deskhand eval save RUN FILE` makes one"),
        )
    for file in files:
        name = file.relative_to(place if place.is_dir() else place.parent).with_suffix("")
        yield name.as_posix(), read_settings(file, EvalTask)
