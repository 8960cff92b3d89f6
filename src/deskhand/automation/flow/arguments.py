"""Works out the values of a flow's parameters for a row, and puts them into the arguments of its steps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from deskhand.automation.flow import placeholders
from deskhand.automation.flow.file import COMMAND_ARGUMENTS, coerce
from deskhand.automation.flow.step_runner import BoundStep
from deskhand.automation.flow.steps import (
    LINE_NUMBER,
    Branch,
    Flow,
    FlowEntry,
    FlowStep,
    LineLoop,
    ParameterUse,
    flow_error,
)
from deskhand.automation.input_table import Column, InputTable, TableCell, name_key
from deskhand.automation.records import RecordLayout, filled_lines
from deskhand.automation.row_loop import RowRefused, TableRow
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.redaction import SECRET
from deskhand.gate.tool import Data, Refers
from deskhand.i18n import joined, msg


class FlowArguments:
    """Gives each parameter its value: the caller's, else the row's cell, else the flow's default."""

    def __init__(
        self, flow: Flow, given: Mapping[str, str], columns: Mapping[str, Column], *, foreground: bool
    ) -> None:
        self._flow, self._foreground = flow, foreground
        self.given = {name_key(name): value for name, value in given.items()}
        parameters = set(map(name_key, flow.parameters))
        self.all_columns = {name_key(name): column for name, column in columns.items()}
        # The columns whose cells the steps get, by `name_key`.
        self.columns = {key: it for key, it in self.all_columns.items() if key in parameters - {*self.given}}
        self.line_columns = [it.name for key, it in self.columns.items() if key in flow.line_parameters]
        if unused := [name for name in given if name_key(name) not in parameters]:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{name} has no {{{{ {parameter} }}}}", name=flow.name, parameter=unused[0]),
                msg("it takes: {parameters}", parameters=joined(", ", flow.parameters))
                if flow.parameters
                else msg("it takes no values"),
            )

    def require_values(self, columns: Sequence[str], key: Sequence[str]) -> list[str]:
        """Raise unless every parameter has a value, a default or one column. Returns the unused columns."""
        keys, used = list(map(name_key, columns)), set(map(name_key, (*self._flow.parameters, *key)))
        # A default must not stand in for a column that is there under another name.
        spare = [each for each in columns if name_key(each) not in used]
        for use in (use for use in self._flow.uses if name_key(use.name) not in self.given):
            name = use.name
            if keys.count(name_key(name)) > 1:
                raise self._error(use, msg("{name} fits two columns", name=name), msg("rename one"))
            if name_key(name) not in (*keys, *self._flow.defaults):
                hint = msg("pass --set {name}=VALUE", name=name)
                if keys:
                    hint = joined(
                        "; ", [hint, msg("the columns are: {columns}", columns=joined(", ", columns))]
                    )
                raise self._error(use, msg("{{{{ {name} }}}} has no value", name=name), hint)
            if name_key(name) not in keys and spare:
                raise self._error(
                    use,
                    msg(
                        "{{{{ {name} }}}} has no column, and the column {column!r} is not used",
                        name=name,
                        column=spare[0],
                    ),
                    msg(
                        "rename one of them, as `deskhand flow match` does, "
                        "or give every row one value with --set {name}=VALUE",
                        name=name,
                    ),
                )
        return spare

    def _error(self, use: ParameterUse, message: str, hint: str) -> DeskhandError:
        return flow_error(self._flow.name, use.line, message, hint, step=use.step)

    def mapping(self) -> dict[str, str]:
        """Say for each column that is used where its cells go first."""
        places = {name_key(use.name): use.place for use in reversed(self._flow.uses)}
        return {column.name: places[key] for key, column in self.columns.items()}

    def of_row(self, row: TableRow) -> dict[str, str]:
        """Return the values for a row, by `name_key`."""
        cells = {key: row.cells[column.name] for key, column in self.columns.items()}
        return self._flow.defaults | cells | self.given

    def of_lines(self, row: TableRow) -> list[dict[str, str]]:
        """Return for each line of a record the values that are its own. With no table there is one line."""
        names = self.line_columns
        lines = filled_lines(row, names) if names and row.lines else row.lines or [row]
        return [
            {name_key(name): line.cells[name] for name in names} | {LINE_NUMBER: str(number)}
            for number, line in enumerate(lines, 1)
        ]

    def bind(self, step: FlowStep, row: TableRow, values: Mapping[str, str]) -> BoundStep:
        """Put values into a step."""
        fallbacks = [
            (placeholders.filled_selector if isinstance(each, str) else placeholders.filled)(each, values)
            for each in step.fallbacks
        ]
        expect = placeholders.filled(step.expect, values)
        if "target" in expect:
            expect["target"] = placeholders.filled_selector(step.expect["target"], values)
        secrets = self._secret_arguments(step.args), self._secret_arguments(step.expect)
        args = self._arguments(step, values)
        cells = [*(cell for each in row.lines or [row] for cell in each.cells.values()), *self.given.values()]
        return BoundStep(step, row, args, fallbacks, expect, *secrets, cells, self._value(step, args))

    def refuse_options(self, step: FlowStep, values: Mapping[str, str]) -> None:
        """Raise if a command would take one of these values for an option."""
        command = step.args.get(COMMAND_ARGUMENTS.get(step.tool.name, ""), "")
        unknown = dict.fromkeys(map(name_key, placeholders.names_in(command)), "")
        if name := placeholders.taken_for_option(command, {**unknown, **values}):
            raise flow_error(
                self._flow.name,
                step.line,
                msg("{{{{ {name} }}}} starts with -, so the command would take it for an option", name=name),
                msg("put -- before it, or join it to its option, as in --name={{{{ {name} }}}}", name=name),
            )

    def refuse_moving_keys(self, values: Mapping[str, str]) -> None:
        """Raise if the flow moves among cells by keys, and a value that it types holds such a key."""
        for step in self._typed_among_cells:
            for name in step.names:
                if set(values.get(name_key(name), "")) & set("\t\r\n"):
                    message = msg(
                        "{name} holds a tab or a line break, which would move on to another cell", name=name
                    )
                    raise RowRefused(
                        Code.INVALID_ARGS,
                        msg(
                            "{name}, line {line}: {message}",
                            name=self._flow.name,
                            line=step.line,
                            message=message,
                        ),
                    )

    @cached_property
    def _typed_among_cells(self) -> list[FlowStep]:
        steps = self._flow.steps
        pressed = {
            key for it in steps if it.tool.name == "ui_press" for key in it.args["keys"].lower().split()
        }
        typing = [step for step in steps if step.tool.name == "ui_type" and "target" not in step.args]
        return typing if pressed & {"tab", "down"} else []

    def preview_calls(self, row: TableRow) -> list[Data]:
        """Return the calls that a row may make. Secrets are blanked, and kept values stay placeholders."""
        names = (name for step in self._flow.steps for name in placeholders.names_in(step.keep))
        kept = {name_key(name): f"{{{{ {name} }}}}" for name in names}
        return list(self._preview(self._flow.body, row, self.of_row(row) | kept, {}))

    def _preview(
        self, entries: Sequence[FlowEntry], row: TableRow, values: dict[str, str], within: Data
    ) -> Iterator[Data]:
        values = values | dict.fromkeys(self._flow.secrets, SECRET)
        for entry in entries:
            if isinstance(entry, FlowStep):
                call = {"line": entry.line, "tool": entry.name, "args": self._arguments(entry, values)}
                yield call | ({"keep": entry.keep} if entry.keep else {}) | within
            elif isinstance(entry, Branch):
                shown = self._arguments(entry.condition, values)
                for word, body in (("if", entry.then), ("unless", entry.otherwise)):
                    conditions = [*within.get(word, ()), shown]
                    yield from self._preview(body, row, values, within | {word: conditions})
            elif isinstance(entry, LineLoop):
                for number, own in enumerate(self.of_lines(row), 1):
                    yield from self._preview(entry.body, row, values | own, within | {"for_line": number})
            else:
                reason = placeholders.filled(entry.reason, values)
                yield {"line": entry.line, "tool": "skip", "args": {"reason": reason}} | within

    def _arguments(self, step: FlowStep, values: Mapping[str, str]) -> Data:
        args: Data = coerce(placeholders.filled(step.args, values), step.tool.input_schema)
        for name, mark in step.tool.marked(Refers).items():
            if mark == Refers.TARGET and name in args:
                args[name] = placeholders.filled_selector(step.args[name], values)
        if name := COMMAND_ARGUMENTS.get(step.tool.name, ""):
            args[name] = placeholders.filled_command(step.args[name], values)
        if step.tool.name == "write_file" and args["path"].lower().endswith(placeholders.CSV_SUFFIXES):
            args["content"] = placeholders.filled_csv(step.args["content"], args["path"], values)
        if step.tool.name == "edit_table" and isinstance(cells := step.args.get("cells"), dict):
            args["cells"] = {at: placeholders.filled_cell(cell, values) for at, cell in cells.items()}
        if step.tool.name == "query_table":
            args["sql"] = placeholders.filled_sql(step.args["sql"], values)
        has_foreground = "foreground" in step.tool.input_schema.get("properties", {})
        if has_foreground and step.tool.effect != Effect.EXTERNAL:
            args["foreground"] = self._foreground  # Only the caller may allow real input.
        return args

    def _value(self, step: FlowStep, args: Data) -> TableCell | None:
        """Return what a step enters. A column's cell is read with the rest of that column."""
        if step.name == "ui_check":
            checked = args.get("checked", True)
            switch = "yes" if checked else "no"
            return TableCell.alone(checked if isinstance(checked, str) else switch)
        if not isinstance(text := args.get("value"), str):
            return None
        if column := self.columns.get(whole_parameter(step.args["value"])):
            return TableCell(text, column)
        return TableCell.alone(text, step.args["value"])

    def _secret_arguments(self, args: Data) -> tuple[str, ...]:
        """Return the names of the arguments that a secret goes into."""
        return tuple(
            key
            for key, value in args.items()
            if self._flow.secrets & set(map(name_key, placeholders.names_in(value)))
        )


