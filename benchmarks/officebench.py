"""Measures a model on OfficeBench's tasks, which other people wrote, by OfficeBench's own checks.

FOLDER is a clone of https://github.com/zlwang-cs/OfficeBench. Its code is run, and the folder is not changed.
Each result is added to RESULTS as it comes, and a task that is there already is not run again.
Of the untuned half, only counts are printed, and neither the calls nor the answers are kept.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks import officebench_checks

MAX_STEPS = 10
# Nobody is there to approve a deletion, and `deskhand eval` allows them too.
POLICY = 'version = 1\n[[rule]]\naction = "allow"\nonly = "deletion"\ntool = "*"\n'
OUT_OF_SCOPE = re.compile(
    r"e-?mail|\bmail|\.eml|calendar|\bics\b|image|picture|photo|\.jpe?g|\bjpe?g|\bpng", re.I
)
NUMBER = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*(?![.,]?\d)")
UNCHECKED = " (unchecked)"

Checker = Callable[[Path, list[dict]], bool]


@dataclass(frozen=True)
class OfficeTask:
    folder: Path
    number: str
    prompt: str
    checks: list[dict]

    @property
    def name(self) -> str:
        return f"{self.folder.name}/{self.number}"

    @property
    def half(self) -> str:
        """The tasks of one folder share their files and much of their wording, so they stay together."""
        return "untuned" if hashlib.sha256(self.folder.name.encode()).digest()[0] % 2 else "tuning"

    @property
    def is_in_scope(self) -> bool:
        """Whether it needs no mail, calendar or picture, and each of its checks names what to look at."""
        files = [path.name for path in (self.folder / "testbed/data").rglob("*")]
        can_be_judged = all(any("file" in name for name in check["args"]) for check in self.checks)
        return can_be_judged and not OUT_OF_SCOPE.search(json.dumps([self.prompt, self.checks, files]))


@dataclass(frozen=True)
class OfficeResult:
    task: str
    half: str
    setup: str  # the command and the model
    passed: bool
    outcome: str  # "ok", or the code of the run's error
    changed: bool  # whether any file did
    invented_number: bool  # the answer has one that is in neither the task nor a result, and is not marked
    steps: int
    seconds: float
    story: list[str]


def read_tasks(root: Path) -> list[OfficeTask]:
    """The tasks in scope, in the order of their hashes, so that the first few are a fair sample."""
    tasks = []
    for file in root.glob("tasks/*/subtasks/*.json"):
        given = json.loads(file.read_bytes())
        tasks.append(OfficeTask(file.parents[1], file.stem, given["task"], given["evaluation"]))
    if not tasks:
        sys.exit(f"{root} has no tasks/*/subtasks/*.json. Name a clone of zlwang-cs/OfficeBench.")
    in_scope = (task for task in tasks if task.is_in_scope)
    return sorted(in_scope, key=lambda task: hashlib.sha256(task.name.encode()).digest())


@contextmanager
def own_checks(root: Path) -> Iterator[Checker]:
    packages = [f"--with={name}" for name in officebench_checks.PACKAGES]
    command = ["uv", "run", "-q", "--isolated", "--no-project", *packages, "python", "-B", "-W", "ignore"]
    with subprocess.Popen(
        [*command, officebench_checks.__file__, root],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        one_at_a_time = threading.Lock()

        def check(testbed: Path, checks: list[dict]) -> bool:
            with one_at_a_time:
                print(json.dumps([str(testbed), checks]), file=process.stdin, flush=True)
                verdict = process.stdout.readline()
            return json.loads(verdict or sys.exit("OfficeBench's checks did not start."))

        yield check


def lay_out(task: OfficeTask, testbed: Path) -> None:
    (testbed / "data").mkdir(parents=True)
    if (task.folder / "testbed").exists():
        shutil.copytree(task.folder / "testbed", testbed, dirs_exist_ok=True)


def judge(task: OfficeTask, workspace: Path | None, answer: str, check: Checker) -> bool:
    """Run the checks in the layout that they expect. With no workspace, nothing was done."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        testbed = root / "outputs" / task.number / "deskhand/testbed"
        lay_out(task, testbed)
        lay_out(task, root / "cache" / task.number / "testbed")
        if (task.folder / "reference").exists():
            shutil.copytree(task.folder / "reference", root / "reference")
        if workspace:
            shutil.rmtree(testbed / "data")
            shutil.copytree(workspace, testbed / "data", symlinks=True)
        # OfficeBench's agent leaves its final answer in this file, without quotation marks.
        if not (testbed / "data/answer.txt").exists():
            (testbed / "data/answer.txt").write_text(re.sub("['\"]", "", answer) + "\n", encoding="utf-8")
        return check(testbed, task.checks)


