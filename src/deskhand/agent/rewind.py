"""Takes files and a conversation back to just before one of the user's messages.

No event is ever deleted. A `Rewound` event, added to each run that loses a message, says what stands of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from deskhand import events
from deskhand.errors import Code, DeskhandError
from deskhand.events import Event
from deskhand.gate.gate import Gate
from deskhand.gate.undo import history, undo_redo
from deskhand.gate.undo.undo_redo import Reverted
from deskhand.i18n import msg


@dataclass(frozen=True)
class SentMessage:
    """Holds a task or a correction, which is a point that a conversation can go back to."""

    text: str
    run: str
    position: int  # of its event, among all of the conversation's


@dataclass
class Rewind:
    """Holds what one rewind has taken back, so that it can be shown, and brought back."""

    message: SentMessage
    before: list[Event]  # the conversation as it was
    results: list[Reverted] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of what changed no file, and cannot be undone
    undos: list[tuple[int, str]] = field(default_factory=list)  # as the undo log names them, oldest first
    undo_before: tuple[int, str] | None = None  # the workspace's last undo before those

    @property
    def kept(self) -> list[Event]:
        """Return the events that still stand."""
        return self.before[: self.message.position]

    @property
    def last_kept_steps(self) -> dict[str, int]:
        """Return each run that loses events, with the last of its steps that stands, or 0."""
        dropped = self.before[self.message.position :]
        runs = [it.ran_in if isinstance(it, events.Attached) and it.ran_in else it.run for it in dropped]
        steps = {it.run: it.step for it in self.kept if isinstance(it, events.CallEnded) and it.step}
        return {run: steps.get(run, 0) for run in runs}

    def marks(self, *, is_redone: bool = False) -> Iterator[events.Rewound]:
        """Yield the event to store for each run that loses a message."""
        staying = [it.run for it in sent_messages(self.kept)]
        for run in dict.fromkeys(it.run for it in sent_messages(self.before[self.message.position :])):
            yield events.Rewound(run, staying.count(run), is_redone)


def sent_messages(past: Sequence[Event]) -> list[SentMessage]:
    """Return the user's tasks and corrections, oldest first."""
    found = []
    for position, event in enumerate(past):
        if isinstance(event, events.Started):
            found.append(SentMessage(event.task, event.run, position))
        elif isinstance(event, events.Resumed) and event.correction:
            found.append(SentMessage(event.correction, event.run, position))
    return found


def standing(turn: Sequence[Event]) -> list[Event]:
    """Return those of a run's stored events that no rewind has taken back."""
    kept: list[Event] = []
    before_rewinds: list[list[Event]] = []
    for event in turn:
        if not isinstance(event, events.Rewound):
            kept.append(event)
        elif event.is_redone:
            kept = before_rewinds.pop()
        else:
            before_rewinds.append(kept)
            dropped = sent_messages(kept)[event.messages_kept :]
            kept = kept[: dropped[0].position if dropped else None]
    return kept


def undo_files(gate: Gate, rewind: Rewind, *, force: bool) -> None:
    """Undo all that was changed since the message, newest first. If any of it cannot be, nothing is."""
    _stop_jobs(gate, rewind)
    gate.journal.catch_up()
    rewind.undo_before = gate.journal.log.newest_undo(gate.journal.root)
    try:
        for run, step in _to_undo(gate, rewind, force):
            rewind.results.append(undo_redo.undo(gate.writable_journal(), run, step, force))
            rewind.undos += filter(None, [gate.journal.log.newest_undo(gate.journal.root)])
    except BaseException:
        redo_files(gate, rewind)
        raise


def redo_files(gate: Gate, rewind: Rewind) -> list[Reverted]:
    """Bring back the files that a rewind took back. After an error, another call goes on from there."""
    results = []
    while rewind.undos:
        results.append(undo_redo.redo(gate.writable_journal()))
        rewind.undos.pop()
    return results


def _stop_jobs(gate: Gate, rewind: Rewind) -> None:
    """Stop the jobs that the model is about to forget, which would write the undone files again."""
    from deskhand.gate.commands.runner import CommandRunner

    last_kept = rewind.last_kept_steps
    for job in CommandRunner.of(gate).jobs.running():
        if job.run in last_kept and job.step > last_kept[job.run]:
            job.process.stop(grace=3)
            rewind.warnings.append(
                msg("stopped the job `{command}`, which /redo does not start again", command=job.command[:80])
            )


def _to_undo(gate: Gate, rewind: Rewind, force: bool) -> list[tuple[str, int | None]]:
    """Return the runs to undo, newest first. A run is undone step by step if some of it is to stay."""
    log = gate.journal.log
    logged, is_whole = [], {}
    for run, last_kept in rewind.last_kept_steps.items():
        if log.has_expired(run) and not force:
            hint = msg("nothing was changed; --force rewinds the rest")
            raise DeskhandError(Code.NOT_FOUND, msg("the undo of run {run} has expired", run=run), hint)
        waiting = [it for it in log.of_run(run) if it.change.visible and not it.undone]
        later = [it for it in waiting if (it.step.number or 0) > last_kept]
        logged += later
        is_whole[run] = len(later) == len(waiting)
        if not later:
            calls = [call for call in gate.audit.calls(run) if call.step > last_kept]
            rewind.warnings += history.irreversible_warnings(calls)
    newest_first = sorted(logged, key=lambda it: it.entry, reverse=True)
    stretches = [run for run, _ in groupby(it.step.run for it in newest_first)]
    at_once = {run for run in stretches if is_whole[run] and stretches.count(run) == 1}
    steps = (it.step for it in newest_first)
    return list(dict.fromkeys((it.run, None if it.run in at_once else it.number) for it in steps))
