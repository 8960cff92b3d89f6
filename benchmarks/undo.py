"""What undo costs, beside a hidden git repository that snapshots the same workspace.

A step's cost is a command's time less that of the same command, uncovered, in an empty workspace. Git's step
is one `add -A` and `write-tree`. It would need two of those to tell a command's changes from the user's
earlier ones, as deskhand does, so the ratio that is held to the target is the harder one.
"""

import argparse
import itertools
import os
import random
import subprocess
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import deskhand
from benchmarks.measure import medians, scratch, show_ratio, show_times
from deskhand.gate.undo.journal import Journal

FILES_PER_FOLDER = 25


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


def measure(count: int) -> float:
    """Print the comparisons at one size, and return the time of a file tool's call."""
    numbers = itertools.count()
    with scratch() as workspace, deskhand.Toolbox(workspace, approve=lambda _question: True) as box:

        def command() -> None:
            box.invoke("execute_command", {"command": f"echo {next(numbers)} >> notes.txt"})

        def write() -> None:
            box.invoke(
                "write_file", {"path": "notes.txt", "content": str(next(numbers)), "mode": "overwrite"}
            )

        def git_step() -> None:
            (workspace / "notes.txt").write_text(str(next(numbers)))
            git()

        # What a command costs with no files to scan, its sandbox included, is not undo's cost.
        with mock.patch.object(Journal, "cover", return_value=nullcontext()):
            bare = medians({"command": command})["command"]
        make_tree(workspace, count)
        git = hidden_git(workspace)
        first = {"deskhand": timed(command) - bare, "git": timed(git)}
        os.sync()
        step = medians({"deskhand": command, "git": git_step}, rounds=9)
        step["deskhand"] -= bare
        file_tool = medians({"write_file": write}, rounds=50)

    show_times(f"{count:,} files, first snapshot", first)
    show_ratio("deskhand / git", first["deskhand"] / first["git"], at_most=1)
    show_times(f"{count:,} files, a command's step (less {bare:.1f} ms for the command itself)", step)
    show_ratio("deskhand's two scans / git's one snapshot", step["deskhand"] / step["git"], at_most=2)
    show_times(f"{count:,} files, a whole call", file_tool)
    return file_tool["write_file"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    sizes = parser.parse_args().files
    writes = [measure(count) for count in sizes]
    if len(sizes) > 1:
        show_ratio(
            f"write_file at {sizes[-1]:,} files / at {sizes[0]:,}", writes[-1] / writes[0], at_most=1.5
        )


if __name__ == "__main__":
    main()
