"""The instructions, tools and schemas of a small model's next step."""

from dataclasses import dataclass, replace
from itertools import takewhile

from deskhand.agent import grounding, shortlist
from deskhand.agent.course import Course
from deskhand.agent.history import History
from deskhand.agent.offer import ESSENTIAL, Offer, is_added
from deskhand.agent.tool_search import search, words
from deskhand.errors import Code
from deskhand.gate.intent import Effect
from deskhand.gate.presenting import UNTRUSTED_INSTRUCTION
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.models.guided import Steered, example
from deskhand.models.messages import Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage

MAX_EARLY_STEPS = 3  # for which a model that has changed nothing yet may not call a change done
MAX_REPEATED_CHARACTERS = 300

_SYSTEM = f"You do the user's task on their computer by calling tools. {UNTRUSTED_INSTRUCTION}"
_LOOKING = ("read_file", "list_directory", "search_files")
_IN_A_WINDOW = ("ui_snapshot", "ui_click", "ui_set_value", "fill_form")
_NAMING_A_NEW_PATH = {"move_path", "move_files", "copy_path", "for_each"}
_FOR_ANYTHING = ("write_file", "execute_command")
_WINDOW_EXAMPLES = {
    "ui_click": '"Press OK in Staff" -> ui_click',
    "fill_form": '"Put the lines of a.csv into the Staff program" -> fill_form',
}


@dataclass(frozen=True)
class _Step:
    call: ToolCall
    result: ToolResult
    changed: bool


@dataclass(frozen=True)
class _Opening:
    """What is settled at a task's start. If it changed, the engine would read the whole prompt again."""

    run: str
    task: str
    scene: str
    shown: list[str]  # the files whose text is in the scene
    uses: list[shortlist.Use]
    listed: set[str]
    acts: bool  # whether the task plainly asks for a change


class Guide:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        self._opening: _Opening | None = None

    def frame(self, run: Run, history: History, room: int) -> Request:
        """The request, but for the history."""
        orders = history.orders[-1:] if run.gate.resource(Course).item else history.orders
        task = "\n".join(order.text for order in orders)
        around = grounding.look(run, task)
        if not self._opening or (self._opening.run, self._opening.task) != (run.id, task):
            self._opening = self._open(run, task, around, history)
        opening, steps = self._opening, _steps(run, history)
        offered = self._offer.tools(room, guided=True, essential=opening.listed)
        # Later steps may need what the task leaves unsaid.
        around = around if steps else around.as_named()
        error = steps[-1].result.text if steps and steps[-1].result.failed else ""
        tools = [form for tool in offered for form in _forms(tool, around, error, opening.uses)]
        allowed = {tool.name for tool in offered}
        if not steps and around.named_windows:
            allowed = {t.name for t in offered if grounding.takes_window(t) or t.name in self._offer.pinned}
        if opening.shown and opening.shown == around.named_files() and not steps:
            allowed -= {"read_file"}
        may_answer = _may_answer(opening, steps, around)
        return Steered(
            _SYSTEM,
            (UserMessage(opening.scene),),
            tuple(tools),
            allowed=frozenset(allowed),
            may_answer=may_answer,
            spent=_spent(run, steps),
            closing=_closing(task, steps, may_answer, opening.acts),
        )

    def _open(self, run: Run, task: str, around: grounding.Surroundings, history: History) -> _Opening:
        admitted = {tool.name: tool for tool in run.gate.all_tools() if self._offer.admits(tool)}
        writes = {"write_file"} if around.named_paths != around.named_files() else set()
        if around.named_windows:
            scene = run.gate.masker.text(around.describe({}))
            return _Opening(run.id, task, scene, [], [], {*_IN_A_WINDOW, "read_file", *writes}, False)
        uses = [use for use in shortlist.uses(task) if use.tool in admitted]
        named = {use.tool for use in uses} | _called_by_name(list(admitted.values()), task)
        question = shortlist.is_question(task)
        changing = {name for name in named if admitted[name].effect != Effect.READ}
        listed = {*_LOOKING, *named, *(() if question or named & _NAMING_A_NEW_PATH else writes)}
        if not (question or changing):
            listed |= set(_FOR_ANYTHING if named else ESSENTIAL)
        if any(name.startswith("ui_") for name in named):
            listed |= set(_IN_A_WINDOW)
        # After a correction or with a condition, doing nothing may be right.
        plain = not (question or shortlist.is_conditional(task) or history.briefing) and "\n" not in task
        acts = bool(changing) and around.is_spoken_of and (plain or bool(run.gate.resource(Course).item))
        texts = grounding.short_texts(run, around)
        scene = run.gate.masker.text(around.describe(texts))
        return _Opening(run.id, task, scene, list(texts), uses, listed, acts)


def _called_by_name(tools: list[Tool], task: str) -> set[str]:
    """The best match among the tools that have no cue, if the task has a rare word of its name."""
    asked, cued = shortlist.asked_for(task), {use.tool for use in shortlist.USES} | set(ESSENTIAL)
    common = {word for name in cued for word in words(name)}
    hits = (tool for tool in search(tools, asked) if tool.name not in cued)
    rare = words(asked) - common
    return {
        tool.name
        for tool in list(hits)[:2]
        if (words(tool.name) & rare if is_added(tool) else words(tool.name.split("_")[0]) <= rare)
    }


def _forms(
    tool: Tool, around: grounding.Surroundings, error: str, uses: list[shortlist.Use]
) -> list[ToolSpec]:
    examples = [example(use.task, use.tool, use.args) for use in uses if use.tool == tool.name and use.args]
    shown = "\n".join(examples) or _WINDOW_EXAMPLES.get(tool.name, "")
    return [replace(form, example=shown) for form in grounding.grounded(tool, around, error)]


def _steps(run: Run, history: History) -> list[_Step]:
    """The calls since the user last spoke."""
    since = list(takewhile(lambda said: said is not history.orders[-1], reversed(history.messages())))[::-1]
    calls = {call.id: call for said in since if isinstance(said, Reply) for call in said.calls}
    results = [said for said in since if isinstance(said, ToolResult) and said.call_id in calls]
    return [_Step(calls[it.call_id], it, not it.failed and _changes(run, it.name)) for it in results]


def _changes(run: Run, name: str) -> bool:
    tool = run.gate.tools.get(name)
    return tool is None or tool.effect != Effect.READ or name == "for_each"


def _may_answer(opening: _Opening, steps: list[_Step], around: grounding.Surroundings) -> bool:
    """A small model's commonest fault is to say "done" first."""
    if opening.acts:
        refused = any(step.result.failed and Code.DENIED in step.result.text for step in steps)
        return refused or len(steps) >= MAX_EARLY_STEPS or any(step.changed for step in steps)
    return bool(steps or opening.shown) or not (
        around.named_files() or (opening.uses and around.is_spoken_of)
    )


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


def _closing(task: str, steps: list[_Step], may_answer: bool, acts: bool) -> str:
    """A small model heeds what it read last."""
    if not steps:
        return ""
    if steps[-1].result.failed:
        return "Correct the call."
    again = f"The task: {task}\n" if len(task) <= MAX_REPEATED_CHARACTERS else ""
    if not may_answer:
        return f"{again}Make the next call."
    if acts or steps[-1].changed:
        return f"{again}If it is done, call answer."
    return f"{again}If the result has what is asked for, give it with answer."
