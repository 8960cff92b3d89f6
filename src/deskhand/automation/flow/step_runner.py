"""Takes a flow's steps: locates each target, acts on it, and waits for what the step expects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field

from deskhand.automation.dialogs import Dialog, read_dialogs
from deskhand.automation.driver import Driver
from deskhand.automation.fields import Field
from deskhand.automation.flow.cell_checks import CellChecks
from deskhand.automation.flow.locator import FlowWindow, StepLocator
from deskhand.automation.flow.steps import LINE_NUMBER, Anchor, FlowStep
from deskhand.automation.input_table import TableCell, name_key
from deskhand.automation.response import (
    ProgramResponse,
    Tone,
    admits_save,
    is_rejection,
    mask_cells,
    tone_of,
)
from deskhand.automation.row_loop import SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import Element
from deskhand.desktop.selectors import Selector
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import Data
from deskhand.i18n import msg

EXPECT_MS = 10_000
CONDITION_MS = 500  # What the step before has caused may take a moment to show.
ERROR_WATCH_SECONDS = 0.2  # For a step that expects nothing.

# Doing one of these twice is the same as doing it once.
_REPEATABLE = ("ui_set_value", "ui_select", "ui_check", "ui_focus", "ui_focus_window", "make_directory")
_TARGETED_TOOLS = (
    "ui_set_value",
    "ui_select",
    "ui_check",
    "ui_toggle",
    "ui_focus",
    "ui_click",
    "ui_type",
    "ui_expand",
)
_SETS_KINDS = {
    "ui_set_value": ("text", "number", "date", "choice"),
    "ui_select": ("choice", "radio"),
    "ui_check": ("check",),
}


@dataclass
class BoundStep:
    """Holds a step with one row's values put in."""

    step: FlowStep
    row: TableRow
    args: Data
    fallbacks: list[str | Anchor]
    expect: Data
    secrets: tuple[str, ...]  # The call's arguments that hold a secret.
    expected_secrets: tuple[str, ...]  # The expectation's arguments that hold a secret.
    cells: Sequence[str]
    value: TableCell | None  # What it enters, with the column that this comes from.
    line_number: int = 0  # Of the record's line that it enters.
    is_blind: bool = False  # It typed where nothing can be read back.
    done: bool = False
    result: Data = dataclass_field(default_factory=dict)  # Of its tool.
    is_confirmed: bool = True  # What met its `expect` was more than words that could be a refusal.

    @property
    def window(self) -> str | None:
        """Return the name of the window that the step works in, if it has one."""
        return self.args.get("window") if self.step.tool.effect == Effect.DESKTOP else None

    @property
    def is_by_row(self) -> bool:
        """Return whether its target is named by a row, which the step's tool looks for."""
        return "target" in self.args and bool(Selector.parse(self.args["target"]).row_parts)

    @property
    def sets_first_line(self) -> bool:
        """Return whether it puts a value into a record's first line, and finds that row by its number."""
        is_first = self.step.name == "ui_set_value" and self.line_number == 1 and bool(self.args["value"])
        return is_first and self.is_by_row and LINE_NUMBER in map(name_key, self.step.names)

    def is_unexpected_error(self, dialog: Dialog) -> bool:
        """Return whether a dialog is an error message that the step does not expect."""
        awaited = [self.expect[key].casefold() for key in ("text", "window") if key in self.expect]
        is_awaited = any(each in dialog.words.casefold() for each in awaited)
        return not dialog.has_fields and dialog.is_error(self.cells) and not is_awaited


def is_repeatable(step: FlowStep) -> bool:
    """Return whether a step can be taken twice without harm."""
    return step.tool.effect == Effect.READ or step.tool.name in _REPEATABLE


