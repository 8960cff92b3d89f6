"""Holds the tools that run shell commands, in the foreground and as background jobs."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import InspectedPath, tool
from deskhand.i18n import joined, msg
from deskhand.shell import dialects

if TYPE_CHECKING:
    from deskhand.gate.commands.kept_output import TakenOutput
    from deskhand.gate.commands.runner import CommandRunner

# A model takes a shell for bash unless it is told.
Script = Annotated[str, Field(description=None if dialects.current() == "bash" else f"in {dialects.title()}")]
Network = Annotated[bool, Field(description="true if it needs the network; asks the user")]
Sandboxed = Annotated[bool, Field(description="false only after the sandbox blocked it; asks the user")]
Wait = Annotated[int, Field(ge=0, le=600_000, description="how long to wait for new output")]

_WANTS_A_SECRET = re.compile(r"(?i)\b40[13]\b|auth|credential|key|log ?in|password|secret|token|variable")
_JOB_LINES = 200
_SETTLE_SECONDS = 0.1  # output comes in bursts, and a quick job ends just after its last one


class CommandResult(TypedDict):
    """Holds how a command ended, and what it printed."""

    exit_code: int | None
    output: str
    truncated: NotRequired[bool]
    output_id: NotRequired[str]  # under which all of a cut output is kept


class CommandOutcome(CommandResult):
    """Holds how a command ended or, if it outlasted its time in a chat, the job that it has become."""

    job: NotRequired[int]


class KeptLines(TypedDict):
    """Holds some lines of a command's whole output, each after its number."""

    text: str
    total_lines: int
    matches: NotRequired[int]
    truncated: bool


class JobState(CommandResult):
    """Holds whether a job still runs, and what it has printed since the last look."""

    job: int
    running: bool


def commands_of(call: Call) -> "CommandRunner":
    """Return the gate's command runner. Its module loads only when a call needs it."""
    from deskhand.gate.commands.runner import CommandRunner

    return CommandRunner.of(call.gate)


def _command_intent(call: Call, command: str, cwd: Path, network: bool, sandbox: bool) -> Intent:
    from deskhand.gate.commands.runner import ShellCommand

    return commands_of(call).intent(call, ShellCommand(command, cwd, network, sandbox))


def _input_intent(call: Call, job: int, text: str) -> Intent:
    from deskhand.shell.command_parts import runs_its_input

    found = commands_of(call).jobs.get(job)
    return Intent(
        command=text if runs_its_input(found.command) else None,
        ask_reasons=found.ask_reasons,
        confined=bool(commands_of(call).undo_hooks_of(found).job),
        preview=lambda: msg("to job {job} ({command}):\n{text}", job=job, command=found.command, text=text),
    )


def _render(data: CommandOutcome) -> str:
    state = (
        msg("still running, as job {job}", job=data["job"])
        if "job" in data
        else msg("exit code {exit_code}", exit_code=data["exit_code"])
    )
    return state + f"\n{data['output']}".rstrip()


def _render_job(data: JobState) -> str:
    state = (
        msg("is running")
        if data["running"]
        else msg("ended with exit code {exit_code}", exit_code=data["exit_code"])
    )
    return msg("job {job} {state}", job=data["job"], state=state) + (
        f"\n{data['output']}".rstrip() if data["output"] else "\n" + msg("(no new output)")
    )


@tool(effect=Effect.COMMAND, core=True, intent=_command_intent, render=_render)
def execute_command(
    call: Call,
    command: Script,
    cwd: InspectedPath = Path("."),
    timeout_ms: Annotated[int, Field(ge=1, le=86_400_000)] = 30_000,
    max_output_lines: Annotated[int, Field(ge=1, le=100_000)] = 200,
    network: Network = False,
    sandbox: Sandboxed = True,
) -> CommandOutcome:
    """Run a shell command and wait for it. Use it for what no other tool does."""
    from deskhand.gate.commands import kept_output
    from deskhand.gate.commands.runner import ShellCommand

    commands = commands_of(call)
    request = ShellCommand(command, cwd, network, sandbox)
    started = commands.start(call, request, max_output_lines)
    job = None
    try:
        in_time = started.undo.wait(started.process, timeout_ms / 1000, call)
        job = None if in_time else commands.go_on_as_job(call, request, started)
    finally:
        if job is None:
            started.process.stop()
            notes = started.set_aside_new_controls()
    output = kept_output.take(call.gate, started.process.output, "raise max_output_lines")
    if job is not None:
        call.notes += commands.jobs.get(job).explain(output.text)
        call.notes.append(
            msg(
                "it has not ended after {timeout_ms:,} ms, so it goes on as a job. read_job(job={job}, "
                "wait_ms=…) waits for its end, and stop_job(job={job}) ends it",
                timeout_ms=timeout_ms,
                job=job,
            )
        )
        return {**_result(None, output), "job": job}
    if in_time and started.process.exit_code:
        started.undo.raise_if_stopped(output.text)
    commands.note_moved_to_tmp(call, started.undo)
    notes += started.explain(output.text)
    if not in_time:
        message = msg("the command was ended after {timeout_ms:,} ms", timeout_ms=timeout_ms)
        hint = joined("; ", [msg("raise timeout_ms, or use start_job for what keeps running"), *notes])
        details = {name: value for name, value in _result(None, output).items() if name != "exit_code"}
        raise DeskhandError(Code.TIMEOUT, message, hint, details)
    if dialects.current() == "bash" and re.search(r" &(\s|$)(?!.*\b(wait|kill)\b)", command, re.S):
        notes.append(msg("what a command leaves in the background ends with it; start_job keeps it running"))
    call.notes += notes
    if started.process.exit_code and (network or _WANTS_A_SECRET.search(output.text)):
        commands.note_withheld_secrets(call, request)
    return cast(CommandOutcome, _result(started.process.exit_code, output))


