"""Stores each schedule, and how its last run ended, in a folder under `schedules/` in deskhand's home."""

import json
import os
import re
import shutil
import zlib
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from deskhand import installation
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.gate.policy.rules import Rule
from deskhand.home import home
from deskhand.i18n import msg, restore
from deskhand.validation import faults, read_settings

MAX_TASK_CHARACTERS = 100_000

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,49}")
_SCHEDULE_FILE, _OUTCOME_FILE = "schedule.toml", "last.toml"


class Schedule(Settings):
    """Holds what runs, when and where, and what its trial was allowed to do."""

    version: Literal[1] = 1
    name: str
    when: str
    workspace: str
    mode: Literal["read-only", "ask", "auto"]
    task: str | None = None
    model: str | None = None
    base_url: str | None = None
    flow: str | None = None
    data: str | None = None
    mcp_config: str | None = None
    scheduler: str = ""
    values: dict[str, str] = Field(default_factory=dict)
    environment: dict[str, str] = Field(default_factory=dict)
    allow: tuple[Rule, ...] = ()  # what was approved in the trial

    @property
    def job(self) -> str:
        """Return its name in the scheduler. That names the home too, as a user's homes share a scheduler."""
        return f"deskhand-{self.name}-{zlib.crc32(os.fsencode(home())):08x}"

    @property
    def command(self) -> list[str]:
        """Return the command line that the scheduler starts."""
        return [*installation.command(), "schedule", "run", self.name, "--home", str(home())]

    @property
    def work(self) -> str:
        """Describe what it does: the task, or the flow and its table."""
        return self.task or (
            msg("flow {flow} on {data}", flow=self.flow, data=self.data)
            if self.data
            else msg("flow {flow}", flow=self.flow)
        )


class ScheduleOutcome(Settings):
    """Holds how a schedule's run ended."""

    version: Literal[1] = 1
    at: str
    outcome: str  # "ok" or an error's code
    message: str
    hint: str = ""
    denied: int = 0
    run: str | None = None
    report: str
    not_notified: str = ""  # why no notification was shown
    outline: str = ""  # as JSON, of the texts above, by which they are translated

    def as_data(self) -> dict[str, Any]:
        """Return the outcome as `--json` shows it, with its messages marked."""
        data = self.model_dump(exclude={"version", "outline"})
        return dict(restore(data, json.loads(self.outline or "null")))


def draft(**values: object) -> Schedule:
    """Build a schedule from what a person or a model gave. With no name, it is named after its work."""
    task, flow = str(values.get("task") or "").strip(), str(values.get("flow") or "")
    if bool(task) == bool(flow):
        hint = msg('give a task in words, such as "sort Downloads", or the name of a flow')
        raise DeskhandError(Code.INVALID_ARGS, msg("a schedule takes either a task or a flow"), hint)
    if task and (values.get("data") or values.get("values")):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("only a flow takes a table or values"), msg("name them in the task")
        )
    if len(task) > MAX_TASK_CHARACTERS:
        message = msg("the task is over {limit:,} characters", limit=MAX_TASK_CHARACTERS)
        raise DeskhandError(Code.LIMIT, message, msg("put the details in a file, and name that"))
    words = re.findall("[a-z0-9]+", (task or Path(flow).stem)[:200].lower())
    name = str(values.get("name") or "-".join(words[:4])[:50] or _numbered_name())
    require_free(name)
    try:
        schedule = Schedule.model_validate(values | {"name": name, "task": task or None})
        schedule.model_dump_json()
    except ValueError as error:
        what = (
            faults(error) if isinstance(error, ValidationError) else msg("a name in it is not valid Unicode")
        )
        raise DeskhandError(
            Code.INVALID_ARGS, msg("the schedule cannot be stored: {what}", what=what), msg("correct it")
        ) from None
    return schedule


def _numbered_name() -> str:
    """Return a free name for a task that has no Latin words, as one in Chinese."""
    taken = names()
    return next(name for name in chain(["task"], (f"task-{n}" for n in count(2))) if name not in taken)


def require_free(name: str) -> None:
    """Raise CONFLICT if a schedule has this name already."""
    if (folder(name) / _SCHEDULE_FILE).exists():
        hint = msg("give this one another name, or first `deskhand schedule remove {name}`", name=name)
        raise DeskhandError(Code.CONFLICT, msg("a schedule is named {name} already", name=name), hint)


def folder(name: str) -> Path:
    """Return a schedule's folder, or raise if the name is not a valid one."""
    if not _NAME.fullmatch(name):
        hint = msg("use up to 50 small letters, digits, - and _")
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{name!r} cannot be a schedule's name", name=name[:100]), hint
        )
    return home() / "schedules" / name


def names() -> list[str]:
    """Return the names of the stored schedules, sorted."""
    return sorted(path.parent.name for path in home().glob(f"schedules/*/{_SCHEDULE_FILE}"))


def load(name: str) -> Schedule:
    """Read the schedule of this name, or raise NOT_FOUND."""
    if not (path := folder(name) / _SCHEDULE_FILE).exists():
        hint = msg("`deskhand schedule list` shows them")
        raise DeskhandError(Code.NOT_FOUND, msg("no schedule is named {name}", name=name), hint)
    return read_settings(path, Schedule)


def save(schedule: Schedule) -> None:
    """Write a schedule to a file that only the user can read."""
    _write(folder(schedule.name) / _SCHEDULE_FILE, schedule)


def delete(name: str) -> None:
    """Delete a schedule's folder. The scheduler is not told."""
    shutil.rmtree(folder(name), ignore_errors=True)


def last_outcome(name: str) -> ScheduleOutcome | None:
    """Return how a schedule's last run ended, or None if it has never run."""
    return read_settings(path, ScheduleOutcome) if (path := folder(name) / _OUTCOME_FILE).exists() else None


def save_outcome(name: str, outcome: ScheduleOutcome) -> None:
    """Store how a run ended, in place of the outcome before."""
    _write(folder(name) / _OUTCOME_FILE, outcome)


def _write(path: Path, values: BaseModel) -> None:
    import tomlkit

    write_atomically(path, tomlkit.dumps(values.model_dump(exclude_none=True)).encode(), mode=0o600)
