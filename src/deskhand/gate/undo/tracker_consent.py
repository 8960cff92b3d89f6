"""Asks the user while a command is paused: before it loses a file, and before it harms a git repository."""

import os
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.undo import git_paths, summary
from deskhand.gate.undo.change_log import ChangeLog
from deskhand.gate.undo.changes import FileInfo, info_at, parents
from deskhand.gate.undo.coverage import loss_intent
from deskhand.gate.undo.open_step import RunningCall
from deskhand.gate.workspace import BUILD_FOLDERS
from deskhand.i18n import msg
from deskhand.shell.syscalls import FileCall

_ASKED_SINGLY = 3  # after so many files, one question stands for the rest of their folder

# A commit or a checkout of the user's changes one of these.
_SIGNS_OF_USE = ("HEAD", "logs/HEAD")


class Consent:
    """Refuses all that needs a yes, which suits the recovery of a killed step, where no command runs."""

    refusal: DeskhandError | None = None  # the first one
    has_refused_a_loss = False

    def may_lose(self, path: str, cause: str) -> bool:
        """Tell whether the command may destroy a file that cannot be kept."""
        return False

    def is_made_by_run(self, path: str, info: FileInfo) -> bool:
        """Tell whether an earlier step of the command's run made this file, as it is now."""
        return False

    def may_change_repository(self, git_folder: str, path: str) -> bool:
        """Tell whether a program other than git may change this path of a git folder."""
        return False

    def note_failure(self, error: Exception) -> None:
        """Remember that a call was refused because undo failed at it."""

    def answer_questions(self) -> None:
        """Put the waiting questions to the user. Call it from the thread that runs the tool."""

    def stop_asking(self) -> None:
        """Refuse the waiting questions and all later ones, as nobody waits for the command any more."""

    def take_notes(self) -> list[str]:
        """Return what the command was refused since the last look, as notes for its result."""
        return []


class UsersConsent(Consent):
    """Asks the user. The listener's thread hands each question to the one that waits for the command."""

    def __init__(self, call: RunningCall, command: str, log: ChangeLog, *, can_ask: bool) -> None:
        self.call = call
        self._command = command
        self._log = log
        self._can_ask = can_ask
        self._lock = threading.Lock()
        self._questions: queue.SimpleQueue[tuple[Intent, Future[bool]]] = queue.SimpleQueue()
        self._given_up: set[str] = set()  # files and folders
        self._repositories: dict[str, bool] = {}  # by git folder, whether any program may change it
        self._spared: dict[str, list[str]] = {}  # the paths that were refused, by reason
        self._failures: set[str] = set()

    def may_lose(self, path: str, cause: str) -> bool:
        """Ask about the file, or after a few files about its whole folder. One no stands for the rest."""
        if not self._given_up.isdisjoint(parents(path)):
            return True
        subject = path
        if len(self._given_up) >= _ASKED_SINGLY:
            subject = self._top_folder(path)
            cause = msg(
                "{cause}; the same goes for all else in {subject}", cause=cause, subject=self._show(subject)
            )
        if not self.has_refused_a_loss and self._ask(
            loss_intent(self.call, [([path], cause)], self._command)
        ):
            self._given_up.add(subject)
            return True
        self.has_refused_a_loss = True
        self._spared.setdefault(msg("undo could not keep it"), []).append(path)
        return False

    def is_made_by_run(self, path: str, info: FileInfo) -> bool:
        """Look in the log for an earlier step of this run that made the file."""
        return self._log.made(self.call.run_id, path, info)

    def may_change_repository(self, git_folder: str, path: str) -> bool:
        """Ask once for each repository, unless the call is approved or it is a dependency's."""
        if self.call.approved:
            return True
        if git_folder not in self._repositories:
            is_dependency = not BUILD_FOLDERS.isdisjoint(self._show(git_folder).split("/"))
            self._repositories[git_folder] = is_dependency or self._ask(self._damage_to(git_folder, path))
        if not self._repositories[git_folder]:
            self._spared.setdefault(msg("only git may change a repository unasked"), [git_folder])
        return self._repositories[git_folder]

    def note_failure(self, error: Exception) -> None:
        """Keep the error's message for the command's notes."""
        self._failures.add(explain(error).message)

    def answer_questions(self) -> None:
        """Put each waiting question to the policy and the user, and wake the listener."""
        while not self._questions.empty():
            intent, answer = self._questions.get()
            was_approved = self.call.approved
            is_allowed = False
            try:
                self.call.authorize(intent)
                is_allowed = True
            except DeskhandError as error:
                if error.code != Code.DENIED:
                    raise
                self.refusal = self.refusal or error
            finally:
                self.call.approved = was_approved  # the yes was about these files alone
                answer.set_result(is_allowed)

    def stop_asking(self) -> None:
        """Answer no to the waiting questions, and leave later ones to the policy's rules."""
        with self._lock:
            self._can_ask = False
            while not self._questions.empty():
                self._questions.get()[1].set_result(False)

    def take_notes(self) -> list[str]:
        """Word the refusals and failures since the last look, and forget them."""
        spared, self._spared = self._spared, {}
        failures, self._failures = self._failures, set()
        notes = [
            msg(
                "the command was not permitted to change {paths}, as {reason}",
                paths=summary.name_paths(paths, self.call.workspace),
                reason=reason,
            )
            for reason, paths in spared.items()
        ]
        if self.refusal:
            notes = [
                msg("{note}. It was not approved; {hint}", note=note, hint=self.refusal.hint)
                for note in notes
            ]
        return [
            *notes,
            *(
                msg("a change was refused, as undo could not prepare for it: {reason}", reason=reason)
                for reason in sorted(failures)
            ),
        ]

    def _ask(self, intent: Intent) -> bool:
        """Wait for the answer to a question. A background job has nobody to ask, so rules decide."""
        intent = replace(intent, effect=intent.effect or Effect.COMMAND)
        answer: Future[bool] = Future()
        with self._lock:
            if self._can_ask:
                self._questions.put((intent, answer))
            else:
                answer.set_result(self._is_allowed_by_rule(intent))
        return answer.result()

    def _is_allowed_by_rule(self, intent: Intent) -> bool:
        objections = self.call.objections(intent)
        if objections is not None:
            hint = msg("a job cannot ask, but execute_command can")
            self.refusal = self.refusal or DeskhandError(Code.DENIED, objections, hint)
        return objections is None

    def _damage_to(self, git_folder: str, path: str) -> Intent:
        """Describe to the policy a change to a git folder by a program other than git."""
        preview = msg(
            "{command}\nA program other than git is about to change {path}. That can break the repository. "
            "Undo can bring it back.",
            command=self._command,
            path=self._show(path),
        )
        return Intent(Effect.WRITE, (PathUse(Path(git_folder), Access.WRITE),), preview=lambda: preview)

    def _top_folder(self, path: str) -> str:
        """Return the folder at the top of the workspace that holds a file, or else the file's own folder."""
        root = str(self.call.workspace.root)
        return next((it for it in parents(path) if os.path.dirname(it) == root), os.path.dirname(path))

    def _show(self, path: str) -> str:
        return self.call.workspace.show(Path(path))


