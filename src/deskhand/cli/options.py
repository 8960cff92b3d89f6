"""Defines the flags that commands share, opens the gate that they describe, and reads JSON arguments.

`--help` loads this module and every command's, so they import the rest of deskhand only when a command runs.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate
    from deskhand.gate.run import Run

workspace = click.option(
    "--workspace", metavar="FOLDER", help="The folder to work in; default: the current one."
)
mode = click.option("--mode", type=click.Choice(["read-only", "ask", "auto"]), help="What may run unasked.")
mcp_config = click.option("--mcp-config", metavar="FILE", help="Use these MCP servers instead of mcp.json's.")
yes = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question. Deny rules still hold.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as a JSON envelope.")
# For commands whose output is always JSON, so that a script may pass --json everywhere.
always_json = click.option("--json", is_flag=True, expose_value=False, hidden=True)


MAX_REQUEST_BYTES = 256_000_000


def open_gate(
    workspace: str | None,
    mode: str | None = None,
    mcp_config: str | None = None,
    yes: bool = False,
    *,
    default_mode: str = "auto",
    asks: bool = True,
) -> "Gate":
    """Open the gate that the shared flags describe. If it `asks`, `--yes` or the terminal answers."""
    from deskhand import bootstrap
    from deskhand.cli.approval import approver
    from deskhand.gate.policy.decisions import Mode

    approve = approver(yes=yes) if asks else None
    return bootstrap.open_gate(
        workspace, mode, approve, default_mode=Mode(default_mode), mcp_config=mcp_config
    )


@contextmanager
def open_run(entry_point: str, **flags: Any) -> Iterator["Run"]:
    """Open a gate as `open_gate` does, and yield the command's one run on it."""
    from deskhand.gate.run import Run

    with open_gate(**flags) as gate, Run(gate, entry_point) as run:
        yield run


def parse_json_object(source: str | bytes, example: str) -> dict[str, Any]:
    """Parse an argument that must be one JSON object. `example` goes into the hint if it is not."""
    hint = msg("pass one JSON object, such as {example}", example=example)
    if len(source) > MAX_REQUEST_BYTES:
        raise DeskhandError(
            Code.LIMIT,
            msg("the request is over {limit:,} bytes", limit=MAX_REQUEST_BYTES),
            msg("send it in parts"),
        )
    try:
        value = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise DeskhandError(Code.INVALID_ARGS, msg("not valid JSON: {error}", error=error), hint) from None
    if not isinstance(value, dict):
        raise DeskhandError(Code.INVALID_ARGS, msg("the JSON is not an object"), hint)
    return value
