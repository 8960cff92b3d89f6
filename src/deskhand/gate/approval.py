"""The question put to a person before a call runs, and their answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Question:
    tool: str
    args: dict[str, Any]
    reasons: tuple[str, ...]
    preview: str  # the real thing: a diff, the whole command, the files that will go


@dataclass(frozen=True)
class Answer:
    choice: Literal["once", "chat", "always", "no"]
    reason: str = ""  # goes to the model with a refusal


# True means once. Anything but True or an Answer is a refusal.
Approver = Callable[[Question], "Answer | bool"]
