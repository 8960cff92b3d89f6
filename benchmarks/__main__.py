"""Runs the speed benchmarks, or those named, and draws each ratio against its target.

Usage: scripts/bench [NAME...]
Each benchmark's last ratios are kept. The name `chart` draws them, so the runs may be spread over a day.
"""

import json
import re
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
CHART = ROOT / "docs" / "benchmarks.svg"
RESULTS = ROOT / ".tools" / "benchmarks"
NOT_SPEED = {
    "malformed_calls",
    "measure",
    "officebench",
    "officebench_checks",
    "table_corpus",
    "small_model_variants",
    "weak_models",
    "wordings",
    "workbook_corpus",
}
TARGETED = re.compile(r"  (.+): ([\d.]+)x \(target at (least|most) ([\d.]+): ")


@dataclass(frozen=True)
class Ratio:
    title: str
    value: float
    bound: str
    target: float

    @property
    def margin(self) -> float:
        """Over 1 where the target is met."""
        return self.value / self.target if self.bound == "least" else self.target / max(self.value, 0.01)


def run(name: str) -> bool:
    """Run a benchmark, keep its ratios, and return whether it ended well.

    Each has a process of its own, since some start a desktop and change the environment.
    """
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").unlink(missing_ok=True)
    began = time.monotonic()
    print(f"\n# python -m benchmarks.{name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    ratios, subject = [], name
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as benchmark:
        for line in benchmark.stdout:
            print(line, end="", flush=True)
            if found := TARGETED.match(line):
                ratios.append(Ratio(f"{subject}: {found[1]}", float(found[2]), found[3], float(found[4])))
            elif not line.startswith(" "):
                subject = re.split(r": | \(", line.strip())[0]
    outcome = "FAILED after" if benchmark.returncode else "took"
    print(f"# {name} {outcome} {(time.monotonic() - began) / 60:.1f} minutes", flush=True)
    if not benchmark.returncode:
        (RESULTS / f"{name}.json").write_text(json.dumps([asdict(ratio) for ratio in ratios]))
    return not benchmark.returncode


def kept_ratios(names: list[str]) -> list[Ratio]:
    """Return the last ratios of these benchmarks, and print when each was measured."""
    files = [RESULTS / f"{name}.json" for name in names]
    if missing := [file.stem for file in files if not file.exists()]:
        sys.exit(f"The chart needs every benchmark. Run: scripts/bench {' '.join(missing)} chart")
    for file in files:
        print(f"{file.stem} was measured on {time.ctime(file.stat().st_mtime)}")
    return [Ratio(**fields) for file in files for fields in json.loads(file.read_text())]


def draw(ratios: list[Ratio]) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1 + 0.3 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7f62" if ratio.margin >= 1 else "#c0392b" for ratio in ratios]
    bars = axes.barh(range(len(ratios)), [ratio.margin - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f" {it.value:g}× (at {it.bound} {it.target:g}) " for it in ratios], fontsize=8)
    axes.set_yticks(range(len(ratios)), [ratio.title for ratio in ratios], fontsize=8)
    axes.set_xscale("log")
    margins = [ratio.margin for ratio in ratios]
    axes.set_xlim(min(1, *margins) / 6, max(1, *margins) * 6)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlabel("times better than the target")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "deskhand"}):
        figure.savefig(CHART, metadata={"Date": None})
    print(f"\nThe chart is {CHART}")


def main(names: list[str]) -> None:
    every = sorted({file.stem for file in (ROOT / "benchmarks").glob("[a-z]*.py")} - NOT_SPEED)
    names = names or [*every, "chart"]
    if unknown := [name for name in names if name not in (*every, "chart")]:
        sys.exit(f"There is no speed benchmark {unknown[0]}. Choose from: {' '.join(every)} chart")
    if failed := [name for name in names if name != "chart" and not run(name)]:
        sys.exit(f"These benchmarks failed: {' '.join(failed)}")
    if "chart" in names:
        draw(kept_ratios(every))


if __name__ == "__main__":
    main(sys.argv[1:])
