"""Adds, describes and removes schedules, and keeps the store and the system's scheduler in step."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import filelock

from deskhand import config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Approver, all_in_words
from deskhand.gate.policy.rules import Rule
from deskhand.home import home
from deskhand.i18n import edited, joined, msg
from deskhand.models import providers
from deskhand.schedule import store
from deskhand.schedule.schedulers import Cron, Launchd, Scheduler, Systemd, TaskScheduler
from deskhand.schedule.store import Schedule, ScheduleOutcome
from deskhand.schedule.trial import TrialRun, variables_to_keep
from deskhand.schedule.when import parse

MAX_LINE_CHARACTERS = 300  # of a task or a verdict in the list

# The first that is available is used.
SCHEDULERS: dict[str, Scheduler] = {
    "Task Scheduler": TaskScheduler(),
    "launchd": Launchd(),
    "systemd": Systemd(),
    "cron": Cron(),
}


def prepare(schedule: Schedule) -> Schedule:
    """Return the schedule with its scheduler and environment, or raise what would stop it being added."""
    parse(schedule.when)
    if schedule.task:
        providers.resolve(config.load(), schedule.model, schedule.base_url)
    command = "".join(schedule.command)
    if not command.isprintable() or (sys.platform != "win32" and "\\" in command):
        message = msg("the path of deskhand or of its home holds a control character or a backslash")
        raise DeskhandError(
            Code.UNSUPPORTED, message, msg("schedulers misread those; move it to a plainer path")
        )
    if not (found := next((name for name, each in SCHEDULERS.items() if each.is_available()), None)):
        hint = msg("log in to a session that has `systemctl --user`, or install and start cron")
        raise DeskhandError(Code.UNSUPPORTED, msg("no scheduler is running for this user"), hint)
    return schedule.model_copy(update={"scheduler": found, "environment": variables_to_keep()})


def add(
    schedule: Schedule, approve: Approver | None, on_step: Callable[[str], None], *, try_first: bool = True
) -> dict[str, Any]:
    """Try a prepared schedule once, then install and describe it. If its trial fails, nothing is added."""
    try:
        lock = _lock(f"{schedule.name}.adding").acquire(timeout=0)
    except filelock.Timeout:
        raise DeskhandError(
            Code.CONFLICT, msg("{name} is being added just now", name=schedule.name), msg("use another name")
        ) from None
    with lock:
        store.require_free(schedule.name)  # it may have been taken while the proposal waited for its answer
        try:
            if try_first:
                trial = TrialRun(schedule, approve, on_step)
                _require_passed(trial, trial.run())
                schedule = schedule.model_copy(update={"allow": tuple(dict.fromkeys(trial.allowed))})
            store.save(schedule)
            with _lock("scheduler"):
                SCHEDULERS[schedule.scheduler].install(schedule.job, parse(schedule.when), schedule.command)
        except BaseException:
            with suppress(DeskhandError):
                remove(schedule.name)
            store.delete(schedule.name)
            raise
    return describe(schedule.name)


def remove(name: str) -> None:
    """Take a schedule out of the scheduler and the store. Its reports stay."""
    schedule = store.load(name)
    with _lock("scheduler"):
        _scheduler(schedule).remove(schedule.job)
    store.delete(name)


def describe(name: str) -> dict[str, Any]:
    """Return a schedule as `schedule list --json` shows it. `next` is None if the scheduler has lost it."""
    schedule, last = store.load(name), store.last_outcome(name)
    next_time = parse(schedule.when).next_after(datetime.now()).astimezone().isoformat(timespec="minutes")
    return schedule.model_dump(exclude={"version", "environment", "values", "allow"}, exclude_none=True) | {
        "work": schedule.work,
        "allow": [str(rule) for rule in schedule.allow],
        "next": next_time if _scheduler(schedule).has_job(schedule.job) else None,
        "last": last and last.as_data(),
    }


def as_text(found: dict[str, Any]) -> str:
    """Format what `describe` returned for a person to read."""
    place = msg("{workspace}, {mode} mode", workspace=found["workspace"], mode=found["mode"])
    if "model" in found:
        place = msg("{place}, with {model}", place=place, model=found["model"])
    next_run = msg(
        "never: {scheduler} no longer has it; remove it and add it again", scheduler=found["scheduler"]
    )
    if found["next"]:
        next_run = msg(
            "{time}, by {scheduler}", time=_to_the_minute(found["next"]), scheduler=found["scheduler"]
        )
    lines = [
        msg("does     {work}", work=_one_line(found["work"])),
        msg("in       {place}", place=place),
        *(msg("allowed  {rule}", rule=rule) for rule in all_in_words(map(Rule.parse, found["allow"]))),
        msg("next     {next_run}", next_run=next_run),
    ]
    if last := found["last"]:
        denied = msg(", with {denied} call(s) denied", denied=last["denied"]) if last["denied"] else ""
        outcome = msg("ok") if last["outcome"] == "ok" else last["outcome"]
        lines += [
            msg("last     {time}, {outcome}", time=_to_the_minute(last["at"]), outcome=outcome) + denied,
            msg("verdict  {message}", message=_one_line(last["message"])),
            msg("report   {report}", report=last["report"]),
        ]
        if last["not_notified"]:
            lines.append(
                msg("note     no notification was shown: {not_notified}", not_notified=last["not_notified"])
            )
    return joined("\n  ", [msg("{subject}: {detail}", subject=found["name"], detail=found["when"]), *lines])


def _one_line(text: str) -> str:
    line = edited(edited(text, lambda it: re.sub(r"\s+", " ", it)), str.strip)
    return line if len(line) <= MAX_LINE_CHARACTERS else f"{line[:MAX_LINE_CHARACTERS]}…"


def _to_the_minute(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _lock(name: str) -> filelock.BaseFileLock:
    return filelock.FileLock(home() / "schedules" / f"{name}.lock")


def _scheduler(schedule: Schedule) -> Scheduler:
    if schedule.scheduler not in SCHEDULERS:
        hint = msg(
            "set `scheduler` in {name} to one of: {schedulers}",
            name=store.folder(schedule.name),
            schedulers=joined(", ", SCHEDULERS),
        )
        raise DeskhandError(
            Code.INVALID_ARGS, msg("there is no scheduler {scheduler!r}", scheduler=schedule.scheduler), hint
        )
    return SCHEDULERS[schedule.scheduler]


def _require_passed(trial: TrialRun, outcome: ScheduleOutcome) -> None:
    """Raise if the trial failed, or needed an approval that nobody was there to give."""
    if trial.unanswered:
        asked = trial.unanswered[0]
        code: str = Code.DENIED
        cause = msg(
            "{tool} needs approval, and there is nobody to ask: {reasons}",
            tool=asked.tool,
            reasons=joined("; ", asked.reasons),
        )
        hint = msg("add the schedule at a terminal, or pass --yes")
    elif outcome.outcome != "ok":
        ended = outcome.as_data()
        code, cause, hint = outcome.outcome, ended["message"], ended["hint"]
        in_shell = sorted(name for name in config.load().key_variables() if os.getenv(name))
        if in_shell and code == Code.MODEL_ERROR:
            names = " and ".join(in_shell)
            hint = msg(
                "{hint}. A scheduler lacks your shell's {names}: store the key with `deskhand init "
                "--key-stdin`",
                hint=hint,
                names=names,
            )
        elif trial.schedule.scheduler == "launchd" and code != Code.MODEL_ERROR:
            program = os.path.realpath(trial.schedule.command[0])
            hint = msg(
                "{hint}. A schedule lacks your terminal's privacy grants: in System Settings > Privacy "
                "& Security, give those that it needs to {program}",
                hint=hint,
                program=program,
            )
    else:
        return
    message = msg("the trial failed, so nothing was scheduled: {cause}", cause=cause)
    raise DeskhandError(code, message, hint, {"report": outcome.report}, run=outcome.run)
