"""How long the command takes to start, beside a bare Python."""

import compileall
import subprocess
import sys
from functools import partial
from pathlib import Path

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch

DESKHAND = str(Path(sys.executable).with_name("deskhand"))
BARE = "python -c pass"


def runner(*command: str):
    return partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    compileall.compile_dir(Path(deskhand.__file__).parent, quiet=1)  # as an install does
    with scratch():
        flags = {flag: runner(DESKHAND, flag) for flag in ("--version", "--help")}
        times = medians({BARE: runner(sys.executable, "-c", "pass"), **flags}, rounds=31)
    show_times("Start", times)
    for flag in flags:
        show_ratio(f"{flag} / bare Python", times[flag] / times[BARE], at_most=7)


if __name__ == "__main__":
    main()
