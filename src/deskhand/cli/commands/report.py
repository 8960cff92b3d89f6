"""Defines `report` and `audit`: the commands that tell from the audit log what happened."""

from contextlib import closing

import click

from deskhand.cli import options, output
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg, t, translate


@click.command("report")
@click.argument("run", required=False)
@click.option("--output", "-o", "file", metavar="FILE", help="Write it to this .md or .html file.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@options.workspace
@options.as_json
def report_command(
    run: str | None, file: str | None, force: bool, workspace: str | None, as_json: bool
) -> None:
    """Tell what a run did, as Markdown or as one HTML page.

    With no RUN it is this workspace's newest.

    \b
      deskhand report
      deskhand report 3f9a1c07be --output run.html
    """
    from pathlib import Path

    from deskhand.cli.reports import export, markdown

    if not run:
        with options.open_gate(workspace) as gate:
            if not (run := next((it.id for it in gate.audit.runs(gate.workspace.root, 1)), None)):
                message = msg("there is no run in {root} yet", root=gate.workspace.root)
                raise DeskhandError(
                    Code.NOT_FOUND, message, msg("name a run, or its folder with --workspace")
                )
    report = export.report_of(run)
    if path := file and Path(file).expanduser().absolute():
        export.save(report, path, replace=force)
    if as_json:
        output.print_data(run, {"file": str(path)} if path else report.as_data())
    else:
        output.print_text(msg("Wrote {path}", path=path) if path else markdown.render(report).rstrip())


@click.command("audit")
@click.argument("run", required=False)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), default=1000, show_default=True, help="The newest N calls."
)
@click.option("--workspace", metavar="FOLDER", help="Only the calls made in this workspace.")
@options.as_json
def audit_command(run: str | None, limit: int, workspace: str | None, as_json: bool) -> None:
    """List every call, denied ones too, with the rule that decided it.

    \b
      deskhand audit --limit 20
    """
    from dataclasses import asdict
    from datetime import datetime
    from pathlib import Path

    from deskhand.audit import AuditLog
    from deskhand.cli.run_view import clipped
    from deskhand.database import Database
    from deskhand.envelope import to_json
    from deskhand.home import home
    from deskhand.redaction.keys import Masker

    def timestamp(seconds: float | None) -> str | None:
        return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds") if seconds else None

    with closing(Database(home())) as database:
        audit = AuditLog(database, Masker())
        folder = Path(workspace).expanduser().resolve() if workspace else None
        found = audit.calls(audit.run(run).id if run else None, limit + 1, folder)
    calls, truncated = found[-limit:], len(found) > limit
    if as_json:
        rows = [
            asdict(call) | {"started": timestamp(call.started), "ended": timestamp(call.ended)}
            for call in calls
        ]
        output.print_data(None, {"calls": rows, "truncated": truncated})
        return
    if truncated:
        output.print_text(msg("Older calls are left out; raise --limit to see them."))
    for call in calls:
        args = clipped(to_json(call.args))
        outcome = (call.outcome or t("unfinished")) + (f" ({translate(call.rule)})" if call.rule else "")
        line = (
            f"{timestamp(call.started)}  {call.way}  {call.run}:{call.step}  {call.tool} {args} -> {outcome}"
        )
        output.print_text(line.replace("\n", "\\n"))
    if not calls:
        output.print_text(msg("No calls yet."))
