"""Chooses a menu item by its path, and leaves no menu open."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from deskhand.desktop import action_context, selectors
from deskhand.desktop.action_context import ActionContext, unchecked_delivery
from deskhand.desktop.element import MENU_ITEMS, Delivery, Element, Window
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.quirks import quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

_BUTTONS = frozenset({"button", "checkbox", "radio"})  # what a popover holds in place of menu items
_WIDEST_SEAM = 2  # pixels between the halves of a split button


class _OpenedMenu(NamedTuple):
    """Holds a menu that was opened on the way to an item, so that it can be closed again."""

    opener: Element
    items: list[Element]


def choose(context: ActionContext, window: Window, path: str) -> Delivery:
    """Choose a menu item. A menu is opened only if the item is missing or disabled while it is closed."""
    first, *rest = names = [name.strip() for name in path.split(">")]
    if not all(names):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg('"{path}" is not a menu path', path=path),
            msg('write it as "File > Save As"'),
        )
    item = _start(context, window, first, may_be_button=bool(rest))
    opened: list[_OpenedMenu] = []
    try:
        for name in rest:
            item = _find(context, item, name, opened)
        context.ready(item)
        outcome = context.send(item, Action.CLICK, otherwise=partial(context.mouse_click, element=item))
    except DeskhandError:
        _close(context, opened)
        raise
    # A web page closes its menu a moment later, and a second press would open it again.
    if outcome is ActionOutcome.DONE and not quirks_of(window).web_fields:
        _close(context, opened, with_keys=False)
    return unchecked_delivery(outcome)


def closed_items(context: ActionContext, opener: Element) -> list[Element]:
    """List the items that a button or a menu has in the tree while it is closed."""
    return list(_items(context.desktop.read_under(opener, hidden=True)))


def treeless_menu(context: ActionContext, button: Element) -> Window | None:
    """Return the menu that a button holds open, if it is on the screen and not in the tree."""
    if "checkable" not in button.states or not quirks_of(button.window).hides_button_menus:
        return None
    context.desktop.refresh([button])
    surfaces = context.desktop.surfaces() if "pressed" in button.states else []
    menus = (each for each in surfaces if each.role == "menu" and each.pid == button.window.pid)
    return next((menu for menu in menus if not menu.handle), None)


def close(context: ActionContext, opener: Element) -> None:
    """Close the menu that an element holds open."""
    _close(context, [_OpenedMenu(opener, [])])


def _start(context: ActionContext, window: Window, name: str, *, may_be_button: bool) -> Element:
    showing = list(context.desktop.read(window).walk())
    items = [element for element in showing if element.role in MENU_ITEMS]
    found = selectors.called([item for item in items if not item.inside("menuitem")], name)
    found = found or called(items, name)
    if may_be_button and not found:
        buttons = selectors.called((element for element in showing if element.role == "button"), name)
        # GTK 4's menu button holds another button, and either may have the name.
        found = list(dict.fromkeys(button.inside("button") or button for button in buttons))
    return _one(found, name, items or [each for each in showing if each.role == "button"], window)


def _find(context: ActionContext, opener: Element, name: str, opened: list[_OpenedMenu]) -> Element:
    items = closed_items(context, opener) or _items_on_its_page(opener)
    found = called(items, name)
    # Many programs fill a menu, and decide what is enabled in it, only as it opens.
    if not found or "disabled" in found[0].states:
        _open_the_way_to(context, opener, opened)
        if menu := _open(context, opener, is_empty=not items):
            opened.append(menu)
            items = menu.items or items
            found = called(items, name)
        elif not items:
            hint = msg("if it opens one, ui_click it and then choose the item with ui_menu or ui_press")
            raise DeskhandError(
                Code.NOT_FOUND, msg("{opener} tells of no menu, so it was not pressed", opener=opener), hint
            )
    return _one(found, name, items, opener)


def _open_the_way_to(context: ActionContext, item: Element, opened: list[_OpenedMenu]) -> None:
    """Open the menus above the item, since a submenu opens only from a menu that shows."""
    above = item.inside("menuitem")
    if item.showing or not above or any(menu.opener.handle == above.handle for menu in opened):
        return
    _open_the_way_to(context, above, opened)
    if menu := _open(context, above, is_empty=False):
        opened.append(menu)


def _items_on_its_page(opener: Element) -> list[Element]:
    """List the items of a submenu that slides in. It is a hidden page, headed by its opener's name."""
    menu = opener.inside("menu")
    for heading in _items(menu) if menu else ():
        if heading.name == opener.name and heading.parent and opener.showing and not heading.showing:
            return [item for item in _items(heading.parent) if item is not heading]
    return []


