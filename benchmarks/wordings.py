"""Counts the wordings of the main job that the embedded model gets exactly right.

Usage: python -m benchmarks.wordings [tuning|check] [MODEL]
"""

import os
import sys
import time

from fixtures.desktop import private_desktop
from fixtures.main_job import WORDINGS, attempts


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else "check"
    passed, began = 0, time.monotonic()
    with private_desktop() as desktop:
        os.environ.update(desktop.env)
        for wording, attempt in zip(
            WORDINGS[name], attempts(desktop, WORDINGS[name], *sys.argv[2:3]), strict=True
        ):
            passed += attempt.passed
            print(
                f"{'pass' if attempt.passed else 'FAIL'}: {wording}", *attempt.story, sep="\n    ", flush=True
            )
    print(f"{name}: {passed} of {len(WORDINGS[name])} (target 8), in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
