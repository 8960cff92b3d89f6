"""The few tools that a task's words point to, each with an example. The words are English."""

import re
from dataclasses import dataclass

from deskhand.models.messages import Json


@dataclass(frozen=True)
class Use:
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

USES = (
    Use("search_files", r"find|search|look for|mentions?|contains?|gather|collect|where(?! they| it)",
        "Which file mentions Oslo?", {"pattern": "(?i)oslo"}),
    Use("search_files", r"(?:find|search for|look for|list) (?:\w+ ){0,3}files",
        "Find the JPG files", {"glob": "*.jpg"}),
    Use("list_directory", r"list|how many files|newest|oldest|latest|largest|biggest|smallest|size",
        "What is in the folder music?", {"path": "music"}),
    Use("write_file", r"create|write|save|make|draft a|gather|collect|note down",
        "Write Ann and Bob into team.txt", {"path": "team.txt", "content": "Ann\nBob\n"}),
    Use("write_file", r"add|append",
        "Add Eve to team.txt", {"path": "team.txt", "content": "Eve\n", "mode": "append"}),
    Use("edit_file", r"change|replace|fix|correct|edit|update",
        "Change Monday to Friday in plan.txt", {"path": "plan.txt", "old": "Monday", "new": "Friday"}),
    Use("edit_file", r"set|turn|enable|disable",
        "Set the width in app.conf to 90", {"path": "app.conf", "old": "72", "new": "90"}),
    Use("move_path", r"move|rename",
        "Move a.txt to old", {"source": "a.txt", "destination": "old/a.txt"}),
    Use("move_files", rf"(?:move|put){_MANY}",
        "Move all JPG files to Photos", {"rules": [{"glob": "*.jpg", "to": "Photos"}]}),
    Use("move_files", rf"(?:move|put){_MANY}", "Move all files to Old, except the GIFs",
        {"rules": [{"glob": "*", "to": "Old"}], "leave": "*.gif"}, given=_SPARING),
    Use("move_files", _SORTING,
        "Sort Desktop by type", {"folder": "Desktop", "by": "type"}),
    Use("move_files", _SORTING,
        "Sort Desktop by type, but leave the GIFs", {"folder": "Desktop", "by": "type", "leave": "*.gif"},
        given=_SPARING),
    Use("copy_path", r"copy|duplicate|back up",
        "Copy a.txt to old", {"source": "a.txt", "destination": "old/a.txt"}),
    Use("delete_path", r"delete|remove|erase|get rid of|throw away|clean up",
        "Delete a.txt", {"path": "a.txt"}),
    Use("make_directory", r"(?:make|create) (?:\w+ ){0,2}(?:folder|directory)",
        "Make a folder music", {"path": "music"}),
    Use("execute_command", r"run|execute|install|build|compile|git|compress|unzip|extract",
        "Run build.py", {"command": "python3 build.py"}),
    Use("for_each", r"for (?:each|every)|(?:in|of) (?:each|every)",
        "For each file in mail, add a line Seen", {"instruction": "Add a line Seen", "glob": "mail/*"}),
    Use("fetch_page", r"https?|www"),
    Use("system_info", r"disk space|memory|cpus?|operating system"),
    Use("list_processes", r"process(?:es)?|running"),
    Use("undo", r"undo|revert|take back"),
    Use("remember", r"remember"),
    Use("summarize", r"summar(?:y|i[sz]e)"),
    Use("ui_snapshot", r"windows?(?!-)|screen|dialog"),
    Use("ui_click", r"click|press|button"),
)  # fmt: skip

_RULED_OUT = re.compile(r"\b(?:don['\u2019]t|do not|never|without|not)\b[^,.;]*", re.I)
_NAMES_AND_QUOTES = re.compile(r'"[^"]*"|(?<![\w/.-])(?!www\.)[\w/-]+\.\w+')
_QUESTION = re.compile(r"^\W*(?:wh(?:at|ich|o|en|ere|y)|how|is|are|does|did)\b|\b(?:tell|show) me\b", re.I)
_CONDITION = re.compile(r"\b(?:if|unless|whether)\b", re.I)
MAX_CUE_CHARACTERS = 2000


def asked_for(task: str) -> str:
    """The task without what it rules out, quotes or names."""
    return _RULED_OUT.sub("", _NAMES_AND_QUOTES.sub("", task[:MAX_CUE_CHARACTERS]))


def uses(task: str) -> list[Use]:
    asked = asked_for(task)
    cued = (use for use in USES if re.search(rf"\b(?:{use.cue})\b", asked, re.I))
    return [use for use in cued if re.search(use.given, task[:MAX_CUE_CHARACTERS], re.I)]


def wants_answer(task: str) -> bool:
    return bool(_QUESTION.search(task))


def is_conditional(task: str) -> bool:
    return bool(_CONDITION.search(task))
