"""Runs the speed benchmarks, or those named, and draws each ratio against its target.

Usage: scripts/bench [NAME...]
"""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
CHART = ROOT / "docs" / "benchmarks.svg"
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


def run(name: str) -> list[Ratio]:
    """Each in a process of its own, since some start a desktop and change the environment."""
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
    if benchmark.returncode:
        sys.exit(f"benchmarks.{name} failed")
    return ratios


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


if __name__ == "__main__":
    every = sorted({file.stem for file in (ROOT / "benchmarks").glob("[a-z]*.py")} - NOT_SPEED)
    measured = [ratio for name in sys.argv[1:] or every for ratio in run(name)]
    if not sys.argv[1:]:
        draw(measured)
