import click

from deskhand.cli import options


@click.command("undo")
@click.argument("run", required=False)
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Undo only this step of the run.")
@click.option("--force", is_flag=True, help="Also undo files that were changed since; redo brings them back.")
@options.workspace
@options.mode
@options.as_json
def command(
    run: str | None, step: int | None, force: bool, workspace: str | None, mode: str | None, as_json: bool
) -> None:
    """Take back what a run did to the files.

    With no RUN it is the newest that changed this workspace, so repeating it goes further back.

    \b
      deskhand undo
      deskhand undo 3f9a1c07be --step 2
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.gate.undo import undo_redo

    if run == "":  # a script's unset variable must not take back some other run
        raise click.UsageError("RUN is empty; leave it out to undo the newest")
    with open_gate(workspace, mode, asking.approver()) as gate:
        result = undo_redo.undo(gate, run, step, force)
    if as_json:
        output.print_data(result["run"], result)
    else:
        output.print_text(undo_redo.as_text(result, "Undid"))
