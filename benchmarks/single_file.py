"""The single file's warm start beside the installed package and PyInstaller, and an agent run's memory.

All three run the same CPython. The first run builds them, which takes minutes; --again rebuilds the peers.
"""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.measure import medians, show_ratio, show_times
from benchmarks.startup import runner
from fixtures.desktop import ROOT
from fixtures.homes import scratch
from fixtures.machines import CACHE, built, from_conda
from fixtures.scripted_model import ScriptedServer, call

MOST_MEGABYTES = 120


def peers() -> dict[str, Path]:
    folder = CACHE / "single-file-peers"
    found = {"installed": folder / "venv/bin/deskhand", "PyInstaller": folder / "dist/frozen"}
    if "--again" in sys.argv or not found["PyInstaller"].exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        uv = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"
        pinned = ["--compile-bytecode", "--constraint", ROOT / "requirements.txt"]
        freeze = ["--onefile", "--name=frozen", "--collect-all=deskhand", "--log-level=ERROR"]
        for command in (
            [uv, "-q", "venv", "--python", from_conda("python=3.13") / "bin/python", "venv"],
            [uv, "-q", "pip", "install", "--python=venv", *pinned, ROOT, "pyinstaller"],
            ["venv/bin/pyinstaller", *freeze, found["installed"]],
        ):
            subprocess.run(command, cwd=folder, check=True)
    return found


def peak_megabytes(file: Path, workspace: Path) -> float:
    """The model is a stand-in server: a remote one costs this process the same."""
    shutil.copy(ROOT / "examples/orders/orders.csv", workspace)
    steps = [
        call("list_directory"),
        call("read_table", path="orders.csv"),
        call("search_files", pattern="France"),
        call("write_file", path="summary.md", content="# Orders\n"),
        call("execute_command", command="wc -l orders.csv >> summary.md"),
        "Done.",
    ]
    with closing(ScriptedServer(*steps)) as server:
        command = [file, "run", "Sum up the orders", "--mode=auto", "--workspace", workspace, *server.flags()]
        # Measured by GNU time, since a process forked from this one would start with its peak.
        timed = ["/usr/bin/time", "--format=%M", *command]
        said = subprocess.run(timed, capture_output=True, text=True, check=True).stderr
    assert "orders.csv" in (workspace / "summary.md").read_text()
    return int(said.split()[-1]) * 1024 / 1e6


def main() -> None:
    file = built("linux", "deskhand") / "deskhand"
    programs = {"single file": file, **peers()}
    print(
        ", ".join(
            f"{name} {programs[name].stat().st_size / 1e6:.1f} MB" for name in ("single file", "PyInstaller")
        )
    )
    with scratch() as workspace:
        os.environ["DESKHAND_CACHE"] = str(workspace.parent / "cache")
        times = medians({name: runner(str(path), "--version") for name, path in programs.items()}, rounds=11)
        show_times("--version", times)
        show_ratio("single file / installed", times["single file"] / times["installed"], at_most=1.3)
        show_ratio("PyInstaller / single file", times["PyInstaller"] / times["single file"], at_least=8)

        words = ("call", "list_directory", "--workspace", str(workspace))
        times = medians({name: runner(str(path), *words) for name, path in programs.items()}, rounds=5)
        show_times("call list_directory", times)
        show_ratio("single file / installed", times["single file"] / times["installed"], at_most=1.3)
        show_ratio("PyInstaller / single file", times["PyInstaller"] / times["single file"])

        peak = peak_megabytes(file, workspace)
        verdict = "met" if peak < MOST_MEGABYTES else "MISSED"
        print(f"An agent run of six steps peaks at {peak:.0f} MB (target under {MOST_MEGABYTES}: {verdict})")


if __name__ == "__main__":
    main()
