"""Sends one change to a program, and returns once its handler has run."""

import time
from collections.abc import Sequence
from typing import Any

from deskhand.desktop.element import CELLS, CONTROLS, ITEMS, MENU_ITEMS, Element
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import properties
from deskhand.desktop.platforms.linux.atspi.application import TIMEOUT_SECONDS, Accessible, AtspiApplication
from deskhand.desktop.platforms.linux.atspi.constants import (
    ACTION,
    COMPONENT,
    EDITABLE,
    SELECTION,
    TABLE,
    TEXT,
    AtspiRole,
    AtspiState,
)
from deskhand.desktop.platforms.linux.atspi.dbus import NO_REPLY, Method, getter, setter
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.wait import until
from deskhand.errors import DeskhandError

_CLICKS = ("click", "press", "toggle", "check", "uncheck", "jump", "select", "open", "showmenu")

_GTK4_PRESS_SECONDS = 0.25
_QT_PRESS_SECONDS = 0.094  # its timer of 100 ms may fire 5% early
_QT_POLL_SECONDS = 0.0003
_FETCH_SECONDS = 2.0
_EDITS = (
    Action.SET_TEXT,
    Action.INSERT_TEXT,
    Action.SET_NUMBER,
    Action.CARET_TO_END,
    Action.FOCUS,
    Action.CHOOSE,
)
_FOCUSABLE = 1 << 11
_FOCUS = Method(COMPONENT, "GrabFocus")
_HAS_POPUP = 1 << 42
_POPUP_FOR = 15
_CLEAR_SELECTION = Method(SELECTION, "ClearSelection")
_SELECTS = ("select", "switch", "press", "toggle", "click", "dodefault")
_MOST_CORRECTIONS = 50
_ACTION_NAMES = {
    Action.CLICK: (*_CLICKS, "activate", "dodefault", "clickancestor", "click ancestor", ""),
    Action.OPEN: ("activate",),
    Action.CONTEXT_MENU: ("showcontextmenu", "menu.popup"),
    Action.DISCLOSE: ("expand or contract", "toggleexpand", "showmenu", *_CLICKS, "activate"),
    Action.SHOW_PATH: ("show_location",),
}
_ANYWHERE = 6


def _send(program: AtspiApplication, path: str, method: Method) -> ActionOutcome:
    answer = program.tell([(path, method)])
    if answer is NO_REPLY:
        return ActionOutcome.SILENT
    return ActionOutcome.DONE if answer else ActionOutcome.UNAVAILABLE


def _state_of(program: AtspiApplication, path: str) -> int:
    return atspi.state_bits(program.ask_one(path, atspi.STATE))


def _do_action(program: AtspiApplication, element: Element, wanted: tuple[str, ...]) -> ActionOutcome:
    """Does the first of these actions that the element has.

    Actions are chosen by name, never by index: the first action of a GTK 4 text view deletes a line.
    """
    path = element.native.path
    names = _action_names(program, element)
    name = next((name for name in wanted if name in names), None)
    if name is None:
        return ActionOutcome.UNAVAILABLE
    sent = time.monotonic()
    outcome = _send(program, path, Method(ACTION, "DoAction", "i", (names.index(name),)))
    try:
        if outcome is ActionOutcome.DONE:
            _await_handler(program, element, name, sent)
    except DeskhandError:
        return ActionOutcome.SILENT
    return outcome


def _action_names(program: AtspiApplication, element: Element) -> list[str | None]:
    node: Accessible = element.native
    # Only a button's stay the same: a check box's may be named for what it would do next.
    if not node.actions or element.role != "button":
        # Firefox fetches a page's actions only once it has been asked for one.
        seconds = _FETCH_SECONDS if program.toolkit == "gecko" and element.role in CONTROLS else 0
        count = until(lambda: program.ask_one(node.path, getter(ACTION, "NActions")), seconds) or 0
        found = program.ask([(node.path, Method(ACTION, "GetName", "i", (index,))) for index in range(count)])
        node.actions = [name if name is None else name.lower() for name in found]
    return node.actions


def _await_handler(program: AtspiApplication, element: Element, name: str, sent: float) -> None:
    """GTK 4 and Qt draw a button down before they run its handler, and lose a click meanwhile."""
    path, is_button = element.native.path, element.role in ("button", "checkbox", "radio")
    if program.toolkit == "qt" and is_button and name == "press":
        _await_qt_release(program, path, sent)
    elif program.toolkit == "gtk4" and is_button and name == "click":
        # It shows no state for this. Its timer began before it answered, so is due by the next question.
        time.sleep(_GTK4_PRESS_SECONDS)
        _state_of(program, path)
    elif program.toolkit == "swing":  # the action was only queued, and this question queues behind it
        _state_of(program, path)


