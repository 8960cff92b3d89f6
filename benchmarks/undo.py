"""What undo costs a command, beside a hidden git repository, and beside the same command with no undo.

A step's cost is a command's time less that of the same sandboxed command with no undo in an empty workspace,
so it includes the search for secrets. Git's step is one `add -A` and `write-tree`.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import time
import venv
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest import mock

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from deskhand.gate.undo.journal import Journal
from fixtures.homes import scratch

FILES_PER_FOLDER = 25
NPM_PACKAGES = {"eslint": "8.57.0", "express": "4.19.2", "lodash": "4.17.21", "typescript": "5.4.5"}
PIP_PACKAGES = "django==5.0.6 requests==2.32.3 pytest==8.2.2 toolz==0.12.1"


def make_tree(root: Path, count: int) -> None:
    """Distinct text files of 0.1 to 4 kB, two folders deep."""
    chance = random.Random(0)
    words = [chance.randbytes(4).hex() for _ in range(5000)]
    for number in range(count):
        index = number // FILES_PER_FOLDER
        folder = root / f"part{index // 100}" / f"package{index % 100}"
        if number % FILES_PER_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"module{number}.py").write_text(" ".join(chance.choices(words, k=chance.randint(10, 450))))
    os.sync()


def hidden_git(workspace: Path) -> Callable[[], None]:
    repository = workspace.parent / "hidden.git"
    subprocess.run(["git", "init", "-q", "--bare", repository], check=True)
    git = ["git", f"--git-dir={repository}", f"--work-tree={workspace}"]

    def snapshot() -> None:
        for words in (["add", "-A"], ["write-tree"]):
            subprocess.run([*git, *words], cwd=workspace, check=True, stdout=subprocess.DEVNULL)

    return snapshot


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def without_undo(work: Callable[[], object]) -> Callable[[], None]:
    def uncovered() -> None:
        with mock.patch.object(Journal, "cover", return_value=nullcontext()):
            work()

    return uncovered


def run(box: deskhand.Toolbox, command: str, *, network: bool = False) -> None:
    result = box.invoke("execute_command", {"command": command, "network": network, "timeout_ms": 600_000})
    if result["exit_code"]:
        raise SystemExit(f"`{command}` failed:\n{result['output']}")


def open_toolbox(workspace: Path) -> deskhand.Toolbox:
    return deskhand.Toolbox(workspace, approve=lambda _question: True)


def measure_step(count: int) -> float:
    """Print the comparisons at one size, and return the time of a file tool's call."""
    numbers = itertools.count()
    with scratch() as workspace, ExitStack() as boxes:
        (empty := workspace.with_name("empty")).mkdir()
        make_tree(workspace, count)
        git = hidden_git(workspace)
        box, empty_box = (boxes.enter_context(open_toolbox(folder)) for folder in (workspace, empty))

        def command(toolbox: deskhand.Toolbox = box) -> None:
            run(toolbox, f"echo {next(numbers)} >> notes.txt")

        def write() -> None:
            content = str(next(numbers))
            box.invoke("write_file", {"path": "notes.txt", "content": content, "mode": "overwrite"})

        def git_step() -> None:
            (workspace / "notes.txt").write_text(str(next(numbers)))
            git()

        command(empty_box)  # loads the code
        first = {"deskhand": timed(command), "git": timed(git)}
        os.sync()
        contenders = {"deskhand": command, "bare": without_undo(lambda: command(empty_box)), "git": git_step}
        step = medians(contenders, rounds=41)
        bare = step.pop("bare")
        step["deskhand"] -= bare
        first["deskhand"] -= bare
        file_tool = medians({"write_file": write}, rounds=50)

    show_times(f"{count:,} files, the first command", first)
    show_ratio("deskhand / git", first["deskhand"] / first["git"], at_most=1)
    show_times(f"{count:,} files, a command's step (less {bare:.1f} ms for the command itself)", step)
    show_ratio("deskhand / git", step["deskhand"] / step["git"], at_most=0.1 if count >= 100_000 else 0.5)
    show_times(f"{count:,} files, a whole call", file_tool)
    return file_tool["write_file"]


def measure_daily_work() -> None:
    """Time installs and a test run. The packages come from the registries, through warm caches."""
    with scratch() as workspace, open_toolbox(workspace) as box:
        (workspace / "package.json").write_text(json.dumps({"dependencies": NPM_PACKAGES}))
        venv.create(workspace / ".venv", with_pip=True, symlinks=True)
        pip = f".venv/bin/pip install -q --disable-pip-version-check {PIP_PACKAGES}"
        run(box, pip.replace("install", "download -d wheels"), network=True)
        run(box, npm := "npm install --prefer-offline --no-audit", network=True)
        packages = next(workspace.glob(".venv/lib/*/site-packages"))
        shutil.copytree(packages, fresh := workspace.with_name("fresh"))

        def remove_npm_packages() -> None:
            shutil.rmtree(workspace / "node_modules")

        def remove_pip_packages() -> None:
            shutil.rmtree(packages)
            shutil.copytree(fresh, packages)

        def check_out_toolz() -> None:
            shutil.rmtree(workspace / "toolz", ignore_errors=True)
            shutil.copytree(packages / "toolz", workspace / "toolz", ignore=shutil.ignore_patterns("*.pyc"))

        compare("npm install", remove_npm_packages, lambda: run(box, npm, network=True))
        compare("pip install", remove_pip_packages, lambda: run(box, f"{pip} --no-index -f wheels"))
        tests = "env -u PYTHONDONTWRITEBYTECODE .venv/bin/python -m pytest -q toolz"
        compare("a test run", check_out_toolz, lambda: run(box, tests))


def compare(title: str, reset: Callable[[], None], work: Callable[[], None]) -> None:
    times: dict[str, list[float]] = {"with undo": [], "without": []}
    for _ in range(5):
        for name, contender in zip(times, (work, without_undo(work)), strict=True):
            reset()
            os.sync()
            times[name].append(timed(contender))
    show_times(title, middle := {name: statistics.median(taken) for name, taken in times.items()})
    show_ratio(f"{title} with undo / without", middle["with undo"] / middle["without"], at_most=1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--no-installs", action="store_true", help="leave out what needs the registries")
    options = parser.parse_args()
    writes = [measure_step(count) for count in options.files]
    if len(writes) > 1:
        title = f"write_file at {options.files[-1]:,} files / at {options.files[0]:,}"
        show_ratio(title, writes[-1] / writes[0], at_most=1.5)
    if not options.no_installs:
        measure_daily_work()


if __name__ == "__main__":
    main()
