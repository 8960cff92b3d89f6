"""Lets the page call tools with no model: to look at something, to do a job, or to take in a dropped file."""

import filecmp
import itertools
import threading
from dataclasses import asdict
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from deskhand.automation.job_log import JobLog
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Run
from deskhand.gate.tool import Data
from deskhand.i18n import msg
from deskhand.page.session import PageSession

ReadTool = Literal["list_directory", "read_table", "read_file", "ui_list_windows", "describe_form"]
JobTool = Literal["fill_form", "run_flow", "move_files"]

# The click is approval enough to open these. To open another kind of file may be to run it, which asks.
_DOCUMENTS = (
    ".xlsx",
    ".ods",
    ".csv",
    ".tsv",
    ".docx",
    ".odt",
    ".pptx",
    ".pdf",
    ".txt",
    ".md",
    ".png",
    ".jpg",
)


class ToolActions:
    """Holds the actions that are a call of one tool."""

    def __init__(self, session: PageSession) -> None:
        self._session = session
        self._one_job = threading.Lock()  # A dry run takes the form's lock too, and would fail a real one.

    def look(self, tool: ReadTool, args: dict[str, Any]) -> Data:
        """Call a tool that only reads. The audit log has the call, and the history does not."""
        return self._invoke("preview", tool, args)

    def preview(self, tool: JobTool, args: dict[str, Any]) -> Data:
        """Return a job's dry run."""
        with self._one_job:
            return self._invoke("preview", tool, args | {"dry_run": True})

    def open_file(self, path: str) -> None:
        """Open a file in its usual program. The page itself never serves one, so none can run in it."""
        gate = self._session.gate
        real = gate.workspace.resolve(path)
        is_agreed = real.suffix.lower() in _DOCUMENTS and gate.workspace.holds(real)
        with Run(gate, "preview", approve=(lambda _question: True) if is_agreed else None) as run:
            run.invoke("open_path", {"path": str(real)})

    def start(self, tool: JobTool, args: dict[str, Any]) -> None:
        """Start a job, whose progress and outcome go on the board."""
        gate, worker = self._session.gate, self._session.worker
        secrets = ("values",) if tool == "run_flow" and "values" in args else ()

        def work() -> Data:
            with self._one_job, Run(gate, "page") as run:
                try:
                    return run.invoke(tool, args, secrets=secrets, on_progress=worker.progress)
                finally:
                    jobs = JobLog(gate.database).of_run(run.id)
                    worker.report(run=run.id, jobs=list(map(asdict, jobs)))

        worker.start(tool, work, args={name: value for name, value in args.items() if name not in secrets})

    def add_file(self, name: str, upload: Path) -> Data:
        """Put an upload into the workspace under a free name, unless the very same file is there already."""
        workspace, given = self._session.gate.workspace, PureWindowsPath(name)
        if given.name != name or name in ("", "..", "~"):
            raise DeskhandError(Code.INVALID_ARGS, msg("{name} is not the name of a file.", name=name[:200]))
        for number in itertools.count(2):
            path = workspace.resolve(name, follow_link=False)
            if not (path.exists() or path.is_symlink()):
                break
            if path.is_file() and filecmp.cmp(path, upload, shallow=False):
                return {"path": workspace.show(path)}
            name = f"{given.stem} ({number}){given.suffix}"
        return self._invoke("page", "add_dropped_file", {"path": name, "upload": upload.name})

    def _invoke(self, entry_point: str, tool: str, args: Data) -> Data:
        with Run(self._session.gate, entry_point) as run:
            return run.invoke(tool, args)
