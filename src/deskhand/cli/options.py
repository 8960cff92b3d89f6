"""The flags that commands share."""

import click

workspace = click.option(
    "--workspace", metavar="FOLDER", help="The folder to work in; default: the current one."
)
mode = click.option("--mode", type=click.Choice(["read-only", "ask", "auto"]), help="What may run unasked.")
mcp_config = click.option("--mcp-config", metavar="FILE", help="Use these MCP servers instead of mcp.json's.")
yes = click.option("--yes", "-y", is_flag=True, help="Answer yes to every question. Deny rules still hold.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as a JSON envelope.")
# For commands whose output is always JSON, so that a script may pass --json everywhere.
always_json = click.option("--json", is_flag=True, expose_value=False, hidden=True)
