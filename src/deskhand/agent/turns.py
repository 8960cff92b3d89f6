"""Decides which model takes the next step."""

from collections.abc import Callable

from deskhand import events
from deskhand.agent.control_tools import MAX_ESCALATIONS
from deskhand.agent.state import AgentState
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Run
from deskhand.models.roles import Member, Roster

ESCALATE_AT_FAILURES = 3  # in a row


class Turns:
    def __init__(self, run: Run, emit: Callable[[events.Event], None]) -> None:
        self._run = run
        self._emit = emit
        self._course = run.gate.resource(AgentState)
        self._roster = run.gate.resource(Roster)
        self._without_planner = False

    def whose(self) -> Member:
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

    def planner(self) -> Member:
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

    def _cleared(self, member: Member) -> Member:
        if self._course.seen_locally:
            self._roster.hand_over(self._run, member, "this conversation, with what was read in it")
        return member
