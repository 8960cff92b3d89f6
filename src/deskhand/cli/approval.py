"""Asks the user at the terminal to approve a call."""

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
_DIFF_STYLES = {"+": "32", "-": "31", "@": "36"}


def has_terminal() -> bool:
    """Tell whether someone can be asked: stdin and stderr are both a terminal."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def approver(*, yes: bool = False) -> Approver | None:
    """Return what answers approval questions on this command line: `--yes`, the terminal, or nothing."""
    if yes:
        return lambda _question: True
    return ask if has_terminal() else None


def ask(question: Question) -> Answer:
    """Show a question and read the answer. Any other text is a no, with that text as the reason."""
    lasting = "[c] for this chat  [a] always here  " if question.standing else ""
    prompt = f"Allow? [y] yes  {lasting}[n] no, or say why not: "
    print(describe(question), prompt, sep="\n", end="", file=sys.stderr, flush=True)
    line = read_line().strip()
    return _ANSWERS.get(line.lower()) or Answer("no", line)


def read_line() -> str:
    """Read a line from stdin, and leave the cursor on a new line even after Ctrl+C or Ctrl+D."""
    line = ""
    try:
        line = sys.stdin.readline()
    finally:
        if not line.endswith("\n"):  # Ctrl+C and Ctrl+D leave the cursor behind the question
            print(file=sys.stderr, flush=True)
    return line


def describe(question: Question) -> str:
    """Format a question: the preview, the reasons for asking, and what a lasting answer would allow."""
    shown = printable(question.preview.rstrip("\n") or to_json(question.args))
    # The reasons come last, where a long preview cannot push them off the screen.
    heading = paint(f"{_one_line(question.tool)} needs your approval:", _BOLD_YELLOW)
    reasons = [f"  - {_one_line(reason)}" for reason in question.reasons]
    rules = [paint(f"  c and a allow: {_one_line(rule)}", _DIM) for rule in question.allows]
    return "\n".join(["", paint_diff(shown), "", heading, *reasons, *rules])


def paint(text: str, style: str | None) -> str:
    """Colour text for stderr with an SGR style, unless colour is off or stderr is no terminal."""
    plain = os.getenv("NO_COLOR") or os.getenv("TERM") == "dumb" or not sys.stderr.isatty()
    return text if plain or not style else f"\x1b[{style}m{text}\x1b[0m"


def paint_diff(text: str) -> str:
    """Colour a unified diff by line. Other text is returned as it is."""
    if "\n@@ " not in text:
        return text
    return "\n".join(paint(line, _DIFF_STYLES.get(line[:1])) for line in text.split("\n"))


def _one_line(text: str) -> str:
    """Escape line breaks, so that a file's name cannot pose as a line of the question."""
    return printable(text).replace("\n", "\\n")
