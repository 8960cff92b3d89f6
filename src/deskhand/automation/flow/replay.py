"""Runs a flow's steps in order, for one row after another."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from deskhand.automation.dialogs import find_window, read_dialogs
from deskhand.automation.document_status import OpenDocument
from deskhand.automation.driver import Driver, program_ended
from deskhand.automation.fields import find_fields
from deskhand.automation.flow import placeholders
from deskhand.automation.flow.file import COMMAND_ARGUMENTS, Flow, FlowStep, coerce, flow_error
from deskhand.automation.flow.locator import StepLocator
from deskhand.automation.flow.repair import describe_repair, suggest_selector
from deskhand.automation.flow.step_runner import EXPECT_MS, BoundStep, StepRunner, is_repeatable
from deskhand.automation.form import overwrite_guard
from deskhand.automation.input_table import Column, TableCell, name_key
from deskhand.automation.list_check import AUTOSAVE_SECONDS, JobCheck
from deskhand.automation.record_list import RowValues
from deskhand.automation.response import Tone, tone_of
from deskhand.automation.resume_ledger import JobTarget, Ledger
from deskhand.automation.row_loop import LateError, RowNotSent, RowRefused, SaveOutcome, TableRow
from deskhand.automation.window_cache import WindowCache
from deskhand.desktop.element import Window
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.redaction import SECRET
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.system.liveness import has_ended

# A step that fails with one of these has not acted.
_NOT_DONE = (
    Code.DENIED,
    Code.INVALID_ARGS,
    Code.NEEDS_FOREGROUND,
    Code.NOT_FOUND,
    Code.AMBIGUOUS_TARGET,
    Code.CONFLICT,
)
_ENTERS = ("ui_set_value", "ui_select", "ui_check", "ui_type")


class Replay:
    """Replays a flow as the row loop's `Destination`. With no table, it gets one empty row."""

    def __init__(
        self,
        call: Call,
        flow: Flow,
        given: Mapping[str, str],
        driver: Driver,
        columns: Mapping[str, Column] | None,
        *,
        may_ask_model: bool,
    ) -> None:
        self._call = call
        self._flow = flow
        self._given = {name_key(name): value for name, value in given.items()}
        self._may_ask_model = may_ask_model
        self._locator = StepLocator(call, flow, driver)
        self._runner = StepRunner(call, self._locator, driver, has_table=columns is not None)
        self._columns = {name_key(name): column for name, column in (columns or {}).items()}
        self._driver = driver
        self._check: JobCheck | None = None
        self._repeatable_count = len(list(takewhile(is_repeatable, flow.steps)))
        if unused := [name for name in given if name_key(name) not in map(name_key, flow.parameters)]:
            raise DeskhandError(
                Code.INVALID_ARGS,
                f"{flow.name} has no {{{{ {unused[0]} }}}}",
                f"it takes: {', '.join(flow.parameters) or 'no values'}",
            )

    def require_values(self, columns: Sequence[str]) -> None:
        """Raise unless every parameter has a value, a default or exactly one column."""
        keys = [name_key(column) for column in columns]
        # A default must not stand in for a column that is there under another name.
        spare = [each for each in columns if name_key(each) not in map(name_key, self._flow.parameters)]
        for step in self._flow.steps:
            for name in (name for name in step.names if name_key(name) not in self._given):
                if keys.count(name_key(name)) > 1:
                    raise flow_error(self._flow.name, step.line, f"{name} fits two columns", "rename one")
                if name_key(name) not in (*keys, *self._flow.defaults):
                    hint = f"pass --set {name}=VALUE" + (
                        f"; the columns are: {', '.join(columns)}" if keys else ""
                    )
                    raise flow_error(self._flow.name, step.line, f"{{{{ {name} }}}} has no value", hint)
                if name_key(name) not in keys and spare:
                    raise flow_error(
                        self._flow.name,
                        step.line,
                        f"{{{{ {name} }}}} has no column, and the column {spare[0]!r} is not used",
                        f"rename one of them, or give every row one value with --set {name}=VALUE",
                    )
        if spare:
            self._call.notes.append(f"no step uses these columns: {', '.join(spare)}")

    def preview_calls(self, row: TableRow) -> list[Data]:
        """Return the calls that a row would make, with secrets blanked."""
        values = self._values(row) | dict.fromkeys(self._flow.secrets, SECRET)
        return [
            {"line": s.line, "tool": s.name, "args": self._arguments(s, values)} for s in self._flow.steps
        ]

    def require_foreground(self) -> None:
        """Raise before any step if the flow presses keys, or it would stop with half its job done."""
        for step in self._flow.steps:
            if step.tool.name == "ui_press" and not self._driver.foreground:
                raise DeskhandError(
                    Code.NEEDS_FOREGROUND,
                    f"{self._flow.name}, line {step.line}: it presses real keys",
                    "pass --foreground",
                    {"line": step.line},
                )

    def repair_offer(self) -> Data:
        """Return the repair that the fallbacks found, if any were needed."""
        return {"repair": describe_repair(self._flow, self._locator.renamed)} if self._locator.renamed else {}

    def prepare(self, row: TableRow) -> None:
        """Take the leading steps that can be repeated without harm."""
        self._refuse_options(row)
        self._take(self._flow.steps[: self._repeatable_count], row)

    def _refuse_options(self, row: TableRow) -> None:
        """Stop before a row's first step if one of its values would be an option of a command."""
        for step in (step for step in self._flow.steps if step.tool.name in COMMAND_ARGUMENTS):
            command = step.args[COMMAND_ARGUMENTS[step.tool.name]]
            if name := placeholders.taken_for_option(command, self._values(row)):
                raise flow_error(
                    self._flow.name,
                    step.line,
                    f"{{{{ {name} }}}} starts with -, so the command would take it for an option",
                    f"put -- before it, or join it to its option, as in --name={{{{ {name} }}}}",
                )

    def send(self, row: TableRow) -> SaveOutcome:
        """Take the remaining steps. Only a check after the row's last value proves it saved."""
        taken = self._take(self._flow.steps[self._repeatable_count :], row)
        on_desktop = [at for at, bound in enumerate(taken) if bound.step.tool.effect == Effect.DESKTOP]
        # What was expected before the last value went in says nothing of the save.
        entries = [at for at in on_desktop if taken[at].step.tool.name in _ENTERS and taken[at].step.names]
        presses = [at for at in on_desktop if not is_repeatable(taken[at].step)]
        last_entry = max((at for at in entries if at < max(presses, default=0)), default=-1)
        first = next((at for at in presses if at > last_entry), on_desktop[0] if on_desktop else 0)
        is_checked = any(_has_check(bound.step) and bound.is_confirmed for bound in taken[first:])
        if on_desktop and not is_checked:
            return SaveOutcome()
        not_left = self._driver.desktop.editing.not_left if on_desktop else ""
        return SaveOutcome("every step passed", is_proven=True).unless(not_left)

    def after_row(self, row: TableRow) -> None:
        """Raise a late error about an earlier row, or have this row checked against the list."""
        self._driver.raise_late_error()
        if self._check:
            self._check.add(row)

    def verify(self) -> None:
        """Check this call's rows against the program's list."""
        if self._check:
            self._check.verify(self._driver.late_error)

    def finish(self) -> None:
        """Give a program that saves by itself a moment to write its document."""
        if self._check:
            self._check.count_unsaved(AUTOSAVE_SECONDS)

    def report(self, *, is_stopped: bool = False) -> Data:
        """Say how the rows were checked, if they went into a window."""
        return self._check.report(is_stopped=is_stopped) if self._check else {}

    def begin(self, ledger: Ledger, rows: Sequence[TableRow], *, may_act: bool) -> None:
        """Close the error at which an earlier run stopped, and hold the ledger against the program's list."""
        window = self._first_window
        if not (
            window
            and window.handle
            and self._driver.allows(self._flow.desktop_steps[0].tool.name, window.app)
        ):
            return
        desktop = self._driver.desktop
        if may_act and window.blocker:
            blockers = read_dialogs(desktop, [window.blocker])
            errors = [
                each for each in blockers if each.closer and tone_of(each.words) in (Tone.FAILURE, Tone.DOUBT)
            ]
            self._driver.close_notices(errors, EXPECT_MS / 1000, add_notes=True)
        cache = WindowCache(desktop)
        cache.track_program(window)
        root = desktop.read(window)
        cache.watch(root, [])
        columns = self._typed_columns()

        def record_of(row: TableRow) -> RowValues:
            cells = {key: TableCell(column.cells[row.number - 1], column) for key, column in columns.items()}
            return {key: cell for key, cell in cells.items() if cell.text.strip()}

        self._check = JobCheck(
            desktop,
            cache,
            ledger,
            OpenDocument(desktop, window),
            record_of,
            [*columns],
            self._call.notes,
            only_adds=False,
        )
        self._check.review(rows)
        due = [row for row in rows if not ledger.status(row.number)]
        # A flow that types straight into the form would put every row in the place of the record there.
        if may_act and len(due) > 1 and self._flow.steps[0].tool.name == "ui_set_value":
            cache.watch(root, [field for field in find_fields(root) if field.is_typed and field.is_showing])
            texts = [text for column in columns.values() for text in column.cells]
            overwrite_guard.refuse_to_overwrite(desktop, cache, texts)

    def _typed_columns(self) -> dict[str, Column]:
        """Return the columns whose cells are the whole value of a `ui_set_value` step, secrets aside."""
        values = (step.args.get("value", "") for step in self._flow.steps if step.tool.name == "ui_set_value")
        keys = set(map(_whole_parameter, values)) - self._given.keys() - self._flow.secrets
        return {key: column for key, column in self._columns.items() if key in keys}

    def cells(self) -> dict[str, list[str]]:
        """Return the columns that the ledger knows a row by: those that the steps use, secrets aside."""
        used = {name_key(name) for name in self._flow.parameters} - self._given.keys() - self._flow.secrets
        keys = used & self._columns.keys() or self._columns.keys()
        return {key: self._columns[key].identities() for key in keys}

    def target(self, path: Path) -> JobTarget:
        """Say where the rows go: through this flow, with these values, into its window's document."""
        constants = {name: value for name, value in self._given.items() if name not in self._flow.secrets}
        if self._first_window is None:
            return JobTarget("flow ", f"flow {path}", constants=constants)
        document = OpenDocument(self._driver.desktop, self._first_window)
        return JobTarget(
            "flow ", f"flow {path}", document.file_name, document.place, constants, document.process
        )

    @cached_property
    def _first_window(self) -> Window | None:
        """Find the first window that the flow works in, if it is open."""
        name = next((step.args["window"] for step in self._flow.desktop_steps if "window" in step.args), "")
        if not name or any(name_key(each) not in self._given for each in placeholders.names_in(name)):
            return None
        with suppress(DeskhandError):
            return find_window(self._driver.desktop, placeholders.filled(name, self._given))
        return None

    def _values(self, row: TableRow) -> dict[str, str]:
        return (
            self._flow.defaults | {name_key(column): cell for column, cell in row.cells.items()} | self._given
        )

    def _arguments(self, step: FlowStep, values: Mapping[str, str]) -> Data:
        args: Data = coerce(placeholders.filled(step.args, values), step.tool.input_schema)
        if name := COMMAND_ARGUMENTS.get(step.tool.name):
            args[name] = placeholders.filled_command(step.args[name], values)
        if step.tool.name == "write_file" and args["path"].lower().endswith(placeholders.CSV_SUFFIXES):
            args["content"] = placeholders.filled_csv(step.args["content"], args["path"], values)
        if step.tool.name == "edit_table" and isinstance(cells := step.args.get("cells"), dict):
            args["cells"] = {at: placeholders.filled_cell(cell, values) for at, cell in cells.items()}
        if step.tool.effect != Effect.EXTERNAL and "foreground" in step.tool.input_schema.get(
            "properties", {}
        ):
            args["foreground"] = self._driver.foreground  # Only the caller may allow real input.
        return args

    def _take(self, steps: Sequence[FlowStep], row: TableRow) -> list[BoundStep]:
        values, cells = self._values(row), [*row.cells.values(), *self._given.values()]
        taken = due = [self._bind(step, row, values, cells) for step in steps]
        while due:
            try:
                due = due[self._runner.run(due) :]
            except LateError:
                raise
            except DeskhandError as error:
                failed = next((each for each in due if each.step.line == error.details.get("line")), due[0])
                raise self._stop_error(failed, error, values) from error
        return taken

    def _bind(
        self, step: FlowStep, row: TableRow, values: Mapping[str, str], cells: Sequence[str]
    ) -> BoundStep:
        fallbacks, expect = placeholders.filled([step.fallbacks, step.expect], values)
        secrets = self._secret_arguments(step.args), self._secret_arguments(step.expect)
        args = self._arguments(step, values)
        return BoundStep(step, row, args, fallbacks, expect, *secrets, cells, self._value(step, args))

    def _value(self, step: FlowStep, args: Data) -> TableCell | None:
        """Return what a step enters. A column's cell is read with the rest of that column."""
        if step.name == "ui_check":
            checked = args.get("checked", True)
            switch = "yes" if checked else "no"
            return TableCell.alone(checked if isinstance(checked, str) else switch)
        if not isinstance(text := args.get("value"), str):
            return None
        key = _whole_parameter(step.args["value"])
        if key in self._columns and key not in self._given:
            return TableCell(text, self._columns[key])
        return TableCell.alone(text, step.args["value"])

    def _stop_error(self, bound: BoundStep, error: DeskhandError, values: Mapping[str, str]) -> DeskhandError:
        step, window = bound.step, self._locator.windows.get(bound.window or "")
        if window and error.code != Code.INTERRUPTED and has_ended(window.pid):
            error = program_ended(window)
        message = f"{self._flow.name}, line {step.line}, {step.name}: {error.message}"
        for name in self._flow.secrets & {name for name, value in values.items() if value}:
            message = message.replace(values[name], SECRET)
        stop = self._error_class(bound, error)(
            error.code, message, error.hint, error.details, arguments=error.arguments
        )
        stop.details |= {"line": step.line, "done": bound.done} | self.repair_offer()
        if bound.window and error.code not in (Code.DENIED, Code.INTERRUPTED, Code.NEEDS_FOREGROUND):
            with suppress(DeskhandError):
                image = self._call.invoke("ui_screenshot", {"window": bound.window})["image"]
                stop.details["screenshot"] = image
                stop.hint = "; ".join(filter(None, (stop.hint, f"the window as it was: {image}")))
        if self._may_ask_model and bound.window and "nearest" in error.details:
            stop.details |= self._suggested(step, bound.window)
        return stop

    def _error_class(self, bound: BoundStep, error: DeskhandError) -> type[DeskhandError]:
        """Choose the error's class. Past the first unrepeatable step, the row loop may conclude nothing."""
        at = self._flow.steps.index(bound.step)
        if at <= self._repeatable_count and isinstance(error, RowRefused):
            return RowRefused
        if at == self._repeatable_count and error.code in _NOT_DONE and not bound.done:
            return RowNotSent
        return DeskhandError

    def _suggested(self, step: FlowStep, window: str) -> Data:
        cached = self._locator.window(window, step.tool.name, 0, fresh=True)
        if not (cached and (selector := suggest_selector(self._call, self._flow, step, cached.root))):
            return {}
        return {
            "repair": describe_repair(
                self._flow, self._locator.renamed | {(step.args["window"], step.args["target"]): selector}
            )
        }

    def _secret_arguments(self, args: Data) -> tuple[str, ...]:
        """Return the names of the arguments that a secret goes into."""
        return tuple(
            key
            for key, value in args.items()
            if self._flow.secrets & set(map(name_key, placeholders.names_in(value)))
        )


def _has_check(step: FlowStep) -> bool:
    return bool(step.expect or step.changes or step.tool.name == "ui_wait")


def _whole_parameter(value: str) -> str:
    """Return the key of the parameter that a value consists of, or nothing if there is more to it."""
    names = [name_key(name) for name in placeholders.names_in(value)]
    return names[0] if len(names) == 1 and not placeholders.literal_parts(value).strip() else ""
