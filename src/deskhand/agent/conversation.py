"""Holds a conversation: starts, resumes and reopens its turns. Each turn is one task and one run."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from deskhand import events
from deskhand.agent import attachments, rewind
from deskhand.agent.control_tools import control_tools
from deskhand.agent.instructions import read_skill
from deskhand.agent.long_results import LongResults
from deskhand.agent.loop import Loop, ModelRouter, StepLimits
from deskhand.agent.plans import Brief, User
from deskhand.agent.prompt import PromptBuilder
from deskhand.agent.rewind import Rewind, SentMessage
from deskhand.agent.small_model.prompt import SmallModelPrompt
from deskhand.agent.standard_prompt import StandardPrompt
from deskhand.agent.state import AgentState
from deskhand.agent.summaries import summarize_tool
from deskhand.agent.tool_calls import ToolRunner
from deskhand.agent.tool_selection import find_tools_tool, tools_meant
from deskhand.errors import Code, DeskhandError, explain
from deskhand.event_log import EventLog, masked, without_keys_in_reasoning
from deskhand.events import Event, Rewound
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Run
from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data, Tool
from deskhand.gate.undo import summary
from deskhand.gate.undo.undo_redo import Reverted
from deskhand.i18n import msg
from deskhand.models.messages import Reply
from deskhand.models.roles import ModelRoles, RunOptions
from deskhand.redaction import passwords

MAX_MESSAGE_CHARACTERS = 1_000_000  # that a chat takes


@dataclass(frozen=True)
class TaskResult:
    """Holds a finished task's answer, and the id of its run."""

    run: str
    answer: str


def run_task(
    gate: Gate,
    entry_point: str,
    task: str,
    resume: str | None,
    options: RunOptions,
    on_event: events.Emit,
    *,
    user: User | None = None,
    plan: bool = False,
    brief: Brief | None = None,
) -> TaskResult:
    """Run one task to its end, or take up the run `resume`, with `task` as a correction or the next task."""
    conversation = Conversation(gate, entry_point, options, on_event, user)
    if resume:
        conversation.reopen(resume)
    if not resume or (not conversation.unfinished and (task.strip() or brief)):
        return conversation.say(task, plan=plan, brief=brief)
    if brief or (plan and not conversation.brief):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("run {resume} has begun, and takes no new plan or brief", resume=resume),
            msg("resume it without, or start a new task"),
        )
    return conversation.go_on(task)