class StepRunner:
    """Takes each step through its tool, or with a table through the driver where the policy allows."""

    def __init__(self, call: Call, locator: StepLocator, driver: Driver, *, has_table: bool) -> None:
        self._call, self._locator, self._driver, self._has_table = call, locator, driver, has_table
        # What the fields that were set since the last command read back as.
        self._entered: dict[Field, tuple[FlowWindow, str]] = {}
        self._cells = CellChecks(driver)
        self._used: dict[int, int] = {}  # By line, which of its selectors worked last.

    def run(self, steps: Sequence[BoundStep]) -> int:
        """Take the first step, or the run of fields that it begins. Returns how many steps were taken."""
        if self._has_table and (filled := self._fill(steps)):
            return filled
        first = steps[0]
        window, element = self._locate(first)
        field = self._field_of(first, window, element) if self._has_table and window and element else None
        if window and field and first.value:
            self._enter(window, {field: first.value}, [first])
        else:
            self._guard_cells(first, window)
            self._take(first, window, element)
            if first.step.tool.name in ("ui_press", "ui_click"):
                self._cells.after_leaving()
        return 1

    def holds(self, condition: BoundStep) -> bool:
        """Return whether a window shows what an `if` asks about. A program that does not answer raises."""
        try:
            self._driver.invoke("ui_wait", {"timeout_ms": CONDITION_MS} | condition.args, condition.secrets)
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:
                raise
            name = condition.args.get("window")
            if name and (window := self._driver.desktop.find_window(name)) and not window.responding:
                message = msg("{window} does not answer, so what it shows is not known", window=window)
                raise DeskhandError(Code.TIMEOUT, message, msg("wait until its program is free")) from error
            return False
        return True

    def require_no_lines(self, beyond: Sequence[BoundStep]) -> None:
        """Raise if these steps, which are bound for the lines after a record's last, would find lines."""
        # A loop may end by closing the window of its grid.
        with suppress_codes(Code.NOT_FOUND):
            if (name := beyond[0].window) and (window := self._driver.desktop.find_window(name)):
                self._cells.after_last_line(window, [each.args["target"] for each in beyond])

    def _guard_cells(self, bound: BoundStep, window: FlowWindow | None) -> None:
        step, args = bound.step, bound.args
        if step.tool.name == "ui_type" and "target" not in args and step.names and args["text"]:
            window = self._locator.window(bound.window, "ui_type") if bound.window else None
            is_formula = step.args["text"].lstrip().startswith("=")
            bound.is_blind = not (
                window and self._cells.before_typing(window.window, args["text"], is_formula)
            )
        elif step.tool.name in ("ui_click", "ui_mouse_click") and ":" in args.get("target", ""):
            self._cells.was_cell_chosen |= Selector.parse(args["target"]).role == "cell"
        elif window and bound.sets_first_line:
            self._cells.before_first_line(step, window.window, args["target"], args["value"])

    def _fill(self, steps: Sequence[BoundStep]) -> int:
        """Fill in together the leading steps' fields that lie in one window. Returns how many there were."""
        cells: dict[Field, TableCell] = {}
        window: FlowWindow | None = None
        for bound in steps:
            target = bound.args.get("target")
            located = (
                bound.window and target and self._locator.cached_target(bound.step, bound.window, target)
            )
            if not located or window not in (None, located[0]):
                break
            field = self._field_of(bound, *located)
            if not (field and bound.value) or field in cells:
                break
            window = located[0]
            cells[field] = bound.value
            if not field.is_typed:
                break  # A choice may change which fields follow.
        if window:
            self._enter(window, cells, steps)
        return len(cells)

    def _field_of(self, bound: BoundStep, window: FlowWindow, element: Element) -> Field | None:
        """Return the field that a step sets. Returns None if the step must go through its tool."""
        if bound.expect or bound.step.changes or bound.secrets or "leave" in bound.args:
            return None
        if stays_open(element):
            return None
        field = window.field(element)
        return field if field and field.kind in _SETS_KINDS.get(bound.step.name, ()) else None

    def _enter(
        self, window: FlowWindow, cells: Mapping[Field, TableCell], steps: Sequence[BoundStep]
    ) -> None:
        before = window.last_observation()

        def check_dialogs(observation: Observation) -> None:
            self._check_dialogs(
                steps[0], read_dialogs(self._driver.desktop, observation.others, before.other_ids)
            )

        try:
            self._driver.fill(window, cells, before, steps[0].cells, check_dialogs)
        except DeskhandError as error:
            lines = {field.label: bound.step.line for field, bound in zip(cells, steps, strict=False)}
            error.details.setdefault("line", lines.get(error.details.get("field", ""), steps[0].step.line))
            raise
        self._entered |= {field: (window, field.value) for field in cells}

    def _take(self, bound: BoundStep, window: FlowWindow | None, element: Element | None) -> None:
        """Take one step that sets no field directly, and wait for what it expects."""
        step = bound.step
        if not is_repeatable(step):
            self._confirm_entries()
        watched = self._watched(bound, window) if not is_repeatable(step) or step.changes else None
        response = self._detector(bound).begin(watched.last_observation(), bound.cells) if watched else None
        data: Data = {}
        if self._has_table and element and _is_plain_click(bound, element):
            # The target as the file has it goes into the audit, since the button's name may hold a cell.
            self._driver.press(self._driver.control(element, step.args["target"]), seen_enabled=True)
        else:
            data = self._invoke(bound, window, element)
        bound.done, bound.result = True, data
        self._check_result(bound, data, response)
        expects_text = "text" in bound.expect and bound.expect.keys() <= {"text", "window", "timeout_ms"}
        if watched and response and (step.changes or expects_text):
            self._await_expected(bound, watched, response)
            return
        if step.changes and not (data.get("changes") or data.get("opened") or bound.secrets):
            raise DeskhandError(
                Code.NOT_VERIFIED, msg("no change was seen"), msg("if it did work, change its `expect`")
            )
        if watched and response and not data:
            self._watch_for_error(bound, watched, response)
        if bound.expect and not step.changes:
            named = {"window": bound.args["window"]} if "window" in bound.args else {}
            self._driver.invoke("ui_wait", named | bound.expect, bound.expected_secrets)

    def _detector(self, bound: BoundStep) -> SaveDetector:
        # Without a table no row is called saved, so a program that says nothing gets no longer wait.
        timeout_ms = int(bound.expect.get("timeout_ms", 0)) or (None if self._has_table else 0)
        detector = self._driver.detectors.setdefault(bound.step, SaveDetector(timeout_ms=timeout_ms))
        detector.expect = bound.expect.get("text")
        return detector

    def _locate(self, bound: BoundStep) -> tuple[FlowWindow | None, Element | None]:
        """Find a step's window and its target. Whichever is None is left for the step's tool to find."""
        if bound.window and (bound.step.tool.name not in _TARGETED_TOOLS or bound.is_by_row):
            return self._locator.window(bound.window, bound.step.tool.name), None
        if not (bound.window and "target" in bound.args):
            return None, None
        try:
            return self._locator.locate(bound.step, bound.window, bound.args["target"], bound.fallbacks) or (
                None,
                None,
            )
        except DeskhandError as error:
            if error.code != Code.NOT_FOUND or not self._driver.foreground:
                raise
            return None, None  # With real input, the tool may still find it by sight.

    def _confirm_entries(self) -> None:
        entered, self._entered = self._entered, {}
        for field, (window, value) in entered.items():
            if window.last_observation().window and field.value != value and not field.has("gone"):
                raise DeskhandError(
                    Code.CONFLICT,
                    msg(
                        "{label} was set to {value!r}, but now reads {shown!r}",
                        label=field.label,
                        value=value,
                        shown=field.value,
                    ),
                    msg("set it after the field that overwrites it"),
                )

    def _watched(self, bound: BoundStep, window: FlowWindow | None) -> FlowWindow | None:
        """Return the window in which the step's response is expected."""
        if "text" in bound.expect and bound.expect.get("window", bound.window) != bound.window:
            return self._locator.window(bound.expect["window"], "ui_wait", 0, message_box=True)
        return window

    def _invoke(self, bound: BoundStep, window: FlowWindow | None, element: Element | None) -> Data:
        step, args = bound.step, bound.args
        if window and window.has_sibling_windows:  # Another of its windows may go by the same name.
            args = args | {"window": window.window.id}
        if window and element:
            if field := window.field(element):
                self._entered.pop(field, None)
            return self._driver.invoke(
                step.name, args | {"target": self._locator.name_of(element)}, bound.secrets
            )
        others = [each for each in bound.fallbacks if isinstance(each, str)]
        if not others:
            return self._driver.invoke(step.name, args, bound.secrets)
        targets, last = [args["target"], *others], self._used.get(step.line, 0)
        misses = []
        for at in sorted(range(len(targets)), key=lambda each: each != last):
            try:
                data = self._driver.invoke(step.name, args | {"target": targets[at]}, bound.secrets)
            except DeskhandError as error:
                if error.code != Code.NOT_FOUND or "options" in error.details:  # The target is there.
                    raise
                misses.append(error)
                continue
            if at != last:
                self._call.notes.append(
                    msg(
                        'line {line}: "{old}" is gone; used "{new}"',
                        line=step.line,
                        old=targets[last],
                        new=targets[at],
                    )
                )
            self._used[step.line] = at
            return data
        raise misses[0]

    def _check_result(self, bound: BoundStep, data: Data, response: ProgramResponse | None) -> None:
        if bound.step.tool.name == "execute_command" and data["exit_code"] != bound.step.exit_code:
            raise DeskhandError(
                Code.FAILED,
                msg("it exited with {exit_code}", exit_code=data["exit_code"]),
                msg(
                    "if that is as it should be, add `expect: {{exit_code: {exit_code}}}`",
                    exit_code=data["exit_code"],
                ),
                {"output": data["output"]},
            )
        if bound.step.tool.effect != Effect.DESKTOP:
            return
        if data.get("delivery") == "uncertain":
            raise DeskhandError(Code.NOT_VERIFIED, msg("it was sent, but the program has not answered"))
        if opened := {each["id"] for each in data.get("opened", ())}:
            windows = [each for each in self._driver.desktop.windows() if each.id in opened]
            self._check_dialogs(bound, read_dialogs(self._driver.desktop, windows), response)

    def _check_dialogs(
        self, bound: BoundStep, dialogs: Sequence[Dialog], response: ProgramResponse | None = None
    ) -> None:
        """Stop at an error dialog. Any other is left for a later step to answer."""
        detector = self._detector(bound)
        for dialog in dialogs:
            if bound.is_unexpected_error(dialog):
                if bound.done and not response and admits_save(mask_cells(dialog.words, bound.cells)):
                    # No window was watched, so only these words tell that the row may be in.
                    message, details = (
                        msg('the program said "{words}"', words=dialog.words),
                        {"words": dialog.words},
                    )
                    raise DeskhandError(Code.NOT_VERIFIED, message, msg("close its dialog"), details)
                self._driver.judge_error_dialog(
                    dialog.words, bound.cells, detector, response, hint=msg("close its dialog")
                )
                self._driver.raise_late_error()
            if response and detector.expect and detector.tone(dialog.words, response) == Tone.SUCCESS:
                response.add_dialog(dialog.window.id, dialog.words, Tone.SUCCESS)

    def _await_expected(self, bound: BoundStep, window: FlowWindow, response: ProgramResponse) -> None:
        """Wait for the text or the change that a step expects."""
        detector = self._detector(bound)
        seconds = int(bound.expect.get("timeout_ms", EXPECT_MS)) / 1000

        def decide(dialogs: list[Dialog], whole: bool) -> object:
            self._call.checkpoint()
            self._check_dialogs(bound, dialogs, response)
            is_final = whole and detector.is_settled(response)
            # A step that clears or closes a form has submitted it, and its answer may still come.
            submits = bool(window.fields) and response.has_form_reset
            if detector.expect is None:
                if submits or any(each.tone in (Tone.FAILURE, Tone.DOUBT) for each in response.messages):
                    return detector.judge(response, bound.row, is_final=is_final)
                return _has_changed(response) and SaveOutcome("", _has_plainly_changed(response))
            needs_judging = submits or _reports_failure(detector, response)
            if not needs_judging and self._shows_text(window, response, detector.expect, whole=whole):
                return SaveOutcome("", is_proven=True)
            return detector.judge(response, bound.row, is_final=is_final)

        outcome = self._driver.await_response(
            window, detector, response, bound.row, response.before.other_ids, decide, seconds
        )
        if not isinstance(outcome, SaveOutcome):
            raise _expectation_error(window, response, detector.expect, seconds)
        bound.is_confirmed = outcome.is_proven

    def _shows_text(self, window: FlowWindow, response: ProgramResponse, text: str, *, whole: bool) -> bool:
        """Return whether a text has appeared anywhere in a window, in a step that submitted nothing."""
        texts = [each.text for each in response.messages]
        if response.has_moved and not response.is_busy:
            texts += [*response.last.texts.values(), *response.last.values.values()]
            if whole and response.last.window:
                texts += [each.name for each in self._driver.desktop.read(window.window).walk()]
        return any(text.casefold() in each.casefold() for each in texts)

    def _watch_for_error(self, bound: BoundStep, window: FlowWindow, response: ProgramResponse) -> None:
        """Give a click that expects nothing a moment, in which it may open an error dialog."""

        def decide(dialogs: list[Dialog], _whole: bool) -> bool:
            self._check_dialogs(bound, dialogs, response)
            return _has_changed(response) or response.is_busy

        self._driver.await_response(
            window,
            self._detector(bound),
            response,
            bound.row,
            response.before.other_ids,
            decide,
            ERROR_WATCH_SECONDS,
        )


