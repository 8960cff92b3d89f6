"""Builds the table of tools, and a gate around it."""

import importlib
import os
import pkgutil
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import deskhand.tools
from deskhand import config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace, is_too_wide
from deskhand.i18n import joined, msg
from deskhand.mcp.client.servers import McpServers
from deskhand.own_tools import OwnTools, tools_in


def open_gate(
    workspace: Workspace | str | os.PathLike[str] | None = None,
    mode: str | None = None,
    approve: Approver | None = None,
    *,
    default_mode: Mode = Mode.AUTO,
    tools: Iterable[Tool] = (),
    mcp_config: str | None = None,
) -> Gate:
    """Open a gate with every built-in tool, the user's own, other servers' tools, and `tools`.

    What is not given comes from the environment or from `config.toml`.
    """
    settings = config.load()
    chosen = mode or settings.mode or default_mode
    if chosen not in list(Mode):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("there is no mode {chosen!r}", chosen=chosen),
            msg("use one of: {mode}", mode=joined(", ", Mode)),
        )
    folder = workspace or os.getenv("DESKHAND_WORKSPACE") or _default_workspace(settings, approve)
    if mcp_config:
        os.stat(os.path.expanduser(mcp_config))  # a mistyped name must not pass for "no servers"
    place = folder if isinstance(folder, Workspace) else Workspace.at(folder)
    gate = Gate([*built_in_tools(), *tools], settings, place, Mode(chosen), approve)
    gate.sources += [OwnTools(gate), gate.resource(partial(McpServers, config_file=mcp_config))]
    return gate


def built_in_tools() -> list[Tool]:
    """Return the tools of every module under `deskhand.tools`."""
    modules = pkgutil.walk_packages(deskhand.tools.__path__, "deskhand.tools.")
    # `jobs` defines no tool, and importing it would load the workbook editor and the form driver.
    names = [module.name for module in modules if not module.name.startswith("deskhand.tools.jobs.")]
    return [tool for name in names for tool in tools_in(importlib.import_module(name))]


def _default_workspace(settings: config.Config, approve: Approver | None) -> Path:
    """Return the current folder. One as wide as a home folder needs a setting or an approval."""
    here = Path.cwd()
    if not is_too_wide(here):
        return here
    if settings.workspace:
        return Path(settings.workspace)
    reason = msg("{here} is a home, root or system folder, and all of it would be the workspace", here=here)
    question = Question("workspace", {"path": str(here)}, (reason,), "")
    if approve and Answer.of(approve(question)).choice != "no":
        return here
    raise DeskhandError(
        Code.DENIED, reason, msg("pass --workspace FOLDER, or set `workspace` in config.toml")
    )
