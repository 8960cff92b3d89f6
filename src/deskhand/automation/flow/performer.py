"""Takes one step: aims it, makes its call, and waits for what it should bring about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.automation.fields import Field
from deskhand.automation.flow.file import Step
from deskhand.automation.flow.landmarks import Landmark
from deskhand.automation.flow.outcome import Complaint, Outcome, is_complaint
from deskhand.automation.flow.scene import Scene
from deskhand.automation.flow.stage import Stage
from deskhand.desktop.actions import Actions
from deskhand.desktop.backend import Action
from deskhand.desktop.backend import Outcome as Sent
from deskhand.desktop.element import Element
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect
from deskhand.gate.tool import Data

EXPECT_MS = 10_000

# Doing one of these twice is the same as doing it once.
_REPEATABLE = ("ui_set_value", "ui_select", "ui_check", "ui_focus", "ui_focus_window", "make_directory")
_AIMED = (
    "ui_set_value",
    "ui_select",
    "ui_check",
    "ui_toggle",
    "ui_focus",
    "ui_click",
    "ui_type",
    "ui_expand",
)
_SAID = re.compile(r'^\s*(?:label|img|alert) "(.*)"', re.MULTILINE)  # in a dialog's snapshot


@dataclass
class Move:
    """A step with one row's values put in."""

    step: Step
    args: Data
    fallbacks: list[str | Landmark]
    expect: Data
    secrets: tuple[str, ...]  # the arguments that hold one, of the call
    expected_secrets: tuple[str, ...]  # and of the expectation
    cells: Sequence[str]
    done: bool = False

    @property
    def window(self) -> str | None:
        return self.args.get("window") if self.step.tool.effect == Effect.DESKTOP else None

    @property
    def awaited(self) -> list[str]:
        return [self.expect[key] for key in ("text", "window") if key in self.expect]


def is_repeatable(step: Step) -> bool:
    return step.tool.effect == Effect.READ or step.tool.name in _REPEATABLE


