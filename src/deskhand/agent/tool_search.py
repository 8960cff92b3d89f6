"""Finds tools by a few words, or by a name that a model made up."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Sequence

from deskhand.gate.tool import Tool
from deskhand.models.messages import ToolCall

HITS = 5

# What shells and other agents call the same things.
_SYNONYMS = {
    "read_file": "cat view open show get load",
    "write_file": "create save append touch",
    "edit_file": "replace sed modify update patch",
    "list_directory": "ls dir folder",
    "search_files": "grep find glob rg",
    "move_path": "mv rename",
    "copy_path": "cp duplicate",
    "delete_path": "rm remove unlink",
    "make_directory": "mkdir create folder dir",
    "execute_command": "bash sh shell run exec terminal cmd script",
    "fetch_page": "curl wget url web browse",
}


def nearest(call: ToolCall, tools: Sequence[Tool]) -> Tool:
    """By the words of the name, its spelling, and the arguments that came with it."""
    name = call.name[:100]
    said, given = words(name) - words("file"), set(call.args) if isinstance(call.args, dict) else set()

    def likeness(tool: Tool) -> float:
        shared = said & words(f"{tool.name} {_SYNONYMS.get(tool.name, '')}")
        spelling = difflib.SequenceMatcher(None, name.lower(), tool.name.lower()).ratio()
        return 2 * len(shared) / max(len(said), 1) + spelling + 0.4 * tool.core

    def fit(tool: Tool) -> float:
        schema = tool.input_schema
        taken, needed = set(schema.get("properties", ())), set(schema.get("required", ()))
        return len(given & taken) / max(len(given | needed), 1)

    # Building a schema takes time, so only the likely ones are looked at.
    likely = sorted(tools, key=likeness, reverse=True)[:12]
    return max(likely, key=lambda tool: likeness(tool) + fit(tool))


def search(tools: Sequence[Tool], query: str) -> list[Tool]:
    """The best matches. A rare word counts for more, and so does one in the name."""
    asked = words(query[:1000])
    described = {tool: words(f"{tool.name} {tool.group} {tool.description}") & asked for tool in tools}
    holders = Counter(word for found in described.values() for word in found)

    def score(tool: Tool) -> float:
        named = words(tool.name)
        weights = (math.log(1 + len(tools) / holders[w]) * (3 if w in named else 1) for w in described[tool])
        return math.inf if tool.name == query.strip() else sum(weights)

    return sorted(
        (tool for tool in tools if tool.name != "find_tools" and score(tool)), key=score, reverse=True
    )[:HITS]


def words(text: str) -> set[str]:
    """Lower case and without the commonest English endings, so that `listFiles` meets "listing a file"."""
    found = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {re.sub(r"(?<=...)(ing|ed|es|s|e)$", "", word) for word in found}