class Conversation:
    """Puts the agent's parts together, and logs and applies each event that they emit.

    It adds the agent's own tools to the gate, so a gate serves only one conversation.
    """

    def __init__(
        self,
        gate: Gate,
        entry_point: str,
        options: RunOptions,
        on_event: events.Emit,
        user: User | None = None,
    ) -> None:
        self.run: str | None = None  # the id of the latest turn's run
        self.typed_meanwhile: Callable[[], str] = lambda: (
            ""
        )  # takes what the user has sent since the last step
        self._unsent: list[Event] = []  # the user's commands that wait for the next turn
        self._rewinds: list[Rewind] = []  # since the last event, so they can still be redone
        self._gate = gate
        self._entry_point = entry_point
        self._on_event = on_event
        self._user = user or User()
        self._plans_first = bool(options.planner)
        self._log = EventLog(gate.database, gate.passwords)
        self._state = AgentState(gate, partial(tools_meant, gate))
        self._models = gate.resource(partial(ModelRoles, options=options, emit=self._emit))
        self._prompt = self._new_prompt()
        self._results = LongResults(gate, lambda: self._prompt.result_tokens, self._numbers_lines)
        own_tools = [
            *control_tools(self._state),
            summarize_tool(self._results, self._models),
            self._results.read_tool(),
            read_skill,
            find_tools_tool(self._describe_found),
        ]
        gate.add(tool for tool in own_tools if tool.name not in gate.tools)

    @property
    def unfinished(self) -> bool:
        """Return whether the latest task stopped before it had an answer."""
        return self.run is not None and self._state.history.answer is None

    @property
    def awaits_correction(self) -> bool:
        """Return whether a chat's next message goes on with the latest task. A rejected one is over."""
        last = self.events[-1] if self.events else None
        return self.unfinished and not (isinstance(last, events.Finished) and last.outcome == Code.DENIED)

    @property
    def brief(self) -> Brief | None:
        """Return the plan that waits for approval, or else the brief in force."""
        return self._state.task.proposal or self._state.task.brief

    @property
    def model(self) -> str:
        """Return the worker's name."""
        return self._models.worker().model.name

    @property
    def events(self) -> list[Event]:
        """Return the stored events of all turns, in order."""
        return self._state.events

    @property
    def messages(self) -> list[SentMessage]:
        """Return the user's tasks and corrections, which are the points that `rewind` can go back to."""
        return rewind.sent_messages(self._state.events)

    def context(self) -> tuple[int, int]:
        """Return about how many tokens the history takes, and the size of the context window."""
        return self._state.current.tokens(), self._prompt.context_window(self._models.worker()).size

    def say(
        self, text: str, *, plan: bool = False, brief: Brief | None = None, attach: bool = False
    ) -> TaskResult:
        """Do a new task. With `plan`, the work begins only once its plan is approved.

        With `attach`, the model also gets the files that the text names with `@`.
        """
        task = brief.goal if brief and not text.strip() else text
        if not task.strip():
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("the task is empty"),
                msg('say what to do, such as "list the largest files here"'),
            )
        if plan or self._plans_first:
            self._models.planner()  # a wrong name is an error here; later the worker would stand in
        entry = self._models.worker_entry
        started = events.Started("", task, *self._model_choice(), previous=self.run, model_entry=entry)
        if plan or (self._plans_first and not (brief and brief.steps)):
            started = replace(started, plan="reviewed" if plan else "unreviewed")
        opening: list[Event] = [started]
        if brief:
            opening.append(events.Briefed("", brief.as_dict(), "file"))
            self._gate.policy.exposure.note_task(" ".join(brief.domains))
        return self._work(
            Run(self._gate, self._entry_point, task, models=self._models), opening, task if attach else ""
        )

    def go_on(self, correction: str = "", *, attach: bool = False) -> TaskResult:
        """Go on with the unfinished task, in its own run. If the model has asked, `correction` answers."""
        correction = correction.strip()
        if self.run is None or (correction and not self.unfinished):
            return self.say(correction, attach=attach)
        if (answer := self._state.history.answer) is not None:
            self._emit(events.TextDelta(self.run, f"{answer}\n"))
            return TaskResult(self.run, answer)
        resumed = events.Resumed("", correction, *self._model_choice(), self._models.worker_entry)
        opening: list[Event] = [resumed]
        if correction and (question := self._state.task.question):
            opening = [replace(resumed, correction=""), events.Answered("", question, correction)]
        run = Run(self._gate, self._entry_point, correction, resume=self.run, models=self._models)
        return self._work(run, opening, correction if attach else "")

    def run_command(self, command: str) -> Data:
        """Run a command of the user's, and return its result. The model sees both with the next message."""
        run, result = attachments.run_command(self._gate, self._entry_point, command, self._on_event)
        shown, cut = self._results.render(self._gate.find("execute_command")[0], result)
        text = f"I ran a command myself:\n$ {command}\n{shown}"
        ran = events.Attached(self.run or "", "command", command, self._gate.redacted(text), cut, ran_in=run)
        if self.run and not self._state.current.open_calls:  # nothing may come between a call and its result
            self._emit(ran)
        else:
            self._unsent.append(ran)
        return result

    def rewind(self, message: SentMessage, *, force: bool = False) -> Rewind:
        """Take the files and the conversation back to just before a message. On an error, neither changes."""
        done = Rewind(message, [*self._state.events, *self._unsent])
        rewind.undo_files(self._gate, done, force=force)
        self._move_to(done.kept, done.marks())
        self._rewinds.append(done)
        return done

    def redo_rewind(self) -> list[Reverted] | None:
        """Take back the last rewind. Returns None if there is none, or something else was done after it."""
        if not self._rewinds:
            return None
        done, journal = self._rewinds[-1], self._gate.journal
        if journal.log.newest_undo(journal.root) != (done.undos[-1] if done.undos else done.undo_before):
            return None
        results = rewind.redo_files(self._gate, done)
        self._move_to(done.before, done.marks(is_redone=True))
        self._rewinds.pop()
        return results

    def reopen(self, run: str) -> None:
        """Load a stored turn and all before it, and use its models unless others were chosen."""
        self._load(_stored_events(self._gate, run))
        exposure = self._gate.policy.exposure
        exposure.read_untrusted = True  # the events do not say what it read
        for text in self._state.history.user_texts():
            exposure.note_task(text)
        starts = [it for it in self._log.read(run) if isinstance(it, events.Started | events.Resumed)]
        self._models.restore(starts[-1])

    def use(self, model: str) -> None:
        """Make another model the worker."""
        self._models.replace_worker(model)

    def compact(self) -> None:
        """Replace all but the last step of the history with milestones."""
        if self.run:
            history = self._state.current
            compaction = events.Compacted(self.run, history.tokens(), 0, by_user=True)
            self._emit(replace(compaction, tokens_after=history.tokens_after(compaction)))

    def clear(self) -> None:
        """Forget the turns so far, and what was read and allowed in them."""
        self.run, self._unsent, self._rewinds = None, [], []
        self._state.clear()
        self._prompt = self._new_prompt()
        self._models.forget_approvals()
        self._gate.forget()
        self._gate.policy.exposure.read_untrusted = False

    def _load(self, past: list[Event]) -> None:
        """Make the conversation consist of these events, and take up what was read in them."""
        self._state.clear()
        for event in past:
            self._state.apply(event)
        self.run = next((it.run for it in reversed(past) if isinstance(it, events.Started)), None)
        self._gate.reads.resume(dict.fromkeys(event.run for event in past))

    def _move_to(self, past: list[Event], marks: Iterator[Rewound]) -> None:
        """Store a rewind or its redo, and go on from these events."""
        with self._gate.database.transaction():
            for mark in marks:
                self._log.add(mark)
        self._gate.reads, self._unsent = ReadTracker(self._gate.database), []
        self._load(past)
        self._prompt = self._new_prompt()

    def _take_correction(self, run: Run) -> bool:
        """Give the model what the user has typed since its last step. Returns whether there was any."""
        if not (text := self.typed_meanwhile()):
            return False
        self._gate.redact(run.id, passwords.in_arguments(text))
        self._gate.policy.exposure.note_task(text)
        entry = self._models.worker_entry
        self._emit(events.Resumed(run.id, text, *self._model_choice(), entry, midway=True))
        self._attach_files(run, text)
        return True

    def _attach_files(self, run: Run, message: str) -> None:
        for event in attachments.attach_files(run, message, self._results.render):
            self._emit(event)

    def _new_prompt(self) -> PromptBuilder:
        """Make a prompt builder. The loop itself does not tell the kinds of model apart."""
        standard, small = StandardPrompt(self._state, self._emit), SmallModelPrompt(self._state)
        return PromptBuilder(self._state, lambda model: small if model.constrained else standard, self._emit)

    def _numbers_lines(self) -> bool:
        """Tell whether files are read with line numbers. A small model would copy them into its edits."""
        return not self._models.worker().model.constrained

    def _describe_found(self, tool: Tool) -> str:
        """Describe a tool that `find_tools` has found, as suits the model at work."""
        return self._prompt.describe_found(tool)

    def _model_choice(self) -> tuple[str, str | None, str | None, int | None]:
        """Return what `Started` and `Resumed` store of the models, so that a resumed run finds them."""
        model, options = self._models.worker().model, self._models.options
        return model.name, model.base_url, options.planner, options.context_tokens

    def _work(self, run: Run, opening: list[Event], attach_from: str) -> TaskResult:
        """Emit a turn's opening events and run the loop. However it ends, the last event is `Finished`."""
        state, emit = self._state, self._emit
        with run:
            tools = ToolRunner(run, state.events, self._results, emit)
            try:
                tools.close_open_calls(state.current)  # a crash may have left some
                unsent, self._unsent = self._unsent, []
                for event in chain(unsent, opening, _undo_reminders(self._gate, state.events)):
                    emit(replace(event, run=run.id))
                self._attach_files(run, attach_from)
                if isinstance(state.current.messages()[-1], Reply) and not state.task.proposal:
                    emit(events.Reminded(run.id, "Go on, or say again that you are done."))
                router = ModelRouter(run, state, self._models, emit)
                limits = StepLimits(run, self._models.options, self._user)
                correct = partial(self._take_correction, run)
                answer = Loop(
                    run, state, self._prompt, tools, router, limits, self._user, emit, correct
                ).work()
            except BaseException as error:
                tools.close_open_calls(state.current)
                failure = explain(error)
                failure.run = run.id
                emit(events.Finished(run.id, failure.code, failure.message))
                raise
            emit(events.Finished(run.id, "ok", answer))
        return TaskResult(run.id, self._gate.masker.text(answer))

    def _emit(self, event: Event) -> None:
        """Mask an event, store it, apply it to the state, and pass it to the view."""
        event = masked(event, self._gate.masker)
        if isinstance(event, events.Replied):
            self._gate.redact(event.run, passwords.in_arguments([call.args for call in event.calls]))
        elif isinstance(event, events.Started):
            self.run = event.run
        self._log.add(without_keys_in_reasoning(event, self._gate.masker))
        self._state.apply(event)
        self._rewinds.clear()
        self._on_event(self._without_passwords(event))

    def _without_passwords(self, event: Event) -> Event:
        """Hide the secrets in a call's arguments and in reasoning. The model's own history keeps them."""
        hide = self._gate.passwords.data
        if isinstance(event, events.Replied):
            event = replace(event, opaque=hide(self._gate.masker.data(event.opaque)))
            return replace(event, calls=tuple(replace(call, args=hide(call.args)) for call in event.calls))
        return replace(event, args=hide(event.args)) if isinstance(event, events.CallStarted) else event


