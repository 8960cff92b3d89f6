import os
from typing import Any

import click

from deskhand.cli import options


@click.group("flow")
def command() -> None:
    """Save a run as a flow, and replay it with no model.

    \b
      deskhand flow save 3f9a61c07b invoice.yaml
      deskhand flow run invoice.yaml --data invoices.csv
    """


@command.command("run")
@click.argument("file")
@click.option("--data", metavar="TABLE", help="Run it once for each row that has not been done.")
@click.option("--set", "pairs", metavar="NAME[=VALUE]", multiple=True, help="With no value, it is asked for.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the table's first N rows.")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--unknown", type=click.Choice(["retry", "skip"]), help="For a row that may have been done.")
@click.option("--again", is_flag=True, help="Do every row, also those done before.")
@click.option("--dry-run", is_flag=True, help="Show the calls, and make none.")
@click.option("--foreground", is_flag=True, help="Allow the real mouse and keyboard.")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.as_json
def run(
    file: str,
    pairs: tuple[str, ...],
    workspace: str | None,
    mode: str | None,
    mcp_config: str | None,
    yes: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Run a flow file, or a saved flow by its name.

    \b
      deskhand flow run order.yaml --set customer="Acme Ltd"
      deskhand flow run order.yaml --data orders.csv --dry-run
    """
    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.tools import flows

    values = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        values[name] = value if equals else click.prompt(name, hide_input=True, err=True)
    args = {name: value for name, value in given.items() if value is not None}
    with (
        open_gate(workspace, mode, asking.approver(yes=yes), mcp_config=mcp_config) as gate,
        gate.start("flow") as started,
    ):
        if not flows.saved_flow(gate, file):
            gate.resource(flows.chosen_by_user).add(
                path := gate.workspace.resolve(_located(file, gate.workspace.root))
            )
            file = str(path)
        args |= {"flow": file, "values": values} | (
            {"data": _located(args["data"], gate.workspace.root)} if "data" in args else {}
        )
        data = started.invoke("run_flow", args, secrets=("values",), on_progress=output.print_progress)
    if as_json:
        output.print_data(started.id, data)
    else:
        output.print_text("\n".join([flows.render_run(data), *data.get("notes", ())]))


@command.command("save")
@click.argument("run_id", metavar="RUN")
@click.argument("file")
@options.workspace
@options.as_json
def save(run_id: str, file: str, workspace: str | None, as_json: bool) -> None:
    """Write what a run did as a flow. A bare name saves it among those that the agent can list.

    \b
      deskhand flow save 3f9a61c07b tidy.yaml
      deskhand flow save 3f9a61c07b tidy-downloads
    """
    from pathlib import Path

    from deskhand.assemble import open_gate
    from deskhand.cli import output
    from deskhand.files.writing import write_atomically
    from deskhand.flows.saving import flow_of_run
    from deskhand.tools.desktop.aiming import open_desktop
    from deskhand.tools.flows import saved_flow

    with open_gate(workspace) as gate:
        text, steps = flow_of_run(gate, lambda: gate.resource(open_desktop).windows(), run_id)
        path = saved_flow(gate, file) or gate.workspace.root / Path(file).expanduser()
    write_atomically(path, text.encode(), replace=False)
    if as_json:
        output.print_data(run_id, {"file": str(path), "steps": steps})
    else:
        output.print_text(f"Saved {steps} steps to {path}. Read it before you run it.")


def _located(path: str, root: os.PathLike[str]) -> str:
    """A path is relative to the workspace; one that the shell completed is found too."""
    return (
        os.path.abspath(path)
        if os.path.exists(path) and not os.path.exists(os.path.join(root, path))
        else path
    )
