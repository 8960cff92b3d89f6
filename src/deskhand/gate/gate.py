"""Binds a table of tools to a workspace, a mode and a policy."""

import difflib
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, cast

from deskhand.audit import AuditLog
from deskhand.config import Config
from deskhand.database import Database, before_running
from deskhand.errors import Code, DeskhandError
from deskhand.gate.policy.approval import Approver
from deskhand.gate.policy.decisions import Mode, Policy
from deskhand.gate.redaction import erase_passwords
from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data, Tool
from deskhand.gate.undo.locks import has_locks
from deskhand.gate.workspace import Workspace
from deskhand.home import home
from deskhand.i18n import msg
from deskhand.redaction.keys import Masker
from deskhand.redaction.passwords import SHORTEST_PASSWORD, Passwords

if TYPE_CHECKING:
    from deskhand.gate.undo.journal import Journal

Resource = TypeVar("Resource")


class ToolSource(Protocol):
    """Supplies tools that cost something to load, and so load only when one is wanted."""

    def tools(self, wanted: str | None) -> Iterable[Tool]:
        """Return all of the source's tools, or at least the one named `wanted` if it has that one."""


class Gate:
    """Owns what runs share: the tools, the policy, the audit log and the resources.

    It lives as long as a chat, a task or a server, and may see many runs, from many threads.
    """

    def __init__(
        self,
        tools: Iterable[Tool],
        config: Config,
        workspace: Workspace,
        mode: Mode,
        approve: Approver | None,
    ) -> None:
        self.config = config
        self.workspace = workspace
        self.mode = mode
        self.approve = approve
        self.home = home()
        self.masker = Masker(config.key_variables())
        self.passwords = Passwords()
        self.policy = Policy(workspace, self.home, self.masker)
        self.tools: dict[str, Tool] = {}
        self.unoffered: set[str] = set()  # the tools that an MCP client was not given, so no hint names them
        self._aliases: dict[str, Tool] = {}
        self.sources: list[ToolSource] = []
        self.add(tools)
        with before_running():
            self.database = Database(self.home)
            self.audit = AuditLog(self.database, self.masker, self.passwords)
            self.reads = ReadTracker(self.database)
        self._resources: dict[Callable[[Gate], Any], Any] = {}
        self.closed = False
        self._lock = threading.RLock()
        self._closing = ExitStack()
        self._closing.callback(self.database.close)
        if mode != Mode.READ_ONLY:
            with before_running():
                if has_locks(self.home):  # a crash may have left a step or an undo half done
                    self.journal.locks.recover([str(workspace.root)])

    @property
    def journal(self) -> "Journal":
        """Return the undo journal. It opens on first use, so a run that only reads never loads it."""
        return self.resource(_open_journal)

    def writable_journal(self) -> "Journal":
        """Return the journal for an undo or a redo. Raises DENIED if the mode forbids changing files."""
        if self.mode == Mode.READ_ONLY:
            hint = msg("read-only mode forbids it; use --mode ask")
            raise DeskhandError(Code.DENIED, msg("undo and redo change files"), hint)
        return self.journal

    def add(self, tools: Iterable[Tool]) -> None:
        """Register tools. Raises CONFLICT if a name is taken, also by an alias."""
        for tool in tools:
            if tool.name in self.tools or tool.name in self._aliases:
                raise DeskhandError(
                    Code.CONFLICT,
                    msg("two tools are named {name}", name=tool.name),
                    msg("rename one of them"),
                )
            self.tools = self.tools | {tool.name: tool}
            self._aliases |= dict.fromkeys(tool.aliases, tool)

    def all_tools(self) -> list[Tool]:
        """Return every tool, which loads those of each source."""
        return [*self.tools.values(), *(tool for source in self.sources for tool in source.tools(None))]

    def find(self, name: str) -> tuple[Tool, Data]:
        """Return the tool that a name stands for, and the arguments that the name presets."""
        if tool := self.tools.get(name) or self._aliases.get(name):
            return tool, tool.aliases.get(name, {})
        loaded = {tool.name: tool for source in self.sources for tool in source.tools(name)}
        if name in loaded:
            return loaded[name], {}
        near = difflib.get_close_matches(name[:100], [*self.tools, *self._aliases, *loaded], n=3)
        hint = (
            msg("did you mean {near}?", near=" or ".join(near))
            if near
            else msg("`deskhand tools` lists them")
        )
        raise DeskhandError(
            Code.INVALID_ARGS, msg("there is no tool {name!r}", name=name[:100]), hint, {"nearest": near}
        )

    def redact(self, run: str, values: Iterable[str]) -> None:
        """Keep these passwords out of the audit log from now on, and erase them where they are already."""
        if new := self.passwords.add(it for it in values if len(it) >= SHORTEST_PASSWORD):
            erase_passwords(self.database, self.home, run, new)

    def redacted(self, text: str) -> str:
        """Mask keys and passwords alike, for a text that is stored or is an error."""
        return self.passwords.text(self.masker.text(text))

    def forget(self) -> None:
        """Begin a new chat: drop what was allowed for the last one, and what it read."""
        self.policy.forget()
        self.reads = ReadTracker(self.database)

    def resource(self, make: Callable[["Gate"], Resource]) -> Resource:
        """Return what `make` builds. It is built once for this gate, and closed with it if it can be."""
        with self._lock:
            if make not in self._resources:
                self._resources[make] = made = make(self)
                if close := getattr(made, "close", None):
                    self._closing.callback(close)
            return cast(Resource, self._resources[make])

    def borrow(self, lender: "Gate", make: Callable[["Gate"], Resource]) -> Resource:
        """Use and return another gate's resource, which stays that gate's to close."""
        self._resources[make] = borrowed = lender.resource(make)
        return borrowed

    def close(self) -> None:
        """Close the resources, the newest first, and then the database."""
        self.closed = True
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _open_journal(gate: Gate) -> "Journal":
    from deskhand.gate.undo.journal import Journal

    return Journal(gate.database, gate.audit, gate.home, gate.workspace, gate.config.undo, gate.policy)
