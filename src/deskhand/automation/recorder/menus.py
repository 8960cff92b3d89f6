"""Follows a person through open menus, whose input cannot be held and is only overheard."""

from deskhand.desktop.element import MENU_ITEMS, Element


class Menus:
    """A window's menus. Some toolkits tie an item to its menu only in the tree of hidden elements."""

    def __init__(self, whole: Element, *, from_bar: bool) -> None:
        self._from_bar = from_bar
        self._items = {each.handle: each for each in whole.walk() if each.role in MENU_ITEMS}

    def path(self, item: Element) -> str:
        item = self._closed(item)
        lineage = [each for each in (item, *item.ancestors()) if each.role in MENU_ITEMS]
        return " > ".join(each.name for each in reversed(lineage))

    def is_command(self, item: Element) -> bool:
        """Whether choosing it does something, other than open a submenu."""
        below = list(self._closed(item).walk())[1:]
        return (
            bool(item.name) and "disabled" not in item.states and not any(e.role in MENU_ITEMS for e in below)
        )

    def _closed(self, item: Element) -> Element:
        """On Windows an item of an open menu is another element than the same item under its bar."""
        item = self._items.get(item.handle, item)
        if not self._from_bar or item.inside("menubar"):
            return item
        alike = [each for each in self._items.values() if each.name == item.name and each.inside("menubar")]
        beside = {each.name for each in item.parent.children} if item.parent else set()
        alike = [each for each in alike if each.parent and {e.name for e in each.parent.children} == beside]
        return alike[0] if len(alike) == 1 else item
