"""Runs the agent's loop: ask the model, make the calls that it wants, and repeat until it answers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from deskhand import events
from deskhand.agent import check_revision, outcomes, plans
from deskhand.agent.control_tools import MAX_ESCALATIONS, approve_long_list, next_job_event
from deskhand.agent.plans import Brief, User
from deskhand.agent.prompt import PromptBuilder
from deskhand.agent.repair import replies
from deskhand.agent.state import AgentState, HelperSearch, JobItem
from deskhand.agent.tool_calls import ToolRunner
from deskhand.errors import Code, DeskhandError, ResumableError
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.scope import TaskScope
from deskhand.gate.run import Run
from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data, untrusted_text
from deskhand.i18n import msg
from deskhand.models.messages import Reply, Request, ToolCall
from deskhand.models.roles import ModelRoles, OpenModel, RunOptions

MAX_REMINDERS = 3  # in a row
MAX_FAILED_CHECKS = 3
MAX_ITEM_STEPS = 20
MAX_HELPER_STEPS = 25
USUAL_ITEM_STEPS = 3  # to read, to write and to answer
ESCALATE_AT_FAILURES = 3  # in a row


@dataclass
class Loop:
    """Works on one task within one run. Whatever must outlast a crash is in `state`."""

    run: Run
    state: AgentState
    prompt: PromptBuilder
    tools: ToolRunner
    router: "ModelRouter"
    limits: "StepLimits"
    user: User
    emit: events.Emit
    take_correction: Callable[[], bool] = lambda: (
        False
    )  # emits what the user has typed meanwhile, if anything
    _reminders: int = 0
    _failed_checks: int = 0

    def step(self) -> str | None:
        """Ask the model once and act on its reply. Return the task's answer if this was the last step."""
        job = self.state.task.job
        self.limits.count_step(self.state.task.brief, is_free=bool(job and job.started.approved))
        model = self.router.next_model(stuck=self.tools.take_stuck())
        with self._confined():
            reply, request = self.prompt.ask(self.run, model)
            return self._act(reply, request, model)

    def _act(self, reply: Reply, request: Request, model: OpenModel) -> str | None:
        """Make the reply's calls, or say what is wrong with it, or take it as the answer."""
        helper, item = self.state.task.helper, self.state.item
        answer = None
        try:
            if reply.calls:
                answer = self._call_tools(reply)
            elif reminder := replies.reminder(reply, request):
                self._remind(reminder, model)
            else:
                answer = self._conclude(reply.text.strip())
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            if helper:  # the task goes on without its answer
                self._end_helper(helper, error.code, error.message)
            elif item:  # the job goes on with its next item
                self._end_item(item, error.code, error.message)
            else:
                raise
        self._limit_part()
        return answer

    def _limit_part(self) -> None:
        """End an item or a helper that has used up its steps. A helper is warned one step before."""
        helper, item = self.state.task.helper, self.state.item
        if item and item.steps >= MAX_ITEM_STEPS and not self.state.task.question:
            self._end_item(item, Code.LIMIT, msg("not done after {steps} steps", steps=item.steps))
        elif helper and helper.steps >= MAX_HELPER_STEPS:
            self._end_helper(
                helper, Code.LIMIT, msg("the helper had no answer after {steps} steps", steps=helper.steps)
            )
        elif helper and helper.steps == MAX_HELPER_STEPS - 1:
            self.emit(events.Reminded(self.run.id, "Make no more calls. Answer with what you have found."))

    def work(self) -> str:
        """Take steps until the task has its answer, and see to questions, plans and jobs between them."""
        task = self.state.task
        while True:
            if not task.question and self.take_correction():
                self.tools.forget_failures()
                self._failed_checks = 0
            elif task.question:
                self._ask_user(task.question)
            elif task.proposal:
                plans.review(self.run, task.proposal, task.plan_source, self.user, self.emit)
            elif task.for_helper and not (task.helper or task.job):
                self.emit(events.HelperStarted(self.run.id, *next(iter(task.for_helper.items()))))
            elif task.job and not task.job.item:
                self.emit(next_job_event(self.run, task.job, self.tools.shorten))
                self.tools.forget_failures()
                self._reminders = 0
            elif (answer := self.step()) is not None:
                return answer

    def _call_tools(self, reply: Reply) -> str | None:
        """Make a reply's calls. Return the task's answer if one of them gives it."""
        self._reminders = 0
        for call, data in self.tools.call_all(reply.calls, cut_off=reply.cut_off):
            if call.name == "update_todos":
                self.emit(events.TodosUpdated(self.run.id, data["todos"]))
            elif call.name == outcomes.REPORT_OUTCOME:
                self.tools.close_open_calls(self.state.current)
                return self._conclude(data["summary"], reported_done=data["done"])
            elif event := self._control_event(call, data):
                # The reply's later calls count on an answer, a plan or a job that is yet to come.
                self.tools.close_open_calls(self.state.current)
                self.emit(event)
                break
        return None

    def _control_event(self, call: ToolCall, data: Data) -> events.Event | None:
        """Return the event that a control tool's call leads to, or None for any other tool."""
        match call.name:
            case "ask_user":
                return events.Asked(self.run.id, data["question"])
            case "for_each":
                return self._job_event(call.id, data["instruction"], data["items"])
            case "propose_plan":
                return self._proposed(Brief.model_validate(data))
            case "replan":
                planner = self.router.planner().model.name
                return events.Escalated(self.run.id, planner, data["reason"], replan=True)
        return None

    def _job_event(self, call_id: str, instruction: str, items: list[str]) -> events.Event:
        """Return the event that starts a job. An approved plan covers its list, and a long one asks."""
        task = self.state.task
        approved = task.source == "approval"
        if not approved and len(items) * USUAL_ITEM_STEPS > self.limits.steps_left(task.brief):
            try:
                approved = approve_long_list(self.run, instruction, items)
            except DeskhandError as error:
                if error.code != Code.DENIED:
                    raise
                return events.JobEnded(self.run.id, call_id, f"No item was begun. {error}")
        return events.JobStarted(self.run.id, call_id, instruction, items, approved)

    def _proposed(self, brief: Brief) -> events.Proposed:
        """Return the event that proposes a plan. Of the user's own brief, only the steps may change."""
        if supplied := self.state.task.supplied:
            brief = supplied.model_copy(update={"steps": brief.steps})
        return events.Proposed(self.run.id, brief.as_dict())

    def _remind(self, reminder: str, model: OpenModel) -> None:
        self._reminders += 1
        if self._reminders > MAX_REMINDERS:
            raise DeskhandError(
                Code.MODEL_ERROR,
                msg(
                    "{name} gave neither a call nor an answer {reminders} times running",
                    name=model.model.name,
                    reminders=self._reminders,
                ),
                msg(
                    'it was told "{reminder}" Check that the model and its server support tool calls',
                    reminder=reminder,
                ),
            )
        self.emit(events.Reminded(self.run.id, reminder, bad_reply=True))

    def _conclude(self, text: str, reported_done: bool | None = None) -> str | None:
        """Take the model's text as a part's result, as a plan, or as the answer if the checks pass."""
        self._reminders = 0
        task = self.state.task
        if task.helper:
            self._end_helper(task.helper, "ok", text)
        elif item := self.state.item:
            self._end_item(item, outcomes.outcome_of(item.last_calls, text, reported_done), text)
        elif task.planning:
            self.emit(self._proposed(Brief.from_prose(task.text, text)))
        elif failures := self._run_checks():
            self._report_failed_checks(failures)
        else:
            self.prompt.require_done(self.run)
            if outcomes.is_scheduled(self.run):
                self._require_done(text, reported_done)
            return text
        return None

    def _require_done(self, answer: str, reported_done: bool | None) -> None:
        """End the run with an error unless its task was done. Nobody is there to read that in the answer."""
        task = self.state.task
        outcome = outcomes.outcome_of(task.last_calls, answer, reported_done)
        if outcome == "ok" and task.failed_items and not reported_done:
            outcome, answer = (
                Code.FAILED,
                msg("{count:,} item(s) failed. {answer}", count=len(task.failed_items), answer=answer),
            )
        if outcome != "ok":
            hint = msg(
                'mend the cause, or correct it with `deskhand run --resume {run} "…"`', run=self.run.id
            )
            raise ResumableError(outcome, answer, hint)

    def _run_checks(self) -> str:
        """Return why checks fail. One that the user's later words go against is revised, and does not."""
        task = self.state.task
        checks = task.checks
        failures = plans.run_checks(self.run, checks, self.emit)
        if failures and task.corrections:
            model = self.router.planner().model
            check_revision.revise(self.run, model, task.text, checks, task.corrections, self.emit)
            if task.checks != checks:
                return plans.run_checks(self.run, task.checks, self.emit)
        return failures

    def _report_failed_checks(self, failures: str) -> None:
        """Send the model back to work, or end the run if the checks have failed too often."""
        self._failed_checks += 1
        if self._failed_checks >= MAX_FAILED_CHECKS:
            raise ResumableError(
                Code.NOT_VERIFIED,
                msg("the brief's checks fail: {failures}", failures=failures),
                msg('correct it with `deskhand run --resume {run} "…"`, or undo the run', run=self.run.id),
            )
        shown, cut = self.tools.shorten(failures)
        text = f"Not done yet. These checks fail:\n{shown}"
        if not self.state.history.brief_is_latest:
            text += (
                "\nWhat the user said after the brief comes first. "
                "If a check goes against it, replan or say so."
            )
        self.emit(events.Reminded(self.run.id, text, cut=cut))
        if self._failed_checks > 1:
            self.router.escalate(msg("the checks keep failing"))

    def _end_item(self, item: JobItem, outcome: str, text: str) -> None:
        self.tools.close_open_calls(item.history)
        self.emit(events.ItemEnded(self.run.id, item.name, outcome, text))

    def _end_helper(self, helper: HelperSearch, outcome: str, text: str) -> None:
        self.tools.close_open_calls(helper.history)
        self.tools.forget_failures()
        self._reminders = 0
        text = text if outcome == "ok" else f"{outcome}: {text}"
        if self.run.gate.policy.exposure.read_untrusted:  # its answer may repeat what a page told it
            text = untrusted_text(text)
        self.emit(events.HelperEnded(self.run.id, helper.call_id, outcome, *self.tools.shorten(text)))

    def _ask_user(self, question: str) -> None:
        answer = self.user.answer(question).strip() if self.user.answer else ""
        if not answer:
            raise ResumableError(
                Code.NEEDS_ANSWER,
                msg("the model asks: {question}", question=question),
                msg('answer with `deskhand run --resume {run} "…"`', run=self.run.id),
                {"question": question},
            )
        self.run.gate.policy.exposure.note_task(answer)
        self.emit(events.Answered(self.run.id, question, answer))

    @contextmanager
    def _confined(self) -> Iterator[None]:
        """Hold the gate to read-only calls while planning and for a helper, and to the brief's scope."""
        run, gate, task = self.run, self.run.gate, self.state.task
        mode, reads, can_resume = gate.mode, run.reads, run.can_resume
        try:
            if task.helper:
                gate.mode = Mode.READ_ONLY
                # What only the helper has read must not let the model overwrite a change that it never saw.
                run.reads, run.can_resume = ReadTracker(gate.database), False
            if task.planning:
                gate.mode = Mode.READ_ONLY
                gate.policy.scope = TaskScope(gate.workspace, planning=True)
            elif task.brief:
                gate.policy.scope = task.brief.scope(gate.workspace, task.source)
            yield
        finally:
            gate.mode, run.reads, run.can_resume = mode, reads, can_resume
            gate.policy.scope = None


