"""Asks the user at the terminal to approve a call."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence

import click

from deskhand.cli.columns import wrapped
from deskhand.cli.output import printable
from deskhand.envelope import to_json
from deskhand.gate.policy.approval import Answer, AnswerKind, Approver, Question
from deskhand.gate.policy.choices import KEYS, understand
from deskhand.i18n import joined, msg, t, translate

ReadAnswer = Callable[[str], str]  # shows a prompt and returns what is typed, as `read_answer` does

_BOLD, _BOLD_YELLOW = "1", "1;33"
_UNDER_KEY = " " * len("  [y] ")
_DIFF_STYLES = {"+": "32", "-": "31", "@": "36"}


def has_terminal() -> bool:
    """Tell whether someone can be asked: stdin and stderr are both a terminal."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def approver(*, yes: bool = False) -> Approver | None:
    """Return what answers approval questions on this command line: `--yes`, the terminal, or nothing."""
    if yes:
        return lambda _question: True
    return ask if has_terminal() else None


def read_answer(prompt: str) -> str:
    """Show a prompt and read a line. Raises EOFError if the input has ended."""
    print(prompt, end="", file=sys.stderr, flush=True)
    line = ""
    try:
        line = sys.stdin.readline()
    finally:
        if not line.endswith("\n"):  # Ctrl+C and Ctrl+D leave the cursor behind the question
            print(file=sys.stderr, flush=True)
    if not line:
        raise EOFError
    return line.strip()


def ask(question: Question, read: ReadAnswer = read_answer) -> Answer:
    """Show a question, and read answers until one is clear."""
    print(describe(question), file=sys.stderr, flush=True)
    return choose(msg("Allow?"), [choice.answer for choice in question.choices], read)


def choose(question: str, offered: Sequence[AnswerKind], read: ReadAnswer = read_answer) -> Answer:
    """Read one of the answers that are offered. The end of the input is a no."""
    keys = [KEYS[kind] for kind in offered]
    unclear = ""
    while True:
        try:
            typed = read(f"{translate(question)} [{'/'.join(keys)}] ")
        except EOFError:
            return Answer("no")
        if answer := understand(typed, offered):
            return Answer("no", answer.reason or unclear) if answer.choice == "no" else answer
        unclear = typed if len(typed) > 1 else unclear
        passed_on = " " + msg("With n, your words go to the model.") if unclear else ""
        again = msg("Please answer {keys} or {last}.", keys=joined(", ", keys[:-1]), last=keys[-1])
        print(translate(again + passed_on), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    """Ask a question whose answer is no by default. 是 and 否 count, as they do for an approval."""
    while typed := click.prompt(f"{translate(question)} [y/N]", "", show_default=False, err=True).strip():
        if answer := understand(typed):
            return answer.choice == "once"
        print(t("Please answer {keys} or {last}.", keys="y", last="n"), file=sys.stderr, flush=True)
    return False


def describe(question: Question) -> str:
    """Format a question: the preview, the reasons for asking, and the choices."""
    shown = printable(question.preview).rstrip("\n") or printable(to_json(question.args))
    # The reasons come last, where a long preview cannot push them off the screen.
    heading = paint(t("{tool} needs your approval:", tool=_one_line(question.tool)), _BOLD_YELLOW)
    reasons = [f"  - {_one_line(reason)}" for reason in question.reasons]
    choices = [f"  {paint(f'[{KEYS[it.answer]}]', _BOLD)} {_wrapped(it.label)}" for it in question.choices]
    return "\n".join(["", paint_diff(shown), "", heading, *reasons, "", *choices])


def paint(text: str, style: str | None) -> str:
    """Colour text for stderr with an SGR style, unless colour is off or stderr is no terminal."""
    plain = os.getenv("NO_COLOR") or os.getenv("TERM") == "dumb" or not sys.stderr.isatty()
    return text if plain or not style else f"\x1b[{style}m{text}\x1b[0m"


def paint_diff(text: str) -> str:
    """Colour a unified diff by line. Other text is returned as it is."""
    if "\n@@ " not in text:
        return text
    return "\n".join(paint(line, _DIFF_STYLES.get(line[:1])) for line in text.split("\n"))


def _wrapped(label: str) -> str:
    """Break a choice's words to the terminal's width, with later lines under the first."""
    width = max(shutil.get_terminal_size().columns - len(_UNDER_KEY) - 1, 20)
    return f"\n{_UNDER_KEY}".join(wrapped(_one_line(label), width))


def _one_line(text: str) -> str:
    """Escape line breaks, so that a file's name cannot pose as a line of the question."""
    return printable(text).replace("\n", "\\n")