def record_layout(flow: Flow, given: Iterable[str], key: Sequence[str], table: InputTable) -> RecordLayout:
    """Work out which columns are a record's lines: those that only the steps for a line use."""
    used = set(map(name_key, flow.parameters)) - set(map(name_key, given))
    lines = [name for name in table.columns if name_key(name) in used & flow.line_parameters]
    lines = [name for name in lines if name_key(name) not in map(name_key, key)]
    for loop in flow.loops[:1]:
        columns = msg("the columns are: {columns}", columns=joined(", ", table.columns))
        if not key:
            message = msg("`for_each_line` needs a `key`, to tell which rows belong to one record")
            hint = msg(
                "name the column that does, as `key` in the file or in the call; {columns}", columns=columns
            )
            raise flow_error(flow.name, loop.line, message, hint)
        if not lines:
            message = msg("no column is used by the steps of `for_each_line` alone, so a record has no lines")
            raise flow_error(flow.name, loop.line, message, columns)
    return RecordLayout.of(table, key, lines, [name for name in table.columns if name_key(name) not in used])


def whole_parameter(value: str) -> str:
    """Return the key of the parameter that a value consists of, or nothing if there is more to it."""
    names = [name_key(name) for name in placeholders.names_in(value)]
    return names[0] if len(names) == 1 and not placeholders.literal_parts(value).strip() else ""
