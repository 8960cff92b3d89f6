"""Runs a schedule once. No two runs overlap, and each leaves a report and a notification."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import filelock

from deskhand import events
from deskhand.bootstrap import open_gate
from deskhand.cli import output
from deskhand.cli.reports import export
from deskhand.cli.reports.content import RunReport
from deskhand.cli.run_view import format_arguments
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.run import Run
from deskhand.home import home
from deskhand.i18n import edited, msg, outline, translate
from deskhand.schedule import store, trial
from deskhand.schedule.notifications import notify
from deskhand.schedule.store import Schedule, ScheduleOutcome

REPORTS_KEPT = 100  # for each schedule


def run(
    schedule: Schedule, approve: Approver | None = None, on_step: Callable[[str], None] = lambda _: None
) -> ScheduleOutcome:
    """Run a schedule's task or flow, and return how it ended. Raises CONFLICT if it is running already."""
    # This process was started for this run alone.
    os.environ.update(trial.variables_to_restore(schedule.environment))
    try:
        lock = filelock.FileLock(store.folder(schedule.name) / "lock", timeout=0).acquire()
    except filelock.Timeout:
        message = msg("{name} was skipped, as its last run is still going", name=schedule.name)
        _notify(msg("deskhand: {name} skipped", name=schedule.name), message, urgent=False)
        raise DeskhandError(
            Code.CONFLICT, message, msg("`deskhand history` shows it, and `stop` ends it")
        ) from None
    with lock:
        failure = None
        try:
            with open_gate(
                schedule.workspace, schedule.mode, approve, mcp_config=schedule.mcp_config
            ) as gate:
                gate.policy.remember(schedule.allow, always=False)
                gate.policy.widens_answers = False  # the trial must ask for all that later runs will need
                work = _run_flow if schedule.flow else _run_task
                run_id, message = work(gate, schedule, on_step)
        except (Exception, KeyboardInterrupt) as error:
            failure = explain(error)
            run_id, message = failure.run, failure.message
        return _conclude(schedule, run_id, message, failure)


def run_on_trial(address: str | None) -> None:
    """Run the schedule that `schedule/trial.py` sends, over the socket at this address or else on stdin."""
    if address is None:
        _run_for_parent(sys.stdin, sys.stdout)
        return
    with trial.unix_socket() as parent:
        parent.connect(address)
        _run_for_parent(trial.text_stream(parent, "r"), trial.text_stream(parent, "w"))


def _run_for_parent(from_parent: IO[str], to_parent: IO[str]) -> None:
    def send(**message: Any) -> None:
        print(to_json(message), file=to_parent, flush=True)

    def ask(question: Question) -> Answer:
        if question.tool == "schedule":
            return Answer("no", "this task is scheduled already; do it now")
        asked = asdict(replace(question, offers=()))
        asked["standing"] = [rule.model_dump(exclude_none=True) for rule in question.standing]
        send(question=asked, outline=outline(asked))
        return Answer(*json.loads(from_parent.readline()))

    with redirect_stdout(sys.stderr):
        outcome = run(
            Schedule.model_validate_json(from_parent.readline()), ask, lambda step: send(step=translate(step))
        )
    send(outcome=outcome.model_dump())


def _run_task(gate: Gate, schedule: Schedule, on_step: Callable[[str], None]) -> tuple[str | None, str]:
    from deskhand.agent.conversation import run_task
    from deskhand.models.roles import RunOptions

    run_id = None

    def on_event(event: events.Event) -> None:
        nonlocal run_id
        run_id = event.run
        if isinstance(event, events.CallStarted):
            on_step(f"{event.tool} {format_arguments(event.args)}")

    try:
        result = run_task(
            gate,
            "schedule",
            schedule.task or "",
            None,
            RunOptions(schedule.model, schedule.base_url),
            on_event,
        )
    except (Exception, KeyboardInterrupt) as error:
        raise _with_run_id(error, run_id) from error
    return result.run, result.answer


def _run_flow(gate: Gate, schedule: Schedule, on_step: Callable[[str], None]) -> tuple[str | None, str]:
    from deskhand.tools import flows

    args = {"flow": schedule.flow, "values": schedule.values} | (
        {"data": schedule.data} if schedule.data else {}
    )
    with Run(gate, "schedule") as started:
        try:
            data = started.invoke(
                "run_flow", args, secrets=("values",), on_progress=lambda *progress: on_step(progress[2])
            )
        except KeyboardInterrupt as error:
            raise _with_run_id(error, started.id) from error
    return started.id, flows.render_run(data)


def _with_run_id(error: BaseException, run_id: str | None) -> DeskhandError:
    cause = explain(error)
    return DeskhandError(cause.code, cause.message, cause.hint, cause.details, run=cause.run or run_id)


def _conclude(
    schedule: Schedule, run_id: str | None, message: str, failure: DeskhandError | None
) -> ScheduleOutcome:
    """Write the report, show the notification, and store the outcome."""
    now, code = datetime.now().astimezone(), failure.code if failure else "ok"
    message = edited(message, lambda it: output.printable(it).encode("utf-8", "backslashreplace").decode())
    facts = {msg("Started"): f"{now:%Y-%m-%d %H:%M:%S %Z}", msg("Workspace"): schedule.workspace}
    report = RunReport(run_id, schedule.work, code, facts, [str(failure) if failure else message])
    path = home() / "reports" / schedule.name / f"{now:%Y-%m-%d-%H%M%S}-{run_id or 'not-started'}.html"
    try:
        report = export.report_of(run_id) if run_id else report
        export.save(report, path, replace=True)
        _delete_old_reports(path.parent)
        where = msg("Report: {path}", path=path)
    except (DeskhandError, OSError) as error:  # as on a full disk, which is when the user must hear of it
        where = msg("No report could be written: {message}", message=explain(error).message)
    name, denied = schedule.name, report.denied
    title = (
        msg("deskhand: {name} ended with {denied} call(s) denied", name=name, denied=denied)
        if denied
        else msg("deskhand: {name} finished", name=name)
    )
    if failure:
        title = msg("deskhand: {name} failed", name=name)
    texts: dict[str, Any] = {
        "message": edited(message, lambda it: it[:2000]),
        "hint": failure.hint if failure else "",
        "not_notified": _notify(title, f"{translate(message)[:200]}\n" + where, urgent=bool(failure)),
    }
    outcome = ScheduleOutcome(
        at=now.isoformat(timespec="seconds"),
        outcome=code,
        denied=denied,
        run=run_id,
        report=str(path),
        outline=to_json(outline(texts)),
        **texts,
    )
    store.save_outcome(schedule.name, outcome)
    return outcome


def _delete_old_reports(folder: Path) -> None:
    for old in sorted(folder.glob("*.html"))[:-REPORTS_KEPT]:
        with suppress(OSError):
            old.unlink()


def _notify(title: str, body: str, *, urgent: bool) -> str:
    """Show a notification. Return why it could not be shown, or an empty string."""
    try:
        notify(translate(title), translate(body), urgent=urgent)
    except DeskhandError as error:
        return error.message
    return ""
