"""Starts the commands of one gate, each confined as the policy says."""

import os
import re
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from deskhand.errors import Code, DeskhandError
from deskhand.gate.commands import undo_hooks
from deskhand.gate.commands.jobs import MAX_KEPT, BackgroundJob, BackgroundJobs
from deskhand.gate.commands.live_output import LiveOutput
from deskhand.gate.commands.sandbox_plan import SandboxPlan, controls_changed
from deskhand.gate.commands.undo_hooks import MovedToTmp, UndoHooks
from deskhand.gate.gate import Gate
from deskhand.gate.intent import NETWORK, NO_SANDBOX, UNSANDBOXED, Access, AskReasons, Effect, Intent, PathUse
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.run import Call
from deskhand.gate.secrets import command_analysis, logins
from deskhand.gate.secrets.scanner import SecretScanner
from deskhand.gate.undo import summary
from deskhand.i18n import msg
from deskhand.shell import command_parts, dialects, environment, sandbox, subcommands
from deskhand.shell.process import CommandProcess, Launch
from deskhand.text import name_some

if TYPE_CHECKING:
    from deskhand.gate.commands.syscall_guard import SyscallGuard

_OPEN_NO_FILE = ("echo", "printf", "seq", "sleep", "pwd", "true", "false", "whoami", "uname", "nproc")

# A file or socket that was to get a stub may vanish just before the sandbox is built.
_SET_UP_TRIES = 3
_GIT_UNGUARDED = replace(
    NO_SANDBOX,
    text=msg("the command is still running, and as a job it could change git's hooks and settings"),
)

# A command that is tried read-only may have to start again, so it is not left to run for long.
_TRIAL_SECONDS = 10
_NO_BY_PRODUCTS = {"PYTHONDONTWRITEBYTECODE": "1", "GIT_OPTIONAL_LOCKS": "0"}


@dataclass(frozen=True)
class ShellCommand:
    """Holds a command as a tool was given it."""

    text: str
    cwd: Path
    network: bool
    sandboxed: bool


@dataclass(frozen=True)
class StartedCommand:
    """Holds a running command, with its sandbox plan and its link to undo."""

    process: CommandProcess
    plan: SandboxPlan | None = None  # None outside the sandbox
    undo: UndoHooks = field(default_factory=UndoHooks)
    guard: "SyscallGuard | None" = None  # receives its paused calls

    def explain(self, output: str) -> list[str]:
        """Return the notes for the caller on what undo or the sandbox kept the command from doing."""
        if self.plan is None:
            return []
        return self.undo.take_notes() + self.plan.explain(output) + self.set_aside_new_controls()

    def gaps(self) -> AskReasons:
        """Return the protections that this machine's sandbox could not give, as reasons to ask."""
        return self.plan.gaps() if self.plan else ()

    def set_aside_new_controls(self) -> list[str]:
        """Rename what the command made unasked that would steer git or deskhand, and say so."""
        if self.plan is None:
            return []
        is_over = not self.process.running
        notes = self.plan.secrets.tidy(self.undo.before_tidying) if is_over else []
        return notes + self.plan.controls.set_aside(is_over=is_over)


