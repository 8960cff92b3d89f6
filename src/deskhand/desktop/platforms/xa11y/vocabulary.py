"""xa11y's roles and states in deskhand's words."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xa11y import Element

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
# What xa11y merges, by the system's own name for it.
_FINER_ROLES: dict[object, str] = {
    50023: "tree",
    50035: "columnheader",
    "AXOutline": "tree",
    "AXSortButton": "columnheader",
}
_TITLE_BAR, _COLUMN = 50037, "AXColumn"  # the second repeats its table's cells
_PASSWORDS = ("PasswordBox", "AXSecureTextField", "password text")
_OWN_NAMES = ("control_type_id", "class_name", "ax_role", "ax_subrole", "atspi_role")


def is_wanted(element: "Element") -> bool:
    return not _own_names(element) & {_TITLE_BAR, _COLUMN}


def facts(element: "Element", *, in_combo: bool) -> dict[str, Any]:
    own, box = _own_names(element), element.bounds
    role = next(
        (_FINER_ROLES[name] for name in own if name in _FINER_ROLES), _ROLES.get(element.role, "generic")
    )
    if role == "menuitem" and in_combo:
        role = "option"
    elif role == "group" and not element.name:
        role = "generic"
    is_password = not own.isdisjoint(_PASSWORDS)
    holding = {
        "focused": element.focused,
        "checked": element.checked == "on",
        "mixed": element.checked == "mixed",
        "selected": element.selected,
        "expanded": element.expanded is True,
        "collapsed": element.expanded is False,
        "disabled": not element.enabled,
        "editable": element.editable or "AXComboBox" in own,
        "readonly": role == "textbox" and not element.editable,
        "multiline": element.role == "text_area",
        "password": is_password,
        "hidden": not (element.visible and box),  # macOS calls the items of a closed menu visible
        "vertical": role == "scrollbar" and bool(box and box.height > box.width),
    }
    # UI Automation gives no value for an empty field.
    value = element.value or ("" if role in ("textbox", "combobox") else None)
    if "combo box" in own:  # over AT-SPI its name is its text
        value = value or element.name
    return {
        "role": role,
        "name": element.name or (value if role == "label" else "") or "",
        "value": None if is_password or role == "label" else value,
        "states": [state for state, holds in holding.items() if holds],
        "range": [element.numeric_value, element.min_value, element.max_value],
        "box": box and [box.x, box.y, box.width, box.height],
    }


def _own_names(element: "Element") -> set[object]:
    raw = element.raw
    return {raw[key] for key in _OWN_NAMES if key in raw}
