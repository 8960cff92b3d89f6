"""The person at the terminal, as a run meets them: its questions, its plan and its limits."""

import os
import sys

import click

from deskhand.agent.plans import APPROVAL_COVERS, Brief, PlanReview, User
from deskhand.cli import approval
from deskhand.cli.output import printable
from deskhand.errors import DeskhandError

_REVIEW = "Go ahead? [y] yes  [e] edit  [n] no, or type what to change: "


def at_terminal() -> User | None:
    return User(answer, review, go_on) if approval.approver() else None


def answer(question: str) -> str:
    return _read(f"\n{question}\nYour answer: ")


def go_on(reason: str) -> bool:
    return _read(f"\n{reason[:1].upper()}{reason[1:]}. Go on? [y/N] ").lower() in ("y", "yes")


def review(brief: Brief) -> PlanReview:
    draft = brief.to_toml()
    while True:
        said = _read(f"\n{brief.describe()}\n\nYour {APPROVAL_COVERS}.\n{_REVIEW}")
        if said.lower() in ("y", "yes"):
            return PlanReview("approve", brief=brief)
        if said.lower() in ("", "n", "no"):
            return PlanReview("reject")
        if said.lower() not in ("e", "edit"):
            return PlanReview("revise", said)
        try:
            draft = click.edit(draft, extension=".toml", require_save=False) or draft
            brief = Brief.from_toml(draft)
        except (DeskhandError, click.ClickException) as error:
            print(printable(f"{error.message}\nThe plan is as it was; e edits again."), file=sys.stderr)


def _read(prompt: str) -> str:
    # A run's status may still be on this line.
    print(
        "" if os.getenv("TERM") == "dumb" else "\r\x1b[K",
        printable(prompt),
        sep="",
        end="",
        file=sys.stderr,
        flush=True,
    )
    return approval.read_line().strip()
