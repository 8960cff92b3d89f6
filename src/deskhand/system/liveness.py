"""Tells whether a process still runs.

That a process id exists proves little. A zombie keeps its id until its parent collects it, and afterwards the
id may go to another process. A process is therefore known by its id together with its start time.
"""


def start_time(pid: int | None) -> float | None:
    """Return when a process started, in seconds since the epoch, or None if it has ended or is hidden."""
    import psutil

    try:
        return None if pid is None or has_ended(pid) else psutil.Process(pid).create_time()
    except psutil.Error:
        return None


def has_ended(pid: int | None, started: float | None = None) -> bool:
    """Tell whether a process is known to have ended. A zombie has ended; an unknown process (None) has not.

    Pass what `start_time` once returned as `started`, so that a later process with the same id is not
    mistaken for this one.
    """
    import psutil

    if started is not None:
        return start_time(pid) != started
    try:
        return pid is not None and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)
