"""A small model plans in empty words, so it sets to work, and its first change is held back as the plan."""

from dataclasses import replace

from deskhand import events
from deskhand.agent.brief import written_call
from deskhand.agent.control_tools import for_each, propose_plan
from deskhand.agent.state import AgentState
from deskhand.envelope import to_json
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.masks import MASK
from deskhand.models.messages import Reply, ToolCall


def changes(run: Run, name: str) -> bool:
    tool = run.gate.tools.get(name)
    return tool is None or tool.effect != Effect.READ or name == for_each.name


def as_plan(run: Run, goal: str, reply: Reply) -> Reply:
    held = {tool.name for tool in run.gate.all_tools() if changes(run, tool.name)}
    calls = [call for call in reply.calls if call.name in held and isinstance(call.args, dict)]
    plan = {"goal": goal, "steps": [f"{call.name} {to_json(call.args)}" for call in calls[:1]]}
    return replace(reply, calls=(ToolCall("", propose_plan.name, plan),)) if calls else reply


def due_call(course: AgentState) -> ToolCall | None:
    """The first step of a plan that has just been settled, if it is a call that can be made as it stands."""
    brief, history = course.task.brief, course.current
    if course.task.planning or not (brief and brief.steps and history.messages()[-1] is history.briefing):
        return None
    proposed = [event.brief for event in course.events if isinstance(event, events.Proposed)]
    # Limits that the user has added since are words, which only the model can heed.
    if not proposed or tuple(proposed[-1]["limits"]) != brief.limits or MASK in brief.steps[0]:
        return None
    return written_call(brief.steps[0])
