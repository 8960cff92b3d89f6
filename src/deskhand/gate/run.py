"""Takes every call along one path: validate, decide, ask, keep for undo, run and record.

`Run.invoke` is that path. `Call` is what the tool can ask of deskhand while it runs.
"""

import itertools
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from deskhand.audit import APPROVED
from deskhand.database import StorageError, before_running
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate import redaction
from deskhand.gate.gate import Gate
from deskhand.gate.intent import AskReasons, Effect, Intent
from deskhand.gate.policy.approval import Answer, Approver, Question, how_to_approve
from deskhand.gate.policy.decisions import Decision, Mode
from deskhand.gate.policy.rules import Rule
from deskhand.gate.policy.scope import SCOPE_HINT, SCOPE_RULE, TaskScope
from deskhand.gate.redaction import SECRET, TypedText
from deskhand.gate.stale_writes import Reader, ReadTracker
from deskhand.gate.tool import Data, Tool, argument_texts, refuse_masked_keys
from deskhand.gate.undo import summary
from deskhand.gate.workspace import Workspace
from deskhand.i18n import edited, joined, msg
from deskhand.redaction import passwords
from deskhand.redaction.passwords import Passwords

if TYPE_CHECKING:
    from deskhand.gate.undo.change_log import ChangeLog

Progress = Callable[[int, int | None, str], None]
Review = Callable[[str, Intent], AskReasons]  # gives more reasons to ask about a tool's intent

READ_ONLY_SANDBOX = msg("built in: read-only sandbox")  # what allowed a command that could change nothing

log = logging.getLogger(__name__)


class RunModels(Protocol):
    """Answers the questions that a run's tools put to a model. `models.roles.ModelRoles` implements it."""

    def consult(
        self, call: "Call", prompt: str, purpose: str, image: bytes | None, schema: Data | None
    ) -> str:
        """Ask a model one thing, with no history, and return its answer."""


