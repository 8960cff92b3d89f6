"""Reads the names, values, states and extents of elements, asking each only for what its role can have."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from deskhand.desktop.element import CONTROLS, FIELDS, MENU_ITEMS, Element
from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi import tables, web
from deskhand.desktop.platforms.linux.atspi.application import AtspiApplication, app_of
from deskhand.desktop.platforms.linux.atspi.constants import (
    ATTRIBUTES,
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
from deskhand.desktop.quirks import ComboValue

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


def run_queries(app: AtspiApplication, queries: Sequence[PropertyQuery]) -> None:
    """Send property queries as one batch, and apply each reply to its element."""
    replies = app.query([(element.native.path, method) for element, method, _ in queries])
    for (element, _, apply), found in zip(queries, replies, strict=True):
        apply(element, found)


def queries_for(app: AtspiApplication, element: Element) -> Iterator[PropertyQuery]:
    """Yield the queries that read an element's name and value."""
    role = element.role
    if role == "label" and app.quirks.garbles_label_names:
        yield element, app.whole_text, _set_name
    elif role == "label" and web.holds_text(app, element):  # Its name would hold the value of a field inside.
        yield element, app.whole_text, web.update_label
    elif role == "combobox" and app.quirks.combo_value is ComboValue.NAME:
        pass  # `read_dependent_values` reads that name.
    elif role not in _NAMELESS and not element.labelled:
        yield element, NAME, _set_name
    yield from _value_queries(app, element)


def _value_queries(app: AtspiApplication, element: Element) -> Iterator[PropertyQuery]:
    """Yield the queries that read an element's text and number. A password's text is never asked for."""
    role = element.role
    if element.native.role == AtspiRole.DATE_EDITOR and app.quirks.is_browser:
        return  # `web.read_dates` puts its value together
    has_text = role in _TEXTUAL or element.native.in_sheet
    has_text = has_text or (role == "paragraph" and not app.quirks.is_browser)
    if has_text and element.native.role != AtspiRole.PASSWORD:
        yield element, app.whole_text, _set_text
    if role in _NUMERIC:
        yield element, NUMBER, _set_number


def refresh_values(fields: Sequence[Element]) -> None:
    """Update only the text and the number of each field, which takes fewer calls than `refresh`."""
    app = app_of(fields[0])
    run_queries(app, [each for field in fields for each in _value_queries(app, field)])
    _find_passwords(app, fields)
    web.read_dates(app, fields)


def _find_passwords(app: AtspiApplication, elements: Sequence[Element]) -> None:
    """Mark the fields that draw bullets in a toolkit that does not mark them, and drop their text."""
    if app.quirks.reveals_passwords:
        filled = [element for element in elements if element.role == "textbox" and element.value]
        run_queries(app, [(e, _FIRST_DRAWN, _hide_if_masked) for e in filled if "multiline" not in e.states])


def holds_less(field: Element, text: str) -> bool:
    """Tell whether a password field holds fewer characters than the text, as its toolkit counts them."""
    app = app_of(field)
    count: int | None = app.query_one(field.native.path, getter(TEXT, "CharacterCount"))
    if count is None or (count == 0 and not app.quirks.tells_password_length):
        return False  # A field may hide its length too.
    if app.quirks.password_length_in_utf16:
        return count < len(text.encode("utf-16-le")) // 2
    if app.quirks.is_browser:  # It may draw one bullet for several code points
        return count < sum(map(str.isascii, text))
    return count < len(text)


def read_dependent_values(app: AtspiApplication, elements: Sequence[Element]) -> None:
    """Read what depends on the first batch's replies: masked entries, dates and combo boxes' choices."""
    _find_passwords(app, elements)
    if app.quirks.is_browser:
        web.read_dates(app, elements)
    if combos := [element for element in elements if element.role == "combobox"]:
        for combo, chosen in zip(combos, _chosen_options(app, combos), strict=True):
            combo.value = entry.value if (entry := combo.entry) else chosen
            is_named_for_value = combo.name == combo.value and not app.quirks.is_browser
            if is_named_for_value and not combo.labelled:  # GTK 3 and Swing name a nameless one so.
                combo.name = ""


def describe(fields: Sequence[Element]) -> None:
    """Fill in each field's placeholder and description. A web page's description is its address."""
    app = app_of(fields[0])
    for page in (each for each in fields if each.role == "document"):
        addresses = app.query([(page.native.path, method) for method in _ADDRESSES])
        page.description = next(filter(None, addresses), "")
    fields = [each for each in fields if each.role != "document"]
    paths = [(field.entry or field).native.path for field in fields]
    found = app.query([(path, method) for path in paths for method in (ATTRIBUTES, DESCRIPTION)])
    for field, attributes, description in zip(fields, found[::2], found[1::2], strict=True):
        field.description = (description or "").strip()
        is_same = app.quirks.placeholder_is_description
        field.placeholder = field.description if is_same else _placeholder(attributes or {})


