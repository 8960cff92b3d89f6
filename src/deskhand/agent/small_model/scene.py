"""Narrows arguments to the files, windows and buttons that exist, so that a small model invents none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Self

from deskhand.agent.tool_selection import short_spec, word_stems
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access
from deskhand.gate.run import Run
from deskhand.gate.tool import Data, Refers, Tool, untrusted_text
from deskhand.models.messages import ToolSpec

MAX_FILES = 300  # past this a path is free text
MAX_WINDOWS = 12
MAX_BUTTONS = 60
MAX_LINES = 200
FILES_SHOWN = 15
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".dbf")
MAX_TEXT_BYTES = 1000  # of the files that are shown unasked, in all

_PATH_LIKE = re.compile(r"[\w~./\\:-]{0,200}\w\.[A-Za-z]\w{0,7}\b")
_FOLDER_ELSEWHERE = re.compile(r"(?<![\w/:.])(?:~|\.\.|[A-Za-z]:)?[/\\][\w./\\-]{0,200}\w")
_NUMBER_WORD = (
    "two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred"
    "|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:ty|teen)"
)
_FIRST_ROWS = re.compile(
    r"\b(?:(?:first|top) |(?:rows|lines) 1 ?(?:to|through|[-–]) ?)"
    rf"(?:(\d{{1,3}}(?:,\d{{3}})+|\d{{1,9}})|{_NUMBER_WORD})\b"
    r"(?![ .,']\d| ?%| (?:columns|fields|sheets|percent))",
    re.I,
)
_LEAVING_OUT = re.compile(r"\b(?:skip\w*|ignor\w+|except|but|after the|not|rest|remain\w+|already)\b", re.I)


@dataclass(frozen=True)
class Scene:
    """Holds the files and windows that exist, and which of them a task names."""

    files: list[str]  # those nearest to the task come first
    folders: list[str]
    sizes: dict[str, int]  # of the files
    complete: bool  # whether those are all the files and folders
    tables: list[str] | None
    windows: dict[str, list[str]]  # each with its buttons
    named_paths: list[str]  # also missing ones, which must fail rather than become their neighbour
    named_windows: list[str]
    meant_tables: list[str]  # by their paths, or else by the words of their names
    is_mentioned: bool  # whether the task is about what is here
    row_limit: Data | None  # the schema of "the first 20 rows"

    def named_files(self) -> list[str]:
        """Return the paths that the task names and that are files."""
        return [path for path in self.named_paths if path in self.sizes]

    def describe(self, texts: dict[str, str]) -> str:
        """Word the scene for the model, with the text of some files."""
        more = " and more" if len(self.files) > FILES_SHOWN else ""
        lines = [f"Files: {to_json(self.files[:FILES_SHOWN])}{more}"]
        lines += [f"Open windows: {to_json(list(self.windows))}"] if self.windows else []
        lines += [f"\nThe text of {path}:\n{text.rstrip()}" for path, text in texts.items()]
        return untrusted_text("\n".join(lines))

    def only_named(self) -> Self:
        """Keep only the tables and windows that the task names, if any. A small model mixes them up."""
        windows = {name: self.windows[name] for name in self.named_windows} or self.windows
        return replace(self, windows=windows, tables=self.meant_tables or self.tables)

    def choices(self, kind: Refers | Access, window: str | None) -> list[str] | None:
        """Return what an argument of this kind can be, or None if that is not known."""
        match kind:
            case Refers.FILE if self.complete:
                return list(dict.fromkeys([*self.files, *self.named_paths]))
            case Refers.FOLDER if self.complete:
                return list(dict.fromkeys([".", *self.folders, *self.named_paths]))
            case Access.READ | Access.MOVE | Access.DELETE if self.complete:
                return list(dict.fromkeys([*self.files, *self.folders, *self.named_paths]))
            case Refers.TABLE:
                return self.tables
            case Refers.WINDOW:
                return [window] if window else list(self.windows)
            case Refers.BUTTON if window:
                return self.windows[window] or None
        return None


def read_scene(run: Run, task: str) -> Scene:
    """List the files and windows. It looks through the gate, so it finds nothing that the policy hides."""
    found = _invoke(run, "search_files", {"glob": "*", "limit": MAX_FILES})
    complete = bool(found) and not found["truncated"]
    sizes = {match["path"]: match["size"] for match in found.get("matches", ()) if "size" in match}
    folders = [match["path"] for match in found.get("matches", ()) if "size" not in match]
    words = word_stems(task)
    files = sorted(
        sizes, key=lambda path: (not _names(task, path), -len(word_stems(path) & words), path.count("/"))
    )
    named = [path for path in files if _names(task, path)]
    named += [path for path in _PATH_LIKE.findall(task) if _is_elsewhere(path, named)]
    tables = list(dict.fromkeys(_tables(files + named))) if complete else None
    named += [path for path in _FOLDER_ELSEWHERE.findall(task) if path not in named]
    windows, named_windows = _windows(run, task)
    shared_words = words & word_stems(" ".join(["file folder directory", *files, *folders]))
    names_workspace = _names_as_place(task, run.gate.workspace.root.name)
    tables_by_words = [path for path in _tables(files) if word_stems(PurePosixPath(path).stem) <= words]
    return Scene(
        files=files,
        folders=folders,
        sizes=sizes,
        complete=complete,
        tables=tables,
        windows=windows,
        named_paths=named,
        named_windows=named_windows,
        meant_tables=_tables(named) or tables_by_words,
        is_mentioned=bool(named) or names_workspace or any(len(word) > 2 for word in shared_words),
        row_limit=_row_limit(task),
    )


def short_texts(run: Run, scene: Scene) -> dict[str, str]:
    """Read the files that the task names, if they are short. A small model edits without reading."""
    named = scene.named_files()
    if sum(scene.sizes[path] for path in named) > MAX_TEXT_BYTES:
        return {}
    return {path: text for path in named if (text := _text(run, path))}


def unique_lines(run: Run, path: str) -> list[str]:
    """Return the lines that occur once in a file, or none if the file is long."""
    text = run.gate.masker.text(_text(run, path))
    lines = [line.strip() for line in text.splitlines()]
    return [line for line in lines if line and text.count(line) == 1] if len(lines) <= MAX_LINES else []


def _text(run: Run, path: str) -> str:
    """Read a file, unless that needs approval: nobody is asked about a read that the model did not want."""
    place = run.gate.workspace.resolve(path)
    if not (run.gate.workspace.holds(place) and run.gate.policy.may_read("read_file", place)):
        return ""
    data = _invoke(run, "read_file", {"path": path})
    return "" if data.get("truncated") else str(data.get("text", ""))


def narrowed_specs(
    tool: Tool, scene: Scene, hints: str, wanted: set[str] | None = None
) -> Iterator[ToolSpec]:
    """Yield a tool's short spec with its arguments narrowed, once for each window if it takes a button.

    Nothing is yielded if a required argument could name nothing.
    """
    marks: dict[str, Refers | Access] = {} if "__" in tool.name else tool.marked(Access) | tool.marked(Refers)
    if Refers.WINDOW in marks.values() and not scene.windows:
        return
    folder_arguments = {name for name in marks if marks[name] is Refers.FOLDER and tool.group == "files"}
    short = short_spec(tool, hints, wanted | folder_arguments if wanted else None)
    shown, required = short.schema["properties"], short.schema["required"]
    if scene.row_limit and "limit" in shown and Refers.TABLE in marks.values():
        shown, required = shown | {"limit": scene.row_limit}, [*required, "limit"]
    for window in scene.windows if Refers.BUTTON in marks.values() else [None]:
        choices = {name: scene.choices(marks[name], window) for name in shown if name in marks}
        if not any(choices.get(name) == [] for name in required):
            properties = shown | {name: {"enum": among} for name, among in choices.items() if among}
            yield ToolSpec(tool.name, short.description, {"properties": properties, "required": required})


def _windows(run: Run, task: str) -> tuple[dict[str, list[str]], list[str]]:
    """Return each window's buttons, and the windows of the programs that the task points to."""
    listed = _invoke(run, "ui_list_windows", {}).get("windows", [])
    titles = [window["title"] for window in listed]
    programs = {window["pid"] for window in listed if _points_to(task, window)}
    forms = [window for window in listed if window["pid"] in programs and _is_modal_form(run, window)]
    busy = {form["pid"] for form in forms}
    # Until such a form closes, its program's other windows take no input, so the task cannot mean them.
    blocked = [window for window in listed if window not in forms and window["pid"] in busy]
    windows, named = {}, []
    for window in sorted(listed, key=lambda window: window["pid"] not in programs)[:MAX_WINDOWS]:
        name = window["title"] if window["title"] and titles.count(window["title"]) == 1 else window["id"]
        found = _invoke(run, "ui_find", {"window": window["id"], "role": "button", "limit": MAX_BUTTONS})
        buttons = [] if found.get("truncated") else found.get("matches", [])
        windows[name] = list(dict.fromkeys(button["name"] for button in buttons if button["name"]))
        if window["pid"] in programs and window not in blocked:
            named.append(name)
    return windows, named


