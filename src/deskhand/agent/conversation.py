"""A conversation of turns. Each turn is a task, and a run of the gate."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from deskhand import events
from deskhand.agent.loop import Loop
from deskhand.agent.plans import Brief, User
from deskhand.agent.prompt import PromptBuilder
from deskhand.agent.state import AgentState
from deskhand.agent.tool_calls import ToolRunner
from deskhand.errors import Code, DeskhandError, explain
from deskhand.event_log import EventLog, masked
from deskhand.events import Event
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Run
from deskhand.gate.undo import summary
from deskhand.models.messages import Reply, ToolCall
from deskhand.models.roles import ModelRoles, RunOptions
from deskhand.redaction import passwords


def news(gate: Gate, happened: list[events.Event]) -> Iterator[str]:
    """It comes from the journal, so an undo counts whether it was made in the chat or outside."""
    log = gate.journal.log
    told = [event.text for event in happened if isinstance(event, events.Reminded)]
    # A step that failed may have been taken back at once, and its result says so.
    worked = {(it.run, it.step) for it in happened if isinstance(it, events.CallEnded) and it.outcome == "ok"}
    for run in dict.fromkeys(event.run for event in happened):
        changes = [it for it in log.of_run(run) if it.change.visible and (run, it.step.number) in worked]
        undone = summary.name_paths((it.change.path for it in changes if it.undone), gate.workspace)
        subject = f"Your changes in run {run}"
        last = next((text for text in reversed(told) if text.startswith(subject)), None)
        now = f"{subject} were undone for: {undone}" if undone else f"{subject} were brought back."
        if changes and (undone or last) and now != last:
            yield now


Happened = list[Event]


@dataclass(frozen=True)
class TaskResult:
    run: str
    answer: str


class Conversation:
    """A gate holds one at a time. Its models stay open as long as the gate does."""

    def __init__(
        self,
        gate: Gate,
        way: str,
        choices: RunOptions,
        on_event: Callable[[Event], None],
        person: User | None = None,
    ) -> None:
        self.run: str | None = None  # the latest turn's
        self._gate = gate
        self._way = way
        self._on_event = on_event
        self._person = person or User()
        self._log = EventLog(gate.state, gate.passwords)
        self._course = gate.resource(AgentState)
        self._course.clear()
        self._roster = gate.resource(ModelRoles)
        self._roster.choices, self._roster.emit = choices, self._emit
        self._plans_first = bool(choices.planner)
        self._prompter = PromptBuilder(gate, self._emit)

    @property
    def unfinished(self) -> bool:
        return self.run is not None and self._course.history.answer is None

    @property
    def brief(self) -> Brief | None:
        return self._course.task.proposal or self._course.task.brief

    @property
    def model(self) -> str:
        return self._roster.worker().model.name

    @property
    def events(self) -> Happened:
        return self._course.events

    def context(self) -> tuple[int, int]:
        """About how many tokens the history takes, and the window's size."""
        return self._course.current.tokens(), self._prompter.window(self._roster.worker()).size

    def say(self, text: str, *, plan: bool = False, brief: Brief | None = None) -> TaskResult:
        """Do a new task. With `plan`, only once its plan is approved."""
        if not (task := text if text.strip() else brief.goal if brief else ""):
            hint = 'say what to do, such as "list the largest files here"'
            raise DeskhandError(Code.INVALID_ARGS, "the task is empty", hint)
        if plan or self._plans_first:
            self._roster.planner()  # a wrong name is an error, where later the worker would stand in
        started = events.Started("", task, *self._models(), previous=self.run)
        if plan or (self._plans_first and not (brief and brief.steps)):
            started = replace(started, plan="reviewed" if plan else "unreviewed")
        opening: Happened = [started]
        if brief:
            opening.append(events.Briefed("", brief.as_dict(), "file"))
            self._gate.policy.exposure.note_task(" ".join(brief.domains))
        return self._work(self._gate.start(self._way, task), opening)

    def go_on(self, correction: str = "") -> TaskResult:
        """Go on with the unfinished task, in its own run. If the model has asked, `correction` answers."""
        correction = correction.strip()
        if self.run is None or (correction and not self.unfinished):
            return self.say(correction)
        if (answer := self._course.history.answer) is not None:
            self._emit(events.TextDelta(self.run, f"{answer}\n"))
            return TaskResult(self.run, answer)
        question = self._course.task.question if correction else None
        opening: Happened = [events.Resumed("", "" if question else correction, *self._models())]
        if question:
            opening.append(events.Answered("", question, correction))
        return self._work(self._gate.start(self._way, correction, resume=self.run), opening)

    def reopen(self, run: str) -> Happened:
        """Take up that turn and all before it, with its models unless others were chosen."""
        happened = past(self._gate, run)
        self._course.clear()
        for event in happened:
            self._apply(event)
        self.run = run
        self._gate.reads.resume(dict.fromkeys(event.run for event in happened))
        exposure = self._gate.policy.exposure
        exposure.read_untrusted = True  # what it read is not known any more
        for order in self._course.history.orders:
            exposure.note_task("" if order is self._course.history.briefing else order.text)
        used = [event for event in happened if isinstance(event, events.Started | events.Resumed)][-1]
        chosen = self._roster.choices
        if chosen.model in (None, used.model):
            # Without its own address, a local server's run would be sent to the provider's public one.
            window = chosen.context_tokens or used.context_tokens
            chosen = replace(
                chosen, model=used.model, base_url=chosen.base_url or used.base_url, context_tokens=window
            )
        self._roster.choices = replace(chosen, planner=chosen.planner or used.planner)
        return happened

    def use(self, model: str) -> None:
        self._roster.replace_worker(model)

    def compact(self) -> None:
        if self.run:
            history = self._course.current
            before = history.tokens()
            history.compact()
            self._emit(events.Compacted(self.run, before, history.tokens(), by_user=True))

    def clear(self) -> None:
        self.run = None
        self._course.clear()
        self._prompter = PromptBuilder(self._gate, self._emit)
        self._roster.cleared.clear()
        self._gate.forget()
        self._gate.policy.exposure.read_untrusted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._roster.emit = self._log.add

    def _models(self) -> tuple[str, str | None, str | None, int | None]:
        model, chosen = self._roster.worker().model, self._roster.choices
        return model.name, model.base_url, chosen.planner, chosen.context_tokens

    def _work(self, run: Run, opening: Happened) -> TaskResult:
        caller = ToolRunner(run, self._emit)
        with run:
            try:
                caller.settle(self._course.current)  # what a crash left open
                for event in opening:
                    self._emit(replace(event, run=run.id))
                for text in news(self._gate, self.events):
                    self._emit(events.Reminded(run.id, text))
                if isinstance(self._course.current.messages()[-1], Reply) and not self._course.task.proposal:
                    self._emit(events.Reminded(run.id, "Go on, or say again that you are done."))
                answer = Loop(run, self._prompter, self._person, self._emit).work()
            except BaseException as error:
                caller.settle(self._course.current)
                failure = explain(error)
                failure.run = run.id
                self._emit(events.Finished(run.id, failure.code, failure.message))
                raise
            self._emit(events.Finished(run.id, "ok", answer))
        return TaskResult(run.id, self._gate.masker.text(answer))

    def _emit(self, event: Event) -> None:
        event = masked(event, self._gate.masker)
        if isinstance(event, events.Replied):
            self._gate.redact(event.run, passwords.in_arguments([call.args for call in event.calls]))
        self._log.add(event)
        self._apply(event)
        self._on_event(self._for_showing(event))

    def _for_showing(self, event: Event) -> Event:
        """Hide the passwords in a call's arguments. The model's own history keeps them."""
        hide = self._gate.passwords.data
        if isinstance(event, events.Replied):
            return replace(event, calls=tuple(replace(call, args=hide(call.args)) for call in event.calls))
        return replace(event, args=hide(event.args)) if isinstance(event, events.CallStarted) else event

    def _apply(self, event: Event) -> None:
        self._course.apply(event)
        if isinstance(event, events.Started):
            self.run = event.run
        elif isinstance(event, events.CallStarted):
            self._prompter.offer.note(ToolCall(event.id, event.tool, event.args))


