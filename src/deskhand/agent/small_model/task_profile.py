"""Works out from a task's English words what kind of task it is, and which few tools a small model gets."""

import re
from dataclasses import dataclass, field

from deskhand.agent.small_model.scene import Scene, short_texts
from deskhand.agent.tool_selection import ESSENTIAL, is_added, search_tools, word_stems
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.models.messages import Json

MAX_CUE_CHARACTERS = 2000
READ_TOOLS = {"read_file", "list_directory", "search_files"}

_WINDOW_TOOLS = {"ui_snapshot", "ui_click", "ui_set_value", "fill_form"}
_GENERAL_TOOLS = {"write_file", "execute_command"}
_TEXT_TOOLS = {"write_file", "edit_file"}
_NEW_PATH_TOOLS = {"move_path", "move_files", "copy_path", "for_each"}

_RULED_OUT = re.compile(r"\b(?:don['\u2019]t|do not|never|without|not)\b[^,.;]*", re.I)
_NAMES_AND_QUOTES = re.compile(r'"[^"]*"|(?<![\w/.-])(?!www\.)[\w/-]+\.\w+')
_QUESTION = re.compile(r"^\W*(?:wh(?:at|ich|o|en|ere|y)|how|is|are|does|did)\b|\b(?:tell|show) me\b", re.I)
_CONDITION = re.compile(r"\b(?:if|unless|whether)\b", re.I)


@dataclass(frozen=True)
class ToolCue:
    """Ties words of a task to a tool, with an example of its use."""

    tool: str
    words: str  # a regex for whole words of the task
    example: str = ""  # a task that the arguments below would do
    args: Json = field(default_factory=dict)
    only_if: str = ""  # a regex for the whole task, ruled-out parts too; then no argument may be left out


_MANY = r"(?:\b.*\b(?:all|every|each|files)| \w+s)"
_SORTING = r"sort|organi[sz]e|tidy"
_EXCEPTING = (
    r"\b(?:leav(?:e|ing)|except|exclud\w+|skip\w*|ignor\w+|apart from|other than|but (?:not|keep)"
    r"|keep (?:\S+ ){1,3}(?:where|in place)|(?:do not|don['\u2019]t|never|without) (?:mov|touch|sort)\w*)\b"
)

CUES = (
    ToolCue("search_files", r"find|search|look for|mentions?|contains?|gather|collect|where(?! they| it)",
        "Which file mentions Oslo?", {"pattern": "(?i)oslo"}),
    ToolCue("search_files", r"(?:find|search for|look for|list) (?:\w+ ){0,3}files",
        "Find the JPG files", {"glob": "*.jpg"}),
    ToolCue("list_directory", r"list|how many files|newest|oldest|latest|largest|biggest|smallest|size",
        "What is in the folder music?", {"path": "music"}),
    ToolCue("write_file", r"create|write|save|make|draft a|gather|collect|note down",
        "Write Ann and Bob into team.txt", {"path": "team.txt", "content": "Ann\nBob\n"}),
    ToolCue("write_file", r"add|append",
        "Add Eve to team.txt", {"path": "team.txt", "content": "Eve\n", "mode": "append"}),
    ToolCue("edit_file", r"change|replace|fix|correct|edit|update",
        "Change Monday to Friday in plan.txt", {"path": "plan.txt", "old": "Monday", "new": "Friday"}),
    ToolCue("edit_file", r"set|turn|enable|disable",
        "Set the width in app.conf to 90", {"path": "app.conf", "old": "72", "new": "90"}),
    ToolCue("move_path", r"move|rename",
        "Move a.txt to old", {"source": "a.txt", "destination": "old/a.txt"}),
    ToolCue("move_files", rf"(?:move|put){_MANY}",
        "Move all JPG files to Photos", {"rules": [{"glob": "*.jpg", "to": "Photos"}]}),
    ToolCue("move_files", rf"(?:move|put){_MANY}", "Move all files to Old, except the GIFs",
        {"rules": [{"glob": "*", "to": "Old"}], "leave": "*.gif"}, only_if=_EXCEPTING),
    ToolCue("move_files", _SORTING,
        "Sort Desktop by type", {"folder": "Desktop", "by": "type"}),
    ToolCue("move_files", _SORTING,
        "Sort Desktop by type, but leave the GIFs", {"folder": "Desktop", "by": "type", "leave": "*.gif"},
        only_if=_EXCEPTING),
    ToolCue("copy_path", r"copy|duplicate|back up",
        "Copy a.txt to old", {"source": "a.txt", "destination": "old/a.txt"}),
    ToolCue("delete_path", r"delete|remove|erase|get rid of|throw away|clean up",
        "Delete a.txt", {"path": "a.txt"}),
    ToolCue("make_directory", r"(?:make|create) (?:\w+ ){0,2}(?:folder|directory)",
        "Make a folder music", {"path": "music"}),
    ToolCue("execute_command", r"run|execute|install|build|compile|git|compress|unzip|extract",
        "Run build.py", {"command": "python3 build.py"}),
    ToolCue("for_each", r"for (?:each|every)|(?:in|of) (?:each|every)",
        "For each file in mail, add a line Seen", {"instruction": "Add a line Seen", "glob": "mail/*"}),
    ToolCue("fetch_page", r"https?|www"),
    ToolCue("system_info", r"disk space|memory|cpus?|operating system"),
    ToolCue("list_processes", r"process(?:es)?|running"),
    ToolCue("undo", r"undo|revert|take back"),
    ToolCue("remember", r"remember"),
    ToolCue("summarize", r"summar(?:y|i[sz]e)"),
    ToolCue("ui_snapshot", r"windows?(?!-)|screen|dialog"),
    ToolCue("ui_click", r"click|press|button"),
)  # fmt: skip


