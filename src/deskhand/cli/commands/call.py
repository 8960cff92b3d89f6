import sys

import click

from deskhand.cli import options


@click.command("call")
@click.argument("tool")
@click.argument("arguments", metavar="[JSON]", default="{}")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.always_json
def command(
    tool: str, arguments: str, workspace: str | None, mode: str | None, mcp_config: str | None, yes: bool
) -> None:
    """Call one tool, with no model.

    \b
      deskhand call read_file '{"path": "notes.txt"}'
      deskhand call write_file - < arguments.json
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.cli.requests import MAX_REQUEST_BYTES, parse_object

    source = sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1) if arguments == "-" else arguments
    args = parse_object(source, '{"path": "notes.txt"}')
    with (
        open_gate(workspace, mode, asking.approver(yes=yes), mcp_config=mcp_config) as gate,
        gate.start("call") as run,
    ):
        with output.stdout_to_ourselves():
            data = run.invoke(tool, args, on_progress=output.print_progress)
        output.print_data(run.id, data)
