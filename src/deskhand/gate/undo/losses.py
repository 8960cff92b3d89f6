"""Asks the user before a call destroys a file that undo cannot keep."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from deskhand.files import previews
from deskhand.gate.call import Call
from deskhand.gate.intent import Access, Intent, PathUse
from deskhand.gate.undo import wording

_MAX_SUBJECTS = 20


def sentence(call: Call, paths: Iterable[str], cause: str) -> str:
    """Word the question's reason. `cause` completes "... cannot be kept for undo, as"."""
    return f"{wording.some(paths, call.workspace)} cannot be kept for undo, as {cause}"


def require_approval(call: Call, paths: Iterable[str], cause: str, command: str | None = None) -> None:
    """Return if the user, or a rule for `irreversible`, gives these files up. Otherwise raise DENIED."""
    require_approval_of_all(call, [(list(paths), cause)], command)


def require_approval_of_all(
    call: Call, causes: Sequence[tuple[Sequence[str], str]], command: str | None = None
) -> None:
    """Ask one question about several groups of files, each given with its cause."""
    was_approved = call.approved
    call.authorize(intent(call, causes, command))
    call.approved = was_approved  # the yes was about these files, and not about all that the call may do


def intent(call: Call, causes: Sequence[tuple[Sequence[str], str]], command: str | None) -> Intent:
    """Describe to the policy the loss of several groups of files, each given with its cause."""
    files = sorted(Path(path) for paths, _ in causes for path in paths)

    def preview() -> str:
        listing = previews.listing(map(call.workspace.show, files))
        return "\n".join(
            [*filter(None, [command]), "If it changes or deletes these, that is final:", listing]
        )

    # With the files as its subjects, a lasting answer gives up only those.
    subjects = () if command or len(files) > _MAX_SUBJECTS else files
    return Intent(
        command=command,
        paths=tuple(PathUse(path, Access.INSPECT) for path in subjects),
        losses=tuple(sentence(call, paths, cause) for paths, cause in causes),
        preview=preview,
    )
