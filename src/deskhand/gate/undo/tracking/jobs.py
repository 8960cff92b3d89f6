"""Logs the changes of background jobs as they go, each under the step that started or last fed its job."""

import logging
import time
from collections.abc import Collection
from contextlib import ExitStack

from deskhand.errors import DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.undo.claims import Pulse
from deskhand.gate.undo.log import Step
from deskhand.gate.undo.steps import OpenStep
from deskhand.gate.undo.tracking.tracker import ChangeTracker
from deskhand.shell.interception.calls import FileCall

logger = logging.getLogger(__name__)

_LOG_EVERY_SECONDS = 1
_NOT_LOGGED = "a job's changes are not yet logged for undo: %s"


class TrackedJob:
    """The handler of a job's paused calls. Its step stays open until the job ends, and blocks no other."""

    def __init__(self, step: OpenStep, tracker: ChangeTracker, pulse: Pulse, call: Call) -> None:
        self.tracker = tracker
        self.is_running = True
        self._step = step
        self._call = call
        self._notes: list[str] = []
        self._logged_at = 0.0
        self._ending = ExitStack()
        self._ending.callback(step.claim.let_go)
        self._ending.enter_context(pulse.of(step.claim))
        step.own = tracker.own
        self._begin()

    def before(self, call: FileCall) -> int:
        return self.tracker.before(call)

    def idle(self, unfinished: Collection[FileCall]) -> bool:
        if self.tracker.idle(unfinished):
            return True
        if self.tracker.has_settled_changes() and time.monotonic() > self._logged_at + _LOG_EVERY_SECONDS:
            self.log_changes()
        return False

    def failed(self, error: Exception) -> None:
        self.tracker.failed(error)

    def ended(self) -> None:
        self.tracker.ended()
        self.log_changes()

    def close(self) -> None:
        with self.tracker.lock, self._ending:
            if not self.is_running:
                return
            self.is_running = False
            try:
                self._notes += self._step.finish(self._call)
                self._step.tray.clear()
                self._step.claim.finish()
            except (OSError, DeskhandError) as error:  # the next step recovers it from its notes
                logger.warning(_NOT_LOGGED, error)

    def log_changes(self) -> None:
        with self.tracker.lock:
            if not self.is_running:
                return
            self._logged_at = time.monotonic()
            try:
                self._notes += self._step.finish(self._call, goes_on=True)
                self.tracker.start_over(self._step.logged)
            except (OSError, DeskhandError) as error:
                logger.warning(_NOT_LOGGED, error)

    def continue_as(self, call: Call) -> None:
        """Make the job's further changes those of this call's step, which is about to send it input."""
        with self.tracker.lock:
            if self.is_running:
                self.log_changes()
                self._call = call
                self._step.step = Step(self._step.step.workspace, call.run.id, call.step)
                self._begin()
                self.tracker.disown()

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes + self.tracker.consent.take_notes()

    def _begin(self) -> None:
        with self._step.log.state.transaction():
            self._step.begin()
            self._step.log.add(self._step.step, [])  # which gives the step its place among the others
