"""The instructions, tools and schemas of a small model's next step."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from deskhand import events
from deskhand.agent import control_tools
from deskhand.agent.context import MessageHistory
from deskhand.agent.control_tools import for_each, propose_plan
from deskhand.agent.plans import written_call
from deskhand.agent.repair import replies
from deskhand.agent.small_model import scene, task_profile
from deskhand.agent.small_model.task_profile import LOOKING, TaskProfile, profile_task
from deskhand.agent.state import AgentState
from deskhand.agent.tool_selection import ToolSelector, find_tools
from deskhand.envelope import to_json
from deskhand.errors import Code
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import UNTRUSTED_INSTRUCTION, Tool
from deskhand.models.constrained import ConstrainedRequest, example
from deskhand.models.messages import Message, Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from deskhand.redaction.keys import MASK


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


MAX_EARLY_STEPS = 3  # for which a model that has changed nothing yet may not call a change done
MAX_REPEATED_CHARACTERS = 300

_SYSTEM = f"You do the user's task on their computer by calling tools. {UNTRUSTED_INSTRUCTION}"
_UNCHANGED = "\n(No step changed anything.)"
_EXIT_CODE = re.compile(r"^exit code (-?\d+)", re.M)
_ALL_ARGUMENTS = re.compile(r"(?:did you mean| takes:| with this schema:) .*")
_QUOTED_CALL = re.compile(r"(?<=the call was not run): .*(?=\nhint:)", re.DOTALL)
_LOOKING_ARGUMENTS = {"read_file": {"path"}, "list_directory": {"path"}, "search_files": {"pattern", "glob"}}
_WINDOW_EXAMPLES = {
    "ui_click": '"Press OK in Staff" -> ui_click',
    "fill_form": '"Put the lines of a.csv into the Staff program" -> fill_form',
}


@dataclass(frozen=True)
class _Step:
    call: ToolCall
    result: ToolResult
    changed: bool


class SmallModelPrompt:
    def __init__(self, offer: ToolSelector) -> None:
        self._offer = offer
        self._opened: dict[tuple[str, str], TaskProfile] = {}  # the latest, by its run and task

    def frame(self, run: Run, history: MessageHistory, room: int) -> Request:
        """The request, but for the history."""
        course = run.gate.resource(AgentState)
        task, plain = _wanted(course, history)
        around = scene.look(run, task)
        if (run.id, task) not in self._opened:
            admitted = list(filter(self._offer.admits, run.gate.all_tools()))
            self._opened = {(run.id, task): profile_task(run, task, around, admitted, plain=plain)}
        opening, steps = self._opened[run.id, task], _steps(run, history)
        offered = self._offer.tools(room, guided=True, essential=opening.tools)
        made = [step for step in steps if not _is_garbled(run, step.call, step.result)]
        retries = any(_is_broken(run, *pair) for pair in pairwise(history.messages()[-2:]))
        barred = set() if made else opening.barred_at_first - self._offer.pinned
        if retries:  # the complaint names the nearest tool, which may be one that looks
            barred = barred - LOOKING | {find_tools.name}
        if history.orders[-1] is history.briefing and not course.task.failures:  # the plan still fits
            barred = barred | {control_tools.replan.name}
        around = around if made else around.as_named()  # later steps may need what the task leaves unsaid
        forms = (form for tool in offered for form in _forms(tool, around, _hints(steps), opening.uses))
        may_answer = _may_answer(opening, made)
        may_be_done = may_answer and (not steps[-1].result.failed if steps else opening.can_tell)
        return ConstrainedRequest(
            _SYSTEM,
            (UserMessage(opening.scene),),
            tuple(_with_real_lines(run, form, steps) for form in forms),
            allowed=frozenset(tool.name for tool in offered) - barred,
            may_answer=may_answer,
            may_be_done=may_be_done,
            spent=_spent(run, steps),
            afterword="" if course.task.planning else _afterword(task, opening, steps),
            closing=f"{_again(task)}Try again." if retries else _closing(task, opening, steps, may_be_done),
        )


def _wanted(course: AgentState, history: MessageHistory) -> tuple[str, bool]:
    """The task's words, without a brief's headings, and whether it stands uncorrected."""
    if course.item:
        return history.orders[-1].text, True
    said = [order.text for order in history.orders if order is not history.briefing]
    brief = course.task.brief
    planned = [brief.goal, *brief.limits, brief.done, *brief.steps] if brief else []
    planned = [words for words in planned if words and not written_call(words)]  # its values are no cues
    just_briefed = history.orders[-1] is history.briefing
    return "\n".join(dict.fromkeys(said + planned)), len(said) == 1 or just_briefed or course.task.planning


def without_broken_replies(run: Run, messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """A small model copies its own broken call, cut-off values and all, so it is shown only the complaint."""
    kept = list(messages[:1])
    for said, then in pairwise(messages):
        if _is_broken(run, said, then):
            kept[-1] = replace(then, text=_QUOTED_CALL.sub("", then.text))
        else:
            kept.append(then)
    return tuple(kept)


def _is_broken(run: Run, said: Message, then: Message) -> bool:
    if not isinstance(said, Reply):
        return False
    if isinstance(then, ToolResult):
        return len(said.calls) == 1 and _is_garbled(run, said.calls[0], then)
    return replies.is_reminder(then.text)


def _is_garbled(run: Run, call: ToolCall, result: ToolResult) -> bool:
    if not result.failed:
        return False
    return isinstance(call.args, str) or all(tool.name != call.name for tool in run.gate.all_tools())


def _hints(steps: list[_Step]) -> str:
    """What the last result says about calling again, but for a list of all the arguments."""
    lines = steps[-1].result.text.splitlines() if steps else []
    said = (line for line in lines if line.startswith(("hint:", "note:", Code.INVALID_ARGS)))
    return "\n".join(_ALL_ARGUMENTS.sub("", line) for line in said)


def _forms(tool: Tool, around: scene.Scene, hints: str, uses: list[task_profile.ToolCue]) -> list[ToolSpec]:
    """A small model fills every argument that it is shown, so it is shown those of the examples."""
    own = [(use.task, use.args) for use in uses if use.tool == tool.name and use.args]
    examples = "\n".join(example(task, tool.name, args) for task, args in own)
    examples = examples or _WINDOW_EXAMPLES.get(tool.name, "")
    wanted = {name for _, args in own for name in args} or _LOOKING_ARGUMENTS.get(tool.name)
    due = next((use.args for use in reversed(uses) if use.tool == tool.name and use.given), None) or ()
    return [
        replace(form, example=examples, schema=form.schema | {"required": [*form.schema["required"], *due]})
        for form in scene.grounded(tool, around, hints, wanted)
    ]


def _with_real_lines(run: Run, form: ToolSpec, steps: list[_Step]) -> ToolSpec:
    """Once an edit has misquoted a file, the next one chooses among its lines."""
    last = steps[-1] if steps else None
    if not (last and last.result.failed and form.name == last.call.name == "edit_file"):
        return form
    path = last.call.args.get("path") if isinstance(last.call.args, dict) else None
    if not last.result.text.startswith(Code.NOT_FOUND) or not (lines := scene.lines_of(run, str(path))):
        return form
    narrowed = {"path": {"enum": [path]}, "old": {"enum": lines}}
    return replace(form, schema=form.schema | {"properties": form.schema["properties"] | narrowed})


def _steps(run: Run, history: MessageHistory) -> list[_Step]:
    """The calls since the user last spoke."""
    since = list(takewhile(lambda said: said is not history.orders[-1], reversed(history.messages())))[::-1]
    calls = {call.id: call for said in since if isinstance(said, Reply) for call in said.calls}
    results = [said for said in since if isinstance(said, ToolResult) and said.call_id in calls]
    return [_Step(calls[it.call_id], it, not it.failed and changes(run, it.name)) for it in results]


def _may_answer(opening: TaskProfile, steps: list[_Step]) -> bool:
    """A small model's commonest fault is to say "done" first."""
    if opening.acts:
        refused = any(step.result.failed and Code.DENIED in step.result.text for step in steps)
        return refused or len(steps) >= MAX_EARLY_STEPS or any(step.changed for step in steps)
    return bool(steps) or not opening.must_look


