"""A task's goal, scope, limits and steps, and what done means."""

import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, ValidationError

from deskhand.agent.checks import Check
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.policy.scope import Scope
from deskhand.gate.workspace import Workspace
from deskhand.models.messages import ToolCall
from deskhand.validation import faults, read_settings

Source = Literal["file", "planner", "approval"]

_CALL = re.compile(r"([\w.-]+) (\{.*)", re.S)


def written_call(step: str) -> ToolCall | None:
    """The call in a step such as `move_files {"by": "type"}`."""
    with suppress(ValueError):
        if found := _CALL.fullmatch(step):
            return ToolCall("", found[1], json.loads(found[2]))
    return None


class Brief(Settings):
    version: Literal[1] = 1
    goal: Pattern
    change: tuple[Pattern, ...] = ()
    delete: tuple[Pattern, ...] = ()
    keep: tuple[Pattern, ...] = ()
    apps: tuple[Pattern, ...] = ()
    domains: tuple[Pattern, ...] = ()
    limits: tuple[str, ...] = ()
    max_steps: PositiveInt | None = None
    max_minutes: PositiveFloat | None = None
    done: str = ""
    steps: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        file = Path(path).expanduser()
        if not file.is_file():  # a missing brief is an error, not an empty one
            hint = 'name a TOML file, which holds at least goal = "…"'
            raise DeskhandError(Code.NOT_FOUND, f"there is no file {file}", hint)
        return read_settings(file, cls)

    @classmethod
    def from_toml(cls, text: str) -> Self:
        try:
            brief = cls.model_validate(tomllib.loads(text))
        except (ValidationError, tomllib.TOMLDecodeError) as error:
            wrong = faults(error) if isinstance(error, ValidationError) else error
            raise DeskhandError(Code.INVALID_ARGS, f"the brief is wrong: {wrong}", "correct it") from None
        for number, step in enumerate(brief.steps, 1):
            if _CALL.fullmatch(step) and "_" in step.split()[0] and not written_call(step):
                message = f"the brief is wrong: the arguments in step {number} are not valid JSON"
                raise DeskhandError(Code.INVALID_ARGS, message, "correct it")
        return brief

    @classmethod
    def from_prose(cls, goal: str, plan: str) -> Self:
        """For a model that writes its plan as an answer."""
        lines = (re.sub(r"^\s*(?:\d+[.)]|[-*•])\s+", "", line).strip() for line in plan.splitlines())
        return cls(goal=goal, steps=tuple(filter(None, lines)))

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        import tomlkit

        document = tomlkit.document()
        document.update(self.as_dict())
        document["steps"] = tomlkit.item(list(self.steps)).multiline(True)
        return tomlkit.dumps(document)

    def describe(self) -> str:
        most = [f"{self.max_steps} steps"] if self.max_steps else []
        most += [f"{self.max_minutes:g} minutes"] if self.max_minutes else []
        fields = {
            "Goal": self.goal,
            "May change": ", ".join(self.change) or "any file in the workspace",
            "May delete": ", ".join(self.delete),
            "Must not change": ", ".join(self.keep),
            "Programs": ", ".join(self.apps),
            "Sites": ", ".join(self.domains),
            "Limits": "; ".join([*self.limits, *most]),
            "Done when": self.done,
        }
        lines = [f"{label}: {text}" for label, text in fields.items() if text]
        lines += [f"Check: {check}" for check in self.checks]
        lines += ["Steps:"] if self.steps else []
        return "\n".join([*lines, *(f"{n}. {step}" for n, step in enumerate(self.steps, 1))])

    def scope(self, workspace: Workspace, source: Source) -> Scope:
        commands = tuple(check.command for check in self.checks if check.command and source != "planner")
        narrowed = self.change, self.delete, self.keep, self.apps, self.domains
        return Scope(workspace, *narrowed, commands, approved=source == "approval")
