"""Writes docs/reference/ from the code. Usage: .venv/bin/python scripts/reference.py"""

import inspect
import itertools
import json
import os
import re
from pathlib import Path

import click
from pydantic import BaseModel

from deskhand import config, events
from deskhand.bootstrap import built_in_tools
from deskhand.cli.main import cli

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference.py. Change the code, then run that. -->"
FIELD = re.compile(r"^    (\w+): (.+?)(?: = .*?)?(?:  # (.*))?$", re.M)  # its name, type and comment


def pages() -> dict[Path, str]:
    parts = {"tools.md": tools(), "commands.md": commands(), "config.md": settings()}
    parts["events.md"] = event_types()
    return {FOLDER / name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


def tools():
    yield "# Tools"
    yield "Call one with `deskhand call TOOL JSON`. Models and MCP clients get the *core* ones first."
    ordered = sorted(built_in_tools(), key=lambda tool: (tool.group, tool.name))
    for group, members in itertools.groupby(ordered, lambda tool: tool.group):
        yield f"## Group `{group}`"
        for tool in members:
            yield f"### {tool.name}"
            yield inspect.cleandoc(tool.description)
            aliases = f" Also: {', '.join(f'`{name}`' for name in tool.aliases)}." if tool.aliases else ""
            yield f"Effect: {tool.effect}.{' Core.' if tool.core else ''}{aliases}"
            if tool.input_schema["properties"]:
                yield table("Argument", tool.input_schema)


def commands():
    yield "# Commands"
    yield "`deskhand ui VERB` is [the tool](tools.md) `ui_VERB`; `deskhand ui VERB --help` has an example."
    yield from helps(click.Context(cli, info_name="deskhand", terminal_width=110, **cli.context_settings))


def helps(context: click.Context):
    yield f"## {context.command_path}"
    yield f"```\n{context.get_help()}\n```"
    if isinstance(group := context.command, click.Group) and context.info_name != "ui":
        for name in group.list_commands(context):
            if not (command := group.get_command(context, name)).hidden:
                yield from helps(click.Context(command, context, name))


def settings():
    yield "# config.toml"
    yield (
        "It lies in `DESKHAND_HOME`, by default `~/.deskhand`. A flag beats a variable such as "
        "`DESKHAND_MODE`, which beats the file."
    )
    yield keys(config.Config)
    tables = {
        "[models.NAME]": config.ModelSettings,
        "[search]": config.SearchSettings,
        "[undo]": config.UndoLimits,
    }
    for heading, model in tables.items():
        yield f"## `{heading}`"
        yield keys(model)


def event_types():
    yield "# Events"
    yield (
        "`deskhand run --json` prints one event on each line. In Python, `on_event` gets the classes of "
        "`deskhand.events`, such as `CallEnded` for `call_ended`. Each event has `version`, `type` and "
        "`run`. Ignore types and fields that you do not know. Events are stored in `state.db` with known "
        "keys masked, unless their entry says otherwise."
    )
    for event in events.Event.__subclasses__():
        yield f"## `{event.type}`"
        yield described(event)
    for part in (events.ToolCall, events.Todo):
        yield f"## {part.__name__}"
        yield described(part)


def described(holder: type) -> str:
    """Return a class's docstring, and its fields with their comments. `opaque` is the provider's own data."""
    lines = [inspect.getdoc(holder), ""]
    for name, hint, comment in FIELD.findall(inspect.getsource(holder)):
        choices = " or ".join(f"`{choice}`" for choice in re.findall(r'"(\w+)"', hint))
        parts = "".join(f"each a [{part}](#{part.lower()})" for part in re.findall("ToolCall|Todo", hint))
        if name != "opaque":
            meaning = "; ".join(filter(None, (comment, choices, parts)))
            lines.append(f"- `{name}`: {meaning}" if meaning else f"- `{name}`")
    return "\n".join(lines)


def keys(model: type[BaseModel]) -> str:
    return table("Key", model.model_json_schema())


def table(heading: str, schema: dict) -> str:
    lines = [f"| {heading} | Type | Default | |", "|---|---|---|---|"]
    for name, field in schema["properties"].items():
        default = field.get("default")
        shown = "" if default is None or isinstance(default, dict) else f"`{json.dumps(default)}`"
        required = name in schema.get("required", ())
        cells = f"`{name}`", kind(field), "required" if required else shown, field.get("description", "")
        lines.append("| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines)


def kind(field: dict) -> str:
    if choices := field.get("enum") or ("const" in field and [field["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    if options := field.get("anyOf"):
        return " or ".join(kind(option) for option in options if option.get("type") != "null")
    if field.get("type") == "array":
        return f"list of {kind(field.get('items', {}))}"
    return field.get("type", "object" if "$ref" in field else "any")


if __name__ == "__main__":
    os.environ["DESKHAND_LANGUAGE"] = "en"  # whatever the locale of whoever runs it
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
