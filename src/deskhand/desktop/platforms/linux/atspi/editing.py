"""The AT-SPI calls that focus a field and change what it holds."""

from collections.abc import Sequence
from typing import Any

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import vocabulary as atspi
from deskhand.desktop.platforms.linux.atspi.bus import Method, getter, setter
from deskhand.desktop.platforms.linux.atspi.calls import tell
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import COMPONENT, EDITABLE, SELECTION, TEXT
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit

ACTIONS = (
    Action.SET_TEXT,
    Action.INSERT_TEXT,
    Action.SET_NUMBER,
    Action.CARET_TO_END,
    Action.FOCUS,
    Action.CHOOSE,
)
_FOCUSABLE = 1 << 11
_FOCUS = Method(COMPONENT, "GrabFocus")


def act(program: Program, element: Element, action: Action, value: Any) -> ActionOutcome:
    path = element.native.path
    match action:
        case Action.SET_TEXT:
            return _replace(program, path, value)
        case Action.INSERT_TEXT:
            return _insert(program, path, value)
        case Action.SET_NUMBER:
            return tell(program, path, _setting(float(value)))
        case Action.CARET_TO_END:
            _move_caret(program, path, program.ask_one(path, getter(TEXT, "CharacterCount")) or 0)
            return ActionOutcome.DONE
        case Action.FOCUS:
            if program.toolkit == "swing" and not element.native.flags & _FOCUSABLE:
                return ActionOutcome.UNAVAILABLE  # it would say yes
            return tell(program, path, _FOCUS)
    return _choose(program, element, value)


def put(program: Program, steps: Sequence[FieldEdit]) -> None:
    methods = [_FOCUS if step.action is Action.FOCUS else _setting(step.value) for step in steps]
    program.tell([(step.element.native.path, method) for step, method in zip(steps, methods, strict=True)])


def _setting(value: str | float) -> Method:
    if isinstance(value, str):
        return Method(EDITABLE, "SetTextContents", "s", (value,))
    return setter(atspi.VALUE, "CurrentValue", "d", float(value))


def _insert(program: Program, path: str, text: str) -> ActionOutcome:
    caret, chosen = program.ask([(path, getter(TEXT, "CaretOffset")), (path, Method(TEXT, "GetNSelections"))])
    start, end = (chosen and program.ask_one(path, Method(TEXT, "GetSelection", "i", (0,)))) or (0, 0)
    if start != end:
        caret = min(start, end)
        deleted = tell(program, path, Method(EDITABLE, "DeleteText", "ii", (caret, max(start, end))))
        if deleted is not ActionOutcome.DONE:
            return deleted
    at = max(caret or 0, 0)
    # Qt pads the text with NULs up to the length given, which the others take in UTF-8 bytes.
    length = _length(program, text) if program.toolkit == "qt" else len(text.encode())
    outcome = tell(program, path, Method(EDITABLE, "InsertText", "isi", (at, text, length)))
    if outcome is ActionOutcome.DONE:
        _move_caret(program, path, at + _length(program, text))
    return outcome


def _replace(program: Program, path: str, text: str) -> ActionOutcome:
    outcome = tell(program, path, _setting(text))
    if (
        outcome is ActionOutcome.DONE and text and program.toolkit != "qt"
    ):  # GTK leaves the caret at the start
        _move_caret(program, path, len(text))
    return outcome


def _move_caret(program: Program, path: str, offset: int) -> None:
    program.ask_one(path, Method(TEXT, "SetCaretOffset", "i", (offset,)))


def _length(program: Program, text: str) -> int:
    return len(text.encode("utf-16-le")) // 2 if program.toolkit == "qt" else len(text)


def _choose(program: Program, combo: Element, index: int) -> ActionOutcome:
    if program.toolkit == "qt":
        return ActionOutcome.UNAVAILABLE  # its list takes a selection, which the combo box never hears of
    return tell(program, combo.native.path, Method(SELECTION, "SelectChild", "i", (index,)))
