"""Asks the user to approve a call by elicitation: the server sends a form, and the client shows it."""

from typing import Any

from mcp import types

from deskhand.envelope import to_json
from deskhand.gate.policy.approval import Answer, Question
from deskhand.mcp.server.results import encodable

MAX_PREVIEW_CHARACTERS = 20_000

_ANSWERS = {
    "once": Answer("once"),
    "until deskhand stops": Answer("chat"),
    "always in this workspace": Answer("always"),
}


def is_supported(capabilities: types.ClientCapabilities | None) -> bool:
    """Tell whether the client declared that it can show elicitation forms."""
    elicitation = capabilities.elicitation if capabilities else None
    # A client that names no kind of elicitation has forms.
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def form(question: Question) -> types.ElicitRequestFormParams:
    """Build the parameters of `elicitation/create`: what the call would do, and for how long to allow it."""
    shown = question.preview.rstrip("\n") or to_json(question.args)
    if (more := len(shown) - MAX_PREVIEW_CHARACTERS) > 0:
        shown = f"{shown[:MAX_PREVIEW_CHARACTERS]}\n[{more:,} more characters are NOT shown]"
    reasons = "".join(f"\n- {reason}" for reason in question.reasons)
    # Some clients show no field's description, so the message says it too.
    lasting = "".join(f"\nMore than once allows: {rule}" for rule in question.allows)
    allow = {
        "type": "string",
        "title": "Allow",
        "description": encodable(lasting.strip() or "This can only be allowed once"),
        "enum": list(_ANSWERS) if lasting else ["once"],
        "default": "once",
    }
    return types.ElicitRequestFormParams(
        message=encodable(f"{question.tool} needs your approval:{reasons}{lasting}\n\n{shown}"),
        requested_schema={"type": "object", "properties": {"allow": allow}},
    )


def to_answer(reply: Any) -> Answer:
    """Read the client's `ElicitResult` as the user's answer. Anything but "accept" is a no."""
    if not isinstance(reply, types.ElicitResult) or reply.action != "accept":
        return Answer("no")
    chosen = (reply.content or {}).get("allow")
    return Answer("no") if chosen is False else _ANSWERS.get(str(chosen), Answer("once"))
