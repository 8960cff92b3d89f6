"""Defines `serve`, which starts the MCP server."""

import gc
from contextlib import closing

import click

from deskhand.cli import options
from deskhand.i18n import msg

_FILE = click.Path(exists=True, dir_okay=False)


@click.command("serve")
@click.option("--stdio", is_flag=True, help="Serve the client that started deskhand. This is the default.")
@click.option("--http", is_flag=True, help="Serve Streamable HTTP at /mcp, with a bearer token.")
@click.option(
    "--tools",
    metavar="LIST",
    multiple=True,
    help="core (the default), all, or groups, tools and other MCP servers, by name and with commas.",
)
@click.option("--prefix", default="", help="Put this before every tool's name.")
@click.option(
    "--client-desktop", is_flag=True, help="On Linux, use the client's desktop if it passes none on."
)
@click.option(
    "--client-asks", is_flag=True, help="The client asks its user: allow file changes that can be undone."
)
@options.workspace
@options.mode
@options.mcp_config
@click.option("--host", help="The address to listen on; default: 127.0.0.1.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8765. With 0, any free port.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="Another name that clients reach us by.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=_FILE, help="Its key, if that is not in the same file.")
@click.option("--no-tls", is_flag=True, help="Serve plain HTTP beyond loopback, behind a proxy or a VPN.")
def serve_command(
    stdio: bool,
    http: bool,
    tools: tuple[str, ...],
    prefix: str,
    client_desktop: bool,
    client_asks: bool,
    workspace: str | None,
    mode: str | None,
    mcp_config: str | None,
    host: str | None,
    port: int | None,
    allow_host: tuple[str, ...],
    tls_cert: str | None,
    tls_key: str | None,
    no_tls: bool,
) -> None:
    """Offer the tools to another agent, as an MCP server.

    \b
      deskhand serve --stdio --workspace ~/work
      deskhand serve --http --mode auto --tools core,system
    """
    if stdio and http:
        raise click.UsageError(msg("Choose one of --stdio and --http."))
    if not http and (host or port is not None or allow_host or tls_cert or tls_key or no_tls):
        raise click.UsageError(msg("--host, --port, --allow-host and TLS need --http."))
    if no_tls and tls_cert:
        raise click.UsageError(msg("Choose one of --tls-cert and --no-tls."))
    if tls_key and not tls_cert:
        raise click.UsageError(msg("--tls-key needs --tls-cert."))

    if client_desktop:
        from deskhand.mcp.server.client_desktop import join_client_desktop

        join_client_desktop()

    # Starting makes many lasting objects and little garbage, so the collector would only cost time.
    gc.disable()
    from deskhand.bootstrap import open_gate
    from deskhand.gate.policy.decisions import Mode
    from deskhand.mcp.server.app import ToolServer
    from deskhand.mcp.server.tool_list import ToolList

    selection = {name.strip() for name in ",".join(tools).split(",") if name.strip()} or {"core"}
    with open_gate(workspace, mode, default_mode=Mode.ASK, mcp_config=mcp_config) as gate:
        gate.policy.client_asks = client_asks
        if http:
            from deskhand.mcp.server.http import HttpTransport, find_token

            token, place = find_token()
            gate.masker.add(token)
            address = host or "127.0.0.1", 8765 if port is None else port
            serve = HttpTransport(*address, allow_host, tls_cert, tls_key, token, place, no_tls).serve
        else:
            from deskhand.mcp.server.stdio import StdioTransport

            serve = StdioTransport().serve  # before the user's own tools load, as they may print
        with closing(ToolServer(gate, ToolList(gate, selection, prefix))) as server:
            gc.freeze()
            gc.enable()
            serve(server)
