"""Says from a task's events what was really done, since a small model claims success whatever happened."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise, takewhile

from deskhand import events
from deskhand.agent.state import AgentState
from deskhand.envelope import to_json
from deskhand.errors import Code
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run
from deskhand.gate.tool import unwrap_untrusted
from deskhand.i18n import edited, joined, msg
from deskhand.models.constrained import TaskKind, kind_of
from deskhand.shell.command_parts import only_reads
from deskhand.text import name_some

MAX_LINES = 10  # of changes, in an answer
MAX_HEADLINE = 300  # characters of each
UNCHECKED = msg(" (unchecked)")

_TEXTS = ("content", "old", "new", "instruction", "delete_rows", "where", "add_rows", "set")  # arguments
_NUMBER = re.compile(r"(?<![A-Za-z_\d.])\d+(?:,\d{3})*(?:\.\d+)?(?![A-Za-z_\d]|[.,]\d)")
_ANY_NUMBER = re.compile(r"\d+(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_LIST_MARK = re.compile(r"^\s*\d{1,2}[.)]\s", re.M)


@dataclass(frozen=True)
class RecordedCall:
    """Holds a call of the model's, how it ended, and what it did."""

    args: object
    ended: events.CallEnded
    changed: bool
    only_looked: bool  # it worked, and is of a kind whose result may be news to the model

    @property
    def may_have_acted(self) -> bool:
        """Tell whether this is a command that worked and does more than read, which undo may not see."""
        command = self.args.get("command") if isinstance(self.args, dict) else None
        return self.ended.exit_code == 0 and not only_reads(str(command))


@dataclass(frozen=True)
class TaskRecord:
    """Holds the calls of the current task, and what the model took the task for."""

    calls: list[RecordedCall]
    kind: TaskKind | None
    was_corrected: bool  # then a question may have become a change, and doing nothing more may be right
    has_failed_item: bool
    new_files: list[str]  # those that the task names, and that were not there when it began

    @property
    def changes(self) -> list[RecordedCall]:
        """Return the calls that changed something."""
        return [call for call in self.calls if call.changed]

    @property
    def was_denied(self) -> bool:
        """Tell whether the policy or the user refused a call."""
        return any(call.ended.outcome == Code.DENIED for call in self.calls)

    @property
    def is_undone(self) -> bool:
        """Tell whether the task asks for a change and has had none, though nothing was denied."""
        has_run = any(call.may_have_acted for call in self.calls)
        return self.kind == "change" and not (self.changes or self.was_denied or has_run)

    @property
    def has_failed(self) -> bool:
        """Tell whether the last call failed, or an item of a job did."""
        last = self.calls[-1].ended if self.calls else None
        return self.has_failed_item or bool(last and (last.outcome != "ok" or last.exit_code))

    def still_missing(self, names: list[str]) -> list[str]:
        """Return those of some missing files that no change has used as text, as a link to it would.

        That does not count in a file that is itself one of them, such as a report on another.
        """
        changes = [call.args for call in self.changes if isinstance(call.args, dict)]
        edits = [args for args in changes if not str(args.get("path")).endswith(tuple(self.new_files))]
        texts = [args.get(name) for args in edits for name in _TEXTS]
        return [name for name in names if not any(name in str(text) for text in texts)]

    def answer(self, said: str, known: Iterable[str], missing: list[str]) -> str:
        """Return what the user is told: the model's words with their numbers checked, and then the facts.

        `known` has the texts that the model was given beside results, and `missing` the files that the task
        names and that are not there.
        """
        numbers = _numbers([*known, *(call.ended.text for call in self.calls)])
        has_run = any(call.may_have_acted for call in self.calls)
        lines = [] if self.kind == "change" and not self.changes and not has_run else [said]
        lines = [_marked(line, numbers) for line in lines if line.strip()]
        lines += [msg("Done: {result}", result=_headline(it.ended)) for it in self.changes[:MAX_LINES]]
        if (more := len(self.changes) - MAX_LINES) > 0:
            lines.append(msg("Further steps that changed something: {count}", count=more))
        if self.changes and (notes := self.changes[-1].ended.advice):  # such as that a document is unsaved
            lines.append(msg("Note: {notes}", notes=notes))
        return joined("\n", [*lines, *self._doubts(numbers, missing)]) or msg("The model gave no answer.")

    def invented_numbers(self, text: str, known: Iterable[str]) -> list[str]:
        """Return the numbers of a text that are in no result, nor in the `known` texts."""
        numbers = _numbers([*known, *(call.ended.text for call in self.calls)])
        return list(dict.fromkeys(it[0] for it in _unknown_numbers(text, numbers)))

    def _commands(self) -> list[events.CallEnded]:
        return [call.ended for call in self.calls if call.ended.tool == "execute_command"]

    def _doubts(self, numbers: set[Decimal], missing: list[str]) -> Iterable[str]:
        last = self.calls[-1].ended if self.calls else None
        if last and last.outcome != "ok":
            yield msg("(The last step failed: {error})", error=_headline(last))
        if (commands := self._commands()) and commands[-1].exit_code:
            yield msg("(The last command ended with exit code {code}.)", code=commands[-1].exit_code)
        elif commands and commands[-1].exit_code is None:  # it failed, or goes on as a job
            yield msg("(The last command was refused, or did not finish.)")
        if not self.changes:
            yield msg("(No step changed anything.)")
        if missing and self.kind == "change":
            yield msg("(The task names {names}, and there is no such file.)", names=name_some(missing))
        for call in self.changes:
            args = call.args if isinstance(call.args, dict) else {}
            written = str(args.get("content") or to_json(args.get("rows", "")))
            if invented := list(dict.fromkeys(it[0] for it in _unknown_numbers(written, numbers))):
                yield msg(
                    "({path} has numbers that no tool gave: {numbers}.)",
                    path=args.get("path"),
                    numbers=name_some(invented),
                )