def _await_qt_release(program: AtspiApplication, path: str, sent: float) -> None:
    while (
        _state_of(program, path) & AtspiState.PRESSED
        and (waited := time.monotonic() - sent) < TIMEOUT_SECONDS
    ):
        time.sleep(max(_QT_PRESS_SECONDS - waited, _QT_POLL_SECONDS))


def _edit(program: AtspiApplication, element: Element, action: Action, value: Any) -> ActionOutcome:
    path = element.native.path
    match action:
        case Action.SET_TEXT:
            return _replace(program, path, value)
        case Action.INSERT_TEXT:
            return _insert(program, path, value)
        case Action.SET_NUMBER:
            return _send(program, path, _setting(float(value)))
        case Action.CARET_TO_END:
            _move_caret(program, path, program.ask_one(path, getter(TEXT, "CharacterCount")) or 0)
            return ActionOutcome.DONE
        case Action.FOCUS:
            if program.toolkit == "swing" and not element.native.flags & _FOCUSABLE:
                return ActionOutcome.UNAVAILABLE  # it would say yes
            return _send(program, path, _FOCUS)
    return _choose(program, element, value)


def put(program: AtspiApplication, steps: Sequence[FieldEdit]) -> None:
    methods = [_FOCUS if step.action is Action.FOCUS else _setting(step.value) for step in steps]
    program.tell([(step.element.native.path, method) for step, method in zip(steps, methods, strict=True)])


def _setting(value: str | float) -> Method:
    if isinstance(value, str):
        return Method(EDITABLE, "SetTextContents", "s", (value,))
    return setter(atspi.VALUE, "CurrentValue", "d", float(value))


def _insert(program: AtspiApplication, path: str, text: str) -> ActionOutcome:
    caret, chosen = program.ask([(path, getter(TEXT, "CaretOffset")), (path, Method(TEXT, "GetNSelections"))])
    start, end = (chosen and program.ask_one(path, Method(TEXT, "GetSelection", "i", (0,)))) or (0, 0)
    if start != end:
        caret = min(start, end)
        deleted = _send(program, path, Method(EDITABLE, "DeleteText", "ii", (caret, max(start, end))))
        if deleted is not ActionOutcome.DONE:
            return deleted
    at = max(caret or 0, 0)
    # Qt pads the text with NULs up to the length given, which the others take in UTF-8 bytes.
    length = _length(program, text) if program.toolkit == "qt" else len(text.encode())
    outcome = _send(program, path, Method(EDITABLE, "InsertText", "isi", (at, text, length)))
    if outcome is ActionOutcome.DONE:
        _move_caret(program, path, at + _length(program, text))
    return outcome


def _replace(program: AtspiApplication, path: str, text: str) -> ActionOutcome:
    outcome = _send(program, path, _setting(text))
    if (
        outcome is ActionOutcome.DONE and text and program.toolkit != "qt"
    ):  # GTK leaves the caret at the start
        _move_caret(program, path, len(text))
    return outcome


def _move_caret(program: AtspiApplication, path: str, offset: int) -> None:
    program.ask_one(path, Method(TEXT, "SetCaretOffset", "i", (offset,)))


def _length(program: AtspiApplication, text: str) -> int:
    return len(text.encode("utf-16-le")) // 2 if program.toolkit == "qt" else len(text)


def _choose(program: AtspiApplication, combo: Element, index: int) -> ActionOutcome:
    if program.toolkit == "qt":
        return ActionOutcome.UNAVAILABLE  # its list takes a selection, which the combo box never hears of
    return _send(program, combo.native.path, Method(SELECTION, "SelectChild", "i", (index,)))


def _show_menu(program: AtspiApplication, opener: Element) -> ActionOutcome:
    if program.toolkit == "qt":
        # A button's menu is not in the tree while it is open, and nothing in the tree closes it again.
        return (
            ActionOutcome.UNAVAILABLE
            if opener.role == "button"
            else _do_action(program, opener, ("showmenu",))
        )
    if not _has_menu(program, opener):
        return ActionOutcome.UNAVAILABLE
    toggle = _toggle_of(opener)
    return ActionOutcome.DONE if _is_open(program, toggle) else _do_action(program, toggle, _CLICKS)


def _hide_menu(program: AtspiApplication, opener: Element) -> ActionOutcome:
    if program.toolkit == "qt":  # what opens a menu also closes it
        menus = [child for child in opener.children if child.role == "menu"]
        paths = [menu.native.path for menu in menus] or _children(program, opener.native.path)
        if any(_state_of(program, path) & AtspiState.SHOWING for path in paths):
            return _do_action(program, opener, ("showmenu",))
        return ActionOutcome.DONE
    if program.toolkit == "swing":
        return _send(program, (opener.inside("menubar") or opener).native.path, _CLEAR_SELECTION)
    if program.toolkit == "gtk3" and opener.role != "button":
        return ActionOutcome.UNAVAILABLE  # clearing the selection would hide the menu, but keep the keyboard
    toggle = _toggle_of(opener)
    if _has_menu(program, opener) and _is_open(program, toggle):
        return _do_action(program, toggle, _CLICKS)
    return ActionOutcome.UNAVAILABLE


