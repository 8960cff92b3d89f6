"""Frees the store at the user's request."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files.previews import size_in_words
from deskhand.gate.policy.decisions import Mode

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate

_MAX_LISTED = 10


class StoredRun(TypedDict):
    run: str
    workspace: str
    bytes: int  # at most: runs share the copies of small files


class Pruned(TypedDict):
    dropped: list[str]
    largest: list[StoredRun]  # of the runs that are left


def prune(gate: "Gate", runs: Sequence[str] | None) -> Pruned:
    """Drop the undo of these runs, or with None of all runs, and the copies that only save time."""
    if gate.mode == Mode.READ_ONLY:
        raise DeskhandError(Code.DENIED, "read-only mode forbids it", "use --mode ask")
    journal = gate.journal
    with journal.claimed_everywhere() as is_claimed:
        if not is_claimed:
            message = "a run is changing files, or was killed on a drive that is not connected now"
            raise DeskhandError(Code.CONFLICT, message, "wait for it, or connect the drive")
        stored = [it.run for it in journal.expiry.runs()]
        if unknown := [run for run in runs or () if run not in stored]:
            message = f"the undo store holds nothing of run {unknown[0]!r}"
            raise DeskhandError(Code.NOT_FOUND, message, "nothing was dropped; `deskhand prune` lists runs")
        dropped = stored if runs is None else list(runs)
        journal.expiry.prune(dropped)
    left = sorted(journal.expiry.runs(), key=lambda it: -it.size)[:_MAX_LISTED]
    largest = [StoredRun(run=it.run, workspace=os.fsdecode(it.workspace), bytes=it.size) for it in left]
    return Pruned(dropped=dropped, largest=largest)


def as_text(result: Pruned) -> str:
    count = len(result["dropped"])
    lines = [f"Dropped the undo of {count:,} {'run' if count == 1 else 'runs'}."] if count else []
    if not result["largest"]:
        return "\n".join([*lines, "The undo store is empty."])
    lines.append("The largest runs in the undo store, which `deskhand prune RUN` drops for good:")
    lines += (f"{it['run']}  {size_in_words(it['bytes']):>9}  {it['workspace']}" for it in result["largest"])
    return "\n".join(lines)
