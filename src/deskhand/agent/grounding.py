"""Narrows arguments to the files, windows and buttons that exist, so that a small model invents none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from deskhand.agent.offer import is_added, summary, words
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.presenting import untrusted_text
from deskhand.gate.run import Run
from deskhand.gate.tool import Refers, Tool
from deskhand.models.messages import Json, ToolSpec
from deskhand.models.portable import plain_schema

MAX_FILES = 300  # past this a path is free text
MAX_WINDOWS = 12
FILES_SHOWN = 15
LEADING_ARGUMENTS = 4
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")

_PATH_LIKE = re.compile(r"[\w~./\\:-]*\w\.[A-Za-z]\w{0,7}\b|[\w~.-]*(?:/[\w.-]*\w)+")


@dataclass(frozen=True)
class Surroundings:
    files: list[str]  # those nearest to the task first
    complete: bool
    named: list[str]  # paths in the task, there or not: a missing one must fail, not become its neighbour
    windows: dict[str, list[str]]  # each with its buttons

    def describe(self) -> str:
        more = " and more" if len(self.files) > FILES_SHOWN else ""
        lines = [f"Files: {to_json(self.files[:FILES_SHOWN])}{more}"]
        lines += [f"Open windows: {to_json(list(self.windows))}"] if self.windows else []
        return untrusted_text("\n".join(lines))

    def choices(self, kind: Refers, window: str | None) -> list[str] | None:
        """What an argument of this kind can be, or None if that is not known."""
        paths = list(dict.fromkeys([*self.files, *self.named]))
        match kind:
            case Refers.FILE if self.complete:
                return paths
            case Refers.TABLE if self.complete:
                return [path for path in paths if path.lower().endswith(TABLE_SUFFIXES) or path in self.named]
            case Refers.WINDOW:
                return [window] if window else list(self.windows)
            case Refers.BUTTON if window:
                return self.windows[window] or None
        return None


def look(run: Run, task: str) -> Surroundings:
    """Looks through the gate, so the model learns of nothing that the policy hides."""
    found = _invoke(run, "search_files", {"glob": "*", "limit": MAX_FILES})
    asked = words(task)
    files = sorted(
        (match["path"] for match in found.get("matches", ()) if "size" in match),
        key=lambda path: (PurePosixPath(path).name not in task, -len(words(path) & asked), path.count("/")),
    )
    listed = _invoke(run, "ui_list_windows", {}).get("windows", [])
    titles = [window["title"] for window in listed]
    windows = {}
    for window in sorted(listed, key=lambda w: -len(words(f"{w['title']} {w['app']}") & asked))[:MAX_WINDOWS]:
        name = window["title"] if window["title"] and titles.count(window["title"]) == 1 else window["id"]
        buttons = _invoke(run, "ui_find", {"window": window["id"], "role": "button"}).get("matches", ())
        windows[name] = list(dict.fromkeys(button["name"] for button in buttons if button["name"]))
    named = [path for path in _PATH_LIKE.findall(task[:10_000]) if not any(f.endswith(path) for f in files)]
    return Surroundings(files, bool(found) and not found.get("truncated"), named, windows)


def grounded(tool: Tool, surroundings: Surroundings, last_error: str) -> Iterator[ToolSpec]:
    """The tool in brief, once for each window if it takes a button. Nothing if it has no use here."""
    schema = plain_schema(tool.input_schema)
    marks = {} if "__" in tool.name else tool.marked(Refers)
    required = schema.get("required", [])
    shown = {
        name: argument
        for position, (name, argument) in enumerate(schema["properties"].items())
        if name in required or position < LEADING_ARGUMENTS or name in last_error or is_added(tool)
    }
    if Refers.WINDOW in marks.values() and not surroundings.windows:
        return
    for window in surroundings.windows if Refers.BUTTON in marks.values() else [None]:
        choices = {name: surroundings.choices(marks[name], window) for name in shown if name in marks}
        if not any(choices.get(name) == [] for name in required):
            properties = {
                name: _argument(argument, choices.get(name))
                for name, argument in shown.items()
                if choices.get(name) != []
            }
            yield ToolSpec(tool.name, summary(tool), {"properties": properties, "required": required})


def _argument(schema: Json, choices: list[str] | None) -> Json:
    return {"enum": choices} if choices else schema


def _invoke(run: Run, name: str, args: Json) -> dict[str, Any]:
    try:
        return run.invoke(name, args)
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED:
            raise
        return {}  # no desktop, a frozen window or a deny rule: there is nothing to offer
