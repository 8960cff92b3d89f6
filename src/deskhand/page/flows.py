"""Gives the page the saved flows and the schedules, saves a flow, runs a schedule, and removes either."""

import subprocess
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from deskhand import text
from deskhand.automation.flow.file import parse_flow
from deskhand.automation.flow.save_run import flow_of_run
from deskhand.automation.input_table import name_key
from deskhand.errors import Code, DeskhandError
from deskhand.files.move import move_entry
from deskhand.files.write import write_atomically
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Run
from deskhand.i18n import msg
from deskhand.page.session import PageSession
from deskhand.redaction.passwords import is_label
from deskhand.schedule import registry, store
from deskhand.tools.desktop.targets import desktop_of
from deskhand.tools.flows import saved_flow


class FlowActions:
    """Holds the actions of the saved flows and the schedules. A flow is run as any other tool is."""

    def __init__(self, session: PageSession) -> None:
        self._session = session

    def flows(self) -> dict[str, Any]:
        """List the flows and the schedules, each with its last outcome. `notes` names the damaged ones."""
        with Run(self._session.gate, "preview") as run:
            listed = run.invoke("list_flows", {})
        flows = [
            each | {"last": self._last_outcome(each["name"]), "secrets": self._secrets(each["name"])}
            for each in listed["flows"]
        ]
        schedules, notes = [], list(listed.get("notes", ()))
        for name in store.names():
            try:
                schedules.append(registry.describe(name))
            except DeskhandError as error:
                notes.append(error.message)
        return {"flows": flows, "schedules": schedules, "notes": notes}

    def save_flow(self, run: str, name: str) -> None:
        """Save a run that entered a table, as `flow save --any-table` does."""
        self._refuse_read_only()
        gate, name = self._session.gate, name.strip()
        if not (path := saved_flow(gate, name)):
            raise DeskhandError(Code.INVALID_ARGS, msg("A flow needs a name with no dot or slash in it."))
        if path.exists():
            raise DeskhandError(
                Code.CONFLICT,
                msg("There is a flow named {name} already.", name=name),
                msg("Choose another name."),
            )
        with Run(gate, "preview") as started:
            source, _ = flow_of_run(gate, lambda: desktop_of(started), run, any_table=True)
        write_atomically(path, source.encode(), replace=False)

    def remove_flow(self, name: str) -> dict[str, str]:
        """Take a flow off the list. Its file is kept, since undo does not cover deskhand's home."""
        self._refuse_read_only()
        if not (path := saved_flow(self._session.gate, name)) or not path.is_file():
            raise DeskhandError(Code.NOT_FOUND, msg("No saved flow is named {name}.", name=name[:200]))
        if user := next((each for each in store.names() if store.load(each).flow in (name, str(path))), None):
            message = msg("The schedule {name} runs this flow.", name=user)
            raise DeskhandError(Code.CONFLICT, message, msg("Remove that schedule first."))
        kept = path.parent / "removed" / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.yaml"
        move_entry(path, kept)
        return {"kept": str(kept)}

    def run_schedule(self, name: str) -> None:
        """Start a schedule now, with the very command that the scheduler starts."""
        self._refuse_read_only()
        schedule = store.load(name)

        def work() -> None:
            before, quiet = store.last_outcome(name), subprocess.DEVNULL
            with subprocess.Popen(
                schedule.command, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE
            ) as child:
                try:
                    said = child.communicate()[1]
                except KeyboardInterrupt:
                    child.terminate()
                    child.communicate()
                    raise
            if child.returncode and store.last_outcome(name) == before:  # It never got to store an outcome.
                raise DeskhandError(Code.FAILED, said.decode(errors="replace").strip()[-2000:])

        self._session.worker.start("schedule", work, name=name)

    def remove_schedule(self, name: str) -> None:
        """Take a schedule out of the scheduler."""
        self._refuse_read_only()
        registry.remove(name)

    def _secrets(self, name: str) -> list[str]:
        """Return the parameters of a flow whose values must not be shown or kept."""
        gate = self._session.gate
        flow = parse_flow(text.decode((saved_flow(gate, name) or Path(name)).read_bytes()), name, gate.find)
        return [each for each in flow.parameters if name_key(each) in flow.secrets or is_label(each)]

    def _last_outcome(self, flow: str) -> dict[str, Any] | None:
        if not (call := self._session.gate.audit.last_real_call("run_flow", "flow", flow)):
            return None
        at = datetime.fromtimestamp(call.started).astimezone().isoformat(timespec="seconds")
        return {"at": at, "outcome": call.outcome, "message": call.message}

    def _refuse_read_only(self) -> None:
        if self._session.gate.mode == Mode.READ_ONLY:
            message = msg("The page was started in read-only mode.")
            raise DeskhandError(Code.DENIED, message, msg("Start it again with --mode ask."))
