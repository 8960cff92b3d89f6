"""The configured servers as a source of tools. Each starts when it is first needed."""

import logging
import threading
import time
from contextlib import ExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data, Tool

if TYPE_CHECKING:
    from deskhand.mcp.client.session import ServerSession

log = logging.getLogger(__name__)

SEPARATOR = "__"
LISTING_SECONDS = 15  # a list of all tools goes on without a server that needs longer
RETRY_SECONDS = 60  # and tries a failed one again, without waiting for it, this long after the last try


class McpServers:
    def __init__(self, gate: Gate, config_file: str | None) -> None:
        self._gate = gate
        self._config_file = config_file
        self._links: dict[str, ServerSession] = {}
        self._tools: dict[str, tuple[object, list[Tool]]] = {}
        self._first_tried: dict[str, float] = {}
        self._warned: set[str] = set()
        self._lock = threading.RLock()
        self._closing = ExitStack()

    @cached_property
    def entries(self) -> dict[str, Any]:
        from deskhand.mcp.client.config import configured_servers

        return configured_servers(self._config_file)

    def tools(self, wanted: str | None) -> list[Tool]:
        if wanted is None:
            try:
                return self.tools_of(list(self.entries))
            except DeskhandError as error:
                self._warn(f"no MCP server is used: {error.message}")
                return []
        names = (
            [name for name in self.entries if wanted.startswith(name + SEPARATOR)]
            if SEPARATOR in wanted
            else []
        )
        return [tool for name in names for tool in self._offered(name, self._connected(name))]

    def tools_of(self, names: list[str]) -> list[Tool]:
        """Starts these servers side by side. One that is not up in time is degraded, and left out."""
        links = {}
        for name in names:
            try:
                links[name] = self._link(name, retry_after=RETRY_SECONDS)
            except DeskhandError as error:
                self._warn(error.message)
        for name, link in links.items():
            settled = link.settled.wait(self._first_tried[name] + LISTING_SECONDS - time.monotonic())
            if not link.up:
                reason = (link.failure or "it has stopped") if settled else "it is still starting"
                self._warn(_degraded(name, reason).message)
        # One that crashed keeps its tools in the list, since calling one starts it again.
        return [tool for name, link in links.items() for tool in self._offered(name, link)]

    def close(self) -> None:
        with self._lock:
            self._closing.close()

    @cached_property
    def _portal(self) -> Any:
        from deskhand.mcp.client.session import start_loop

        return start_loop(self._closing)

    def _link(self, name: str, retry_after: float = 0) -> "ServerSession":
        from deskhand.mcp.client.config import resolve
        from deskhand.mcp.client.session import ServerSession

        with self._lock:
            if self._gate.closed:
                raise DeskhandError(Code.INTERRUPTED, "deskhand is closing")
            old = self._links.get(name)
            if old and (old.up or not old.settled.is_set() or time.monotonic() < old.started + retry_after):
                return old
            try:
                entry = resolve(self.entries[name], self._gate.workspace.root)
            except DeskhandError as error:
                raise _degraded(name, error.message) from None
            for secret in entry.secrets():
                self._gate.masker.add(secret)
            self._gate.passwords.add(entry.secrets())
            self._links[name] = ServerSession(entry, self._portal)
            self._first_tried.setdefault(name, time.monotonic())
            return self._links[name]

    def _connected(self, name: str) -> "ServerSession":
        link = self._link(name)
        link.settled.wait()
        if not link.up:
            link.ended.wait()
            error = _degraded(name, self._gate.redacted(link.failure))
            error.details["output"] = self._gate.redacted(link.last_words)
            raise error
        return link

    def _offered(self, name: str, link: "ServerSession") -> list[Tool]:
        from deskhand.mcp.client.remote_tool import RemoteTool, render

        listed = link.tools
        known, tools = self._tools.get(name, (None, []))
        if listed is not known and (listed or link.up):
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
                    local=bool(link.entry.command),
                    folder=link.entry.cwd,
                )
                for tool in listed
            ]
            self._tools[name] = listed, tools
            for tool, fault in link.left_out.items():
                self._warn(f"the tool {name}{SEPARATOR}{tool} is left out, as its entry is wrong: {fault}")
        return tools

    def _call(self, name: str, tool: str, call: Call, args: Data) -> Any:
        from deskhand.mcp.client.session import SessionExpiredError

        for _ in range(2):
            try:
                return self._connected(name).call(tool, args, call)
            except SessionExpiredError:
                continue
            except DeskhandError as error:
                error.details = self._gate.masker.data(error.details)
                raise
        raise _degraded(name, "it forgets each session at once")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", repr(self._gate.masker.text(message))[1:-1])


def _degraded(name: str, reason: str) -> DeskhandError:
    message = f"the MCP server {name} is degraded: {reason}"
    return DeskhandError(Code.FAILED, message, f"`deskhand mcp doctor {name}` says more")
