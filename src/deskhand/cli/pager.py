"""Shows a diff at a terminal: in colour, and through the user's pager if it does not fit on the screen."""

import os
import shutil
import sys

import click

from deskhand.cli import output
from deskhand.cli.columns import width_of
from deskhand.i18n import translate

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def is_too_long(text: str) -> bool:
    """Tell whether a person is at the terminal, and the text would scroll off its screen."""
    columns, rows = shutil.get_terminal_size()
    text = translate(text)
    needed = sum(
        max(width_of(line[: columns * rows]) - 1, 0) // columns + 1 for line in text.split("\n", rows)[:rows]
    )
    return needed >= rows and sys.stdin.isatty() and sys.stdout.isatty()


def show_diff(text: str) -> None:
    """Print a diff. Into a pipe or a file it goes as plain text."""
    if not sys.stdout.isatty():
        output.print_text(text)
        return
    shown = output.printable(text)
    if not os.environ.get("NO_COLOR"):
        shown = "\n".join(
            click.style(line, fg=_COLOURS[line[0]]) if line[:1] in _COLOURS else line
            for line in shown.split("\n")
        )
    if is_too_long(text):
        click.echo_via_pager(shown)
    else:
        click.echo(shown)
