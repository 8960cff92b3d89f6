import sys

import click

from deskhand.cli import options
from deskhand.errors import Code, DeskhandError


@click.command("uninstall")
@click.option("--keep-data", is_flag=True, help="Keep deskhand's home, keys and converted models.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
def command(keep_data: bool, yes: bool, as_json: bool) -> None:
    """Remove all that deskhand left on this machine.

    That is its schedules, its entry in other MCP clients, its home with settings, memory, flows and the
    means to undo, its keys, and the unpacked program. It lists them and asks first. Your workspaces stay.
    """
    from deskhand import installation
    from deskhand.cli import asking, leftovers, output

    found = leftovers.find(keep_data=keep_data)
    listing = "".join(f"\n  {leftover.what}" for leftover in found) or " nothing"
    if found and not yes:
        warning = f"This removes, for good:{listing}"
        if not asking.has_terminal():
            raise DeskhandError(Code.DENIED, f"there is nobody to ask. {warning}", "pass --yes")
        print(output.printable(warning), "Remove them? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise DeskhandError(Code.DENIED, "nothing was removed")
    leftovers.end_own_processes()
    for leftover in found:
        leftover.remove()

    file = installation.own_file()
    if as_json:
        output.print_data(None, {"removed": [leftover.what for leftover in found], "program": file})
    else:
        last = f"delete {file}" if file else "uninstall the Python package deskhand"
        output.print_text(f"Removed:{listing}\nTo finish, {last}.")