def _is_modal_form(run: Run, window: Data) -> bool:
    """Return whether a window is a modal dialog with a field to fill in, and not just a message."""
    query = {"window": window["id"], "role": "textbox", "limit": 1}
    return "modal" in window.get("states", ()) and bool(_invoke(run, "ui_find", query).get("matches"))


def _points_to(task: str, window: Data) -> bool:
    """Return whether an English task names a window as a place, as in "into Mail" or "the Mail window"."""
    names = {window["title"], window["title"].rpartition(" - ")[2], window["app"]} - {""}
    name = "|".join(f"{re.escape(name.removesuffix('s'))}s?" for name in names)
    place = rf"\b(?:into|in|to|through|using) (?:the |my )?(?:{name})(?![\w/-]|\.\w| file| folder)"
    program = rf"\b(?:{name})(?: \w+)? (?:window|form|dialog|app|application|program)\b"
    return bool(names and re.search(f"{place}|{program}", task, re.I))


def _names_as_place(task: str, folder: str) -> bool:
    return bool(re.search(rf"\b(?:my|in|up|sort|tidy|organi[sz]e) {re.escape(folder)}\b", task, re.I))


def _names(task: str, path: str) -> bool:
    """Return whether the task holds the path, or its last part with no other folder in front."""
    spellings = "|".join(map(re.escape, (path, PurePosixPath(path).name)))
    return "." in path and bool(re.search(rf"(?<![\w/.-])(?:{spellings})(?![\w-])", task, re.I | re.ASCII))


def _row_limit(task: str) -> Data | None:
    """Return the schema of the row count in an English task. A small model would enter the whole table."""
    found = _FIRST_ROWS.findall(task)
    if len(found) != 1 or _LEAVING_OUT.search(task):
        return None
    return {"enum": [int(found[0].replace(",", ""))]} if found[0] else {"type": "integer"}


def _is_elsewhere(written: str, found: list[str]) -> bool:
    """Return whether a name is neither a file that was found, nor the last word of one."""
    return not any(re.search(rf"(?:^|[ /]){re.escape(written)}$", path, re.I) for path in found)


def _tables(paths: list[str]) -> list[str]:
    return [path for path in paths if path.lower().endswith(TABLE_SUFFIXES)]


def _invoke(run: Run, name: str, args: Data) -> Data:
    try:
        return run.invoke(name, args)
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED:
            raise
        return {}  # no desktop, a frozen window or a deny rule: there is nothing to offer
