import click

from deskhand.cli import options


@click.command("diff")
@click.argument("run", required=False)
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Show only this step of the run.")
@options.workspace
@options.as_json
def command(run: str | None, step: int | None, workspace: str | None, as_json: bool) -> None:
    """Show what a run did to the files.

    With no RUN it is the one that `undo` would take back.

    \b
      deskhand diff
      deskhand diff 3f9a1c07be --step 2
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.gate.undo import diffs

    with open_gate(workspace, None, asking.approver()) as gate:
        found = diffs.diff(gate, run, step)
    if as_json:
        output.print_data(found["run"], found)
    else:
        output.print_text(diffs.as_text(found))
