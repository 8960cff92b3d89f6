"""Puts the agent's questions to the user at the terminal: what it wants to know, its plan, and its limits."""

import os
import sys

import click

from deskhand.agent.plans import APPROVAL_COVERS, Brief, PlanReview, User
from deskhand.cli import approval
from deskhand.cli.approval import ReadAnswer, read_answer
from deskhand.cli.output import print_stderr
from deskhand.errors import DeskhandError
from deskhand.gate.policy.choices import understand
from deskhand.i18n import msg, t, translate

_REVIEW = msg("Go ahead? [y] yes  [e] edit  [n] no, or type what to change:") + " "


def at_terminal() -> User | None:
    """Return the user as the agent can ask them, or None if there is no terminal."""
    return User(answer, review, go_on) if approval.has_terminal() else None


def answer(question: str, read: ReadAnswer = read_answer) -> str:
    """Show the model's question, and return what the user types."""
    _show(question)
    try:
        return read(t("Your answer:") + " ")
    except EOFError:
        return ""


def go_on(reason: str, read: ReadAnswer = read_answer) -> bool:
    """Ask whether the run may go on past a limit."""
    sentence = t("{sentence}.", sentence=reason)
    _show(sentence[:1].upper() + sentence[1:])
    return approval.choose(msg("Go on?"), ("once", "no"), read).choice == "once"


def review(brief: Brief, read: ReadAnswer = read_answer) -> PlanReview:
    """Show a plan until the user approves it, rejects it or asks for a change. They may edit it meanwhile."""
    draft = brief.to_toml()
    while True:
        _show(brief.describe() + "\n\n" + msg("Your {approval}.", approval=APPROVAL_COVERS))
        try:
            while not (reply := read(translate(_REVIEW))):
                pass
        except EOFError:
            return PlanReview("reject")
        if (understood := understand(reply)) and not understood.reason:
            return PlanReview("approve", brief=brief) if understood.choice == "once" else PlanReview("reject")
        if reply.lower() not in ("e", "edit", "编辑"):
            return PlanReview("revise", reply)
        try:
            draft = click.edit(draft, extension=".toml", require_save=False) or draft
            brief = Brief.from_toml(draft)
        except (DeskhandError, click.ClickException) as error:
            print_stderr(error.message + "\n" + msg("The plan is as it was; e edits again."))


def _show(text: str) -> None:
    if os.getenv("TERM") != "dumb":
        sys.stderr.write("\r\x1b[K")  # a run's status may still be on this line
    print_stderr("\n" + text)