def _is_plain_click(bound: BoundStep, element: Element) -> bool:
    """Return whether a step is one left click on an enabled button, which the driver can make directly."""
    is_plain = bound.step.name == "ui_click" and not bound.args.keys() & {"button", "count"}
    return is_plain and element.role == "button" and "disabled" not in element.states


def _has_changed(response: ProgramResponse) -> bool:
    """Return whether the program has shown something new, or opened or closed a window, and is not busy."""
    has_other_windows = response.last.other_ids != response.before.other_ids
    return not response.is_busy and bool(response.messages or response.has_moved or has_other_windows)


def _has_plainly_changed(response: ProgramResponse) -> bool:
    """Return whether the change is more than a dialog or a label whose words are not understood."""
    return response.has_moved or any(
        each.tone == Tone.SUCCESS or response.is_counter(each.text) for each in response.messages
    )


def _reports_failure(detector: SaveDetector, response: ProgramResponse) -> bool:
    """Return whether the program reports a failure, even in the words expected, as "Not saved" is."""
    expected = tone_of(detector.expect or "")
    failures = (each.text for each in response.messages if detector.tone(each.text, response) == Tone.FAILURE)
    return expected != Tone.FAILURE and any(
        expected == Tone.SUCCESS or is_rejection(each) for each in failures
    )


def _expectation_error(
    window: FlowWindow, response: ProgramResponse, text: str | None, seconds: float
) -> DeskhandError:
    if text is None:
        seen = msg("{window} has not changed", window=window.window)
    elif any(text.casefold() in each.casefold() for each in response.unchanged_texts):
        seen = msg('{window} shows "{text}" only from before', window=window.window, text=text)
    else:
        seen = msg('{window} shows no "{text}"', window=window.window, text=text)
    if response.messages:
        seen += msg('; it said "{words}"', words=response.messages[0].text)
    return DeskhandError(
        Code.TIMEOUT,
        msg("after {seconds:g} s {seen}", seconds=seconds, seen=seen),
        msg("if the step did work, change its `expect`"),
    )
