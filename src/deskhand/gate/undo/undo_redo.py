"""Carries out `deskhand undo` and `deskhand redo`. Both take back logged changes: a step's, or an undo's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from deskhand.audit import CallRecord
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.undo import git_repositories, history, restore, summary
from deskhand.gate.undo.change_lists import ChangeLister
from deskhand.gate.undo.change_log import LoggedChange, StepId
from deskhand.gate.undo.changes import OpenedFolders, is_file, is_folder, outermost, within
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.locks import StepLock
from deskhand.gate.undo.open_step import RunningCall
from deskhand.gate.undo.restore_plan import RestorePlan, as_whole_moves, plan_restore
from deskhand.i18n import joined, msg

MAX_LISTED = 1000


class Reverted(TypedDict):
    """Holds what an undo or a redo did to the files, as `--json` prints it."""

    run: str
    step: NotRequired[int]
    changes: list[summary.ChangeSummary]  # what was just done to the files
    count: int  # of files and folders, with those that are folded or got only their time back
    truncated: NotRequired[bool]
    more: NotRequired[int]  # how many lines `changes` leaves out
    warnings: list[str]


def undo(
    journal: Journal,
    run: str | None = None,
    step: int | None = None,
    force: bool = False,
    call: RunningCall | None = None,
) -> Reverted:
    """Take back a run, or one step of it: by default the newest run that changed this workspace."""
    journal.catch_up()
    while True:
        chosen = run or last_step(journal).run
        logged = pending(journal, chosen, step)
        with journal.locked(_roots(logged), call) as lock:
            # Whoever held the workspace meanwhile may have changed it further, or undone this very run.
            if (run or last_step(journal).run) == chosen and pending(journal, chosen, step) == logged:
                with _reverter(journal, lock, logged) as reverter:
                    result = reverter.undo(logged, journal.audit.calls(chosen), step, force)
                return result if step is None else {**result, "step": step}


def redo(journal: Journal) -> Reverted:
    """Take back the newest undo in this workspace."""
    journal.catch_up()
    while newest := journal.log.newest_undo(journal.root):
        entry, run = newest
        logged = journal.log.of_entry(entry)
        with journal.locked(_roots(logged) if logged else [journal.root]) as lock:
            if journal.log.newest_undo(journal.root) == newest:
                with _reverter(journal, lock, logged) as reverter:
                    return reverter.redo(logged, run, entry)
    raise DeskhandError(
        Code.NOT_FOUND, msg("there is no undo to take back"), msg("`deskhand history` lists the runs")
    )


def last_step(journal: Journal, runs: Sequence[str] | None = None) -> StepId:
    """Return the workspace's newest step that is still to be undone, of `runs` if they are given."""
    if newest := journal.log.newest(journal.root, runs):
        return newest
    raise DeskhandError(
        Code.NOT_FOUND,
        msg("there is nothing to undo in {root}", root=journal.root),
        msg("`deskhand history` lists the runs; see also --workspace"),
    )


def pending(journal: Journal, run: str, step: int | None) -> list[LoggedChange]:
    """Return the changes of a run or a step that have not been undone. Raises NOT_FOUND if there are none."""
    waiting = [it for it in history.logged_changes(journal, run, step) if not it.undone]
    if not any(it.change.visible for it in waiting):
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("{run} is already undone", run=summary.name_run(run, step)),
            msg("`deskhand redo` takes back the last undo"),
        )
    return waiting


def as_text(result: Reverted, verb: Literal["Undid", "Redid"], limit: int = 50) -> str:
    """Render a result for a terminal, under a heading that starts with `verb`."""
    run = summary.name_run(result["run"], result.get("step"))
    lines = [msg("Undid {run}", run=run) if verb == "Undid" else msg("Redid {run}", run=run)]
    lines += ["  " + summary.format_line(item, by_undo=verb == "Undid") for item in result["changes"][:limit]]
    if more := len(result["changes"][limit:]) + result.get("more", 0):
        lines.append("  " + msg("… and {count:,} more", count=more))
    return joined("\n", lines + [msg("note: {note}", note=warning) for warning in result["warnings"]])


def _roots(logged: Sequence[LoggedChange]) -> list[str]:
    """Return the folders to lock: the workspace, and whatever the changes touched outside it."""
    workspace = logged[0].step.workspace
    return [workspace, *outermost(it.change.path for it in logged if not within(it.change.path, workspace))]


