"""Asks the user before a call destroys a file that undo cannot keep."""

from collections.abc import Iterable

from deskhand.gate.call import Call
from deskhand.gate.intent import Intent
from deskhand.gate.undo import wording


def sentence(call: Call, paths: Iterable[str], cause: str) -> str:
    """Word the question's reason. `cause` completes "... cannot be kept for undo, as"."""
    return f"{wording.some(paths, call.workspace)} cannot be kept for undo, as {cause}"


def require_approval(call: Call, paths: Iterable[str], cause: str, command: str | None = None) -> None:
    """Return if the user, or a rule for `irreversible`, gives these files up. Otherwise raise DENIED."""
    call.authorize(Intent(command=command, losses=(sentence(call, paths, cause),)))
