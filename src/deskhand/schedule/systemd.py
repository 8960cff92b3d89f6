"""A timer and its service, for the user's systemd."""

import os
import re
from pathlib import Path

from deskhand.files.write import write_atomically
from deskhand.schedule import control
from deskhand.schedule.when import DAYS, When

_SYSTEMCTL = ("systemctl", "--user")


def is_available() -> bool:
    return control.attempt(*_SYSTEMCTL, "show-environment").returncode == 0


def install(job: str, when: When, command: list[str]) -> None:
    for name, content in units(job, when, command).items():
        write_atomically(_folder() / name, os.fsencode(content))
    control.demand(*_SYSTEMCTL, "daemon-reload")
    control.demand(*_SYSTEMCTL, "enable", "--now", f"{job}.timer")


def remove(job: str) -> None:
    control.attempt(*_SYSTEMCTL, "disable", "--now", f"{job}.timer")
    for kind in ("timer", "service"):
        (_folder() / f"{job}.{kind}").unlink(missing_ok=True)
    control.attempt(*_SYSTEMCTL, "daemon-reload")


def holds(job: str) -> bool:
    return control.attempt(*_SYSTEMCTL, "is-enabled", f"{job}.timer").returncode == 0


def units(job: str, when: When, command: list[str]) -> dict[str, str]:
    # The : stops $ from naming a variable. A program that the task opened may stay open after it.
    start = " ".join(_quoted(word) for word in (f":{command[0]}", *command[1:]))
    service = f"[Service]\nType=oneshot\nKillMode=process\nExecStart={start}\n"
    timer = f"[Timer]\nOnCalendar={calendar(when)}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    head = f"[Unit]\nDescription={job}\n\n"
    return {f"{job}.service": head + service, f"{job}.timer": head + timer}


def calendar(when: When) -> str:
    weekdays = ",".join(DAYS[day][:3].title() for day in when.weekdays)
    hours, minutes = (",".join(f"{value:02}" for value in part) for part in (when.hours, when.minutes))
    return f"{weekdays} *-*-{when.day or '*'} {hours}:{minutes}:00".strip()


def _quoted(word: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%") + '"'


def _folder() -> Path:
    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
