import click

from deskhand.cli import options


@click.command("tools")
@options.workspace
@options.mode
@options.mcp_config
@options.as_json
def command(workspace: str | None, mode: str | None, mcp_config: str | None, as_json: bool) -> None:
    """List the tools. With --json, their schemas too."""
    from deskhand.assemble import open_gate
    from deskhand.cli import output

    with open_gate(workspace or ".", mode, mcp_config=mcp_config) as gate:
        tools = sorted(gate.all_tools(), key=lambda tool: (tool.group, tool.name))
    if as_json:
        keys = ("name", "description", "input_schema", "group", "effect")
        output.print_data(None, {"tools": [{key: getattr(tool, key) for key in keys} for tool in tools]})
        return
    width = max((len(tool.name) for tool in tools), default=0)
    for tool in tools:
        summary = " ".join(tool.description.split()).partition(". ")[0].removesuffix(".")
        output.print_text(f"{tool.name:{width}}  {summary}")
