"""Asks the model, makes the calls it asks for, and goes round until it answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deskhand import events
from deskhand.agent import control_tools, jobs, plans, repair
from deskhand.agent.brief import Brief
from deskhand.agent.limits import Limits
from deskhand.agent.person import Person
from deskhand.agent.prompt import Prompter
from deskhand.agent.repeats import Repeats
from deskhand.agent.results import Results
from deskhand.agent.state import AgentState
from deskhand.agent.tool_calls import Caller
from deskhand.agent.turns import Turns
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.scope import Scope
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.models.messages import Reply, ToolCall
from deskhand.models.roles import Member, Roster

MAX_REMINDERS = 3  # in a row
MAX_FAILED_CHECKS = 3

_SINCE_CORRECTED = (
    "What the user said after the brief comes first. If a check goes against it, replan or say so."
)


class Loop:
    """Works on a task within one run. What must outlast a crash is in the `Course`."""

    def __init__(
        self, run: Run, prompter: Prompter, person: Person, emit: Callable[[events.Event], None]
    ) -> None:
        self._run = run
        self._prompter = prompter
        self._person = person
        self._emit = emit
        self._course = run.gate.resource(AgentState)
        self._task = self._course.task
        self._shorten = run.gate.resource(Results).shorten
        self._caller = Caller(run, emit)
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
                self._emit(jobs.next_event(self._run, task.job, self._shorten))
                self._caller, self._reminders = Caller(self._run, self._emit), 0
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
                elif reminder := repair.reminder(reply, request):
                    self._remind(reminder, member)
                else:
                    return self._conclude(reply.text.strip())
            except DeskhandError as error:
                if not self._course.item or error.code == Code.INTERRUPTED:
                    raise
                self._end_item(error.code, error.message)
        if (item := self._course.item) and item.steps >= jobs.MAX_ITEM_STEPS and not self._task.question:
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

    def _remind(self, reminder: str, member: Member) -> None:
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
        chosen = gate.resource(Roster).choices
        steps = chosen.max_steps or (brief and brief.max_steps) or gate.config.max_steps
        return steps, chosen.max_minutes or (brief and brief.max_minutes) or gate.config.max_minutes

    @contextmanager
    def _confined(self) -> Iterator[None]:
        """Read-only while planning, and within the brief."""
        gate, task = self._run.gate, self._task
        mode = gate.mode
        try:
            if task.planning:
                gate.mode, gate.policy.scope = Mode.READ_ONLY, Scope(gate.workspace, planning=True)
            elif task.brief:
                gate.policy.scope = task.brief.scope(gate.workspace, task.source)
            yield
        finally:
            gate.mode, gate.policy.scope = mode, None
