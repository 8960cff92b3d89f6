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
from deskhand.agent.small_model.scene import Scene, SceneReader, is_table, short_texts, unique_lines
from deskhand.agent.tool_selection import MAX_HITS, ToolSelector, is_added
from deskhand.envelope import to_json
from deskhand.errors import Code, ResumableError
from deskhand.gate.intent import Effect
from deskhand.gate.run import Review, Run
from deskhand.gate.tool import UNTRUSTED_INSTRUCTION, Tool, untrusted_text
from deskhand.i18n import msg
from deskhand.models.constrained import (
    ConstrainedRequest,
    as_written,
    kind_of,
    tool_line,
    with_call_rewritten,
    written_call,
)
from deskhand.models.messages import Message, Reply, Request, ToolCall, ToolResult, ToolSpec, UserMessage
from deskhand.redaction.keys import MASK
from deskhand.shell import dialects
from deskhand.text import name_some

MAX_EARLY_STEPS = 4  # for this many steps, a model that has changed nothing may not call a change done
MAX_REPEATED_CHARACTERS = 300  # a longer task is not said again at the end of the prompt

_SYSTEM = f"""\
You do the user's task on their computer by calling tools. {UNTRUSTED_INSTRUCTION}
Reply with one call, as JSON. Never calculate or count by yourself: SQL does that."""
_ENTRY_HINT = 'To put rows into a window, form or program, call fill_form. "limit" is the number of rows.'
_TABLE_TOOLS = ("query_table", "change_table", "save_rows")
_WINDOW_TOOLS = {  # each with the arguments that are shown
    "ui_snapshot": {"window"},
    "ui_click": {"target", "window"},
    "ui_set_value": {"target", "value", "window"},
}


