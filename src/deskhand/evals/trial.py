"""Runs one regression task, in a scratch workspace and a scratch home."""

import hashlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from deskhand import event_log, events
from deskhand.agent.conversation import run_task
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.evals.task_file import EvalTask, TaskCheck, TaskProgram
from deskhand.files.globs import find_paths
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.policy.rules import Rule
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.gate.workspace import Workspace
from deskhand.i18n import msg
from deskhand.models.messages import Model, Unavailable
from deskhand.models.roles import RunOptions

WINDOW_SECONDS = 60
MAX_CHECKED_BYTES = 10_000_000

# These groups of tools reach past the scratch workspace.
_OUTWARD_GROUPS = {"web", "system", "flows"}
_DESKTOP_GROUPS = {"desktop", "forms"}
_MAY_DELETE = Rule(action="allow", only="deletion", tool="*")


@dataclass(frozen=True)
class TrialResult:
    """Holds whether a model passed a task, and what the try cost."""

    passed: bool
    faults: list[str]  # why checks failed
    stopped: str | None  # why the run ended with no answer
    steps: int
    input_tokens: int
    output_tokens: int
    seconds: float


def run_trial(task: EvalTask, model: Model, tools: Iterable[Tool], on_event: events.Emit) -> TrialResult:
    """Lay out a task's files, have the model do the task, and run its checks."""
    seen: list[events.Event] = []

    def collect(event: events.Event) -> None:
        seen.append(event)
        on_event(event)

    left_out = _OUTWARD_GROUPS if task.program else _OUTWARD_GROUPS | _DESKTOP_GROUPS
    offered = [tool for tool in tools if tool.group not in left_out]
    with _scratch() as workspace, Gate(offered, Config(), Workspace.at(workspace), Mode.AUTO, None) as gate:
        task.lay_out(workspace)
        gate.policy.remember([_MAY_DELETE], always=False)
        judge, output = Judge(task.checks, workspace), workspace.parent / "printed"
        with _running(task.program, gate, output) if task.program else nullcontext():
            began = time.monotonic()
            answer, stopped = _run_agent(task, gate, model, collect)
            seconds = round(time.monotonic() - began, 1)
        printed = output.read_text("utf-8", errors="replace") if task.program else ""
        faults = judge.faults(answer, printed)
    usage = event_log.usage_by_model(seen).values()
    return TrialResult(
        passed=not (faults or stopped),
        faults=faults,
        stopped=stopped,
        steps=sum(it.calls for it in usage),
        input_tokens=sum(it.input_tokens for it in usage),
        output_tokens=sum(it.output_tokens for it in usage),
        seconds=seconds,
    )


class Judge:
    """Runs a task's checks on its workspace. It is made before the run, to know what must stay untouched."""

    def __init__(self, checks: list[TaskCheck], workspace: Path) -> None:
        self._checks = checks
        self._workspace = workspace
        self._before = {
            check.untouched: self._digests(check.untouched) for check in checks if check.untouched
        }

    def faults(self, answer: str, printed: str) -> list[str]:
        """Return why checks fail, given the model's answer and what the task's program printed."""
        faults: list[str] = []
        for check in self._checks:
            try:
                faults += self._failures(check, answer, printed)
            except DeskhandError as error:
                faults.append(error.message)
        return faults

    def find(self, glob: str) -> list[str]:
        """Return the paths that a glob fits, counting from the top of the workspace."""
        return [path.relative_to(self._workspace).as_posix() for path in find_paths(self._workspace, glob)]

    def search(self, glob: str, regex: str) -> dict[str, bool]:
        """Return, for each file that a glob fits, whether a Python regex matches in its whole text."""
        has_match = {}
        for name, path in self._files(glob).items():
            if path.stat().st_size > MAX_CHECKED_BYTES:
                raise DeskhandError(
                    Code.LIMIT, msg("{name} is over {limit:,} bytes", name=name, limit=MAX_CHECKED_BYTES)
                )
            has_match[name] = bool(re.search(regex, path.read_text("utf-8-sig", errors="replace")))
        return has_match

    def _failures(self, check: TaskCheck, answer: str, printed: str) -> Iterator[str]:
        yield from check.file_failures(self)
        if check.file and check.lacks is not None:
            matching = (name for name, matched in self.search(check.file, check.lacks).items() if matched)
            yield from (
                msg("{name} should hold no match of /{pattern}/, but it does", name=name, pattern=check.lacks)
                for name in matching
            )
        if check.untouched:
            before, after = self._before[check.untouched], self._digests(check.untouched)
            if not before:
                yield msg("no starting file fits {glob}", glob=check.untouched)
            yield from (
                msg("{name} was touched", name=name) for name in before if after.get(name) != before[name]
            )
        if check.answer and not re.search(check.answer, answer):
            yield msg("the answer does not match {pattern}", pattern=check.answer)
        if check.printed and not re.search(check.printed, printed):
            yield msg("what the program printed does not match {pattern}", pattern=check.printed)

    def _files(self, glob: str) -> dict[str, Path]:
        return {name: path for name in self.find(glob) if (path := self._workspace / name).is_file()}

    def _digests(self, glob: str) -> dict[str, bytes]:
        digests = {}
        for name, path in self._files(glob).items():
            with path.open("rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").digest()
        return digests


def _run_agent(task: EvalTask, gate: Gate, model: Model, on_event: events.Emit) -> tuple[str, str | None]:
    """Return the model's answer, or else why its run stopped."""
    options = RunOptions(max_steps=task.max_steps, open_worker=model)
    try:
        return run_task(gate, "eval", task.prompt, None, options, on_event).answer, None
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED or isinstance(error, Unavailable):  # neither measures the model
            raise
        return "", f"{error.code}: " + error.message


@contextmanager
def _scratch() -> Iterator[Path]:
    """Make a workspace and a home, so that the user's memory, rules and servers sway no result."""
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
def _running(program: TaskProgram, gate: Gate, output: Path) -> Iterator[None]:
    """Run the task's program for the length of the block, which begins once its window shows."""
    with (
        output.open("wb") as printed,
        subprocess.Popen(
            program.command, cwd=gate.workspace.root, stdin=subprocess.DEVNULL, stdout=printed
        ) as process,
    ):
        try:
            with Run(gate, "eval") as run:
                run.invoke("ui_wait", {"window": program.window, "timeout_ms": WINDOW_SECONDS * 1000})
            yield
        finally:
            process.kill()