class CommandRunner:
    """Starts a gate's commands, and owns their sandbox, their variables and the background jobs."""

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self.variables: dict[str, str] = {}  # set for later commands
        self.jobs = BackgroundJobs()
        self.sandbox = sandbox.Sandbox(gate.workspace.root, gate.policy.granted_folders)
        self._noted_stubs: set[Path] = set()
        self._noted_variables: set[str] = set()
        self._plans_of_jobs: deque[SandboxPlan] = deque(maxlen=MAX_KEPT)
        self._undo_hooks: WeakKeyDictionary[CommandProcess, UndoHooks] = WeakKeyDictionary()
        self._moved_to_tmp = MovedToTmp()
        # These two are opened first, so that the gate closes them after the last job.
        self._journal = gate.journal
        self._scanner = SecretScanner.of(gate)

    @classmethod
    def of(cls, gate: Gate) -> "CommandRunner":
        """Return the gate's runner, whose jobs and variables last as long as the gate does."""
        return gate.resource(cls)

    def set_variable(self, name: str, value: str | None) -> None:
        """Set an environment variable for later commands, or with None take that back."""
        others = {other: kept for other, kept in self.variables.items() if other != name}
        self.variables = others if value is None else others | {name: value}

    @property
    def sandbox_fault(self) -> sandbox.SandboxFault | None:
        """Return why there is no sandbox, if neither bubblewrap nor Landlock can be used."""
        return None if self.sandbox.uses_landlock else self.sandbox.bubblewrap_fault

    def is_confined(self, command: ShellCommand) -> bool:
        """Tell whether the command will run in a sandbox."""
        return command.sandboxed and not self.sandbox_fault

    def ask_reasons(self, command: ShellCommand) -> AskReasons:
        """Return the reasons to ask that come of a command's `network` and `sandbox` alone."""
        if self.sandbox_fault:
            return (NO_SANDBOX,)
        if not command.sandboxed:
            return (UNSANDBOXED,)
        return (NETWORK,) if command.network else ()

    def intent(self, call: Call, command: ShellCommand) -> Intent:
        """Check a command, and state it for the policy, with the secrets and logins that it needs."""
        self._check(command)
        changed = (
            PathUse(path, Access.WRITE) for path in sorted(controls_changed(command.text, command.cwd))
        )
        named = sorted(command_analysis.secrets_named_indirectly(self.gate.policy, command.text, command.cwd))
        if command.sandboxed and (command.network or self.sandbox_fault):
            call.prepared = logins.wanted(call, command.text, command.cwd, hides_files=not self.sandbox_fault)
        gaps = self._plan(call, command).gaps() if command.sandboxed and self.sandbox.uses_landlock else ()
        confined = self.is_confined(command) and undo_hooks.can_pause_commands()
        return Intent(
            command=command.text,
            paths=(
                PathUse(command.cwd, Access.INSPECT),
                *changed,
                *(PathUse(it, Access.READ) for it in named),
            ),
            ask_reasons=self.ask_reasons(command) + gaps + logins.of_call(call).reasons(call),
            confined=confined,
            may_only_look=confined and not (command.network or gaps) and self._can_try(call, command),
            preview=lambda: self._preview(command),
        )

    def start(
        self, call: Call, command: ShellCommand, max_lines: int, *, is_job: bool = False
    ) -> StartedCommand:
        """Start a command that the policy has passed. `max_lines` bounds the output that is kept."""
        withheld = self._withheld(call, command)
        inherited = environment.for_commands(self.gate.config.key_variables() | withheld)
        inherited |= environment.without_passwords(withheld)
        launch = Launch(dialects.argv(command.text), command.cwd, inherited)
        if not self.is_confined(command):
            launch = replace(launch, environment=inherited | self.variables)
            return StartedCommand(CommandProcess(launch, max_lines, takes_input=is_job))
        if intent := call.postponed:
            if tried := self._try_read_only(call, command, launch, max_lines):
                return tried
            call.postponed = None
            call.authorize(intent)
        for _ in range(_SET_UP_TRIES - 1):
            with suppress(sandbox.SetUpError):
                return self._confine(call, command, launch, max_lines, is_job)
        return self._confine(call, command, launch, max_lines, is_job)

    def go_on_as_job(self, call: Call, command: ShellCommand, started: StartedCommand) -> int | None:
        """Make a job of a chat's command that has outlasted its time. Returns None if it must be ended."""
        policy = self.gate.policy
        as_a_job = Intent(Effect.COMMAND, command=command.text)
        if not (_is_of_a_chat(call) and self._journal.can_go_on(call)):
            return None
        # A brief's limits on files are checked when a step ends, so they would not hold for the rest.
        if policy.scope and policy.scope.limits_files:
            return None
        if policy.decide("start_job", as_a_job, Mode.AUTO).action == "deny":
            return None
        reasons = self.ask_reasons(command) + started.gaps()
        with suppress(DeskhandError):  # the user said no, or there is no room for another job
            if started.plan and started.plan.controls.snapshot:
                call.authorize(replace(as_a_job, ask_reasons=(_GIT_UNGUARDED,)))
            return self.jobs.add(lambda: self._as_job(call, command, started, reasons))
        return None

    def close(self) -> None:
        """Stop the jobs, clean up after them, and remove the sandbox's scratch folder."""
        jobs = [it for it in self._undo_hooks.values() if it.job]
        self.jobs.close()
        for job in jobs:
            self._find_moved_to_tmp(job)
        for plan in self._plans_of_jobs:
            plan.secrets.tidy()
            plan.controls.set_aside(is_over=True)
        self._moved_to_tmp.hand_over()
        self.sandbox.close()

    def undo_hooks_of(self, job: BackgroundJob) -> UndoHooks:
        """Return a job's link to undo, which does nothing if the job is not tracked."""
        return self._undo_hooks.get(job.process) or UndoHooks()

    def note_moved_to_tmp(self, call: Call, finished: UndoHooks) -> None:
        """Add a note to the call if the command moved files to the sandbox's own /tmp."""
        if moved := self._find_moved_to_tmp(finished):
            call.notes.append(
                msg(
                    "{moved} went to the sandbox's own /tmp. It moves to the real one when this session "
                    "ends, if the name is free there. Undo brings it back either way",
                    moved=summary.name_paths(moved, call.workspace),
                )
            )

    def note_withheld_secrets(self, call: Call, command: ShellCommand) -> None:
        """Add a note on the variables and logins that a failed command did not get.

        Each variable is named only once.
        """
        if news := sorted(self._withheld(call, command) - self._noted_variables):
            self._noted_variables.update(news)
            call.notes.append(
                msg(
                    "commands do not get the secret variables {news}. If this one needs them, the user can "
                    "run `deskhand policy allow --command PROGRAM --only secret`; or pass sandbox: false",
                    news=name_some(news),
                )
            )
        if refused := sorted(map(call.workspace.show, logins.of_call(call).refused)):
            call.notes.append(
                msg(
                    "nobody could be asked, so the command did not get the login in {refused}. The user "
                    "can run `deskhand policy allow --command PROGRAM --only secret`",
                    refused=name_some(refused),
                )
            )

    def _can_try(self, call: Call, command: ShellCommand) -> bool:
        """Tell whether a command probably only looks, and a read-only sandbox would leave it no other effect.

        It could have a job's server act for it, and what it names in the real /tmp would show through.
        """
        has_jobs = any(process.running for process in list(self._undo_hooks))
        names_tmp = "/tmp/" in command.text.replace(f"{call.workspace.root}/", "")
        is_shut_in = call.tool == "execute_command" and not (has_jobs or names_tmp)
        return is_shut_in and all(map(subcommands.probably_only_looks, command_parts.parts(command.text)))

    def _try_read_only(
        self, call: Call, command: ShellCommand, launch: Launch, max_lines: int
    ) -> StartedCommand | None:
        """Run a command to its end with nothing writable. Returns None if it needs more than that."""
        from deskhand.gate.commands.syscall_guard import SyscallGuard
        from deskhand.gate.commands.write_watch import WriteWatch

        plan = self._plan(call, command)
        if plan.gaps():
            return None
        watch = WriteWatch(plan.confinement.writable)
        if changeable := plan.changeable(self.sandbox.temporary_folder):
            changeable |= plan.confinement.writable  # so that the watch, which refuses it too, sees a chmod
        guard = SyscallGuard(watch, plan.controls, changeable, ())
        launch = replace(launch, environment={**launch.environment, **_NO_BY_PRODUCTS}, on_file_call=guard)
        try:
            process = self.sandbox.start(launch, plan.confinement, max_lines, is_job=False)
        except sandbox.SetUpError:
            return None
        process.output.mask = plan.secrets.mask
        live = LiveOutput(call, process.output)

        def must_stop() -> bool:
            call.checkpoint()
            if not watch.has_tried:
                live.send()
            return watch.has_tried

        try:
            has_ended = process.wait(_TRIAL_SECONDS, must_stop)
        finally:
            process.stop()
        plan.secrets.temporary = self.sandbox.temporary_folder.resolve()
        return StartedCommand(process, plan) if has_ended and not watch.has_tried else None

    def _as_job(
        self, call: Call, command: ShellCommand, started: StartedCommand, reasons: AskReasons
    ) -> BackgroundJob:
        """Hand a running command's undo and its control files over to what watches a job's."""
        process, plan = started.process, started.plan
        if plan:
            plan.controls.stop_comparing()
        if tracked := self._journal.go_on_as_job(call, process.pid):
            started = replace(started, undo=UndoHooks(tracked.tracker, tracked))
            self._undo_hooks[process] = started.undo
            started.undo.close_after(process)
            if started.guard:
                started.guard.hand_to(tracked)
        if plan:
            plan.controls.before_rename = started.undo.before_rename
            self._plans_of_jobs.append(plan)
            plan.controls.follow(process)
        return BackgroundJob(
            command.text, process, reasons, started.explain, call.run.id, call.step, is_awaited=True
        )

    def _find_moved_to_tmp(self, finished: UndoHooks) -> list[str]:
        if not (finished.tracker and finished.tracker.has_deleted):  # A move to another volume deletes too.
            return []
        return self._moved_to_tmp.find(self.sandbox.temporary_folder, finished.tracker)

    def _withheld(self, call: Call, command: ShellCommand) -> set[str]:
        """Return the names of the secret variables that this command does not get."""
        secret = environment.secret_names() - self.gate.config.key_variables() - self.variables.keys()
        secret -= logins.of_call(call).variables
        if not secret or not command.sandboxed or self.gate.policy.shares_secrets(call.tool, command.text):
            return set()
        return secret

    def _plan(self, call: Call, command: ShellCommand) -> SandboxPlan:
        return SandboxPlan(
            call,
            command.text,
            command.cwd,
            self.sandbox,
            self._scanner,
            self.variables,
            network=command.network,
        )

    def _handler(self, plan: SandboxPlan, tracked: UndoHooks) -> "SyscallGuard | None":
        """Return what receives the command's paused calls, or None if nothing needs them."""
        changeable = plan.changeable(self.sandbox.temporary_folder)
        if tracked.handler is None and (changeable is None or not undo_hooks.can_pause_commands()):
            return None
        from deskhand.gate.commands.syscall_guard import SyscallGuard

        return SyscallGuard(tracked.handler, plan.controls, changeable, plan.locked, plan.branch_settings())

    def _confine(
        self, call: Call, command: ShellCommand, launch: Launch, max_lines: int, is_job: bool
    ) -> StartedCommand:
        """Plan the sandbox and start the command in it."""
        plan = self._plan(call, command)
        if (gaps := plan.gaps()) and not call.approved:  # a secret may have come since the policy looked
            call.authorize(Intent(command=command.text, ask_reasons=gaps))
        plan.remember_controls()
        with UndoHooks.starting(call, command.text, plan.confinement.writable, is_job=is_job) as tracked:
            handler = self._handler(plan, tracked)
            launch = replace(launch, argv=plan.secrets.wrap(launch.argv), on_file_call=handler)
            process = self.sandbox.start(
                launch, plan.confinement, max_lines, is_job=is_job, may_go_on=_is_of_a_chat(call)
            )
        tracked.close_after(process)
        plan.controls.before_rename = tracked.before_rename
        self._undo_hooks[process] = tracked
        plan.secrets.temporary = self.sandbox.temporary_folder.resolve()
        process.output.mask = plan.secrets.mask
        if is_job:
            self._plans_of_jobs.append(plan)
            plan.controls.follow(process)
        stubbed = set() if self.sandbox.uses_landlock or _opens_no_file(command.text) else plan.secrets.hidden
        if news := sorted(path for path in stubbed - self._noted_stubs if call.workspace.holds(path)):
            self._noted_stubs.update(news)
            names = name_some(list(map(call.workspace.show, news)))
            call.notes.append(
                msg(
                    "commands see a stand-in for {names}. To ask for the real one, name it in the command",
                    names=names,
                )
            )
        return StartedCommand(process, plan, tracked, handler)

    def _check(self, command: ShellCommand) -> None:
        if not command.text.strip() or re.search("[\0\ud800-\udfff]", command.text):
            message = msg("the command is empty, or holds a NUL or half of a surrogate pair")
            raise DeskhandError(Code.INVALID_ARGS, message, msg("pass what you would type in a shell"))
        dialects.check(command.text)
        if not os.path.isdir(command.cwd):
            code = Code.INVALID_ARGS if os.path.exists(command.cwd) else Code.NOT_FOUND
            message = msg("cwd: there is no folder {cwd}", cwd=self.gate.workspace.show(command.cwd))
            raise DeskhandError(
                code, message, msg("list_directory shows the folders; the default is the workspace")
            )

    def _preview(self, command: ShellCommand) -> str:
        lines = [dialects.assignment(name, value) for name, value in self.variables.items()]
        if command.cwd != self.gate.workspace.root:
            lines.append(dialects.join(["cd", self.gate.workspace.show(command.cwd)]))
        return "\n".join([*lines, command.text])


def _opens_no_file(command: str) -> bool:
    """Tell whether a command's text proves that it cannot meet a stand-in, so that a note would be noise."""
    if re.search(r"[<>$`]", command):
        return False
    parts = command_parts.parts(command)
    return bool(parts) and all(part.written and part.written[0] in _OPEN_NO_FILE for part in parts)


def _is_of_a_chat(call: Call) -> bool:
    """Tell whether a person is there who can wait for a job. A flow's step must end with its command."""
    return call.run.entry_point == "chat" and call.parent is None
