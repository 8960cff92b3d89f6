"""A launch agent on macOS. Not run."""

import os
import plistlib
import sys
from pathlib import Path

from deskhand.files.write import write_atomically
from deskhand.schedule import control
from deskhand.schedule.when import When


def is_available() -> bool:
    return sys.platform == "darwin"


def install(job: str, when: When, command: list[str]) -> None:
    write_atomically(_path(job), agent(job, when, command), mode=0o644)
    control.demand("launchctl", "bootstrap", _domain(), _path(job))


def remove(job: str) -> None:
    control.attempt("launchctl", "bootout", f"{_domain()}/{job}")
    _path(job).unlink(missing_ok=True)


def holds(job: str) -> bool:
    return control.attempt("launchctl", "print", f"{_domain()}/{job}").returncode == 0


def agent(job: str, when: When, command: list[str]) -> bytes:
    # A key that is left out matches every value.
    days = [{"Weekday": day + 1} for day in when.weekdays] or [{"Day": when.day} if when.day else {}]
    hours = [{}] if len(when.hours) == 24 else [{"Hour": hour} for hour in when.hours]
    times = [day | hour | {"Minute": minute} for day in days for hour in hours for minute in when.minutes]
    return plistlib.dumps(
        {
            "Label": job,
            "ProgramArguments": command,
            "StartCalendarInterval": times,
            "AbandonProcessGroup": True,
        }
    )


def _domain() -> str:
    return f"gui/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]


def _path(job: str) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{job}.plist"