def last_chat(gate: Gate) -> str | None:
    """The latest turn of the workspace's latest chat."""
    log = EventLog(gate.state)
    runs = (run.id for run in gate.record.runs(gate.workspace.root, -1) if run.way == "chat")
    return next(filter(log.read, runs), None)


def past(gate: Gate, run: str) -> Happened:
    """The events of a run, after those of its conversation's earlier turns."""
    record = gate.record.run(run)
    if record.workspace != gate.workspace.root:
        message = f"run {run} worked in {record.workspace}"
        raise DeskhandError(Code.INVALID_ARGS, message, "resume it there, or pass that folder as --workspace")
    if record.pid != os.getpid() and EventLog(gate.state).is_running(record):
        message = f"run {run} is still going, in process {record.pid}"
        raise DeskhandError(Code.CONFLICT, message, "wait for it, or stop it first")
    log, turns = EventLog(gate.state), []
    earlier: str | None = run
    while earlier:
        turn = log.read(earlier)
        started = next((event for event in turn if isinstance(event, events.Started)), None)
        if started is None:
            raise DeskhandError(Code.INVALID_ARGS, f"run {run} is not an agent's", "start a new task instead")
        turns.append(turn)
        earlier = started.previous
    return [event for turn in reversed(turns) for event in turn]


def keep_mode_of(gate: Gate, run: str) -> None:
    """Lower the gate's mode to that of a run that it takes up, so that no default widens the run."""
    if not os.getenv("DESKHAND_MODE"):
        gate.mode = min(gate.mode, Mode(gate.record.run(run).mode), key=list(Mode).index)


def run_task(
    gate: Gate,
    way: str,
    task: str,
    resume: str | None,
    choices: RunOptions,
    on_event: Callable[[events.Event], None],
    *,
    person: User | None = None,
    plan: bool = False,
    brief: Brief | None = None,
) -> TaskResult:
    with Conversation(gate, way, choices, on_event, person) as conversation:
        if resume:
            conversation.reopen(resume)
        if not resume or (not conversation.unfinished and (task.strip() or brief)):
            return conversation.say(task, plan=plan, brief=brief)
        if brief or (plan and not conversation.brief):
            message = f"run {resume} has begun, and takes no new plan or brief"
            raise DeskhandError(Code.INVALID_ARGS, message, "resume it without, or start a new task")
        return conversation.go_on(task)
