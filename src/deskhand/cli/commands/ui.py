"""Defines `ui`, whose subcommands operate desktop programs, and `skills`, which prints a guide to them."""

import click

from deskhand.cli import options, output
from deskhand.cli.click_language import in_language


class _Verbs(click.Group):
    """Derives its subcommands from the `ui_` tools, which it loads only when one is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the verbs, sorted."""
        from deskhand.cli.ui_commands import verbs

        return sorted(verbs())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Return a verb's command. The verb may be written with underscores too."""
        from deskhand.cli.ui_commands import command_for

        command = command_for(cmd_name.replace("_", "-"))
        return command and in_language(command)


@click.group("ui", cls=_Verbs)
def ui_command() -> None:
    """Read and operate desktop programs."""


@click.command("skills")
@options.as_json
def skills_command(as_json: bool) -> None:
    """Print a guide that teaches another agent to use `deskhand ui`.

    \b
      deskhand skills > SKILL.md
    """
    from importlib.resources import files

    guide = files("deskhand.cli").joinpath("desktop-skill.md").read_text(encoding="utf-8")
    output.print_result(as_json, None, {"text": guide}, guide.rstrip())
