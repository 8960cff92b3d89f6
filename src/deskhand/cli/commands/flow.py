"""Defines `flow`, which records, saves and replays flows."""

import os
from contextlib import suppress
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import click

from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import edited, joined, msg, plural, translate

if TYPE_CHECKING:
    from pathlib import Path

    from deskhand.automation.input_table import InputTable
    from deskhand.automation.recorder.recorded_flow import RecordedFlow
    from deskhand.gate.gate import Gate
    from deskhand.gate.run import Run
    from deskhand.gate.tool import Data


@click.group("flow")
def flow_command() -> None:
    """Do a job once, and replay it with no model.

    \b
      deskhand flow record invoice.yaml --window Invoices
      deskhand flow save 3f9a61c07b invoice.yaml
      deskhand flow run invoice.yaml --data invoices.csv
    """


@flow_command.command("run")
@click.argument("file")
@click.option("--data", metavar="TABLE", help="Run it once for each row that has not been done.")
@click.option("--set", "pairs", metavar="NAME[=VALUE]", multiple=True, help="With no value, it is asked for.")
@click.option("--key", metavar="COLUMN", multiple=True, help="Rows with one key are one record, with lines.")
@click.option("--results", metavar="TABLE", help="Write each row with its status and reason to this file.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the table's first N rows.")
@click.option("--sheet", help="A workbook's sheet, a document's table, or a range: May!B3:F20.")
@click.option("--date-format", metavar="FORMAT", help="How the table writes its dates: DD.MM.YYYY.")
@click.option("--encoding", help="For a text table that is misread.")
@click.option("--header", type=click.IntRange(0), metavar="ROW", help="The header's row, or 0 for none.")
@click.option("--include-hidden", is_flag=True, help="Also take a workbook's hidden and filtered rows.")
@click.option("--raw", is_flag=True, help="Take a workbook's numbers as stored, not as shown.")
@click.option(
    "--non-records", type=click.Choice(["skip", "enter"]), help="For totals, units and error cells."
)
@click.option("--unknown", type=click.Choice(["retry", "skip"]), help="For a row that may have been done.")
@click.option("--repeats", type=click.Choice(["skip", "enter"]), help="For rows done from another table.")
@click.option("--again", is_flag=True, help="Do every row, also those done before.")
@click.option("--dry-run", is_flag=True, help="Show the calls, and make none.")
@click.option("--foreground", is_flag=True, help="Allow the real mouse and keyboard.")
@click.option(
    "--repair", is_flag=True, help="If a target is gone, have a model suggest a change to the file."
)
@click.option("--model", metavar="PROVIDER:NAME", help="The model for --repair, which it implies.")
@click.option("--base-url", metavar="URL", help="That model's server.")
@options.workspace
@options.mode
@options.mcp_config
@options.yes
@options.as_json
def run(
    file: str,
    pairs: tuple[str, ...],
    model: str | None,
    base_url: str | None,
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
    from deskhand.gate.run import Run
    from deskhand.tools import flows

    values = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        values[name] = value if equals else click.prompt(name, hide_input=True, err=True)
    args = {name: value for name, value in given.items() if value not in (None, ())}
    if "key" in args:
        args["key"] = list(args["key"])
    with options.open_gate(workspace, mode, mcp_config, yes) as gate:
        saved = flows.saved_flow(gate, file)
        path = saved or gate.workspace.resolve(_located(file, gate.workspace.root))
        args |= {"flow": file if saved else str(path), "values": values}
        if "data" in args:
            args["data"] = _located(args["data"], gate.workspace.root)
        models = None
        if model or base_url:
            from deskhand.models.roles import ModelRoles, RunOptions

            models = gate.resource(lambda _: ModelRoles(gate, RunOptions(model, base_url)))
            args["repair"] = True
        with Run(gate, "flow", user_flow=path, models=models) as started:
            try:
                data = started.invoke(
                    "run_flow", args, secrets=("values",), on_progress=output.print_progress
                )
            except DeskhandError as error:
                for argument in error.arguments:
                    error.hint = edited(error.hint, methodcaller("replace", str(argument), argument.flag))
                if "repair" in error.details and not as_json:
                    _offer_repair(gate, path, error.details["repair"])
                raise
            message = joined("\n", [flows.render_run(data), *data.get("notes", ())])
            output.print_result(as_json, started.id, data, message)
            if "repair" in data and not as_json:
                _offer_repair(gate, path, data["repair"])


@flow_command.command("record")
@click.argument("file")
@click.option(
    "--window", "--app", "window", required=True, help="A window of the program: its title, app or id."
)
@click.option("--data", metavar="TABLE", help="Afterwards, match the parameters to this table's columns.")
@click.option("--sheet", help="That workbook's sheet.")
@options.workspace
@options.as_json
def record(
    file: str, window: str, data: str | None, sheet: str | None, workspace: str | None, as_json: bool
) -> None:
    """Watch you use one program, and write what you did as a flow. Ctrl+C ends it.

    \b
      deskhand flow record order.yaml --window Orders
      deskhand flow record enter-order --window Orders --data orders.csv
    """
    from deskhand.cli.flow_columns import describe_match, match_columns, read_sample
    from deskhand.files.write import require_free, write_atomically

    with options.open_run("flow", workspace=workspace) as started:
        path = _destination(started.gate, file)
        require_free(path)
        table = read_sample(started, _located(data, started.gate.workspace.root), sheet) if data else None
        script = _record_until_stopped(started, window)
        write_atomically(path, script.text().encode(), replace=False)
        names = [*script.defaults, *script.secrets]
        result = {
            "file": str(path),
            "steps": len(script.steps),
            "parameters": names,
            "notes": script.warnings,
        }
        lines = [msg("Saved {count} steps to {path}.", count=len(script.steps), path=path), *script.warnings]
        if names and not (table or as_json):
            table = _ask_for_table(started, lines[0], names)
        if table:
            result |= match_columns(started, path, table, {}, (), accepts=False)
            lines += describe_match(result)
        elif names:
            lines.append(msg("Give it new values with --set or --data: {names}", names=joined(", ", names)))
            lines.append(
                msg("`deskhand flow match {file} TABLE` matches these to a table's columns.", file=file)
            )
    output.print_result(as_json, started.id, result, joined("\n", lines))


@flow_command.command("match")
@click.argument("file")
@click.argument("table")
@click.option(
    "--column",
    "pairs",
    metavar="NAME=[COLUMN]",
    multiple=True,
    help="A parameter's column. With none, it keeps its recorded value.",
)
@click.option("--key", metavar="COLUMN", multiple=True, help="The column that names a record with lines.")
@click.option("--sheet", help="A workbook's sheet.")
@click.option("--yes", "-y", is_flag=True, help="Accept the suggested columns.")
@options.workspace
@options.as_json
def match(
    file: str,
    table: str,
    pairs: tuple[str, ...],
    key: tuple[str, ...],
    sheet: str | None,
    yes: bool,
    workspace: str | None,
    as_json: bool,
) -> None:
    """Rename a flow's parameters for the columns of a table. It suggests a column for each, and asks.

    \b
      deskhand flow match order.yaml orders.csv
      deskhand flow match order.yaml orders.csv --column customer=Client --yes
    """
    from deskhand.cli.flow_columns import describe_match, match_columns, read_sample

    if odd := [pair for pair in pairs if "=" not in pair]:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("--column {odd} names no column", odd=odd[0]), msg("write NAME=COLUMN")
        )
    given = {name: column for name, _, column in (pair.partition("=") for pair in pairs)}
    with options.open_run("flow", workspace=workspace) as started:
        root = started.gate.workspace.root
        sample = read_sample(started, _located(table, root), sheet)
        path = _destination(started.gate, _located(file, root))
        data = match_columns(started, path, sample, given, key, accepts=yes)
    output.print_result(
        as_json, started.id, data, joined("\n", describe_match(data)) or msg("It has no parameters.")
    )


