"""Defines the flags that commands share, and reads their JSON arguments."""

from typing import Any

import click

from deskhand.errors import Code, DeskhandError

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


def parse_json_object(source: str | bytes, example: str) -> dict[str, Any]:
    """Parse an argument that must be one JSON object. `example` goes into the hint if it is not."""
    import json

    hint = f"pass one JSON object, such as {example}"
    if len(source) > MAX_REQUEST_BYTES:
        raise DeskhandError(
            Code.LIMIT, f"the request is over {MAX_REQUEST_BYTES:,} bytes", "send it in parts"
        )
    try:
        value = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise DeskhandError(Code.INVALID_ARGS, f"not valid JSON: {error}", hint) from None
    if not isinstance(value, dict):
        raise DeskhandError(Code.INVALID_ARGS, "the JSON is not an object", hint)
    return value
