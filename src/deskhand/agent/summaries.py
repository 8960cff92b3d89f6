"""Summarises a text of any length: in parts, and then the parts' summaries."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.agent.context import start_of
from deskhand.agent.long_results import LongResults
from deskhand.documents import reader
from deskhand.errors import Code, DeskhandError
from deskhand.files import read
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import ReadablePath, Refers, Tool, tool, untrusted_text
from deskhand.models.messages import ContextOverflow
from deskhand.models.roles import ModelRoles, consult

MAX_CHARACTERS = 2_000_000
MAX_PART_TOKENS = 24_000
MIN_PART_TOKENS = 200
MAX_WORDS = 400

_ASK = "{text}\n\nSummarise {what} in at most {words} words. Keep names, numbers and conclusions.{focus}"


class Summary(TypedDict):
    """Holds a summary, and the number of parts in which the text was read."""

    text: str
    parts: int


def summarize_tool(results: LongResults, models: ModelRoles) -> Tool:
    """Make the `summarize` tool for a conversation with these cut results and models."""

    @tool(effect=Effect.READ, core=True, render=lambda data: data["text"])
    def summarize(
        call: Call,
        path: Annotated[ReadablePath | None, Refers.FILE] = None,
        focus: Annotated[str, Field(description="what to look for", max_length=500)] = "",
        result: Annotated[str | None, Field(description="a cut result, in the place of a path")] = None,
    ) -> Summary:
        """Summarise the whole of a file that is too long to read."""
        if (path is None) == (result is None):
            raise DeskhandError(Code.INVALID_ARGS, "summarize takes a path or a result", "pass one of them")
        whole, untrusted = (_read(call, path), False) if path else results.whole(str(result))
        if len(whole) > MAX_CHARACTERS:
            raise DeskhandError(
                Code.LIMIT,
                f"the text has {len(whole):,} characters; the limit for a summary is {MAX_CHARACTERS:,}",
                "use search_files on it, or split it",
            )
        call.gate.policy.exposure.read_untrusted |= untrusted
        size = min(models.worker().model.context_tokens // 2, MAX_PART_TOKENS)
        while True:
            try:
                summary = _summary(call, call.gate.masker.text(whole), focus, size)
                return summary | {"text": untrusted_text(summary["text"])} if untrusted else summary
            except ContextOverflow as overflow:
                size = min(size, overflow.window or size) // 2
                if size < MIN_PART_TOKENS:
                    raise

    return summarize


def _summary(call: Call, whole: str, focus: str, size: int) -> Summary:
    """Summarise parts of `size` tokens, and then their summaries, until one part is left."""

    def ask(part: str, what: str) -> str:
        wanted = f" Above all: {focus}" if focus else ""
        prompt = _ASK.format(
            text=untrusted_text(part), what=what, words=min(size // 12, MAX_WORDS), focus=wanted
        )
        return consult(call, prompt, purpose="summary").strip()

    if not whole.strip():
        return {"text": "(no text)", "parts": 0}
    parts, what = list(_parts(whole, size)), "this text"
    count = len(parts)
    while len(parts) > 1:
        summaries = []
        for number, part in enumerate(parts, 1):
            # However wordy the model is, each round must leave fewer parts.
            summaries.append(start_of(ask(part, f"{what} (part {number} of {len(parts)})"), size // 4))
            call.progress(number, len(parts), "summarising")
        parts, what = list(_parts("\n\n".join(summaries), size)), "these notes on one long text"
    return {"text": ask(parts[0], what), "parts": count}


def _parts(whole: str, size: int) -> Iterator[str]:
    start = 0
    while start < len(whole):
        part = start_of(whole[start : start + size * 3 + 1], size)
        start += len(part)
        yield part


def _read(call: Call, path: Path) -> str:
    with read.open_regular(path) as file:
        is_document = reader.is_document(file.read(1024))
    if not is_document:
        return text.read(read.read_bytes(path, MAX_CHARACTERS * 4), name=path.name).text
    data = read.read_bytes(path, reader.MAX_BYTES)
    document = reader.read_document(
        data, path.name, lambda _, length: length > MAX_CHARACTERS, call.checkpoint
    )
    call.notes += document.notes
    return document.text
