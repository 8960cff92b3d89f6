"""Defines a parsed flow: its steps, and the branches, loops and skips that say which of them are taken."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from deskhand.automation.flow import placeholders
from deskhand.automation.input_table import name_key
from deskhand.envelope import to_json
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data, Tool
from deskhand.i18n import msg

LINE_NUMBER = name_key("line_number")  # Inside `for_each_line`, it counts the record's lines from 1.

Anchor = Mapping[str, str]  # What a target had when it was recorded. All of its parts must hold.


@dataclass(frozen=True, eq=False)  # An alias repeats a step, line and all.
class FlowStep:
    """Holds one step of a flow: a tool's call, with its fallbacks and what it expects."""

    line: int
    name: str  # As written, which may be an alias.
    tool: Tool
    args: Data
    fallbacks: list[str | Anchor] = field(default_factory=list)  # Other ways to its target.
    expect: Data = field(default_factory=dict)  # The arguments of ui_wait.
    exit_code: int = 0
    changes: bool = False  # Its window is expected to change.
    keep: str = ""  # A pattern, whose placeholders take their values from the text that the step reads.

    @property
    def names(self) -> list[str]:
        """List the values that its placeholders name."""
        return list(placeholders.names_in([self.args, self.fallbacks, self.expect]))


@dataclass(frozen=True, eq=False)
class Branch:
    """Holds the steps to take if a window shows something, and those to take if it does not."""

    condition: FlowStep  # A call of ui_wait.
    then: "Sequence[FlowEntry]"
    otherwise: "Sequence[FlowEntry]"


@dataclass(frozen=True, eq=False)
class LineLoop:
    """Holds the steps that are taken for each line of a record."""

    line: int
    body: "Sequence[FlowEntry]"


@dataclass(frozen=True, eq=False)
class SkipStep:
    """Ends the steps for the current row, which then does not count as entered."""

    line: int
    reason: str


FlowEntry = FlowStep | Branch | LineLoop | SkipStep


def walk(entries: Sequence[FlowEntry]) -> Iterator[FlowEntry]:
    """Yield the entries and all that they hold, conditions included, in the order of the file."""
    for entry in entries:
        yield entry
        if isinstance(entry, Branch):
            yield from walk([entry.condition, *entry.then, *entry.otherwise])
        elif isinstance(entry, LineLoop):
            yield from walk(entry.body)


def outline(entries: Sequence[FlowEntry], indent: str = "") -> Iterator[str]:
    """Yield a line for each entry, for a person who is asked to approve the flow."""
    for entry in entries:
        if isinstance(entry, FlowStep):
            step = f"{indent}{entry.name} {to_json(entry.args)}"
            yield msg("{step}, and keep {pattern}", step=step, pattern=entry.keep) if entry.keep else step
        elif isinstance(entry, Branch):
            yield from outline([entry.condition], indent)
            yield from outline(entry.then, f"{indent}  ")
            yield from [indent + msg("else")] if entry.otherwise else ()
            yield from outline(entry.otherwise, f"{indent}  ")
        elif isinstance(entry, LineLoop):
            yield indent + msg("for_each_line")
            yield from outline(entry.body, f"{indent}  ")
        else:
            yield indent + msg("skip {reason}", reason=to_json(entry.reason))


class ParameterUse(NamedTuple):
    """Says where a placeholder stands whose value comes from outside the flow."""

    name: str
    line: int
    step: str  # As a message names it: "step 3 (ui_click)".
    place: str  # The step's target, or else its tool.
    is_in_loop: bool


class SelectorSpan(NamedTuple):
    """Holds a selector, and the characters of the file that it takes up."""

    window: str
    selector: str
    start: int
    end: int


@dataclass(frozen=True)
class Flow:
    """Holds a flow file that has been parsed and checked."""

    name: str
    description: str
    body: list[FlowEntry]
    key: list[str]  # The columns that name a record.
    uses: list[ParameterUse]
    defaults: dict[str, str]  # By `name_key`.
    secrets: set[str]
    windows: dict[str, list[str]]  # The controls that each had when it was recorded.
    text: str
    mentions: list[SelectorSpan]

    @cached_property
    def steps(self) -> list[FlowStep]:
        """List every call of a tool that it may make."""
        return [entry for entry in walk(self.body) if isinstance(entry, FlowStep)]

    @cached_property
    def loops(self) -> list[LineLoop]:
        """List its `for_each_line` steps."""
        return [entry for entry in walk(self.body) if isinstance(entry, LineLoop)]

    @cached_property
    def parameters(self) -> list[str]:
        """List the parameters of all steps, each once."""
        return list({name_key(use.name): use.name for use in self.uses}.values())

    @cached_property
    def line_parameters(self) -> set[str]:
        """Return the keys of the parameters that only the steps for a line use."""
        outside = {name_key(use.name) for use in self.uses if not use.is_in_loop}
        return set(map(name_key, self.parameters)) - outside

    @property
    def desktop_steps(self) -> list[FlowStep]:
        """List the steps that work in a window."""
        return [step for step in self.steps if step.tool.effect == Effect.DESKTOP]


def flow_error(name: str, line: int, message: str, hint: str = "", *, step: str = "") -> DeskhandError:
    """Make the error for a mistake on one line of a flow file."""
    if step:
        message = msg("in {step}, {message}", step=step, message=message)
    message = msg("{name}, line {line}: {message}", name=name, line=line, message=message)
    return DeskhandError(Code.INVALID_ARGS, message, hint, {"line": line})
