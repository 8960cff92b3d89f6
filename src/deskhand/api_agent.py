"""Offers the agent to Python programs."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from deskhand.agent.conversation import TaskResult, run_task
from deskhand.agent.plans import Brief
from deskhand.bootstrap import open_gate
from deskhand.events import Event
from deskhand.gate.policy.approval import Approver
from deskhand.gate.tool import Tool, tool
from deskhand.models.roles import RunOptions


class Agent:
    """Has a model do tasks with every tool, and `tools` besides. The configuration gives the defaults."""

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        workspace: str | os.PathLike[str] | None = None,
        mode: str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        approve: Approver | None = None,
        *,
        max_steps: int | None = None,
        context_tokens: int | None = None,
        planner: str | None = None,
        max_minutes: float | None = None,
    ) -> None:
        self._options = RunOptions(model, base_url, context_tokens, max_steps, planner, max_minutes)
        own_tools = [given if isinstance(given, Tool) else tool(given) for given in tools]
        self._open_gate = partial(open_gate, workspace, mode, approve, tools=own_tools)

    def run(
        self,
        task: str = "",
        on_event: Callable[[Event], None] | None = None,
        *,
        resume: str | None = None,
        plan: bool = False,
        brief: str | os.PathLike[str] | None = None,
    ) -> TaskResult:
        """Do a task and return its answer, or raise `DeskhandError`. `resume` names a run to go on with."""
        show = on_event or (lambda _event: None)
        given = Brief.read(brief) if brief else None
        with self._open_gate() as gate:
            return run_task(gate, "python", task, resume, self._options, show, plan=plan, brief=given)
