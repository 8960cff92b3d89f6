"""Gathers what a report says. All but the model's answer and the tools' results is from deskhand's logs."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from deskhand import event_log, events
from deskhand.agent.event_text import describe_event, plan_in_words, result_for_report
from deskhand.audit import CallRecord, RunRecord
from deskhand.automation.job_log import JobLog, JobRecord
from deskhand.errors import Code
from deskhand.event_log import EventLog
from deskhand.gate.gate import Gate
from deskhand.gate.undo import diffs, history, summary
from deskhand.gate.undo.change_lists import ChangeLister
from deskhand.i18n import edited, joined, msg

MAX_TIMELINE_ENTRIES = 2_000
MAX_LISTED = 500  # in each list, and of each step's changes
MAX_TEXT_CHARACTERS = 10_000  # of a step's arguments, and of its result
MAX_DIFF_CHARACTERS = 5_000_000  # of all steps

_OPEN_STATUSES = ("refused", "unknown", "unverified")


@dataclass
class TimelineEntry:
    """Holds a step, or something else that happened between two steps."""

    at: float
    label: str
    text: str = ""
    step: int | None = None
    seconds: float | None = None
    outcome: str = "ok"
    args: str = ""
    result: str = ""
    image: str | None = None
    changes: list[summary.ChangeSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def time(self) -> str:
        """Return the local time of day at which it happened."""
        return f"{datetime.fromtimestamp(self.at):%H:%M:%S}"


@dataclass
class RunReport:
    """Holds all that a report shows, in no particular format."""

    run: str | None  # None if a scheduled run failed before it began
    goal: str
    outcome: str  # "ok", an error's code, "running" or "crashed"
    facts: dict[str, str]
    left_open: list[str]
    models: dict[str, event_log.Usage] = field(default_factory=dict)
    produced: list[str] = field(default_factory=list)
    interventions: list[TimelineEntry] = field(default_factory=list)
    timeline: list[TimelineEntry] = field(default_factory=list)
    answer: str = ""
    omitted: list[str] = field(default_factory=list)
    jobs: list[JobRecord] = field(default_factory=list)  # the tables that were entered
    denied: int = 0  # how many steps were denied

    def as_data(self) -> dict[str, Any]:
        """Return the report as `report --json` prints it."""
        return {name: value for name, value in asdict(self).items() if name != "denied"}

    @property
    def ending(self) -> str:
        """Say in a word or two how the run ended."""
        words = {"ok": msg("finished"), "running": msg("still running"), "crashed": msg("crashed")}
        return words.get(self.outcome, msg("stopped: {outcome}", outcome=self.outcome))


def gather(gate: Gate, run: str) -> RunReport:
    """Build a run's report. `gate` must be open on the run's own workspace."""
    record, calls = gate.audit.run(run), gate.audit.calls(run)
    (run_history,) = history.history(gate.journal, run)["runs"]
    timed = [(at, event) for _, at, event in EventLog(gate.database).timed(run)]
    run_events = [event for _, event in timed]
    outcome = record.outcome or ("running" if EventLog(gate.database).is_running(record) else "crashed")
    steps = _steps(calls, run_history["steps"], run_events)
    described = [
        (TimelineEntry(at, it.label, it.text), it.intervention)
        for at, event in timed
        if (it := describe_event(event))
    ]
    described += [  # of an ending that was not the last, nothing else tells why
        (TimelineEntry(at, msg("Stopped"), f"{event.outcome}: " + event.text), True)
        for at, event in timed[:-1]
        if isinstance(event, events.Finished)
    ]
    timeline = sorted([*steps.values(), *(entry for entry, _ in described)], key=lambda entry: entry.at)
    interventions = [
        *(entry for entry, is_intervention in described if is_intervention),
        *_decisions(calls, steps),
    ]
    last = run_events[-1] if run_events and isinstance(run_events[-1], events.Finished) else None
    changes = ChangeLister(gate.journal, run).summaries([it.change for it in gate.journal.log.of_run(run)])
    jobs = JobLog(gate.database).of_run(run)
    report = RunReport(
        run,
        record.task or run_history["title"],
        outcome,
        _facts(record, run_history, len(steps)),
        [
            *_unfinished(record, outcome, last),
            *_unmet_goals(run_events),
            *_unresolved_failures(calls, steps),
            *_rows_left_open(jobs),
            *run_history["warnings"],
        ],
        event_log.usage_by_model(run_events),
        [summary.format_line(change) for change in changes],
        sorted(interventions, key=lambda entry: entry.at),
        timeline,
        last.text if last and last.outcome == "ok" else "",
        jobs=jobs,
        denied=sum(step.outcome == Code.DENIED for step in steps.values()),
    )
    _shorten(report)
    _add_diffs(gate, report, run, {step["step"] for step in run_history["steps"] if step["count"]})
    return report


def duration(seconds: float) -> str:
    """Format a length of time in the unit that suits it."""
    if seconds < 60:
        if seconds < 1:
            return msg("{milliseconds:.0f} ms", milliseconds=seconds * 1000)
        return msg("{seconds:.1f} s", seconds=seconds)
    return msg("{minutes:.0f} min {seconds} s", minutes=seconds // 60, seconds=int(seconds % 60))


def _facts(record: RunRecord, run_history: history.RunHistory, steps: int) -> dict[str, str]:
    undo = code_in_words(run_history["undo"])
    if undo == "available":
        time = (run_history["expires"] or "")[:16].replace("T", " ")
        undo = msg("deskhand undo {run}, until {time}", run=record.id, time=time)
    return {
        msg("Started"): f"{datetime.fromtimestamp(record.started).astimezone():%Y-%m-%d %H:%M:%S %Z}",
        **({msg("Took"): duration(record.ended - record.started)} if record.ended else {}),
        msg("Steps"): f"{steps:,}",
        msg("Workspace"): str(record.workspace),
        msg("Way in"): msg("{way}, {mode} mode", way=record.way, mode=record.mode),
        msg("Undo"): undo,
    }


def _steps(
    calls: list[CallRecord], step_history: list[history.StepHistory], run_events: list[events.Event]
) -> dict[int, TimelineEntry]:
    """Return an entry for each step by its number, with its result and a note of the calls that it made."""
    steps = {
        call.step: TimelineEntry(
            call.started,
            call.tool,
            history.subject(call),
            call.step,
            call.ended - call.started if call.ended else None,
            call.outcome or msg("unfinished"),
            _cut(json.dumps(call.args, ensure_ascii=False, indent=2)),
            call.message or "",
        )
        for call in calls
        if call.parent is None
    }
    for event in run_events:
        if isinstance(event, events.CallEnded) and event.step in steps:
            steps[event.step].result = _cut(result_for_report(event))
            steps[event.step].image = event.image
    nested = Counter((call.step, call.tool, call.outcome) for call in calls if call.parent)
    for (step, tool, outcome), count in nested.items():
        note, ending = (
            msg("it called {tool} {count:,} time(s)", tool=tool, count=count),
            outcome or msg("unfinished"),
        )
        steps[step].notes.append(
            note if outcome == "ok" else msg("{subject}: {detail}", subject=note, detail=ending)
        )
    for each in step_history:
        if each["undo"] in ("undone", "partly undone") and each["step"] in steps:
            steps[each["step"]].notes.append(msg("since {undone}", undone=code_in_words(each["undo"])))
    return steps


def _decisions(calls: list[CallRecord], steps: dict[int, TimelineEntry]) -> Iterator[TimelineEntry]:
    """Yield an entry for each step that was denied, approved or interrupted."""
    for call in calls:
        if call.parent is not None:
            continue
        subject = _step_in_words(call, steps)
        if call.outcome == Code.DENIED:
            yield TimelineEntry(
                call.started, msg("Denied"), msg("{subject}: {detail}", subject=subject, detail=call.message)
            )
        elif call.approved_rule is not None:
            yield TimelineEntry(
                call.started,
                msg("Approved"),
                msg(
                    "{subject} (asked by {approved_rule})", subject=subject, approved_rule=call.approved_rule
                ),
            )
        elif call.outcome == Code.INTERRUPTED:
            yield TimelineEntry(call.ended or call.started, msg("Interrupted"), subject)


def _step_in_words(call: CallRecord, steps: dict[int, TimelineEntry]) -> str:
    return msg("step {step}, {call}", step=call.step, call=f"{call.tool} {steps[call.step].text}".rstrip())


def _unfinished(record: RunRecord, outcome: str, last: events.Finished | None) -> Iterator[str]:
    if outcome == "running":
        yield msg("it is still running")
    elif outcome == "crashed":
        yield msg("its process ended without a word, so the last step may be half done")
    elif outcome != "ok":
        yield (
            msg("it stopped with {outcome}: {text}", outcome=outcome, text=last.text)
            if last
            else msg("it stopped with {outcome}", outcome=outcome)
        )
    if outcome not in ("ok", "running") and record.task:
        yield msg("to go on: deskhand run --resume {run}", run=record.id)


def _unmet_goals(run_events: list[events.Event]) -> Iterator[str]:
    """Yield the plan that still waits for approval, the checks and items that failed, and open to-dos."""
    checks: dict[str, events.Checked] = {}
    todos: list[events.Todo] = []
    for event in run_events:
        if isinstance(event, events.Checked):
            checks[event.check] = event
        elif isinstance(event, events.ChecksRevised):
            checks = {name: it for name, it in checks.items() if name not in event.dropped}
        elif isinstance(event, events.TodosUpdated):
            todos = event.todos
    items = {event.item: event for event in run_events if isinstance(event, events.ItemEnded)}
    plans = [it for it in run_events if isinstance(it, events.Proposed | events.Briefed | events.Declined)]
    if plans and isinstance(plans[-1], events.Proposed):
        yield msg("this plan waits for approval:") + "\n" + plan_in_words(plans[-1].brief)
    yield from (msg("a check fails: {detail}", detail=it.detail) for it in checks.values() if not it.passed)
    yield from (
        msg("an item failed: {item}: {text}", item=it.item, text=it.text)
        for it in items.values()
        if it.outcome != "ok"
    )
    yield from (
        msg("still to do: {text}", text=it["text"])
        for it in todos
        if it["status"] in ("pending", "in_progress")
    )


def _unresolved_failures(calls: list[CallRecord], steps: dict[int, TimelineEntry]) -> Iterator[str]:
    """Yield the failed steps after which the same tool never succeeded on the same subject."""
    latest = {(call.tool, steps[call.step].text): call for call in calls if call.parent is None}
    for call in latest.values():
        if call.outcome != "ok":
            step = _step_in_words(call, steps)
            cause = edited(call.message or "", lambda it: it.partition("\n")[0])
            yield msg(
                "{step}, ended {outcome}: {cause}", step=step, outcome=steps[call.step].outcome, cause=cause
            )


def _rows_left_open(jobs: list[JobRecord]) -> Iterator[str]:
    """Yield the refused and doubtful rows of each table, as its last job left them."""
    for job in {job.table: job for job in jobs}.values():
        if counts := {name: count for name, count in job.counts.items() if name in _OPEN_STATUSES}:
            yield msg("rows of {table}: {counts}", table=job.table, counts=counts_in_words(counts))


def counts_in_words(counts: dict[str, int]) -> str:
    """List how many rows have each status."""
    return joined(
        ", ", (msg("{count:,} {status}", count=n, status=code_in_words(it)) for it, n in counts.items())
    )


def code_in_words(code: str) -> str:
    """Mark the code of a row's status, a change or the state of undo. In English it is its own word."""
    words = (
        *(
            msg("saved"),
            msg("unverified"),
            msg("refused"),
            msg("unknown"),
            msg("skipped"),
            msg("not entered"),
        ),
        *(msg("created"), msg("modified"), msg("deleted"), msg("moved")),
        *(msg("undone"), msg("partly undone"), msg("expired"), msg("no changes"), msg("ok")),
    )
    return next((word for word in words if word == code), code)


