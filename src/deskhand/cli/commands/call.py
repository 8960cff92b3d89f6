"""Defines `call`, `batch` and `tools`: the commands that use the tools with no model."""

import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from deskhand import envelope
from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import translate_template


@click.command("call")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.always_json
def call_command(tool: str, arguments: str, **flags: Any) -> None:
    """Call one tool, with no model.

    \b
      deskhand call read_file '{"path": "notes.txt"}'
      deskhand call write_file - < arguments.json
    """

    source = sys.stdin.buffer.read(options.MAX_REQUEST_BYTES + 1) if arguments == "-" else arguments
    args = options.parse_json_object(source, '{"path": "notes.txt"}')
    with options.open_run("call", **flags) as run:
        with output.reserved_stdout():
            data = run.invoke(tool, args, on_progress=output.print_progress)
        output.print_data(run.id, data)


_EXAMPLE = '{"tool": "read_file", "args": {"path": "notes.txt"}}'


@click.command("batch")
@click.option("--stop-on-error", is_flag=True, help="End at the first error.")
@click.option("--library", is_flag=True, hidden=True)  # how libdeskhand starts it
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.always_json
def batch_command(stop_on_error: bool, library: bool, **flags: Any) -> int:
    """Call a tool for each line of stdin, and print an envelope for each.

    The exit status is that of the first error.

    \b
      echo '{"tool": "read_file", "args": {"path": "notes.txt"}}' | deskhand batch
    """
    from deskhand.gate.run import Run

    requests = _reserve_stdin()
    if library:
        flags = _library_options(requests.readline())
    progress = None if library else output.print_progress  # stderr belongs to the library's host
    first: DeskhandError | None = None
    with options.open_gate(**flags) as gate, output.reserved_stdout() as stdout:
        run = Run(gate, "batch")
        try:
            if library:
                output.print_json(envelope.success(run.id, {}), stdout)
            for line in _lines(requests):
                try:
                    data = run.invoke(*_request(line), on_progress=progress)
                    output.print_json(envelope.success(run.id, data), stdout)
                except DeskhandError as error:
                    error.run = run.id
                    first = first or error
                    output.print_json(envelope.failure(error), stdout)
                    if stop_on_error:
                        break
        finally:
            run.end(sys.exception() or first)
    return first.exit_status if first else 0


def _reserve_stdin() -> BinaryIO:
    """Return stdin for the requests alone, as a program that a tool starts would swallow them.

    A terminal is left as it is, because it also has to answer questions.
    """
    if sys.stdin.isatty():
        return sys.stdin.buffer
    requests = os.fdopen(os.dup(0), "rb", closefd=False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return requests


def _library_options(line: bytes) -> dict[str, Any]:
    """Read the first line that the C library sends: its workspace, mode, MCP configuration and `yes`."""

    example = '{"workspace": ".", "mode": "auto", "mcp_config": "mcp.json", "yes": false}'
    given = options.parse_json_object(line, example)
    kinds = {"workspace": str, "mode": str, "mcp_config": str, "yes": bool}
    for name, value in given.items():
        if name not in kinds or not isinstance(value, kinds[name] | None):
            fault = "has the wrong type" if name in kinds else "does not exist"
            raise DeskhandError(Code.INVALID_ARGS, f"the option {name!r} {fault}", f"for example {example}")
    return dict.fromkeys(kinds) | given


def _lines(requests: BinaryIO) -> Iterator[bytes]:

    while line := requests.readline(options.MAX_REQUEST_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):  # the rest of an overlong line is no new request
            rest = requests.readline(1 << 20)
        if line.strip():
            yield line


def _request(line: bytes) -> tuple[str, Any]:

    request = options.parse_json_object(line, _EXAMPLE)
    if not isinstance(request.get("tool"), str) or request.keys() - {"tool", "args"}:
        raise DeskhandError(
            Code.INVALID_ARGS, 'a line has "tool", and may have "args"', f"for example {_EXAMPLE}"
        )
    return request["tool"], {} if request.get("args") is None else request["args"]


@click.command("tools")
@options.workspace
@options.mode
@options.mcp_config
@options.as_json
def tools_command(workspace: str | None, mode: str | None, mcp_config: str | None, as_json: bool) -> None:
    """List the tools. With --json, their schemas too."""

    with options.open_gate(workspace or ".", mode, mcp_config, asks=False) as gate:
        tools = sorted(gate.all_tools(), key=lambda tool: (tool.group, tool.name))
    if as_json:
        keys = ("name", "description", "input_schema", "group", "effect")
        output.print_data(None, {"tools": [{key: getattr(tool, key) for key in keys} for tool in tools]})
        return
    width = max(len(tool.name) for tool in tools)
    for tool in tools:
        output.print_text(f"{tool.name:{width}}  {translate_template(first_sentence(tool.description))}")


def first_sentence(description: str) -> str:
    """Return what the list of tools shows of a description."""
    return " ".join(description.split()).partition(". ")[0].removesuffix(".")
