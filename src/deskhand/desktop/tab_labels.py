"""Remembers the labels on each tab's page, since a toolkit tells where things are only while they show."""

from collections import OrderedDict
from typing import NamedTuple

from deskhand.desktop.element import CHECKABLE, FIELDS, MENU_ITEMS, Element

_LABELLED = (FIELDS | CHECKABLE) - MENU_ITEMS
_PAGES_REMEMBERED = 200


class Page(NamedTuple):
    tab: Element
    fields: list[Element]  # in the toolkit's own order, which is the same whether or not they show

    @property
    def key(self) -> tuple[object, ...]:
        """What tells it from other pages, and stays the same when its dialog is closed and opened again."""
        above = [each for each in (self.tab, *self.tab.ancestors()) if each.role == "tab"]
        siblings = self.tab.parent.children if self.tab.parent else []
        names = [tuple(each.name for each in tabs) for tabs in (above, siblings)]
        return self.tab.window.pid, *names, tuple(field.role for field in self.fields)


def pages(root: Element) -> list[Page]:
    """Return the pages of a tree that holds hidden elements too and is not yet in reading order."""
    found: dict[Element, Page] = {}
    for element in root.walk():
        if element.role in _LABELLED and not element.inside(*FIELDS) and (tab := element.inside("tab")):
            found.setdefault(tab, Page(tab, [])).fields.append(element)
    return list(found.values())


def unlabelled_tabs(root: Element) -> list[Element]:
    """Return the closed tabs that could be opened now, and hold nothing yet or a field with no name."""
    tabs = [page.tab for page in pages(root) if any(not (f.name or f.showing) for f in page.fields)]
    # Some programs build a page only once it is opened.
    tabs += [each for each in root.walk() if each.role == "tab" and not each.tells]
    around = (each for tab in tabs for each in (tab, *tab.ancestors()) if each.role == "tab")
    return [tab for tab in dict.fromkeys(around) if tab.showing and not tab.states & {"selected", "disabled"}]


class TabLabels:
    def __init__(self) -> None:
        self._known: OrderedDict[tuple[object, ...], dict[int, tuple[str, tuple[str, ...]]]] = OrderedDict()

    def exchange(self, page: Page) -> None:
        """Learn the names of the fields that are showing, and give those learnt before to the others."""
        known = self._known[page.key] = self._known.pop(page.key, {})
        for place, field in enumerate(page.fields):
            if field.showing and field.labelled:
                known[place] = field.name, field.aliases
            elif not field.showing and not field.labelled and place in known:
                field.take_label(known[place][0])
                field.aliases = known[place][1]
        if len(self._known) > _PAGES_REMEMBERED:
            self._known.popitem(last=False)
