"""Holds a process and all that it starts in a Job object, so that they end with it or with deskhand."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

assert sys.platform == "win32"

import psutil  # noqa: E402
import win32api  # noqa: E402
import win32con  # noqa: E402
import win32job  # noqa: E402

# Suspended, so that it starts nothing before it is held. A console of its own keeps it off the user's.
START_FLAGS = win32con.CREATE_SUSPENDED | win32con.CREATE_NO_WINDOW


@contextmanager
def holding(pid: int) -> Iterator[None]:
    """Put a process that was started with `START_FLAGS` in a Job object, and let it run."""
    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
    try:
        limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
        access = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(job, win32api.OpenProcess(access, False, pid))
        psutil.Process(pid).resume()
        yield
    finally:
        win32api.CloseHandle(job)
