import click

from deskhand.cli import options


@click.command("doctor")
@options.workspace
@options.mcp_config
@options.as_json
def command(workspace: str | None, mcp_config: str | None, as_json: bool) -> None:
    """Check the set-up, and say how to mend what is wrong.

    \b
      deskhand doctor
      deskhand doctor --workspace ~/Documents --json
    """
    from dataclasses import asdict

    from deskhand.cli import checks, output
    from deskhand.errors import Code, DeskhandError

    findings = []
    for finding in checks.examine(workspace, mcp_config):
        findings.append(finding)
        if not as_json:
            fix = f"\n{'':23}fix: {finding.fix}" if finding.fix else ""
            output.print_text(f"{finding.status:9}{finding.name:14}{finding.summary}{fix}")
    data = {"checks": [asdict(finding) for finding in findings]}
    if failed := [finding.name for finding in findings if finding.status == "failed"]:
        raise DeskhandError(
            Code.FAILED, f"needs mending: {', '.join(failed)}", "each check gives its fix", data
        )
    if as_json:
        output.print_data(None, data)
