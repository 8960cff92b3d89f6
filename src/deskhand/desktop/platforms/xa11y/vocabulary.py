"""Translates xa11y's roles, names, values and states into deskhand's.

xa11y has one vocabulary for all systems, but fills it in differently on each. The rules here follow
`build_snapshot_data` in its `xa11y-windows/src/uia.rs` and `xa11y-macos/src/ax.rs`, version 0.15.4.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import xa11y

_SAME = (
    *("window", "dialog", "alert", "button", "menu", "tab", "table", "toolbar", "slider", "link"),
    *("group", "heading", "separator", "switch", "tooltip", "status"),
)
_ROLES = {
    **{role: role for role in _SAME},
    **{role: role.replace("_", "") for role in ("check_box", "combo_box", "menu_item", "menu_bar")},
    **{role: role.replace("_", "") for role in ("scroll_bar", "progress_bar", "tree_item", "spin_button")},
    "radio_button": "radio",
    "text_field": "textbox",
    "text_area": "textbox",
    "static_text": "label",
    "list": "listbox",
    "list_item": "option",
    "tab_group": "tablist",
    "table_row": "row",
    "table_cell": "cell",
    "image": "img",
    "web_area": "document",
}
_UIA_TREE, _UIA_HEADER, _UIA_HEADER_ITEM, _UIA_TITLE_BAR = 50023, 50034, 50035, 50037
# What xa11y merges, by the system's own name for it. The first that fits counts.
_FINER_ROLES: dict[object, str] = {
    "DataGridRowHeader": "generic",  # WPF's margin beside a row, which no column's title stands above
    _UIA_TREE: "tree",
    _UIA_HEADER: "row",
    _UIA_HEADER_ITEM: "columnheader",
    "AXOutline": "tree",
    "AXSortButton": "columnheader",
    "AXDisclosureTriangle": "button",
}
_SKIPPED = {_UIA_TITLE_BAR, "AXColumn"}  # A column repeats its table's cells.
_PASSWORDS = ("PasswordBox", "AXSecureTextField", "password text")
_NATIVE_NAME_KEYS = ("control_type_id", "class_name", "ax_role", "ax_subrole", "atspi_role")

_EDITOR_CLASS = re.compile(r"(?i)(.*\.)?(rich)?edit.*")  # Notepad's is RichEditD2DPT.
_ADDRESS = re.compile(r"(?i)[a-z][a-z-]+:\S+")
_TOGGLE_STATES = {"on": {"checked"}, "mixed": {"mixed"}, "off": set()}
_NAME_DEPTH = 3  # how far below a row its text is looked for

Path = tuple[str, ...]


class ElementSource(Protocol):
    """Tells what an element does not say itself."""

    def children(self, path: Path) -> dict[str, xa11y.Element]:
        """Return the children of the element at a path, by their keys."""

    def toggle_state(self, element: xa11y.Element) -> str | None:
        """Return "on", "off" or "mixed" for a UI Automation element, or None if that cannot be read."""

    def is_qt(self) -> bool:
        """Tell whether Qt draws this window on Windows."""


@dataclass
class Translation:
    """Holds an element in deskhand's terms, as the worker sends it."""

    role: str
    name: str
    value: str | None
    range: list[float | None]  # its number, the least and the greatest
    box: list[int] | None
    states: set[str] = field(default_factory=set)
    press_selects: bool = False  # Selecting it would only highlight it.


def is_skipped(element: xa11y.Element) -> bool:
    """Tell whether an element is left out of the tree, with all that is below it."""
    return not _SKIPPED.isdisjoint(_native_names(element))


def translate(source: ElementSource, path: Path, element: xa11y.Element) -> Translation:
    """Describe the element at a path."""
    own, box = _native_names(element), element.bounds
    facts = Translation(
        role=next((_FINER_ROLES[n] for n in _FINER_ROLES if n in own), _ROLES.get(element.role, "generic")),
        name=element.name or "",
        value=element.value,
        range=[element.numeric_value, element.min_value, element.max_value],
        box=[box.x, box.y, box.width, box.height] if box else None,
        states=_common_states(element),
    )
    if facts.role == "menuitem" and _is_inside(path, "combo_box"):
        facts.role = "option"
    for key, rules in _RULES.items():
        for rule in rules if key in element.raw else ():
            rule(source, path, element, facts)
    if facts.role == "group" and not facts.name:
        facts.role = "generic"
    if facts.role in ("textbox", "combobox"):  # UI Automation gives no value for an empty field.
        facts.value = re.sub(r"\r\n?", "\n", facts.value or "")
    if facts.role == "textbox":
        facts.states |= set() if "editable" in facts.states else {"readonly"}
        facts.states |= {"multiline"} if "\n" in (facts.value or "") else set()
    if facts.role == "label":
        facts.name, facts.value = facts.name or facts.value or "", None
    if not own.isdisjoint(_PASSWORDS):
        facts.value, facts.states = None, facts.states | {"password"}
    return facts


def _common_states(element: xa11y.Element) -> set[str]:
    box = element.bounds
    holding = {
        "focused": element.focused,
        "checked": element.checked == "on",
        "mixed": element.checked == "mixed",
        "selected": element.selected,
        "expanded": element.expanded is True,
        "collapsed": element.expanded is False,
        "disabled": not element.enabled,
        "editable": element.editable,
        "multiline": element.role == "text_area",
        "hidden": not (element.visible and box),  # macOS calls the items of a closed menu visible.
        "vertical": element.role == "scroll_bar" and bool(box and box.height > box.width),
    }
    return {state for state, holds in holding.items() if holds}


