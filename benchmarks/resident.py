"""A warm `deskhand ui get` beside a bare Python, and the resident process's memory after 10,000 calls."""

import compileall
import os
import sys
from pathlib import Path

import psutil

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from benchmarks.startup import BARE, DESKHAND, runner
from deskhand.cli.resident.client import forward
from fixtures.desktop import ROOT, private_desktop
from fixtures.homes import scratch

CALLS = 10_000
GET = ["ui", "get", "textbox:Customer", "--window", "Orders"]
MIX = [GET] * 8 + [["ui", "snapshot", *GET[3:]], ["ui", "set-value", *GET[2:], "--value", "Acme"]]


def resident_megabytes() -> float:
    folder = os.path.join(os.environ["DESKHAND_HOME"], "resident")
    (resident,) = (p for p in psutil.process_iter(["cmdline"]) if folder in " ".join(p.info["cmdline"] or ()))
    return resident.memory_info().rss / 1e6


def make_calls() -> None:
    """Through the real client, without starting a Python for each."""
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        statuses = {forward(MIX[number % len(MIX)]) for number in range(CALLS)}
    os.dup2(kept, 1)
    assert statuses == {0}, statuses


def main() -> None:
    compileall.compile_dir(Path(deskhand.__file__).parent, quiet=1)
    app = ROOT / "examples/orders/orders_app.py"
    with (
        scratch() as workspace,
        private_desktop() as desktop,
        desktop.program(app, title="Orders", cwd=workspace),
    ):
        os.environ.update(desktop.env)
        os.chdir(workspace)
        times = medians(
            {BARE: runner(sys.executable, "-c", "pass"), "ui get": runner(DESKHAND, *GET)}, rounds=51
        )
        show_times("Warm call", times)
        show_ratio("ui get / bare Python", times["ui get"] / times[BARE], at_most=3)
        make_calls()
        megabytes = resident_megabytes()
        print(f"Resident process after {CALLS:,} calls: {megabytes:.1f} MB")
        show_ratio("share of 80 MB", megabytes / 80, at_most=1)


if __name__ == "__main__":
    main()
