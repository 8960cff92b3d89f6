"""Takes a plan from proposal to approval, and runs its checks."""

from collections.abc import Callable

from deskhand import events
from deskhand.agent.brief import Brief
from deskhand.agent.person import Person, Verdict
from deskhand.agent.state import Task
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Question
from deskhand.gate.run import Run

COVERS = "approval lets its file changes and commands, and the programs and sites that it names, run unasked"


def proposed(run: str, task: Task, brief: Brief) -> events.Proposed:
    kept = task.supplied.model_copy(update={"steps": brief.steps}) if task.supplied else brief
    return events.Proposed(run, kept.as_dict())


def settle(run: Run, task: Task, brief: Brief, person: Person, emit: Callable[[events.Event], None]) -> None:
    if not task.reviewed:  # nobody has said yes, so it can only narrow the run
        emit(events.Briefed(run.id, brief.as_dict(), "file" if task.supplied else "planner"))
        return
    verdict = person.review(brief) if person.review else _ask_approver(run, brief)
    if verdict.choice == "approve":
        brief = verdict.brief or brief
        run.gate.policy.exposure.note_task(" ".join(brief.domains))
        emit(events.Briefed(run.id, brief.as_dict(), "approval"))
        return
    emit(events.Declined(run.id, verdict.words))
    if verdict.choice == "reject":
        hint = f'for another, say what to change with `deskhand run --resume {run.id} "…"`'
        raise DeskhandError(Code.DENIED, "the plan was rejected", hint)


def run_checks(run: Run, task: Task, emit: Callable[[events.Event], None]) -> str:
    """What fails, if anything does."""
    faults = []
    for check in task.brief.checks if task.brief else ():
        fault = check.fault(run)
        emit(events.Checked(run.id, str(check), fault is None, fault or ""))
        faults += [f"{check}: {fault}"] if fault else []
    return "\n".join(faults)


def _ask_approver(run: Run, brief: Brief) -> Verdict:
    if run.approve is None:
        hint = f"approve it at a terminal with `deskhand run --resume {run.id}`"
        message = "the plan needs approval, and there is nobody to ask"
        raise DeskhandError(Code.DENIED, message, hint, {"brief": brief.as_dict()})
    answer = Answer.of(run.approve(Question("plan", brief.as_dict(), (COVERS,), brief.describe())))
    return Verdict("reject" if answer.choice == "no" else "approve", answer.reason)
