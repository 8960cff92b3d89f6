import click

from deskhand.cli import options


@click.command("redo")
@options.workspace
@options.mode
@options.as_json
def command(workspace: str | None, mode: str | None, as_json: bool) -> None:
    """Take back the last undo.

    That also brings back whatever `undo --force` displaced.

    \b
      deskhand redo
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.gate.undo import undo_redo

    with open_gate(workspace, mode, asking.approver()) as gate:
        result = undo_redo.redo(gate)
    if as_json:
        output.print_data(result["run"], result)
    else:
        output.print_text(undo_redo.as_text(result, "Redid"))
