"""Defines the tools with which a model steers the loop. Each checks its arguments; the loop then acts."""

import threading
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from deskhand import events
from deskhand.agent.checks import PlanCheck
from deskhand.agent.long_results import Shorten
from deskhand.agent.outcomes import is_scheduled
from deskhand.agent.plans import Brief
from deskhand.agent.state import AgentState, ForEachJob
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy.rules import Pattern
from deskhand.gate.run import Call, Run
from deskhand.gate.tool import Data, Tool, tool, untrusted_text

MAX_ITEMS = 1000
MAX_FAILED_ITEMS = 3  # in a row
MAX_ESCALATIONS = 5
MAX_TODOS = 50
LEDGER_LINE_CHARACTERS = 500
LISTED_ITEMS = 10  # in the question about a long list

LONG_LIST = "the list takes more steps than the run has left"

Texts = tuple[Pattern, ...]
# Models have these from other agents' lists.
_STATUS_SPELLINGS = {"done": "completed", "todo": "pending", "canceled": "cancelled", "skipped": "cancelled"}


class TodoEntry(BaseModel):
    """One thing to do."""

    text: Annotated[Pattern, Field(max_length=300)]
    status: Annotated[
        Literal["pending", "in_progress", "completed", "cancelled"],
        BeforeValidator(lambda given: _STATUS_SPELLINGS.get(str(given), given)),
    ] = "pending"


def control_tools(state: AgentState) -> list[Tool]:
    """Make the control tools for the conversation that has this state."""

    @tool(effect=Effect.READ, core=True, render=lambda _: "Asked. The user's answer follows.")
    def ask_user(question: Pattern) -> Data:
        """Ask the user something that you cannot find out, and must know to go on."""
        _require(not state.task.helper, "a helper cannot ask the user", "say in your answer what is unclear")
        return {"question": question}

    @tool(
        effect=Effect.READ,
        core=True,
        render=lambda data: f"Started on {len(data['items'])} items. Their results are still to come.",
    )
    def for_each(
        call: Call,
        instruction: Annotated[Pattern, Field(description="what to do with one item, in full")],
        glob: Annotated[str | None, Field(description="the files that are the items")] = None,
        items: Texts = (),
    ) -> Data:
        """Have the same thing done for each of many files or pages, each in a fresh context. Use it where
        every item must be read and thought about."""
        _require_main_work(state)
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
        _require(state.task.planning and not state.task.helper, "no plan is due", "do the work")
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

    return [ask_user, for_each, propose_plan, replan, *_progress_tools(state)]


def _progress_tools(state: AgentState) -> list[Tool]:
    """Make the tools with which a model keeps track of its work, hands some on, and says how it ended."""

    @tool(effect=Effect.READ, core=True, render=lambda _: "The user sees the new list.")
    def update_todos(todos: Annotated[list[TodoEntry], Field(max_length=MAX_TODOS)]) -> Data:
        """Show the user your to-do list, for a task of several parts. Send the whole list each time that
        an entry begins or ends, in the same reply as your other calls."""
        _require_main_work(state)
        return {"todos": [entry.model_dump() for entry in todos]}

    @tool(effect=Effect.READ, core=True, render=lambda _: "The helper has not answered.")
    def ask_helper(
        question: Annotated[Pattern, Field(description="what to find out, and what the answer must hold")],
    ) -> Data:
        """Have a helper search and read files, and get only its answer. Use it for a wide search that would
        fill your context. It has not seen your work, and can change nothing."""
        _require_main_work(state)
        return {"question": question}

    @tool(effect=Effect.READ, render=lambda _: "Reported.")
    def report_outcome(
        call: Call,
        done: Annotated[bool, Field(description="false if any of it could not be done or checked")],
        summary: Annotated[Pattern, Field(description="what you found or did, or what stood in the way")],
    ) -> Data:
        """End your work, and say whether it is done."""
        is_due = not (state.task.helper or state.task.planning) and (state.item or is_scheduled(call.run))
        _require(bool(is_due), "no report is due", "answer in words")
        return {"done": done, "summary": summary}

    return [update_todos, ask_helper, report_outcome]


def approve_long_list(run: Run, instruction: str, items: list[str]) -> bool:
    """Ask whether a job may take all the steps that it needs. Return False if nobody can be asked.

    Raises DENIED if the user says no.
    """
    more = [f"… and {len(items) - LISTED_ITEMS:,} more"] if len(items) > LISTED_ITEMS else []
    lines = [f"For each of {len(items):,} items: {instruction}", *items[:LISTED_ITEMS], *more]
    intent = Intent(Effect.READ, (), ask_reasons=(LONG_LIST,), preview=lambda: "\n".join(lines))
    action = run.gate.policy.decide("for_each", intent, run.gate.mode).action
    if action == "ask" and run.approve:
        call = Call(run, "for_each", {"items": len(items)}, 0, 0, None, threading.Event(), None)
        run.authorize(call, intent)
        return True
    return action == "allow"


def may_replan(state: AgentState) -> bool:
    """Return whether a plan is being carried out, and may still go back to the planner."""
    task = state.task
    has_plan = bool(task.brief and task.brief.steps)
    return (
        has_plan and not (task.planning or state.item or task.helper) and task.escalations < MAX_ESCALATIONS
    )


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


def _require_main_work(state: AgentState) -> None:
    is_part = state.item or state.task.helper
    _require(not is_part, "you are doing only one part of the task", "do it with the other tools")


def _require(holds: bool, message: str, hint: str) -> None:
    if not holds:
        raise DeskhandError(Code.INVALID_ARGS, message, hint)
