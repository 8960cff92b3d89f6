"""The one path of a call: validate, decide, ask, run, record."""

import itertools
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.call import Call, Progress
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.policy.decisions import Decision, Mode
from deskhand.gate.redaction import SECRET, TypedText, hide_in_error, hide_in_preview, hide_in_result
from deskhand.gate.stale_writes import ReadTracker
from deskhand.gate.tool import Data, Tool
from deskhand.gate.undo import summary
from deskhand.record import MAX_DEPTH
from deskhand.redaction import passwords
from deskhand.redaction.keys import MASK
from deskhand.state import StorageError, before_running

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate
    from deskhand.gate.undo.journal import Journal

log = logging.getLogger(__name__)

_AT_A_TERMINAL = "the user can approve it at a terminal"
_TO_APPROVE = {
    **dict.fromkeys(("call", "batch", "ui", "flow"), "the user can pass --yes"),
    "python": "pass approve=",
    "mcp": "the user can approve it in a client that has elicitation",
}


class Run:
    """The unit of history and undo."""

    def __init__(
        self,
        gate: "Gate",
        way: str,
        task: str,
        resume: str | None,
        approve: Approver | None,
        reads: ReadTracker,
        user_flow: Path | None = None,
    ) -> None:
        self.gate = gate
        self.id = resume or os.urandom(5).hex()
        self.task = task
        self.approve = approve
        self.reads = reads
        self.user_flow = user_flow  # A flow file that the user named, which may be read wherever it is.
        self.can_resume = bool(task or resume)
        self.by_model = self.can_resume or way == "mcp"
        self._way = way
        self._steps = itertools.count(gate.record.last_step(resume) + 1 if resume else 1)
        self._recorded = bool(task or resume)  # any other enters the history with its first call
        gate.passwords.add(passwords.in_arguments(task))
        if self._recorded:
            with before_running():
                self._record()
        if task:
            gate.policy.exposure.note_task(task)
        if resume:  # what it read before is not known any more
            gate.policy.exposure.read_untrusted = True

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
        typed = None if secrets else TypedText.of(name, self.gate.tools.get(name), args)
        known = [
            *passwords.in_arguments(args),
            *(args[it] for it in secrets if isinstance(args.get(it), str)),
        ]
        self.gate.redact(self.id, known)
        call = Call(
            run=self,
            tool=name,
            args=shown,
            step=step,
            id=self._record_call(step, parent, name, shown | {typed.argument: SECRET} if typed else shown),
            parent=parent,
            cancelled=parent.cancelled if parent else cancelled or threading.Event(),
            on_progress=on_progress,
            secret=bool(secrets),
            typed=typed,
            approved=parent.approved if parent else False,
        )
        call.redact(known)
        effect: Effect | None = None
        failure: DeskhandError | None = None
        try:
            tool, preset = self.gate.find(name)
            call.tool = tool.name
            if not isinstance(args, dict):
                raise DeskhandError(
                    Code.INVALID_ARGS, "the arguments are not an object", 'pass {"name": value}'
                )
            texts = list(_texts(args))
            bound = tool.bind(call, args | preset)
            intent = tool.intend(call, bound)
            effect = intent.effect
            if effect != Effect.READ:
                _refuse_masks(texts)
            data = self._perform(call, tool, intent, bound)
            return hide_in_result(call, tool, data | {"notes": call.notes} if call.notes else data)
        except BaseException as error:
            failure = self._explain(error)
            if call.notes:
                failure.details["notes"] = call.notes
            hide_in_error(call, failure)
            if failure is error or not isinstance(error, Exception):
                raise
            raise failure from error
        finally:
            with _after_running():
                if typed:
                    typed.record(call)
                self.gate.record.end_call(call.id, effect, call.rule, failure)

    def explain(self, name: str, args: Data) -> Decision:
        """What the policy would decide. Nothing is run or recorded."""
        tool, preset = self.gate.find(name)
        call = Call(self, tool.name, args, 0, 0, None, threading.Event(), None)
        return self._decide(
            call, self._with_foresight(call, tool.intend(call, tool.bind(call, args | preset)))
        )

    def authorize(self, call: Call, intent: Intent) -> None:
        """Return if the policy or a person allows the call; else raise DENIED."""
        intent = replace(intent, effect=intent.effect or self.gate.find(call.tool)[0].effect)
        decision = self._decide(call, intent)
        if decision.action != "allow" or not call.rule:
            call.rule = decision.rule
        if decision.action == "deny":
            raise DeskhandError(
                Code.DENIED, "; ".join(decision.reasons), decision.hint, {"rule": decision.rule}
            )
        if decision.action == "allow":
            return
        already_approved = (call.parent and call.parent.approved) or call.granted.issuperset(decision.grants)
        if decision.loses_files or not already_approved:
            if self.approve and not intent.losses:  # nobody should be asked about what cannot happen
                self.reads.require_current(call, intent)
            self._ask(call, intent, decision)
        call.rule += ", approved"
        call.approved = True
        call.granted.update(decision.grants)

    def _record(self) -> None:
        self.gate.record.start_run(self.id, self._way, self.gate.workspace.root, self.gate.mode, self.task)

    def _record_call(self, step: int, parent: Call | None, name: str, args: Any) -> int:
        with before_running(), self.gate.state.transaction():
            if not self._recorded:
                self._record()
            call = self.gate.record.start_call(self.id, step, parent.id if parent else None, name, args)
        self._recorded = True
        return call

    def _perform(self, call: Call, tool: Tool, intent: Intent, bound: Data) -> Data:
        intent = self._with_foresight(call, intent)
        places = _places(intent) if self.approve else None
        self.authorize(call, intent)
        call.checkpoint()
        self.gate.policy.exposure.read_untrusted |= tool.untrusted
        # A question can stay open for minutes, in which a folder on the way may become a link.
        if places and call.approved and _places(intent) != places:
            message = "a path now leads to another place than the one that was approved"
            raise DeskhandError(
                Code.CONFLICT, message, "make the call again, so that the new place is checked"
            )
        self.reads.require_current(call, intent)  # the user may have saved the file while being asked
        with self.reads.following(call, intent):
            return self._run_covered(call, tool, intent, bound)

    def _run_covered(self, call: Call, tool: Tool, intent: Intent, bound: Data) -> Data:
        if intent.effect == Effect.READ:
            return tool.run(call, bound)
        is_built_in = tool.function.__module__.startswith("deskhand.")
        try:
            with self._journal().cover(call, intent, is_built_in=is_built_in):
                return tool.run(call, bound)
        finally:
            if (scope := self.gate.policy.scope) and not call.parent and intent.effect != Effect.WRITE:
                scope.take_back_strays(call)

    def _with_foresight(self, call: Call, intent: Intent) -> Intent:
        """Add what undo will not be able to cover."""
        if intent.effect == Effect.READ or self.gate.mode == Mode.READ_ONLY:
            return intent
        return replace(intent, warnings=intent.warnings + summary.coverage_warnings(intent.effect))

    def _journal(self) -> "Journal":

        return self.gate.journal

    def _decide(self, call: Call, intent: Intent) -> Decision:
        return self.gate.policy.decide(
            call.tool, intent, self.gate.mode, lambda path: self._journal().created_by(self.id, path)
        )

    def _ask(self, call: Call, intent: Intent, decision: Decision) -> None:
        reasons, details = "; ".join(decision.reasons), {"rule": decision.rule}
        if self.approve is None:
            message = f"{call.tool} needs approval, and there is nobody to ask: {reasons}"
            raise DeskhandError(
                Code.DENIED,
                message,
                f"{_TO_APPROVE.get(self._way, _AT_A_TERMINAL)}, {decision.hint}",
                details,
            )
        if call.typed:
            call.typed.look(call)
        masker = self.gate.masker
        preview = intent.preview() if intent.preview else intent.command or ""
        standing = tuple(map(str, decision.lasting))
        question = Question(
            call.tool,
            self.gate.passwords.data(masker.data(call.args)),
            tuple(map(masker.text, (*decision.reasons, *intent.warnings))),
            hide_in_preview(call, intent, masker.text(preview)),
            standing,
        )
        answer = Answer.of(self.approve(question))
        if answer.choice == "no":
            message = (
                f"the user said no: {answer.reason}" if answer.reason else f"the user said no ({reasons})"
            )
            raise DeskhandError(Code.DENIED, message, "do not try the same thing another way", details)
        if answer.choice != "once":
            self.gate.policy.remember(decision.lasting, always=answer.choice == "always")

    def end(self, error: BaseException | None = None) -> None:
        with _after_running():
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


@contextmanager
def _after_running() -> Iterator[None]:
    """Keep a failure to record an outcome from taking the place of that outcome."""
    try:
        yield
    except StorageError as error:
        log.warning("the call has run, but its outcome is not in the record: %s", error.message)


def _places(intent: Intent) -> list[str]:
    paths = dict.fromkeys(use.path if use.access.follows_link else use.path.parent for use in intent.uses)
    return list(map(os.path.realpath, paths))


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if depth > MAX_DEPTH:
        raise DeskhandError(Code.LIMIT, f"the arguments are nested over {MAX_DEPTH} deep", "flatten them")
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item, depth + 1)
    elif isinstance(value, str):
        yield value


def _refuse_masks(texts: list[str]) -> None:
    if any(MASK in text for text in texts):
        message = f"the text holds {MASK}, which stands for a hidden key; writing it would destroy the key"
        raise DeskhandError(
            Code.DENIED, message, "use edit_file on the text beside the key, and leave the key out"
        )
