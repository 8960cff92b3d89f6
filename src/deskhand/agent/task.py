"""Runs one task from start to end, or takes up an earlier run."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from deskhand import events
from deskhand.agent.event_log import EventLog
from deskhand.agent.loop import Loop
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.models.providers import open_model


@dataclass(frozen=True)
class Result:
    run: str
    answer: str


@dataclass(frozen=True)
class Choices:
    """What is None comes from the configuration."""

    model: str | None = None
    base_url: str | None = None
    context_tokens: int | None = None
    max_steps: int | None = None


def run_task(
    gate: Gate,
    way: str,
    task: str,
    resume: str | None,
    choices: Choices,
    on_event: Callable[[events.Event], None],
) -> Result:
    if not task.strip() and not resume:
        hint = 'say what to do, such as "list the largest files here"'
        raise DeskhandError(Code.INVALID_ARGS, "the task is empty", hint)
    past = _past(gate, resume) if resume else []
    spec, base_url = choices.model, choices.base_url
    # Without its own address, a local server's run would be sent to the provider's public one.
    for used in [event for event in past if isinstance(event, events.Started | events.Resumed)][-1:]:
        spec = spec or used.model
        base_url = base_url or (used.base_url if spec == used.model else None)
    with (
        closing(open_model(gate.config, spec, base_url, choices.context_tokens)) as model,
        gate.start(way, task, resume=resume) as run,
    ):
        loop = Loop(gate, model, on_event)
        loop.recall(past)
        return Result(
            run.id, loop.work(run, task if task.strip() else "", choices.max_steps or gate.config.max_steps)
        )


def _past(gate: Gate, run: str) -> list[events.Event]:
    import psutil

    record = gate.record.run(run)
    if record.workspace != gate.workspace.root:
        message = f"run {run} worked in {record.workspace}"
        raise DeskhandError(Code.INVALID_ARGS, message, "resume it there, or pass that folder as --workspace")
    if record.ended is None and record.pid != os.getpid() and psutil.pid_exists(record.pid):
        message = f"run {run} is still going, in process {record.pid}"
        raise DeskhandError(Code.CONFLICT, message, "wait for it, or stop it first")
    if not (past := EventLog(gate.state).read(run)):
        raise DeskhandError(Code.INVALID_ARGS, f"run {run} is not an agent's", "start a new task instead")
    return past
