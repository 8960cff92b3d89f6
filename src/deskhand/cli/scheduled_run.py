"""One run of a schedule: alone, with a report and a notification however it ends."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import filelock

from deskhand import events
from deskhand.assemble import open_gate
from deskhand.cli import output
from deskhand.cli.reports import export
from deskhand.cli.reports.content import RunReport
from deskhand.cli.run_view import format_arguments
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.places import home
from deskhand.schedule import store, trial
from deskhand.schedule.notifications import notify
from deskhand.schedule.store import Schedule, ScheduleOutcome

REPORTS_KEPT = 100  # for each schedule


def run(
    entry: Schedule, approve: Approver | None = None, on_step: Callable[[str], None] = lambda _: None
) -> ScheduleOutcome:
    # This process was started for this run alone.
    os.environ.update(trial.variables_to_restore(entry.environment))
    try:
        lock = filelock.FileLock(store.folder(entry.name) / "lock", timeout=0).acquire()
    except filelock.Timeout:
        message = f"{entry.name} was skipped, as its last run is still going"
        _notify(f"deskhand: {entry.name} skipped", message, urgent=False)
        raise DeskhandError(
            Code.CONFLICT, message, "`deskhand history` shows it, and `stop` ends it"
        ) from None
    with lock:
        failure = None
        try:
            with open_gate(entry.workspace, entry.mode, approve, mcp_config=entry.mcp_config) as gate:
                gate.policy.remember(entry.allow, always=False)
                run_id, message = _flow(gate, entry, on_step) if entry.flow else _task(gate, entry, on_step)
        except (Exception, KeyboardInterrupt) as error:
            failure = explain(error)
            run_id, message = failure.run, failure.message
        return _conclude(entry, run_id, message, failure)


def run_on_trial() -> None:
    """The child's side of `deskhand.schedule.trial`."""
    parent = sys.stdout

    def tell(**message: Any) -> None:
        print(to_json(message), file=parent, flush=True)

    def ask(question: Question) -> Answer:
        if question.tool == "schedule":
            return Answer("no", "this task is scheduled already; do it now")
        tell(question=asdict(question))
        return Answer(*json.loads(sys.stdin.readline()))

    with redirect_stdout(sys.stderr):
        outcome = run(Schedule.model_validate_json(sys.stdin.readline()), ask, lambda step: tell(step=step))
    tell(outcome=outcome.model_dump())


def _task(gate: Gate, entry: Schedule, on_step: Callable[[str], None]) -> tuple[str | None, str]:
    from deskhand.agent.conversation import run_task
    from deskhand.models.roles import RunOptions

    run_id = None

    def hear(event: events.Event) -> None:
        nonlocal run_id
        run_id = event.run
        if isinstance(event, events.CallStarted):
            on_step(f"{event.tool} {format_arguments(event.args)}")

    try:
        result = run_task(
            gate, "schedule", entry.task or "", None, RunOptions(entry.model, entry.base_url), hear
        )
    except (Exception, KeyboardInterrupt) as error:
        raise _of_run(error, run_id) from error
    return result.run, result.answer


def _flow(gate: Gate, entry: Schedule, on_step: Callable[[str], None]) -> tuple[str | None, str]:
    from deskhand.tools import flows

    args = {"flow": entry.flow, "values": entry.values} | ({"data": entry.data} if entry.data else {})
    with gate.start("schedule") as started:
        try:
            data = started.invoke(
                "run_flow", args, secrets=("values",), on_progress=lambda *progress: on_step(progress[2])
            )
        except KeyboardInterrupt as error:
            raise _of_run(error, started.id) from error
    return started.id, flows.render_run(data)


def _of_run(error: BaseException, run_id: str | None) -> DeskhandError:
    explained = explain(error)
    failure = DeskhandError(explained.code, explained.message, explained.hint, explained.details)
    failure.run = explained.run or run_id
    return failure


def _conclude(
    entry: Schedule, run_id: str | None, message: str, failure: DeskhandError | None
) -> ScheduleOutcome:
    now, code = datetime.now().astimezone(), failure.code if failure else "ok"
    message = output.printable(message).encode("utf-8", "backslashreplace").decode()
    facts = {"Started": f"{now:%Y-%m-%d %H:%M:%S %Z}", "Workspace": entry.workspace}
    report = RunReport(run_id, entry.work, code, facts, [str(failure or message)])
    path = home() / "reports" / entry.name / f"{now:%Y-%m-%d-%H%M%S}-{run_id or 'not-started'}.html"
    try:
        report = export.report_of(run_id) if run_id else report
        _keep(report, path)
        where = f"Report: {path}"
    except (DeskhandError, OSError) as error:  # as on a full disk, which is when the user must hear of it
        where = f"No report could be written: {explain(error).message}"
    denied = sum(moment.label == "Denied" for moment in report.interventions)
    ending = "failed" if failure else f"ended with {denied} call(s) denied" if denied else "finished"
    fault = _notify(f"deskhand: {entry.name} {ending}", f"{message[:200]}\n{where}", urgent=bool(failure))
    outcome = ScheduleOutcome(
        at=now.isoformat(timespec="seconds"),
        outcome=code,
        message=message[:2000],
        hint=failure.hint if failure else "",
        denied=denied,
        run=run_id,
        report=str(path),
        not_notified=fault,
    )
    store.save_outcome(entry.name, outcome)
    return outcome


def _keep(report: RunReport, path: Path) -> None:
    export.save(report, path, replace=True)
    for old in sorted(path.parent.glob("*.html"))[:-REPORTS_KEPT]:
        with suppress(OSError):
            old.unlink()


def _notify(title: str, body: str, *, urgent: bool) -> str:
    """Says why it could not, if it could not."""
    try:
        notify(title, body, urgent=urgent)
    except DeskhandError as error:
        return error.message
    return ""
