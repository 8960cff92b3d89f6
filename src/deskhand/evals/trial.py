"""Runs one regression task, in a scratch workspace and a scratch home."""

import hashlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskhand import event_log, events
from deskhand.agent.conversation import run_task
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.evals.task_file import Check, EvalTask, TaskProgram
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.rules import Rule
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace
from deskhand.models.messages import Model, Unavailable
from deskhand.models.roles import ModelRoles, RunOptions

MAX_CHECKED_BYTES = 10_000_000


class Judge:
    """Made before the run, to know what the run must leave alone."""

    def __init__(self, checks: list[Check], workspace: Path) -> None:
        self._checks = checks
        self._workspace = workspace
        self._before = {
            check.untouched: {path: _digest(path) for path in self._files(check.untouched)}
            for check in checks
            if check.untouched
        }

    def faults(self, answer: str, printed: str) -> list[str]:
        return [fault for check in self._checks for fault in self._faults(check, answer, printed)]

    def _faults(self, check: Check, answer: str, printed: str) -> Iterator[str]:
        if check.exists and not self._paths(check.exists):
            yield f"{check.exists} does not exist"
        if check.absent:
            yield from (f"{self._name(path)} exists" for path in self._paths(check.absent))
        if check.untouched:
            if not (before := self._before[check.untouched]):
                yield f"no starting file fits {check.untouched}"
            yield from (f"{self._name(path)} was touched" for path in before if _digest(path) != before[path])
        if check.file:
            if not (files := self._files(check.file)):
                yield f"{check.file} does not exist"
            for path in files:
                yield from self._of_text(check, path)
        if check.answer is not None and not re.search(check.answer, answer):
            yield f"the answer does not match {check.answer}"
        if check.printed is not None and not re.search(check.printed, printed):
            yield f"what the program printed does not match {check.printed}"

    def _of_text(self, check: Check, path: Path) -> Iterator[str]:
        if path.stat().st_size > MAX_CHECKED_BYTES:
            yield f"{self._name(path)} is over {MAX_CHECKED_BYTES:,} bytes"
            return
        text = path.read_text("utf-8-sig", errors="replace")
        if check.matches is not None and not re.search(check.matches, text):
            yield f"{self._name(path)} does not match {check.matches}"
        if check.lacks is not None and re.search(check.lacks, text):
            yield f"{self._name(path)} matches {check.lacks}"

    def _files(self, pattern: str) -> list[Path]:
        return [path for path in self._paths(pattern) if path.is_file()]

    def _paths(self, pattern: str) -> list[Path]:
        return sorted({path for each in _alternatives(pattern) for path in self._workspace.glob(each)})

    def _name(self, path: Path) -> str:
        return path.relative_to(self._workspace).as_posix()


def _alternatives(pattern: str) -> Iterator[str]:
    """Yield the glob itself, as a name may hold braces, and each choice that `{a,b}` stands for."""
    yield pattern
    if braces := re.search(r"(?<!\[)\{([^{}]*,[^{}]*)\}", pattern):
        for choice in braces[1].split(","):
            if chosen := pattern[: braces.start()] + choice + pattern[braces.end() :]:
                yield from _alternatives(chosen)


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


WINDOW_SECONDS = 60

# Groups of tools that reach past the scratch workspace.
_OUTWARD = {"web", "system", "flows"}
_ON_THE_DESKTOP = {"desktop", "forms"}
_MAY_DELETE = Rule(action="allow", only="deletion", tool="*")


@dataclass(frozen=True)
class TrialResult:
    passed: bool
    faults: list[str]  # the checks that do not hold
    stopped: str | None  # why the run ended with no answer
    steps: int
    input_tokens: int
    output_tokens: int
    seconds: float


def run_trial(
    task: EvalTask, model: Model, tools: Iterable[Tool], on_event: Callable[[events.Event], None]
) -> TrialResult:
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
    used = event_log.usage_by_model(seen).values()
    counts = sum(u.calls for u in used), sum(u.input_tokens for u in used), sum(u.output_tokens for u in used)
    return TrialResult(not (faults or stopped), faults, stopped, *counts, seconds)


def _work(
    task: EvalTask, gate: Gate, model: Model, watch: Callable[[events.Event], None]
) -> tuple[str, str | None]:
    gate.resource(ModelRoles).borrow(model)
    try:
        return run_task(
            gate, "eval", task.prompt, None, RunOptions(max_steps=task.max_steps), watch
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
def _running(program: TaskProgram | None, gate: Gate, output: Path) -> Iterator[None]:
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
