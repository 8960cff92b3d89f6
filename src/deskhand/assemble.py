"""Builds the table of tools, and a gate around it."""

import importlib
import os
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import deskhand.tools
from deskhand import config
from deskhand.errors import Code, DeskhandError
from deskhand.gate.approval import Answer, Approver, Question
from deskhand.gate.gate import Gate
from deskhand.gate.policy import Mode
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace, is_too_wide


def open_gate(
    workspace: str | os.PathLike[str] | None = None,
    mode: str | None = None,
    approve: Approver | None = None,
    *,
    default_mode: Mode = Mode.AUTO,
    tools: Iterable[Tool] = (),
    mcp_config: str | None = None,
) -> Gate:
    """A gate with every tool, and `tools` besides. What is not given comes from the environment or config."""
    settings = config.load()
    chosen = mode or settings.mode or default_mode
    if chosen not in list(Mode):
        raise DeskhandError(
            Code.INVALID_ARGS, f"there is no mode {chosen!r}", f"use one of: {', '.join(Mode)}"
        )
    folder = workspace or os.getenv("DESKHAND_WORKSPACE") or _default_workspace(settings, approve)
    return Gate([*built_in_tools(), *tools], settings, Workspace.at(folder), Mode(chosen), approve)


def built_in_tools() -> list[Tool]:
    modules = pkgutil.walk_packages(deskhand.tools.__path__, "deskhand.tools.")
    return [tool for module in modules for tool in tools_in(importlib.import_module(module.name))]


def tools_in(module: ModuleType) -> list[Tool]:
    """The tools that a module defines, rather than imports."""
    found = (value for value in vars(module).values() if isinstance(value, Tool))
    return [tool for tool in found if tool.function.__module__ == module.__name__]


def _default_workspace(settings: config.Config, approve: Approver | None) -> Path:
    here = Path.cwd()
    if not is_too_wide(here):
        return here
    if settings.workspace:
        return Path(settings.workspace)
    reason = f"{here} is a home, root or system folder, and all of it would be the workspace"
    answer = approve(Question("workspace", {"path": str(here)}, (reason,), "")) if approve else False
    if answer is True or (isinstance(answer, Answer) and answer.choice != "no"):
        return here
    raise DeskhandError(Code.DENIED, reason, "pass --workspace FOLDER, or set `workspace` in config.toml")
