"""Puts elements in the order in which a person reads them."""

from collections.abc import Callable, Sequence

from deskhand.desktop import labels, table_labels
from deskhand.desktop.element import FIELDS, Element, plain
from deskhand.desktop.geometry import Rect

Locate = Callable[[Sequence[Element]], None]

_FREELY_LAID_OUT = frozenset({"generic", "group", "window", "dialog", "alertdialog", "alert"})


def arrange(root: Element, locate: Locate) -> None:
    """Sort each container's children by their places, and name fields for the labels beside them."""
    elements = list(root.walk())
    parents = [
        element
        for element in elements
        if len(element.children) > 1 and element.role in _FREELY_LAID_OUT
        if element.showing and not element.in_order and len(_to_be_read(element)) > 1
    ]
    children = [child for parent in parents for child in _to_be_read(parent)]
    table_labels.give(elements, locate)
    candidates = labels.candidates(elements)
    placed = dict.fromkeys([*children, *(element for pair in candidates for element in pair)])
    locate([element for element in placed if element.box is None])
    as_made = {each.parent: each.parent.children for each in elements if each.parent and _is_unplaced(each)}
    for parent in parents:
        parent.children = _in_reading_order(parent.children)
    if labels.untie_misplaced(parents):
        candidates = labels.candidates(elements)
    labels.give(candidates)
    for siblings in as_made.values():
        _label_by_order(siblings)


def _is_unplaced(element: Element) -> bool:
    return element.role in FIELDS and not (element.showing or element.name)


def _label_by_order(siblings: list[Element]) -> None:
    """Name fields that are scrolled out of view, and so have no place, by the order in which they were made.

    A label comes just before or just after its field, as the fields that do show tell.
    """

    def label_at(at: int) -> str:
        is_label = 0 <= at < len(siblings) and siblings[at].role == "label"
        return siblings[at].name if is_label else ""

    fields = {at: each for at, each in enumerate(siblings) if each.role in FIELDS}
    named = {at: plain(each.name) for at, each in fields.items() if each.showing and each.name}
    is_pair = len(siblings) == 2
    for step in (-1, 1):
        is_the_rule = len(named) > 1 and all(plain(label_at(at + step)) == name for at, name in named.items())
        for at, field in fields.items() if is_pair or is_the_rule else ():
            if _is_unplaced(field) and label_at(at + step):
                field.take_label(label_at(at + step))


def _to_be_read(parent: Element) -> list[Element]:
    """Return the children whose order matters. Each one costs a question about its place."""
    return [child for child in parent.children if child.showing and child.role != "scrollbar"]


def _in_reading_order(siblings: list[Element]) -> list[Element]:
    placed = [(element.box, element) for element in siblings if element.box and element.showing]
    lines: list[list[tuple[Rect, Element]]] = []
    bottom = 0
    for box, element in sorted(placed, key=lambda each: each[0].y):
        if not lines or box.y >= bottom - labels.SLACK:
            lines.append([])
            bottom = box.y + box.height
        bottom = min(bottom, box.y + box.height)
        # LibreOffice keeps a second menu bar, of no height, that it says is showing.
        if box.height or element.role != "menubar":
            lines[-1].append((box, element))
    ordered = [element for line in lines for _, element in sorted(line, key=lambda each: each[0].x)]
    return ordered + [element for element in siblings if not (element.box and element.showing)]
