import click

from deskhand.cli import options


@click.command("stop")
@click.argument("run")
@options.as_json
def command(run: str, as_json: bool) -> None:
    """Stop a background or scheduled run, as Ctrl+C would.

    \b
      deskhand stop 3f9a1c07be
    """
    from contextlib import closing

    from deskhand.cli import background, output
    from deskhand.places import home
    from deskhand.state import State

    with closing(State(home())) as state:
        outcome = background.stop(state, run)
    if as_json:
        output.print_data(run, {"outcome": outcome})
    else:
        output.print_text(f"Stopped run {run}. `deskhand report {run}` tells how far it got.")