class Run:
    """Invokes the calls of one task, chat turn or command line. It is the unit of history and undo."""

    def __init__(
        self,
        gate: Gate,
        entry_point: str,
        task: str = "",
        *,
        resume: str | None = None,
        approve: Approver | None = None,
        reads: ReadTracker | None = None,
        user_flow: Path | None = None,
        models: RunModels | None = None,
    ) -> None:
        """Begin a run. `entry_point` names the way in, such as "chat" or "mcp", for the audit log.

        `approve` and `reads` replace the gate's own for this run, and `models` the configured ones.
        """
        self.gate = gate
        self.id = resume or os.urandom(5).hex()
        self.task = task
        self.approve = approve or gate.approve
        self.reads = reads or gate.reads
        self.models = models
        self.review: Review | None = None  # the agent sets it while a model works that is trusted less
        self.user_flow = user_flow  # A flow file that the user named, which may be read wherever it is.
        self.can_resume = bool(task or resume)
        self.by_model = self.can_resume or entry_point == "mcp"
        self.entry_point = entry_point
        self._steps = itertools.count(gate.audit.last_step(resume) + 1 if resume else 1)
        self._is_recorded = self.can_resume  # Any other run enters the history with its first call.
        if task:
            gate.passwords.add(passwords.in_arguments(task))
        if self._is_recorded:
            with before_running():
                self._record_start()
        if task:
            gate.policy.exposure.note_task(task)
        if resume:  # What the run read before is not known.
            gate.policy.exposure.read_untrusted = True

    def invoke(
        self,
        name: str,
        args: Any,
        *,
        parent: "Call | None" = None,
        secrets: tuple[str, ...] = (),
        cancelled: threading.Event | None = None,
        on_progress: Progress | None = None,
        on_output: Callable[[str], None] | None = None,
        on_allowed: Callable[[], None] = lambda: None,
    ) -> Data:
        """Call a tool. `secrets` names the arguments that must appear in no log or question.

        `on_allowed` is called once the call has passed the policy, so that another may be begun beside it.
        """
        call = self._start_call(name, args, parent, secrets, cancelled, on_progress)
        call.on_output = on_output
        effect: Effect | None = None
        failure: DeskhandError | None = None
        try:
            # Validate the arguments, and have the tool state what it intends to do with them.
            tool, preset = self.gate.find(name)
            call.tool = tool.name
            texts = argument_texts(args)
            bound = tool.bind(call, args | preset)
            intent = self._intent_of(call, tool, bound)
            effect = intent.effect
            if effect != Effect.READ:
                refuse_masked_keys(texts)

            # Let the policy decide, and ask a person if it says so.
            places = intent.real_places() if self.approve else None
            self.authorize(call, intent)
            call.checkpoint()
            self.gate.policy.exposure.read_untrusted |= tool.untrusted
            on_allowed()

            # A question can stay open for minutes, in which a path may become a link, or a file be saved.
            if places and call.approved and intent.real_places() != places:
                raise DeskhandError(
                    Code.CONFLICT,
                    msg("a path now leads to another place than the one that was approved"),
                    msg("make the call again, so that the new place is checked"),
                )
            self.reads.require_current(call.reader, intent)

            # Keep what undo will need, and run the tool.
            with self.reads.track(call.reader, intent), self._keep_for_undo(call, tool, intent):
                data = tool.run(call, bound)
            if call.notes:
                data = data | {"notes": call.notes}
            if call.passwords and not parent:
                data = redaction.redact_result(data, tool.effect, call.passwords)
            return data
        except BaseException as error:
            failure = self._as_failure(call, error)
            if failure is error or not isinstance(error, Exception):
                raise
            raise failure from error
        finally:
            # Record the outcome, whatever it was.
            self._end_call(call, effect, failure)

    def authorize(self, call: "Call", intent: Intent) -> None:
        """Return if the policy or a person allows the call, and otherwise raise DENIED."""
        if not intent.effect:
            intent = replace(intent, effect=self.gate.find(call.tool)[0].effect)
        decision = self._decide(call, intent)
        if decision.action != "allow" or not call.rule:
            call.rule = decision.rule
        if decision.action == "allow":
            return
        if decision.action == "deny":
            message = joined("; ", decision.reasons)
            raise DeskhandError(Code.DENIED, message, decision.hint, {"rule": decision.rule})
        already_approved = (call.parent and call.parent.approved) or call.granted.issuperset(decision.grants)
        if _tries_first(intent, decision) and not already_approved:
            call.rule = READ_ONLY_SANDBOX
            call.postponed = replace(intent, may_only_look=False)
            return
        if decision.loses_files or not already_approved:
            if self.approve and not intent.losses:  # Nobody should be asked about what cannot happen.
                self.reads.require_current(call.reader, intent)
            self._ask(call, intent, decision)
        call.rule += APPROVED
        call.approved = True
        call.granted.update(decision.grants)

    def explain(self, name: str, args: Data) -> Decision:
        """Return what the policy would decide about a call. Nothing is run or recorded."""
        tool, preset = self.gate.find(name)
        call = Call(self, tool.name, args, 0, 0, None, threading.Event(), None)
        intent = self._intent_of(call, tool, tool.bind(call, args | preset))
        decision = self._decide(call, intent)
        return replace(decision, tries_first=_tries_first(intent, decision))

    def end(self, error: BaseException | None = None) -> None:
        """Record that the run has ended, with the error that ended it if there was one."""
        with _after_running():
            self.gate.audit.end_run(self.id, explain(error).code if error else "ok")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.end(error)

    def _record_start(self) -> None:
        self.gate.audit.start_run(
            self.id, self.entry_point, self.gate.workspace.root, self.gate.mode, self.task
        )

    def _start_call(
        self,
        name: str,
        args: Any,
        parent: "Call | None",
        secrets: tuple[str, ...],
        cancelled: threading.Event | None,
        on_progress: Progress | None,
    ) -> "Call":
        """Enter a call in the audit log, with its passwords left out, before anything can fail."""
        shown = args | dict.fromkeys(secrets, SECRET) if secrets else args
        step = parent.step if parent else next(self._steps)
        typed = None if secrets else TypedText.of(name, self.gate.tools.get(name), args)
        known_passwords = list(passwords.in_arguments(args))
        known_passwords += [args[secret] for secret in secrets if isinstance(args.get(secret), str)]
        self.gate.redact(self.id, known_passwords)
        recorded = shown | {typed.spec.argument: SECRET} if typed else shown
        with before_running(), self.gate.database.transaction():
            if not self._is_recorded:
                self._record_start()
            call_id = self.gate.audit.start_call(self.id, step, parent.id if parent else None, name, recorded)
        self._is_recorded = True
        call = Call(
            run=self,
            tool=name,
            args=shown,
            step=step,
            id=call_id,
            parent=parent,
            cancelled=parent.cancelled if parent else cancelled or threading.Event(),
            on_progress=on_progress,
            secret=bool(secrets),
            typed=typed,
            approved=parent.approved if parent else False,
        )
        call.redact(known_passwords)
        return call

    def _intent_of(self, call: "Call", tool: Tool, bound: Data) -> Intent:
        """Return the tool's intent, with warnings of what undo will not be able to cover."""
        intent = tool.intend(call, bound)
        if intent.effect == Effect.READ or self.gate.mode == Mode.READ_ONLY:
            return intent
        if self.review and not call.parent:
            intent = replace(intent, ask_reasons=intent.ask_reasons + self.review(tool.name, intent))
        return replace(intent, warnings=intent.warnings + summary.coverage_warnings(intent.effect))

    def _decide(self, call: "Call", intent: Intent) -> Decision:
        return self.gate.policy.decide(
            call.tool, intent, self.gate.mode, lambda path: self.gate.journal.created_by(self.id, path)
        )

    def _ask(self, call: "Call", intent: Intent, decision: Decision) -> None:
        """Put the call to the approver. Raises DENIED if there is none, or the answer is no."""
        reasons = joined("; ", decision.reasons)
        details = {"rule": decision.rule}
        if self.approve is None:
            message = msg(
                "{tool} needs approval, and there is nobody to ask: {reasons}",
                tool=call.tool,
                reasons=reasons,
            )
            hint = msg(
                "{advice}, {otherwise}", advice=how_to_approve(self.entry_point), otherwise=decision.hint
            )
            raise DeskhandError(Code.DENIED, message, hint, details)
        call.inspect_field()
        masker = self.gate.masker
        preview = intent.preview() if intent.preview else intent.command or ""
        question = Question(
            tool=call.tool,
            args=self.gate.passwords.data(masker.data(call.args)),
            reasons=tuple(map(masker.text, (*decision.reasons, *intent.warnings))),
            preview=redaction.redact_preview(masker.text(preview), intent, call.passwords),
            standing=decision.lasting,
            offers=decision.offers,
            causes=tuple(dict.fromkeys(rule.only or "" for rule in decision.grants)),
        )
        answer = Answer.of(self.approve(question))
        if answer.choice == "no":
            message = (
                msg("the user said no: {reason}", reason=answer.reason)
                if answer.reason
                else msg("the user said no ({reasons})", reasons=reasons)
            )
            hint = msg("do not try the same thing another way")
            raise DeskhandError(Code.DENIED, message, hint, details)
        for offer in decision.offers:
            if offer.answer == answer.choice:
                self.gate.policy.remember(offer.rules, always=offer.answer == "always")

    @contextmanager
    def _keep_for_undo(self, call: "Call", tool: Tool, intent: Intent) -> Iterator[None]:
        """Have the undo journal keep the files that the body changes."""
        if intent.effect == Effect.READ:
            yield
            return
        is_built_in = tool.function.__module__.startswith("deskhand.")
        try:
            with self.gate.journal.cover(call, intent, is_built_in=is_built_in):
                yield
        finally:
            scope = self.gate.policy.scope
            if scope and scope.limits_files and not call.parent and intent.effect != Effect.WRITE:
                self._undo_if_out_of_scope(call, scope)

    def _undo_if_out_of_scope(self, call: "Call", scope: TaskScope) -> None:
        """Undo a step that changed files which the brief forbids. A command names no paths beforehand."""
        from deskhand.gate.undo import undo_redo
        from deskhand.gate.undo.changes import is_folder
        from deskhand.gate.undo.git_paths import git_folder_of

        changes = (logged.change for logged in self.gate.journal.log.of_run(self.id, call.step))
        files = (it.path for it in changes if it.attributed and not is_folder(it.after or it.before))
        forbidden = [file for file in files if not git_folder_of(file) and scope.forbids_change(Path(file))]
        if not forbidden:
            return
        message = msg(
            "it changed {forbidden}, which the brief does not allow",
            forbidden=summary.name_paths(forbidden, scope.workspace),
        )
        try:
            undone = undo_redo.undo(self.gate.writable_journal(), self.id, call.step, call=call)
            message += joined("; ", [msg(", so its changes were undone"), *undone["warnings"]])
        except DeskhandError as error:
            message += msg(", and that could not be undone: {message}", message=error.message)
        call.rule = SCOPE_RULE
        raise DeskhandError(Code.DENIED, message, SCOPE_HINT, {"rule": SCOPE_RULE})

    def _as_failure(self, call: "Call", error: BaseException) -> DeskhandError:
        """Turn any exception into the error that the caller sees, with the call's notes and no password."""
        failure = explain(error)
        if failure.code == Code.INTERNAL:
            log.debug("a tool failed", exc_info=error)
        if isinstance(error, OSError):
            root = f"{self.gate.workspace.root}{os.sep}"
            failure.message = edited(failure.message, lambda it: it.replace(root, ""))
        failure.run = self.id
        if call.notes:
            failure.details["notes"] = call.notes
        if failure.code not in (Code.INTERRUPTED, Code.TIMEOUT):
            call.inspect_field()
        if not call.parent:  # An outer call may need the error as it is, and redacts it later.
            redaction.redact_error(failure, call.passwords)
        return failure

    def _end_call(self, call: "Call", effect: Effect | None, failure: DeskhandError | None) -> None:
        """Complete the call's audit entry. Typed text enters it only if its field is known to be ordinary."""
        with _after_running():
            if call.typed and call.typed.is_password is False:
                self.gate.audit.complete_arguments(call.id, call.args)
            elif call.typed and self.can_resume:
                redaction.erase_from_last_reply(self.gate.database, self.id, call.typed.text)
            self.gate.audit.end_call(call.id, effect, call.rule, failure)


