"""Takes a flow's steps: aims each, carries it out, and waits for what it should bring about."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from deskhand.automation.columns import TableCell
from deskhand.automation.dialogs import read_dialogs
from deskhand.automation.driver import Driver, NamedControl
from deskhand.automation.fields import Field
from deskhand.automation.flow.fallbacks import Anchor
from deskhand.automation.flow.file import FlowStep
from deskhand.automation.flow.locator import FlowWindow, StepLocator
from deskhand.automation.response import (
    ProgramMessage,
    ProgramResponse,
    SaveSignal,
    Tone,
    is_question,
    is_rejection,
    mask_cells,
    tone_of,
)
from deskhand.automation.rows import LateError, RowRefused, SaveOutcome, TableRow
from deskhand.automation.save_detector import SaveDetector
from deskhand.automation.window_cache import Observation
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import Element, Window
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data

EXPECT_MS = 10_000
ERROR_WATCH_SECONDS = 0.2  # for a step that expects nothing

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
    """A step with one row's values put in."""

    step: FlowStep
    row: TableRow
    args: Data
    fallbacks: list[str | Anchor]
    expect: Data
    secrets: tuple[str, ...]  # the arguments that hold one, of the call
    expected_secrets: tuple[str, ...]  # and of the expectation
    cells: Sequence[str]
    value: TableCell | None  # what it enters, with the column that this comes from
    done: bool = False
    is_confirmed: bool = True  # what met its `expect` was more than words that could be a refusal

    @property
    def window(self) -> str | None:
        return self.args.get("window") if self.step.tool.effect == Effect.DESKTOP else None

    def is_complaint(self, words: str) -> bool:
        """Tell whether a dialog's words are an error that the flow does not expect."""
        awaited = [self.expect[key] for key in ("text", "window") if key in self.expect]
        is_error = tone_of(mask_cells(words, self.cells)) == Tone.FAILURE and not is_question(words)
        return is_error and not any(each.casefold() in words.casefold() for each in awaited)


def is_repeatable(step: FlowStep) -> bool:
    """Tell whether a step can be taken twice without harm."""
    return step.tool.effect == Effect.READ or step.tool.name in _REPEATABLE


