"""Asks the model, makes the calls it asks for, and goes round until it answers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deskhand import events
from deskhand.agent import control_tools, plans
from deskhand.agent.control_tools import MAX_ESCALATIONS
from deskhand.agent.long_results import LongResults
from deskhand.agent.plans import Brief, User
from deskhand.agent.prompt import PromptBuilder
from deskhand.agent.repair import replies
from deskhand.agent.state import AgentState
from deskhand.agent.tool_calls import Repeats, ToolRunner
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.scope import TaskScope
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.models.messages import Reply, ToolCall
from deskhand.models.roles import ModelRoles, OpenModel


class Limits:
    def __init__(self, run: str, go_on: Callable[[str], bool] | None) -> None:
        self._run = run
        self._go_on = go_on
        self._steps = 0
        self._began = time.monotonic()

    def take_step(self, max_steps: int, max_minutes: float) -> None:
        if self._steps >= max_steps:
            self._reached(f"{max_steps} step(s)", "--max-steps")
        elif self._steps and time.monotonic() - self._began >= max_minutes * 60:
            self._reached(f"{max_minutes:g} minute(s)", "--max-minutes")
        self._steps += 1

    def _reached(self, limit: str, flag: str) -> None:
        message = f"the task is not done after {limit}"
        if not (self._go_on and self._go_on(message)):
            hint = f"go on with `deskhand run --resume {self._run}`, or raise {flag}"
            raise DeskhandError(Code.LIMIT, message, hint)
        self._steps, self._began = 0, time.monotonic()


ESCALATE_AT_FAILURES = 3  # in a row


class Turns:
    def __init__(self, run: Run, emit: Callable[[events.Event], None]) -> None:
        self._run = run
        self._emit = emit
        self._course = run.gate.resource(AgentState)
        self._roster = run.gate.resource(ModelRoles)
        self._without_planner = False

    def whose(self) -> OpenModel:
        task = self._course.task
        if task.failures >= ESCALATE_AT_FAILURES:
            self.escalate(f"{task.failures} failures in a row")
        return self.planner() if task.planning or task.relief else self._cleared(self._roster.worker())

    def escalate(self, reason: str) -> None:
        task = self._course.task
        if task.planning or task.relief or task.escalations >= MAX_ESCALATIONS:
            return
        if (planner := self.planner()) is not self._roster.worker():
            self._emit(events.Escalated(self._run.id, planner.model.name, reason))

    def planner(self) -> OpenModel:
        """The worker stands in where there is none, or it may not be used."""
        try:
            if not self._without_planner and (planner := self._roster.planner()):
                return self._cleared(planner)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            self._without_planner = True
            self._emit(events.Notice(self._run.id, f"going on without the planner: {error.message}"))
        return self._cleared(self._roster.worker())

    def _cleared(self, member: OpenModel) -> OpenModel:
        if self._course.seen_locally:
            self._roster.hand_over(self._run, member, "this conversation, with what was read in it")
        return member


MAX_REMINDERS = 3  # in a row
MAX_FAILED_CHECKS = 3

_SINCE_CORRECTED = (
    "What the user said after the brief comes first. If a check goes against it, replan or say so."
)


class Loop:
    """Works on a task within one run. What must outlast a crash is in the `Course`."""

    def __init__(
        self, run: Run, prompter: PromptBuilder, person: User, emit: Callable[[events.Event], None]
    ) -> None:
        self._run = run
        self._prompter = prompter
        self._person = person
        self._emit = emit
        self._course = run.gate.resource(AgentState)
        self._task = self._course.task
        self._shorten = run.gate.resource(LongResults).shorten
        self._caller = ToolRunner(run, emit)
        self._limits = Limits(run.id, person.go_on)
        self._turns = Turns(run, emit)
        self._repeats = Repeats(run, self._course.events)
        self._reminders = 0
        self._failed_checks = 0

    def work(self) -> str:
        task = self._task
        while True:
            if task.question:
                self._put(task.question)
            elif task.proposal:
                plans.settle(self._run, task, task.proposal, self._person, self._emit)
            elif task.job and not task.job.item:
                self._emit(control_tools.next_event(self._run, task.job, self._shorten))
                self._caller, self._reminders = ToolRunner(self._run, self._emit), 0
            elif (answer := self._step()) is not None:
                return answer

    def _step(self) -> str | None:
        """One model call, and what it asks for. The task's answer, if this was the last."""
        self._limits.take_step(*self._allowance())
        if self._caller.stuck:
            self._caller.stuck = False
            self._turns.escalate("the same call keeps failing")
        member = self._turns.whose()
        with self._confined():
            reply, request = self._prompter.ask(self._run, member)
            try:
                if reply.calls:
                    self._make(reply)
                elif reminder := replies.reminder(reply, request):
                    self._remind(reminder, member)
                else:
                    return self._conclude(reply.text.strip())
            except DeskhandError as error:
                if not self._course.item or error.code == Code.INTERRUPTED:
                    raise
                self._end_item(error.code, error.message)
        if (
            (item := self._course.item)
            and item.steps >= control_tools.MAX_ITEM_STEPS
            and not self._task.question
        ):
            self._end_item(Code.LIMIT, f"not done after {item.steps} steps")
        return None

    def _make(self, reply: Reply) -> None:
        self._reminders = 0
        for call in reply.calls:
            if refusal := self._repeats.refusal(call):
                for event in refusal:
                    self._emit(event)
                continue
            data = self._caller.make(call, self._shorten, cut_off=reply.cut_off)
            if data is not None and (turn := self._steered(call, data)):
                self._caller.settle(self._course.current)  # the later calls count on what is yet to come
                self._emit(turn)
                return

    def _steered(self, call: ToolCall, data: Data) -> events.Event | None:
        run = self._run.id
        match call.name:
            case control_tools.ask_user.name:
                return events.Asked(run, data["question"])
            case control_tools.for_each.name:
                return events.JobStarted(run, call.id, data["instruction"], data["items"])
            case control_tools.propose_plan.name:
                return plans.proposed(run, self._task, Brief.model_validate(data))
            case control_tools.replan.name:
                return events.Escalated(run, self._turns.planner().model.name, data["reason"], replan=True)
        return None

    def _remind(self, reminder: str, member: OpenModel) -> None:
        self._reminders += 1
        if self._reminders > MAX_REMINDERS:
            message = f"{member.model.name} gave neither a call nor an answer {self._reminders} times running"
            hint = f'it was told "{reminder}" Check that the model and its server support tool calls'
            raise DeskhandError(Code.MODEL_ERROR, message, hint)
        self._emit(events.Reminded(self._run.id, reminder))

    def _conclude(self, text: str) -> str | None:
        self._reminders = 0
        if item := self._course.item:
            self._end_item(item.last_outcome, text)
        elif self._task.planning:
            self._emit(plans.proposed(self._run.id, self._task, Brief.from_prose(self._task.text, text)))
        elif self._checks_hold():
            return text
        return None

    def _checks_hold(self) -> bool:
        faults = plans.run_checks(self._run, self._task, self._emit)
        if not faults:
            return True
        self._failed_checks += 1
        if self._failed_checks >= MAX_FAILED_CHECKS:
            hint = f'correct it with `deskhand run --resume {self._run.id} "…"`, or undo the run'
            raise DeskhandError(Code.NOT_VERIFIED, f"the brief's checks fail: {faults}", hint)
        told = f"Not done yet. These checks fail:\n{self._shorten(faults)}"
        if self._course.history.orders[-1] is not self._course.history.briefing:
            told += f"\n{_SINCE_CORRECTED}"
        self._emit(events.Reminded(self._run.id, told))
        if self._failed_checks > 1:
            self._turns.escalate("the checks keep failing")
        return False

    def _end_item(self, outcome: str, text: str) -> None:
        if item := self._course.item:
            self._caller.settle(item.history)
            self._emit(events.ItemEnded(self._run.id, item.name, outcome, text))

    def _put(self, question: str) -> None:
        answer = self._person.answer(question).strip() if self._person.answer else ""
        if not answer:
            hint = f'answer with `deskhand run --resume {self._run.id} "…"`'
            raise DeskhandError(
                Code.NEEDS_ANSWER, f"the model asks: {question}", hint, {"question": question}
            )
        self._run.gate.policy.exposure.note_task(answer)
        self._emit(events.Answered(self._run.id, question, answer))

    def _allowance(self) -> tuple[int, float]:
        gate, brief = self._run.gate, self._task.brief
        chosen = gate.resource(ModelRoles).choices
        steps = chosen.max_steps or (brief and brief.max_steps) or gate.config.max_steps
        return steps, chosen.max_minutes or (brief and brief.max_minutes) or gate.config.max_minutes

    @contextmanager
    def _confined(self) -> Iterator[None]:
        """Read-only while planning, and within the brief."""
        gate, task = self._run.gate, self._task
        mode = gate.mode
        try:
            if task.planning:
                gate.mode, gate.policy.scope = Mode.READ_ONLY, TaskScope(gate.workspace, planning=True)
            elif task.brief:
                gate.policy.scope = task.brief.scope(gate.workspace, task.source)
            yield
        finally:
            gate.mode, gate.policy.scope = mode, None
