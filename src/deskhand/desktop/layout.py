"""Puts elements in the order in which a person reads them."""

from collections.abc import Callable, Sequence

from deskhand.desktop import labels, table_labels
from deskhand.desktop.element import Element
from deskhand.desktop.screen.shapes import Rect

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
    for parent in parents:
        parent.children = _in_reading_order(parent.children)
    if labels.untie_misplaced(parents):
        candidates = labels.candidates(elements)
    labels.give(candidates)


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