@flow_command.command("save")
@click.argument("run_id", metavar="RUN")
@click.argument("file")
@click.option("--any-table", is_flag=True, help="Make the name of the table that it entered a parameter.")
@options.workspace
@options.as_json
def save(run_id: str, file: str, any_table: bool, workspace: str | None, as_json: bool) -> None:
    """Write what a run did as a flow. A bare name saves it among those that the agent can list.

    \b
      deskhand flow save 3f9a61c07b tidy.yaml
      deskhand flow save 3f9a61c07b tidy-downloads
    """
    from deskhand.automation.flow.save_run import flow_of_run
    from deskhand.files.write import write_atomically
    from deskhand.tools.desktop.targets import desktop_of

    with options.open_run("flow", workspace=workspace, asks=False) as started:
        text, steps = flow_of_run(started.gate, lambda: desktop_of(started), run_id, any_table=any_table)
        path = _destination(started.gate, file)
    write_atomically(path, text.encode(), replace=False)
    message = plural(
        "Saved {count} step to {path}. Read it before you run it.",
        "Saved {count} steps to {path}. Read it before you run it.",
        steps,
        path=path,
    )
    output.print_result(as_json, run_id, {"file": str(path), "steps": steps}, message)


def _destination(gate: "Gate", file: str) -> "Path":
    from deskhand.tools.flows import saved_flow

    return saved_flow(gate, file) or gate.workspace.root / os.path.expanduser(file)


