"""How much of each request repeats the start of the request before, which a server can take from its cache.

Usage: python -m benchmarks.prefix [COMMAND]

COMMAND is another release's `deskhand`, to measure in the place of this one.
"""

import subprocess
import sys

from benchmarks.measure import show_ratio
from fixtures import long_run
from fixtures.homes import scratch


def measure(api: str, command: list[str]) -> None:
    with scratch() as workspace:
        long_run.fill(workspace)

        def run(task: str, model: str, url: str) -> None:
            words = ["run", task, "--model", model, "--base-url", url, "--mode", "auto"]
            subprocess.run([*command, *words], cwd=workspace, capture_output=True, check=False)

        server = long_run.play(api, run)
    steps = len(long_run.script())
    if len(server.requests) < steps:
        print(f"{api}: the run FAILED after {len(server.requests)} of {steps} steps")
        return
    sent = long_run.as_sent(server)
    print(f"{api} ({steps} steps): {sum(map(len, sent)):,} bytes of requests")
    show_ratio("share of the bytes in a repeated prefix", long_run.prefix_share(sent), at_least=0.9)
    ordered = long_run.in_prompt_order(server)
    show_ratio("the same in tools, system prompt and messages", long_run.prefix_share(ordered), at_least=0.9)


def main() -> None:
    for api in long_run.APIS:
        measure(api, sys.argv[1:] or [sys.executable, "-m", "deskhand"])


if __name__ == "__main__":
    main()
