"""Tells a model which of its changes were undone or redone while it was not at work."""

from collections.abc import Iterator

from deskhand import events
from deskhand.gate.gate import Gate
from deskhand.gate.undo import wording


def news(gate: Gate, happened: list[events.Event]) -> Iterator[str]:
    """It comes from the journal, so an undo counts whether it was made in the chat or outside."""
    log = gate.journal.log
    told = [event.text for event in happened if isinstance(event, events.Reminded)]
    # A step that failed may have been taken back at once, and its result says so.
    worked = {(it.run, it.step) for it in happened if isinstance(it, events.CallEnded) and it.outcome == "ok"}
    for run in dict.fromkeys(event.run for event in happened):
        changes = [it for it in log.of_run(run) if it.change.visible and (run, it.step.number) in worked]
        undone = wording.some((it.change.path for it in changes if it.undone), gate.workspace)
        subject = f"Your changes in run {run}"
        last = next((text for text in reversed(told) if text.startswith(subject)), None)
        now = f"{subject} were undone for: {undone}" if undone else f"{subject} were brought back."
        if changes and (undone or last) and now != last:
            yield now
