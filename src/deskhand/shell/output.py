"""A command's output, kept in bounded memory and cut in the middle."""

import codecs
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass

from deskhand.shell import dialects
from deskhand.shell.windows.decoding import MixedDecoder

# What is kept is in proportion to the lines asked for, so that one endless line is cut too.
_CHARACTERS_A_LINE = 400
_FEWEST_CHARACTERS = 20_000


@dataclass(frozen=True)
class Excerpt:
    text: str
    truncated: bool


class Output:
    """Holds the start and the end of what was written since it was last taken."""

    def __init__(self, max_lines: int) -> None:
        self._max_lines = max_lines
        self._room = max(max_lines * _CHARACTERS_A_LINE, _FEWEST_CHARACTERS)
        self._decoder = _decoder()
        self._lock = threading.Lock()
        self.mask: Callable[[str], str] = lambda text: text  # is given all that is taken
        self._head = ""
        self._tail: list[str] = []
        self._tail_size = self._size = self._line_ends = 0

    def __bool__(self) -> bool:
        return self._size > 0

    def write(self, data: bytes) -> None:
        """Add what the command printed; empty data marks the end."""
        text = self._decoder.decode(data, final=not data)
        with self._lock:
            self._size += len(text)
            self._line_ends += text.count("\n")
            free = self._room // 2 - len(self._head)
            self._head += text[:free]
            if rest := text[free:]:
                self._tail.append(rest)
                self._tail_size += len(rest)
            if self._tail_size > 2 * self._room:
                self._tail = [self._last()]
                self._tail_size = len(self._tail[0])

    def take(self, remedy: str = "send the output to a file") -> Excerpt:
        with self._lock:
            head, tail, size, line_ends = self._head, self._last(), self._size, self._line_ends
            self._head, self._tail = "", []
            self._tail_size = self._size = self._line_ends = 0
        whole = len(head) + len(tail) == size
        if whole:
            head = tail = head + tail
        open_line = bool(tail) and not tail.endswith("\n")
        if whole and line_ends + open_line <= self._max_lines:
            return Excerpt(self.mask(head), truncated=False)
        head = "".join(_lines(head)[: self._max_lines // 2])
        tail = "".join(_lines(tail)[self._max_lines // 2 - self._max_lines :])
        lines = line_ends - head.count("\n") - tail.count("\n")
        amount = f"{lines:,} lines" if lines else f"{size - len(head) - len(tail):,} characters"
        gap = f"[… {amount} cut; for all, {remedy} …]\n"
        text = head + ("\n" if head and not head.endswith("\n") else "") + gap + tail
        return Excerpt(self.mask(text), truncated=True)

    def _last(self) -> str:
        return "".join(self._tail)[-(self._room // 2) :]


def _decoder() -> codecs.IncrementalDecoder | MixedDecoder:
    if sys.platform == "win32":
        from ctypes import windll

        # PowerShell's console is switched to UTF-8, which leaves the programs that ignore the console.
        page = windll.kernel32.GetOEMCP() if dialects.current() == "cmd" else windll.kernel32.GetACP()
        return MixedDecoder(f"cp{page}")
    return codecs.getincrementaldecoder("utf-8")("replace")


def _lines(text: str) -> list[str]:
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])
