"""The tools with which a model steers the loop. Each checks its arguments, and the loop acts on them."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from deskhand import events
from deskhand.agent.checks import Check
from deskhand.agent.plans import Brief
from deskhand.agent.state import AgentState, ForEachJob
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.run import Run
from deskhand.gate.tool import Data, tool, untrusted_text

MAX_ITEMS = 1000
MAX_ESCALATIONS = 5

Words = tuple[Pattern, ...]


@tool(effect=Effect.READ, core=True, render=lambda _: "Asked. The user's answer follows.")
def ask_user(question: Pattern) -> Data:
    """Ask the user something that you cannot find out, and must know to go on."""
    return {"question": question}


@tool(
    effect=Effect.READ, core=True, render=lambda data: f"Begun on {len(data['items'])} items, not finished."
)
def for_each(
    call: Call,
    instruction: Annotated[Pattern, Field(description="what to do with one item, in full")],
    glob: Annotated[str | None, Field(description="the files that are the items")] = None,
    items: Words = (),
) -> Data:
    """Have the same thing done for each of many files or pages, each in a fresh context. Use it where every
    item must be read and thought about."""
    _require(
        not call.gate.resource(AgentState).item, "this is one item of a job", "do it with the other tools"
    )
    _require(not call.gate.resource(AgentState).task.planning, "this is the time to plan", "make it a step")
    found = call.invoke("search_files", {"glob": glob, "limit": MAX_ITEMS + 1})["matches"] if glob else []
    every = list(dict.fromkeys([*items, *(match["path"] for match in found)]))
    _require(bool(every), "there are no items", "give `items`, or a `glob` that fits some files")
    if len(every) > MAX_ITEMS:
        raise DeskhandError(Code.LIMIT, f"a job takes at most {MAX_ITEMS:,} items", "split it")
    return {"instruction": instruction, "items": every}


@tool(effect=Effect.READ, render=lambda _: "Proposed.")
def propose_plan(
    call: Call,
    goal: Pattern,
    steps: Annotated[Words, Field(min_length=1)],
    change: Annotated[Words, Field(description="every path or glob to be made, changed or moved")] = (),
    keep: Annotated[Words, Field(description="paths or globs that must stay as they are")] = (),
    done: Annotated[str, Field(description="what done means")] = "",
    checks: tuple[Check, ...] = (),
    limits: Annotated[Words, Field(description="what else the user has ruled out")] = (),
    delete: Annotated[Words, Field(description="paths or globs to be deleted")] = (),
    apps: Annotated[Words, Field(description="programs to operate, by their `app` name")] = (),
    domains: Annotated[Words, Field(description="sites to read")] = (),
) -> Data:
    """Hand in your plan, once you have looked round. The work will be held to its paths and its checks."""
    _require(call.gate.resource(AgentState).task.planning, "no plan is due", "do the work")
    scope = {"change": change, "keep": keep, "delete": delete, "apps": apps, "domains": domains}
    brief = {"goal": goal, "steps": steps, "done": done, "checks": checks, "limits": limits, **scope}
    return Brief.model_validate(brief).as_dict()


@tool(effect=Effect.READ, render=lambda _: "The plan goes back to the planner.")
def replan(call: Call, reason: Pattern) -> Data:
    """Ask for a new plan, when what you have found means that this one cannot work."""
    course = call.gate.resource(AgentState)
    _require(may_replan(course), "the plan cannot be changed now", "go on, or say why you cannot")
    return {"reason": reason}


def may_replan(course: AgentState) -> bool:
    task = course.task
    has_plan = bool(task.brief and task.brief.steps)
    return has_plan and not (task.planning or course.item) and task.escalations < MAX_ESCALATIONS


def _require(holds: bool, message: str, hint: str) -> None:
    if not holds:
        raise DeskhandError(Code.INVALID_ARGS, message, hint)


MAX_ITEM_STEPS = 20
MAX_FAILED_IN_A_ROW = 3
LINE_CHARACTERS = 500


def next_event(run: Run, job: ForEachJob, shorten: Callable[[str], str]) -> events.Event:
    """What follows, when no item is under way."""
    items, done = job.started.items, len(job.ledger)
    hopeless = (
        sum(entry.outcome != "ok" for entry in job.ledger[-MAX_FAILED_IN_A_ROW:]) == MAX_FAILED_IN_A_ROW
    )
    if done < len(items) and not hopeless:
        return events.ItemStarted(run.id, items[done], done + 1, len(items))
    failed = [entry for entry in job.ledger if entry.outcome != "ok"]
    lines = [f"{done - len(failed)} of {len(items)} items done, {len(failed)} failed."]
    if done < len(items):
        lines.append(f"The job stopped at {MAX_FAILED_IN_A_ROW} failures in a row, before {items[done]}.")
    lines += [f"FAILED {entry.item} ({entry.outcome}): {_line(entry.text)}" for entry in failed]
    lines += [f"{entry.item}: {_line(entry.text)}" for entry in job.ledger if entry.outcome == "ok"]
    text = "\n".join(lines)
    # An item's answer may repeat what a page told it.
    marked = untrusted_text(text) if run.gate.policy.exposure.read_untrusted else text
    return events.JobEnded(run.id, job.started.id, shorten(marked))


def _line(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= LINE_CHARACTERS else f"{words[:LINE_CHARACTERS]}…"