def attempt(task: OfficeTask, command: list[str], check: Checker) -> OfficeResult:
    with tempfile.TemporaryDirectory() as folder:
        workspace, home = Path(folder, "testbed/data"), Path(folder, "home")
        lay_out(task, workspace.parent)
        home.mkdir()
        (home / "policy.toml").write_text(POLICY)
        before, began = contents(workspace), time.monotonic()
        env = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
        done = subprocess.run(
            [*command, "--json", "--mode=auto", f"--max-steps={MAX_STEPS}", "--", task.prompt],
            cwd=workspace,
            env=env | {"DESKHAND_HOME": str(home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        seconds = round(time.monotonic() - began, 1)
        events = [json.loads(line) for line in done.stdout.splitlines()]
        replies = [event for event in events if event.get("type") == "replied"]
        end = next((event for event in events if event.get("type") == "finished"), None)
        if not (end and replies) or end["outcome"] == "INTERRUPTED":  # that would not measure the model
            sys.exit(f"deskhand did not get to work: {events[-1] if events else done.stderr}")
        answer = end["text"] if end["outcome"] == "ok" else ""
        results = [event["text"] for event in events if event.get("type") == "call_ended"]
        return OfficeResult(
            task.name,
            task.half,
            shlex.join(command),
            passed=judge(task, workspace, answer, check),
            outcome=end["outcome"],
            changed=contents(workspace) != before,
            invented_number=has_invented_number(answer, [task.prompt, *map(str, before), *results]),
            steps=len(replies),
            seconds=seconds,
            story=[task.prompt, *story(events)] if task.half == "tuning" else [],
        )


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {it.relative_to(folder): it.read_bytes() if it.is_file() else None for it in folder.rglob("*")}


def has_invented_number(answer: str, sources: list[str]) -> bool:
    known = {digits for text in sources for digits in re.findall(r"\d+", text)}
    unmarked = (it[0] for it in NUMBER.finditer(answer) if not answer.startswith(UNCHECKED, it.end()))
    return any(
        number.replace(",", "") not in known and not known.issuperset(re.findall(r"\d+", number))
        for number in unmarked
    )


def story(events: list[dict]) -> Iterator[str]:
    for event in events:
        match event.get("type"):
            case "replied":
                calls = [
                    f"{it['name']} {json.dumps(it['args'], ensure_ascii=False)}" for it in event["calls"]
                ]
                read = event["input_tokens"] - event["cached_tokens"]
                cost = f"{read} tokens read, {event['output_tokens']} written, {event['seconds']:.0f} s"
                yield f"model ({cost}): {' '.join(calls) or event['text']}"
            case "call_ended" | "reminded" | "finished":
                yield f"{event['type']}: {event['text']}"


def read_results(file: Path) -> list[OfficeResult]:
    lines = file.read_text("utf-8").splitlines() if file.exists() else []
    return [OfficeResult(**json.loads(line)) for line in lines]


def summary(half: str, results: list[OfficeResult], total: int) -> str:
    false_claims = [it for it in results if it.outcome == "ok" and not it.passed]
    return (
        f"{half}: passed {sum(it.passed for it in results)} of the {len(results)} that were run, of {total}. "
        f"Ended as ok but failed: {len(false_claims)}, "
        f"of which {sum(not it.changed for it in false_claims)} changed nothing. "
        f"Ended with an error and failed: {sum(it.outcome != 'ok' and not it.passed for it in results)}. "
        f"Answers with an invented number: {sum(it.invented_number for it in results)}. "
        f"{sum(it.steps for it in results)} model calls, {sum(it.seconds for it in results):.0f} s."
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("results", type=Path, metavar="RESULTS", help="a JSON Lines file")
    parser.add_argument("--half", choices=("tuning", "untuned"), default="tuning")
    parser.add_argument("--model", default="embedded", help="as for `deskhand run`")
    parser.add_argument("--command", help="another deskhand, such as an older one, by its whole path")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N tasks; 0 only counts")
    parser.add_argument("--only", nargs="+", metavar="TASK", help="only these tuning tasks, such as 1-4/0")
    parser.add_argument("--jobs", type=int, default=1, help="tasks at once; also set OMP_THREAD_LIMIT")
    arguments = parser.parse_args()
    if arguments.only and arguments.half == "untuned":
        parser.error("--only would tell how single tasks of the untuned half went")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    deskhand = shlex.split(arguments.command) if arguments.command else [sys.executable, "-m", "deskhand"]
    command = [*deskhand, "run", f"--model={arguments.model}"]
    root, results = arguments.folder.resolve(), read_results(arguments.results)
    if other := {it.setup for it in results} - {shlex.join(command)}:
        sys.exit(f"{arguments.results} holds the results of `{min(other)}`. Name another file.")
    with own_checks(root) as check, ExitStack() as stack:
        tasks = [task for task in read_tasks(root) if task.half == arguments.half]
        tasks = [task for task in tasks if not judge(task, None, "None", check)]
        chosen = [task for task in tasks if not arguments.only or task.name in arguments.only]
        due = [task for task in chosen[: arguments.first] if all(it.task != task.name for it in results)]
        pool = ThreadPoolExecutor(arguments.jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        for done in as_completed(pool.submit(attempt, task, command, check) for task in due):
            results.append(result := done.result())
            with arguments.results.open("a", encoding="utf-8") as file:
                print(json.dumps(asdict(result), ensure_ascii=False), file=file)
            if result.story:
                lines = (line[:600].replace("\n", "\\n") for line in result.story)
                print(
                    f"{'pass' if result.passed else 'FAIL'} {result.task}", *lines, sep="\n    ", flush=True
                )
            else:
                print(f"{sum(it.half == result.half for it in results)} of {len(tasks)} are done", flush=True)
    print(summary(arguments.half, [it for it in results if it.half == arguments.half], len(tasks)))


if __name__ == "__main__":
    main()
