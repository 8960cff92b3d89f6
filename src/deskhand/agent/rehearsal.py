"""A small model plans in empty words, so it sets to work, and its first change is held back as the plan."""

import json
from contextlib import suppress
from dataclasses import replace

from deskhand.agent.brief import Brief
from deskhand.agent.offer import summary
from deskhand.agent.steering import propose_plan
from deskhand.envelope import to_json
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.models.messages import Reply, ToolCall, ToolSpec


def as_plan(run: Run, goal: str, reply: Reply) -> Reply:
    changing = _changing(run)
    steps = [f"{call.name} {to_json(call.args)}" for call in reply.calls if call.name in changing]
    proposal = ToolCall("", propose_plan.name, {"goal": goal, "steps": steps})
    return replace(reply, calls=(proposal,)) if steps else reply


def planned_call(run: Run, brief: Brief | None) -> ToolSpec | None:
    """A form that only the plan's first step fits, if that is a call: what was approved is what runs."""
    name, _, written = (brief.steps[0] if brief and brief.steps else "").partition(" ")
    with suppress(ValueError):
        if (tool := _changing(run).get(name)) and isinstance(args := json.loads(written), dict):
            fixed = {key: {"const": value} for key, value in args.items()}
            return ToolSpec(name, summary(tool), {"properties": fixed, "required": list(args)})
    return None


def _changing(run: Run) -> dict[str, Tool]:
    return {tool.name: tool for tool in run.gate.all_tools() if tool.effect != Effect.READ}