@dataclass
class ModelRouter:
    """Chooses the model for each step: the worker, or the planner while it plans or helps out."""

    run: Run
    state: AgentState
    models: ModelRoles
    emit: events.Emit
    _planner_failed: bool = False

    def next_model(self, *, stuck: bool) -> OpenModel:
        """Return the next step's model, which is the planner if the worker is stuck or keeps failing."""
        task = self.state.task
        if stuck:
            self.escalate(msg("the same call keeps failing"))
        if task.failures >= ESCALATE_AT_FAILURES:
            self.escalate(msg("{failures} failures in a row", failures=task.failures))
        return self.planner() if task.needs_planner else self._approved(self.models.worker())

    def escalate(self, reason: str) -> None:
        """Give the next steps to the planner, if there is one and it has not been called too often."""
        task = self.state.task
        if task.needs_planner or task.escalations >= MAX_ESCALATIONS:
            return
        if (planner := self.planner()) is not self.models.worker():
            self.emit(events.Escalated(self.run.id, planner.model.name, reason))

    def planner(self) -> OpenModel:
        """Return the planner, or the worker if there is no planner or it may not be used."""
        try:
            if not self._planner_failed and (planner := self.models.planner()):
                return self._approved(planner)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED:
                raise
            self._planner_failed = True
            self.emit(
                events.Notice(
                    self.run.id, msg("going on without the planner: {message}", message=error.message)
                )
            )
        return self._approved(self.models.worker())

    def _approved(self, model: OpenModel) -> OpenModel:
        """Return the model, once the user has agreed to send it what only a local model has seen."""
        if self.state.seen_locally:
            self.models.require_approval(self.run, model, msg("this conversation, with what was read in it"))
        return model


