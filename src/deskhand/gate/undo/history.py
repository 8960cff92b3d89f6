"""Lists a workspace's runs for `deskhand history`: what each did, what can be undone, and until when."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deskhand.audit import CallRecord, RunRecord
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.undo import summary
from deskhand.gate.undo.change_lists import ChangeLister
from deskhand.gate.undo.change_log import LoggedChange
from deskhand.gate.undo.journal import Journal
from deskhand.i18n import joined, msg

MAX_LISTED = 20  # changes, for each step
_MAX_TITLE = 80

_IRREVERSIBLE: dict[str | None, str] = {
    Effect.DESKTOP: msg("desktop actions"),
    Effect.WEB: msg("web requests"),
    Effect.EXTERNAL: msg("what other programs' tools did outside the workspace"),
    Effect.OTHER: msg("changes that are not to files"),
}
_UNDONE_WORDS = {"undone": msg("undone"), "partly undone": msg("partly undone")}
_NEVER_RAN = (Code.DENIED, Code.INVALID_ARGS)

UndoStatus = Literal["available", "undone", "partly undone", "expired", "no changes"]


class StepHistory(TypedDict):
    """Describes one step of a run, with the first of its changes."""

    step: int
    tool: str
    title: str
    outcome: str | None
    undo: UndoStatus
    count: int
    changes: list[summary.ChangeSummary]
    more: NotRequired[int]  # how many lines `changes` leaves out


class RunHistory(TypedDict):
    """Describes one run. It has `steps` only if that run was asked for."""

    run: str
    started: str
    way: str
    title: str
    outcome: str | None  # None while it runs, and after a crash
    undo: UndoStatus
    count: int  # of files and folders changed
    expires: str | None
    warnings: list[str]
    steps: NotRequired[list[StepHistory]]


class WorkspaceHistory(TypedDict):
    """Holds the runs, newest first, as `deskhand history --json` prints them."""

    runs: list[RunHistory]


def history(
    journal: Journal, run: str | None = None, limit: int = 20, *, changing: bool = False
) -> WorkspaceHistory:
    """Return one run with its steps, or the newest runs: all of them, or only those `changing` files."""
    journal.catch_up()
    if run:
        records = [journal.audit.run(run)]
    elif changing:
        records = [journal.audit.run(it) for it in journal.log.newest_runs(journal.root, limit)]
    else:
        records = journal.audit.runs(journal.workspace.root, min(limit, sys.maxsize))
    return WorkspaceHistory(runs=[_run_history(journal, it, with_steps=bool(run)) for it in records])


def logged_changes(journal: Journal, run: str, step: int | None) -> list[LoggedChange]:
    """Return the changes of a run or a step. If it has none, raise an error that says why."""
    journal.audit.run(run)  # raises if there is no such run
    subject, hint = summary.name_run(run, step), msg("`deskhand history {run}` lists its steps", run=run)
    if step is not None and not 0 < step <= journal.audit.last_step(run):
        raise DeskhandError(Code.NOT_FOUND, msg("there is no {subject}", subject=subject), hint)
    found = journal.log.of_run(run, step)
    if any(it.change.visible for it in found):
        return found
    if journal.log.has_expired(run):
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("the undo of {subject} has expired", subject=subject),
            msg("raise `max_days` or `max_megabytes` under [undo] in config.toml to keep runs for longer"),
        )
    remarks = irreversible_warnings(journal.audit.calls(run), step)
    raise DeskhandError(
        Code.NOT_FOUND, joined("; ", [msg("{subject} changed no files", subject=subject), *remarks]), hint
    )


def as_text(found: WorkspaceHistory) -> str:
    """Render the runs for a terminal, each with its warnings and steps indented below it."""
    return joined("\n", (line for run in found["runs"] for line in _lines(run))) or msg(
        "no runs in this workspace yet"
    )


def irreversible_warnings(calls: Sequence[CallRecord], step: int | None = None) -> list[str]:
    """Word what a run's calls, or those of one step, did that no undo can take back."""
    calls = [call for call in calls if step in (None, call.step)]
    callers = {call.parent for call in calls}
    tools: dict[str, Counter[str]] = {}
    for call in calls:
        if call.effect in _IRREVERSIBLE and call.outcome not in _NEVER_RAN and call.id not in callers:
            tools.setdefault(_IRREVERSIBLE[call.effect], Counter()).update({call.tool} - {"undo"})
    return [
        msg(
            "cannot be undone: {kind} ({tools})",
            kind=kind,
            tools=joined(", ", (_counted(*pair) for pair in used.most_common(5))),
        )
        for kind, used in tools.items()
        if used
    ]


