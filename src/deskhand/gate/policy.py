"""Decides whether a call runs, asks or is denied."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from deskhand.gate.intent import Effect, Intent
from deskhand.gate.workspace import Workspace


class Mode(StrEnum):
    READ_ONLY = "read-only"
    ASK = "ask"
    AUTO = "auto"


@dataclass(frozen=True)
class Decision:
    action: Literal["allow", "ask", "deny"]
    rule: str
    reasons: tuple[str, ...] = ()
    hint: str = ""


class Policy:
    def __init__(self, workspace: Workspace, home: Path) -> None:
        self._workspace = workspace
        self._home = home

    def decide(self, tool: str, intent: Intent, mode: Mode) -> Decision:
        if any(use.path.is_relative_to(self._home) for use in intent.uses):
            return Decision("deny", "built in", ("no tool reaches deskhand's home",))
        reasons = [
            f"{use.path} is outside the workspace"
            for use in intent.uses
            if not self._workspace.holds(use.path)
        ]
        reasons += intent.concerns
        if mode != Mode.AUTO and intent.effect != Effect.READ:
            reasons.append(f"{tool} makes changes")
        if not reasons:
            return Decision("allow", f"{mode} mode")
        return Decision("deny" if mode == Mode.READ_ONLY else "ask", f"{mode} mode", tuple(reasons))

    def may_read(self, tool: str, path: Path) -> bool:
        return not path.is_relative_to(self._home)
