"""What the caller has asked of a form job."""

from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.automation.form.mapping import Source

WAIT_SECONDS = 10.0


@dataclass(frozen=True)
class FormPlan:
    """The arguments of `fill_form` that say what to enter and what to press."""

    sources: Sequence[Source]
    submit: str
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    finish: Sequence[str] = ()
    expect: str | None = None
    accept_unverified: bool = False
    timeout_ms: int | None = None

    @property
    def seconds(self) -> float:
        """How long to wait for evidence or for a window."""
        return self.timeout_ms / 1000 if self.timeout_ms else WAIT_SECONDS
