"""Runs one task from start to end, or takes up an earlier run."""

from collections.abc import Callable

from deskhand import events
from deskhand.agent.brief import Brief
from deskhand.agent.conversation import Conversation
from deskhand.agent.conversation import Result as Result
from deskhand.agent.person import Person
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.models.roles import Choices as Choices


def run_task(
    gate: Gate,
    way: str,
    task: str,
    resume: str | None,
    choices: Choices,
    on_event: Callable[[events.Event], None],
    *,
    person: Person | None = None,
    plan: bool = False,
    brief: Brief | None = None,
) -> Result:
    with Conversation(gate, way, choices, on_event, person) as conversation:
        if resume:
            conversation.reopen(resume)
        if not resume or (not conversation.unfinished and (task.strip() or brief)):
            return conversation.say(task, plan=plan, brief=brief)
        if brief or (plan and not conversation.brief):
            message = f"run {resume} has begun, and takes no new plan or brief"
            raise DeskhandError(Code.INVALID_ARGS, message, "resume it without, or start a new task")
        return conversation.go_on(task)