def _placeholder(attributes: dict[str, str]) -> str:
    return (attributes.get("placeholder-text") or attributes.get("placeholder") or "").strip()


def _chosen_options(app: AtspiApplication, combos: Sequence[Element]) -> list[str | None]:
    """Return the text of the option that each combo box shows."""
    source = app.quirks.combo_value
    if source is ComboValue.LABEL:
        return [_shown_choice(combo) for combo in combos]
    if source is ComboValue.NAME:
        # Qt names a combo box for its text, and for its label only while that is empty.
        names = app.query([(combo.native.path, NAME) for combo in combos])
        return ["" if name == combo.native.label else name for combo, name in zip(combos, names, strict=True)]
    lists = [combo.children[0] if app.quirks.is_browser and combo.children else combo for combo in combos]
    if source is ComboValue.OPTION_STATE:
        chosen = [_selected_child(app, each) for each in lists]
    else:
        found = app.query([(each.native.path, _CHOSEN) for each in lists])
        chosen = [child[1] if child else NULL for child in found]
    texts = iter(app.query([(path, NAME) for path in chosen if path != NULL]))
    values = [next(texts) if path != NULL else "" for path in chosen]
    return [
        app.query_one(combo.native.path, app.whole_text) if "editable" in combo.states else value
        for combo, value in zip(combos, values, strict=True)
    ]


def _selected_child(app: AtspiApplication, menu: Element) -> str:
    """Find the selected option by its state. GetSelectedChild crashes Firefox once the page has gone."""
    node = menu.native
    if node.chosen and state_bits(app.query_one(node.chosen, STATE)) & AtspiState.SELECTED:
        return str(node.chosen)
    paths = [node.path]
    for _ in range(2):  # Options may be in groups.
        paths = app.children(*paths)
        for path, bits in zip(paths, app.states(paths), strict=True):
            if bits & AtspiState.SELECTED:
                node.chosen = path
                return str(path)
    return NULL


def _shown_choice(combo: Element) -> str | None:
    """Return the text on a GTK 4 drop-down. The label for "(None)" comes before the one that matters."""
    faces = (part for part in combo.walk() if part.role == "button" or part.native.role == AtspiRole.LIST)
    face = next((part for part in faces if part.role != "listbox"), None)
    labels = [part for part in face.walk() if part.role == "label"] if face else []
    return labels[-1].name if labels else None


def _set_name(element: Element, name: str | None) -> None:
    app = element.window.handle.app
    name = app.true_text(element.native.path, name).strip()
    if app.quirks.names_by_class and element.role != "label" and _CLASS_NAME.fullmatch(name):
        name = ""
    element.name = name.rstrip(":： ") if element.role in FIELDS else name


def _set_text(element: Element, text: str | None) -> None:
    element.value = text and text.replace(EMBEDDED_OBJECT, "")


def _set_number(element: Element, number: float | None) -> None:
    element.number = number
    if number is not None and (element.role != "spinbutton" or element.value is None):
        element.value = f"{number:.10g}"


def _hide_if_masked(element: Element, drawn: list[Any] | None) -> None:
    """Drop the text of an entry that draws something else, such as bullets, and mark it as a password."""
    if drawn and drawn[0] and element.value and element.value[0] != drawn[0][0]:
        element.native.role = AtspiRole.PASSWORD
        element.value = None
        element.states |= {"password"}


def refresh(app: AtspiApplication, elements: Sequence[Element]) -> None:
    """Bring elements that were read before up to date, in as few batches as the toolkit allows."""
    wanted = [part for each in elements for part in dict.fromkeys((each, each.text_box("combobox")))]
    cells = [element for element in wanted if element.native.cell]
    found = app.query([(e.native.cell[0], tables.cell_at(*e.native.cell[1:])) for e in cells])
    for cell, fresh in zip(cells, found, strict=True):
        cell.native.path = fresh[1] if fresh else NULL

    by_extents = app.quirks.showing_only_on_windows
    # In GTK 4, what is in a disabled box or on a closed page does not know it.
    above = [a for e in wanted for a in reversed(list(e.ancestors()))] if by_extents else []
    stated = list(dict.fromkeys([*above, *wanted]))
    queries: list[PropertyQuery] = [(element, STATE, _set_flags) for element in stated]
    if by_extents:
        # A page that was hidden when it was read has no size until it is asked again.
        unplaced = [element for element in stated if element in wanted or not element.showing]
        queries += [(element, app.extents, _set_box) for element in unplaced]
    queries += [request for element in wanted for request in queries_for(app, element)]
    run_queries(app, queries)
    out_of_view = [e for e in wanted if e.showing and not e.native.flags & AtspiState.SHOWING]
    if out_of_view and web.is_covered(app, out_of_view[0].window):
        for element in (each for each in out_of_view if each.native.flags & AtspiState.VISIBLE):
            element.native.flags |= AtspiState.SHOWING
    if by_extents:
        unmapped = find_unmapped(app, [e for e in wanted if e.role in CONTROLS])
        for element in stated:
            shown = is_showing(element.parent, element.native.flags, element.box or Rect(0, 0, 1, 1))
            is_covered = element in unmapped or _is_closed_page(element)
            element.states = states_of(app, element, shown and not is_covered)
    else:
        for element in stated:
            element.states = states_of(app, element, bool(element.native.flags & AtspiState.SHOWING))
    if app.quirks.buttons_have_children:
        for element in reversed(wanted):
            if element.role in NAMED_BY_CONTENT:
                name_by_content(element)
    read_dependent_values(app, wanted)