def _shorten(report: RunReport) -> None:
    """Cut lists that are too long to read, and note what was left out."""
    if (extra := len(report.timeline) - MAX_TIMELINE_ENTRIES) > 0:
        del report.timeline[MAX_TIMELINE_ENTRIES // 2 : -MAX_TIMELINE_ENTRIES // 2]
        report.omitted.append(
            msg(
                "{extra:,} entries from the middle of the timeline; see deskhand audit {run}",
                extra=extra,
                run=report.run,
            )
        )
    lists: dict[str, list[Any]] = {
        msg("changes"): report.produced,
        msg("interventions"): report.interventions,
        msg("open points"): report.left_open,
    }
    for name, listed in lists.items():
        if (extra := len(listed) - MAX_LISTED) > 0:
            del listed[MAX_LISTED:]
            report.omitted.append(msg("{extra:,} more {name}", extra=extra, name=name))


def _add_diffs(gate: Gate, report: RunReport, run: str, changing: set[int]) -> None:
    """Attach each step's changes, until the report's room for diffs is used up."""
    room = MAX_DIFF_CHARACTERS
    for entry in (entry for entry in report.timeline if entry.step in changing):
        found = diffs.diff(gate.journal, gate.masker, run, entry.step) if room > 0 else None
        for change in found["changes"][:MAX_LISTED] if found else ():
            if (room := room - len(change.get("diff", "")) - len(change["path"])) > 0:
                entry.changes.append(change)
        if not found or "truncated" in found or len(entry.changes) < len(found["changes"]):
            entry.notes.append(
                msg(
                    "not all of its changes are shown; see deskhand diff {run} --step {step}",
                    run=run,
                    step=entry.step,
                )
            )


def _cut(text: str) -> str:
    extra = len(text) - MAX_TEXT_CHARACTERS
    return (
        text
        if extra <= 0
        else text[:MAX_TEXT_CHARACTERS] + msg("… and {extra:,} more characters", extra=extra)
    )
