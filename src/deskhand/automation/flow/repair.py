"""Finds a step's target once its selector has stopped matching, and proposes the repair of the flow file.

An anchor is something that the target had when the flow was written: its label, its neighbours, a text near
it, or its picture. A flow file lists anchors under `fallbacks`. Where they fail, a model may suggest a
selector. A repair is only ever offered, and the file is never changed unasked.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence

from deskhand.automation.flow.placeholders import literal
from deskhand.automation.flow.steps import Anchor, Flow, FlowStep
from deskhand.automation.flow.writer import inline
from deskhand.desktop.element import CHECKABLE, FIELDS, MENU_ITEMS, Element, plain
from deskhand.desktop.geometry import Rect
from deskhand.desktop.selectors import Selector, escaped, is_chain, matching, row_names
from deskhand.errors import DeskhandError
from deskhand.files.previews import diff
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.i18n import msg

INPUTS = FIELDS | CHECKABLE - MENU_ITEMS

_STABLE_ROLES = INPUTS | {"button", "link"}
_MOST_CHOICES = 60
_NONE = "none of these"
_BORDER, _WIDEST = 4, 140  # In pixels.
_WORD = re.compile(r"[^\W_]+")


def selector_of(element: Element) -> str:
    """Return the selector for an element's role and name."""
    return f"{element.role}:{escaped(element.name)}"


def stable_controls(root: Element) -> list[Element]:
    """List the controls that make up a window, leaving out its menus and its data."""
    return [
        each
        for each in root.walk()
        if each.role in _STABLE_ROLES and each.showing
        if not each.inside("combobox", "spinbutton", "menu", "menubar", "table", "tree", "listbox")
    ]


def same_named(element: Element) -> list[Element]:
    """List the showing elements of the window that have this one's role and name, itself included."""
    return [each for each in matching(element.root, element.role, element.name) if each.showing]


def anchors_of(element: Element) -> list[Anchor]:
    """List the anchors that single an element out.

    A button is never known by its label or its place, since pressing another one there may do harm.
    """
    rivals = [each for each in same_named(element) if each is not element]
    if not rivals and element.role not in INPUTS:
        return []
    texts = [text for text in _texts(element) if not any(text in _texts(rival) for rival in rivals)]
    found: list[Anchor] = [{"label": element.name}] if element.name and not rivals else []
    found += [{"text": texts[0]}] if rivals and texts else []
    around = _neighbours(element)
    if (
        element.role in INPUTS
        and any(around.values())
        and all(_neighbours(rival) != around for rival in rivals)
    ):
        found.append(around)
    return found


def pictured_area(element: Element, box: Rect, window: Rect) -> Rect | None:
    """Return the area that identifies a nameless control: a button's face, or a field's painted label."""
    if element.role not in INPUTS:
        return box.grown(*[-_BORDER] * 4).overlap(window) if max(box[2:]) <= _WIDEST else None
    return Rect(box.x - _WIDEST, box.y, _WIDEST - _BORDER, min(box.height, _WIDEST)).overlap(window)


def find_by_anchors(
    root: Element,
    target: str,
    anchors: Sequence[Anchor],
    recorded: Sequence[str] | None,
    looks_like: Callable[[Element, str], bool],
) -> Element | None:
    """Return the one element that the anchors agree on, in a tree that holds hidden elements too.

    `recorded` lists the controls that the window had when the flow was written.
    """
    wanted = Selector.parse(target)
    candidates = [each for each in matching(root, *wanted) if each.showing] or _renamed(
        root, wanted, recorded
    )
    votes = [[each for each in candidates if _fits(each, mark, looks_like)] for mark in anchors]
    chosen = {vote[0] for vote in votes if len(vote) == 1}
    return chosen.pop() if len(chosen) == 1 else None