def _open(context: ActionContext, opener: Element, *, is_empty: bool) -> _OpenedMenu | None:
    """Open the menu. Returns None, having done nothing, if the element is not known to have one."""
    roles = MENU_ITEMS if opener.inside("menubar") else MENU_ITEMS | _BUTTONS

    def showing() -> list[Element]:
        return [element for element in context.desktop.read(opener.window).walk() if element.role in roles]

    context.ready(opener)
    before = {element.handle for element in showing()}
    if context.send(opener, Action.SHOW_MENU) is ActionOutcome.UNAVAILABLE:
        if arrow := _arrow_of(context, opener):
            opener = arrow
            if context.send(arrow, Action.SHOW_MENU) is ActionOutcome.UNAVAILABLE:
                return None
        elif is_empty and opener.parent and opener.parent.role == "menubar":
            _open_with_mouse(context, opener)
        else:
            return None

    def appeared() -> list[Element]:
        return [element for element in showing() if element.handle not in before]

    items = until(
        lambda: closed_items(context, opener) or appeared(),
        action_context.READ_BACK_SECONDS,
        context.checkpoint,
    )
    return _OpenedMenu(opener, items or [])


def _open_with_mouse(context: ActionContext, title: Element) -> None:
    with context.real_input(
        title.window, msg("{title} opens only to the real mouse", title=title)
    ) as session:
        context.mouse_click(session, title)
        # After Escape, GTK 4's bar takes the next click for the end of the menu that has closed already.
        is_closed = "collapsed" in title.states
        if is_closed and not context.wait_for(title, lambda: "expanded" in title.states, 0.5):
            context.mouse_click(session, title)


def _arrow_of(context: ActionContext, button: Element) -> Element | None:
    """Return the half of a split button that opens its menu."""
    halves = [each for each in button.parent.children if each.role == "button"] if button.parent else []
    if len(halves) != 2 or halves[0] is not button:
        return None
    if button.parent and [each.role for each in button.parent.children] == ["button", "separator", "button"]:
        return halves[1]
    context.desktop.backend.locate(halves)
    main, arrow = (half.box for half in halves)
    are_joined = main and arrow and abs(arrow.x - main.x - main.width) <= _WIDEST_SEAM
    return halves[1] if are_joined else None


def _close(context: ActionContext, opened: list[_OpenedMenu], *, with_keys: bool = True) -> None:
    """Close the menus, innermost first. A failure here must not hide what happened before it."""
    for menu in reversed(opened):
        with suppress(DeskhandError):
            outcome = context.send(menu.opener, Action.HIDE_MENU)
            if outcome is ActionOutcome.UNAVAILABLE and with_keys:
                _escape(context, menu)


def _escape(context: ActionContext, menu: _OpenedMenu) -> None:
    """Press Escape, but only while the menu is open, as it would close a dialog otherwise."""
    window = menu.opener.window

    def is_open() -> bool:
        if not menu.items:
            return any(each.role == "menu" and each.pid == window.pid for each in context.desktop.surfaces())
        showing = {each.handle for each in context.desktop.read(window).walk() if each.showing}
        return any(item.handle in showing for item in menu.items)

    if not is_open():
        return
    if context.foreground:
        with context.real_input(window, msg("only Escape closes this menu")) as session:
            session.press("Escape")
    elif (guard := context.desktop.screen.focus_guard()) and (native := context.desktop.on_screen(window)):
        guard.send_key(native, "escape", shift=False)
    until(lambda: not is_open(), action_context.READ_BACK_SECONDS)


def called(items: list[Element], name: str) -> list[Element]:
    """List the items with this name. GTK 4 adds the shortcut to a name, so the first label counts too."""

    def has_the_label(item: Element) -> bool:
        labels = [part for part in item.walk() if part.role == "label" and part.name]
        return bool(selectors.called(labels[:1], name))

    return selectors.called(items, name) or list(filter(has_the_label, items))


def _items(menu: Element) -> Iterator[Element]:
    for child in menu.children:
        yield from [child] if child.role in MENU_ITEMS else _items(child)


def _one(found: list[Element], name: str, items: list[Element], menu: Element | Window) -> Element:
    found = [item for item in found if item.showing] or found
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector("menuitem", name), None)
    if not found:
        hint = msg(
            "it has: {items}",
            items=joined(", ", (item.name for item in items if item.name)) or msg("no menu items"),
        )
        raise DeskhandError(Code.NOT_FOUND, msg('{menu} has no item "{name}"', menu=menu, name=name), hint)
    return found[0]
