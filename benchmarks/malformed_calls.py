"""How many malformed calls reach the right call within one retry, which the embedded model makes.

Usage: python -m benchmarks.malformed_calls [MODEL]
"""

import sys
from collections import Counter
from contextlib import closing

from deskhand import config
from deskhand.models.providers import open_model
from fixtures.homes import scratch
from fixtures.malformed_calls import CASES, is_right, play


def main() -> None:
    counts = Counter[str]()
    with closing(open_model(config.load(), *sys.argv[1:2])) as model:
        for case in sorted(CASES, key=lambda case: case["goal"]):  # a goal's prompt is then read once
            with scratch() as workspace:
                played = play(case, workspace, model)
            if is_right(case, played.ran):
                result = "right at the retry" if played.retried else "mended"
            elif played.ran:
                result = "another call at the retry" if played.retried else "WRONG"
            else:
                result = "nothing run"
            counts[result] += 1
            if result != "mended":
                print(f"{result}: {case}\n    ran {played.ran}", flush=True)
    right = counts["mended"] + counts["right at the retry"]
    print(f"{right} of {len(CASES)} ({right / len(CASES):.0%}, target 95%): {dict(counts)}")


if __name__ == "__main__":
    main()
