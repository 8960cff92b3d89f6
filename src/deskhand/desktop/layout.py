"""What a person takes from where things are: the reading order, and which label belongs to which field."""

from collections.abc import Callable, Sequence

from deskhand.desktop.element import FIELDS, Element, plain
from deskhand.desktop.screen.shapes import Rect

Locate = Callable[[Sequence[Element]], None]

_FREELY_LAID_OUT = frozenset({"generic", "group", "window", "dialog", "alertdialog", "alert"})
_TAKE_A_LABEL = FIELDS | {"checkbox", "switch"}
_SLACK = 6  # by which neighbours may overlap
_FURTHEST_ABOVE = 30
_LONGEST_ABBREVIATION = 20  # "Order no." is a label
_MOST_PAIRS = 250_000


def arrange(root: Element, locate: Locate) -> None:
    elements = [element for element in root.walk() if element.showing]
    parents = [e for e in elements if len(e.children) > 1 and e.role in _FREELY_LAID_OUT and not e.in_order]
    fields = [element for element in elements if _wants_label(element)]
    labels = _free_labels(elements) if fields else []
    if len(fields) * len(labels) > _MOST_PAIRS:
        fields = labels = []
    children = (child for parent in parents for child in parent.children if child.showing)
    placed = dict.fromkeys([*children, *(fields if labels else ()), *labels])
    locate([element for element in placed if element.box is None])
    for parent in parents:
        parent.children = _in_reading_order(parent.children)
    _give_labels(fields, labels)


def _wants_label(element: Element) -> bool:
    if element.role not in _TAKE_A_LABEL or element.inside("combobox"):
        return False
    # Qt names a field that has no label of its own for the group around it.
    return not element.name or bool(element.parent and element.parent.name == element.name)


def _free_labels(elements: list[Element]) -> list[Element]:
    taken = {plain(e.name) for e in elements if e.name and e.role in FIELDS and not _wants_label(e)}
    return [
        element
        for element in elements
        if element.role == "label" and element.name and plain(element.name) not in taken
        if not _is_sentence(element.name)
        if not element.inside("button", "checkbox", "radio", "combobox", "option", "status", "link")
        if not (element.parent and (element.parent.role == "tab" or element.parent.name == element.name))
    ]


def _is_sentence(text: str) -> bool:
    return text.endswith((".", "!", "。")) and len(text) > _LONGEST_ABBREVIATION


def _in_reading_order(siblings: list[Element]) -> list[Element]:
    placed = [(element.box, element) for element in siblings if element.box and element.showing]
    lines: list[list[tuple[Rect, Element]]] = []
    bottom = 0
    for box, element in sorted(placed, key=lambda each: each[0].y):
        if not lines or box.y >= bottom - _SLACK:
            lines.append([])
            bottom = box.y + box.height
        bottom = min(bottom, box.y + box.height)
        # LibreOffice keeps a second menu bar, of no height, that it says is showing.
        if box.height or element.role != "menubar":
            lines[-1].append((box, element))
    ordered = [element for line in lines for _, element in sorted(line, key=lambda each: each[0].x)]
    return ordered + [element for element in siblings if not (element.box and element.showing)]


def _give_labels(fields: list[Element], labels: list[Element]) -> None:
    """Pairs the closest first. A label to the left beats one above, and each names one field."""
    pairs = [
        (distance, field, label)
        for field in fields
        for label in labels
        if field.box and label.box and (distance := _distance(field.box, label.box))
        if _are_neighbours(field, label)
    ]
    used: set[Element] = set()
    for _, field, label in sorted(pairs, key=lambda pair: pair[0]):
        if not {field, label} & used and not _has_field_between(field, label):
            field.take_label(label.name)
            used |= {field, label}


def _distance(field: Rect, label: Rect) -> tuple[int, int] | None:
    across, down = field.x - (label.x + label.width), field.y - (label.y + label.height)
    if across >= -_SLACK and field.y <= label.center[1] <= field.y + field.height:
        return 0, across
    if -_SLACK <= down <= _FURTHEST_ABOVE and abs(field.x - label.x) <= _FURTHEST_ABOVE:
        return 1, down
    return None


def _holder(element: Element) -> Element | None:
    """The nearest container that holds more than this element alone."""
    return next((above for above in element.ancestors() if sum(c.showing for c in above.children) > 1), None)


def _are_neighbours(field: Element, label: Element) -> bool:
    """A label in a box of its own beside the field's, such as a side panel, is about something else."""
    if field.inside("tab") is not label.inside("tab"):
        return False
    holder = _holder(label)
    only_labels = holder is not None and all(child.role == "label" for child in holder.children)
    return (holder and holder.parent if only_labels else holder) in list(field.ancestors())


def _has_field_between(field: Element, label: Element) -> bool:
    holder = _holder(label)
    if not (holder and field.box and label.box):
        return False
    others = (e.box for e in holder.children if e.box and e is not field and e.role in _TAKE_A_LABEL)
    return any(label.box.x < box.x < field.box.x and _distance(box, label.box) for box in others)
