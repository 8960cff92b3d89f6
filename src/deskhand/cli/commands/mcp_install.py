"""Defines `mcp install`, which adds deskhand to another MCP client."""

import click

from deskhand.cli import options, output


@click.command("install")
@click.argument(
    "client", type=click.Choice(["claude-code", "claude-desktop", "cursor", "vscode", "codex"], False)
)
@options.workspace
@options.mode
@click.option("--file", metavar="FILE", help="Change this file, such as a project's, instead of the user's.")
@options.as_json
def install_command(
    client: str, workspace: str | None, mode: str | None, file: str | None, as_json: bool
) -> None:
    """Add deskhand to a client's MCP servers. The rest of its configuration stays as it is.

    \b
      deskhand mcp install cursor --workspace ~/work --mode ask
    """
    from deskhand.mcp.install import install

    with options.open_gate(workspace, mode, default_mode="ask") as gate:
        root = gate.workspace.root
        path = install(client, root, gate.mode.value, file)
    message = f"Added deskhand to {path}, for {root} in {gate.mode} mode. Restart {client}."
    output.print_result(
        as_json, None, {"file": str(path), "workspace": str(root), "mode": gate.mode}, message
    )