def last_chat(gate: Gate) -> str | None:
    """Return the run of the latest turn of the workspace's latest chat."""
    runs = (run.id for run in gate.audit.runs(gate.workspace.root, -1) if run.way == "chat")
    return next(filter(EventLog(gate.database).read, runs), None)


def keep_mode_of(gate: Gate, run: str) -> None:
    """Lower the gate's mode to that of a run that it takes up, so that no default widens the run."""
    if not os.getenv("DESKHAND_MODE"):
        gate.mode = min(gate.mode, Mode(gate.audit.run(run).mode), key=list(Mode).index)


def _stored_events(gate: Gate, run: str) -> list[Event]:
    """Return the events of a run that may be resumed here, after those of its earlier turns."""
    log = EventLog(gate.database)
    audited = gate.audit.run(run)
    if audited.workspace != gate.workspace.root:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("run {run} worked in {workspace}", run=run, workspace=audited.workspace),
            msg("resume it there, or pass that folder as --workspace"),
        )
    if audited.pid != os.getpid() and log.is_running(audited):
        raise DeskhandError(
            Code.CONFLICT,
            msg("run {run} is still going, in process {pid}", run=run, pid=audited.pid),
            msg("wait for it, or stop it first"),
        )
    stored: list[Event] = []
    earlier: str | None = run
    while earlier:
        turn = log.read(earlier)
        started = next((event for event in turn if isinstance(event, events.Started)), None)
        if started is None:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("run {run} is not an agent's", run=run),
                msg("start a new task instead"),
            )
        stored[:0] = rewind.standing(turn)
        earlier = started.previous
    return stored


def _undo_reminders(gate: Gate, past: list[Event]) -> Iterator[events.Reminded]:
    """Tell the model which of its changes were undone or redone while it was not at work.

    The journal is the source, so an undo counts whether it was made in the chat or outside it.
    """
    last_told = {it.undone_run: it.text for it in past if isinstance(it, events.Reminded)}
    # A step that failed may have been taken back at once, and its result says so.
    worked = {(it.run, it.step) for it in past if isinstance(it, events.CallEnded) and it.outcome == "ok"}
    for run in dict.fromkeys(event.run for event in past):
        logged = gate.journal.log.of_run(run)
        changes = [it for it in logged if it.change.visible and (run, it.step.number) in worked]
        undone = summary.name_paths((it.change.path for it in changes if it.undone), gate.workspace)
        news = f"were undone for: {undone}" if undone else "were brought back."
        text = f"Your changes in run {run} {news}"
        if changes and (undone or run in last_told) and text != last_told.get(run):
            yield events.Reminded("", text, undone_run=run)
