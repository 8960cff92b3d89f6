"""Starts a run that outlives its terminal, follows one, and stops one."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from deskhand import events, installation
from deskhand.audit import AuditLog
from deskhand.cli import output
from deskhand.database import Database
from deskhand.errors import Code, DeskhandError
from deskhand.event_log import EventLog
from deskhand.home import home
from deskhand.i18n import msg, restore
from deskhand.redaction.keys import Masker

STOP_SECONDS = 20

_POLL_SECONDS = 0.1


def start(as_json: bool) -> None:
    """Run this same command line detached, and return once its run has begun or failed to."""
    words = sys.argv[1:]
    words.remove("--background")
    # A file, not a pipe, as the child goes on writing after this process has gone.
    with tempfile.TemporaryDirectory(dir=home(), prefix="starting-", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "events")
        child = _detached([*installation.command(), words[0], "--json", *words[1:]], log)
        try:
            first = _first_line(child, log)
        except KeyboardInterrupt:
            child.terminate()
            raise
    run = first["run"]
    if error := first.get("error"):
        raise DeskhandError(**restore(error, first.get("outline")), run=run)
    output.print_result(as_json, run, {"pid": child.pid}, run)
    if not as_json:
        output.print_stderr(
            msg("follow it: deskhand history {run} --follow\nstop it:   deskhand stop {run}", run=run)
        )


def follow(database: Database, run: str, show: Callable[[events.Event], None]) -> None:
    """Show a run's events, from its first until it ends. If it ends in failure, that is raised."""
    audit, log = AuditLog(database, Masker()), EventLog(database)
    seen, cause = 0, ""
    while True:
        is_running = log.is_running(audit.run(run))
        for number, _, event in log.timed(run, seen):
            seen = number
            cause = event.text if isinstance(event, events.Finished) else cause
            show(event)
        if not is_running:
            break
        time.sleep(_POLL_SECONDS)
    if (outcome := audit.run(run).outcome) != "ok":
        message = cause if outcome and cause else msg("run {run} did not finish", run=run)
        raise DeskhandError(
            outcome or Code.FAILED, message, msg("`deskhand report {run}` tells more", run=run), run=run
        )


def stop(database: Database, run: str) -> str:
    """End a run as Ctrl+C would, and say how it ended."""
    audit = AuditLog(database, Masker())
    found = audit.run(run)
    if not EventLog(database).is_running(found):
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("run {run} is not running", run=run),
            msg("see `deskhand report {run}`", run=run),
        )
    if found.way not in ("run", "schedule", "flow", "call", "batch"):
        message = msg(
            "run {run} is a part of a longer session ({way}), in process {pid}",
            run=run,
            way=found.way,
            pid=found.pid,
        )
        raise DeskhandError(Code.UNSUPPORTED, message, msg("stop it where it was started"))
    with suppress(psutil.NoSuchProcess):
        psutil.Process(found.pid).terminate()
    deadline = time.monotonic() + STOP_SECONDS
    while EventLog(database).is_running(audit.run(run)):
        if time.monotonic() > deadline:
            message = msg(
                "run {run} was told to stop, and is still going after {stop_seconds} s",
                run=run,
                stop_seconds=STOP_SECONDS,
            )
            raise DeskhandError(Code.TIMEOUT, message, msg("wait, or kill process {pid}", pid=found.pid))
        time.sleep(_POLL_SECONDS)
    return audit.run(run).outcome or "crashed"


def _detached(argv: list[str], log: Path) -> "subprocess.Popen[bytes]":
    detach: dict[str, Any] = {"start_new_session": True}
    if sys.platform == "win32":  # not run
        detach = {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    env = os.environ | {output.OUTLINE_VARIABLE: "1"}
    with log.open("wb") as file:
        return subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.DEVNULL, env=env, **detach
        )


def _first_line(child: "subprocess.Popen[bytes]", log: Path) -> dict[str, Any]:
    """Wait for the first JSON line that the child writes: its first event, or its error."""
    while True:
        ended = child.poll() is not None
        for line in log.read_bytes().split(b"\n")[:-1]:
            if line.startswith(b'{"version"'):
                first: dict[str, Any] = json.loads(line)
                return first
        if ended:
            message = msg(
                "the background process ended at once, with status {returncode}", returncode=child.returncode
            )
            raise DeskhandError(Code.FAILED, message, msg("run it without --background to see why"))
        time.sleep(_POLL_SECONDS / 2)
