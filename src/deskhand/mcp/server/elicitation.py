"""Asks the user to approve a call by elicitation: the server sends a form, and the client shows it."""

from typing import Any

from deskhand.envelope import to_json
from deskhand.gate.policy.approval import Answer, Question
from deskhand.mcp.server.results import encodable

MAX_PREVIEW_CHARACTERS = 20_000

_ANSWERS = {
    "once": Answer("once"),
    "until deskhand stops": Answer("chat"),
    "always in this workspace": Answer("always"),
}


def is_supported(capabilities: dict[str, Any]) -> bool:
    """Tell whether the client declared that it can show elicitation forms."""
    kinds = capabilities.get("elicitation")
    # A client that names no kind of elicitation has forms.
    return isinstance(kinds, dict) and (kinds.get("form") is not None or kinds.get("url") is None)


def form(question: Question) -> dict[str, Any]:
    """Build the parameters of `elicitation/create`: what the call would do, and for how long to allow it."""
    # Clients fold a long message after its first lines, so the change comes before the reasons.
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
    return {
        "mode": "form",
        "message": encodable(
            f"{_change(question)}\n\n{question.tool} needs your approval:{reasons}{lasting}"
        ),
        "requestedSchema": {"type": "object", "properties": {"allow": allow}},
    }


def to_answer(reply: object) -> Answer:
    """Read the client's `ElicitResult` as the user's answer. Anything but "accept" is a no."""
    if not isinstance(reply, dict) or reply.get("action") != "accept":
        return Answer("no")
    content = reply.get("content")
    chosen = content.get("allow") if isinstance(content, dict) else None
    return Answer("no") if chosen is False else _ANSWERS.get(str(chosen), Answer("once"))


def _change(question: Question) -> str:
    """Return what the call would do: its preview, or else the tool with its arguments."""
    shown = question.preview.rstrip("\n") or f"{question.tool} {to_json(question.args)}"
    if (more := len(shown) - MAX_PREVIEW_CHARACTERS) > 0:
        return f"{shown[:MAX_PREVIEW_CHARACTERS]}\n[{more:,} more characters are NOT shown]"
    return shown
