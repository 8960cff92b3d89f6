import click

from deskhand.cli import options


@click.command("prune")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--all", "every", is_flag=True, help="Give up the undo of every run, in every workspace.")
@options.workspace
@options.mode
@options.as_json
def command(
    runs: tuple[str, ...], every: bool, workspace: str | None, mode: str | None, as_json: bool
) -> None:
    """Free the disk space that undo holds.

    With no RUN it removes only what can be made again, and lists the largest runs. A RUN that you name
    can never be undone or redone afterwards.

    \b
      deskhand prune
      deskhand prune 3f9a1c07be
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import output
    from deskhand.errors import Code, DeskhandError
    from deskhand.gate.policy.decisions import Mode
    from deskhand.gate.undo import retention

    if runs and every:
        raise click.UsageError("pass either RUN or --all")
    with open_gate(workspace, mode, None) as gate:
        if gate.mode == Mode.READ_ONLY:
            raise DeskhandError(Code.DENIED, "read-only mode forbids it", "use --mode ask")
        result = gate.journal.retention.prune(None if every else runs)
    if as_json:
        output.print_data(None, result)
    else:
        output.print_text(retention.as_text(result))
