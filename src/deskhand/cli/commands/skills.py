import click

from deskhand.cli import options


@click.command("skills")
@options.as_json
def command(as_json: bool) -> None:
    """Print a guide that teaches another agent to use `deskhand ui`.

    \b
      deskhand skills > SKILL.md
    """
    from importlib.resources import files

    from deskhand.cli import output

    guide = files("deskhand.cli").joinpath("desktop-skill.md").read_text(encoding="utf-8")
    if as_json:
        output.print_data(None, {"text": guide})
    else:
        output.print_text(guide.rstrip())
