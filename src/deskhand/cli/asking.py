"""Asks the person at the terminal."""

import sys

from deskhand.cli.output import printable
from deskhand.envelope import to_json
from deskhand.gate.approval import Answer, Approver, Question

_PROMPT = "Allow? [y] once  [c] for this chat  [a] always in this workspace  [n] no, or type why not: "
_ANSWERS = {
    **dict.fromkeys(("y", "yes", "once"), Answer("once")),
    **dict.fromkeys(("c", "chat"), Answer("chat")),
    **dict.fromkeys(("a", "always"), Answer("always")),
    **dict.fromkeys(("", "n", "no"), Answer("no")),
}


def approver(*, yes: bool = False) -> Approver | None:
    """Who answers on this command line: `--yes`, the terminal, or nobody."""
    if yes:
        return lambda _question: True
    return ask if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() else None


def ask(question: Question) -> Answer:
    print(describe(question), _PROMPT, sep="\n", end="", file=sys.stderr, flush=True)
    return parse_answer(sys.stdin.readline())


def describe(question: Question) -> str:
    reasons = "".join(f"\n  - {reason}" for reason in question.reasons)
    shown = question.preview.rstrip("\n") or to_json(question.args)
    standing = "".join(f"\n    {rule}" for rule in question.standing[:5])
    if standing:
        reasons += f"\n  c and a would set {len(question.standing)} rule(s):{standing}"
    # The reasons come last, where a long preview cannot push them off the screen.
    return printable(f"\n{shown}\n\n{question.tool} needs your approval:{reasons}")


def parse_answer(line: str) -> Answer:
    return _ANSWERS.get(line.strip().lower()) or Answer("no", line.strip())
