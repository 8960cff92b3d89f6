"""What a small model is shown for the whole of a task. If it changed, the prompt would be read again."""

from dataclasses import dataclass, field

from deskhand.agent import grounding, shortlist
from deskhand.agent.tool_search import search, words
from deskhand.agent.tool_selection import ESSENTIAL, is_added
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import Tool

LOOKING = {"read_file", "list_directory", "search_files"}

_IN_A_WINDOW = {"ui_snapshot", "ui_click", "ui_set_value", "fill_form"}
_FOR_ANYTHING = {"write_file", "execute_command"}
_OF_TEXT = {"write_file", "edit_file"}
_NAMING_A_NEW_PATH = {"move_path", "move_files", "copy_path", "for_each"}


@dataclass(frozen=True)
class Opening:
    scene: str
    tools: set[str]
    barred_at_first: set[str] = field(default_factory=set)
    uses: list[shortlist.Use] = field(default_factory=list)
    asks: bool = False  # an answer is what is wanted
    acts: bool = False  # a change is plainly wanted
    must_look: bool = False  # it is about files that the scene does not show
    can_tell: bool = False  # the scene may hold the answer


def open_task(
    run: Run, task: str, around: grounding.Surroundings, tools: list[Tool], *, plain: bool
) -> Opening:
    """`plain` is false once the user has corrected the task, when doing nothing may be right."""
    writes = {"write_file"} if around.named_paths != around.named_files() else set()
    if around.named_windows:
        others, scene = {"read_file", *writes}, run.gate.masker.text(around.describe({}))
        from_table = set(around.meant_tables) & set(around.named_paths)
        barred = others | ({"ui_set_value"} if from_table else set())  # it would invent the value
        return Opening(scene, _IN_A_WINDOW | others, barred, must_look=bool(around.named_files()))
    effects, asks = {tool.name: tool.effect for tool in tools}, shortlist.wants_answer(task)
    uses = [use for use in shortlist.uses(task) if use.tool in effects]
    named = {use.tool for use in uses} | _called_by_name(tools, task)
    changing = {name for name in named if effects[name] != Effect.READ}
    listed = LOOKING | named | (set() if asks or named & _NAMING_A_NEW_PATH else writes)
    if not (asks or changing):
        listed |= _FOR_ANYTHING if named else set(ESSENTIAL)
    if any(name.startswith("ui_") for name in named):
        listed |= _IN_A_WINDOW
    texts = grounding.short_texts(run, around) if changing <= _OF_TEXT else {}
    barred = {"read_file"} if texts and list(texts) == around.named_files() else set()
    if not texts and named & LOOKING:  # "find and list": what it wrote first would be made up
        barred = {name for name in listed if effects.get(name) == Effect.WRITE} | (LOOKING - named)
        barred -= {"read_file"} if around.named_files() else set()
    plain = plain and not asks and not shortlist.is_conditional(task)
    return Opening(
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
    asked, cued = shortlist.asked_for(task), {use.tool for use in shortlist.USES} | set(ESSENTIAL)
    rare = words(asked) - words(" ".join([*cued, *(use.cue for use in shortlist.USES)]))
    hits = [tool for tool in search(tools, asked) if tool.name not in cued][:2]
    return {
        tool.name for tool in hits if words(tool.name if is_added(tool) else tool.name.split("_")[0]) & rare
    }