class Performer:
    """For a table it keeps its elements as `fill_form` does, if the policy allows the tool it skips."""

    def __init__(self, call: Call, stage: Stage, foreground: bool, *, keeps: bool) -> None:
        self._call, self._stage, self._foreground, self._keeps = call, stage, foreground, keeps
        self._entered: dict[Field, tuple[Scene, str]] = {}  # what they read back as, since the last command
        self._used: dict[int, int] = {}  # by line, which of its selectors worked last

    def put(self, moves: Sequence[Move]) -> int:
        """Sets the first of these in one batch, as far as they are plain. Returns how many then read back."""
        batch: dict[Field, tuple[Element, str | float]] = {}
        scene: Scene | None = None
        for move in moves if self._keeps else ():
            if move.step.name != "ui_set_value" or move.expect or move.step.changes or move.secrets:
                break
            aimed = self._stage.known(move.step, move.window, move.args["target"]) if move.window else None
            field = aimed and aimed[0].field(aimed[1])
            change = field and field.direct(move.args["value"])
            if not (aimed and field and change) or field in batch or aimed[0] is not (scene or aimed[0]):
                break
            scene, batch[field] = aimed[0], change
        if scene is None:
            return 0
        Actions(self._stage.desktop).set_values(
            [change for field, change in batch.items() if not field.shows(change[1])]
        )
        self._stage.stir()
        scene.look(brief=True)
        for count, (field, (_, value)) in enumerate(batch.items()):
            if not field.shows(value):
                return count
            self._entered[field] = (scene, field.value)
        return len(batch)

    def take(self, move: Move) -> None:
        step = move.step
        aimed = self._aim(move)
        scene = aimed[0] if aimed else None
        if not aimed and move.window and step.tool.name not in _AIMED:
            scene = self._stage.scene(move.window, step.tool.name)
        outcome = None
        if not is_repeatable(step):
            self._confirm_entries()
        if not is_repeatable(step) or step.changes:
            outcome = self._outcome(move, scene)
        try:
            data = (aimed and self._act(move, *aimed)) or self._invoke(move, scene, aimed and aimed[1])
        finally:
            self._stage.stir()
        move.done = True
        _check(move, data)
        self._await(move, outcome, data)

    def _aim(self, move: Move) -> tuple[Scene, Element] | None:
        if not (move.window and "target" in move.args and move.step.tool.name in _AIMED):
            return None
        try:
            return self._stage.aim(move.step, move.window, move.args["target"], move.fallbacks)
        except DeskhandError as error:
            if error.code == Code.NOT_FOUND and self._foreground:
                return None  # the tool may still see it
            raise

    def _confirm_entries(self) -> None:
        entered, self._entered = self._entered, {}
        for field, (scene, value) in entered.items():
            if scene.last_look().form and field.value != value and not field.has("gone"):
                message = f"{field.label} was set to {value!r}, but now reads {field.value!r}"
                raise DeskhandError(Code.CONFLICT, message, "set it after the field that overwrites it")

    def _outcome(self, move: Move, scene: Scene | None) -> Outcome | None:
        if "text" in move.expect and move.expect.get("window", move.window) != move.window:
            scene = self._stage.scene(move.expect["window"], "ui_wait", 0, blocked=True)
        if scene is None:
            return None
        return Outcome(self._stage.desktop, scene, move.cells, move.awaited, self._call.checkpoint)

    def _act(self, move: Move, scene: Scene, element: Element) -> Data | None:
        """None if it is a case for the tool."""
        if not self._keeps or move.secrets or "disabled" in element.states:
            return None
        act, args = Actions(self._stage.desktop, self._foreground, self._call.checkpoint), move.args
        if (
            move.step.name == "ui_click"
            and element.role == "button"
            and not args.keys() & {"button", "count"}
        ):
            sent = act.send(element, Action.CLICK)
            return (
                None
                if sent is Sent.UNAVAILABLE
                else {"delivery": "uncertain" if sent is Sent.SILENT else "kept"}
            )
        field = scene.field(element)
        if field and (move.step.name, field.kind) in _PUTS and (cell := _cell(move, field)) is not None:
            field.put(act, cell)
            self._entered[field] = (scene, field.value)
            return {"delivery": "kept"}
        return None

    def _invoke(self, move: Move, scene: Scene | None, element: Element | None) -> Data:
        step, args = move.step, move.args
        if scene and scene.has_company:  # another of its windows may go by the same name
            args = args | {"window": scene.window.id}
        if scene and element:
            if field := scene.field(element):
                self._entered.pop(field, None)
            return self._call.invoke(
                step.name, args | {"target": self._stage.name_of(element)}, secrets=move.secrets
            )
        others = [each for each in move.fallbacks if isinstance(each, str)]
        if not others:
            return self._call.invoke(step.name, args, secrets=move.secrets)
        targets, last = [args["target"], *others], self._used.get(step.line, 0)
        misses = []
        for at in sorted(range(len(targets)), key=lambda each: each != last):
            try:
                data = self._call.invoke(step.name, args | {"target": targets[at]}, secrets=move.secrets)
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

    def _await(self, move: Move, outcome: Outcome | None, data: Data) -> None:
        expect = move.expect
        seconds = int(expect.get("timeout_ms", EXPECT_MS)) / 1000
        if outcome and move.step.changes:
            outcome.await_change(seconds)
        elif move.step.changes:
            if not (data.get("changes") or data.get("opened") or move.secrets):
                raise DeskhandError(
                    Code.NOT_VERIFIED, "no change was seen", "if it did work, change its `expect`"
                )
        elif outcome and "text" in expect and expect.keys() <= {"text", "window", "timeout_ms"}:
            outcome.await_text(expect["text"], seconds)
        else:
            if outcome and data["delivery"] == "kept":
                outcome.glance()
            if expect:
                window = {"window": move.args["window"]} if "window" in move.args else {}
                self._call.invoke("ui_wait", window | expect, secrets=move.expected_secrets)
                self._stage.stir()


_PUTS = {
    *(("ui_set_value", kind) for kind in ("text", "number", "choice")),
    *(("ui_select", kind) for kind in ("choice", "radio")),
    ("ui_check", "check"),
}


def _cell(move: Move, field: Field) -> str | None:
    if field.kind != "check":
        return move.args.get("value")
    checked = move.args.get("checked", True)
    return checked if isinstance(checked, str) else "yes" if checked else "no"


def _check(move: Move, data: Data) -> None:
    step = move.step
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
        if "textbox" not in window["text"] and is_complaint(said, move.cells, move.awaited):
            raise Complaint(said)
