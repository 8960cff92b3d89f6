"""Turns an action into the AT-SPI call that does it on the element's toolkit."""

import time
from typing import Any

from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import MENU_ITEMS, Element
from deskhand.desktop.linux import vocabulary as atspi
from deskhand.desktop.linux.bus import SILENT, Method, getter
from deskhand.desktop.linux.program import PATIENCE_SECONDS, Node, Program
from deskhand.desktop.linux.vocabulary import ACTION, COMPONENT, SELECTION, TABLE, State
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
        case Action.REVEAL:
            return tell(program, path, Method(COMPONENT, "ScrollTo", "u", (_ANYWHERE,)))
        case Action.SELECT:
            return _select(program, element)
        case Action.PAGE:
            return _perform(program, element, (f"scroll{value}",))
    return _perform(program, element, _ACTION_NAMES[action])


def tell(program: Program, path: str, method: Method) -> Outcome:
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
    outcome = tell(program, path, Method(ACTION, "DoAction", "i", (names.index(name),)))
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


def _select(program: Program, element: Element) -> Outcome:
    if (cell := element.native.cell) and not element.native.in_sheet and cell[1] >= 0:
        outcome = _select_row(program, *cell[:2])
        if outcome is not Outcome.UNAVAILABLE or program.toolkit != "qt":
            return outcome
    if element.native.in_sheet:
        return tell(program, element.native.path, Method(COMPONENT, "GrabFocus"))
    if program.toolkit in ("gtk3", "gtk4") and element.parent:
        index = program.ask_one(element.native.path, atspi.INDEX) or 0
        outcome = tell(program, element.parent.native.path, Method(SELECTION, "SelectChild", "i", (index,)))
        if outcome is not Outcome.UNAVAILABLE:
            return outcome
    return _perform(program, element, _ACTION_NAMES[Action.SELECT])


def _select_row(program: Program, table: str, row: int) -> Outcome:
    outcome = tell(program, table, Method(TABLE, "AddRowSelection", "i", (row,)))
    if outcome is Outcome.DONE:
        for other in set(program.ask_one(table, Method(TABLE, "GetSelectedRows")) or ()) - {row}:
            tell(program, table, Method(TABLE, "RemoveRowSelection", "i", (other,)))
    return outcome
