"""Takes a job over a list from one item to the next, and words its ledger."""

from collections.abc import Callable

from deskhand import events
from deskhand.agent.state import Job
from deskhand.gate.presenting import untrusted_text
from deskhand.gate.run import Run

MAX_ITEM_STEPS = 20
MAX_FAILED_IN_A_ROW = 3
LINE_CHARACTERS = 500


def next_event(run: Run, job: Job, shorten: Callable[[str], str]) -> events.Event:
    """What follows, when no item is under way."""
    items, done = job.started.items, len(job.ledger)
    hopeless = (
        sum(entry.outcome != "ok" for entry in job.ledger[-MAX_FAILED_IN_A_ROW:]) == MAX_FAILED_IN_A_ROW
    )
    if done < len(items) and not hopeless:
        return events.ItemStarted(run.id, items[done], done + 1, len(items))
    failed = [entry for entry in job.ledger if entry.outcome != "ok"]
    lines = [f"{done - len(failed)} of {len(items)} items done, {len(failed)} failed."]
    if done < len(items):
        lines.append(f"The job stopped at {MAX_FAILED_IN_A_ROW} failures in a row, before {items[done]}.")
    lines += [f"FAILED {entry.item} ({entry.outcome}): {_line(entry.text)}" for entry in failed]
    lines += [f"{entry.item}: {_line(entry.text)}" for entry in job.ledger if entry.outcome == "ok"]
    text = "\n".join(lines)
    # An item's answer may repeat what a page told it.
    marked = untrusted_text(text) if run.gate.policy.exposure.read_untrusted else text
    return events.JobEnded(run.id, job.started.id, shorten(marked))


def _line(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= LINE_CHARACTERS else f"{words[:LINE_CHARACTERS]}…"