def _hide_parent_menus(program: AtspiApplication, item: Element) -> None:
    for menu in item.ancestors():
        if menu.role == "menu" and menu.parent and menu.parent.role == "menuitem":
            _hide_menu(program, menu.parent)


def _has_menu(program: AtspiApplication, opener: Element) -> bool:
    node = opener.native
    if program.toolkit in ("chromium", "gecko") and opener.role == "button" and not opener.inside("document"):
        return False  # the browser's own: Back has a menu but opens none, and others are not in the tree
    if node.flags & _HAS_POPUP or node.role == AtspiRole.MENU or _toggle_of(opener) is not opener:
        return True
    if program.toolkit == "gtk4" and opener.role == "menuitem":
        return bool(_related(program, [node.path], atspi.CONTROLLER_FOR))
    if program.toolkit == "gtk3" and node.role == AtspiRole.TOGGLE_BUTTON:
        # A popover is a child of its window. A button's GtkMenu is nowhere in the tree, even while open.
        return node.path in _related(program, _children(program, opener.window.handle[1]), _POPUP_FOR)
    return opener.role == "button" and bool(node.flags & AtspiState.EXPANDABLE) and program.toolkit != "gtk4"


def _toggle_of(opener: Element) -> Element:
    """GTK 4's menu button holds the toggle button that opens it."""
    return next((child for child in opener.children if child.role == opener.role == "button"), opener)


def _is_open(program: AtspiApplication, toggle: Element) -> bool:
    down = AtspiState.EXPANDED | AtspiState.PRESSED | AtspiState.CHECKED
    return bool(_state_of(program, toggle.native.path) & down)


def _children(program: AtspiApplication, path: str) -> list[str]:
    return [child for _, child in program.ask_one(path, atspi.CHILDREN) or ()]


def _related(program: AtspiApplication, paths: list[str], relation: int) -> list[str]:
    found = program.ask([(path, atspi.RELATIONS) for path in paths])
    targets = [each for relations in found for kind, each in relations or () if kind == relation]
    return [path for each in targets for _, path in each]


def _select(program: AtspiApplication, element: Element) -> ActionOutcome:
    node = element.native
    if node.in_sheet:
        return _send(program, node.path, Method(COMPONENT, "GrabFocus"))
    if program.toolkit == "swing":
        return _select_in_swing(program, element)
    if node.cell and node.cell[1] >= 0:
        outcome = _select_row(program, *node.cell[:2])
        if outcome is not ActionOutcome.UNAVAILABLE or program.toolkit != "qt":
            return outcome
    if program.toolkit in ("gtk3", "gtk4") and element.parent:
        outcome = _select_child(program, element.parent, element)
        if outcome is not ActionOutcome.UNAVAILABLE:
            return outcome
    if (
        element.role != "tab"
        and not element.inside("combobox")
        and _state_of(program, node.path) & AtspiState.SELECTED
    ):
        return ActionOutcome.DONE  # in Qt and Chromium the action would take the selection away again
    return _do_action(program, element, _SELECTS)


def _open_row(program: AtspiApplication, cell: Element) -> ActionOutcome:
    """Does what a double click does in GTK 3. Many programs open the selected row, whichever is activated."""
    if program.toolkit != "gtk3" or not cell.native.cell or "activate" not in _action_names(program, cell):
        return ActionOutcome.UNAVAILABLE
    name = cell.name
    outcome = _select(program, cell)
    if outcome is not ActionOutcome.DONE:
        return outcome
    properties.refresh(program, [cell])  # the program may have filled its list anew
    if "selected" not in cell.states or cell.name != name:
        return ActionOutcome.UNAVAILABLE
    return _do_action(program, cell, ("activate",))


def _select_row(program: AtspiApplication, table: str, row: int) -> ActionOutcome:
    def selected() -> set[int]:
        return set(program.ask_one(table, Method(TABLE, "GetSelectedRows")) or ())

    # GTK 3 refuses to select a row that is selected already.
    if row not in selected():
        outcome = _send(program, table, Method(TABLE, "AddRowSelection", "i", (row,)))
        if outcome is not ActionOutcome.DONE:
            return outcome
    for other in selected() - {row}:
        _send(program, table, Method(TABLE, "RemoveRowSelection", "i", (other,)))
    return ActionOutcome.DONE


