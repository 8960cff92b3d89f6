"""Runs a flow's steps in order, for one row after another."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from deskhand.automation.fields import name_key
from deskhand.automation.flow import placeholders, repairs
from deskhand.automation.flow.file import COMMAND_ARGUMENTS, Flow, Step, mistake, typed
from deskhand.automation.flow.outcome import Complaint
from deskhand.automation.flow.performer import Move, Performer, is_repeatable
from deskhand.automation.flow.stage import Stage
from deskhand.automation.program import ended, has_ended
from deskhand.automation.rows import NotSent, Refused, Row
from deskhand.desktop.session import Desktop
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.run import SECRET
from deskhand.gate.tool import Data

_NOT_DONE = (
    *(Code.DENIED, Code.INVALID_ARGS, Code.NEEDS_FOREGROUND),
    *(Code.NOT_FOUND, Code.AMBIGUOUS_TARGET, Code.CONFLICT),
)


class Replay:
    """A `Destination` for the row loop. With no table, it gets one empty row."""

    def __init__(
        self,
        call: Call,
        flow: Flow,
        given: Mapping[str, str],
        desktop: Callable[[], Desktop],
        *,
        foreground: bool,
        has_table: bool,
        may_ask: bool,
    ) -> None:
        self._call = call
        self._flow = flow
        self._given = {name_key(name): value for name, value in given.items()}
        self._foreground, self._may_ask = foreground, may_ask
        self._stage = Stage(call, flow, desktop, foreground)
        self._performer = Performer(call, self._stage, foreground, keeps=has_table)
        self._harmless = len(list(takewhile(is_repeatable, flow.steps)))
        if unused := [name for name in given if name_key(name) not in map(name_key, flow.parameters)]:
            hint = f"it takes: {', '.join(flow.parameters) or 'no values'}"
            raise DeskhandError(Code.INVALID_ARGS, f"{flow.name} has no {{{{ {unused[0]} }}}}", hint)

    def require_values(self, columns: Sequence[str]) -> None:
        keys = [name_key(column) for column in columns]
        # A default must not stand in for a column that is there under another name.
        spare = [each for each in columns if name_key(each) not in map(name_key, self._flow.parameters)]
        for step in self._flow.steps:
            for name in (name for name in step.names if name_key(name) not in self._given):
                if keys.count(name_key(name)) > 1:
                    raise mistake(self._flow.name, step.line, f"{name} fits two columns", "rename one")
                if name_key(name) not in (*keys, *self._flow.defaults):
                    hint = f"pass --set {name}=VALUE" + (
                        f"; the columns are: {', '.join(columns)}" if keys else ""
                    )
                    raise mistake(self._flow.name, step.line, f"{{{{ {name} }}}} has no value", hint)
                if name_key(name) not in keys and spare:
                    message = f"{{{{ {name} }}}} has no column, and the column {spare[0]!r} is not used"
                    hint = f"rename one of them, or give every row one value with --set {name}=VALUE"
                    raise mistake(self._flow.name, step.line, message, hint)
        if spare:
            self._call.notes.append(f"no step uses these columns: {', '.join(spare)}")

    def shown(self, row: Row) -> list[Data]:
        """The calls for one row, with secrets blanked."""
        values = self._values(row) | dict.fromkeys(self._flow.secrets, SECRET)
        return [
            {"line": s.line, "tool": s.name, "args": self._arguments(s, values)} for s in self._flow.steps
        ]

    def require_foreground(self) -> None:
        """Before any step, since a flow that stops at its keys has done half of its job."""
        for step in self._flow.steps if not self._foreground else ():
            if step.tool.name == "ui_press":
                message = f"{self._flow.name}, line {step.line}: it presses real keys"
                raise DeskhandError(Code.NEEDS_FOREGROUND, message, "pass --foreground", {"line": step.line})

    def offer(self) -> Data:
        """The repair that the fallbacks found, if any were needed."""
        return {"repair": repairs.repair(self._flow, self._stage.renamed)} if self._stage.renamed else {}

    def prepare(self, row: Row) -> None:
        self._take(self._flow.steps[: self._harmless], row)

    def send(self, row: Row) -> str | None:
        steps = self._flow.steps[self._harmless :]
        self._take(steps, row)
        acts = [at for at, step in enumerate(steps) if step.tool.effect == Effect.DESKTOP]
        checks = (
            (step.expect or step.changes or step.tool.name == "ui_wait" for step in steps[acts[0] :])
            if acts
            else ()
        )
        return "every step passed" if not acts or any(checks) else None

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

    def _take(self, steps: Sequence[Step], row: Row) -> None:
        values, cells = self._values(row), [*row.values(), *self._given.values()]
        moves = [self._move(step, values, cells) for step in steps]
        while moves:
            try:
                if moves := moves[self._performer.put(moves) :]:
                    self._performer.take(moves[0])
            except DeskhandError as error:
                raise self._stopped(moves[0], error, values) from error
            moves = moves[1:]

    def _move(self, step: Step, values: Mapping[str, str], cells: Sequence[str]) -> Move:
        fallbacks, expect = placeholders.filled([step.fallbacks, step.expect], values)
        secrets = self._secret(step.args), self._secret(step.expect)
        return Move(step, self._arguments(step, values), fallbacks, expect, *secrets, cells)

    def _stopped(self, move: Move, error: DeskhandError, values: Mapping[str, str]) -> DeskhandError:
        step, window = move.step, self._stage.windows.get(move.window or "")
        if window and error.code != Code.INTERRUPTED and has_ended(window.pid):
            error = ended(window)
        message = f"{self._flow.name}, line {step.line}, {step.name}: {error.message}"
        for name in self._flow.secrets & {name for name, value in values.items() if value}:
            message = message.replace(values[name], SECRET)
        stop = self._kind(move, error)(error.code, message, error.hint, error.details)
        stop.details |= {"line": step.line, "done": move.done} | self.offer()
        if move.window and error.code not in (Code.DENIED, Code.INTERRUPTED, Code.NEEDS_FOREGROUND):
            with suppress(DeskhandError):
                image = self._call.invoke("ui_screenshot", {"window": move.window})["image"]
                stop.details["screenshot"] = image
                stop.hint = "; ".join(filter(None, (stop.hint, f"the window as it was: {image}")))
        if self._may_ask and move.window and "nearest" in error.details:
            stop.details |= self._suggested(step, move.window)
        return stop

    def _kind(self, move: Move, error: DeskhandError) -> type[DeskhandError]:
        """What the row loop may conclude. Past the first step that cannot be repeated, that is nothing."""
        at = self._flow.steps.index(move.step)
        if at < self._harmless:
            return Refused if isinstance(error, Refused) else DeskhandError
        if at == self._harmless and isinstance(error, Complaint):
            return Refused
        return (
            NotSent if at == self._harmless and error.code in _NOT_DONE and not move.done else DeskhandError
        )

    def _suggested(self, step: Step, window: str) -> Data:
        scene = self._stage.scene(window, step.tool.name, 0, anew=True)
        if not (scene and (selector := repairs.suggestion(self._call, self._flow, step, scene.root))):
            return {}
        renamed = self._stage.renamed | {(step.args["window"], step.args["target"]): selector}
        return {"repair": repairs.repair(self._flow, renamed)}

    def _secret(self, args: Data) -> tuple[str, ...]:
        """The arguments that a secret goes into."""
        secrets = self._flow.secrets
        return tuple(
            key for key, value in args.items() if secrets & set(map(name_key, placeholders.names_in(value)))
        )
