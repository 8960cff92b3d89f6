"""The few tools that a task's words point to, each with an example. The words are English."""

import re
from dataclasses import dataclass, field

from deskhand.agent.small_model.scene import Scene, short_texts
from deskhand.agent.tool_selection import ESSENTIAL, is_added, search, words
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool
from deskhand.models.messages import Json


@dataclass(frozen=True)
class ToolCue:
    tool: str
    cue: str  # a regex for whole words of the task
    task: str = ""
    args: Json | None = None
    given: str = ""  # a regex for the whole task, ruled-out parts too; then no argument may be left out


_MANY = r"(?:\b.*\b(?:all|every|each|files)| \w+s)"
_SORTING = r"sort|organi[sz]e|tidy"
_SPARING = (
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
        {"rules": [{"glob": "*", "to": "Old"}], "leave": "*.gif"}, given=_SPARING),
    ToolCue("move_files", _SORTING,
        "Sort Desktop by type", {"folder": "Desktop", "by": "type"}),
    ToolCue("move_files", _SORTING,
        "Sort Desktop by type, but leave the GIFs", {"folder": "Desktop", "by": "type", "leave": "*.gif"},
        given=_SPARING),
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

_RULED_OUT = re.compile(r"\b(?:don['\u2019]t|do not|never|without|not)\b[^,.;]*", re.I)
_NAMES_AND_QUOTES = re.compile(r'"[^"]*"|(?<![\w/.-])(?!www\.)[\w/-]+\.\w+')
_QUESTION = re.compile(r"^\W*(?:wh(?:at|ich|o|en|ere|y)|how|is|are|does|did)\b|\b(?:tell|show) me\b", re.I)
_CONDITION = re.compile(r"\b(?:if|unless|whether)\b", re.I)
MAX_CUE_CHARACTERS = 2000


def asked_for(task: str) -> str:
    """The task without what it rules out, quotes or names."""
    return _RULED_OUT.sub("", _NAMES_AND_QUOTES.sub("", task[:MAX_CUE_CHARACTERS]))


def matching_cues(task: str) -> list[ToolCue]:
    asked = asked_for(task)
    cued = (use for use in CUES if re.search(rf"\b(?:{use.cue})\b", asked, re.I))
    return [use for use in cued if re.search(use.given, task[:MAX_CUE_CHARACTERS], re.I)]


def wants_answer(task: str) -> bool:
    return bool(_QUESTION.search(task))


def is_conditional(task: str) -> bool:
    return bool(_CONDITION.search(task))


LOOKING = {"read_file", "list_directory", "search_files"}

_IN_A_WINDOW = {"ui_snapshot", "ui_click", "ui_set_value", "fill_form"}
_FOR_ANYTHING = {"write_file", "execute_command"}
_OF_TEXT = {"write_file", "edit_file"}
_NAMING_A_NEW_PATH = {"move_path", "move_files", "copy_path", "for_each"}


@dataclass(frozen=True)
class TaskProfile:
    scene: str
    tools: set[str]
    barred_at_first: set[str] = field(default_factory=set)
    uses: list[ToolCue] = field(default_factory=list)
    asks: bool = False  # an answer is what is wanted
    acts: bool = False  # a change is plainly wanted
    must_look: bool = False  # it is about files that the scene does not show
    can_tell: bool = False  # the scene may hold the answer


def profile_task(run: Run, task: str, around: Scene, tools: list[Tool], *, plain: bool) -> TaskProfile:
    """`plain` is false once the user has corrected the task, when doing nothing may be right."""
    writes = {"write_file"} if around.named_paths != around.named_files() else set()
    if around.named_windows:
        others, scene = {"read_file", *writes}, run.gate.masker.text(around.describe({}))
        from_table = set(around.meant_tables) & set(around.named_paths)
        barred = others | ({"ui_set_value"} if from_table else set())  # it would invent the value
        return TaskProfile(scene, _IN_A_WINDOW | others, barred, must_look=bool(around.named_files()))
    effects, asks = {tool.name: tool.effect for tool in tools}, wants_answer(task)
    uses = [use for use in matching_cues(task) if use.tool in effects]
    named = {use.tool for use in uses} | _called_by_name(tools, task)
    changing = {name for name in named if effects[name] != Effect.READ}
    listed = LOOKING | named | (set() if asks or named & _NAMING_A_NEW_PATH else writes)
    if not (asks or changing):
        listed |= _FOR_ANYTHING if named else set(ESSENTIAL)
    if any(name.startswith("ui_") for name in named):
        listed |= _IN_A_WINDOW
    texts = short_texts(run, around) if changing <= _OF_TEXT else {}
    barred = {"read_file"} if texts and list(texts) == around.named_files() else set()
    if not texts and named & LOOKING:  # "find and list": what it wrote first would be made up
        barred = {name for name in listed if effects.get(name) == Effect.WRITE} | (LOOKING - named)
        barred -= {"read_file"} if around.named_files() else set()
    plain = plain and not asks and not is_conditional(task)
    return TaskProfile(
        run.gate.masker.text(around.describe(texts)),
        listed,
        barred,
        uses,
        asks=asks or not changing,
        acts=plain and bool(changing) and around.is_spoken_of,
        must_look=not (texts or changing) and bool(around.named_files() or (uses and around.is_spoken_of)),
        can_tell=bool(texts) and not changing,
    )


def _called_by_name(tools: list[Tool], task: str) -> set[str]:
    """The best matches among the tools that have no cue, if the task has a rare word of their name."""
    asked, cued = asked_for(task), {use.tool for use in CUES} | set(ESSENTIAL)
    rare = words(asked) - words(" ".join([*cued, *(use.cue for use in CUES)]))
    hits = [tool for tool in search(tools, asked) if tool.name not in cued][:2]
    return {
        tool.name for tool in hits if words(tool.name if is_added(tool) else tool.name.split("_")[0]) & rare
    }
