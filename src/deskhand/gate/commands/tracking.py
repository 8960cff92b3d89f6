"""Connects a confined command to undo, which pauses it before each change to a file."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.undo.changes import Change, differs, is_file
from deskhand.gate.undo.git_paths import git_folder_of
from deskhand.shell.process import Process

if TYPE_CHECKING:
    from deskhand.gate.undo.jobs import TrackedJob
    from deskhand.gate.undo.tracker import ChangeTracker
    from deskhand.shell.interception.listener import Handler

_A_DAY = 86_400


def is_available() -> bool:
    """Tell whether commands can be paused on this machine. If not, undo scans the workspace instead."""
    if sys.platform != "linux":
        return False
    from deskhand.shell.interception import listener

    return listener.is_available()


class Tracking:
    """The tracking of one command or job. It does nothing for a command that a scan covers."""

    def __init__(self, tracker: "ChangeTracker | None" = None, job: "TrackedJob | None" = None) -> None:
        self.job = job
        self._tracker = tracker

    @classmethod
    @contextmanager
    def starting(
        cls, call: Call, command: str, writable: Iterable[Path], *, is_job: bool
    ) -> Iterator["Tracking"]:
        """Prepare for the command that the body starts."""
        journal = call.gate.journal
        tracker = journal.tracker_of(call)
        job = journal.track_job(call, command) if is_job and is_available() else None
        if tracker := job.tracker if job else tracker:
            # The repository that the workspace lies in, or is a worktree of.
            tracker.add_roots([str(it) for it in writable if git_folder_of(str(it / "HEAD"))])
        try:
            yield cls(tracker, job)
        except BaseException:
            if job:
                job.close()
            raise

    @property
    def handler(self) -> "Handler | None":
        return self.job or self._tracker

    def wait(self, process: Process, seconds: float, call: Call) -> bool:
        """Wait for a command, and put its questions to the user. Returns whether it ended in time."""
        if self._tracker is None:
            return process.wait(seconds, call.checkpoint)
        consent = self._tracker.consent

        def attend() -> None:
            call.checkpoint()
            consent.answer_questions()

        try:
            return process.wait(seconds, attend)
        finally:
            consent.stop_asking()

    def close_after(self, process: Process) -> None:
        """Close a job's step as soon as the job ends."""

        def wait_and_close(job: "TrackedJob") -> None:
            while not process.wait(_A_DAY):
                pass
            job.close()

        if self.job:
            threading.Thread(target=wait_and_close, args=(self.job,), daemon=True).start()

    def before_tidying(self) -> None:
        if self._tracker and not self.job:
            self._tracker.reopen()

    def before_rename(self, source: Path, destination: Path) -> None:
        """Count a rename that deskhand makes right after a command as a part of its step."""
        if self._tracker and not self.job:
            self._tracker.include_rename(str(source), str(destination))

    def take_notes(self) -> list[str]:
        if self.job:
            return self.job.take_notes()
        return self._tracker.consent.take_notes() if self._tracker else []

    def raise_if_stopped(self, output: str) -> None:
        """Raise DENIED for a failed command that was kept from destroying a file, and changed no other."""
        refusal = self._tracker and self._tracker.consent.has_refused_a_loss and self._tracker.consent.refusal
        if refusal and not any(it.visible and differs(it.before, it.after) for it in self._states()):
            hint = f"the command ran, but changed nothing; {refusal.hint}"
            raise DeskhandError(Code.DENIED, refusal.message, hint, refusal.details | {"output": output})

    @property
    def has_deleted(self) -> bool:
        return bool(self._tracker and self._tracker.has_deleted)

    def moved_out(self) -> dict[str, str]:
        """Return where the command moved files and folders to, outside the covered folders."""
        return dict(self._tracker.moved_out) if self._tracker else {}

    def deleted_files(self) -> Iterator[Change]:
        yield from (it for it in self._states() if is_file(it.before) and not it.after)

    def _states(self) -> list[Change]:
        return self._tracker.states() if self._tracker else []
