"""Tells a run that is under way from one whose process has died."""

import psutil

from deskhand import events
from deskhand.event_log import EventLog
from deskhand.record import RunRecord
from deskhand.state import State

_CLOCK_SLACK_SECONDS = 2  # a process's start time is known only roughly


def process_of(state: State, record: RunRecord) -> psutil.Process | None:
    """The process that is at work on a run, if one is."""
    if record.ended is not None:
        return None
    try:
        process = psutil.Process(record.pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        born = process.create_time() - _CLOCK_SLACK_SECONDS
    except psutil.Error:
        return None
    # After a crash, the id may have gone to another process. That one is younger than all that the run did.
    if born <= record.started:
        return process
    resumed = (
        at
        for _, at, event in EventLog(state).timed(record.id)
        if isinstance(event, events.Started | events.Resumed)
    )
    return process if born <= max(resumed, default=0) else None
