"""Undo and redo. Both take back logged changes: a step's, or an undo's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.call import Call
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.undo import git_repositories, history, restore, restore_plan, summary
from deskhand.gate.undo.changes import OpenedFolders, is_file, is_folder, outermost, within
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.locks import StepLock
from deskhand.gate.undo.log import LoggedChange, StepId
from deskhand.gate.undo.restore_plan import RestorePlan, as_whole_moves

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate

MAX_LISTED = 1000


class Reverted(TypedDict):
    run: str
    step: NotRequired[int]
    changes: list[summary.ChangeSummary]  # what was just done to the files
    count: int
    truncated: NotRequired[bool]
    warnings: list[str]


def undo(
    gate: "Gate",
    run: str | None = None,
    step: int | None = None,
    force: bool = False,
    call: Call | None = None,
) -> Reverted:
    """Take back a run, or one step of it: by default the newest run that changed this workspace."""
    journal = _ready(gate)
    while True:
        chosen = run or last_step(journal).run
        logged = pending(gate, chosen, step)
        with journal.locked(_roots(logged), call) as lock:
            # Whoever held the workspace meanwhile may have changed it further, or undone this very run.
            if (run or last_step(journal).run) == chosen and pending(gate, chosen, step) == logged:
                with _opened(logged) as opened:
                    result = _undo(gate, lock, logged, step, force, opened)
                return result if step is None else {**result, "step": step}


def redo(gate: "Gate") -> Reverted:
    """Take back the newest undo in this workspace."""
    journal = _ready(gate)
    while newest := journal.log.newest_undo(journal.workspace):
        entry, run = newest
        logged = journal.log.of_entry(entry)
        with journal.locked(_roots(logged) if logged else [journal.workspace]) as lock:
            if journal.log.newest_undo(journal.workspace) == newest:
                with _opened(logged) as opened:
                    return _redo(gate, lock, run, entry, logged, opened)
    raise DeskhandError(Code.NOT_FOUND, "there is no undo to take back", "`deskhand history` lists the runs")


def last_step(journal: Journal, runs: Sequence[str] | None = None) -> StepId:
    if newest := journal.log.newest(journal.workspace, runs):
        return newest
    message = f"there is nothing to undo in {journal.workspace}"
    raise DeskhandError(Code.NOT_FOUND, message, "`deskhand history` lists the runs; see also --workspace")


def pending(gate: "Gate", run: str, step: int | None) -> list[LoggedChange]:
    """The changes of a run or a step that have not been undone."""
    logged = history.logged_changes(gate, run, step)
    waiting = [it for it in logged if not it.undone]
    if not any(it.change.visible for it in waiting):
        message = f"{summary.name_run(run, step)} is already undone"
        raise DeskhandError(Code.NOT_FOUND, message, "`deskhand redo` takes back the last undo")
    return waiting


def as_text(result: Reverted, verb: str, limit: int = 50) -> str:
    lines = [f"{verb} {summary.name_run(result['run'], result.get('step'))}"]
    lines += [f"  {summary.format_line(item)}" for item in result["changes"][:limit]]
    if result["count"] > limit:
        lines.append(f"  … and {result['count'] - limit:,} more")
    return "\n".join(lines + [f"note: {warning}" for warning in result["warnings"]])


def _ready(gate: "Gate") -> Journal:
    if gate.mode == Mode.READ_ONLY:
        raise DeskhandError(
            Code.DENIED, "undo and redo change files", "read-only mode forbids it; use --mode ask"
        )
    journal = gate.journal
    journal.catch_up()
    return journal


def _roots(logged: Sequence[LoggedChange]) -> list[str]:
    workspace = logged[0].step.workspace
    return [workspace, *outermost(it.change.path for it in logged if not within(it.change.path, workspace))]


@contextmanager
def _opened(logged: Sequence[LoggedChange]) -> Iterator[OpenedFolders]:
    with OpenedFolders() as opened:
        opened.open_above(it.change.path for it in logged)
        for it in logged:
            if is_folder(it.change.after):
                opened.open(it.change.path)
        yield opened


def _undo(
    gate: "Gate",
    lock: StepLock,
    logged: list[LoggedChange],
    number: int | None,
    force: bool,
    opened: OpenedFolders,
) -> Reverted:
    log, store, workspace = gate.journal.log, gate.journal.store, gate.workspace
    step = logged[0].step
    unattributed = (
        [] if force else [it.change.path for it in logged if not it.change.attributed and it.change.visible]
    )
    chosen = [it for it in logged if force or it.change.attributed]
    if not any(it.change.visible for it in chosen):
        names = summary.name_paths(unattributed, workspace)
        message = f"these may be your own changes or a background job's: {names}"
        raise _refusal(
            gate, Code.CONFLICT, message, "--force undoes them, and redo brings them back", unattributed
        )
    chosen = sorted({*chosen, *log.unseen_after(step.workspace, chosen[0].entry)})
    began = min(call.started for call in gate.record.calls(step.run) if call.step >= (step.number or 0))
    changes, kept = git_repositories.reconcile(
        as_whole_moves([it.change for it in chosen]), store, began, opened.infos
    )
    plan = restore_plan.plan_restore(changes, store, step.workspace, opened.infos)
    if number is not None:
        plan.leave_kept(log.displaced_by(step.run, besides=chosen))
    if not force:
        _check(gate, plan, "--force undoes it all the same and keeps your version, which redo brings back")
        _check_losses(gate, plan)
    warnings = summary.loss_warnings(
        (it for it in changes if not it.before or it.path in plan.lost), workspace
    )
    unrestored = bool(warnings)
    warnings += summary.repository_warnings(kept, workspace)
    warnings += history.beyond_files(gate, step.run, number)
    if unattributed:
        names = summary.name_paths(unattributed, workspace)
        warnings.append(f"unattributed, and so left: {names}. `deskhand undo {step.run} --force` undoes them")

    def record() -> None:
        log.mark_undone(chosen, log.add(StepId(step.workspace, step.run, None), plan.changes()))

    result = _carry_out(gate, lock, step.run, plan, record, warnings, opened)
    if unrestored and not result["count"]:
        message = f"no file was restored. {'; '.join(result['warnings'])}"
        raise DeskhandError(Code.FAILED, message, "the next undo goes further back")
    return result


def _redo(
    gate: "Gate", lock: StepLock, run: str, entry: int, logged: list[LoggedChange], opened: OpenedFolders
) -> Reverted:
    journal = gate.journal
    undone_at = journal.log.time_of(entry)
    changes, kept = git_repositories.reconcile(
        [it.change for it in logged], journal.store, undone_at, opened.infos
    )
    plan = restore_plan.plan_restore(changes, journal.store, journal.workspace, opened.infos, fills_gaps=True)
    plan.leave_kept(journal.log.displaced_by(run, redone=entry))
    _check(gate, plan, "move your version aside, then redo again")
    warnings = summary.repository_warnings(kept, gate.workspace)
    return _carry_out(gate, lock, run, plan, lambda: journal.log.remove_undo(entry), warnings, opened)


def _check(gate: "Gate", plan: RestorePlan, hint: str) -> None:
    if plan.conflicts:
        message = f"changed since by someone else: {summary.name_paths(plan.conflicts, gate.workspace)}"
        raise _refusal(gate, Code.CONFLICT, message, hint, plan.conflicts)


def _check_losses(gate: "Gate", plan: RestorePlan) -> None:
    """Refuse where the store has failed, or where undo might remove what a lost file was turned into."""
    hint = "--force undoes the rest"
    if plan.missing:
        names = summary.name_paths(plan.missing, gate.workspace)
        message = f"cannot restore {names}: the saved copy is gone, or the file was moved away since"
        raise _refusal(gate, Code.FAILED, message, hint, plan.missing)
    if plan.destroyed and any(is_file(swap.seen) and not swap.wanted for swap in plan.swaps.values()):
        names = summary.name_paths(plan.destroyed, gate.workspace)
        message = (
            f"cannot restore {names}, and the files that undo would remove may be all that is left of it"
        )
        raise _refusal(gate, Code.FAILED, message, hint, plan.destroyed)


def _refusal(gate: "Gate", code: Code, message: str, hint: str, paths: Sequence[str]) -> DeskhandError:
    shown = [gate.workspace.show(Path(path)) for path in sorted(set(paths))[:MAX_LISTED]]
    return DeskhandError(code, message, f"nothing was changed; {hint}", {"paths": shown})


def _carry_out(
    gate: "Gate",
    lock: StepLock,
    run: str,
    plan: RestorePlan,
    record: Callable[[], None],
    warnings: list[str],
    opened: OpenedFolders,
) -> Reverted:
    journal, workspace = gate.journal, gate.workspace
    planned = list(plan.swaps)
    try:
        with journal.jobs_paused(planned):
            beside = restore.apply(plan, run, lock, journal.store, journal.log, record)
        opened.leave(planned)
    except OSError as error:
        state = "the next command will finish the rest" if lock.has_work() else "nothing was changed"
        raise DeskhandError(Code.FAILED, explain(error).message, f"{state}; mend that first") from error
    remarks = {
        "not restored, as the saved copy is gone": plan.missing,
        "left in place, as undo cannot safely remove it": plan.left,
        "restored under another name, as its own was taken": beside,
    }
    warnings += [
        f"{text}: {summary.name_paths(paths, workspace)}" for text, paths in remarks.items() if paths
    ]
    done = summary.net_changes(plan.changes())
    item = [summary.summarize(*pair, workspace) for pair in done[:MAX_LISTED]]
    result = Reverted(run=run, changes=item, count=len(done), warnings=warnings)
    return {**result, "truncated": True} if len(done) > MAX_LISTED else result
