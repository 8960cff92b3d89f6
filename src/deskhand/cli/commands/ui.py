import click


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from deskhand.cli.verbs import verbs

        return sorted(verbs())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from deskhand.cli.verbs import command_for

        return command_for(cmd_name.replace("_", "-"))


@click.group("ui", cls=_Verbs)
def command() -> None:
    """Read and operate desktop programs."""
