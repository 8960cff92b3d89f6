"""Tells GTK's list boxes that lay out a form, as libadwaita's do, from those that offer a choice."""

from collections.abc import Sequence

from deskhand.desktop.element import FIELDS, Element
from deskhand.desktop.platforms.linux.atspi.vocabulary import Role

_CONTROLS = FIELDS | {"checkbox", "switch", "radio"}


def open_up(elements: Sequence[Element]) -> None:
    """Make a plain list of each list box that holds fields, and name each field for its row's title."""
    for box in elements:
        if box.role != "listbox":
            continue
        if box.inside("combobox"):
            _hide_face(box)
        elif _controls_in(box):
            box.role = "list"
            for row in box.children:
                _name_by_title(row)


def _controls_in(holder: Element) -> list[Element]:
    parts = (part for part in holder.walk() if part.showing or not holder.showing)
    return [part for part in parts if part.role in _CONTROLS and not part.inside(*FIELDS)]


def _name_by_title(row: Element) -> None:
    if row.role != "option":
        return
    controls = _controls_in(row)
    if any(control.role in FIELDS for control in controls):
        row.role, row.name = "listitem", ""
    labels = (part for part in row.walk() if part.role == "label" and part.showing == row.showing)
    title = next((label for label in labels if label.name and not label.inside("button", *_CONTROLS)), None)
    if title and len(controls) == 1 and not controls[0].name:
        controls[0].take_label(title.name)


def _hide_face(box: Element) -> None:
    """AdwComboRow shows its value in a list of one item. Its options are in another list, which scrolls."""
    if box.window.toolkit == "gtk4" and box.parent and box.parent.native.role != Role.SCROLL_PANE:
        for part in (box, *box.children):
            part.role = "generic"