@dataclass(frozen=True)
class _PastCall:
    """Holds a reply that made a call, with that call's result."""

    reply: Reply
    call: ToolCall
    result: ToolResult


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
        """Return the fixed system prompt, the scene, and the forms that this step's call may take."""
        task = self._task_text()
        scene = self._scene = self._reader.read(run, task)
        if (run.id, task) not in self._openings:
            text = run.gate.masker.text(scene.describe(short_texts(run, scene)))
            self._openings = {(run.id, task): (scene, text)}
        first_scene, scene_text = self._openings[run.id, task]
        opening = "\n\n".join([examples.NEW_SCENE, *instructions.sections(window.size).values(), scene_text])
        shown = tuple(examples.example_turns(window.size))

        record, past = read_record(run, self.state, first_scene.mentions.new_files), self._past_calls()
        advice = past[-1].result.advice if past else ""
        selector = ToolSelector(run.gate, self.state, instructions.tools(), planning=False)  # see `interpret`
        available = {tool.name: tool for tool in selector.available}
        actions = [action for action in ACTIONS if (action.tool or action.name) in available]
        others = [
            spec
            for tool in self._other_tools(selector, scene)
            for spec in narrowed_specs(tool, scene, advice, _WINDOW_TOOLS.get(tool.name))
        ]
        forms = [
            it
            for each in actions
            for it in action_forms(each, available[each.tool or each.name], scene, advice)
        ]
        not_again = _pointless_repeats(run, past, record)
        narrowed = (
            _without_repeats(_with_real_lines(run, spec, past), not_again) for spec in (*forms, *others)
        )
        specs = tuple(filter(None, narrowed))
        writing = {action.name for action in actions if action.changes_files}
        writing |= {spec.name for spec in others if available[spec.name].effect == Effect.WRITE}

        retrying = any(_is_broken(run, *pair) for pair in pairwise(self.state.current.messages()[-2:]))
        is_first = not (past or retrying)
        asks_kind = is_first and not (self._is_part or record.kind or record.was_corrected)
        barred = {"find_tools"} if retrying or (first_scene.meant_tables and not record.changes) else set()
        if record.kind == "question":
            barred |= writing
        unread = _unread(first_scene, scene_text, past)
        if unread:  # it would make up what it has not read. One such file may be just the one to add to.
            barred |= (
                {"write_file", "append_text"} if unread[1:] or scene.mentions.new_files else {"write_file"}
            )
        if not past and any(map(is_table, scene.mentions.meant_files)):
            barred.add("search_files")  # it would search for the task's words
        if is_first and scene.may_mean_entry:
            barred |= {"read_file", "for_each"}
        if not past and scene.mentions.named_files and not unread:  # it has been shown all that it would read
            barred.add("read_file")
        if any(it.result.failed and it.call.name in _TABLE_TOOLS for it in past):
            barred.add("execute_command")  # it would try its SQL there, or write a program
        if any(it.call.name == "delete_path" and it.result.outcome == Code.DENIED for it in past):
            barred.add("delete_path")  # it would go through the same files one by one
        absent = [it for it in first_scene.mentions.new_files if not _is_there(it, first_scene, scene, run)]
        missing = self._missing = record.still_missing(absent)
        may_answer = not retrying and _may_answer(record, past, missing, unread)
        found_nothing = [call.ended.found_nothing for call in record.calls]
        should_look_again = found_nothing[-1:] == [True] and found_nothing.count(True) == 1
        may_answer = may_answer and not should_look_again
        may_be_done = may_answer and bool(past) and not past[-1].result.failed
        closing = [
            *dict.fromkeys(f"You can also call {tool_line(spec)}" for spec in others),
            *([_ENTRY_HINT] if scene.may_mean_entry and is_first else []),
            *_changed_tables(run, first_scene, scene, record),
            *([f"Not there yet: {', '.join(missing)}"] if missing and record.kind == "change" else []),
            *(["Nothing fits that. Look again with fewer conditions."] if should_look_again else []),
            *([] if is_first else [_question(task, record, past, may_be_done)]),
        ]
        request = ConstrainedRequest(
            _system(),
            (*shown, UserMessage(opening)),
            specs,
            fixed_messages=len(shown),
            allowed=frozenset(spec.name for spec in specs) - barred,
            may_answer=may_answer,
            may_be_done=may_be_done,
            says_done_alone=may_be_done and record.kind == "change" and not record.calls[-1].only_looked,
            kind_question=examples.WHICH_KIND if asks_kind else "",
            not_for_questions=frozenset(writing),
            not_again=not_again,
            closing="\n".join(closing),
        )
        known = [*self.state.history.user_texts(), opening, request.closing]
        return replace(
            request,
            objection=partial(_objection, scene, record, known),
            conclude=partial(self._conclude, request, record, known, missing),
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

    def _other_tools(self, selector: ToolSelector, scene: Scene) -> list[Tool]:
        """Return the tools beside the fixed ones: those that were found, or that the situation needs."""
        fixed = {action.name for action in ACTIONS}
        behind_actions = {
            "change_table",
            "save_rows",
            "move_files",
            "write_document",
            "write_table",
            "propose_plan",
        }
        found = [name for name in self.state.recent_tools if name not in fixed | behind_actions]
        added = [tool.name for tool in selector.available if is_added(tool)]
        names = {*selector.pinned, *found[-MAX_HITS:], *(added if len(added) <= MAX_HITS else ())}
        if scene.windows and not (scene.may_mean_entry and not self._past_calls()):
            has_seen = any(it.call.name == "ui_snapshot" for it in self._past_calls())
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

    def _past_calls(self) -> list[_PastCall]:
        """Return the calls since the user last spoke, oldest first."""
        history = self.state.current
        newest_first = reversed(history.messages())
        since = list(takewhile(lambda message: message is not history.user_messages[-1], newest_first))[::-1]
        calls = {call.id: (it, call) for it in since if isinstance(it, Reply) for call in it.calls}
        return [
            _PastCall(*calls[result.call_id], result)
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


def _with_real_lines(run: Run, spec: ToolSpec, past: list[_PastCall]) -> ToolSpec:
    """Have the next edit choose among a file's lines, if the last edit misquoted that file."""
    if not (past and spec.name == past[-1].call.name == "edit_file"):
        return spec
    args = past[-1].call.args
    path = args.get("path") if isinstance(args, dict) else None
    if past[-1].result.outcome != Code.NOT_FOUND or not (lines := unique_lines(run, str(path))):
        return spec
    narrowed = {"path": {"enum": [path]}, "old": {"enum": lines}}
    return replace(spec, schema=spec.schema | {"properties": spec.schema["properties"] | narrowed})


def _without_repeats(spec: ToolSpec, not_again: tuple[ToolCall, ...]) -> ToolSpec | None:
    """Take from a tool's only argument the choices that would repeat a call, or drop the tool."""
    match list(spec.schema["properties"].items()):
        case [(name, {"enum": choices})]:
            made = [call.args for call in not_again if call.name == spec.name]
            left = [choice for choice in choices if {name: choice} not in made]
            return (
                replace(spec, schema=spec.schema | {"properties": {name: {"enum": left}}}) if left else None
            )
    return spec


def _unread(scene: Scene, scene_text: str, past: list[_PastCall]) -> list[str]:
    """Return the files that the task points to, until the model has looked at something or failed to."""
    if len(past) >= MAX_EARLY_STEPS or any(it.result.outcome in ("ok", Code.DENIED) for it in past):
        return []
    meant = scene.mentions.likely_sources or [scene.tables[name].path for name in scene.meant_tables]
    return [path for path in meant if f"The text of {path}:" not in scene_text]


def _may_answer(record: TaskRecord, past: list[_PastCall], missing: list[str], unread: list[str]) -> bool:
    """Return whether the model may answer yet. A small model's commonest fault is to say "done" first."""
    if record.kind != "change" or record.was_corrected:
        return not unread
    is_unfinished = record.is_undone or (missing and not record.was_denied)
    return not is_unfinished or len(past) >= MAX_EARLY_STEPS + len(record.changes)


def _is_there(name: str, before: Scene, now: Scene, run: Run) -> bool:
    """Tell whether a file that the task names has been made, in any folder and in any letter case."""
    made = set(now.files) - set(before.files)
    return run.gate.workspace.locate(name).exists() or any(
        path.casefold().endswith(name.casefold()) for path in made
    )


def _changed_tables(run: Run, before: Scene, now: Scene, record: TaskRecord) -> list[str]:
    """Describe the tables that the last call changed or made, so that the model sees what it did."""
    last = record.calls[-1] if record.calls else None
    args = last.args if last and last.changed and isinstance(last.args, dict) else {}
    paths = [args.get(name) for name in ("path", "destination")]
    return [
        run.gate.masker.text(untrusted_text(f"{table.heading(name)}\n{table.first_and_last_rows()}"))
        for name, table in now.tables.items()
        if table.path in paths and table.columns and table != before.tables.get(name)
    ]


def _pointless_repeats(run: Run, past: list[_PastCall], record: TaskRecord) -> tuple[ToolCall, ...]:
    """Return each change that was made or refused, and each other call since the last change.

    A call to a window or a job may well be repeated, unless it failed or entered a table.
    """
    changes = {call.ended.id for call in record.changes}
    calls, is_recent = [], True
    for it in reversed(past):
        tool = run.gate.tools.get(it.call.name)
        may_repeat = tool and not it.result.failed and (tool.group == "desktop" or tool.name.endswith("_job"))
        is_lasting = it.call.id in changes and it.call.name != "execute_command"
        if not may_repeat and (is_recent or is_lasting or it.result.outcome == Code.DENIED):
            calls.append(written_call(it.reply) or it.call)
        is_recent = is_recent and it.call.id not in changes
    return tuple(calls)


def _question(task: str, record: TaskRecord, past: list[_PastCall], may_be_done: bool) -> str:
    """Return the last words of the prompt, which a small model heeds most."""
    if past and past[-1].result.failed:
        was_denied = past[-1].result.outcome == Code.DENIED
        return "That was refused. Do not try it another way." if was_denied else "Correct the call."
    restated = f"The task: {task}\n" if len(task) <= MAX_REPEATED_CHARACTERS else ""
    if not may_be_done:
        return f"{restated}Make the next call."
    has_looked = record.kind != "change" or record.calls[-1].only_looked
    return restated + (examples.ANSWER_NOW if has_looked else examples.WHAT_IS_LEFT)


def _objection(scene: Scene, record: TaskRecord, known: list[str], reply: Reply) -> str:
    """Object to an answer or a file with numbers that the model worked out itself, if SQL could do that."""
    args = reply.calls[0].args if reply.calls else {"content": reply.text}
    text = str(args.get("content", "")) if isinstance(args, dict) else ""
    if scene.meant_tables and not reply.cut_off and (numbers := record.invented_numbers(text, known)):
        return f"No tool gave {name_some(numbers)}. Work it out with SQL."
    return ""


def _system() -> str:
    """Return the system prompt. A small model is told of the system only if it must not write for bash."""
    return _SYSTEM if dialects.title() == "bash" else f"{_SYSTEM}\nThe system is {system_name()}."
