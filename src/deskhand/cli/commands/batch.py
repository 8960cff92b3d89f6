import sys
from collections.abc import Iterator
from typing import Any

import click

from deskhand.cli import options
from deskhand.errors import Code, DeskhandError

_EXAMPLE = '{"tool": "read_file", "args": {"path": "notes.txt"}}'


@click.command("batch")
@click.option("--stop-on-error", is_flag=True, help="End at the first error.")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.always_json
def command(
    stop_on_error: bool, workspace: str | None, mode: str | None, mcp_config: str | None, yes: bool
) -> int:
    """Call a tool for each line of stdin, and print an envelope for each.

    The exit status is that of the first error.

    \b
      echo '{"tool": "read_file", "args": {"path": "notes.txt"}}' | deskhand batch
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output

    first: DeskhandError | None = None
    with open_gate(workspace, mode, asking.approver(yes=yes), mcp_config=mcp_config) as gate:
        run = gate.start("batch")
        try:
            for line in _lines():
                try:
                    output.print_data(run.id, run.invoke(*_request(line), on_progress=output.print_progress))
                except DeskhandError as error:
                    error.run = run.id
                    first = first or error
                    output.print_error(error, as_json=True)
                    if stop_on_error:
                        break
        finally:
            run.end(sys.exception() or first)
    return first.exit_status if first else 0


def _lines() -> Iterator[bytes]:
    from deskhand.cli.requests import MAX_REQUEST_BYTES

    while line := sys.stdin.buffer.readline(MAX_REQUEST_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):  # the rest of an overlong line is no new request
            rest = sys.stdin.buffer.readline(1 << 20)
        if line.strip():
            yield line


def _request(line: bytes) -> tuple[str, Any]:
    from deskhand.cli.requests import parse_object

    request = parse_object(line, _EXAMPLE)
    if not isinstance(request.get("tool"), str) or request.keys() - {"tool", "args"}:
        raise DeskhandError(
            Code.INVALID_ARGS, 'a line has "tool", and may have "args"', f"for example {_EXAMPLE}"
        )
    return request["tool"], {} if request.get("args") is None else request["args"]
