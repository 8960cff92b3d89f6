"""Derives a `deskhand ui` command from each `ui_` tool."""

from functools import cache
from typing import Any

import click

from deskhand.assemble import built_in_tools, open_gate
from deskhand.cli import asking, options, output
from deskhand.gate.tool import Tool


@cache
def verbs() -> dict[str, tuple[str, Tool]]:
    """Each verb, with the tool name that it stands for and that tool."""
    return {
        name.removeprefix("ui_").replace("_", "-"): (name, tool)
        for tool in built_in_tools()
        for name in (tool.name, *tool.aliases)
        if name.startswith("ui_")
    }


def command_for(verb: str) -> click.Command | None:
    if verb not in verbs():
        return None
    name, tool = verbs()[verb]
    preset = tool.aliases.get(name, {})
    parameters = [
        _parameter(key, schema)
        for key, schema in tool.input_schema["properties"].items()
        if key not in preset
    ]

    @click.command(verb, help=tool.description, params=parameters)
    @options.workspace
    @options.mode
    @options.yes
    @options.always_json
    def command(workspace: str | None, mode: str | None, yes: bool, **given: Any) -> None:
        args = {key: value for key, value in given.items() if value not in (None, ())}
        with open_gate(workspace, mode, asking.approver(yes=yes)) as gate, gate.start("ui") as run:
            output.print_data(run.id, run.invoke(name, args, on_progress=output.print_progress))

    return command


def _parameter(name: str, schema: dict[str, Any]) -> click.Parameter:
    if name == "target":
        return click.Argument([name], required=False)
    flag = name.replace("_", "-")
    if schema.get("type") == "boolean":
        return click.Option([f"--{flag}/--no-{flag}"], default=None, help=schema.get("description"))
    return click.Option([f"--{flag}"], multiple=schema.get("type") == "array", help=schema.get("description"))
