"""Defines `mcp`, which sets up other MCP servers and adds deskhand to other MCP clients."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deskhand.cli import options, output
from deskhand.cli.commands.mcp_install import install_command
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

if TYPE_CHECKING:
    from deskhand.mcp.client.config import ServerConfig
    from deskhand.mcp.client.doctor import ServerDiagnosis

_NO_SERVERS = msg("No MCP server is configured. `deskhand mcp add --help` shows how to add one.")


@click.group("mcp")
def mcp_command() -> None:
    """Use other MCP servers, or put deskhand into another client.

    \b
      deskhand mcp add playwright
      deskhand mcp install claude-code
    """


@mcp_command.command("list")
@options.workspace
@options.mcp_config
@options.as_json
def list_servers(workspace: str | None, mcp_config: str | None, as_json: bool) -> None:
    """Start the configured servers, and show which of them work.

    \b
      deskhand mcp list
    """

    reports = _diagnose(workspace, mcp_config)
    width = max((len(report.name) for report in reports), default=0)
    listing = joined("\n", (f"{report.name:{width}}  " + report.summary for report in reports))
    output.print_result(as_json, None, _as_data(reports), listing or _NO_SERVERS)


@mcp_command.command("doctor")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--check", nargs=2, metavar="TOOL JSON", help="Check these arguments too. Nothing is called.")
@options.workspace
@options.mcp_config
@options.as_json
def doctor(
    names: tuple[str, ...],
    check: tuple[str, str] | None,
    workspace: str | None,
    mcp_config: str | None,
    as_json: bool,
) -> None:
    """Find the step at which a server fails.

    \b
      deskhand mcp doctor
      deskhand mcp doctor sqlite --check read_query '{"query": "SELECT 1"}'
    """

    if check and len(names) != 1:
        raise click.UsageError(msg("--check needs the name of one server."))
    sample = check and (
        check[0].removeprefix(f"{names[0]}__"),
        options.parse_json_object(check[1], '{"name": "value"}'),
    )
    reports = _diagnose(workspace, mcp_config, names, sample)
    if not as_json:
        output.print_text(joined("\n\n", map(_as_text, reports)) or _NO_SERVERS)
    if failed := [report for report in reports if not report.ok]:
        message = joined(
            "; ",
            (msg("{name} fails at: {failed}", name=report.name, failed=report.failed) for report in failed),
        )
        raise DeskhandError(Code.FAILED, message, failed[0].fix, _as_data(reports))
    if as_json:
        output.print_data(None, _as_data(reports))


@mcp_command.command("add")
@click.argument("name")
@click.argument("words", metavar="[-- COMMAND [ARG]...]", nargs=-1)
@click.option("--url", help="The address of a Streamable HTTP or SSE server.")
@click.option("--header", metavar="'NAME: VALUE'", multiple=True, help="Send this header to it.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="Set this variable for the command.")
@click.option("--force", is_flag=True, help="Replace a server of the same name.")
@options.mcp_config
@options.as_json
def add(
    name: str,
    words: tuple[str, ...],
    url: str | None,
    header: tuple[str, ...],
    env: tuple[str, ...],
    force: bool,
    mcp_config: str | None,
    as_json: bool,
) -> None:
    """Add a server. Ready to use: filesystem, playwright, sqlite, chrome-devtools, github.

    \b
      deskhand mcp add playwright
      deskhand mcp add sqlite -- --db-path shop.db
      deskhand mcp add notes -- python /opt/notes/server.py
      deskhand mcp add wiki --url https://wiki.example/mcp --header 'Authorization: Bearer ${WIKI_TOKEN}'
    """
    from deskhand.mcp.client import config

    if words and url:
        raise click.UsageError(msg("Give either a command or --url."))
    if url and not url.lower().startswith(("http://", "https://", "${")):
        raise click.UsageError(msg("--url must start with http:// or https://."))
    entry: dict[str, Any] = {"url": url} if url else config.entry_for(name, words)
    misplaced = header if "command" in entry else env
    if misplaced:
        raise click.UsageError(msg("--header goes with a URL, and --env with a command."))
    shown = to_json(entry)  # before the variables and headers, which may hold keys
    for key, pairs in (("env", _pairs(env, "=")), ("headers", _pairs(header, ":"))):
        if pairs:
            entry[key] = entry.get(key, {}) | pairs
    path = config.add_server(mcp_config, name, entry, replace=force)
    message = (
        msg("Added {name} to {path}:", name=name, path=path)
        + f"\n  {shown}\n"
        + msg("Try it with: deskhand mcp doctor {name}", name=name)
    )
    output.print_result(as_json, None, {"name": name, "file": str(path)}, message)


@mcp_command.command("login")
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Only print the address, to open on any machine.")
@click.option("--client-id", metavar="ID", help="Use this client, which you registered with the server.")
@click.option("--port", type=click.IntRange(1, 65_535), metavar="N", help="Redirect to localhost:N/callback.")
@click.option("--scope", metavar="SCOPE", multiple=True, help="Ask for this scope too.")
@click.option(
    "--timeout", type=click.IntRange(1, 1_800), default=300, metavar="SECONDS", help="How long to wait (300)."
)
@options.mcp_config
@options.as_json
def login(
    name: str,
    no_browser: bool,
    client_id: str | None,
    port: int | None,
    scope: tuple[str, ...],
    timeout: int,
    mcp_config: str | None,
    as_json: bool,
) -> None:
    """Log in to a remote server with OAuth, in your browser.

    \b
      deskhand mcp login wiki
      deskhand mcp login wiki --no-browser
    """
    from deskhand.mcp.client.login import log_in

    entry = _entry(name, mcp_config)
    chosen: dict[str, Any] = {"client_id": client_id} if client_id else {}
    if port:
        chosen |= {"callback_port": port, "redirect_uri": ""}
    entry = entry.model_copy(update={"oauth": entry.oauth.model_copy(update=chosen)})
    with output.reserved_stdout():  # a browser may print there
        place = log_in(
            name,
            entry,
            output.print_stderr,
            more_scopes=" ".join(scope).split(),
            opens_browser=not no_browser,
            seconds=timeout,
        )
    output.print_result(
        as_json,
        None,
        {"name": name},
        msg("Logged in to {name}. The tokens are in {place}.", name=name, place=place),
    )


@mcp_command.command("logout")
@click.argument("name")
@options.mcp_config
@options.as_json
def logout(name: str, mcp_config: str | None, as_json: bool) -> None:
    """Delete a server's login, and ask the server to revoke it.

    \b
      deskhand mcp logout wiki
    """
    from deskhand.mcp.client.login import log_out

    deleted, revoked = log_out(_entry(name, mcp_config))
    message = (
        msg("Logged out of {name}.", name=name)
        if deleted
        else msg("There is no login for {name}.", name=name)
    )
    if deleted and not revoked:
        message += " " + msg("The server did not revoke the tokens; you can do that in your account there.")
    output.print_result(as_json, None, {"name": name, "deleted": deleted, "revoked": revoked}, message)


@mcp_command.command("prompt")
@click.argument("server", required=False)
@click.argument("prompt", required=False)
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@options.workspace
@options.mcp_config
@options.as_json
def prompt_command(
    server: str | None,
    prompt: str | None,
    words: tuple[str, ...],
    workspace: str | None,
    mcp_config: str | None,
    as_json: bool,
) -> None:
    """List the servers' prompts, or print one with its arguments filled in.

    \b
      deskhand mcp prompt
      deskhand run "$(deskhand mcp prompt wiki summarize page=Holidays)"
    """
    from deskhand.mcp.client import prompts

    with options.open_gate(workspace, mcp_config=mcp_config, asks=False) as gate:
        if server and prompt:
            text = prompts.fill_prompt(gate, server, prompt, words)
            output.print_result(as_json, None, {"text": text}, text)
        else:
            listed = prompts.list_prompts(gate, server)
            output.print_result(as_json, None, {"prompts": listed}, prompts.as_text(listed))


mcp_command.add_command(install_command)


def _entry(name: str, mcp_config: str | None) -> "ServerConfig":
    from deskhand.mcp.client import config

    entries = config.configured_servers(mcp_config)
    config.check_names(mcp_config, entries, [name])
    return config.resolve(entries[name], Path.cwd())


def _diagnose(
    workspace: str | None,
    mcp_config: str | None,
    names: tuple[str, ...] = (),
    sample: tuple[str, Any] | None = None,
) -> "list[ServerDiagnosis]":
    from deskhand.gate.workspace import Workspace
    from deskhand.mcp.client.doctor import diagnose_servers

    root = Workspace.at(workspace or os.getenv("DESKHAND_WORKSPACE") or ".").root
    return diagnose_servers(mcp_config, root, names, sample)


def _pairs(given: tuple[str, ...], separator: str) -> dict[str, str]:
    if any(separator not in pair[1:] for pair in given):
        raise click.UsageError(msg("Write each as NAME{separator}VALUE.", separator=separator))
    return {name.strip(): value.strip() for name, value in (pair.split(separator, 1) for pair in given)}


def _as_data(reports: "list[ServerDiagnosis]") -> dict[str, Any]:
    keys = ("name", "tools", "steps", "reason", "last_words")
    servers = [
        {"status": "ok" if report.ok else "degraded"} | {key: getattr(report, key) for key in keys}
        for report in reports
    ]
    return {"servers": servers}


def _as_text(report: "ServerDiagnosis") -> str:
    summary = report.summary if report.ok else msg("degraded")
    lines = [msg("{subject}: {detail}", subject=report.name, detail=summary)]
    for number, (step, outcome) in enumerate(report.steps.items(), 1):
        shown = msg("FAILED: {reason}", reason=report.reason) if outcome == "failed" else outcome
        lines.append(f"  {number}. " + msg("{subject}: {detail}", subject=step, detail=shown))
    if report.last_words:
        lines += ["  " + msg("its last words:"), *(f"    | {line}" for line in report.last_words.split("\n"))]
    return joined("\n", lines)