class StepRunner:
    """With a table, it enters values and clicks buttons through the driver, where the policy allows that."""

    def __init__(
        self, call: Call, locator: StepLocator, driver: Callable[[], Driver], *, has_table: bool
    ) -> None:
        self._call, self._locator, self._driver, self._has_table = call, locator, driver, has_table
        self._entered: dict[
            Field, tuple[FlowWindow, str]
        ] = {}  # what they read back as, since the last command
        self._used: dict[int, int] = {}  # by line, which of its selectors worked last
        self._detectors: dict[FlowStep, SaveDetector] = {}

    def run(self, steps: Sequence[BoundStep]) -> int:
        """Take the first step, or the run of fields that it begins. Returns how many steps were taken."""
        if filled := self._fill(steps):
            return filled
        first = steps[0]
        located = self._locate(first)
        if not (located and self._fill_one(first, *located)):
            self._take(first, located)
        return 1

    @property
    def late_error(self) -> LateError | None:
        """The complaint about an earlier row that a step has heard, if there is one."""
        return next((each.late_error for each in self._detectors.values() if each.late_error), None)

    def close_error(self, window: Window) -> None:
        """Close the error dialog that keeps a window blocked, if it offers no choice."""
        driver = self._driver()
        for dialog in read_dialogs(driver.desktop, [window.blocker] if window.blocker else []):
            if dialog.closer and tone_of(dialog.words) in (Tone.FAILURE, Tone.DOUBT):
                driver.permit("ui_click", window.app)
                driver.act.click(dialog.closer)
                self._call.notes.append(f'closed a notice that was open: "{dialog.words}"')

    def _raise_late_error(self) -> None:
        if late_error := self.late_error:
            raise late_error

    def _fill(self, steps: Sequence[BoundStep]) -> int:
        """Fill in together the fields of one window that are at hand."""
        cells: dict[Field, TableCell] = {}
        window: FlowWindow | None = None
        for bound in steps if self._has_table else ():
            target = bound.args.get("target")
            located = (
                self._locator.known(bound.step, bound.window, target) if bound.window and target else None
            )
            field = located and self._field_of(bound, *located)
            if (
                not (located and field and bound.value)
                or field in cells
                or located[0] is not (window or located[0])
            ):
                break
            window, cells[field] = located[0], bound.value
            if not field.is_typed:
                break  # a choice may change which fields follow
        if window:
            self._enter(window, cells, steps)
        return len(cells)

    def _fill_one(self, bound: BoundStep, window: FlowWindow, element: Element) -> bool:
        field = self._field_of(bound, window, element) if self._has_table else None
        if field and bound.value:
            self._enter(window, {field: bound.value}, [bound])
        return bool(field and bound.value)

    def _field_of(self, bound: BoundStep, window: FlowWindow, element: Element) -> Field | None:
        """Give the field that a step sets. Returns None if the step must go through its tool."""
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

        def inspect(observation: Observation) -> None:
            for detector in self._detectors.values():
                detector.check_late_errors(before, observation, steps[0].cells)
            self._check_dialogs(steps[0], _new_windows(before, observation), None)
            self._raise_late_error()

        self._locator.invalidate()
        try:
            self._driver().fill(window, cells, inspect)
        except DeskhandError as error:
            lines = {field.label: bound.step.line for field, bound in zip(cells, steps, strict=False)}
            error.details.setdefault("line", lines.get(error.details.get("field", ""), steps[0].step.line))
            raise
        self._entered |= {field: (window, field.value) for field in cells}

    def _take(self, bound: BoundStep, located: tuple[FlowWindow, Element] | None) -> None:
        step = bound.step
        window = located[0] if located else None
        if not located and bound.window and step.tool.name not in _TARGETED_TOOLS:
            window = self._locator.window(bound.window, step.tool.name)
        if not is_repeatable(step):
            self._confirm_entries()
        watched = self._watched(bound, window) if not is_repeatable(step) or step.changes else None
        detector = self._detector(bound)
        response = detector.begin(watched.last_observation(), bound.cells) if watched else None
        try:
            data = self._click(bound, located[1]) if located else None
            data = self._invoke(bound, window, located and located[1]) if data is None else data
        finally:
            self._locator.invalidate()
        bound.done = True
        self._check_result(bound, data)
        expects_text = "text" in bound.expect and bound.expect.keys() <= {"text", "window", "timeout_ms"}
        if watched and response and (step.changes or expects_text):
            self._await_expected(bound, watched, response)
            return
        if step.changes and not (data.get("changes") or data.get("opened") or bound.secrets):
            raise DeskhandError(
                Code.NOT_VERIFIED, "no change was seen", "if it did work, change its `expect`"
            )
        if watched and response and not data:
            self._watch_for_error(bound, watched, response)
        if bound.expect and not step.changes:
            named = {"window": bound.args["window"]} if "window" in bound.args else {}
            self._call.invoke("ui_wait", named | bound.expect, secrets=bound.expected_secrets)
            self._locator.invalidate()

    def _detector(self, bound: BoundStep) -> SaveDetector:
        # Without a table no row is called saved, so a program that says nothing gets no longer wait.
        timeout_ms = int(bound.expect.get("timeout_ms", 0)) or (None if self._has_table else 0)
        detector = self._detectors.setdefault(bound.step, SaveDetector(timeout_ms=timeout_ms))
        detector.expect = bound.expect.get("text")
        return detector

    def _locate(self, bound: BoundStep) -> tuple[FlowWindow, Element] | None:
        if not (bound.window and "target" in bound.args and bound.step.tool.name in _TARGETED_TOOLS):
            return None
        try:
            return self._locator.locate(bound.step, bound.window, bound.args["target"], bound.fallbacks)
        except DeskhandError as error:
            if error.code == Code.NOT_FOUND and self._driver().foreground:
                return None  # the tool may still see it
            raise

    def _confirm_entries(self) -> None:
        entered, self._entered = self._entered, {}
        for field, (window, value) in entered.items():
            if window.last_observation().window and field.value != value and not field.has("gone"):
                message = f"{field.label} was set to {value!r}, but now reads {field.value!r}"
                raise DeskhandError(Code.CONFLICT, message, "set it after the field that overwrites it")

    def _watched(self, bound: BoundStep, window: FlowWindow | None) -> FlowWindow | None:
        """Give the window in which the step's response is expected."""
        if "text" in bound.expect and bound.expect.get("window", bound.window) != bound.window:
            return self._locator.window(bound.expect["window"], "ui_wait", 0, message_box=True)
        return window

    def _click(self, bound: BoundStep, element: Element) -> Data | None:
        """Click a plain button, with nothing to report. Returns None if it must go through its tool."""
        is_plain = bound.step.name == "ui_click" and not bound.args.keys() & {"button", "count"}
        if not (self._has_table and is_plain and element.role == "button") or "disabled" in element.states:
            return None
        self._driver().press(NamedControl(element.name, element.window, element), seen_enabled=True)
        return {}

    def _invoke(self, bound: BoundStep, window: FlowWindow | None, element: Element | None) -> Data:
        step, args = bound.step, bound.args
        if window and window.has_sibling_windows:  # another of its windows may go by the same name
            args = args | {"window": window.window.id}
        if window and element:
            if field := window.field(element):
                self._entered.pop(field, None)
            target = self._locator.name_of(element)
            return self._call.invoke(step.name, args | {"target": target}, secrets=bound.secrets)
        others = [each for each in bound.fallbacks if isinstance(each, str)]
        if not others:
            return self._call.invoke(step.name, args, secrets=bound.secrets)
        targets, last = [args["target"], *others], self._used.get(step.line, 0)
        misses = []
        for at in sorted(range(len(targets)), key=lambda each: each != last):
            try:
                data = self._call.invoke(step.name, args | {"target": targets[at]}, secrets=bound.secrets)
            except DeskhandError as error:
                if error.code != Code.NOT_FOUND or "options" in error.details:  # the target is there
                    raise
                misses.append(error)
                continue
            if at != last:
                self._call.notes.append(f'line {step.line}: "{targets[last]}" is gone; used "{targets[at]}"')
            self._used[step.line] = at
            return data
        raise misses[0]

    def _check_result(self, bound: BoundStep, data: Data) -> None:
        step = bound.step
        if step.tool.name == "execute_command" and data["exit_code"] != step.exit_code:
            hint = f"if that is as it should be, add `expect: {{exit_code: {data['exit_code']}}}`"
            raise DeskhandError(
                Code.FAILED, f"it exited with {data['exit_code']}", hint, {"output": data["output"]}
            )
        if step.tool.effect != Effect.DESKTOP:
            return
        if data.get("delivery") == "uncertain":
            raise DeskhandError(Code.NOT_VERIFIED, "it was sent, but the program has not answered")
        if opened := {each["id"] for each in data.get("opened", ())}:
            self._check_dialogs(bound, [w for w in self._driver().desktop.windows() if w.id in opened], None)

    def _check_dialogs(
        self, bound: BoundStep, windows: Sequence[Window], response: ProgramResponse | None
    ) -> None:
        """Stop at an error dialog. Any other is left for a later step to answer."""
        detector = self._detector(bound)
        for dialog in read_dialogs(self._driver().desktop, windows):
            words = dialog.words
            if not dialog.has_fields and bound.is_complaint(words):
                if any(
                    each.attribute_to_earlier_row(words, bound.cells) for each in self._detectors.values()
                ):
                    self._raise_late_error()
                error: DeskhandError = RowRefused(
                    Code.FAILED, f'the program said "{words}"', "", {"words": words}
                )
                if response and response.signals:
                    error = detector.refusal_error(ProgramMessage.now(words, Tone.FAILURE), response)
                error.hint = "close its dialog"
                raise error
            if response and detector.expect and detector.tone(words, response) == Tone.SUCCESS:
                response.add_dialog(dialog.window.id, words, Tone.SUCCESS)

    def _await_expected(self, bound: BoundStep, window: FlowWindow, response: ProgramResponse) -> None:
        """Wait for the text or the change that a step expects."""
        detector = self._detector(bound)
        seconds = int(bound.expect.get("timeout_ms", EXPECT_MS)) / 1000

        def decide(observation: Observation, whole: bool) -> object:
            self._call.checkpoint()
            response.add(observation)
            self._check_dialogs(bound, _new_windows(response.before, observation), response)
            is_final = whole and detector.is_settled(response)
            # A step that clears or closes a form has submitted it, and its verdict may still come.
            submits = bool(window.fields) and bool(
                response.signals.keys() & {SaveSignal.CLEARED, SaveSignal.CLOSED}
            )
            if detector.expect is None:
                if submits or any(each.tone in (Tone.FAILURE, Tone.DOUBT) for each in response.messages):
                    return detector.judge(response, bound.row, is_final=is_final)
                return _has_changed(response) and SaveOutcome("", _has_plainly_changed(response))
            if submits or _reports_failure(detector, response):
                return detector.judge(response, bound.row, is_final=is_final)
            if self._shows_text(window, response, detector.expect, whole=whole):
                return SaveOutcome("", is_proven=True)
            return detector.judge(response, bound.row, is_final=is_final)

        outcome = self._driver().await_response(window, detector, response, bound.row, decide, seconds)
        if not isinstance(outcome, SaveOutcome):
            raise _expectation_error(window, response, detector.expect, seconds)
        bound.is_confirmed = outcome.is_proven

    def _shows_text(self, window: FlowWindow, response: ProgramResponse, text: str, *, whole: bool) -> bool:
        """Tell whether a text has appeared anywhere in a window, in a step that submitted nothing."""
        texts = [each.text for each in response.messages]
        if response.has_moved and not response.is_busy:
            texts += [*response.last.texts.values(), *response.last.values.values()]
            if whole and response.last.window:
                texts += [each.name for each in self._driver().desktop.read(window.window).walk()]
        return any(text.casefold() in each.casefold() for each in texts)

    def _watch_for_error(self, bound: BoundStep, window: FlowWindow, response: ProgramResponse) -> None:
        """Give a click that expects nothing a moment, in which it may open an error dialog."""

        def decide(observation: Observation, _whole: bool) -> bool:
            response.add(observation)
            self._check_dialogs(bound, _new_windows(response.before, observation), response)
            return _has_changed(response) or response.is_busy

        self._driver().await_response(
            window, self._detector(bound), response, bound.row, decide, ERROR_WATCH_SECONDS
        )


