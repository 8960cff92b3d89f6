"""Defines `mcp install`, which adds deskhand to another MCP client."""

from typing import TYPE_CHECKING

import click

from deskhand.cli import options, output
from deskhand.i18n import joined, msg
from deskhand.mcp.install_targets import TARGETS

if TYPE_CHECKING:
    from deskhand.mcp.install import Installed


@click.command("install")
@click.argument("client", type=click.Choice(list(TARGETS), False))
@options.workspace
@options.mode
@click.option("--file", metavar="FILE", help="Change this file, such as a project's, instead of the user's.")
@options.as_json
def install_command(
    client: str, workspace: str | None, mode: str | None, file: str | None, as_json: bool
) -> None:
    """Add deskhand to a client's MCP servers, or upgrade its entry. Other servers stay as they are.

    \b
      deskhand mcp install cursor --workspace ~/work --mode ask
    """
    from deskhand.mcp.install import install

    with options.open_gate(workspace, mode, default_mode="ask") as gate:
        # The config's `auto` is for deskhand's own runs. Here it would end the client's questions too.
        root, mode = gate.workspace.root, mode or ("read-only" if gate.mode == "read-only" else "ask")
        done = install(client, root, mode, file)
    approvals = _who_asks(client, mode, done)
    lines = [
        msg("Added deskhand to {file}, for {root} in {mode} mode.", file=done.file, root=root, mode=mode)
    ]
    if done.settings:
        lines += [msg("Also set:"), *("  " + setting for setting in done.settings)]
    data = {"file": str(done.file), "workspace": str(root), "mode": mode}
    details = {"settings": list(done.settings), "approvals": approvals}
    output.print_result(
        as_json,
        None,
        data | details,
        joined("\n", [*lines, approvals, msg("Restart {client}.", client=client)]),
    )


def _who_asks(client: str, mode: str, done: "Installed") -> str:
    """Say who asks before a change from now on, and what runs with no question from deskhand."""
    if done.client_asks:
        return msg(
            "{client} asks you itself, and cannot show deskhand's questions. So deskhand allows "
            "the file changes in the workspace that can be undone, and undoing them. It denies "
            "whatever else needs approval, such as commands and desktop actions, until `deskhand "
            "policy allow` permits it.",
            client=client,
        )
    ours = {
        "read-only": msg("deskhand denies every change."),
        "ask": msg("deskhand asks before each change, and shows it."),
        "auto": msg("deskhand allows changes in the workspace, commands and desktop actions without asking."),
    }[mode]
    if done.deskhand_alone_asks:
        reads = msg("Nobody asks before it reads the workspace or looks at the screen.")
        return msg(
            "{client} now runs deskhand's tools with no question of its own. {ours} {reads}",
            client=client,
            ours=ours,
            reads=reads,
        )
    if mode == "ask":
        return msg(
            "{ours} To be asked only once, let {client} always allow deskhand's tools.",
            ours=ours,
            client=client,
        )
    return ours
