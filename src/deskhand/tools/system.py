"""Defines the tools for processes, facts about the machine, environment variables, and opening a file."""

import os
import re
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, tool
from deskhand.i18n import msg
from deskhand.redaction import credentials
from deskhand.redaction.keys import MASK, is_secret_variable
from deskhand.redaction.passwords import hide_credentials
from deskhand.shell import environment
from deskhand.system import default_program, info, processes
from deskhand.tools.commands import commands_of

_LONGEST_COMMAND = 300
_PASSWORDS = re.compile(
    r"(://[^\s/:@]*:)[^\s/]+(?=@)|((?:password|passwd|pwd|token|secret|api[-_]?key)=)[^\s;&']+"
    r"|(--[\w-]{0,30}(?:password|token|secret|api-key) )[^\s-]\S*",
    re.I,
)


class ProcessList(TypedDict):
    """Holds the first of the matching processes, and how many match in all."""

    processes: list[processes.ProcessInfo]
    total: int
    truncated: NotRequired[bool]


class EndedProcess(TypedDict):
    """Names a process that has been seen to end."""

    pid: int
    name: str


class Variables(TypedDict):
    """Holds environment variables by name, with secrets masked."""

    variables: dict[str, str]


def _render_processes(data: ProcessList) -> str:
    lines = [
        f"{each['pid']} {each['user']} cpu {each['cpu_percent']:g}% {each['memory_mb']:g} MB"
        + "".join(f" port {port}" for port in each["ports"])
        + f": {each['command'] or each['name']}"
        for each in data["processes"]
    ]
    return "\n".join(lines) or msg("no process matches")


def _render_variables(data: Variables) -> str:
    return "\n".join(f"{name}={value}" for name, value in data["variables"].items())


@tool(effect=Effect.READ, render=_render_processes)
def list_processes(
    call: Call,
    name: Annotated[str, Field(description="part of the name or command line")] = "",
    user: str | None = None,
    port: Annotated[int | None, Field(ge=1, le=65535, description="that it listens on")] = None,
    listening: Annotated[bool, Field(description="only those with a port")] = False,
    sort: Literal["memory", "cpu"] = "memory",
    limit: Annotated[int, Field(ge=1, le=10_000)] = 30,
) -> ProcessList:
    """List the machine's processes: to find a pid, what holds a port, or what uses the CPU or memory."""
    found = processes.running()
    for each in found:  # Mask first, or the filter could be used to guess a secret.
        each["command"] = _masked(call, each["command"])
    found = [
        each
        for each in found
        if _has_name(each, name)
        and user in (None, each["user"])
        and (port is None or port in each["ports"])
        and (each["ports"] or not listening)
    ]
    found.sort(
        key=lambda each: (each["cpu_percent"] if sort == "cpu" else 0, each["memory_mb"]), reverse=True
    )
    result = ProcessList(processes=found[:limit], total=len(found))
    for each in result["processes"]:
        if len(each["command"]) > _LONGEST_COMMAND:
            each["command"] = each["command"][:_LONGEST_COMMAND] + "…"
    if len(found) > limit:
        result["truncated"] = True
        call.notes.append(
            msg("{limit} of {count} shown; filter, or raise limit", limit=limit, count=len(found))
        )
    return result


def _has_name(process: processes.ProcessInfo, name: str) -> bool:
    """Search a process's name and command line. Our own command line holds the search, so it is left out."""
    command = "" if process["pid"] == os.getpid() else process["command"]
    return name.casefold() in f"{process['name']} {command}".casefold()


def _kill_intent(call: Call, pid: int, force: bool) -> Intent:
    name, command = processes.identify(pid)
    preview = (
        msg("kill process {pid}: {command}", pid=pid, command=_masked(call, command or name))
        if force
        else msg("end process {pid}: {command}", pid=pid, command=_masked(call, command or name))
    )
    return Intent(app=name, ask_reasons=(msg("it kills a process"),), preview=lambda: preview)


@tool(
    effect=Effect.OTHER,
    intent=_kill_intent,
    render=lambda data: msg("ended process {pid} ({name})", pid=data["pid"], name=data["name"]),
)
def kill_process(
    pid: Annotated[int, Field(ge=2, lt=2**31)],
    force: Annotated[bool, Field(description="do not let it save or tidy up")] = False,
) -> EndedProcess:
    """End one process, by a pid from list_processes. For a job, use stop_job."""
    name, _ = processes.identify(pid)
    processes.end(pid, force=force)
    return EndedProcess(pid=pid, name=name)


@tool(effect=Effect.READ)
def system_info(call: Call) -> info.SystemInfo:
    """Get the OS, user, date and time, CPUs, memory and free disk space."""
    return info.system_info(call.workspace.root)


@tool(effect=Effect.READ, render=_render_variables)
def get_environment(call: Call, name: str | None = None) -> Variables:
    """Get one environment variable, or all. Secrets are masked."""
    variables = os.environ | commands_of(call).variables
    if name is not None:
        name = name.upper() if name not in variables and name.upper() in variables else name
        if name not in variables:
            raise DeskhandError(
                Code.NOT_FOUND,
                msg("{name} is not set", name=name[:100]),
                msg("with no name, this lists them all"),
            )
        variables = {name: variables[name]}
    secret = environment.secret_names()
    keys = call.gate.config.key_variables() | (secret - environment.without_passwords(secret).keys())
    keys |= {name for name, value in variables.items() if value and is_secret_variable(name, value)}
    return Variables(
        variables={
            name: MASK if value and name in keys else _masked(call, value)
            for name, value in sorted(variables.items())
        }
    )


def _set_intent(name: str, value: str | None) -> Intent:
    environment.check_settable(name)
    steers = value is not None and environment.steers_programs(name)
    return Intent(ask_reasons=(msg("{name} decides what later commands run", name=name),) if steers else ())


@tool(
    effect=Effect.OTHER, intent=_set_intent, render=lambda _: msg("changed the variable for later commands")
)
def set_environment(
    call: Call,
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=200)],
    value: Annotated[
        str | None,
        Field(pattern=r"^[^\x00]*$", max_length=30_000, description="taken literally; omit to undo"),
    ] = None,
) -> None:
    """Set an environment variable for the later commands and jobs of this chat or task."""
    commands_of(call).set_variable(name, value)
    if value and is_secret_variable(name, value):
        call.gate.masker.add(value)


@tool(
    effect=Effect.DESKTOP,
    intent=lambda: Intent(ask_reasons=(msg("it launches a program"),)),
    render=lambda _: msg("opened it in its usual program"),
)
def open_path(call: Call, path: ReadablePath) -> None:
    """Open a file or folder in its usual program, for the user to see."""
    writable = [call.workspace.root, *call.gate.policy.granted_folders()]
    variables = environment.without(call.gate.config.key_variables())
    default_program.open_in_usual_program(
        path, variables, lambda name: environment.trusted_program(name, writable)
    )


def _masked(call: Call, text: str) -> str:
    """Mask the known secrets in a text, and whatever looks like a password in a URL or an option."""
    text = credentials.mask_urls(text, MASK)
    return _PASSWORDS.sub(
        lambda found: found[found.lastindex or 0] + MASK, hide_credentials(call.gate.masker.text(text))
    )
