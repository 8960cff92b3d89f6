"""Turns an action into the AT-SPI call that does it on the element's toolkit."""

import time
from collections.abc import Sequence
from typing import Any

from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import MENU_ITEMS, Element
from deskhand.desktop.linux import vocabulary as atspi
from deskhand.desktop.linux.bus import SILENT, Method, getter, setter
from deskhand.desktop.linux.program import PATIENCE_SECONDS, Node, Program
from deskhand.desktop.linux.vocabulary import ACTION, COMPONENT, EDITABLE, SELECTION, TABLE, TEXT, State
from deskhand.desktop.waiting import until
from deskhand.errors import DeskhandError

# Actions are chosen by name, never by index: the first action of a GTK 4 text view deletes a line.
_CLICKS = ("click", "press", "toggle", "check", "uncheck", "jump", "select", "open", "showmenu")
_ACTION_NAMES = {
    Action.CLICK: (*_CLICKS, "activate", "dodefault", "clickancestor", ""),
    Action.OPEN: ("activate",),
    Action.CONTEXT_MENU: ("showcontextmenu", "menu.popup"),
    Action.DISCLOSE: ("expand or contract", "showmenu", *_CLICKS, "activate"),
    Action.SHOW_PATH: ("show_location",),
    Action.SELECT: ("select", "press", "toggle", "click", "dodefault"),
}
_GTK4_PRESS_SECONDS = 0.25
_QT_PRESS_SECONDS = 0.093  # at the least
_ANYWHERE = 6


def act(program: Program, element: Element, action: Action, value: Any) -> Outcome:
    path = element.native.path
    match action:
        case Action.SET_TEXT:
            return _replace(program, path, value)
        case Action.INSERT_TEXT:
            return _insert(program, path, value)
        case Action.SET_NUMBER:
            return _tell(program, path, _setting(float(value)))
        case Action.FOCUS:
            return _tell(program, path, Method(COMPONENT, "GrabFocus"))
        case Action.REVEAL:
            return _tell(program, path, Method(COMPONENT, "ScrollTo", "u", (_ANYWHERE,)))
        case Action.SELECT:
            return _select(program, element)
        case Action.CHOOSE:
            return _choose(program, element, value)
        case Action.PAGE:
            return _perform(program, element, (f"scroll{value}",))
    return _perform(program, element, _ACTION_NAMES[action])


def put(program: Program, changes: Sequence[tuple[Element, str | float]]) -> None:
    program.tell([(element.native.path, _setting(value)) for element, value in changes])


def _setting(value: str | float) -> Method:
    if isinstance(value, str):
        return Method(EDITABLE, "SetTextContents", "s", (value,))
    return setter(atspi.VALUE, "CurrentValue", "d", float(value))


def _tell(program: Program, path: str, method: Method) -> Outcome:
    answer = program.tell([(path, method)])
    if answer is SILENT:
        return Outcome.SILENT
    return Outcome.DONE if answer else Outcome.UNAVAILABLE


def _perform(program: Program, element: Element, wanted: tuple[str, ...]) -> Outcome:
    path = element.native.path
    names = _action_names(program, element)
    name = next((name for name in wanted if name in names), None)
    if name is None:
        return Outcome.UNAVAILABLE
    if program.toolkit == "qt" and element.role in MENU_ITEMS and name != "showmenu":
        _close_menus_above(program, element)
    outcome = _tell(program, path, Method(ACTION, "DoAction", "i", (names.index(name),)))
    try:
        if outcome is Outcome.DONE and element.role in ("button", "checkbox", "radio"):
            _await_release(program, path, name)
    except DeskhandError:
        return Outcome.SILENT
    return outcome


def _close_menus_above(program: Program, item: Element) -> None:
    """Qt runs an item and leaves its menu open, with the keyboard. What opens a menu also closes it."""
    for menu in item.ancestors():
        if menu.role != "menu" or not menu.parent or menu.parent.role != "menuitem":
            continue
        if atspi.bits(program.ask_one(menu.native.path, atspi.STATE)) & State.SHOWING:
            _perform(program, menu.parent, ("showmenu",))


