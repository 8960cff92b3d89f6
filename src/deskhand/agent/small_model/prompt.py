"""Prompts a small model: a system prompt that never changes, the scene, and the schemas of each step."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, takewhile

from deskhand import events
from deskhand.agent.context import FRAMING_TOKENS, ContextWindow
from deskhand.agent.instructions import Instructions, system_name
from deskhand.agent.plans import call_in_step
from deskhand.agent.prompt import PromptStyle
from deskhand.agent.repair import replies
from deskhand.agent.small_model import examples
from deskhand.agent.small_model.actions import ACTIONS, action_forms, narrowed_specs
from deskhand.agent.small_model.calls import as_tool_call
from deskhand.agent.small_model.guard import unnamed_changes
from deskhand.agent.small_model.record import TaskRecord, read_record
from deskhand.agent.small_model.scene import Scene, SceneReader, short_texts
from deskhand.agent.small_model.step import NextStep, PastCall
from deskhand.agent.tool_selection import MAX_HITS, ToolSelector, is_added
from deskhand.envelope import to_json
from deskhand.errors import Code, ResumableError
from deskhand.gate.intent import Effect
from deskhand.gate.run import Review, Run
from deskhand.gate.tool import UNTRUSTED_INSTRUCTION, Tool
from deskhand.i18n import msg
from deskhand.models.constrained import (
    ConstrainedRequest,
    as_written,
    kind_of,
    tool_line,
    with_call_rewritten,
)
from deskhand.models.messages import Message, Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from deskhand.redaction.keys import MASK
from deskhand.shell import dialects
from deskhand.text import name_some

_SYSTEM = f"""\
You do the user's task on their computer by calling tools. {UNTRUSTED_INSTRUCTION}
Reply with one call, as JSON. Never calculate or count by yourself: SQL does that."""
_BEHIND_ACTIONS = {"change_table", "save_rows", "move_files", "write_document", "write_table", "propose_plan"}
_WINDOW_TOOLS = {  # each with the arguments that are shown
    "ui_snapshot": {"window"},
    "ui_click": {"target", "window"},
    "ui_set_value": {"target", "value", "window"},
}


@dataclass
class SmallModelPrompt(PromptStyle):
    """Prompts a model that decodes under schemas, by narrowing what it can say."""

    _reader: SceneReader = field(default_factory=SceneReader)
    _scene: Scene | None = None  # of the latest request
    _missing: list[str] = field(default_factory=list)  # the files that it had yet to make
    # The scene as the task found it, by run and task. If its text changed, the server would read all again.
    _openings: dict[tuple[str, str], tuple[Scene, str]] = field(default_factory=dict)

    @property
    def _is_part(self) -> bool:
        """Tell whether the work in hand is an item of a job or a helper's search, and not the task itself."""
        return bool(self.state.item or self.state.task.helper)

    def planned_call(self) -> ToolCall | None:
        """Return the first step of a plan that has just been accepted, if it is a call that can be made."""
        brief, history = self.state.task.brief, self.state.current
        just_accepted = not self.state.task.planning and history.messages()[-1] is history.brief
        if not (just_accepted and brief and brief.steps) or MASK in brief.steps[0]:
            return None
        proposed = [event.brief for event in self.state.events if isinstance(event, events.Proposed)]
        # Limits that the user has added since are words, which only the model can heed.
        if not proposed or tuple(proposed[-1]["limits"]) != brief.limits:
            return None
        return call_in_step(brief.steps[0])

    def preamble(self, run: Run, instructions: Instructions, window: ContextWindow) -> Request:
        """Return the fixed system prompt and examples, the scene, and the forms that this call may take."""
        step = self._read_step(run)
        self._scene, self._missing = step.scene, step.missing
        sections = instructions.sections(window.size).values()
        opening = "\n\n".join([examples.NEW_SCENE, *sections, step.first_scene_text])
        shown = tuple(examples.example_turns(window.size))

        selector = ToolSelector(run.gate, self.state, instructions.tools(), planning=False)  # see `interpret`
        available = {tool.name: tool for tool in selector.available}
        actions = [action for action in ACTIONS if (action.tool or action.name) in available]
        forms = [
            form
            for action in actions
            for form in action_forms(action, available[action.tool or action.name], step.scene, step.advice)
        ]
        others = [
            spec
            for tool in self._other_tools(selector, step)
            for spec in narrowed_specs(tool, step.scene, step.advice, _WINDOW_TOOLS.get(tool.name))
        ]
        specs = tuple(filter(None, map(step.narrowed, (*forms, *others))))
        writing = {action.name for action in actions if action.changes_files}
        writing |= {spec.name for spec in others if available[spec.name].effect == Effect.WRITE}
        also = dict.fromkeys(f"You can also call {tool_line(spec)}" for spec in others)

        record = step.record
        asks_kind = step.is_first and not (self._is_part or record.kind or record.was_corrected)
        request = ConstrainedRequest(
            _system(),
            (*shown, UserMessage(opening)),
            specs,
            fixed_messages=len(shown),
            allowed=frozenset(spec.name for spec in specs).difference(step.barred(writing)),
            may_answer=step.may_answer,
            may_be_done=step.may_be_done,
            says_done_alone=step.may_be_done and not step.has_news,
            kind_question=examples.WHICH_KIND if asks_kind else "",
            not_for_questions=frozenset(writing),
            not_again=step.not_again,
            closing="\n".join([*also, *step.closing()]),
        )
        known = [*self.state.history.user_texts(), opening, request.closing]
        return replace(
            request,
            objection=partial(step.objection, known),
            conclude=partial(self._conclude, request, record, known, step.missing),
        )

    def tool_tokens(self, tools: tuple[ToolSpec, ...]) -> int:
        """Estimate the tokens of the closing words. The examples stand for the fixed tools."""
        listed = {action.name for action in ACTIONS}
        return FRAMING_TOKENS * 3 + 100 + 40 * len({tool.name for tool in tools} - listed)

    def history(self, run: Run) -> tuple[Message, ...]:
        """Return the history with only the complaint about each broken reply, as the model would copy it."""
        messages = self.state.current.messages()
        kept = list(messages[:1])
        for previous, message in pairwise(messages):
            if isinstance(previous, Reply) and _is_broken(run, previous, message):
                kept[-1] = _without_quoted_call(message, previous)
            else:
                kept.append(message)
        return tuple(kept)

    def interpret(self, run: Run, reply: Reply) -> Reply:
        """Turn an action into its tool's call. While planning, turn the first change into the proposed plan.

        A small model plans in empty words, so it is not told to plan. It sets to work, and is held back.
        """
        if self._scene:
            reply = replace(reply, calls=tuple(as_tool_call(call, self._scene) for call in reply.calls))
        for call in reply.calls if self.state.task.planning else ():
            if isinstance(call.args, dict) and self._may_change(run, call):
                plan = {"goal": self.state.task.text, "steps": [f"{call.name} {to_json(call.args)}"]}
                return with_call_rewritten(reply, ToolCall("", "propose_plan", plan))
        return reply

    def review(self, run: Run) -> Review | None:
        """Return the guard against changes that the task does not point to, unless the user set the plan."""
        task = self.state.task
        if not self._scene or (task.brief and task.source != "planner"):
            return None
        # An item's words are the model's own, so only what the user said counts.
        words = "\n".join(self.state.history.user_texts())
        return partial(unnamed_changes, run, self._scene.for_task(words, run))

    def require_done(self, run: Run) -> None:
        """Raise if the task asks for a change, and the record does not show that it was made in full."""
        record = read_record(run, self.state, self._missing)
        if self._is_part or record.kind == "question" or record.was_denied:
            return
        if record.is_undone:
            fault = msg("the task asks for a change, and the model made none")
        elif self._missing and not record.was_corrected:
            fault = msg(
                "the task names {names}, and the model made no such file", names=name_some(self._missing)
            )
        elif record.kind and record.has_failed:
            fault = msg("the model stopped after a step that failed")
        else:
            return
        hint = msg('correct it with `deskhand run --resume {run} "…"`, or try a stronger model', run=run.id)
        raise ResumableError(Code.NOT_VERIFIED, fault, hint)

    def _read_step(self, run: Run) -> NextStep:
        """Look at the scene and at the record, as they are now."""
        task = self._task_text()
        scene = self._reader.read(run, task)
        if (run.id, task) not in self._openings:
            text = run.gate.masker.text(scene.describe(short_texts(run, scene)))
            self._openings = {(run.id, task): (scene, text)}
        first_scene, text = self._openings[run.id, task]
        record = read_record(run, self.state, first_scene.mentions.new_files)
        is_retry = any(_is_broken(run, *pair) for pair in pairwise(self.state.current.messages()[-2:]))
        return NextStep(run, task, first_scene, text, scene, record, self._past_calls(), is_retry)

    def _conclude(
        self, request: Request, record: TaskRecord, known: list[str], missing: list[str], reply: Reply
    ) -> str:
        """Return the text that the user gets for a reply with no call, if that is an answer."""
        is_answer = as_written(reply) or not (
            replies.repair_reply(reply, request).calls or replies.reminder(reply, request)
        )
        if self.state.task.planning or not is_answer:
            return reply.text
        return replace(record, kind=kind_of(reply.opaque) or record.kind).answer(reply.text, known, missing)

    def _other_tools(self, selector: ToolSelector, step: NextStep) -> list[Tool]:
        """Return the tools beside the fixed ones: those that were found, or that the situation needs."""
        scene, fixed = step.scene, {action.name for action in ACTIONS}
        found = [name for name in self.state.recent_tools if name not in fixed | _BEHIND_ACTIONS]
        added = [tool.name for tool in selector.available if is_added(tool)]
        names = {*selector.pinned, *found[-MAX_HITS:], *(added if len(added) <= MAX_HITS else ())}
        if scene.windows and not (scene.may_mean_entry and not step.past):
            has_seen = any(it.call.name == "ui_snapshot" for it in step.past)
            names |= set(_WINDOW_TOOLS) if has_seen else {"ui_snapshot"}  # it would make up a target
        names |= {"fetch_page"} if scene.mentions.has_web_address else set()
        if self.state.current.brief_is_latest and not self.state.task.failures:  # the plan still fits
            names.discard("replan")
        return [tool for tool in selector.available if tool.name in names - fixed]

    def _task_text(self) -> str:
        """Return the task's words, without a brief's headings."""
        history, brief = self.state.current, self.state.task.brief
        if self._is_part:
            return history.user_messages[-1].text
        planned = [brief.goal, *brief.limits, brief.done, *brief.steps] if brief else []
        texts = [*history.user_texts(), *(text for text in planned if text and not call_in_step(text))]
        return "\n".join(dict.fromkeys(texts))

    def _past_calls(self) -> list[PastCall]:
        """Return the calls since the user last spoke, oldest first."""
        history = self.state.current
        newest_first = reversed(history.messages())
        since = list(takewhile(lambda message: message is not history.user_messages[-1], newest_first))[::-1]
        calls = {call.id: (it, call) for it in since if isinstance(it, Reply) for call in it.calls}
        return [
            PastCall(*calls[result.call_id], result)
            for result in since
            if isinstance(result, ToolResult) and result.call_id in calls
        ]

    def _may_change(self, run: Run, call: ToolCall) -> bool:
        if all(tool.name != call.name for tool in run.gate.all_tools()):
            return False
        return self.state.may_change(call.name) or call.name == "for_each" or "output" in call.args


def _is_broken(run: Run, reply: Message, response: Message) -> bool:
    """Return whether `response` complains that `reply` was neither a usable call nor an answer."""
    if not isinstance(reply, Reply):
        return False
    if isinstance(response, ToolResult):
        return len(reply.calls) == 1 and _is_garbled(run, reply.calls[0], response)
    return isinstance(response, UserMessage) and response.bad_reply


def _is_garbled(run: Run, call: ToolCall, result: ToolResult) -> bool:
    """Return whether a call failed because its arguments were not JSON, or its tool does not exist."""
    if not result.failed:
        return False
    return isinstance(call.args, str) or all(tool.name != call.name for tool in run.gate.all_tools())


def _without_quoted_call(complaint: Message, reply: Reply) -> Message:
    """Take out of a complaint its quotation of the arguments that could not be read."""
    if reply.calls and isinstance(args := reply.calls[0].args, str):
        return replace(
            complaint, text=complaint.text.replace(f": {replies.describe_unreadable(args)}", "", 1)
        )
    return complaint


def _system() -> str:
    """Return the system prompt. A small model is told of the system only if it must not write for bash."""
    return _SYSTEM if dialects.title() == "bash" else f"{_SYSTEM}\nThe system is {system_name()}."
