"""Turns an action into the AT-SPI call that does it on the element's toolkit."""

from typing import Any

from deskhand.desktop.element import CELLS, ITEMS, MENU_ITEMS, Element
from deskhand.desktop.platforms.linux.atspi import menus, selecting
from deskhand.desktop.platforms.linux.atspi.bus import Method
from deskhand.desktop.platforms.linux.atspi.calls import CLICKS, action_names, perform, tell
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import COMPONENT
from deskhand.desktop.protocols import Action, ActionOutcome

_ACTION_NAMES = {
    Action.CLICK: (*CLICKS, "activate", "dodefault", "clickancestor", "click ancestor", ""),
    Action.OPEN: ("activate",),
    Action.CONTEXT_MENU: ("showcontextmenu", "menu.popup"),
    Action.DISCLOSE: ("expand or contract", "toggleexpand", "showmenu", *CLICKS, "activate"),
    Action.SHOW_PATH: ("show_location",),
}
_ANYWHERE = 6


def act(program: Program, element: Element, action: Action, value: Any) -> ActionOutcome:
    match action:
        case Action.REVEAL:
            return tell(program, element.native.path, Method(COMPONENT, "ScrollTo", "u", (_ANYWHERE,)))
        case Action.SELECT:
            return selecting.select(program, element)
        case Action.OPEN if element.role in CELLS | ITEMS:
            return selecting.open_row(program, element)
        case Action.SHOW_MENU:
            return menus.show(program, element)
        case Action.HIDE_MENU:
            return menus.hide(program, element)
        case Action.PAGE:
            return perform(program, element, (f"scroll{value}",))
        case Action.CLICK:
            return _click(program, element)
        case Action.DISCLOSE if program.toolkit == "qt" and element.role != "combobox":
            return ActionOutcome.UNAVAILABLE  # an item's action only selects it
    return perform(program, element, _ACTION_NAMES[action])


def _click(program: Program, element: Element) -> ActionOutcome:
    if program.toolkit == "gtk3" and element.role == "cell":
        return perform(program, element, ("toggle",))  # its other actions open the row
    if program.toolkit == "gtk4" and element.role == "button":
        element = menus.toggle_of(element)
    if program.toolkit == "qt":
        if _misleads_in_qt(program, element):
            return ActionOutcome.UNAVAILABLE
        if element.role in MENU_ITEMS and "showmenu" not in action_names(program, element):
            menus.hide_those_above(program, element)  # Qt would leave them open, with the keyboard
    return perform(program, element, _ACTION_NAMES[Action.CLICK])


def _misleads_in_qt(program: Program, element: Element) -> bool:
    """Whether the element's action does something other than a click would."""
    if element.role == "cell":  # it toggles the selection, not the check mark
        return True
    names = action_names(program, element)
    if element.role == "button" and names.count("showmenu") > 1:  # a split button, which only opens its menu
        return True
    # A tool bar's button would look pressed, but the action behind it would not run.
    return "toggle" in names and element.parent is not None and element.parent.role == "toolbar"
