"""Derives a `deskhand ui` command from each `ui_` tool."""

import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import click

from deskhand import config
from deskhand.bootstrap import built_in_tools, open_gate
from deskhand.cli import approval, options, output
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace, is_too_wide
from deskhand.i18n import msg, t

MAX_SECRET_CHARACTERS = 1_000_000

OpenGate = Callable[[Workspace, str | None], AbstractContextManager[Gate]]


@dataclass(frozen=True)
class Origin:
    """Holds where a command line came from: this process, or a client of the resident one."""

    folder: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str | None] = field(default_factory=lambda: os.environ)
    open_gate: OpenGate = open_gate
    cancelled: threading.Event | None = None

    def workspace(self, flag: str | None) -> Workspace:
        """Return the workspace that `--workspace`, the variables or the origin's folder give."""
        if given := flag or self.variables.get("DESKHAND_WORKSPACE"):
            return Workspace.at(self.folder / os.path.expanduser(given))
        if not is_too_wide(self.folder):
            return Workspace.at(self.folder)
        # Few verbs touch a file, so the question about this folder waits until one does.
        configured = config.load().workspace
        return Workspace.at(configured) if configured else Workspace(self.folder, granted=False)


@cache
def verbs() -> dict[str, tuple[str, Tool]]:
    """Map each verb to the tool name, or alias, that it stands for and to that tool."""
    return {
        _verb(name): (name, tool)
        for tool in built_in_tools()
        for name in (tool.name, *tool.aliases)
        if name.startswith("ui_")
    }


def command_for(verb: str) -> click.Command | None:
    """Return the click command for a verb, or None if there is no such verb."""
    return _command(verb) if verb in verbs() else None


@cache
def _command(verb: str) -> click.Command:
    name, tool = verbs()[verb]
    preset = tool.aliases.get(name, {})
    schemas = {key: schema for key, schema in tool.input_schema["properties"].items() if key not in preset}
    parameters = [_parameter(key, schema) for key, schema in schemas.items()]
    secret = next((key for key in ("value", "text") if key in schemas), None)
    if secret:
        parameters.append(
            click.Option(["--stdin"], is_flag=True, help=f"Read --{secret} from stdin, as a secret.")
        )

    @click.command(verb, help=_help(verb, name, tool), short_help=_summary(name, tool), params=parameters)
    @options.workspace
    @options.mode
    @options.yes
    @options.always_json
    @click.option("--mcp-config", expose_value=False, hidden=True)
    @click.make_pass_decorator(Origin, ensure=True)
    def command(origin: Origin, /, workspace: str | None, mode: str | None, yes: bool, **given: Any) -> None:
        secrets = (secret,) if given.pop("stdin", False) and secret else ()
        args = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in given.items()
            if value not in (None, ())
        }
        args |= {key: _read_secret(key, args) for key in secrets}
        with (
            origin.open_gate(
                origin.workspace(workspace), mode or origin.variables.get("DESKHAND_MODE")
            ) as gate,
            Run(gate, "ui", approve=approval.approver(yes=yes)) as run,
        ):
            data = run.invoke(
                name, args, secrets=secrets, cancelled=origin.cancelled, on_progress=output.print_progress
            )
        output.print_data(run.id, data)

    return command


def _parameter(name: str, schema: dict[str, Any]) -> click.Parameter:
    """Turn one property of a tool's schema into a flag. `target` is positional."""
    if name == "target":
        return click.Argument([name], required=False)
    flag = name.replace("_", "-")
    kind = schema.get("type")
    described = schema.get("description", "")
    if kind == "boolean":
        return click.Option([f"--{flag}/--no-{flag}"], default=None, help=described)
    metavar = "N" if kind in ("integer", "number") else "TEXT"
    metavar = "|".join(map(str, schema.get("enum", ()))) or metavar
    default = f" [default: {schema['default']}]" if schema.get("default") else ""
    return click.Option([f"--{flag}"], multiple=kind == "array", metavar=metavar, help=described + default)


def _summary(name: str, tool: Tool) -> str:
    if name == tool.name:
        return re.split(r"(?<=\.)\s", tool.description)[0]
    flags = (_flag(key.replace("_", "-"), value) for key, value in tool.aliases[name].items())
    return f"The same as `{' '.join([_verb(tool.name), *flags])}`."


def _flag(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    return f"--{name} {shlex.quote(str(value))}"


def _verb(name: str) -> str:
    return name.removeprefix("ui_").replace("_", "-")


def _help(verb: str, name: str, tool: Tool) -> str:
    own = [example for example in tool.examples if example.split()[2:3] == [verb]]
    borrowed = [" ".join(["deskhand ui", verb, *example.split(" ")[3:]]) for example in tool.examples[:1]]
    twin = "" if name == tool.name else f"{_summary(name, tool)}\n\n"
    return twin + tool.description + "\n\n\b" + "".join(f"\n  {example}" for example in own or borrowed)


def _read_secret(name: str, args: dict[str, Any]) -> str:
    if name in args:
        raise click.UsageError(msg("pass --{name} or --stdin, not both", name=name))
    if sys.stdin.isatty():
        return str(click.prompt(t("Secret"), hide_input=True, err=True))
    secret = sys.stdin.read(MAX_SECRET_CHARACTERS + 1)
    if len(secret) > MAX_SECRET_CHARACTERS:
        raise DeskhandError(
            Code.LIMIT,
            msg("stdin holds over {limit:,} characters", limit=MAX_SECRET_CHARACTERS),
            msg("pass less"),
        )
    return secret.removesuffix("\n").removesuffix("\r")
