"""What a run can ask of whoever attends it. Where a function is None, nobody is there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from deskhand.agent.brief import Brief


@dataclass(frozen=True)
class Verdict:
    choice: Literal["approve", "revise", "reject"]
    words: str = ""  # what the planner is to change, or why not
    brief: Brief | None = None  # to approve in the place of the one proposed


@dataclass(frozen=True)
class Person:
    answer: Callable[[str], str] | None = None
    review: Callable[[Brief], Verdict] | None = None
    go_on: Callable[[str], bool] | None = None  # past a limit, which the text names
