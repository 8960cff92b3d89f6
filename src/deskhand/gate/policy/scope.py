"""What a brief narrows a run to, and what its approval covers."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access, Effect
from deskhand.gate.policy.reasons import ApprovalReason, PolicyRequest, leaves
from deskhand.gate.policy.rules import Action, Rule, domain_matches
from deskhand.gate.policy.sensitive import CACHE_FOLDERS
from deskhand.gate.workspace import Workspace

if TYPE_CHECKING:
    from deskhand.gate.call import Call

RULE = "the brief"
HINT = "stay within the brief, or tell the user what it lacks"


@dataclass(frozen=True)
class TaskScope:
    """Paths are globs, as in a rule. An empty list narrows nothing."""

    workspace: Workspace
    change: tuple[str, ...] = ()
    delete: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # that the user wrote or approved, word for word
    approved: bool = False
    planning: bool = False  # the brief is yet to be made

    @property
    def hint(self) -> str:
        return "make it a step of the plan" if self.planning else HINT

    def breaches(self, request: PolicyRequest) -> Iterator[str]:
        intent, root = request.intent, self.workspace.root
        if self.planning and intent.effect != Effect.READ:
            yield "until the plan is settled, only reading is allowed"
        for use in (use for use in intent.uses if use.access.changes):
            if use.access == Access.CREATE and self._leads_in(use.path):
                continue
            paths = leaves(use.path) if use.access in (Access.MOVE, Access.DELETE) else [use.path]
            for path in filter(self._excludes, paths):
                yield f"{self.workspace.show(path)} is not among what the brief lets this run change"
        if intent.domain and self.domains and not any(domain_matches(d, intent.domain) for d in self.domains):
            yield f"the brief does not name {intent.domain}"
        programs = [Rule(action="allow", app=app) for app in self.apps if intent.effect != Effect.READ]
        if intent.app and programs and not any(rule.matches(request.base, root) for rule in programs):
            yield f"the brief does not name the program {intent.app}"
        if request.base.tool == "start_job" and (self.change or self.keep):
            yield "a background job cannot be held to the brief's files"

    def covers(self, concern: ApprovalReason, request: PolicyRequest) -> bool:
        """Whether the user has already said yes to this. What asks even in auto mode still asks."""
        intent, path = request.intent, concern.subject.path
        if concern.kind == "deletion":
            return self.approved and path is not None and self._is_among(path, self.delete, "allow")
        if concern.kind != "mode":
            return False
        named = (intent.app and self.apps) or (intent.domain and self.domains)
        undoable = intent.effect in (Effect.WRITE, Effect.COMMAND)
        return intent.command in self.commands or (self.approved and bool(undoable or named))

    def keeps(self, path: Path) -> bool:
        return self._is_among(path, self.keep, "deny")

    def guards(self) -> dict[str, Rule]:
        """As rules, which make the sandbox show these files read-only."""
        return {f"{RULE} (keep {it})": Rule(action="deny", tool="write_file", path=it) for it in self.keep}

    def take_back_strays(self, call: "Call") -> None:
        """A command names no paths beforehand, so it is undone if it has changed the wrong ones."""
        if not (self.change or self.keep):
            return
        from deskhand.gate.undo import summary, undo_redo
        from deskhand.gate.undo.changes import is_folder
        from deskhand.gate.undo.git_paths import git_folder_of

        strays = [
            change.path
            for change in (it.change for it in call.gate.journal.log.of_run(call.run.id, call.step))
            if change.attributed
            and not is_folder(change.after or change.before)
            and not git_folder_of(change.path)
            if self._excludes(path := Path(change.path)) and not self._is_by_product(path)
        ]
        if not strays:
            return
        message = f"it changed {summary.name_paths(strays, self.workspace)}, which the brief does not allow"
        try:
            undone = undo_redo.undo(call.gate, call.run.id, call.step, call=call)
            message += "; ".join([", so its changes were undone", *undone["warnings"]])
        except DeskhandError as error:
            message += f", and that could not be undone: {error.message}"
        call.rule = RULE
        raise DeskhandError(Code.DENIED, message, HINT, {"rule": RULE})

    def _excludes(self, path: Path) -> bool:
        is_open = not self.change or self._is_among(path, (*self.change, *self.delete), "allow")
        return not is_open or self.keeps(path)

    def _is_among(self, path: Path, patterns: tuple[str, ...], action: Action) -> bool:
        """As in a rule, a name matches more widely where it forbids than where it allows."""
        return any(_path_test(action, it, self.workspace.root)(path.as_posix()) for it in patterns)

    def _leads_in(self, path: Path) -> bool:
        """Whether it is a folder on the way to what may change."""
        return any(path in (self.workspace.root / os.path.expanduser(it)).parents for it in self.change)

    def _is_by_product(self, path: Path) -> bool:
        """Running a project's tests writes caches and git writes to `.git`, which no brief would list."""
        folders = Path(self.workspace.show(path)).parts[:-1]
        return ".git" in folders or not CACHE_FOLDERS.isdisjoint(folders)


@lru_cache(maxsize=1024)
def _path_test(action: Action, pattern: str, root: Path) -> Callable[[str], bool]:
    return Rule(action=action, path=pattern).path_test(root)
