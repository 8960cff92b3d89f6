"""A change to a flow's file that would make it fit its program again. It is offered, never made unasked."""

import json
from collections.abc import Mapping

from deskhand.automation.flow.file import Flow, Step
from deskhand.automation.flow.landmarks import namesakes, selector_of
from deskhand.automation.flow.placeholders import literal
from deskhand.automation.flow.writing import inline
from deskhand.desktop.element import Element
from deskhand.desktop.selectors import Selector, matching
from deskhand.errors import DeskhandError
from deskhand.files.previews import diff
from deskhand.gate.call import Call
from deskhand.gate.tool import Data

_MOST_CHOICES = 60
_NONE = "none of these"


def repair(flow: Flow, renamed: Mapping[tuple[str, str], str]) -> Data:
    changes = [{"window": window, "old": old, "new": new} for (window, old), new in renamed.items()]
    return {"diff": diff(flow.name, flow.text, repaired(flow, renamed)), "changes": changes}


def repaired(flow: Flow, renamed: Mapping[tuple[str, str], str]) -> str:
    """Each selector is replaced wherever the file names it for that window."""
    text = flow.text
    for mention in sorted(set(flow.mentions), key=lambda each: -each.start):
        if new := renamed.get((mention.window, mention.selector)):
            text = text[: mention.start] + inline(literal(new)) + text[mention.end :]
    return text


def suggestion(call: Call, flow: Flow, step: Step, root: Element) -> str | None:
    """A model's choice among the controls that the flow does not know under their present names."""
    from deskhand.models.roles import consult

    wanted = Selector.parse(step.args["target"])
    known = {each.selector for each in flow.mentions if each.window == step.args["window"]}
    unique = (each for each in matching(root, wanted.role) if each.name and len(namesakes(each)) == 1)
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
            f"the model suggested no repair: {getattr(error, 'message', 'its answer had no label')}"
        )
        return None
    return f"{wanted.role}:{label}" if label in choices else None