@dataclass
class Call:
    """Holds one invocation of a tool. A tool's function gets it by naming a parameter `call`."""

    run: Run
    tool: str
    args: Any  # as given, with secrets blanked
    step: int
    id: int  # in the audit log
    parent: "Call | None"
    cancelled: threading.Event
    on_progress: Progress | None
    on_output: Callable[[str], None] | None = None  # gets the last lines of a command while it runs
    secret: bool = False  # an argument is a secret, so no result or error may repeat it
    typed: TypedText | None = None
    has_passwords: bool = False  # it has met some, so its result is searched for them
    approved: bool = False  # someone said yes, which covers the calls that this one makes
    granted: set[Rule] = field(default_factory=set)  # what that yes was about
    rule: str = ""  # what decided it
    postponed: Intent | None = None  # what is to be authorized if the command turns out not only to look
    prepared: Any = None  # what the tool's intent worked out, so that it does just what was approved
    notes: list[str] = field(default_factory=list)  # added to the result's data as `notes`

    @property
    def gate(self) -> Gate:
        """Return the gate, which holds the policy, the settings and all that outlives this call."""
        return self.run.gate

    @property
    def run_id(self) -> str:
        """Return the id of the run that this call is a step of."""
        return self.run.id

    @property
    def workspace(self) -> Workspace:
        """Return the workspace, in which relative paths start."""
        return self.run.gate.workspace

    @property
    def passwords(self) -> Passwords | None:
        """Return the passwords to mask in what this call shows, or None if it has met none."""
        return self.gate.passwords if self.has_passwords else None

    @property
    def reader(self) -> Reader:
        """Return what the tracker of read files needs to know of this call."""
        run = self.run
        return Reader(self.tool, self.workspace, run.id, run.by_model, run.can_resume, self.change_log)

    def invoke(self, name: str, args: dict[str, Any], *, secrets: tuple[str, ...] = ()) -> dict[str, Any]:
        """Call another tool as a part of this step. Deny rules still hold for it."""
        return self.run.invoke(name, args, parent=self, secrets=secrets)

    def authorize(self, intent: Intent) -> None:
        """Put a subject that turns up in mid-call, such as a redirect's domain, to the policy."""
        self.run.authorize(self, intent)

    def objections(self, intent: Intent) -> str | None:
        """Return why the policy would not allow the intent unasked, or None if it would."""
        decision = self.gate.policy.decide(self.tool, intent, self.gate.mode)
        return None if decision.action == "allow" else joined("; ", decision.reasons)

    def redact(self, passwords: Iterable[str]) -> None:
        """Keep these texts out of the audit log, and out of this call's errors and result."""
        found = list(passwords)
        call: Call | None = self
        while found and call:
            call.has_passwords = True
            call = call.parent
        self.gate.redact(self.run.id, found)

    def note_field(self, is_password: bool | None) -> None:
        """Note whether the call types into a password field, and redact the text if so. None is unknown."""
        if self.typed:
            self.typed.is_password = is_password
            if is_password:
                self.args = self.args | {self.typed.spec.argument: SECRET}
                self.redact(self.typed.spec.texts(self.typed.text))

    def inspect_field(self) -> None:
        """Look at the field, for a call that is asked about or has failed before it got to type there."""
        if self.typed and self.typed.is_password is None:
            self.note_field(self.typed.spec.look(self))

    def may_read(self, path: Path) -> bool:
        """Tell whether a file that this call came upon, rather than named, may be read unasked."""
        return self.gate.policy.may_read(self.tool, path)

    def read_filter(self) -> Callable[[str], bool]:
        """Return a faster `may_read` for a walk over many files, which takes paths as text."""
        return self.gate.policy.read_filter(self.tool)

    def change_log(self) -> "ChangeLog":
        """Return the undo log, with what background jobs have changed so far."""
        if not self.parent:  # Otherwise a step is under way, and holds the folders.
            self.gate.journal.catch_up()
        return self.gate.journal.log

    def progress(self, done: int, total: int | None = None, message: str = "") -> None:
        """Report how far the call has got, if its caller listens."""
        if self.on_progress:
            self.on_progress(done, total, message)

    def checkpoint(self) -> None:
        """Stop here if the caller has cancelled. Long loops call it where stopping is safe."""
        if self.cancelled.is_set():
            raise DeskhandError(
                Code.INTERRUPTED, msg("{tool} was cancelled", tool=self.tool), msg("check how far it got")
            )


@contextmanager
def _after_running() -> Iterator[None]:
    """Keep a failure to record an outcome from taking the place of that outcome."""
    try:
        yield
    except StorageError as error:
        log.warning("the call has run, but its outcome is not in the audit log: %s", error.message)


def _tries_first(intent: Intent, decision: Decision) -> bool:
    """Tell whether a command that only the mode would ask about is first tried in a read-only sandbox."""
    only_the_mode_asks = decision.action == "ask" and all(it.only == "mode" for it in decision.grants)
    return intent.may_only_look and only_the_mode_asks