@dataclass(frozen=True)
class TaskProfile:
    """Holds what stays the same for a whole task. If it changed, the server would read the prompt again."""

    scene_text: str
    tools: set[str]
    barred_at_first: set[str]  # the tools that the first call may not use
    cues: list[ToolCue] = field(default_factory=list)
    wants_answer: bool = False
    wants_change: bool = False  # plainly so, with no condition
    must_read: bool = False  # it is about files whose text the scene does not show
    scene_may_answer: bool = False


def profile_task(run: Run, task: str, scene: Scene, tools: list[Tool], uncorrected: bool) -> TaskProfile:
    """Choose a task's tools, and judge what it wants. After a correction, doing nothing may be right."""
    named_files = scene.named_files()
    for_new_file = {"write_file"} if scene.named_paths != named_files else set()
    if scene.named_windows:
        file_tools = {"read_file", *for_new_file}
        barred = set(file_tools)
        if set(scene.meant_tables) & set(scene.named_paths):
            barred.add("ui_set_value")  # the model would invent what it should take from the table
        scene_text = run.gate.masker.text(scene.describe({}))
        return TaskProfile(scene_text, _WINDOW_TOOLS | file_tools, barred, must_read=bool(named_files))

    effects, question = {tool.name: tool.effect for tool in tools}, is_question(task)
    cues = [cue for cue in _matching_cues(task) if cue.tool in effects]
    cued = {cue.tool for cue in cues} | _tools_named_in(task, tools)
    changing = {name for name in cued if effects[name] != Effect.READ}
    offered = READ_TOOLS | cued
    if not (question or cued & _NEW_PATH_TOOLS):
        offered |= for_new_file
    if not (question or changing):
        offered |= _GENERAL_TOOLS if cued else set(ESSENTIAL)
    if any(name.startswith("ui_") for name in cued):
        offered |= _WINDOW_TOOLS

    texts = short_texts(run, scene) if changing <= _TEXT_TOOLS else {}
    barred = {"read_file"} if texts and list(texts) == named_files else set()
    if not texts and cued & READ_TOOLS:  # in "find and list", whatever it wrote first would be made up
        barred = {name for name in offered if effects.get(name) == Effect.WRITE} | (READ_TOOLS - cued)
        if named_files:
            barred.discard("read_file")
    is_plain_order = uncorrected and not question and not _CONDITION.search(task)
    is_about_files = bool(named_files) or (bool(cues) and scene.is_mentioned)
    return TaskProfile(
        run.gate.masker.text(scene.describe(texts)),
        offered,
        barred,
        cues,
        wants_answer=question or not changing,
        wants_change=is_plain_order and bool(changing) and scene.is_mentioned,
        must_read=is_about_files and not (texts or changing),
        scene_may_answer=bool(texts) and not changing,
    )


def is_question(task: str) -> bool:
    """Return whether a task asks to be told something."""
    return bool(_QUESTION.search(task))


def _matching_cues(task: str) -> list[ToolCue]:
    request = _bare_request(task)
    cued = (cue for cue in CUES if re.search(rf"\b(?:{cue.words})\b", request, re.I))
    return [cue for cue in cued if re.search(cue.only_if, task[:MAX_CUE_CHARACTERS], re.I)]


def _tools_named_in(task: str, tools: list[Tool]) -> set[str]:
    """Return the best matches among the tools that have no cue, if the task has a rare word of their name."""
    request, common = _bare_request(task), {cue.tool for cue in CUES} | set(ESSENTIAL)
    rare = word_stems(request) - word_stems(" ".join([*common, *(cue.words for cue in CUES)]))
    hits = [tool for tool in search_tools(tools, request) if tool.name not in common][:2]
    keywords = {tool.name: tool.name if is_added(tool) else tool.name.split("_")[0] for tool in hits}
    return {name for name, keyword in keywords.items() if word_stems(keyword) & rare}


def _bare_request(task: str) -> str:
    """Return the task without its quotations, its file names and what it rules out."""
    return _RULED_OUT.sub("", _NAMES_AND_QUOTES.sub("", task[:MAX_CUE_CHARACTERS]))
