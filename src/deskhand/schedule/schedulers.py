"""Drives each system's scheduler: systemd, cron, launchd and Windows' Task Scheduler."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Protocol
from xml.sax.saxutils import escape

import psutil

from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.i18n import msg
from deskhand.schedule.when import DAYS, When

COMMAND_SECONDS = 30

_SYSTEMCTL = ("systemctl", "--user")
_CRON_DAEMONS = ("cron", "crond", "cronie", "fcron")
_MONTHS = "January February March April May June July August September October November December"
_WINDOWS_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><CalendarTrigger>{repetition}<StartBoundary>{start}</StartBoundary>{days}</CalendarTrigger></Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""


class Scheduler(Protocol):
    """Starts a command at set times. `job` is the name under which it keeps that command."""

    def is_available(self) -> bool:
        """Tell whether this scheduler runs jobs for this user."""

    def install(self, job: str, when: When, command: list[str]) -> None:
        """Add a job that runs `command` at the times of `when`."""

    def remove(self, job: str) -> None:
        """Remove a job, if it is there."""

    def has_job(self, job: str) -> bool:
        """Tell whether a job is still installed."""


class Systemd(Scheduler):
    """Keeps a job as a timer and a service of the user's systemd."""

    def is_available(self) -> bool:
        """Tell whether the user's systemd instance answers."""
        return run_command(*_SYSTEMCTL, "show-environment").returncode == 0

    def install(self, job: str, when: When, command: list[str]) -> None:
        """Write both unit files and enable the timer."""
        for name, content in systemd_units(job, when, command).items():
            write_atomically(_systemd_folder() / name, os.fsencode(content))
        run_checked(*_SYSTEMCTL, "daemon-reload")
        run_checked(*_SYSTEMCTL, "enable", "--now", f"{job}.timer")

    def remove(self, job: str) -> None:
        """Disable the timer and delete both unit files."""
        run_command(*_SYSTEMCTL, "disable", "--now", f"{job}.timer")
        for kind in ("timer", "service"):
            (_systemd_folder() / f"{job}.{kind}").unlink(missing_ok=True)
        run_command(*_SYSTEMCTL, "daemon-reload")

    def has_job(self, job: str) -> bool:
        """Tell whether the timer is enabled."""
        return run_command(*_SYSTEMCTL, "is-enabled", f"{job}.timer").returncode == 0


def systemd_units(job: str, when: When, command: list[str]) -> dict[str, str]:
    """Return the text of a job's service and timer, by file name."""
    # The : stops $ from naming a variable. A program that the task opened may stay open after it.
    start = " ".join(_systemd_quote(word) for word in (f":{command[0]}", *command[1:]))
    service = f"[Service]\nType=oneshot\nKillMode=process\nExecStart={start}\n"
    calendar = systemd_calendar(when)
    timer = f"[Timer]\nOnCalendar={calendar}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    head = f"[Unit]\nDescription={job}\n\n"
    return {f"{job}.service": head + service, f"{job}.timer": head + timer}


def systemd_calendar(when: When) -> str:
    """Return the times as an `OnCalendar` expression."""
    weekdays = ",".join(DAYS[day][:3].title() for day in when.weekdays)
    hours, minutes = (",".join(f"{value:02}" for value in part) for part in (when.hours, when.minutes))
    return f"{weekdays} *-*-{when.day or '*'} {hours}:{minutes}:00".strip()


def _systemd_quote(word: str) -> str:
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%") + '"'


def _systemd_folder() -> Path:
    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"


class Cron(Scheduler):
    """Keeps a job as a line in the user's crontab, marked by a comment with its name."""

    def is_available(self) -> bool:
        """Tell whether a cron daemon runs. A crontab that none reads would fail silently."""
        running = (process.info["name"] for process in psutil.process_iter(["name"]))
        return bool(shutil.which("crontab")) and any(name in _CRON_DAEMONS for name in running)

    def install(self, job: str, when: When, command: list[str]) -> None:
        """Add the job's line, in place of any earlier one."""
        _write_crontab([*_crontab_without(job), os.fsencode(cron_line(job, when, command))])

    def remove(self, job: str) -> None:
        """Take out the job's line, and leave the user's own lines as they are."""
        if self.has_job(job):
            _write_crontab(_crontab_without(job))

    def has_job(self, job: str) -> bool:
        """Tell whether the crontab has the job's line."""
        return any(_is_line_of(job, each) for each in _crontab())


def cron_line(job: str, when: When, command: list[str]) -> str:
    """Return a job's line for the crontab."""
    minutes, hours = _cron_field(when.minutes, 60), _cron_field(when.hours, 24)
    weekdays = ",".join(str((day + 1) % 7) for day in when.weekdays)
    # To cron a bare % ends the command, even within quotes.
    words = shlex.join(command).replace("%", r"\%")
    return f"{minutes} {hours} {when.day or '*'} * {weekdays or '*'} {words} >/dev/null # {job}"


def _cron_field(values: list[int], size: int) -> str:
    return "*" if len(values) == size else ",".join(map(str, values))


def _crontab() -> list[bytes]:
    done = run_command("crontab", "-l")
    # Any other failure must not pass for an empty table, which would then replace the user's own.
    if done.returncode and not any(words in done.stderr for words in (b"no crontab", b"No such file")):
        raise _command_error(done)
    return done.stdout.removesuffix(b"\n").split(b"\n") if done.stdout else []


def _is_line_of(job: str, cron_line: bytes) -> bool:
    return cron_line.rstrip().endswith(f"# {job}".encode())


def _crontab_without(job: str) -> list[bytes]:
    return [each for each in _crontab() if not _is_line_of(job, each)]


def _write_crontab(lines: list[bytes]) -> None:
    run_checked("crontab", "-", stdin=b"".join(each + b"\n" for each in lines))


