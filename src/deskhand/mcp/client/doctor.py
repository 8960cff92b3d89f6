"""Finds the step at which a server fails."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskhand.errors import Code, DeskhandError
from deskhand.mcp.client.config import config_path, configured_servers, resolve
from deskhand.redaction.keys import Masker
from deskhand.redaction.passwords import Passwords

if TYPE_CHECKING:
    from deskhand.mcp.client.session import ServerSession

STEPS = STARTS, LISTS, MATCHES, FITS = (
    "the process starts",
    "it lists tools",
    "replies match their requests",
    "arguments fit the schema",
)
_FIXES = {
    STARTS: "check its `command`, `args`, `env` or `url` in mcp.json, and try that by hand",
    LISTS: "check that it is an MCP server, and its `headers`; if it is slow to start, raise its `timeout`",
    MATCHES: "the server is at fault: update it, or tell its makers",
    FITS: "correct the arguments; if the schema is at fault, tell the server's makers",
}

SampleCall = tuple[str, Any]  # a tool's name, and arguments to check against its schema


@dataclass(frozen=True)
class ServerDiagnosis:
    name: str
    tools: tuple[str, ...] = ()
    failed: str | None = None  # one of STEPS
    reason: str = ""
    last_words: str = ""

    @property
    def ok(self) -> bool:
        return self.failed is None

    @property
    def summary(self) -> str:
        if self.failed:
            return f"degraded at step {STEPS.index(self.failed) + 1}, {self.failed}: {self.reason}"
        return f"{len(self.tools)} tool{'s' * (len(self.tools) != 1)}"

    @property
    def fix(self) -> str:
        return _FIXES.get(self.failed or "", "")

    @property
    def steps(self) -> dict[str, str]:
        passed = STEPS.index(self.failed) if self.failed else len(STEPS)
        outcomes = ["ok"] * passed + ["failed"] + ["not tried"] * len(STEPS)
        return dict(zip(STEPS, outcomes, strict=False))


def diagnose_servers(
    config_file: str | None, workspace: Path, names: Iterable[str] = (), trial: SampleCall | None = None
) -> list[ServerDiagnosis]:
    """Starts the named servers, or all, side by side. None of their tools is called."""
    entries = configured_servers(config_file)
    names = list(names) or list(entries)
    if unknown := [name for name in names if name not in entries]:
        hint = f"it has: {', '.join(entries)}" if entries else "`deskhand mcp add` adds one"
        raise DeskhandError(Code.NOT_FOUND, f"{config_path(config_file)} has no server {unknown[0]!r}", hint)
    if not names:
        return []

    from deskhand.mcp.client.session import ServerSession, start_loop

    reports, links = {}, {}
    with ExitStack() as closing:
        portal = start_loop(closing)
        for name in names:
            try:
                links[name] = ServerSession(resolve(entries[name], workspace), portal)
            except DeskhandError as error:
                reports[name] = ServerDiagnosis(name, failed=STARTS, reason=error.message)
        for name, link in links.items():
            link.settled.wait()
            reports[name] = _report(name, link, trial)
    return [reports[name] for name in names]


def _report(name: str, link: "ServerSession", trial: SampleCall | None) -> ServerDiagnosis:
    report = ServerDiagnosis(name, tuple(tool.name for tool in link.tools))
    if not (fault := _fault(link, trial)):
        return report
    masker, passwords = Masker(), Passwords()
    passwords.add(link.entry.secrets())
    reason, last_words = (passwords.text(masker.text(it)) for it in (fault[1], link.last_words))
    return replace(report, failed=fault[0], reason=reason, last_words=last_words)


def _fault(link: "ServerSession", trial: SampleCall | None) -> tuple[str, str] | None:
    mismatch = link.mismatch() if link.up else ""
    if strays := list(link.trace.stray_replies):
        return MATCHES, f"it sent a reply with the id {strays[0]!r}, for which no request was waiting"
    if mismatch:
        return MATCHES, mismatch
    if link.up:
        return (FITS, misfit) if (misfit := _misfit(link, trial)) else None
    link.ended.wait()
    died = not link.greeted and link.failure.startswith("it exited")
    return STARTS if died or not link.trace.reached else LISTS, link.failure


def _misfit(link: "ServerSession", trial: SampleCall | None) -> str:
    from deskhand.mcp.client.remote_tool import argument_faults, schema_fault, with_defaults

    schemas = {tool.name: tool.input_schema for tool in link.tools}
    faults = [f"{name}: {fault}" for name, schema in schemas.items() if (fault := schema_fault(schema))]
    faults += [f"{name} is left out: {fault}" for name, fault in link.left_out.items()]
    if trial:
        name, args = trial
        schema = schemas.get(name)
        fault = argument_faults(schema, with_defaults(schema, args)) if schema else "there is no such tool"
        faults += [f"{name}: {fault}"] if fault else []
    return "; ".join(faults[-10:])
