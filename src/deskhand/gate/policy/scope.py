"""Narrows a run to what its brief names, and says what the brief's approval covers."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from deskhand.gate.intent import Access, Effect
from deskhand.gate.policy.reasons import ApprovalReason, PolicyRequest, leaves
from deskhand.gate.policy.rules import Action, Rule, domain_matches
from deskhand.gate.policy.sensitive import CACHE_FOLDERS
from deskhand.gate.workspace import Workspace
from deskhand.i18n import msg

SCOPE_RULE = msg("the brief")
SCOPE_HINT = msg("stay within the brief, or tell the user what it lacks")


@dataclass(frozen=True)
class TaskScope:
    """Holds the files, programs, domains and commands of a brief.

    Paths are globs, as in a rule. An empty list narrows nothing.
    """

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
        """Return what to tell a model whose call the scope has denied."""
        return msg("make it a step of the plan") if self.planning else SCOPE_HINT

    @property
    def limits_files(self) -> bool:
        """Tell whether the brief names files that may change, or files that must stay."""
        return bool(self.change or self.keep)

    def breaches(self, request: PolicyRequest) -> Iterator[str]:
        """Yield a sentence for each way in which a call goes beyond the brief."""
        intent, root = request.intent, self.workspace.root
        if self.planning and intent.effect != Effect.READ:
            yield msg("until the plan is settled, only reading is allowed")
        for use in intent.uses:
            if not use.access.changes or (use.access == Access.CREATE and self._leads_in(use.path)):
                continue
            paths = leaves(use.path) if use.access in (Access.MOVE, Access.DELETE) else [use.path]
            for path in filter(self._excludes, paths):
                yield msg(
                    "{path} is not among what the brief lets this run change", path=self.workspace.show(path)
                )
        if intent.domain and self.domains and not any(domain_matches(d, intent.domain) for d in self.domains):
            yield msg("the brief does not name {domain}", domain=intent.domain)
        programs = [Rule(action="allow", app=app) for app in self.apps if intent.effect != Effect.READ]
        if intent.app and programs and not any(rule.matches(request.base, root) for rule in programs):
            yield msg("the brief does not name the program {app}", app=intent.app)
        if request.base.tool == "start_job" and self.limits_files:
            yield msg("a background job cannot be held to the brief's files")

    def preapproves(self, reason: ApprovalReason, request: PolicyRequest) -> bool:
        """Tell whether the user has already said yes to this. What asks in auto mode still asks."""
        intent, path = request.intent, reason.subject.path
        if reason.kind == "deletion":
            return self.approved and path is not None and self._is_among(path, self.delete, "allow")
        if reason.kind != "mode":
            return False
        named = (intent.app and self.apps) or (intent.domain and self.domains)
        undoable = intent.effect in (Effect.WRITE, Effect.COMMAND)
        return intent.command in self.commands or (self.approved and bool(undoable or named))

    def keeps(self, path: Path) -> bool:
        """Tell whether the brief says that a file must stay as it is."""
        return self._is_among(path, self.keep, "deny")

    def keep_rules(self) -> dict[str, Rule]:
        """Return deny rules for the files to keep, which make the sandbox show them read-only."""
        return {
            f"{SCOPE_RULE} (keep {it})": Rule(action="deny", tool="write_file", path=it) for it in self.keep
        }

    def forbids_change(self, path: Path) -> bool:
        """Tell whether a command should not have changed a file. Caches and git's own files may change."""
        folders = Path(self.workspace.show(path)).parts[:-1]
        return self._excludes(path) and ".git" not in folders and CACHE_FOLDERS.isdisjoint(folders)

    def _excludes(self, path: Path) -> bool:
        is_open = not self.change or self._is_among(path, (*self.change, *self.delete), "allow")
        return not is_open or self.keeps(path)

    def _is_among(self, path: Path, patterns: tuple[str, ...], action: Action) -> bool:
        """Match a path as a rule would: more widely where it forbids than where it allows."""
        return any(_path_test(action, it, self.workspace.root)(path.as_posix()) for it in patterns)

    def _leads_in(self, path: Path) -> bool:
        """Tell whether the path is a folder on the way to what may change."""
        return any(path in (self.workspace.root / os.path.expanduser(it)).parents for it in self.change)


@lru_cache(maxsize=1024)
def _path_test(action: Action, pattern: str, root: Path) -> Callable[[str], bool]:
    return Rule(action=action, path=pattern).path_test(root)
