"""Reads names and values, asking each element only for what its role can have."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from deskhand.desktop.element import FIELDS, Element
from deskhand.desktop.platforms.linux.atspi import web
from deskhand.desktop.platforms.linux.atspi.bus import Method, getter
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import (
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
    Role,
    State,
    bits,
)
from deskhand.desktop.quirks import BROWSERS

Request = tuple[Element, Method, Callable[[Element, Any], None]]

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


def answer(program: Program, requests: Sequence[Request]) -> None:
    answers = program.ask([(element.native.path, method) for element, method, _ in requests])
    for (element, _, take), found in zip(requests, answers, strict=True):
        take(element, found)


def requests_for(program: Program, element: Element) -> Iterator[Request]:
    role = element.role
    if role == "label" and program.toolkit == "gtk4":
        yield element, program.whole_text, _take_name
    elif role == "label" and web.holds_text(element):  # its name would hold the value of a field inside
        yield element, program.whole_text, web.take_text
    elif role == "combobox" and program.toolkit == "qt":
        pass  # its name is its value, which `finish` reads
    elif role not in _NAMELESS and not element.labelled:
        yield element, NAME, _take_name
    yield from value_requests(program, element)


def value_requests(program: Program, element: Element) -> Iterator[Request]:
    role = element.role
    if element.native.role == Role.DATE_EDITOR and program.toolkit in BROWSERS:
        return  # `web.read_dates` puts its value together
    has_text = role in _TEXTUAL or element.native.in_sheet
    has_text = has_text or (role == "paragraph" and program.toolkit not in BROWSERS)
    if has_text and element.native.role != Role.PASSWORD:
        yield element, program.whole_text, _take_text
    if role in _NUMERIC:
        yield element, NUMBER, _take_number


def find_passwords(program: Program, elements: Sequence[Element]) -> None:
    """Mark the fields that draw bullets in a toolkit that does not mark them, and drop their text."""
    if program.toolkit == "gtk4":
        filled = [element for element in elements if element.role == "textbox" and element.value]
        answer(program, [(e, _FIRST_DRAWN, _hide_if_masked) for e in filled if "multiline" not in e.states])


def holds_less(program: Program, field: Element, text: str) -> bool:
    """Whether a password field holds fewer characters than the text has, as its toolkit counts them."""
    count: int | None = program.ask_one(field.native.path, getter(TEXT, "CharacterCount"))
    if count is None or (count == 0 and program.toolkit not in ("gtk3", "gtk4")):
        return False  # a field may hide its length too
    if program.toolkit in ("qt", "swing"):
        return count < len(text.encode("utf-16-le")) // 2
    if program.toolkit in BROWSERS:  # which may draw one bullet for several code points
        return count < sum(map(str.isascii, text))
    return count < len(text)


def finish(program: Program, elements: Sequence[Element]) -> None:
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


def describe(program: Program, fields: Sequence[Element]) -> None:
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


def _chosen_options(program: Program, combos: Sequence[Element]) -> list[str | None]:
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


def _selected_child(program: Program, menu: Element) -> str:
    """Find the selected option by its state. GetSelectedChild crashes Firefox once the page has gone."""
    node = menu.native
    if node.chosen and bits(program.ask_one(node.chosen, STATE)) & State.SELECTED:
        return str(node.chosen)
    paths = [node.path]
    for _ in range(2):  # options may be in groups
        found = program.ask([(path, CHILDREN) for path in paths])
        paths = [path for children in found for _, path in children or ()]
        for path, state in zip(paths, program.ask([(path, STATE) for path in paths]), strict=True):
            if bits(state) & State.SELECTED:
                node.chosen = path
                return str(path)
    return NULL


def _face(combo: Element) -> str | None:
    """The text on a GTK 4 drop-down. The label for "(None)" comes before the one that matters."""
    faces = (part for part in combo.walk() if part.role == "button" or part.native.role == Role.LIST)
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
        element.native.role = Role.PASSWORD
        element.value = None
        element.states |= {"password"}
