"""Decides what a small model may do next, and what it is told, from what it has done so far.

Each rule takes away a choice that small models were seen to get wrong.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from deskhand.agent.small_model import examples
from deskhand.agent.small_model.record import TaskRecord
from deskhand.agent.small_model.scene import Scene, is_table, unique_lines
from deskhand.errors import Code
from deskhand.gate.run import Run
from deskhand.gate.tool import untrusted_text
from deskhand.models.constrained import written_call
from deskhand.models.messages import Reply, ToolCall, ToolResult, ToolSpec
from deskhand.text import name_some

MAX_EARLY_STEPS = 4  # for this many steps, a model that has changed nothing may not call a change done
MAX_REPEATED_CHARACTERS = 300  # a longer task is not said again at the end of the prompt

_ENTRY_HINT = 'To put rows into a window, form or program, call fill_form. "limit" is the number of rows.'
_TABLE_TOOLS = ("query_table", "change_table", "save_rows")


@dataclass(frozen=True)
class PastCall:
    """Holds a reply that made a call, with that call's result."""

    reply: Reply
    call: ToolCall
    result: ToolResult


@dataclass(frozen=True)
class NextStep:
    """Holds the situation in which the model is about to reply."""

    run: Run
    task: str
    first_scene: Scene  # as the task found it
    first_scene_text: str
    scene: Scene
    record: TaskRecord
    past: list[PastCall]  # since the user last spoke
    is_retry: bool  # the last reply was neither a call nor an answer

    @property
    def is_first(self) -> bool:
        """Tell whether the model has yet to reply to what the user said."""
        return not (self.past or self.is_retry)

    @property
    def advice(self) -> str:
        """Return what the last result said of calling again."""
        return self.past[-1].result.advice if self.past else ""

    @property
    def has_news(self) -> bool:
        """Tell whether an answer could say more than the record does."""
        return self.record.kind != "change" or self.record.calls[-1].only_looked

    @cached_property
    def missing(self) -> list[str]:
        """Return the new files that the task names, unless they were made, in any folder or letter case."""
        made = [path.casefold() for path in set(self.scene.files) - set(self.first_scene.files)]
        return self.record.still_missing(
            [
                name
                for name in self.first_scene.mentions.new_files
                if not self.run.gate.workspace.locate(name).exists()
                if not any(path.endswith(name.casefold()) for path in made)
            ]
        )

    @property
    def may_answer(self) -> bool:
        """Tell whether the model may answer yet. A small model's commonest fault is to say "done" first."""
        record = self.record
        if self.is_retry or self._should_look_again:
            return False
        if record.kind != "change" or record.was_corrected:
            return not self._unread
        is_unfinished = record.is_undone or (self.missing and not record.was_denied)
        return not is_unfinished or len(self.past) >= MAX_EARLY_STEPS + len(record.changes)

    @property
    def may_be_done(self) -> bool:
        """Tell whether the last call worked, and may have finished the task."""
        return self.may_answer and bool(self.past) and not self.past[-1].result.failed

    @cached_property
    def not_again(self) -> tuple[ToolCall, ...]:
        """Return each change that was made or refused, and each other call since the last change.

        A call to a window or a job may well be repeated, unless it failed or entered a table.
        """
        changes = {call.ended.id for call in self.record.changes}
        calls, is_recent = [], True
        for it in reversed(self.past):
            tool = self.run.gate.tools.get(it.call.name)
            may_repeat = tool and (tool.group == "desktop" or tool.name.endswith("_job"))
            is_lasting = it.call.id in changes and it.call.name != "execute_command"
            is_pointless = is_recent or is_lasting or it.result.outcome == Code.DENIED
            if is_pointless and (it.result.failed or not may_repeat):
                calls.append(written_call(it.reply) or it.call)
            is_recent = is_recent and it.call.id not in changes
        return tuple(calls)

    def barred(self, writing: set[str]) -> Iterator[str]:
        """Yield the actions that may not be called now. `writing` has those that change files."""
        mentions, past, unread = self.scene.mentions, self.past, self._unread
        if self.record.kind == "question":
            yield from writing
        if self.is_retry or (self.first_scene.meant_tables and not self.record.changes):
            yield "find_tools"
        if unread:  # it would make up what it has not read
            yield "write_file"
        if len(unread) > 1 or (unread and mentions.new_files):  # one such file may be just the one to add to
            yield "append_text"
        if not past and any(map(is_table, mentions.meant_files)):
            yield "search_files"  # it would search for the task's words
        if not past and mentions.named_files and not unread:
            yield "read_file"  # it has been shown all that it would read
        if self.is_first and self.scene.may_mean_entry:
            yield from ("read_file", "for_each")
        if any(it.result.failed and it.call.name in _TABLE_TOOLS for it in past):
            yield "execute_command"  # it would try its SQL there, or write a program
        if any(it.call.name == "delete_path" and it.result.outcome == Code.DENIED for it in past):
            yield "delete_path"  # it would go through the same files one by one

    def narrowed(self, spec: ToolSpec) -> ToolSpec | None:
        """Take from a tool's only argument the choices that would repeat a call, or drop the tool."""
        spec = self._with_real_lines(spec)
        match list(spec.schema["properties"].items()):
            case [(name, {"enum": choices})]:
                made = [call.args for call in self.not_again if call.name == spec.name]
                if not (left := [choice for choice in choices if {name: choice} not in made]):
                    return None
                return replace(spec, schema=spec.schema | {"properties": {name: {"enum": left}}})
        return spec

    def closing(self) -> Iterator[str]:
        """Yield the last lines of the prompt, which a small model heeds most."""
        if self.is_first and self.scene.may_mean_entry:
            yield _ENTRY_HINT
        yield from self._changed_tables()
        if self.missing and self.record.kind == "change":
            yield f"Not there yet: {', '.join(self.missing)}"
        if self._should_look_again:
            yield "Nothing fits that. Look again with fewer conditions."
        if self.past and self.past[-1].result.failed:
            was_denied = self.past[-1].result.outcome == Code.DENIED
            yield "That was refused. Do not try it another way." if was_denied else "Correct the call."
        elif not self.is_first:
            if len(self.task) <= MAX_REPEATED_CHARACTERS:
                yield f"The task: {self.task}"
            if self.may_be_done:
                yield examples.ANSWER_NOW if self.has_news else examples.WHAT_IS_LEFT
            else:
                yield "Make the next call."

    def objection(self, known: list[str], reply: Reply) -> str:
        """Object to an answer or a file with numbers that the model worked out itself, if SQL could."""
        if reply.cut_off or not self.scene.meant_tables:
            return ""
        args = reply.calls[0].args if reply.calls else {"content": reply.text}
        text = str(args.get("content", "")) if isinstance(args, dict) else ""
        numbers = self.record.invented_numbers(text, known)
        return f"No tool gave {name_some(numbers)}. Work it out with SQL." if numbers else ""

    @property
    def _should_look_again(self) -> bool:
        """Tell whether the last call is the first that found nothing, which is most often its own fault."""
        found_nothing = [call.ended.found_nothing for call in self.record.calls]
        return found_nothing[-1:] == [True] and found_nothing.count(True) == 1

    @cached_property
    def _unread(self) -> list[str]:
        """Return the files that the task points to, until the model has looked at something or failed to."""
        has_looked = any(it.result.outcome in ("ok", Code.DENIED) for it in self.past)
        if has_looked or len(self.past) >= MAX_EARLY_STEPS:
            return []
        scene = self.first_scene
        meant = scene.mentions.likely_sources or [scene.tables[name].path for name in scene.meant_tables]
        return [path for path in meant if f"The text of {path}:" not in self.first_scene_text]

    def _with_real_lines(self, spec: ToolSpec) -> ToolSpec:
        """Have the next edit choose among a file's lines, if the last edit misquoted that file."""
        if not (self.past and spec.name == (last := self.past[-1]).call.name == "edit_file"):
            return spec
        path = last.call.args.get("path") if isinstance(last.call.args, dict) else None
        if last.result.outcome != Code.NOT_FOUND or not (lines := unique_lines(self.run, str(path))):
            return spec
        narrowed = {"path": {"enum": [path]}, "old": {"enum": lines}}
        return replace(spec, schema=spec.schema | {"properties": spec.schema["properties"] | narrowed})

    def _changed_tables(self) -> Iterator[str]:
        """Describe the tables that the last call changed or made, so that the model sees what it did."""
        last = self.record.calls[-1] if self.record.calls else None
        args = last.args if last and last.changed and isinstance(last.args, dict) else {}
        paths = [args.get(name) for name in ("path", "destination")]
        for name, table in self.scene.tables.items():
            if table.path in paths and table.columns and table != self.first_scene.tables.get(name):
                shown = untrusted_text(f"{table.heading(name)}\n{table.first_and_last_rows()}")
                yield self.run.gate.masker.text(shown)
