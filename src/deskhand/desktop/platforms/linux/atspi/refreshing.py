"""Brings elements that were read before up to date, in one batch."""

from collections.abc import Sequence

from deskhand.desktop.element import CONTROLS, MENU_ITEMS, Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import details, tables, web
from deskhand.desktop.platforms.linux.atspi import vocabulary as atspi
from deskhand.desktop.platforms.linux.atspi.bus import Method
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import State

NAMED_BY_CONTENT = frozenset({"button", "checkbox", "radio", "switch", "tab", "option", *MENU_ITEMS})


def refresh(program: Program, elements: Sequence[Element]) -> None:
    wanted = [part for element in elements for part in (element, _entry_of(element)) if part]
    cells = [element for element in wanted if element.native.cell]
    found = program.ask([(e.native.cell[0], tables.cell_at(*e.native.cell[1:])) for e in cells])
    for cell, fresh in zip(cells, found, strict=True):
        cell.native.path = fresh[1] if fresh else atspi.NULL

    gtk4 = program.toolkit == "gtk4"
    # In GTK 4, what is in a disabled box or on a closed page does not know it.
    above = [a for e in wanted for a in reversed(list(e.ancestors()))] if gtk4 else []
    stated = list(dict.fromkeys([*above, *wanted]))
    requests: list[details.Request] = [(element, atspi.STATE, _take_flags) for element in stated]
    if gtk4:
        # A page that was hidden when it was read has no size until it is asked again.
        unplaced = [element for element in stated if element in wanted or not element.showing]
        requests += [(element, program.extents, take_box) for element in unplaced]
    requests += [request for element in wanted for request in details.requests_for(program, element)]
    details.answer(program, requests)
    out_of_view = [e for e in wanted if e.showing and not e.native.flags & State.SHOWING]
    if out_of_view and web.is_covered(program, out_of_view[0].window):
        for element in (each for each in out_of_view if each.native.flags & State.VISIBLE):
            element.native.flags |= State.SHOWING
    unmapped = find_unmapped(program, [e for e in wanted if e.role in CONTROLS]) if gtk4 else set()
    for element in stated:
        box = (element.box or Rect(0, 0, 1, 1)) if gtk4 else None
        shown = shows(element.parent if gtk4 else None, element.native.flags, box)
        is_covered = gtk4 and (element in unmapped or _is_closed_page(element))
        element.states = states_of(element, shown and not is_covered)
    if gtk4:
        for element in reversed(wanted):
            if element.role in NAMED_BY_CONTENT:
                name_by_content(element)
    details.finish(program, wanted)


def find_unmapped(program: Program, elements: Sequence[Element]) -> set[Element]:
    """Return those that GTK 4 does not draw. A stack's page keeps its place and states when it is left."""
    placed = [(e, e.box.center) for e in elements if e.box and e.box.width > 1 and e.box.height > 1]
    questions = [
        (element.native.path, Method(atspi.COMPONENT, "Contains", "iiu", (*center, program.coordinates)))
        for element, center in placed
    ]
    answers = zip(placed, program.ask(questions), strict=True)
    return {element for (element, _), contains in answers if contains is False}


def _box_request(program: Program, element: Element) -> details.Request:
    if run := element.native.run:
        arguments = (run.start, run.end, program.coordinates)
        return element, Method(atspi.TEXT, "GetRangeExtents", "iiu", arguments), take_box
    return element, program.extents, take_box


def locate(program: Program, elements: Sequence[Element]) -> None:
    details.answer(program, [_box_request(program, element) for element in elements])
    for window in (e for e in elements if program.toolkit == "swing" and e.parent is None):
        # Swing does not tell where a window is, but its first child fills it.
        if panes := program.ask_one(window.native.path, atspi.CHILDREN):
            take_box(window, program.ask_one(panes[0][1], program.extents))


def take_box(element: Element, box: tuple[int, int, int, int] | None) -> None:
    element.box = Rect(*box) if box and box[0] > -(2**30) else None


def _take_flags(element: Element, found: list[int] | None) -> None:
    element.native.flags = atspi.bits(found)


def _entry_of(element: Element) -> Element | None:
    return element.entry if element.role == "combobox" else None


def is_closed_list(parent: Element, flags: int) -> bool:
    """Qt and Firefox say that a combo box's list is always showing."""
    if parent.role != "combobox" or "expanded" in parent.states:
        return False
    if parent.window.toolkit == "gecko":
        return parent.native.in_page and not flags & State.EDITABLE
    return bool(flags & State.MANAGES_DESCENDANTS)


def _is_closed_page(element: Element) -> bool:
    tab = element.parent
    return bool(tab and tab.role == "tab" and "selected" not in tab.states and element.role != "label")


def shows(parent: Element | None, flags: int, gtk4_box: Sequence[int] | None) -> bool:
    if parent and "hidden" in parent.states:
        return False
    if gtk4_box is None:
        return bool(flags & State.SHOWING)
    return bool(flags & State.VISIBLE) and gtk4_box[3] > 0  # GTK 4 sets SHOWING on windows alone


def states_of(element: Element, shown: bool) -> frozenset[str]:
    node, toolkit = element.native, element.window.toolkit
    states = atspi.states(node.flags, element.role, node.role, toolkit)
    if toolkit == "gtk4" and element.parent and "disabled" in element.parent.states:
        states |= {"disabled"}
    return states if shown else states | {"hidden"}


def name_by_content(element: Element) -> None:
    inside = element.children[:1] if element.role == "tab" else element.children
    stack, words = list(reversed(inside)), []
    while stack:
        part = stack.pop()
        if part.role == "label" and part.name:
            words.append(part.name)
        elif part.role in ("generic", "group", "paragraph"):
            stack += reversed(part.children)
    if words and not element.native.flags & State.EXPANDED:
        element.name, element.labelled = " ".join(words), True
    elif words:
        element.name, element.labelled = words[0], True
