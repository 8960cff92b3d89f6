"""Runs a flow's steps in order, for one row after another."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from operator import methodcaller
from pathlib import Path

from deskhand.automation.dialogs import find_window, read_dialogs
from deskhand.automation.document_status import OpenDocument
from deskhand.automation.driver import Driver, program_ended
from deskhand.automation.fields import find_fields
from deskhand.automation.flow import placeholders
from deskhand.automation.flow.arguments import FlowArguments, whole_parameter
from deskhand.automation.flow.file import COMMAND_ARGUMENTS
from deskhand.automation.flow.locator import StepLocator
from deskhand.automation.flow.repair import describe_repair, suggest_selector
from deskhand.automation.flow.row_replay import RowReplay
from deskhand.automation.flow.step_runner import EXPECT_MS, BoundStep, StepRunner, is_repeatable
from deskhand.automation.flow.steps import Flow, FlowEntry, FlowStep, LineLoop, walk
from deskhand.automation.form import overwrite_guard
from deskhand.automation.input_table import Column, InputTable, TableCell, name_key
from deskhand.automation.list_check import AUTOSAVE_SECONDS, JobCheck
from deskhand.automation.record_list import RowValues
from deskhand.automation.records import line_identities
from deskhand.automation.response import Tone, tone_of
from deskhand.automation.resume_ledger import JobTarget, Ledger
from deskhand.automation.row_loop import RowNotSent, RowRefused, RowSkipped, SaveOutcome, TableRow
from deskhand.automation.window_cache import WindowCache
from deskhand.desktop.element import Window
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect
from deskhand.gate.redaction import SECRET
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.i18n import edited, joined, msg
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

    _current: RowReplay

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
        self._arguments = FlowArguments(flow, given, columns or {}, foreground=driver.foreground)
        self._given = self._arguments.given
        self._may_ask_model = may_ask_model
        self._locator = StepLocator(call, flow, driver)
        self._runner = StepRunner(call, self._locator, driver, has_table=columns is not None)
        self._driver = driver
        self._check: JobCheck | None = None
        self._repeatable_count = len(list(takewhile(_is_wholly_repeatable, flow.body)))
        self._is_sending = False

    def require_values(self, columns: Sequence[str], key: Sequence[str]) -> None:
        """Raise unless every parameter has a value, a default or exactly one column."""
        if spare := self._arguments.require_values(columns, key):
            self._call.notes.append(msg("no step uses these columns: {columns}", columns=joined(", ", spare)))

    def preview(self, row: TableRow | None) -> Data:
        """Return where each column goes, and the calls that this row may make."""
        calls = self._arguments.preview_calls(row) if row else []
        return {"calls": calls} | (
            {"mapping": self._arguments.mapping()} if self._arguments.all_columns else {}
        )

    def run_once(self) -> Data:
        """Take the steps once. Returns their number, the kept values, jobs' results and a skip's reason."""
        row, result = TableRow(1, {}, is_last=True), {}
        try:
            self.prepare(row)
            self.send(row)
        except RowSkipped as skip:
            result["skip"] = skip.message
        names = (name for step in self._flow.steps for name in placeholders.names_in(step.keep))
        shown = self._current.kept.keys() - self._flow.secrets
        kept = {name: self._current.kept[name_key(name)] for name in names if name_key(name) in shown}
        jobs = [job for bound in self._current.taken for job in _jobs_of(bound)]
        extras = {name: value for name, value in (("kept", kept), ("jobs", jobs)) if value}
        return {"steps": len(self._current.taken), **result, **extras}

    def require_foreground(self) -> None:
        """Raise before any step if the flow presses keys, or it would stop with half its job done."""
        for step in self._flow.steps:
            if step.tool.name == "ui_press" and not self._driver.foreground:
                raise DeskhandError(
                    Code.NEEDS_FOREGROUND,
                    msg("{name}, line {line}: it presses real keys", name=self._flow.name, line=step.line),
                    "pass --foreground",
                    {"line": step.line},
                )

    def repair_offer(self) -> Data:
        """Return the repair that the fallbacks found, if any were needed."""
        return {"repair": describe_repair(self._flow, self._locator.renamed)} if self._locator.renamed else {}

    def prepare(self, row: TableRow) -> None:
        """Take the leading steps that can be repeated without harm."""
        self._current = RowReplay(row, self._arguments, self._runner, self._conceal, self._stop_error)
        self._is_sending = False
        self._refuse_values(row)
        self._current.take(self._flow.body[: self._repeatable_count])

    def _refuse_values(self, row: TableRow) -> None:
        """Stop before a row's first step if one of its values would be an option, or move the focus."""
        commands = [step for step in self._flow.steps if step.tool.name in COMMAND_ARGUMENTS]
        lines = self._arguments.of_lines(row) if self._flow.loops else []
        for line in lines or [{}]:
            values = self._arguments.of_row(row) | line
            self._arguments.refuse_moving_keys(values)
            for step in commands:
                self._arguments.refuse_options(step, values)

    def _conceal(self, kept: Mapping[str, str]) -> None:
        self._call.redact(value for key, value in kept.items() if key in self._flow.secrets)

    def send(self, row: TableRow) -> SaveOutcome:
        """Take the remaining steps. Only a check after the row's last value proves it saved."""
        self._is_sending, prepared = True, len(self._current.taken)
        self._current.take(self._flow.body[self._repeatable_count :])
        taken = self._current.taken[prepared:]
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
        return SaveOutcome(msg("every step passed"), is_proven=True).unless(not_left or _blind_entry(taken))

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
        first = self._flow.body[0]
        # A flow that types straight into the form would put every row in the place of the record there.
        if may_act and len(due) > 1 and isinstance(first, FlowStep) and first.tool.name == "ui_set_value":
            cache.watch(root, [field for field in find_fields(root) if field.is_typed and field.is_showing])
            texts = [text for column in columns.values() for text in column.cells]
            overwrite_guard.refuse_to_overwrite(desktop, cache, texts)

    def _typed_columns(self) -> dict[str, Column]:
        """Return the columns whose cells every row enters whole with `ui_set_value`, secrets aside."""
        steps = (each for each in self._flow.body if isinstance(each, FlowStep))
        values = (step.args.get("value", "") for step in steps if step.tool.name == "ui_set_value")
        keys = set(map(whole_parameter, values)) - self._flow.secrets
        return {key: column for key, column in self._arguments.columns.items() if key in keys}

    def cells(self, table: InputTable, key: Sequence[str]) -> dict[str, list[str]]:
        """Return the columns that the ledger knows a row by: the key and those in use, secrets aside."""
        columns = self._arguments.all_columns
        used = self._arguments.columns.keys() - self._flow.secrets | set(map(name_key, key))
        in_lines = sorted(used & self._flow.line_parameters - set(map(name_key, key)))
        named = [*map(table.column_named, key)]
        lines = line_identities(table.all_rows, {name: columns[name] for name in in_lines}, named)
        return {name: columns[name].identities() for name in used or columns} | lines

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

    def _stop_error(self, current: RowReplay, bound: BoundStep, error: DeskhandError) -> DeskhandError:
        step, window, values = bound.step, self._locator.windows.get(bound.window or ""), current.values
        if window and error.code != Code.INTERRUPTED and has_ended(window.pid):
            error = program_ended(window)
        where = msg("{flow}, line {line}, {step}", flow=self._flow.name, line=step.line, step=step.name)
        if current.line_number:
            where = msg(
                "{where}, for the record's line {line_number}", where=where, line_number=current.line_number
            )
        message = msg("{subject}: {detail}", subject=where, detail=error.message)
        for name in self._flow.secrets & {name for name, value in values.items() if value}:
            message = edited(message, methodcaller("replace", values[name], SECRET))
        stop = self._error_class(current, bound, error)(
            error.code, message, error.hint, error.details, arguments=error.arguments
        )
        stop.details |= {"line": step.line, "done": bound.done} | self.repair_offer()
        if bound.window and error.code not in (Code.DENIED, Code.INTERRUPTED, Code.NEEDS_FOREGROUND):
            with suppress(DeskhandError):
                image = self._call.invoke("ui_screenshot", {"window": bound.window})["image"]
                stop.details["screenshot"] = image
                stop.hint = joined(
                    "; ", filter(None, (stop.hint, msg("the window as it was: {image}", image=image)))
                )
        if self._may_ask_model and bound.window and "nearest" in error.details:
            stop.details |= self._suggested(step, bound.window)
        return stop

    def _error_class(self, current: RowReplay, bound: BoundStep, error: DeskhandError) -> type[DeskhandError]:
        """Choose the error's class. Past the first unrepeatable step, the row loop may conclude nothing."""
        if current.has_acted:
            return DeskhandError
        if isinstance(error, RowRefused):
            return RowRefused
        is_harmless = is_repeatable(bound.step) or (error.code in _NOT_DONE and not bound.done)
        return RowNotSent if self._is_sending and is_harmless else DeskhandError

    def _suggested(self, step: FlowStep, window: str) -> Data:
        cached = self._locator.window(window, step.tool.name, 0, fresh=True)
        if not (cached and (selector := suggest_selector(self._call, self._flow, step, cached.root))):
            return {}
        return {
            "repair": describe_repair(
                self._flow, self._locator.renamed | {(step.args["window"], step.args["target"]): selector}
            )
        }


def _jobs_of(bound: BoundStep) -> list[Data]:
    """Return the results of the tables that a step has entered, itself or through another flow."""
    if bound.step.tool.name not in ("fill_form", "run_flow") or bound.args.get("dry_run"):
        return []
    return [bound.result] if "rows" in bound.result else bound.result.get("jobs", [])


def _blind_entry(taken: Sequence[BoundStep]) -> str:
    """Name a value that was typed blind, and that no later step has seen in the window."""
    for at, bound in enumerate(taken):
        awaited = [each.args if each.step.tool.name == "ui_wait" else each.expect for each in taken[at:]]
        is_seen = any(bound.args.get("text", "") in each.get("text", "") for each in awaited)
        if bound.is_blind and bound.step.names and not is_seen:
            return msg("{name} was typed where it cannot be read back", name=bound.step.names[0])
    return ""


def _has_check(step: FlowStep) -> bool:
    return bool(step.expect or step.changes or step.tool.name == "ui_wait")


def _is_wholly_repeatable(entry: FlowEntry) -> bool:
    """Return whether an entry can be taken twice without harm, whichever way it goes."""
    return not any(
        isinstance(each, LineLoop) or (isinstance(each, FlowStep) and not is_repeatable(each))
        for each in walk([entry])
    )