def _located(path: str, root: os.PathLike[str]) -> str:
    """Return a path for the tool: relative to the workspace, unless only the current folder has it."""
    is_only_here = os.path.exists(path) and not os.path.exists(os.path.join(root, path))
    return os.path.abspath(path) if is_only_here else path


def _record_until_stopped(run: "Run", name: str) -> "RecordedFlow":
    """Record the program that owns a window, and print each action, until the user stops it."""
    import signal

    from deskhand.automation.recorder.actions import RecordedAction, RecordedCommand
    from deskhand.automation.recorder.recorded_flow import RecordedFlow
    from deskhand.automation.recorder.session import Recorder
    from deskhand.tools.desktop.targets import desktop_of

    desktop = desktop_of(run)
    window = desktop.window(name)
    run.invoke("ui_find", {"window": window.id, "role": "window"})  # the policy may guard its app
    recorder = Recorder(desktop, window)
    shown = 0

    def say(line: str) -> None:
        with suppress(OSError):  # the recording outlasts its terminal
            output.print_stderr(line)

    def show(actions: list[RecordedAction], *, ended: bool = False) -> None:
        nonlocal shown
        is_typing = not ended and actions and not isinstance(actions[-1], RecordedCommand)
        settled = len(actions) - 1 if is_typing else len(actions)
        for action in actions[shown:settled]:
            if not (isinstance(action, RecordedCommand) and action.kind == "move"):
                say("  " + str(action))
        shown = max(shown, settled)

    # A suspended recorder would hold the next click for ever, so Ctrl+Z ends it too.
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP", "SIGBREAK")
    signals = [getattr(signal, name) for name in names if hasattr(signal, name)]
    handlers = [signal.signal(number, lambda *_: recorder.stop()) for number in signals]
    try:
        started = msg(
            "Recording {app}, and no other program. Ctrl+C or the red strip stops it.", app=window.app
        )
        recording = recorder.record(lambda: say(started), show)
    finally:
        for number, handler in zip(signals, handlers, strict=True):
            signal.signal(number, handler)
    show(recording.actions, ended=True)
    script = RecordedFlow(recording)
    if not script.steps:
        raise DeskhandError(
            Code.NOT_FOUND, msg("nothing was done in {app}", app=window.app), msg("no file was written")
        )
    return script


def _ask_for_table(run: "Run", saved: str, names: list[str]) -> "InputTable | None":
    """Offer to match a new flow to a table, if there is a terminal. The flow is saved already."""
    from deskhand.cli import approval
    from deskhand.cli.flow_columns import read_sample

    if not approval.has_terminal():
        return None
    output.print_stderr(msg("{saved} Its parameters are: {names}", saved=saved, names=joined(", ", names)))
    question = msg("To match them to a table's columns, give its file, or else press Enter")
    with suppress(click.Abort):
        while (
            path := click.prompt(translate(question), default="", show_default=False, err=True)
            .strip()
            .strip("'\"")
        ):
            try:
                return read_sample(run, _located(path, run.gate.workspace.root), None)
            except DeskhandError as error:
                output.print_stderr(error.message)
    return None


def _offer_repair(gate: "Gate", path: "Path", repair: "Data") -> None:
    """Show the change that would fit a flow to its program, and make it if the user agrees."""
    from deskhand import text
    from deskhand.automation.flow.file import parse_flow
    from deskhand.automation.flow.repair import repaired_text
    from deskhand.cli import approval
    from deskhand.files.write import write_atomically

    output.print_stderr(msg("This would fit the flow to the program:") + "\n" + repair["diff"])
    if not (approval.has_terminal() and approval.confirm(msg("Change the file?"))):
        return
    stored = text.read(path.read_bytes(), name=path.name)
    renamed = {(change["window"], change["old"]): change["new"] for change in repair["changes"]}
    mended = repaired_text(parse_flow(stored.text, path.name, gate.find), renamed)
    write_atomically(path, stored.bom + text.encode(mended, stored.encoding))
    output.print_stderr(msg("Changed. The next run uses it."))
