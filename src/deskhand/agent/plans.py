"""Defines a task's brief, takes a plan from proposal to approval, and runs its checks."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt, ValidationError

from deskhand import events
from deskhand.agent.checks import Check, PlanCheck
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.policy.scope import TaskScope
from deskhand.gate.run import Run
from deskhand.gate.workspace import Workspace
from deskhand.i18n import joined, msg
from deskhand.models.messages import ToolCall
from deskhand.validation import faults, read_settings

BriefSource = Literal["file", "planner", "approval"]

APPROVAL_COVERS = msg(
    "approval lets its file changes and commands, and the programs and sites that it names, run unasked"
)

_CALL = re.compile(r"([\w.-]+) (\{.*)", re.S)


class Brief(Settings):
    """States a task's goal, scope, limits and steps, and what done means. A plan is a brief with steps."""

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
    checks: tuple[PlanCheck, ...] = ()

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read a brief from a TOML file."""
        file = Path(path).expanduser()
        if not file.is_file():  # a missing brief is an error, not an empty one
            raise DeskhandError(
                Code.NOT_FOUND,
                msg("there is no file {file}", file=file),
                msg('name a TOML file, which holds at least goal = "…"'),
            )
        return read_settings(file, cls)

    @classmethod
    def from_toml(cls, text: str) -> Self:
        """Parse a brief that the user has edited, and refuse a step whose call is not valid JSON."""
        try:
            brief = cls.model_validate(tomllib.loads(text))
        except (ValidationError, tomllib.TOMLDecodeError) as error:
            wrong = faults(error) if isinstance(error, ValidationError) else error
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the brief is wrong: {wrong}", wrong=wrong), msg("correct it")
            ) from None
        for number, step in enumerate(brief.steps, 1):
            if _CALL.fullmatch(step) and "_" in step.split()[0] and not call_in_step(step):
                raise DeskhandError(
                    Code.INVALID_ARGS,
                    msg(
                        "the brief is wrong: the arguments in step {number} are not valid JSON", number=number
                    ),
                    msg("correct it"),
                )
        return brief

    @classmethod
    def from_prose(cls, goal: str, plan: str) -> Self:
        """Make a brief of a plan that a model wrote as its answer, with a step for each line."""
        lines = (re.sub(r"^\s*(?:\d+[.)]|[-*•])\s+", "", line).strip() for line in plan.splitlines())
        return cls(goal=goal, steps=tuple(filter(None, lines)))

    def as_dict(self) -> dict[str, Any]:
        """Return the brief as events and `--json` hold it."""
        return self.model_dump(mode="json", exclude_none=True)

    def to_toml(self) -> str:
        """Write the brief for the user to edit, with a line for each step."""
        import tomlkit

        document = tomlkit.document()
        document.update(self.as_dict())
        document["steps"] = tomlkit.item(list(self.steps)).multiline(True)
        return tomlkit.dumps(document)

    def describe(self) -> str:
        """Word the brief for the model, and for the user who approves it."""
        steps = msg("{max_steps} steps", max_steps=self.max_steps) if self.max_steps else ""
        minutes = msg("{max_minutes:g} minutes", max_minutes=self.max_minutes) if self.max_minutes else ""
        fields = {
            msg("Goal"): self.goal,
            msg("May change"): ", ".join(self.change) or msg("any file in the workspace"),
            msg("May delete"): ", ".join(self.delete),
            msg("Must not change"): ", ".join(self.keep),
            msg("Programs"): ", ".join(self.apps),
            msg("Sites"): ", ".join(self.domains),
            msg("Limits"): joined("; ", [*self.limits, *filter(None, (steps, minutes))]),
            msg("Done when"): self.done,
        }
        lines = [
            msg("{subject}: {detail}", subject=label, detail=text) for label, text in fields.items() if text
        ]
        lines += [msg("Check: {check}", check=check) for check in self.checks]
        lines += [msg("Steps:")] if self.steps else []
        return joined("\n", [*lines, *(f"{n}. {step}" for n, step in enumerate(self.steps, 1))])

    def scope(self, workspace: Workspace, source: BriefSource) -> TaskScope:
        """Return what the policy holds the work to. A plan that nobody approved can only narrow it."""
        commands = tuple(check.command for check in self.checks if check.command and source != "planner")
        return TaskScope(
            workspace,
            self.change,
            self.delete,
            self.keep,
            self.apps,
            self.domains,
            commands,
            approved=source == "approval",
        )


@dataclass(frozen=True)
class PlanReview:
    """Holds what the user decided about a proposed plan."""

    choice: Literal["approve", "revise", "reject"]
    words: str = ""  # what the planner is to change, or why not
    brief: Brief | None = None  # to approve in the place of the one proposed


@dataclass(frozen=True)
class User:
    """Holds the ways in which a run can ask its user. Where one is None, nobody is there to ask."""

    answer: Callable[[str], str] | None = None  # to a question of the model's
    review: Callable[[Brief], PlanReview] | None = None
    go_on: Callable[[str], bool] | None = None  # past a limit, which the text names


def review(run: Run, brief: Brief, source: BriefSource, user: User, emit: events.Emit) -> None:
    """Put a proposed plan in force, after asking the user if its source is to be their approval."""
    if source == "approval":
        decision = user.review(brief) if user.review else _ask_approver(run, brief)
        if decision.choice != "approve":
            emit(events.Declined(run.id, decision.words))
            if decision.choice == "revise":
                return
            raise ResumableError(
                Code.DENIED,
                msg("the plan was rejected"),
                msg('for another, say what to change with `deskhand run --resume {run} "…"`', run=run.id),
            )
        brief = decision.brief or brief
        run.gate.policy.exposure.note_task(" ".join(brief.domains))
    emit(events.Briefed(run.id, brief.as_dict(), source))


def run_checks(run: Run, checks: Sequence[Check], emit: events.Emit) -> str:
    """Run a brief's checks, and return why each failing one fails. The text is empty if all pass."""
    failures = []
    for check in checks:
        failure = check.failure(run) or ""
        emit(events.Checked(run.id, str(check), passed=not failure, detail=failure))
        failures.append(failure)
    return joined("\n", filter(None, failures))


def call_in_step(step: str) -> ToolCall | None:
    """Return the call that a plan's step spells out, as in `move_files {"by": "type"}`."""
    with suppress(ValueError):
        if found := _CALL.fullmatch(step):
            return ToolCall("", found[1], json.loads(found[2]))
    return None


def _ask_approver(run: Run, brief: Brief) -> PlanReview:
    """Put the plan to whoever approves calls, who can only say yes or no."""
    if run.approve is None:
        raise ResumableError(
            Code.DENIED,
            msg("the plan needs approval, and there is nobody to ask"),
            msg("approve it at a terminal with `deskhand run --resume {run}`", run=run.id),
            {"brief": brief.as_dict()},
        )
    answer = Answer.of(run.approve(Question("plan", brief.as_dict(), (APPROVAL_COVERS,), brief.describe())))
    return PlanReview("reject" if answer.choice == "no" else "approve", answer.reason)
