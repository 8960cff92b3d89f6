"""Keeps the whole of a result that had to be cut, so that the model can fetch the rest."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from deskhand.agent import file_excerpts
from deskhand.agent.context import cut_middle, start_of
from deskhand.errors import Code, DeskhandError
from deskhand.gate import long_texts
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, Tool, result_text, tool, untrusted_text, unwrap_untrusted

MAX_IN_MEMORY = 8
FRAME_TOKENS = 80  # for the marks and the note around a part

Shorten = Callable[[str], tuple[str, bool]]  # see `LongResults.shorten`


class LongResults:
    """Cuts results to fit the model at work, and stores the whole of each one that it cuts."""

    def __init__(self, gate: Gate, max_tokens: Callable[[], int], numbers_lines: Callable[[], bool]) -> None:
        self._gate = gate
        self._max_tokens = max_tokens
        self._numbers_lines = numbers_lines
        self._latest: dict[str, str] = {}  # these are kept because the stored texts hide passwords

    def render(self, called: Tool, data: Data) -> tuple[str, bool]:
        """Return a result as `shorten` does. A file is cut at its end instead, as it can be read on."""
        masker = self._gate.masker
        if called.name == "read_file":
            room = max(self._max_tokens() - FRAME_TOKENS, self._max_tokens() // 2)
            data = file_excerpts.for_model(data, masker, room, numbered=self._numbers_lines())
        return self.shorten(result_text(called, data, masker))

    def shorten(self, text: str) -> tuple[str, bool]:
        """Return the text as the model gets it, and whether its middle became a pointer to `read_result`."""
        name = long_texts.new_id("r")
        # `start` counts from the end of the line with the opening tag.
        skipped = text.index("\n") + 1 if unwrap_untrusted(text)[1] else 0
        shown = cut_middle(
            text,
            self._max_tokens(),
            lambda at: f'read_result(result="{name}", start={at - skipped}) has them',
        )
        if shown != text:
            long_texts.store(self._gate.database, name, [self._gate.passwords.text(text)])
            self._latest = dict([*self._latest.items(), (name, text)][-MAX_IN_MEMORY:])
            return shown, True
        return text, False

    def whole(self, name: str) -> tuple[str, bool]:
        """Return the whole text of a result that was cut, and whether it is untrusted."""
        if not (text := self._latest.get(name) or "".join(long_texts.load(self._gate.database, name))):
            raise DeskhandError(Code.NOT_FOUND, f"no result is kept as {name[:40]!r}", "make the call again")
        return unwrap_untrusted(text)

    def read_tool(self) -> Tool:
        """Make the tool with which a model reads these results."""

        @tool(effect=Effect.READ, render=lambda data: data["text"] or "(no more)")
        def read_result(call: Call, result: str, start: Annotated[int, Field(ge=0)] = 0) -> Data:
            """Read on in a result that was cut, from the character `start`."""
            text, untrusted = self.whole(result)
            part = start_of(text[start:], max(self._max_tokens() - FRAME_TOKENS, FRAME_TOKENS))
            if (end := start + len(part)) < len(text):
                call.notes.append(f"{len(text) - end:,} characters follow, from start={end}")
            call.gate.policy.exposure.read_untrusted |= untrusted
            return {"text": untrusted_text(part) if untrusted else part}

        return read_result
