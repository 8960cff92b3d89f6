"""What the sandbox adds to a command, as the workspace grows."""

import subprocess
from functools import partial
from pathlib import Path

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch

BARE_BUBBLEWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]


def fill(workspace: Path, files: int) -> None:
    for number in range(files):
        folder = workspace / f"package{number // 1000}" / f"part{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"module_{number}.py").touch()
    (workspace / ".env").write_text("PASSWORD=example\n")


def main() -> None:
    for files in (100, 10_000, 100_000):
        with scratch() as workspace:
            fill(workspace, files)
            with deskhand.Toolbox(workspace, approve=lambda _question: True) as box:
                run = partial(box.invoke, "execute_command")
                times = medians(
                    {
                        "sandboxed": partial(run, {"command": "touch changed"}),
                        "unsandboxed": partial(run, {"command": "touch changed", "sandbox": False}),
                        "bare bubblewrap": partial(subprocess.run, [*BARE_BUBBLEWRAP, "bash", "-c", ":"]),
                    }
                )
        show_times(f"A command among {files:,} files, with policy and undo", times)
        show_ratio("sandboxed against unsandboxed", times["sandboxed"] / times["unsandboxed"])


if __name__ == "__main__":
    main()
