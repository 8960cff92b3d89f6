import click

from deskhand.cli import options


@click.command("report")
@click.argument("run", required=False)
@click.option("--output", "-o", "file", metavar="FILE", help="Write it to this .md or .html file.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@options.workspace
@options.as_json
def command(run: str | None, file: str | None, force: bool, workspace: str | None, as_json: bool) -> None:
    """Tell what a run did, as Markdown or as one HTML page.

    With no RUN it is this workspace's newest.

    \b
      deskhand report
      deskhand report 3f9a1c07be --output run.html
    """
    from dataclasses import asdict
    from pathlib import Path

    from deskhand.assemble import open_gate
    from deskhand.cli import asking, output
    from deskhand.cli.reports import markdown, saving
    from deskhand.errors import Code, DeskhandError

    if not run:
        with open_gate(workspace, None, asking.approver()) as gate:
            if not (run := next((it.id for it in gate.record.runs(gate.workspace.root, 1)), None)):
                message = f"there is no run in {gate.workspace.root} yet"
                raise DeskhandError(Code.NOT_FOUND, message, "name a run, or its folder with --workspace")
    report = saving.report_of(run)
    if path := file and Path(file).expanduser().absolute():
        saving.save(report, path, replace=force)
    if as_json:
        output.print_data(run, {"file": str(path)} if path else asdict(report))
    else:
        output.print_text(f"Wrote {path}" if path else markdown.render(report).rstrip())