def read_record(run: Run, state: AgentState, new_files: list[str]) -> TaskRecord:
    """Gather the record of the current task, or of the current item of a job."""
    start = (
        events.HelperStarted if state.task.helper else events.ItemStarted if state.item else events.Started
    )
    own = list(takewhile(lambda event: not isinstance(event, start), reversed(state.events)))[::-1]
    arguments = {event.id: event.args for event in own if isinstance(event, events.CallStarted)}
    effects = {call.step: call.effect for call in run.gate.audit.calls(run.id) if call.parent is None}
    calls = []
    for ended in (event for event in own if isinstance(event, events.CallEnded) and event.id in arguments):
        effect, worked = effects.get(ended.step or 0), ended.outcome == "ok"
        if effect in (Effect.WRITE, Effect.COMMAND):
            logged = run.gate.journal.log.of_run(run.id, ended.step)
            changed = worked and any(it.change.visible for it in logged)
        else:
            changed = worked and effect not in (None, Effect.READ, Effect.WEB)
        only_looked = worked and effect in (Effect.READ, Effect.WEB, Effect.COMMAND)
        calls.append(RecordedCall(arguments[ended.id], ended, changed, only_looked))
    kinds = [kind for event in own if isinstance(event, events.Replied) and (kind := kind_of(event.opaque))]
    was_corrected = any(isinstance(event, events.Resumed) and event.correction for event in own)
    kinds = [kind for kind in kinds if kind == "change" or not was_corrected]
    items = {event.item: event.outcome for event in own if isinstance(event, events.ItemEnded)}
    has_failed_item = any(outcome != "ok" for outcome in items.values())
    return TaskRecord(calls, kinds[-1] if kinds else None, was_corrected, has_failed_item, new_files)


def _headline(ended: events.CallEnded) -> str:
    """Return the first line of a call's result."""
    return edited(ended.text, lambda text: unwrap_untrusted(text)[0].partition("\n")[0][:MAX_HEADLINE])


def _numbers(texts: Iterable[str]) -> set[Decimal]:
    """Return every number in the texts. A comma may part two cells or two groups of digits, so both count."""
    text = "\n".join(texts)
    found = {*_ANY_NUMBER.findall(text), *re.findall(r"\d+(?:\.\d+)?", text)}
    return {Decimal(number.replace(",", "")) for number in found}


def _unknown_numbers(text: str, known: set[Decimal]) -> list[re.Match[str]]:
    """Find the numbers that are neither known nor a known one rounded. The marks of a list do not count."""

    def is_known(spelled: str) -> bool:
        number, half = (
            Decimal(spelled.replace(",", "")),
            Decimal("0.5").scaleb(-len(spelled.partition(".")[2])),
        )
        return number in known or ("." in spelled and any(abs(it - number) <= half for it in known))

    unlisted = _LIST_MARK.sub(lambda mark: " " * len(mark[0]), text)
    return [found for found in _NUMBER.finditer(unlisted) if not is_known(found[0])]


def _marked(text: str, known: set[Decimal]) -> str:
    ends = [0, *(found.end() for found in _unknown_numbers(text, known)), len(text)]
    first, *others = (text[start:end] for start, end in pairwise(ends))
    return joined("", [first, *(UNCHECKED + piece for piece in others)])
