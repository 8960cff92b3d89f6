"""Undo and redo. Both take back logged changes: a step's, or an undo's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.call import Call
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.undo import applying, history, planning, summary, wording
from deskhand.gate.undo.claims import Claim
from deskhand.gate.undo.closed_folders import OpenedFolders
from deskhand.gate.undo.git import repositories
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.log import Logged, Step
from deskhand.gate.undo.nodes import is_file, is_folder, outermost, within
from deskhand.gate.undo.planning import Plan
from deskhand.gate.undo.whole_moves import as_whole_moves

if TYPE_CHECKING:
    from deskhand.gate.gate import Gate

MAX_LISTED = 1000


class Reverted(TypedDict):
    run: str
    step: NotRequired[int]
    changes: list[summary.Told]  # what was just done to the files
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
        with journal.claimed(_roots(logged), call) as claim:
            # Whoever held the workspace meanwhile may have changed it further, or undone this very run.
            if (run or last_step(journal).run) == chosen and pending(gate, chosen, step) == logged:
                with _opened(logged) as opened:
                    result = _undo(gate, claim, logged, step, force, opened)
                return result if step is None else {**result, "step": step}


def redo(gate: "Gate") -> Reverted:
    """Take back the newest undo in this workspace."""
    journal = _ready(gate)
    while newest := journal.log.newest_undo(journal.workspace):
        entry, run = newest
        logged = journal.log.of_entry(entry)
        with journal.claimed(_roots(logged) if logged else [journal.workspace]) as claim:
            if journal.log.newest_undo(journal.workspace) == newest:
                with _opened(logged) as opened:
                    return _redo(gate, claim, run, entry, logged, opened)
    raise DeskhandError(Code.NOT_FOUND, "there is no undo to take back", "`deskhand history` lists the runs")


def last_step(journal: Journal, runs: Sequence[str] | None = None) -> Step:
    if newest := journal.log.newest(journal.workspace, runs):
        return newest
    message = f"there is nothing to undo in {journal.workspace}"
    raise DeskhandError(Code.NOT_FOUND, message, "`deskhand history` lists the runs; see also --workspace")


def pending(gate: "Gate", run: str, step: int | None) -> list[Logged]:
    """The changes of a run or a step that have not been undone."""
    logged = history.logged(gate, run, step)
    waiting = [it for it in logged if not it.undone]
    if not any(it.change.visible for it in waiting):
        message = f"{wording.subject(run, step)} is already undone"
        raise DeskhandError(Code.NOT_FOUND, message, "`deskhand redo` takes back the last undo")
    return waiting


def as_text(result: Reverted, verb: str, limit: int = 50) -> str:
    lines = [f"{verb} {wording.subject(result['run'], result.get('step'))}"]
    lines += [f"  {summary.line(told)}" for told in result["changes"][:limit]]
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


def _roots(logged: Sequence[Logged]) -> list[str]:
    workspace = logged[0].step.workspace
    return [workspace, *outermost(it.change.path for it in logged if not within(it.change.path, workspace))]


@contextmanager
def _opened(logged: Sequence[Logged]) -> Iterator[OpenedFolders]:
    with OpenedFolders() as opened:
        opened.open_above(it.change.path for it in logged)
        for it in logged:
            if is_folder(it.change.after):
                opened.open(it.change.path)
        yield opened


def _undo(
    gate: "Gate", claim: Claim, logged: list[Logged], number: int | None, force: bool, opened: OpenedFolders
) -> Reverted:
    log, store, workspace = gate.journal.log, gate.journal.store, gate.workspace
    step = logged[0].step
    doubtful = (
        [] if force else [it.change.path for it in logged if not it.change.attributed and it.change.visible]
    )
    chosen = [it for it in logged if force or it.change.attributed]
    if not any(it.change.visible for it in chosen):
        message = f"these may be your own changes or a background job's: {wording.some(doubtful, workspace)}"
        raise _refusal(
            gate, Code.CONFLICT, message, "--force undoes them, and redo brings them back", doubtful
        )
    chosen = sorted({*chosen, *log.unseen_after(step.workspace, chosen[0].entry)})
    began = min(call.started for call in gate.record.calls(step.run) if call.step >= (step.number or 0))
    changes, kept = repositories.reconcile(
        as_whole_moves([it.change for it in chosen]), store, began, opened.nodes
    )
    plan = planning.plan(changes, store, step.workspace, opened.nodes)
    if number is not None:
        plan.leave_kept(log.displaced_by(step.run, besides=chosen))
    if not force:
        _check(gate, plan, "--force undoes it all the same and keeps your version, which redo brings back")
        _check_losses(gate, plan)
    warnings = wording.losses((it for it in changes if not it.before or it.path in plan.lost), workspace)
    unrestored = bool(warnings)
    warnings += wording.kept_repositories(kept, workspace)
    warnings += history.beyond_files(gate, step.run, number)
    if doubtful:
        names = wording.some(doubtful, workspace)
        warnings.append(f"unattributed, and so left: {names}. `deskhand undo {step.run} --force` undoes them")

    def record() -> None:
        log.mark_undone(chosen, log.add(Step(step.workspace, step.run, None), plan.changes()))

    result = _carry_out(gate, claim, step.run, plan, record, warnings, opened)
    if unrestored and not result["count"]:
        message = f"no file was restored. {'; '.join(result['warnings'])}"
        raise DeskhandError(Code.FAILED, message, "the next undo goes further back")
    return result


def _redo(
    gate: "Gate", claim: Claim, run: str, entry: int, logged: list[Logged], opened: OpenedFolders
) -> Reverted:
    journal = gate.journal
    undone_at = journal.log.time_of(entry)
    changes, kept = repositories.reconcile(
        [it.change for it in logged], journal.store, undone_at, opened.nodes
    )
    plan = planning.plan(changes, journal.store, journal.workspace, opened.nodes, fills_gaps=True)
    plan.leave_kept(journal.log.displaced_by(run, redone=entry))
    _check(gate, plan, "move your version aside, then redo again")
    warnings = wording.kept_repositories(kept, gate.workspace)
    return _carry_out(gate, claim, run, plan, lambda: journal.log.remove_undo(entry), warnings, opened)


def _check(gate: "Gate", plan: Plan, hint: str) -> None:
    if plan.conflicts:
        message = f"changed since by someone else: {wording.some(plan.conflicts, gate.workspace)}"
        raise _refusal(gate, Code.CONFLICT, message, hint, plan.conflicts)


def _check_losses(gate: "Gate", plan: Plan) -> None:
    """Refuse where the store has failed, or where undo might remove what a lost file was turned into."""
    hint = "--force undoes the rest"
    if plan.missing:
        names = wording.some(plan.missing, gate.workspace)
        message = f"cannot restore {names}: the saved copy is gone, or the file was moved away since"
        raise _refusal(gate, Code.FAILED, message, hint, plan.missing)
    if plan.destroyed and any(is_file(swap.seen) and not swap.wanted for swap in plan.swaps.values()):
        names = wording.some(plan.destroyed, gate.workspace)
        message = (
            f"cannot restore {names}, and the files that undo would remove may be all that is left of it"
        )
        raise _refusal(gate, Code.FAILED, message, hint, plan.destroyed)


def _refusal(gate: "Gate", code: Code, message: str, hint: str, paths: Sequence[str]) -> DeskhandError:
    shown = [gate.workspace.show(Path(path)) for path in sorted(set(paths))[:MAX_LISTED]]
    return DeskhandError(code, message, f"nothing was changed; {hint}", {"paths": shown})


def _carry_out(
    gate: "Gate",
    claim: Claim,
    run: str,
    plan: Plan,
    record: Callable[[], None],
    warnings: list[str],
    opened: OpenedFolders,
) -> Reverted:
    journal, workspace = gate.journal, gate.workspace
    planned = list(plan.swaps)
    try:
        with journal.jobs_paused(planned):
            beside = applying.apply(plan, run, claim, journal.store, journal.log, record)
        opened.leave(planned)
    except OSError as error:
        state = "the next command will finish the rest" if claim.has_work() else "nothing was changed"
        raise DeskhandError(Code.FAILED, explain(error).message, f"{state}; mend that first") from error
    remarks = {
        "not restored, as the saved copy is gone": plan.missing,
        "left in place, as undo cannot safely remove it": plan.left,
        "restored under another name, as its own was taken": beside,
    }
    warnings += [f"{text}: {wording.some(paths, workspace)}" for text, paths in remarks.items() if paths]
    done = summary.net_changes(plan.changes())
    told = [summary.tell(*pair, workspace) for pair in done[:MAX_LISTED]]
    result = Reverted(run=run, changes=told, count=len(done), warnings=warnings)
    return {**result, "truncated": True} if len(done) > MAX_LISTED else result
