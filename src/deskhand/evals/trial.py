"""Runs one regression task, in a scratch workspace and a scratch home."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskhand import events, usage
from deskhand.agent.task import run_task
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.evals.judging import Judge
from deskhand.evals.task_file import Program, Task
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.rules import Rule
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace
from deskhand.models.messages import Model, Unavailable
from deskhand.models.roles import Choices, Roster

WINDOW_SECONDS = 60

# Groups of tools that reach past the scratch workspace.
_OUTWARD = {"web", "system", "flows"}
_ON_THE_DESKTOP = {"desktop", "forms"}
_MAY_DELETE = Rule(action="allow", only="deletion", tool="*")


@dataclass(frozen=True)
class Outcome:
    passed: bool
    faults: list[str]  # the checks that do not hold
    stopped: str | None  # why the run ended with no answer
    steps: int
    input_tokens: int
    output_tokens: int
    seconds: float


def attempt(
    task: Task, model: Model, tools: Iterable[Tool], on_event: Callable[[events.Event], None]
) -> Outcome:
    seen: list[events.Event] = []

    def watch(event: events.Event) -> None:
        seen.append(event)
        on_event(event)

    left_out = _OUTWARD if task.program else _OUTWARD | _ON_THE_DESKTOP
    offered = [tool for tool in tools if tool.group not in left_out]
    with _scratch() as workspace, Gate(offered, Config(), Workspace.at(workspace), Mode.AUTO, None) as gate:
        task.lay_out(workspace)
        gate.policy.remember([_MAY_DELETE], always=False)
        judge, output = Judge(task.checks, workspace), workspace.parent / "printed"
        with _running(task.program, gate, output):
            began = time.monotonic()
            answer, stopped = _work(task, gate, model, watch)
            seconds = round(time.monotonic() - began, 1)
        faults = judge.faults(answer, output.read_text("utf-8", errors="replace") if task.program else "")
    used = usage.by_model(seen).values()
    counts = sum(u.calls for u in used), sum(u.input_tokens for u in used), sum(u.output_tokens for u in used)
    return Outcome(not (faults or stopped), faults, stopped, *counts, seconds)


def _work(
    task: Task, gate: Gate, model: Model, watch: Callable[[events.Event], None]
) -> tuple[str, str | None]:
    gate.resource(Roster).borrow(model)
    try:
        return run_task(
            gate, "eval", task.prompt, None, Choices(max_steps=task.max_steps), watch
        ).answer, None
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED or isinstance(error, Unavailable):  # neither measures the model
            raise
        return "", f"{error.code}: {error.message}"


@contextmanager
def _scratch() -> Iterator[Path]:
    """The user's memory, rules, servers and history stay out of it, so a result holds on another machine."""
    own = os.environ.get("DESKHAND_HOME", "")
    with tempfile.TemporaryDirectory(prefix="deskhand-eval-", ignore_cleanup_errors=True) as folder:
        workspace = Path(folder).resolve() / "workspace"
        workspace.mkdir()
        os.environ["DESKHAND_HOME"] = str(workspace.parent / "home")
        try:
            yield workspace
        finally:
            os.environ["DESKHAND_HOME"] = own


@contextmanager
def _running(program: Program | None, gate: Gate, output: Path) -> Iterator[None]:
    if program is None:
        yield
        return
    with (
        output.open("wb") as printed,
        subprocess.Popen(
            program.command, cwd=gate.workspace.root, stdin=subprocess.DEVNULL, stdout=printed
        ) as process,
    ):
        try:
            with gate.start("eval") as run:
                run.invoke("ui_wait", {"window": program.window, "timeout_ms": WINDOW_SECONDS * 1000})
            yield
        finally:
            process.kill()
