"""Puts a schedule into the system's scheduler, lists those that are there, and takes one out."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import filelock

from deskhand import config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Approver, all_in_words
from deskhand.models import providers
from deskhand.places import home
from deskhand.schedule import store
from deskhand.schedule.schedulers import Cron, Launchd, Scheduler, Systemd, TaskScheduler
from deskhand.schedule.store import Schedule, ScheduleOutcome
from deskhand.schedule.trial import TrialRun, variables_to_keep
from deskhand.schedule.when import parse

# The first that is available is used.
SCHEDULERS: dict[str, Scheduler] = {
    "Task Scheduler": TaskScheduler(),
    "launchd": Launchd(),
    "systemd": Systemd(),
    "cron": Cron(),
}


def prepare(entry: Schedule) -> Schedule:
    """The entry with its scheduler and environment. What would stop it being added is raised here."""
    parse(entry.when)
    if entry.task:
        providers.resolve(config.load(), entry.model, entry.base_url)
    if not all(
        word.isprintable() and not (sys.platform != "win32" and "\\" in word) for word in entry.command
    ):
        message = "the path of deskhand or of its home holds a control character or a backslash"
        raise DeskhandError(Code.UNSUPPORTED, message, "schedulers misread those; move it to a plainer path")
    if not (found := next((name for name, each in SCHEDULERS.items() if each.is_available()), None)):
        hint = "log in to a session that has `systemctl --user`, or install and start cron"
        raise DeskhandError(Code.UNSUPPORTED, "no scheduler is running for this user", hint)
    return entry.model_copy(update={"scheduler": found, "environment": variables_to_keep()})


def add(
    entry: Schedule, approve: Approver | None, on_step: Callable[[str], None], *, try_first: bool = True
) -> dict[str, Any]:
    """Add a prepared entry. If its trial fails, nothing is added."""
    try:
        claim = _lock(f"{entry.name}.adding").acquire(timeout=0)
    except filelock.Timeout:
        raise DeskhandError(
            Code.CONFLICT, f"{entry.name} is being added just now", "use another name"
        ) from None
    with claim:
        store.require_free(entry.name)  # it may have been taken while the proposal waited for its answer
        _add(entry, approve, on_step, try_first)
    return describe(entry.name)


def _add(entry: Schedule, approve: Approver | None, on_step: Callable[[str], None], try_first: bool) -> None:
    try:
        if try_first:
            trial = TrialRun(entry, approve, on_step)
            _judge(trial, trial.run())
            entry = entry.model_copy(update={"allow": tuple(dict.fromkeys(trial.allowed))})
        store.save(entry)
        with _lock("scheduler"):
            SCHEDULERS[entry.scheduler].install(entry.job, parse(entry.when), entry.command)
    except BaseException:
        with suppress(DeskhandError):
            remove(entry.name)
        store.delete(entry.name)
        raise


def remove(name: str) -> None:
    """Its reports stay."""
    entry = store.load(name)
    with _lock("scheduler"):
        _scheduler(entry).remove(entry.job)
    store.delete(name)


def describe(name: str) -> dict[str, Any]:
    entry, last = store.load(name), store.last_outcome(name)
    following = parse(entry.when).next_after(datetime.now()).astimezone().isoformat(timespec="minutes")
    return entry.model_dump(exclude={"version", "environment", "values", "allow"}, exclude_none=True) | {
        "work": entry.work,
        "allow": [str(rule) for rule in entry.allow],
        "next": following if _scheduler(entry).has_job(entry.job) else None,
        "last": last and last.model_dump(exclude={"version"}),
    }


def as_text(found: dict[str, Any]) -> str:
    following, scheduler = (found["next"] or "")[:16].replace("T", " "), found["scheduler"]
    lines = [
        f"{found['name']}: {found['when']}",
        f"  does     {' '.join(found['work'].split())[:200]}",
        f"  in       {found['workspace']}, {found['mode']} mode"
        + (f", with {found['model']}" if "model" in found else ""),
        *(f"  allowed  {rule}" for rule in all_in_words(found["allow"])),
        f"  next     {following}, by {scheduler}"
        if following
        else f"  next     never: {scheduler} no longer has it; remove it and add it again",
    ]
    if last := found["last"]:
        ending = "ok" if last["outcome"] == "ok" else f"{last['outcome']}: {last['message']}"
        denied = f", with {last['denied']} call(s) denied" if last["denied"] else ""
        lines += [
            f"  last     {last['at'][:16].replace('T', ' ')}, {ending}{denied}",
            f"  report   {last['report']}",
        ]
        lines += (
            [f"  note     no notification was shown: {last['not_notified']}"] if last["not_notified"] else []
        )
    return "\n".join(lines)


def _lock(name: str) -> filelock.BaseFileLock:
    return filelock.FileLock(home() / "schedules" / f"{name}.lock")


def _scheduler(entry: Schedule) -> Scheduler:
    if entry.scheduler not in SCHEDULERS:
        hint = f"set `scheduler` in {store.folder(entry.name)} to one of: {', '.join(SCHEDULERS)}"
        raise DeskhandError(Code.INVALID_ARGS, f"there is no scheduler {entry.scheduler!r}", hint)
    return SCHEDULERS[entry.scheduler]


def _judge(trial: TrialRun, outcome: ScheduleOutcome) -> None:
    if trial.unanswered:
        asked = trial.unanswered[0]
        code: str = Code.DENIED
        cause = f"{asked.tool} needs approval, and there is nobody to ask: {'; '.join(asked.reasons)}"
        hint = "add the schedule at a terminal, or pass --yes"
    elif outcome.outcome != "ok":
        code, cause, hint = outcome.outcome, outcome.message, outcome.hint
        in_shell = sorted(name for name in config.load().key_variables() if os.getenv(name))
        if in_shell and code == Code.MODEL_ERROR:
            hint += f". A scheduler lacks your shell's {' and '.join(in_shell)}: "
            hint += "store the key with `deskhand init --key-stdin`"
    else:
        return
    error = DeskhandError(
        code, f"the trial failed, so nothing was scheduled: {cause}", hint, {"report": outcome.report}
    )
    error.run = outcome.run
    raise error