def _uia_document(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Make a text box of a Document that is an editor. A web page is a Document too, with its address."""
    if facts.role != "document" or "set_value" not in element.actions:
        return
    is_bare = all(child.role == "scroll_bar" for child in source.children(path).values())
    has_editor_class = _EDITOR_CLASS.fullmatch(str(element.raw.get("class_name", "")))
    if has_editor_class or (is_bare and not _ADDRESS.fullmatch(facts.value or "")):
        facts.role = "textbox"
        facts.states |= {"editable", "multiline"}


def _uia_combo_box(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Find out whether a combo box takes text. Many that do not have a Value pattern all the same."""
    if facts.role != "combobox":
        return
    has_value = "set_value" in element.actions
    roles = {child.role for child in source.children(path).values()}
    if "text_field" in roles or (has_value and not roles & {"list", "list_item", "static_text"}):
        facts.states.add("editable")
    if not (has_value or facts.value):  # WPF's and WinUI's only mark the item that is chosen.
        facts.value = next((part.name for part in _below(source, path, 2) if part.selected), None)


def _uia_cell(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Give an empty cell an empty value, as its name only says where it is: "B2", or "Price Row 0"."""
    if facts.role == "cell" and facts.value is None and "set_value" in element.actions:
        is_named_for_its_text = _is_inside(path, "web_area") or source.is_qt()
        facts.value = None if is_named_for_its_text else ""


def _uia_toggle(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Read the state of a toggle button, a switch or a menu item, which xa11y reads only for check boxes."""
    if "toggle" in element.actions and element.checked is None:
        facts.role = "menuitemcheckbox" if facts.role == "menuitem" else facts.role
        state = source.toggle_state(element)
        facts.states |= {"checkable", *(_TOGGLE_STATES[state] if state else {"checked-unknown"})}


def _ax_name(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Name what has no title. An empty one hides the description, and a row's text is in its cells."""
    if facts.role != "label":
        facts.name = facts.name or str(element.raw.get("AXDescription", ""))
    if facts.role == "treeitem" and not facts.name:
        texts = (p for p in _below(source, path, _NAME_DEPTH) if p.role in ("static_text", "text_field"))
        facts.name = next(filter(None, (text.value for text in texts)), "")
    if facts.role in ("menuitem", "option") and not facts.name and not element.enabled:
        facts.role = "separator"


def _ax_on_or_off(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Turn a value of 0 or 1 into the state that it stands for."""
    if facts.value not in ("0", "1"):
        return
    if "AXDisclosureTriangle" in _native_names(element):
        facts.states.add("expanded" if facts.value == "1" else "collapsed")
    elif state := {"switch": "checked", "tab": "selected"}.get(facts.role):
        facts.states |= {state} if facts.value == "1" else set()
    else:
        return
    facts.value = None


def _ax_table(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Find the row of titles, and the cells of a table whose rows hold their text fields directly."""
    if facts.role == "group" and _is_inside(path[-2:], "table"):
        if any("AXSortButton" in _native_names(child) for child in source.children(path).values()):
            facts.role = "row"
    elif facts.role in ("label", "textbox") and _is_inside(path[-2:], "table_row"):
        is_being_edited = facts.role == "textbox" and element.focused
        if not is_being_edited and _native_names(element).isdisjoint(_PASSWORDS):
            facts.role, facts.name, facts.value = "cell", facts.value or "", None
            facts.states.discard("editable")


def _ax_control(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Add what AppKit's controls leave unsaid."""
    facts.press_selects = facts.role in ("tab", "option")
    if "AXComboBox" in _native_names(element):
        facts.states.add("editable")
    if facts.role == "scrollbar" and facts.range[1:] == [None, None]:
        facts.range[1:] = [0.0, 1.0]


def _atspi_combo_box(source: ElementSource, path: Path, element: xa11y.Element, facts: Translation) -> None:
    """Take a combo box's name for its text, as that is where AT-SPI has it."""
    if facts.role == "combobox":
        facts.value = facts.value or element.name


# Each system's rules, by the key that only its elements have in `raw`.
_RULES: dict[str, tuple[Callable[[ElementSource, Path, xa11y.Element, Translation], None], ...]] = {
    "control_type_id": (_uia_document, _uia_combo_box, _uia_cell, _uia_toggle),
    "ax_role": (_ax_name, _ax_on_or_off, _ax_table, _ax_control),
    "atspi_role": (_atspi_combo_box,),
}


def _below(source: ElementSource, path: Path, depth: int) -> Iterator[xa11y.Element]:
    for key, child in source.children(path).items() if depth else ():
        yield child
        yield from _below(source, (*path, key), depth - 1)


def _is_inside(path: Path, role: str) -> bool:
    """Tell whether an element is below one with this role of xa11y's, which each key starts with."""
    return any(key.startswith(f"{role}:") for key in path[:-1])


def _native_names(element: xa11y.Element) -> set[object]:
    raw = element.raw
    return {raw[key] for key in _NATIVE_NAME_KEYS if key in raw}