def find_unmapped(app: AtspiApplication, elements: Sequence[Element]) -> set[Element]:
    """Return the elements that GTK 4 does not draw. A stack's page keeps its place and states when left."""
    placed = [(e, e.box.center) for e in elements if e.box and e.box.width > 1 and e.box.height > 1]
    calls = [
        (element.native.path, Method(atspi.COMPONENT, "Contains", "iiu", (*center, app.coordinates)))
        for element, center in placed
    ]
    replies = zip(placed, app.query(calls), strict=True)
    return {element for (element, _), contains in replies if contains is False}


def _box_query(app: AtspiApplication, element: Element) -> PropertyQuery:
    if run := element.native.run:
        return (
            element,
            Method(TEXT, "GetRangeExtents", "iiu", (run.start, run.end, app.coordinates)),
            _set_box,
        )
    return element, app.extents, _set_box


def locate(elements: Sequence[Element]) -> None:
    """Read the extents of elements into their `box`."""
    app = app_of(elements[0])
    run_queries(app, [_box_query(app, element) for element in elements])
    for window in (e for e in elements if app.quirks.windows_lack_extents and e.parent is None):
        # Swing does not tell where a window is, but its first child fills it.
        if panes := app.children(window.native.path):
            _set_box(window, app.query_one(panes[0], app.extents))


def _set_box(element: Element, box: tuple[int, int, int, int] | None) -> None:
    element.box = Rect(*box) if box and box[0] > -(2**30) else None


def _set_flags(element: Element, found: list[int] | None) -> None:
    element.native.flags = state_bits(found)


def is_closed_list(parent: Element, flags: int) -> bool:
    """Tell whether a child is a closed combo box's list, which Qt and Firefox say is always showing."""
    if parent.role != "combobox" or "expanded" in parent.states:
        return False
    if app_of(parent).quirks.combo_lists_always_show:
        return parent.native.in_page and not flags & AtspiState.EDITABLE
    return bool(flags & AtspiState.MANAGES_DESCENDANTS)


def _is_closed_page(element: Element) -> bool:
    tab = element.parent
    return bool(tab and tab.role == "tab" and "selected" not in tab.states and element.role != "label")


def is_showing(parent: Element | None, flags: int, box: Sequence[int] | None) -> bool:
    """Tell whether an accessible is showing. Pass `box` for a toolkit that sets SHOWING only on windows."""
    if parent and "hidden" in parent.states:
        return False
    if box is None:
        return bool(flags & AtspiState.SHOWING)
    return bool(flags & AtspiState.VISIBLE) and box[3] > 0  # GTK 4 sets SHOWING on windows alone


def states_of(app: AtspiApplication, element: Element, shown: bool) -> frozenset[str]:
    """Return all of an element's states, including those that it inherits."""
    states = atspi.state_names(element.native.flags, element.role, element.native.role, app.quirks)
    if app.quirks.disabled_not_inherited and element.parent and "disabled" in element.parent.states:
        states |= {"disabled"}
    return states if shown else states | {"hidden"}


def name_by_content(element: Element) -> None:
    """Name a button, tab or item for the labels inside it."""
    inside = element.children[:1] if element.role == "tab" else element.children
    stack, words = list(reversed(inside)), []
    while stack:
        part = stack.pop()
        if part.role == "label" and part.name:
            words.append(part.name)
        elif part.role in ("generic", "group", "paragraph"):
            stack += reversed(part.children)
    if words:
        # An expander that is open holds other labels after its own.
        element.name = words[0] if element.native.flags & AtspiState.EXPANDED else " ".join(words)
        element.labelled = True
