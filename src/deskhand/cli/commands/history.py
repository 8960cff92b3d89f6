import click

from deskhand.cli import options


@click.command("history")
@click.argument("run", required=False)
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="How many runs; default: 20."
)
@click.option("--follow", "-f", is_flag=True, help="Show the run as it goes; default: the newest.")
@options.workspace
@options.as_json
def command(run: str | None, limit: int, follow: bool, workspace: str | None, as_json: bool) -> None:
    """List this workspace's runs, or the steps of one.

    It says what can be undone, and until when.

    \b
      deskhand history
      deskhand history 3f9a1c07be
      deskhand history 3f9a1c07be --follow
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, background, output
    from deskhand.cli.run_view import RunView
    from deskhand.event_log import EventLog
    from deskhand.gate.undo import history

    with open_gate(workspace, None, asking.approver()) as gate:
        found = history.history(gate, run, limit)
        if follow and found["runs"]:
            run = found["runs"][0]["run"]
            view = RunView(streamed=False)
            background.follow(
                gate.state, run, (lambda it: output.print_json(it.as_dict())) if as_json else view
            )
            found = history.history(gate, run)
        for each in found["runs"]:
            if each["outcome"] is None and EventLog(gate.state).is_running(gate.record.run(each["run"])):
                each["outcome"] = "running"
    if as_json:
        output.print_data(run, found)
    elif not (follow and run):
        output.print_text(history.as_text(found))