@dataclass
class GitHistoryGuard:
    """Finds the calls that could cost a repository its history. Only git makes those unasked.

    What git has just added counts too: without a new commit's objects, its branch is broken.
    """

    consent: Consent
    before: Callable[[], Mapping[str, FileInfo | None]]  # by path, what was there before the command
    _scratch: set[str] = field(default_factory=set)  # what other programs have made inside a git folder
    _locks: dict[str, int] = field(default_factory=dict)  # by the file that a git library locked, its thread
    _moved_from: dict[str, str] = field(default_factory=dict)

    def note_new(self, call: FileCall) -> None:
        """Remember a lock file, or another program's own file, that is being made in a git folder."""
        if ".git" not in call.path:
            return
        if call.path.endswith(".lock"):
            self._locks[call.path.removesuffix(".lock")] = call.thread
        elif not _follows_gits_rules(call):
            self._scratch.add(call.path)

    def note_move(self, source: str, destination: str) -> None:
        """Remember where a git folder's file was at first, as it stays the user's under a new name."""
        if ".git" in source:
            self._moved_from[destination] = self._moved_from.get(source, source)

    def forget_moves(self) -> None:
        """Forget where files came from, once their moves are in the log."""
        self._moved_from.clear()

    def permits(self, call: FileCall, path: str) -> bool:
        """Tell whether the command may overwrite, move or delete what is at a path."""
        git_folder = git_paths.git_folder_of(path)
        if git_folder is None or not git_paths.is_vital(path, git_folder) or _follows_gits_rules(call):
            return True
        # A library deletes a reference, and its reflog, once it has locked the reference.
        if self._locks.get(path.replace("/logs/refs/", "/refs/")) == call.thread:
            return True
        if path in self._scratch and path not in self._moved_from:
            return True
        if all(map(self._is_runs_own, (path, *(f"{git_folder}/{name}" for name in _SIGNS_OF_USE)))):
            return True
        return self.consent.may_change_repository(git_folder, path)

    def _is_runs_own(self, path: str) -> bool:
        """Tell whether a path was empty before the command, or held a file that this run made."""
        path = self._moved_from.get(path, path)
        info = self.before()[path] if path in self.before() else info_at(path)
        return info is None or self.consent.is_made_by_run(path, info)


def _follows_gits_rules(call: FileCall) -> bool:
    """Tell whether a call is git's, or is how a git library commits a lock file or adds to a reflog."""
    adds_to_reflog = not call.destination and call.flags & os.O_APPEND and "/logs/" in call.path
    if adds_to_reflog or call.path.endswith(".lock"):
        return True
    with suppress(OSError):
        return os.path.basename(os.readlink(f"/proc/{call.thread}/exe")).partition("-")[0] == "git"
    return False
