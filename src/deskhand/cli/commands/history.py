import click

from deskhand.cli import options


@click.command("history")
@click.argument("run", required=False)
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="How many runs; default: 20."
)
@options.workspace
@options.as_json
def command(run: str | None, limit: int, workspace: str | None, as_json: bool) -> None:
    """List this workspace's runs, or the steps of one.

    It says what can be undone, and until when.

    \b
      deskhand history
      deskhand history 3f9a1c07be
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.gate.undo import history

    with open_gate(workspace, None, asking.approver()) as gate:
        found = history.history(gate, run, limit)
    if as_json:
        output.print_data(run, found)
    else:
        output.print_text(history.as_text(found))
