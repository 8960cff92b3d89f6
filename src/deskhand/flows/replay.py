"""Runs a flow's steps, each as a tool call under the policy."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from deskhand.errors import Code, DeskhandError
from deskhand.flows import placeholders, wording
from deskhand.flows.fields import name_key
from deskhand.flows.file import COMMAND_ARGUMENTS, Flow, Step, mistake, typed
from deskhand.flows.rows import NotSent, Refused, Row
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.run import SECRET
from deskhand.gate.tool import Data

# Doing one of these twice is the same as doing it once.
_REPEATABLE = ("ui_set_value", "ui_select", "ui_check", "ui_focus", "ui_focus_window", "make_directory")
_NOT_DONE = (Code.DENIED, Code.INVALID_ARGS, Code.NEEDS_FOREGROUND, Code.NOT_FOUND, Code.AMBIGUOUS_TARGET)
_SAID = re.compile(r'^\s*(?:label|img|alert) "(.*)"', re.MULTILINE)  # in a dialog's snapshot


class _Complaint(DeskhandError):
    """A step opened an error dialog that the flow does not expect."""


class Replay:
    """A `Destination` for the row loop. With no table, it gets one empty row."""

    def __init__(self, call: Call, flow: Flow, given: Mapping[str, str], foreground: bool) -> None:
        self._call = call
        self._flow = flow
        self._given = {name_key(name): value for name, value in given.items()}
        self._foreground = foreground
        self._targets: dict[int, int] = {}  # by step, which of its selectors worked last
        self._harmless = len(list(takewhile(_is_repeatable, flow.steps)))
        if unused := [name for name in given if name_key(name) not in map(name_key, flow.parameters)]:
            hint = f"it takes: {', '.join(flow.parameters) or 'no values'}"
            raise DeskhandError(Code.INVALID_ARGS, f"{flow.name} has no {{{{ {unused[0]} }}}}", hint)

    def require_values(self, columns: Sequence[str]) -> None:
        keys = [name_key(column) for column in columns]
        for step in self._flow.steps:
            for name in (name for name in step.names if name_key(name) not in self._given):
                if keys.count(name_key(name)) > 1:
                    raise mistake(self._flow.name, step.line, f"{name} fits two columns", "rename one")
                if name_key(name) not in (*keys, *self._flow.defaults):
                    hint = f"pass --set {name}=VALUE" + (
                        f"; the columns are: {', '.join(columns)}" if keys else ""
                    )
                    raise mistake(self._flow.name, step.line, f"{{{{ {name} }}}} has no value", hint)

    def shown(self, row: Row) -> list[Data]:
        """The calls for one row, with secrets blanked."""
        values = self._values(row) | dict.fromkeys(self._flow.secrets, SECRET)
        return [
            {"line": s.line, "tool": s.name, "args": self._arguments(s, values)} for s in self._flow.steps
        ]

    def prepare(self, row: Row) -> None:
        for step in self._flow.steps[: self._harmless]:
            self._take(step, self._values(row), row)

    def send(self, row: Row) -> str | None:
        steps = self._flow.steps[self._harmless :]
        for step in steps:
            try:
                self._take(step, self._values(row), row)
            except DeskhandError as error:
                facts = (error.code, error.message, error.hint, error.details)
                if step is steps[0] and isinstance(error, _Complaint):
                    raise Refused(*facts) from error
                if step is steps[0] and error.code in _NOT_DONE and not error.details.get("done"):
                    raise NotSent(*facts) from error
                raise
        acts = [at for at, step in enumerate(steps) if step.tool.effect == Effect.DESKTOP]
        checked = not acts or any(step.expect or step.tool.name == "ui_wait" for step in steps[acts[0] :])
        return "every step passed" if checked else None

    def finish(self) -> None:
        pass

    def _values(self, row: Row) -> dict[str, str]:
        return self._flow.defaults | {name_key(column): cell for column, cell in row.items()} | self._given

    def _arguments(self, step: Step, values: Mapping[str, str]) -> Data:
        schema = step.tool.input_schema
        args: Data = typed(placeholders.filled(step.args, values), schema)
        if name := COMMAND_ARGUMENTS.get(step.tool.name):
            args[name] = placeholders.filled_command(step.args[name], values)
        if step.tool.effect != Effect.EXTERNAL and "foreground" in schema.get("properties", {}):
            args["foreground"] = self._foreground  # the caller's to give, not the file's
        return args

    def _take(self, step: Step, values: Mapping[str, str], row: Row) -> None:
        done = False
        try:
            args = self._arguments(step, values)
            data = self._invoke(step, args, values)
            done = True
            self._check(step, data, [*row.values(), *self._given.values()])
            if step.expect:
                window = {"window": args["window"]} if "window" in args else {}
                expect = window | placeholders.filled(step.expect, values)
                self._call.invoke("ui_wait", expect, secrets=self._secret(step.expect))
        except DeskhandError as error:
            error.message = f"{self._flow.name}, line {step.line}, {step.name}: {error.message}"
            for name in self._flow.secrets & {name for name, value in values.items() if value}:
                error.message = error.message.replace(values[name], SECRET)
            error.details |= {"line": step.line, "done": done}
            raise

    def _invoke(self, step: Step, args: Data, values: Mapping[str, str]) -> Data:
        secrets = self._secret(step.args)
        if not step.fallbacks:
            return self._call.invoke(step.name, args, secrets=secrets)
        targets = [args["target"], *placeholders.filled(step.fallbacks, values)]
        last = self._targets.get(id(step), 0)
        misses = []
        for at in sorted(range(len(targets)), key=lambda each: each != last):
            try:
                data = self._call.invoke(step.name, args | {"target": targets[at]}, secrets=secrets)
            except DeskhandError as error:
                if error.code != Code.NOT_FOUND or "options" in error.details:  # the target is there
                    raise
                misses.append(error)
                continue
            if at != last:
                self._call.notes.append(f'line {step.line}: "{targets[last]}" is gone; used "{targets[at]}"')
            self._targets[id(step)] = at
            return data
        raise misses[0]

    def _check(self, step: Step, data: Data, cells: list[str]) -> None:
        if step.tool.name == "execute_command" and data["exit_code"] != step.exit_code:
            hint = f"if that is as it should be, add `expect: {{exit_code: {data['exit_code']}}}`"
            raise DeskhandError(
                Code.FAILED, f"it exited with {data['exit_code']}", hint, {"output": data["output"]}
            )
        if step.tool.effect != Effect.DESKTOP:
            return
        if data.get("delivery") == "uncertain":
            raise DeskhandError(Code.NOT_VERIFIED, "it was sent, but the program has not answered")
        for window in data.get("opened", ()):
            said = ": ".join([window["title"], *_SAID.findall(window["text"])])
            failed = wording.tone(wording.without(said, cells)) == wording.Tone.FAILURE and not wording.asks(
                said
            )
            if failed and "textbox" not in window["text"] and not self._awaits(step, said):
                raise _Complaint(
                    Code.FAILED, f'the program said "{said}"', "close its dialog", {"words": said}
                )

    def _awaits(self, step: Step, said: str) -> bool:
        return any(
            str(step.expect.get(key, "\0")).casefold() in said.casefold() for key in ("text", "window")
        )

    def _secret(self, args: Data) -> tuple[str, ...]:
        """The arguments that a secret goes into."""
        secrets = self._flow.secrets
        return tuple(
            key for key, value in args.items() if secrets & set(map(name_key, placeholders.names_in(value)))
        )


def _is_repeatable(step: Step) -> bool:
    return step.tool.effect == Effect.READ or step.tool.name in _REPEATABLE
