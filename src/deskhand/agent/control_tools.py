"""Defines the tools with which a model steers the loop. Each checks its arguments; the loop then acts."""

from typing import Annotated

from pydantic import Field

from deskhand import events
from deskhand.agent.checks import PlanCheck
from deskhand.agent.long_results import Shorten
from deskhand.agent.plans import Brief
from deskhand.agent.state import AgentState, ForEachJob
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.run import Call, Run
from deskhand.gate.tool import Data, Tool, tool, untrusted_text

MAX_ITEMS = 1000
MAX_FAILED_ITEMS = 3  # in a row
MAX_ESCALATIONS = 5
LEDGER_LINE_CHARACTERS = 500

Texts = tuple[Pattern, ...]


def control_tools(state: AgentState) -> list[Tool]:
    """Make the control tools for the conversation that has this state."""

    @tool(effect=Effect.READ, core=True, render=lambda _: "Asked. The user's answer follows.")
    def ask_user(question: Pattern) -> Data:
        """Ask the user something that you cannot find out, and must know to go on."""
        return {"question": question}

    @tool(
        effect=Effect.READ,
        core=True,
        render=lambda data: f"Begun on {len(data['items'])} items, not finished.",
    )
    def for_each(
        call: Call,
        instruction: Annotated[Pattern, Field(description="what to do with one item, in full")],
        glob: Annotated[str | None, Field(description="the files that are the items")] = None,
        items: Texts = (),
    ) -> Data:
        """Have the same thing done for each of many files or pages, each in a fresh context. Use it where
        every item must be read and thought about."""
        _require(not state.item, "this is one item of a job", "do it with the other tools")
        _require(not state.task.planning, "this is the time to plan", "make it a step")
        found = call.invoke("search_files", {"glob": glob, "limit": MAX_ITEMS + 1})["matches"] if glob else []
        every = list(dict.fromkeys([*items, *(match["path"] for match in found)]))
        _require(bool(every), "there are no items", "give `items`, or a `glob` that fits some files")
        if len(every) > MAX_ITEMS:
            raise DeskhandError(Code.LIMIT, f"a job takes at most {MAX_ITEMS:,} items", "split it")
        return {"instruction": instruction, "items": every}

    @tool(effect=Effect.READ, render=lambda _: "Proposed.")
    def propose_plan(
        goal: Pattern,
        steps: Annotated[Texts, Field(min_length=1)],
        change: Annotated[Texts, Field(description="every path or glob to be made, changed or moved")] = (),
        keep: Annotated[Texts, Field(description="paths or globs that must stay as they are")] = (),
        done: Annotated[str, Field(description="what done means")] = "",
        checks: tuple[PlanCheck, ...] = (),
        limits: Annotated[Texts, Field(description="what else the user has ruled out")] = (),
        delete: Annotated[Texts, Field(description="paths or globs to be deleted")] = (),
        apps: Annotated[Texts, Field(description="programs to operate, by their `app` name")] = (),
        domains: Annotated[Texts, Field(description="sites to read")] = (),
    ) -> Data:
        """Hand in your plan, once you have looked round. The work will be held to its paths and its
        checks."""
        _require(state.task.planning, "no plan is due", "do the work")
        return Brief(
            goal=goal,
            steps=steps,
            change=change,
            keep=keep,
            done=done,
            checks=checks,
            limits=limits,
            delete=delete,
            apps=apps,
            domains=domains,
        ).as_dict()

    @tool(effect=Effect.READ, render=lambda _: "The plan goes back to the planner.")
    def replan(reason: Pattern) -> Data:
        """Ask for a new plan, when what you have found means that this one cannot work."""
        _require(may_replan(state), "the plan cannot be changed now", "go on, or say why you cannot")
        return {"reason": reason}

    return [ask_user, for_each, propose_plan, replan]


def may_replan(state: AgentState) -> bool:
    """Return whether a plan is being carried out, and may still go back to the planner."""
    task = state.task
    has_plan = bool(task.brief and task.brief.steps)
    return has_plan and not (task.planning or state.item) and task.escalations < MAX_ESCALATIONS


def next_job_event(run: Run, job: ForEachJob, shorten: Shorten) -> events.Event:
    """Return the event that starts a `for_each` job's next item, or that ends the job with its ledger."""
    items, ended = job.started.items, len(job.ledger)
    latest_failures = sum(entry.outcome != "ok" for entry in job.ledger[-MAX_FAILED_ITEMS:])
    if ended < len(items) and latest_failures < MAX_FAILED_ITEMS:
        return events.ItemStarted(run.id, items[ended], ended + 1, len(items))
    failed = [entry for entry in job.ledger if entry.outcome != "ok"]
    lines = [f"{ended - len(failed)} of {len(items)} items done, {len(failed)} failed."]
    if ended < len(items):
        lines.append(f"The job stopped at {MAX_FAILED_ITEMS} failures in a row, before {items[ended]}.")
    lines += [f"FAILED {entry.item} ({entry.outcome}): {_one_line(entry.text)}" for entry in failed]
    lines += [f"{entry.item}: {_one_line(entry.text)}" for entry in job.ledger if entry.outcome == "ok"]
    text = "\n".join(lines)
    if run.gate.policy.exposure.read_untrusted:  # an item's answer may repeat what a page told it
        text = untrusted_text(text)
    return events.JobEnded(run.id, job.started.id, *shorten(text))


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= LEDGER_LINE_CHARACTERS else f"{line[:LEDGER_LINE_CHARACTERS]}…"


def _require(holds: bool, message: str, hint: str) -> None:
    if not holds:
        raise DeskhandError(Code.INVALID_ARGS, message, hint)
