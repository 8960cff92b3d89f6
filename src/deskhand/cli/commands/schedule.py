"""Defines `schedule`, which adds, lists, removes and runs schedules."""

import os
from typing import Any

import click

from deskhand.cli import options, output
from deskhand.errors import DeskhandError
from deskhand.i18n import joined, msg


@click.group("schedule")
def schedule_command() -> None:
    """Have the system's scheduler run a task or a flow.

    \b
      deskhand schedule add "every day at 18:00" "sort Downloads by file type"
      deskhand schedule list
    """


@schedule_command.command("add")
@click.argument("when")
@click.argument("task", required=False)
@click.option("--name", help="Default: the task's first words.")
@click.option("--flow", metavar="FILE", help="Run this flow, with no model, instead of a task.")
@click.option("--data", metavar="TABLE", help="Run the flow for each row that has not been done.")
@click.option("--set", "pairs", metavar="NAME=VALUE", multiple=True, help="A value for the flow.")
@click.option("--model", metavar="PROVIDER:NAME", help="Default: the one that is configured now.")
@click.option("--base-url", metavar="URL", help="The address of the model's server.")
@click.option("--no-trial", is_flag=True, help="Do not run it now. Then nothing is approved for it.")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.as_json
def add(
    pairs: tuple[str, ...],
    no_trial: bool,
    workspace: str | None,
    mode: str | None,
    yes: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Run it once now, as the scheduler will, and schedule it if that works.

    What you approve in that trial is allowed in every later run. Anything else that would ask is denied.

    \b
      deskhand schedule add "weekdays at 9:00" "summarise yesterday's notes into today.md"
      deskhand schedule add "every 2 hours" --flow enter-order.yaml --data orders.csv
    """
    from deskhand.cli import approval
    from deskhand.schedule import registry, store

    if odd := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(msg("{odd!r} is not NAME=VALUE", odd=odd[0]), param_hint="--set")
    default_mode = "auto" if given["flow"] else "ask"
    with options.open_gate(workspace, mode, given["mcp_config"], default_mode=default_mode) as gate:
        given |= {"workspace": str(gate.workspace.root), "mode": gate.mode.value}
        if given["task"] and not given["model"]:
            given |= {"model": gate.config.model, "base_url": given["base_url"] or gate.config.base_url}
    for name in ("flow", "data", "mcp_config"):
        if given[name] and os.path.isfile(path := os.path.expanduser(given[name])):
            given[name] = os.path.abspath(path)
    entry = registry.prepare(store.draft(values=dict(pair.split("=", 1) for pair in pairs), **given))

    if not no_trial:
        output.print_stderr(msg("Trying it once, in a scheduler's bare environment…"))
    found = registry.add(
        entry,
        approval.approver(yes=yes),
        lambda step: output.print_stderr(f"> {step}"),
        try_first=not no_trial,
    )
    message = msg("Scheduled {schedule}", schedule=registry.as_text(found))
    output.print_result(as_json, found["last"] and found["last"]["run"], found, message)


@schedule_command.command("list")
@options.as_json
def list_schedules(as_json: bool) -> None:
    """Show each schedule, its next time and how its last run ended."""
    from deskhand.schedule import registry, store

    found = [registry.describe(name) for name in store.names()]
    message = joined("\n\n", map(registry.as_text, found)) or msg("Nothing is scheduled.")
    output.print_result(as_json, None, {"schedules": found}, message)


@schedule_command.command("remove")
@click.argument("name")
@options.as_json
def remove(name: str, as_json: bool) -> None:
    """Take a schedule out of the scheduler. Its reports stay."""
    from deskhand.schedule import registry

    registry.remove(name)
    output.print_result(as_json, None, {"removed": name}, msg("Removed {name}.", name=name))


@schedule_command.command("run")
@click.argument("name")
@click.option("--home", hidden=True)  # not every scheduler can set a variable
@click.option("--trial", is_flag=True, hidden=True)
@click.option("--trial-socket", hidden=True)
@options.as_json
def run(name: str, home: str | None, trial: bool, trial_socket: str | None, as_json: bool) -> None:
    """Run a schedule now. This is what the scheduler starts."""
    from deskhand.cli import scheduled_run
    from deskhand.schedule import store

    if home:
        os.environ["DESKHAND_HOME"] = home
    if trial:
        scheduled_run.run_on_trial(trial_socket)
        return
    ended = scheduled_run.run(store.load(name))
    data = ended.as_data()
    run_id = data.pop("run")
    if ended.outcome != "ok":
        raise DeskhandError(
            ended.outcome, data["message"], data["hint"], {"report": ended.report}, run=run_id
        )
    output.print_result(
        as_json, run_id, data, data["message"] + "\n" + msg("Report: {report}", report=ended.report)
    )
