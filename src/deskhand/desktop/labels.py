"""Names each field as a person would: for its label, or else for its group, its icon or its placeholder."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from deskhand.desktop.element import CHECKABLE, COLLECTIONS, FIELDS, MENU_ITEMS, Element, plain
from deskhand.desktop.geometry import Rect
from deskhand.desktop.quirks import is_browser

Pair = tuple[Element, Element]  # a field, and a label that may be its own

SLACK = 6  # by which neighbours may overlap

_TICKED = frozenset({"checkbox", "switch", "radio"})
_TAKE_A_LABEL = FIELDS | _TICKED
_OWN_THEIR_TEXT = (*_TAKE_A_LABEL, "button", "option", "status", "link", "heading")
_FURTHEST_ABOVE = 30
_FURTHEST_BESIDE = 16  # between a check box and its text, or between two lines of an address
_LONGEST_ABBREVIATION = 20  # "Order no." is a label
_LONGEST_HINT = 60  # a longer tooltip explains the field, and does not name it
_MOST_PAIRS = 250_000
_ROLE_WORD = re.compile(r"\s+(?:text ?)?(?:field|box|input|entry|edit)$", re.IGNORECASE)
_WORD = re.compile(r"\w+")

_LABELLED = (FIELDS | CHECKABLE) - MENU_ITEMS
_PAGES_REMEMBERED = 200


class _Side(IntEnum):
    """Says where a label is, seen from its field. The surest comes first."""

    AFTER_WEB_CHECKBOX = 0
    LEFT = 1
    AFTER_CHECKBOX = 2
    ABOVE = 3


def candidate_pairs(elements: list[Element]) -> list[Pair]:
    """Return the pairs that the tree allows, so that only those need to be located."""
    fields = [e for e in elements if e.role in _TAKE_A_LABEL and _has_place(e) and not e.inside(*FIELDS)]
    if not fields:
        return []
    labels = [e for e in elements if e.role == "label" and e.name and _has_place(e)]
    texts = {plain(label.name) for label in labels}
    wanting = dict.fromkeys(field for field in fields if _wants_label(field, texts))
    taken = {plain(field.name) for field in fields if field not in wanting and field.role in FIELDS}
    if not wanting or len(wanting) * len(labels) > _MOST_PAIRS:
        return []
    in_scope: dict[Element | None, list[Element]] = defaultdict(list)
    for label in labels:
        if plain(label.name) not in taken and _is_free(label):
            in_scope[_scope(label)].append(label)
    return [
        (field, label)
        for field in wanting
        for above in field.ancestors()
        for label in in_scope.get(above, ())
        if field.inside("tab") is label.inside("tab")
    ]


def assign_nearest(pairs: list[Pair]) -> None:
    """Name fields for their labels, the closest first. Left beats above, and each label names one field."""
    placed = [(place, field, label) for field, label in pairs if (place := _place(field, label))]
    used: set[Element] = set()
    for (side, _), field, label in sorted(placed, key=lambda each: each[0]):
        if {field, label} & used or _has_field_between(field, label):
            continue
        used |= {field, label}
        if _is_nameless(field) or side == _Side.LEFT or _words(field.name) & _words(label.name):
            if not _is_nameless(field):
                field.aliases += (field.name,)
            field.take_label(label.name)
        else:  # text above a field that has a name may be about something else
            field.aliases += (label.name.rstrip(":： "),)


def untie_misplaced(parents: list[Element]) -> bool:
    """Drop the label that a field is tied to, if a person sees another one before it. Return whether any was.

    wxWidgets ties each label to whichever control was made after it.
    """
    untied = False
    for parent in parents:
        labels = [child for child in parent.children if child.role == "label" and child.box]
        for field in (child for child in parent.children if child.role in FIELDS and child.labelled):
            tied = [label for label in labels if plain(label.name) == plain(field.name)]
            if not tied or any(_place(field, label) for label in tied):
                continue
            if any((place := _place(field, label)) and place[0] == _Side.LEFT for label in labels):
                field.name, field.labelled, untied = "", False, True
    return untied


def name_the_rest(root: Element, describe: Callable[[Sequence[Element]], None]) -> None:
    """Name the fields that have no label. Call it once the tree is in reading order."""
    fields = [e for e in root.walk() if e.role in FIELDS and not e.inside(*FIELDS)]
    for field in fields:
        if not field.name and (group := _group_of_one(field)):
            field.take_label(group.name)
        elif not field.labelled and _ROLE_WORD.search(field.name):
            field.aliases += (_ROLE_WORD.sub("", field.name),)
    typed = (field for field in fields if field.role in ("textbox", "combobox"))
    # Only a web page gives a text area a placeholder, and there it is the name already.
    nameless = [field for field in typed if not field.name and "multiline" not in field.states]
    icons = {field: icon for field in nameless if (icon := _icon_before(field))}
    describe([*nameless, *icons.values()])
    for field in nameless:
        tooltip = icons[field].description if field in icons else ""
        hints = [hint for hint in (tooltip, field.placeholder, field.description) if _is_short(hint)]
        if hints:
            field.take_label(hints[0])
            field.aliases += tuple(hint for hint in hints if hint != hints[0])
    _number_further_lines([field for field in fields if not (field.name and field in nameless)])


def _has_place(element: Element) -> bool:
    """Return whether the element can be located. A browser also locates what is scrolled out of view."""
    return element.showing or (is_browser(element.window) and element.inside("document") is not None)


def _is_nameless(field: Element) -> bool:
    # Qt names a field that has no label of its own for the group around it.
    return not field.name or bool(field.parent and field.parent.name == field.name)


def _wants_label(field: Element, texts: set[str]) -> bool:
    """Return whether the field has no name, or only one for screen readers that is written nowhere."""
    if _is_nameless(field):
        return True
    return field.role in FIELDS and not field.labelled and plain(field.name) not in texts


def _is_free(label: Element) -> bool:
    is_sentence = label.name.endswith((".", "!", "。")) and len(label.name) > _LONGEST_ABBREVIATION
    if is_sentence or not _WORD.search(label.name) or label.inside(*_OWN_THEIR_TEXT):
        return False
    parent = label.parent
    if parent is None or parent.role == "cell":  # a cell is named for its text, and may lay out a form
        return True
    return parent.role != "tab" and parent.name != label.name


def _holder(element: Element) -> Element | None:
    """Return the nearest container that holds more than this element alone."""
    for above in element.ancestors():
        others = (child for child in above.children if _has_place(child))
        if next(others, None) and next(others, None):
            return above
    return None


def _scope(label: Element) -> Element | None:
    """Return the container whose fields a label may name. One in a side panel is about something else."""
    holder = _holder(label)
    if holder and all(child.role == "label" for child in holder.children):
        return holder.parent
    return holder


def _place(field: Element, label: Element) -> tuple[_Side, int] | None:
    """Return the side of the field that the label is on and the gap, or None if it is not beside it."""
    box, text = field.box, label.box
    if not (box and text and box.width > 0 and text.width > 0):
        return None
    after = text.x - (box.x + box.width)
    is_level = text.y <= box.center[1] <= text.y + text.height
    is_caption = label.name.endswith((":", "："))
    if field.role in _TICKED and is_level and -SLACK <= after <= _FURTHEST_BESIDE and not is_caption:
        return _Side.AFTER_WEB_CHECKBOX if is_browser(field.window) else _Side.AFTER_CHECKBOX, after
    if field.role == "radio":  # the text before it names its whole group
        return None
    if (gap := _gap_on_left(box, text)) is not None:
        return _Side.LEFT, gap
    down = box.y - (text.y + text.height)
    if -SLACK <= down <= _FURTHEST_ABOVE and abs(box.x - text.x) <= _FURTHEST_ABOVE:
        return None if _is_in_running_text(label) else (_Side.ABOVE, down)
    return None


def _gap_on_left(box: Rect, text: Rect) -> int | None:
    gap = box.x - (text.x + text.width)
    is_level = box.y <= text.center[1] <= box.y + box.height
    return gap if gap >= -SLACK and is_level else None


def _is_in_running_text(label: Element) -> bool:
    """Return whether the label is part of a sentence, which a browser splits wherever its style changes."""
    if not is_browser(label.window) or not (label.parent and label.box):
        return False
    end = label.box.x + label.box.width
    others = (e.box for e in label.parent.children if e.role == "label" and _WORD.search(e.name))
    return any(box and abs(box.x - end) <= SLACK and abs(box.y - label.box.y) <= SLACK for box in others)


def _has_field_between(field: Element, label: Element) -> bool:
    holder = _holder(label)
    if not (holder and field.box and label.box):
        return False
    others = (e.box for e in holder.children if e.box and e is not field and e.role in _TAKE_A_LABEL)
    between = (box for box in others if label.box.x < box.x < field.box.x)
    return any(_gap_on_left(box, label.box) is not None for box in between)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _group_of_one(field: Element) -> Element | None:
    """Return the named group or tab that holds this field and no other."""
    group = next((above for above in field.ancestors() if above.name), None)
    if group is None or group.role not in ("group", "tab") or group.parent is None:
        return None
    texts = {plain(part.name) for part in group.walk() if part.role == "label" and part.name}
    if texts - {plain(group.name)} and not _has_place(field):  # one of them may be its label, once it shows
        return None
    parts = (part for part in group.walk() if part.role in _TAKE_A_LABEL | COLLECTIONS)
    return group if all(part is field or field in part.ancestors() for part in parts) else None


def _icon_before(field: Element) -> Element | None:
    siblings = field.parent.children if field.parent else []
    return next((icon for icon, after in pairwise(siblings) if after is field and icon.role == "img"), None)


def _is_short(hint: str) -> bool:
    return 0 < len(hint) <= _LONGEST_HINT and "\n" not in hint


def _number_further_lines(fields: list[Element]) -> None:
    """Name the unlabelled boxes right below "Address" as "Address 2", "Address 3" and so on."""
    first, number = "", 1
    for above, field in pairwise(fields):
        if field.name or not above.name or not _continues(above, field):
            first, number = "", 1
            continue
        first, number = first or above.name, number + 1
        field.take_label(f"{first} {number}")


def _continues(above: Element, field: Element) -> bool:
    if not (above.box and field.box and above.labelled and above.parent is field.parent):
        return False
    is_alike = above.role == field.role == "textbox" and above.box[2:] == field.box[2:]
    gap = field.box.y - (above.box.y + above.box.height)
    return is_alike and above.box.x == field.box.x and 0 <= gap <= _FURTHEST_BESIDE


class TabPage(NamedTuple):
    """Holds a tab and the fields on its page."""

    tab: Element
    fields: list[Element]  # in the toolkit's own order, which is the same whether or not they show

    @property
    def key(self) -> tuple[object, ...]:
        """Return what tells it from other pages, and stays the same when its dialog is opened again."""
        above = [each for each in (self.tab, *self.tab.ancestors()) if each.role == "tab"]
        siblings = self.tab.parent.children if self.tab.parent else []
        names = [tuple(each.name for each in tabs) for tabs in (above, siblings)]
        return self.tab.window.pid, *names, tuple(field.role for field in self.fields)


def tab_pages(root: Element) -> list[TabPage]:
    """Return the pages of a tree that holds hidden elements too and is not yet in reading order."""
    found: dict[Element, TabPage] = {}
    for element in root.walk():
        if element.role in _LABELLED and not element.inside(*FIELDS) and (tab := element.inside("tab")):
            found.setdefault(tab, TabPage(tab, [])).fields.append(element)
    return list(found.values())


def unlabelled_tabs(root: Element) -> list[Element]:
    """Return the closed tabs that could be opened now, and hold nothing yet or a field with no name."""
    tabs = [page.tab for page in tab_pages(root) if any(not (f.name or f.showing) for f in page.fields)]
    # Some programs build a page only once it is opened.
    tabs += [each for each in root.walk() if each.role == "tab" and not each.has_content]
    around = (each for tab in tabs for each in (tab, *tab.ancestors()) if each.role == "tab")
    return [tab for tab in dict.fromkeys(around) if tab.showing and not tab.states & {"selected", "disabled"}]


class TabLabels:
    """Remembers the labels on each tab's page, since a toolkit locates things only while they show."""

    def __init__(self) -> None:
        self._known: OrderedDict[tuple[object, ...], dict[int, tuple[str, tuple[str, ...]]]] = OrderedDict()

    def exchange(self, page: TabPage) -> None:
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
