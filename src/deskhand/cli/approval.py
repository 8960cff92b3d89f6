"""Asks the person at the terminal."""

import os
import sys

from deskhand.cli.output import printable
from deskhand.envelope import to_json
from deskhand.gate.policy.approval import Answer, Approver, Question

_ANSWERS = {
    **dict.fromkeys(("y", "yes", "once"), Answer("once")),
    **dict.fromkeys(("c", "chat"), Answer("chat")),
    **dict.fromkeys(("a", "always"), Answer("always")),
    **dict.fromkeys(("", "n", "no"), Answer("no")),
}
_BOLD_YELLOW, _DIM = "1;33", "2"
_OF_A_DIFF = {"+": "32", "-": "31", "@": "36"}


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def approver(*, yes: bool = False) -> Approver | None:
    """Who answers on this command line: `--yes`, the terminal, or nobody."""
    if yes:
        return lambda _question: True
    return ask if has_terminal() else None


def ask(question: Question) -> Answer:
    lasting = "[c] for this chat  [a] always here  " if question.standing else ""
    prompt = f"Allow? [y] yes  {lasting}[n] no, or say why not: "
    print(describe(question), prompt, sep="\n", end="", file=sys.stderr, flush=True)
    return parse_answer(read_line())


def read_line() -> str:
    line = ""
    try:
        line = sys.stdin.readline()
    finally:
        if not line.endswith("\n"):  # Ctrl+C and Ctrl+D leave the cursor behind the question
            print(file=sys.stderr, flush=True)
    return line


def describe(question: Question) -> str:
    shown = printable(question.preview.rstrip("\n") or to_json(question.args))
    # The reasons come last, where a long preview cannot push them off the screen.
    lines = [
        "",
        paint_diff(shown),
        "",
        paint(f"{_one_line(question.tool)} needs your approval:", _BOLD_YELLOW),
    ]
    lines += [f"  - {_one_line(reason)}" for reason in question.reasons]
    rules = map(_one_line, question.allows)
    return "\n".join([*lines, *(paint(f"  c and a allow: {rule}", _DIM) for rule in rules)])


def parse_answer(line: str) -> Answer:
    return _ANSWERS.get(line.strip().lower()) or Answer("no", line.strip())


def paint(text: str, style: str | None) -> str:
    """For stderr, in an SGR style."""
    plain = os.getenv("NO_COLOR") or os.getenv("TERM") == "dumb" or not sys.stderr.isatty()
    return text if plain or not style else f"\x1b[{style}m{text}\x1b[0m"


def paint_diff(text: str) -> str:
    if "\n@@ " not in text:
        return text
    return "\n".join(paint(line, _OF_A_DIFF.get(line[:1])) for line in text.split("\n"))


def _one_line(text: str) -> str:
    """A file's name must not be able to pose as a line of the question."""
    return printable(text).replace("\n", "\\n")
