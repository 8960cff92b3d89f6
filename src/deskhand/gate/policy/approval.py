"""The question put to a person before a call runs, and their answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from deskhand.gate.policy.grants import all_in_words


@dataclass(frozen=True)
class Question:
    tool: str
    args: dict[str, Any]
    reasons: tuple[str, ...]
    preview: str  # the real thing: a diff, the whole command, the files that will go
    standing: tuple[str, ...] = ()  # the rules that an answer of "chat" or "always" would set

    @property
    def allows(self) -> list[str]:
        """Say in plain words what each of the `standing` rules allows."""
        return all_in_words(self.standing)


@dataclass(frozen=True)
class Answer:
    choice: Literal["once", "chat", "always", "no"]
    reason: str = ""  # goes to the model with a refusal

    @classmethod
    def of(cls, given: object) -> "Answer":
        """What an approver returned. Only a clear yes counts as one."""
        return given if isinstance(given, Answer) else cls("once" if given is True else "no")


Approver = Callable[[Question], Answer | bool]
