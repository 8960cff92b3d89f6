"""Defines the tools for long-term memory, which is a Markdown file for each topic in deskhand's home."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import edit, previews, read
from deskhand.files.write import write_atomically
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.home import home
from deskhand.i18n import msg
from deskhand.text_match import TextReplacement

MAX_FILE_BYTES = 1_000_000
MAX_MATCHES = 20
MAX_LINE_CHARACTERS = 2000

Topic = Annotated[str, Field(max_length=80, description="a few words; it names the file")]
Fact = Annotated[str, Field(max_length=MAX_LINE_CHARACTERS)]


class MemoryMatch(TypedDict):
    """Holds one line of a note that matches a search."""

    topic: str
    line: int
    text: str


class MemoryMatches(TypedDict):
    """Holds the lines that match a search, the best first."""

    matches: list[MemoryMatch]
    truncated: bool


class Remembered(TypedDict):
    """Names the file in which a fact was noted."""

    path: str


def notes() -> list[Path]:
    """List the memory's Markdown files, sorted by path."""
    folder = home() / "memory"
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".md" and path.is_file())


def _render(data: MemoryMatches) -> str:
    return "\n".join(f"{it['topic']}: {it['text']}" for it in data["matches"]) or msg(
        "Nothing is noted on that."
    )


@tool(effect=Effect.READ, render=_render)
def search_memory(call: Call, query: Annotated[str, Field(max_length=1000)] = "") -> MemoryMatches:
    """Search your long-term memory: notes from earlier tasks, such as the user's preferences."""
    asked = _stems(query)
    scored = []
    for note in notes():
        for number, line in enumerate(_lines(call, note), 1):
            searched = f"{note.stem} {line}".casefold()
            score = sum(stem in searched for stem in asked)
            if line.strip() and (score or not asked):
                scored.append(
                    (score, MemoryMatch(topic=note.stem, line=number, text=line[:MAX_LINE_CHARACTERS]))
                )
    scored.sort(key=lambda pair: pair[0], reverse=True)
    if cut := len(scored) > MAX_MATCHES:
        call.notes.append(
            msg("these are the best {limit} of {count:,} lines", limit=MAX_MATCHES, count=len(scored))
        )
    return {"matches": [line for _, line in scored[:MAX_MATCHES]], "truncated": cut}


def _remember_intent(topic: str, fact: str, replaces: str) -> Intent:
    path = _file(topic)

    def preview() -> str:
        revision = _revised(path, fact, replaces)
        return previews.diff(f"memory/{path.name}", revision.before, revision.after)

    return Intent(paths=(PathUse(path, Access.WRITE),), appends=True, preview=preview)


@tool(
    effect=Effect.WRITE,
    core=True,
    intent=_remember_intent,
    render=lambda data: msg("noted in {path}", path=data["path"]),
)
def remember(
    call: Call,
    topic: Topic,
    fact: Fact,
    replaces: Annotated[str, Field(description="noted text that is no longer true")] = "",
) -> Remembered:
    """Note a lasting fact or preference in your long-term memory, when the user asks you to."""
    path = _file(topic)
    write_atomically(path, _revised(path, fact, replaces).data)
    return {"path": call.workspace.show(path)}


def _revised(path: Path, fact: str, replaces: str) -> edit.Revision:
    fact = " ".join(fact.split())
    if replaces:
        return edit.replace_text(path, [TextReplacement(replaces, fact)], None)
    if not fact:
        raise DeskhandError(Code.INVALID_ARGS, msg("the fact is empty"), msg("say what to note"))
    before = text.decode(read.read_bytes(path, MAX_FILE_BYTES)) if path.exists() else ""
    return edit.append_text(path, ("\n" if before and not before.endswith("\n") else "") + f"- {fact}\n")


def _file(topic: str) -> Path:
    """Return the note for a topic: one whose name matches, or else a new one."""
    if not (name := _slug(topic.removesuffix(".md"))):
        raise DeskhandError(
            Code.INVALID_ARGS, msg("the topic has no letters"), msg("name one, such as invoices")
        )
    known = (note for note in notes() if _slug(note.stem) == name)
    return next(known, home() / "memory" / f"{name}.md").resolve()


def _slug(topic: str) -> str:
    return re.sub(r"[\W_]+", "-", topic.casefold()).strip("-")[:60]


def _stems(query: str) -> set[str]:
    """Return what to search for: the start of each word, which finds its other forms too.

    Scripts without spaces are matched by pairs of characters.
    """
    words = re.findall(r"[^\W_]+", query.casefold())
    unspaced = [word for word in words if re.search(r"[\u0e00-\u0eff\u3040-\u9fff]", word)]
    pairs = {word[n : n + 2] for word in unspaced for n in range(max(len(word) - 1, 1))}
    telling = [word for word in words if len(word) > 2] or words
    return pairs | {word[: max(4, len(word) - 3)] for word in telling}


def _lines(call: Call, note: Path) -> list[str]:
    try:
        if call.may_read(note.resolve()):
            return text.read(read.read_bytes(note, MAX_FILE_BYTES), name=note.name).text.splitlines()
    except (DeskhandError, OSError) as error:
        call.notes.append(
            msg("{name} was not searched: {message}", name=note.name, message=explain(error).message)
        )
    return []
