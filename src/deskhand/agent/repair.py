"""Mends the calls in a reply, and says why a reply is neither a call nor an answer."""

from dataclasses import replace

from deskhand.agent.written_calls import looks_like_a_call, written_calls
from deskhand.models.messages import Reply, Request

_CUT_OFF = "Your reply was cut off at the limit on length. Say less, or do the work in smaller parts."
_WRITTEN = "You wrote a tool call as text, and it was not run. Make it as a real tool call."
_EMPTY = "Your reply was empty. Call a tool, or answer the user."


def mended(reply: Reply, request: Request) -> Reply:
    if not reply.calls and not reply.cut_off and looks_like_a_call(reply.text, request):
        return replace(reply, calls=written_calls(reply.text, request))
    return reply


def reminder(reply: Reply, request: Request) -> str | None:
    """Why a reply with no calls is not an answer either."""
    if reply.cut_off:
        return _CUT_OFF
    if looks_like_a_call(reply.text, request):
        return _WRITTEN
    return None if reply.text.strip() else _EMPTY
