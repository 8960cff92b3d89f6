"""Defines `undo`, `redo`, `diff`, `history` and `prune`: the commands that show and take back changes."""

import click

from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg


@click.command("undo")
@click.argument("run", required=False)
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Undo only this step of the run.")
@click.option("--force", is_flag=True, help="Also undo files that were changed since; redo brings them back.")
@options.workspace
@options.mode
@options.as_json
def undo_command(
    run: str | None, step: int | None, force: bool, workspace: str | None, mode: str | None, as_json: bool
) -> None:
    """Take back what a run did to the files.

    With no RUN it is the newest that changed this workspace, so repeating it goes further back.

    \b
      deskhand undo
      deskhand undo 3f9a1c07be --step 2
    """
    from deskhand.gate.undo import undo_redo

    if run == "":  # a script's unset variable must not take back some other run
        raise click.UsageError(msg("RUN is empty; leave it out to undo the newest"))
    with options.open_gate(workspace, mode) as gate:
        result = undo_redo.undo(gate.writable_journal(), run, step, force)
    output.print_result(as_json, result["run"], result, undo_redo.as_text(result, "Undid"))


@click.command("redo")
@options.workspace
@options.mode
@options.as_json
def redo_command(workspace: str | None, mode: str | None, as_json: bool) -> None:
    """Take back the last undo.

    That also brings back whatever `undo --force` displaced.

    \b
      deskhand redo
    """
    from deskhand.gate.undo import undo_redo

    with options.open_gate(workspace, mode) as gate:
        result = undo_redo.redo(gate.writable_journal())
    output.print_result(as_json, result["run"], result, undo_redo.as_text(result, "Redid"))


@click.command("diff")
@click.argument("run", required=False)
@click.option("--step", type=click.IntRange(min=1), metavar="N", help="Show only this step of the run.")
@click.option("--stat", is_flag=True, help="Show a line for each file, with the lines added and removed.")
@click.option(
    "--path",
    "globs",
    multiple=True,
    metavar="GLOB",
    help="Show only these files or folders; may be repeated.",
)
@options.workspace
@options.as_json
def diff_command(
    run: str | None,
    step: int | None,
    stat: bool,
    globs: tuple[str, ...],
    workspace: str | None,
    as_json: bool,
) -> None:
    """Show what a run did to the files.

    With no RUN it is the one that `undo` would take back. Your own files come first, and dependency, build
    and ignored folders fold to a line each; --path opens one.

    \b
      deskhand diff
      deskhand diff --stat
      deskhand diff --path 'src/**/*.py'
      deskhand diff 3f9a1c07be --step 2
    """
    from deskhand.cli import pager
    from deskhand.gate.undo import diffs

    with options.open_gate(workspace) as gate:
        found = diffs.diff(gate.journal, gate.masker, run, step, globs=globs, stat_only=stat)
    if as_json:
        output.print_data(found["run"], found)
    else:
        pager.show_diff(diffs.as_text(found))


@click.command("history")
@click.argument("run", required=False)
@click.option(
    "--limit", type=click.IntRange(min=1), default=20, metavar="N", help="How many runs; default: 20."
)
@click.option("--follow", "-f", is_flag=True, help="Show the run as it goes; default: the newest.")
@options.workspace
@options.as_json
def history_command(run: str | None, limit: int, follow: bool, workspace: str | None, as_json: bool) -> None:
    """List this workspace's runs, or the steps of one.

    It says what can be undone, and until when.

    \b
      deskhand history
      deskhand history 3f9a1c07be
      deskhand history 3f9a1c07be --follow
    """
    from deskhand.cli import background
    from deskhand.cli.run_view import RunView
    from deskhand.event_log import EventLog
    from deskhand.gate.undo import history

    with options.open_gate(workspace) as gate:
        found = history.history(gate.journal, run, limit)
        if follow and found["runs"]:
            run = found["runs"][0]["run"]
            show = (lambda event: output.print_json(event.as_dict())) if as_json else RunView(streamed=False)
            background.follow(gate.database, run, show)
            found = history.history(gate.journal, run)
        for each in found["runs"]:
            if each["outcome"] is None and EventLog(gate.database).is_running(gate.audit.run(each["run"])):
                each["outcome"] = "running"
    if as_json:
        output.print_data(run, found)
    elif not (follow and run):
        output.print_text(history.as_text(found))


@click.command("prune")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--all", "every", is_flag=True, help="Give up the undo of every run, in every workspace.")
@options.workspace
@options.mode
@options.as_json
def prune_command(
    runs: tuple[str, ...], every: bool, workspace: str | None, mode: str | None, as_json: bool
) -> None:
    """Free the disk space that undo holds.

    With no RUN it removes only what can be made again, and lists the largest runs. A RUN that you name
    can never be undone or redone afterwards.

    \b
      deskhand prune
      deskhand prune 3f9a1c07be
    """
    from deskhand.gate.policy.decisions import Mode
    from deskhand.gate.undo import retention

    if runs and every:
        raise click.UsageError(msg("pass either RUN or --all"))
    with options.open_gate(workspace, mode, asks=False) as gate:
        if gate.mode == Mode.READ_ONLY:
            raise DeskhandError(Code.DENIED, msg("read-only mode forbids it"), msg("use --mode ask"))
        result = gate.journal.retention.prune(None if every else runs)
    output.print_result(as_json, None, result, retention.as_text(result))