def _new_windows(before: Observation, now: Observation) -> list[Window]:
    known = {each.id for each in before.others}
    return [each for each in now.others if each.id not in known]


def _has_changed(response: ProgramResponse) -> bool:
    return not response.is_busy and bool(
        response.messages or response.has_moved or response.has_other_windows
    )


def _has_plainly_changed(response: ProgramResponse) -> bool:
    """Tell whether the change is more than a dialog or a label whose words are not understood."""
    return response.has_moved or any(
        each.tone == Tone.SUCCESS or response.is_counter(each.text) for each in response.messages
    )


def _reports_failure(detector: SaveDetector, response: ProgramResponse) -> bool:
    """Tell whether the program reports a failure, though perhaps in the words expected, as "Not saved" is."""
    expected = tone_of(detector.expect or "")
    failures = (each.text for each in response.messages if detector.tone(each.text, response) == Tone.FAILURE)
    return expected != Tone.FAILURE and any(
        expected == Tone.SUCCESS or is_rejection(each) for each in failures
    )


def _expectation_error(
    window: FlowWindow, response: ProgramResponse, text: str | None, seconds: float
) -> DeskhandError:
    what = "has not changed"
    if text is not None:
        is_stale = any(text.casefold() in each.casefold() for each in response.unchanged_texts)
        what = f'shows "{text}" only from before' if is_stale else f'shows no "{text}"'
    said = "".join(f'; it said "{each.text}"' for each in response.messages[:1])
    message = f"after {seconds:g} s {window.window} {what}{said}"
    return DeskhandError(Code.TIMEOUT, message, "if the step did work, change its `expect`")