def _run_history(journal: Journal, record: RunRecord, *, with_steps: bool) -> RunHistory:
    calls, changes = journal.audit.calls(record.id), journal.log.of_run(record.id)
    steps = [call for call in calls if call.parent is None]
    expired, expires = journal.log.has_expired(record.id), journal.retention.expires(record.id)
    warnings = [
        *summary.loss_warnings((it.change for it in changes), journal.workspace),
        *irreversible_warnings(calls),
    ]
    if unattributed := [it.change.path for it in changes if it.change.visible and not it.change.attributed]:
        names = summary.name_paths(unattributed, journal.workspace)
        warnings.append(msg("only --force undoes these unattributed changes: {names}", names=names))
    if journal.retention.is_announced(record.id):
        warnings.append(msg("its undo expires early, as the store is over `max_megabytes`"))
    used = Counter(call.tool for call in steps)
    title = _title(steps[0]) if len(steps) == 1 else ", ".join(_counted(*it) for it in used.most_common(4))
    run = RunHistory(
        run=record.id,
        started=_iso_time(record.started),
        way=record.way,
        title=_shortened(record.task or title),
        outcome=record.outcome,
        undo=_undo_status(changes, expired),
        count=len(summary.net_changes([it.change for it in changes])),
        expires=_iso_time(expires) if expires else None,
        warnings=warnings,
    )
    if with_steps:
        by_step: dict[int | None, list[LoggedChange]] = {}
        for change in changes:
            by_step.setdefault(change.step.number, []).append(change)
        lister = ChangeLister(journal, record.id)
        run["steps"] = [_step_history(lister, call, by_step.get(call.step, []), expired) for call in steps]
    return run


def _step_history(
    lister: ChangeLister, call: CallRecord, changes: list[LoggedChange], expired: bool
) -> StepHistory:
    total = summary.net_changes([it.change for it in changes])
    listed = lister.summaries([it.change for it in changes])
    step = StepHistory(
        step=call.step,
        tool=call.tool,
        title=_shortened(_title(call)),
        outcome=call.outcome,
        undo=_undo_status(changes, expired),
        count=len(total),
        changes=listed[:MAX_LISTED],
    )
    return {**step, "more": len(listed) - MAX_LISTED} if len(listed) > MAX_LISTED else step


def _undo_status(changes: list[LoggedChange], expired: bool) -> UndoStatus:
    undone = {it.undone for it in changes if it.change.visible}
    if not undone:
        return "expired" if expired else "no changes"
    if len(undone) == 2:
        return "partly undone"
    return "undone" if True in undone else "available"


def subject(call: CallRecord) -> str:
    """Return the command, path, address or target that a call was about, cut to one short line."""
    args = call.args if isinstance(call.args, dict) else {}
    names = ("command", "path", "source", "folder", "url", "target")
    return _shortened(str(next((args[name] for name in names if name in args), "")))


def _title(call: CallRecord) -> str:
    return f"{call.tool} {subject(call)}"


def _shortened(text: str) -> str:
    line = " ".join(text[: 4 * _MAX_TITLE].split())
    return line if len(line) <= _MAX_TITLE else line[: _MAX_TITLE - 1] + "…"


def _counted(tool: str, count: int) -> str:
    return tool if count == 1 else f"{tool} ×{count:,}"


def _iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _lines(run: RunHistory) -> Iterator[str]:
    yield f"{run['run']}  {_minute(run['started'])}  {run['title']}" + _ending(run["outcome"])
    if run["undo"] != "no changes":
        yield "    " + _expiry(run)
    yield from ("    " + warning for warning in run["warnings"])
    for step in run.get("steps", ()):
        undone = "  (" + _UNDONE_WORDS[step["undo"]] + ")" if step["undo"] in _UNDONE_WORDS else ""
        yield f"  {step['step']}. {step['title']}" + _ending(step["outcome"]) + undone
        yield from ("       " + summary.format_line(item) for item in step["changes"])
        if "more" in step:
            yield "       " + msg("… and {count:,} more", count=step["more"])


def _expiry(run: RunHistory) -> str:
    """Say how much a run changed, and until when that can be undone or redone."""
    count, until = run["count"], _minute(run["expires"] or "")
    if not until:
        return msg("undo has expired")
    if run["undo"] == "available":
        return msg("{count:,} changed; undo expires {until}", count=count, until=until)
    if run["undo"] == "undone":
        return msg("{count:,} changed, undone; redo expires {until}", count=count, until=until)
    return msg("{count:,} changed, partly undone; undo and redo expire {until}", count=count, until=until)


def _ending(outcome: str | None) -> str:
    return "" if outcome == "ok" else "  [" + (outcome or msg("not finished")) + "]"