def _renamed(root: Element, wanted: Selector, recorded: Sequence[str] | None) -> list[Element]:
    """Find the control that came when one of its role went. With more, nothing says which became which."""
    if wanted.chain:  # An anchor does not know what the control must be inside.
        return []
    same_role = [each for each in stable_controls(root) if each.role == wanted.role]
    if recorded is None:
        return same_role
    known = [each for each in map(Selector.parse, recorded) if each.role == wanted.role]
    found = [matching(root, *each) for each in known]
    new = [each for each in same_role if not any(each in matches for matches in found)]
    return new if len(new) == 1 and found.count([]) == 1 else []


def _fits(element: Element, anchor: Anchor, looks_like: Callable[[Element, str], bool]) -> bool:
    def holds(part: str, value: str) -> bool:
        if part == "label":
            ours, theirs = set(_WORD.findall(plain(value))), set(_WORD.findall(plain(element.name)))
            return bool(ours and theirs) and (ours <= theirs or theirs <= ours)
        if part == "text":
            return plain(value) in map(plain, _texts(element))
        if part == "image":
            return looks_like(element, value)
        return plain(_neighbours(element).get(part, "\0")) == plain(value)

    return all(holds(part, value) for part, value in anchor.items())


def _neighbours(element: Element) -> dict[str, str]:
    controls = stable_controls(element.root)
    if element not in controls:
        return {}
    at, names = controls.index(element), ["", *map(selector_of, controls), ""]
    return {"after": names[at], "before": names[at + 2]}


def _texts(element: Element) -> list[str]:
    """List what its row says, the names of the groups around it, and the last label before it."""
    label = ""
    for each in element.root.walk():
        if each is element:
            break
        if each.role in ("label", "heading") and each.showing and plain(each.name) != plain(element.name):
            label = each.name
    groups = [above.name for above in element.ancestors() if above.parent]
    return [text for text in (*row_names(element), *groups, label) if text and text != element.name]


def describe_repair(flow: Flow, renamed: Mapping[tuple[str, str], str]) -> Data:
    """Return the diff and the list of changes that would put the new selectors in the file."""
    changes = [{"window": window, "old": old, "new": new} for (window, old), new in renamed.items()]
    return {"diff": diff(flow.name, flow.text, repaired_text(flow, renamed)), "changes": changes}


def repaired_text(flow: Flow, renamed: Mapping[tuple[str, str], str]) -> str:
    """Return the file's text with each selector replaced wherever it is named for that window."""
    text = flow.text
    for mention in sorted(set(flow.mentions), key=lambda each: -each.start):
        if new := renamed.get((mention.window, mention.selector)):
            text = text[: mention.start] + inline(literal(new)) + text[mention.end :]
    return text


def suggest_selector(call: Call, flow: Flow, step: FlowStep, root: Element) -> str | None:
    """Ask a model which of the controls that the flow does not know has replaced a target."""
    from deskhand.models.roles import consult

    if is_chain(step.args["target"]):
        return None
    wanted = Selector.parse(step.args["target"])
    known = {each.selector for each in flow.mentions if each.window == step.args["window"]}
    unique = (each for each in matching(root, wanted.role) if each.name and len(same_named(each)) == 1)
    choices = [each.name for each in unique if selector_of(each) not in known][:_MOST_CHOICES]
    if not (choices and wanted.name):
        return None
    prompt = (
        f"A program had a {wanted.role} labelled {json.dumps(wanted.name, ensure_ascii=False)}. "
        f"Now that label is gone, and these are new: {json.dumps(choices, ensure_ascii=False)}. "
        f'Which new label means the same as the old one? If none does, answer "{_NONE}".'
    )
    answers = {"label": {"type": "string", "enum": [*choices, _NONE]}}
    schema = {"type": "object", "properties": answers, "required": ["label"], "additionalProperties": False}
    try:
        label = json.loads(consult(call, prompt, purpose="repair", schema=schema))["label"]
    except (DeskhandError, ValueError, LookupError, TypeError) as error:
        call.notes.append(
            msg(
                "the model suggested no repair: {reason}",
                reason=getattr(error, "message", msg("its answer had no label")),
            )
        )
        return None
    return f"{wanted.role}:{label}" if label in choices else None
