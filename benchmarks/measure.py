"""Times contenders in turn, and reports a ratio against its target or the verdicts on a corpus."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from deskhand.errors import DeskhandError


def medians(contenders: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each contender's median time in ms, after one warm-up. They take turns, so noise hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            times[name].append((time.perf_counter() - started) * 1000)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def show_times(title: str, times: Mapping[str, float]) -> None:
    print(f"{title}: " + ", ".join(f"{name} {ms:,.2f} ms" for name, ms in times.items()), flush=True)


def show_ratio(
    title: str, ratio: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    verdict = ""
    if at_least is not None:
        verdict = f" (target at least {at_least:g}: {'met' if ratio >= at_least else 'MISSED'})"
    if at_most is not None:
        verdict = f" (target at most {at_most:g}: {'met' if ratio <= at_most else 'MISSED'})"
    print(f"  {title}: {ratio:.2f}x{verdict}", flush=True)


def report_verdicts(paths: Iterable[Path], judge: Callable[[Path], tuple[str, str]]) -> None:
    """Print the verdict and detail of each file that is not the same as the peer's, and then the counts."""
    counts: Counter[str] = Counter()
    for path in paths:
        try:
            verdict, detail = judge(path)
        except DeskhandError as error:
            verdict, detail = "refused", error.message
        counts[verdict] += 1
        if verdict != "same":
            print(f"{verdict}: {path.name}: {detail[:400]}")
    print(f"{counts.total()} files:", ", ".join(f"{count} {it}" for it, count in counts.most_common()))
