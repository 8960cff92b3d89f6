"""Gives a running tool its access to the rest of deskhand."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Intent
from deskhand.gate.policy.rules import Rule
from deskhand.gate.redaction import TypedText
from deskhand.gate.workspace import Workspace

if TYPE_CHECKING:  # A gate starts runs and a run makes calls, so those modules import this one.
    from deskhand.gate.gate import Gate
    from deskhand.gate.run import Run
    from deskhand.gate.undo.log import ChangeLog

Progress = Callable[[int, int | None, str], None]


@dataclass
class Call:
    """Holds one invocation of a tool. A tool's function gets it by naming a parameter `call`."""

    run: "Run"
    tool: str
    args: Any  # as given, with secrets blanked
    step: int
    id: int  # in the record
    parent: "Call | None"
    cancelled: threading.Event
    on_progress: Progress | None
    secret: bool = False  # an argument is a secret, so no result or error may repeat it
    typed: TypedText | None = None
    has_passwords: bool = False  # it has met some, so its result is searched for them
    approved: bool = False  # someone said yes, which covers the calls that this one makes
    granted: set[Rule] = field(default_factory=set)  # what that yes was about
    rule: str = ""  # what decided it
    prepared: Any = None  # what the tool's intent worked out, so that it does just what was approved
    notes: list[str] = field(default_factory=list)  # added to the result's data as `notes`

    @property
    def gate(self) -> "Gate":
        """Return the gate, which holds the policy, the settings and all that outlives this call."""
        return self.run.gate

    @property
    def run_id(self) -> str:
        """Return the id of the run that this call is a step of."""
        return self.run.id

    @property
    def workspace(self) -> Workspace:
        """Return the workspace, in which relative paths start."""
        return self.run.gate.workspace

    def invoke(self, name: str, args: dict[str, Any], *, secrets: tuple[str, ...] = ()) -> dict[str, Any]:
        """Call another tool as a part of this step. Deny rules still hold for it."""
        return self.run.invoke(name, args, parent=self, secrets=secrets)

    def authorize(self, intent: Intent) -> None:
        """Put a subject that turns up in mid-call, such as a redirect's domain, to the policy."""
        self.run.authorize(self, intent)

    def objections(self, intent: Intent) -> str | None:
        """Return why the policy would not allow the intent unasked, or None if it would."""
        decision = self.gate.policy.decide(self.tool, intent, self.gate.mode)
        return None if decision.action == "allow" else "; ".join(decision.reasons)

    def redact(self, passwords: Iterable[str]) -> None:
        """Keep these texts out of the record, and out of this call's errors and result."""
        found = list(passwords)
        call: Call | None = self
        while found and call:
            call.has_passwords = True
            call = call.parent
        self.gate.redact(self.run.id, found)

    def may_read(self, path: Path) -> bool:
        """Tell whether a file that this call came upon, rather than named, may be read unasked."""
        return self.gate.policy.may_read(self.tool, path)

    def read_filter(self) -> Callable[[str], bool]:
        """Return a faster `may_read` for a walk over many files, which takes paths as text."""
        return self.gate.policy.read_filter(self.tool)

    def change_log(self) -> "ChangeLog":
        """Return the undo log, with what background jobs have changed so far."""
        if not self.parent:  # Otherwise a step is under way, and holds the folders.
            self.gate.journal.catch_up()
        return self.gate.journal.log

    def progress(self, done: int, total: int | None = None, message: str = "") -> None:
        """Report how far the call has got, if its caller listens."""
        if self.on_progress:
            self.on_progress(done, total, message)

    def checkpoint(self) -> None:
        """Stop here if the caller has cancelled. Long loops call it where stopping is safe."""
        if self.cancelled.is_set():
            raise DeskhandError(Code.INTERRUPTED, f"{self.tool} was cancelled", "check how far it got")
