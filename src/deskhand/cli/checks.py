"""What `deskhand doctor` looks at. To add a check, write a function and list it in `CHECKS`."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from deskhand import config
from deskhand.assemble import open_gate
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.commands import Commands
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy import Mode
from deskhand.gate.sensitive import WORKSPACE_POLICY
from deskhand.places import home

Status = Literal["ok", "warning", "failed"]

_LEAST_FREE_BYTES = 500_000_000


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    summary: str
    fix: str = ""


@dataclass(frozen=True)
class Check:
    name: str
    look: Callable[
        [Gate, str | None], str
    ]  # given `--mcp-config`; says what it found, or raises with the fix
    needed: bool = True  # if not, deskhand is still of use without, and a failure is a warning


def examine(workspace: str | None, mcp_config: str | None) -> Iterator[Finding]:
    yield (settings := _finding("config", _config))
    if settings.status != "ok":
        return
    try:
        gate = open_gate(workspace, Mode.AUTO, mcp_config=mcp_config)
    except DeskhandError as error:
        yield Finding("workspace", "failed", error.message, error.hint)
        return
    with gate:
        for check in CHECKS:
            yield _finding(check.name, partial(check.look, gate, mcp_config), needed=check.needed)


def _finding(name: str, look: Callable[[], str], *, needed: bool = True) -> Finding:
    try:
        return Finding(name, "ok", look())
    except Exception as error:
        failure = explain(error)
        return Finding(name, "failed" if needed else "warning", failure.message, failure.hint)


def _config() -> str:
    config.load()
    file = home() / "config.toml"
    return str(file) if file.exists() else f"the defaults; there is no {file}"


def _workspace(gate: Gate, _mcp_config: str | None) -> str:
    root = gate.workspace.root
    if not os.access(root, os.R_OK | os.W_OK | os.X_OK):
        hint = "change its permissions, or name another with --workspace"
        raise DeskhandError(Code.FAILED, f"this user cannot both read and write {root}", hint)
    for folder in (root, gate.home):
        if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
            message = f"the disk of {folder} has {free / 1e6:,.0f} MB free"
            raise DeskhandError(
                Code.FAILED, message, "make room: a change that undo cannot keep does not run"
            )
    return str(root)


def _policy(gate: Gate, _mcp_config: str | None) -> str:
    gate.policy.decide("system_info", Intent(Effect.READ), Mode.AUTO)  # reads the rules
    files = [gate.home / "policy.toml", gate.workspace.root / WORKSPACE_POLICY]
    return " and ".join(str(file) for file in files if file.exists()) or "the built-in rules"


def _sandbox(gate: Gate, _mcp_config: str | None) -> str:
    if fault := gate.resource(Commands).sandbox_fault:
        raise DeskhandError(
            Code.UNSUPPORTED, f"{fault.message}, so commands ask even in auto mode", fault.fix
        )
    return "bubblewrap confines commands"


def _desktop(gate: Gate, _mcp_config: str | None) -> str:
    with gate.start("doctor") as run:
        return f"windows in view: {len(run.invoke('ui_list_windows', {})['windows'])}"


def _model(gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.models.providers import check

    return check(gate.config)


def _mcp_servers(gate: Gate, mcp_config: str | None) -> str:
    from deskhand.mcp.client.doctor import examine

    reports = examine(mcp_config, gate.workspace.root)
    summary = "; ".join(f"{report.name}: {report.summary}" for report in reports)
    if fixes := [f"{report.name}: {report.fix}" for report in reports if not report.ok]:
        raise DeskhandError(Code.FAILED, summary, "; ".join([*fixes, "`deskhand mcp doctor` tells more"]))
    return summary or "none is set up"


def _own_tools(gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.own_tools import OwnTools

    if problems := OwnTools(gate).problems():
        raise DeskhandError(Code.FAILED, "; ".join(problems), f"mend or remove it in {gate.home / 'tools'}")
    return "none is broken"


CHECKS = [
    Check("workspace", _workspace),
    Check("policy", _policy),
    Check("sandbox", _sandbox, needed=False),
    Check("desktop", _desktop, needed=False),
    Check("model", _model, needed=False),
    Check("mcp servers", _mcp_servers),
    Check("own tools", _own_tools),
]
