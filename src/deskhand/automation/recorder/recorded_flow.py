"""Writes a recording as steps, with a parameter for each value that was entered."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from deskhand.automation.document_status import steady_title
from deskhand.automation.fields import Field
from deskhand.automation.flow.file import LOOP
from deskhand.automation.flow.placeholders import literal
from deskhand.automation.flow.repair import anchors_of, same_named, selector_of
from deskhand.automation.flow.steps import LINE_NUMBER
from deskhand.automation.flow.writer import flow_text
from deskhand.automation.input_table import name_key
from deskhand.automation.recorder.actions import RecordedAction, RecordedCommand, RecordedEdit, RecordedEntry
from deskhand.automation.recorder.lines import RecordedLines, find_lines, grid_place
from deskhand.automation.recorder.needless_input import without_needless_input
from deskhand.automation.recorder.program_view import CellPlace, ElementKey, key_of, place_of
from deskhand.automation.recorder.session import Recording
from deskhand.automation.recorder.targets import cell_selector, naming_column, numbered
from deskhand.automation.response import Tone, tone_of
from deskhand.desktop.element import Element, Window, plain
from deskhand.i18n import msg
from deskhand.text import name_some

StepData = dict[str, Any]

_TOOLS = {
    "click": "ui_click",
    "menu": "ui_menu",
    "press": "ui_press",
    "move": "ui_press",
    "close": "ui_press",
}
_CONFIRMS = ("open", "save", "select", "choose", "ok")
_MOST_NAMED = 5
_SHORTEST_ECHO = 3  # A shorter value is in a message by chance.


class RecordedFlow:
    """Holds the flow that a recording makes, with its parameters and the warnings for its user."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self.defaults: dict[str, str] = {}
        self.secrets: list[str] = []
        self.warnings: list[str] = []
        self._windows: dict[str, list[str]] = {}
        self._entries: list[StepData | str] = []
        self._count = 0  # Of the steps so far, as a mistake in the file would number them.
        self._actions = actions = without_needless_input(recording.actions)
        self._rows: dict[tuple[ElementKey, int], str] = {}  # What picks each row whose cells were set.
        self._lines: RecordedLines | None = None  # While their steps are being written.
        self._of_lines: set[str] = set()  # Their parameters, once they have been.
        lines = find_lines(actions)
        self._entries += self._steps_of(actions[: lines.start] if lines else actions)
        if lines:
            self._entries += [*self._line_steps(lines), *self._steps_of(actions[lines.stop :])]
        self._warn()

    @property
    def steps(self) -> list[StepData]:
        """List the steps, also those for a line, without the comments that mark missing ones."""
        entries = (
            it for each in self._entries for it in (each.get(LOOP, [each]) if isinstance(each, dict) else ())
        )
        return [entry for entry in entries if isinstance(entry, dict)]

    def text(self) -> str:
        """Return the text of the flow file."""
        return flow_text({"defaults": self.defaults, "secrets": self.secrets}, self._entries, self._windows)

    def _warn(self) -> None:
        """Tell the user what the flow lacks, and what its replay will need."""
        recording, actions = self._recording, self._actions
        if recording.cut_short:
            self.warnings.append(msg("the recording ended early: {reason}", reason=recording.cut_short))
        if recording.left_out:
            inputs = [
                each.args.get("keys") or msg("input to {window}", window=each.window)
                for each in recording.left_out
            ]
            self.warnings.append(
                msg(
                    "left out, as nothing was seen to change: {inputs}", inputs=name_some(inputs, _MOST_NAMED)
                )
            )
        if any(
            "ui_press" in step or "target" not in step.get("ui_type", {"target": ""}) for step in self.steps
        ):
            self.warnings.append(
                msg("it presses real keys, so it needs --foreground and cannot be scheduled")
            )
        typed = [each for each in actions if isinstance(each, RecordedEntry) and each.is_typed_in_place]
        if any(each.shown is None for each in typed):
            self.warnings.append(
                msg(
                    "{window} does not tell what is typed into a part of it, so a replay types there blind: "
                    "a value that the program completes or refuses goes unnoticed",
                    window=typed[0].window,
                )
            )
        if typed:
            self.warnings.append(
                msg("a replay types from wherever the cursor is, so put it where it was at the start")
            )
        if actions and any(
            isinstance(it, RecordedCommand) and it.closed and it.window.id == actions[0].window.id
            for it in actions
        ):
            self.warnings.append(
                msg(
                    "it closes {window} and has no step that opens it, so it can enter only one row. "
                    "For a table, record it again from the click that opens that window",
                    window=actions[0].window,
                )
            )

    def _steps_of(self, actions: Sequence[RecordedAction]) -> list[StepData | str]:
        entries: list[StepData | str] = []
        for _, together in groupby(actions, lambda action: action.window.id):
            group = list(together)
            for steps in [choice] if (choice := self._file_choice(group)) else map(self._steps, group):
                entries += steps
                self._count += sum(isinstance(each, dict) for each in steps)
        return entries

    def _line_steps(self, lines: RecordedLines) -> list[StepData | str]:
        """Write the steps for one line. If nothing else has a value, each row of a table is such a line."""
        others = (*self._actions[: lines.start], *self._actions[lines.stop :])
        has_header = any(not isinstance(each, RecordedCommand) for each in others)
        is_loop = has_header or "line_number" in lines.row
        self._lines, self._count = lines, self._count + is_loop
        earlier = set(self.defaults)
        steps = [*self._adding_steps(lines), *self._steps_of(lines.body)]
        self._lines = None
        if not is_loop:
            if not lines.row:
                self.warnings.append(
                    msg("the same steps were taken again with other values, and are written once")
                )
            return steps
        self._of_lines = self.defaults.keys() - earlier
        if lines.row and not lines.adder:
            self.warnings.append(
                msg("no row was added to the grid, so a record can have only as many lines as it offers")
            )
        self.warnings.append(
            msg("its lines are under `for_each_line`, so a table needs --key to name each record")
        )
        return [{LOOP: steps}]

    def _adding_steps(self, lines: RecordedLines) -> list[StepData | str]:
        """Write what adds a row. Where a line's row has its number, that is done only if it is missing."""
        place = grid_place(first := lines.body[0])
        if not (lines.adder and place):
            return []
        adder, where = replace(lines.adder, changed=False), self._where(lines.adder.window)
        steps = self._steps(adder)
        if adder.kind != "click" and (last := place_of(adder.before.focused_cell)):
            steps.insert(0, {"ui_focus": where | {"target": cell_selector(last, "row >> nth=-1")}})
        self._count += len(steps)
        if "line_number" not in lines.row:
            return steps
        is_missing = where | {
            "target": cell_selector(
                place,
                f"row >> nth={lines.row}",
                first.field.control if isinstance(first, RecordedEdit) else None,
            ),
            "gone": True,
            "timeout_ms": 0,
        }
        return [each | {"if": is_missing} if isinstance(each, dict) else each for each in steps]

    def _steps(self, action: RecordedAction) -> list[StepData | str]:
        if isinstance(action, RecordedEdit):
            return [*self._edit(action)]
        if isinstance(action, RecordedEntry):
            return [self._entry(action)]
        if action.kind == "unknown":
            self.warnings.append(
                msg(
                    "step {step} is missing: input to {window} could not be read",
                    step=self._count + 1,
                    window=action.window,
                )
            )
            return [f"Missing: input to {action.window} that could not be read. Add its step here."]
        if action.kind == "click" and action.element:
            tool = "ui_select" if action.element.role == "tab" and not action.args else "ui_click"
            if (place := place_of(action.element)) and place.is_in_sheet:
                # LibreOffice tells the places of its cells a menu bar too high.
                action.element = (
                    action.landed if place_of(action.landed) and action.landed else action.element
                )
                self.warnings.append(
                    msg(
                        "step {step} goes to {element} for every row of a table",
                        step=self._count + 1,
                        element=action.element,
                    )
                )
            step = self._targeted_step(tool, action.element, action.args)
            return [step if tool == "ui_select" else step | self._expectation(action)]
        if button := _default_button(action):
            return [self._targeted_step("ui_click", button, {}) | self._expectation(action)]
        step = {_TOOLS[action.kind]: self._where(action.window) | literal(action.args)} | self._expectation(
            action
        )
        is_in_field = action.before.field_of(action.element) and "+" not in action.args.get("keys", "+")
        if action.element and (is_in_field or (action.kind == "move" and action.element.role == "button")):
            return [self._targeted_step("ui_focus", action.element, {}), step]
        return [step]

    def _entry(self, entry: RecordedEntry) -> StepData:
        """Write a value that went into a cell, or that was typed where no tree shows it."""
        where, place = self._where(entry.window), entry.place
        if not (entry.is_whole or entry.was_seen):
            self.warnings.append(
                msg(
                    "step {step} lacks characters that could not be read from the keys: correct its default",
                    step=self._count + 1,
                )
            )
        label = place.title if place else ""
        if entry.is_typed_in_place or not place:
            return {
                "ui_type": where
                | {"text": self._parameter(label, entry.typed if entry.is_whole else entry.value)}
            }
        target = cell_selector(place, self._row(place))
        if not entry.typed and {place.text, entry.value} == {"", "yes"} and not place.cell.name:
            checked = self._parameter(label, entry.value or "no")
            return {"ui_check": where | {"target": target, "checked": checked}}
        return {"ui_set_value": where | {"target": target, "value": self._parameter(label, entry.value)}}

    def _row(self, place: CellPlace) -> str:
        """Return the part of a selector that picks a cell's row: a line's own, or the one with a text."""
        if self._lines and self._lines.row:
            return f"row >> nth={self._lines.row}"
        row = key_of(place.table), place.row
        if row not in self._rows:
            places = filter(None, map(grid_place, self._actions))
            edited = {each.column for each in places if (key_of(each.table), each.row) == row}
            if (column := naming_column(place, edited)) is None:
                self.warnings.append(
                    msg(
                        "step {step} changes row {row} of a grid, whatever that holds",
                        step=self._count + 1,
                        row=place.row + 1,
                    )
                )
                self._rows[row] = f"row >> nth={place.row + 1}"
            else:
                title = replace(place, column=column).title or "row"
                self._rows[row] = f"row:{self._parameter(title, place.texts[place.row][column])}"
        return self._rows[row]

    def _edit(self, edit: RecordedEdit) -> list[StepData]:
        field = edit.field
        element = field.control
        if field.kind != "radio" and (place := grid_place(edit)):
            tool = {"check": "ui_check", "choice": "ui_select"}.get(field.kind, "ui_set_value")
            target = cell_selector(place, self._row(place), element)
            value = self._parameter(place.title, None if edit.secret else field.value)
            return [
                {
                    tool: self._where(edit.window)
                    | {"target": target, "checked" if tool == "ui_check" else "value": value}
                }
            ]
        if field.kind == "radio":
            return [self._radio(field)]
        if field.kind == "check":
            return [
                self._targeted_step(
                    "ui_check", element, {}, checked=self._parameter(field.label, field.value)
                )
            ]
        if field.has("multiline") and edit.was and not edit.secret:  # The rest of a document is not ours.
            ends = {
                "ctrl+End": field.value.removeprefix(edit.was),
                "ctrl+Home": field.value.removesuffix(edit.was),
            }
            for keys, added in ends.items():
                if added and added != field.value:
                    return [
                        self._targeted_step("ui_focus", element, {}),
                        {"ui_press": self._where(edit.window) | {"keys": keys}},
                        self._targeted_step("ui_type", element, {}, text=self._parameter(field.label, added)),
                    ]
            self.warnings.append(
                msg("step {step} replaces the whole text of {element}", step=self._count + 1, element=element)
            )
        value = self._parameter(field.label, None if edit.secret else field.value)
        return [
            self._targeted_step(
                "ui_select" if field.kind == "choice" else "ui_set_value", element, {}, value=value
            )
        ]

    def _radio(self, field: Field) -> StepData:
        value = self._parameter(field.label, field.value)
        for group in field.elements[0].ancestors():
            if group.parent and plain(group.name) == plain(field.label):
                return self._targeted_step("ui_select", group, {}, value=value)
        step = {"ui_check": self._where(field.elements[0].window) | {"target": f"radio:{value}"}}
        shared = any(len(same_named(radio)) > 1 for radio in field.elements)
        return step | {"fallbacks": literal([{"text": field.label}]) if shared else []}

    def _file_choice(self, actions: list[RecordedAction]) -> list[StepData | str]:
        """Make one step of a file dialog in which a whole path was confirmed, however it was reached."""
        paths = [
            each.field
            for each in actions
            if isinstance(each, RecordedEdit) and os.path.isabs(each.field.value)
        ]
        last = actions[-1]
        if not (
            paths and isinstance(last, RecordedCommand) and last.window.role == "dialog" and last.changed
        ):
            return []
        lists_files = any(e.role in ("table", "listbox", "tree") for e in paths[-1].elements[0].root.walk())
        confirms = last.args.get("keys") == "enter" or (
            last.element and plain(last.element.name) in _CONFIRMS
        )
        if not (lists_files and confirms):
            return []
        return [
            {"ui_choose_file": self._where(last.window) | {"path": self._parameter("path", paths[-1].value)}}
        ]

    def _targeted_step(self, tool: str, element: Element, args: StepData, **parameters: str) -> StepData:
        fallbacks = [dict(each) for each in anchors_of(element)]
        if icon := self._recording.icons.get(key_of(element)):
            fallbacks.append({"image": icon})
        target = literal(selector_of(element))
        if len(same_named(element)) > 1 and element.showing and not fallbacks:
            self.warnings.append(
                msg("only its place tells {element} from others of its name", element=element)
            )
            target = literal(numbered(element))
        where = self._where(element.window)
        if fallbacks and where:
            self._windows[where["window"]] = literal(
                list(self._recording.controls[element.window.id].values())
            )
        call = where | {"target": target} | args | parameters
        return {tool: call, "fallbacks": literal(fallbacks)}

    def _where(self, window: Window) -> StepData:
        own = self._recording.titles[window.id]
        others = [
            each for titles in self._recording.titles.values() for each in titles if titles[0] != own[0]
        ]
        name = _stable_window_name(own, window, [each for each in others if each not in own])
        return {"window": literal(name)} if name else {}

    def _parameter(self, label: str, value: str | None) -> str:
        """Add a parameter and return its placeholder. A value of None makes it a secret."""
        stem = "_".join(re.findall(r"[^\W_]+", label.casefold())[:5]) or "text"
        taken = {LINE_NUMBER, *map(name_key, (*self.defaults, *self.secrets))}
        names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
        name = next(each for each in names if name_key(each) not in taken)
        if value is None:
            self.secrets.append(name)
        else:
            self.defaults[name] = value
        return f"{{{{ {name} }}}}"

    def _expectation(self, command: RecordedCommand) -> StepData:
        here = self._where(command.window)
        for window, text in command.said.values():
            if words := self._message_template(text):
                there = self._where(window)
                return {"expect": ({} if there == here else there) | {"text": words}}
        if command.opened and (there := self._where(command.opened)) and there != here:
            return {"expect": there}
        return {"expect": {"changed": True}} if command.changed and command.kind != "move" else {}

    def _echo(self, name: str) -> str:
        """Return the placeholder for a value that a message quotes. Outside the lines, a line's has none."""
        return "\0" if name in self._of_lines else f"{{{{ {name} }}}}"

    def _message_template(self, message: str) -> str:
        """Return the part of a message that any row will get, with placeholders and no counts."""
        names = {value: name for name, value in self.defaults.items() if len(value) >= _SHORTEST_ECHO}
        echoes = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "\0"
        parts = re.split(rf"(?<!\w)({echoes})(?!\w)", message)
        marked = "".join(
            self._echo(names[part]) if at % 2 else literal(re.sub(r"\S*\d\S*", "\0", part))
            for at, part in enumerate(parts)
        )
        pieces = (piece.strip(" .,:;") for piece in marked.split("\0"))
        return next((piece for piece in pieces if tone_of(piece) == Tone.SUCCESS), "")


def _default_button(command: RecordedCommand) -> Element | None:
    """Find the button that Enter pressed as it closed a dialog, since a replay can click it without keys."""
    if command.args.get("keys") != "enter" or not command.closed:
        return None
    root = command.before.roots[command.window.id]
    return next((each for each in root.walk() if each.role == "button" and "default" in each.states), None)


def _stable_window_name(titles: list[str], window: Window, others: list[str]) -> str:
    """Return the part of a title such as `*notes.txt - Mousepad` that every document shares.

    `others` are the titles of the program's other windows, which the name must not fit too.
    """
    parts = [re.split(" [-–—] ", steady_title(title)) for title in titles]
    ends_in_app = len(parts[0]) > 1 and name_key(parts[0][-1]) == name_key(window.app)
    if ends_in_app and not any(parts[0][-1] in title for title in others):
        return parts[0][-1]
    if all(each == parts[0] for each in parts) and all(steady_title(titles[0]) in title for title in titles):
        return steady_title(titles[0])
    common = [part for part in parts[0] if all(part in title for title in titles)]
    own = [part for part in common if not any(part in title for title in others)]
    return max(own or common, key=len, default=window.app)
