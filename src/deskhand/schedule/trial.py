"""Runs a schedule once as its scheduler would, and keeps what is approved meanwhile.

The child reads the schedule from its stdin, then writes a JSON object on each line: a `step`, a `question`
to be answered on stdin, and last its `outcome`. On macOS the child is a job of launchd's, and has a socket
in place of both streams.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Literal

from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.policy.rules import Rule
from deskhand.i18n import msg, restore
from deskhand.schedule import schedulers
from deskhand.schedule.store import Schedule, ScheduleOutcome

START_SECONDS = 120  # for launchd's job to connect; macOS may ask the user about a folder meanwhile
_LOOK_SECONDS = 0.5

# A scheduler starts a command with almost no variables, so a schedule brings these along.
# Those of the session differ from one login to the next, so the scheduler's own take precedence.
_SESSION_VARIABLES = (
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "XDG_SESSION_TYPE"),
)
_USER_VARIABLES = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "DESKHAND_LANGUAGE"),
    *("PATH", "HF_HOME", "XDG_CACHE_HOME", "DESKHAND_CACHE", "SSL_CERT_FILE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("ALL_PROXY", "all_proxy", "SSL_CERT_DIR", "HF_ENDPOINT", "HF_HUB_CACHE"),
)


def variables_to_keep() -> dict[str, str]:
    """Return the variables of this process that a schedule stores for its runs."""
    return {name: value for name in (*_USER_VARIABLES, *_SESSION_VARIABLES) if (value := os.getenv(name))}


def variables_to_restore(kept: dict[str, str]) -> dict[str, str]:
    """Return the stored variables to set for a run, less those of the session that are set already."""
    return {
        name: value for name, value in kept.items() if not (name in _SESSION_VARIABLES and os.getenv(name))
    }


def bare_environment() -> dict[str, str]:
    """Return the variables that cron gives a job, which are the fewest of any scheduler."""
    if sys.platform == "win32":  # not run. A task gets the user's stored variables, but not a shell's
        return {name: value for name, value in os.environ.items() if not name.startswith("DESKHAND_")}
    given = {name: value for name in ("HOME", "LOGNAME", "USER") if (value := os.getenv(name))}
    return given | {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}


def unix_socket() -> socket.socket:
    """Make the kind of socket over which launchd's job talks to the trial that started it."""
    return socket.socket(socket.AF_UNIX)  # type: ignore[attr-defined, unused-ignore]


def text_stream(connection: socket.socket, mode: Literal["r", "w"]) -> IO[str]:
    """Open one direction of a connection as text."""
    return connection.makefile(mode, encoding="utf-8")


def _accept(listener: socket.socket, has_ended: Callable[[], bool]) -> socket.socket | None:
    """Wait for the job to connect. Returns None if it ends first, or takes too long."""
    listener.settimeout(_LOOK_SECONDS)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with suppress(TimeoutError):
            return listener.accept()[0]
        if has_ended():
            break
    return None


@dataclass
class TrialRun:
    """Runs a schedule once in a child process, and collects the rules that the user approves."""

    schedule: Schedule
    approve: Approver | None
    on_step: Callable[[str], None]
    allowed: list[Rule] = field(default_factory=list)
    unanswered: list[Question] = field(default_factory=list)

    def run(self) -> ScheduleOutcome:
        """Start the child as its scheduler would, answer its questions, and return how its run ended."""
        return self._run_as_launchd_job() if self.schedule.scheduler == "launchd" else self._run_as_child()

    def _run_as_launchd_job(self) -> ScheduleOutcome:
        """Have launchd start the child. One of ours would have the terminal's privacy grants. Not run."""
        job = f"{self.schedule.job}-trial"
        with tempfile.TemporaryDirectory() as folder, unix_socket() as listener:
            address, errors = Path(folder, "socket"), Path(folder, "errors")
            errors.touch()
            listener.bind(str(address))
            listener.listen()
            command = [*self.schedule.command, "--trial", "--trial-socket", str(address)]
            with schedulers.launchd_job_once(job, command, errors), suppress(ConnectionError):
                if child := _accept(listener, lambda: schedulers.launchd_job_has_ended(job)):
                    with child, text_stream(child, "r") as from_child, text_stream(child, "w") as to_child:
                        if outcome := self._exchange(from_child, to_child):
                            return outcome
            reason = errors.read_bytes()[-2000:].decode(errors="replace").strip() or msg("it gave no reason")
        hint = msg("install it outside Desktop, Documents and Downloads, which macOS closes to such jobs")
        raise DeskhandError(
            Code.FAILED, msg("deskhand does not run as a job of launchd's: {reason}", reason=reason), hint
        )

    def _run_as_child(self) -> ScheduleOutcome:
        """Start the child with only the variables that a scheduler gives."""
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                [*self.schedule.command, "--trial"],
                cwd=Path.home(),
                env=bare_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
                start_new_session=True,
            ) as child,
        ):
            assert child.stdin
            assert child.stdout
            try:
                outcome = self._exchange(child.stdout, child.stdin)
            except BaseException:
                child.terminate()
                raise
            if outcome:
                return outcome
            child.wait()
            errors.seek(0)
            reason = errors.read()[-2000:].decode(errors="replace").strip() or msg(
                "exit code {returncode}", returncode=child.returncode
            )
        message = msg("deskhand does not start in a scheduler's bare environment: {reason}", reason=reason)
        raise DeskhandError(
            Code.FAILED, message, msg("install it so that it needs no variables of your shell")
        )

    def _exchange(self, from_child: IO[str], to_child: IO[str]) -> ScheduleOutcome | None:
        """Send the schedule, then handle the child's messages. Return None if it ends with no outcome."""
        print(self.schedule.model_dump_json(), file=to_child, flush=True)
        for message in map(json.loads, from_child):
            if "outcome" in message:
                return ScheduleOutcome.model_validate(message["outcome"])
            if "question" in message:
                answer = self._answer(restore(message["question"], message["outline"]))
                print(to_json([answer.choice, answer.reason]), file=to_child, flush=True)
            else:
                self.on_step(message["step"])
        return None

    def _answer(self, asked: dict[str, Any]) -> Answer:
        """Put the child's question to the user, and say that a yes also holds for later runs."""
        question = replace(Question(**asked), standing=tuple(map(Rule.model_validate, asked["standing"])))
        if self.approve is None:
            self.unanswered.append(question)
            return Answer("no", "nobody is there to ask")
        lasting = [
            msg("a yes allows, each time this schedule runs: {value}", value=it) for it in question.allows
        ]
        reasons = (*question.reasons, *(lasting or [msg("a yes holds for this trial only")]))
        answer = Answer.of(self.approve(replace(question, reasons=reasons, standing=())))
        if answer.choice == "no":
            return answer
        self.allowed += question.standing
        return Answer("chat")
