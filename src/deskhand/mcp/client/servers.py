"""Hands the configured servers' tools to the gate. Each server starts when it is first needed."""

import logging
import threading
import time
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, Tool
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.mcp.client.session import Reply, Send, ServerSession

log = logging.getLogger(__name__)

SEPARATOR = "__"
LISTING_SECONDS = 15  # a list of all tools goes on without a server that needs longer
RETRY_SECONDS = 60  # and tries a failed one again, without waiting for it, this long after the last try


class McpServers:
    """Keeps one session with each configured server, and names its tools `SERVER__TOOL`."""

    def __init__(self, gate: Gate, config_file: str | None) -> None:
        self._gate = gate
        self._config_file = config_file
        self._sessions: dict[str, ServerSession] = {}
        self._tools: dict[str, tuple[object, list[Tool]]] = {}
        self._first_tried: dict[str, float] = {}
        self._warned: set[str] = set()
        self._lock = threading.RLock()
        self._closing = ExitStack()

    @cached_property
    def entries(self) -> dict[str, Any]:
        """Return each enabled server's entry in `mcp.json`, by the server's name."""
        from deskhand.mcp.client.config import configured_servers

        return configured_servers(self._config_file)

    def tools(self, wanted: str | None) -> list[Tool]:
        """Return the tools of the server that the name `wanted` belongs to, or of all if it is None."""
        if wanted is None:
            try:
                return self.tools_of(list(self.entries))
            except DeskhandError as error:
                self._warn(msg("no MCP server is used: {message}", message=error.message))
                return []
        if SEPARATOR not in wanted:
            return []
        names = [name for name in self.entries if wanted.startswith(name + SEPARATOR)]
        return [tool for name in names for tool in self._wrap_tools(name, self._ready_session(name))]

    def tools_of(self, names: list[str]) -> list[Tool]:
        """Start these servers side by side and return their tools. One that is late is left out."""
        sessions = {}
        for name in names:
            try:
                sessions[name] = self._session(name, retry_after=RETRY_SECONDS)
            except DeskhandError as error:
                self._warn(error.message)
        for name, session in sessions.items():
            finished = session.ready_or_failed.wait(
                self._first_tried[name] + LISTING_SECONDS - time.monotonic()
            )
            if not session.is_ready:
                reason = (
                    (session.failure or msg("it has stopped")) if finished else msg("it is still starting")
                )
                self._warn(_degraded(name, reason).message)
        # One that crashed keeps its tools in the list, since calling one starts it again.
        return [tool for name, session in sessions.items() for tool in self._wrap_tools(name, session)]

    def request(self, name: str, send: "Send[Reply]", call: Call | None = None) -> "Reply":
        """Make a request of a server, and once more in a new session if it had forgotten the old one."""
        from deskhand.mcp.client.session import SessionExpiredError

        for _ in range(2):
            try:
                return self._ready_session(name).request(send, call)
            except SessionExpiredError:
                continue
            except DeskhandError as error:
                error.details = self._gate.masker.data(error.details)
                raise
        raise _degraded(name, msg("it forgets each session at once"))

    def announcing(self, capability: str, name: str | None = None) -> list[str]:
        """Start one server, or all, and return the names of those that announce a capability."""
        from deskhand.mcp.client.config import check_names

        if name is not None:
            check_names(self._config_file, self.entries, [name])
            return [name] if self._ready_session(name).announces(capability) else []
        self.tools_of(list(self.entries))
        return [name for name, it in self._sessions.items() if it.is_ready and it.announces(capability)]

    def close(self) -> None:
        """End every session, and the servers that were started for them."""
        with self._lock:
            self._closing.close()

    @cached_property
    def _portal(self) -> Any:
        from deskhand.mcp.client.session import start_loop

        return start_loop(self._closing)

    def _session(self, name: str, retry_after: float = 0) -> "ServerSession":
        """Return a server's session. A failed one is replaced if it began over `retry_after` seconds ago."""
        from deskhand.mcp.client.config import login_command, resolve
        from deskhand.mcp.client.session import ServerSession

        with self._lock:
            if self._gate.closed:
                raise DeskhandError(Code.INTERRUPTED, msg("deskhand is closing"))
            old = self._sessions.get(name)
            has_failed = old and old.ready_or_failed.is_set() and not old.is_ready
            if old and (not has_failed or time.monotonic() < old.started + retry_after):
                return old
            try:
                entry = resolve(self.entries[name], self._gate.workspace.root)
            except DeskhandError as error:
                raise _degraded(name, error.message) from None
            for secret in entry.secrets():
                self._gate.masker.add(secret)
            self._gate.passwords.add(entry.secrets())
            self._sessions[name] = ServerSession(entry, self._portal, login_command(name, self._config_file))
            self._first_tried.setdefault(name, time.monotonic())
            return self._sessions[name]

    def _ready_session(self, name: str) -> "ServerSession":
        """Wait until a server's session is ready, or raise the reason why it failed."""
        session = self._session(name)
        session.ready_or_failed.wait()
        if not session.is_ready:
            session.ended.wait()
            output = self._gate.redacted(session.last_output)
            error = _degraded(name, self._gate.redacted(session.failure), output=output)
            if session.needs_login:
                error.hint = msg("the user must run `{login_command}`", login_command=session.login_command)
            raise error
        return session

    def _wrap_tools(self, name: str, session: "ServerSession") -> list[Tool]:
        """Return a server's tools as deskhand's. They are built again only when its list changes."""
        from deskhand.mcp.client.content import render
        from deskhand.mcp.client.remote_tool import RemoteTool
        from deskhand.mcp.client.resources import resource_tools

        listed = session.tools
        known, tools = self._tools.get(name, (None, []))
        has_resources = session.has_resources
        if (listed, has_resources) != known and (listed or session.is_ready):
            tools = [
                RemoteTool(
                    name=name + SEPARATOR + tool.name,
                    description=tool.description or tool.title or "",
                    function=partial(self._call, name, tool.name),
                    effect=Effect.EXTERNAL,
                    group=name,
                    untrusted=True,
                    render=render,
                    schema=tool.input_schema,
                    local=bool(session.config.command),
                    folder=session.config.cwd,
                )
                for tool in listed
            ]
            if has_resources:
                tools += resource_tools(name + SEPARATOR, name, session, partial(self.request, name))
            self._tools[name] = (listed, has_resources), tools
            for tool, fault in session.invalid_tools.items():
                self._warn(
                    msg(
                        "the tool {name}{separator}{tool} is left out, as its entry is wrong: {fault}",
                        name=name,
                        separator=SEPARATOR,
                        tool=tool,
                        fault=fault,
                    )
                )
        return tools

    def _call(self, name: str, tool: str, call: Call, args: Data) -> Any:
        return self.request(
            name,
            lambda client, on_progress: client.call_tool(tool, args, progress_callback=on_progress),
            call,
        )

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", repr(self._gate.masker.text(message))[1:-1])


def _degraded(name: str, reason: str, **details: str) -> DeskhandError:
    message = msg("the MCP server {name} is degraded: {reason}", name=name, reason=reason)
    return DeskhandError(
        Code.FAILED, message, msg("`deskhand mcp doctor {name}` says more", name=name), details
    )
