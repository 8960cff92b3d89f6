"""Builds the single files, their plain folders and the C library. Run it through scripts/build."""

import argparse
import fcntl
import shutil
from pathlib import Path

import programs
import runtime
from payload import packed
from stages import ROOT, WORK
from targets import MACOS, TARGETS, Target, host

PARTS = ("deskhand", "deskhand-full", "library")
SMALLEST, MIDDLING, FASTEST = 20, 12, 1  # levels of compression
MOST_MEGABYTES = 35


def main() -> None:
    usual = ["macos"] if host() is MACOS else ["linux", "windows"]
    parser = argparse.ArgumentParser("scripts/build", description=__doc__.partition(" Run")[0])
    parser.add_argument("--system", action="append", choices=usual, help="default: each of these")
    parser.add_argument("--only", action="append", choices=PARTS, help="default: each of these")
    parser.add_argument("--quick", action="store_true", help="hardly compress")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="default: dist")
    options = parser.parse_args()
    output = options.output.absolute()
    output.mkdir(parents=True, exist_ok=True)
    WORK.mkdir(parents=True, exist_ok=True)
    with (WORK / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for system in options.system or usual:
            for part in options.only or PARTS:
                if part == "library":
                    programs.library(TARGETS[system], output)
                    print(output / TARGETS[system].library)
                else:
                    _build(TARGETS[system], part, output, FASTEST if options.quick else SMALLEST)


def _build(target: Target, name: str, output: Path, level: int) -> None:
    trees = [runtime.interpreter(target), runtime.packages(target), runtime.product()]
    packs = [packed(tree, level) for tree in trees]
    if name == "deskhand-full":
        trees.append(runtime.packages(target, runtime.EXTRAS))
        packs.append(packed(trees[-1], min(level, MIDDLING)))  # they are large, and their size matters little
    file = output / (name + target.program_suffix)
    programs.launcher(target, file, runtime.version(), packs)

    folder = output / f"{name}-{target.system}"
    shutil.rmtree(folder, ignore_errors=True)
    for tree in trees:
        shutil.copytree(tree, folder / "runtime", dirs_exist_ok=True)
    programs.launcher(target, folder / file.name, runtime.version(), [])

    megabytes = file.stat().st_size / 1e6
    print(f"{file} ({megabytes:.1f} MB)\n{folder}/", flush=True)
    if (name, level) == ("deskhand", SMALLEST) and megabytes > MOST_MEGABYTES:
        raise SystemExit(f"build: that is over {MOST_MEGABYTES} MB; see packaging/contents.py")


if __name__ == "__main__":
    main()
