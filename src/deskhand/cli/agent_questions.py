"""Puts the agent's questions to the user at the terminal: what it wants to know, its plan, and its limits."""

import os
import sys

import click

from deskhand.agent.plans import APPROVAL_COVERS, Brief, PlanReview, User
from deskhand.cli import approval
from deskhand.cli.output import print_stderr
from deskhand.errors import DeskhandError

_REVIEW = "Go ahead? [y] yes  [e] edit  [n] no, or type what to change: "


def at_terminal() -> User | None:
    """Return the user as the agent can ask them, or None if there is no terminal."""
    return User(answer, review, go_on) if approval.has_terminal() else None


def answer(question: str) -> str:
    """Show the model's question, and return what the user types."""
    return _read(f"\n{question}\nYour answer: ")


def go_on(reason: str) -> bool:
    """Ask whether the run may go on past a limit."""
    return _read(f"\n{reason[:1].upper()}{reason[1:]}. Go on? [y/N] ").lower() in ("y", "yes")


def review(brief: Brief) -> PlanReview:
    """Show a plan until the user approves it, rejects it or asks for a change. They may edit it meanwhile."""
    draft = brief.to_toml()
    while True:
        reply = _read(f"\n{brief.describe()}\n\nYour {APPROVAL_COVERS}.\n{_REVIEW}")
        if reply.lower() in ("y", "yes"):
            return PlanReview("approve", brief=brief)
        if reply.lower() in ("", "n", "no"):
            return PlanReview("reject")
        if reply.lower() not in ("e", "edit"):
            return PlanReview("revise", reply)
        try:
            draft = click.edit(draft, extension=".toml", require_save=False) or draft
            brief = Brief.from_toml(draft)
        except (DeskhandError, click.ClickException) as error:
            print_stderr(f"{error.message}\nThe plan is as it was; e edits again.")


def _read(prompt: str) -> str:
    if os.getenv("TERM") != "dumb":
        sys.stderr.write("\r\x1b[K")  # a run's status may still be on this line
    print_stderr(prompt, end="")
    return approval.read_line().strip()