class Launchd(Scheduler):
    """Keeps a job as a launch agent on macOS. Not run."""

    def is_available(self) -> bool:
        """Tell whether this is macOS."""
        return sys.platform == "darwin"

    def install(self, job: str, when: When, command: list[str]) -> None:
        """Write the agent's property list and load it."""
        write_atomically(_launchd_path(job), launchd_agent(job, when, command), mode=0o644)
        run_checked("launchctl", "bootstrap", _launchd_domain(), _launchd_path(job))

    def remove(self, job: str) -> None:
        """Unload the agent and delete its property list."""
        run_command("launchctl", "bootout", f"{_launchd_domain()}/{job}")
        _launchd_path(job).unlink(missing_ok=True)

    def has_job(self, job: str) -> bool:
        """Tell whether the agent is loaded."""
        return run_command("launchctl", "print", f"{_launchd_domain()}/{job}").returncode == 0


def launchd_agent(job: str, when: When, command: list[str]) -> bytes:
    """Return a job's property list, with a calendar interval for each of its times."""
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


@contextmanager
def launchd_job_once(job: str, command: list[str], errors: Path) -> Iterator[None]:
    """Have launchd run a command now, with its stderr in `errors`. Leaving the context ends the job."""
    definition = errors.with_name(f"{job}.plist")
    settings = {"RunAtLoad": True, "AbandonProcessGroup": True, "StandardErrorPath": str(errors)}
    content = plistlib.dumps({"Label": job, "ProgramArguments": command, **settings})
    write_atomically(definition, content, mode=0o644)
    unload = ("launchctl", "bootout", f"{_launchd_domain()}/{job}")
    run_command(*unload)  # One that a killed deskhand left would keep its name taken.
    try:
        run_checked("launchctl", "bootstrap", _launchd_domain(), definition)
        yield
    finally:
        run_command(*unload)


def launchd_job_has_ended(job: str) -> bool:
    """Tell whether a job has exited, or is no longer loaded. Until then its exit code is "(never exited)"."""
    done = run_command("launchctl", "print", f"{_launchd_domain()}/{job}")
    return bool(done.returncode or re.search(rb"last (exit code = \d|terminating signal)", done.stdout))


def _launchd_domain() -> str:
    return f"gui/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]


def _launchd_path(job: str) -> Path:
    return Path.home() / "Library/LaunchAgents" / f"{job}.plist"


class TaskScheduler(Scheduler):
    """Keeps a job as a task in Windows' Task Scheduler. Not run."""

    def is_available(self) -> bool:
        """Tell whether this is Windows."""
        return sys.platform == "win32"

    def install(self, job: str, when: When, command: list[str]) -> None:
        """Create the task from its XML definition."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "task.xml")).write_text(windows_task(when, command), "utf-16")
            run_checked("schtasks", "/Create", "/TN", job, "/XML", path, "/F")

    def remove(self, job: str) -> None:
        """Delete the task, if it is there."""
        if self.has_job(job):
            run_checked("schtasks", "/Delete", "/TN", job, "/F")

    def has_job(self, job: str) -> bool:
        """Tell whether `schtasks` finds the task."""
        return run_command("schtasks", "/Query", "/TN", job).returncode == 0


def windows_task(when: When, command: list[str]) -> str:
    """Return the XML definition of a task."""
    repetition = (
        f"<Repetition><Interval>PT{when.every_minutes}M</Interval><Duration>P1D</Duration></Repetition>"
    )
    return _WINDOWS_TASK.format(
        repetition=repetition if when.every_minutes else "",
        start=when.next_after(datetime.now()).isoformat(),
        days=_windows_days(when),
        program=escape(command[0]),
        arguments=escape(subprocess.list2cmdline(command[1:])),
    )


def _windows_days(when: When) -> str:
    if when.day:
        months = "".join(f"<{month}/>" for month in _MONTHS.split())
        day = f"<DaysOfMonth><Day>{when.day}</Day></DaysOfMonth>"
        return f"<ScheduleByMonth>{day}<Months>{months}</Months></ScheduleByMonth>"
    if when.weekdays:
        days = "".join(f"<{DAYS[day].title()}/>" for day in when.weekdays)
        weekly = f"<DaysOfWeek>{days}</DaysOfWeek><WeeksInterval>1</WeeksInterval>"
        return f"<ScheduleByWeek>{weekly}</ScheduleByWeek>"
    return "<ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>"


def run_command(*argv: str | os.PathLike[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Run a system command in the C locale. A missing program counts as exit status 127."""
    try:
        return subprocess.run(
            argv, input=stdin, capture_output=True, timeout=COMMAND_SECONDS, env=os.environ | {"LC_ALL": "C"}
        )
    except FileNotFoundError:
        return subprocess.CompletedProcess(argv, 127, b"", b"it is not installed")
    except subprocess.TimeoutExpired:
        raise DeskhandError(
            Code.TIMEOUT,
            msg(
                "{argv} did not answer in {command_seconds} s", argv=argv[0], command_seconds=COMMAND_SECONDS
            ),
            msg("try again"),
        ) from None


def run_checked(*argv: str | os.PathLike[str], stdin: bytes = b"") -> None:
    """Run a system command, and raise what it reports if it fails."""
    if (done := run_command(*argv, stdin=stdin)).returncode:
        raise _command_error(done)


def _command_error(done: subprocess.CompletedProcess[bytes]) -> DeskhandError:
    reason = (done.stderr or done.stdout).decode(errors="replace").strip() or f"exit code {done.returncode}"
    return DeskhandError(
        Code.FAILED,
        msg("{args} refused: {reason}", args=done.args[0], reason=reason),
        msg("mend what it reports, then try again"),
    )
