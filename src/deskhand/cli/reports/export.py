"""Finds a run in any workspace, and writes its report to a file."""

from contextlib import closing
from pathlib import Path

from deskhand import config
from deskhand.audit import AuditLog
from deskhand.cli.reports import content
from deskhand.database import Database
from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.workspace import Workspace
from deskhand.home import home
from deskhand.i18n import msg
from deskhand.redaction.keys import Masker


def workspace_of(run: str) -> Path:
    """Return the workspace in which a run took place. It may have been deleted since."""
    with closing(Database(home())) as database:
        return AuditLog(database, Masker()).run(run).workspace


def report_of(run: str) -> content.RunReport:
    """Build the report of a run in any workspace."""
    with Gate([], config.load(), Workspace(workspace_of(run)), Mode.READ_ONLY, None) as gate:
        return content.gather(gate, run)


def save(report: content.RunReport, path: Path, *, replace: bool) -> None:
    """Write a report as HTML or Markdown, as the file's suffix says."""
    if path.suffix.lower() == ".html":
        from deskhand.cli.reports.page import render
    elif path.suffix.lower() == ".md":
        from deskhand.cli.reports.markdown import render
    else:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{name} ends in neither .md nor .html", name=path.name),
            msg("choose one of them"),
        )
    try:
        write_atomically(path, render(report).encode("utf-8", "backslashreplace"), replace=replace)
    except FileExistsError:
        raise DeskhandError(
            Code.CONFLICT, msg("{path} exists", path=path), msg("choose another name, or pass --force")
        ) from None
