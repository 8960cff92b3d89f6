"""Takes a plan from proposal to approval, and runs its checks."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, ValidationError

from deskhand import events
from deskhand.agent.checks import Check
from deskhand.agent.state import TaskState
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.policy.scope import TaskScope
from deskhand.gate.run import Run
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

    def scope(self, workspace: Workspace, source: Source) -> TaskScope:
        commands = tuple(check.command for check in self.checks if check.command and source != "planner")
        narrowed = self.change, self.delete, self.keep, self.apps, self.domains
        return TaskScope(workspace, *narrowed, commands, approved=source == "approval")


@dataclass(frozen=True)
class PlanReview:
    choice: Literal["approve", "revise", "reject"]
    words: str = ""  # what the planner is to change, or why not
    brief: Brief | None = None  # to approve in the place of the one proposed


@dataclass(frozen=True)
class User:
    answer: Callable[[str], str] | None = None
    review: Callable[[Brief], PlanReview] | None = None
    go_on: Callable[[str], bool] | None = None  # past a limit, which the text names


APPROVAL_COVERS = (
    "approval lets its file changes and commands, and the programs and sites that it names, run unasked"
)


def proposed(run: str, task: TaskState, brief: Brief) -> events.Proposed:
    kept = task.supplied.model_copy(update={"steps": brief.steps}) if task.supplied else brief
    return events.Proposed(run, kept.as_dict())


def settle(
    run: Run, task: TaskState, brief: Brief, person: User, emit: Callable[[events.Event], None]
) -> None:
    if not task.reviewed:  # nobody has said yes, so it can only narrow the run
        emit(events.Briefed(run.id, brief.as_dict(), "file" if task.supplied else "planner"))
        return
    verdict = person.review(brief) if person.review else _ask_approver(run, brief)
    if verdict.choice == "approve":
        brief = verdict.brief or brief
        run.gate.policy.exposure.note_task(" ".join(brief.domains))
        emit(events.Briefed(run.id, brief.as_dict(), "approval"))
        return
    emit(events.Declined(run.id, verdict.words))
    if verdict.choice == "reject":
        hint = f'for another, say what to change with `deskhand run --resume {run.id} "…"`'
        raise DeskhandError(Code.DENIED, "the plan was rejected", hint)


def run_checks(run: Run, task: TaskState, emit: Callable[[events.Event], None]) -> str:
    """What fails, if anything does."""
    faults = []
    for check in task.brief.checks if task.brief else ():
        fault = check.fault(run)
        emit(events.Checked(run.id, str(check), fault is None, fault or ""))
        faults += [f"{check}: {fault}"] if fault else []
    return "\n".join(faults)


def _ask_approver(run: Run, brief: Brief) -> PlanReview:
    if run.approve is None:
        hint = f"approve it at a terminal with `deskhand run --resume {run.id}`"
        message = "the plan needs approval, and there is nobody to ask"
        raise DeskhandError(Code.DENIED, message, hint, {"brief": brief.as_dict()})
    answer = Answer.of(run.approve(Question("plan", brief.as_dict(), (APPROVAL_COVERS,), brief.describe())))
    return PlanReview("reject" if answer.choice == "no" else "approve", answer.reason)
