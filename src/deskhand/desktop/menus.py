"""Chooses a menu item by its path."""

from collections.abc import Iterator
from functools import partial

from deskhand.desktop import selectors
from deskhand.desktop.acting import READ_BACK_SECONDS, Acting, unread
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import MENU_ITEMS, Delivery, Element, Window
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError


def choose(act: Acting, window: Window, path: str) -> Delivery:
    """Menus are opened only where their items cannot be reached while they are closed."""
    first, *rest = names = [name.strip() for name in path.split(">")]
    if not all(names):
        raise DeskhandError(Code.INVALID_ARGS, f'"{path}" is not a menu path', 'write it as "File > Save As"')
    showing = list(act.desktop.read(window).walk())
    items = [element for element in showing if element.role in MENU_ITEMS]
    starts = selectors.called([item for item in items if not item.inside("menuitem")], first)
    starts = starts or selectors.called(items, first)
    starts = starts or selectors.called((e for e in showing if rest and e.role == "button"), first)
    item = _one(starts, first, items, window)
    for name in rest:
        items = list(_items(act.desktop.read_under(item, hidden=True)))
        found = selectors.called(items, name)
        if not items or (found and "disabled" in found[0].states and _fills_on_opening(window)):
            items = _open(act, item)
            found = selectors.called(items, name)
        item = _one(found, name, items, item)
    act.ready(item)
    return unread(_press(act, item))


def _fills_on_opening(window: Window) -> bool:
    """Qt programs often decide what is enabled just before the menu shows."""
    return window.toolkit == "qt"


def _press(act: Acting, item: Element) -> Outcome:
    return act.send(item, Action.CLICK, otherwise=partial(act.point, element=item))


def _open(act: Acting, item: Element) -> list[Element]:
    def showing() -> list[Element]:
        return [element for element in act.desktop.read(item.window).walk() if element.role in MENU_ITEMS]

    before = {element.handle for element in showing()}
    _press(act, item)
    return (
        until(lambda: [e for e in showing() if e.handle not in before], READ_BACK_SECONDS, act.checkpoint)
        or []
    )


def _items(menu: Element) -> Iterator[Element]:
    for child in menu.children:
        yield from [child] if child.role in MENU_ITEMS else _items(child)


def _one(found: list[Element], name: str, items: list[Element], menu: Element | Window) -> Element:
    if len(found) > 1:
        raise selectors.ambiguous(found, selectors.Selector("menuitem", name), None)
    if not found:
        hint = f"it has: {', '.join(item.name for item in items if item.name) or 'no menu items'}"
        raise DeskhandError(Code.NOT_FOUND, f'{menu} has no item "{name}"', hint)
    return found[0]
