"""Follows a person through open menus, whose input cannot be held and is only overheard."""

from deskhand.desktop.element import MENU_ITEMS, Element


class Menus:
    """A window's menus. Some toolkits tie an item to its menu only in the tree of hidden elements."""

    def __init__(self, whole: Element) -> None:
        self._items = {each.handle: each for each in whole.walk() if each.role in MENU_ITEMS}

    def path(self, item: Element) -> str:
        item = self._items.get(item.handle, item)
        lineage = [each for each in (item, *item.ancestors()) if each.role in MENU_ITEMS]
        return " > ".join(each.name for each in reversed(lineage))

    def is_command(self, item: Element) -> bool:
        """Whether choosing it does something, other than open a submenu."""
        below = list(self._items.get(item.handle, item).walk())[1:]
        return (
            bool(item.name) and "disabled" not in item.states and not any(e.role in MENU_ITEMS for e in below)
        )
