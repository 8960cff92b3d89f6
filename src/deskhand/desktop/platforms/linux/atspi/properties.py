"""Reads names and values, asking each element only for what its role can have."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from deskhand.desktop.element import CONTROLS, FIELDS, MENU_ITEMS, Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import tables, web
from deskhand.desktop.platforms.linux.atspi.application import AtspiApplication
from deskhand.desktop.platforms.linux.atspi.constants import (
    ATTRIBUTES,
    CHILDREN,
    DESCRIPTION,
    EMBEDDED_OBJECT,
    NAME,
    NULL,
    NUMBER,
    SELECTION,
    STATE,
    TEXT,
    AtspiRole,
    AtspiState,
    state_bits,
)
from deskhand.desktop.platforms.linux.atspi.dbus import Method, getter
from deskhand.desktop.quirks import BROWSERS

PropertyQuery = tuple[Element, Method, Callable[[Element, Any], None]]

_NAMELESS = frozenset({"generic", "scrollbar", "separator", "menubar", "tablist", "row", "paragraph"})
_TEXTUAL = frozenset({"textbox", "spinbutton", "terminal"})
_NUMERIC = frozenset({"spinbutton", "slider", "progressbar", "meter"})
_CLASS_NAME = re.compile(r"(?:Gtk|Adw)[A-Z]\w+|Tab")  # GTK 4's name for what has none
_FIRST_DRAWN = Method(TEXT, "GetStringAtOffset", "iu", (0, 0))
# Chromium's name for a page's address, and Firefox's.
_ADDRESSES = [
    Method("org.a11y.atspi.Document", "GetAttributeValue", "s", (name,)) for name in ("URI", "DocURL")
]
_CHOSEN = Method(SELECTION, "GetSelectedChild", "i", (0,))
NAMED_BY_CONTENT = frozenset({"button", "checkbox", "radio", "switch", "tab", "option", *MENU_ITEMS})


def run_queries(program: AtspiApplication, requests: Sequence[PropertyQuery]) -> None:
    answers = program.ask([(element.native.path, method) for element, method, _ in requests])
    for (element, _, take), found in zip(requests, answers, strict=True):
        take(element, found)


def queries_for(program: AtspiApplication, element: Element) -> Iterator[PropertyQuery]:
    role = element.role
    if role == "label" and program.toolkit == "gtk4":
        yield element, program.whole_text, _take_name
    elif role == "label" and web.holds_text(element):  # its name would hold the value of a field inside
        yield element, program.whole_text, web.update_label
    elif role == "combobox" and program.toolkit == "qt":
        pass  # its name is its value, which `finish` reads
    elif role not in _NAMELESS and not element.labelled:
        yield element, NAME, _take_name
    yield from value_queries(program, element)


def value_queries(program: AtspiApplication, element: Element) -> Iterator[PropertyQuery]:
    role = element.role
    if element.native.role == AtspiRole.DATE_EDITOR and program.toolkit in BROWSERS:
        return  # `web.read_dates` puts its value together
    has_text = role in _TEXTUAL or element.native.in_sheet
    has_text = has_text or (role == "paragraph" and program.toolkit not in BROWSERS)
    if has_text and element.native.role != AtspiRole.PASSWORD:
        yield element, program.whole_text, _take_text
    if role in _NUMERIC:
        yield element, NUMBER, _take_number


def find_passwords(program: AtspiApplication, elements: Sequence[Element]) -> None:
    """Mark the fields that draw bullets in a toolkit that does not mark them, and drop their text."""
    if program.toolkit == "gtk4":
        filled = [element for element in elements if element.role == "textbox" and element.value]
        run_queries(
            program, [(e, _FIRST_DRAWN, _hide_if_masked) for e in filled if "multiline" not in e.states]
        )


def holds_less(program: AtspiApplication, field: Element, text: str) -> bool:
    """Whether a password field holds fewer characters than the text has, as its toolkit counts them."""
    count: int | None = program.ask_one(field.native.path, getter(TEXT, "CharacterCount"))
    if count is None or (count == 0 and program.toolkit not in ("gtk3", "gtk4")):
        return False  # a field may hide its length too
    if program.toolkit in ("qt", "swing"):
        return count < len(text.encode("utf-16-le")) // 2
    if program.toolkit in BROWSERS:  # which may draw one bullet for several code points
        return count < sum(map(str.isascii, text))
    return count < len(text)


def read_dependent_values(program: AtspiApplication, elements: Sequence[Element]) -> None:
    """The values that take a second question."""
    find_passwords(program, elements)
    if program.toolkit in BROWSERS:
        web.read_dates(program, elements)
    if combos := [element for element in elements if element.role == "combobox"]:
        for combo, chosen in zip(combos, _chosen_options(program, combos), strict=True):
            combo.value = entry.value if (entry := combo.entry) else chosen
            is_named_for_value = combo.name == combo.value and program.toolkit not in BROWSERS
            if is_named_for_value and not combo.labelled:  # as GTK 3 and Swing name one that has no name
                combo.name = ""


def describe(program: AtspiApplication, fields: Sequence[Element]) -> None:
    """Fill in each field's placeholder and description. A web page's description is its address."""
    for page in (each for each in fields if each.role == "document"):
        addresses = program.ask([(page.native.path, method) for method in _ADDRESSES])
        page.description = next(filter(None, addresses), "")
    fields = [each for each in fields if each.role != "document"]
    paths = [(field.entry or field).native.path for field in fields]
    found = program.ask([(path, method) for path in paths for method in (ATTRIBUTES, DESCRIPTION)])
    for field, attributes, description in zip(fields, found[::2], found[1::2], strict=True):
        field.placeholder, field.description = _placeholder(attributes), (description or "").strip()
        if program.toolkit == "qt":  # which gives the placeholder as the description, if there is no other
            field.placeholder = field.description


def _placeholder(attributes: dict[str, str] | None) -> str:
    attributes = attributes or {}
    return (attributes.get("placeholder-text") or attributes.get("placeholder") or "").strip()


def _chosen_options(program: AtspiApplication, combos: Sequence[Element]) -> list[str | None]:
    if program.toolkit == "gtk4":
        return [_face(combo) for combo in combos]
    if program.toolkit == "qt":
        # Qt names a combo box for its text, and for its label only while that is empty.
        names = program.ask([(combo.native.path, NAME) for combo in combos])
        return ["" if name == combo.native.label else name for combo, name in zip(combos, names, strict=True)]
    lists = [c.children[0] if program.toolkit in BROWSERS and c.children else c for c in combos]
    if program.toolkit == "gecko":
        chosen = [_selected_child(program, each) for each in lists]
    else:
        found = program.ask([(each.native.path, _CHOSEN) for each in lists])
        chosen = [child[1] if child else NULL for child in found]
    texts = iter(program.ask([(path, NAME) for path in chosen if path != NULL]))
    values = [next(texts) if path != NULL else "" for path in chosen]
    return [
        program.ask_one(combo.native.path, program.whole_text) if "editable" in combo.states else value
        for combo, value in zip(combos, values, strict=True)
    ]


def _selected_child(program: AtspiApplication, menu: Element) -> str:
    """Find the selected option by its state. GetSelectedChild crashes Firefox once the page has gone."""
    node = menu.native
    if node.chosen and state_bits(program.ask_one(node.chosen, STATE)) & AtspiState.SELECTED:
        return str(node.chosen)
    paths = [node.path]
    for _ in range(2):  # options may be in groups
        found = program.ask([(path, CHILDREN) for path in paths])
        paths = [path for children in found for _, path in children or ()]
        for path, state in zip(paths, program.ask([(path, STATE) for path in paths]), strict=True):
            if state_bits(state) & AtspiState.SELECTED:
                node.chosen = path
                return str(path)
    return NULL


def _face(combo: Element) -> str | None:
    """The text on a GTK 4 drop-down. The label for "(None)" comes before the one that matters."""
    faces = (part for part in combo.walk() if part.role == "button" or part.native.role == AtspiRole.LIST)
    face = next((part for part in faces if part.role != "listbox"), None)
    labels = [part for part in face.walk() if part.role == "label"] if face else []
    return labels[-1].name if labels else None


def _take_name(element: Element, name: str | None) -> None:
    name, toolkit = element.window.handle[0].true_text(element.native.path, name), element.window.toolkit
    is_class = toolkit == "gtk4" and element.role != "label" and _CLASS_NAME.fullmatch(name)
    if is_class:
        name = ""
    element.name = name.rstrip(":： ") if element.role in FIELDS else name


def _take_text(element: Element, text: str | None) -> None:
    element.value = text and text.replace(EMBEDDED_OBJECT, "")


def _take_number(element: Element, number: float | None) -> None:
    element.number = number
    if number is not None and (element.role != "spinbutton" or element.value is None):
        element.value = f"{number:.10g}"


def _hide_if_masked(element: Element, drawn: list[Any] | None) -> None:
    """GTK 4 hands out the text of an entry that draws bullets, and does not call it a password field."""
    if drawn and drawn[0] and element.value and element.value[0] != drawn[0][0]:
        element.native.role = AtspiRole.PASSWORD
        element.value = None
        element.states |= {"password"}


def refresh(program: AtspiApplication, elements: Sequence[Element]) -> None:
    wanted = [part for element in elements for part in (element, _entry_of(element)) if part]
    cells = [element for element in wanted if element.native.cell]
    found = program.ask([(e.native.cell[0], tables.cell_at(*e.native.cell[1:])) for e in cells])
    for cell, fresh in zip(cells, found, strict=True):
        cell.native.path = fresh[1] if fresh else atspi.NULL

    gtk4 = program.toolkit == "gtk4"
    # In GTK 4, what is in a disabled box or on a closed page does not know it.
    above = [a for e in wanted for a in reversed(list(e.ancestors()))] if gtk4 else []
    stated = list(dict.fromkeys([*above, *wanted]))
    requests: list[PropertyQuery] = [(element, atspi.STATE, _take_flags) for element in stated]
    if gtk4:
        # A page that was hidden when it was read has no size until it is asked again.
        unplaced = [element for element in stated if element in wanted or not element.showing]
        requests += [(element, program.extents, _set_box) for element in unplaced]
    requests += [request for element in wanted for request in queries_for(program, element)]
    run_queries(program, requests)
    out_of_view = [e for e in wanted if e.showing and not e.native.flags & AtspiState.SHOWING]
    if out_of_view and web.is_covered(program, out_of_view[0].window):
        for element in (each for each in out_of_view if each.native.flags & AtspiState.VISIBLE):
            element.native.flags |= AtspiState.SHOWING
    unmapped = find_unmapped(program, [e for e in wanted if e.role in CONTROLS]) if gtk4 else set()
    for element in stated:
        box = (element.box or Rect(0, 0, 1, 1)) if gtk4 else None
        shown = is_showing(element.parent if gtk4 else None, element.native.flags, box)
        is_covered = gtk4 and (element in unmapped or _is_closed_page(element))
        element.states = states_of(element, shown and not is_covered)
    if gtk4:
        for element in reversed(wanted):
            if element.role in NAMED_BY_CONTENT:
                name_by_content(element)
    read_dependent_values(program, wanted)


def find_unmapped(program: AtspiApplication, elements: Sequence[Element]) -> set[Element]:
    """Return those that GTK 4 does not draw. A stack's page keeps its place and states when it is left."""
    placed = [(e, e.box.center) for e in elements if e.box and e.box.width > 1 and e.box.height > 1]
    questions = [
        (element.native.path, Method(atspi.COMPONENT, "Contains", "iiu", (*center, program.coordinates)))
        for element, center in placed
    ]
    answers = zip(placed, program.ask(questions), strict=True)
    return {element for (element, _), contains in answers if contains is False}