@dataclass(frozen=True)
class _Reverter:
    """Plans, checks and applies one undo or redo, while its paths are locked."""

    journal: Journal
    lock: StepLock
    opened: OpenedFolders

    def undo(
        self, logged: list[LoggedChange], calls: Sequence[CallRecord], number: int | None, force: bool
    ) -> Reverted:
        """Take back the changes of a run that made these calls, or of its step with this number."""
        log, store = self.journal.log, self.journal.store
        step = logged[0].step
        chosen = [it for it in logged if force or it.change.attributed]
        passed_over = [
            it.change.path for it in logged if it.change.visible and not (force or it.change.attributed)
        ]
        if not any(it.change.visible for it in chosen):
            raise self._refusal(
                Code.CONFLICT,
                msg(
                    "these may be your own changes or a background job's: {paths}",
                    paths=self._name(passed_over),
                ),
                msg("--force undoes them, and redo brings them back"),
                passed_over,
            )
        chosen = sorted({*chosen, *log.unseen_after(step.workspace, chosen[0].entry)})
        began = min(call.started for call in calls if call.step >= (step.number or 0))
        changes = as_whole_moves([it.change for it in chosen])
        changes, used_repositories = git_repositories.reconcile(changes, store, began, self.opened.infos)
        plan = plan_restore(changes, store, step.workspace, self.opened.infos)
        if number is not None:
            plan.leave_kept(log.displaced_by(step.run, besides=chosen))
        if not force:
            self._refuse_conflicts(
                plan, msg("--force undoes it all the same and keeps your version, which redo brings back")
            )
            self._refuse_losses(plan)
        losses = summary.loss_warnings(
            (it for it in changes if not it.before or it.path in plan.lost), self.journal.workspace
        )
        warnings = [
            *losses,
            *summary.repository_warnings(used_repositories, self.journal.workspace),
            *history.irreversible_warnings(calls, number),
        ]
        if passed_over:
            warnings.append(
                msg(
                    "these unattributed changes were left: {paths}. "
                    "`deskhand undo {run} --force` undoes them",
                    paths=self._name(passed_over),
                    run=step.run,
                )
            )

        def write_log() -> None:
            log.mark_undone(chosen, log.add(StepId(step.workspace, step.run, None), plan.changes()))

        result = self._apply(step.run, plan, write_log, warnings)
        if losses and not result["count"]:
            raise DeskhandError(
                Code.FAILED,
                msg("no file was restored. {warnings}", warnings=joined("; ", result["warnings"])),
                msg("the next undo goes further back"),
            )
        return result

    def redo(self, logged: list[LoggedChange], run: str, entry: int) -> Reverted:
        """Take back the changes that an undo of this run logged as this entry."""
        log, store = self.journal.log, self.journal.store
        changes, used_repositories = git_repositories.reconcile(
            [it.change for it in logged], store, log.time_of(entry), self.opened.infos
        )
        plan = plan_restore(changes, store, self.journal.root, self.opened.infos, fills_gaps=True)
        plan.leave_kept(log.displaced_by(run, redone=entry))
        self._refuse_conflicts(plan, msg("move your version aside, then redo again"))
        warnings = summary.repository_warnings(used_repositories, self.journal.workspace)
        return self._apply(run, plan, lambda: log.remove_undo(entry), warnings)

    def _refuse_conflicts(self, plan: RestorePlan, hint: str) -> None:
        if plan.conflicts:
            raise self._refusal(
                Code.CONFLICT,
                msg("someone else has changed these since: {paths}", paths=self._name(plan.conflicts)),
                hint,
                plan.conflicts,
            )

    def _refuse_losses(self, plan: RestorePlan) -> None:
        """Refuse where the store has failed, or where undo might remove what a lost file was turned into."""
        hint = msg("--force undoes the rest")
        if plan.missing:
            message = msg(
                "cannot restore {paths}: the saved copy is gone, or the file was moved away since",
                paths=self._name(plan.missing),
            )
            raise self._refusal(Code.FAILED, message, hint, plan.missing)
        if plan.destroyed and any(is_file(swap.seen) and not swap.wanted for swap in plan.swaps.values()):
            message = msg(
                "cannot restore {paths}, and the files that undo would remove may be all that is left of it",
                paths=self._name(plan.destroyed),
            )
            raise self._refusal(Code.FAILED, message, hint, plan.destroyed)

    def _apply(
        self, run: str, plan: RestorePlan, write_log: Callable[[], None], warnings: list[str]
    ) -> Reverted:
        journal = self.journal
        planned = list(plan.swaps)
        try:
            with journal.jobs_paused(planned):
                renamed = restore.apply(plan, run, self.lock, journal.store, journal.log, write_log)
            self.opened.leave(planned)
        except OSError as error:
            hint = msg("nothing was changed; fix that problem, then try again")
            if self.lock.has_work():
                hint = msg("fix that problem first; the next command will finish the rest")
            raise DeskhandError(Code.FAILED, explain(error).message, hint) from error
        remarks = {
            msg("not restored, as the saved copy is gone"): plan.missing,
            msg("left in place, as undo cannot safely remove it"): plan.left,
            msg("restored under another name, as its own was taken"): renamed,
        }
        warnings += [
            msg("{subject}: {detail}", subject=text, detail=self._name(paths))
            for text, paths in remarks.items()
            if paths
        ]
        done = plan.changes()
        listed = ChangeLister(journal, run).summaries(done)
        count, more = len(summary.net_changes(done)), len(listed) - MAX_LISTED
        result = Reverted(run=run, changes=listed[:MAX_LISTED], count=count, warnings=warnings)
        return {**result, "truncated": True, "more": more} if more > 0 else result

    def _refusal(self, code: Code, message: str, hint: str, paths: Sequence[str]) -> DeskhandError:
        shown = [self.journal.workspace.show(Path(path)) for path in sorted(set(paths))[:MAX_LISTED]]
        return DeskhandError(code, message, msg("nothing was changed; {hint}", hint=hint), {"paths": shown})

    def _name(self, paths: Sequence[str]) -> str:
        return summary.name_paths(paths, self.journal.workspace)


@contextmanager
def _reverter(journal: Journal, lock: StepLock, logged: Sequence[LoggedChange]) -> Iterator[_Reverter]:
    """Yield a reverter, with any closed folders on the way to the changes opened for it."""
    with OpenedFolders() as opened:
        opened.open_above(it.change.path for it in logged)
        for it in logged:
            if is_folder(it.change.after):
                opened.open(it.change.path)
        yield _Reverter(journal, lock, opened)
