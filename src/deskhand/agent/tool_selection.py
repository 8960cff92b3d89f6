"""Chooses the tools that a model is shown, and lets it search for the rest."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from typing_extensions import TypedDict

from deskhand.agent.context import tool_tokens
from deskhand.errors import DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.gate import Gate
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Tool, tool
from deskhand.models.messages import ToolCall, ToolSpec
from deskhand.models.schemas import plain_schema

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


# What a small model or a small window gets of the core tools.
ESSENTIAL = (
    "read_file",
    "write_file",
    "edit_file",
    "list_directory",
    "search_files",
    "move_path",
    "delete_path",
    "execute_command",
    "ui_snapshot",
    "ui_click",
    "ui_set_value",
    "fill_form",
)
FEW_ADDED_TOOLS = 24  # up to this many of the user's and other servers' tools are offered without a search
LEADING_ARGUMENTS = 4
REMEMBERED = 15
TOOL_SHARE = 0.5  # of the window


class FoundTools(TypedDict):
    tools: dict[str, str]


def _found_text(found: FoundTools) -> str:
    lines = [f"{name}: {summary}" for name, summary in found["tools"].items()]
    return "\n".join(["You can now call:", *lines]) if lines else "No tool matches; try other words."


@tool(effect=Effect.READ, render=_found_text)
def find_tools(call: Call, query: str) -> FoundTools:
    """Search for more tools, when none here fits. There are many more: for files, the desktop, the web,
    the system, and from the user's MCP servers. Give a few words or a tool's name."""
    return {"tools": {hit.name: summary(hit) for hit in search(call.gate.all_tools(), query)}}


class ToolSelector:
    def __init__(self, gate: Gate) -> None:
        if find_tools.name not in gate.tools:
            gate.add([find_tools])
        self.pinned: set[str] = set()  # offered whatever the model and its window
        self.admits: Callable[[Tool], bool] = lambda _: True
        self._gate = gate
        self._wanted: dict[str, None] = {}  # oldest first

    def note(self, call: ToolCall) -> None:
        """What the model searches for or calls is offered from then on."""
        try:
            names = [self._gate.find(call.name)[0].name]
        except DeskhandError:
            names = [nearest(call, self._gate.all_tools()).name]
        if call.name == find_tools.name and isinstance(call.args, dict):
            names = [
                hit.name for hit in reversed(search(self._gate.all_tools(), str(call.args.get("query"))))
            ]
        for name in names:
            self._wanted.pop(name, None)
            self._wanted[name] = None

    def tools(self, window: int, *, guided: bool, essential: Collection[str] = ESSENTIAL) -> list[Tool]:
        """The fullest set that leaves half of the window free, in an order that does not change."""
        every = [tool for tool in self._gate.all_tools() if self.admits(tool)]
        added = {tool.name for tool in every if is_added(tool)}
        few = added if len(added) <= (HITS if guided else FEW_ADDED_TOOLS) else set()
        essential = {*essential, find_tools.name, *self.pinned}
        usual = essential if guided else essential | {tool.name for tool in every if tool.core}
        wanted = [name for name in self._wanted if name not in essential]
        for names in (
            usual | few | set(wanted[-REMEMBERED:]),
            essential | few | set(wanted[-HITS:]),
            essential | set(wanted[-HITS:]),
            essential | set(wanted[-1:]),
        ):
            chosen = [tool for tool in every if tool.name in names]
            if tool_tokens(tuple(map(full_spec, chosen)), guided=guided) <= window * TOOL_SHARE:
                break
        return chosen


def is_added(tool: Tool) -> bool:
    """Whether it is the user's own or another server's, rather than deskhand's."""
    return "__" in tool.name or not tool.function.__module__.startswith("deskhand.")


def full_spec(tool: Tool) -> ToolSpec:
    return ToolSpec(tool.name, tool.description, tool.input_schema)


def short_spec(tool: Tool, error: str = "", wanted: set[str] | None = None) -> ToolSpec:
    """One sentence and the wanted or else the leading arguments, with any others that `error` names."""
    schema = plain_schema(tool.input_schema)
    required = schema.get("required", [])
    shown = {
        name: argument
        for position, (name, argument) in enumerate(schema["properties"].items())
        if name in required
        or (name in wanted if wanted else position < LEADING_ARGUMENTS)
        or name in error
        or is_added(tool)
    }
    return ToolSpec(tool.name, summary(tool), {"properties": shown, "required": required})


def summary(tool: Tool) -> str:
    """The first sentence of its description."""
    return re.split(r"(?<=[.!?]) ", " ".join(tool.description[:300].split()), maxsplit=1)[0]