@tool(effect=Effect.READ, render=lambda data: data["text"] or "(no line matches)")
def read_output(
    call: Call,
    output_id: str,
    pattern: Annotated[str | None, Field(description="a regex; only matching lines are given")] = None,
    context: Annotated[int, Field(ge=0, le=50)] = 0,
    start_line: Annotated[int, Field(ge=1)] = 1,
) -> KeptLines:
    """Search or read the whole output of a command whose result was cut, without running it again."""
    from deskhand.gate.commands import kept_output

    found = kept_output.look(call.gate, output_id, pattern, context, start_line)
    marks = {number: "-" if number in found.context else ":" for number in found.lines}
    text = "\n".join(f"{number}{marks[number]}{line}" for number, line in found.lines.items())
    if found.next_line:
        amount = f"{found.matches:,} lines match" if pattern else f"there are {found.total:,} lines"
        call.notes.append(f"{amount}; for more, call again with start_line={found.next_line}")
    lines = KeptLines(text=text, total_lines=found.total, truncated=found.next_line is not None)
    return {**lines, "matches": found.matches} if pattern else lines


@tool(effect=Effect.COMMAND, intent=_command_intent, render=_render_job)
def start_job(
    call: Call,
    command: Script,
    cwd: InspectedPath = Path("."),
    wait_ms: Wait = 1000,
    network: Network = False,
    sandbox: Sandboxed = True,
) -> JobState:
    """Start a shell command in the background: a server, a watcher, a long build, a program that asks.

    Without `network`, only other commands can reach a server that it runs.
    """
    from deskhand.gate.commands.jobs import BackgroundJob
    from deskhand.gate.commands.runner import ShellCommand

    commands = commands_of(call)
    request = ShellCommand(command, cwd, network, sandbox)

    def start() -> BackgroundJob:
        started = commands.start(call, request, _JOB_LINES, is_job=True)
        if not started.undo.job:
            call.gate.journal.job_started(call, started.process.pid)
        reasons = commands.ask_reasons(request) + started.gaps()
        return BackgroundJob(command, started.process, reasons, started.explain, call.run.id, call.step)

    return _report(call, commands.jobs.add(start), wait_ms)


@tool(effect=Effect.READ, render=_render_job)
def read_job(
    call: Call,
    job: int,
    wait_ms: Wait = 1000,
    until_end: Annotated[bool, Field(description="wait for its end, and not just for output")] = False,
) -> JobState:
    """Get what a job has printed since the last look, and whether it still runs."""
    return _report(call, job, wait_ms, until_end=until_end or commands_of(call).jobs.get(job).is_awaited)


@tool(effect=Effect.COMMAND, intent=_input_intent, render=_render_job)
def write_job(
    call: Call,
    job: int,
    text: Annotated[str, Field(max_length=1_000_000)] = "",
    close: Annotated[bool, Field(description="then end its input, as Ctrl+D does")] = False,
    wait_ms: Wait = 1000,
) -> JobState:
    """Send a line to a job that waits for input, and get its answer."""
    line = text if text.endswith("\n") or (close and not text) else f"{text}\n"
    found = commands_of(call).jobs.get(job)
    if tracked := commands_of(call).undo_hooks_of(found).job:
        tracked.continue_as(call)
    found.send(line.encode(), close=close)
    return _report(call, job, wait_ms)


@tool(effect=Effect.OTHER, render=_render_job)
def stop_job(call: Call, job: int) -> JobState:
    """End a job and all that it started."""
    commands_of(call).jobs.get(job).process.stop(grace=3)
    return _report(call, job, 0)


def _report(call: Call, number: int, wait_ms: int, *, until_end: bool = False) -> JobState:
    from deskhand.gate.commands import kept_output
    from deskhand.gate.commands.live_output import LiveOutput

    job = commands_of(call).jobs.get(number)
    process = job.process
    live = LiveOutput(call, process.output)

    def is_enough() -> bool:
        live.send()
        return call.cancelled.is_set() or (not until_end and bool(process.output))

    if wait_ms and not process.wait(wait_ms / 1000, is_enough):
        process.wait(_SETTLE_SECONDS)
    running = process.running  # before the output, so that a job reported as ended has said everything
    output = kept_output.take(call.gate, process.output)
    call.notes += job.explain(output.text)
    return {"job": number, "running": running, **_result(None if running else process.exit_code, output)}


def _result(exit_code: int | None, output: "TakenOutput") -> CommandResult:
    result = CommandResult(exit_code=exit_code, output=output.text)
    if output.truncated:
        result["truncated"] = True
    if output.id:
        result["output_id"] = output.id
    return result
