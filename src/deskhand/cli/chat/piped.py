"""The chat with no terminal: a message on each line, answers on stdout and steps on stderr."""

import codecs
import sys
from collections.abc import Iterator

from deskhand import text
from deskhand.cli import output
from deskhand.cli.chat.session import Session
from deskhand.cli.run_view import RunView
from deskhand.errors import Code


class PlainView(RunView):
    def say(self, text: str, style: str = "") -> None:
        output.print_text(text)

    def say_markdown(self, text: str) -> None:
        output.print_text(text)


def converse(chat: Session) -> int:
    """Returns the first failure's status. Only after the model's question is a line part of its task."""
    status = 0
    for message in filter(None, map(str.strip, _lines())):
        try:
            failure = chat.hear(message)
        except EOFError:
            break
        if failure:
            output.print_error(failure, as_json=False)
            if failure.code == Code.INTERRUPTED:
                return failure.exit_status
            chat.stopped &= failure.code == Code.NEEDS_ANSWER
            status = status or (0 if chat.stopped else failure.exit_status)
    return status or int(chat.stopped)


def _lines() -> Iterator[str]:
    """As they come, since whoever writes them may wait for each answer."""
    for line in sys.stdin.buffer if sys.stdin else ():
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # its line breaks are not one byte
            yield from text.decode(line + sys.stdin.buffer.read()).split("\n")
        else:
            yield text.decode(line)
