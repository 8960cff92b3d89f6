"""Finds the step at which an MCP server fails, for `deskhand mcp doctor`."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deskhand.errors import DeskhandError
from deskhand.i18n import joined, msg, plural
from deskhand.mcp.client.config import check_names, configured_servers, login_command, resolve
from deskhand.redaction.keys import Masker
from deskhand.redaction.passwords import Passwords

if TYPE_CHECKING:
    from deskhand.mcp.client.session import ServerSession

STEPS = STARTS, LISTS, MATCHES, FITS = (
    msg("the process starts"),
    msg("it lists tools"),
    msg("replies match their requests"),
    msg("arguments fit the schema"),
)
_FIXES = {
    STARTS: msg("check its `command`, `args`, `env` or `url` in mcp.json, and try that by hand"),
    LISTS: msg(
        "check that it is an MCP server, and its `headers`; if it is slow to start, raise its `timeout`"
    ),
    MATCHES: msg("the server is at fault: update it, or tell its makers"),
    FITS: msg("correct the arguments; if the schema is at fault, tell the server's makers"),
}

SampleCall = tuple[str, Any]  # a tool's name, and arguments to check against its schema


@dataclass(frozen=True)
class ServerDiagnosis:
    """Holds what was found about one server. `last_words` is the end of its output."""

    name: str
    tools: tuple[str, ...] = ()
    failed: str | None = None  # one of STEPS
    reason: str = ""
    last_words: str = ""
    also: tuple[str, ...] = ()  # "resources" and "prompts", if it has them
    login: str = ""  # the command to run, if it fails for want of a login

    @property
    def ok(self) -> bool:
        """Tell whether the server passed every step."""
        return self.failed is None

    @property
    def summary(self) -> str:
        """Say in one line how many tools the server has, or where it fails."""
        if self.failed:
            return msg(
                "degraded at step {number}, {step}: {reason}",
                number=STEPS.index(self.failed) + 1,
                step=self.failed,
                reason=self.reason,
            )
        return joined(", ", [plural("{count} tool", "{count} tools", len(self.tools)), *self.also])

    @property
    def fix(self) -> str:
        """Say what to try for the step that failed."""
        return msg("run `{login}`", login=self.login) if self.login else _FIXES.get(self.failed or "", "")

    @property
    def steps(self) -> dict[str, str]:
        """Return the outcome of each step: "ok", "failed" or "not tried"."""
        passed = STEPS.index(self.failed) if self.failed else len(STEPS)
        outcomes = [msg("ok")] * passed + [msg("failed")] + [msg("not tried")] * len(STEPS)
        return dict(zip(STEPS, outcomes, strict=False))


def diagnose_servers(
    config_file: str | None, workspace: Path, names: Iterable[str] = (), sample: SampleCall | None = None
) -> list[ServerDiagnosis]:
    """Start the named servers, or all, side by side and check each. None of their tools is called."""
    entries = configured_servers(config_file)
    names = list(names) or list(entries)
    check_names(config_file, entries, names)
    if not names:
        return []

    from deskhand.mcp.client.session import ServerSession, start_loop

    diagnoses, sessions = {}, {}
    with ExitStack() as closing:
        portal = start_loop(closing)
        for name in names:
            try:
                sessions[name] = ServerSession(
                    resolve(entries[name], workspace), portal, login_command(name, config_file)
                )
            except DeskhandError as error:
                diagnoses[name] = ServerDiagnosis(name, failed=STARTS, reason=error.message)
        for name, session in sessions.items():
            session.ready_or_failed.wait()
            diagnoses[name] = _diagnose(name, session, sample)
    return [diagnoses[name] for name in names]


def _diagnose(name: str, session: "ServerSession", sample: SampleCall | None) -> ServerDiagnosis:
    offered = {"resources": session.has_resources, "prompts": session.is_ready and _has_prompts(session)}
    also = tuple(kind for kind, is_offered in offered.items() if is_offered)
    diagnosis = ServerDiagnosis(name, tuple(tool.name for tool in session.tools), also=also)
    if not (fault := _failed_step(session, sample)):
        return diagnosis
    masker, passwords = Masker(), Passwords()
    passwords.add(session.config.secrets())
    reason, last_words = (passwords.text(masker.text(it)) for it in (fault[1], session.last_output))
    login = session.login_command if session.needs_login else ""
    return replace(diagnosis, failed=fault[0], reason=reason, last_words=last_words, login=login)


def _has_prompts(session: "ServerSession") -> bool:
    from deskhand.mcp.client.prompts import lists_any

    try:
        return session.announces("prompts") and session.request(lists_any)
    except DeskhandError:
        return False


def _failed_step(session: "ServerSession", sample: SampleCall | None) -> tuple[str, str] | None:
    """Return the first step that the server fails and the reason, or None if it passes all."""
    mismatch = session.check_replies() if session.is_ready else ""
    if stray_ids := list(session.log.stray_replies):
        return MATCHES, msg(
            "it sent a reply with the id {stray_ids!r}, for which no request was waiting",
            stray_ids=stray_ids[0],
        )
    if mismatch:
        return MATCHES, mismatch
    if session.is_ready:
        return (FITS, faults) if (faults := _schema_faults(session, sample)) else None
    session.ended.wait()
    died = session.exited and not session.initialized
    step = STARTS if died or not session.log.connected else LISTS
    return step, session.failure


def _schema_faults(session: "ServerSession", sample: SampleCall | None) -> str:
    """Say what is wrong with the tools' schemas, and with the sample call's arguments."""
    from deskhand.mcp.client.remote_tool import argument_faults, schema_fault, with_defaults

    schemas = {tool.name: tool.input_schema for tool in session.tools}
    faults = [f"{name}: {fault}" for name, schema in schemas.items() if (fault := schema_fault(schema))]
    faults += [
        msg("{name} is left out: {fault}", name=name, fault=fault)
        for name, fault in session.invalid_tools.items()
    ]
    if sample:
        name, args = sample
        schema = schemas.get(name)
        fault = (
            argument_faults(schema, with_defaults(schema, args)) if schema else msg("there is no such tool")
        )
        faults += [f"{name}: {fault}"] if fault else []
    return "; ".join(faults[-10:])
