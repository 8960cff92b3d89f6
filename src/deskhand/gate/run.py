"""The one path of a call: validate, decide, ask, run, record."""

import itertools
import logging
import os
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.approval import Answer, Approver, Question
from deskhand.gate.call import Call, Progress
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import Data

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate

log = logging.getLogger(__name__)

SECRET = "[secret]"


class Run:
    """The unit of history and undo."""

    def __init__(
        self, gate: "Gate", way: str, task: str, resume: str | None, approve: Approver | None
    ) -> None:
        self.gate = gate
        self.id = resume or os.urandom(5).hex()
        self.task = task
        self.approve = approve
        self._steps = itertools.count(gate.record.last_step(resume) + 1 if resume else 1)
        gate.record.start_run(self.id, way, gate.workspace.root, gate.mode, task)

    def invoke(
        self,
        name: str,
        args: Any,
        *,
        parent: Call | None = None,
        secrets: tuple[str, ...] = (),
        cancelled: threading.Event | None = None,
        on_progress: Progress | None = None,
    ) -> Data:
        """Call a tool. `secrets` names the arguments that must appear in no record or prompt."""
        shown = args | dict.fromkeys(secrets, SECRET) if secrets else args
        step = parent.step if parent else next(self._steps)
        call = Call(
            run=self,
            tool=name,
            args=shown,
            step=step,
            id=self.gate.record.start_call(self.id, step, parent.id if parent else None, name, shown),
            parent=parent,
            cancelled=parent.cancelled if parent else cancelled or threading.Event(),
            on_progress=on_progress,
            secret=bool(secrets),
            approved=parent.approved if parent else False,
        )
        effect: Effect | None = None
        failure: DeskhandError | None = None
        try:
            tool, preset = self.gate.find(name)
            call.tool = tool.name
            if not isinstance(args, dict):
                raise DeskhandError(
                    Code.INVALID_ARGS, "the arguments are not an object", 'pass {"name": value}'
                )
            bound = tool.bind(call, args | preset)
            intent = tool.intend(call, bound)
            effect = intent.effect
            self.authorize(call, intent)
            call.checkpoint()
            data = tool.run(call, bound)
            return data | {"notes": call.notes} if call.notes else data
        except BaseException as error:
            failure = self._explain(error)
            if failure is error or not isinstance(error, Exception):
                raise
            raise failure from error
        finally:
            self.gate.record.end_call(call.id, effect, call.rule, failure)

    def authorize(self, call: Call, intent: Intent) -> None:
        intent = replace(intent, effect=intent.effect or self.gate.find(call.tool)[0].effect)
        decision = self.gate.policy.decide(call.tool, intent, self.gate.mode)
        call.rule = decision.rule
        if decision.action == "deny":
            raise DeskhandError(Code.DENIED, "; ".join(decision.reasons), decision.hint)
        if decision.action == "allow" or call.approved:
            return
        if self.approve is None:
            raise DeskhandError(Code.DENIED, "; ".join(decision.reasons), decision.hint)
        preview = intent.preview() if intent.preview else intent.command or ""
        answer = self.approve(Question(call.tool, call.args, decision.reasons, preview))
        if answer is not True and (not isinstance(answer, Answer) or answer.choice == "no"):
            raise DeskhandError(Code.DENIED, "the user said no", "do not try it another way")
        call.approved = True

    def end(self, error: BaseException | None = None) -> None:
        self.gate.record.end_run(self.id, explain(error).code if error else "ok")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.end(error)

    def _explain(self, error: BaseException) -> DeskhandError:
        failure = explain(error)
        if failure.code == Code.INTERNAL:
            log.debug("a tool failed", exc_info=error)
        if isinstance(error, OSError):
            failure.message = failure.message.replace(f"{self.gate.workspace.root}{os.sep}", "")
        failure.run = self.id
        return failure
