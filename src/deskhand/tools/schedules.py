"""Lets the agent propose a schedule. The schedulers load on use, as every call imports this."""

from typing import Annotated

from pydantic import Field

from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, tool
from deskhand.i18n import joined, msg


def _intent(call: Call, when: str, task: str | None, flow: str | None, name: str | None) -> Intent:
    from deskhand.schedule import registry, store

    gate = call.gate
    model, base_url = _current_model(call) if task else (None, None)
    place = {"workspace": str(gate.workspace.root), "mode": gate.mode.value}
    draft = store.draft(when=when, task=task, flow=flow, name=name, model=model, base_url=base_url, **place)
    call.prepared = draft = registry.prepare(draft)
    lines = [
        msg("{name}: {when}, by {scheduler}", name=draft.name, when=draft.when, scheduler=draft.scheduler),
        "  " + msg("does  {work}", work=draft.work),
        "  "
        + msg("in    {workspace}, {mode} mode", workspace=draft.workspace, mode=draft.mode)
        + (msg(", with {model}", model=model) if model else ""),
        msg("It is run once now, as a trial."),
    ]
    return Intent(
        ask_reasons=(msg("it will run again and again, with nobody watching"),),
        preview=lambda: joined("\n", lines),
    )


def _current_model(call: Call) -> tuple[str | None, str | None]:
    """Return the name and the address of the model that is doing this run."""
    from deskhand import events
    from deskhand.event_log import EventLog

    for event in reversed(EventLog(call.gate.database).read(call.run.id)):
        if isinstance(event, events.Started | events.Resumed):
            return event.model, event.base_url
    return call.gate.config.model, call.gate.config.base_url


def _render(data: Data) -> str:
    from deskhand.schedule.registry import as_text

    return msg("Scheduled, and its trial has done the work once already.\n{data}", data=as_text(data))


@tool(effect=Effect.OTHER, intent=_intent, render=_render)
def schedule(
    call: Call,
    when: Annotated[str, Field(description="such as: every day at 18:00, weekdays at 9:00, every 2 hours")],
    task: Annotated[
        str | None, Field(description="what to do each time, in full and without the time")
    ] = None,
    flow: Annotated[str | None, Field(description="a flow to run instead of a task")] = None,
    name: str | None = None,
) -> Data:
    """Schedule a task to repeat every day, week or hour. Use it when the user wants it done regularly."""
    from deskhand.schedule import registry

    return registry.add(
        call.prepared, call.run.approve, lambda step: call.progress(0, None, msg("trial: {step}", step=step))
    )
