"""Keeps the whole of a result that had to be cut, so that the model can fetch the rest."""

import secrets
import time
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.agent.context import cut, start_of
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.tool import tool, untrusted_text
from deskhand.state import Schema

POINTER = 'read_result(result="'
MOST_IN_MEMORY = 8
KEPT_DAYS = 7
FRAME_TOKENS = 80  # for the marks and the note around a part

SCHEMA = Schema(
    "results",
    ("CREATE TABLE results (id TEXT PRIMARY KEY, at REAL NOT NULL, text BLOB NOT NULL)",),
)

_OPENING, _CLOSING = untrusted_text("\0").split("\0")


class LongResults:
    """One for each gate: `gate.resource(Results)`."""

    def __init__(self, gate: Gate) -> None:
        gate.state.require(SCHEMA)
        self.limit = 1000  # in tokens; the loop sets it for the model at work
        self._state = gate.state
        self._passwords = gate.passwords
        self._latest: dict[str, str] = {}  # whole, since the stored texts have their passwords hidden

    def shorten(self, text: str) -> str:
        name = f"r{secrets.token_hex(4)}"
        skipped = len(_OPENING) if text.startswith(_OPENING) else 0
        shown = cut(text, self.limit, lambda at: f'{POINTER}{name}", start={at - skipped}) has them')
        if shown != text:
            self._state.query("DELETE FROM results WHERE at < ?", (time.time() - KEPT_DAYS * 86_400,))
            values = name, time.time(), self._passwords.text(text).encode(errors="replace")
            self._latest = dict([*self._latest.items(), (name, text)][-MOST_IN_MEMORY:])
            self._state.query("INSERT INTO results VALUES (?, ?, ?)", values)
        return shown

    def whole(self, name: str) -> tuple[str, bool]:
        """Its text, and whether that is untrusted."""
        rows = self._state.query(
            "SELECT text FROM results WHERE id = ?", (name.encode(errors="replace").decode(),)
        )
        if not rows:
            raise DeskhandError(Code.NOT_FOUND, f"no result is kept as {name[:40]!r}", "make the call again")
        text = self._latest.get(name) or rows[0]["text"].decode()
        if text.startswith(_OPENING):
            return text.removeprefix(_OPENING).removesuffix(_CLOSING), True
        return text, False


class ResultPart(TypedDict):
    text: str


@tool(effect=Effect.READ, render=lambda data: data["text"] or "(no more)")
def read_result(call: Call, result: str, start: Annotated[int, Field(ge=0)] = 0) -> ResultPart:
    """Read on in a result that was cut, from the character `start`."""
    results = call.gate.resource(LongResults)
    text, untrusted = results.whole(result)
    part = start_of(text[start:], max(results.limit - FRAME_TOKENS, FRAME_TOKENS))
    if (end := start + len(part)) < len(text):
        call.notes.append(f"{len(text) - end:,} characters follow, from start={end}")
    call.gate.policy.exposure.read_untrusted |= untrusted
    return {"text": untrusted_text(part) if untrusted else part}
