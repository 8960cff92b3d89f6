"""A task in Windows' Task Scheduler. Not run."""

import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from xml.sax.saxutils import escape

from deskhand.schedule import control
from deskhand.schedule.when import DAYS, When

_MONTHS = "January February March April May June July August September October November December"
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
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


def is_available() -> bool:
    return sys.platform == "win32"


def install(job: str, when: When, command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "task.xml")).write_text(task(when, command), "utf-16")
        control.demand("schtasks", "/Create", "/TN", job, "/XML", path, "/F")


def remove(job: str) -> None:
    if holds(job):
        control.demand("schtasks", "/Delete", "/TN", job, "/F")


def holds(job: str) -> bool:
    return control.attempt("schtasks", "/Query", "/TN", job).returncode == 0


def task(when: When, command: list[str]) -> str:
    repetition = (
        f"<Repetition><Interval>PT{when.every_minutes}M</Interval><Duration>P1D</Duration></Repetition>"
    )
    return _TASK.format(
        repetition=repetition if when.every_minutes else "",
        start=when.next_after(datetime.now()).isoformat(),
        days=_days(when),
        program=escape(command[0]),
        arguments=escape(subprocess.list2cmdline(command[1:])),
    )


def _days(when: When) -> str:
    if when.day:
        months = "".join(f"<{month}/>" for month in _MONTHS.split())
        day = f"<DaysOfMonth><Day>{when.day}</Day></DaysOfMonth>"
        return f"<ScheduleByMonth>{day}<Months>{months}</Months></ScheduleByMonth>"
    if when.weekdays:
        days = "".join(f"<{DAYS[day].title()}/>" for day in when.weekdays)
        weekly = f"<DaysOfWeek>{days}</DaysOfWeek><WeeksInterval>1</WeeksInterval>"
        return f"<ScheduleByWeek>{weekly}</ScheduleByWeek>"
    return "<ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>"
