"""Opens and closes menus. Nothing is pressed unless it is known to have a menu."""

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import vocabulary as atspi
from deskhand.desktop.platforms.linux.atspi.bus import Method
from deskhand.desktop.platforms.linux.atspi.calls import CLICKS, perform, state, tell
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import SELECTION, Role, State
from deskhand.desktop.protocols import ActionOutcome

_HAS_POPUP = 1 << 42
_POPUP_FOR = 15
_CLEAR_SELECTION = Method(SELECTION, "ClearSelection")


def show(program: Program, opener: Element) -> ActionOutcome:
    if program.toolkit == "qt":
        # A button's menu is not in the tree while it is open, and nothing in the tree closes it again.
        return (
            ActionOutcome.UNAVAILABLE if opener.role == "button" else perform(program, opener, ("showmenu",))
        )
    if not _has_menu(program, opener):
        return ActionOutcome.UNAVAILABLE
    toggle = toggle_of(opener)
    return ActionOutcome.DONE if _is_open(program, toggle) else perform(program, toggle, CLICKS)


def hide(program: Program, opener: Element) -> ActionOutcome:
    if program.toolkit == "qt":  # what opens a menu also closes it
        menus = [child for child in opener.children if child.role == "menu"]
        paths = [menu.native.path for menu in menus] or _children(program, opener.native.path)
        if any(state(program, path) & State.SHOWING for path in paths):
            return perform(program, opener, ("showmenu",))
        return ActionOutcome.DONE
    if program.toolkit == "swing":
        return tell(program, (opener.inside("menubar") or opener).native.path, _CLEAR_SELECTION)
    if program.toolkit == "gtk3" and opener.role != "button":
        return ActionOutcome.UNAVAILABLE  # clearing the selection would hide the menu, but keep the keyboard
    toggle = toggle_of(opener)
    if _has_menu(program, opener) and _is_open(program, toggle):
        return perform(program, toggle, CLICKS)
    return ActionOutcome.UNAVAILABLE


def hide_those_above(program: Program, item: Element) -> None:
    for menu in item.ancestors():
        if menu.role == "menu" and menu.parent and menu.parent.role == "menuitem":
            hide(program, menu.parent)


def _has_menu(program: Program, opener: Element) -> bool:
    node = opener.native
    if program.toolkit in ("chromium", "gecko") and opener.role == "button" and not opener.inside("document"):
        return False  # the browser's own: Back has a menu but opens none, and others are not in the tree
    if node.flags & _HAS_POPUP or node.role == Role.MENU or toggle_of(opener) is not opener:
        return True
    if program.toolkit == "gtk4" and opener.role == "menuitem":
        return bool(_related(program, [node.path], atspi.CONTROLLER_FOR))
    if program.toolkit == "gtk3" and node.role == Role.TOGGLE_BUTTON:
        # A popover is a child of its window. A button's GtkMenu is nowhere in the tree, even while open.
        return node.path in _related(program, _children(program, opener.window.handle[1]), _POPUP_FOR)
    return opener.role == "button" and bool(node.flags & State.EXPANDABLE) and program.toolkit != "gtk4"


def toggle_of(opener: Element) -> Element:
    """GTK 4's menu button holds the toggle button that opens it."""
    return next((child for child in opener.children if child.role == opener.role == "button"), opener)


def _is_open(program: Program, toggle: Element) -> bool:
    down = State.EXPANDED | State.PRESSED | State.CHECKED
    return bool(state(program, toggle.native.path) & down)


def _children(program: Program, path: str) -> list[str]:
    return [child for _, child in program.ask_one(path, atspi.CHILDREN) or ()]


def _related(program: Program, paths: list[str], relation: int) -> list[str]:
    found = program.ask([(path, atspi.RELATIONS) for path in paths])
    targets = [each for relations in found for kind, each in relations or () if kind == relation]
    return [path for each in targets for _, path in each]