def _select_in_swing(program: AtspiApplication, item: Element) -> ActionOutcome:
    """Swing adds to the selection, and takes out a table's cell that is in it already."""
    holder = program.ask_one(item.native.path, getter(atspi.ACCESSIBLE, "Parent"))
    index = program.ask_one(item.native.path, atspi.INDEX)
    if item.native.cell:
        table, row, column = item.native.cell
        holder, index = ("", table), program.ask_one(table, Method(TABLE, "GetIndexAt", "ii", (row, column)))
    if not holder or index is None:
        return ActionOutcome.UNAVAILABLE
    if item.role != "tab":
        view = item.inside("tree")
        _send(program, view.native.path if view else holder[1], _CLEAR_SELECTION)
    return _send(program, holder[1], _select_at(index))


def _select_child(program: AtspiApplication, holder: Element, item: Element) -> ActionOutcome:
    """GTK 4 counts the rows of its model, while its tree has headers too and lacks the hidden rows."""
    path = holder.native.path
    children = [child for _, child in program.ask_one(path, atspi.CHILDREN) or ()]
    if program.toolkit == "gtk4":
        roles = program.ask([(child, atspi.ROLE) for child in children])
        children = [child for child, role in zip(children, roles, strict=True) if role == item.native.role]
    if item.native.path not in children:
        return ActionOutcome.UNAVAILABLE

    def selected() -> set[int]:
        states = program.ask([(child, atspi.STATE) for child in children])
        return {place for place, found in enumerate(states) if atspi.state_bits(found) & AtspiState.SELECTED}

    index = wanted = children.index(item.native.path)
    before = selected()
    if before == {wanted}:
        return ActionOutcome.DONE
    for _ in range(_MOST_CORRECTIONS):
        if (outcome := _send(program, path, _select_at(index))) is ActionOutcome.SILENT:
            return outcome
        now = selected()
        if wanted in now and len(now) > 1:
            _send(program, path, _CLEAR_SELECTION)
        elif wanted in now or (
            outcome is ActionOutcome.DONE and _state_of(program, item.native.path) & AtspiState.DEFUNCT
        ):
            return ActionOutcome.DONE
        elif now - before:
            index += wanted - min(now - before)
        elif outcome is ActionOutcome.DONE and program.toolkit == "gtk4":
            index += 1  # that was a hidden row, or one before it that was selected already
        else:
            break
        before = now
    return ActionOutcome.UNAVAILABLE


def _select_at(index: int) -> Method:
    return Method(SELECTION, "SelectChild", "i", (index,))


def act(program: AtspiApplication, element: Element, action: Action, value: Any) -> ActionOutcome:
    if action in _EDITS:
        return _edit(program, element, action, value)
    match action:
        case Action.REVEAL:
            return _send(program, element.native.path, Method(COMPONENT, "ScrollTo", "u", (_ANYWHERE,)))
        case Action.SELECT:
            return _select(program, element)
        case Action.OPEN if element.role in CELLS | ITEMS:
            return _open_row(program, element)
        case Action.SHOW_MENU:
            return _show_menu(program, element)
        case Action.HIDE_MENU:
            return _hide_menu(program, element)
        case Action.PAGE:
            return _do_action(program, element, (f"scroll{value}",))
        case Action.CLICK:
            return _click(program, element)
        case Action.DISCLOSE if program.toolkit == "qt" and element.role != "combobox":
            return ActionOutcome.UNAVAILABLE  # an item's action only selects it
    return _do_action(program, element, _ACTION_NAMES[action])


def _click(program: AtspiApplication, element: Element) -> ActionOutcome:
    if program.toolkit == "gtk3" and element.role == "cell":
        return _do_action(program, element, ("toggle",))  # its other actions open the row
    if program.toolkit == "gtk4" and element.role == "button":
        element = _toggle_of(element)
    if program.toolkit == "qt":
        if _misleads_in_qt(program, element):
            return ActionOutcome.UNAVAILABLE
        if element.role in MENU_ITEMS and "showmenu" not in _action_names(program, element):
            _hide_parent_menus(program, element)  # Qt would leave them open, with the keyboard
    return _do_action(program, element, _ACTION_NAMES[Action.CLICK])


def _misleads_in_qt(program: AtspiApplication, element: Element) -> bool:
    """Whether the element's action does something other than a click would."""
    if element.role == "cell":  # it toggles the selection, not the check mark
        return True
    names = _action_names(program, element)
    if element.role == "button" and names.count("showmenu") > 1:  # a split button, which only opens its menu
        return True
    # A tool bar's button would look pressed, but the action behind it would not run.
    return "toggle" in names and element.parent is not None and element.parent.role == "toolbar"
