"""Holds the checks of `deskhand doctor`. To add one, write a function and list it in `DIAGNOSTICS`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from deskhand import config
from deskhand.bootstrap import open_gate
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.commands import undo_hooks
from deskhand.gate.commands.runner import CommandRunner
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy import approval, rules
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.sensitive import WORKSPACE_POLICY
from deskhand.gate.run import Run
from deskhand.gate.workspace import is_too_wide
from deskhand.i18n import joined, msg
from deskhand.setup import models

Status = Literal["ok", "warning", "failed"]

_LEAST_FREE_BYTES = 500_000_000


@dataclass(frozen=True)
class Finding:
    """Holds the outcome of one check, and how to mend it if it failed."""

    name: str
    status: Status
    summary: str
    fix: str = ""


@dataclass(frozen=True)
class Diagnostic:
    """Checks one part of the set-up.

    `run` is given the gate and `--mcp-config`. It says what it found, or raises with the fix. If the part is
    not `needed`, deskhand is of use without it, and a failure is only a warning.
    """

    name: str
    run: Callable[[Gate, str | None], str]
    needed: Callable[[Gate], bool] = lambda _: True


def diagnose(workspace: str | None, mcp_config: str | None) -> Iterator[Finding]:
    """Yield each finding as it is made. A broken configuration or workspace ends the list early."""
    settings = _finding(msg("config"), _config)
    yield settings
    if settings.status != "ok":
        return
    try:
        gate = open_gate(workspace, Mode.AUTO, mcp_config=mcp_config)
    except DeskhandError as error:
        # A new terminal starts in the home folder, and the other checks are wanted there too.
        is_unchosen = error.code == Code.DENIED and not workspace and is_too_wide(Path.cwd())
        yield Finding(msg("workspace"), "warning" if is_unchosen else "failed", error.message, error.hint)
        if is_unchosen:
            with tempfile.TemporaryDirectory() as empty:
                yield from (
                    it for it in diagnose(empty, mcp_config) if it.name not in ("config", "workspace")
                )
        return
    with gate:
        for diagnostic in DIAGNOSTICS:
            yield _finding(
                diagnostic.name, partial(diagnostic.run, gate, mcp_config), needed=diagnostic.needed(gate)
            )


def _finding(name: str, run: Callable[[], str], *, needed: bool = True) -> Finding:
    try:
        return Finding(name, "ok", run())
    except Exception as error:
        failure = explain(error)
        return Finding(name, "failed" if needed else "warning", failure.message, failure.hint)


def _config() -> str:
    config.load()
    file = config.path()
    return str(file) if file.exists() else msg("the defaults; there is no {file}", file=file)


def _workspace(gate: Gate, _mcp_config: str | None) -> str:
    root = gate.workspace.root
    if not os.access(root, os.R_OK | os.W_OK | os.X_OK):
        hint = msg("change its permissions, or name another with --workspace")
        raise DeskhandError(Code.FAILED, msg("this user cannot both read and write {root}", root=root), hint)
    for folder in (root, gate.home):
        if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
            message = msg(
                "the disk of {folder} has {free:,.0f} MB free", folder=folder, free=free / 1000000.0
            )
            raise DeskhandError(
                Code.FAILED, message, msg("make room: a change that undo cannot keep does not run")
            )
    return str(root)


def _policy(gate: Gate, _mcp_config: str | None) -> str:
    gate.policy.decide("system_info", Intent(Effect.READ), Mode.AUTO)  # reads the rules
    files = [gate.home / "policy.toml", gate.workspace.root / WORKSPACE_POLICY]
    return " and ".join(str(file) for file in files if file.exists()) or msg("the built-in rules")


def _approvals(gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.schedule import store

    file = gate.home / "policy.toml"
    stored = {str(file): rules.read(file)}
    stored |= {msg("the schedule {name}", name=name): store.load(name).allow for name in store.names()}
    too_wide = [
        msg(
            "rule {number} of {place} {excess} ({rule})", number=number, place=place, excess=excess, rule=rule
        )
        for place, found in stored.items()
        for number, rule in enumerate(found, 1)
        if (excess := approval.excess(rule))
    ]
    if too_wide:
        hint = msg(
            "an earlier release may have stored this for a narrower question. Unless you meant it, "
            "delete the rule from the file, or remove the schedule and add it again"
        )
        raise DeskhandError(Code.FAILED, joined("; ", too_wide), hint)
    return msg("no stored answer is too wide")


def _sandbox(gate: Gate, _mcp_config: str | None) -> str:
    sandbox = CommandRunner.of(gate).sandbox
    if (fault := sandbox.bubblewrap_fault) is None:
        return msg(
            "bubblewrap confines commands: it hides your other files and secrets, guards git's "
            "hooks and settings, and blocks the network and the desktop"
        )
    outcome = msg("commands ask even in auto mode")
    if sandbox.uses_landlock:
        from deskhand.shell import landlock

        outcome = landlock.describe()
    elif sys.platform == "linux":
        outcome = msg("with no Landlock either, {outcome}", outcome=outcome)
    raise DeskhandError(
        Code.UNSUPPORTED, msg("{message}, so {outcome}", message=fault.message, outcome=outcome), fault.fix
    )


def _undo(gate: Gate, _mcp_config: str | None) -> str:
    if not CommandRunner.of(gate).sandbox_fault and undo_hooks.can_pause_commands():
        return msg("a command is paused before each change, so a file of any size is kept with no scan")
    return msg("the workspace is scanned and copied around each command, as commands cannot be paused here")


def _desktop(gate: Gate, _mcp_config: str | None) -> str:
    with Run(gate, "doctor") as run:
        return msg("windows in view: {count}", count=len(run.invoke("ui_list_windows", {})["windows"]))


def _model(gate: Gate, _mcp_config: str | None) -> str:
    return models.probe_model(gate.config)


def _other_models(gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.models.providers import check

    settings = gate.config
    named = dict.fromkeys(filter(None, (settings.planner, settings.vision, *settings.models)))
    found = [_finding(name, partial(check, settings, name)) for name in named if name != settings.model]
    summary = joined("; ", (msg("{subject}: {detail}", subject=it.name, detail=it.summary) for it in found))
    if fixes := [
        msg("{subject}: {detail}", subject=it.name, detail=it.fix) for it in found if it.status != "ok"
    ]:
        raise DeskhandError(Code.FAILED, summary, joined("; ", fixes))
    return summary or msg("none is named")


def _mcp_servers(gate: Gate, mcp_config: str | None) -> str:
    from deskhand.mcp.client.doctor import diagnose_servers

    reports = diagnose_servers(mcp_config, gate.workspace.root)
    summary = joined(
        "; ", (msg("{subject}: {detail}", subject=report.name, detail=report.summary) for report in reports)
    )
    if fixes := [
        msg("{subject}: {detail}", subject=report.name, detail=report.fix)
        for report in reports
        if not report.ok
    ]:
        raise DeskhandError(
            Code.FAILED, summary, joined("; ", [*fixes, msg("`deskhand mcp doctor` tells more")])
        )
    return summary or msg("none is set up")


def _own_tools(gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.own_tools import OwnTools

    if problems := OwnTools(gate).problems():
        raise DeskhandError(
            Code.FAILED, joined("; ", problems), msg("mend or remove it in {home}", home=gate.home / "tools")
        )
    return msg("none is broken")


def _schedules(_gate: Gate, _mcp_config: str | None) -> str:
    from deskhand.schedule import registry, store

    found = [registry.describe(name) for name in store.names()]
    if lost := [it["name"] for it in found if not it["next"]]:
        raise DeskhandError(
            Code.FAILED,
            msg("no longer in the scheduler: {lost}", lost=joined(", ", lost)),
            msg("remove and add again"),
        )
    if failing := [it["name"] for it in found if it["last"] and it["last"]["outcome"] != "ok"]:
        message = msg("the last run failed: {failing}", failing=joined(", ", failing))
        raise DeskhandError(
            Code.FAILED, message, msg("`deskhand schedule list` gives the cause and the report")
        )
    return msg("{count} in the scheduler", count=len(found)) if found else msg("none is set up")


DIAGNOSTICS = [
    Diagnostic(msg("workspace"), _workspace),
    Diagnostic(msg("policy"), _policy),
    Diagnostic(msg("approvals"), _approvals, needed=lambda _: False),
    Diagnostic(msg("sandbox"), _sandbox, needed=lambda _: False),
    Diagnostic(msg("undo"), _undo),
    Diagnostic(msg("desktop"), _desktop, needed=lambda _: False),
    Diagnostic(msg("model"), _model, needed=lambda gate: bool(gate.config.model)),
    Diagnostic(msg("other models"), _other_models, needed=lambda _: False),
    Diagnostic(msg("mcp servers"), _mcp_servers),
    Diagnostic(msg("own tools"), _own_tools),
    Diagnostic(msg("schedules"), _schedules, needed=lambda _: False),
]
