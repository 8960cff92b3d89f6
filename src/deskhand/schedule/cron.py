"""A line in the user's crontab."""

import os
import shlex
import shutil

import psutil

from deskhand.schedule import control
from deskhand.schedule.when import When

_DAEMONS = ("cron", "crond", "cronie", "fcron")


def is_available() -> bool:
    """A crontab that no daemon reads would fail without a word."""
    running = (process.info["name"] for process in psutil.process_iter(["name"]))
    return bool(shutil.which("crontab")) and any(name in _DAEMONS for name in running)


def install(job: str, when: When, command: list[str]) -> None:
    _rewrite([*_others(job), os.fsencode(line(job, when, command))])


def remove(job: str) -> None:
    if holds(job):
        _rewrite(_others(job))


def holds(job: str) -> bool:
    return any(_is_of(job, each) for each in _lines())


def line(job: str, when: When, command: list[str]) -> str:
    minutes, hours = _field(when.minutes, 60), _field(when.hours, 24)
    weekdays = ",".join(str((day + 1) % 7) for day in when.weekdays)
    # To cron a bare % ends the command, even within quotes.
    words = shlex.join(command).replace("%", r"\%")
    return f"{minutes} {hours} {when.day or '*'} * {weekdays or '*'} {words} >/dev/null # {job}"


def _field(values: list[int], size: int) -> str:
    return "*" if len(values) == size else ",".join(map(str, values))


def _lines() -> list[bytes]:
    done = control.attempt("crontab", "-l")
    # Any other failure must not pass for an empty table, which would then replace the user's own.
    if done.returncode and not any(words in done.stderr for words in (b"no crontab", b"No such file")):
        raise control.refusal(done)
    return done.stdout.removesuffix(b"\n").split(b"\n") if done.stdout else []


def _is_of(job: str, line: bytes) -> bool:
    return line.rstrip().endswith(f"# {job}".encode())


def _others(job: str) -> list[bytes]:
    return [each for each in _lines() if not _is_of(job, each)]


def _rewrite(lines: list[bytes]) -> None:
    control.demand("crontab", "-", given=b"".join(each + b"\n" for each in lines))
