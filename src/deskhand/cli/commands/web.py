"""Defines `web`, which serves the local page."""

import click

from deskhand.cli import options, output
from deskhand.i18n import msg


@click.command("web")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option("--model", metavar="PROVIDER:NAME", help="The chat's model; default: the configured one.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@options.workspace
@options.mode
@options.mcp_config
def web_command(
    port: int,
    no_browser: bool,
    model: str | None,
    base_url: str | None,
    workspace: str | None,
    mode: str | None,
    mcp_config: str | None,
) -> None:
    """Open deskhand in the browser, on this computer only.

    The first line is the page's address. Whoever has it can act as you, until Ctrl+C ends the page.

    \b
      deskhand web
      deskhand web --workspace ~/Downloads --no-browser
    """
    from deskhand.models.roles import RunOptions
    from deskhand.page.server import serve_page
    from deskhand.page.session import PageOptions

    def announce(address: str) -> None:
        click.echo(address)
        output.print_stderr(msg("The page works for as long as this command runs. Ctrl+C ends it."))

    chosen = PageOptions(workspace, mode, mcp_config, RunOptions(model, base_url))
    serve_page(chosen, port, announce, browser=not no_browser)