def _box_request(program: AtspiApplication, element: Element) -> PropertyQuery:
    if run := element.native.run:
        arguments = (run.start, run.end, program.coordinates)
        return element, Method(atspi.TEXT, "GetRangeExtents", "iiu", arguments), _set_box
    return element, program.extents, _set_box


def locate(program: AtspiApplication, elements: Sequence[Element]) -> None:
    run_queries(program, [_box_request(program, element) for element in elements])
    for window in (e for e in elements if program.toolkit == "swing" and e.parent is None):
        # Swing does not tell where a window is, but its first child fills it.
        if panes := program.ask_one(window.native.path, atspi.CHILDREN):
            _set_box(window, program.ask_one(panes[0][1], program.extents))


def _set_box(element: Element, box: tuple[int, int, int, int] | None) -> None:
    element.box = Rect(*box) if box and box[0] > -(2**30) else None


def _take_flags(element: Element, found: list[int] | None) -> None:
    element.native.flags = atspi.state_bits(found)


def _entry_of(element: Element) -> Element | None:
    return element.entry if element.role == "combobox" else None


def is_closed_list(parent: Element, flags: int) -> bool:
    """Qt and Firefox say that a combo box's list is always showing."""
    if parent.role != "combobox" or "expanded" in parent.states:
        return False
    if parent.window.toolkit == "gecko":
        return parent.native.in_page and not flags & AtspiState.EDITABLE
    return bool(flags & AtspiState.MANAGES_DESCENDANTS)


def _is_closed_page(element: Element) -> bool:
    tab = element.parent
    return bool(tab and tab.role == "tab" and "selected" not in tab.states and element.role != "label")


def is_showing(parent: Element | None, flags: int, gtk4_box: Sequence[int] | None) -> bool:
    if parent and "hidden" in parent.states:
        return False
    if gtk4_box is None:
        return bool(flags & AtspiState.SHOWING)
    return bool(flags & AtspiState.VISIBLE) and gtk4_box[3] > 0  # GTK 4 sets SHOWING on windows alone


def states_of(element: Element, shown: bool) -> frozenset[str]:
    node, toolkit = element.native, element.window.toolkit
    states = atspi.state_names(node.flags, element.role, node.role, toolkit)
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
    if words and not element.native.flags & AtspiState.EXPANDED:
        element.name, element.labelled = " ".join(words), True
    elif words:
        element.name, element.labelled = words[0], True