def _action_names(program: Program, element: Element) -> list[str | None]:
    node: Node = element.native
    # Only a button's stay the same: a check box's may be named for what it would do next.
    if node.actions is None or element.role != "button":
        count = program.ask_one(node.path, getter(ACTION, "NActions")) or 0
        found = program.ask([(node.path, Method(ACTION, "GetName", "i", (index,))) for index in range(count)])
        node.actions = [name if name is None else name.lower() for name in found]
    return node.actions


def _await_release(program: Program, path: str, name: str) -> None:
    """GTK 4 and Qt draw the button down before they run its handler, and lose a click meanwhile."""
    if program.toolkit == "qt":

        def released() -> bool:
            return not atspi.bits(program.ask_one(path, atspi.STATE)) & State.PRESSED

        if not released():
            time.sleep(_QT_PRESS_SECONDS)
            until(released, PATIENCE_SECONDS)
    elif program.toolkit == "gtk4" and name == "click":
        # It shows no state for this. Its timer began before it answered, so is due by the next question.
        time.sleep(_GTK4_PRESS_SECONDS)
        program.ask_one(path, atspi.STATE)


def _insert(program: Program, path: str, text: str) -> Outcome:
    caret, chosen = program.ask([(path, getter(TEXT, "CaretOffset")), (path, Method(TEXT, "GetNSelections"))])
    start, end = (chosen and program.ask_one(path, Method(TEXT, "GetSelection", "i", (0,)))) or (0, 0)
    if start != end:
        caret = min(start, end)
        deleted = _tell(program, path, Method(EDITABLE, "DeleteText", "ii", (caret, max(start, end))))
        if deleted is not Outcome.DONE:
            return deleted
    at = max(caret or 0, 0)
    # Qt pads the text with NULs up to the length given, which the others take in UTF-8 bytes.
    length = _length(program, text) if program.toolkit == "qt" else len(text.encode())
    outcome = _tell(program, path, Method(EDITABLE, "InsertText", "isi", (at, text, length)))
    if outcome is Outcome.DONE:
        _move_caret(program, path, at + _length(program, text))
    return outcome


def _replace(program: Program, path: str, text: str) -> Outcome:
    outcome = _tell(program, path, _setting(text))
    if outcome is Outcome.DONE and text and program.toolkit != "qt":  # GTK leaves the caret at the start
        _move_caret(program, path, len(text))
    return outcome


def _move_caret(program: Program, path: str, offset: int) -> None:
    program.ask_one(path, Method(TEXT, "SetCaretOffset", "i", (offset,)))


def _length(program: Program, text: str) -> int:
    return len(text.encode("utf-16-le")) // 2 if program.toolkit == "qt" else len(text)


def _select(program: Program, element: Element) -> Outcome:
    if (cell := element.native.cell) and not element.native.in_sheet and cell[1] >= 0:
        outcome = _select_row(program, *cell[:2])
        if outcome is not Outcome.UNAVAILABLE or program.toolkit != "qt":
            return outcome
    if element.native.in_sheet:
        return _tell(program, element.native.path, Method(COMPONENT, "GrabFocus"))
    if program.toolkit in ("gtk3", "gtk4") and element.parent:
        index = program.ask_one(element.native.path, atspi.INDEX) or 0
        outcome = _tell(program, element.parent.native.path, Method(SELECTION, "SelectChild", "i", (index,)))
        if outcome is not Outcome.UNAVAILABLE:
            return outcome
    return _perform(program, element, _ACTION_NAMES[Action.SELECT])


def _select_row(program: Program, table: str, row: int) -> Outcome:
    outcome = _tell(program, table, Method(TABLE, "AddRowSelection", "i", (row,)))
    if outcome is Outcome.DONE:
        for other in set(program.ask_one(table, Method(TABLE, "GetSelectedRows")) or ()) - {row}:
            _tell(program, table, Method(TABLE, "RemoveRowSelection", "i", (other,)))
    return outcome


def _choose(program: Program, combo: Element, index: int) -> Outcome:
    if program.toolkit == "qt":
        return Outcome.UNAVAILABLE  # its list takes a selection, which the combo box never hears of
    return _tell(program, combo.native.path, Method(SELECTION, "SelectChild", "i", (index,)))