def _spent(run: Run, steps: list[_Step]) -> tuple[ToolCall, ...]:
    """The last change to files, and each look at them since: to repeat one is to go round in circles."""
    spent = []
    for step in reversed(steps):
        tool = run.gate.tools.get(step.call.name)
        if tool and not step.result.failed and (tool.group != "desktop" and not tool.name.endswith("_job")):
            spent.append(step.call)
        if step.changed:
            break
    return tuple(spent)


def _afterword(task: str, opening: TaskProfile, steps: list[_Step]) -> str:
    """What the record shows, since a small model claims success whatever happened."""
    commands = [step.result for step in steps if step.call.name == "execute_command"]
    if commands and commands[-1].failed:
        return "\n(The last command was refused, or did not finish.)"
    if commands and (status := _EXIT_CODE.search(commands[-1].text)) and status[1] != "0":
        return f"\n(The last command ended with exit code {status[1]}.)"
    may_boast = opening.acts or (bool(steps) and not task_profile.wants_answer(task))
    return _UNCHANGED if may_boast and not any(step.changed for step in steps) else ""


def _again(task: str) -> str:
    return f"The task: {task}\n" if len(task) <= MAX_REPEATED_CHARACTERS else ""


def _closing(task: str, opening: TaskProfile, steps: list[_Step], may_be_done: bool) -> str:
    """A small model heeds what it read last."""
    if steps and steps[-1].result.failed:
        return "Correct the call."
    again = _again(task) if steps else ""
    if not may_be_done:
        return f"{again}Make the next call." if steps else ""
    if opening.asks:
        return f'{again}Can you answer that now? Then reply {{"done": true, "answer": YOUR FULL SENTENCE}}.'
    return f'{again}Is that done? Then reply {{"done": true, "answer": "I have ..."}}.'
