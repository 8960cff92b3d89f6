"""Lists and ends processes."""

import os
import shlex
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.system.liveness import has_ended, start_time

if TYPE_CHECKING:
    import psutil

_CPU_SAMPLE_SECONDS = 0.2
_SECONDS_TO_END = 5


class ProcessInfo(TypedDict):
    """Describes one running process."""

    pid: int
    parent: int | None
    name: str
    user: str | None
    command: str
    started: str | None
    cpu_percent: float
    memory_mb: float
    ports: list[int]  # the TCP and UDP ports that it listens on


def running() -> list[ProcessInfo]:
    """List every process. What the system does not tell of another user's is left empty."""
    import psutil

    # Objects of this call's own: psutil's shared ones would mix up two callers' CPU samples.
    sampled = []
    for pid in psutil.pids():
        with suppress(psutil.Error):
            sampled.append(process := psutil.Process(pid))
            process.cpu_percent()
    time.sleep(_CPU_SAMPLE_SECONDS)
    ports, found = _listening(sampled), []
    wanted = ["ppid", "name", "username", "cmdline", "create_time", "cpu_percent", "memory_info"]
    for process in sampled:
        with suppress(psutil.Error):
            facts = facts_of(process, wanted)
            since, memory = facts["create_time"], facts["memory_info"]
            found.append(
                ProcessInfo(
                    pid=process.pid,
                    parent=facts["ppid"],
                    name=facts["name"] or "",
                    user=facts["username"],
                    command=shlex.join(facts["cmdline"] or ()),
                    started=datetime.fromtimestamp(since).isoformat(timespec="seconds") if since else None,
                    cpu_percent=facts["cpu_percent"] or 0.0,
                    memory_mb=round(memory.rss / 1e6, 1) if memory else 0.0,
                    ports=sorted(ports.get(process.pid, ())),
                )
            )
    return found


def facts_of(process: "psutil.Process", names: list[str]) -> dict[str, Any]:
    """Read these psutil attributes of a process, with None for each that the system does not tell.

    On Windows psutil lets some refusals out as OSError.
    """
    facts = dict.fromkeys(names)
    with process.oneshot():
        for name in names:
            with suppress(OSError):
                facts |= process.as_dict([name])
    return facts


def identify(pid: int) -> tuple[str, str]:
    """Return the name and the command line of a process. Raises an error for deskhand's own."""
    if pid == os.getpid():
        raise DeskhandError(
            Code.INVALID_ARGS, msg("process {pid} is deskhand itself", pid=pid), msg("check the pid")
        )
    with _process(pid) as process:
        facts = facts_of(process, ["name", "cmdline"])
    return facts["name"] or "", shlex.join(facts["cmdline"] or ())


def end(pid: int, *, force: bool) -> None:
    """Terminate a process, or kill it with `force`, and wait until it has ended."""
    started = start_time(pid)
    with _process(pid) as process:
        stop = process.kill if force else process.terminate
        stop()
    deadline = time.monotonic() + _SECONDS_TO_END
    # psutil's `wait` would take a child's exit status from the code that started it.
    while not has_ended(pid, started):
        if time.monotonic() > deadline:
            hint = (
                msg("it is stuck in the system")
                if force
                else msg("force: true ends it without letting it save")
            )
            raise DeskhandError(
                Code.NOT_VERIFIED, msg("process {pid} was told to end, but still runs", pid=pid), hint
            )
        time.sleep(0.02)


@contextmanager
def _process(pid: int) -> Iterator["psutil.Process"]:
    import psutil

    try:
        yield psutil.Process(pid)
    except psutil.NoSuchProcess:
        raise DeskhandError(
            Code.NOT_FOUND, msg("there is no process {pid}", pid=pid), msg("list_processes shows them")
        ) from None
    except psutil.AccessDenied:
        raise DeskhandError(
            Code.FAILED,
            msg("the system does not let this user end process {pid}", pid=pid),
            msg("its owner or an administrator can"),
        ) from None


def _listening(processes: list["psutil.Process"]) -> dict[int | None, set[int]]:
    """Return the TCP and UDP ports that each process listens on."""
    import psutil

    sockets: list[tuple[int | None, Any]] = []
    try:
        sockets += [(each.pid, each) for each in psutil.net_connections()]
    except psutil.AccessDenied:  # macOS tells a user only of their own processes, one by one; not run
        for process in processes:
            with suppress(psutil.Error):
                sockets += [(process.pid, each) for each in process.net_connections()]
    ports: dict[int | None, set[int]] = {}
    for pid, each in sockets:
        if each.laddr and (
            each.status == psutil.CONN_LISTEN or (each.type == socket.SOCK_DGRAM and not each.raddr)
        ):
            ports.setdefault(pid, set()).add(each.laddr.port)
    return ports