@dataclass
class StepLimits:
    """Stops a task at its limit of steps or minutes, unless the user lets it go on."""

    run: Run
    options: RunOptions
    user: User
    _steps: int = 0
    _has_begun: bool = False
    _began: float = field(default_factory=time.monotonic)

    def count_step(self, brief: Brief | None, *, is_free: bool = False) -> None:
        """Count a step, or raise LIMIT. A step that `is_free` is held only to the limit of minutes."""
        max_steps, max_minutes = self._limits(brief)
        if self._steps >= max_steps and not is_free:
            self._ask_to_go_on(msg("{max_steps} step(s)", max_steps=max_steps), "--max-steps")
        elif self._has_begun and time.monotonic() - self._began >= max_minutes * 60:
            self._ask_to_go_on(msg("{max_minutes:g} minute(s)", max_minutes=max_minutes), "--max-minutes")
        self._steps += not is_free
        self._has_begun = True

    def steps_left(self, brief: Brief | None) -> int:
        """Return how many more steps the task may take."""
        return self._limits(brief)[0] - self._steps

    def _limits(self, brief: Brief | None) -> tuple[int, float]:
        """Return the most steps and minutes. A flag overrides the brief, and the brief the configuration."""
        sources = self.options, brief, self.run.gate.config
        max_steps = next(it.max_steps for it in sources if it and it.max_steps)
        return max_steps, next(it.max_minutes for it in sources if it and it.max_minutes)

    def _ask_to_go_on(self, limit: str, flag: str) -> None:
        message = msg("the task is not done after {limit}", limit=limit)
        if not (self.user.go_on and self.user.go_on(message)):
            raise ResumableError(
                Code.LIMIT,
                message,
                msg("go on with `deskhand run --resume {run}`, or raise {flag}", run=self.run.id, flag=flag),
            )
        self._steps, self._began = 0, time.monotonic()
